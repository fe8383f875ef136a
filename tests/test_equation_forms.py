"""Typed equations as code, as LaTeX, with fewer unknowns, and with certificates."""

import pickle

import mpmath as mp
import pytest
import sympy as sp

import hdsym as hd

alpha = sp.Symbol("alpha")
PERCEPTRON = hd.Equations(
    [
        "q = Average(tanh(sqrt(r)*z)^2, z)",
        "r = alpha*Average((phi(sqrt(q/(1 - q))*z)/Phi(sqrt(q/(1 - q))*z))^2, z)/(1 - q)",
    ],
    {"q": (0, 1), "r": (0, sp.oo)},
)


def residuals(equations):
    scope = {}
    exec(equations.code(), scope)
    return scope["residuals"]


@pytest.mark.parametrize(
    ("equations", "point"),
    [
        (PERCEPTRON, [0.99, 40]),
        (hd.Equations("r = alpha*Average(log(2*cosh(r*s + z)), s, Laplace(1), z)", "r"), [2]),
        (hd.Equations("r = alpha*Average(tanh(z)*sign(r*z - 1), z)", "r"), [3]),
        (hd.Problem(alpha, hd.Gaussian()).equations(hd.LogCosh()), [1.1, 2]),
        (hd.Problem(alpha, hd.Cauchy()).equations("|x|"), [4, 2]),
    ],
)
def test_exported_python_integrates_averages(equations, point):
    values = dict(zip(equations.unknowns, point, strict=True)) | {"alpha": 1.7}
    expected = [hd.evaluate(e.lhs - e.rhs, values) for e in equations]
    assert residuals(equations)(point, 1.7) == pytest.approx(expected, 1e-9)
    with pytest.raises(hd.NoClosedForm, match="python"):
        equations.code("c")


def test_latex_in_other_names():
    text = PERCEPTRON.latex(names={"r": r"\hat{q}", alpha: "kappa"})
    assert r"{\hat{q}} &=" in text and r"\kappa" in text and "alpha" not in text
    for names in {"r": r"\input{a}"}, {"r": "q"}, {"t": "s"}, {"r": "a}{b"}:
        with pytest.raises(hd.InvalidInput):
            PERCEPTRON.latex(names)


def test_the_lasso_is_two_equations_with_the_same_solution():
    signal = hd.BernoulliGaussian(density=0.1)
    problem = hd.Problem(alpha, hd.Gaussian(variance=0.1), signal)
    two = pickle.loads(pickle.dumps(problem.equations("x^2/2", "0.3*|x|").eliminate()))
    assert len(two) == 2
    direct = hd.Problem(0.5, problem.noise, signal).solve("x^2/2", "0.3*|x|", digits=25)
    for solution in two.solve({alpha: 0.5}, digits=25), two.subs(alpha, 0.5).solve(digits=25):
        for name in "q_s", "q_d", "lambda_rho", "lambda_sigma":
            assert abs(solution[name] / getattr(direct, name) - 1) < 1e-24


def test_an_eliminated_unknown_keeps_its_range():
    equations = hd.Equations(["a^2 + b = 1", "b = a - 1"], {"a": (-5, 5), "b": (-1, 5)})
    assert [(s.a, s.b) for s in equations.eliminate("b").solutions()] == [(1, 0)]
    with pytest.raises(hd.InvalidInput, match="linear"):
        hd.Equations(["a*b = a", "a^2 + b^2 = 4"], "a b").eliminate("b")  # it would lose a = 0


def test_a_certificate_encloses_the_root():
    system = hd.Equations(
        ["m = Average(sign(2*m + z), z)", "q^3 = m"], {"m": (0.1, 2), "q": (0, 2)}
    )
    solution = system.solve()
    enclosures = solution.certify(digits=40).enclosures
    with mp.workdps(60):
        m = mp.findroot(lambda m: mp.erf(mp.sqrt(2) * m) - m, 0.9)
        for name, value in ("m", m), ("q", mp.cbrt(m)):
            lower, upper = map(mp.mpf, enclosures[name])
            assert lower < value < upper < lower + 1e-38
    with pytest.raises(hd.NoSolution):
        solution.certify(box={"m": (0.9, 0.901), "q": (0.97, 0.98)})


def test_no_certificate_without_formulas_or_across_a_jump():
    with pytest.raises(hd.NoClosedForm, match="closed form"):
        PERCEPTRON.solve({alpha: 0.8}, near={"q": 0.54, "r": 2.2}).certify()
    stepped = hd.Equations("m = 1 + Heaviside(1.2 - m)/10 + Heaviside(m - 1.2)/4", "m")
    with pytest.raises(hd.AccuracyError):  # the box holds 1.1 and 1.25
        stepped.solve(near={"m": 1.1}).certify(box={"m": (1, 1.3)})

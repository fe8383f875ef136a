import ctypes
import math
import pickle
import shutil
import subprocess
from functools import cache

import mpmath
import pytest
import sympy as sp

import hdsym as hd

alpha, gamma, delta, tau, v, w, b, m, f = sp.symbols("alpha gamma delta tau v w b m f")
R = sp.Rational
AT = {alpha: R(5, 2), gamma: R(2, 3), delta: R(5, 4), tau: R(1, 3), v: R(3, 4), w: R(2)}
AT |= {b: R(4, 5), m: R(-1, 2), f: R(1, 5)}

# Each takes a function that gives a parameter as a symbol or as its number.
CLOSED = {
    "absolute": lambda p: (hd.Laplace(p(b)), None, "|x|", None),
    "huber": lambda p: (hd.Gaussian(variance=p(v)), None, hd.Huber(p(delta)), None),
    "quantile": lambda p: (hd.Uniform(p(m), p(b)), None, hd.Pinball(p(tau)), None),
    "shifted": lambda p: (hd.Gaussian(mean=p(m)), None, hd.EpsilonInsensitive(p(tau)), None),
    "lasso": lambda p: (
        hd.Logistic(p(b)),
        hd.BernoulliGaussian(density=p(f), variance=p(w)),
        hd.Quadratic(),
        hd.Absolute(p(gamma)),
    ),
    "elastic net": lambda p: (
        hd.Mixture([(0.9, hd.Gaussian()), (0.1, hd.Gaussian(variance=9))]),
        hd.Laplace(p(b)),
        hd.Huber(1.345),
        hd.ElasticNet(l1=p(gamma), l2=p(tau)),
    ),
    "box": lambda p: (hd.Gaussian(), hd.Rademacher(), "x^2", hd.Box(p(m), p(w))),
    "kinks off zero": lambda p: (hd.Gaussian(), hd.Gaussian(), "|x-1| + (x+2)^2", "|x-3| + x/2"),
}
INTEGRALS = {
    "smooth loss": lambda p: (hd.Gaussian(variance=p(v)), None, hd.LogCosh(), None),
    "heavy tails": lambda p: (hd.Cauchy(p(b)), None, "|x|", None),
    "smooth penalty": lambda p: (hd.Gaussian(), hd.Gaussian(), "x^2", "|x| + x^4"),
}


def made(case, p=lambda symbol: symbol):
    noise, signal, loss, penalty = case(p)
    problem = hd.Problem(alpha=p(alpha), noise=noise, signal=signal)
    return problem, {"loss": loss, "penalty": penalty}


@cache
def equations_of(case):
    problem, estimator = made(case)
    return problem.equations(**estimator)


def misses(equations, solution):
    at = AT | {u: getattr(solution, u.name) for u in equations.unknowns}
    residuals = sp.lambdify(list(at), [e.lhs / e.rhs - 1 for e in equations], "mpmath")
    return max(map(abs, residuals(*(mpmath.mpf(float(n)) for n in at.values()))))


@pytest.mark.parametrize("name", CLOSED | INTEGRALS)
def test_the_solution_by_quadrature_satisfies_the_equations(name):
    case = (CLOSED | INTEGRALS)[name]
    equations = equations_of(case)
    problem, estimator = made(case, AT.get)
    assert misses(equations, problem.solve(**estimator, method="quadrature")) < 1e-9
    assert any(e.has(sp.Integral) for e in equations) == (name in INTEGRALS)
    assert all(c.subs(AT) for c in equations.conditions)
    assert not any(e.atoms(sp.Float, sp.Dummy) for e in equations)
    assert pickle.loads(pickle.dumps(equations)) == equations
    for short, whole in zip(equations.short, equations, strict=True):
        side = short.rhs
        for symbol, value in reversed(equations.definitions):
            side = side.xreplace({symbol: value})
        if name in CLOSED:
            at = AT | dict.fromkeys(equations.unknowns, R(1, 2))
            assert float(side.subs(at)) == pytest.approx(float(whole.rhs.subs(at)), rel=1e-13)


@pytest.mark.parametrize(
    ("noise", "signal"),
    [(hd.Laplace(1), hd.Gaussian()), (hd.Uniform(0, 3), None), (hd.Gaussian(), hd.Rademacher())],
)
def test_optimal_equations_hold_the_information_of_the_laws(noise, signal):
    equations = hd.Problem(alpha=2, noise=noise, signal=signal).optimal_equations()
    sides = sp.lambdify(equations.unknowns, [e.rhs for e in equations], "mpmath")
    expected = [*([signal.mmse(0.7)] if signal else []), 1 / (2 * noise.fisher(0.4))]
    values = sides(*[0.4, 0.7][: len(expected)])
    assert list(map(float, values)) == pytest.approx(expected, rel=1e-7)


def test_a_typed_function_gets_the_equations_of_its_twin():
    problem = hd.Problem(alpha=alpha, noise=hd.Laplace(b), signal=hd.Gaussian(variance=w))
    typed = problem.equations(
        loss="Piecewise((x^2/2, |x| <= 2), (2*|x| - 2, True))", penalty="gamma*|x| + tau*x^2/2"
    )
    named = problem.equations(loss=hd.Huber(2), penalty=hd.ElasticNet(l1=gamma, l2=tau))
    assert list(typed) == list(named)
    assert typed.latex() == named.latex()


def test_hubers_equations_are_short():
    equations = equations_of(CLOSED["huber"])
    assert [u.name for u in equations.unknowns] == ["q_s", "lambda_rho"]
    assert set(equations.conditions) == {alpha > 1, v > 0, delta > 0}
    assert "1 = alpha*eta*(1 - 2*Phi(-theta/omega))" in repr(equations)
    assert r"\theta &= \delta \left(\lambda_{\rho} + 1\right)" in equations.latex()
    with pytest.raises(AttributeError):
        equations.unknowns = ()


def test_a_constant_in_the_loss_makes_no_condition():
    noise = hd.Laplace(b)
    equations = hd.Problem(alpha=2, noise=noise).equations(loss=noise.energy)
    assert equations.conditions == (b > 0,)


def test_parameters_named_like_unknowns_are_not_captured():
    q_s, theta = sp.symbols("q_s theta", nonnegative=True)
    clashing = hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=q_s)).equations(
        loss=hd.Huber(theta)
    )
    usual = equations_of(CLOSED["huber"])
    table = {q_s: v, theta: delta} | dict(zip(clashing.unknowns, usual.unknowns, strict=True))
    at = AT | dict.fromkeys(usual.unknowns, R(1, 2))
    assert clashing.unknowns[0].name == "qhat_s"
    assert theta.name not in [name.name for name, _ in clashing.definitions]
    for ours, theirs in zip(clashing, usual, strict=True):
        assert sp.N(ours.rhs.xreplace(table).subs(at) - theirs.rhs.subs(at), chop=True) == 0


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_and_fits_the_page(tmp_path):
    blocks = [equations_of(case).latex() for case in (CLOSED | INTEGRALS).values()]
    blocks.append(hd.Problem(alpha=sp.Symbol("α"), noise=hd.Laplace()).optimal_equations().latex())
    (tmp_path / "page.tex").write_text(
        r"\documentclass{article}\usepackage{amsmath}\setlength{\textwidth}{16cm}\begin{document}"
        + "".join(f"\\[{block}\\]\n\n" for block in blocks)
        + r"\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "page.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert r"Overfull \hbox" not in log


@pytest.mark.parametrize(
    ("settings", "loss", "error", "words"),
    [
        ({"alpha": [2, 3]}, "|x|", hd.InvalidInput, "no arrays"),
        ({"alpha": 1}, "|x|", hd.NoSolution, "alpha"),
        ({"noise": hd.Cauchy(b)}, "|x| + x^2", hd.NoSolution, "infinite"),
    ],
)
def test_refusals(settings, loss, error, words):
    with pytest.raises(error, match=words):
        hd.Problem(**{"alpha": 2, "noise": hd.Gaussian()} | settings).equations(loss=loss)


def run_python(source, calls, _):
    space = {}
    exec(source, space)
    return [space["residuals"](*call) for call in calls]


def run_c(source, calls, folder):
    (folder / "r.c").write_text(source)
    flags = ["-std=c99", "-Wall", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["gcc", *flags, "r.c", "-o", "r.so", "-lm"], cwd=folder, check=True)
    function, vector, results = ctypes.CDLL(str(folder / "r.so")).residuals, ctypes.c_double * 4, []
    for unknowns, *parameters in calls:
        function(vector(*unknowns), *map(ctypes.c_double, parameters), out := vector())
        results.append(list(out))
    return results


def printed(command, folder):
    out = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    return [list(map(float, line.split())) for line in out.splitlines()]


def run_octave(source, calls, folder):
    (folder / "residuals.m").write_text(source)
    script = "".join(f"printf('%.17g ', residuals{call}); disp('');" for call in calls)
    return printed(["octave", "--no-gui", "--quiet", "--eval", script], folder)


def run_julia(source, calls, folder):
    lines = (f'println(join(residuals{call}, " "))' for call in calls)
    (folder / "r.jl").write_text("\n".join([source, *lines]))
    return printed(["julia", "--startup-file=no", "r.jl"], folder)


@pytest.mark.parametrize(
    ("language", "program", "run"),
    [
        ("python", None, run_python),
        ("C", "gcc", run_c),
        ("octave", "octave", run_octave),
        ("julia", "julia", run_julia),
    ],
)
def test_code_runs_with_odd_names_and_in_far_tails(language, program, run, tmp_path):
    if program and not shutil.which(program):
        pytest.skip(f"needs {program}")
    names = "lambda", "end", "σ²", "a */ b\n", "exp", "Phi"
    a, scale, width, weight, edge, spread = map(sp.Symbol, names)
    problem = hd.Problem(
        alpha=a, noise=hd.Laplace(scale * sp.pi), signal=hd.Uniform(-width, spread)
    )
    equations = problem.equations(
        loss=hd.Huber(edge), penalty=hd.Absolute(weight * 10**30 / (10**30 + 1))
    )
    # In the second call exp overflows and Φ underflows, but their product counts.
    points = [[0.5, 0.7, 0.9, 1.1], [9e4, 0.7, 0.9, 1.1], [1e-3, 1e-2, 3e3, 0.2]]
    calls = [(point, 2, 0.8, 1.5, 0.6, 1.2, 0.4) for point in points]
    symbols = *equations.unknowns, *equations.parameters
    for call, values in zip(calls, run(equations.code(language), calls, tmp_path), strict=True):
        at = dict(zip(symbols, (R(str(n)) for n in (*call[0], *call[1:])), strict=True))
        expected = [float((e.lhs - e.rhs).xreplace(at).evalf(30)) for e in equations]
        assert all(map(math.isfinite, values))
        assert values == pytest.approx(expected, rel=1e-8)


def test_code_refusals():
    with pytest.raises(hd.InvalidInput, match="octave"):
        equations_of(CLOSED["huber"]).code("cobol")
    with pytest.raises(hd.NoClosedForm, match="python"):
        equations_of(INTEGRALS["smooth loss"]).code("c")

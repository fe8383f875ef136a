import pickle

import pytest
import sympy as sp

import hdsym as hd
from hdsym.symbolic.puiseux import Expander, Series

alpha, gamma, v, t = sp.symbols("alpha gamma v t")
R, oo = sp.Rational, sp.oo
N = hd.Gaussian()

# The alpha, noise, signal, loss and penalty for a value of the parameter; its limit; the order.
CASES = {
    "absolute": (lambda p: (p, hd.Laplace(1), None, "|x|", None), oo, R(5, 2)),
    "huber": (lambda p: (p, hd.Gaussian(variance=2), None, hd.Huber(1), None), oo, 3),
    "huber, far tails": (lambda p: (p, hd.Laplace(1), None, hd.Huber(1), None), oo, 2),
    "lasso": (lambda p: (p, N, hd.Laplace(1), "x^2/2", "|x|"), oo, R(5, 2)),
    "uniform noise": (lambda p: (p, hd.Uniform(-1, 1), None, "|x|", None), oo, 3),
    "least squares": (lambda p: (p, hd.Laplace(2), None, "x^2", None), 1, 3),
    "ridge, small gamma": (lambda p: (R(1, 2), N, N, "x^2/2", hd.Quadratic(p)), 0, 2),
    "ridge, small gamma at 1": (lambda p: (1, N, N, "x^2/2", hd.Quadratic(p)), 0, 2),
    "ridge, large gamma": (lambda p: (3, N, N, "x^2/2", hd.Quadratic(p)), oo, 3),
    "ridge, small alpha": (lambda p: (p, N, N, "x^2/2", "x^2"), 0, 2),
    "ridge, large alpha": (lambda p: (p, N, N, "x^2/2", "x^2"), oo, 4),
}


@pytest.mark.parametrize("name", CASES)
def test_every_field_differs_from_the_solver_by_the_remainder(name):
    case, point, order = CASES[name]

    def made(p):
        a, noise, signal, loss, penalty = case(p)
        return hd.Problem(alpha=a, noise=noise, signal=signal), {"loss": loss, "penalty": penalty}

    problem, estimator = made(t)
    series = problem.equations(**estimator).series(t, point, order)
    small = R(1, 10**12)  # a wrong last term would be off by 10⁶ remainders or more
    at = 1 / small if point is oo else point + small
    problem, estimator = made(at)
    for field, value in problem.solve(**estimator, digits=60).to_dict().items():
        if value is not None:
            assert abs(getattr(series, field).subs(t, at).evalf(70) - value) < 1000 * small**order


def test_absolute_loss_has_half_integer_powers():
    equations = hd.Problem(alpha=alpha, noise=hd.Laplace(1)).equations(loss="|x|")
    series = equations.series("alpha", float("inf"), 2)
    assert sp.expand(series.q_s - (1 + 2 * sp.sqrt(2 / sp.pi) / sp.sqrt(alpha)) / alpha) == 0
    assert series.remainder == alpha**-2 and "O(alpha**(-2))" in repr(series)
    assert r"\alpha^{2}" in series._repr_latex_()
    assert pickle.loads(pickle.dumps(series)).q_s == series.q_s
    with pytest.raises(hd.NoClosedForm, match="no power series"):
        equations.series(alpha, 1, 1)  # the step grows as a root of a logarithm
    with pytest.raises(hd.NoSolution, match="alpha > 1"):
        equations.series(alpha, 0, 1)
    for wrong in (gamma, oo, 1), (alpha, oo, 99), (alpha, gamma, 1), (alpha, [1, 2], 1):
        with pytest.raises(hd.InvalidInput):
            equations.series(*wrong)


def test_the_three_regimes_of_23():
    def expanded(a, order):
        problem = hd.Problem(alpha=a, noise=hd.Gaussian(variance=v), signal=N)
        return problem.optimal_equations().series(v, 0, order)

    either = expanded(alpha, 2)
    assert either.subs(alpha, 3).unexplained == v / 2
    assert either.subs(alpha, 0.25).unexplained == R(3, 4) + v / 3
    assert expanded(1, 1).unexplained == sp.sqrt(v)
    with pytest.raises(hd.NoSolution, match="expand its equations"):
        either.subs(alpha, 1)


def test_an_exponential_makes_up_for_a_far_tail():
    expander = Expander({t: Series({R(1): R(1)})}, {}, lambda condition: None)
    terms = expander.below(sp.exp(1 / (2 * t**2) + t) * hd.Phi(-1 / t) + hd.Phi(1 / t), 6)
    exact = sp.exp(1 / (2 * t**2) + t) * hd.Phi(-1 / t) + 1
    miss = exact - sum(c * t**e for e, c in terms.items())
    assert abs(miss.subs(t, R(1, 1000)).evalf(40)) < 3e-18


def test_the_symbols_of_an_energy_take_values():
    alpha, b = sp.symbols("alpha b", positive=True)
    noise = hd.Laplace(b)
    assert noise.energy.subs({"b": 2}) == hd.Laplace(2).energy
    equations = hd.Problem(alpha=alpha, noise=noise).equations(loss=noise.energy)
    assert equations.series(alpha, sp.oo, "3/2").q_s == b**2 / alpha

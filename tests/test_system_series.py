"""`Equations.series` against known expansions, and against the solver at other values."""

import pickle

import pytest
import sympy as sp

import hdsym as hd

J, alpha, beta, h, t, v = sp.symbols("J alpha beta h t v")
R = sp.Rational
MAGNET = hd.Equations("m = tanh(J*m)", {"m": (-1, 1)})
SK = hd.Equations("q = Average(tanh(beta*sqrt(q)*z)^2, z)", {"q": (0, 1)})


@pytest.mark.parametrize("side", [1, -1, 0])
def test_near_picks_a_branch_of_a_bifurcation(side):
    found = MAGNET.series("J", 1, 2, near={"m": side})
    assert sp.expand(found.m - side * sp.sqrt(3) * sp.sqrt(J - 1) * (1 - 9 * (J - 1) / 10)) == 0
    assert pickle.loads(pickle.dumps(found))["m"] == found.m
    assert "O((J - 1)**2)" in repr(found) and "aligned" in found.latex()


def test_several_branches_need_near():
    with pytest.raises(hd.NoSolution, match="near="):
        MAGNET.series("J", 1)


def test_a_fold_is_approached_from_its_side():
    fold = hd.Equations("y^2 - 2*y + 1 + t = 0", ["y"])
    assert fold.series(t, near={"y": 0}).y == 1 - sp.sqrt(-t)


def test_a_symbol_in_a_coefficient_brings_its_condition():
    found = hd.Equations("m = tanh(J*m + h)", {"m": (-1, 1)}).series(h)
    assert sp.cancel(found.m - h / (1 - J)) == 0
    assert found.conditions == (J < 1,)


def test_the_sk_overlap_below_the_transition():
    tau = 1 - 1 / beta  # q = τ + τ²/3 + …
    miss = SK.series(beta, 1, 3, near={"q": 1}).q - tau - tau**2 / 3
    assert abs(miss.subs(beta, 1 + R(1, 10**6))) < 1e-17


def test_a_potential_is_expanded_too():
    potential = hd.Potential("J*m^2/2 - log(cosh(J*m))", {"m": (-1, 1)})
    assert potential.series(J, 1, 3, near={"m": 1}).potential == -3 * (J - 1) ** 2 / 4


def test_a_root_with_a_parameter_is_a_function_of_it():
    found = hd.Equations("y*exp(y) = h + t", {"y": (0, sp.oo)}).series(t).y
    exact = sp.LambertW(h) + t * sp.LambertW(h).diff(h)
    at = {h: 5, t: R(1, 3)}
    assert abs(hd.evaluate(found, at, digits=40) - exact.subs(at).evalf(45)) < 1e-38
    assert abs((found - exact).diff(h).subs(at).evalf(20)) < 1e-15
    assert hd.evaluate(found, {h: [1, 5], t: 0})[0] == pytest.approx(float(sp.LambertW(1)))
    assert pickle.loads(pickle.dumps(found)) == found and "Root" in sp.latex(found)


def test_the_lasso_at_small_noise():
    def setting(variance):
        signal = hd.BernoulliGaussian(density=0.1)
        problem = hd.Problem(alpha=0.6, noise=hd.Gaussian(variance=variance), signal=signal)
        return problem, {"loss": "x^2/2", "penalty": hd.Absolute(sp.sqrt(variance))}

    problem, estimator = setting(v)
    found = problem.equations(**estimator).series(v, 0, R(3, 2))
    problem, estimator = setting(small := R(1, 10**6))
    for field, value in problem.solve(**estimator).to_dict().items():
        assert abs(hd.evaluate(getattr(found, field), {v: small}) - value) < 100 * small**1.5


def test_equations_with_integrals_start_with_the_classical_variance():
    equations = hd.Problem(alpha=alpha, noise=hd.Gaussian()).equations(loss=hd.LogCosh())
    classical = hd.evaluate("Average(tanh(z)^2, z)/Average(sech(z)^2, z)^2")
    found = equations.series(alpha, sp.oo, 2).q_s
    assert hd.evaluate(found, {alpha: 1}) == pytest.approx(classical, rel=1e-10)

"""The regression's one statement, and what is generated from it, against other routes."""

import math
import pickle

import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import hdsym as hd
from hdsym.models.regression.mean_field import System
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS, multi
from hdsym.solvers.positive import newton

G = hd.Gaussian()


@given(st.floats(0.3, 4), st.floats(0.2, 5), st.floats(0.2, 5))
def test_the_generated_jacobian_agrees_with_differences(alpha, q_d, step):
    kit = multi(50)
    problem = hd.Problem(alpha=alpha, noise=hd.Laplace(), signal=G)
    system = System(problem.setting(hd.Huber(1), hd.Absolute())[0], Arithmetic(kit, 1e-45, 1e-45))
    h, point = kit.number("1e-15"), [kit.number(q_d), kit.number(step)]
    jacobian = system.linearised(*point).jacobian
    for column in 0, 1:
        above, below = (
            system.linearised(*(v * kit.exp(side * h * (i == column)) for i, v in enumerate(point)))
            for side in (1, -1)
        )
        for row in 0, 1:
            slope = (above.residuals[row] - below.residuals[row]) / (2 * h)
            assert abs(slope - jacobian[2 * row + column]) < 1e-25


def test_newton_in_three_positive_unknowns():
    def function(a, b, c):  # a·b = 6, b·c = 12, a + c = 6
        residuals = math.log(a * b / 6), math.log(b * c / 12), math.log((a + c) / 6)
        return residuals, (1, 1, 0, 0, 1, 1, a / (a + c), 0, c / (a + c))

    assert newton(FLOATS, function, (1e4, 1e-3, 1), 40, 1e-9).point == pytest.approx((2, 3, 4))


def test_the_potential_of_ridge_is_the_minimum_by_random_matrices():
    problem = hd.Problem(alpha=2, noise=hd.Gaussian(variance=3), signal=G)
    potential = problem.potential(hd.Quadratic(), hd.Quadratic("gamma"))
    assert isinstance(potential, hd.Potential)
    assert pickle.loads(pickle.dumps(potential)) == potential
    # γ yᵀ(XXᵀ + γ)⁻¹y/2, in which the N − P eigenvalues 0 give the 3/2.
    expected = hd.MarchenkoPastur(2).expect("(x + 3)/(x + 1/2)") / 4 + 1.5
    assert potential.solve({"gamma": 0.5}).potential == pytest.approx(expected, rel=1e-11)
    assert potential.subs("gamma", 0.5).solve().potential == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(("loss", "penalty"), [("x^2/2", "|x|"), (hd.LogCosh(), None)])
def test_the_potential_is_stationary_at_the_solution(loss, penalty):
    problem = hd.Problem(alpha=2, noise=G, signal=G)
    potential, solution = problem.potential(loss, penalty), problem.solve(loss, penalty)
    point = {str(u): getattr(solution, str(u)) for u in potential.unknowns}
    for name, value in point.items():
        above, below = hd.evaluate(
            potential.expression, point | {name: [value + 1e-5, value - 1e-5]}
        )
        assert abs(above - below) / 2e-5 < 1e-8


def test_equations_without_a_closed_form_hold_averages():
    problem = hd.Problem(alpha=3, noise=hd.Logistic(sp.Symbol("b")))
    equations = problem.equations(hd.LogCosh())
    solution = hd.Problem(alpha=3, noise=hd.Logistic(1)).solve(hd.LogCosh())
    point = {"b": 1, "q_s": solution.q_s, "lambda_rho": solution.lambda_rho}
    for equation in equations:
        assert equation.has(hd.Average)
        left, right = (hd.evaluate(side, point) for side in equation.args)
        assert left == pytest.approx(right, rel=3e-11)


def test_an_infinite_potential_is_refused():
    with pytest.raises(hd.NoSolution, match="infinite"):
        hd.Problem(alpha=2, noise=hd.Cauchy()).potential("|x|").solve()

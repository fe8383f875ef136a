import math
import pickle
import random
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp
from examples import CLOSED_LAWS, CONSTRAINTS, QUADRATIC, assert_digits, assert_same_solution
from hypothesis import given
from hypothesis import strategies as st

import hdsym as hd
from hdsym.models.regression.sides import Side
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.flint_kit import working
from hdsym.numeric.kits import multi

SPARSE = hd.BernoulliGaussian(density=0.1)
OUTLIERS = hd.Mixture([(0.9, hd.Gaussian()), (0.1, hd.Gaussian(variance=100))])
# alpha, noise, signal, loss, penalty, and q_s and λ_ρ from a separate mpmath quadrature solver
KNOWN = [
    (
        2,
        hd.Laplace(),
        None,
        "|x|",
        None,
        "2.327891648449742688595820820848830",
        "1.332220271246363563570259333453200",
    ),
    (
        2,
        hd.Laplace(),
        hd.Laplace(),
        "|x|",
        "|x|",
        "0.8646761290197628101581458320777723",
        "0.5476199910721738684373590505134362",
    ),
    (
        0.5,
        hd.Gaussian(variance=0.01),
        SPARSE,
        hd.Quadratic(),
        hd.Absolute(0.1),
        "0.01285524149584510651204025735727718",
        "0.6211353925665688478348032439026471",
    ),
    (
        1.5,
        OUTLIERS,
        hd.Gaussian(),
        hd.Huber(1.345),
        hd.Quadratic(0.7),
        "0.6698824883070050955575760581957442",
        "0.6885197646217543204659883356585216",
    ),
    (
        3,
        hd.Laplace(),
        None,
        hd.LogCosh(),
        None,
        "0.8410213311721891585614257242221138",
        "0.8810538744884685846372250604239519",
    ),
    (
        0.9,
        hd.Gaussian(variance=0.1),
        hd.Rademacher(),
        hd.Quadratic(),
        hd.Box(-1, 1),
        "0.1249661560408991515724546099469483",
        "1.249822089689939465856616404589466",
    ),
    (
        3,
        hd.Cauchy(),
        None,
        hd.Huber(1),
        None,
        "2.706259344131406384450504184636322",
        "1.255411450407397233637774365431249",
    ),
]


def solve(alpha, noise, signal, loss, penalty=None, **options):
    return hd.Problem(alpha=alpha, noise=noise, signal=signal).solve(
        loss=loss, penalty=penalty, **options
    )


@pytest.mark.parametrize("case", KNOWN, ids=lambda case: f"{case[3]}-{case[1]}")
@pytest.mark.parametrize("digits", [None, 30])
def test_known_values(case, digits):
    solution = solve(*case[:5], digits=digits)
    assert_digits(solution.q_s, case[5], digits or 12)
    assert_digits(solution.lambda_rho, case[6], digits or 12)


@pytest.mark.parametrize("law", CLOSED_LAWS[:4], ids=repr)
@pytest.mark.parametrize("f", QUADRATIC + CONSTRAINTS, ids=repr)
def test_the_two_routes_give_the_same_averages_to_50_digits(law, f):
    """Every other law with a formula is a mixture of these."""
    kit = multi(62)
    ar = Arithmetic(kit, kit.number(1e-52), kit.number(1e-53))
    names = "kept", "lost", "rest", "error", "power"
    formula, quadrature = (
        Side(law.bind(ar), f.bind(ar), method).at(names)(kit.number(0.6), kit.number(1.1))
        for method in ("formula", "quadrature")
    )
    for a, b in zip(formula, quadrature, strict=True):
        assert abs(a.value - b.value) <= 1e-50 * abs(a.value)
        assert abs(a.by_q - b.by_q) <= 1e-12
        assert abs(a.by_step - b.by_step) <= 1e-12


def test_the_two_routes_give_the_same_solution_to_50_digits():
    case = 1.3, CLOSED_LAWS[-1], CLOSED_LAWS[-2], hd.Pinball(0.8), hd.ElasticNet(l1=0.4, l2=0.2)
    formula, quadrature = (solve(*case, digits=50, method=m) for m in ("formula", "quadrature"))
    assert (formula.method, quadrature.method) == ("formula", "quadrature")
    assert_same_solution(quadrature, formula, 50)


@pytest.mark.parametrize("law", CLOSED_LAWS, ids=repr)
@pytest.mark.parametrize("f", QUADRATIC, ids=repr)
def test_the_two_routes_give_the_same_solution_in_floats(law, f):
    case = 1.7, law, law, f, f
    assert_same_solution(solve(*case, method="quadrature"), solve(*case, digits=20), 12)


def random_problem(seed):
    """Any α, units and signal-to-noise ratio in the promised ranges, with a unique estimator."""
    draw = random.Random(seed)

    def between(low, high):
        return float(f"{10 ** draw.uniform(low, high):.3g}")

    def law(s):
        sparse = hd.BernoulliGaussian(density=between(-2, -0.1), variance=s * s)
        plain = [hd.Gaussian(mean=s, variance=s * s), hd.Laplace(s), hd.Uniform(-s, 2 * s)]
        return draw.choice([*plain, sparse, hd.Discrete({-s: 0.5, s: 0.5})])

    def function(s):
        kinked = [hd.Absolute(1 / s), hd.Pinball(0.2) / s, hd.ElasticNet(1 / s, 0.1 / s**2)]
        return draw.choice([hd.Quadratic(s**-2), hd.Huber(s) / s**2, *kinked])

    unit = between(-6, 6)
    noise = unit / between(-1, 6)
    if draw.random() < 0.3:
        return round(1 + between(-6, 6), 9), law(noise), None, function(noise), None
    return between(-3, 6), law(noise), law(unit), function(noise), between(-3, 2) * function(unit)


@pytest.mark.parametrize("seed", range(60))
def test_random_problems_are_solved_to_the_promised_accuracy(seed):
    case = random_problem(seed)
    precise = solve(*case, digits=25)
    for name, value in solve(*case).to_dict().items():
        if value is not None:
            assert value == pytest.approx(float(getattr(precise, name)), rel=1e-11, abs=1e-300)


@pytest.mark.parametrize("method", ["formula", "quadrature"])
@pytest.mark.parametrize("alpha", ["1.000001", "1.01", "1e6"])
def test_least_squares_at_the_ends_of_the_range(alpha, method):
    solution = solve(float(alpha), hd.Uniform(-3e-6, 3e-6), None, hd.Quadratic(), method=method)
    assert solution.q_s == pytest.approx(3e-12 / float(Fraction(alpha) - 1), rel=1e-11, abs=0)


def test_the_form_used_near_alpha_one_agrees_with_the_plain_one():
    case = 1.001, hd.Laplace(), hd.Gaussian(), hd.Huber(1), hd.ElasticNet(1e-7, 1e-8)
    solution = solve(*case, digits=30)
    problem = hd.Problem(alpha=case[0], noise=case[1], signal=case[2])
    equations = problem.equations(loss=case[3], penalty=case[4])
    table = {s: sp.Rational(str(getattr(solution, s.name))) for s in equations.unknowns}
    for equation in equations:
        left, right = (side.xreplace(table).evalf(40) for side in equation.args)
        assert abs(left / right - 1) < 1e-22


@pytest.mark.parametrize("loss", [hd.Huber, hd.EpsilonInsensitive], ids=repr)
@given(power=st.integers(-6, 6), law=st.sampled_from([hd.Laplace, hd.Logistic, hd.Cauchy]))
def test_a_change_of_units_changes_nothing_else(loss, power, law):
    def in_units(c):
        weight = 1 / loss(c)(3 * c)
        return solve(2.5, law(c), hd.Laplace(2 * c), weight * loss(c), hd.Absolute(0.3 / c))

    c, plain = 10.0**power, in_units(1)
    for name, value in in_units(c).to_dict().items():
        assert value / (1 if name == "unexplained" else c * c) == pytest.approx(
            getattr(plain, name), rel=3e-11
        )


def test_basis_pursuit_on_both_sides_of_its_threshold():
    solution = solve(
        [0.25, 0.3287, 0.3288, 0.4], hd.PointMass(0), SPARSE, hd.Box(0, 0), hd.Absolute()
    )
    assert solution.q_s[0] == pytest.approx(0.0200975300110967452935, rel=1e-11)
    assert solution.q_s[1] > 0 and list(solution.q_s[2:]) == [0, 0]


def test_a_square_system_without_noise_is_solved_exactly():
    assert solve(1, hd.PointMass(0), hd.Laplace(), hd.Box(0, 0), hd.Absolute()).q_s == 0


def test_exact_recovery_keeps_the_limits_of_the_steps():
    solution = solve(3, hd.PointMass(0), None, hd.Quadratic(), digits=30)
    assert solution.q_s == 0
    assert_digits(solution.lambda_rho, "0.5", 30)
    sparse_noise = solve(4, SPARSE, None, hd.Absolute())
    assert (sparse_noise.q_s, sparse_noise.lambda_rho, sparse_noise.train_error) == (0, 0, 0.1)
    assert solve(3, hd.PointMass(0), None, hd.Power(1.5)).q_s == 0


def test_a_tiny_error_is_not_taken_for_exact_recovery():
    """Without noise, ridge has the error γ² α/(α − 1)³ as γ goes to 0."""
    solution = solve(2, hd.PointMass(0), hd.Gaussian(), hd.Quadratic(), hd.Quadratic(1e-40))
    assert solution.q_s == pytest.approx(2e-80, rel=1e-11, abs=0)


@pytest.mark.parametrize("penalty", [hd.Absolute(100), hd.Box(0, 0)], ids=repr)
@pytest.mark.parametrize("variance", [2, 3])
def test_a_penalty_that_pins_the_estimate(penalty, variance):
    solution = solve(2, hd.Gaussian(), hd.Gaussian(variance=variance), hd.Absolute(), penalty)
    assert (solution.q_s, solution.q_eps, solution.train_error) == pytest.approx(
        (variance, variance, variance + 1), rel=1e-11
    )


def test_noise_that_never_falls_where_the_loss_is_curved():
    """The estimate is then Xᵀ sign(ε)/γ, which is independent of the signal."""
    solution = solve(
        0.5, hd.Discrete({-50: 0.5, 50: 0.5}), hd.Gaussian(), hd.Absolute(), hd.Quadratic(2)
    )
    assert solution.q_s == pytest.approx(1 + 0.5 / 4, rel=1e-11)


@pytest.mark.parametrize(
    "case",
    [
        (0.8, hd.Gaussian(), None, hd.Quadratic()),
        (1, hd.Gaussian(), None, hd.Absolute()),
        (3, hd.Gaussian(), None, "x"),
        (0.5, hd.Gaussian(), hd.Gaussian(), "x^2", "3x"),
        (2, hd.Laplace(), hd.Laplace(), hd.Box(0, 0), hd.LogCosh()),
        (3, hd.Cauchy(), None, hd.Quadratic()),
        (3, hd.Cauchy(), None, hd.Power(1.5)),
        (3, hd.Gaussian(), hd.Cauchy(), hd.Quadratic(), hd.Quadratic()),
        (3, hd.Gaussian(), None, hd.Box(-1, 1) + hd.Quadratic(0)),
        (2, hd.Gaussian(), SPARSE, hd.Box(0, 0), hd.Absolute()),
        (3, hd.Uniform(-1, 1), None, hd.EpsilonInsensitive(2)),
        (0.4, hd.PointMass(0), hd.Rademacher(), hd.Quadratic(), hd.Box(-1, 1)),
        (0.5, hd.Gaussian(), hd.Gaussian(), hd.Quadratic(), hd.Quadratic(0)),
    ],
    ids=str,
)
def test_no_solution(case):
    with pytest.raises(hd.NoSolution):
        solve(*case)


def test_a_sweep_is_its_points():
    alphas, weights = np.array([[0.3], [1], [40]]), [0.01, 0.5, 30]
    swept = solve(alphas, hd.Laplace([1, 2, 1e-3]), SPARSE, hd.Huber(1), hd.Absolute(weights))
    for i, j in np.ndindex(3, 3):
        point = solve(
            alphas[i, 0],
            hd.Laplace([1, 2, 1e-3][j]),
            SPARSE,
            hd.Huber(1),
            hd.Absolute(weights[j]),
            digits=20,
        )
        for name, value in point.to_dict().items():
            assert getattr(swept, name)[i, j] == pytest.approx(float(value), rel=1e-11, abs=1e-300)


def test_a_failed_sweep_names_or_marks_its_points():
    with pytest.raises(hd.NoSolution, match=r"\[1\] \(0.5\).*errors='nan'"):
        solve([2, 0.5], hd.Gaussian(), None, "x^2")
    marked = solve([2, 0.5], hd.Gaussian(), None, "x^2", errors="nan").q_s
    assert marked[0] == pytest.approx(1) and math.isnan(marked[1])


@pytest.mark.parametrize(
    "alpha",
    [1.1, "1.1", "11/10", Fraction(11, 10), sp.Rational(11, 10), sp.Float(1.1), np.float32(1.1)],
    ids=repr,
)
def test_a_decimal_means_itself(alpha):
    assert_digits(solve(alpha, hd.Gaussian(), None, "x^2", digits=60).q_s, 10, 60)


def test_new_numbers_do_not_call_sympy(monkeypatch):
    def run(c):
        return solve(
            c, hd.Laplace(c), hd.BernoulliGaussian(density=1 / c), hd.Huber(c), c * hd.Absolute(c)
        ).q_s

    run(2.5)
    monkeypatch.setattr(sp.Basic, "xreplace", None)
    monkeypatch.setattr(sp.Basic, "__new__", None)
    assert run(3.25) > 0


def test_an_interrupted_solve_leaves_no_state(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    case, before = (2, hd.Laplace(), None, hd.LogCosh()), mpmath.mp.prec
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        with working(33) as kit:
            patch.setattr(kit, "dot", interrupt)
        solve(*case, digits=20)
    assert mpmath.mp.prec == before
    assert_same_solution(solve(*case), solve(*case, digits=20), 12)


def test_solutions_pickle_and_show_their_fields():
    solution = solve(2, hd.Laplace(), SPARSE, "|x|", hd.Huber(1), digits=20)
    assert pickle.loads(pickle.dumps(solution)).to_dict() == solution.to_dict()
    assert str(solution.q_s) in repr(solution) and r"\lambda_\rho" in solution._repr_latex_()


@pytest.mark.parametrize(
    "call",
    [
        lambda: hd.Problem(alpha=math.nan, noise=hd.Gaussian()),
        lambda: hd.Problem(alpha=0, noise=hd.Gaussian()),
        lambda: hd.Problem(alpha=2, noise=1.0),
        lambda: solve(2, hd.Gaussian(), None, "x^2", "|x|"),
        lambda: solve(2, hd.Gaussian(), None, hd.Huber),
        lambda: solve(2, hd.Gaussian(), None, "x^2", digits=0),
        lambda: solve(2, hd.Gaussian(), None, "x^2", digits=2.5),
        lambda: solve(2, hd.Gaussian(), None, "x^2", errors="ignore"),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(hd.InvalidInput):
        call()


def test_alpha_nearer_to_one_than_floats_resolve():
    assert_digits(solve("1 + 1e-20", hd.Gaussian(), None, "x^2", digits=20).q_s, 10**20, 20)


def test_text_names_a_symbol_that_has_assumptions():
    v = sp.Symbol("v", positive=True)
    assert solve(
        2, hd.Gaussian(variance=v), hd.Gaussian(), "x^2", hd.Quadratic("v")
    ).q_s.free_symbols == {v}


@pytest.mark.parametrize(
    "noise", [hd.Cauchy().smoothed(0.5), hd.Distribution("x^1.5*exp(-x)*Heaviside(x)")], ids=repr
)
def test_one_integral_over_atoms_agrees_with_the_double_integral(noise):
    case = 2, hd.Mixture([(0.5, noise), (0.5, hd.Laplace())]), None, hd.Huber(1) + hd.Pinball(0.3)
    assert_same_solution(solve(*case, method="quadrature"), solve(*case, digits=15), 12)


def test_a_power_near_one_comes_close_to_recovery_but_does_not_reach_it():
    """Without a kink in the penalty, nothing holds the zeros of the signal."""
    errors = [
        solve(0.5, hd.PointMass(0), SPARSE, hd.Box(0, 0), hd.Power(p)).q_s for p in (1.05, 1.01)
    ]
    assert 0 < errors[1] < 1e-30 * errors[0]


@pytest.mark.parametrize(
    ("alpha", "penalty"), [(1e6, None), (2, hd.Absolute(8)), (2, hd.Absolute(30))], ids=str
)
def test_a_kink_away_from_zero_under_a_tiny_step(alpha, penalty):
    case = alpha, hd.Laplace(), hd.Gaussian(), hd.EpsilonInsensitive(1), penalty
    assert_same_solution(solve(*case, method="quadrature"), solve(*case, digits=20), 12)


def test_a_problem_is_typeset_with_its_laws():
    noise = hd.Mixture(
        [("1/3", hd.Laplace(sp.Symbol("beta"))), ("2/3", hd.Gaussian(variance=[1, 2]))]
    )
    shown = hd.Problem(alpha=2, noise=noise)._repr_latex_()
    assert noise._repr_latex_().strip("$") in shown
    assert r"\frac{1}{3}, \operatorname{Laplace}\left(\text{scale} = \beta\right)" in shown

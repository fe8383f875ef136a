"""Proved enclosures of solutions."""

import pickle

import flint
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import hdsym as hd
from hdsym.numeric.kernel import Kernel
from hdsym.symbolic.nodes import Mass

LAWS = [
    hd.Gaussian(mean=0.1, variance=2),
    hd.Laplace(0.7),
    hd.Uniform(-1, 2),
    hd.PointMass(0.3),
    hd.Rademacher(),
    hd.Discrete({0: 0.3, 1.5: 0.7}),
    hd.BernoulliGaussian(density=0.3),
    hd.Mixture([(0.9, hd.Gaussian()), (0.1, hd.Laplace(3))]),
    hd.Empirical([-1, 0.3, 0.3, 2]),
]
FUNCTIONS = [
    hd.Quadratic(0.5),
    hd.Absolute(0.3),
    hd.ElasticNet(l1=0.2, l2=0.4),
    hd.Huber(0.3),
    hd.Pinball(0.3),
    hd.EpsilonInsensitive(0.2),
    hd.Box(-0.5, 0.3),
]


def encloses(solution, certificate, digits):
    for name, (lower, upper) in certificate.enclosures.items():
        assert lower <= getattr(solution, name) <= upper
        assert upper - lower <= 4 * sp.Rational(10) ** (1 - digits) * upper
    return len(certificate.enclosures) == sum(v is not None for v in solution.to_dict().values())


@pytest.fixture(scope="module")
def robust():
    return hd.Problem(alpha=2, noise=hd.Laplace()).solve(loss="|x|")


@pytest.mark.parametrize("f", FUNCTIONS, ids=repr)
def test_every_catalogue_pair_lies_in_its_enclosure(f):
    laws = LAWS + [hd.Logistic(), hd.StudentT(5)] * isinstance(f, hd.Quadratic)
    for law in laws:
        as_noise = hd.Problem(alpha=0.7, noise=law, signal=hd.Gaussian())
        as_signal = hd.Problem(alpha=1.5, noise=hd.Gaussian(), signal=law)
        for solution in (
            as_noise.solve(loss=f, penalty=hd.Quadratic(), digits=50),
            as_signal.solve(loss=hd.Quadratic(), penalty=f, digits=50),
        ):
            assert encloses(solution, solution.certify(), 50)


def test_an_enclosure_holds_known_values(robust):
    lower, upper = robust.certify(digits=38).enclosures["q_s"]
    assert lower < sp.Float("2.327891648449742688595820820848830039578", 40) < upper
    ridge = hd.Problem(alpha=2, noise=hd.Gaussian(), signal=hd.Gaussian())
    solution = ridge.solve(loss=hd.Quadratic(), penalty=hd.Quadratic())
    for digits in 1, 15, 500:
        lower, upper = map(sp.Rational, solution.certify(digits).enclosures["q_s"])
        assert (lower + 1) ** 2 < 2 < (upper + 1) ** 2
    assert encloses(robust, robust.certify(), 11)


def test_the_jacobian_is_exact():
    """Only Newton's quadratic convergence gets from floats to 600 digits in the steps allowed."""
    problem = hd.Problem(alpha=0.7, noise=hd.Laplace(0.7), signal=hd.BernoulliGaussian(density=0.3))
    estimator = {"loss": hd.Huber(0.3), "penalty": hd.Absolute(0.3)}
    certificate = problem.solve(**estimator).certify(600)
    assert encloses(problem.solve(**estimator, digits=600), certificate, 600)


def test_a_float_means_its_decimal():
    solution = hd.Problem(alpha=1.1, noise=hd.Gaussian(variance=0.3)).solve(loss="x^2")
    lower, upper = solution.certify(40).enclosures["q_s"]
    assert lower < 3 < upper < 3 + sp.Rational(1, 10**38)


def test_a_box_moved_off_the_solution_is_rejected(robust):
    def box(shift, radius):
        at = {"q_d": robust.q_d * (1 + shift), "lambda_sigma": robust.lambda_sigma}
        return {name: (v * (1 - radius), v * (1 + radius)) for name, v in at.items()}

    assert robust.certify(box=box(0, 1e-6)).enclosures == robust.certify().enclosures
    with pytest.raises(hd.NoSolution, match="No solution lies"):
        robust.certify(box=box(2e-6, 1e-6))
    with pytest.raises(hd.AccuracyError, match="narrower"):
        robust.certify(box=box(0, 0.9))
    with pytest.raises(hd.InvalidInput, match="box must"):
        robust.certify(box={"q_s": (1, 3)})


@given(st.floats(-3, 3), st.floats(0, 1), st.floats(-1, 1))
def test_balls_enclose_across_branches(centre, radius, where):
    from hdsym.numeric.balls import Ball, balls
    from hdsym.numeric.kits import multi

    with flint.ctx.workprec(100):
        ball, point = flint.arb(centre, radius + 1e-9), centre + where * radius
        found = BRANCHING.on(balls(100), (0,))(Ball(ball))
        exact = BRANCHING.on(multi(60), (0,))(multi(60).context.mpf(point))
        for enclosure, value in zip(found, exact, strict=True):
            assert enclosure.arb.overlaps(flint.arb(str(value)))


BRANCHING = Kernel(
    [hd.x],
    [
        sp.Piecewise((5, (hd.x > 0) & (hd.x < 1)), (hd.x**2, True)),
        abs(hd.x) + sp.Max(hd.x, sp.pi / 3),
        sp.exp(hd.x) * hd.Phi(-hd.x),
        Mass(hd.x, hd.x + 1),
    ],
)


def test_it_says_what_it_cannot_prove(robust):
    problem = hd.Problem(alpha=2, noise=hd.Laplace(), signal=hd.Laplace())
    for solution in problem.solve(loss=hd.LogCosh()), problem.optimal():
        with pytest.raises(hd.NoClosedForm, match="closed form"):
            solution.certify()
    with pytest.raises(hd.InvalidInput, match="one point"):
        problem.solve(loss=hd.Huber([1, 2])).certify()
    with pytest.raises(hd.NoClosedForm, match="Exact recovery"):
        hd.Problem(alpha=2, noise=hd.PointMass(0)).solve(loss="x^2").certify()


def test_it_leaves_flint_as_it_was_and_pickles(robust):
    with flint.ctx.workprec(17):
        certificate = robust.certify(30)
        assert flint.ctx.prec == 17
    assert pickle.loads(pickle.dumps(certificate)) == certificate
    assert "2.32789164844974268859582082" in repr(certificate)

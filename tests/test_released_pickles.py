"""Pickles made by version 0.1.0 (commit 8386890) open whole, and give the answers they gave then.

released.pickle holds, for each case, the pickled object and its answers. It was written by running
this file as a script against that commit. Never write it again with a later one.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
import sympy.stats
from scipy import stats

import hdsym as hd

FIXTURE = Path(__file__).with_name("released.pickle")
x, a = sp.Symbol("x", real=True), sp.Symbol("a")
LAPLACE = hd.Problem(2, hd.Laplace(1), hd.Laplace(2))
RIDGE = hd.Problem(a, hd.Gaussian(), hd.Gaussian(variance=2))
SWEEP = hd.Problem([2, 3], hd.Gaussian())
SPIKE = hd.SpikedWigner(hd.Rademacher())


def adopted(foreign):
    return hd.Problem(2, foreign).noise


def derivation():
    d = hd.Derivation("Squares", equations=[12], echo=False)
    d.note("Take", x)
    d.define("The loss.", "rho", x**2)
    d.claim("It is not negative.", x**2, ">=", 0)
    d.refute("It is not linear.", x**2, x)
    d.agree("Two routes.", sp.pi.evalf(40), 4 * sp.atan(1))
    d.table("Values.", ["x", "x²"], [(2, 4)])
    return d


def raised(call):
    try:
        call()
    except hd.HdsymError as error:
        return error


def function(f):
    return [f(0.3), f.prox(1.7, 0.6), (2 * f).envelope(1.7, 0.6)]


def law(p):
    return [p.moment(2), p.smoothed(0.5).pdf(0.3)]


def fields(s):
    return [value for value in s.to_dict().values() if value is not None]


def solution(s):
    return [*fields(s), s.method, s.expect("eps_hat^2"), s.problem.solve(s.loss, s.penalty).q_s]


def formulas(s):
    return [*fields(s.subs(a, 3)), s.q_s.subs(a, 3)]


def equations(e):
    point = dict.fromkeys([*e.unknowns, *e.parameters], 2)
    sides = [sp.lambdify([], (q.lhs - q.rhs).xreplace(point), "mpmath")() for q in e]
    return [*sides, str(e.unknowns), len(e.short), len(e.conditions), "aligned" in e.latex()]


def attributes(names):
    return lambda thing: [getattr(thing, name) for name in names.split()]


def channel(c):
    return [c.mmse(snr=1), c.mutual_information(snr=1)]


# name: how the object is made, and what is asked of it
CASES = {
    "Quadratic": (lambda: hd.Quadratic("1/3"), function),
    "Absolute": (lambda: hd.Absolute([1, 2]), function),
    "ElasticNet": (lambda: hd.ElasticNet(1, 2), function),
    "Huber": (lambda: hd.Huber("d"), lambda f: function(f.subs({"d": 0.5}))),
    "Pinball": (lambda: hd.Pinball(0.2), function),
    "EpsilonInsensitive": (lambda: hd.EpsilonInsensitive(0.1), function),
    "LogCosh": (hd.LogCosh, function),
    "Power": (lambda: hd.Power(1.5), function),
    "Box": (lambda: hd.Box(0, np.inf), function),
    "Convex": (lambda: hd.Convex("w*max(x, 0)^2 + |x|").subs({"w": 2}), function),
    "Sum": (lambda: hd.Huber(1) + 0.5 * hd.Absolute(), function),
    "Energy": (lambda: hd.Laplace(2).energy, function),
    "SmoothEnergy": (lambda: hd.Laplace(1).smoothed(1).energy, function),
    "OptimalFunction": (lambda: LAPLACE.optimal().loss, function),
    "Gaussian": (lambda: hd.Gaussian(mean=1, variance=[2, 3]), law),
    "Laplace": (lambda: hd.Laplace("sqrt(2)"), law),
    "Logistic": (hd.Logistic, law),
    "StudentT": (lambda: hd.StudentT(5, 2), law),
    "Cauchy": (hd.Cauchy, law),
    "Uniform": (lambda: hd.Uniform(-1, 2), law),
    "PointMass": (lambda: hd.PointMass(1), law),
    "Rademacher": (hd.Rademacher, law),
    "Discrete": (lambda: hd.Discrete({0: 0.9, "1/3": 0.1}), law),
    "BernoulliGaussian": (lambda: hd.BernoulliGaussian(density=0.1), law),
    "Mixture": (lambda: hd.Mixture([(0.9, hd.Gaussian()), (0.1, hd.Laplace(3))]), law),
    "Distribution": (lambda: hd.Distribution("exp(-x^4)"), law),
    "Empirical": (lambda: hd.Empirical([-1, 0.5, 3], bandwidth=0.2), law),
    "Smoothed": (lambda: hd.Rademacher().smoothed(0.1), law),
    "shifted scipy law": (lambda: adopted(stats.laplace(1, 2)), law),
    "other scipy law": (lambda: adopted(stats.gamma(3, loc=-1)), law),
    "sympy law": (lambda: adopted(sympy.stats.Exponential("X", 2)), law),
    "Problem": (lambda: LAPLACE, lambda p: fields(p.solve("|x|", "|x|"))),
    "Solution": (lambda: LAPLACE.solve("|x|", "|x|"), solution),
    "swept Solution": (lambda: SWEEP.solve(hd.Huber(1)), solution),
    "Solution in digits": (
        lambda: LAPLACE.solve("|x|", digits=20),
        lambda s: [str(s.q_s), s.digits, *s.certify().enclosures["q_s"]],
    ),
    "optimal Solution": (LAPLACE.optimal, lambda s: [*fields(s), *function(s.penalty)]),
    "FormulaSolution": (lambda: RIDGE.solve("x^2/2", "x^2"), formulas),
    "SeriesSolution": (
        lambda: RIDGE.equations("x^2").series(a, sp.oo, 3),
        lambda s: [s.q_s.subs(a, 3), str(s.remainder)],
    ),
    "Tuned": (
        lambda: LAPLACE.tune("x^2/2", "w*|x|"),
        lambda s: [*solution(s), s.parameters["w"], s.accuracy["w"]],
    ),
    "TunedFormula": (
        lambda: RIDGE.tune("x^2/2", hd.Quadratic("w")),
        lambda s: [*formulas(s), s.parameters["w"]],
    ),
    "Equations": (
        lambda: RIDGE.equations(hd.Huber(1), "|x|"),
        lambda e: [*equations(e), "def residuals" in e.code()],
    ),
    "Equations to expand": (
        lambda: RIDGE.equations("x^2"),
        lambda e: [e.series(a, sp.oo, 3).q_s.subs(a, 3)],
    ),
    "Equations with integrals": (lambda: hd.Problem(a, hd.Cauchy()).equations("|x|"), equations),
    "optimal Equations": (RIDGE.optimal_equations, equations),
    "Certificate": (
        lambda: LAPLACE.solve("|x|").certify(digits=20),
        lambda c: [*c.enclosures["q_s"], *c.box["q_d"], c.digits],
    ),
    "Bounds": (LAPLACE.bounds, attributes("classical explicit implicit mean_field")),
    "FixedPoints": (LAPLACE.fixed_points, lambda p: [len(p), p[0].q_d, p.amp.q_s, p.bayes.stable]),
    "RecoveryThresholds": (
        lambda: hd.recovery_thresholds(hd.BernoulliGaussian(density=0.1), "|x|"),
        attributes("information algorithmic convex"),
    ),
    "Fit": (
        lambda: hd.fit([[1, 0], [1, 1], [1, 2]], [1, 3, 6], "x^2"),
        attributes("coef objective residual"),
    ),
    "Simulation": (
        lambda: hd.simulate(SWEEP, "x^2", size=10, trials=3),
        lambda s: [*fields(s), s.q_s.values, *solution(s.theory)],
    ),
    "GaussianChannel": (lambda: hd.GaussianChannel(hd.Rademacher()), channel),
    "FiniteChannel": (lambda: hd.GaussianChannel.vector([[0, 0], [2, 1]], [0.7, 0.3]), channel),
    "CovarianceChannel": (lambda: hd.GaussianChannel.gaussian([[2, 1], [1, 2]]), channel),
    "SpikedWigner": (lambda: SPIKE, lambda m: [m.solve(snr=2).overlap]),
    "SpikeSolution": (lambda: SPIKE.solve(snr=2), attributes("overlap matrix_mmse method")),
    "SpikeFixedPoints": (lambda: SPIKE.fixed_points(snr=2), lambda p: [len(p), *p[0], *p.amp]),
    "SpikeThresholds": (SPIKE.thresholds, lambda t: [t.spectral, t.dynamic is None]),
    "SpikeSimulation": (
        lambda: SPIKE.simulate(snr=2, size=10, trials=2, iterations=2),
        lambda s: [s.overlap.mean, s.path.theory],
    ),
    "MarchenkoPastur": (lambda: hd.MarchenkoPastur(0.5), lambda m: [m.atom, m.expect("1/(1+x)")]),
    "Verdict": (lambda: hd.verify(x**2 >= 0), lambda v: [v.status, bool(v)]),
    "Verdict with a Zero": (
        lambda: hd.verify(abs(sp.cos(x) - x) > 0),
        lambda v: [v.status, v.counterexample[x].evalf(30)],
    ),
    "Derivation": (
        derivation,
        lambda d: [
            d.claim("It grows.", 1, "<", 2).status,
            d.summary,
            *(step.reason for step in d.steps),
            "Two routes" in d.latex() and "Two routes" in d.markdown(),
        ],
    ),
    "formula": (lambda: hd.Phi(hd.x) + hd.phi(hd.x), lambda e: [e.diff(hd.x).subs(hd.x, 0.3)]),
    "error": (lambda: raised(lambda: hd.Convex("-x^2")), lambda e: [type(e).__name__, *e.args]),
}


def answers(name, thing):
    """What the case asks, as texts and lists of floats."""
    asked = CASES[name][1](thing)
    return [v if isinstance(v, str) else np.ravel(np.array(v, float)).tolist() for v in asked]


@pytest.mark.parametrize("name", CASES)
def test_a_released_pickle_opens_and_works(name):
    data, then = pickle.loads(FIXTURE.read_bytes())[name]
    thing = pickle.loads(data)
    again = pickle.loads(pickle.dumps(thing))
    assert repr(thing) == repr(again)
    if hasattr(thing, "_repr_latex_"):
        assert thing._repr_latex_() == again._repr_latex_()
    for now, expected in zip(answers(name, thing), then, strict=True):
        if not isinstance(expected, str):
            expected = pytest.approx(expected, rel=2e-11, abs=0)  # each is right to 1e-11
        assert now == expected


if __name__ == "__main__":
    made = {name: make() for name, (make, _) in CASES.items()}
    table = {name: (pickle.dumps(thing), answers(name, thing)) for name, thing in made.items()}
    with FIXTURE.open("xb") as file:
        pickle.dump(table, file)

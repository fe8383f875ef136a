"""Each function of each kit, measured against the error that kernels allow for it."""

import math
import operator
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from flint import arb
from hypothesis import given, settings
from hypothesis import strategies as st

from hdsym.numeric.balls import balls
from hdsym.numeric.flint_kit import working
from hdsym.numeric.kits import ARRAYS, FLOATS, FUNCTIONS, multi
from hdsym.symbolic.precision import precision

mp = mpmath.MPContext()
mp.dps = 60


def owen_t(h, a):
    end = mp.sign(a) * min(abs(a), 20 / abs(h))
    cuts = [end * mp.mpf(4) ** -k for k in range(int(max(1, mp.log(abs(end), 4) + 2)), -1, -1)]
    scaled = mp.quad(lambda t: mp.exp(-((h * t) ** 2) / 2) / (1 + t * t) / end, [0, *cuts])
    return scaled * end * mp.exp(-h * h / 2) / (2 * mp.pi)


def mills_tail(n, t):
    with mp.extradps(200):
        tail = mp.npdf(t) / mp.ncdf(-t) - t
        for k in range(1, int(n)):
            tail = k / tail - t
    return tail


REFERENCES = {
    "Log1p": mp.log1p,
    "Expm1": mp.expm1,
    "GammaRatio": lambda z: mp.rf(z, 0.5),
    "Softplus": lambda z: mp.log1p(mp.exp(z)),
    "Expit": lambda z: 1 / (1 + mp.exp(-z)),
    "LogCosh": lambda z: mp.log1p(2 * mp.sinh(z / 2) ** 2),
    "phi": mp.npdf,
    "Phi": mp.ncdf,
    "ScaledPhi": lambda z: mp.ncdf(z) * mp.exp(min(z, 0) ** 2 / 2),
    "LambertW": lambda z, branch=0: mp.lambertw(z, int(branch)),
    "WrightOmega": lambda z: mp.lambertw(mp.exp(z)),
    "polygamma": lambda n, z: mp.psi(int(n), z),
    "OwenT": owen_t,
    "MillsTail": mills_tail,
}
FIXED = {"polygamma": 0, "MillsTail": 0, "LambertW": 1}  # an argument that is a whole number


def points(name, count):
    """Arguments over the whole domain: on a logarithmic scale, near 0, and where floats end."""
    rng = np.random.default_rng(0)

    def spread(low, high):
        return 10 ** rng.uniform(low, high, count)

    def signed(values):
        return values * rng.choice([-1, 1], len(values))

    edges = [rng.uniform(*ends, count) for ends in [(0, 8), (26, 28), (37, 39), (700, 750)]]
    line = signed(np.concatenate([spread(-12, 8), *edges]))
    unit = signed(np.concatenate([spread(-12, 0), 1 - spread(-15, 0)]))
    if name in ("log", "sqrt", "GammaRatio"):
        return [(z,) for z in abs(line)]
    if name in ("asin", "acos", "atanh"):
        return [(z,) for z in unit]
    if name in ("acosh", "Log1p"):
        return [(z,) for z in abs(line) + (1 if name == "acosh" else -1) if z != -1]
    if name == "gamma":
        return [(z,) for z in [*line[abs(line) < 170], *rng.uniform(0, 170, count)]]
    if name == "LambertW":
        return [(z, 0) for z in abs(line)] + [(-abs(z) / math.e, k) for z in unit for k in (0, -1)]
    if name == "polygamma":
        return [(int(rng.integers(4)), z) for z in [*abs(line), *rng.uniform(-8, 0, count)]]
    if name == "MillsTail":
        return [(int(rng.integers(1, 9)), 2 + z) for z in abs(line)]
    if name == "atan2":
        return list(zip(line, rng.permutation(line), strict=True))
    if name == "OwenT":
        heights = signed(np.concatenate([spread(-6, 1.6), rng.uniform(0, 39, count)]))
        slopes = signed(rng.permutation(np.concatenate([spread(-8, 8), spread(-1, 0.5)])))
        return list(zip(heights, slopes, strict=True))
    return [(z,) for z in line]


def excesses(name, kits, count):
    """For each kit, the largest ratio of an error to its bound, and where it is."""
    reference, loss = REFERENCES.get(name) or getattr(mp, name), FUNCTIONS[name]
    worst = [(0, None)] * len(kits)
    for point in points(name, count):
        exact, step = [mp.mpf(z) for z in point], mp.mpf(10) ** -25
        true = reference(*exact)
        allowed = loss.value * abs(true)
        for i in set(range(len(point))) - {FIXED.get(name)} if loss.argument else ():
            moved = [z * (1 + step * (j == i)) for j, z in enumerate(exact)]
            allowed += loss.argument * abs(reference(*moved) - true) / step
        for i, kit in enumerate(kits):
            if kit.tiny and abs(true) > 1e308:
                continue
            given = point if kit.tiny else [kit.number(z) for z in exact]
            value = getattr(kit, name)(*given)
            value = mp.mpf(float(value) if kit.tiny else value)
            excess = abs(value - true) / (mp.mpf(kit.eps) * (allowed + mp.mpf(kit.flushed)))
            if not excess <= worst[i][0]:
                worst[i] = math.inf if mp.isnan(excess) else float(excess), point
    return worst


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_keeps_its_bound(name):
    count = {"OwenT": 3, "polygamma": 3, "MillsTail": 5}.get(name, 15)
    with np.errstate(all="ignore"), working(30) as quick:
        worst = excesses(name, [FLOATS, ARRAYS, multi(30), quick], count)
    assert max(excess for excess, _ in worst) <= 1, worst


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"OwenT", "MillsTail"}))
def test_each_function_takes_balls(name):
    with precision(100):
        for point in points(name, 1)[:2]:
            kit, exact = balls(100), [mp.mpf(z) for z in point]
            found = getattr(kit, name)(*(kit.number(Fraction(z)) for z in point))
            true = (REFERENCES.get(name) or getattr(mp, name))(*exact)
            assert found.arb.overlaps(arb(mp.nstr(true, 50)))


def outcome(operation, *numbers):
    try:
        return repr(float(operation(*numbers)) + 0.0)
    except ZeroDivisionError:
        return "divides by zero"


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.floats(), st.floats())
def test_flints_numbers_behave_as_mpmaths(a, b):
    names = ["add", "sub", "mul", "truediv", "lt", "le", "gt", "ge", "eq", "ne"]
    slow = multi(60)
    with working(60) as quick:
        first, second = (quick.number(slow.context.mpf(z)) for z in (a, b))
        mirror = slow.context.mpf(a), slow.context.mpf(b)
        for operation in (getattr(operator, name) for name in names):
            expected = outcome(operation, *mirror)
            for pair in (first, second), (a, second), (first, b), (first, mirror[1]):
                assert outcome(operation, *pair) == expected, (operation, pair)
        assert outcome(float, first) == outcome(float, a)


@pytest.mark.parametrize(
    "name", ["exp", "log", "sqrt", "tanh", "erfc", "Phi", "ScaledPhi", "Expit"]
)
@pytest.mark.parametrize("place", ["-inf", "-1e2000", "-1e40", "-1", "0", "1e40", "inf", "nan"])
def test_flints_functions_have_mpmaths_limits(name, place):
    with np.errstate(all="ignore"), working(120) as quick:
        z = multi(120).context.mpf(place)
        found, expected = getattr(quick, name)(quick.number(z)), getattr(multi(120), name)(z)
        if expected != expected:
            assert found != found
        else:
            assert found == expected or abs(found / expected - 1) < 1e-35


@given(st.one_of(st.floats(allow_nan=False), st.fractions(max_denominator=2**40)))
def test_flint_takes_a_number_as_mpmath_does(value):
    """Or a kink and an atom that are equal could be told apart."""
    with working(20) as kit:
        if type(value) is float or abs(value.numerator) < 2**60:
            assert kit.number(value)._mpf_ == multi(20).number(value)._mpf_

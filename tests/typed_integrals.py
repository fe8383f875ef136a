"""Typed densities and integrands with known answers, whose mass lies in narrow, far places.

`python tests/typed_integrals.py 1000` runs that many, and counts the right, refused and wrong.
"""

import random
import sys
from collections import Counter

import mpmath
import sympy as sp

import hdsym as hd
from hdsym import x

R = sp.Rational
# Even bumps of z, and their integrals.
BUMPS = [
    (lambda z: sp.exp(-(z**2)), sp.sqrt(sp.pi)),
    (lambda z: 1 / sp.cosh(z), sp.pi),
    (lambda z: sp.exp(-(z**4)), sp.gamma(R(1, 4)) / 2),
    (lambda z: (1 + z**2) ** -3, 3 * sp.pi / 8),
    (lambda z: sp.exp(z) / (1 + sp.exp(z)) ** 2, 1),
]


def size(draw, low, high):
    """Two digits, at a power of ten between the two."""
    return R(draw.randint(10, 99), 10) * R(10) ** draw.randint(low, high)


def places(draw, count):
    """Distinct places that are shifted and scaled together, and their spacing."""
    unit = size(draw, -6, 6)
    shift = draw.choice([0, 1, -1]) * size(draw, 0, 2)
    return [unit * (shift + R(k, 10)) for k in draw.sample(range(1, 60), count)], unit


def several_modes(draw):
    centres, unit = places(draw, draw.randint(2, 3))
    density = mass = first = 0
    for centre in centres:
        (bump, area), width, weight = (
            draw.choice(BUMPS),
            unit * size(draw, -4, -2),
            size(draw, -1, 0),
        )
        density += weight / width * bump((x - centre) / width)
        mass, first = mass + weight * area, first + weight * area * centre
    return lambda: hd.Distribution(density).moment(1, method="quadrature"), first / mass


def two_wells(draw):
    (a, b), _ = places(draw, 2)
    density = sp.exp(-size(draw, 1, 8) * ((x - a) * (x - b) / (b - a) ** 2) ** 2)
    return lambda: hd.Distribution(density).moment(1), (a + b) / 2


def bumps_and_boxes(draw):
    centres, unit = places(draw, draw.randint(1, 4))
    mean, variance = centres[0] + unit, (3 * unit) ** 2
    expr = answer = sp.S.One
    for centre in centres:
        width = unit * size(draw, -6, -2)
        spread = sp.sqrt(variance + width**2)
        if draw.random() < 0.5:
            expr += hd.phi((x - centre) / width) * unit / width
            answer += hd.phi((mean - centre) / spread) * unit / spread
        else:
            for sign, edge in (1, centre), (-1, centre + 30 * width):
                expr += sign * hd.Phi((x - edge) / width)
                answer += sign * hd.Phi((mean - edge) / spread)
    law = hd.Gaussian(mean=mean, variance=variance)
    return lambda: law.expect(expr, method="quadrature"), answer


def bumps_along_a_curve(draw):
    """Each is bump(g(x)) g′(x), so a substitution gives its integral."""
    unit, width = size(draw, -4, 4), size(draw, -5, -4)
    g = draw.choice([sp.exp, sp.log, sp.sinh, lambda u: u + sp.atan(u), sp.sqrt])(x / unit)
    expr = answer = sp.S.One
    for k in draw.sample(range(12, 28), draw.randint(1, 3)):
        bump, area = draw.choice(BUMPS[:3])
        level = R(str(g.subs(x, unit * k / 10).evalf(4)))
        expr += bump((g - level) / width) * g.diff(x) * unit / width
        answer += area / 2
    return lambda: hd.Uniform(unit, 3 * unit).expect(expr), answer


def two_poles(draw):
    a, b = sorted(places(draw, 2)[0])
    p, q = (R(draw.randint(1, 19), 20) for _ in "pq")
    density = sp.Piecewise(((x - a) ** (p - 1) * (b - x) ** (q - 1), (x > a) & (x < b)), (0, True))
    return lambda: hd.Distribution(density).moment(1), a + (b - a) * p / (p + q)


def levelling_off(draw):
    scale, far = size(draw, -5, 5), size(draw, 6, 100)
    expr = x**2 / (1 + (x / far) ** 2)
    return lambda: hd.Cauchy(scale).expect(expr), scale * far**2 / (scale + far)


def far_tilt(draw):
    """The second term has its mass at x = mean + tilt·variance, where the law has next to none."""
    mean, sigma = size(draw, -2, 2), size(draw, -3, 3)
    tilt = draw.choice([-1, 1]) * size(draw, 0, 2) / sigma
    expr = 1 + sp.exp(tilt * (x - mean) - (tilt * sigma) ** 2 / 2)
    return lambda: hd.Gaussian(mean=mean, variance=sigma**2).expect(expr, method="quadrature"), 2


def many_bumps(draw):
    period, depth, count = size(draw, -3, 3), size(draw, 1, 5), draw.randint(1, 70)
    expr = sp.exp(-2 * depth * sp.sin(sp.pi * x / period + R(draw.randint(0, 9), 7)) ** 2)
    answer = sp.Float(mpmath.besseli(0, int(depth)) * mpmath.exp(-int(depth)))
    return lambda: hd.Uniform(0, count * period).expect(expr), answer


KINDS = [
    several_modes,
    two_wells,
    bumps_and_boxes,
    bumps_along_a_curve,
    two_poles,
    levelling_off,
    far_tilt,
    many_bumps,
]


Y, Z = sp.symbols("y z", real=True)


def evaluated(expr, over):
    return lambda: hd.evaluate(hd.Average(expr, over), {}, method="quadrature")


def near(draw):
    """A place within a standard Gaussian."""
    return R(draw.randint(-199, 199), 100)


def spot(draw, as_one):
    """A narrow peak where two linear forms of two Gaussians vanish together."""
    forms = sp.Matrix([[1, near(draw) / 3], [near(draw) / 3, 1]])
    centre, widths = sp.Matrix([near(draw), near(draw)]), [size(draw, -2, -2) / 3 for _ in "yz"]
    u, v = (gap / w for gap, w in zip(forms * sp.Matrix([Y, Z]) - centre, widths, strict=True))
    bump = sp.exp(-(u**2 + v**2) / 2) / (2 * sp.pi) if as_one else hd.phi(u) * hd.phi(v)
    spread = forms * forms.T + sp.diag(*widths) ** 2
    peak = sp.exp(-(centre.T * spread.inv() * centre)[0] / 2) / (2 * sp.pi * sp.sqrt(spread.det()))
    return evaluated(1 + bump / sp.Mul(*widths), [Y, Z]), 1 + peak


def spot_of_two_factors(draw):
    return spot(draw, False)


def spot_of_one_function(draw):
    return spot(draw, True)


def bent_ridge(draw):
    """A narrow ridge along a circle. y² + z² is exponential, with the mean 2."""
    level, width = size(draw, 0, 0) / 2, size(draw, -3, -3)
    ridge = hd.phi((Y**2 + Z**2 - level) / width) / width
    return evaluated(1 + ridge, [Y, Z]), 1 + sp.exp(-level / 2 + width**2 / 8) / 2


def inner_average(draw):
    """Φ(z), as an average over y, whose law is uniform. Then a place and a width for it."""
    inner = hd.Average(hd.Phi(sp.sqrt(2) * Z + Y), Y)
    return inner, R(draw.randint(10, 90), 100), size(draw, -5, -4)


def bump_of_an_average(draw):
    inner, level, width = inner_average(draw)
    bump, area = draw.choice(BUMPS[:3])
    return evaluated(1 + bump((inner - level) / width) / width, Z), 1 + area


def window_of_an_average(draw):
    inner, level, width = inner_average(draw)
    window = sp.Piecewise((1, (inner - level) ** 2 < width**2), (0, True))
    return evaluated(1 + window, Z), 1 + 2 * width


def peak_between_factors(draw):
    far, slope = size(draw, 1, 2), size(draw, -1, 1)
    spread = 1 + 1 / slope**2
    bump = sp.exp(far**2 / (2 * spread) - (slope * (Z - far)) ** 2 / 2)
    return evaluated(1 + bump, Z), 1 + 1 / (slope * sp.sqrt(spread))


def thin_wedge(draw):
    """The chance of a wedge between two nearly parallel lines is its angle over 2π."""
    slope, gap = near(draw), size(draw, -5, -2)
    wedge = sp.Heaviside(Y - slope * Z) * sp.Heaviside((slope + gap) * Z - Y)
    return evaluated(wedge, [Y, Z]), (sp.atan(slope + gap) - sp.atan(slope)) / (2 * sp.pi)


SEVERAL = [
    spot_of_two_factors,
    spot_of_one_function,
    bent_ridge,
    bump_of_an_average,
    window_of_an_average,
    peak_between_factors,
    thin_wedge,
]


def outcome(seed, kinds=KINDS):
    """The name of the seed's kind, and "right", "refused" or "wrong"."""
    kind = kinds[seed % len(kinds)]
    compute, answer = kind(random.Random(seed))
    try:
        error = abs(compute() / float(sp.N(answer, 30)) - 1)
    except (hd.AccuracyError, hd.InvalidInput):
        return kind.__name__, "refused"
    return kind.__name__, "right" if error < 1e-11 else "wrong"


if __name__ == "__main__":
    counts = Counter(outcome(seed, KINDS + SEVERAL) for seed in range(int(sys.argv[1])))
    for (name, result), count in sorted(counts.items()):
        print(name, result, count)

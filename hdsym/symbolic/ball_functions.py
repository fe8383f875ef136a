"""Each function that a kernel may call, on python-flint's balls. Use them inside `precision`.

Every result encloses the true values over its arguments, or is nan.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from flint import acb, arb, ctx

from hdsym.symbolic.precision import precision

_FAR_TAIL = 1024
_GUARDS = 20, 100, 600, 4000  # the extra bits of each try in `rounded`


def erfc(z: arb) -> arb:
    """Far out, flint's own erfc gives only an upper bound. Tricomi's function keeps the digits."""
    if isinstance(z, arb) and z > _FAR_TAIL:
        return (-z * z).exp() * (z * z).hypgeom_u(0.5, 0.5) / arb.const_sqrt_pi()
    return z.erfc()


@lru_cache(maxsize=16)
def _normal_constants(bits: int) -> tuple[arb, arb]:
    """−1/√2 and 1/√(2π), at flint's precision, which is `bits`."""
    return -arb(2).rsqrt(), (2 * arb.pi()).rsqrt()


def normal_cdf(z: arb) -> arb:
    return erfc(z * _normal_constants(ctx.prec)[0]) / 2


def normal_density(z: arb) -> arb:
    return (z * z / -2).exp() * _normal_constants(ctx.prec)[1]


def scaled_normal_cdf(z: arb) -> arb:
    """Φ(z) exp(z²/2) below 0, and Φ(z) above."""
    below = z.min(arb(0))
    return normal_cdf(z) * (below * below / 2).exp()


def owen_t(h: arb, a: arb) -> arb:
    """Owen's T. It rises with a, and shrinks as |h| grows, so two corners enclose it."""
    if not (h.is_finite() and a.is_finite()):
        return arb.nan()
    if h.is_exact() and a.is_exact():
        return _owen_t_at(abs(h), a)
    near, far, low, high = h.abs_lower(), h.abs_upper(), a.lower(), a.upper()
    least = _owen_t_at(far if low > 0 else near, low)
    return least.union(_owen_t_at(near if high > 0 else far, high))


def _owen_t_at(h: arb, a: arb) -> arb:
    """For h ≥ 0 and an exact a, by Owen's reflection to |a| ≤ 1."""
    if a < 0:
        return -_owen_t_at(h, -a)
    if a <= 1:
        return _owen_t_series(h, a)
    tail, other = normal_cdf(-h), normal_cdf(-a * h)
    return (tail + other) / 2 - tail * other - _owen_t_series(a * h, 1 / a)


def _owen_t_series(h: arb, a: arb) -> arb:
    """For 0 ≤ a ≤ 1, by a series of positive terms, in p = a²/(1 + a²) and q = h²(1 + a²)/2:

    T = a exp(−q)/(2π(1 + a²)) Σ_k p^k (2k)!!/(2k + 1)!! Σ_{i ≤ k} q^i/i!.
    """
    stretch = 1 + a * a
    p, q = a * a / stretch, h * h * stretch / 2
    if (p * q).mid() > ctx.prec:  # the integral from a to ∞ is too small to matter
        return normal_cdf(-h) / 2 + arb(0, 1) * (-q).exp() / (a * h * h)
    weight, power, partial, total = arb(1), arb(1), arb(1), arb(1)
    # A term is at most p + pq/k times the one before. From k = 4pq that is 3/4 or less.
    falling, unit, k = float((4 * p * q).upper()), arb(2) ** -ctx.prec, 0
    while True:
        k += 1
        weight = weight * p * (2 * k) / (2 * k + 1)
        power = power * q / k
        partial += power
        total += (term := weight * partial)
        if k > falling and not term.mid() > unit * total.mid():
            return (total + arb(0, 4) * term) * a * (-q).exp() / (2 * arb.pi() * stretch)


def mills_tail(n: arb, t: arb) -> arb:
    """n/(t + (n + 1)/(t + (n + 2)/(t + …))) for t > 0: a ratio of two of Tricomi's functions.

    Those can take milliseconds short of the far tail, so there the fraction is undone from its top.
    """
    if t.is_exact() and 1 < t < _FAR_TAIL and n.is_integer():
        steps = round(float(n))
        lost = 2 * (steps + 1) * (_FAR_TAIL + steps).bit_length()  # each cancels by t², or by n
        with precision(ctx.prec + lost):
            tail = normal_density(t) / normal_cdf(-t) - t
            for k in range(1, steps):
                tail = k / tail - t
        return tail
    half, z = arb(1) / 2, t * t / 2
    return n * z.hypgeom_u((n + 1) / 2, half) / z.hypgeom_u(n / 2, half) / arb(2).sqrt()


def polygamma(n: arb, z: arb) -> arb:
    value = acb(z).polygamma(acb(n))
    return value.real if value.is_finite() else arb.nan()


def lambert_w(z: arb, branch: Any = 0) -> arb:
    return z.lambertw(int(float(branch)))


_METHODS = "exp log sqrt sinh cosh tanh sech coth csch asinh acosh atanh sin cos tan asin acos atan"
ON_BALLS: dict[str, Callable[..., arb]] = {
    **{name: getattr(arb, name) for name in [*_METHODS.split(), "atan2", "erf", "gamma"]},
    "erfc": erfc,
    "Log1p": arb.log1p,
    "Expm1": arb.expm1,
    "LogCosh": lambda z: (2 * (half := (z / 2).sinh()) * half).log1p(),
    "Softplus": lambda z: z.exp().log1p(),
    "Expit": lambda z: 1 / (1 + (-z).exp()),
    "LambertW": lambert_w,
    "WrightOmega": lambda z: z.exp().lambertw(),
    "polygamma": polygamma,
    "GammaRatio": lambda z: ((z + arb(1) / 2).lgamma() - z.lgamma()).exp(),
    "Phi": normal_cdf,
    "phi": normal_density,
    "ScaledPhi": scaled_normal_cdf,
    "MillsTail": mills_tail,
    "OwenT": owen_t,
}


def from_raw(number: tuple) -> arb:
    """The exact ball of a finite number in mpmath's raw form, `_mpf_`."""
    sign, mantissa, exponent, _ = number
    return arb((int(-mantissa if sign else mantissa), int(exponent)))


def rounded(function: Callable[..., arb], arguments: list[arb], bits: int) -> arb:
    """A function of exact balls, right to `bits` bits. It is nan if no try gets there."""
    for guard in _GUARDS:
        with precision(bits + guard):
            ball = function(*arguments)
        if ball.is_finite() and ball.rel_accuracy_bits() > bits:
            return ball
    return arb.nan()

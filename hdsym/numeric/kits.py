"""The elementary functions of each kind of number: floats, arrays, and mpmath at any precision."""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import mpmath
import numpy as np
import sympy as sp
from flint import arb
from mpmath import libmp

from hdsym.plain import everywhere, where
from hdsym.symbolic.ball_functions import ON_BALLS, from_raw, rounded
from hdsym.symbolic.constants import evaluated
from hdsym.symbolic.special import owen_t_in_floats

_PLAIN = "exp log sqrt sinh cosh tanh asinh acosh atanh sin cos tan asin acos atan".split()  # noqa: SIM905
_ROOT_HALF, _ROOT_2PI = math.sqrt(0.5), math.sqrt(2 * math.pi)
_UNDERFLOW, _FEW = -746, 1000  # numpy is slow to find that exp is 0, which counts in a long array
_MILLS_STEPS = 130  # of the continued fraction, which then has all its digits from t = 2


class Loss(NamedTuple):
    """What a function of any kit may lose, in roundings of its value and of its arguments."""

    value: int = 4
    argument: int = 0


# The functions that a kernel may call. tests/test_kits.py measures each against its entry.
FUNCTIONS: dict[str, Loss] = {
    **dict.fromkeys([*_PLAIN, "atan2", "Log1p", "Expm1", "erf", "GammaRatio"], Loss()),
    **dict.fromkeys(["sech", "coth", "csch", "Softplus", "Expit", "MillsTail"], Loss(6)),
    "LogCosh": Loss(10),
    "erfc": Loss(8, 1),
    "phi": Loss(4, 1),
    "Phi": Loss(6, 3),
    "ScaledPhi": Loss(10),
    "OwenT": Loss(24, 3),
    "LambertW": Loss(4, 2),
    "WrightOmega": Loss(8, 2),
    "gamma": Loss(10, 2),
    "polygamma": Loss(16, 2),
}


class Kit(SimpleNamespace):
    """The names that a compiled kernel may call, and how numbers get in.

    `eps` is the rounding unit. In that unit, `tiny` is what an underflow may lose, and `flushed`
    what a library function may lose there. `number` converts a parameter, `array` is the kit for
    arrays of these numbers, and `with_digits(n)` the kit of n digits in the same library.

    A `lazy` kit is for scalars: it skips the branch not taken, and may raise where others give inf
    or nan. `inner` may hold another kit to compile the kernels in, with the function that adapts
    them.
    """

    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__

    def complete(self) -> "Kit":
        """Add the functions that are made from the others."""
        k = self
        k.Softplus = lambda z: k.where(z > 0, z, 0) + k.Log1p(k.exp(-abs(z)))
        k.Expit = lambda z: k.exp(k.where(z < 0, z, 0)) / (1 + k.exp(-abs(z)))

        def log_cosh(z: Any) -> Any:
            z = abs(z)
            half = k.sinh(k.where(z < 1, z, 0) / 2)
            near = k.Log1p(2 * half * half)
            return k.where(z < 1, near, z + k.Log1p((k.exp(-2 * z) - 1) / 2))

        k.LogCosh = log_cosh
        k.sech = lambda z: 2 * (e := k.exp(-abs(z))) / (1 + e * e)
        k.coth = lambda z: k.div(1, k.tanh(z))
        k.csch = lambda z: k.div(k.sech(z), k.tanh(z))
        k.flushed = k.tiny * 2**52  # scipy turns what is below the normal floats into 0
        k.no_nan = lambda z: k.where(z == z, z, 0)
        k.finite = lambda z: abs(z) < math.inf
        k.iterate, k.inner = _iterate, None
        k.with_digits = lambda digits: multi(digits)
        return k


def _iterate(advance: Callable, state: Sequence, limit: int) -> Sequence:
    """Repeat `advance(*state)`, which gives the next state and then whether to stop."""
    for _ in range(limit):
        *state, done = advance(*state)
        if done:
            break
    return state


@lru_cache(maxsize=1024)
def _gamma_ratio(z: Any, digits: int = 17) -> Any:
    """Γ(z + 1/2)/Γ(z). The logarithms cancel, so floats go through mpmath too."""
    if not 0 < z < math.inf:
        return math.nan
    exact = getattr(z, "_mpf_", None) or libmp.from_float(z)
    bits = int(digits * 3.33) + 20 + abs(exact[2] + exact[3])
    upper, lower = (libmp.mpf_loggamma(t, bits) for t in (libmp.mpf_add(exact, libmp.fhalf), exact))
    ratio = libmp.mpf_exp(libmp.mpf_sub(upper, lower), bits)
    return libmp.to_float(ratio) if digits == 17 else ratio


_gamma_ratios = np.vectorize(_gamma_ratio, [float])


def _choose(condition: Any, a: Any, b: Any) -> Any:
    return a if condition else b


def _late(name: str) -> Callable[..., Any]:
    """A function of scipy.special, which is imported on first use."""

    def call(*args: Any) -> Any:
        return _special(name)(*args)

    return call


@cache
def _special(name: str) -> Any:
    import scipy.special

    return getattr(scipy.special, name)


_erfcx, _ndtr = _late("erfcx"), _late("ndtr")


def _phi(z: Any) -> Any:
    exponent = -0.5 * z * z
    if type(exponent) is not np.ndarray or exponent.size <= _FEW or exponent.min() > _UNDERFLOW:
        return np.exp(exponent) / _ROOT_2PI
    return np.exp(exponent, out=np.zeros_like(exponent), where=~(exponent < _UNDERFLOW)) / _ROOT_2PI


def _scaled_phi(z: Any) -> Any:
    z = np.asarray(z)
    result = np.asarray(0.5 * _erfcx(np.abs(z) * _ROOT_HALF))
    above = z >= 0
    result[above] = 1 - result[above] * np.exp(-0.5 * z[above] ** 2)
    return result


def _mills_tail(n: Any, t: Any) -> Any:
    last = n + _MILLS_STEPS
    tail = 2 * last / (t + (t * t + 4 * last) ** 0.5)  # as if the numerators stopped rising
    for step in range(_MILLS_STEPS - 1, -1, -1):
        tail = (n + step) / (t + tail)
    return tail


def _lambert_w(z: Any, branch: Any = 0) -> Any:
    """scipy's, but for negative z, where it loses digits near the branch point."""
    z = np.asarray(z, float)
    w, negative = np.array(_special("lambertw")(z, int(branch)).real), (z < 0) | (branch < 0)
    w[negative] = [
        float(rounded(ON_BALLS["LambertW"], [arb(t), branch], 60)) for t in z[negative].tolist()
    ]
    return w


def _scalar(function: Callable) -> Callable[..., float]:
    return lambda *numbers: float(function(*numbers))


_ON_ARRAYS = {
    "OwenT": owen_t_in_floats,
    "LambertW": _lambert_w,
    "WrightOmega": _late("wrightomega"),
    "gamma": _late("gamma"),
    "polygamma": lambda n, z: _special("polygamma")(int(n), z),
}

ARRAYS = Kit(
    **{name: getattr(np, name) for name in _PLAIN},
    **_ON_ARRAYS,
    atan2=np.atan2,
    Log1p=np.log1p,
    Expm1=np.expm1,
    MillsTail=_mills_tail,
    erf=_late("erf"),
    erfc=_late("erfc"),
    GammaRatio=lambda z: _gamma_ratios(z) if type(z) is np.ndarray else _gamma_ratio(z),
    Phi=_ndtr,
    phi=_phi,
    ScaledPhi=_scaled_phi,
    power=np.power,
    div=np.divide,
    where=np.where,
    all=everywhere,
    dot=lambda values, rules: values @ rules.T,
    number=lambda value: value.astype(float) if isinstance(value, np.ndarray) else float(value),
    dtype=float,
    digits=16,
    eps=2.0**-53,
    tiny=2.0**-1021,
    lazy=False,
).complete()
ARRAYS.array, ARRAYS.Expit = ARRAYS, _late("expit")
ARRAYS.no_nan = lambda z: np.fmax(z, 0)  # one pass, for a z that is not negative

FLOATS = Kit(
    **vars(ARRAYS)
    | {name: getattr(math, name) for name in (*_PLAIN, "atan2", "erf", "erfc")}
    | {name: _scalar(function) for name, function in _ON_ARRAYS.items()}
    | {
        "Log1p": math.log1p,
        "Expm1": math.expm1,
        "GammaRatio": _gamma_ratio,
        "Phi": lambda z: 0.5 * math.erfc(-z * _ROOT_HALF),
        "phi": lambda z: math.exp(-0.5 * z * z) / _ROOT_2PI,
        "ScaledPhi": lambda z: (
            0.5 * (float(_erfcx(-z * _ROOT_HALF)) if z < 0 else 2 - math.erfc(z * _ROOT_HALF))
        ),
        "power": math.pow,
        "div": lambda a, b: a / b,
        "where": _choose,
        "all": bool,
        "number": float,
        "lazy": True,
    }
).complete()


def _log1p(z: tuple, bits: int, rounding: str) -> tuple:
    if z[1] and z[2] + z[3] < -bits:
        return z
    return libmp.mpf_log(libmp.mpf_add(libmp.fone, z, 2 * bits + 8), bits, rounding)


class _Context(mpmath.MPContext):
    def convert(self, value: Any, strings: bool = True) -> Any:
        # mpmath prints a whole array into its TypeError before it lets numpy take over.
        if isinstance(value, np.ndarray):
            raise TypeError
        return super().convert(value, strings)


@lru_cache(maxsize=64)
def multi(digits: int) -> Kit:
    """mpmath numbers, and object arrays of them, in a private context that never changes."""
    ctx = _Context()
    ctx.dps = digits
    bits, make, nan, inf = ctx.prec, ctx.make_mpf, ctx.nan, ctx.inf
    half, minus_root_half, root_2pi = ctx.mpf(0.5), -ctx.sqrt(0.5), ctx.sqrt(2 * ctx.pi)

    def real(function: Any, size: int = 0, *beyond: Any) -> Callable[[Any], Any]:
        """nan outside the domain, and `beyond` for arguments past 2^size, where mpmath fails."""

        def call(z: Any) -> Any:
            z = z if hasattr(z, "_mpf_") else ctx.mpf(z)
            if beyond and z._mpf_[2] + z._mpf_[3] > size:
                return ctx.mpf(beyond[int(z > 0)])
            try:
                return make(function(z._mpf_, bits, "n"))
            except (libmp.ComplexResult, ValueError):
                return nan

        return call

    limits = {"exp": (4000, 0, inf), "sinh": (4000, -inf, inf), "cosh": (4000, inf, inf)}
    limits |= {"tanh": (500, -1, 1), "erf": (500, -1, 1)}
    scalar = {
        name: real(getattr(libmp, f"mpf_{name}"), *limits.get(name, ()))
        for name in (*_PLAIN, "erf")
    }
    exp, erfc = scalar["exp"], real(libmp.mpf_erfc, 500, 2, 0)

    def scaled_phi(z: Any) -> Any:
        sign, mantissa, exponent, length = (t := z * minus_root_half)._mpf_
        if mantissa and not sign and exponent + length < 500:
            finer, square = bits + 20, libmp.mpf_mul(t._mpf_, t._mpf_)  # which is exact
            factors = libmp.mpf_erfc(t._mpf_, finer), libmp.mpf_exp(square, finer)
            return make(libmp.mpf_shift(libmp.mpf_mul(*factors, bits, "n"), -1))
        if t > 0:
            return 1 / (-z * root_2pi) if bits < 998 else nan
        return erfc(t) * half

    def number(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return np.frompyfunc(number, 1, 1)(value)
        if isinstance(value, float):
            return ctx.mpf(repr(float(value))) if math.isfinite(value) else ctx.mpf(value)
        if isinstance(value, Decimal):
            return ctx.mpf(str(value))
        if isinstance(value, Fraction):
            return ctx.mpf(value.numerator) / value.denominator
        if isinstance(value, sp.Expr) and (value.is_infinite or value is sp.nan):
            return ctx.mpf(float(value))
        return ctx.mpf(evaluated(value, digits + 5) if isinstance(value, sp.Expr) else value)

    def dot(values: Any, rules: Any) -> Any:
        rows = values.reshape(-1, values.shape[-1])
        sums = [[ctx.fdot(row, rule) for rule in rules] for row in rows]
        return np.array(sums, object).reshape(*values.shape[:-1], len(rules))

    def power(base: Any, exponent: Any) -> Any:
        if base > 0 or exponent == ctx.floor(exponent):
            return ctx.mpf(base) ** exponent if base or exponent >= 0 else inf
        return (ctx.zero if exponent > 0 else inf) if base == 0 else nan

    def by_balls(name: str) -> Callable[..., Any]:
        """A function that mpmath lacks, or has only at a precision that it changes."""

        def call(*numbers: Any) -> Any:
            given = [ctx.mpf(z) for z in numbers]
            if not all(map(ctx.isfinite, given)):
                return ctx.mpf(float(getattr(ARRAYS, name)(*map(float, given))))
            ball = rounded(ON_BALLS[name], [from_raw(z._mpf_) for z in given], bits)
            return nan if ball.is_nan() else ctx.mpf(tuple(map(int, ball.mid().man_exp())))

        return call

    def expm1(z: Any) -> Any:
        return 2 * exp(z * half) * scalar["sinh"](z * half) if abs(z) < 1 else exp(z) - 1

    lambert_w = np.frompyfunc(by_balls("LambertW"), 2, 1)
    pairs = ("atan2", "OwenT", "MillsTail", "polygamma")
    scalar |= {name: by_balls(name) for name in ("gamma", "WrightOmega", "acosh")}
    scalar |= {
        "Expm1": expm1,
        "Log1p": real(_log1p),
        "erfc": erfc,
        "Phi": lambda z: erfc(z * minus_root_half) * half,
        "phi": lambda z: exp(-z * z * half) / root_2pi,
        "ScaledPhi": scaled_phi,
        "GammaRatio": lambda z: ctx.mpf(_gamma_ratio(z, digits + 10)),
    }
    kit = Kit(
        **{name: np.frompyfunc(function, 1, 1) for name, function in scalar.items()},
        **{name: np.frompyfunc(by_balls(name), 2, 1) for name in pairs},
        LambertW=lambda z, branch=0: lambert_w(z, branch),
        power=np.frompyfunc(power, 2, 1),
        div=np.frompyfunc(lambda a, b: a / b if b else a * inf, 2, 1),
        where=where,
        all=everywhere,
        dot=dot,
        number=number,
        context=ctx,
        dtype=object,
        digits=digits,
        eps=ctx.eps,
        tiny=ctx.zero,
        lazy=False,
    )
    kit.array = kit
    return kit.complete()

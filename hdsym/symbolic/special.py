"""The variable x, and the Gaussian functions Φ, φ and Owen's T in which formulas are written.

sympy turns erfc(−z) into 2 − erfc(z), which loses the lower tail in floats. These nodes do not.
"""

import math
from functools import cache
from types import ModuleType
from typing import Any, ClassVar

import mpmath
import numpy as np
import sympy as sp

from hdsym.plain import least, where
from hdsym.symbolic.ball_functions import from_raw, owen_t, rounded
from hdsym.symbolic.precision import exclusive
from hdsym.symbolic.strict import sympified

x = sp.Symbol("x", real=True)
_MAX_EXTRA_BITS = 4000  # enough for the square of any float, twice over
_NEGLIGIBLE, _UNDERFLOWS = 8.7, 40.0  # where a Gaussian tail falls below rounding, and to 0
_LEAST = 1e-300  # keeps a divisor from 0
_ROOT_HALF = math.sqrt(0.5)
_OWEN_NODES = 24  # these integrate a Gaussian up to _NEGLIGIBLE with all the digits of a float


class _Gaussian(sp.Function):
    """A function whose tail in its first argument z is like exp(−z²/2)."""

    latex_name: ClassVar[str]

    @exclusive
    def __new__(cls, *args: Any, **options: Any) -> Any:
        return super().__new__(cls, *map(sympified, args), **options)

    @exclusive
    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        """The tail magnifies the rounding of z by z², so z gets that many more bits."""
        if not self.is_number:
            return None
        size = abs(self.args[0].evalf(2))
        extra = 2 * max(0, mpmath.mag(size)) if size.is_Float else 0
        value = super()._eval_evalf(prec + min(extra, _MAX_EXTRA_BITS))
        return None if value is None else value._eval_evalf(prec)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        power = "" if exp is None else f"^{{{exp}}}"
        return (
            rf"{self.latex_name}{power}\!\left({', '.join(map(printer._print, self.args))}\right)"
        )


class _Normal(_Gaussian):
    """What Φ and φ share: evaluation, and printing in every form."""

    nargs = 1
    mpmath_name: ClassVar[str]

    def _eval_mpmath(self) -> tuple[Any, Any]:
        return getattr(mpmath, self.mpmath_name), self.args

    def _eval_is_positive(self) -> bool | None:
        return True if self.args[0].is_real else None

    _eval_is_real = _eval_is_positive

    def _eval_rewrite_as_tractable(self, z: sp.Expr, **hints: Any) -> sp.Expr:
        return self.rewrite(sp.erf).rewrite("tractable", **hints)

    def _eval_nseries(self, *args: Any, **kwargs: Any) -> sp.Expr:
        return self.rewrite(sp.erf)._eval_nseries(*args, **kwargs)

    def _eval_as_leading_term(self, *args: Any, **kwargs: Any) -> sp.Expr:
        return self.rewrite(sp.erf).as_leading_term(*args, **kwargs)

    def _mpmathcode(self, printer: Any) -> str:
        name = printer._module_format(f"mpmath.{self.mpmath_name}")
        return f"{name}({printer._print(self.args[0])})"


class phi(_Normal):
    """The standard Gaussian density φ(z) = exp(−z²/2)/√(2π), as a sympy function.

    Parameters
    ----------
    z : number or sympy expression

    Examples
    --------
    >>> hd.phi(hd.x).diff(hd.x)
    -x*phi(x)
    >>> hd.phi(1).evalf(10)
    0.2419707245
    """

    mpmath_name, latex_name = "npdf", r"\varphi"

    @classmethod
    def eval(cls, z: sp.Expr) -> sp.Expr | None:
        if z.is_zero or z.is_infinite or z is sp.nan:
            return cls._eval_rewrite_as_exp(z)
        return cls(-z) if z.could_extract_minus_sign() else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return -self.args[0] * self

    @staticmethod
    def _eval_rewrite_as_exp(z: sp.Expr, **hints: Any) -> sp.Expr:
        return sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi)

    _eval_rewrite_as_erf = _eval_rewrite_as_erfc = _eval_rewrite_as_exp

    @staticmethod
    def _imp_(z: Any) -> Any:
        return np.exp(-0.5 * np.square(z)) / np.sqrt(2 * np.pi)


class Phi(_Normal):
    """The standard Gaussian distribution function Φ(z), as a sympy function.

    It keeps its digits far into the lower tail, where (1 + erf(z/√2))/2 has none.

    Parameters
    ----------
    z : number or sympy expression

    Examples
    --------
    >>> hd.Phi(hd.x).diff(hd.x)
    phi(x)
    >>> hd.Phi(-10).evalf(10)
    7.619853024e-24
    """

    mpmath_name, latex_name = "ncdf", r"\Phi"

    @classmethod
    def eval(cls, z: sp.Expr) -> sp.Expr | None:
        return cls._eval_rewrite_as_erf(z) if z.is_zero or z.is_infinite or z is sp.nan else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return phi(self.args[0])

    @staticmethod
    def _eval_rewrite_as_erf(z: sp.Expr, **hints: Any) -> sp.Expr:
        return (1 + sp.erf(z / sp.sqrt(2))) / 2

    @staticmethod
    def _eval_rewrite_as_erfc(z: sp.Expr, **hints: Any) -> sp.Expr:
        return sp.erfc(-z / sp.sqrt(2), evaluate=False) / 2

    @staticmethod
    def _imp_(z: Any) -> Any:
        from scipy.special import ndtr

        return ndtr(z)


class OwenT(_Gaussian):
    """Owen's T(h, a): the integral of exp(−h²(1 + t²)/2)/(2π(1 + t²)) over t from 0 to a.

    For h, a > 0 it is the chance that independent standard Gaussians have X > h and 0 < Y < aX.

    It appears in Gaussian averages over two steps or two factors Φ.

    Parameters
    ----------
    h, a : number or sympy expression
        Both real.

    Examples
    --------
    >>> hd.OwenT(hd.x, 1)
    Phi(-x)*Phi(x)/2
    >>> hd.OwenT(1, 2).evalf(8)
    0.078468187
    """

    nargs = 2
    latex_name = "T"

    @classmethod
    def eval(cls, h: sp.Expr, a: sp.Expr) -> sp.Expr | None:
        if sp.nan in (h, a) or sp.zoo in (h, a):
            return sp.nan
        if a.is_zero or h.is_infinite:
            return sp.S.Zero
        if h.is_zero:
            return sp.atan(a) / (2 * sp.pi)
        if h.could_extract_minus_sign():
            return cls(-h, a)
        if a.could_extract_minus_sign():
            return -cls(h, -a)
        if a == 1:
            return Phi(h) * Phi(-h) / 2
        return Phi(-sp.Abs(h)) / 2 if a is sp.oo else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        h, a = self.args
        if argindex == 1:
            return -phi(h) * sp.erf(a * h / sp.sqrt(2)) / 2
        return phi(h) * phi(a * h) / (1 + a**2)

    def _eval_mpmath(self) -> tuple[Any, Any]:
        return _owen_t_in_mpmath, self.args

    def _eval_is_real(self) -> bool | None:
        return all(arg.is_extended_real for arg in self.args) or None

    def _eval_is_positive(self) -> bool | None:
        h, a = self.args
        return a.is_extended_positive if h.is_real and a.is_extended_real else None

    def _eval_is_negative(self) -> bool | None:
        h, a = self.args
        return a.is_extended_negative if h.is_real and a.is_extended_real else None

    def _eval_rewrite_as_Integral(self, h: sp.Expr, a: sp.Expr, **hints: Any) -> sp.Expr:
        t = sp.Dummy("t", real=True)
        return sp.Integral(phi(h) * phi(h * t) / (1 + t**2), (t, 0, a))

    @staticmethod
    def _imp_(h: Any, a: Any) -> Any:
        if hasattr(h, "_mpf_") or hasattr(a, "_mpf_"):
            return _owen_t_in_mpmath(h, a)
        with np.errstate(all="ignore"):
            return owen_t_in_floats(np.asarray(h, float), np.asarray(a, float))


def owen_t_in_floats(h: Any, a: Any) -> Any:
    """Owen's T by Gauss's rule, after a reflection to |a| ≤ 1. scipy's loses up to 5 digits."""
    single = type(h) is not np.ndarray and type(a) is not np.ndarray
    h, size = least(_UNDERFLOWS, abs(h)), abs(a)
    if single:
        value = _steep_owen_t(math, h, size) if size > 1 else _flat_owen_t(math, h, size)
        return -value if a < 0 else value
    h, size = np.broadcast_arrays(h, size)
    values, steep = np.empty(h.shape), size > 1
    for part, form in (steep, _steep_owen_t), (~steep, _flat_owen_t):
        values[part] = form(np, h[part], size[part])
    return np.sign(a) * values


def _flat_owen_t(library: ModuleType, h: Any, a: Any) -> Any:
    """For h ≥ 0 and a from 0 to 1. `library` is math for single numbers, and numpy for arrays."""
    end, (squares, weights) = least(_NEGLIGIBLE / (h + _LEAST), a), _half_rule()
    bends = (end * end if library is math else (end * end)[:, None]) * squares
    rate = -0.5 * h * h
    heights = np.exp((rate if library is math else rate[:, None]) * bends) / (bends + 1.0)
    return heights.dot(weights) * (end * library.exp(rate) / math.tau)


def _steep_owen_t(library: ModuleType, h: Any, a: Any) -> Any:
    erfc = math.erfc if library is math else _erfc_of_arrays()
    other = least(_UNDERFLOWS, where(h == 0, 0.0, h * a))
    tail, other_tail = erfc(h * _ROOT_HALF) / 2, erfc(other * _ROOT_HALF) / 2
    return (tail + other_tail) / 2 - tail * other_tail - _flat_owen_t(library, other, 1 / a)


def _erfc_of_arrays() -> Any:
    from scipy.special import erfc

    return erfc


@cache
def _half_rule() -> tuple[np.ndarray, np.ndarray]:
    """The squares of the nodes, and the weights, for an even function on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(2 * _OWEN_NODES)
    return nodes[_OWEN_NODES:] ** 2, weights[_OWEN_NODES:]


@exclusive
def _owen_t_in_mpmath(h: Any, a: Any) -> Any:
    """At mpmath's global precision. sympy takes a ValueError to mean "leave it unevaluated"."""
    h, a = mpmath.mpmathify(h), mpmath.mpmathify(a)
    if not (isinstance(h, mpmath.mpf) and isinstance(a, mpmath.mpf)):
        raise ValueError("Owen's T takes real arguments.")
    if not (mpmath.isfinite(h) and mpmath.isfinite(a)):
        return mpmath.mpf(OwenT(h, a).evalf(mpmath.mp.dps + 2))
    ball = rounded(owen_t, [from_raw(h._mpf_), from_raw(a._mpf_)], mpmath.mp.prec)
    if ball.is_nan():
        raise ValueError("Owen's T is out of reach at these arguments.")
    return mpmath.mpf(tuple(map(int, ball.mid().man_exp())))

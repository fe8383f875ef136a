"""Function nodes that keep digits where the plain expression would cancel or overflow.

They live inside compiled kernels. `plain` rewrites them before a user sees a formula.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import sympy as sp

from hdsym.symbolic.special import Phi, phi


@lru_cache(maxsize=4096)
def factored(expr: sp.Expr) -> sp.Expr:
    """sympy's `factor`. A derivation meets the same coefficients again and again."""
    return sp.factor(expr)


class Mass(sp.Function):
    """Φ(upper) − Φ(lower), for lower ≤ upper."""

    @classmethod
    def eval(cls, lower: sp.Expr, upper: sp.Expr) -> sp.Expr | None:
        if lower == -sp.oo:
            return Phi(upper)
        if upper == sp.oo:
            return Phi(-lower)
        return sp.S.Zero if lower == upper else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return (-1) ** argindex * phi(self.args[argindex - 1])


class ScaledPhi(sp.Function):
    """Φ(z) exp(z²/2) below 0, and Φ(z) above."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        z = self.args[0]
        return sp.Piecewise((z * self + phi(0), z < 0), (phi(z), True))


class GammaRatio(sp.Function):
    """Γ(z + 1/2)/Γ(z)."""


class Log1p(sp.Function):
    """log(1 + z)."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 / (1 + self.args[0])


class LogCosh(sp.Function):
    """log cosh z."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.tanh(self.args[0])


class Softplus(sp.Function):
    """log(1 + exp z)."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Expit(self.args[0])


class Expit(sp.Function):
    """1/(1 + exp(−z))."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * Expit(-self.args[0])


class Expm1(sp.Function):
    """exp(z) − 1."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(self.args[0])


class WrightOmega(sp.Function):
    """Lambert's W of exp(z)."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self / (1 + self)


class MillsTail(sp.Function):
    """MillsTail(n, t) = n/(t + (n + 1)/(t + (n + 2)/(t + …))), for t ≥ `START`.

    It is a tail of Laplace's continued fraction: φ(t)/Φ(−t) = t + MillsTail(1, t).
    """

    START = 2  # nearer to 0 the fraction converges too slowly

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        n, t = self.args
        return self * (self - MillsTail(n + 1, t))


class Where(sp.Function):
    """Where(z, below, above): `below` for z < 0, else `above`. Far cheaper than a Piecewise."""


class Computed(sp.Function):
    """A function of any number of arguments that brings its own numerical routine.

    A kernel calls `compute` once for each distinct routine and arguments. It takes the partial
    derivatives from `fdiff`.
    """

    @staticmethod
    def compute(kit: Any, *numbers: Any) -> tuple[Any, Any]:
        """The value, and a bound on its error at exact arguments, in units of `kit.eps`."""
        raise NotImplementedError

    @property
    def estimate(self) -> Callable:
        """The routine for a kernel without bounds, which may leave out the work on its error."""
        return self.compute

    def in_kit(self) -> sp.Expr | None:
        """The value in a kit's own functions, if that is as safe. A kernel shares its parts."""
        return None

    def counts_rounding(self, index: int) -> bool:
        """Whether the bound of `compute` already covers one rounding of an argument."""
        return False

    def everywhere(self) -> "Computed":
        """The node of the same routine whose derivatives hold at all arguments."""
        return self


def plain(expr: sp.Expr) -> sp.Expr:
    """Write these nodes out: a Mass with Φ, by lower tails where its signs show them."""

    def negative(z: sp.Expr) -> bool:
        return bool(z.could_extract_minus_sign())

    def difference(lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
        if negative(lower) == negative(upper):
            return Phi(upper) - Phi(lower) if negative(upper) else Phi(-lower) - Phi(-upper)
        return 1 - Phi(lower) - Phi(-upper) if negative(lower) else Phi(upper) + Phi(-lower) - 1

    originals = {
        Mass: difference,
        Log1p: lambda z: sp.log(1 + z),
        LogCosh: lambda z: sp.log(sp.cosh(z)),
        Softplus: lambda z: sp.log(1 + sp.exp(z)),
        Expit: lambda z: 1 / (1 + sp.exp(-z)),
    }
    return expr.replace(lambda e: type(e) in originals, lambda e: originals[type(e)](*e.args))  # type: ignore[operator]


def is_zero(expr: sp.Expr) -> bool:
    """Whether a formula is 0 once it is multiplied out, given that Φ(z) + Φ(−z) = 1."""
    return sp.expand(plain(expr).rewrite([Phi, phi, sp.erfc], sp.erf)) == 0


def stable_logs(expr: sp.Expr) -> sp.Expr:
    """Rewrite the logarithms that overflow or cancel. Their derivatives are then stable too."""

    def rewritten(arg: sp.Expr) -> sp.Expr:
        if not arg.free_symbols:
            return sp.log(arg)
        if isinstance(arg, sp.cosh):
            return LogCosh(arg.args[0])
        if arg.is_Add and 1 in arg.args:
            rest = arg - 1
            return Softplus(rest.args[0]) if isinstance(rest, sp.exp) else Log1p(rest)
        return sp.log(arg)

    return expr.replace(sp.log, rewritten)


def slope(expr: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """The derivative, with 1 − tanh² written so that it keeps its digits in the tails."""
    derivative = sp.powsimp(expr.diff(variable), combine="exp")
    for node in derivative.atoms(sp.tanh):
        derivative = derivative.xreplace({1 - node**2: sp.cosh(node.args[0]) ** -2})
    return derivative

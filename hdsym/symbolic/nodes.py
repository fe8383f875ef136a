"""Function nodes that keep digits where the plain expression would cancel or overflow.

They live inside compiled kernels. `plain` rewrites them before a user sees a formula.
"""

from functools import lru_cache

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


def stable(expr: sp.Expr) -> sp.Expr:
    """The same expression, arranged for floating point."""

    def is_scaled_tail(e: sp.Expr) -> bool:
        heads = [type(factor) for factor in e.args if factor.free_symbols]
        return bool(e.is_Mul) and sp.exp in heads and Phi in heads

    def scaled_tail(product: sp.Expr) -> sp.Expr:
        tail = next(f for f in product.args if isinstance(f, Phi) and f.free_symbols)
        rest = [f for f in product.args if f != tail and not isinstance(f, sp.exp)]
        exponent = sp.Add(*(f.args[0] for f in product.args if isinstance(f, sp.exp)))
        z = tail.args[0]
        below = factored(sp.expand(exponent - z**2 / 2))
        return sp.Mul(sp.exp(Where(z, below, exponent)), ScaledPhi(z), *rest)

    def mass(lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
        if not lower.free_symbols | upper.free_symbols:
            return plain(Mass(lower, upper))
        if lower + upper == 0:
            return sp.erf(upper / sp.sqrt(2))
        low, high = (Phi(-sp.Abs(z, evaluate=False)) for z in (lower, upper))
        across = (sp.erf(upper / sp.sqrt(2)) - sp.erf(lower / sp.sqrt(2))) / 2
        return Where(-lower, low - high, Where(upper, high - low, across))

    def is_power_near_one(e: sp.Expr) -> bool:
        return bool(
            e.is_Pow
            and e.base.is_Add
            and 1 in e.base.args
            and e.base.free_symbols
            and not e.exp.is_Number
        )

    for node in expr.atoms(sp.gamma):  # Student's normalisation
        z = node.args[0]
        if z.free_symbols and expr.has(above := sp.gamma(z + sp.S.Half)):
            expr = expr.xreplace({above: GammaRatio(z) * node})
    expr = stable_logs(expr).replace(is_scaled_tail, scaled_tail).replace(Mass, mass)
    return expr.replace(is_power_near_one, lambda e: sp.exp(e.exp * Log1p(e.base - 1)))


class Where(sp.Function):
    """Where(z, below, above): `below` for z < 0, else `above`. Far cheaper than a Piecewise."""

"""Functions rewritten for the places where they have no Taylor series: far out, and at poles and
branch points. Each form is in powers, exp, log, and functions at their ordinary points.
"""

from collections.abc import Callable

import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.symbolic.special import OwenT, Phi, phi

# What vanishes at the poles and branch points of each function that has some.
SINGULAR_WHERE = {
    sp.asin: lambda z: 1 - z**2,
    sp.acos: lambda z: 1 - z**2,
    sp.atanh: lambda z: 1 - z**2,
    sp.acosh: lambda z: z - 1,
}
_QUOTIENTS: dict[type, Callable[..., sp.Expr]] = {
    sp.tan: lambda z: sp.sin(z) / sp.cos(z),
    sp.cot: lambda z: sp.cos(z) / sp.sin(z),
    sp.sec: lambda z: 1 / sp.cos(z),
    sp.csc: lambda z: 1 / sp.sin(z),
    sp.sech: lambda z: 1 / sp.cosh(z),
    sp.csch: lambda z: 1 / sp.sinh(z),
    sp.coth: lambda z: 1 / sp.tanh(z),
    sp.atan2: lambda y, x: 2 * sp.atan(y / (sp.sqrt(x**2 + y**2) + x)),
    sp.beta: lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b),
    sp.factorial: lambda z: sp.gamma(z + 1),
}


class Remainder(sp.Function):
    """Something of the size of its argument, where an asymptotic series is cut off."""


def in_simpler_functions(node: sp.Expr) -> sp.Expr | None:
    """The function by its definition, if that is how it is expanded everywhere."""
    return _QUOTIENTS[node.func](*node.args) if node.func in _QUOTIENTS else None


def at_branch_point(node: sp.Expr, side: int) -> sp.Expr:
    """A function of `SINGULAR_WHERE`, for an argument near `side`, which is 1 or −1."""
    (z,) = node.args
    if isinstance(node, sp.atanh):
        return (sp.log(1 + z) - sp.log(1 - z)) / 2
    if isinstance(node, sp.acosh):
        return 2 * sp.asinh(sp.sqrt((z - 1) / 2))
    arcsine = side * (sp.pi / 2 - 2 * sp.asin(sp.sqrt((1 - side * z) / 2)))
    return arcsine if isinstance(node, sp.asin) else sp.pi / 2 - arcsine


def one_step_up(node: sp.Expr) -> sp.Expr:
    """Γ or log Γ by its value at z + 1, which is one step further from the poles."""
    (z,) = node.args
    return sp.gamma(z + 1) / z if isinstance(node, sp.gamma) else sp.loggamma(z + 1) - sp.log(z)


def far_out(node: sp.Expr, side: int, length: int) -> sp.Expr:
    """The function where its first argument goes to side × ∞, with `length` terms of any series."""
    z = node.args[0]
    size = side * z
    match node:
        case phi():
            return node.rewrite(sp.exp, deep=False)
        case Phi():  # Mills's ratio, by parts
            terms = [(-1) ** n * sp.factorial2(2 * n - 1) / z ** (2 * n + 1) for n in range(length)]
            return int(side > 0) - phi(z) * (sp.Add(*terms) + Remainder(z ** (-2 * length - 1)))
        case sp.erf():
            return 2 * Phi(sp.sqrt(2) * z) - 1
        case sp.erfc():
            return 2 * Phi(-sp.sqrt(2) * z)
        case sp.tanh():
            return side * (2 / (1 + sp.exp(-2 * size)) - 1)
        case sp.cosh() | sp.sinh():
            return node.rewrite(sp.exp, deep=False)
        case sp.atan():
            return side * sp.pi / 2 - sp.atan(1 / z)
        case sp.asinh():
            return side * sp.log(size + sp.sqrt(z**2 + 1))
        case sp.acosh():
            return sp.log(z + sp.sqrt(z**2 - 1))
        case sp.gamma() if side > 0:
            return sp.exp(sp.loggamma(z), evaluate=False)
        case sp.loggamma() if side > 0:  # Stirling
            terms = [
                sp.bernoulli(n) / (n * (n - 1)) / z ** (n - 1) for n in range(2, 2 * length, 2)
            ]
            start = (z - sp.S.Half) * sp.log(z) - z + sp.log(2 * sp.pi) / 2
            return start + sp.Add(*terms) + Remainder(z ** (1 - 2 * length))
        case OwenT():
            return _owen_far_out(size, node.args[1], length)
    raise NoClosedForm(f"{node.func.__name__} of a large argument is not expanded in powers.")


def _owen_far_out(h: sp.Expr, a: sp.Expr, length: int) -> sp.Expr:
    """T(h, a) = φ(h)/h ∫₀^(ah) φ(s)/(1 + s²/h²) ds, with the fraction as a geometric series."""
    end = a * h
    moments = [Phi(end) - sp.S.Half]
    for n in range(1, length + 1):
        moments.append((2 * n - 1) * moments[-1] - end ** (2 * n - 1) * phi(end))
    terms = [(-1) ** n * moment / h ** (2 * n + 1) for n, moment in enumerate(moments[:-1])]
    return phi(h) * (sp.Add(*terms) + Remainder(moments[0] / h ** (2 * length + 1)))


def owen_reflected(node: sp.Expr, side: int) -> sp.Expr:
    """T(h, a) by T(ah, 1/a), for an a of that sign."""
    h, a = node.args[0], side * node.args[1]
    return side * ((Phi(h) * Phi(-a * h) + Phi(-h) * Phi(a * h)) / 2 - OwenT(a * h, 1 / a))

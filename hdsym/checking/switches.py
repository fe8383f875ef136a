"""Where an expression may break, and the exact roots of the plainer of those places."""

import itertools
from collections.abc import Iterator

import sympy as sp
from sympy.core.relational import Relational

from hdsym.symbolic.enclosures import FUNCTIONS

JUMPS = (
    *(sp.Piecewise, sp.sign, sp.Heaviside, sp.DiracDelta, sp.KroneckerDelta),
    *(sp.floor, sp.ceiling, sp.arg),
)
MANY_VALUED = (
    *(sp.log, sp.asin, sp.acos, sp.atan, sp.acot, sp.atan2, sp.acosh, sp.atanh, sp.LambertW),
    *(sp.loggamma, sp.binomial, sp.gamma, sp.factorial),  # Γ is another function at whole numbers
)
_SMOOTH_FAMILIES = (
    "bessel",
    "error_functions",
    "gamma_functions",
    "polynomials",
    "beta_functions",
    "zeta_functions",
    "hyper",
    "elliptic_integrals",
)
_SMOOTH_NAMES = {
    *FUNCTIONS,
    "re",
    "im",
    "conjugate",
    "binomial",
    "harmonic",
    "fibonacci",
    "Piecewise",
}
_SMOOTH_NAMES |= {"Heaviside", "DiracDelta", "RisingFactorial", "FallingFactorial", "catalan"}
_AT_ZERO = (
    *(sp.Abs, sp.sign, sp.Heaviside, sp.DiracDelta, sp.arg),
    *(sp.log, sp.acot, sp.gamma, sp.loggamma, sp.factorial),
)


def analytic(node: sp.Function) -> bool:
    """Whether a function is known to be analytic away from its switches."""
    kind = type(node)
    known = kind.__name__ in _SMOOTH_NAMES or str(kind.__module__).endswith(_SMOOTH_FAMILIES)
    return known or not node.free_symbols


def switches(expr: sp.Basic) -> list[sp.Expr]:
    """The expressions at whose zeros `expr` may break, innermost first."""
    found: list[sp.Expr] = []
    for node in sp.postorder_traversal(expr):
        if isinstance(node, Relational):
            found.append(node.lhs - node.rhs)
        elif isinstance(node, sp.Max | sp.Min):
            found += [a - b for a, b in itertools.combinations(node.args, 2)]
        elif isinstance(node, sp.KroneckerDelta):
            found.append(node.args[0] - node.args[1])
        elif isinstance(node, sp.floor | sp.ceiling):
            found += [node.args[0] - whole for whole in (0, 1, -1)]
        elif isinstance(node, sp.tan | sp.sec | sp.cot | sp.csc):
            found.append((sp.cos if isinstance(node, sp.tan | sp.sec) else sp.sin)(node.args[0]))
        elif isinstance(node, sp.asin | sp.acos | sp.atanh | sp.acosh):
            found += [1 - node.args[0], 1 + node.args[0]]
        elif isinstance(node, sp.LambertW):
            found.append(node.args[0] + sp.exp(-1))
        elif isinstance(node, sp.atan2):
            found += node.args
        elif isinstance(node, sp.binomial):
            found += [node.args[1], node.args[0] - node.args[1]]
        elif isinstance(node, _AT_ZERO) or (
            node.is_Pow and not (node.exp.is_Integer and node.exp > 0)
        ):
            found.append(node.args[0])
    return [s for s in dict.fromkeys(found) if s.free_symbols and not s.is_positive]


def _smooth_forms(expr: sp.Expr) -> Iterator[sp.Expr]:
    """The expression with each choice of branch."""
    for node in sp.preorder_traversal(expr):
        if isinstance(node, sp.Piecewise | sp.Max | sp.Min | sp.Abs):
            choices = [arg[0] if node.is_Piecewise else arg for arg in node.args]
            for choice in [*choices, -choices[0]] if isinstance(node, sp.Abs) else choices:
                yield from _smooth_forms(expr.xreplace({node: choice}))
            return
    yield expr


def exact_roots(expr: sp.Expr, symbol: sp.Symbol) -> list[sp.Expr] | None:
    """The real roots of every branch, or None unless all are small polynomials."""
    roots = []
    for count, form in enumerate(_smooth_forms(expr)):
        numerator = form.as_numer_denom()[0]
        if count > 32 or not numerator.is_polynomial(symbol):
            return None
        if any(power.exp.is_Integer and power.exp > 10 for power in numerator.atoms(sp.Pow)):
            return None
        polynomial = sp.Poly(numerator, symbol)
        if polynomial.degree() == 1:
            roots.append(-polynomial.nth(0) / polynomial.nth(1))
        elif polynomial.degree() == 2:
            a, b, c = polynomial.all_coeffs()
            roots += [(-b + sign * sp.sqrt(b**2 - 4 * a * c)) / (2 * a) for sign in (1, -1)]
        elif polynomial.degree() > 2:
            if polynomial.degree() > 10 or not all(c.is_Rational for c in polynomial.coeffs()):
                return None
            roots += polynomial.real_roots()
    if any(root.is_real is None for root in roots):
        return None
    return [root for root in roots if root.is_real]

"""Cut an integrand along hyperplanes, into cells on which it has no step or kink."""

from collections.abc import Iterator

import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.symbolic.algebra import factors, tidy
from hdsym.symbolic.gaussian.domain import NONZERO, Domain
from hdsym.symbolic.gaussian.joint import Joint, gradient
from hdsym.symbolic.pieces import resolve

MAX_CELLS = 128
Cell = dict[sp.Expr, int]  # the sign of each linear form that bounds it


class Curved(NoClosedForm):
    """A step or kink lies on no hyperplane. In one variable, its points might yet be listed."""


class Power(sp.Function):
    """Power(form, side, p) is (side × form)ᵖ, in a cell where side is the sign of the form."""


def cells(expr: sp.Expr, law: Joint, domain: Domain) -> Iterator[tuple[Cell, sp.Expr]]:
    """Each cell, with the integrand there. They cover all but a set of probability 0."""
    variables = frozenset(law.variables)
    waiting: list[tuple[Cell, sp.Expr]] = [({}, expr)]
    count = 1
    while waiting:
        cell, expr = waiting.pop()
        node = _switch(expr, variables)
        if node is None:
            yield cell, expr
            continue
        gap = node.args[0] - node.args[1] if _compares(node) else node.args[0]
        if gap.is_infinite or gap.has(sp.oo, -sp.oo):
            waiting.append((cell, resolve(expr, node, -1 if gap.has(-sp.oo) else 1)))
            continue
        scale, forms = _linear_factors(gap, law, domain, not node.is_Pow)
        if fixed := [form for form in forms if domain.is_zero(law.between(form, form))]:
            gap = _with_mean(gap, fixed[0], forms[fixed[0]], law, domain)
            waiting.append((cell, expr.xreplace({node: _with_gap(node, gap)})))
            continue
        sides = {form: cell.get(form) or _implied(form, cell, law, domain) for form in forms}
        if free := [form for form in forms if not sides[form] and (node.is_Pow or forms[form] % 2)]:
            waiting += [(cell | {free[0]: side}, expr) for side in (1, -1)]
            if (count := count + 1) > MAX_CELLS:
                raise NoClosedForm(f"it has more than {MAX_CELLS} pieces")
            continue
        sign = sp.Mul(*(sp.S(sides[form] or 1) ** times for form, times in forms.items()))
        if node.is_Pow:
            if not node.exp.is_Integer and -1 in domain.signs(sign * scale):
                raise NoClosedForm("it has a power of what may be negative")
            powers = (Power(form, sides[form], n * node.exp) for form, n in forms.items())
            waiting.append(
                (cell, expr.xreplace({node: sp.Mul((sign * scale) ** node.exp, *powers)}))
            )
        else:
            sign *= 0 if domain.is_zero(scale) else domain.side(scale)
            waiting.append((cell, resolve(expr, node, int(sign))))


def _compares(node: sp.Basic) -> bool:
    return isinstance(node, sp.Max | sp.Min | sp.Rel)


def _switch(expr: sp.Basic, variables: frozenset, needed: bool = False) -> sp.Basic | None:
    """An innermost node that changes its form with a sign. Parameters alone make none, unless
    they are `needed` to pick the branch of a Piecewise."""
    if not expr.free_symbols & variables and not (needed and not isinstance(expr, sp.Expr)):
        return None
    # A Piecewise's first condition comes first: a branch not taken may be undefined.
    branches = isinstance(expr, sp.Piecewise)
    for arg in [expr.args[0].cond] if branches else expr.args:
        if (
            found := _switch(arg, variables, branches or not isinstance(expr, sp.Expr))
        ) is not None:
            return found
    if isinstance(expr, sp.Abs | sp.sign | sp.Heaviside) or _compares(expr):
        return expr
    if expr.is_Pow and not expr.exp.free_symbols & variables:
        smooth = expr.exp.is_Integer and expr.exp > 0
        return None if smooth or not expr.base.is_polynomial(*variables) else expr
    return None


def _with_gap(node: sp.Basic, gap: sp.Expr) -> sp.Basic:
    """The node, with another expression for the one whose sign it depends on."""
    if isinstance(node, sp.Rel):
        return node.func(gap, 0)
    if isinstance(node, sp.Max | sp.Min):
        return node.func(node.args[1] + node.func(gap, 0), *node.args[2:])
    return node.func(gap, *node.args[1:])


def _with_mean(gap: sp.Expr, form: sp.Expr, times: sp.Expr, law: Joint, domain: Domain) -> sp.Expr:
    """A simpler gap, given that a form, which is `times` its factor, has no variance."""
    if is_linear(gap, law.variables):
        return law.mean_of(gap)
    for z, slope in zip(law.variables, gradient(form, law.variables), strict=True):
        if not domain.is_zero(slope):
            return tidy(gap.xreplace({z: z + (law.mean_of(form) - form) / slope}))
    return tidy(gap / form**times) * law.mean_of(form) ** times


def is_linear(expr: sp.Expr, variables: tuple) -> bool:
    return bool(expr.is_polynomial(*variables)) and not any(
        slope.has(*variables) for slope in gradient(expr, variables)
    )


def _curved(signs_only: bool) -> NoClosedForm:
    if signs_only:
        return Curved("a step or kink in it is not one of a linear form")
    return NoClosedForm("a power in it is not one of a linear form")


def _linear_factors(
    gap: sp.Expr, law: Joint, domain: Domain, signs_only: bool
) -> tuple[sp.Expr, dict]:
    """gap as scale × Π formⁿ. With `signs_only`, a factor that is positive may be left out."""
    variables = law.variables
    if not gap.is_rational_function(*variables):
        raise _curved(signs_only)
    scale, powers = factors(gap)
    forms: dict[sp.Expr, sp.Expr] = {}
    for base, times in powers.items():
        if not base.has(*variables):
            scale *= base**times
        elif is_linear(base, variables):
            forms[base] = forms.get(base, 0) + times
        else:
            weight, lines = _quadratic_factors(base, law, domain, signs_only)
            scale *= weight**times
            for line in lines:
                number, form = _linear_factors(line, law, domain, signs_only)
                scale *= number**times
                forms |= {f: forms.get(f, 0) + times for f in form}
    if len(forms) == 1 and set(forms.values()) == {1} and domain.signs(scale) >= NONZERO:
        sign = sp.sign(factors(scale).number)  # a slope of either sign needs no cases
        return sign, {tidy(sign * scale * next(iter(forms))): sp.S.One}
    return scale, forms


def _quadratic_factors(
    base: sp.Expr, law: Joint, domain: Domain, signs_only: bool
) -> tuple[sp.Expr, list[sp.Expr]]:
    """A quadratic in one linear form, such as z² − a, as a weight times its linear factors."""
    for z in law.variables:
        if sp.degree(base, z) == 2:
            a, b, c = sp.Poly(base, z).all_coeffs()
            discriminant = tidy(b**2 - 4 * a * c)
            if a.has(*law.variables) or discriminant.has(*law.variables) or not signs_only:
                break
            if domain.is_zero(a):
                return sp.S.One, [b * z + c]
            if domain.side(discriminant) < 0:
                return a, []
            root = domain.root(discriminant)
            return 1 / (4 * a), [2 * a * z + b - root, 2 * a * z + b + root]
    raise _curved(signs_only)


def _implied(form: sp.Expr, cell: Cell, law: Joint, domain: Domain) -> int:
    """The sign of a form, if a parallel wall of the cell fixes it, and else 0."""
    for wall, side in cell.items():
        slope = tidy(law.between(form, wall) / law.between(wall, wall))
        if domain.signs(law.between(form, form) - slope * law.between(form, wall)) == {0}:
            sign = side * domain.side(slope)
            if sign == domain.side(law.mean_of(form - slope * wall)):
                return sign
    return 0

"""The value of an integral, a sum, a product or an average at an exact point, as a ball."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp
from flint import acb, arb

from hdsym.averages.node import Average
from hdsym.checking import averages
from hdsym.checking.integrals import Integrand, integral
from hdsym.checking.switches import exact_roots, switches
from hdsym.errors import HdsymError
from hdsym.symbolic import deadline
from hdsym.symbolic.enclosures import LINE, Enclosure, NoEnclosure, Span, ball, hull
from hdsym.symbolic.special import x

TOTALS = (sp.Integral, sp.Sum, sp.Product, Average)
MAX_TERMS = 20_000  # that are added one by one
_PREPARING_SECONDS = 2.0  # of work, to find an integrand's breaks
_SHARES = tuple(sp.Rational(k, 9973) for k in (3701, 811, 7411))  # ordinary places in a range

Point = Mapping[sp.Symbol, sp.Expr]
Inner = Callable[[sp.Expr, Point], tuple[Any, set[sp.Expr]]]


class Unsettled(NotImplementedError):
    """No strict bound on this integral or sum was found at this point."""


def value(total: sp.Expr, point: Point, bits: int, inner: Inner) -> tuple[Any, set[sp.Expr]]:
    """The ball, and the parts that are lost in rounding all along the range.

    `inner(part, values)` gives those two for a part, with values for the bound variable.
    """
    if isinstance(total, Average):
        return _average(total, point, bits, inner)
    *others, (variable, *ends) = total.limits
    body = total.func(total.function, *others) if others else total.function
    if len(ends) != 2:
        raise NotImplementedError(f"{total} has no ends, and so no numerical value")
    lower, upper = (end.xreplace(point) for end in ends)
    formula = body.xreplace({**point, variable: x})
    try:
        if isinstance(total, sp.Integral):
            found = _integral(formula, lower, upper, bits)
        else:
            found = _series(
                total, formula, lower, upper, bits, lambda k: inner(body, {variable: k})
            )
    except NoEnclosure as cause:
        raise Unsettled(f"{total} cannot be bounded: {cause}") from None
    if not found.is_finite():
        raise Unsettled(f"{total} diverges, or converges too slowly to be bounded")
    places = [_inside(lower, upper, share) for share in _SHARES]
    if not isinstance(total, sp.Integral):
        places = (
            [sp.floor(place) for place in places] if (upper - lower).is_extended_positive else []
        )
    lost = [inner(body, {variable: place})[1] for place in places if lower != upper]
    return found, set.intersection(*lost) if lost else set()


def _average(node: Average, point: Point, bits: int, inner: Inner) -> tuple[Any, set[sp.Expr]]:
    try:
        found = averages.value(node, point, bits)
    except HdsymError as cause:
        raise Unsettled(f"{node} has no value there: {cause}") from None
    body, bindings = node.chain()
    variables = [variable for binding in bindings for variable in binding.variables]
    draws = ({v: share + sp.Rational(k, 97) for k, v in enumerate(variables)} for share in _SHARES)
    return found, set.intersection(*(inner(body, draw)[1] for draw in draws))


def inner_switches(total: sp.Expr, sides: Mapping[sp.Symbol, Span]) -> list[sp.Expr]:
    """Formulas of the free symbols, away from whose zeros the total is analytic in them.

    Raises `NoEnclosure` if a kink inside it moves with them, or an end may pass over one.
    """
    sides, moving = dict(sides), set()
    if isinstance(total, Average):
        body, bindings = total.chain()
        sides |= {variable: LINE for binding in bindings for variable in binding.variables}
    else:
        body = total.function
        for variable, *ends in reversed(total.limits):
            spans = Enclosure(list(sides), ends).over(*sides.values())
            sides[variable] = functools.reduce(hull, spans)
            moving |= {variable} if sp.Tuple(*ends).free_symbols else set()
    kinks = []
    for switch in switches(body):
        if switch.free_symbols - total.free_symbols:
            ((low, high),) = Enclosure(list(sides), [switch]).over(*sides.values())
            kinks += [switch] * (low < 0 < high)
    if isinstance(total, Average):
        return averages.slopes(total, kinks)
    if any(kink.free_symbols & (moving | total.free_symbols) for kink in kinks):
        raise NoEnclosure(f"{total} has a kink or a pole that moves with its symbols")
    return []


def _inside(lower: sp.Expr, upper: sp.Expr, share: sp.Rational) -> sp.Expr:
    if lower.is_finite and upper.is_finite:
        return lower + (upper - lower) * share
    if lower.is_finite or upper.is_finite:
        start, far = (lower, upper) if lower.is_finite else (upper, lower)
        return start + 4 * share * sp.sign(far)
    return 4 * share - 2


def _integral(formula: sp.Expr, lower: sp.Expr, upper: sp.Expr, bits: int) -> Any:
    if lower == upper:
        return arb(0)
    if ball(upper) < ball(lower):
        return -_integral(formula, upper, lower, bits)
    prepared = deadline.within(_PREPARING_SECONDS, lambda: _prepared(formula, lower, upper))
    if prepared is None or formula.has(*TOTALS):
        raise NoEnclosure("its integrand is too involved")
    parts, cuts = prepared
    return acb(*(integral(part, cuts, bits) for part in parts))


def _prepared(formula: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> tuple[Any, list[sp.Expr]]:
    """The real and imaginary parts, and the ends with 0 and the plain break points between."""
    roots = {sp.S.Zero}.union(*(exact_roots(switch, x) or () for switch in switches(formula)))
    inside = [root for root in roots if ball(lower) < ball(root) < ball(upper)]
    cuts = [lower, *sorted(inside, key=lambda root: ball(root).mid()), upper]
    return formula.as_real_imag() if formula.has(sp.I) else [formula], cuts


def _series(
    total: sp.Expr,
    formula: sp.Expr,
    lower: sp.Expr,
    upper: sp.Expr,
    bits: int,
    term: Callable[[sp.Expr], tuple[Any, Any]],
) -> Any:
    """Term by term, up to where the rest is bounded and too small to count."""
    adding = isinstance(total, sp.Sum)
    join = functools.partial(functools.reduce, lambda a, b: a + b if adding else a * b)

    def run(indices: range, side: int = 1) -> Any:
        return join((term(sp.Integer(side * k))[0] for k in indices), arb(not adding))

    def endless(start: int, side: int) -> Any:
        rest = (
            (formula if adding else formula - 1)
            .xreplace({x: side * x})
            .rewrite(sp.binomial, sp.gamma)
        )
        bounds, found = Integrand(rest, bits), arb(not adding)
        for stop in (max(start, 0) + MAX_TERMS // 4**k for k in (4, 3, 2, 1)):
            if stop - start > MAX_TERMS:
                break
            found, start = join([found, run(range(start, stop), side)]), stop
            # Each later term is below the bound of a slice, which holds at most twice its width.
            if (panels := bounds.panels(arb(stop), 1)) is None:
                continue
            error = 4 * sum(bound for bound, _, _ in panels)
            if error <= (abs(found).upper() if adding else 1) * arb(2) ** (16 - bits):
                return found + arb(0, error) if adding else found * arb(1, error)
        return arb.nan()

    if not all(end.is_Integer or end.is_infinite for end in (lower, upper)):
        raise Unsettled(f"the ends of {total} are not whole numbers")
    if lower is -sp.oo and upper is sp.oo:
        return join([endless(0, 1), endless(1, -1)])
    if lower is -sp.oo or upper is sp.oo:
        return endless(int(lower), 1) if upper is sp.oo else endless(-int(upper), -1)
    if abs(upper - lower) > MAX_TERMS:
        raise Unsettled(f"{total} has more than {MAX_TERMS} terms")
    if upper < lower:  # sympy's convention
        backwards = run(range(int(upper) + 1, int(lower)))
        return -backwards if adding else 1 / backwards
    return run(range(int(lower), int(upper) + 1))

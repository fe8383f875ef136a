"""The averages of `sides.py` in closed form, for a piecewise linear proximal map."""

from collections.abc import Callable
from functools import lru_cache
from typing import cast

import sympy as sp

from hdsym.convex.maps import STEP, Maps
from hdsym.errors import NoClosedForm
from hdsym.laws.density import LOCATION, SCALE, SIGMA, Density
from hdsym.laws.expectation import BLUR, centred_pieces
from hdsym.laws.information import Q
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import Kit
from hdsym.symbolic import calculus
from hdsym.symbolic.nodes import factored
from hdsym.symbolic.pieces import Oracle
from hdsym.symbolic.special import x

Names = tuple[str, ...]
_LOW, _HIGH, _C, _B = sp.symbols("low high c d", real=True)
_OWN = sp.symbols("w:64", real=True)  # a density's parameters, apart from a function's


@lru_cache(maxsize=256)
def _over_interval(
    density: Density | None, lower: sp.Expr, upper: sp.Expr
) -> tuple[sp.Expr, ...] | None:
    """Over one interval of y: the mass, ⟨(c y − d)²⟩, and ⟨(√q z − (c y − d))²⟩."""
    pieces = centred_pieces(density, True)
    if pieces is None:
        return None
    oracle = Oracle(density.oracle.witness | {SCALE: 1, SIGMA: 1} if density else {})
    try:
        mass, square = (
            calculus.collect(calculus.integrate(g * pieces[0].expr, x, lower, upper, oracle))
            for g in (1, (_C * x - _B) ** 2)
        )
    except NoClosedForm:
        return None

    def by_powers_of_q(coefficient: sp.Expr) -> sp.Expr:  # a sum of squares, which does not cancel
        expanded = (
            sp.expand(coefficient).subs(SIGMA**2, Q + BLUR)
            if coefficient.is_polynomial(SIGMA)
            else coefficient
        )
        return sp.collect(sp.expand(expanded), Q, factored)

    # Stein's lemma gives the cross term ⟨√q z R⟩ = q⟨R′⟩.
    error = calculus.collect(square + Q * (1 - 2 * _C) * mass, by_powers_of_q)
    return tuple(e.xreplace({SIGMA: sp.sqrt(Q + BLUR)}) for e in (mass, square, error))


@lru_cache(maxsize=1024)
def over_component(
    layout: Maps, density: Density | None, centred: bool, names: Names
) -> Kernel | None:
    """The named averages over one component, as a kernel whose last arguments are q and λ."""
    location = sp.S.Zero if centred else LOCATION
    own = dict(zip(density.parameters, _OWN, strict=False)) if density else {}
    totals = dict.fromkeys(("kept", "lost", "rest", "error", "power"), sp.S.Zero)
    for lower, upper, kept, lost, shift in layout.segments:
        generic = _over_interval(
            density, lower if lower.is_infinite else _LOW, upper if upper.is_infinite else _HIGH
        )
        if generic is None:
            return None
        ends = own | {_LOW: lower - location, _HIGH: upper - location}
        rest = ends | {_C: lost, _C - 1: -kept, _B: shift - lost * location}
        mass = generic[0].xreplace(ends)
        totals["kept"] += kept * mass
        totals["lost"] += lost * mass
        totals["rest"] += generic[1].xreplace(rest)
        totals["error"] += generic[2].xreplace(rest)
        totals["power"] += generic[1].xreplace(ends | {_C: kept, _B: -shift - kept * location})
    outputs = [calculus.collect(totals[name], lambda c: c) for name in names]
    return Kernel([LOCATION, SCALE, BLUR, *own.values(), *layout.parameters, Q, STEP], outputs)


@lru_cache(maxsize=4096)
def compiled(shape: tuple, kit: Kit, bounds: bool, by: tuple = ()) -> Callable:
    """`over_component(*shape)` in a kit's numbers, with derivatives by log q and log λ.

    `by` adds those by the logarithms of these parameters of the convex function.
    """
    kernel = cast(Kernel, over_component(*shape))
    last = len(kernel.arguments) - 1
    first = last - 1 - len(shape[0].parameters)
    return kernel.on(kit, (last - 1, last, *(first + i for i in by)), bounds)


@lru_cache(maxsize=256)
def has_formulas(density: Density) -> bool:
    """Whether the averages over this density have a closed form."""
    return _over_interval(density, -sp.oo, _HIGH) is not None

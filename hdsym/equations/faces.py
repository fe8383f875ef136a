"""The faces of a system along a parameter: unknowns that stay at 0 or at an end, as q = 0 does."""

from contextlib import suppress
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import sympy as sp

from hdsym.averages.plan import at_values
from hdsym.equations.system import System, slope, vanishes
from hdsym.errors import InvalidInput

Pins = tuple[tuple[sp.Symbol, sp.Expr], ...]

_MAX_ORDER = 4  # of the first derivative across a face that does not vanish


class Face(NamedTuple):
    """Pinned unknowns, and the residuals that are left for the `free` ones.

    A branch leaves the face where the matrix `across` is singular. That holds the derivatives of
    the residuals that vanish on the face, by the pinned unknowns. It is empty if they are infinite.
    """

    pins: Pins
    free: tuple[sp.Symbol, ...]
    left: tuple[sp.Expr, ...]
    across: tuple[tuple[sp.Expr, ...], ...] = ()

    @property
    def residuals(self) -> tuple[sp.Expr, ...]:
        """One for each unknown, whether it is free or pinned."""
        return (*self.left, *(unknown - pin for unknown, pin in self.pins))


@lru_cache(maxsize=256)
def face_with(system: System, pins: Pins, values: Pins) -> Face:
    """The face that has most of these pins. `values` are those of the parameters that stay."""
    zeros = {symbol: value for symbol, value in values if value == 0}
    for count in range(len(pins), 0, -1):
        for some in combinations(pins, count):
            for put_in in {}, zeros, dict(values):
                rest = system.pinned(dict(some), put_in)
                if rest is not None and len(rest.residuals) == len(rest.unknowns):
                    residuals = (at_values(residual, put_in) for residual in system.residuals)
                    dropped = [r for r in residuals if vanishes(at_values(r, dict(some)))]
                    if len(dropped) == count:
                        across = _across(system, dropped, some)
                        return Face(some, rest.unknowns, rest.residuals, across)
    return Face((), system.unknowns, system.residuals)


def _across(system: System, dropped: list[sp.Expr], pins: Pins) -> tuple:
    if len(pins) > 1:
        with suppress(InvalidInput):
            rows = [[at_values(slope(r, s), dict(pins)) for s, _ in pins] for r in dropped]
            return () if sp.Matrix(rows).has(sp.oo, -sp.oo) else tuple(map(tuple, rows))
        return ()
    # With one pin, the leading term serves, in powers of the distance or of its root.
    ((unknown, pin),), root = pins, sp.Symbol("<root>", nonnegative=True)
    side = -1 if pin == system.ranges[system.unknowns.index(unknown)][1] else 1
    in_root = dropped[0].xreplace({unknown: pin + side * root**2})
    for term, variable, at in (dropped[0], unknown, pin), (in_root, root, sp.S.Zero):
        with suppress(InvalidInput):
            for _ in range(_MAX_ORDER):
                term = slope(term, variable)
                if (value := at_values(term, {variable: at})).has(sp.oo, -sp.oo):
                    break
                if not vanishes(value):
                    return ((value,),)
    return ()

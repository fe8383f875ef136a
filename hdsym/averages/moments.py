"""The posterior mean and variance of a draw u, given y = u + √q z, as nodes.

With them an average that is quadratic in u, and else depends on y alone, is one integral over y.
"""

import itertools
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.averages.shapes import as_exact
from hdsym.laws.bound import BoundLaw, Component, Part, Samples
from hdsym.laws.posterior import points
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS, Kit
from hdsym.symbolic.nodes import Computed

_SERIAL = itertools.count()
_INTEGRAL_ROUNDINGS = 10**4  # what an integral inside a posterior may lose


class Moments(NamedTuple):
    """`pull` is y − mean, which keeps its digits where y is large."""

    mean: sp.Expr
    pull: sp.Expr
    variance: sp.Expr


class Moment(Computed):
    """Moment(y, q, location, scale, blur, *the family's parameters). Only y may be an array."""

    is_real = True

    def landmarks(self) -> list:
        """None of its own: it bends where the density of y does."""
        return []

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        """For a kernel's error bounds only. `compute` has counted the rounding of the arguments."""
        return sp.S.Zero


@lru_cache(maxsize=1)
def _posterior(family: Any, kit: Kit, y: tuple, q: Any, *numbers: Any) -> Any:
    """The moments ask for the same points, one after the other."""
    ar = Arithmetic(FLOATS) if kit.tiny else Arithmetic(kit, kit.eps, _INTEGRAL_ROUNDINGS * kit.eps)
    location, scale, blur, *values = map(as_exact, numbers)
    blurs = (blur,) * (blur != 0)
    part = (
        Part(family, blurs)
        if type(family) is Samples
        else Part(location, blurs, family, scale, tuple(values))
    )
    return BoundLaw(ar, [part]).posterior(points(ar, y), q)


def _compute(family: Any, name: str, kit: Kit, y: Any, *numbers: Any) -> tuple[Any, Any]:
    column = np.reshape(y, (-1, 1))
    q, *own = (np.ravel(number)[0] for number in numbers)
    at = _posterior(family, kit, tuple(column.ravel().tolist()), q, *own)
    array, pull = kit.array, q * at.score
    noise, spread = at.noise / kit.eps + 4, array.sqrt(abs(at.variance))
    value, error = {
        "mean": (at.mean, noise * (abs(at.mean) + spread) + abs(column) * at.variance / q),
        "pull": (pull, noise * (abs(pull) + spread) + abs(column * at.curvature) * q),
        "variance": (at.variance, noise * abs(at.variance)),
    }[name]
    met = array.exp(at.log_density) > kit.tiny  # elsewhere the weight is 0, and they may be 0/0
    return tuple(
        (np.where(met, row, 0) + 0 * column).reshape(np.shape(y)) for row in (value, error)
    )


@cache
def _kind(family: Any, name: str) -> Any:
    members = {"compute": staticmethod(partial(_compute, family, name))}
    maker: Any = type(Moment)
    return maker(f"Moment_{next(_SERIAL)}", (Moment,), members)


def moments(c: Component, y: sp.Expr, q: sp.Expr) -> tuple[Moments, dict]:
    """The moments under one component, and the numbers of the symbols they add."""
    family = c.part.location if c.sampled else c.part.family
    numbers = 0 if c.sampled else c.location, c.scale, c.blur, *c.numbers
    held = [sp.Symbol(f"<prior {i}>", real=True) for i in range(len(numbers))]
    nodes = Moments(*(_kind(family, name)(y, q, *held) for name in Moments._fields))
    return nodes, dict(zip(held, numbers, strict=True))

"""The averages of `sides.py` by quadrature over y, for any law and any convex function."""

from functools import partial
from typing import Any

import numpy as np

from hdsym.convex.curve import Curve, Split
from hdsym.laws.bound import BoundLaw
from hdsym.laws.posterior import Posterior
from hdsym.models.regression.side_formulas import Names
from hdsym.numeric.quadrature import Nodes, integrate

_NARROW = 1e-4  # of √q: third differences across less lose most of the digits of a float


def misses(q: Any, at: Posterior, p: Any, r: Any) -> tuple[Any, Any]:
    """P − ⟨u|y⟩ in the form that cancels less, and the size of the terms of that form."""
    pull = q * at.score  # y − ⟨u|y⟩
    by_rest, by_estimate = abs(r) + abs(pull), abs(p) + abs(at.mean)
    return np.where(by_rest < by_estimate, pull - r, p - at.mean), np.minimum(by_rest, by_estimate)


def integrands(
    names: Names, finite: bool, q: Any, at: Posterior, split: Split, miss: Any = None
) -> list:
    """The integrands of the averages, then of their derivatives by log q and by log λ.

    `miss` is the first of `misses`, if the caller has it.
    """
    p, r, dp, dr = split
    # Smoothing is the heat equation, and λ ∂R/∂λ = R P′.
    pull, heat, drift = q * at.score, (at.score * at.score - at.curvature) * (q / 2), r * dp
    each = []
    for name in names:
        if name == "kept":
            each.append((dp, dp * heat, -drift * at.score))
        elif name == "lost":
            each.append((dr, dr * heat, drift * at.score))
        elif name == "rest":
            each.append((r * r, r * dr * pull, (r + r) * drift))
        elif name == "error":
            miss, spread = misses(q, at, p, r)[0] if miss is None else miss, at.variance
            each.append((miss * miss + spread, dp * (miss * pull + spread), -2 * miss * drift))
        else:
            each.append((p * p, p * dp * pull, -2 * p * drift) if finite else (0 * p,) * 3)
    return [row for order in zip(*each, strict=True) for row in order]


def narrow_knots(curve: Curve, q: Any, step: Any) -> list[tuple]:
    """The kinks that hold an interval of y far narrower than the smoothing."""
    width = _NARROW * curve.ar.kit.array.sqrt(q)
    return [knot for knot in curve.knots if 0 < step * (knot[2] - knot[1]) < width]


def integrals(
    law: BoundLaw, curve: Curve, names: Names, finite: bool, q: Any, step: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The averages followed by their derivatives, and the errors of the averages.

    Unless the law's second moment is `finite`, the power is left out as 0.
    """
    kit = law.ar.kit.array
    width = _NARROW * kit.sqrt(q)
    # The y that a kink holds may lie closer together than the rounding of its place.
    slivers = [knot for knot in narrow_knots(curve, q, step) if knot[0] != 0]

    def outside(nodes: Nodes, at: Posterior) -> list:
        split = curve.split(nodes.x, step)
        values = integrands(names, finite, q, at, split)
        for place, _, _ in slivers:
            values = [np.where(split[0] == place, 0, row) for row in values]
        return values

    def inside(place: Any, nodes: Nodes) -> tuple[list, Any]:
        at = law.posterior(Nodes(place + 0 * nodes.origin, nodes.x, nodes.owner), q)
        density = kit.exp(at.log_density)
        rows = integrands(names, finite, q, at, (place, nodes.x, 0, 1))
        return [np.where(density > 0, row * density, 0) for row in rows], 0

    values, errors = law.average(q, outside, curve.marks(step), checked=len(names), absolute=True)
    for place, left, right in slivers:
        ends = step * left, step * right
        more = integrate(
            law.ar, partial(inside, place), [(ends[0], width)], *ends, checked=len(names)
        )
        values, errors = values + more[0], errors + more[1]
    return values[:, 0], errors[:, 0]

"""Where an expression has its features, and how it grows: what quadrature must be told."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import ARRAYS, multi
from hdsym.numeric.roots import invert
from hdsym.symbolic.pieces import Piece
from hdsym.symbolic.special import x

_STEPS = 10.0 ** np.arange(-40, 40, 1 / 16)
_MAX_FEATURES = 40


@lru_cache(maxsize=1024)
def _inner_functions(expr: sp.Expr) -> list[tuple[Kernel, bool]]:
    """What stands inside each function or root, and whether it counts relative to its size."""
    inner = {
        (
            node.args[0] if not node.is_Pow or node.base.has(x) else node.exp,
            bool(node.is_Pow and node.base.has(x)) or isinstance(node, sp.log),
        )
        for node in expr.atoms(sp.Function, sp.Pow)
        if node.has(x) and not (node.is_Pow and node.exp.is_Integer and 0 < node.exp < 20)
    }
    factors = [f.as_base_exp() for f in sp.Mul.make_args(expr) if f.has(x)]
    if len(factors) > 1 and not expr.is_polynomial(x):  # a product peaks between its factors
        inner.add((sp.Add(*(power * sp.log(base**2) / 2 for base, power in factors)), False))
    return [
        (
            Kernel([x, *sorted(g.free_symbols - {x}, key=str)], [g, g.diff(x), g.diff(x, 2)]),
            relative,
        )
        for g, relative in inner
    ]


def features(
    expr: sp.Expr, lower: float, upper: float, values: dict[sp.Symbol, Any]
) -> list[tuple[float, float]]:
    """Positions and widths of the zeros and extrema of all that stands inside a smooth `expr`."""
    found = [
        feature
        for kernel, relative in _inner_functions(expr)
        for feature in _scan(
            kernel, relative, lower, upper, tuple(float(values[s]) for s in kernel.arguments[1:])
        )
    ]
    kept: list[tuple[float, float]] = []
    for at, width in sorted(found, key=lambda feature: (feature[1], abs(feature[0]))):
        if all(abs(at - other) > width / 2 for other, _ in kept):
            kept.append((at if abs(at) > width / 1e6 or not lower < 0 < upper else 0, width))
    return kept


@lru_cache(maxsize=4096)
def _scan(
    kernel: Kernel, relative: bool, lower: float, upper: float, values: tuple
) -> list[tuple[float, float]]:
    def at(points: np.ndarray) -> Any:
        return np.broadcast_arrays(*kernel.on(ARRAYS)(points, *values), points)[:3]

    ends = [end for end in (lower, upper) if math.isfinite(end)]
    grid = np.unique([origin + side * _STEPS for origin in (0, *ends) for side in (-1, 0, 1)])
    grid = grid[(grid >= lower) & (grid <= upper)]
    found = []
    with np.errstate(all="ignore"):
        centres = np.array(ends)
        for order, signs in enumerate(np.sign(at(grid)[:2])):
            crossing = np.flatnonzero((signs[:-1] != 0) & (signs[:-1] * signs[1:] <= 0))
            crossing = crossing[np.argsort(abs(grid[crossing]))[:_MAX_FEATURES]]
            left, right, rising = grid[crossing], grid[crossing + 1], -signs[crossing]

            def signed(u: Any, index: Any, order: int = order, sign: Any = rising) -> Any:
                return sign[index] * at(u)[order : order + 2]

            roots = invert(ARRAYS, signed, right, left, right)
            centres = np.append(centres, roots)
        for centre, level in zip(centres, at(centres)[0], strict=True):
            points = centre + np.outer([-1, 1], _STEPS)
            change = abs(at(np.clip(points, lower, upper))[0] - level)
            moved = (change >= (abs(level) if relative else 1)).any(axis=0)
            if moved.any() and not moved[0] and math.isfinite(level):
                found.append((float(centre), float(_STEPS[moved.argmax()])))
    return found


@lru_cache(maxsize=1024)
def _probe(expr: sp.Expr, parameters: tuple) -> Kernel:
    # A normalising integral is a positive constant, and dear at the probe's precision.
    return Kernel(
        [x, *parameters],
        [sp.powsimp(expr.replace(lambda e: hasattr(e, "piece"), lambda _: sp.S.One))],
    )


def growth(expr: sp.Expr, values: dict, end: Any, side: int) -> tuple[float, int]:
    """The power k with which an expression goes as dᵏ towards an end of a piece, and its sign.

    d is the distance from 0 at an infinite end, and the inverse distance from a finite one.
    `side` is 1 for an upper end and −1 for a lower one.
    """
    kit = multi(300)
    end, numbers = kit.number(end), [kit.number(v) for v in values.values()]
    function = _probe(expr, tuple(values)).on(kit)
    # exp(−d^0.01) shows its nature only very far out, where a difference would have cancelled.
    for power in (3000, 60) if expr.has(sp.exp) and not kit.finite(end) else (60,):
        distances = kit.number(10) ** power, kit.number(10) ** (2 * power)
        points = [end - side / d if kit.finite(end) else side * d for d in distances]
        near, far = (kit.number(function(point, *numbers)[0]) for point in points)
        if near == near and far == far:
            break
    if far == 0 or not kit.finite(far):
        return (-math.inf, 0) if far == 0 else (math.inf, 1 if far > 0 else -1)
    return float(kit.log(abs(kit.div(far, near))) / kit.log(distances[0])), 1 if far > 0 else -1


@lru_cache(maxsize=1024)
def divergence(piece: Piece) -> frozenset[int]:
    """The signs with which the integral of a piece without parameters diverges at its ends."""
    signs = set()
    for side, end in (-1, piece.lower), (1, piece.upper):
        power, sign = growth(piece.expr, {}, end, side)
        if power > (-1 if end.is_infinite else 1) - 1e-12:
            signs |= {-1, 1} if end.is_infinite and piece.expr.has(sp.sin, sp.cos) else {sign}
    return frozenset(signs)

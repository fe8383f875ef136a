"""A local minimum in all symbols at once, by Newton's method at flint's current precision.

Floats would not do: a dip may be narrower than their spacing, and a tail below their range.
"""

import itertools
from collections.abc import Callable, Sequence

from flint import arb

from hdsym.symbolic.enclosures import ZERO, Span

Vector = list[arb]
Height = Callable[[Vector], arb]

MAX_STEPS = 40  # a descent only proposes points, so it may stop early
FAR = arb(10) ** 40  # a descent that gets this far has run off
_DIFFERENCE = arb(2) ** -110  # of a coordinate; at 400 bits it leaves 180 in second differences
_SMALLEST = arb(2) ** -40  # the size that a coordinate near 0 is taken to have
_SETTLED = arb(2) ** -100  # a relative gain below this ends the descent
_SHIFTS = (-130, -80, -50, -30, -20, -12, -8, -4, -2, 0, 4)  # powers of 2, times the curvature


def scale(coordinate: arb) -> arb:
    return max(abs(coordinate).mid(), _SMALLEST)


def clamped(point: Sequence[arb], box: Sequence[Span]) -> Vector:
    return [min(max(v.mid(), low), high) for v, (low, high) in zip(point, box, strict=True)]


def descend(height: Height, start: Vector, box: Sequence[Span]) -> Vector:
    """Where a descent inside a finite box ends. Only a gain that is certain counts as one."""
    point = clamped(start, box)
    level = height(point)
    for _ in range(MAX_STEPS if level.is_finite() else 0):
        for direction in _directions(height, point, level, box):
            if found := _along(height, point, level, direction, box):
                break
        else:
            break
        gain, (point, level) = level - found[1], found
        if gain < abs(level) * _SETTLED or any(abs(v) > FAR / 2 for v in point):
            break
    return point


def _directions(height: Height, point: Vector, level: arb, box: Sequence[Span]) -> list[Vector]:
    """Newton's direction and the steepest, in the coordinates that are free to move."""
    steps = [scale(v) * _DIFFERENCE for v in point]

    def moved(side: int, *axes: int) -> arb:
        return height(
            [(v + side * steps[i]).mid() if i in axes else v for i, v in enumerate(point)]
        )

    slope, ahead, curve = {}, {}, {}
    for i, (low, high) in enumerate(box):
        up, down = (moved(1, i), moved(-1, i)) if low < high else (level, level)
        if (
            (up < down and point[i] < high)
            or (up > down and point[i] > low)
            or (up + down != 2 * level and low < point[i] < high)
        ):
            slope[i], ahead[i] = ((up - down) / (2 * steps[i])).mid(), up
            curve[i, i] = ((up + down - 2 * level) / steps[i] ** 2).mid()
    for i, j in itertools.combinations(slope, 2):
        mixed = (moved(1, i, j) - ahead[i] - ahead[j] + level) / (steps[i] * steps[j])
        curve[i, j] = curve[j, i] = mixed.mid() if mixed.is_finite() else ZERO
    axes = list(slope)
    downhill = [-slope[i] for i in axes]
    matrix = [[curve[i, j] for j in axes] for i in axes]
    largest = max((abs(v).mid() for v in curve.values()), default=ZERO)
    solved = (_solve(matrix, largest * arb(2) ** k, downhill) for k in _SHIFTS)
    directions = []
    for found, stretch in ((next(filter(None, solved), None), False), (downhill, True)):
        moves = dict(zip(axes, found or (), strict=False))
        length = max(((abs(v) / (abs(point[i]) + 1)).mid() for i, v in moves.items()), default=ZERO)
        if length > ZERO:
            factor = 1 / length if stretch or length > 1 else arb(1)
            directions.append([moves.get(i, ZERO) * factor for i in range(len(point))])
    return directions


def _solve(matrix: list[Vector], shift: arb, right: Vector) -> Vector | None:
    """The solution with `shift` added to the diagonal, if that makes the matrix positive."""
    rows = [[*row, value] for row, value in zip(matrix, right, strict=True)]
    for i, row in enumerate(rows):
        row[i] += shift
    for i, row in enumerate(rows):
        if not row[i] > ZERO:
            return None
        for other in rows[:i] + rows[i + 1 :]:
            factor = other[i] / row[i]
            other[:] = [(a - factor * b).mid() for a, b in zip(other, row, strict=True)]
    return [(row[-1] / row[i]).mid() for i, row in enumerate(rows)]


def _along(
    height: Height, point: Vector, level: arb, direction: Vector, box: Sequence[Span]
) -> tuple[Vector, arb] | None:
    """The lowest point found at 2ᵏ times the direction, with its height, if it is a gain."""

    def tried(k: int) -> tuple[Vector, arb]:
        there = clamped([v + d * arb(2) ** k for v, d in zip(point, direction, strict=True)], box)
        return there, height(there)

    for power in (0, -1, -2, -4, -8, -16, -32, -64, -100):
        if (best := tried(power))[1] < level:
            break
    else:
        return None
    stride = 1
    while stride:
        if (further := tried(power + stride))[1] < best[1]:
            best, power, stride = further, power + stride, 2 * stride
        else:
            stride //= 2
    return best

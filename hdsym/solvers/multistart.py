"""A search for the roots of several equations: Newton's method from many starts, in floats."""

import math
from collections.abc import Sequence

import numpy as np

from hdsym.numeric.arithmetic import Arithmetic
from hdsym.solvers.newton import Box, Function, applied, inverse, kept_inside

_STEPS = 50  # a start that has not settled by then is wandering
_SETTLED = 1e-9  # a step this small, against the size of its unknown, ends an iteration
_SAME = 1e-8  # points this near, against their size, are one
_DECADES = 3  # on either side of 1 that the starts cover, where a range has no end
_RUNAWAY = 1e30  # an iterate beyond this is on its way to infinity
_FEWEST, _MOST = 32, 1024  # starts: for one unknown, and what a few seconds allow
_NEARLY = 1e-5  # a start whose full step is shorter is at a root, and not just held by an end
_NEAR_ZERO = 1e-4  # of its scale: below this, an unknown's steps are measured absolutely
_FAINT_ROW = 1e-3  # of the largest: a row of the Jacobian below this is not scaled up
_SKETCHED = 1e-7  # of its linear terms: a smaller residual may be a sketch's own error
_STRIDE = 0.5  # of an unknown's size: a start with a longer step is still far from any root
_CELL = 0.4  # in logarithms: striding starts that are this near each other are on one road
TINY = 1e-300  # keeps a divisor from being 0


def start_count(size: int) -> int:
    """Twice as many starts for each unknown more."""
    return min(_FEWEST * 2 ** (size - 1), _MOST)


def _even_shares(size: int, count: int) -> np.ndarray:
    """Points of the unit cube, of which those at even places fill it evenly, and so do the others.

    They are multiples of the powers of 1/r modulo 1, where r^(size + 1) = r + 1: the golden ratio's
    kin. scipy's Sobol points are as good, but importing them takes longer than most searches.
    """
    ratio = np.roots([1, *[0] * (size - 1), -1, -1]).real.max()
    places = np.arange(count)
    multiples = 1 + places // 2 + places % 2 * ((count + 1) // 2)
    return (0.5 + np.outer(multiples, ratio ** -np.arange(1.0, size + 1))) % 1


def spread(box: Box, count: int, by_value: bool = False, reach: float = _DECADES) -> np.ndarray:
    """Points that fill a box evenly: by value and by order of magnitude in turn, or `by_value`.

    The magnitudes `reach` so many decades to each side of 1.
    """
    shares = _even_shares(len(box.lower), count)
    by_magnitude = (np.arange(count) % 2 == 1) & (not by_value)
    columns = []
    for t, lower, upper in zip(shares.T, *box, strict=True):
        decades = np.where(by_magnitude, reach, 1)
        if math.isfinite(lower) and math.isfinite(upper):
            near_ends = 1 / (1 + 10 ** (reach * (1 - 2 * t)))
            other = (
                lower * (upper / lower) ** t
                if lower * upper > 0
                else lower + (upper - lower) * near_ends
            )
            columns.append(np.where(by_magnitude, other, lower + (upper - lower) * t))
        elif math.isfinite(lower) or math.isfinite(upper):
            end, side = (lower, 1) if math.isfinite(lower) else (upper, -1)
            columns.append(end + side * max(1, abs(end)) * 10.0 ** (decades * (2 * t - 1)))
        else:
            columns.append(np.sinh((2 * t - 1) * math.log(10) * decades) / 2)
    return np.transpose(columns)


def widening(centre: Sequence[float], first: float, last: float, count: int) -> np.ndarray:
    """Random points ever further from a centre: within `first` of it, and in the end `last`."""
    shares = np.random.default_rng(0).uniform(-1, 1, (count, len(centre)))
    return centre + np.linspace(first, last, count)[:, None] * shares


def scales(box: Box) -> np.ndarray:
    """The size below which an unknown counts as near 0."""
    return np.minimum(box.upper - box.lower, 1)


def distinct(points: np.ndarray, floor: np.ndarray, least: float = _SAME) -> np.ndarray:
    """The indices of the points that are not one of those before them.

    Sizes below the share `least` of the `floor` count as equal.
    """
    gaps = abs(points[:, None] - points) <= _SAME * (abs(points) + floor * least)
    return np.flatnonzero(~np.tril(gaps.all(axis=-1), -1).any(axis=1))


class _Trails:
    """The start that first went through each cell in each direction.

    Cells are even in the logarithms of the distances to 0 and to the ends.
    """

    def __init__(self, box: Box) -> None:
        self.box = box
        self.first: dict[tuple, int] = {}

    def are_new(self, names: np.ndarray, points: np.ndarray, steps: np.ndarray) -> list[bool]:
        """Note some starts' steps, and tell for each whether no other start has taken it."""
        gaps = np.hstack([abs(points), points - self.box.lower, self.box.upper - points])
        cells = np.hstack([np.round(np.log(gaps) / _CELL), np.sign(points), np.sign(steps)])
        pairs = zip(cells.tolist(), names.tolist(), strict=True)
        return [self.first.setdefault(tuple(cell), name) == name for cell, name in pairs]


def settle(
    ar: Arithmetic, function: Function, starts: np.ndarray, box: Box, sketch: Function | None = None
) -> np.ndarray:
    """The distinct points at which damped Newton steps come to rest, inside the box or at its edge.

    Equations that are dear may have a `sketch`: the same to about eight digits, without errors.
    It takes the starts most of the way.
    """
    if sketch and len(starts):
        starts = _at_rest(ar, sketch, starts, box, is_sketch=True)
    return _at_rest(ar, function, starts, box, is_sketch=False) if len(starts) else starts


def _at_rest(
    ar: Arithmetic, function: Function, starts: np.ndarray, box: Box, is_sketch: bool
) -> np.ndarray:
    """A step is halved until the next one, with the same Jacobian, is shorter.

    That test does not depend on the units of the equations. In a sketch, where each point counts,
    a start that is far from any root gives up once it follows the trail of another.
    """
    floor, rested = scales(box), []
    point, origin = starts.copy(), starts.copy()
    solver = np.full((len(point), point.shape[1], 0), math.nan)
    length, halvings = np.full(len(point), math.inf), np.zeros(len(point))
    names, trails = np.arange(len(point)), _Trails(box)
    for _ in range(_STEPS):
        residuals, errors, jacobian = function(ar, point, np.zeros(len(point), int))
        if is_sketch:
            room = np.minimum(abs(point), np.minimum(point - box.lower, box.upper - point))
            errors = _SKETCHED * applied(abs(jacobian), room)
        fresh = inverse(ar.kit, jacobian)
        if (
            singular := np.isnan(fresh).any(axis=(1, 2)) & np.isfinite(jacobian).all(axis=(1, 2))
        ).any():
            fresh[singular] = np.linalg.pinv(jacobian[singular])
        step = -applied(fresh, residuals)
        solver = solver if solver.size else fresh
        again = (abs(applied(solver, residuals)) / (abs(origin) + floor)).max(axis=1)
        valid = np.isfinite(step).all(axis=1) & (errors < math.inf).all(axis=1)
        back = ~valid | ((again > length) & (halvings < 3))  # after three, it may leave a valley
        size = abs(point) + floor
        full = (abs(step) / size).max(axis=1)
        taken = kept_inside(point, step / np.maximum(1, full)[:, None], box)
        still = abs(taken) <= _SETTLED * (abs(point) + floor * _NEAR_ZERO)
        rests = valid & (still.all(axis=1) | (abs(residuals) <= errors).all(axis=1))
        rested.append(
            (point + taken * (still | (is_sketch & (full < _NEARLY))[:, None]))[
                rests & ((full < _NEARLY) | (abs(residuals) <= errors).all(axis=1))
            ]
        )
        moved = np.where(back[:, None], (point + origin) / 2, point + taken)
        origin = np.where(back[:, None], origin, point)
        solver = np.where(back[:, None, None], solver, fresh)
        length, halvings = np.where(back, length, full), np.where(back, halvings + 1, 0)
        goes_on = ~rests & (halvings < 6) & (abs(moved) < _RUNAWAY).all(axis=1)
        if is_sketch:
            is_sinking = (abs(step) > _STRIDE * room).all(axis=1)  # towards a corner, or 0
            far = goes_on & ~back & ((full > _STRIDE) | is_sinking)
            goes_on[far] = trails.are_new(names[far], point[far], step[far])
        going = np.flatnonzero(goes_on)
        going = going[distinct(moved[going], floor)]
        point, origin, solver, length, halvings, names = (
            v[going] for v in (moved, origin, solver, length, halvings, names)
        )
        if not len(point):
            break
    points = np.concatenate([*rested, point[length < _NEARLY]])  # those approach a multiple root
    return points[distinct(points, floor, _NEAR_ZERO)]  # near 0 they rest far from their digits


def neighbours(point: np.ndarray, jacobian: np.ndarray, box: Box) -> np.ndarray:
    """Starts along the direction in which the equations change least, towards a twin root."""
    size = abs(point) + scales(box)
    rows = jacobian * size
    rows = rows / np.maximum(
        abs(rows).max(axis=1, keepdims=True), _FAINT_ROW * abs(rows).max() + TINY
    )
    direction = np.linalg.svd(rows)[2][-1] * size
    distances = np.outer([-1, 1], 10.0 ** -np.arange(1, 8)).ravel()
    return point + kept_inside(point, np.outer(distances, direction), box)

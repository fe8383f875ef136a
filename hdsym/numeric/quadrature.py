"""Adaptive quadrature of many integrals at once, in floats or mpmath, with error estimates.

The caller names *marks*: the places where the integrand has a feature, each with its width. From
each mark the line is stretched by x = mark ± scale·sinh t, which resolves every scale between the
width and the next mark, a singularity at a mark, and a heavy tail.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hdsym.errors import AccuracyError
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.gauss import extrapolated, last_coefficients, rule, stretched

_FLOAT_ORDER, _SCOUT_ORDER = 32, 12
_CHEAP_ORDER = 256  # beyond it, making the rule costs more than it saves
_BREAKS = np.array([0, 1, 2, 3, 4.5, 7, *(3 + 2.0 ** np.arange(3, 15))])
_LAST_T = _BREAKS[-1], 340  # of a tail, in mpmath and in floats, whose squares overflow beyond
_MAX_ROUNDS = 150
_MAX_GROWTH = 400  # panels an integral may gain by refinement
_MAX_FLOAT_GROWTH = 4000  # the same, for one integral whose rounding is known, in floats
_HALVINGS = 3  # after which a panel at a mark is taken to hold a singularity, and stretched anew
_LEAST_SCALE = 1e-300  # of such a stretch, in floats
_BATCH = 2**17  # nodes at a time

Mark = tuple[Any, Any]  # a position and a width: inf for a plain break, 0 for a singularity


class Nodes(NamedTuple):
    """Points origin + offset, a row for each panel, and the integral that owns each row."""

    origin: np.ndarray
    offset: np.ndarray
    owner: np.ndarray

    @property
    def x(self) -> np.ndarray:
        return self.origin + self.offset

    def beyond(self, point: Any) -> np.ndarray:
        """x − point, which keeps its digits when the point is a mark."""
        return (self.origin - point) + self.offset


Integrand = Callable[[Nodes], tuple[Sequence[np.ndarray], Any]]


class _Kind(NamedTuple):
    """What `integrate` was told of the integrand."""

    checked: int | None
    tame: bool
    absolute: bool
    bounded: bool


class _Panels(NamedTuple):
    owner: np.ndarray
    origin: np.ndarray
    scale: np.ndarray  # negative towards the left
    lower: np.ndarray  # in t
    upper: np.ndarray
    end: np.ndarray  # the t at which the panel meets the next mark, 0 for none, inf for a tail
    order: np.ndarray
    depth: np.ndarray
    grain: np.ndarray  # the least length over which the rounding of x is felt

    def take(self, index: np.ndarray) -> "_Panels":
        return _Panels(*(column[index] for column in self))


def integrate(
    ar: Arithmetic,
    integrand: Integrand,
    marks: Sequence[Mark],
    lower: Any = -math.inf,
    upper: Any = math.inf,
    *,
    checked: int | None = None,
    tame: bool = False,
    absolute: bool = False,
    anchored: bool = False,
    bounded: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Integrals and their error estimates, as arrays [row, integral].

    The integrand returns rows of values and their relative error. Marks and ends may be arrays,
    with an entry for each integral. Only the first `checked` rows steer the refinement and get
    an estimate. A `tame` integrand has no feature but its marks, so the rate at which its
    Legendre coefficients fall is trusted to go on. An `absolute` one reads `nodes.x`, whose
    rounding counts; if it is also `anchored`, it reads its distance from each singular mark by
    `nodes.beyond`. A `bounded` one ends with a bound on the rounding of each checked row.

    Raises AccuracyError where more digits would not help.
    """
    kind = _Kind(checked, tame, absolute, bounded)
    return _settled(ar, integrand, marks, (lower, upper), kind, anchored)[1:]


def settled_rule(
    ar: Arithmetic, integrand: Integrand, marks: Sequence[Mark], lower: Any, upper: Any
) -> tuple[Nodes, np.ndarray, np.ndarray]:
    """The nodes and weights at which `integrate` ends in floats, and its error estimates."""
    kind = _Kind(None, tame=False, absolute=False, bounded=False)
    panels, _, errors = _settled(ar, integrand, marks, (lower, upper), kind, False)
    table = _stretches(ar, panels)[..., :-2] * panels.scale[:, None, None]
    weights = abs(table[:, 1]) * rule(ar.kit.array, _FLOAT_ORDER)[1][0]
    return Nodes(panels.origin[:, None], table[:, 0], panels.owner[:, None]), weights, errors


def _settled(
    ar: Arithmetic,
    integrand: Integrand,
    marks: Sequence[Mark],
    ends: tuple[Any, Any],
    kind: _Kind,
    anchored: bool,
) -> tuple[_Panels, np.ndarray, np.ndarray]:
    """The last panels, the integrals and their errors."""
    ar.single()
    ar.memo["integrated"] = True
    with np.errstate(all="ignore"):
        new, count = _first_panels(ar, marks, *ends, anchored)
        limit = len(new.owner) * 4 + _MAX_GROWTH * count
        limit += _MAX_FLOAT_GROWTH * (kind.bounded and ar.kit.lazy)
        state: list[Any] = []
        for _ in range(_MAX_ROUNDS):
            fresh = [*new, *_measure(ar, integrand, new, kind)]
            state = (
                [np.concatenate(pair) for pair in zip(state, fresh, strict=True)]
                if state
                else fresh
            )
            panels = _Panels(*state[: len(new)])
            values, size, error, tail, floor = state[len(new) :]
            wanted = (_totals(size, panels.owner, count) * (ar.tolerance / 4))[
                panels.owner
            ] + ar.kit.tiny
            rough = ((error > wanted) & (error > floor)).any(axis=1)
            short = (tail > wanted).any(axis=1) & (panels.upper < _LAST_T[ar.kit.lazy])
            if ar.kit.lazy:
                rough &= (panels.lower > 0) | (abs(panels.scale) > _LEAST_SCALE)
            if not (rough | short).any():
                break
            if len(rough) > limit:
                if kind.bounded or not ar.kit.tiny:
                    _refuse(ar, error[rough], size, panels.owner[rough], panels.owner, count)
                break
            new = _refined(
                ar, panels, rough, short, size / np.where(wanted > 0, wanted, 1), kind.tame
            )
            tail[short] = panels.end[short] = 0
            state = [column[~rough] for column in state]
        else:
            return (
                panels,
                _totals(values, panels.owner, count).T * math.nan,
                np.full((size.shape[1], count), math.inf),
            )
        return (
            panels,
            _totals(values, panels.owner, count).T,
            _totals(np.maximum(error, floor) + tail, panels.owner, count).T,
        )


def _refuse(
    ar: Arithmetic,
    error: np.ndarray,
    size: np.ndarray,
    rough: np.ndarray,
    owner: np.ndarray,
    count: int,
) -> None:
    """The panels have run out. Raise, unless the rough ones are good enough after all."""
    if np.any(_totals(error, rough, count) > ar.goal * _totals(size, owner, count)):
        raise AccuracyError(
            "An integral was not reached: its integrand oscillates too often where the law has "
            "mass, or is too ragged. Limit its range with Piecewise, or use a lighter tail."
        )


def _totals(values: np.ndarray, owner: np.ndarray, count: int) -> np.ndarray:
    if count == 1:
        return values.sum(axis=0, keepdims=True)
    totals = np.zeros((count, values.shape[1]), values.dtype)
    np.add.at(totals, owner, values)
    return totals


def _logs(ar: Arithmetic, values: np.ndarray) -> np.ndarray:
    return np.asarray(ar.kit.array.log(values), float)


def _first_panels(
    ar: Arithmetic, marks: Sequence[Mark], lower: Any, upper: Any, anchored: bool
) -> tuple[_Panels, int]:
    kit = ar.kit.array
    columns = [lower, upper, *(value for mark in marks for value in mark)]
    count = max(map(np.size, columns))
    table = np.empty((len(columns), count), kit.dtype)
    for row, column in zip(table, columns, strict=True):
        row[:] = column
    lower, upper, at, width = table[0], table[1], table[2::2], table[3::2]
    inside = np.minimum(np.maximum(at, lower), upper)
    reach = np.where(width < math.inf, width, 0).max(axis=0)
    width = np.concatenate([width + abs(at - inside), np.full((2, count), math.inf)])
    ends = [np.where(kit.finite(end), end, inside[0]) for end in (lower, upper)]
    at = np.concatenate([inside, ends])
    order = np.argsort(at, axis=0), np.arange(count)
    at, width = at[order], width[order]
    gap = at[1:] - at[:-1]
    reach = 20 * np.where(reach > 0, reach, 1 + abs(at).max(axis=0))
    grain = np.zeros(width.shape, kit.dtype)
    if (singular := width == 0).any():  # start far inside every other scale
        around = _shared(
            np.where(singular, np.where(at[-1] > at[0], at[-1] - at[0], reach), width), gap
        )
        width = np.where(singular, around * ar.tolerance**1.5, around)
        if anchored:
            grain = np.where(_shared(np.where(singular, 0 * at, math.inf), gap) == 0, around, grain)
    width = _shared(width, gap)
    whole = gap <= 3 * np.minimum(width[1:], width[:-1])
    tails = [np.where(kit.finite(end), 0, reach)[None] for end in (lower, upper)]
    length = np.concatenate(
        [np.where(whole, gap, gap / 2), tails[1], tails[0], np.where(whole, 0, gap / 2)]
    )
    kind = np.concatenate([whole, np.full((2, count), 2), np.zeros_like(whole)])
    mark, owner = np.nonzero(length > 0)
    length, kind, index = length[mark, owner], kind[mark, owner], (mark % len(at), owner)
    width = np.minimum(width[index], length)
    # The length in t is rounded, so that few tables of nodes are ever made.
    top = np.ceil(2 * np.asarray(kit.asinh(length / (2 * width)), float) - 0.2) / 2
    top = np.clip(np.nan_to_num(top, nan=1), 0.5, 700 if ar.kit.lazy else _BREAKS[-1])
    scale = length / kit.sinh(top) * np.where(mark < len(at), 1, -1)
    half, step = np.nonzero(top[:, None] > _BREAKS[:-1])
    last = np.minimum(_BREAKS[step + 1], top[half])
    end = np.where(last < top[half], 0, np.choose(kind.astype(int), [0, top, math.inf])[half])
    orders = np.full(len(half), _FLOAT_ORDER if ar.kit.lazy else _SCOUT_ORDER)
    grain = np.minimum(grain[index], length)
    starts = owner[half], at[index][half], scale[half], _BREAKS[step]
    return _Panels(*starts, last, end, orders, 0 * orders, grain[half]), count


def _shared(width: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """A feature also bounds the scale at the marks near it."""
    for i in range(len(gap)):
        width[i + 1] = np.minimum(width[i + 1], width[i] + gap[i])
    for i in reversed(range(len(gap))):
        width[i] = np.minimum(width[i], width[i + 1] + gap[i])
    return width


def _measure(
    ar: Arithmetic, integrand: Integrand, panels: _Panels, kind: _Kind
) -> list[np.ndarray]:
    """For each panel and row: the integral, its size, its error, the tail beyond, and the noise."""
    batches = []
    for order in dict.fromkeys(panels.order.tolist()):
        index = np.flatnonzero(panels.order == order)
        step = max(1, (_BATCH if ar.kit.lazy else _BATCH // 32) // order)
        batches += [index[i : i + step] for i in range(0, len(index), step)]
    if len(batches) == 1:
        return _batch(ar, integrand, panels, kind)
    parts = [_batch(ar, integrand, panels.take(index), kind) for index in batches]
    back = np.argsort(np.concatenate(batches))
    return [np.concatenate(column)[back] for column in zip(*parts, strict=True)]


def _stretches(ar: Arithmetic, panels: _Panels) -> np.ndarray:
    """The table of `gauss.stretched` for each panel. They are all of one order."""
    kit, order = ar.kit.array, int(panels.order[0])
    spans, which = np.unique(panels.lower + 1j * panels.upper, return_inverse=True)
    return np.array([stretched(kit, order, at.real, at.imag) for at in spans.tolist()])[which]


def _batch(ar: Arithmetic, integrand: Integrand, panels: _Panels, kind: _Kind) -> list[np.ndarray]:
    checked, tame, absolute, bounded = kind
    kit, order = ar.kit.array, int(panels.order[0])
    ar.tick()
    table = _stretches(ar, panels)
    at_mark = np.array([panels.lower == 0, panels.upper == panels.end]).T
    # The two last columns probe the ends, but not at a mark, where the integrand may jump.
    table[:, 0, -2:] = np.where(at_mark, table[:, 0, :2], table[:, 0, -2:])
    scale = panels.scale[:, None]
    rows, noise = integrand(
        Nodes(panels.origin[:, None], table[:, 0] * scale, panels.owner[:, None])
    )
    values = np.array(rows, kit.dtype) * table[:, 1]
    nodes, rules = rule(kit, order)
    inner, probes = values[..., :-2], values[:checked, :, -2:]
    integrals = kit.dot(inner, rules[:1])[..., 0]
    size = kit.dot(abs(inner[:checked]), rules[:1])[..., 0]
    null = kit.dot(inner[:checked], rules[1 : 5 if tame else 7])
    error, decay = last_coefficients(kit, null)
    # Coefficients that are small and have stopped falling are rounding noise.
    stalled = (decay > 0.2) & (error < size * kit.eps**0.5) & (panels.depth > 1)
    floor = size * (4 * kit.eps) + np.where(stalled, error, 0)
    if tame:
        error = extrapolated(kit, error, decay, size)
    else:  # a step may hide between an end and the first node
        missed = np.where(at_mark, 0, abs(null[..., 4:] - probes)).sum(axis=-1) * (1 - nodes[-1])
        error = np.maximum(error, missed)
    if isinstance(noise, np.ndarray):
        floor = floor + kit.dot(abs(inner[:checked]) * noise[:, :-2], rules[:1])[..., 0]
    else:
        floor = floor + size * noise
    if absolute:
        length = abs(panels.scale) * kit.number(np.cosh(np.minimum(panels.upper, 700)))
        floor = floor + size * (kit.eps * abs(panels.origin) / np.maximum(length, panels.grain))
    if bounded:
        floor = floor + integrals[-len(floor) :]
    last = abs(probes[..., 1])
    tail = np.where(
        last > abs(inner[:checked, :, -1]),
        math.inf,
        last * (2 * panels.upper / (panels.upper - panels.lower)),
    )
    tail = np.where((panels.end == math.inf) & (last > kit.tiny), tail, 0)
    return [(column * abs(panels.scale)).T for column in (integrals, size, error, tail, floor)]


def _refined(
    ar: Arithmetic,
    panels: _Panels,
    rough: np.ndarray,
    short: np.ndarray,
    excess: np.ndarray,
    tame: bool,
) -> _Panels:
    """Give a rough panel the order that its share of the digits needs, or else halve it."""
    old, tails = panels._replace(end=np.where(short, 0, panels.end)).take(rough), panels.take(short)
    order = old.order
    if not ar.kit.lazy:
        digits = np.clip(_logs(ar, excess[rough].max(axis=1)) / math.log(10), 0, ar.kit.digits)
        usual = (1.25 * digits + 10) * (0.65 if tame else 1)
        # Away from its mark a panel spans more, and a second rise is cheaper than two halves.
        ample = usual * np.where(old.lower >= 1, 1.35, 1) * np.where(order > _SCOUT_ORDER, 1.5, 1)
        needed = np.log2(np.minimum(ample, np.maximum(usual, _CHEAP_ORDER)))
        order = np.maximum(order, 2 * np.round(2 ** (np.ceil(3 * needed) / 3 - 1)).astype(int))
    raised = order > old.order
    steep = ~raised & (old.lower == 0) & (old.depth >= _HALVINGS)
    halved = old.take(~raised & ~steep)
    middle = (halved.lower + halved.upper) / 2
    halved = halved._replace(depth=halved.depth + 1)
    stride = np.where(tails.depth > 0, np.maximum(2 * (tails.upper - tails.lower), 1.5), 1.5)
    parts = [
        old._replace(order=order).take(raised),
        halved._replace(upper=middle, end=0 * middle),
        halved._replace(lower=middle),
        tails._replace(
            lower=tails.upper,
            upper=np.minimum(tails.upper + stride, _LAST_T[ar.kit.lazy]),
            depth=0 * tails.depth + 1,
            order=np.minimum(tails.order, _FLOAT_ORDER if ar.kit.lazy else _SCOUT_ORDER),
        ),
    ]
    parts += [_restretched(ar, old.take(steep))] if steep.any() else []
    return _Panels(*map(np.concatenate, zip(*parts, strict=True)))


def _restretched(ar: Arithmetic, panels: _Panels) -> _Panels:
    """Panels at a mark, stretched from a far smaller scale: each time by twice as many decades."""
    kit = ar.kit.array
    length = panels.scale * kit.sinh(kit.number(panels.upper))
    count = np.minimum(panels.depth + 6, len(_BREAKS) - 1)
    if ar.kit.lazy:
        room = np.minimum(np.log(abs(length)) - math.log(_LEAST_SCALE), 700) + 4
        count = np.clip(np.searchsorted(_BREAKS, room) - 1, 1, count)
    which, step = np.nonzero(count[:, None] > np.arange(len(_BREAKS)))
    new = panels._replace(scale=length / kit.sinh(kit.number(_BREAKS[count]))).take(which)
    return new._replace(
        lower=_BREAKS[step],
        upper=_BREAKS[step + 1],
        end=0.0 * step,
        order=np.minimum(new.order, _FLOAT_ORDER if ar.kit.lazy else _SCOUT_ORDER),
        depth=np.where(step == 0, new.depth + 1, 0),
    )

"""Shares whose closed form holds Φ: those of a weight on half the line, or on a window.

Far in a tail the moments of Φ cancel, while the derivatives of log Φ keep their digits. So both
are built from those, in kernels that serve every weight.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count

import numpy as np
import sympy as sp

from hdsym.averages.shares import (
    FIELD,
    Bounded,
    ClosedShare,
    Share,
    applied,
    from_moments,
    plus,
    weighted_moment,
)
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import Kit
from hdsym.symbolic.calculus import coefficients
from hdsym.symbolic.nodes import ScaledPhi
from hdsym.symbolic.special import Phi, phi

_U, _SLOPE, _RATIO, _EXCESS = sp.symbols("<u> <slope> <ratio> <excess>", real=True)
_LOG_PHI = Kernel([_U], [sp.log(Phi(_U))], inexact=1)
_LOG_SCALED = Kernel([_U], [sp.log(ScaledPhi(_U))], inexact=1)
_MILLS = Kernel([_U], [phi(_U) / Phi(_U), phi(_U) / Phi(_U) + _U], inexact=1)
_LOG_REST = Kernel([_U], [sp.log(1 - sp.exp(_U))], inexact=1)


def closed_share(arguments: Sequence[sp.Symbol], exponent: sp.Expr, rest: sp.Expr) -> Share:
    """The share exp(exponent) · rest, for an exponent that is at most quadratic in the field."""
    factor, moving = rest.as_independent(FIELD, as_Add=False)
    terms = coefficients(moving)
    if all(isinstance(f, Phi) and not c.has(FIELD) for f, c in terms.items()):
        ends, (first, *others) = [f.args[0] for f in terms], terms.values()
        slopes = {sp.cancel(end.diff(FIELD)) for end in ends}
        if len(slopes) == 1 and not slopes.pop().has(FIELD) and others in ([], [-first]):
            return NormalShare(arguments, exponent, abs(factor * first), ends)
    return ClosedShare(arguments, exponent, rest)


class NormalShare:
    """exp(exponent) · factor, times Φ at one of the `ends` or its rise between two.

    The ends move with the field along parallel lines.
    """

    def __init__(
        self, arguments: Sequence[sp.Symbol], exponent: sp.Expr, factor: sp.Expr, ends: list
    ) -> None:
        slope, own = ends[0].diff(FIELD), []
        for end in ends:  # below 0, Φ falls as exp(−end²/2), which may undo most of the exponent
            joint = _completed(exponent - end**2 / 2)
            own += [end, joint + sp.log(factor), joint.diff(FIELD)]
        bell = exponent + sp.log(factor), exponent.diff(FIELD), exponent.diff(FIELD).diff(FIELD)
        self.kernel = Kernel(arguments, [*bell, slope, *own])

    def extended(self, kit: Kit, numbers: Sequence, known: list, order: int) -> list:
        found = known or _Cumulants(self._cumulants(kit, numbers))
        while len(found) <= order:
            found.append(next(found.further))  # type: ignore[attr-defined]
        return found

    def _cumulants(self, kit: Kit, numbers: Sequence) -> Iterator[Bounded]:
        zero = kit.number(np.zeros(len(numbers[0])))  # a constant output is one number
        outputs = [zero + output for output in self.kernel.on(kit, bounds=True)(*numbers)]
        half = len(outputs) // 2
        parts = list(map(Bounded, outputs[:half], outputs[half:]))
        bell, slope, first, second = parts[:3], parts[3], parts[4:7], parts[7:]
        if not second:
            tail = _Tail(kit, slope, *first)
            return (tail.with_bell(bell, order) for order in count())
        # A window is mirrored into the lower half, where it is Φ(upper) · (1 − Φ(lower)/Φ(upper)).
        side = np.where(first[0].value + second[0].value > 0, -1, 1)
        slope, first[0], second[0] = (
            Bounded(side * value, error) for value, error in (slope, first[0], second[0])
        )
        rises, pairs = first[0].value < second[0].value, list(zip(first, second, strict=True))
        lower = _Tail(kit, slope, *(_where(rises, a, b) for a, b in pairs))
        upper = _Tail(kit, slope, *(_where(rises, b, a) for a, b in pairs))
        rests = enumerate(_of_rest(kit, lower, upper))
        return (plus(upper.with_bell(bell, order), rest) for order, rest in rests)


def _completed(quadratic: sp.Expr) -> sp.Expr:
    """A polynomial in the field as a square plus a constant, whose terms then do not cancel."""
    slope = sp.expand(quadratic.diff(FIELD))
    bend = sp.cancel(slope.diff(FIELD))
    moving = sp.factor(slope) ** 2 / (2 * bend) if bend != 0 else sp.factor(slope) * FIELD
    return moving + sp.factor((quadratic - moving).xreplace({FIELD: 0}))


class _Cumulants(list):
    """Those of the first orders, and an iterator over the `further` ones."""

    def __init__(self, further: Iterator[Bounded]) -> None:
        self.further = further


@cache
def _of_log_phi(order: int) -> sp.Expr:
    """A derivative of log Φ(u) by u, in the ratio φ/Φ and its excess over −u."""
    if order == 1:
        return _RATIO
    lower, change = _of_log_phi(order - 1), -_RATIO * _EXCESS
    return lower._eval_derivative(_RATIO) * change + lower._eval_derivative(_EXCESS) * (1 + change)


@cache
def _along_line(order: int) -> Kernel:
    return Kernel([_SLOPE, _RATIO, _EXCESS], [_SLOPE**order * _of_log_phi(order)], inexact=3)


class _Tail:
    """Φ at an end that moves with a slope.

    `joint` has the bell's logarithm less end²/2, and the derivative of that.
    """

    def __init__(self, kit: Kit, slope: Bounded, end: Bounded, *joint: Bounded) -> None:
        self.kit, self.slope, self.end, self.joint = kit, slope, end, joint
        mills = _MILLS.on(kit, bounds=True)(*end)
        self.ratio, self.excess = Bounded(*mills[::2]), Bounded(*mills[1::2])

    def alone(self, order: int) -> Bounded:
        """A derivative of log Φ."""
        if not order:
            return applied(_LOG_PHI, self.kit, (), [self.end])
        return applied(_along_line(order), self.kit, (), (self.slope, self.ratio, self.excess))

    def with_bell(self, bell: Sequence[Bounded], order: int) -> Bounded:
        """A derivative of log Φ plus that of the bell's logarithm, which has three."""
        if order > 1:
            return plus(bell[2], self.alone(2)) if order == 2 else self.alone(order)
        below = np.asarray(self.end.value < 0, bool)
        if order:
            rate = _where(below, self.excess, self.ratio)
            scaled = applied(_along_line(1), self.kit, (), (self.slope, rate, rate))
        else:
            scaled = applied(_LOG_SCALED, self.kit, (), [self.end])
        return plus(_where(below, self.joint[order], bell[order]), scaled)


def _of_rest(kit: Kit, lower: _Tail, upper: _Tail) -> Iterator[Bounded]:
    """log(1 − Φ(lower)/Φ(upper)), and its derivatives in turn."""
    log_ratio = plus(lower.alone(0), _negative(upper.alone(0)))
    yield (log_rest := applied(_LOG_REST, kit, (), [log_ratio]))
    ratios, moments = [plus(log_ratio, _negative(log_rest))], []
    for order in count(1):
        ratios.append(plus(lower.alone(order), _negative(upper.alone(order))))
        moments.append(_negative(applied(weighted_moment(order), kit, (), ratios)))
        yield applied(from_moments(order), kit, (), moments)


def _where(condition: np.ndarray, first: Bounded, second: Bounded) -> Bounded:
    return Bounded(*(np.where(condition, a, b) for a, b in zip(first, second, strict=True)))


def _negative(number: Bounded) -> Bounded:
    return Bounded(-number.value, number.error)

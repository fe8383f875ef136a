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
from hdsym.symbolic.special import Phi, phi

_U, _SLOPE, _RATIO, _EXCESS = sp.symbols("<u> <slope> <ratio> <excess>", real=True)
_LOG_PHI = Kernel([_U], [sp.log(Phi(_U))], inexact=1)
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
        bell = exponent + sp.log(factor), exponent.diff(FIELD), exponent.diff(FIELD).diff(FIELD)
        self.kernel = Kernel(arguments, [*bell, ends[0].diff(FIELD), *ends])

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
        bell, normal = parts[:3], (_tail if len(parts) == 5 else _window)(kit, *parts[3:])
        yield from (plus(own, next(normal)) for own in bell)
        yield from normal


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


def _tail(kit: Kit, slope: Bounded, end: Bounded) -> Iterator[Bounded]:
    """log Φ(end), and its derivatives in turn."""
    yield applied(_LOG_PHI, kit, (), [end])
    mills = _MILLS.on(kit, bounds=True)(*end)
    for order in count(1):
        yield applied(_along_line(order), kit, (), (slope, mills[::2], mills[1::2]))


def _window(kit: Kit, slope: Bounded, first: Bounded, second: Bounded) -> Iterator[Bounded]:
    """log |Φ(first) − Φ(second)|, and its derivatives in turn.

    The window is mirrored into the lower half, where it is Φ(upper) · (1 − Φ(lower)/Φ(upper)).
    """
    side = np.where(first.value + second.value > 0, -1, 1)
    a, b = side * first.value, side * second.value
    lower = Bounded(np.where(a < b, a, b), np.where(a < b, first.error, second.error))
    upper = Bounded(np.where(a < b, b, a), np.where(a < b, second.error, first.error))
    slope = Bounded(side * slope.value, slope.error)
    pairs = zip(_tail(kit, slope, lower), _tail(kit, slope, upper), strict=True)
    below, above = next(pairs)
    log_ratio = plus(below, _negative(above))
    log_rest = applied(_LOG_REST, kit, (), [log_ratio])
    yield plus(above, log_rest)
    ratios, moments = [plus(log_ratio, _negative(log_rest))], []
    for order, (below, above) in enumerate(pairs, 1):
        ratios.append(plus(below, _negative(above)))
        moments.append(_negative(applied(weighted_moment(order), kit, (), ratios)))
        yield plus(above, applied(from_moments(order), kit, (), moments))


def _negative(number: Bounded) -> Bounded:
    return Bounded(-number.value, number.error)

"""The numbers of cumulants. An integral is a sum of shares, each with cumulants of its own.

A share is an atom, one exponential of a closed form, or a density that needs quadrature. The shares
are joined about their common mean, so a narrow measure far from 0 keeps the digits of its variance.
Every number comes with a bound on its error, in units of `kit.eps`, and all are flat arrays.
"""

from collections import deque
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np
import sympy as sp

from hdsym.averages.derivative import derivative
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import Kit
from hdsym.symbolic.calculus import collect

FIELD = sp.Symbol("<field>", real=True)
_REMEMBERED = 16  # arguments: a kernel asks for several orders at each, and beside each parameter


class Bounded(NamedTuple):
    value: Any
    error: Any


class Share(Protocol):
    def extended(self, kit: Kit, numbers: Sequence, known: list, order: int) -> list[Bounded]:
        """The logarithm of the share and its derivatives by the field, at least up to `order`.

        `known` is what the last call with these numbers gave.
        """


def applied(kernel: Kernel, kit: Kit, exact: Sequence, inexact: Sequence = ()) -> Bounded:
    """The one output of a kernel, whose last arguments have errors."""
    values, errors = ([pair[i] for pair in inexact] for i in (0, 1))
    return Bounded(*kernel.on(kit, bounds=True)(*exact, *values, *errors))


@cache
def from_moments(order: int) -> Kernel:
    """A cumulant, in the moments from the first up to its own order."""
    m = sp.symbols(f"<moment>1:{order + 1}", real=True)
    lower = (
        sp.binomial(order - 1, j - 1) * from_moments(j).outputs[0] * m[order - j - 1]
        for j in range(1, order)
    )
    return Kernel(m, [m[-1] - sp.Add(*lower)], inexact=order)


@cache
def weighted_moment(order: int) -> Kernel:
    """A moment in the cumulants up to its order, times a mass that is given by its logarithm."""
    log_mass, *cumulants = symbols = sp.symbols(f"<cumulant>:{order + 1}", real=True)
    moment = sp.Add(*(sp.bell(order, k, cumulants) for k in range(1, order + 1))) if order else 1
    return Kernel(symbols, [sp.exp(log_mass) * moment], inexact=order + 1)


def ratio(kit: Kit, top: Bounded, bottom: Bounded) -> Bounded:
    value = kit.div(top.value, bottom.value)
    return Bounded(value, kit.div(top.error + abs(value) * bottom.error, bottom.value) + abs(value))


def plus(first: Bounded, second: Bounded) -> Bounded:
    value = first.value + second.value
    return Bounded(value, first.error + second.error + abs(value))


class ClosedShare:
    """exp(exponent) · rest, as formulas in the `arguments`, of which `FIELD` is the first."""

    def __init__(self, arguments: Sequence[sp.Symbol], exponent: sp.Expr, rest: sp.Expr) -> None:
        self.arguments, self.exponent = arguments, exponent
        self.slopes = [rest]
        self.kernels = [Kernel(arguments, [sp.log(sp.exp(exponent) * rest)])]

    def _kernel(self, order: int) -> Kernel:
        """The exponent's derivative, and the rest's over the rest. A whole cumulant is too long."""
        while (k := len(self.kernels)) <= order:
            self.slopes.append(collect(derivative(self.slopes[-1], FIELD)))
            outputs = self.exponent.diff(FIELD, k), self.slopes[k] / self.slopes[0]
            self.kernels.append(Kernel(self.arguments, outputs))
        return self.kernels[order]

    def extended(self, kit: Kit, numbers: Sequence, known: list, order: int) -> list[Bounded]:
        zero = kit.number(np.zeros(len(numbers[0])))  # a constant output is one number
        if not (found := known):
            value, error = applied(self.kernels[0], kit, numbers)
            found = [_Step(zero + value, zero + error, None)]
        for k in range(len(found), order + 1):
            outputs = [zero + v for v in self._kernel(k).on(kit, bounds=True)(*numbers)]
            moments = [*(step.moment for step in found[1:]), Bounded(*outputs[1::2])]
            total = plus(Bounded(*outputs[::2]), applied(from_moments(k), kit, (), moments))
            found = [*found, _Step(*total, moments[-1])]
        return found


class _Step(NamedTuple):
    """A cumulant, with the moment that the later ones need."""

    value: Any
    error: Any
    moment: Bounded | None


class Total:
    """The logarithm of a sum of shares, and its derivatives by the field."""

    def __init__(self, shares: Sequence[Share]) -> None:
        self.shares = shares
        self.recent: deque[_Mixture] = deque(maxlen=_REMEMBERED)

    def cumulant(self, kit: Kit, numbers: Sequence, order: int) -> Bounded:
        """At numbers or arrays, which broadcast."""
        kit = kit.array
        arrays = np.broadcast_arrays(*(np.asarray(number, kit.dtype) for number in numbers))
        flat, shape = [array.flatten() for array in arrays], arrays[0].shape
        same = (m for m in self.recent if m.kit is kit and all(map(_are_same, m.numbers, flat)))
        if (mixture := next(same, None)) is None:
            self.recent.appendleft(mixture := _Mixture(self.shares, kit, flat))
        with np.errstate(all="ignore"):
            columns = mixture.cumulant(order)[:2]
        return Bounded(*(column.reshape(shape) if shape else column.item() for column in columns))


def _are_same(first: np.ndarray, second: np.ndarray) -> bool:
    return np.array_equal(first, second, equal_nan=first.dtype != object)


class _Mixture:
    """Some shares at some numbers. It keeps what the higher orders need of the lower ones."""

    def __init__(self, shares: Sequence[Share], kit: Kit, numbers: list[np.ndarray]) -> None:
        self.shares, self.kit, self.numbers = shares, kit, numbers
        self.known: list[list] = [[] for _ in shares]
        self.columns: list[Bounded] = []  # the shares' own cumulants, as arrays [share, point]
        self.sums: list[Bounded] = []  # of their masses, and of their moments about `centre`

    def _of_each(self, order: int) -> list[Bounded]:
        self.known = [
            own if len(own) > order else share.extended(self.kit, self.numbers, own, order)
            for share, own in zip(self.shares, self.known, strict=True)
        ]
        return [own[order] for own in self.known]

    def _add_order(self, order: int) -> None:
        kit, each = self.kit, self._of_each(order)
        values, errors = (np.array([own[i] for own in each]) for i in (0, 1))
        if order == 0:
            self.largest = values.argmax(axis=0), np.arange(values.shape[1])
            self.top = Bounded(values[self.largest], errors[self.largest])
            values, errors = values - self.top.value, errors + self.top.error
            errors[self.largest] = 0 * self.top.error  # an error that all shares have cancels
            self.is_empty = kit.exp(values) == 0  # such a share may have no moments
        if order == 1:  # any centre near the mean will do, so this one counts as exact
            self.centre = values[self.largest]
            values = values - self.centre
        self.columns.append(Bounded(values, errors))
        terms = applied(weighted_moment(order), kit, (), self.columns)
        values, errors = (np.where(self.is_empty, 0, column) for column in terms)
        self.sums.append(
            Bounded(values.sum(axis=0), (errors + abs(values) * len(each)).sum(axis=0))
        )

    def cumulant(self, order: int) -> Bounded:
        if len(self.shares) == 1:
            return self._of_each(order)[0]
        while len(self.sums) <= order:
            self._add_order(len(self.sums))
        kit, (mass, *sums) = self.kit, self.sums[: order + 1]
        if not order:
            return plus(self.top, Bounded(kit.log(mass.value), mass.error / mass.value))
        central = applied(from_moments(order), kit, (), [ratio(kit, each, mass) for each in sums])
        return plus(central, Bounded(self.centre, 0)) if order == 1 else central

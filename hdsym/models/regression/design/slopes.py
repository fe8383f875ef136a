"""How the averages, and then the solution of (17)-(18), move with the coordinates of a search."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import mul, truediv
from typing import Any, NamedTuple

from hdsym.errors import InvalidInput
from hdsym.models.regression.design.parameters import Family
from hdsym.models.regression.mean_field import Chained
from hdsym.models.regression.sides import Averages, Mean, Names, Side
from hdsym.solvers.positive import Step, moves


class Varied(NamedTuple):
    """One side's two averages, and their derivatives by the coordinates that act on that side.

    `slopes(q, λ, averages)` maps each such coordinate to a pair of derivatives.
    """

    means: Averages
    slopes: Callable[[Any, Any, Sequence[Mean]], dict] = lambda *_: {}


def by_formula(
    side: Side, names: Names, family: Family, values: Sequence, rates: Sequence
) -> Varied | None:
    """By the chain rule from the coordinates to the symbols' `values`, and on to the form's slots.

    Kernels give derivatives by logarithms, so it is None where a symbol or a slot is 0.
    """
    if side.method != "formula" or not all(values[i] for i in family.own):
        return None
    count, table = len(family.slots), family.kernel.on(side.ar.kit, tuple(family.own))(*values)
    if not all(table[:count]):
        return None
    chain = [  # a coordinate, a slot, and the derivative of the slot's logarithm by the coordinate
        (i, slot, table[count * (k + 1) + slot] / table[slot] * rates[i] / values[i])
        for k, i in enumerate(family.own)
        for slot in range(count)
        if table[count * (k + 1) + slot]
    ]

    def slopes(q: Any, step: Any, means: Sequence[Mean]) -> dict:
        first, second = means[0].by_parameters, means[1].by_parameters
        totals: dict = {}
        for i, slot, factor in chain:
            a, b = totals.get(i, (0, 0))
            totals[i] = a + factor * first[slot], b + factor * second[slot]
        return totals

    return Varied(side.at(names, by=family.slots), slopes)


def by_differences(
    means: Averages, moved: Callable[[int, Any], Averages], own: Sequence[int], spacing: Any
) -> Varied:
    """By central differences, or one-sided ones at the edge of what the function allows.

    `moved(i, shift)` gives the averages with coordinate i shifted.
    """

    def slopes(q: Any, step: Any, centre: Sequence[Mean]) -> dict:
        quotients = {}
        for i in own:
            ends = []
            for shift in spacing, -spacing:
                with suppress(InvalidInput):
                    ends.append((shift, moved(i, shift)(q, step)))
            (s, at_s), (t, at_t) = [*ends, (0, centre), (0, centre)][:2]
            quotients[i] = [(a.value - b.value) / (s - t) for a, b in zip(at_s, at_t, strict=True)]
        return quotients

    return Varied(means, slopes)


def tangents_at(
    step: Step[Chained], noise: Varied, signal: Varied, count: int
) -> tuple[list, list]:
    """For each coordinate, the slopes of log q_d and log λ_σ, and the direct one of log q_s."""
    (q_d, sigma), chained = step.point, step.equations
    by_noise = noise.slopes(chained.q_s, sigma * chained.kept, chained.noise)
    by_signal = signal.slopes(q_d, sigma, chained.signal)
    rest, lost = chained.noise
    means, responses = (chained.q_s, chained.kept, rest.value, lost.value), chained.responses()
    tangents, direct = [], []
    for i in range(count):
        rates = list(map(truediv, (*by_signal.get(i, (0, 0)), *by_noise.get(i, (0, 0))), means))
        tangents.append(moves(chained.jacobian, [sum(map(mul, row, rates)) for row in responses]))
        direct.append(rates[0])
    return tangents, direct

"""log q_s as a function of the free parameters of an estimator, with its slopes.

The slopes come from (17)-(18) by implicit differentiation, and so do the starts of Newton's method.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from operator import mul, truediv
from typing import Any, NamedTuple

from hdsym.errors import AccuracyError, InvalidInput, NoSolution
from hdsym.models.regression.budget import Budget
from hdsym.models.regression.design.parameters import Family, Tunable
from hdsym.models.regression.mean_field import CLOSE, Chained, Setting, System, no_penalty
from hdsym.models.regression.search import Search
from hdsym.models.regression.sides import Side
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.solvers.descent import Outcome, Point, slack
from hdsym.solvers.positive import damping, moves

_NAMES = ("rest", "lost"), ("error", "kept")  # of the noise's side and of the signal's
_WORK = 400_000  # a few evaluations each: room for five parameters with formulas, or two without
_TOO_LONG = "The search for the least error is too long. Narrow it with over=, or fix a parameter."
_MAX_STEPS, _WILD_STEPS = 40, 8  # of Newton's method: a fair start has no long ones after 8
_ROUNDING_SHOWS = 1e-9  # a step this small that fails to halve has met the rounding
_VANISHED = 1e-40  # an error this far below every scale of the laws is on its way to 0


class Unbeatable(Exception):
    """Its argument is a point of exact recovery, or one on the way there."""


class State(NamedTuple):
    """log q_d and log λ_σ, and the derivatives of both by each coordinate."""

    log_q: Any
    log_step: Any
    tangents: Sequence


class Objective:
    def __init__(
        self,
        setting: Setting,
        families: Sequence[Family],
        tunables: Sequence[Tunable],
        ar: Arithmetic,
    ) -> None:
        self.setting, self.families, self.tunables, self.ar = setting, families, tunables, ar
        self.laws = [law.bind(ar) for law in (setting.noise, setting.signal) if law]
        self.rounding = 2 * ar.tolerance
        self.spacing = ar.tolerance**0.37  # of differences, where there are no formulas
        self.differenced, self.digits = False, ar.kit.digits
        self.start = [tunable.start() for tunable in tunables]
        self.thinnest = 1.0  # the lesser of ⟨ŝ′⟩ and λ⟨M″⟩, at the last point
        self.shaky = False  # whether rounding has ever stalled Newton's method
        self.finer: Objective | None = None
        self.tried: list[tuple] = []
        self.budget = Budget(_WORK, _TOO_LONG)
        self.noisy = self.laws[0].size() > 0
        self.floor = -math.inf
        if self.laws[0].atoms or (
            len(self.laws) > 1 and len(self.laws[1].atoms) == len(self.laws[1].components) == 1
        ):
            sizes = [
                s
                for law in self.laws
                for c in law.components
                for s in (c.blur, law.size(), c.density and c.scale**2)
                if s
            ]
            # A parameter that must meet an atom of the signal does so to rounding only.
            atoms = [c.location**2 for law in self.laws[1:] for c in law.atoms if not c.sampled]
            least = _VANISHED * min(sizes, default=1)
            self.floor = ar.kit.log(max(least, 1e-26 * max([0, *atoms])))

    def seeds(self) -> list[list]:
        """A parameter of either sign may be a shift, with a minimum at each mode of its law."""
        seeds: list[set] = [set() for _ in self.tunables]
        for family, law in zip(self.families, self.laws, strict=False):
            for i in family.own:
                if self.tunables[i].lower < 0 < self.tunables[i].upper:
                    modes = [float(c.location) for c in law.components[:20] if not c.sampled]
                    spread = [self.tunables[i].size * k / 2 for k in range(1, 5)]
                    places = (side * value for value in modes + spread for side in (-1, 1))
                    seeds[i] |= {self.tunables[i].place(value) for value in places} - {None}
        return [[self.ar.kit.number(t + 1e-7) for t in sorted(places)] for places in seeds]

    def values(self, at: Iterable) -> list:
        return [tunable.at(self.ar.kit, t)[0] for tunable, t in zip(self.tunables, at, strict=True)]

    def setting_at(self, values: Sequence) -> Setting:
        alpha, noise, signal, _, penalty, method = self.setting
        loss, *others = (family.at(self.ar.kit, values) for family in self.families)
        return Setting(alpha, noise, signal, loss, penalty and others[0], method)

    def __call__(self, at: tuple, near: Point | None, weights: tuple, eager: bool) -> Point:
        try:
            system, averages = self._system(at)
            self.tried.append(at)
            if self.ar.kit.lazy:  # more digits only refine what was found
                self.budget.spend(system.cost)
            for start in self._starts(system, at, near, eager):
                if point := self._from(start, system, averages, at, weights):
                    if point.value < self.floor:
                        raise Unbeatable(self._vanishing(point))
                    return point
        except (InvalidInput, NoSolution, AccuracyError) as error:
            self.budget.spend(1)
            return Point(at, math.inf, state=error)
        except OverflowError:
            pass
        lost = "The equations lose their digits there. Bound the parameters with over=."
        return Point(at, math.inf, state=AccuracyError(lost))

    def _vanishing(self, point: Point) -> Point:
        """Name the limits: those of the coordinates that have gone far, or else the steepest."""
        at, slopes = point.at, [abs(slope) for slope in point.slopes]
        moves = [t - start for t, start in zip(at, self.start, strict=True)]
        sides = [int(math.copysign(1, move)) * (abs(move) > 12) for move in moves]
        if not any(sides) and max(slopes) < 1e8:  # else the error has a zero within reach
            steepness = slopes if max(slopes) > 0.5 else list(map(abs, moves))
            i = steepness.index(max(steepness))
            sides[i] = 1 if (-point.slopes[i] if steepness is slopes else moves[i]) > 0 else -1
        outcomes = tuple(
            Outcome(0, 4 / slope, t) if slope > 1e8 else _loose(t, side)
            for t, side, slope in zip(at, sides, slopes, strict=True)
        )
        return point._replace(value=-math.inf, outcomes=outcomes)

    def _system(self, at: tuple) -> tuple[System, list]:
        places = [tunable.at(self.ar.kit, t) for tunable, t in zip(self.tunables, at, strict=True)]
        values, rates = zip(*places, strict=True)
        system = System(self.setting_at(values), self.ar, self.laws)
        sides = range(len(self.families))
        return system, [self._averages(i, system, at, values, rates) for i in sides]

    def _starts(self, system: System, at: tuple, near: Point | None, eager: bool) -> Iterator:
        """Starts for Newton's method, the cheapest first, and whether each deserves more digits."""
        if near:
            log_q, log_step, tangents = near.state
            for t, old, (d_q, d_l) in zip(at, near.at, tangents, strict=True):
                log_q, log_step = log_q + d_q * (t - old), log_step + d_l * (t - old)
            yield log_q, log_step, False
        size = math.inf
        with suppress(ZeroDivisionError, OverflowError, ValueError):
            rough = system if self.ar.kit.lazy else System(system.setting, self.ar.at(None))
            q_d, step, size = rough.newton(*rough.start(), 25)
        if size < CLOSE:
            yield math.log(q_d), math.log(step), eager
        if eager and system.method == "formula":  # integrals to more digits are too dear to guess
            if near:
                yield log_q, log_step, True
            yield *(math.log(max(value, 1e-300)) for value in system.start()), True
        if eager:
            found = Search(system.setting, self.ar.at(None)).run()
            if found.recovered:
                raise Unbeatable(Point(at, -math.inf, outcomes=tuple(_loose(t) for t in at)))
            yield found.log_q + found.tilt * found.log_step, found.log_step, True

    def _doubtful(self, system: System, point: Point) -> bool:
        """Whether formulas might cancel: far from their likely sizes, parameters make slivers."""
        far = any(abs(t - start) > 5 for t, start in zip(point.at, self.start, strict=True))
        far = far or self.thinnest < 1e-3 or self.shaky
        return far and "formula" in (system.noise.method, system.method)

    def _from(
        self, start: tuple, system: System, averages: list, at: tuple, weights: tuple
    ) -> Point | None:
        """The point from a start, at the precision that it needs."""
        ar, kit, (*logs, trusted), point = self.ar, self.ar.kit, start, None
        with suppress(ZeroDivisionError, OverflowError, ValueError):
            point = self._solve(system, averages, at, weights, *map(kit.number, logs))
            if point and self._doubtful(system, point):
                logs, trusted = point.state[:2], True
                slip = sum(system.linearised(*map(kit.exp, logs)).errors)
                if not slip < max(ar.goal / 2, slack(point.slopes, weights) / 1000):
                    point = None
        if point or not trusted or kit.digits > self.digits + 30:
            return point
        if self.finer is None:
            finer = ar.at(2 * kit.digits + 25, ar.tolerance)
            self.finer = Objective(self.setting, self.families, self.tunables, finer)
            self.finer.digits = self.digits
        exact = tuple(map(self.finer.ar.kit.number, at))
        again = *logs, system.method == "formula"
        point = self.finer._from(again, *self.finer._system(exact), exact, weights)
        return point and _converted(point, kit.number)._replace(at=at)

    def _averages(
        self, which: int, system: System, at: tuple, values: Sequence, rates: Sequence
    ) -> tuple:
        """One side's averages as a function of q and λ, and their slopes from its results."""
        kit, family, names = self.ar.kit, self.families[which], _NAMES[which]
        side = system.signal if which else system.noise
        if not family.own:
            return side.at(names), lambda *_: {}
        if side.method == "formula" and all(values[i] for i in family.own):
            count, table = len(family.slots), family.kernel.on(kit, tuple(family.own))(*values)
            if all(table[:count]):
                chain = [
                    (
                        i,
                        6 + 2 * slot,
                        table[count * (k + 1) + slot] / table[slot] * rates[i] / values[i],
                    )
                    for k, i in enumerate(family.own)
                    for slot in range(count)
                    if table[count * (k + 1) + slot]
                ]

                def by_formula(q: Any, step: Any, row: tuple) -> dict:
                    slopes: dict = {}
                    for i, j, factor in chain:
                        a, b = slopes.get(i, (0, 0))
                        slopes[i] = a + factor * row[j], b + factor * row[j + 1]
                    return slopes

                return side.at(names, by=family.slots), by_formula

        def moved(i: int, shift: Any, q: Any, step: Any) -> tuple:
            f = family.at(kit, self.values([*at[:i], at[i] + shift, *at[i + 1 :]]))
            return Side(side.law, f.bind(self.ar), self.setting.method).at(names)(q, step)

        def by_differences(q: Any, step: Any, row: tuple) -> dict:
            slopes, h, self.differenced = {}, self.spacing, True
            for i in family.own:
                ends = []
                for shift in h, -h:
                    with suppress(InvalidInput):
                        ends.append((shift, moved(i, shift, q, step)))
                (s, a), (t, b) = [*ends, (0, row), (0, row)][:2]
                slopes[i] = [(a[j] - b[j]) / (s - t) for j in (0, 1)]
            return slopes

        return side.at(names), by_differences

    def _solve(
        self, system: System, averages: list, at: tuple, weights: tuple, log_q: Any, log_step: Any
    ) -> Point | None:
        """Newton's method, as far as the slopes need it."""
        kit, previous = self.ar.kit, math.inf
        rows: list = [None, None]  # for each side, its q, its λ and its averages

        def noise(q: Any, step: Any) -> tuple:
            rows[0] = q, step, averages[0][0](q, step)
            return rows[0][2]

        # Slopes are worth computing only this near. Integrals make them dear.
        near = 1e-2 if system.method == "formula" else 1e-6 if kit.lazy else self.rounding**0.5
        for turn in range(_MAX_STEPS):
            q_d, step = kit.exp(log_q), kit.exp(log_step)
            signal = (averages[1][0] if system.signal else no_penalty)(q_d, step)
            rows[1] = q_d, step, signal
            chained = system.chained(q_d, step, signal, noise)
            self.thinnest = min(chained.kept, rows[0][2][1])
            move_q, move_step = moves(chained.jacobian, chained.residuals)
            size = abs(move_q) + abs(move_step)
            if not size < math.inf or (turn > _WILD_STEPS and size > 0.5):
                return None
            share = damping(size)
            log_q, log_step = log_q + move_q * share, log_step + move_step * share
            stuck, previous = previous / 2 < size < _ROUNDING_SHOWS, size
            self.shaky |= bool(stuck and size > 10 * self.rounding)
            if size > near and not stuck:
                continue
            by_q, by_step = signal[2] / chained.q_s, signal[4] / chained.q_s  # of log q_s
            tangents, direct = _tangents(chained, averages, rows, len(at))
            slopes = [
                d + by_q * t[0] + by_step * t[1] for d, t in zip(direct, tangents, strict=True)
            ]
            if stuck or size <= max(self.rounding, slack(slopes, weights) / 3):
                value = kit.log(chained.q_s) + by_q * move_q + by_step * move_step
                state, steep = State(log_q, log_step, tangents), abs(by_q) + abs(by_step)
                blur = (
                    self.rounding / self.spacing / 10 + 5 * self.spacing**2
                    if self.differenced
                    else self.rounding
                ) + size * min(1, steep)
                return Point(
                    at, value, steep * size * (1 if stuck else 2 * size), slopes, blur, state
                )
        return None


def _tangents(chained: Chained, averages: list, rows: list, count: int) -> tuple[list, list]:
    """For each coordinate, the slopes of log q_d and log λ_σ, and the direct one of log q_s."""
    by_noise = averages[0][1](*rows[0])
    by_signal = averages[1][1](*rows[1]) if len(averages) > 1 else {}
    means, responses = (chained.q_s, chained.kept, *rows[0][2][:2]), chained.responses()
    tangents, direct = [], []
    for i in range(count):
        rates = list(map(truediv, (*by_signal.get(i, (0, 0)), *by_noise.get(i, (0, 0))), means))
        tangents.append(moves(chained.jacobian, [sum(map(mul, row, rates)) for row in responses]))
        direct.append(rates[0])
    return tangents, direct


def _loose(t: Any, side: int = 0) -> Outcome:
    return Outcome(side, math.inf, t)


def _converted(point: Point, number: Any) -> Point:
    """A point in other numbers."""
    _, value, error, slopes, blur, (log_q, log_step, tangents), _ = point
    state = State(number(log_q), number(log_step), [tuple(map(number, t)) for t in tangents])
    return Point((), value, number(error), list(map(number, slopes)), number(blur), state)

"""log q_s as a function of the free parameters of an estimator, with its slopes.

The slopes come from (17)-(18) by implicit differentiation, and so do the starts of Newton's method.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from hdsym.errors import AccuracyError, InvalidInput, NoSolution
from hdsym.models.regression.budget import Budget
from hdsym.models.regression.design.parameters import Family, Knob
from hdsym.models.regression.mean_field import Setting, System
from hdsym.models.regression.search import Search
from hdsym.models.regression.sides import Side
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.solvers.descent import Outcome, Point, slack

_NAMES = ("rest", "lost"), ("error", "kept")  # of the noise's side and of the signal's
_WORK = 400_000  # a few evaluations each: room for five parameters with formulas, or two without
_TOO_LONG = "The search for the least error is too long. Narrow it with over=, or fix a parameter."
_VANISHED = 1e-40  # an error this far below every scale of the laws is on its way to 0


class Unbeatable(Exception):
    """Its argument is a point of exact recovery, or one on the way there."""


class State(NamedTuple):
    """log q_d and log λ_σ, and the derivatives of both by each coordinate."""

    log_q: Any
    log_step: Any
    tangents: Sequence


class Landscape:
    def __init__(
        self, setting: Setting, families: Sequence[Family], knobs: Sequence[Knob], ar: Arithmetic
    ) -> None:
        self.setting, self.families, self.knobs, self.ar = setting, families, knobs, ar
        self.laws = [law.bind(ar) for law in (setting.noise, setting.signal) if law]
        self.rounding = 2 * ar.tolerance
        self.spacing = ar.tolerance**0.37  # of differences, where there are no formulas
        self.differenced, self.digits = False, ar.kit.digits
        self.start = [knob.start() for knob in knobs]
        self.thinnest = 1.0  # the lesser of ⟨ŝ′⟩ and λ⟨M″⟩, at the last point
        self.shaky = False  # whether rounding has ever stalled Newton's method
        self.finer: Landscape | None = None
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
        seeds: list[set] = [set() for _ in self.knobs]
        for family, law in zip(self.families, self.laws, strict=False):
            for i in family.own:
                if self.knobs[i].lower < 0 < self.knobs[i].upper:
                    modes = [float(c.location) for c in law.components[:20] if not c.sampled]
                    spread = [self.knobs[i].size * k / 2 for k in range(1, 5)]
                    places = (side * value for value in modes + spread for side in (-1, 1))
                    seeds[i] |= {self.knobs[i].place(value) for value in places} - {None}
        return [[self.ar.kit.number(t + 1e-7) for t in sorted(places)] for places in seeds]

    def values(self, at: Iterable) -> list:
        return [knob.at(self.ar.kit, t)[0] for knob, t in zip(self.knobs, at, strict=True)]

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
        places = [knob.at(self.ar.kit, t) for knob, t in zip(self.knobs, at, strict=True)]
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
        if size < 1e-4:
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
            self.finer = Landscape(self.setting, self.families, self.knobs, finer)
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
            return rows[0][2][:6]

        for turn in range(40):
            q_d, step = kit.exp(log_q), kit.exp(log_step)
            signal = averages[1][0](q_d, step) if system.signal else (q_d, 1, q_d, 0, 0, 0)
            rows[1] = q_d, step, signal
            f, g, f_q, f_l, g_q, g_l, (e, a, d_q, d_l, b_q, b_l) = system._chain(
                q_d, step, signal[:6], noise
            )
            r, b = rows[0][2][:2]
            self.thinnest = min(a, b)
            inverse = 1 / (f_q * g_l - f_l * g_q)
            move_q, move_l = (f_l * g - g_l * f) * inverse, (g_q * f - f_q * g) * inverse
            size = abs(move_q) + abs(move_l)
            if not size < math.inf or (turn > 8 and size > 0.5):
                return None
            damping = 1 / (1 + size * size / (16 + 3 * size))
            log_q, log_step = log_q + move_q * damping, log_step + move_l * damping
            stuck, previous = previous / 2 < size < 1e-9, size
            self.shaky |= bool(stuck and size > 10 * self.rounding)
            if (
                size
                > (1e-2 if system.method == "formula" else 1e-6 if kit.lazy else self.rounding**0.5)
                and not stuck
            ):
                continue
            by_noise, by_signal = [
                side[1](*row) for side, row in zip(averages, rows, strict=False)
            ] + [{}] * (not system.signal)
            e_q, e_l, slopes, tangents = signal[2] / e, signal[4] / e, [], []
            for i in range(len(at)):
                (r_t, b_t), (e_t, a_t) = by_noise.get(i, (0, 0)), by_signal.get(i, (0, 0))
                e_t, a_t, b_t = e_t / e, a_t / a, b_t / b
                f_t = d_q * e_t + d_l * a_t + r_t / r - 2 * b_t
                g_t = a_t - b_q * e_t - b_l * a_t - b_t
                tangents.append(
                    ((f_l * g_t - g_l * f_t) * inverse, (g_q * f_t - f_q * g_t) * inverse)
                )
                slopes.append(e_t + e_q * tangents[i][0] + e_l * tangents[i][1])
            if stuck or size <= max(self.rounding, slack(slopes, weights) / 3):
                value = kit.log(e) + e_q * move_q + e_l * move_l
                state, steep = State(log_q, log_step, tangents), abs(e_q) + abs(e_l)
                blur = (
                    self.rounding / self.spacing / 10 + 5 * self.spacing**2
                    if self.differenced
                    else self.rounding
                ) + size * min(1, steep)
                return Point(
                    at, value, steep * size * (1 if stuck else 2 * size), slopes, blur, state
                )
        return None


def _loose(t: Any, side: int = 0) -> Outcome:
    return Outcome(side, math.inf, t)


def _converted(point: Point, number: Any) -> Point:
    """A point in other numbers."""
    _, value, error, slopes, blur, (log_q, log_step, tangents), _ = point
    state = State(number(log_q), number(log_step), [tuple(map(number, t)) for t in tangents])
    return Point((), value, number(error), list(map(number, slopes)), number(blur), state)

"""The fixed points m = 2 F′(snr·m) of the spiked model, as a curve.

With t = snr·m the curve is explicit: m = 2 F′(t), and snr = t/m. It is traced in log(v t), v being
the variance. Its level is log(v² snr), which is 0 where m = 0 loses its stability.
"""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.errors import AccuracyError, NoClosedForm
from hdsym.laws.bound import BoundLaw
from hdsym.laws.entropy import by_formula, spread
from hdsym.laws.expectation import expectation
from hdsym.laws.law import Law
from hdsym.models.channel.scalar import Gain, free_energy, gain, heaviest_tail, power
from hdsym.models.spiked import statement
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import Value
from hdsym.solvers import branches
from hdsym.solvers.branches import Fold, Point, Root, Start, Trace, Unresolved, least
from hdsym.symbolic.special import x

SEARCHED = "the curve of fixed points, by adaptive steps, for a jump wider than 1e-11 in snr"
_LINEAR = 1e-7  # t × reach², below which the curve follows its leading terms
# x − E[x|y] is (E[z|y] − z)/√t, so m′ ≤ 48/t², and no fold lies beyond this t E x².
_LAST_FOLD = 50
_EXTRA_DIGITS = 25  # to tell a mean, or the distance to the threshold, from 0
# At the start of the curve, the limit needs a fourth moment and the slope a sixth.
_TAIL_FOR_LIMIT, _TAIL_FOR_SLOPE = 4, 6
_NEAR_THRESHOLD = 0.1  # a level below this loses digits in floats, as the logarithm of nearly 1
_ONSET_ERROR = 1e-3  # of those leading terms, as a share
_CLEAR = 100  # a factor that puts one thing plainly below another
_GAIN_BOUND = 1e3  # times t·reach², bounds what the posterior mean gains over the linear one
_OVERLAP = 0.1  # of a bracket beyond the trace with the trace, so that a root on its end is inside
_TIE_GUESS = 0.2  # the potentials tend to tie at this share of the way up from the lower fold


class State(NamedTuple):
    """A fixed point. The overlap and the scalar MMSE come with their errors."""

    overlap: tuple
    mmse: tuple
    stable: bool
    place: Any  # on the curve


class Moments(NamedTuple):
    mean: Any
    variance: Any
    variance_error: Any


class Jump(NamedTuple):
    """The levels of a jump of the overlap, each with its error."""

    dynamic: tuple
    information: tuple
    algorithmic: tuple


class Onset(NamedTuple):
    """Below s = v t = `end`, a curve whose mean is all but 0 has the level rate·s − bias/s."""

    end: float
    bias: float
    rate: float

    def with_fold(self, curve: Trace) -> Trace:
        """A trace that starts by falling, with the fold that must come before."""
        depth = 2 * math.sqrt(-self.bias * self.rate)
        fold = Fold(math.log(-self.bias / self.rate) / 2, -depth, depth * _ONSET_ERROR, -depth)
        ahead = [
            [math.log(self.bias), fold.t],
            [-math.log(2), -depth],
            [0.5, 0],
            [_ONSET_ERROR, fold.error],
        ]
        t, value, slope, error = np.hstack([ahead, curve[:4]])
        return Trace(t, value, slope, error, {1: fold} | {i + 2: f for i, f in curve.folds.items()})

    def improved(self, start: Start, level: float) -> Start:
        """A better guess of a root next to the threshold, where Newton's method would crawl."""
        square = level**2 + 4 * self.rate * self.bias
        if square <= 0 or abs(level) > _LINEAR or not self.rate:
            return start
        total = level + math.copysign(math.sqrt(square), level)
        for s in total / (2 * self.rate), -2 * self.bias / total:
            if 0 < s < self.end and start.lower < math.log(s) < start.upper:
                return start._replace(t=math.log(s))
        return start


class Spike:
    """A law at one point of a sweep, and its curve.

    With `strong`, the curve serves only the levels that are plainly above 0, as `is_strong` tells.
    """

    def __init__(
        self, law: Law, ar: Arithmetic, method: str | None = None, strong: bool = False
    ) -> None:
        self.law, self.method = law, method
        self.known: dict[tuple, Moments] = {}  # by the kit and the tolerance
        ar = ar.at(None)
        bound = law.bind(ar)
        square = power(bound, "The spiked model")[0]
        mean, variance, _ = self.moments(ar)
        self.centred, self.constant = mean == 0, variance == 0
        if self.constant:
            return
        self.tail = heaviest_tail(bound)
        reaches = [
            np.max((c.location - mean) ** 2)
            + c.blur
            + (c.scale**2 * c.density.size if c.density else 0)
            for c in bound.components
        ]
        self.reach = max(1, *(reach / variance for reach in reaches))
        # The limit of the level, as t → 0.
        self.limit = 0 if self.centred and self.tail >= _TAIL_FOR_LIMIT else -math.inf
        bias = abs(mean) * math.sqrt(self.reach / variance)
        first = min(_LINEAR, bias / _CLEAR) if bias > _LINEAR / _CLEAR else _LINEAR
        last = math.log(_LAST_FOLD * variance / square)
        if strong:  # no law is harder to estimate than a Gaussian, whose level is log(1 + v t)
            lowest = math.log(math.expm1(_NEAR_THRESHOLD))
            self.curve = branches.trace(self.branch(ar), branches.grid(lowest, max(last, 0)))
            self.falls, self.hidden, self.onset = False, False, Onset(0, 0, 0)
            return
        nodes = branches.grid(min(math.log(first / self.reach), last - 9), last)
        self.curve = branches.trace(self.branch(ar), nodes)
        self.falls = bool(self.curve.slope[0] < -_CLEAR * self.curve.error[0])
        # A power tail decides how the curve begins, though it may do so too faintly to trace.
        self.hidden = self.tail < _TAIL_FOR_SLOPE and self.falls != (self.limit == 0)
        s, bias = math.exp(self.curve.t[0]), mean * mean / variance
        self.onset = Onset(s, bias, (self.curve.slope[0] - bias / s) / s)
        if self.falls and not self.centred and not self.hidden:
            self.curve, self.falls = self.onset.with_fold(self.curve), False

    def moments(self, ar: Arithmetic) -> Moments:
        """The mean, the variance and its error. A mean is 0 only if no route tells it from 0."""
        if (key := (ar.kit, ar.tolerance)) not in self.known:
            _, variance, slip = spread(self.law.bind(ar))
            mean, error = expectation(self.law.bind(ar), x)
            if error > ar.tolerance * abs(mean):
                with suppress(AccuracyError):  # a scipy density has floats only
                    mean, error = expectation(self.law.bind(_finer(ar)), x)
            if 0 < error >= ar.tolerance * abs(mean):
                try:
                    mean = sp.expand(expectation(self.law.bind(ar.exactly()), x)[0])
                except NoClosedForm:
                    mean = 0 if abs(mean) <= error else mean
            self.known[key] = Moments(ar.kit.number(mean), variance, slip)
        return self.known[key]

    def level(self, ar: Arithmetic, snr: Value) -> Any:
        """log(v² snr), with its digits and its sign even next to 0."""
        level = ar.kit.log(ar.number(snr) * self.moments(ar).variance ** 2)
        if abs(level) > _NEAR_THRESHOLD:
            return level
        finer = _finer(ar)
        _, variance, slip = self.moments(finer)
        level = finer.kit.log(finer.number(snr) * variance**2)
        if abs(level) * ar.tolerance > 8 * finer.kit.eps + slip / variance:
            return ar.kit.number(level)
        exactly = ar.exactly()
        try:
            gap = exactly.number(snr) * spread(self.law.bind(exactly))[1] ** 2 - 1
        except NoClosedForm:
            raise Unresolved from None
        return ar.kit.Log1p(ar.kit.number(sp.simplify(gap)))

    def branch(self, ar: Arithmetic) -> branches.Function:
        """The level along the curve. It carries the overlap and the scalar MMSE."""
        kit, law = ar.kit.array, self.law.bind(ar)
        mean, v, slip = self.moments(ar)
        gaussian = by_formula(law, self.method, "overlap")

        def g(place: Any) -> Point:
            s = kit.exp(ar.vector(place).reshape(-1))
            kept, bound = 1 / (1 + s), _GAIN_BOUND * s * self.reach
            if gaussian or (
                kit.tiny and self.tail > _TAIL_FOR_SLOPE and bound.max() < ar.tolerance
            ):
                lost = 0 * s if gaussian else v * s * bound
                more = Gain(
                    0 * s, 0 * s, lost, v * kept, -v * s * kept**2, lost + 4 * kit.eps * v * kept
                )
            else:
                more = gain(law, s / v, mean, v)
            rest, drift = mean * mean + more.value, 4 * kit.eps + slip / v
            m, extra = rest + v * s * kept, rest / (v * s)
            value = -np.where(s < 1, kit.Log1p(extra - s * kept), kit.log(extra + kept))
            slope = (rest - more.slope + v * (s * kept) ** 2) / m
            error = (more.error + 2 * drift * (abs(rest) + v * (s * kept) ** 2)) / m
            rate = np.where(more.mmse > 0, kit.div(abs(more.mmse_slope), more.mmse), 0)
            carried = [
                (m, m * (1 - slope), more.error + 2 * drift * m),
                (more.mmse, more.mmse_slope, more.mmse_error + drift * abs(more.mmse_slope)),
            ]
            at = slice(None) if np.ndim(place) else 0
            error = error + 2 * kit.eps * abs(value)
            moved = [tuple(field[at] for field in each) for each in carried]
            return Point(value[at], slope[at], error[at], 1 + rate[at], moved)

        return g

    def states(self, ar: Arithmetic, level: Any, stable_only: bool = False) -> list[State]:
        """The fixed points at a level, by rising overlap."""
        if self.hidden and (level < _LINEAR if self.limit else abs(level) < _LINEAR):
            raise self.too_faint()
        t, value = self.curve.t, self.curve.value
        starts = branches.starts(self.branch, ar, self.curve, level)
        if level != self.limit and (value[0] > float(level)) != (self.limit > level):
            guess = t[0] + (level - value[0] if self.limit else ar.kit.log(abs(level / value[0])))
            mean, v, _ = self.moments(ar)
            if mean and level < 0:  # in linear response, m = mean²/(1 − v² snr)
                guess = ar.kit.log(mean * mean / v / (2 * ar.kit.sinh(-level / 2))) + level / 2
            starts.insert(0, Start(float(min(guess, t[0])), -math.inf, t[0] + _OVERLAP, self.falls))
        if value[-1] <= float(level):
            starts.append(
                Start(float(t[-1] + level - value[-1]), t[-1] - _OVERLAP, math.inf, False)
            )
        states = [
            _state(branches.root(self.branch, ar, start, level), not start.falling)
            for start in (self.onset.improved(each, float(level)) for each in starts)
            if not (stable_only and start.falling)
        ]
        stable = bool(level < self.limit or (level == self.limit and not self.falls))
        if self.centred and (stable or not stable_only):
            states.insert(0, State((0, 0), self.moments(ar)[1:], stable, -math.inf))
        return states

    def lone_states(self, ar: Arithmetic, snr: np.ndarray) -> State:
        """In floats, the fixed point at each snr that plainly has one stable one, or else nan."""
        _, variance, slip = self.moments(ar)
        levels, (t, value) = np.log(snr * variance**2), self.curve[:2]
        which, start, unsure = branches.crossings(self.curve, levels)
        beyond = np.flatnonzero(value[-1] <= levels)
        count = np.bincount(np.append(which, beyond), minlength=len(levels))
        clear = (abs(levels) > _NEAR_THRESHOLD) & (abs(levels) < math.inf) & ~unsure
        clear &= ((value[0] > levels) == (self.limit > levels)) & (not self.hidden or levels > 0)
        table = np.full((4, len(levels)), math.nan)
        table[:, clear & (count == 0) & self.centred] = [[0], [0], [variance], [slip]]
        starts = np.full((3, len(levels)), [[0], [t[-1] - _OVERLAP], [math.inf]])
        starts[0] = t[-1] + levels - value[-1]
        starts[:, which] = start[:3]
        if len(rows := np.flatnonzero(clear & (count == 1) & (levels > self.limit))):
            first = Start(*starts[:, rows], False)  # type: ignore[call-arg]
            root = branches.newton(self.branch(ar), ar, first, levels[rows])
            table[:, rows] = np.concatenate(_state(root, True)[:2])
        return State(tuple(table[:2]), tuple(table[2:]), True, math.nan)

    def too_faint(self) -> AccuracyError:
        return AccuracyError(
            "The tail of this law makes the overlap jump, by too little to trace. "
            "Use a lighter tail, or solve at an snr further from the spectral threshold."
        )

    def height(self, ar: Arithmetic, level: Any, state: State) -> tuple[Any, Any]:
        """The potential at a fixed point, where it is stationary in m."""
        _, v, slip = self.moments(ar)
        (m, error), snr = state.overlap, ar.kit.exp(level) / v**2
        if m < v * ar.tolerance / self.reach:  # F(t) lies between 0 and t m/2
            return 0, snr * m * m / 4
        value, bound = potential(self.law, ar, m, snr, self.method)
        return value, bound + snr * (error**2 + m * m * (slip / v + ar.kit.eps * abs(level)))

    def fixed_points(self, ar: Arithmetic, snr: Value, stable_only: bool) -> tuple[list, State]:
        """The fixed points at an snr, and the best of them."""
        if self.constant or ar.number(snr) == 0:
            mean, *mmse = self.moments(ar)
            only = State((mean * mean, ar.tolerance * mean * mean), tuple(mmse), True, 0)
            return [only], only
        level = self.level(ar, snr)
        states = self.states(ar, level, stable_only)
        return states, self.best(ar, level, states)

    def best(self, ar: Arithmetic, level: Any, states: list[State]) -> State:
        """The stable fixed point with the highest potential."""
        stable = [state for state in states if state.stable]
        if len(stable) == 1:
            return stable[0]
        heights, errors = ar.vector([self.height(ar, level, state) for state in stable]).T
        index, sure = least(-heights, errors)
        if not sure:
            raise Unresolved
        return stable[index]

    def jump(self, ar: Arithmetic) -> Jump | None:
        """The first jump, or None if the overlap has none."""
        if self.constant:
            return None
        if self.hidden:
            raise self.too_faint()
        folds = list(self.curve.folds.values())
        troughs = [f for f in folds if f.curvature > 0]
        if not troughs:
            return None
        end = None if self.falls else branches.fold(self.branch, ar, folds[0])
        lower, upper = min(f.value for f in troughs), float(end.value) if end else 0.0
        rivals = []

        def contest(ar: Arithmetic) -> branches.Function:
            def g(level: Any) -> Point:
                first, *others = self.states(ar, level, True)
                own, error = self.height(ar, level, first)
                top, bound, rival = max((*self.height(ar, level, s), s) for s in others)
                rivals.append(rival)
                lead = statement.rate(rival.overlap[0]) - statement.rate(first.overlap[0])
                rate = ar.kit.exp(level) / self.moments(ar).variance ** 2 * lead  # by the level
                return Point(
                    (top - own) / rate, 1, (error + bound) / rate, 1 + (upper - lower) ** -0.5
                )

            return g

        start = Start(float(lower + _TIE_GUESS * (upper - lower)), lower, upper, False)
        equal = branches.root(contest, ar, start, 0)
        birth = branches.fold(self.branch, ar, [f for f in troughs if f.t < rivals[-1].place][-1])
        return Jump(
            dynamic=(birth.value, birth.error),
            information=(equal.t, equal.error),
            algorithmic=(end.value, end.error) if end else (0, 0),
        )


def is_strong(law: BoundLaw, snr: Any) -> bool:
    """In floats, whether each snr is so far above the threshold that no small overlap is fixed."""
    return bool(np.all(snr * spread(law)[1] ** 2 > math.exp(2 * _NEAR_THRESHOLD)))


def potential(law: Law, ar: Arithmetic, m: Any, snr: Any, method: str | None) -> tuple[Any, Any]:
    """The potential and its error."""
    energy, error = free_energy(*law.bind_for(ar, snr * m), method)
    value = statement.potential(energy, m, snr)
    return value, 0 if ar.symbolic else error + 8 * ar.kit.eps * (2 * energy - value)


def _finer(ar: Arithmetic) -> Arithmetic:
    digits = ar.kit.digits + _EXTRA_DIGITS
    return ar.at(digits, sp.Rational(1, 10 ** (digits - 5)))


def _state(root: Root, stable: bool) -> State:
    overlap, mmse = zip(root.values, root.errors, strict=True)
    return State(overlap, mmse, stable, root.t)

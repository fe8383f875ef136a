"""The solutions of (30), which `statement.py` derives.

Along t = log q_d the α of a solution is explicit, so the solutions are the roots of one curve,
which `solvers/branches.py` finds. This file tells it where to look, and when q = 0 counts. Where
log α falls with t, a solution is stable under the iteration that AMP follows.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from hdsym.equations.own_solver import Known
from hdsym.errors import AccuracyError, InvalidInput, NoClosedForm, NoSolution
from hdsym.laws.bound import BoundLaw, Samples
from hdsym.laws.information import information
from hdsym.laws.law import Law
from hdsym.laws.shape import atom_mass, exact_atom_mass, is_log_concave, scales
from hdsym.models.regression.optimum.alpha_curve import Informant, excess, is_varied, log_alpha
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import Value, exact
from hdsym.numeric.kits import FLOATS
from hdsym.solvers import branches
from hdsym.solvers.branches import Function, Point, Root, Start, Trace
from hdsym.solvers.levels import falling_roots, traced_for

SEARCHED = "the curve of α over q_d, by adaptive steps; folds within 1e-13 in α count as none"
_PLAIN: Informant = information
_SETTLED = 14  # in t, below the finest scale of the laws
_ROUGH = 1e-6  # the tolerance of a first look at the curve
_HAIR = 1e-9  # how near its threshold α is when floats no longer tell the side
_NEAR_THRESHOLD = "alpha is too near a threshold, where q_s runs to 0 or ∞. Move it a little."
_REACH = 200  # in t, beyond the scales of the laws
_STRIDE = 4.0  # in t, of a walk to the end of the curve
_SHORT_STRIDE = 0.5  # downwards for a discrete signal, whose mmse falls as exp(−1/q)
_MARGIN = 0.01  # in t, beyond a proved bound, so that a solution on the bound is bracketed
_CLEAR = 1e-6  # a sweep leaves an α nearer its threshold than this to be solved alone
_FEW_POINTS = 4  # a shorter sweep gains nothing from one shared trace
_ROUND = 1000  # the greatest denominator of an α that is taken to be meant exactly
_FLAT, _TAIL = 1e-3, 20  # once the slope is below the first, the curve rises by under 20 times it
_AT_LIMIT = 1e-11  # floats cannot tell an α this near from the curve's limit
_GOOD_START = 1e-2  # a rough root with this error saves steps on the exact curve


class Laws(Protocol):
    """What (30) depends on. A `Problem` is one."""

    @property
    def alpha(self) -> Value: ...

    @property
    def noise(self) -> Law: ...

    @property
    def signal(self) -> Law | None: ...


class Found(NamedTuple):
    """A solution, with q_eps = mmse_ε(q_s), and bounds on the absolute errors."""

    q_s: Any = 0
    q_d: Any = 0
    q_eps: Any = 0
    q_s_error: Any = 0
    q_d_error: Any = 0
    q_eps_error: Any = 0
    slope: Any = -1  # of log α by log q_d
    stable: Any = True


# The fields of a `Found` as the rows of a table, for sweeps.
NUMBERS = Found._fields.index("stable")
ERRORS = slice(Found._fields.index("q_s_error"), Found._fields.index("slope"))


def smallest(
    problem: Laws, ar: Arithmetic, information: Informant = information, unique: bool = False
) -> Found:
    """The smallest solution of (30), with `information` for J and the mmse.

    `unique` says that q J(q) rises with q for every law, so that there is one solution. The
    projected J* has that property, as J has for log-concave laws.
    """
    equation = Equation(problem, ar, information, unique)
    if ar.sweep:
        return equation.sweep()[0]
    return next(iter(equation.solutions(first=True)))


def known_solutions(problem: Laws, ar: Arithmetic) -> list[Known]:
    """All solutions of (30) as `Equations` takes them: q_s and, with a prior, q_d."""
    size = 2 if problem.signal else 1
    return [
        Known(found[:size], found[ERRORS][:size], found.stable)
        for found in Equation(problem, ar).solutions()
    ]


def needs_bandwidth(problem: Any) -> None:
    """Refuse samples that are atoms."""
    for name in "noise", "signal":
        for part in getattr(getattr(problem, name, None), "_parts", ()):
            if type(part.location) is Samples and not any(np.all(b != 0) for b in part.blurs):
                raise InvalidInput(
                    f"The samples of the {name} are atoms, which the best estimator would exploit. "
                    "Give Empirical a bandwidth."
                )


def improved(branch: branches.Branch, ar: Arithmetic, start: Start, level: Any) -> Start:
    """A start in floats, moved to the root of the rough curve if that is clearly found."""
    if isinstance(start.t, float):
        near = branches.newton(branch(rough := _rough(ar)), rough, start, float(level))
        if near.error < _GOOD_START and start.lower < near.t < start.upper:
            return start._replace(t=near.t)
    return start


def _rough(ar: Arithmetic) -> Arithmetic:
    """The same point, for quicker and coarser integrals."""
    return Arithmetic(FLOATS, 10 * _ROUGH, _ROUGH, ar.where, ar.memo, ar.progress)


def _bound_laws(problem: Laws, ar: Arithmetic) -> tuple[BoundLaw, BoundLaw | None]:
    return problem.noise.bind(ar), problem.signal.bind(ar) if problem.signal else None


def _found(root: Root, stable: Any) -> Found:
    return Found(*root.values, *root.errors, root.slope, stable)  # type: ignore[call-arg]


class Equation:
    """(30) for a problem, in one arithmetic."""

    def __init__(
        self,
        problem: Laws,
        ar: Arithmetic,
        information: Informant = information,
        unique: bool = False,
    ) -> None:
        needs_bandwidth(problem)
        if ar.symbolic:
            raise NoClosedForm(
                "hdsym knows no closed form for (30) with these laws. Give numbers, or call "
                "optimal_equations() for the equations."
            )
        self.problem, self.ar, self.information = problem, ar, information
        laws = problem.noise, problem.signal
        varied = any(map(is_varied, laws))
        self.floats = ar if ar.kit.lazy or (ar.sweep and varied) else ar.at(None)
        self.noise, self.signal = _bound_laws(problem, self.floats)
        self.g = log_alpha(self.floats, self.noise, self.signal, information)
        self.alpha = ar.number(problem.alpha)
        near = abs(self.alpha - 1) < 0.5
        self.level = ar.kit.log(self.alpha)
        if np.any(near):
            self.level = ar.kit.where(near, ar.kit.Log1p(excess(ar, problem.alpha)), self.level)
        concave = all(is_log_concave(law) for law in (self.noise, self.signal) if law)
        self.unique, self.plain = unique or concave, concave or information is _PLAIN

    def branch(self, ar: Arithmetic) -> Function:
        return self.g if ar.kit.tiny else self._bound(ar)

    def _bound(self, ar: Arithmetic) -> Function:
        return log_alpha(ar, *_bound_laws(self.problem, ar), self.information)

    @cached_property
    def fisher(self) -> float:
        """J[ε], which bounds q_d from below."""
        return _PLAIN(self.noise, 0.0).fisher

    @cached_property
    def noise_atoms(self) -> float:
        """The mass of the noise's atoms: the share of the measurements that are exact."""
        return atom_mass(self.noise)[0]

    @cached_property
    def signal_continuous(self) -> float:
        """The mass of the signal outside its atoms: the share that needs measurements."""
        return atom_mass(self.signal)[1] if self.signal else 1.0

    @cached_property
    def known(self) -> bool:
        """Whether the signal is one point."""
        return self.signal is not None and not (self.signal_continuous or scales(self.signal))

    def surplus(self, alpha: Any) -> Any:
        """Positive where q = 0 counts, which is where it is stable, and 0 at the threshold."""
        atoms, continuous = self.noise_atoms, self.signal_continuous
        if not continuous:  # the mmse vanishes faster than any power, so a jump is as good as atoms
            jump = (self.plain or self.known) and self.fisher == math.inf  # mmse* is of order q
            return 0 * alpha + (1 if atoms or jump else -1)
        surplus = alpha * atoms / continuous - 1
        if np.ndim(surplus) or abs(surplus) > _HAIR:
            return surplus
        gap = exact(self.ar.pick(self.problem.alpha)) * exact_atom_mass(self.noise) - 1
        return float(gap + (exact_atom_mass(self.signal) if self.signal else 0)) / continuous

    def guess(self, level: Any) -> Any:
        """log q_d for Gaussian laws of the same sizes."""
        noise, over = self.noise.size(), np.expm1(level)
        if not self.signal:
            return np.log(noise / over)
        signal, alpha = self.signal.size(), np.exp(level)
        b = over * signal - noise
        root = np.hypot(b, 2 * np.sqrt(alpha * noise * signal))
        return np.log(np.where(b > 0, 2 * noise * signal / (root + b), (root - b) / (2 * alpha)))

    @cached_property
    def scales(self) -> tuple[float, float]:
        """The t below which the laws show no more features, and that above which they show none."""
        pairs = [pair for law in (self.noise, self.signal) if law and (pair := scales(law))]
        fine, coarse = zip(*pairs or [(0.0, 0.0)], strict=True)
        discrete = None if self.signal_continuous else self.signal
        if self.plain and discrete and (own := scales(discrete, weighted=False)):
            return own[0] - 6, max(coarse)
        return min(fine) - _SETTLED, max(coarse)

    def _beyond(self, t: float, side: int, reached: Callable[[Point], Any]) -> float:
        """The first t to one side at which a condition holds."""
        stride = _STRIDE if self.signal_continuous or side > 0 or not self.plain else _SHORT_STRIDE
        place = branches.first_place(self.g, t, side * stride, int(_REACH / _STRIDE), reached)
        if place is None:
            raise AccuracyError(_NEAR_THRESHOLD)
        return place

    def span(self, low: float, high: float, surplus: Any) -> tuple[float, float]:
        """A range of t that holds every positive solution, for log α from `low` to `high`."""
        if all(
            c.density is None for law in (self.noise, self.signal) if law for c in law.components
        ):
            top = float(self.guess(low)) + _MARGIN  # no law is harder to estimate than a Gaussian
        else:
            top = max(float(self.guess(low)), self.scales[1] - min(low, 0)) + 2
            top = self._beyond(top, 1, lambda p: p.value + p.error < low)
        if self.fisher < math.inf:
            bottom = -high - math.log(self.fisher) - _MARGIN
        else:
            bottom = min(self.scales[0], top - 1) if top > -math.inf else self.scales[0]
            levels = np.broadcast_to(np.asarray(self.level, float), np.shape(surplus))
            over = np.max(levels, where=surplus < 0, initial=-math.inf)
            under = np.min(levels, where=surplus > 0, initial=math.inf)
            bottom = self._beyond(bottom, -1, lambda p: over + p.error < p.value < under - p.error)
        return bottom, top if top > bottom else max(bottom + 1, self.scales[1])

    def _unique_start(self, surplus: float) -> Start | None:
        """A start for the one solution, or None if that is q = 0."""
        level, lower = float(self.level), -math.inf
        if surplus >= 0:
            if self.plain or self.known:
                return None
            points: list[Point] = []

            def decided(p: Point) -> bool:
                points.append(p)
                flat = abs(p.slope) < _FLAT and p.value + _TAIL * abs(p.slope) + p.error < level
                if abs(p.slope) + abs(p.value - level) + p.error < _AT_LIMIT:
                    # The curve ends at α itself. Only a round α can be that limit exactly.
                    if exact(self.ar.pick(self.problem.alpha)).as_numer_denom()[1] > _ROUND:
                        raise AccuracyError(_NEAR_THRESHOLD)
                    return True
                return flat or p.value - p.error > level or (surplus == 0 and len(points) > 3)

            lower = self._beyond(self.scales[0], -1, decided)
            if not points[-1].value - points[-1].error > level:
                return None
        t = self.guess(level)[()]
        if not t > lower:
            t = max(self.scales[1], lower + 1)
        return Start(np.float64(t), lower, math.inf, True)

    def _all_starts(self, surplus: float) -> list[Start]:
        """A start for each positive solution."""
        ar, level, key = self.ar, float(self.level), ("trace", self.information)
        hidden = 0 < abs(surplus) < _HAIR and self.plain
        if key not in ar.memo:
            span = self.span(level, level, surplus * (self.plain and not hidden))
            ar.memo[key] = self.trace(branches.grid(*span), (level, level))
        curve = ar.memo[key]
        starts = branches.starts(self.branch, ar, curve, self.level)
        if hidden and (curve.value[0] > level) == (surplus > 0):
            bottom, at = curve.t[0], self.g(curve.t[0])
            gap = at.value - level + surplus
            t = bottom + math.log(surplus / gap) * gap / at.slope
            starts.insert(0, Start(t, -math.inf, bottom, surplus < 0))  # below what floats resolve
        return starts

    def trace(self, nodes: np.ndarray, levels: tuple) -> Trace:
        """The curve, with its folds between two values of log α."""
        return branches.trace(self.g, nodes, levels, self._bound(_rough(self.ar)))

    def _deep(self, ar: Arithmetic) -> Function:
        """log((g − limit)/(log α − limit)): almost a line, where g nears its limit as a power."""
        g, kit = self.branch(ar), ar.kit.array
        noise, signal = _bound_laws(self.problem, ar)
        limit = kit.log((atom_mass(signal)[1] if signal else 1) / atom_mass(noise)[0])
        wanted = kit.log(ar.number(self.problem.alpha)) - limit
        rounding = 8 * kit.eps * (1 + abs(limit))

        def deep(t: Any) -> Point:
            p = g(t)
            gap = p.value - limit
            error = kit.div(p.error + rounding, abs(gap)) + kit.div(rounding, abs(wanted))
            value, slope = kit.log(kit.div(gap, wanted)), kit.div(p.slope, gap)
            return p._replace(value=value, slope=slope, error=error)

        return deep

    def _deep_root(self, start: Start) -> Found:
        """The root beside q = 0. Only it needs the digits that α shares with its threshold."""
        ar = self.ar
        tolerance = ar.goal * abs(self.surplus(float(self.alpha))) / 100
        fine = ar.at(8 - int(ar.kit.log(tolerance) / math.log(10)), tolerance)
        start = start._replace(t=fine.kit.number(start.t))
        root = branches.newton(self._deep(fine), fine, start._replace(falling=False), 0)
        q_s, q_d, q_eps, *errors, slope = map(ar.kit.number, _found(root, None)[:NUMBERS])
        return Found(q_s, q_d, q_eps, *errors, slope, start.falling)  # type: ignore[call-arg]

    def _polished(self, start: Start) -> Found:
        if start.lower == -math.inf and not (self.unique or self.known):
            return self._deep_root(start)
        start = improved(self._bound, self.ar, start, self.level)
        root = branches.root(self.branch, self.ar, start, self.level)
        return _found(root, bool(start.falling))

    def solutions(self, first: bool = False, unstable: bool = True) -> list[Found]:
        """The solutions by rising q_s: all, the stable ones, or the first."""
        if not self.signal and not self.level > 0:
            raise NoSolution(
                "Without a prior, (30) has a definite solution only for alpha > 1. "
                "Raise alpha, or give a signal law."
            )
        surplus = self.surplus(float(self.alpha))
        if self.unique or self.known:
            start = self._unique_start(surplus)
            starts = [start] if start else []
        else:
            starts = [] if first and surplus > 0 and self.plain else self._all_starts(surplus)
        zero = not starts or not starts[0].falling
        return [Found()] * zero + [
            self._polished(start)
            for start in (starts[: 1 - zero] if first else starts)
            if unstable or start.falling
        ]

    def _past_limit(self, level: np.ndarray) -> np.ndarray:
        """1 where log α is above the whole curve, −1 where it is not, and 0 near its end."""
        end = self.g(np.float64(self._beyond(self.scales[0], -1, lambda p: abs(p.slope) < _FLAT)))
        above = level > end.value + _TAIL * abs(end.slope) + end.error
        return 1 * above - (level < end.value - 2 * end.error)

    def sweep(self, first: bool = True) -> list[Found]:
        """The k-th stable solution of each point, as arrays, where the last repeats.

        Points that need more care get infinite errors.
        """
        ar = self.ar
        count = len(ar.where[1][0])  # type: ignore[index]
        level = np.broadcast_to(self.level, count)
        if self.floats is ar:  # laws that vary have a curve each, which only formulas take at once
            if not self.unique or not np.all(self.noise.components[0].blur > 0):
                ar.single()
            start = Start(self.guess(level), -math.inf, math.inf, True)
            return [_found(branches.newton(self.g, ar, start, level), True)]
        surplus = np.broadcast_to(self.surplus(self.alpha), count)
        if count < _FEW_POINTS or self.known:
            ar.single()
        if not self.plain and (surplus > 0).any():
            surplus = np.where(surplus > 0, self._past_limit(level), surplus)
        good = (abs(surplus) > _CLEAR) & (bool(self.signal) | (level > 0))
        zero = good & (surplus > 0)
        index = np.flatnonzero(good & ~(zero & (first or self.unique)))
        table, rank = np.zeros((1, NUMBERS, count)), zero.astype(int)
        if len(index):
            wanted, levels = np.zeros(count), level[index]
            wanted[index] = surplus[index]
            curve = traced_for(self.trace, self.span(levels.min(), levels.max(), wanted), levels)
            roots = falling_roots(self.g, self.floats, curve, levels, first)
            good[index[roots.unsure]] = False
            which = index[roots.level]
            order = roots.rank + rank[which]  # q = 0 comes first, where it counts
            table = np.zeros((order.max(initial=0) + 1, NUMBERS, count))
            table[order, :, which] = roots.table.T
            np.add.at(rank, which, 1)
        for k in range(1, len(table)):
            table[k] = np.where(rank > k, table[k], table[k - 1])
        table[:, ERRORS, ~good | (rank == 0)] = math.inf
        return [Found(*rows) for rows in table]

"""The solutions of (30): q_s = mmse_s(q_d) and α q_d J[ε_{q_s}] = 1.

Along t = log q_d the α of a solution is explicit, so the solutions are the roots of one curve.
Where log α falls with t, a solution is stable under the iteration that AMP follows.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hdsym.errors import AccuracyError, InvalidInput, NoClosedForm, NoSolution
from hdsym.laws.bound import BoundLaw, Samples
from hdsym.laws.information import Information, information
from hdsym.laws.shape import atom_mass, exact_atom_mass, is_log_concave, scales
from hdsym.numeric import branches
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.branches import Function, Point, Root, Start, Trace
from hdsym.numeric.inputs import Value, difference, exact

Informant = Callable[[BoundLaw, Any], Information]

_PLAIN: Informant = information
LEAST = 1e-100  # of q_s/q_d in floats: 1/q_s² must not overflow
_SETTLED = 14  # in t, below the finest scale of the laws
_REACH = 200  # in t, beyond the scales of the laws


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


def smallest(
    problem: Any, ar: Arithmetic, information: Informant = information, unique: bool = False
) -> Found:
    """The smallest solution of (30), with `information` for J and the mmse.

    `unique` says that q J(q) rises with q for every law, so that there is one solution. The
    projected J* has that property, as J has for log-concave laws.
    """
    equation = Equation(problem, ar, information, unique)
    if ar.sweep:
        return equation.sweep()[0]
    return next(iter(equation.solutions(first=True)))


def needs_bandwidth(problem: Any) -> None:
    """Refuse samples that are atoms."""
    for name in "noise", "signal":
        for part in getattr(getattr(problem, name, None), "_parts", ()):
            if type(part.location) is Samples and not any(np.all(b != 0) for b in part.blurs):
                raise InvalidInput(
                    f"The samples of the {name} are atoms, which the best estimator would exploit. "
                    "Give Empirical a bandwidth."
                )


def excess(ar: Arithmetic, alpha: Value) -> Any:
    """α − 1. Near 1, a float α stands for its decimal, which rounding would blur."""
    value = ar.number(alpha) - 1
    if ar.symbolic or not np.any(near := abs(value) < 0.01):
        return value
    if not np.ndim(value):
        return ar.kit.number(difference(ar.pick(alpha), 1))
    value[near] = difference(ar.pick(alpha)[near], 1)
    return value


def is_varied(law: Any) -> bool:
    """Whether a law has an array among its parameters."""
    return bool(law) and any(isinstance(item, np.ndarray) for item in law._free)


def log_alpha(
    ar: Arithmetic, noise: BoundLaw, signal: BoundLaw | None, information: Informant = information
) -> Function:
    """log α as a function of log q_d. It carries q_s, q_d and q_eps."""
    kit, eps = ar.kit.array, ar.kit.eps

    def g(t: Any) -> Point:
        where = kit.where if np.ndim(t) else ar.kit.where
        q_d = kit.exp(t)
        s = information(signal, q_d) if signal else Information(0, q_d, 0, 0, 0, q_d)
        held = s.mmse <= (LEAST * q_d if kit.tiny else 0)
        q_s = where(held, LEAST * q_d if kit.tiny else 0 * q_d, s.mmse)
        rate, slip = where(held, 0, kit.div(s.mmse_slope, q_s)), kit.div(s.mmse_error, q_s)
        slip = where(held, int(bool(kit.tiny)), slip)
        e = information(noise, q_s)
        decay = -kit.div(e.fisher_slope, e.fisher)
        value, slope = -kit.log(q_d * e.fisher), decay * rate - 1
        error = kit.div(e.fisher_error, e.fisher) + abs(decay) * slip + 4 * eps
        # α = (1 − u)/(1 − w) keeps the digits of α − 1.
        u, w = q_d * s.fisher, where(held, 1, kit.div(e.mmse, q_s))
        near = (u < 0.25) & (w < 0.25)
        if np.any(near):
            u, w = where(near, u, 0 * q_d), where(near, w, 0 * q_d)
            growth = (w - kit.div(e.mmse_slope, q_s)) / (1 - w)
            own = q_d * s.fisher_error + kit.div(e.mmse_error, q_s) + 4 * eps * (u + w)
            value = where(near, kit.Log1p(-u) - kit.Log1p(-w), value)
            slope = where(near, -(u + q_d * s.fisher_slope) / (1 - u) - growth * rate, slope)
            error = where(near, 1.4 * own + abs(growth) * slip, error)
        moved = abs(e.mmse_slope) * slip + 2 * eps * e.mmse
        carried = (
            (s.mmse, s.mmse_slope, s.mmse_error + 2 * eps * s.mmse),
            (q_d, q_d, 2 * eps * q_d),
            (
                where(held, s.mmse * kit.div(e.mmse, q_s + q_d * (q_s == 0)), e.mmse),
                e.mmse_slope * rate,
                where(held, s.mmse_error, e.mmse_error + moved),
            ),
        )
        return Point(value, slope, error + 2 * eps * abs(value), 1 + abs(rate), carried)

    return g


def _found(root: Root, stable: Any) -> Found:
    return Found(*root.values, *root.errors, root.slope, stable)  # type: ignore[call-arg]


class Equation:
    """(30) for a problem, in one arithmetic."""

    def __init__(
        self,
        problem: Any,
        ar: Arithmetic,
        information: Informant = information,
        unique: bool = False,
    ) -> None:
        needs_bandwidth(problem)
        if ar.symbolic:
            raise NoClosedForm(
                "(30) has no closed solution for these laws. Give numbers, or call "
                "optimal_equations() for the equations."
            )
        self.problem, self.ar, self.information = problem, ar, information
        laws = problem.noise, problem.signal
        varied = any(map(is_varied, laws))
        self.floats = ar if ar.kit.lazy or (ar.sweep and varied) else ar.at(None)
        self.noise, self.signal = (law and law.bind(self.floats) for law in laws)
        self.g = log_alpha(self.floats, self.noise, self.signal, information)
        self.alpha = ar.number(problem.alpha)
        near = abs(self.alpha - 1) < 0.5
        self.level = ar.kit.log(self.alpha)
        if np.any(near):
            self.level = ar.kit.where(near, ar.kit.Log1p(excess(ar, problem.alpha)), self.level)
        concave = all(is_log_concave(law) for law in (self.noise, self.signal) if law)
        self.unique, self.plain = unique or concave, concave or information is _PLAIN

    def branch(self, ar: Arithmetic) -> Function:
        if ar.kit.tiny:
            return self.g
        noise, signal = (law and law.bind(ar) for law in (self.problem.noise, self.problem.signal))
        return log_alpha(ar, noise, signal, self.information)

    @cached_property
    def fisher(self) -> float:
        """J[ε], which bounds q_d from below."""
        return _PLAIN(self.noise, 0.0).fisher

    @cached_property
    def masses(self) -> tuple[float, float]:
        """The mass of the noise's atoms, and the continuous mass of the signal."""
        return atom_mass(self.noise)[0], atom_mass(self.signal)[1] if self.signal else 1.0

    def surplus(self, alpha: Any) -> Any:
        """Positive where q = 0 counts, which is where it is stable, and 0 at the threshold."""
        atoms, continuous = self.masses
        if not continuous:  # the mmse vanishes faster than any power, so a jump is as good as atoms
            return 0 * alpha + (1 if atoms or self.fisher == math.inf else -1)
        surplus = alpha * atoms / continuous - 1
        if np.ndim(surplus) or abs(surplus) > 1e-9:
            return surplus
        gap = exact(self.ar.pick(self.problem.alpha)) * exact_atom_mass(self.noise) - 1
        return float(gap + (exact_atom_mass(self.signal) if self.signal else 0))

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
        if not self.masses[1] and (own := scales(self.signal, weighted=False)):
            return own[0] - 6, max(coarse)
        return min(fine) - _SETTLED, max(coarse)

    def _beyond(self, t: float, side: int, reached: Callable[[Point], Any]) -> float:
        """The first t to one side at which a condition holds."""
        stride = 4.0 if self.masses[1] or side > 0 else 0.5
        for steps in range(int(_REACH / 4)):
            if reached(self.g(np.float64(t + side * stride * steps))):
                return t + side * stride * steps
        raise AccuracyError(
            "alpha is too near a threshold, where a solution runs to 0 or ∞. Move it a little."
        )

    def span(self, low: float, high: float, surplus: Any) -> tuple[float, float]:
        """A range of t that holds every positive solution, for log α from `low` to `high`."""
        if all(
            c.density is None for law in (self.noise, self.signal) if law for c in law.components
        ):
            top = float(self.guess(low)) + 0.01  # no law is harder to estimate than a Gaussian
        else:
            top = max(float(self.guess(low)), self.scales[1] - min(low, 0)) + 2
            top = self._beyond(top, 1, lambda p: p.value + p.error < low)
        if self.fisher < math.inf:
            bottom = -high - math.log(self.fisher) - 0.01
        else:
            bottom = min(self.scales[0], top - 1) if top > -math.inf else self.scales[0]
            levels = np.broadcast_to(np.asarray(self.level, float), np.shape(surplus))
            over = np.max(levels, where=surplus < 0, initial=-math.inf)
            under = np.min(levels, where=surplus > 0, initial=math.inf)
            bottom = self._beyond(bottom, -1, lambda p: over + p.error < p.value < under - p.error)
        return bottom, top if top > bottom else max(bottom + 1, self.scales[1])

    def _exists(self) -> None:
        if not self.signal and not np.all(self.level > 0):
            raise NoSolution(
                "Without a prior, (30) has a definite solution only for alpha > 1. "
                "Raise alpha, or give a signal law."
            )

    def _unique_start(self, surplus: float) -> Start | None:
        """A start for the one solution, or None if that is q = 0."""
        level, lower = float(self.level), -math.inf
        if surplus >= 0:
            if self.plain or (self.signal and not scales(self.signal)):
                return None
            points: list[Point] = []

            def decided(p: Point) -> bool:
                points.append(p)
                flat = abs(p.slope) < 1e-3 and p.value + 20 * abs(p.slope) + p.error < level
                return flat or p.value - p.error > level or (surplus == 0 and len(points) > 3)

            lower = self._beyond(self.scales[0], -1, decided)
            if not points[-1].value - points[-1].error > level:
                return None
        t = self.guess(level)[()]
        if not t > lower:
            t = max(self.scales[1], lower + 1)
        return Start(np.float64(t), lower, math.inf, True)

    def solutions(self, first: bool = False) -> list[Found]:
        """All solutions by rising q_s, or only the first."""
        self._exists()
        ar, level, surplus = self.ar, float(self.level), self.surplus(float(self.alpha))
        if self.unique:
            start = self._unique_start(surplus)
            starts, zero = [start] if start else [], not start
        elif first and surplus > 0 and self.plain:
            starts, zero = [], True
        else:
            key = "trace", self.information
            if key not in ar.memo:
                nodes = branches.grid(*self.span(level, level, surplus * self.plain))
                ar.memo[key] = branches.trace(self.g, nodes, (level, level))
            starts = branches.starts(self.branch, ar, ar.memo[key], self.level)
            zero = not starts or not starts[0].falling
        return [Found()] * zero + [
            _found(branches.root(self.branch, ar, start, self.level), bool(start.falling))
            for start in (starts[: 1 - zero] if first else starts)
        ]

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
        if count < 4 or (not self.plain and (surplus > 0).any()):
            ar.single()
        good = (abs(surplus) > 1e-6) & (bool(self.signal) | (level > 0))
        zero = good & (surplus > 0)
        index = np.flatnonzero(good & ~(zero & (first or self.unique)))
        table, rank = np.zeros((1, 7, count)), zero.astype(int)
        if len(index):
            which, start, unsure = branches.crossings(self._traced(index, surplus), level[index])
            good[index[unsure]] = False
            which, start = index[which[start.falling]], Start(*(c[start.falling] for c in start))
            order = np.arange(len(which)) - np.searchsorted(which, which) + rank[which]
            if first:
                which, start = which[order == 0], Start(*(c[order == 0] for c in start))
                order = 0 * which
            if len(which):
                root = branches.newton(self.g, self.floats, start, level[which])
                table = np.zeros((order.max() + 1, 7, count))
                table[order, :, which] = np.array([*root.values, *root.errors, root.slope]).T
                np.add.at(rank, which, 1)
        for k in range(1, len(table)):
            table[k] = np.where(rank > k, table[k], table[k - 1])
        table[:, 3:6, ~good | (rank == 0)] = math.inf
        return [Found(*rows) for rows in table]

    def _traced(self, index: np.ndarray, surplus: np.ndarray) -> Trace:
        """One trace for many α, fine enough that most roots need one more value of the curve."""
        level = np.broadcast_to(self.level, surplus.shape)[index]
        wanted = np.zeros(len(surplus))
        wanted[index] = surplus[index]
        ends = level.min(), level.max()
        bottom, top = self.span(*ends, wanted)
        curve = branches.trace(self.g, branches.grid(bottom, top), ends)
        t = branches.crossings(curve, level)[1].t
        cells, counts = np.unique(np.floor(t / 0.04), return_counts=True)
        if len(t) < 1.5 * len(cells) or not len(counts):
            return curve
        fine = 0.04 * np.union1d(cells, cells + 1)
        rest = np.array([u for u in branches.grid(bottom, top) if abs(fine - u).min() > 0.02])
        return branches.trace(self.g, np.union1d(fine, rest), ends)

"""The numbers of one-variable integrals, for many values of their parameters at once.

Each takes the first route that suits it: a rule of `quick.py` if it is under a Gaussian,
panels at its charted features if it plainly converges, and else a survey of the whole integrand,
which also tells whether it diverges.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from hdsym.averages import quick
from hdsym.averages.anatomy import Anatomy
from hdsym.averages.chart import Chart, Surveyor, standard_law
from hdsym.averages.convergence import Convergence
from hdsym.averages.evaluator import Evaluator, Values
from hdsym.averages.measure import FLAT, STANDARD
from hdsym.averages.node import Average
from hdsym.averages.shapes import SLOWEST, UNDEFINED, as_exact
from hdsym.averages.symmetry import is_odd
from hdsym.averages.window import window
from hdsym.laws.bound import BoundLaw
from hdsym.laws.density import Density
from hdsym.laws.integrand import Integrand, integrand_of, pieces_of
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.features import is_high
from hdsym.numeric.quadrature import Mark, Nodes, integrate
from hdsym.plain import anywhere, stacked
from hdsym.symbolic.special import Phi, phi, x

_CHUNK = 1024  # integrals at a time: each may have some hundred nodes, with integrals inside
_TILT_SPACING = 8  # between marks where a tilted bell may peak: panels resolve one that near
_APART = 40  # widths: steep factors whose features lie further apart peak unseen between them
_BELL_REACH = 1e4  # a feature beyond it counts only with a huge factor, and is then surveyed
_LOST = 8  # roundings of its place, within which a node cannot be told from a pole
_LOST_SHARE = 1000  # the mass so lost may be this many times the rounding of the nodes beside it
_PLACED = (
    1e-6  # with a larger error in its place, the values beside a jump say nothing of its height
)
_MAX_TILT = 400  # beyond it, finding the peak is cheaper than marking all places where it may be
_MODEST = sp.log, sp.tanh, sp.atan, sp.erf, sp.erfc, sp.sin, sp.cos, Phi, phi


class Integrals(Evaluator):
    """Averages over the same variable and law. They share their nodes.

    `compiled(expressions)` gives the evaluator of some expressions, which may hold averages.
    """

    def __init__(
        self, nodes: Sequence[Average], compiled: Callable[[Sequence[sp.Expr]], Evaluator]
    ) -> None:
        (self.variable,), self.measure = nodes[0].variables, nodes[0].measure
        self.rows, self.compiled = [node.function for node in nodes], compiled
        self.symbols = set().union(*(node.free_symbols for node in nodes))
        self.nodes = nodes
        self.anatomy = Anatomy(self.rows, self.variable)
        self.surveyor = Surveyor(self.anatomy)
        self.checked = [*self.rows, *self.anatomy.monitors]
        self.law = None if self.measure in (STANDARD, FLAT) else self.measure.law
        self.own = [sp.S(e) for e in (self.law.blur, *self.law.values)] if self.law else []
        self.shaping = set().union(*(e.free_symbols for e in self.own[1:]))
        self.standard, self.flat = self.measure == STANDARD, self.measure == FLAT
        self.prepare = compiled([*self.surveyor.needs, *self.own])
        self.convergence = Convergence(nodes, self.own, compiled)

    @cached_property
    def plain(self) -> Evaluator:
        return self.compiled(self.checked)

    @cached_property
    def unmonitored(self) -> Evaluator:
        return self.compiled(self.rows)

    @cached_property
    def weighted(self) -> Evaluator:
        """With the bell inside, where it can join an exponential that would overflow alone."""
        weight = phi(self.variable) if self.measure == STANDARD else 1
        return self.compiled([row * weight for row in self.checked])

    @cached_property
    def anchored(self) -> list[Integrand] | None:
        """The weighted rows in their exact gaps to their poles, if they have no parameters."""
        if self.symbols or self.has_opaque_row:
            return None
        weight = phi(x) if self.measure == STANDARD else 1
        rows = (pieces_of(row.xreplace({self.variable: x}) * weight) for row in self.checked)
        finite = ((p for p in row if not p.expr.has(*UNDEFINED, sp.oo, -sp.oo)) for row in rows)
        return [integrand_of(tuple(pieces)) for pieces in finite]

    @cached_property
    def bounds(self) -> tuple[Evaluator, int] | None:
        """The bounds of a window that all rows share, and how many are lower ones."""
        (lower, upper), *others = {window(row, self.variable) for row in self.rows}
        if others or not (lower or upper) or not self.symbols:
            return None
        return self.compiled([*lower, *upper]), len(lower)

    def _ends(self, ar: Arithmetic, given: Values, lower: Any, upper: Any) -> tuple[Any, Any]:
        """These ends, narrowed to the window. A bound that is not between them narrows nothing."""
        if self.bounds:
            evaluator, count = self.bounds
            ends = evaluator(ar, given)[0]
            for end in ends[:count]:
                lower = np.where((end > lower) & (end < upper), end, lower)[()]
            for end in ends[count:]:
                upper = np.where((end > lower) & (end < upper), end, upper)[()]
        return lower, upper

    @cached_property
    def has_opaque_row(self) -> bool:
        return any(row.has(Average) for row in self.rows) or any(self.convergence.opaque)

    @cached_property
    def may_be_huge(self) -> bool:
        """Whether some factor can make up for an underflow. If not, floats lose nothing by one."""
        return any(map(_may_be_huge, self.rows))

    @cached_property
    def may_spike(self) -> bool:
        """Whether a narrow feature can hold mass. That of a root or a logarithm cannot."""
        parts = (e for row in self.rows for e in row.atoms(sp.Function, sp.Pow, Average))
        return any(
            not (e.exp.is_positive and e.exp.is_Rational and not is_high(e.exp))
            if e.is_Pow
            else not isinstance(e, sp.log | sp.Abs | sp.Piecewise)
            for e in parts
            if self.variable in e.free_symbols
        )

    def __call__(self, ar: Arithmetic, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Values and errors, as arrays [row, *the shape that the parameters broadcast to]."""
        ar.memo["integrated"] = True
        given = {symbol: values[symbol] for symbol in self.symbols}
        if not ar.kit.tiny and self.law and any(row.has(sp.sin, sp.cos) for row in self.rows):
            # Floats find out far sooner that it oscillates too often.
            floats = ar.at(None)
            self(floats, {s: floats.kit.number(v) for s, v in given.items()})
        given, shape = _flattened(given)
        count, rows = math.prod(shape), len(self.rows)
        if not shape:
            results = self._some(ar, given, 1)[:, :rows]
        else:
            results = np.empty((2, rows, count), ar.kit.dtype)
            size = 1 if any(type(given[s]) is np.ndarray for s in self.shaping) else _CHUNK
            for start in range(0, count, size):
                which = slice(start, start + size) if size > 1 else start
                some = self._some(ar, _taken(given, which), min(size, count - start))
                results[:, :, start : start + size] = some[:, :rows]
        if (lost := abs(results[0]) <= results[1]).any():
            lost &= (results[1] < math.inf) & (results[1] > 0)
            for row in np.flatnonzero(lost.any(axis=1)).tolist():
                if is_odd(self.nodes[row]):  # and its finite error shows that it converges
                    results[:, row, lost[row]] = ar.kit.number(0)
        results = results.reshape(2, rows, *shape)
        return tuple(results if shape else results.tolist())

    def roughly(self, ar: Arithmetic, values: Values) -> Any:
        if not self.standard:
            return self(ar, values)[0]
        given, shape = _flattened({symbol: values[symbol] for symbol in self.symbols})
        chart = self.surveyor.chart(ar, self.prepare.roughly(ar, given))
        results = np.empty((len(self.rows), math.prod(shape)))
        results.fill(math.nan)

        def function(z: np.ndarray, which: np.ndarray) -> np.ndarray:
            at = _taken(given, (which, None)) if shape else given
            rows = self.unmonitored.roughly(ar, {**at, self.variable: z})
            return stacked(rows, (len(which), z.shape[-1]))

        quick.roughly(function, chart, self._tame(ar, chart, None, 0), self.may_be_huge, results)
        if not math.isfinite(np.add.reduce(results, None)):
            which = np.flatnonzero(~np.isfinite(results).all(axis=0))
            results[:, which] = np.reshape(self(ar, _taken(given, which))[0], (len(results), -1))
        return results.reshape(-1, *shape) if shape else results[:, 0].tolist()

    def _tame(self, ar: Arithmetic, chart: Chart, law: BoundLaw | None, blur: Any) -> Any:
        """For each integral, whether it plainly converges, and has no features but the chart's."""
        tame = chart.tame & (chart.tilt <= (-1 if self.flat else _MAX_TILT))
        if law:
            index = min(law.tail_index(-1), law.tail_index(1))
            tame = tame & (chart.tilt == 0) & (chart.degree < index - float(SLOWEST))
        if (self.may_be_huge or not ar.kit.tiny) and self.convergence.is_steep:
            own = law.marks(blur) if law else [(0, 1)]
            tame = tame & ~_are_apart([*own, *chart.marks])
        return tame

    def _some(self, ar: Arithmetic, given: Values, count: int) -> np.ndarray:
        numbers, slips = self.prepare(ar, given)
        chart = self.surveyor.chart(ar, numbers, slips)
        results = np.empty((2, len(self.checked), count), ar.kit.dtype)
        law, blur = None, 0
        if self.law:
            blur, *shapes = numbers[-len(self.own) :]
            known = [
                as_exact(n) if e.free_symbols else e
                for e, n in zip(self.own[1:], shapes, strict=True)
            ]
            law = standard_law(ar, self.law, known)
        tame = self._tame(ar, chart, law, blur)

        def function(z: np.ndarray, which: np.ndarray) -> tuple:
            at = {**_taken(given, (which, None)), self.variable: z}
            return _stacked(ar, self.plain(ar, at), (len(which), z.shape[-1]))

        lost: Any = False
        for at, off in chart.jumps:
            lost = lost | ((abs(at) < math.inf) & np.logical_not(off < _PLACED * (1 + abs(at))))
        if self.standard and anywhere(tame) and not anywhere(lost):
            done = quick.checked(
                ar, function, chart, tame, self.may_be_huge, results, not self.anatomy.inner
            )
            if done[0] if count == 1 else done.all():
                return results
        else:
            done = np.zeros(count, bool)
        tame = np.broadcast_to(tame, count)
        marks = self._marks(ar, chart, count)
        if len(which := np.flatnonzero(tame & ~done)):
            results[:, :, which] = self._by_panels(ar, given, which, marks, law, blur)
        for i in np.flatnonzero(~tame).tolist():
            results[:, :, i] = self._with_care(ar, given, i, marks, law, blur, chart)
        results[1] = np.where(
            self._is_unplaced(ar, chart) & (results[1] != 0), math.inf, results[1]
        )
        if chart.jumps:
            at, off = (
                np.stack([column + marks[0][0] for column in columns], axis=1)
                for columns in zip(*chart.jumps, strict=True)
            )
            results[1] += self._moved_jumps(ar, given, at, off, law, blur)
        results[1] = np.where(lost & (abs(results[0]) < math.inf), math.inf, results[1])
        return results

    def _is_unplaced(self, ar: Arithmetic, chart: Chart) -> Any:
        """For each integral, whether a feature is so narrow that rounded nodes may miss it."""
        if not self.may_spike:
            return False
        reach = _BELL_REACH if self.measure == STANDARD else math.inf
        unplaced: Any = False
        for at, width in chart.marks:
            narrow = (width > 0) & (width < _LOST * _LOST_SHARE * ar.kit.eps * abs(at))
            unplaced = unplaced | (narrow & (abs(at) < reach))
        return unplaced

    def _marks(self, ar: Arithmetic, chart: Chart, count: int) -> list[Mark]:
        """The chart's marks and the bell's, with a harmless one where an integral has fewer."""
        zero = ar.vector([ar.kit.number(0)] * count)
        spare = zero + (1 if self.measure == STANDARD else math.inf)
        marks = [(zero, spare)]
        for at, width in chart.marks:
            idle = ~(abs(at + zero) < math.inf) | (width != width)
            if self.measure == STANDARD:  # the bell is narrower than such a feature
                idle |= (width >= 1) & (width < math.inf) & (abs(at) < 30 * width)
            if not idle.all():
                marks.append((np.where(idle, zero, at), np.where(idle, spare, width)))
        tilt = np.where(chart.tilt <= _MAX_TILT, chart.tilt, 0) * np.full(count, self.standard)
        for at in range(_TILT_SPACING, int(tilt.max()) + _TILT_SPACING // 2, _TILT_SPACING):
            marks += [(zero + side * at * (at < tilt + _TILT_SPACING), spare) for side in (-1, 1)]
        return marks

    def _by_panels(
        self,
        ar: Arithmetic,
        given: Values,
        which: np.ndarray,
        marks: list[Mark],
        law: BoundLaw | None,
        blur: Any,
    ) -> tuple[np.ndarray, np.ndarray]:
        given = _taken(given, which)
        marks = [tuple(c[which] if np.ndim(c) else c for c in mark) for mark in marks]
        singular = [at + 0 * width for at, width in marks if np.any(width == 0)]

        exact = self.anchored if any(np.any(place != 0) for place in singular) else None

        def integrand(nodes: Nodes, *_: Any) -> list[np.ndarray]:
            if exact:
                pairs = [row.rows(ar, nodes) for row in exact]
                return [pair[k] for k in (0, 1) for pair in pairs]
            at = {**_taken(given, nodes.owner), self.variable: nodes.x}
            values, errors = _stacked(ar, self.weighted(ar, at), nodes.offset.shape)
            for place in singular:  # rounding puts a node on the pole, or past it
                place = place[nodes.owner] if np.ndim(place) else place
                gap, lost = abs(nodes.beyond(place)), _LOST * ar.kit.eps * abs(place)
                errors = np.where(gap <= _LOST_SHARE * lost, _LOST_SHARE * errors, errors)
                values, errors = (np.where(gap <= lost, 0, rows) for rows in (values, errors))
            return [*values, *errors]

        options: dict = {"checked": len(self.checked), "bounded": True}
        if law is None:
            ends = self._ends(ar, given, -math.inf, math.inf)
            values, errors = integrate(
                ar, lambda nodes: (integrand(nodes), 0), marks, *ends, **options
            )
        else:
            blur = blur[which] if np.ndim(blur) else blur
            ends = (-math.inf, math.inf) if np.any(blur != 0) else law.support()
            ends = self._ends(ar, given, *ends)
            # scipy's densities read x itself, whose rounding counts next to an edge.
            options["absolute"] = not isinstance(law.components[0].density, Density | None)
            options["scored"] = False
            values, errors = law.average(blur, integrand, marks, *ends, **options)
        return values[: len(errors)], errors

    def _with_care(
        self,
        ar: Arithmetic,
        given: Values,
        index: int,
        marks: list[Mark],
        law: BoundLaw | None,
        blur: Any,
        chart: Chart,
    ) -> np.ndarray:
        """One integral, after a survey of each row times the weight. What diverges is exact."""
        point = _taken(given, index)
        if not (verdict := self.convergence.verdict(ar, point, law, chart.refusal)):
            return ar.vector([[math.nan], [math.inf]])
        marks, infinite = marks + verdict.marks, verdict.infinite
        results = np.zeros((2, len(self.checked)), ar.kit.dtype)
        if finite := [i for i in range(len(self.rows)) if i not in infinite]:
            if infinite:
                results[:, finite] = self._only(tuple(finite))(ar, point)
            else:
                results[:] = np.array(
                    self._by_panels(ar, given, np.array([index]), marks, law, blur)
                )[..., 0]
                results[1, : len(self.rows)] += verdict.unseen
        results[0, list(infinite)] = [ar.kit.number(value) for value in infinite.values()]
        return results

    def _only(self, rows: tuple[int, ...]) -> "Integrals":
        nodes = [Average(self.rows[i], [self.variable], self.measure) for i in rows]
        return Integrals(nodes, self.compiled)

    def _moved_jumps(
        self,
        ar: Arithmetic,
        given: Values,
        at: np.ndarray,
        off: Any,
        law: BoundLaw | None,
        blur: Any,
    ) -> np.ndarray:
        """The error that comes of not knowing exactly where the jumps are: [integral, jump]."""
        present = abs(at) < math.inf
        at, off = np.where(present, at, 0), np.where(present, off, 0)
        sides = np.concatenate([at - 2 * off, at + 2 * off], axis=1)
        where = {**_taken(given, (slice(None), None)), self.variable: sides}
        values = _stacked(ar, self.weighted(ar, where), sides.shape)[0]
        if law is not None:
            nodes = Nodes(sides, 0 * sides, np.arange(len(at))[:, None])
            log = law.posterior(nodes, blur[:, None] if np.ndim(blur) else blur).log_density
            values = values * ar.kit.array.exp(log)
        left, right = np.split(values, 2, axis=-1)
        size = abs(right - left) * off
        return np.where(size < math.inf, size, 0).sum(axis=-1)


def _may_be_huge(e: sp.Basic) -> bool:
    """Whether an exponential or a high power may take an expression past the largest float."""
    if isinstance(e, sp.exp):
        return not e.args[0].is_nonpositive
    if e.is_Pow and is_high(e.exp):
        return True
    if isinstance(e, _MODEST) or (e.is_Pow and e.exp.is_negative and (e.base - 1).is_nonnegative):
        return False
    return any(map(_may_be_huge, e.args))


def _are_apart(marks: list[Mark]) -> np.ndarray:
    """For each integral, whether two of its features lie many times their widths apart."""
    columns = np.broadcast_arrays(*(np.asarray(c, float) for mark in marks for c in mark))
    at, reach = np.array(columns[::2]), _APART * np.array(columns[1::2])
    known = (abs(at) < math.inf) & (reach > 0)
    rightmost = np.where(known, at - reach, -math.inf).max(axis=0)
    return rightmost > np.where(known, at + reach, math.inf).min(axis=0)


def _flattened(given: dict[sp.Symbol, Any]) -> tuple[dict[sp.Symbol, Any], tuple[int, ...]]:
    """The values with each array spread out flat, and the shape that those broadcast to."""
    if np.ndarray not in map(type, given.values()):
        return given, ()
    arrays = {s: v for s, v in given.items() if type(v) is np.ndarray}
    shape = np.broadcast_shapes(*(v.shape for v in arrays.values()))
    flat = {s: np.broadcast_to(v, shape).ravel() if shape else v[()] for s, v in arrays.items()}
    return given | flat, shape


def _taken(given: Values, which: Any) -> dict[sp.Symbol, Any]:
    return {s: v[which] if isinstance(v, np.ndarray) else v for s, v in given.items()}


def _stacked(ar: Arithmetic, results: tuple[Sequence, Sequence], shape: tuple) -> tuple:
    return stacked(results[0], shape, ar.kit.dtype), stacked(results[1], shape, ar.kit.dtype)

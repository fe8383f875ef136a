"""All branches of a system along one parameter, in floats."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.averages.evaluate import plan_for
from hdsym.equations.faces import Face, face_with
from hdsym.equations.sketch import sketch
from hdsym.equations.system import Given, System, exactly, linearisation, tabulated
from hdsym.errors import AccuracyError
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS
from hdsym.solvers.continuation import FINEST, Curve, Tracer
from hdsym.solvers.multistart import settle, spread, start_count
from hdsym.solvers.newton import Box, Function, Linearised, applied, inverse

_FAR = 1e8  # times its usual size: an unknown beyond this is on its way to infinity
_ON_FACE = 1e-12  # an unknown this near to 0 or to an end, against its scale, may be pinned there
_SWITCH = 30 * FINEST  # how far from a bifurcation the other branches are picked up
_NEAR = 2e-3  # a stray point this near to a known branch's chords is taken to be on it
_MAX_BRANCHES = 200  # more suggest a periodic equation
_SCREENED = {0: 2**14, 1: 2**10}  # points, by the depth of the integrals: about 0.05 s of work
_FILLING = 32  # points along each chord of a known branch, which are then `_NEAR` each other
_NEARER = 0.5  # the share of the way to a known branch within which another is suspected


class Traced(NamedTuple):
    face: Face
    curve: Curve


class Survey:
    """The branches that are known so far. A point holds the unknowns, and last the parameter."""

    def __init__(
        self,
        system: System,
        parameter: sp.Symbol,
        span: tuple[float, float],
        given: Given,
        seeds: np.ndarray,
    ) -> None:
        """The `seeds` show the sizes that the unknowns take."""
        self.system, self.parameter, self.span, self.given = system, parameter, span, given
        self.ar, self.symbols = Arithmetic(FLOATS), (*system.unknowns, parameter)
        self.moving = any(end.has(parameter) for ends in system.ranges for end in ends)
        self._box = lru_cache(maxsize=16)(self._box_at)
        lower, upper = self.ranges(sum(span) / 2)
        largest = abs(seeds).max(axis=0, initial=0)
        limits = np.array([upper - lower, largest, np.maximum(lower, -upper), np.ones(len(lower))])
        self.floor = np.where(limits > 0, limits, math.inf).min(axis=0)
        self.far = np.maximum(_FAR * np.maximum(self.floor, 1), 10 * largest)
        self.whole = self.tracer(face_with(system, (), ()))
        self.branches: list[Traced] = []

    def ranges(self, value: float) -> Box:
        """The box of the unknowns and the parameter, at a value of that."""
        return self._box(float(np.clip(value, *self.span)) if self.moving else self.span[0])

    def _box_at(self, value: float) -> Box:
        box = self.system.box(self.ar, {**self.given, self.parameter: value})
        return Box(*(np.append(ends, own) for ends, own in zip(box, self.span, strict=True)))

    def at(self, outputs: Sequence[sp.Expr], points: np.ndarray) -> np.ndarray:
        """Values and errors [point, output]."""
        return tabulated(self.ar, plan_for(tuple(outputs), None), self.symbols, points, self.given)

    def tracer(self, face: Face) -> Tracer:
        entries = [entry for row in face.across for entry in row]

        def watch(point: np.ndarray) -> float:
            if not entries:
                return 1
            values, errors = self.at(entries, point[None])[:, 0]
            matrix = np.where(abs(values) <= errors, 0, values).reshape(len(face.across), -1)
            return np.linalg.det(matrix)

        function = linearisation(face.residuals, self.symbols, self.given)
        return Tracer(self.ar, function, self.ranges, self.floor, self.far, watch)

    def face_at(self, point: np.ndarray, reach: float = _ON_FACE) -> tuple[Face, np.ndarray]:
        """The face that a point lies on, and the point moved exactly onto it."""
        box, near = self.ranges(point[-1]), reach * self.whole.scale(point)
        pins, places = {}, {}
        for i, unknown in enumerate(self.system.unknowns):
            numbers = box.lower[i], box.upper[i], 0
            for end, number in zip((*self.system.ranges[i], sp.S.Zero), numbers, strict=True):
                if abs(point[i] - number) <= near[i]:
                    pins[unknown], places[unknown] = end, number
        values = tuple(exactly(self.ar, self.given).items())
        face = face_with(self.system, tuple(pins.items()), values)
        pinned = {unknown: places[unknown] for unknown, _ in face.pins}
        return face, np.array([pinned.get(s, v) for s, v in zip(self.symbols, point, strict=True)])

    def add(self, seed: np.ndarray) -> bool:
        """Trace the branch through a point and all that split off. False if it is not regular."""
        waiting = [seed]
        while waiting:
            first = waiting[-1] is seed
            face, point = self.face_at(waiting.pop())
            tracer = self.tracer(face)
            known = (curve for own, curve in self.branches if set(own.pins) >= set(face.pins))
            if any(tracer.passes(curve.points, curve.tangents, point) for curve in known):
                continue
            if (curve := tracer.trace(point)) is None:
                if first:
                    return False
                continue
            self.branches.append(Traced(face, curve))
            if len(self.branches) > _MAX_BRANCHES:
                raise AccuracyError(
                    f"There are more than {_MAX_BRANCHES} branches. Narrow the ranges."
                )
            for event in curve.events:
                if event.kind != "fold":
                    waiting += list(self.whole.exits(event.point, _SWITCH))
        return True

    def add_strays(self) -> None:
        """Let many starts settle on the nearest branch, to find the loops between the searches."""

        def square(function: Function, *arguments: Any) -> Linearised:
            tables = function(*arguments)
            return Linearised(*(np.concatenate([t, np.zeros_like(t[:, :1])], 1) for t in tables))

        rough = sketch(self.system.residuals, self.symbols, self.given)
        box = self.ranges(sum(self.span) / 2)
        count = start_count(len(self.symbols))
        starts = np.concatenate([spread(box, count), self._unexplained(box, rough)[:count]])
        exact = partial(square, self.whole.function)
        for point in settle(self.ar, exact, starts, box, rough and partial(square, rough)):
            lower, upper = self.ranges(point[-1])
            inside = (lower <= point) & (point <= upper) & (abs(point) < self.far)
            if inside.all() and not self.branches_near(point, _NEAR):
                self.add(point)

    def _unexplained(self, box: Box, rough: Function | None) -> np.ndarray:
        """Points at which the equations put a branch much nearer than any that is known.

        One look at very many points is cheap, and a small loop bends the equations around it. The
        points come with the nearest first.
        """
        from scipy.spatial import KDTree

        integrals = plan_for(self.system.residuals, None).dimensions
        points = spread(box, _SCREENED.get(integrals, 2), by_value=True)
        residuals, errors, jacobian = (rough or self.whole.function)(
            self.ar, points, np.zeros(len(points), int)
        )
        unit = np.minimum(box.upper - box.lower, np.maximum(self.floor, self.far / _FAR))
        rows = jacobian * unit
        # The shortest step that would cancel the residuals.
        weights = applied(inverse(self.ar.kit, rows @ np.swapaxes(rows, 1, 2)), residuals)
        lengths = np.sqrt((weights * residuals).sum(axis=1))
        known = [curve.points / unit for _, curve in self.branches]
        filled = [
            np.linspace(nodes[:-1], nodes[1:], _FILLING).reshape(-1, len(unit)) for nodes in known
        ]
        gaps = KDTree(np.concatenate(known + filled)).query(points / unit)[0] if known else math.inf
        shares = np.where((errors < math.inf).all(axis=1), lengths / gaps, math.inf)
        order = np.argsort(shares)
        return points[order[shares[order] < _NEARER]]

    def branches_near(self, point: np.ndarray, reach: float) -> list[Traced]:
        return [b for b in self.branches if self.whole.nearest(b.curve.points, point)[2] < reach]

    def words(self, point: np.ndarray) -> str:
        return ", ".join(f"{s} = {v:.6g}" for s, v in zip(self.symbols, point, strict=True))

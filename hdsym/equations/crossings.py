"""Where the preferred branch of a potential changes, in floats."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy as sp

from hdsym.equations.faces import Face
from hdsym.equations.survey import Survey
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.solvers.continuation import FINEST
from hdsym.solvers.newton import Box, Linearised, newton

_REFINEMENTS, _PARTS = 2, 16  # of each interval in which the pick changes
_NEWTON_STEPS = 8  # from a chord of a branch onto the branch


class Arc(NamedTuple):
    """A part of a branch along which the parameter rises."""

    face: Face
    points: np.ndarray


class Crossing(NamedTuple):
    """The pick below a crossing and the pick above it, each as a face and a point near it."""

    below: tuple[Face, np.ndarray]
    above: tuple[Face, np.ndarray]


def crossings(survey: Survey, preference: sp.Expr) -> tuple[list[Crossing], list[np.ndarray]]:
    """The places where two separate branches tie for the least `preference`, and the picks.

    The picks are points by rising parameter, in one array for each stretch on one branch.
    """
    arcs = _arcs(survey)
    if not arcs:
        return [], []
    grid = np.unique(np.concatenate([arc.points[:, -1] for arc in arcs]))
    for turn in range(_REFINEMENTS + 1):
        points = np.array([_on_grid(survey, arc, grid) for arc in arcs])  # [arc, grid, coordinate]
        values, errors = np.full((2, *points.shape[:2]), math.nan)
        there = ~np.isnan(points).any(axis=-1)
        values[there], errors[there] = survey.at([preference], points[there])[..., 0]
        errors = 8 * errors
        worse = values - errors > np.fmin.reduce(values + errors, axis=0)
        best = ~worse & np.isfinite(values + errors)
        changes = [k for k in range(1, len(grid)) if (best[:, k - 1] & worse[:, k]).any()]
        if turn == _REFINEMENTS or not changes:
            break
        grid = np.union1d(grid, [np.linspace(grid[k - 1], grid[k], _PARTS) for k in changes])
    picks: list[list[np.ndarray]] = []
    found, current = [], np.zeros(len(arcs), bool)
    for k in np.flatnonzero(best.any(axis=0)):
        if not (current & best[:, k]).any():
            picks.append([])
            for a in np.flatnonzero(current & worse[:, k])[-1:]:
                b = max(np.flatnonzero(best[:, k]), key=lambda b: tuple(points[b, k]))
                for j in np.flatnonzero(worse[b, :k] & best[a, :k])[-1:]:
                    gaps = [survey.whole.distance(*points[[a, b], i]) for i in range(j, k + 1)]
                    if np.nanmin(gaps) > 10 * FINEST:  # else they meet, and nothing jumps
                        found.append(Crossing(*((arcs[i].face, points[i, k]) for i in (a, b))))
            current = best[:, k]
        current = current & best[:, k]
        picks[-1].append(points[np.flatnonzero(current)[-1], k])
    return found, list(map(np.array, picks))


def _arcs(survey: Survey) -> list[Arc]:
    arcs = []
    for face, curve in survey.branches:
        rising = np.diff(curve.points[:, -1]) > 0
        turns = [0, *(np.flatnonzero(np.diff(rising)) + 1), len(rising)]
        for a, b in pairwise(turns if len(rising) else []):
            arcs.append(Arc(face, curve.points[a : b + 1][:: 1 if rising[a] else -1]))
    return arcs


def _on_grid(survey: Survey, arc: Arc, grid: np.ndarray) -> np.ndarray:
    """The arc's point at each value of the parameter, or nan where it has none."""
    own, function = arc.points[:, -1], survey.tracer(arc.face).function
    covered = np.flatnonzero((own[0] <= grid) & (grid <= own[-1]))
    starts = np.transpose([np.interp(grid[covered], own, column) for column in arc.points.T[:-1]])

    def at_fixed(ar: Arithmetic, unknowns: np.ndarray, which: np.ndarray) -> Linearised:
        points = np.column_stack([unknowns, grid[covered][which]])
        residuals, errors, jacobian = function(ar, points, which)
        return Linearised(residuals, errors, jacobian[..., :-1])

    box = Box(*np.array([survey.ranges(p) for p in grid[covered]]).transpose(1, 0, 2)[..., :-1])
    found = newton(survey.ar, at_fixed, starts, box, limit=_NEWTON_STEPS)
    sure = (found.errors < FINEST**2 * (abs(starts) + survey.floor[:-1])).all(axis=1)
    points = np.full((len(grid), len(survey.symbols)), math.nan)
    points[covered[sure]] = np.column_stack([found.point, grid[covered]])[sure]
    return points

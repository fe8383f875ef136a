"""Where the Gaussian components of a mixture hand over to one another.

With shares sᵢ and scores Sᵢ, the mixture's score has the slope ⟨1/varianceᵢ⟩ − Var(Sᵢ). So it can
fall only where two components with different scores both have a share. Each log-density is a
parabola, whose greatest lead over another on a whole cell is known exactly.
"""

import math
from typing import Any

import numpy as np

from hdsym.laws.bound import BoundLaw

_BLOCK = 2**18  # components times cells at a time
_RESOLVED = 2  # the change of a log-ratio across a cell that a grid resolves


class Switches:
    """The Gaussian components of a law smoothed by q, in floats."""

    def __init__(self, law: BoundLaw, q: Any) -> None:
        own = [c for c in law.components if not (c.density or c.sampled) and q + c.blur > 0]
        rows = [(c.location, q + c.blur, law.ar.kit.log(c.weight)) for c in own]
        self.mean, self.variance, log_weight = np.array(rows, float).reshape(-1, 3).T[..., None]
        self.level = log_weight - np.log(self.variance) / 2
        # With one variance the posterior mean rises across each switch, which no grid can miss.
        self.uneven = len(np.unique(self.variance)) > 1

    def last(self) -> float:
        """A distance from 0 beyond which the widest components are far ahead of all others."""
        if not self.uneven:
            return 0.0
        j = self.variance.argmax()
        rest = self.variance < self.variance[j]
        bend = 1 / self.variance[rest] - 1 / self.variance[j]
        tilt = (self.mean / self.variance)[rest] - self.mean[j] / self.variance[j]
        at_zero = self.level - self.mean**2 / (2 * self.variance)
        margin = np.maximum(at_zero[rest] - at_zero[j], 0) - math.log(np.finfo(float).eps)
        return float(np.max(2 * abs(tilt) / bend + np.sqrt(2 * margin / bend), initial=0))

    def hidden(self, y: np.ndarray) -> np.ndarray:
        """For each cell of a grid, whether a descent may hide in it that its ends do not show."""
        if not self.uneven:
            return np.zeros(len(y) - 1, bool)
        y, step = np.asarray(y, float), max(1, _BLOCK // len(self.mean))
        return np.concatenate(
            [self._hidden(y[i : i + step + 1]) for i in range(0, len(y) - 1, step)]
        )

    def _hidden(self, y: np.ndarray) -> np.ndarray:
        score = (y - self.mean) / self.variance
        log_density = self.level - score * (y - self.mean) / 2
        leader = log_density[:, :-1].argmax(axis=0), np.arange(len(y) - 1)
        start, stop, first, second = (
            values - values[leader]
            for field in (log_density, score)
            for values in (field[:, :-1], field[:, 1:])
        )
        h = np.diff(y)
        vertex = start + first * first * h / (2 * (second - first))
        lead = np.where((first < 0) & (second > 0), vertex, np.maximum(start, stop))
        gap = np.maximum(abs(first), abs(second))
        spread = np.where(gap * h > _RESOLVED, np.exp(np.minimum(lead, 0)) * gap * gap, 0)
        return spread.sum(axis=0) > 0.5 / self.variance.max()

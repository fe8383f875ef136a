"""Seeded random trials, in this process or on any executor, and their statistics."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from operator import call
from typing import Any

import numpy as np

from hdsym.errors import InvalidInput
from hdsym.numeric.inputs import Frozen, show, whole
from hdsym.symbolic.progress import Progress

Trial = Callable[[np.random.Generator], Any]

MAX_TRIALS = 10**7  # over all the points of a sweep
_MAX_SEED = 2**128  # numpy's seed sequences hold 128 bits
_TASKS = 200  # enough to keep workers and the bar busy, and few enough to send cheaply


class Statistic(Frozen):
    """A quantity measured in independent trials, beside its prediction `theory`.

    Parameters
    ----------
    values : array
        The trials, along the last axis.
    theory : number or array, optional
        What their mean should be.

    Attributes
    ----------
    mean, std, stderr
        The mean, the spread of one trial, and that of the mean. The spreads of a single trial are
        nan.

    Examples
    --------
    >>> hd.Statistic([1, 3], theory=2.5)
    2 ± 1 (theory 2.5)
    """

    values: np.ndarray
    theory: Any
    mean: Any
    std: Any
    stderr: Any

    def __init__(self, values: Any, theory: Any = None) -> None:
        values = np.array(values, float)
        with np.errstate(invalid="ignore"):  # an infinite error has no spread
            trials, mean = values.shape[-1], values.mean(-1)
            std = values.std(-1, ddof=1) if trials > 1 else mean * math.nan
        values.flags.writeable = False
        summary = np.array([mean, std, std / math.sqrt(trials)])
        summary.flags.writeable = False
        mean, std, stderr = summary if values.ndim > 1 else summary.tolist()
        given = {"values": values, "theory": theory}
        vars(self).update(_given=given, mean=mean, std=std, stderr=stderr)

    def __repr__(self) -> str:
        if self.values.ndim == 1:
            theory = "" if self.theory is None else f" (theory {self.theory:.6g})"
            return f"{self.mean:.6g} ± {self.stderr:.2g}{theory}"
        theory = "" if self.theory is None else f" (theory {show(self.theory)})"
        return f"{show(self.mean)} ± {show(self.stderr)}{theory}"


def run_trials(
    points: Sequence[Trial], trials: int, seed: int, executor: Executor | None = None
) -> np.ndarray:
    """Call each of `points` `trials` times. The results are indexed by point, then by trial.

    The generator of a trial depends only on the seed and on the trial's number. So a point gives
    the same numbers alone or in a sweep, here or on an executor, for which it must pickle.
    """
    trials = whole(trials, "trials", 1, MAX_TRIALS // max(1, len(points)))
    seed = whole(seed, "seed", 0, _MAX_SEED)
    if not len(points):
        raise InvalidInput("The sweep has no points. Give each array at least one value.")
    if executor is not None and not isinstance(executor, Executor):
        raise InvalidInput(
            f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}. "
            "For Dask, pass client.get_executor()."
        )
    step = 1 if executor is None else math.ceil(len(points) * trials / _TASKS)
    tasks = (
        partial(_batch, point, seed, range(start, min(trials, start + step)))
        for point in points
        for start in range(0, trials, step)
    )
    results: list = []
    with Progress(len(points) * trials, "trials") as progress:
        for batch in map(call, tasks) if executor is None else executor.map(call, list(tasks)):
            results += batch
            progress.advance(len(batch))
    return np.reshape(results, (len(points), trials, *np.shape(results[0])))


def _batch(trial: Trial, seed: int, numbers: range) -> list:
    seeds = (np.random.SeedSequence(seed, spawn_key=(n,)) for n in numbers)
    return [trial(np.random.default_rng(own)) for own in seeds]

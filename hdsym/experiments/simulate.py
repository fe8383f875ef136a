"""Draw problems of finite size, fit them, and set their errors beside the theory."""

from __future__ import annotations

import math
from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from hdsym.convex.function import ConvexFunction
from hdsym.errors import AccuracyError, InvalidInput, NoSolution
from hdsym.experiments.fit import fit
from hdsym.experiments.trials import MAX_TRIALS, Statistic, run_trials
from hdsym.laws.law import Law
from hdsym.models.regression.problem import Problem
from hdsym.models.regression.solution import Solution
from hdsym.numeric.answer import sweep_shape
from hdsym.numeric.inputs import Frozen, show, whole
from hdsym.numeric.sweeps import at_point

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_SIZE = 20_000  # X then takes 3.2 GB
MEASURED = ("q_s", "train_error", "gen_error", "unexplained")


class Simulation(Frozen):
    """Errors measured on problems with N measurements and P unknowns.

    Each has `.mean`, `.std`, `.stderr`, the `.values` of the trials, and its `.theory`.
    `theory` is the whole solution, at the alpha stated and not at N/P.
    """

    q_s: Statistic
    train_error: Statistic
    gen_error: Statistic
    unexplained: Statistic | None
    theory: Solution
    N: int | np.ndarray
    P: int | np.ndarray

    def __init__(self, **fields: Any) -> None:
        vars(self).update(_given=fields)

    def to_dict(self) -> dict[str, Any]:
        """N, P and the statistics by name. Those of a sweep of one axis make a data frame."""
        return {"N": self.N, "P": self.P} | {
            f"{name}_{part}": getattr(self._given[name], part)
            for name in MEASURED
            if self._given[name]
            for part in ("mean", "std", "stderr", "theory")
        }

    def plot(
        self,
        ax: Axes | None = None,
        field: str = "q_s",
        label: str | None = None,
        theory: Solution | None = None,
    ) -> Axes:
        """Draw a field's mean ± one standard deviation on the theory's curve. Return the axes.

        `theory` may be a solution along a finer sweep of the same parameter.
        """
        from hdsym.plots.sweeps import plot_simulation

        return plot_simulation(self, ax, field, label, theory or self.theory)

    def __repr__(self) -> str:
        trials = self.q_s.values.shape[-1]
        rows = (f"  {name:<12} = {self._given[name]}" for name in MEASURED if self._given[name])
        count = f"{trials} trial{'s' * (trials > 1)}"
        title = f"Simulation of {count} with N = {show(self.N)} and P = {show(self.P)}:"
        return "\n".join([title, *rows])


def _trial(
    problem: Problem,
    loss: ConvexFunction,
    penalty: ConvexFunction | None,
    N: int,
    P: int,
    errors: str,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """q_s and the training error of one random problem. N = 0 marks a point with no solution."""
    if not N:
        return math.nan, math.nan
    X = rng.normal(0, P**-0.5, (N, P))
    noise = problem.noise.sample(N, rng)
    # Without a penalty the error does not depend on the signal, and 0 spares it rounding.
    signal = problem.signal.sample(P, rng) if penalty else np.zeros(P)
    try:
        miss = fit(X, X @ signal + noise, loss, penalty).coef - signal
    except (NoSolution, AccuracyError) as error:
        if errors == "nan":
            return math.nan, math.nan
        raise type(error)(
            f"A trial with N = {N} and P = {P} failed. {error} Near a threshold, raise size. "
            "Pass errors='nan' to mark such points and go on."
        ) from None
    return np.mean(miss**2), np.mean((noise - X @ miss) ** 2)


def simulate(
    problem: Problem,
    loss: Any,
    penalty: Any = None,
    size: int = 250,
    trials: int = 100,
    seed: int = 0,
    executor: Executor | None = None,
    *,
    errors: str = "raise",
) -> Simulation:
    """Fit (1) to `trials` random problems with √(NP) ≈ size, at each point of a sweep.

    P is size/√alpha and N is alpha·P, each rounded to the nearest whole number. The theory is at
    the alpha stated, so a mean misses it by its sampling error and a bias of order 1/size. The
    numbers depend on the seed, and not on the executor or on the other points of the sweep.
    """
    if not isinstance(problem, Problem):
        raise InvalidInput(f"problem must be a Problem, not a {type(problem).__name__}.")
    setting, free = problem.setting(loss, penalty)
    if symbols := {s for item in free if isinstance(item, sp.Basic) for s in item.free_symbols}:
        names = ", ".join(sorted(map(str, symbols)))
        raise InvalidInput(f"A simulation needs numbers. Give a value for {names}.")
    size, shape = whole(size, "size", 1, MAX_SIZE), sweep_shape(free)
    whole(trials, "trials", 1, MAX_TRIALS // max(1, math.prod(shape)))
    theory = problem.solve(loss=setting.loss, penalty=setting.penalty, errors=errors)
    points, dimensions = [], []
    for index in np.ndindex(shape):
        here, loss, penalty = at_point((problem, setting.loss, setting.penalty), shape, index)
        solved = not np.isnan(np.asarray(theory.q_s)[index])
        N, P = _dimensions(float(here.alpha), size, bool(penalty)) if solved else (0, 0)
        points.append(partial(_trial, here, loss, penalty, N, P, errors))
        dimensions.append((N, P))
    results = run_trials(points, trials, seed, executor)
    q_s, train_error = np.moveaxis(results, -1, 0).reshape(2, *shape, -1)
    # New data are independent of the estimate, so their mean squared error needs no sampling.
    measured = {
        "q_s": q_s,
        "train_error": train_error,
        "gen_error": q_s + _mean_square(problem.noise),
    }
    if problem.signal:
        with np.errstate(all="ignore"):
            measured["unexplained"] = np.where(q_s == 0, 0, q_s / _mean_square(problem.signal))
    sizes = np.reshape(dimensions, (*shape, 2))
    sizes.flags.writeable = False
    N, P = np.moveaxis(sizes, -1, 0) if shape else sizes.tolist()
    fields = {name: Statistic(values, getattr(theory, name)) for name, values in measured.items()}
    return Simulation(**dict.fromkeys(MEASURED) | fields, theory=theory, N=N, P=P)


def _mean_square(law: Law) -> np.ndarray:
    """⟨u²⟩ at each point of a sweep, with a last axis for the trials."""
    return np.asarray(law.moment(2))[..., None]


def _dimensions(alpha: float, size: int, penalised: bool) -> tuple[int, int]:
    P = round(size / math.sqrt(alpha))
    N = round(alpha * P)
    if not N or (N <= P and not penalised):
        need = "Without a penalty N must exceed P" if N else "Both must be at least 1"
        raise InvalidInput(
            f"size = {size} and alpha = {alpha:g} round to N = {N} and P = {P}. {need}. Raise size."
        )
    return N, P

"""What the Gibbs measures of convex estimators share: their parameters, unknowns and search."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hdsym.averages.reading import by_name, formula, unified
from hdsym.convex.function import substitute
from hdsym.equations.point import Point
from hdsym.equations.search import Found
from hdsym.equations.sketch import sketch
from hdsym.errors import AccuracyError, InvalidInput, NoSolution
from hdsym.models.gibbs.model import GibbsMeasure, refuse_reserved
from hdsym.models.gibbs.saddles import ReplicaPotential, Values, settled
from hdsym.models.gibbs.sizes import with_symbols
from hdsym.numeric.answer import Digits
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import POSITIVE, exact, read
from hdsym.numeric.kits import FLOATS
from hdsym.replicas.calculation import V, V_hat, q_hat, tidied
from hdsym.solvers.newton import Linearised
from hdsym.solvers.relaxation import relax

q_d, lambda_rho, lambda_sigma = sp.symbols("q_d lambda_rho lambda_sigma", positive=True)
_ITERATIONS = 40  # steps of up to a factor e², which span any sensible temperature


def boltzmann_weight(energy: sp.Expr, beta: sp.Expr) -> sp.Expr:
    """exp(−β·energy), which is 0 where a constraint makes the energy infinite."""
    if not energy.has(sp.oo):
        return sp.exp(-beta * energy)
    pieces = sp.piecewise_fold(energy).args
    return sp.Piecewise(*((0 if e.has(sp.oo) else sp.exp(-beta * e), when) for e, when in pieces))


class EstimatorGibbs(GibbsMeasure):
    """exp(−β [Σ loss + Σ penalty]) ds. Its unknowns tend to the estimator's as β grows.

    :meta private:
    """

    _beta: sp.Expr

    def _read(self, given: dict[str, Any], formulas: Sequence[Any], names: Any) -> list[Any]:
        """Keep the arguments, and give the formulas in symbols that know their signs.

        `names` are those that the calculation needs for itself.
        """
        model, loss, penalty, beta = given.values()
        free = [*model._free, *loss._free, *(penalty._free if penalty else ())]
        beta = read(beta, "beta", POSITIVE, free)
        refuse_arrays(free)
        refuse_reserved(*(item for item in free if isinstance(item, sp.Basic)), more=names)
        positive = {r.lhs for r in free if isinstance(r, sp.Gt) and r.lhs.is_Symbol and r.rhs == 0}
        names = {s.name for s in positive}
        every = sp.Tuple(*unified([formula(exact(beta)), *formulas]))
        signs = {s: sp.Symbol(s.name, positive=True) for s in every.free_symbols if s.name in names}
        relations = (item for item in free if isinstance(item, sp.Rel))
        inverse, *signed = every.xreplace(signs)
        vars(self).update(
            _given=given | {"beta": beta},
            _free=free,
            _beta=inverse,
            _conditions=[r for r in relations if not (r.lhs in positive and r.rhs == 0)],
        )
        return signed

    def solve(
        self, values: Any = None, near: Any = None, digits: Digits = None, *, errors: str = "raise"
    ) -> Point:
        named, (arguments, sizes) = by_name(values), with_symbols(self._given)
        call: tuple = type(self), *arguments.values()
        general = _measure(call).potential
        if named.keys() != {s.name for s in general.parameters} - sizes.keys():
            return self.potential.solve(values, near, digits, errors=errors)  # to name the fault
        return general.solve(named | sizes, near, digits, errors=errors)._without(sizes)

    solve.__doc__ = GibbsMeasure.solve.__doc__

    @property
    def _steps(self) -> dict[sp.Symbol, sp.Expr]:
        """The order parameters that scale with β, in unknowns that do not."""
        stiffness = self._beta / lambda_sigma
        return {q_hat: q_d * stiffness**2, V: lambda_rho / self._beta, V_hat: stiffness}

    def _equations(self, unknowns: Sequence[sp.Symbol]) -> list[sp.Eq]:
        """The calculation's equations, each solved for the unknown in its place."""
        equations, table, right = [], self._substitution, sp.Dummy(positive=True)
        moving = ((old, new) for old, new in table.items() if new != 0)
        for unknown, (old, new) in zip(unknowns, moving, strict=True):
            (solved,) = sp.solve(new - right, unknown, simplify=False, check=False)
            value = solved.xreplace({right: self._calculation.updates[old].xreplace(table)})
            equations.append(sp.Eq(unknown, tidied(value), evaluate=False))
        return equations

    def _estimator(self, values: dict[str, sp.Expr]) -> Any:
        """The solution at zero temperature. NoSolution means that there is no unique estimate."""
        raise NotImplementedError

    @property
    def _laws_in_energies(self) -> tuple:
        """The laws, or None, whose draws shift the argument of the loss or of the penalty."""
        raise NotImplementedError

    def _has_heavy_tail(self, values: dict[str, sp.Expr]) -> bool:
        laws = filter(None, self._laws_in_energies)
        return any(substitute(law, values).moment(2) == math.inf for law in laws)

    def _require_solvable(self, values: dict[str, sp.Expr]) -> None:
        """Raise if Z is plainly infinite."""
        if substitute(self._beta, values) <= 0:
            raise InvalidInput("beta must be positive.")
        if not self.penalty and substitute(self._calculation.alpha, values) <= 1:
            raise NoSolution("Without a penalty, the measure has a finite mass only for alpha > 1.")


@lru_cache(maxsize=64)
def _measure(call: tuple) -> EstimatorGibbs:
    kind, *arguments = call
    return kind(*arguments)


def refuse_arrays(free: list) -> None:
    if any(isinstance(item, np.ndarray) for item in free):
        raise InvalidInput(
            "A Gibbs measure takes no arrays. Give symbols, and the arrays to .solve."
        )


class _RegressionPotential(ReplicaPotential):
    """The measure is log-concave, so it has one solution."""

    def _known_solutions(self, values: Values) -> Found:
        named = {symbol.name: value for symbol, value in values.items()}
        self.measure._require_solvable(named)
        # The estimator costs a derivation of its own, and is seldom needed for a start.
        is_heavy = self.measure._has_heavy_tail(named)
        root, cold, cause = None if is_heavy else self._relaxed(None, values)[1], None, ""
        if root is None:
            try:
                with suppress(AccuracyError):
                    cold = self.measure._estimator(named)
            except NoSolution as error:
                # A temperature helps where the minimum is flat, but not where an error is infinite.
                if is_heavy:
                    raise
                cause = str(error)
            root = self._root_from(cold, values)
        if root is not None:
            words = "by iterating the equations; convexity leaves one solution"
            return Found([tuple(root.tolist())], words)
        if cause:
            raise NoSolution(f"The measure has no solution, and the estimator has none. {cause}")
        raise AccuracyError(
            "No solution was reached from the estimator's. Give near=, or another beta."
        )

    def _root_from(self, cold: Any, values: Values) -> np.ndarray | None:
        """Logarithms cannot reach an error of exactly 0, as noiseless least squares has."""
        passed, root = self._relaxed(cold, values)
        roots = (settled(self._system, points, values) for points in passed)
        return next((found[0] for found in roots if len(found)), None) if root is None else root

    def _relaxed(self, cold: Any, values: Values) -> tuple[tuple, np.ndarray | None]:
        """Iterate from the unknowns of an estimator, or without one from 1, or 0 for a sign.

        It gives the last point and the first, and the root if that was reached.
        """
        # At exact recovery an estimator has zeros, where the equations have no value.
        own = (getattr(cold, u.name, 1 if u.is_positive else 0) for u in self.unknowns)
        start = np.array([[value or 1e-3 for value in own]], float)
        system = self._system
        function = sketch(system.residuals, system.unknowns, values) or system.function(values)
        is_solved = np.array([e.lhs == u for e, u in zip(self, self.unknowns, strict=True)])
        units = np.array([[0 if u.is_positive else 1 for u in self.unknowns]])

        def update(ar: Arithmetic, points: np.ndarray, which: np.ndarray) -> Linearised:
            """An equation that is not solved for its unknown takes Newton's step in that alone."""
            residuals, errors, jacobian = function(ar, points, which)
            scale = np.where(is_solved, 1, np.diagonal(jacobian, axis1=1, axis2=2))
            slopes = np.eye(len(is_solved)) - jacobian / scale[..., None]
            return Linearised(points - residuals / scale, errors / abs(scale), slopes)

        with np.errstate(all="ignore"):
            relaxed = relax(Arithmetic(FLOATS), update, start, lambda *_: units, _ITERATIONS)
        return (relaxed.points, start), relaxed.points[0] if relaxed.settled[0] else None

"""The mean-field equations (17)-(18), and those of the optimal estimator (19) and (30)."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp

from hdsym.errors import InvalidInput
from hdsym.numeric.answer import derive
from hdsym.numeric.arithmetic import Formulas
from hdsym.numeric.inputs import Frozen
from hdsym.theory.explicit import averages, fisher
from hdsym.theory.mean_field import FIELDS, Setting


class Equations(Frozen):
    """A sequence of `sympy.Eq` in the `unknowns`, which hold under the `conditions`.

    `unknowns` are named as the fields of a solution. One whose name a parameter has taken gets a
    hat, as in qhat_s. `loss` is None in the equations of the optimal estimator.
    """

    unknowns: tuple[sp.Symbol, ...]
    conditions: tuple[sp.Rel, ...]
    problem: Any
    loss: Any
    penalty: Any

    def __init__(self, **given: Any) -> None:
        vars(self).update(_given=given)

    def __iter__(self) -> Iterator[sp.Eq]:
        return iter(self.equations)

    def __len__(self) -> int:
        return len(self.equations)

    def __getitem__(self, index: Any) -> Any:
        return self.equations[index]

    @property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        """The other symbols in the equations, by name."""
        symbols = set().union(*(equation.free_symbols for equation in self))
        return tuple(sorted(symbols - set(self.unknowns), key=str))

    def latex(self) -> str:
        """An `aligned` block for amsmath, with names for repeated parts and long lines broken."""
        from hdsym.theory.display import latex

        return latex(self)

    def code(self, language: str = "python") -> str:
        """The source of a function `residuals`, in "python", "julia", "octave" or "c"."""
        from hdsym.theory.export import source

        return source(self, language)

    def series(self, symbol: Any, point: Any = 0, order: Any = 2) -> Any:
        """The solution, expanded as a parameter falls to `point` or grows to `oo`.

        As in sympy, the powers of (symbol − point), or of 1/symbol, stop short of `order`.
        """
        from hdsym.theory.series import expand_solution

        return expand_solution(self, symbol, point, order)

    def __repr__(self) -> str:
        from hdsym.theory.display import text

        return text(self)

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"


def unknowns_for(free: Sequence) -> tuple[sp.Symbol, ...]:
    """q_s, q_d, λ_ρ and λ_σ, under names that no parameter has."""
    taken = {s.name for item in free if isinstance(item, sp.Basic) for s in item.free_symbols}
    names = []
    for name in FIELDS[:4]:
        while name in taken:
            name = name.replace("_", "hat_")
        names.append(name)
    return tuple(sp.Symbol(name, nonnegative=True) for name in names)


def conditions_of(ar: Formulas) -> tuple[sp.Rel, ...]:
    """The cases and roles of an arithmetic, without those that follow from another."""
    every = list(dict.fromkeys(c.canonical for c in ar.cases + ar.roles))

    def follows(c: sp.Rel, other: sp.Rel) -> bool:
        if c == other or sp.Eq in (type(c), type(other)):
            return False
        return bool(sp.expand(c.gts - c.lts - other.gts + other.lts).is_positive)

    return tuple(c for c in every if not any(follows(c, other) for other in every))


def balance(alpha: sp.Expr, unknowns: Sequence, noise: Sequence, signal: Sequence | None) -> list:
    """(17)-(18) as pairs of sides, from ⟨R²⟩ and ⟨R′⟩ of the loss and the penalty's two averages."""
    (q_s, q_d, rho, sigma), (rest, lost) = unknowns, noise
    if signal is None:
        return [(q_s, alpha * rest), (sp.S.One, alpha * lost)]
    ratio = rho if rho in sp.Mul.make_args(lost) else 1  # or else λ_ρ = 0 would solve it
    return [
        (q_s, signal[0]),
        (q_d, alpha * sigma**2 / rho**2 * rest),
        (rho / sigma, signal[1]),
        (rho / sigma / ratio, alpha * lost / ratio),
    ]


def equations(problem: Any, setting: Setting, free: Sequence) -> Equations:
    """(17)-(18). Without a penalty q_d = q_s and λ_σ = λ_ρ, which leaves two unknowns."""
    alpha, noise, signal, loss, penalty, _ = setting
    q_s, q_d, rho, sigma = unknowns = unknowns_for(free)

    def sides(ar: Formulas) -> list:
        if not penalty:
            require_enough_data(ar, alpha)
        return balance(
            ar.number(alpha),
            unknowns,
            averages(noise.bind(ar), loss.bind(ar), ("rest", "lost"), q_s, rho),
            penalty and averages(signal.bind(ar), penalty.bind(ar), ("error", "kept"), q_d, sigma),
        )

    return _derived(sides, free, unknowns if penalty else (q_s, rho), problem, loss, penalty)


def optimal_equations(problem: Any) -> Equations:
    """(30), or (19) without a prior. The steps are λ_ρ = q_s and λ_σ = q_d."""
    q_s, q_d, _, _ = unknowns_for(problem._free)

    def sides(ar: Formulas) -> list:
        information = ar.number(problem.alpha) * fisher(problem.noise.bind(ar), q_s)[0]
        if not problem.signal:
            require_enough_data(ar, problem.alpha)
            return [(q_s, 1 / information)]
        return [(q_s, fisher(problem.signal.bind(ar), q_d)[1]), (q_d, 1 / information)]

    return _derived(sides, problem._free, (q_s, q_d) if problem.signal else (q_s,), problem)


def require_enough_data(ar: Formulas, alpha: Any) -> None:
    """Without a penalty the estimator is unique only for α > 1."""
    require(ar, ar.number(alpha) - 1, "Raise alpha above 1, or give a signal law and a penalty.")


def require(ar: Formulas, gap: sp.Expr, remedy: str) -> None:
    """Make gap > 0 a condition, unless it is false."""
    from hdsym.errors import NoSolution

    if ar.with_roles(sp.factor(gap)).is_nonpositive:
        raise NoSolution(f"The estimator does not exist or is not unique at this alpha. {remedy}")
    ar.assume(gap > 0)


def _derived(
    sides: Callable,
    free: Sequence,
    unknowns: Sequence,
    problem: Any,
    loss: Any = None,
    penalty: Any = None,
) -> Equations:
    if any(isinstance(item, np.ndarray) for item in free):
        raise InvalidInput("Equations take no arrays. Give one number, or a symbol in its place.")
    pairs, ar = next(derive(sides, free))
    return Equations(
        equations=tuple(sp.Eq(left, right, evaluate=False) for left, right in pairs),
        unknowns=tuple(unknowns),
        conditions=conditions_of(ar),
        problem=problem,
        loss=loss,
        penalty=penalty,
    )

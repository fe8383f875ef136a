"""The mean-field equations (17)-(18), and those of the optimal estimator (19) and (30)."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from hdsym.errors import InvalidInput
from hdsym.numeric.answer import derive
from hdsym.numeric.arithmetic import Formulas
from hdsym.numeric.inputs import Frozen
from hdsym.theory.conditions import conditions_of, require_enough_data
from hdsym.theory.explicit import Channel
from hdsym.theory.mean_field import FIELDS, Setting
from hdsym.theory.notation import Definitions, Notation


class Equations(Frozen):
    """A sequence of `sympy.Eq` in the `unknowns`, which hold under the `conditions`.

    `unknowns` are named as the fields of a solution. One whose name a parameter has taken gets a
    hat, as in qhat_s. `short` has the equations in the names of the `definitions`, as displayed.
    `loss` is None in the equations of the optimal estimator.
    """

    unknowns: tuple[sp.Symbol, ...]
    conditions: tuple[sp.Rel, ...]
    short: tuple[sp.Eq, ...]
    definitions: Definitions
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
    return tuple(Notation(free).symbol(name, nonnegative=True) for name in FIELDS[:4])


def balance(alpha: sp.Expr, unknowns: Sequence, noise: Sequence, signal: Sequence | None) -> list:
    """(17)-(18) as pairs of sides, from ⟨R²⟩ and ⟨R′⟩ of the noise, and the signal's averages."""
    (q_s, q_d, rho, sigma), (rest, lost) = unknowns, noise
    if signal is None:
        return [(q_s, alpha * rest), (sp.S.One, alpha * lost)]
    ratio = rho if rho in sp.Mul.make_args(lost) else 1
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

    def sides(ar: Formulas, notation: Notation) -> list:
        if not penalty:
            require_enough_data(ar, alpha, loss)
        first = Channel(noise.bind(ar), q_s, notation).averages(
            loss.bind(ar), ("rest", "lost"), rho
        )
        second = penalty and Channel(signal.bind(ar), q_d, notation).averages(
            penalty.bind(ar), ("error", "kept"), sigma
        )
        return balance(ar.number(alpha), unknowns, first, second)

    return _derived(sides, free, unknowns if penalty else (q_s, rho), problem, loss, penalty)


def optimal_equations(problem: Any) -> Equations:
    """(30), or (19) without a prior. The steps are λ_ρ = q_s and λ_σ = q_d."""
    q_s, q_d, _, _ = unknowns_for(problem._free)

    def sides(ar: Formulas, notation: Notation) -> list:
        fisher = Channel(problem.noise.bind(ar), q_s, notation).information()[0]
        effective = 1 / (ar.number(problem.alpha) * fisher)
        if not problem.signal:
            require_enough_data(ar, problem.alpha)
            return [(q_s, effective)]
        mmse = Channel(problem.signal.bind(ar), q_d, notation).information()[1]
        return [(q_s, mmse), (q_d, effective)]

    return _derived(sides, problem._free, (q_s, q_d) if problem.signal else (q_s,), problem)


_equation = partial(sp.Eq, evaluate=False)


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

    def attempt(ar: Formulas) -> tuple:
        notation = Notation(free)
        return sides(ar, notation), notation

    (pairs, notation), ar = next(derive(attempt, free))
    lefts, rights = zip(*pairs, strict=True)
    short, definitions = notation.shown(rights)
    return Equations(
        equations=tuple(map(_equation, lefts, map(notation.written_out, rights))),
        short=tuple(map(_equation, lefts, short)),
        definitions=definitions,
        unknowns=tuple(unknowns),
        conditions=conditions_of(ar),
        problem=problem,
        loss=loss,
        penalty=penalty,
    )

"""Newton's method for a few positive unknowns, in their logarithms, on plain numbers.

It uses no arrays of its own, only the four operations. So one number may be a float, a whole
sweep, many digits, or the stand-in that a tape records. `newton.py` is for larger systems.

`newton` goes from a guess to near a root, and `settled` on to the level of rounding. `steps` hands
out one step at a time, for a caller whose goal is set on something made from the root.

A Jacobian is a flat sequence, row by row, of derivatives by the logarithms of the unknowns.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from operator import add
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import sympy as sp

from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import FLOATS, Kit

# A step of size s is divided by 1 + s⁴/(200 + 3 s³). That leaves a step below 1 all but whole,
# halves one of about 5, and lets none change a logarithm by more than 3.
_FULL_STEP, _LONGEST_STEP = 200, 3
NEAR = 0.1  # a longer step from a point that should be near a root comes from rounding


class Linear(Protocol):
    """Equations at a point. They may carry more, which `steps` hands back."""

    @property
    def residuals(self) -> Sequence: ...

    @property
    def jacobian(self) -> Sequence: ...


class Linearised(NamedTuple):
    """Residuals, bounds on their errors, and their Jacobian."""

    residuals: Sequence
    errors: Sequence
    jacobian: Sequence


Equations = TypeVar("Equations", bound=Linear)


class Step(NamedTuple, Generic[Equations]):
    """Newton's step from a `point`: the `moves` of the logarithms, and the sum of their sizes.

    `previous` is the size of the step before.
    """

    point: Sequence
    equations: Equations
    moves: tuple
    size: Any
    previous: Any

    def converging(self) -> bool:
        """Whether the steps are short, and shrink faster than they would at a double root."""
        return self.size < min(NEAR, self.previous / 4)

    def stalled(self, below: float) -> bool:
        """Whether a step shorter than `below` has failed to halve, and so has met the rounding."""
        return self.previous / 2 < self.size < below

    def end(self, kit: Kit) -> tuple:
        """The point that the step leads to."""
        return _moved(kit, self.point, self.moves, self.size)


class Reached(NamedTuple):
    """A point, and the size of the last step: the sum of the changes of the logarithms."""

    point: tuple
    size: Any


def plain_function(arguments: Sequence[sp.Symbol], outputs: Sequence[sp.Expr]) -> Callable:
    """Rational formulas with whole constants, compiled once for every kind of number."""
    return Kernel(arguments, outputs).on(FLOATS)


@cache
def _linear_algebra(count: int) -> tuple[Callable, Callable]:
    jacobian = sp.Matrix(count, count, lambda *_: sp.Dummy(real=True))
    right = sp.Matrix(count, 1, lambda *_: sp.Dummy(real=True))
    adjugate, determinant = jacobian.adjugate(), jacobian.det(method="berkowitz")
    moves = [-entry / determinant for entry in adjugate * right]
    spreads = [entry / abs(determinant) for entry in adjugate.applyfunc(abs) * right]
    return plain_function([*jacobian, *right], moves), plain_function([*jacobian, *right], spreads)


def moves(jacobian: Sequence, residuals: Sequence) -> tuple:
    """The changes of the logarithms that cancel the residuals, to first order."""
    return _linear_algebra(len(residuals))[0](*jacobian, *residuals)


def spreads(jacobian: Sequence, errors: Sequence) -> tuple:
    """The errors of the logarithms that those of the residuals can cause."""
    return _linear_algebra(len(errors))[1](*jacobian, *errors)


def _size(changes: Sequence) -> Any:
    return reduce(add, map(abs, changes))


def _moved(kit: Kit, point: Sequence, changes: Sequence, size: Any) -> tuple:
    """The point after a damped step."""
    cube = size * size * size
    damping = 1 + size * (cube / (_FULL_STEP + _LONGEST_STEP * cube))
    return tuple([at * kit.exp(move / damping) for at, move in zip(point, changes, strict=True)])


def newton(
    kit: Kit, function: Callable[..., Sequence], start: Sequence, limit: int, close: Any
) -> Reached:
    """Damped steps until one is shorter than `close`, or `limit` of them.

    `function(*point)` gives the residuals and then the Jacobian.
    """

    def advance(*state: Any) -> tuple:
        point = state[:-1]
        residuals, jacobian = function(*point)[:2]
        changes = moves(jacobian, residuals)
        size = _size(changes)
        return *_moved(kit, point, changes, size), size, kit.all((size < close) | (size != size))

    *point, size = kit.iterate(advance, (*start, 0), limit)
    return Reached(tuple(point), size)


def steps(
    kit: Kit,
    function: Callable[..., Equations],
    start: Sequence,
    limit: int,
    in_logarithms: bool = False,
) -> Iterator[Step[Equations]]:
    """Up to `limit` damped steps. Each is taken only when the next is asked for.

    Points that are given `in_logarithms` may lie beyond the range of floats, and are not damped.
    """
    point, previous = start, math.inf
    for _ in range(limit):
        equations = function(*point)
        changes = moves(equations.jacobian, equations.residuals)
        step = Step(point, equations, changes, _size(changes), previous)
        yield step
        point = tuple(map(add, point, changes)) if in_logarithms else step.end(kit)
        previous = step.size


def iterated(
    update: Callable[..., Sequence[float]], start: Sequence[float], limit: int, close: float
) -> tuple[float, ...] | None:
    """The logarithms at which `update`, which gives their changes, comes to rest; or else None.

    This needs no Jacobian, and serves where each unknown hardly acts on itself.
    """
    point = tuple(start)
    for _ in range(limit):
        changes = update(*point)
        point, size = tuple(map(add, point, changes)), _size(changes)
        if not close <= size < math.inf:
            return point if size < close else None
    return None


def settled(
    kit: Kit, function: Callable[..., Linearised], start: Sequence, limit: int
) -> tuple[tuple, list]:
    """The root, as nearly as the errors of the residuals allow, and its relative errors."""
    for step in steps(kit, function, start, limit):
        noise = spreads(step.equations.jacobian, step.equations.errors)
        if not step.size > sum(noise):
            break
    errors = [abs(move) + error for move, error in zip(step.moves, noise, strict=True)]
    return step.end(kit), errors

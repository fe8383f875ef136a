"""The precisions at which a solver works: rising with Newton's steps, or as a function needs."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, TypeVar

from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.flint_kit import working

Equations = TypeVar("Equations")
Result = TypeVar("Result")


@contextmanager
def with_digits(ar: Arithmetic, digits: int, tolerance: float | str) -> Iterator[Arithmetic]:
    """For a search in floats, the same point in python-flint's numbers until the block ends."""
    with working(digits) as kit:
        aim = kit.number(tolerance)
        yield Arithmetic(kit, max(kit.number(ar.goal), aim), aim, ar.where, ar.memo, ar.progress)


def ladder(ar: Arithmetic, top: float, margin: float, known: float) -> Iterator[Arithmetic]:
    """The precisions of Newton steps from `known` digits up to half of those of `ar`.

    Each has half the digits of the next, plus a `margin`, which is `top` for the last.
    """
    goal = float(-ar.kit.log(ar.goal)) / math.log(10)
    rungs = [goal / 2 + top]
    while rungs[-1] > known:
        rungs.append(rungs[-1] / 2 + margin)
    for digits in reversed(rungs[:-1]):
        spared = max(0, int(goal - digits))
        yield ar.at(ar.kit.digits - spared, ar.tolerance * 10**spared)


class OnDemand(Generic[Equations]):
    """The same equations at rising precisions, for a search whose points each need their own.

    `make(digits)` builds them when they are first needed. `digits` starts with None, for floats.
    """

    def __init__(
        self, make: Callable[[int | None], Equations], digits: Sequence[int | None]
    ) -> None:
        self.make, self.digits = make, digits
        self.made = {0: make(None)}
        self.floats, self.level = self.made[0], 0

    def first(self, attempt: Callable[[Equations], Result | None]) -> Result | None:
        """The first result that is not None, or None if no precision gives one.

        Neighbouring points need alike, so it starts one precision below the last that sufficed.
        """
        for level in range(self.level, len(self.digits)):
            if level not in self.made:
                self.made[level] = self.make(self.digits[level])
            if (result := attempt(self.made[level])) is not None:
                self.level = max(0, level - 1)
                return result
        return None

"""Record a computation at one point, and replay it on other inputs as one plain function.

Half of a solve by formulas goes on calls and tuples that do not depend on the numbers. A recording
keeps the arithmetic alone, with its error bounds and their check. Inputs that would take the
computation another way fail a guard, and are left to `answer`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from flint import arf

from hdsym.numeric.answer import if_accurate
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS, Kit
from hdsym.numeric.real import real
from hdsym.numeric.tape import Tape, recorded

_MAX_RECORDINGS = 8


class Recordings:
    """Recordings of `compute(inputs, ar)`, which gives values and their errors.

    It must take all that varies from `inputs`: a tuple of numbers, tuples and immutable objects.
    All calls are for one kit and one goal: floats, or else those of the `ar` that they are given.
    """

    def __init__(self, compute: Callable[[Any, Arithmetic], tuple]) -> None:
        self.compute, self.misses = compute, 0
        self.functions: list[Callable] = []

    def replay(self, inputs: tuple, ar: Arithmetic | None = None) -> list | None:
        """The values, if a recording fits these inputs and reaches the goal."""
        for function in (functions := self.functions):
            if values := _run(function, inputs, ar):
                if function is not functions[0]:
                    self.functions = sorted(functions, key=lambda other: other is not function)
                return values
        return None

    def learn(self, inputs: tuple, ar: Arithmetic | None = None, patience: int = 1) -> None:
        """Record the 1st, 2nd, 4th, 8th, … inputs that did not fit, which bounds the cost.

        Those before the number `patience` are let pass.
        """
        self.misses += 1
        if self.misses.bit_count() > 1 or self.misses < patience:
            return
        like = ar or Arithmetic(FLOATS)
        tape = Tape(like.kit)

        def computed(inputs: tuple, kit: Kit) -> list | None:
            own = Arithmetic(kit, like.goal, like.tolerance)
            return if_accurate(partial(self.compute, inputs), own)

        try:
            if not (values := computed(tape.watch(inputs, "inputs"), recorded(like.kit))):
                return
            function = tape.function("inputs", values)
            faithful = (again := _run(function, inputs, ar)) and again == computed(inputs, like.kit)
        except Exception:  # what stand-ins lack, or a fault that the computation itself will show
            return
        if faithful:
            self.functions = [function, *self.functions][:_MAX_RECORDINGS]


def _run(recording: Callable, inputs: tuple, ar: Arithmetic | None) -> list | None:
    try:
        if ar is None:
            return recording(inputs, float)
        values = recording(inputs, lambda value: ar.number(value).arf)
        return values and [real(arf(z) if type(z) is not arf else z) for z in values]
    except (ArithmeticError, ValueError):
        return None

"""Record a computation in floats, and replay it on other inputs as one plain function.

Half of a float solve goes on calls and tuples that do not depend on the numbers. A recording keeps
the arithmetic alone, with its error bounds and their check. Inputs that would take the computation
another way fail a guard, and are left to `answer`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from hdsym.numeric.answer import in_floats
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS
from hdsym.numeric.tape import RECORDED, Tape

_MAX_RECORDINGS = 8


class Recordings:
    """Recordings of `compute(inputs, ar)`, which gives values and their errors.

    It must take all that varies from `inputs`: a tuple of numbers, tuples and immutable objects.
    """

    def __init__(self, compute: Callable[[Any, Arithmetic], tuple]) -> None:
        self.compute, self.misses = compute, 0
        self.functions: list[Callable] = []

    def replay(self, inputs: tuple) -> list[float] | None:
        """The values, if a recording fits these inputs and reaches the accuracy of floats."""
        for function in (functions := self.functions):
            try:
                values = function(inputs)
            except (ArithmeticError, ValueError):
                continue
            if values:
                if function is not functions[0]:
                    self.functions = sorted(functions, key=lambda other: other is not function)
                return values
        return None

    def learn(self, inputs: tuple) -> None:
        """Record the 1st, 2nd, 4th, 8th, … inputs that did not fit, which bounds the cost."""
        self.misses += 1
        if self.misses.bit_count() > 1:
            return
        tape = Tape()
        try:
            attempt = partial(self.compute, tape.watch(inputs, "inputs"))
            if not (values := in_floats(attempt, Arithmetic(RECORDED))):
                return
            function = tape.function("inputs", values)
            expected = in_floats(partial(self.compute, inputs), Arithmetic(FLOATS))
            faithful = expected and function(inputs) == expected
        except Exception:  # it has just been solved, so this is something that stand-ins lack
            return
        if faithful:
            self.functions = [function, *self.functions][:_MAX_RECORDINGS]

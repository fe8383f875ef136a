"""A kernel whose names are worked out in turn, by formulas or by routines, with one chain rule."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import sympy as sp

from hdsym.numeric.kernel import Kernel
from hdsym.numeric.program import Program
from hdsym.symbolic.stable import stable


class Formulas(NamedTuple):
    """Names, and their values in the arguments and the names before."""

    names: Sequence[sp.Symbol]
    values: Sequence[sp.Expr]


class Routine(NamedTuple):
    """Names that `compute(kit, *arguments)` gives at once.

    It returns their values and their derivatives by each of the `inputs` in turn. If bounds are
    asked for, it ends with their errors in units of `kit.eps`. Other arguments pass on no error.
    """

    names: Sequence[sp.Symbol]
    arguments: Sequence[sp.Symbol]
    inputs: Sequence[sp.Symbol]
    compute: Callable


class Chain(Kernel):
    """Some of the names of its `links`. With `logs`, it gives ∂/∂a and not a·∂/∂a."""

    def __init__(
        self,
        arguments: Sequence[sp.Symbol],
        links: Sequence[Formulas | Routine],
        outputs: Sequence[sp.Symbol],
    ) -> None:
        super().__init__(arguments, outputs)
        self.links = links

    def program(self, bounds: bool) -> Program:
        program = Program(self.arguments, logarithmic=False)
        for link in self.links:
            if isinstance(link, Formulas):
                variables = [program.value(stable(value)) for value in link.values]
            else:
                variables = _called(program, link)
            program.names.update(zip(link.names, variables, strict=True))
        return program


def _called(program: Program, link: Routine) -> list[str]:
    """The variables of a routine's names, with their slopes and errors."""
    routine = program.routines.setdefault(link.compute, f"routine{len(program.routines)}")
    table = program.emit(f"{routine}({','.join(map(program.value, link.arguments))})")
    count, inputs, variables = len(link.names), list(map(program.value, link.inputs)), []
    for i in range(count):
        places = range(count + i, count * (1 + len(inputs)), count)
        slopes = (partial(program.emit, f"{table}[{place}]") for place in places)
        variables.append(program.emit(f"{table}[{i}]", 0, *zip(inputs, slopes, strict=True)))
        program.stated[variables[-1]] = program.emit(f"{table}[{i - count}]")
    return variables

"""Compile sympy expressions to functions of any kit, with derivatives and rounding-error bounds."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from types import CodeType
from typing import Any

import numpy as np
import sympy as sp

from hdsym.numeric.kits import Kit
from hdsym.numeric.program import Program
from hdsym.symbolic.constants import evaluated
from hdsym.symbolic.precision import LOCK
from hdsym.symbolic.stable import stable


class Kernel:
    """Expressions of some arguments, for any kind of number.

    `kernel.on(kit)` is a function of the arguments that returns the outputs. With
    `logs=(i, j)` it goes on with a·∂/∂a of each output for argument i, then for j. With
    `bounds=True` it ends with a bound on each output's error, in units of `kit.eps`, that
    covers the rounding of the arguments and of every step.

    The last `inexact` arguments have errors of their own. With `bounds=True` the function takes
    those errors, in the same units, after all the arguments.

    `extras` are returned right after the outputs, and get neither derivatives nor bounds.
    """

    def __init__(
        self,
        arguments: Sequence[sp.Symbol],
        outputs: Sequence[sp.Expr],
        inexact: int = 0,
        extras: Sequence[sp.Expr] = (),
    ) -> None:
        self.arguments, self.inexact = tuple(arguments), inexact
        self.outputs, self.extras = tuple(map(sp.S, outputs)), tuple(extras)
        self._compiled: dict[Any, Callable[..., tuple]] = {}
        self._code: dict[Any, tuple[CodeType, dict, dict]] = {}

    def on(
        self, kit: Kit, logs: tuple[int, ...] = (), bounds: bool = False
    ) -> Callable[..., tuple]:
        key = kit, logs, bounds
        if (function := self._compiled.get(key)) is None:
            with LOCK:
                function = self._compiled[key] = self._compile(kit, logs, bounds)
        return function

    def program(self, bounds: bool) -> Program:
        """The steps that come before those of the outputs."""
        return Program(self.arguments, self.inexact * bounds)

    def _compile(self, kit: Kit, logs: tuple[int, ...], bounds: bool) -> Callable[..., tuple]:
        variant = kit.lazy, logs, bounds
        if variant not in self._code:
            program = self.program(bounds)
            code = program.compile(self._stable, *variant, len(self.outputs))
            self._code[variant] = code, program.constants, program.routines
        code, constants, routines = self._code[variant]
        if kit.inner and not routines:
            inner, adapted = kit.inner
            return adapted(self.on(inner, logs, bounds))
        namespace = vars(kit) | {
            name: kit.number(evaluated(c, kit.digits + 5) if kit.tiny and c.args else c)
            for c, name in constants.items()
        }
        namespace |= {name: partial(compute, kit) for compute, name in routines.items()}
        exec(code, namespace)
        return namespace["kernel"]

    def bounded(
        self, kit: Kit, arguments: Sequence, bounds: bool = True, logs: tuple[int, ...] = ()
    ) -> tuple:
        """The outputs and their bounds, for numbers or arrays. An overflow gives inf, not an error.

        Single floats try Python's own functions first, which are several times quicker.
        """
        if kit.lazy and np.ndarray not in map(type, arguments):
            try:
                return self.on(kit, logs, bounds)(*arguments)
            except (ArithmeticError, ValueError):
                pass
        return self.on(kit.array, logs, bounds)(*arguments)

    @cached_property
    def _stable(self) -> list[sp.Expr]:
        return [stable(output) for output in (*self.outputs, *self.extras)]

    def substituted(self, *values: sp.Expr) -> tuple[sp.Expr, ...]:
        """The outputs as formulas in the given values."""
        table = dict(zip(self.arguments, map(sp.S, values[: len(self.arguments)]), strict=True))
        return tuple(output.xreplace(table) for output in self.outputs)

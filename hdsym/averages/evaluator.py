"""What every compiled expression offers, whether it is a formula, an integral or a sum."""

from collections.abc import Mapping
from typing import Any, Protocol

import sympy as sp

from hdsym.numeric.arithmetic import Arithmetic

Values = Mapping[sp.Symbol, Any]  # numbers or arrays, which broadcast


class Evaluator(Protocol):
    """The numbers of some expressions, as a row for each."""

    def __call__(self, ar: Arithmetic, values: Values) -> tuple[Any, Any]:
        """Values and errors."""

    def roughly(self, ar: Arithmetic, values: Values) -> Any:
        """Floats alone, with no promise: for the steps of a solver that later steps correct."""
        return self(ar, values)[0]

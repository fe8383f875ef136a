"""Formulas for the best parameter and for the α that an error needs, where there are any."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from hdsym.errors import HdsymError, InvalidInput, NoClosedForm, NoSolution
from hdsym.numeric.answer import derive, sweep_shape
from hdsym.numeric.arithmetic import Formulas
from hdsym.numeric.inputs import Value, exact
from hdsym.theory.closed_form import solve_in_symbols
from hdsym.theory.mean_field import Setting


def alpha_in_symbols(*a: Any) -> Any:
    raise NoClosedForm("")

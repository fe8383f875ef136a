"""A user's value as a sympy object, where text is not taken."""

from collections.abc import Mapping, Set
from contextlib import suppress
from typing import Any

import sympy as sp

from hdsym.errors import InvalidInput


def sympified(value: Any) -> sp.Basic:
    """Even when strict, sympy runs text that stands inside a container, so those are refused."""
    if not isinstance(value, bool | str | tuple | Set | Mapping):
        with suppress(sp.SympifyError):
            return sp.sympify(value, strict=True)
    raise InvalidInput(f"expected a number or a sympy expression, not {value!r}")

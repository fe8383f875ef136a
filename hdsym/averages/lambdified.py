"""What `sympy.lambdify` calls for an average: hdsym's own `evaluate`.

The generated source holds the average as a pickle that was made for it, and no text of a user.
"""

import pickle
from functools import lru_cache
from typing import Any

import mpmath
import sympy as sp

from hdsym.averages.evaluate import evaluate


def call_source(node: sp.Expr, printer: Any, function: str) -> str:
    """A call of a function below, on the node's symbols as the printer names them."""
    symbols = sorted(node.free_symbols, key=sp.default_sort_key)
    named = [sp.Symbol(f"<{i}>", **s.assumptions0) for i, s in enumerate(symbols)]
    packed = pickle.dumps(node.xreplace(dict(zip(symbols, named, strict=True))))
    arguments = ", ".join([repr(packed), *map(printer._print, symbols)])
    return f"{printer._module_format(f'{__name__}.{function}')}({arguments})"


_unpacked = lru_cache(maxsize=256)(pickle.loads)


def in_floats(packed: bytes, *values: Any, digits: int | None = None) -> Any:
    return evaluate(_unpacked(packed), {f"<{i}>": v for i, v in enumerate(values)}, digits)


def in_mpmath(packed: bytes, *values: Any) -> Any:
    return mpmath.mpmathify(in_floats(packed, *values, digits=mpmath.mp.dps))

"""A measure with symbols in place of its sizes, so that one derivation serves all their values."""

import math
from fractions import Fraction
from typing import Any

import sympy as sp

from hdsym.convex.catalogue import Entry
from hdsym.laws.law import Law
from hdsym.numeric.inputs import Frozen, Value

# Parameters whose positive values all give the same formulas.
_SIZES = {"alpha", "beta", "variance", "scale", "weight", "delta", "l1", "l2"}


def with_symbols(given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Value]]:
    """The arguments of a measure with symbols for their sizes, and the value of each by name."""
    model, values = next(iter(given.values())), {}
    laws = [item for item in model._given.values() if isinstance(item, Law)]
    # What a heavy tail makes infinite is told from the numbers of the laws and the functions.
    light = not any(law._free or law.moment(2) == math.inf for law in laws)
    # With a symbol for a teacher's variance, the derivation takes up to twice as long.
    kinds = Entry if "channel" in model._given else Law | Entry

    def held(owner: str, name: str, item: Any) -> Any:
        if name in _SIZES and isinstance(item, int | float | Fraction) and item > 0:
            values[label := f"<{owner} {name}>"] = item
            return sp.Symbol(label, positive=True)
        if item is model or (light and isinstance(item, kinds)):
            return rebuilt(item, name)
        return item

    def rebuilt(item: Frozen, role: str) -> Frozen:
        count = len(values)
        arguments = {name: held(role, name, own) for name, own in item._given.items()}
        return type(item)(**arguments) if len(values) > count else item

    return {name: held("measure", name, item) for name, item in given.items()}, values

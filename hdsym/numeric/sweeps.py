"""The swept parameters of an object, and the object at one point of its sweep."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hdsym.numeric.inputs import EXTENDED, Frozen, read


def at_point(item: Any, shape: tuple[int, ...], index: tuple[int, ...]) -> Any:
    """A law, function or problem with each array replaced by its entry at that point."""
    return _replaced(item, "", lambda _, array: np.broadcast_to(array, shape)[index], [])


def swept(**items: Any) -> dict[str, np.ndarray]:
    """The arrays among the parameters of these objects, under names such as "noise.scale"."""
    found: dict[str, np.ndarray] = {}

    def note(path: str, array: np.ndarray) -> np.ndarray:
        path = path.removeprefix("problem.")
        count = sum(name.partition("#")[0] == path for name in found)
        found[f"{path}#{count + 1}" if count else path] = array
        return array

    for name, item in items.items():
        _replaced(item, name, note, [])
    return found


def _replaced(item: Any, path: str, change: Callable, free: list) -> Any:
    """An array is a sweep only if it is free: the samples of a law are not."""
    if isinstance(item, np.ndarray):
        return change(path, item) if any(item is array for array in free) else item
    if isinstance(item, tuple):  # pairs of a weight and a law or function
        paths = (f"{path}.weight" if isinstance(part, np.ndarray) else path for part in item)
        parts = [_replaced(*pair, change, free) for pair in zip(item, paths, strict=True)]
        return item if all(a is b for a, b in zip(parts, item, strict=True)) else tuple(parts)
    if isinstance(item, Mapping):  # values for symbols, kept as they were given
        own: list = []
        table = {str(name): read(value, str(name), EXTENDED, own) for name, value in item.items()}
        return {name: _replaced(v, f"{path}.{name}", change, own) for name, v in table.items()}
    if not (isinstance(item, Frozen) and any(isinstance(v, np.ndarray) for v in item._free)):
        return item
    given = {
        name: _replaced(
            v, path if isinstance(v, tuple | Mapping) else f"{path}.{name}", change, item._free
        )
        for name, v in item._given.items()
    }
    unchanged = all(given[name] is value for name, value in item._given.items())
    return item if unchanged else type(item)(**given)

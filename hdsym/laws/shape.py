"""What a solver may know of a law without an integral: its atoms, its scales, its log-concavity."""

import math
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import sympy as sp

from hdsym.errors import InvalidInput, NoClosedForm
from hdsym.laws.bound import BoundLaw, Part
from hdsym.laws.density import Family
from hdsym.laws.energy import Energy
from hdsym.numeric.inputs import exact


def atom_mass(law: BoundLaw) -> tuple[Any, Any]:
    """The mass of the atoms, and that of the rest."""
    atoms = set(map(id, law.atoms))
    return (
        sum(c.weight for c in law.atoms),
        sum(c.weight for c in law.components if id(c) not in atoms),
    )


def exact_atom_mass(law: BoundLaw) -> sp.Expr:
    return sp.Add(*(sp.Mul(*(exact(law.ar.pick(w)) for w in c.part.weights)) for c in law.atoms))


def scales(law: BoundLaw, weighted: bool = True) -> tuple[float, float] | None:
    """log q for the finest and the coarsest feature of a law in floats. One point has none.

    A light component shows only at a finer smoothing, unless `weighted` is false.
    """
    places, widths = [], []
    for c in law.components:
        marks = c.density.marks(law.ar, c.numbers) if c.density else [(0, 0)]
        for at, width in marks:
            places += (
                list(c.location[[0, -1]]) if c.sampled and c.blur else [c.location + c.scale * at]
            )
            widths += [c.scale * width, math.sqrt(c.blur)]
        if c.density:
            widths.append(c.scale * math.sqrt(c.density.size))
    gaps = np.diff(np.unique(np.hstack(places)))
    lengths = [length for length in (*widths, *gaps) if 0 < length < math.inf]
    if not lengths:
        return None
    light = min(c.weight for c in law.components) if weighted else 1
    return 2 * math.log(min(lengths) * light), 2 * math.log(max(*lengths, gaps.sum()))


def is_log_concave(law: BoundLaw) -> bool:
    """Whether the law is known to be log-concave. Smoothing keeps that, and a point counts."""
    c, *others = law.components
    if others or c.sampled:
        return False
    if c.density is None:
        return True
    if c.part.values:
        law.ar.single()
        if min(law.tail_index(-1), law.tail_index(1)) < math.inf:
            return False
    return _has_convex_energy(c.part.family, tuple(map(law.ar.pick, c.part.values)))


@lru_cache(maxsize=256)
def _has_convex_energy(family: Family, values: tuple) -> bool:
    try:
        Energy(SimpleNamespace(_parts=(Part(0, (), family, 1, values),), _free=[]))
    except (InvalidInput, NoClosedForm):
        return False
    return True

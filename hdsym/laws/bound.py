"""A law with its parameters as numbers of one arithmetic, and its scalar channel y = u + √q z."""

import copy
import math
from bisect import bisect
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hdsym.laws.density import Density
from hdsym.laws.posterior import Posterior, blurred, mixed, of_atom, of_density, of_samples
from hdsym.laws.samples import Samples
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import Value
from hdsym.numeric.quadrature import Mark, Nodes, integrate

_BLOCK = 2**20  # components times nodes at a time, which take about 150 MB
_FEW = 16  # components, whose marks cost less to integrate than to thin out


class Part(NamedTuple):
    """One term of a mixture: location + scale × (a draw from `family`) + Gaussian blur.

    Without a family it is an atom, so a Gaussian is a blurred atom. The weight is the product of
    `weights`, and the variance of the blur the sum of `blurs`, at the precision asked.
    """

    location: Value = 0
    blurs: tuple = ()
    family: Any = None
    scale: Value = 1
    values: tuple = ()
    weights: tuple = ()


class Component(NamedTuple):
    """A part in numbers. The location of samples is their array."""

    weight: Any
    location: Any
    blur: Any
    density: Density | None
    scale: Any
    numbers: Sequence
    part: Part

    @property
    def sampled(self) -> bool:
        return type(self.part.location) is Samples

    def at(self, index: Any) -> "Component":
        """With each swept number indexed so."""
        if self.sampled:
            return self
        fields: list[Any] = [v[index] if isinstance(v, np.ndarray) else v for v in self]
        return Component(*fields)

    @property
    def centred(self) -> bool:
        return type(self.part.location) is int and self.part.location == 0


def is_nonzero(ar: Arithmetic, value: Any) -> bool:
    """In a sweep the first point decides, and the points that differ are done apart."""
    if not ar.sweep:
        return bool(value != 0)
    first = bool(np.ravel(value)[0] != 0)
    ar.valid = ar.valid & ((value != 0) == first)
    return first


class BoundLaw:
    """The components of a law. Those of weight zero are left out."""

    def __init__(self, ar: Arithmetic, parts: Sequence[Part]) -> None:
        self.ar, self.components = ar, []
        number = ar.number
        for part in parts:
            location, blurs, family, scale, values, weights = part
            weight, blur, density, numbers = number(1), number(0), None, ()
            for factor in weights:
                weight = weight * number(factor)
            if weights and not is_nonzero(ar, weight):
                continue
            for term in blurs:
                blur = blur + number(term)
            if family:
                numbers = tuple(map(number, values))
                density = family.cases.select(ar, values, numbers)
            location = self._samples(location) if type(location) is Samples else number(location)
            self.components.append(
                Component(weight, location, blur, density, number(scale), numbers, part)
            )

    def _samples(self, samples: Samples) -> Any:
        self.ar.single()
        return samples if self.ar.symbolic else samples.numbers(self.ar.kit)

    @cached_property
    def atoms(self) -> list[Component]:
        """The components that have no density."""
        self.ar.single()
        return [c for c in self.components if c.density is None and c.blur == 0]

    @property
    def is_swept(self) -> bool:
        """Whether some parameter of the law has a value for each point of a sweep."""
        return any(
            np.ndarray in map(type, (*c, *c.numbers)) and not c.sampled for c in self.components
        )

    @property
    def name(self) -> tuple:
        """A key for this law in a memo, if it is not swept."""
        return tuple(
            (
                c.weight,
                c.part.location if c.sampled else c.location,
                c.blur,
                c.density,
                c.scale,
                *c.numbers,
            )
            for c in self.components
        )

    def at_points(self, which: np.ndarray | None) -> "BoundLaw":
        """The law in floats at some points of a sweep, with each swept number as a column."""
        if which is None:
            return self
        law = copy.copy(self)
        law.ar = self.ar.at(None)
        law.components = [c.at((which, None)) for c in self.components]
        return law

    def posterior(
        self, nodes: Nodes, q: Any, careful: bool = False, scored: bool = True, bulk: bool = False
    ) -> Posterior:
        """What y at the nodes tells of u. `q` is a number, or a column with a row for each panel.

        With q = 0 it gives the density and its score, without the atoms. `careful` bounds the
        rounding at each node, which an integral can see for itself. Unless `scored`, only the
        density is needed. For the `bulk`, the noise may be large where there is next to no mass.
        """
        rows = max(1, _BLOCK // (len(self.components) * nodes.offset.shape[-1]))
        if len(self.components) > 1 and len(nodes.offset) > rows:
            return self._in_blocks(nodes, q, rows, careful, scored, bulk)
        ar, posteriors, unsmoothed = self.ar, [], _is_zero(q)
        for c in self.components:
            variance = q + c.blur
            if c.density is not None:
                core = of_density(ar, c, nodes, variance, careful, scored, bulk)
            elif unsmoothed and _is_zero(c.blur):
                continue
            elif c.sampled:
                core = of_samples(ar, c.part.location, nodes, variance, careful)
            else:
                core = of_atom(ar, c.location, nodes, variance)
            core = core if _is_zero(c.blur) else blurred(core, nodes, q, c.blur)
            posteriors.append(
                core
                if _is_zero(c.weight - 1)
                else core._replace(log_density=core.log_density + ar.kit.array.log(c.weight))
            )
        if len(posteriors) == 1:
            return posteriors[0]
        shape = len(Posterior._fields), len(posteriors), *nodes.offset.shape
        stacked = np.empty(shape, ar.kit.dtype)
        for k, posterior in enumerate(posteriors):
            for rows, field in zip(stacked, posterior, strict=True):
                rows[k] = field
        return mixed(ar, Posterior(*stacked), q)

    def _in_blocks(self, nodes: Nodes, q: Any, rows: int, *options: bool) -> Posterior:
        """`posterior`, so many rows at a time: each component holds its own until all are mixed."""
        fields = np.empty((len(Posterior._fields), *nodes.offset.shape), self.ar.kit.dtype)
        for start in range(0, len(nodes.offset), rows):
            block = slice(start, start + rows)
            some = Nodes(*(column[block] for column in nodes))
            at = self.posterior(some, q[block] if np.ndim(q) else q, *options)
            for field, values in zip(fields, at, strict=True):
                field[block] = values
        return Posterior(*fields)

    def marks(self, q: Any, turns: bool = True) -> list[Mark]:
        """The features of the smoothed density. `q` is a number, or has one for each integral.

        The `turns` of the posterior from one atom to the next are no feature of an integrand that
        is a sum over the components.
        """
        ar, kit = self.ar, self.ar.kit.array
        if len(self.components) > _FEW:
            ar.single()
        marks, bells, atoms = [], [], []
        for c in self.components:
            width = kit.sqrt(q + c.blur)
            if c.density is not None:
                for at, own in c.density.marks(ar, c.numbers):
                    sharp = own == math.inf and _is_positive(width)
                    marks.append(
                        (c.location + c.scale * at, width if sharp else own * c.scale + width)
                    )
            elif _is_positive(width):
                places = _thinned(c.location, np.min(width)) if c.sampled else [c.location]
                bells += [(place, width) for place in places]
                atoms += [(place, c.blur, c.weight) for place in places if turns]
        marks += _spaced(bells) if len(self.components) > _FEW else bells
        atoms.sort()
        for (a, blur, weight), (b, other_blur, other_weight) in pairwise(atoms):
            variance = q + blur  # the posterior turns from one atom to the next within variance/gap
            if blur == other_blur and np.any((b - a) ** 2 > 36 * variance):
                turn = variance / (b - a)
                marks.append(((a + b) / 2 + turn * ar.kit.log(weight / other_weight), 2 * turn))
        return marks

    def size(self) -> Any:
        """A rough mean square, finite for every law."""
        total = 0
        for weight, location, blur, density, scale, _, part in self.components:
            square = (location**2).mean() if type(part.location) is Samples else location * location
            total = total + weight * (
                square + blur + (scale * scale * density.size if density else 0)
            )
        return total

    def support(self) -> tuple:
        """The least and the greatest value."""
        ends = []
        for c in self.components:
            if c.blur != 0:
                return -math.inf, math.inf
            if c.density is not None:
                ends += [
                    c.location + c.scale * end for end in c.density.support(self.ar, c.numbers)
                ]
            else:
                ends += [c.location[0], c.location[-1]] if c.sampled else [c.location]
        return min(ends), max(ends)

    def tail_index(self, side: int) -> float:
        """The power from which moments diverge, to the left (−1) or to the right (1)."""
        indices = [math.inf]
        for c in self.components:
            if c.density is not None and c.density.smoothed is None:
                values = tuple(map(self.ar.pick, c.part.values))
                if np.ndarray in map(type, values):
                    self.ar.single()
                indices.append(c.density.tail_index(values, side))
        return min(indices)

    def average(
        self,
        q: Any,
        rows: Callable[[Nodes, Posterior], Sequence],
        marks: Sequence[Mark] = (),
        lower: Any = -math.inf,
        upper: Any = math.inf,
        scored: bool = True,
        bulk: bool = False,
        **options: Any,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Averages over y of `rows`, and their errors, as arrays [row, entry of q].

        Rows that do not read the posterior need not have it `scored`. Rows that grow no faster than
        a power need only the `bulk`. The other options are those of `integrate`.
        """
        kit = self.ar.kit.array
        if options.get("absolute"):  # a formula keeps its digits at its poles, and scipy's does not
            options["anchored"] = options.get(
                "anchored", all(np.all(width != 0) for _, width in marks)
            ) and all(c.density is None or type(c.density) is Density for c in self.components)

        def integrand(nodes: Nodes) -> tuple[Sequence, Any]:
            posterior = self.posterior(
                nodes, q[nodes.owner] if np.ndim(q) else q, scored=scored, bulk=bulk
            )
            density = kit.exp(posterior.log_density)
            empty = density <= kit.tiny * 1e20
            # What lies just short of underflow speaks for what lies beyond it.
            noise = (
                np.where(density < kit.tiny * 1e60, 1, posterior.noise)
                if kit.tiny
                else posterior.noise
            )
            own = rows(nodes, posterior)
            values = [np.where(empty, 0, row * density) for row in own]
            if options.get("bounded") and kit.tiny:  # a huge row may outweigh an underflow
                values[-1] = np.where(empty, abs(own[0]) * (kit.tiny * 1e20), values[-1])
            return values, np.where(empty, 0, noise) if np.ndim(noise) else noise

        return integrate(self.ar, integrand, [*self.marks(q), *marks], lower, upper, **options)


def _is_zero(value: Any) -> bool:
    """Of a number, or of all entries of an array. numpy is slow on a single number."""
    return not (value != 0).any() if isinstance(value, np.ndarray) else bool(value == 0)


def _is_positive(width: Any) -> bool:
    """As `_is_zero`. A nan, at a point of a sweep that has failed, has no say."""
    return not (width <= 0).any() if isinstance(width, np.ndarray) else bool(width > 0)


def _spaced(marks: list[Mark]) -> list[Mark]:
    """Without the marks that have a narrower one within their own width. The widest stays."""
    marks = sorted(marks, key=lambda mark: np.min(mark[1]))
    kept: list[Mark] = []
    places: list = []
    for at, width in marks[:-1]:
        i = bisect(places, at)
        if all(abs(at - place) > np.min(width) for place in places[max(i - 1, 0) : i + 1]):
            places.insert(i, at)
            kept.append((at, width))
    return kept + marks[-1:]


def _thinned(samples: np.ndarray, width: Any) -> list:
    """Samples that leave none of the others further away than a few widths."""
    bins = np.floor(np.asarray((samples - samples[0]) / (3 * width), float))
    return list(samples[np.unique(bins, return_index=True)[1]])

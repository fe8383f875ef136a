"""Where the features of an integrand lie, for many values of its parameters at once.

A feature of a linear form is a ridge in the space of the variables. Integrating over an inner
variable leaves one ridge for each pair that cross, as wide as the two together.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.averages.anatomy import Anatomy, Feature
from hdsym.averages.directions import coefficients
from hdsym.averages.measure import FLAT, STANDARD
from hdsym.errors import AccuracyError, InvalidInput
from hdsym.laws.bound import BoundLaw, Part, Samples
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import Kit
from hdsym.numeric.quadrature import Mark
from hdsym.plain import in_floats, where


class Ridge(NamedTuple):
    """A feature where offset + Σ slope·variable = 0. A kink has the width 0, as a pole has.

    The variable 0 is the integral's own, and the inner ones follow.
    """

    slopes: dict[int, Any]
    offset: Any
    width: Any
    kink: Any
    gentle: bool


class Chart(NamedTuple):
    """The marks of each integral, in numbers or arrays. A mark that an integral lacks is at nan.

    `tame` is where no part has a pole or a hole, or grows faster than `degree` and `tilt` say.
    `jumps` has the place of each jump, or of a kink that is solved for, and how far that may be
    off. `gentle` says for each mark whether its feature hides no peak.
    """

    marks: list[Mark]
    gentle: list[bool]
    jumps: list[tuple[Any, Any]]
    degree: Any
    tilt: Any
    tame: Any
    refusal: Exception | None  # why some part could not be analysed


def standard_part(family: Any, values: Sequence) -> Part:
    """A family's density at location 0 and scale 1, or samples."""
    return Part(family) if type(family) is Samples else Part(0, (), family, 1, tuple(values))


def standard_law(ar: Arithmetic, law: Any, values: Sequence) -> BoundLaw:
    """A `Standard` law without its blur, at these numbers for its family's parameters."""
    return BoundLaw(ar, [standard_part(law.family, values)])


class _Placed(NamedTuple):
    """A feature, and where its numbers stand among a surveyor's `needs`. A kink has no width."""

    feature: Feature
    slopes: dict[int, int]
    offset: int
    width: int | None
    parameters: tuple[int, ...]


class Surveyor:
    """Turns an anatomy and the numbers that it `needs` into a chart."""

    def __init__(self, anatomy: Anatomy) -> None:
        self.anatomy = anatomy
        variables = [anatomy.variable, *anatomy.inner]
        places: dict[sp.Expr, int] = {}

        def place(e: sp.Expr) -> int:
            return places.setdefault(e, len(places))

        def line(form: sp.Expr) -> tuple[dict[int, int], int]:
            slopes = enumerate(coefficients(form, variables) or ())
            offset = form.xreplace(dict.fromkeys(variables, sp.S.Zero))
            return {i: place(slope) for i, slope in slopes if slope != 0}, place(offset)

        self.tilts = [slopes[0] for slopes, _ in map(line, anatomy.tilts) if 0 in slopes]
        self.features = [
            _Placed(
                f,
                *line(f.form),
                None if f.width is sp.oo else place(f.width),
                tuple(map(place, f.parameters)),
            )
            for f in anatomy.features
        ]
        self.needs, self.degree = list(places), float(anatomy.degree)

    def chart(self, ar: Arithmetic, values: Sequence, errors: Sequence | None = None) -> Chart:
        """From the values of the `needs`. Without their errors, it lists no jumps."""
        kit, degree, tame, refusal = ar.kit.array, self.degree, True, None
        tilt = sum([in_floats(abs(values[slope])) for slope in self.tilts])
        ridges: list[Ridge] = []
        jumps = []
        for feature, slopes, offset, width, parameters in self.features:
            breaks: list[tuple[Any, Any]] = [(0, 0)] * feature.jumps
            if not feature.shape:
                marks = _own_marks(ar, feature, math.inf if width is None else values[width])
            else:
                columns = [values[p] for p in parameters]
                slips = [errors[p] / kit.eps for p in parameters] if errors else []
                try:
                    marks, breaks, grows, regular = _surveyed(ar, feature, columns, slips)
                    degree, tame = degree + grows, tame & regular
                except (InvalidInput, AccuracyError) as error:
                    marks, tame, refusal = [], False, error
            own = {variable: values[slope] for variable, slope in slopes.items()}
            for at, size in marks:
                kink = size == math.inf
                start = values[offset] - at
                ridges.append(Ridge(own, start, where(kink, 0, size), kink, feature.gentle))
            if errors and breaks and own.keys() == {0}:  # an inner integral counts its own
                stretch = _inverse(kit, own[0])
                for at, off in breaks:
                    place = (at - values[offset]) * stretch
                    moved = off + errors[offset] + abs(place) * errors[slopes[0]]
                    jumps.append((place, moved * abs(stretch) + 4 * kit.eps * abs(place)))
        for variable in range(1, 1 + len(self.anatomy.inner)):
            ridges = _without(variable, ridges)
        marks, gentle = [], []
        for slopes, offset, width, kink, is_gentle in ridges:
            if 0 in slopes:
                stretch = _inverse(kit, slopes[0])
                marks.append((-offset * stretch, where(kink, math.inf, width * abs(stretch))))
                gentle.append(is_gentle)
        return Chart(marks, gentle, jumps, degree, tilt, tame & (degree < math.inf), refusal)


def _inverse(kit: Kit, slope: Any) -> Any:
    return 1 / slope if type(slope) is float and slope else kit.div(1, slope)


def _own_marks(ar: Arithmetic, feature: Feature, width: Any) -> list[Mark]:
    """Those of a feature without a shape."""
    zero, measure = ar.kit.number(0), feature.measure
    if measure is None:
        return [(zero, width)]
    if measure == FLAT:
        return []
    if measure == STANDARD or any(sp.S(v).free_symbols for v in measure.law.values):
        return [(zero, zero + 1)]
    return standard_law(ar, measure.law, measure.law.values).marks(zero)


def _surveyed(ar: Arithmetic, feature: Feature, columns: list, slips: list) -> tuple:
    """A shape's marks, breaks, degree and regularity, for each distinct set of its parameters.

    A break is a place and its error, which needs the `slips` of the parameters, in roundings.
    """
    kit, count = ar.kit, len(columns)

    def survey(row: Sequence) -> tuple:
        if not all(abs(value) < math.inf for value in row[:count]):
            return [], [], math.inf, False
        numbers = tuple(map(kit.number, row))
        own = feature.shape.survey(kit, numbers[:count])  # type: ignore[union-attr]
        found = own.breaks.bounded(kit, numbers) if own.breaks and slips else ()
        half = len(found) // 2
        breaks = [(at, kit.eps * off) for at, off in zip(found[:half], found[half:], strict=True)]
        return own.marks, [*breaks, *own.blurred], own.degree, not (own.diverging or own.has_hole)

    def padded(lists: Sequence[list]) -> list[tuple]:
        most = max(map(len, lists))
        table = ar.vector([own + [(math.nan, 1)] * (most - len(own)) for own in lists])
        return [(table[:, k, 0], table[:, k, 1]) for k in range(most)]

    if not any(map(np.ndim, columns)):
        return survey(columns + slips)
    rows = zip(*np.broadcast_arrays(*columns, *slips), strict=True)
    marks, breaks, degrees, regular = zip(*map(survey, rows), strict=True)
    return padded(marks), padded(breaks), np.array(degrees), np.array(regular)


def _without(variable: int, ridges: list[Ridge]) -> list[Ridge]:
    """The ridges of the integral over one variable."""
    left = [ridge for ridge in ridges if variable not in ridge.slopes]
    for a, b in combinations([ridge for ridge in ridges if variable in ridge.slopes], 2):
        p, q = b.slopes[variable], a.slopes[variable]
        others = [v for v in {**a.slopes, **b.slopes} if v != variable]
        slopes = {v: p * a.slopes.get(v, 0) - q * b.slopes.get(v, 0) for v in others}
        width = abs(p) * a.width + abs(q) * b.width
        kink = (width == 0) & (a.kink | (p == 0)) & (b.kink | (q == 0))
        crossing = Ridge(slopes, p * a.offset - q * b.offset, width, kink, a.gentle or b.gentle)
        left += [crossing] * bool(others)
    return left

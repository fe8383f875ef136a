"""The averages of a piecewise quadratic by the trapezoidal rule: an integral over u."""

import math
from functools import cached_property, partial, reduce
from itertools import pairwise
from operator import add
from typing import Any

import numpy as np

from hdsym.convex.form_curve import FormCurve
from hdsym.laws.bound import BoundLaw, Component
from hdsym.laws.integrand import at_values
from hdsym.models.regression.side_formulas import Names, Separated, compiled, separated
from hdsym.models.regression.side_rule import Rule, joined, smooth_marks
from hdsym.numeric.spans import Sampled, Span, SpanRule, taken
from hdsym.plain import anywhere, everywhere, least, most, stacked

_FINENESS = 0.44  # steps in a unit of t, for each factor e of accuracy, that serve most settings
_ROUNDINGS = 24  # of a term: in its product, in its integral, and in the sum of the terms
_SHARP = 0.08  # of its distance from a density's peak: a narrower kink gets its own spans


class OverAtoms(Rule):
    """Each density as a mixture of atoms: an integral over u of the formulas for an atom at u."""

    def __init__(self, law: BoundLaw, curve: FormCurve, finite: bool) -> None:
        super().__init__(law, curve, finite)
        self.densities = [_Laid(self, c) if c.density else None for c in law.components]
        # Each kink of the proximal map is at y = place + λ·slope.
        self.kinks = [
            (at, slope)
            for knot, (at, *slopes) in zip(self.layout.knots, curve.knots, strict=True)
            for formula, slope in dict(zip(knot[1:3], slopes, strict=True)).items()
            if not formula.is_infinite
        ]

    def _rows(self, names: Names, bounds: bool, q: Any, step: Any) -> np.ndarray | None:
        shape, terms = (self.layout, None, False, names), []
        for c, laid in zip(self.law.components, self.densities, strict=True):
            if laid:
                rows = self._over_density(c, laid, names, bounds, q, step)
                if rows is None:
                    return None
            else:
                many = type(q) is np.ndarray
                formula = compiled(shape, self.ar.kit.array if many else self.ar.kit, bounds)
                rows = formula(c.location, 1, c.blur, *self.curve.numbers, q, step)
                rows = self.ar.vector(np.broadcast_arrays(*rows, q)[:-1] if many else rows)
            terms.append(rows * c.weight)
        return reduce(add, terms)

    def _over_density(
        self, c: Component, laid: "_Laid", names: Names, bounds: bool, q: Any, step: Any
    ) -> np.ndarray | None:
        kit, count, rough = self.ar.kit.array, len(names), self.rough
        own, numbers = separated(self.layout, names), (c.blur, *self.curve.numbers, q, step)
        functions, size = own.functions.on(kit, bounds=bounds), len(own.functions.outputs)
        mix, noise_mix = self._mixes(own, names, bounds, numbers)
        width = (q + c.blur) ** 0.5 / c.scale
        kinks = [(at + step * slope - c.location) / c.scale for at, slope in self.kinks]
        marks = laid.marks + [(at, width) for at in kinks]

        def integrand(nodes: list, which: Any) -> Sampled:
            u, places, powers, slips = laid.weighed(nodes, which)
            shape = 1 if which is None else len(which), u.shape[1]
            results = functions(places, *[taken(number, which) for number in numbers])
            table = stacked(results, shape, kit.dtype)[:, None]
            rows = (table[:size] * powers).reshape(-1, *shape)
            some = slice(None) if which is None else which
            features = [(u, marks)]
            if not bounds:
                return Sampled(rows, None, features, mix[some])
            errors = table[size:] * abs(powers)
            errors = errors if slips is None else errors + abs(table[:size]) * slips
            noise = np.concatenate([errors.reshape(rows.shape), abs(rows)])
            return Sampled(rows, noise, features, mix[some], noise_mix[some])

        far = reduce(most, [abs(rough(at) - laid.centre) for at in kinks], 0 * rough(q))
        reach = np.log(4 * most(laid.far, far + 4 * rough(width)) / laid.scale)
        sharp = bool(kinks) and rough(width) < _SHARP * (laid.scale + far)

        def whole(reach: Any) -> np.ndarray | None:
            return self.integrated(laid.rules[bounds], integrand, laid.spans, reach, count, bounds)

        def cut(reach: Any) -> np.ndarray | None:
            spans = laid.cut(kinks, width)
            return self.integrated(laid.cut_rules[bounds], integrand, spans, reach, count, bounds)

        if everywhere(sharp):
            return cut(reach)
        if not anywhere(sharp):
            return whole(reach)
        both: Any = cut(np.where(sharp, reach, math.nan)), whole(np.where(sharp, math.nan, reach))
        return np.where(sharp, *both)

    def _mixes(self, own: Separated, names: Names, bounds: bool, numbers: tuple) -> tuple:
        """What makes the rows from the integrals of function × power, as [point, row, integral].

        With `bounds`, also what makes their errors from those integrals' errors and sizes.
        """
        many, count = type(numbers[-1]) is np.ndarray, len(names)
        kit, terms = self.ar.kit.array if many else self.ar.kit, 3 * len(own.functions.outputs)
        results, weights = own.weights.on(kit, bounds=bounds)(*numbers), len(own.places)
        table = stacked(results, numbers[-1].shape).T if many else self.ar.vector([results])
        mix = np.zeros((len(table), 1 + (3 + bounds) * count, terms), kit.dtype)
        flat = mix.reshape(len(table), -1)[:, terms:]
        mix[:, 0, 0], flat[:, own.places] = 1, table[:, :weights]
        if bounds:
            flat[:, 3 * count * terms + own.places[: own.checked]] = table[:, weights:]
        if "power" in names and not self.finite:
            mix[:, 1 + names.index("power") :: count] = mix[:, :1]
        if not bounds:
            return mix, None
        mix, slips = mix[:, :-count], mix[:, -count:]
        sizes = abs(mix[:, 1 : 1 + count])
        return mix, np.concatenate([sizes, slips + _ROUNDINGS * sizes], axis=2) * kit.eps


class _Laid:
    """What the integrals over one density share, whatever q and λ are. It is in its own units."""

    def __init__(self, owner: Rule, c: Component) -> None:
        ar = owner.ar
        density: Any = c.density
        self.component, self.pdf = c, density.pdf.on(ar.kit.array, bounds=density.family.typed)
        self.marks = smooth_marks(
            ar, lambda own: density.marks(own, [*map(own.number, c.part.values)])
        )
        peak: Any = map(owner.rough, self.marks[0]) if self.marks else (0, 1)
        self.centre, self.scale = peak
        even = owner.layout.even and density.even and c.centred
        ends = at_values(ar, density.ends, dict(zip(density.parameters, c.numbers, strict=True)))
        spans = [
            Span(
                None if piece.lower.is_infinite else lower,
                None if piece.upper.is_infinite else upper,
                self.scale,
                0 if even else self.centre,
                singular,
            )
            for piece, singular, lower, upper in zip(
                density.pieces, density.singular, ends[::2], ends[1::2], strict=True
            )
        ]
        self.spans, halved = spans[even * len(spans) // 2 :], even and len(spans) % 2 == 1
        self.rules = owner.span_rules((density, owner.layout), _FINENESS, even, halved)
        widths = self.rules[True].depth + 10
        far = (abs(owner.rough(a) - self.centre) + widths * owner.rough(w) for a, w in self.marks)
        self.far = reduce(most, far, 1)
        self.last: tuple = None, None
        self.even, self.halved = even, halved
        self.span_rules = partial(owner.span_rules, (density, owner.layout, "cut"))

    @cached_property
    def cut_rules(self) -> list[SpanRule]:
        return self.span_rules(_FINENESS, self.even, False)

    def cut(self, kinks: list, width: Any) -> list[Span]:
        """The spans, cut at the density's peak and around each kink, as far as that is felt."""
        felt = width * (math.sqrt(2 * self.rules[True].depth) + 1)
        places = [at + side * felt for at in kinks for side in (-1, 0, 1)]
        places, spans = [*places, self.centre + 0 * felt], []
        places = list(np.sort(places, axis=0)) if type(felt) is np.ndarray else sorted(places)
        kept = places[:1]
        for at in places[1:]:  # a cut within the finest scale of the last adds nothing
            kept += [at] if anywhere(at - kept[-1] > least(width, self.scale)) else []
        for index, (lower, upper, _, _, singular) in enumerate(self.spans):
            lower = 0 * felt if self.halved and index == 0 else lower
            inside = kept if lower is None else [most(at, lower) for at in kept]
            inside = inside if upper is None else [least(at, upper) for at in inside]
            for a, b in pairwise([lower, *inside, upper]):
                if a is None or b is None:
                    spans.append(
                        Span(a, b, self.scale + abs((b if a is None else a) - self.centre))
                    )
                elif anywhere(a < b):
                    spans.append(Span(a, b, singular=singular))
        return spans

    def weighed(self, nodes: list, which: Any) -> tuple:
        """The nodes in both units, 1, u and u² times their weights, and any errors of those."""
        if nodes is not self.last[0]:
            (t, dt), c = joined(nodes), self.component
            u = taken(c.location, which) + taken(c.scale, which) * t
            height, *slip = self.pdf(t, *(taken(number, which) for number in c.numbers))
            powers = stacked((dt, u * dt, u * u * dt), np.broadcast(u, height).shape, t.dtype.type)
            self.last = nodes, (t, u, powers * height, abs(powers) * slip[0] if slip else None)
        return self.last[1]

"""The averages in (17)-(18) for one side: a law, a convex function, a smoothing q and a step λ.

With y = u + √q z, the proximal map P(y) and the rest R = y − P = λ M′(y), they are

    kept = ⟨P′⟩   lost = ⟨R′⟩ = λ⟨M″⟩   rest = ⟨R²⟩   error = ⟨(P − u)²⟩   power = ⟨P²⟩.

The formula route and method="quadrature" share no code beyond the law and the function.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.convex.curve import Curve
from hdsym.errors import NoClosedForm, NoSolution
from hdsym.laws.bound import BoundLaw, Component, Part, Samples
from hdsym.laws.expectation import expectation, over_samples, second_moment
from hdsym.laws.posterior import Posterior
from hdsym.models.regression.side_formulas import Names, compiled, has_formulas, over_component
from hdsym.models.regression.side_integrals import integrals, narrow_knots
from hdsym.models.regression.side_rule import INDEX_ROUNDING, SLOW_TAIL, least_tail_index
from hdsym.models.regression.side_trapezoid import trapezoid_for
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.quadrature import Nodes
from hdsym.symbolic.special import x

# A formula that cancels in floats is tried with these digits, until it is as good as an integral.
_WIDE_DIGITS, _WIDE_TOLERANCE, _WIDE_GOAL = (60, 200, 600), 1e-50, 1e-13


class Mean(NamedTuple):
    """An average, and its derivatives by the logarithms of its smoothing, step and parameters.

    The error is in units of the arithmetic's rounding. It is nan unless bounds were asked for.
    """

    value: Any
    by_q: Any
    by_step: Any
    error: Any = math.nan
    by_parameters: Sequence = ()


Averages = Callable[[Any, Any], Sequence[Mean]]  # a function of q and λ
SIGNAL_MEANS, NOISE_MEANS = ("error", "kept"), ("rest", "lost")  # those in (17)-(18)


def no_penalty(q: Any, step: Any) -> Sequence[Mean]:
    """The `SIGNAL_MEANS` where P(y) = y: an error of q and a slope of 1, both exact."""
    return Mean(q, q, 0, 0), Mean(1, 0, 0, 0)


class Side:
    """The averages over a law for a function, by the best route or by the one asked for.

    Inside, the averages travel as a kernel's flat rows: the values, q ∂/∂q of each, λ ∂/∂λ of each,
    and then those by any parameters, or else the errors. `at` gives them their names.
    """

    wide = by_atoms = False
    quick: Any = None
    extremes: tuple = ()  # the least and the greatest variance of the features, where they differ

    def __init__(self, law: BoundLaw, curve: Any, method: str | None) -> None:
        self.law, self.curve, self.ar = law, curve, law.ar
        self.components = law.components
        closed = curve.quadratic and method != "quadrature"
        for c in law.components:
            if closed and c.density is not None and not has_formulas(c.density):
                closed = self._by_moments()
                break
        self.method = "formula" if closed else "quadrature"
        if not closed:
            if method == "formula":
                raise NoClosedForm(
                    f"The averages of {curve.function} over this law have no closed form. "
                    "Give numbers, and leave out method, to solve by quadrature."
                )
            self.finite = self.ar.symbolic or self._check_tails()
            if not self.ar.symbolic:
                self.quick = trapezoid_for(law, curve, method, self.finite)
            if not self.quick:
                self.ar.single()
            # The average over z has a formula even so. That spares mpmath a double integral.
            many_digits = not self.ar.symbolic and self.ar.kit.dtype is not float
            self.by_atoms = curve.quadratic and many_digits and not method

    def _by_moments(self) -> bool:
        """A linear proximal map sees two moments only, so Gaussians can stand in for densities."""
        first, *others = self.curve.layout.segments
        stand_ins = []
        for c in self.components:
            if c.density is not None and not has_formulas(c.density):
                if others or c.density.family.moment is None:
                    return False
                centred = BoundLaw(self.ar, [c.part._replace(location=0, weights=())])
                variance = second_moment(centred)[0]  # these families have mean 0
                if not self.ar.sweep and variance in (math.inf, sp.oo):
                    if first.lost != 0:
                        raise infinite(self.curve)
                    return False
                c = c._replace(density=None, blur=variance, numbers=())
            stand_ins.append(c)
        self.components = stand_ins
        return True

    def _check_tails(self) -> bool:
        """Refuse an infinite ⟨R²⟩. Return whether the law has a second moment."""
        indices = [least_tail_index(self.law, side) for side in (-1, 1)]
        for side, index in zip((-1, 1), indices, strict=True):
            if index < SLOW_TAIL and 2 * min(1, self.curve.growth(side)) > index - INDEX_ROUNDING:
                raise infinite(self.curve)
        return min(indices) > SLOW_TAIL

    def at(self, names: Names, bounds: bool = False, by: tuple = ()) -> Averages:
        """A function of q and λ that gives a `Mean` for each name, with its error if `bounds`.

        With formulas and no bounds, `by` adds p ∂/∂p for those of the function's parameters.
        """
        flat, count = self._flat(names, bounds, by), len(names)

        def means(q: Any, step: Any) -> list[Mean]:
            rows = flat(q, step)
            return [Mean(*rows[i::count]) for i in range(count)]

        def with_parameters(q: Any, step: Any) -> list[Mean]:
            rows, rest = flat(q, step), 3 * count
            return [
                Mean(
                    rows[i], rows[count + i], rows[2 * count + i], math.nan, rows[rest + i :: count]
                )
                for i in range(count)
            ]

        return with_parameters if by else means

    def _flat(self, names: Names, bounds: bool, by: tuple) -> Callable[[Any, Any], tuple]:
        if self.method == "quadrature":
            return partial(self._integrals, names, bounds)
        if bounds and self.wide:
            return partial(self._widely, names)
        return self._by_components(names, bounds, by)

    def _by_components(self, names: Names, bounds: bool, by: tuple = ()) -> Callable:
        if len(self.components) == 1:
            return self._closed(self.components[0], names, bounds, by)
        terms = [(c.weight, self._closed(c, names, bounds, by)) for c in self.components]

        def mixture(q: Any, step: Any) -> tuple:
            rows = [[weight * value for value in term(q, step)] for weight, term in terms]
            return tuple(map(sum, zip(*rows, strict=True)))

        return mixture

    def widen(self) -> None:
        """Let a formula that cancels turn to mpmath by itself, so that a quadrature need not."""
        plain = not (self.ar.sweep or any(c.sampled for c in self.components))
        self.wide = self.method == "formula" and plain

    def _widely(self, names: Names, q: float, step: float) -> tuple:
        """The rows in floats, computed with as many digits as their cancellation needs."""
        parts = [c.part for c in self.law.components]
        for ar in self.ar, *(self.ar.at(digits, _WIDE_TOLERANCE) for digits in _WIDE_DIGITS):
            side = Side(BoundLaw(ar, parts), self.curve.function.bind(ar), "formula")
            means = side.at(names, True)(ar.kit.number(q), ar.kit.number(step))
            if all(mean.error * ar.kit.eps < _WIDE_GOAL * abs(mean.value) for mean in means):
                break
        ratio = ar.kit.eps / self.ar.kit.eps
        columns = [
            (m.value, m.by_q, m.by_step, abs(m.value) + m.error * ratio + self.ar.kit.tiny)
            for m in means
        ]
        return tuple(float(entry) for row in zip(*columns, strict=True) for entry in row)

    def _closed(self, c: Component, names: Names, bounds: bool, by: tuple = ()) -> Callable:
        if c.density is None or self.ar.kit.dtype is float or not self.ar.kit.eps:  # 0 in balls
            return self._by_formula(c, names, bounds, by)
        if not has_formulas(c.density):
            return partial(self._over_atoms, c, names, bounds)
        usual = self._by_formula(c, names, bounds, by)
        # The formulas are third differences across the density, and a Gaussian in its place is
        # wrong in the fourth order. Each is the better on its side of this ratio of variances.
        ratio = self.ar.kit.eps ** (-2 / 7)

        def averages(q: Any, step: Any) -> tuple:
            if q > ratio * c.scale**2 and q > ratio * (moments := _moments(self.ar, c.part))[1]:
                return self._by_stand_in(c, moments, names, bounds, by, q, step)
            return usual(q, step)

        return averages

    def _by_stand_in(
        self, c: Component, moments: list, names: Names, bounds: bool, by: tuple, q: Any, step: Any
    ) -> tuple:
        """Under a far wider smoothing, a density acts as a Gaussian of its mean and variance.

        Two atoms that share its third moment too tell the error of that.
        """
        kit, count, (mean, variance, third, fourth) = self.ar.kit, len(names), moments

        def over(shift: Any, blur: Any) -> tuple:
            at = c.location + mean + shift
            atom = Component(1, at, c.blur + blur, None, 1, (), Part(at))
            return self._by_formula(atom, names, bounds, by)(q, step)

        results = over(0, variance)
        if not bounds:
            return results
        centre = third / (2 * variance)
        half = kit.sqrt(centre**2 + variance)
        share = (half - centre) / (2 * half)
        rows = zip(over(centre + half, 0), over(centre - half, 0), results, strict=True)
        gaps = [abs(share * a + (1 - share) * b - value) for a, b, value in rows]
        weight = fourth / variance**2 / kit.eps
        errors = [e + weight * gap for e, gap in zip(results[-count:], gaps, strict=False)]
        return *results[:-count], *errors

    def _by_formula(
        self, c: Component, names: Names, bounds: bool, by: tuple, arrays: bool = False
    ) -> Callable:
        _, location, blur, density, scale, numbers, part = c
        arguments = location, scale, blur, *numbers, *self.curve.numbers
        shape = self.curve.layout, density, type(part.location) is int and not part.location, names
        if type(part.location) is not Samples:
            kit = self.ar.kit.array if arrays else self.ar.kit
            return partial(compiled(shape, kit, bounds, by), *arguments)
        function = compiled(shape, self.ar.kit.array, bounds, by)

        def averaged(q: Any, step: Any) -> tuple:
            with np.errstate(all="ignore"):
                rows = lambda at: function(at, *arguments[1:], q, step)  # noqa: E731
                return tuple(over_samples(location, rows, len(names) * bounds))

        return averaged

    def _over_atoms(self, c: Component, names: Names, bounds: bool, q: Any, step: Any) -> tuple:
        """A density as a mixture of atoms: one integral over u of the formulas for an atom at u."""
        kit, count = self.ar.kit, len(names)
        function = compiled((self.curve.layout, None, False, names), kit, False, ())
        wanted = [name != "power" or self.finite for name in names] * 3

        def rows(nodes: Nodes, _: Posterior) -> list:
            values = function(nodes.x, 1, c.blur, *self.curve.numbers, q, step)
            return [value if use else 0 for value, use in zip(values, wanted, strict=True)]

        core = BoundLaw(self.ar, [c.part._replace(weights=(), blurs=())])
        marks = [(y, kit.sqrt(q + c.blur)) for y, _ in self.curve.marks(step)]
        values, errors = core.average(
            0 * q, rows, marks, *core.support(), checked=count, absolute=True
        )
        return *values[:, 0], *(errors[:, 0] / kit.eps if bounds else ())

    def formulas(self, names: Names, q: sp.Expr, step: sp.Expr) -> list[sp.Expr]:
        """The averages as expressions, in an arithmetic of formulas."""
        if self.method != "formula" or any(c.sampled for c in self.components):
            raise NoClosedForm(
                f"The averages of {self.curve.function} over this law have no closed form."
            )
        rows = []
        for c in self.components:
            kernel = over_component(self.curve.layout, c.density, c.centred, names)
            arguments = c.location, c.scale, c.blur, *c.numbers, *self.curve.numbers
            rows.append([c.weight * e for e in kernel.substituted(*arguments, q, step)])
        return [sp.Add(*column) for column in zip(*rows, strict=True)]

    def _integrals(self, names: Names, bounds: bool, q: Any, step: Any) -> tuple:
        if self.quick and (found := self.quick(names, bounds, q, step)):
            return tuple(found)
        self.ar.single()
        kit = self.ar.kit
        if self.by_atoms and not narrow_knots(self.curve, q, step):  # else the formulas cancel
            return self._by_components(names, bounds)(q, step)
        values, errors = integrals(self.law, self.curve, names, self.finite, q, step)
        rows = [*values, *(errors / kit.eps if bounds else ())]
        return tuple(map(float, rows)) if kit.dtype is float else tuple(rows)


def _moments(ar: Arithmetic, part: Part) -> list:
    """The mean of a part's density, and its next three central moments."""
    core = BoundLaw(ar, [part._replace(location=0, blurs=(), weights=())])
    m1, m2, m3, m4 = (expectation(core, x**n)[0] for n in range(1, 5))
    third, fourth = m3 - 3 * m1 * m2 + 2 * m1**3, m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4
    return [m1, m2 - m1**2, third, fourth]


def infinite(curve: Curve) -> NoSolution:
    return NoSolution(
        f"An error in (17) is infinite: the law's tails are too heavy for {curve.function}. "
        "Use a function that grows more slowly, such as Huber or Absolute."
    )

"""The averages in (17)-(18) for one side: a law, a convex function, a smoothing q and a step λ.

With y = u + √q z, the proximal map P(y) and the rest R = y − P = λ M′(y), they are

    kept = ⟨P′⟩   lost = ⟨R′⟩ = λ⟨M″⟩   rest = ⟨R²⟩   error = ⟨(P − u)²⟩   power = ⟨P²⟩.

The formula route and method="quadrature" share no code beyond the law and the function.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp

from hdsym.convex.curve import Curve
from hdsym.convex.maps import STEP, Maps
from hdsym.errors import NoClosedForm, NoSolution
from hdsym.laws.bound import BoundLaw, Component, Part, Samples
from hdsym.laws.density import LOCATION, SCALE, SIGMA, Density
from hdsym.laws.expectation import BLUR, centred_pieces, expectation, over_samples, second_moment
from hdsym.laws.information import Q
from hdsym.laws.posterior import Posterior
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import Kit
from hdsym.numeric.quadrature import Nodes, integrate
from hdsym.symbolic import calculus
from hdsym.symbolic.nodes import factored
from hdsym.symbolic.pieces import Oracle
from hdsym.symbolic.special import x

Names = tuple[str, ...]
_LOW, _HIGH, _C, _B = sp.symbols("low high c d", real=True)
_OWN = sp.symbols("w:64", real=True)  # a density's parameters, apart from a function's


@lru_cache(maxsize=256)
def _over_interval(
    density: Density | None, lower: sp.Expr, upper: sp.Expr
) -> tuple[sp.Expr, ...] | None:
    """Over one interval of y: the mass, ⟨(c y − d)²⟩, and ⟨(√q z − (c y − d))²⟩."""
    pieces = centred_pieces(density, True)
    if pieces is None:
        return None
    oracle = Oracle(density.oracle.witness | {SCALE: 1, SIGMA: 1} if density else {})
    try:
        mass, square = (
            calculus.collect(calculus.integrate(g * pieces[0].expr, x, lower, upper, oracle))
            for g in (1, (_C * x - _B) ** 2)
        )
    except NoClosedForm:
        return None

    def by_powers_of_q(coefficient: sp.Expr) -> sp.Expr:  # a sum of squares, which does not cancel
        expanded = (
            sp.expand(coefficient).subs(SIGMA**2, Q + BLUR)
            if coefficient.is_polynomial(SIGMA)
            else coefficient
        )
        return sp.collect(sp.expand(expanded), Q, factored)

    # Stein's lemma gives the cross term ⟨√q z R⟩ = q⟨R′⟩.
    error = calculus.collect(square + Q * (1 - 2 * _C) * mass, by_powers_of_q)
    return tuple(e.xreplace({SIGMA: sp.sqrt(Q + BLUR)}) for e in (mass, square, error))


@lru_cache(maxsize=1024)
def _formulas(layout: Maps, density: Density | None, centred: bool, names: Names) -> Kernel | None:
    """The named averages over one component, as a kernel whose last arguments are q and λ."""
    location = sp.S.Zero if centred else LOCATION
    own = dict(zip(density.parameters, _OWN, strict=False)) if density else {}
    totals = dict.fromkeys(("kept", "lost", "rest", "error", "power"), sp.S.Zero)
    for lower, upper, kept, lost, shift in layout.segments:
        generic = _over_interval(
            density, lower if lower.is_infinite else _LOW, upper if upper.is_infinite else _HIGH
        )
        if generic is None:
            return None
        ends = own | {_LOW: lower - location, _HIGH: upper - location}
        rest = ends | {_C: lost, _C - 1: -kept, _B: shift - lost * location}
        mass = generic[0].xreplace(ends)
        totals["kept"] += kept * mass
        totals["lost"] += lost * mass
        totals["rest"] += generic[1].xreplace(rest)
        totals["error"] += generic[2].xreplace(rest)
        totals["power"] += generic[1].xreplace(ends | {_C: kept, _B: -shift - kept * location})
    outputs = [calculus.collect(totals[name], lambda c: c) for name in names]
    return Kernel([LOCATION, SCALE, BLUR, *own.values(), *layout.parameters, Q, STEP], outputs)


@lru_cache(maxsize=4096)
def _compiled(shape: tuple, kit: Kit, bounds: bool, by: tuple = ()) -> Callable:
    kernel: Any = _formulas(*shape)
    last = len(kernel.arguments) - 1
    first = last - 1 - len(shape[0].parameters)
    return kernel.on(kit, (last - 1, last, *(first + i for i in by)), bounds)


class Side:
    """The averages over a law for a function, by the best route or by the one asked for.

    `at(names)` is a function of q and λ. It gives the averages, then q ∂/∂q of each, then λ ∂/∂λ.
    With `bounds` it goes on with their errors, in units of the arithmetic's rounding.
    """

    wide = by_atoms = False

    def __init__(self, law: BoundLaw, curve: Any, method: str | None) -> None:
        self.law, self.curve, self.ar = law, curve, law.ar
        self.components = law.components
        closed = curve.quadratic and method != "quadrature"
        for c in law.components:
            if closed and c.density is not None and not _has_formulas(c.density):
                closed = self._by_moments()
                break
        self.method = "formula" if closed else "quadrature"
        if not closed:
            if method == "formula":
                raise NoClosedForm(
                    f"The averages of {curve.function} over this law have no closed form. "
                    "Give numbers, and leave out method, to solve by quadrature."
                )
            self.ar.single()
            self.finite = self.ar.symbolic or self._check_tails()
            # The average over z has a formula even so. That spares mpmath a double integral.
            self.by_atoms = curve.quadratic and not (method or self.ar.symbolic or self.ar.kit.tiny)

    def _by_moments(self) -> bool:
        """A linear proximal map sees two moments only, so Gaussians can stand in for densities."""
        first, *others = self.curve.layout.segments
        stand_ins = []
        for c in self.components:
            if c.density is not None and not _has_formulas(c.density):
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
        indices = [self.law.tail_index(side) for side in (-1, 1)]
        for side, index in zip((-1, 1), indices, strict=True):
            if index < 2 + 1e-9 and 2 * min(1, self.curve.growth(side)) > index - 1e-9:
                raise infinite(self.curve)
        return min(indices) > 2 + 1e-9

    def at(self, names: Names, bounds: bool = False, by: tuple = ()) -> Callable[[Any, Any], tuple]:
        """On the formula route, `by` adds p ∂/∂p for those parameters p of the function."""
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
        self.wide = self.method == "formula" and not any(c.sampled for c in self.components)

    def _widely(self, names: Names, q: float, step: float) -> tuple:
        count, parts = len(names), [c.part for c in self.law.components]
        for ar in self.ar, *(self.ar.at(digits, 1e-50) for digits in (60, 200, 600)):
            side = Side(BoundLaw(ar, parts), self.curve.function.bind(ar), "formula")
            results = side.at(names, True)(ar.kit.number(q), ar.kit.number(step))
            values, bounds = results[:count], results[-count:]
            if all(
                bound * ar.kit.eps < 1e-13 * abs(v) for v, bound in zip(values, bounds, strict=True)
            ):
                break
        ratio = ar.kit.eps / self.ar.kit.eps
        slips = [
            abs(v) + bound * ratio + self.ar.kit.tiny
            for v, bound in zip(values, bounds, strict=True)
        ]
        return tuple(map(float, (*results[:-count], *slips)))

    def _kernel(self, c: Component, names: Names) -> tuple[Kernel, tuple]:
        kernel = _formulas(self.curve.layout, c.density, c.centred, names)
        return kernel, (c.location, c.scale, c.blur, *c.numbers, *self.curve.numbers)  # type: ignore[return-value]

    def _closed(self, c: Component, names: Names, bounds: bool, by: tuple = ()) -> Callable:
        if c.density is None or self.ar.kit.tiny or not self.ar.kit.eps:  # floats, or balls
            return self._by_formula(c, names, bounds, by)
        if not _has_formulas(c.density):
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

    def _by_formula(self, c: Component, names: Names, bounds: bool, by: tuple) -> Callable:
        _, location, blur, density, scale, numbers, part = c
        arguments = location, scale, blur, *numbers, *self.curve.numbers
        shape = self.curve.layout, density, type(part.location) is int and not part.location, names
        if type(part.location) is not Samples:
            return partial(_compiled(shape, self.ar.kit, bounds, by), *arguments)
        function = _compiled(shape, self.ar.kit.array, bounds, by)

        def averaged(q: Any, step: Any) -> tuple:
            with np.errstate(all="ignore"):
                rows = lambda at: function(at, *arguments[1:], q, step)  # noqa: E731
                return tuple(over_samples(location, rows, len(names) * bounds))

        return averaged

    def _over_atoms(self, c: Component, names: Names, bounds: bool, q: Any, step: Any) -> tuple:
        """A density as a mixture of atoms: one integral over u of the formulas for an atom at u."""
        kit, count = self.ar.kit, len(names)
        function = _compiled((self.curve.layout, None, False, names), kit, False, ())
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
            kernel, arguments = self._kernel(c, names)
            rows.append([c.weight * e for e in kernel.substituted(*arguments, q, step)])
        return [sp.Add(*column) for column in zip(*rows, strict=True)]

    def _rows(self, names: Names, q: Any, at: Posterior, split: tuple) -> list:
        """The integrands of the averages, then of their derivatives by log q and by log λ."""
        p, r, dp, dr = split
        pull = q * at.score  # y − ⟨u|y⟩
        miss = np.where(abs(r) + abs(pull) < abs(p) + abs(at.mean), pull - r, p - at.mean)
        # Smoothing is the heat equation, and λ ∂R/∂λ = R P′.
        heat, drift = (at.score * at.score - at.curvature) * (q / 2), r * dp
        table = {
            "kept": lambda: (dp, dp * heat, -drift * at.score),
            "lost": lambda: (dr, dr * heat, drift * at.score),
            "rest": lambda: (r * r, r * dr * pull, 2 * r * drift),
            "error": lambda: (
                miss * miss + at.variance,
                dp * (miss * pull + at.variance),
                -2 * miss * drift,
            ),
            "power": lambda: (
                (p * p, p * dp * pull, -2 * p * drift) if self.finite else (0 * p,) * 3
            ),
        }
        return [
            row for order in zip(*(table[name]() for name in names), strict=True) for row in order
        ]

    def _integrals(self, names: Names, bounds: bool, q: Any, step: Any) -> tuple:
        kit = self.ar.kit.array
        width = 1e-4 * kit.sqrt(q)
        narrow = [knot for knot in self.curve.knots if 0 < step * (knot[2] - knot[1]) < width]
        if self.by_atoms and not narrow:  # the formulas cancel across a narrow interval
            return self._by_components(names, bounds)(q, step)
        # The y that a kink holds may lie closer together than the rounding of its place.
        slivers = [knot for knot in narrow if knot[0] != 0]

        def outside(nodes: Nodes, at: Posterior) -> list:
            split = self.curve.split(nodes.x, step)
            values = self._rows(names, q, at, split)
            for place, _, _ in slivers:
                values = [np.where(split[0] == place, 0, row) for row in values]
            return values

        def inside(place: Any, nodes: Nodes) -> tuple[list, Any]:
            at = self.law.posterior(Nodes(place + 0 * nodes.origin, nodes.x, nodes.owner), q)
            density = kit.exp(at.log_density)
            rows = self._rows(names, q, at, (place, nodes.x, 0, 1))
            return [np.where(density > 0, row * density, 0) for row in rows], 0

        values, errors = self.law.average(
            q, outside, self.curve.marks(step), checked=len(names), absolute=True
        )
        for place, left, right in slivers:
            ends = step * left, step * right
            more = integrate(
                self.ar, partial(inside, place), [(ends[0], width)], *ends, checked=len(names)
            )
            values, errors = values + more[0], errors + more[1]
        results = [*values[:, 0], *(errors[:, 0] / self.ar.kit.eps if bounds else ())]
        return tuple(map(float, results)) if self.ar.kit.tiny else tuple(results)


def _moments(ar: Arithmetic, part: Part) -> list:
    """The mean of a part's density, and its next three central moments."""
    core = BoundLaw(ar, [part._replace(location=0, blurs=(), weights=())])
    m1, m2, m3, m4 = (expectation(core, x**n)[0] for n in range(1, 5))
    third, fourth = m3 - 3 * m1 * m2 + 2 * m1**3, m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4
    return [m1, m2 - m1**2, third, fourth]


@lru_cache(maxsize=256)
def _has_formulas(density: Density) -> bool:
    return _over_interval(density, -sp.oo, _HIGH) is not None


def infinite(curve: Curve) -> NoSolution:
    return NoSolution(
        f"An error in (17) is infinite: the law's tails are too heavy for {curve.function}. "
        "Use a function that grows more slowly, such as Huber or Absolute."
    )

"""Integrals of a real formula in x, by flint's integrator, whose error bound is strict.

Nothing hides from it, whether a kink or a narrow peak. A range is cut into half-lines and halves,
and each is taken in the logarithm of the distance from its end, where poles and tails are smooth.
"""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

import sympy as sp
from flint import acb, arb

from hdsym.symbolic import deadline
from hdsym.symbolic.enclosures import (
    FUNCTIONS,
    Enclosure,
    ball,
    magnitude,
    operands,
    over_spans,
    span,
)
from hdsym.symbolic.sign_forms import expand
from hdsym.symbolic.special import x

EVALUATIONS_PER_BIT = 1000  # the limit of work for one integral
MARGIN = 40  # powers of 2 past the integrand's own scales, up to which each panel is bounded
FURTHEST = 2**13  # the power of 2 at which a tail is no longer followed
_SLICES = 4  # of a panel, for its bound: exp(x)/(1 + exp(x))² needs their ratio to be below 2

# Where each function with a branch cut is analytic. Those of neither table are not integrated.
_CLEAR: dict[str, Callable[[acb], bool]] = {
    **dict.fromkeys(["log", "Pow", "loggamma", "Ei", "Ci"], lambda z: z.real > 0),
    **dict.fromkeys(["asin", "acos", "atanh"], lambda z: abs(z.real) < 1),
    **dict.fromkeys(["atan", "asinh"], lambda z: z.real != 0 or abs(z.imag) < 1),
    "acosh": lambda z: z.real > 1,
    "LambertW": lambda z: z.real > -1 / arb.const_e(),
}
_NO_CUT = "exp sin cos tan cot sec csc sinc sinh cosh tanh coth sech csch erf erfc erfi Si Phi phi"
_NO_CUT += " gamma factorial zeta"
_STEPS = (sp.Abs, sp.Max, sp.Min, sp.sign, sp.Heaviside)


class _Singular(Exception):
    """The formula may not be analytic on the ball."""


def _analytic(e: sp.Basic) -> Callable[[acb], Any]:
    """The continuation of e to complex balls, which raises where it is not known to be analytic."""
    if e == x:
        return lambda z: z
    if isinstance(e, sp.Expr) and not e.has(x):
        constant = acb(ball(e))
        return lambda z: constant
    parts, name = [_analytic(part) for part in operands(e)], type(e).__name__
    if e.is_Add or e.is_Mul:
        join = operator.add if e.is_Add else operator.mul
        return lambda z: functools.reduce(join, [part(z) for part in parts])
    if e.is_Pow and e.exp.is_Integer:
        whole = int(e.exp)
        return lambda z: parts[0](z) ** whole
    if name in _NO_CUT.split():
        return lambda z: FUNCTIONS[name](parts[0](z))
    exponent = _analytic(e.exp) if e.is_Pow else None
    truths = over_spans(e) if not isinstance(e, sp.Expr) else None

    def guarded(z: acb) -> acb:
        if e.is_Piecewise:
            for piece, condition in zip(parts[::2], parts[1::2], strict=True):
                if len(truth := condition(z)) > 1:
                    break
                if True in truth:
                    return piece(z)
            raise _Singular
        values = [part(z) for part in parts]
        if truths:
            return truths(*(span(v.real) if isinstance(v, acb) else v for v in values))
        if name in ("floor", "ceiling") and (step := FUNCTIONS[name](values[0].real)).is_exact():
            return acb(step)
        if name in _CLEAR and _CLEAR[name](values[0]) and len(e.args) == 1 + e.is_Pow:
            return values[0] ** exponent(z) if exponent else FUNCTIONS[name](values[0])
        raise _Singular

    return guarded


class Integrand:
    """A formula in x ≥ 0, with what is left of the work that may be spent on it."""

    def __init__(self, formula: sp.Expr, bits: int) -> None:
        self.real, self.bits, self.work = (
            Enclosure([x], [formula]),
            bits,
            bits * EVALUATIONS_PER_BIT,
        )
        self.formula = formula
        numbers = (e for e in sp.preorder_traversal(formula) if isinstance(e, sp.Expr))
        sizes = (abs(ball(e)) for e in numbers if e.is_number)
        scales = [abs(float(s.log_base(2))) for s in sizes if s > 0 and s.is_finite()]
        self.reach = MARGIN + 2 * max(
            (scale for scale in scales if scale < FURTHEST / 16), default=0
        )

    @functools.cached_property
    def complex(self) -> Callable[[acb], acb]:
        steps = self.formula.replace(
            lambda e: isinstance(e, _STEPS), lambda e: _as_pieces(e.func, *e.args)
        )
        return _analytic(steps)

    def __call__(self, z: acb, analytic: bool) -> acb:
        self.work -= 1
        if analytic:
            try:
                return self.complex(z)
            except _Singular:
                return acb(arb.nan())
        if z.real.rel_accuracy_bits() > self.bits // 2:
            return acb(self.real.at(z.real)[0])
        return acb(arb.union(*self.real.over(span(z.real))[0]))

    def over(self, a: arb, b: arb, tolerance: arb, logarithmic: bool) -> arb:
        """The integral from a to b."""

        def stretched(t: acb, analytic: bool) -> acb:
            u = t.exp() if analytic else acb(t.real.lower().exp().union(t.real.upper().exp()))
            return self(u, analytic) * u

        deadline.check()
        if self.work <= 0:
            return arb.nan()
        function, ends = (stretched, (a.log(), b.log())) if logarithmic else (self, (a, b))
        floor = tolerance.max(arb(2) ** -(2**30))  # flint asks for an error below it, even at 0
        options: dict[str, Any] = {
            "eval_limit": self.work,
            "depth_limit": self.work,
            "use_heap": True,
        }
        rel_tol = arb(2) ** (8 - self.bits)
        return acb.integral(function, *ends, rel_tol=rel_tol, abs_tol=floor, **options).real

    def panels(self, start: arb, outwards: int) -> list[tuple[arb, arb, arb]] | None:
        """Panels from `start` to ∞ (1) or to 0 (−1), each as (a bound on ∫|f|, a, b).

        None unless they end by adding nothing. Far past the integrand's own scales, where bounds
        overflow, a panel is dropped if the integrand has already died out and is not rising again.
        """
        found, power, largest, last, dead = [], 0.0, arb(0), arb(0), False
        reach = self.reach + abs(float(start.log_base(2)))
        while power < FURTHEST:
            step = max(1, power / 16) if power > reach else 1
            slices = (power + step * k / _SLICES for k in range(_SLICES + 1))
            cuts = [start * arb(2) ** (outwards * k) for k in slices][::outwards]
            value = abs(self.real.at(cuts[1])[0] * cuts[1])
            if not dead or value > last or power <= reach:
                cells = (span(a.union(b)) for a, b in itertools.pairwise(cuts))
                areas = (magnitude(self.real.over(c)[0])[1] * (c[1] - c[0]) for c in cells)
                bound = sum(areas, arb(0))
                found.append(
                    (bound.upper() if bound.is_finite() else arb.pos_inf(), cuts[0], cuts[-1])
                )
                largest = largest.max(value.lower()) if value.is_finite() else largest
                dead = bool(bound <= largest * arb(2) ** (-self.bits - 10))
            power, last = power + step, value
        return found if dead else None

    def from_zero(self, length: arb) -> arb:
        """The integral from 0 to `length`, which may be infinite."""
        near = length if length.is_finite() else arb(1)
        tiny = arb(0, near * arb(2) ** -self.bits)
        smooth = self.real.at(tiny)[0].is_finite()
        total = self.over(arb(0), near, arb(0), logarithmic=False) if smooth else arb(0)
        panels: list[tuple[arb, arb, arb]] = []
        for outwards in [-1] * (not smooth) + [1] * (not length.is_finite()):
            if (more := self.panels(near, outwards)) is None:
                return arb.nan()
            panels += more
        scale = abs(total).lower().max(0)
        for bound, a, b in sorted(panels, key=lambda panel: panel[0], reverse=True):
            tolerance = scale * arb(2) ** -self.bits
            part = arb(0, bound) if bound <= tolerance else self.over(a, b, tolerance, b > 4 * a)
            if not part.is_finite():
                return part
            total, scale = total + part, scale.max(abs(part).lower())
        return total


def _as_pieces(step: type, first: sp.Expr, *others: sp.Expr) -> sp.Expr:
    if step is sp.Max or step is sp.Min:
        rest = _as_pieces(step, *others) if len(others) > 1 else others[0]
        above, below = (first, rest) if step is sp.Max else (rest, first)
        first = first - rest
    else:
        above, below = {sp.Abs: (first, -first), sp.sign: (1, -1), sp.Heaviside: (1, 0)}[step]
    return sp.Piecewise((above, sp.Gt(first, 0, evaluate=False)), (below, True), evaluate=False)


def integral(formula: sp.Expr, cuts: list[sp.Expr], bits: int) -> arb:
    """The integral over x across rising cuts, at which alone it may be unbounded. May be nan."""
    total = arb(0)
    for a, b in itertools.pairwise(cuts):
        length = sp.oo if a.is_infinite or b.is_infinite else (b - a) / 2
        for end, direction in ((a, 1), (b, -1)):
            if end.is_finite and total.is_finite():
                moved = formula.xreplace({x: end + direction * x})
                if not Enclosure([x], [moved]).at(arb(0, arb(2) ** -bits))[0].is_finite():
                    # So that 1 − x² keeps its digits next to x = 1.
                    moved = moved.replace(lambda e: e.is_Add and e.is_polynomial(x), expand)
                total += Integrand(moved, bits).from_zero(ball(length))
    return total

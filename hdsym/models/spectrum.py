"""The Marchenko-Pastur law (26): the eigenvalues of XᵀX, for the design of a Problem."""

from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import sympy as sp

from hdsym.errors import InvalidInput, NoClosedForm
from hdsym.laws.bound import BoundLaw, Part
from hdsym.laws.density import Family
from hdsym.laws.expectation import defined, expectation
from hdsym.laws.law import MAX_MOMENT
from hdsym.numeric.answer import Digits, answer, route
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.cases import placeholders
from hdsym.numeric.inputs import POSITIVE, REAL, Frozen, Value, exact, read, whole
from hdsym.numeric.kernel import Kernel
from hdsym.symbolic.algebra import tidy
from hdsym.symbolic.parse import expression
from hdsym.symbolic.special import x

MAX_POLES = 8  # counted by their orders, for a closed form
_ALPHA = sp.Dummy("alpha", positive=True)
_LOWER, _UPPER = placeholders(["real", "positive"])
_BULK = sp.sqrt(_UPPER - x) * sp.sqrt(x - _LOWER) / (2 * sp.pi * x)
_FAMILY = Family(sp.Piecewise((_BULK, (x > _LOWER) & (x < _UPPER)), (0, True)), [_LOWER, _UPPER])
_EDGES = Kernel([_ALPHA], [(sp.sqrt(_ALPHA) - 1) ** 2, (sp.sqrt(_ALPHA) + 1) ** 2])
_ATOM = Kernel([_ALPHA], [sp.Max(0, 1 - _ALPHA)])
_GAP = 4 * _ALPHA - (x - 1 - _ALPHA) ** 2  # (λ₊ − x)(x − λ₋)


class MarchenkoPastur(Frozen):
    """The spectrum of XᵀX, for X of alpha·P × P entries of variance 1/P. Its mean is alpha."""

    def __init__(self, alpha: Value) -> None:
        free: list = []
        vars(self).update(_given={"alpha": read(alpha, "alpha", POSITIVE, free)}, _free=free)

    def _of_alpha(self, kernel: Kernel) -> Any:
        def attempt(ar: Arithmetic) -> tuple:
            return ar.evaluate(kernel, ar.number(self.alpha))

        return answer(attempt, self._free, count=len(kernel.outputs))

    @property
    def atom(self) -> Any:
        """The mass at 0."""
        return self._of_alpha(_ATOM)[0]

    @property
    def edges(self) -> tuple:
        """λ₋ and λ₊, the ends of the continuous part."""
        return tuple(self._of_alpha(_EDGES))

    def density(self, x: Value, *, digits: Digits = None, errors: str = "raise") -> Any:
        """The density of the continuous part, whose mass is min(1, alpha)."""
        free = list(self._free)
        at = read(x, "x", REAL, free)

        def attempt(ar: Arithmetic) -> tuple:
            return _density(ar, ar.number(at), ar.number(self.alpha))

        return answer(attempt, free, digits, errors)[0]

    def moment(
        self, n: int, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> Any:
        """⟨xⁿ⟩, the limit of Tr (XᵀX)ⁿ/P."""
        power = x ** whole(n, "n", 0, MAX_MOMENT)
        return self.expect(power, digits=digits, method=method, errors=errors)

    def expect(
        self, expr: Any, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> Any:
        """The average of an expression in x, atom included, as in (27).

        A rational function with real poles has a closed form.
        """
        expr, method = expression(expr), route(method)
        symbols = sorted(expr.free_symbols - {x}, key=str)

        def attempt(ar: Arithmetic) -> tuple:
            if ar.symbolic and method != "quadrature":
                named = expr.xreplace({s: ar.number(s) for s in symbols})
                return [_exact_average(ar, named, ar.number(self.alpha))], [0]
            if method != "quadrature" and (kernel := _kernel(expr)):
                return ar.evaluate(kernel, ar.number(self.alpha))
            if ar.symbolic or method == "formula":
                raise _no_formula(expr)
            ar.single()
            alpha = exact(ar.pick(self.alpha))
            parts = [Part(family=_FAMILY, values=_EDGES.substituted(alpha))]
            if alpha < 1:
                parts.append(Part(weights=(1 - alpha,)))
                if not expr.xreplace({x: sp.S.Zero}).is_real:
                    raise InvalidInput(
                        f"{expr} has no finite value at the atom at 0, which alpha < 1 gives. "
                        "Define it there with Piecewise."
                    )
            return defined(*expectation(BoundLaw(ar, parts), expr, method="quadrature"), expr)

        return answer(attempt, [*self._free, *symbols], digits, errors)[0]


_DENSITY = Kernel(
    [x, _ALPHA], [_GAP, sp.Piecewise((sp.sqrt(_GAP) / (2 * sp.pi * x), _GAP > 0), (0, True))]
)


def _density(ar: Arithmetic, at: Any, alpha: Any) -> tuple:
    (gap, value), (slip, error) = ar.evaluate(_DENSITY, at, alpha)
    if ar.symbolic:
        return [value], [0]
    # Rounding may have put x on the wrong side of an edge.
    return [value], [ar.kit.where(abs(gap) <= slip, error + abs(value) + ar.kit.sqrt(slip), error)]


def _no_formula(expr: sp.Expr) -> NoClosedForm:
    return NoClosedForm(
        f"hdsym knows no closed form for the average of {expr} over this spectrum. "
        "Give numbers, and leave out method, to get it by quadrature."
    )


class _Pole(NamedTuple):
    """The factor (slope·x + offset) of a denominator, and how often it stands there."""

    slope: sp.Expr
    offset: sp.Expr
    order: int

    @property
    def centre(self) -> sp.Expr:
        """Its value in the middle of the spectrum."""
        return self.slope * (1 + _ALPHA) + self.offset

    @property
    def gap(self) -> sp.Expr:
        """The product of its values at the two edges, written so that no terms cancel."""
        return (self.slope * (_ALPHA - 1) + self.offset) ** 2 + 4 * self.slope * self.offset


@lru_cache(maxsize=256)
def _kernel(expr: sp.Expr) -> Kernel | None:
    """The closed form, where it holds for every alpha."""
    try:
        formula, poles = _rational_average(expr)
    except NoClosedForm:
        return None
    if not all((pole.slope * pole.offset).is_positive for pole in poles.values()):
        return None
    roots = {d: p.centre + sp.sign(p.offset) * sp.sqrt(p.gap) for d, p in poles.items()}
    return Kernel([_ALPHA], [formula.xreplace(roots)])


def _exact_average(ar: Any, expr: sp.Expr, alpha: sp.Expr) -> sp.Expr:
    """The formula, with the condition that each pole lies outside the spectrum."""
    formula, poles = _rational_average(expr)
    table, outside = {_ALPHA: alpha}, []
    for unknown, pole in poles.items():
        centre, gap = pole.centre.xreplace(table), pole.gap.xreplace(table)
        if pole.offset == 0:
            table[unknown] = 2 * alpha * pole.slope
            outside.append(alpha > 1)
        elif ar.with_roles(pole.slope * pole.offset).is_positive:
            table[unknown] = centre + _sign(ar, pole.offset) * sp.sqrt(gap)
        elif pole.offset.is_number or pole.offset.is_rational_function():
            table[unknown] = centre + _sign(ar, centre) * sp.sqrt(gap)
            outside += [] if ar.with_roles(gap).is_nonnegative else [gap >= 0]
        else:  # one of a pair that may be complex
            table[unknown] = centre * (1 + sp.sqrt(gap / centre**2))
    value = formula.xreplace(table)
    if value.is_rational_function() and poles:
        value = sp.factor(value)
    if sp.false in outside or value.has(sp.zoo, sp.nan):
        raise NoClosedForm(f"{expr} has a pole in the spectrum. Ask for floats or digits.")
    return sp.Piecewise((value, sp.And(*(c for c in outside if not ar.implied(c)))))


def _sign(ar: Any, expr: sp.Expr) -> sp.Expr:
    known = sp.sign(ar.with_roles(expr))
    return known if known.is_number else sp.sign(expr)


@lru_cache(maxsize=256)
def _rational_average(expr: sp.Expr) -> tuple[sp.Expr, dict[sp.Dummy, _Pole]]:
    """The average of a rational function, in one unknown D = centre ± √gap for each pole.

    Partial fractions leave moments, and the resolvent G(z) = ⟨1/(x − z)⟩ at each pole. Its inverse
    is rational, z = α/(1 + G) − 1/G, and G = 2·slope/(D − 2·slope). So in the D's the sum is one
    fraction, which cancels: it has no hole where poles meet, or reach 0 or infinity.
    """
    if not expr.is_rational_function(x):
        raise _no_formula(expr)
    above, below = (sp.Poly(e, x) for e in sp.fraction(sp.cancel(expr)))
    roots = sp.roots(below, cubics=False, quartics=False) if below.degree() <= MAX_POLES else {}
    if sum(roots.values()) < below.degree() or any(root.has(sp.I) for root in roots):
        raise _no_formula(expr)
    poles = {sp.Dummy(): _Pole(sp.denom(r), -sp.numer(r), n) for r, n in roots.items()}
    resolvents = {d: 2 * pole.slope / (d - 2 * pole.slope) for d, pole in poles.items()}
    places = {d: tidy(_ALPHA / (1 + g) - 1 / g) for d, g in resolvents.items()}
    # The quotient by Π(x − z), by Horner's rule, from the highest coefficient down.
    quotient = above.all_coeffs()
    for z in (places[d] for d, pole in poles.items() for _ in range(pole.order)):
        quotient = list(accumulate(quotient[:-1], lambda high, c, z=z: tidy(c + z * high)))  # type: ignore[misc]
    total = sp.Add(*(c * _moment(n) for n, c in enumerate(reversed(quotient)) if c != 0))
    if not poles:
        return sp.expand(total / below.LC()), poles
    for d, pole in poles.items():
        others = sp.Mul(*((x - places[e]) ** poles[e].order for e in poles if e != d))
        residue = tidy((above.as_expr() / others).xreplace({x: places[d]}) * resolvents[d])
        for k in range(1, pole.order):
            residue = tidy(residue.diff(d) / (k * places[d].diff(d)))
        total += residue
    return tidy(total / below.LC()), poles


def _moment(n: int) -> sp.Expr:
    """⟨xⁿ⟩. x times (26) is alpha times a semicircle about 1 + alpha, of variance alpha."""
    if n == 0:
        return sp.S.One
    terms = (
        sp.binomial(n - 1, 2 * k)
        * sp.catalan(k)
        * sp.Poly(_ALPHA, _ALPHA) ** (k + 1)
        * sp.Poly(1 + _ALPHA, _ALPHA) ** (n - 1 - 2 * k)
        for k in range((n + 1) // 2)
    )
    return sum(terms, sp.Poly(0, _ALPHA)).as_expr()

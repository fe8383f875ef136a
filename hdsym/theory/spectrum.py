"""The Marchenko-Pastur law (26): the eigenvalues of XᵀX, for the design of a Problem."""

from functools import lru_cache
from typing import Any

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
from hdsym.symbolic.parse import expression
from hdsym.symbolic.special import x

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
        f"The average of {expr} over this spectrum has no closed form. "
        "Give numbers, and leave out method, to get it by quadrature."
    )


@lru_cache(maxsize=256)
def _kernel(expr: sp.Expr) -> Kernel | None:
    """The closed form, where it holds for every alpha."""
    try:
        formula, poles = _rational_average(expr)
    except NoClosedForm:
        return None
    return Kernel([_ALPHA], [formula]) if all(pole.is_negative for pole in poles) else None


def _exact_average(ar: Any, expr: sp.Expr, alpha: sp.Expr) -> sp.Expr:
    formula, poles = _rational_average(expr)
    for pole in poles:
        outside = alpha > 1 if pole == 0 else _GAP.xreplace({x: pole, _ALPHA: alpha}) < 0
        if pole.is_negative or not pole.free_symbols <= alpha.free_symbols:
            continue  # a pole in the bulk makes the formula complex, which shows
        ar.assume(outside if outside.xreplace(ar.witness) else ~outside)
        if not outside.xreplace(ar.witness):
            raise NoClosedForm(f"{expr} has a pole in the spectrum. Ask for floats or digits.")
    return formula.xreplace({_ALPHA: alpha})


@lru_cache(maxsize=256)
def _rational_average(expr: sp.Expr) -> tuple[sp.Expr, list[sp.Expr]]:
    """The average of a rational function, and its poles. A pole at 0 needs alpha > 1.

    x times (26) is alpha times a semicircle law, about 1 + alpha and of variance alpha. Partial
    fractions leave its moments and its Stieltjes transform.
    """
    if not expr.is_rational_function(x):
        raise _no_formula(expr)
    below = sp.Poly(sp.denom(sp.cancel(expr)), x)
    poles = sp.roots(below, cubics=False, quartics=False) if below.degree() < 9 else {}
    if sum(poles.values()) < below.degree() or any(p.has(sp.I) for p in poles):
        raise _no_formula(expr)
    total = sp.S.Zero if 0 in poles else sp.cancel(expr).xreplace({x: 0})
    above, below = (sp.Poly(e, x) for e in sp.fraction(sp.cancel((expr - total) / x)))
    for (n,), coefficient in above.quo(below).terms():
        moment: Any = sum(
            sp.binomial(n, 2 * k)
            * sp.catalan(k)
            * sp.Poly(_ALPHA**k * (1 + _ALPHA) ** (n - 2 * k), _ALPHA)
            for k in range(n // 2 + 1)
        )
        total += coefficient * sp.expand(_ALPHA * moment.as_expr())
    for pole, order in poles.items():
        order, centre = order + (pole == 0), 1 + _ALPHA - x
        rest = sp.Mul(
            *((x - other) ** (n + (other == 0)) for other, n in poles.items() if other != pole)
        )
        root = sp.sqrt(-_GAP) if pole.is_nonpositive else centre * sp.sqrt(-_GAP / centre**2)
        # The residue of f·G, with G(x) the semicircle's average of 1/(eigenvalue − x).
        residue = (above.as_expr() / (below.LC() * rest) * 2 / (centre + root)).diff(x, order - 1)
        term = _ALPHA * residue.xreplace({x: pole}) / sp.factorial(order - 1)
        total += _for_many_rows(term) if pole == 0 else term
    return total, list(poles)


def _for_many_rows(term: sp.Expr) -> sp.Expr:
    """A formula simplified for alpha > 1."""
    over = sp.Dummy(positive=True)
    term = term.xreplace({_ALPHA: 1 + over}).replace(
        lambda e: e.is_Pow and not e.exp.is_Integer, lambda e: sp.factor(e.base) ** e.exp
    )
    return sp.factor(term.xreplace({over: _ALPHA - 1}))

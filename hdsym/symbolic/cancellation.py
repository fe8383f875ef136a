"""Rewrite the sums whose terms cancel in a tail, such as 1 − tanh²(u) or u + φ(u)/Φ(u)."""

from collections import defaultdict
from functools import lru_cache

import sympy as sp

from hdsym.symbolic.nodes import Expit, Expm1, MillsTail, Where, factored
from hdsym.symbolic.special import Phi, phi

_T = sp.Dummy("t")
_MAX_SIZE = 400  # operations in a sum that is multiplied out: larger ones would take seconds
_MAX_DEGREE = 6  # of a polynomial in φ/Φ, for the same reason
_ROOT_2 = sp.sqrt(2)
# For t = f(u): the polynomials in t that cancel somewhere, each with a form in u that does not.
_FACTORS: dict[type, list] = {
    sp.tanh: [
        (1 - _T**2, lambda u: sp.cosh(u) ** -2),
        (1 - _T, lambda u: 2 * Expit(-2 * u)),
        (1 + _T, lambda u: 2 * Expit(2 * u)),
    ],
    Phi: [(1 - _T, lambda u: Phi(-u)), (2 * _T - 1, lambda u: sp.erf(u / _ROOT_2))],
    sp.erf: [(1 - _T, lambda u: 2 * Phi(-_ROOT_2 * u)), (1 + _T, lambda u: 2 * Phi(_ROOT_2 * u))],
    sp.erfc: [(2 - _T, lambda u: 2 * Phi(_ROOT_2 * u)), (1 - _T, sp.erf)],
    sp.exp: [(_T - 1, Expm1)],
    sp.cosh: [(_T**2 - 1, lambda u: sp.sinh(u) ** 2), (_T - 1, lambda u: 2 * sp.sinh(u / 2) ** 2)],
    Expit: [(1 - _T, lambda u: Expit(-u))],
}
_RECIPROCALS = {sp.sech: sp.cosh, sp.csch: sp.sinh, sp.coth: sp.tanh}


class Mills(sp.Function):
    """φ(u)/Φ(u). It lives only between the steps of `stable`."""


def rebuilt(expr: sp.Basic, args: list) -> sp.Basic:
    """The expression with other arguments. sympy evaluates it anew only if they differ."""
    return expr if tuple(args) == expr.args else expr.func(*args)


def power_of(factor: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The base and the exponent of a factor. Unlike in sympy, exp(u) is a base of its own."""
    return (factor.base, factor.exp) if factor.is_Pow else (factor, sp.S.One)


def without_cancellation(expr: sp.Expr) -> sp.Expr:
    """The same expression, in which each sum of a known kind keeps its digits."""
    return _mills_sums(_from_the_leaves(expr))


@lru_cache(maxsize=4096)
def _from_the_leaves(expr: sp.Expr) -> sp.Expr:
    if not expr.args or not expr.free_symbols:
        return expr
    if isinstance(expr, sp.log):  # `stable` looks at a logarithm's argument as it was typed
        return expr
    expr = rebuilt(expr, [_from_the_leaves(arg) for arg in expr.args])
    if type(expr) in _RECIPROCALS:
        return 1 / _RECIPROCALS[type(expr)](expr.args[0])
    if expr.is_Mul:
        return _mills_inside(_with_mills(_with_tanh(expr)))
    return _factored_sum(_over_one_denominator(expr)) if expr.is_Add else expr


def _with_tanh(product: sp.Expr) -> sp.Expr:
    """Write a ratio of sinh(u) and cosh(u) with tanh(u)."""
    powers = dict(map(power_of, product.args))
    for base, power in powers.items():
        if isinstance(base, sp.sinh) and power.is_Integer:
            cosh = sp.cosh(base.args[0])
            if (power * powers.get(cosh, sp.S.Zero)).is_negative:
                product *= (sp.tanh(base.args[0]) * cosh / base) ** power
    return product


def _with_mills(product: sp.Expr) -> sp.Expr:
    """Write the powers of φ(u)/Φ(u) in a product as `Mills`, whichever way they were typed."""
    powers = [power_of(factor) for factor in sp.Mul.make_args(product)]
    gaussians = [base**power for base, power in powers if isinstance(base, sp.exp | phi)]
    for base, power in powers if gaussians else ():
        if not (isinstance(base, Phi | sp.erfc) and power.is_Integer and base.free_symbols):
            continue
        u, weight = (base.args[0], 1) if isinstance(base, Phi) else (-_ROOT_2 * base.args[0], 2)
        for partner in dict.fromkeys([*gaussians, sp.Mul(*gaussians)]):
            ratio = _constant_ratio(partner, phi(u) ** -power)
            if ratio is not None:
                rest = product / (partner * base**power)
                return _with_mills(rest) * ratio * (weight / Mills(u)) ** power
    return product


def _mills_inside(product: sp.Expr) -> sp.Expr:
    """Take a Φ that divides a sum into its terms, if that turns all of them into `Mills`."""
    powers = [power_of(factor) for factor in sp.Mul.make_args(product)]
    if not any(isinstance(base, Phi | sp.erfc) and power.is_negative for base, power in powers):
        return product
    tails = sp.Mul(
        *(b**power for b, power in powers if isinstance(b, Phi | sp.erfc | phi | sp.exp))
    )
    for total in (factor for factor in product.args if factor.is_Add):
        inside = sp.Add(*(_mills_inside(_with_mills(term * tails)) for term in total.args))
        if not inside.has(Phi, sp.erfc):
            return product / (total * tails) * inside
    return product


@lru_cache(maxsize=4096)
def _constant_ratio(first: sp.Expr, second: sp.Expr) -> sp.Expr | None:
    """The ratio of two products of exp and φ, if it is a constant."""
    factors = sp.Mul.make_args((first / second).replace(phi, phi._eval_rewrite_as_exp))
    growing, rest = sp.sift(factors, lambda f: isinstance(f, sp.exp), binary=True)
    exponent = sp.expand(sp.Add(*(f.args[0] for f in growing)))
    ratio = sp.exp(exponent) * sp.Mul(*rest)
    return None if ratio.free_symbols else ratio


def _factored_sum(expr: sp.Expr) -> sp.Expr:
    """Take the factors of `_FACTORS` out of each group of terms that is a polynomial in f(u)."""
    if not expr.is_Add:
        return rebuilt(expr, [_factored_sum(f) for f in expr.args]) if expr.is_Mul else expr
    bases = (power_of(f)[0] for term in expr.args for f in sp.Mul.make_args(term))
    for node in dict.fromkeys(b for b in bases if type(b) in _FACTORS and b.free_symbols):
        groups: dict[sp.Expr, dict[int, sp.Expr]] = defaultdict(dict)
        for term in sp.Add.make_args(expr):
            number, factors = term.as_coeff_mul()
            own = [f for f in factors if power_of(f)[0] == node and power_of(f)[1].is_Integer]
            degree = int(power_of(own[0])[1]) if own else 0
            groups[sp.Mul(*(f for f in factors if f not in own))][degree] = number
        forms = {rest: _factored_polynomial(node, group) for rest, group in groups.items()}
        if any(form is not None for form in forms.values()):
            expr = sp.Add(
                *(rest * form for rest, form in forms.items() if form is not None),
                *(
                    number * rest * node**degree
                    for rest, group in groups.items()
                    if forms[rest] is None
                    for degree, number in group.items()
                ),
            )
    return expr


def _factored_polynomial(node: sp.Expr, coefficients: dict[int, sp.Expr]) -> sp.Expr | None:
    """Σ coefficient · node^degree with its cancelling factors replaced, or None if it has none."""
    lowest = min(coefficients)
    if not 0 < max(coefficients) - lowest <= _MAX_SIZE:
        return None
    left = sp.Poly.from_dict({(k - lowest,): c for k, c in coefficients.items()}, _T, domain="QQ")
    factors = []
    for divisor, form in _FACTORS[type(node)]:
        while (division := left.div(sp.Poly(divisor, _T)))[1].is_zero:
            left = division[0]
            factors.append(form(node.args[0]))
    return sp.Mul(node**lowest, left.as_expr(node), *factors) if factors else None


def _cancelled(terms: list[sp.Expr]) -> sp.Expr | None:
    """The sum of the terms multiplied out, or None if no two of its parts combine."""
    parts = [part for term in terms for part in sp.Add.make_args(sp.expand(term, log=False))]
    total = sp.Add(*parts)
    return total if total == 0 or len(sp.Add.make_args(total)) < len(parts) else None


def _over_one_denominator(expr: sp.Expr) -> sp.Expr:
    """Add fractions over the same sum of exponentials, as in the derivatives of 1/(1 + exp(−u))."""
    for base in dict.fromkeys(base for term in expr.args for base in _denominators(term)):
        units = _units(base)
        terms = [
            t for t in sp.Add.make_args(expr) if base in _denominators(t) or _units(t) <= units
        ]
        highest: dict[sp.Expr, sp.Expr] = {}
        for term in terms:
            for own, power in _denominators(term).items():
                highest[own] = max(highest.get(own, 0), power)
        if len(terms) < 2 or sum(highest.values()) > _MAX_DEGREE or sp.count_ops(terms) > _MAX_SIZE:
            continue
        letters: dict[sp.Expr, sp.Dummy] = {}
        denominator = sp.Mul(*(own**power for own, power in highest.items()))
        numerator = _cancelled([_in_letters(term * denominator, letters) for term in terms])
        if numerator is not None:
            others = [term for term in sp.Add.make_args(expr) if term not in terms]
            expr = sp.Add(_from_letters(numerator, letters) / denominator, *others)
    return expr


def _denominators(term: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """The sums of exponentials that divide a term, each with its power."""
    return {
        base: -power
        for base, power in map(power_of, sp.Mul.make_args(term))
        if base.is_Add and power.is_Integer and power < 0 and _has_exponential_term(base)
    }


def _as_multiple(exponent: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """A number and a unit, which is the same for all rational multiples of the exponent."""
    number, unit = exponent.as_content_primitive()
    return (-number, -unit) if unit.could_extract_minus_sign() else (number, unit)


def _units(expr: sp.Expr) -> set[sp.Expr]:
    return {_as_multiple(node.args[0])[1] for node in expr.atoms(sp.exp)}


def _in_letters(expr: sp.Expr, letters: dict[sp.Expr, sp.Dummy]) -> sp.Expr:
    """A polynomial in a letter for each exponential, and for each part that must stay as typed."""
    if not expr.args or not expr.free_symbols:
        return expr
    if isinstance(expr, sp.exp):
        power, unit = _as_multiple(expr.args[0])
        return letters.setdefault(sp.exp(unit, evaluate=False), sp.Dummy(positive=True)) ** power
    if expr.is_Mul or (expr.has(sp.exp) and (expr.is_Add or (expr.is_Pow and expr.exp.is_Integer))):
        return expr.func(*(_in_letters(arg, letters) for arg in expr.args))
    return letters.setdefault(expr, sp.Dummy())


def _from_letters(polynomial: sp.Expr, letters: dict[sp.Expr, sp.Dummy]) -> sp.Expr:
    meanings = {letter: part for part, letter in letters.items()}
    for power in polynomial.atoms(sp.Pow):
        if isinstance(part := meanings.get(power.base), sp.exp):
            meanings[power] = sp.exp(power.exp * part.args[0])
    return polynomial.xreplace(meanings)


def _has_exponential_term(total: sp.Expr) -> bool:
    factors = (factor for term in total.args for factor in sp.Mul.make_args(term))
    return any(isinstance(factor, sp.exp) and factor.free_symbols for factor in factors)


def _mills_sums(expr: sp.Expr) -> sp.Expr:
    """Rewrite the outermost sums that cancel as φ(u)/Φ(u) nears −u, far below u = 0."""
    if not expr.has(Mills):
        return expr
    if expr.is_Add and sp.count_ops(expr) <= _MAX_SIZE:
        for node in sp.ordered(expr.atoms(Mills)):
            far = _far_form(expr.xreplace({node: _T}), -node.args[0])
            if far is not None:
                return Where(node.args[0] + MillsTail.START, far.xreplace({_T: node}), expr)
    return rebuilt(expr, [_mills_sums(arg) for arg in expr.args])


def _far_form(expr: sp.Expr, t: sp.Expr) -> sp.Expr | None:
    """A polynomial in _T = φ(t)/Φ(−t) and 1/_T, for large t, or None if nothing cancels there.

    With the first steps of the continued fraction written out, the large terms cancel exactly.
    """
    coefficients: dict[int, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for term in sp.Add.make_args(sp.expand(expr, log=False, power_exp=False)):
        coefficient, degree = term.as_coeff_exponent(_T)
        if coefficient.has(_T) or not degree.is_Integer:
            return None
        coefficients[int(degree)] += coefficient
    lowest = min(coefficients)
    span = max(coefficients) - lowest
    if not 0 < span <= _MAX_DEGREE:
        return None
    if _cancelled([c * t ** (k - lowest) for k, c in coefficients.items()]) is None:
        return None
    tail = sp.Dummy("tail")
    above, below = t + tail, sp.S.One
    for n in range(span, 0, -1):
        above, below = t * above + n * below, above
    numerator = sp.Add(
        *(c * above ** (k - lowest) * below ** (span + lowest - k) for k, c in coefficients.items())
    )
    by_tail = sp.collect(sp.expand(numerator, log=False, power_exp=False), tail, evaluate=False)
    result = sp.Add(*(power * factored(c) for power, c in by_tail.items())) / below**span
    start = MillsTail.START
    return _T**lowest * result.xreplace({tail: MillsTail(span + 1, Where(start - t, t, start))})

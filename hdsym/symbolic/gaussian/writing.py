"""Join the like terms of a result, and write it as a paper would."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations, product

import sympy as sp

from hdsym.symbolic.algebra import factors, is_root, oriented, tidy
from hdsym.symbolic.gaussian.domain import NONNEGATIVE, Domain
from hdsym.symbolic.special import OwenT, Phi, phi

MAX_FLIPS = 5  # up to this many Φ's, every choice between Φ(h) and 1 − Φ(−h) is tried
# A sum of terms: each (exponent, product of functions and powers of π) has an algebraic factor.
Sum = dict[tuple[sp.Expr, sp.Expr], sp.Expr]
_ONE, _ZERO = sp.S.One, sp.S.Zero
# What the rules produce. Any other function, such as a correlation cos t, stays in a coefficient.
_TRANSCENDENTAL: tuple = (sp.pi, sp.E, sp.exp, sp.sinh, sp.cosh, Phi, phi, sp.erf, OwenT)
_TRANSCENDENTAL += (sp.asin, sp.acos, sp.Heaviside)


def collected(expr: sp.Expr) -> Sum:
    """The terms of expr, with one spelling for each function, so that equal formulas agree."""
    return _added(_spread(expr))


def _added(terms: Iterable[tuple[sp.Expr, sp.Expr, sp.Expr]]) -> Sum:
    total = defaultdict(list)
    for exponent, functions, coefficient in terms:
        total[exponent, functions].append(coefficient)
    sums = {key: tidy(sp.Add(*coefficients)) for key, coefficients in total.items()}
    return {key: coefficient for key, coefficient in sums.items() if coefficient != 0}


@lru_cache(maxsize=4096)
def _spread(expr: sp.Expr) -> tuple[tuple[sp.Expr, sp.Expr, sp.Expr], ...]:
    """Multiply out into triples (exponent, functions, algebraic factor)."""
    if not expr.has(*_TRANSCENDENTAL):
        return ((_ZERO, _ONE, expr),)
    if expr.is_Add:
        return tuple(term for arg in expr.args for term in _spread(arg))
    if expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer and expr.exp > 1):
        parts = map(_spread, expr.args if expr.is_Mul else [expr.base] * int(expr.exp))
        total: Sum = {(_ZERO, _ONE): _ONE}
        for part in parts:
            pairs = product(total.items(), part)
            total = _added((tidy(e + f), g * h, c * d) for ((e, g), c), (f, h, d) in pairs)
        return tuple((*key, coefficient) for key, coefficient in total.items())
    if isinstance(expr, sp.exp) or expr is sp.E:
        exponent = tidy(expr.as_base_exp()[1])
        real = tidy(exponent.xreplace({sp.I: _ZERO}))
        side, angle = oriented((exponent - real) / sp.I)
        waves = (sp.cos(angle), _ONE), (sp.sin(angle), side * sp.I)
        return tuple((real, wave, coefficient) for wave, coefficient in waves if wave != 0)
    if (spelt := _standard(expr)) != expr:
        return _spread(spelt)
    if expr.is_Function or (expr.is_Pow and expr.base is sp.pi) or expr is sp.pi:
        return ((_ZERO, expr, _ONE),)
    return ((_ZERO, _ONE, expr),)


def _standard(node: sp.Expr) -> sp.Expr:
    """A function in terms of exp, Φ, asin and Owen's T, with tidy arguments of a fixed sign."""
    if isinstance(node, phi | sp.sinh | sp.cosh):
        return node.rewrite(sp.exp, deep=False)
    if isinstance(node, sp.erf):
        return 2 * Phi(sp.sqrt(2) * node.args[0]) - 1
    if isinstance(node, sp.acos):
        return sp.pi / 2 - sp.asin(node.args[0])
    if isinstance(node, Phi):
        side, height = oriented(node.args[0])
        return Phi(height) if side > 0 else 1 - Phi(height)
    return node


def written(total: Sum, domain: Domain) -> sp.Expr:
    """The shortest spelling found. Of two as short, the one with tails Φ(−t) is taken."""
    groups: dict[sp.Expr, Sum] = defaultdict(dict)
    for key, coefficient in total.items():
        groups[key[0]][key] = coefficient
    total = {k: c for group in groups.values() for k, c in _respelt(group, domain).items()}
    nodes = _nodes(total, Phi) + _nodes(total, OwenT)
    heights = {tidy(-(node.args[0] ** 2) / 2): node.args[0] for node in nodes}
    terms = [
        _with_density(exponent, functions, part, heights, domain)
        for (exponent, functions), coefficient in _with_hyperbolic(total).items()
        for part in _by_roots(coefficient, functions * sp.exp(exponent))
    ]
    return _with_common_factor([shortened(term) for term in terms])


def _by_roots(coefficient: sp.Expr, rest: sp.Expr) -> list[sp.Expr]:
    """The coefficient as a sum with one term for each product of roots, if that is shorter."""

    def length(parts: list[sp.Expr]) -> int:
        return sum(sp.count_ops(shortened(part) * rest) for part in parts)

    def roots(term: sp.Expr) -> sp.Expr:
        return sp.Mul(*(f for f in sp.Mul.make_args(term) if is_root(f) or isinstance(f, sp.Abs)))

    for factor in sp.Mul.make_args(coefficient):
        groups = sp.sift(factor.args, roots) if factor.is_Add else {}
        if len(groups) > 1:
            parts = [tidy(coefficient / factor * sp.Add(*group)) for group in groups.values()]
            return min(parts, [coefficient], key=length)
    return [coefficient]


def _replaced(total: Sum, node: sp.Expr, constant: sp.Expr, new: sp.Expr) -> Sum:
    """The sum with constant + new in the place of a function."""
    terms = []
    for (exponent, functions), coefficient in total.items():
        times = functions.as_powers_dict().get(node, 0)
        for k in range(times + 1):
            part = sp.binomial(times, k) * constant ** (times - k) * new**k
            number, rest = (functions / node**times * part).as_coeff_Mul()
            terms.append((exponent, rest, number * coefficient))
    return _added(terms)


def _nodes(total: Sum, kind: type) -> list[sp.Expr]:
    found = {f for _, functions in total for f in functions.as_powers_dict() if isinstance(f, kind)}
    return sorted(found, key=sp.default_sort_key)


def _respelt(total: Sum, domain: Domain) -> Sum:
    """Use Φ(−h), erf and acos where they take a constant away: it is what cancels in floats."""

    def flipped(total: Sum, node: sp.Expr) -> Sum:
        return _replaced(total, node, _ONE, -Phi(tidy(-node.args[0])))

    def cost(total: Sum) -> tuple[int, int, int]:
        heads = sum(domain.signs(node.args[0]) <= NONNEGATIVE for node in _nodes(total, Phi))
        return len(total), heads, sp.count_ops(total.get((exponent, _ONE), _ZERO))

    exponent = next(iter(total))[0]
    nodes, choices = _nodes(total, Phi), [total]
    for node in nodes:
        choices += [flipped(choice, node) for choice in choices]
        if len(nodes) > MAX_FLIPS:
            choices = [min(choices, key=cost)]
    shortest = min(map(len, choices))
    total = min((choice for choice in choices if len(choice) == shortest), key=cost)
    for node in _nodes(total, Phi):
        erf = sp.erf(tidy(node.args[0] / sp.sqrt(2)))
        total = min(total, _replaced(total, node, sp.S.Half, erf / 2), key=len)
    for node in _nodes(total, sp.asin):
        angles = {s: sp.acos(tidy(s * node.args[0]), evaluate=False) for s in (1, -1)}
        others = [_replaced(total, node, s * sp.pi / 2, -s * angles[s]) for s in angles]
        total = min(total, *others, key=len)
    return total


def _with_hyperbolic(total: Sum) -> Sum:
    """Join c (exp(a + b) ± exp(a − b)) into a cosh or a sinh, where that is shorter."""
    for (first, c), (second, d) in combinations(total.items(), 2):
        if first[1] == second[1] and (ratio := tidy(c / d)) in (1, -1):
            middle, half = (tidy((first[0] + side * second[0]) / 2) for side in (1, -1))
            joined = (sp.cosh if ratio == 1 else sp.sinh)(half)
            apart = sp.count_ops(sp.expand(first[0])) + sp.count_ops(sp.expand(second[0]))
            if first[0] * second[0] != 0 and sp.count_ops([middle, half]) < apart:
                rest = {key: e for key, e in total.items() if key not in (first, second)}
                if (key := (middle, first[1] * joined)) not in rest:
                    return _with_hyperbolic(rest | {key: 2 * c})
    return total


def _with_density(
    exponent: sp.Expr, functions: sp.Expr, coefficient: sp.Expr, heights: dict, domain: Domain
) -> sp.Expr:
    """The term, with exp(−h²/2)/√(2π) written φ(h)."""
    if exponent != 0 and functions.as_powers_dict().get(sp.pi, 0) < 0:
        powers = factors(exponent).powers
        known = [heights[exponent]] if exponent in heights else []
        is_square = all(n.is_even or n < 0 for n in powers.values())
        if not known and is_square and -1 not in domain.signs(-exponent):
            even = sp.Mul(*(base ** (n / 2) for base, n in powers.items() if n.is_even))
            known = [even * domain.root(-2 * exponent / even**2)]
        if known and not functions.as_powers_dict()[sp.pi].is_Integer:
            return tidy(coefficient * sp.sqrt(2)) * (functions * sp.sqrt(sp.pi)) * phi(known[0])
    return coefficient * functions * sp.exp(exponent)


@lru_cache(maxsize=4096)
def shortened(expr: sp.Expr) -> sp.Expr:
    """Multiply factors out where that is shorter, as in √(1 − ρ²), and write f/|f| as sign f."""
    if isinstance(expr, Phi | phi | OwenT | sp.erf | sp.asin | sp.acos | sp.exp):
        return expr.func(*map(shortened, expr.args))
    if not expr.is_Mul:
        return expr
    number, rest = expr.as_coeff_Mul()
    alike: dict[tuple, list[sp.Expr]] = defaultdict(list)
    others = []
    for factor in sp.Mul.make_args(_with_signs(rest)):
        base, exponent = factor.as_base_exp()
        if base.is_Add and (exponent.is_Integer or is_root(factor)):
            alike[exponent, frozenset(base.free_symbols)].append(base)
        else:
            others.append(shortened(factor))
    for (exponent, _), bases in alike.items():
        if len(bases) > 1 and sp.count_ops(bases) < 30:  # long products only grow
            joined = sp.expand(sp.Mul(*bases))
            bases = [joined] if sp.count_ops(joined) <= sp.count_ops(bases) else bases
        if (
            number < 0
            and exponent.is_odd
            and any(t.could_extract_minus_sign() for t in bases[0].args)
        ):
            number, bases = -number, [-bases[0], *bases[1:]]
        others += [base**exponent for base in bases]
    return sp.Mul(number, *others)


def _with_signs(term: sp.Expr) -> sp.Expr:
    for bars in [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.Abs)]:
        powers = term.as_powers_dict()
        for base in bars.args[0], -bars.args[0]:
            if powers.get(base, 0) == -1:
                term *= base * sp.sign(base) / bars
            elif powers.get(base, 0) < 0:
                term = term / bars * base**2 / bars
    return term


def _with_common_factor(terms: list[sp.Expr]) -> sp.Expr:
    plain = sp.Add(*terms)
    if len(terms) < 2:
        return plain
    shared = set.intersection(*(set(sp.Mul.make_args(t.as_coeff_Mul()[1])) for t in terms))
    if not shared:
        return plain
    common = sp.Mul(*shared)
    number, rest = sp.Add(*(term / common for term in terms)).primitive()
    return min(plain, sp.Mul(number, common, rest), key=sp.count_ops)

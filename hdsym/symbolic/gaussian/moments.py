"""The average of each kind of term, by rules that take its factors away one at a time.

Deltas condition the law. Steps that depend on each other reduce to fewer. The exponential tilts
the law. Φ is a step in one more variable. Stein's lemma then lowers the polynomial, until only
densities and probabilities of orthants are left.
"""

from collections import defaultdict
from functools import cache
from itertools import combinations

import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.symbolic.algebra import factors, tidy, too_long
from hdsym.symbolic.gaussian.domain import Domain
from hdsym.symbolic.gaussian.joint import Joint, Undefined, dot, gradient
from hdsym.symbolic.gaussian.orthants import orthant
from hdsym.symbolic.gaussian.terms import Shape, Terms, gathered, multiplied, smooth_terms, step
from hdsym.symbolic.special import phi

MAX_STEPS = 8  # independent steps and Φ's in one product
MAX_MOMENTS = 2000  # in the recursion for one term
Face = tuple[int, ...]  # the steps that are held at 0


class Ambiguous(sp.Symbol):
    """A step or a delta at the very point of a delta. It has a meaning only if it cancels."""


def average(terms: Terms, law: Joint, domain: Domain) -> sp.Expr:
    """The average of a sum of terms."""
    parts = [_with_delta(s, p, law, domain) for s, p in terms.items() if s.deltas]
    plain = {shape: polynomial for shape, polynomial in terms.items() if not shape.deltas}
    for shape, polynomial in _independent_steps(plain, law, domain).items():
        if tidy(polynomial) != 0:
            height, tilted = law.tilted(shape.exponent, domain)
            parts.append(height * _with_powers(shape, polynomial, tilted, domain))
    return sp.Add(*parts)


def _with_delta(shape: Shape, polynomial: sp.Expr, law: Joint, domain: Domain) -> sp.Expr:
    if shape.powers:
        raise NoClosedForm("it has a delta times a fractional or negative power")
    (form, order), rest = shape.deltas[0], shape._replace(deltas=shape.deltas[1:])
    mean, variance = law.mean_of(form), law.between(form, form)
    if domain.is_zero(variance):
        spike = Ambiguous(f"delta({form}, {order})") if mean == 0 else sp.DiracDelta(mean, order)
        return spike * average({rest: polynomial}, law, domain)
    if order == 0:
        wide = law.extended(form)
        inner = average({rest: polynomial}, wide.given(-1).only_variables(), domain)
        return wide.density_at_zero(-1, domain) * inner
    # By parts along the direction in which the form grows by 1: ⟨∂g⟩ = ⟨g (form − mean)⟩/variance.
    direction = [entry / variance for entry in law.covariances(form)]
    lowered = _derivative(rest, polynomial, direction, law.variables)
    found = gathered(
        [(rest, polynomial * (form - mean) / variance), *((s, -p) for s, p in lowered.items())]
    )
    # This delta stays first, so that the orders of the others cannot be passed back to it.
    found = {s._replace(deltas=((form, order - 1), *s.deltas)): p for s, p in found.items()}
    return average(found, law, domain)


def _derivative(shape: Shape, polynomial: sp.Expr, direction: list, variables: tuple) -> Terms:
    """The derivative of a term along a direction."""

    def rate(expr: sp.Expr) -> sp.Expr:
        return dot(direction, gradient(expr, variables))

    pairs = [(shape, rate(polynomial) + polynomial * rate(shape.exponent))]
    for field in "steps", "sigmoids", "deltas":
        items = getattr(shape, field)
        for i, item in enumerate(items):
            form, order = item if field == "deltas" else (item, -1)
            if field == "sigmoids":
                slope = smooth_terms(phi(form), variables)
            else:
                slope = {Shape(deltas=((form, sp.S(order + 1)),)): sp.S.One}
            others = shape._replace(**{field: items[:i] + items[i + 1 :]})
            pairs += multiplied({others: polynomial * rate(form)}, slope).items()
    return gathered(pairs)


def _independent_steps(terms: Terms, law: Joint, domain: Domain) -> Terms:
    """The same sum, in which the steps of each term are linearly independent."""
    done: list[tuple[Shape, sp.Expr]] = []
    while terms:
        fewer: list[tuple[Shape, sp.Expr]] = []
        for shape, polynomial in terms.items():
            if (reduced := _fewer_steps(shape.steps, law, domain)) is None:
                done.append((shape, polynomial))
            else:
                fewer += multiplied({shape._replace(steps=()): polynomial}, reduced).items()
        terms = gathered(fewer)
    return gathered(done)


def _fewer_steps(steps: tuple, law: Joint, domain: Domain) -> Terms | None:
    """The product of the steps as a sum of shorter products, or None if they are independent.

    If Σ cᵢ formᵢ is a constant ≤ 0, its terms are never all positive. That product of steps and of
    their complements is 0, and multiplied out it gives the longest product by shorter ones.
    """
    for form in steps:
        if domain.is_zero(law.between(form, form)):  # a delta has fixed it
            mean = law.mean_of(form)
            value = Ambiguous(f"step({form})") if mean == 0 else domain.settled(sp.Heaviside(mean))
            return {Shape(steps=tuple(other for other in steps if other != form)): value}
    if (weights := _dependence(steps, law, domain)) is None:
        return None
    side = -domain.side(law.mean_of(sp.Add(*(c * form for form, c in weights.items()))))
    never = {Shape(steps=tuple(form for form in steps if form not in weights)): sp.S.One}
    for form, weight in weights.items():
        never = multiplied(never, step(form, side * domain.side(weight)))
    longest = never.pop(max(never, key=lambda shape: len(shape.steps)))
    return {shape: -coefficient / longest for shape, coefficient in never.items()}


def _dependence(steps: tuple, law: Joint, domain: Domain) -> dict[sp.Expr, sp.Expr] | None:
    """Weights with which some of the forms add to a constant. Gram-Schmidt finds them."""
    for group in [*combinations(steps, 2), steps] if len(steps) > 2 else [steps]:
        basis: list[tuple[sp.Expr, list[sp.Expr]]] = []
        for i, form in enumerate(group):
            rest, weights = form, [sp.S(int(i == j)) for j in range(len(group))]
            for other, theirs in basis:
                slope = tidy(law.between(form, other) / law.between(other, other))
                rest -= slope * other
                weights = [tidy(a - slope * b) for a, b in zip(weights, theirs, strict=True)]
            if domain.is_always_zero(law.between(form, rest)):
                return {f: c for f, c in zip(group, weights, strict=True) if c != 0}
            basis.append((rest, weights))
    return None


def _with_powers(shape: Shape, polynomial: sp.Expr, law: Joint, domain: Domain) -> sp.Expr:
    """Condition on the form under a power. The rest is a polynomial in it, of known moments."""
    if not shape.powers:
        return _with_steps(shape, polynomial, law, domain)
    (form, exponent), rest = shape.powers[0], shape._replace(powers=shape.powers[1:])
    others = [*rest.steps, *rest.sigmoids, *dict(rest.powers)]
    if law.mean_of(form) != 0 or any(law.between(form, other) != 0 for other in others):
        raise NoClosedForm("a power in it is of a form that is shifted, or tied to a step")
    value, width = sp.Dummy(real=True), domain.root(law.between(form, form))
    given = law.extended(form).given(-1, value).only_variables()
    # The square shows how fast the polynomial vanishes with the form, even where its mean is 0.
    square = _monomials(_with_steps(Shape(), polynomial**2, given, domain), (value,))
    if square and not domain.is_positive(exponent + min(n for (n,), _ in square) // 2 + 1):
        raise Undefined("a pole in it is too strong")
    total = sp.Add(
        *(
            coefficient * (sp.sqrt(2) * width) ** n * sp.gamma((exponent + n + 1) / 2)
            for (n,), coefficient in _monomials(
                _with_powers(rest, polynomial, given, domain), (value,)
            )
        )
    )
    return total * width**exponent * 2 ** (exponent / 2) / (2 * sp.sqrt(sp.pi))


def _monomials(polynomial: sp.Expr, variables: tuple) -> list[tuple[tuple[int, ...], sp.Expr]]:
    """The exponents and coefficient of each monomial in the variables."""
    constant, parts = factors(polynomial)
    varying = sp.Mul(*(base**n for base, n in parts.items() if base.has(*variables)))
    constant *= sp.Mul(*(base**n for base, n in parts.items() if not base.has(*variables)))
    found = sp.Poly(varying, *variables, domain=sp.EX if varying.has(sp.I) else None).terms()
    return [(exponents, constant * c) for exponents, c in found if constant != 0]


def _with_steps(shape: Shape, polynomial: sp.Expr, law: Joint, domain: Domain) -> sp.Expr:
    """⟨polynomial × steps × Φ's⟩, as a sum over the faces of the orthant."""
    if len(shape.steps + shape.sigmoids) > MAX_STEPS:
        raise NoClosedForm(f"it multiplies more than {MAX_STEPS} steps and Φ's")
    for noise, forms in enumerate([shape.steps, shape.sigmoids]):
        for form in forms:
            law = law.extended(form, noise)
    walls = range(len(law.variables), len(law.mean))

    @cache
    def law_on(face: Face) -> Joint:
        return law_on(face[:-1]).given(face[-1]) if face else law

    @cache
    def moment(face: Face, exponents: tuple[int, ...]) -> dict[Face, sp.Expr]:
        """Stein's lemma, ⟨zᵢ g⟩ = mᵢ ⟨g⟩ + Σ Cᵢⱼ ⟨∂ⱼ g⟩. A step's derivative opens a face."""
        if not any(exponents):
            return {face: sp.S.One}
        if moment.cache_info().currsize > MAX_MOMENTS:
            raise too_long()
        i = next(i for i, n in enumerate(exponents) if n)
        rest, row = _lowered(exponents, i), law_on(face).covariance[i]
        parts = [(law_on(face).mean[i], face, rest)]
        parts += [(n * row[j], face, _lowered(rest, j)) for j, n in enumerate(rest) if n]
        parts += [(row[j], tuple(sorted((*face, j))), rest) for j in walls if j not in face]
        return _combined([(c, moment(*where)) for c, *where in parts if c != 0])

    total = sp.S.Zero
    monomials = _monomials(polynomial, law.variables)
    for face, weight in _combined([(c, moment((), ns)) for ns, c in monomials]).items():
        for k, wall in enumerate(face):
            weight *= law_on(face[:k]).density_at_zero(wall, domain)
        total += weight * orthant(law_on(face), [j for j in walls if j not in face], domain)
    return total


def _lowered(exponents: tuple[int, ...], i: int) -> tuple[int, ...]:
    return (*exponents[:i], exponents[i] - 1, *exponents[i + 1 :])


def _combined(parts: list[tuple[sp.Expr, dict[Face, sp.Expr]]]) -> dict[Face, sp.Expr]:
    """Σ coefficient × weights, face by face."""
    total = defaultdict(list)
    for coefficient, weights in parts:
        for face, weight in weights.items():
            total[face].append(coefficient * weight)
    sums = {face: tidy(sp.Add(*weights)) for face, weights in total.items()}
    return {face: weight for face, weight in sums.items() if weight != 0}

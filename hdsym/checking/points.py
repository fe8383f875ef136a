"""The domain of a claim, and the exact points at which the claim is tried."""

import graphlib
import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.relational import Relational

from hdsym.checking.balls import Evaluation, Imprecise, Point, Undefined, context
from hdsym.errors import InvalidInput

BITS = 400  # for placing points; the claim itself is judged at its own precision
DECADES = (0, -1, 1, -2, 2, -3, 3, -6, 6, -12, 12, -30, 30)


class Range(NamedTuple):
    """The values of one symbol. `closed` is True, False or None (a plain pair) for each end."""

    lower: sp.Expr = -sp.oo
    upper: sp.Expr = sp.oo
    closed: tuple[bool | None, bool | None] = (None, None)


class Domain:
    """A range for each symbol, in an order in which ends depend only on earlier symbols."""

    def __init__(self, ranges: dict[sp.Symbol, Range]) -> None:
        needs = {
            s: sorted(r.lower.free_symbols | r.upper.free_symbols, key=str)
            for s, r in sorted(ranges.items(), key=str)
        }
        try:
            order = list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as cycle:
            raise InvalidInput(
                f"the ends of the domain depend on each other in a circle, {cycle.args[1]}: "
                "give one of these symbols ends that do not involve the others"
            ) from None
        self.ranges = {s: _with_assumptions(s, ranges.get(s, Range())) for s in order}

    def contains(self, point: Point, strict: bool = False) -> bool:
        """Whether the point is in the domain. `strict` leaves out the ends of plain pairs."""
        with suppress(Undefined, Imprecise):
            at = Evaluation(point, BITS)
            for symbol, (lower, upper, closed) in self.ranges.items():
                value = point[symbol]
                facts = symbol.assumptions0.items()
                if any(getattr(value, f"is_{k}") not in (fact, None) for k, fact in facts):
                    return False
                for room, shut in zip((value - lower, upper - value), closed, strict=True):
                    if at.sign(room) < (0 if shut or (shut is None and not strict) else 1):
                        return False
            return True
        return False

    def values(self, symbol: sp.Symbol, point: Point, rng: random.Random) -> list[sp.Expr]:
        """Values of one symbol, given the earlier ones: plain ones, ends, then every scale."""
        lower, upper = (end.xreplace(point) for end in self.ranges[symbol][:2])
        if not (lower.is_extended_real and upper.is_extended_real):
            return []
        steps = [
            sp.Rational(rng.randrange(3000, 30000), 9973) * sp.Integer(10) ** decade
            for decade in (0, 0, *DECADES)
        ]
        values = [sp.Integer(n) for n in (1, 0, -1, 2)]
        values += [end for end in (lower, upper) if end.is_finite]
        if lower.is_finite and upper.is_finite:
            shares = [sp.S.Half, *(step / (1 + step) for step in steps)]
            shares += [sp.Rational(997 * k + rng.randrange(997), 9970) for k in range(10)]
            values += [lower + (upper - lower) * share for share in shares]
        elif lower.is_finite or upper.is_finite:
            values += [lower + step if lower.is_finite else upper - step for step in steps]
            values += [lower + k * steps[0] if lower.is_finite else upper - k * steps[0]
                       for k in range(2, 7)]  # fmt: skip
        values += [sign * step for step in steps for sign in (1, -1)]
        if symbol.is_integer:
            start = sp.ceiling(lower) if lower.is_finite else sp.Min(0, sp.floor(upper) - 50)
            values = [start + k for k in range(50)] + [sp.floor(v) for v in values]
        low, high = position(lower), position(upper)
        return [v for v in dict.fromkeys(values) if low <= position(v) <= high]

    def draw(self, rng: random.Random, tame: bool) -> Point | None:
        """A random point. A tame one is at moderate scales, where most terms matter."""
        point: dict[sp.Symbol, sp.Expr] = {}
        for symbol in self.ranges:
            values = self.values(symbol, point, rng)
            if tame:
                values = [v for v in values if 0.05 < abs(v) < 8 and not v.is_Integer] or values
            if not values:
                return None
            point[symbol] = rng.choice(values)
        return point if self.contains(point) else None


def _with_assumptions(symbol: sp.Symbol, given: Range) -> Range:
    lower, upper, (shut_below, shut_above) = given
    if symbol.is_nonnegative and lower.is_extended_negative:
        lower, shut_below = sp.S.Zero, bool(not symbol.is_positive)
    if symbol.is_nonpositive and upper.is_extended_positive:
        upper, shut_above = sp.S.Zero, bool(not symbol.is_negative)
    return Range(lower, upper, (shut_below, shut_above))


def position(value: sp.Expr) -> Any:
    """An exact number as a key to sort by."""
    if value.is_Rational:
        return context(BITS).mpf(value.p) / value.q
    return Evaluation({}, BITS)(value).mid.real


def switches(expr: sp.Basic) -> list[sp.Expr]:
    """The expressions at whose zeros `expr` may break, innermost first."""
    found: list[sp.Expr] = []
    for node in sp.postorder_traversal(expr):
        if isinstance(node, Relational):
            found.append(node.lhs - node.rhs)
        elif isinstance(node, sp.Max | sp.Min):
            found += [a - b for a, b in itertools.combinations(node.args, 2)]
        elif isinstance(node, sp.Abs | sp.sign | sp.Heaviside | sp.log) or (
            node.is_Pow and not (node.exp.is_Integer and node.exp > 0)
        ):
            found.append(node.args[0])
    return [s for s in dict.fromkeys(found) if not s.is_positive and s.free_symbols]


def _smooth_forms(expr: sp.Expr) -> Iterator[sp.Expr]:
    """The expression with each choice of branch."""
    for node in sp.preorder_traversal(expr):
        if isinstance(node, sp.Piecewise | sp.Max | sp.Min | sp.Abs):
            choices = [arg[0] if node.is_Piecewise else arg for arg in node.args]
            for choice in [*choices, -choices[0]] if isinstance(node, sp.Abs) else choices:
                yield from _smooth_forms(expr.xreplace({node: choice}))
            return
    yield expr


def exact_roots(expr: sp.Expr, symbol: sp.Symbol) -> list[sp.Expr] | None:
    """The real roots of every branch, or None unless all are small polynomials."""
    roots = []
    for count, form in enumerate(_smooth_forms(expr)):
        numerator = form.as_numer_denom()[0]
        if count > 32 or not numerator.is_polynomial(symbol):
            return None
        if any(power.exp.is_Integer and power.exp > 10 for power in numerator.atoms(sp.Pow)):
            return None
        polynomial = sp.Poly(numerator, symbol)
        if polynomial.degree() == 1:
            roots.append(-polynomial.nth(0) / polynomial.nth(1))
        elif polynomial.degree() == 2:
            a, b, c = polynomial.all_coeffs()
            roots += [(-b + sign * sp.sqrt(b**2 - 4 * a * c)) / (2 * a) for sign in (1, -1)]
        elif polynomial.degree() > 2:
            if polynomial.degree() > 10 or not all(c.is_Rational for c in polynomial.coeffs()):
                return None
            roots += polynomial.real_roots()
    if any(root.is_real is None for root in roots):
        return None
    return [root for root in roots if root.is_real]


def _bracketed_roots(
    expr: sp.Expr, symbol: sp.Symbol, point: Point, grid: Iterable[sp.Expr]
) -> list[sp.Expr]:
    """Rational points at the first few changes of sign along the grid."""
    ctx = context(160)

    def rational(number: Any) -> sp.Expr:
        return sp.Rational(ctx.nstr(number, 42))

    def value(at: sp.Expr) -> Any:
        with suppress(Undefined, Imprecise, NotImplementedError):
            ball = Evaluation({**point, symbol: at}, 160)(expr)
            return ball.mid.real if ball.nonzero and ctx.isfinite(ball.mid) else ctx.zero
        return ctx.zero

    signs = [(position(at), v) for at in sorted(grid, key=position) if (v := value(at))]
    brackets = [(a, b) for a, b in itertools.pairwise(signs) if a[1] * b[1] < 0]
    roots = []
    for (a, left), (b, right) in sorted(brackets, key=lambda pair: abs(pair[0][0]))[:4]:
        for step in range(40):  # secant steps, with bisection to keep both ends moving
            middle = (a + b) / 2 if step % 3 == 0 else (a * right - b * left) / (right - left)
            if not (found := value(rational(middle))):
                break
            if found * left > 0:
                a, left, right = middle, found, right if step % 3 != 1 else right / 2
            else:
                b, right, left = middle, found, left if step % 3 != 1 else left / 2
        best = rational((a * right - b * left) / (right - left) if found else middle)
        roots += [best.limit_denominator(1000), best]
    return roots


def slope(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """The derivative along the real line."""
    real = {s: sp.Dummy(real=True) for s in expr.free_symbols | {symbol}}
    return expr.xreplace(real).diff(real[symbol]).xreplace({v: k for k, v in real.items()})


def _breaks(
    symbol: sp.Symbol, point: Point, grid: list[sp.Expr], breaking: Sequence[sp.Expr]
) -> list[sp.Expr]:
    """Along one symbol: each break point, both its sides, and the piece up to the next."""
    others = {s: v for s, v in point.items() if s != symbol}
    roots: list[sp.Expr] = []
    for switch in breaking:
        if symbol not in switch.free_symbols:
            continue
        exact = None
        if not switch.has(sp.Function) or sp.count_ops(switch) < 40:
            with suppress(TypeError, ValueError, sp.PolynomialError):  # a branch may be undefined
                exact = exact_roots(switch.xreplace(others), symbol)
        if exact is None:
            turns = []
            if sp.count_ops(switch) < 20:  # two close roots have a turning point between them
                turns = _bracketed_roots(slope(switch, symbol), symbol, others, grid + roots)
            exact = turns + _bracketed_roots(switch, symbol, others, grid + roots + turns)
        roots += exact
    roots = list(dict.fromkeys(roots))
    if symbol.is_integer:
        return [sp.floor(root) + k for root in roots for k in (0, 1, -1)]
    line = sorted({*roots, *grid}, key=position)
    between = [(a + b) / 2 for a, b in itertools.pairwise(line) if a in roots or b in roots]
    beside = [r + side * (abs(r) or 1) / sp.Integer(10**9) for r in roots for side in (1, -1)]
    return roots + between + beside


def sample(
    domain: Domain, breaking: list[sp.Expr], slopes: dict[sp.Symbol, sp.Expr], sparse: bool
) -> Iterator[Point]:
    """The points to try, the same on every run, with the zeros of `breaking` and of `slopes`.

    `sparse` gives only a few, for costly claims.
    """
    rng, symbols = random.Random(0), list(domain.ranges)
    if not symbols:
        yield {}
        return
    count = 5 if sparse else 4 if len(symbols) == 1 else 40
    draws = (domain.draw(rng, tame=k < 300 and (sparse or k % 2 == 0)) for k in range(600))
    drawn = list(itertools.islice(filter(None, draws), count))
    yield from drawn
    if sparse:
        return
    tried = {tuple(point.values()) for point in drawn}

    def fresh(points: Iterable[Point]) -> Iterator[Point]:
        for point in points:
            if tuple(point.values()) not in tried and domain.contains(point):
                tried.add(tuple(point.values()))
                yield point

    corners: list[Point] = [{}]
    for symbol, (lower, upper, _) in domain.ranges.items():
        ends = [end if end.is_finite is not False else sp.S.Zero for end in (lower, upper)]
        corners = [{**c, symbol: end.xreplace(c)} for c in corners[:16] for end in ends]
    yield from fresh(corners)
    for index, base in enumerate(drawn[: 1 if len(symbols) == 1 else 3]):
        for symbol in symbols:
            grid = domain.values(symbol, base, rng)
            if index == 0:
                yield from fresh({**base, symbol: value} for value in grid)
            found = _breaks(symbol, base, grid, [*breaking, slopes.get(symbol, sp.S.One)])
            yield from fresh({**base, symbol: value} for value in found)
    if len(symbols) > 1 and drawn:
        for order in (symbols, symbols[::-1]):
            yield from fresh(_crossings(domain, drawn[0], order, breaking, rng))


def _crossings(
    domain: Domain,
    base: Point,
    order: list[sp.Symbol],
    breaking: Sequence[sp.Expr],
    rng: random.Random,
) -> Iterator[Point]:
    """Points near several break points at once, reached by settling one symbol after another."""
    beam = [base]
    for index, symbol in enumerate(order):
        settled = [s for s in breaking if s.free_symbols <= set(order[: index + 1])]
        moves = [
            {**point, symbol: value}
            for point in beam
            for value in _breaks(symbol, point, domain.values(symbol, point, rng), settled)
        ]
        moves.sort(key=lambda move: _distance(move, settled))
        yield from moves[:60]
        beam = moves[:4] + rng.sample(moves[4:], min(2, len(moves[4:]))) or beam


def _distance(point: Point, breaking: Sequence[sp.Expr]) -> Any:
    """Small where the point is near many break points."""
    at, total = Evaluation(point, BITS), 0
    for switch in breaking:
        with suppress(Undefined, Imprecise, NotImplementedError):
            total += at.ctx.mag(at(switch).mid) if at(switch).nonzero else -30
    return total


def lowest(gap: sp.Expr, domain: Domain) -> Iterator[Point]:
    """Where a descent in all symbols at once ends: a dip that no line of points may cross."""
    from scipy.optimize import minimize

    def exact(values: Iterable[float]) -> Point:
        return dict(zip(domain.ranges, (sp.Rational(float(v)) for v in values), strict=True))

    def height(values: Iterable[float]) -> float:
        with suppress(Undefined, Imprecise):
            if domain.contains(point := exact(values)):
                return max(-1e300, min(1e300, float(Evaluation(point, 120)(gap).mid.real)))
        return 1e300

    rng = random.Random(1)
    draws = filter(None, (domain.draw(rng, tame=True) for _ in range(10)))
    starts = [[float(v) for v in point.values()] for point in draws]
    if starts := [start for start in starts if max(map(abs, start)) < 1e100]:
        options = {"maxfev": min(400, 100 * len(domain.ranges)), "xatol": 1e-9, "fatol": 1e300}
        found = minimize(height, min(starts, key=height), method="Nelder-Mead", options=options)
        yield from filter(domain.contains, [exact(found.x)])

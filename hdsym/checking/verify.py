"""`verify`: prove a claim, check it to many digits, or refute it."""

import itertools
import math
import numbers
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from mpmath.libmp import prec_to_dps

from hdsym.checking import proof
from hdsym.checking.balls import Point, Zero
from hdsym.checking.compare import EXTRA_BITS, LAST_RESORT_BITS, Comparison, Outcome, exact
from hdsym.checking.points import Domain, Range, sample
from hdsym.checking.search import lowest, suspects
from hdsym.checking.zeros import JUMPS, closed_form, slope, switches
from hdsym.errors import InvalidInput
from hdsym.symbolic.deadline import within

MAX_DIGITS = 2000
STATUSES = ("refuted", "undecided", "checked", "proved")  # a conjunction has its parts' first
EXPAND_SECONDS, PROOF_SECONDS, DOIT_SECONDS = 0.3, 1.0, 4.0


@dataclass(frozen=True, repr=False)
class Verdict:
    """What `verify` found. It is true only if the claim was proved or checked."""

    status: str
    reason: str
    digits: int | None = None
    _point: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()

    @property
    def counterexample(self) -> dict[sp.Symbol, sp.Expr] | None:
        """The exact value of each symbol at which a refuted claim fails."""
        return dict(self._point) if self.status == "refuted" else None

    def __bool__(self) -> bool:
        return self.status in ("proved", "checked")

    def __repr__(self) -> str:
        return f"{self.status} {self.reason}"


def verify(
    claim: Any, domain: Mapping[Any, Any] | None = None, digits: int = 40, timeout: float = 20
) -> Verdict:
    """Prove, check or refute a sympy equation or inequality, or an `And` or list of them.

    Symbols range over the reals that their assumptions and `domain={symbol: (lower, upper)}`
    allow. A claim that is not settled in `timeout` seconds is undecided.
    """
    check_digits(digits)
    if not isinstance(timeout, numbers.Real) or not 0 < timeout <= 86400:
        raise InvalidInput(f"timeout must be a number of seconds up to 86400, not {timeout!r}")
    parts, end = _relations(claim), time.monotonic() + timeout
    if not parts:
        raise InvalidInput("the list of claims is empty: give at least one")
    verdicts = []
    for part in parts:
        verdicts.append(_verify(part, _domain(part, domain), int(digits), end))
        if verdicts[-1].status == "refuted":
            break
    return min(verdicts, key=lambda verdict: STATUSES.index(verdict.status))


def check_digits(digits: Any) -> None:
    """Refuse a number of digits that is not a whole number within the limit."""
    whole = isinstance(digits, numbers.Integral) and not isinstance(digits, bool)
    if not whole or not 1 <= digits <= MAX_DIGITS:
        raise InvalidInput(f"digits must be a whole number from 1 to {MAX_DIGITS}, not {digits!r}")


def _relations(claim: Any) -> list[sp.Basic]:
    if isinstance(claim, list | tuple | sp.And):
        return [r for part in getattr(claim, "args", claim) for r in _relations(part)]
    if type(claim).__name__ == "bool":  # numpy's too
        raise InvalidInput(
            f"the claim is the Python bool {claim}: `a == b` only compares how two expressions "
            "are written. Write sympy.Eq(a, b), or sympy.Le(a, b) for an inequality"
        )
    if claim is sp.true or claim is sp.false:
        return [sp.Eq(0, 0 if claim else 1, evaluate=False)]
    if not isinstance(claim, sp.Rel) or isinstance(claim, sp.Ne):
        raise InvalidInput(
            f"the claim must be a sympy equation or inequality, such as sympy.Eq(a, b) or a <= b, "
            f"or an And of them, not {claim!r}"
        )
    if all(side.is_Matrix for side in claim.args) and claim.lhs.shape == claim.rhs.shape:
        pairs = zip(*(sp.Matrix(side) for side in claim.args), strict=True)
        return [exact(claim.func(a, b, evaluate=False)) for a, b in pairs]
    if any(side.is_Matrix or not isinstance(side, sp.Expr) for side in claim.args):
        raise InvalidInput(f"the sides of {claim} must be scalars, or matrices of one shape")
    return [exact(claim)]


def _domain(claim: sp.Basic, given: Mapping[Any, Any] | None) -> Domain:
    """The domain, whose symbols are matched to the claim's by name."""
    if not isinstance(given, Mapping | None):
        raise InvalidInput(f"domain must look like {{symbol: (lower, upper)}}, not {given!r}")
    named: dict[str, sp.Symbol] = {}
    for symbol in sorted(claim.free_symbols, key=sp.default_sort_key):
        if named.setdefault(_name(symbol), symbol) != symbol:
            raise InvalidInput(
                f"the claim holds two symbols named {symbol}, with different assumptions: "
                "make the symbol once and use it on both sides"
            )
    ranges = {_name(key): _range(key, ends) for key, ends in (given or {}).items()}
    keys = {_name(key): key for key in given or {} if isinstance(key, sp.Symbol)}
    found: dict[sp.Symbol, Range] = {}
    waiting = list(named.values())
    while waiting:
        symbol = waiting.pop()
        if symbol in found:
            continue
        if symbol.is_extended_real is False:
            raise InvalidInput(f"{symbol} is not real: write it as a + I*b with real a and b")
        lower, upper, closed = ranges.get(_name(symbol), Range())
        same = {
            s: named.setdefault(_name(s), keys.get(_name(s), s))
            for s in lower.free_symbols | upper.free_symbols
        }
        found[symbol] = Range(lower.xreplace(same), upper.xreplace(same), closed)
        waiting += same.values()
    return Domain(found)


def _name(symbol: Any) -> str:
    if not isinstance(symbol, sp.Symbol | str):
        raise InvalidInput(f"{symbol} cannot range over a domain: use a sympy.Symbol for it")
    return sp.srepr(symbol) if isinstance(symbol, sp.Dummy) else str(symbol)


def _range(symbol: Any, ends: Any) -> Range:
    closed: tuple[bool | None, bool | None] = (None, None)
    if isinstance(ends, sp.Interval):
        ends, closed = (ends.start, ends.end), (not ends.left_open, not ends.right_open)
    if not isinstance(ends, tuple | list | sp.Tuple) or len(ends) != 2:
        raise InvalidInput(f"the domain of {symbol} must be (lower, upper), not {ends!r}")
    lower, upper = (
        sp.nsimplify(e, rational=True) if e.has(sp.Float) else e for e in map(exact, ends)
    )
    width = upper - lower
    if width is sp.nan or width.is_extended_negative or width.is_extended_real is False:
        raise InvalidInput(f"the domain of {symbol} is {ends}: give real ends with lower ≤ upper")
    return Range(lower, upper, closed)


def _verify(claim: sp.Basic, domain: Domain, digits: int, end: float) -> Verdict:
    def bounded(seconds: float, work: Any) -> Any:
        return within(min(seconds, end - time.monotonic()), work)

    floats = {f: sp.Dummy(real=True) for f in claim.atoms(sp.Float)}
    held = min((prec_to_dps(f._prec) for f in floats), default=digits)
    sides = sp.Tuple(*(claim.args if isinstance(claim, sp.Eq) else (claim.gts, claim.lts)))
    if sides.has(sp.nan, sp.zoo) and not sides.has(sp.Piecewise):
        return Verdict("undecided", "because a side is undefined")
    sides = sides.xreplace(floats).replace(sp.frac, lambda z: z - sp.floor(z))
    sides = sides.replace(sp.Mod, lambda z, period: z - period * sp.floor(z / period))
    if sides.has(sp.Derivative, sp.Subs, sp.Limit, sp.Integral, sp.Sum, sp.Product):
        sides = (
            bounded(min(DOIT_SECONDS, (end - time.monotonic()) / 2), lambda: _carried_out(sides))
            or sides
        )
    relation = claim.rel_op.replace("<", ">")
    test = Comparison(
        sides[0], relation, sides[1], {v: k for k, v in floats.items()}, min(digits, held)
    )

    proved = Verdict("proved", "by algebra")
    if relation != ">" and (
        test.lhs == test.rhs or bounded(EXPAND_SECONDS, lambda: proof.expands_to_zero(test.gap))
    ):
        return proved
    verdict = bounded(math.inf, lambda: _try_points(test, domain))
    if verdict is None:
        return Verdict("undecided", "because time ran out: raise `timeout`, or split the claim")
    if verdict.status == "refuted":
        return verdict
    found = bounded(PROOF_SECONDS, lambda: proof.prove(test.gap, relation, domain))
    if found is True:
        return proved
    if found and domain.contains(found):
        return _refuted(found)
    ordered = verdict and relation != "==" and not test.costly
    if limit := ordered and bounded(PROOF_SECONDS, lambda: proof.failing_end(test.gap, domain)):
        return Verdict("undecided", f"because it seems to fail as {limit}, past every point")
    if verdict and held < digits:
        return replace(
            verdict,
            status="undecided",
            reason=f"because it holds a Float of {held} digits, and cannot be checked past those. "
            f"It does hold that far: pass digits={held}, or use exact numbers",
        )
    return verdict


def _carried_out(sides: sp.Tuple) -> sp.Tuple:
    """The sides with their derivatives, limits, integrals and sums done, where sympy can."""
    with suppress(Exception):  # sympy gives up by raising almost anything
        real = {s: sp.Dummy(real=True) for s in sides.free_symbols if s.is_real is None}
        ready = sides.xreplace(real)
        done = (proof.elementary(ready) if ready.has(sp.Integral) else ready).doit()
        return done.xreplace({v: k for k, v in real.items()})
    return sides


def _try_points(test: Comparison, domain: Domain) -> Verdict:
    rational = {symbol: sp.Rational(value) for symbol, value in test.floats.items()}
    breaking = switches(sp.Tuple(test.lhs, test.rhs).xreplace(rational))
    breaking = [s for s in breaking if s.free_symbols <= set(domain.ranges)]
    slopes = {}
    if test.relation != "==" and not test.costly:  # an inequality fails first at a minimum
        slopes = {symbol: slope(test.gap.xreplace(rational), symbol) for symbol in domain.ranges}
    if test.relation == ">" and test.gap.xreplace(rational).is_rational_function():
        breaking.append(test.gap.xreplace(rational))
    if len(slopes) > 1:  # a narrow valley runs where a square vanishes
        terms = sp.Add.make_args(test.gap.xreplace(rational))
        factors = (factor for term in terms for factor in sp.Mul.make_args(term))
        breaking += dict.fromkeys(f.base for f in factors if f.is_Pow and f.exp.is_even)
    points = sample(domain, breaking, slopes, sparse=test.costly)
    if not test.costly:
        points = itertools.chain(points, suspects(test.gap.xreplace(rational), domain, slopes))
    if len(slopes) > 1:
        points = itertools.chain(points, lowest(test.gap.xreplace(rational), domain))
    results: list[tuple[Point, Outcome, set[Any]]] = []
    try:
        for point in points:
            results.append((point, *_at(test, domain, point, EXTRA_BITS)))
            if results[-1][1] is not Outcome.HOLDS and sp.Tuple(*point.values()).has(Zero):
                results[-1] = _at_formula(test, domain, point) or results[-1]
                point = results[-1][0]
            if results[-1][1] is Outcome.FAILS:
                return _refuted(_simplest(test, domain, point))
        if not results:
            raise InvalidInput(
                "found no point that is in the domain and meets the symbols' assumptions: "
                "make the two agree"
            )
        for index, (point, outcome, _) in enumerate(results):
            if outcome is Outcome.IMPRECISE and _doubt(results):
                results[index] = (
                    point,
                    *_at(test.by_tails(point), domain, point, LAST_RESORT_BITS),
                )
                if results[index][1] is Outcome.FAILS:
                    return _refuted(point)
                if results[index][1] is Outcome.IMPRECISE and index < 2:
                    break
    except NotImplementedError as error:
        return Verdict("undecided", f"because {error}")
    for point, outcome, _ in results if test.relation == ">" or test.gap.has(*JUMPS) else ():
        if outcome is Outcome.IMPRECISE and sp.Tuple(*point.values()).has(Zero):
            return Verdict("undecided", f"because it may fail just{_place(point)}: leave that out")
    if doubt := _doubt(results):
        return Verdict("undecided", f"because {doubt}")
    count = sum(outcome is Outcome.HOLDS for _, outcome, _ in results)
    where = f" at {count} point{'s' * (count > 1)}" if domain.ranges else ""
    return Verdict("checked", f"to {test.digits} digits{where}", test.digits)


def _at_formula(
    test: Comparison, domain: Domain, point: Point
) -> tuple[Point, Outcome, set[Any]] | None:
    """The result with each `Zero` in closed form, if that settles it."""
    solved = within(PROOF_SECONDS, lambda: {s: closed_form(value) for s, value in point.items()})
    if solved and solved != point:
        outcome, branches = _at(test, domain, solved, EXTRA_BITS)
        if outcome in (Outcome.HOLDS, Outcome.FAILS):
            return solved, outcome, branches
    return None


def _simplest(test: Comparison, domain: Domain, point: Point) -> Point:
    """A counterexample with shorter numbers, if there is one nearby."""
    for limit in (1, 10, 1000) if all(v.is_Rational for v in point.values()) else ():
        near = {symbol: value.limit_denominator(limit) for symbol, value in point.items()}
        with suppress(NotImplementedError):
            if domain.contains(near) and _at(test, domain, near, (0,))[0] is Outcome.FAILS:
                return near
    return point


def _at(
    test: Comparison, domain: Domain, point: Point, extras: tuple[int, ...]
) -> tuple[Outcome, set[Any]]:
    if test.relation == ">" and not domain.contains(point, strict=True):
        test = replace(test, relation=">=")
    return test.at(point, extras)


def _doubt(results: list[tuple[Point, Outcome, set[Any]]]) -> str | None:
    """Why points at which nothing failed are still not enough."""
    count = Counter(outcome for _, outcome, _ in results)
    covered = set().union(*(sides for _, outcome, sides in results if outcome is Outcome.HOLDS))
    for point, outcome, sides in results:
        if outcome is Outcome.COMPLEX:
            return f"a side is not real{_place(point)}: narrow the domain"
        if outcome is Outcome.TIED:
            return f"the sides cannot be told apart{_place(point)}: try ≤ or ≥"
        if outcome is Outcome.UNDEFINED and (
            not sides <= covered or count[outcome] * 2 > len(results)
        ):
            return f"a side is undefined{_place(point)}: narrow the domain"
        if outcome is Outcome.IMPRECISE and (
            not sides <= covered or count[outcome] > count[Outcome.HOLDS]
        ):
            return f"cancellation takes every digit{_place(point)}: rewrite the claim without it"
    return None


def _place(point: Point) -> str:
    values = (f"{s} = {v if len(str(v)) < 24 else v.evalf(16)}" for s, v in point.items())
    return f" at {', '.join(values)}" if point else ""


def _refuted(point: Point) -> Verdict:
    return Verdict("refuted", _place(point).strip() or "outright", _point=tuple(point.items()))

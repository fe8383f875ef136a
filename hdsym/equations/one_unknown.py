"""The search of one equation's whole range: what `solvers/isolation.py` asks of its formula."""

import math
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hdsym.averages.anatomy import Anatomy
from hdsym.averages.chart import Surveyor
from hdsym.averages.evaluate import plan_for
from hdsym.averages.node import Average
from hdsym.averages.plan import Plan, at_values, compiled
from hdsym.equations.system import Given, System, exactly, has_value, tabulated
from hdsym.errors import AccuracyError, InvalidInput
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS
from hdsym.solvers.isolation import NEAREST, RESOLUTION, Equation, Mark, Samples, isolate
from hdsym.solvers.precisions import with_digits
from hdsym.symbolic.leading import Asymptotics
from hdsym.symbolic.pieces import COMPLEX, OUTSIDE, Oracle, cut
from hdsym.symbolic.sign import Undecided, negative_point
from hdsym.symbolic.special import x
from hdsym.symbolic.switches import KINKS, STEPS, jumps, outside_averages

_FINAL_DIGITS = None, 40, 400  # for a sign at one point; the last is too dear for an integral
_FEW_DIGITS = 1e-3  # the error of a value that still shows its sign, and whether it grows
_ROUGH = 1e-7  # the tolerance of integrals for that, unless they cancel


def open_ends(ar: Arithmetic, system: System, given: Given) -> str:
    """Words for the ends at which one equation has no value, as a noiseless one often has at 0."""
    (unknown,), values, ends = system.unknowns, exactly(ar, given), []
    for end in (at_values(end, values) for end in system.ranges[0]):
        if end.is_finite and not has_value(system.residuals[0], ((unknown, end),)):
            ends.append(f"{unknown} = {end}")
    return f" but {' and '.join(ends)}, where the equation has no value" * bool(ends)


@lru_cache(maxsize=256)
def _surveyor(plan: Plan, unknown: sp.Symbol) -> Surveyor:
    """It charts the residual as if that were an integrand, with the edges of where it is real."""
    edges = [sp.Abs(gap, evaluate=False) for gap in (*plan.guards.steps, *plan.guards.ranges)]
    return Surveyor(Anatomy([*plan.lowered, *edges], unknown))


def _marks(ar: Arithmetic, plan: Plan, unknown: sp.Symbol, given: Given) -> list[Mark]:
    surveyor = _surveyor(plan, unknown)
    numbers = compiled(surveyor.needs)(ar, {s: ar.number(value) for s, value in given.items()})
    chart = surveyor.chart(ar, *numbers)
    marks = ((float(at), float(width)) for at, width in chart.marks)
    return sorted({mark for mark in marks if math.isfinite(mark[0]) and mark[1] == mark[1]})


def _with_simple_roots(residual: sp.Expr) -> sp.Expr:
    """A product without its powers and exponentials, which add no root but cost many digits."""
    pairs = (factor.as_base_exp() for factor in sp.Mul.make_args(residual))
    kept = [
        base if power.is_Integer and power > 0 else base**power
        for base, power in pairs
        if not (base == sp.E and power.is_polynomial())
    ]
    return sp.Mul(*kept) if kept else residual


def along_line(ar: Arithmetic, system: System, given: Given) -> list[Fraction]:
    """A point beside each root, rising."""
    (unknown,), values = system.unknowns, exactly(ar, given)
    plan = plan_for(tuple(map(_with_simple_roots, system.residuals)), None)
    ends = [at_values(end, values) for end in system.ranges[0]]
    lower, upper = (Fraction(int(e.p), int(e.q)) if e.is_Rational else float(e) for e in ends)
    exact_ends = {
        Fraction(number): end
        for number, end in zip((lower, upper), ends, strict=True)
        if end.is_finite
    }

    def sample(spans: list, nodes: np.ndarray, digits: int | None, tolerance: Any = 0) -> Samples:
        if digits is None:
            return sampled(ar.at(None), spans, nodes, digits)
        with with_digits(ar, digits, tolerance or f"1e-{digits - 8}") as at:
            return sampled(at, spans, nodes, digits)

    def glance(spans: list, nodes: np.ndarray, digits: int | None) -> Samples:
        # Floats tell apart all distances to 0. Elsewhere the digits are needed for the place alone.
        near_zero = all(abs(centre) < NEAREST for centre, _ in spans)
        for own in [None] * near_zero + [digits] * bool(plan.dimensions):
            found = sample(spans, nodes, own, _ROUGH)
            if (found.log_errors < found.logs + math.log(_FEW_DIGITS)).all():
                return found
        return sample(spans, nodes, digits)

    def sampled(at: Arithmetic, spans: list, nodes: np.ndarray, digits: int | None) -> Samples:
        centres, radii = (
            at.vector([at.kit.number(v) for v in column]) for column in zip(*spans, strict=True)
        )
        offsets = (
            at.kit.array.number(nodes)
            if digits is None
            else at.vector([at.kit.number(Fraction(n)) for n in nodes])
        )
        points = (centres[:, None] + radii[:, None] * offsets).reshape(-1, 1)
        value, error = tabulated(at, plan, [unknown], points, given)[..., 0]
        numbers = {s: at.number(v) for s, v in given.items()} | {unknown: points[:, 0]}
        undefined = plan.guards.outside(at, numbers) | ((value != value) & (digits is not None))
        signs = np.where(undefined, math.nan, np.where(value < 0, -1.0, 1.0))
        logs = (np.asarray(at.kit.array.log(column), float) for column in (abs(value), error))
        return Samples(
            *(column.reshape(len(spans), -1) for column in (signs, *logs, abs(value) > 8 * error))
        )

    def in_floats(at: Fraction) -> tuple[float, float]:
        numbers = {s: ar.number(v) for s, v in given.items()} | {unknown: ar.kit.number(at)}
        with suppress(InvalidInput, AccuracyError):
            (value, *_), (error, *_) = plan.generic(ar, numbers)
            return value, error
        return math.nan, math.inf

    def is_root(at: Fraction) -> bool:
        place = exact_ends.get(at, sp.Rational(at.numerator, at.denominator))
        value, error = in_floats(at)
        if abs(value) > error:
            return False
        return system.pinned({unknown: place}, values) is not None

    def keeps_sign(a: Fraction, b: Fraction) -> bool:
        return not plan.dimensions and _keeps_sign(
            plan.lowered[0], unknown, tuple(values.items()), a, b
        )

    def final_sign(at: Fraction, side: int) -> int | None:
        place = exact_ends.get(at, sp.Rational(at.numerator, at.denominator))
        if _is_continuous(plan.outputs[0]):  # then floats may tell, and new values need no sympy
            value, error = in_floats(at)
            if abs(value) > error:
                return 1 if value > 0 else -1
        return _final_sign(at_values(plan.outputs[0], values), unknown, place, side)

    equation = Equation(sample, glance, is_root, keeps_sign, final_sign)
    return isolate(equation, lower, upper, _marks(ar, plan, unknown, given))


@lru_cache(maxsize=256)
def _is_continuous(residual: sp.Expr) -> bool:
    return not list(jumps(residual))


def _final_sign(residual: sp.Expr, unknown: sp.Symbol, place: sp.Expr, side: int) -> int | None:
    """The sign just beside a place: that of the value there, or else of the leading term.

    It is 0 if the value cannot be told from 0, and None if there is nothing to go by.
    """
    has_integrals = residual.has(Average, sp.Integral)
    if not any(gap.subs(unknown, place) == 0 for gap in jumps(residual)):
        with suppress(InvalidInput):
            plan = plan_for((at_values(residual, {unknown: place}),), None)
            for digits in _FINAL_DIGITS[:-1] if has_integrals else _FINAL_DIGITS:
                ar = Arithmetic(FLOATS).at(digits, digits and f"1e-{digits - 8}")
                (value,), (error,) = plan.generic(ar, {})
                if abs(value) > error or abs(value) == math.inf:
                    return 1 if value > 0 else -1
            if error < math.inf:
                return 0
    if has_integrals:
        return None
    oracle, step = Oracle({}), side * sp.Rational(RESOLUTION) * (abs(place) or 1)
    pieces = cut(residual.xreplace({unknown: x}), oracle, *sorted([place, place + step]))
    last, rules = pieces[0 if side > 0 else -1].expr, Asymptotics(oracle)
    if last.has(OUTSIDE, COMPLEX):
        return None
    term = rules.towards(last, place, -side)
    tends_to_zero = term.coefficient == 0 or rules.trend(term) < 0
    return None if tends_to_zero else sum(rules.signs(term.coefficient))


def _keeps_sign(
    residual: sp.Expr, unknown: sp.Symbol, values: tuple, a: Fraction, b: Fraction
) -> bool:
    """Whether a smooth formula is proved to stay on one side of 0 in a tail."""
    if min(abs(a), abs(b)) < 1:
        return False
    start = sp.Integer(2) ** int(
        math.log2(math.log2(2 * min(abs(a), abs(b))))
    )  # few proofs serve all
    tail = (start, sp.oo) if a > 0 else (-sp.oo, -start)
    return _has_one_sign(at_values(residual, dict(values)).xreplace({unknown: x}), *tail)


@lru_cache(maxsize=256)
def _has_one_sign(expr: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> bool:
    if expr.has(sp.sin, sp.cos) or any(
        isinstance(e, STEPS | KINKS) for e in outside_averages(expr)
    ):
        return False
    side = 1 if upper > 0 else -1
    expr = expr.replace(sp.erf, lambda z: side * (1 - sp.erfc(side * z, evaluate=False)))
    with suppress(Undecided):
        return any(negative_point(side * expr, lower, upper) is None for side in (1, -1))
    return False

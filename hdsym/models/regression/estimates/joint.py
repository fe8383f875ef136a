"""Averages over the mean-field law of a variable u and its estimate û = P(u + √q z), (16).

The pair is (s, s_hat) with the penalty, q_d and λ_σ, or (eps, eps_hat) with the loss, q_s and λ_ρ.
"""

import difflib
import math
import re
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from hdsym.convex.catalogue import Quadratic
from hdsym.errors import AccuracyError, InvalidInput, NoClosedForm
from hdsym.laws.catalogue import PointMass
from hdsym.laws.expectation import defined, expectation
from hdsym.laws.score import is_even
from hdsym.models.regression import covariant, solver
from hdsym.models.regression.estimates import joint_spread
from hdsym.models.regression.estimates.joint_average import Joint
from hdsym.models.regression.estimates.joint_formula import joint_formula
from hdsym.models.regression.estimates.joint_rule import quick_average
from hdsym.models.regression.estimates.joint_tails import diverging_signs
from hdsym.models.regression.mean_field import FIELDS, Setting
from hdsym.numeric.answer import answer, wants_formula
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.cases import lift
from hdsym.numeric.kits import FLOATS
from hdsym.symbolic.parse import expression, parse_condition
from hdsym.symbolic.pieces import ranges
from hdsym.symbolic.special import x
from hdsym.symbolic.strips import U

_PAIRS = ("s", "s_hat"), ("eps", "eps_hat")
_NAMES = "s, s_hat, eps and eps_hat"
_LIKENESS = 0.75  # of a name to a variable's, by difflib, from which it is taken for a slip
_NUDGE = 1e-5  # the relative change of q and λ that measures how much their errors matter


class _Question(NamedTuple):
    """An expression in U and its estimate x, and the fields that set their law."""

    expr: sp.Expr
    law: Any
    function: Any
    fields: tuple[str, str]
    features: Any = None  # of a question about the signal, under a covariance


def expect(solution: Any, source: Any, event: bool, digits: Any, errors: str) -> Any:
    """`Solution.expect`, or `.probability` for an `event`."""
    if getattr(solution, "loss", None) is None:
        raise InvalidInput("This solution has no estimator. Use one from solve, tune or optimal.")
    setting, free = solution.problem.setting(solution.loss, solution.penalty)
    typed = read_question(source, event)
    known = {s.name for item in free if isinstance(item, sp.Basic) for s in item.free_symbols}
    strangers = {s.name for s in typed.free_symbols} - known - {*_PAIRS[0], *_PAIRS[1]}
    _refuse_misspelt(strangers)
    question = _question(typed, setting)
    others = question.expr.free_symbols - {U, x}
    free = [*free, *others, *ranges(question.expr, (U, x))]
    digits = solution.digits if digits is ... else digits
    in_symbols = wants_formula(free, digits)
    if setting.features:
        setting.features.covariance.require_digits(digits)
    if in_symbols:
        free += getattr(solution, "conditions", ())

    def attempt(ar: Arithmetic) -> tuple:
        if ar.symbolic:
            return [_in_symbols(ar, question, solution, in_symbols)], [0]
        ar.single()
        limit = covariant.ridgeless(setting, ar)
        asked = question if limit is setting else _question(typed, limit)
        value, error = _in_numbers(ar, asked, limit)
        return defined(1 if event and 1 - value <= error else value, error, typed)

    try:
        return answer(attempt, free, digits, errors)[0]
    except NoClosedForm:
        if not strangers or hasattr(solution, "conditions"):
            raise
        raise NoClosedForm(
            f"hdsym knows no closed form for this average as a formula in "
            f"{', '.join(sorted(strangers))}. Give numbers for all names but {_NAMES}."
        ) from None
    except InvalidInput as error:  # the layers below call their one variable x
        names = {s.name for s in typed.free_symbols} & {*_PAIRS[0], *_PAIRS[1]}
        if len(names) != 1:
            raise
        raise type(error)(re.sub(r"\bx\b", names.pop(), str(error))) from None


def _refuse_misspelt(names: set[str]) -> None:
    """A name close to a variable's, such as shat, is a slip and not a new parameter."""
    spellings = {name.replace("_", ""): name for pair in _PAIRS for name in pair}
    del spellings["s"]  # S is a fair name for a parameter
    spellings |= {"epsilon": "eps", "epsilonhat": "eps_hat", "hats": "s_hat", "hateps": "eps_hat"}
    for name in sorted(names):
        plain = name.lower().replace("_", "")
        if close := difflib.get_close_matches(plain, spellings, 1, _LIKENESS):
            raise InvalidInput(
                f"{name} is no variable of a solution. Did you mean {spellings[close[0]]}? "
                f"The variables are {_NAMES}; give a parameter a name unlike theirs."
            )


def read_question(source: Any, event: bool) -> sp.Expr:
    """The expression to average: what was typed, or the indicator of an `event`."""
    return _indicator(source) if event else _formula(source)


def _formula(source: Any) -> sp.Expr:
    try:
        return expression(source)
    except InvalidInput as error:
        try:
            _indicator(source)
        except InvalidInput:
            raise error from None
        raise InvalidInput(f"{source} is a condition. Give it to .probability.") from None


def _indicator(source: Any) -> sp.Expr:
    condition = parse_condition(source) if isinstance(source, str) else source
    if not isinstance(condition, Boolean) or isinstance(condition, sp.Symbol):
        raise InvalidInput(
            f'{source!r} is no condition. Give text such as "s_hat != 0 and s == 0". '
            "In sympy write Eq and Ne: == and != give a Python bool."
        )
    return expression(sp.Piecewise((1, condition), (0, True)))


def _question(expr: sp.Expr, setting: Setting) -> _Question:
    names = {symbol.name for symbol in expr.free_symbols}
    signal, noise = (bool(names & set(pair)) for pair in _PAIRS)
    if signal and noise:
        raise InvalidInput(
            "The theory gives the law of (s, s_hat) and that of (eps, eps_hat), which belong to "
            "different components. Ask about one pair at a time."
        )
    if names & {"x", "u"} or (names and not (signal or noise)):
        raise InvalidInput(
            f"Write it in s and s_hat, or in eps and eps_hat, not in {', '.join(sorted(names))}."
        )
    roles = dict(zip(_PAIRS[not signal], (U, x), strict=True))
    expr = expr.xreplace({s: roles.get(s.name, s) for s in expr.free_symbols})
    if not signal:
        return _Question(expr, setting.noise, setting.loss, ("q_s", "lambda_rho"))
    if setting.signal is None:
        moved = expr.xreplace({x: x + U}).replace(
            lambda e: e.is_Relational, lambda e: e.func(e.lhs - e.rhs, 0)
        )
        if sp.expand(moved).has(U):
            raise InvalidInput(
                "Without a signal law only s_hat - s has a law. Give the Problem a signal."
            )
    law, function = setting.signal or PointMass(0), setting.penalty or Quadratic(0)
    if setting.features:
        joint_spread.require_known(expr, setting)
    return _Question(expr, law, function, ("q_d", "lambda_sigma"), setting.features)


def _recovered(ar: Arithmetic, question: _Question) -> tuple:
    """The average where each estimate is the truth, as for q_s = 0, or plays no part."""
    shape, parameters, symbols = lift(question.expr.xreplace({U: x}), start=100)
    return expectation(question.law.bind(ar), shape, parameters, symbols)


def _in_numbers(ar: Arithmetic, question: _Question, setting: Setting) -> tuple[Any, Any]:
    # A tail may magnify the solution's error, so that is made as small as an integral's.
    tight = Arithmetic(ar.kit, 10 * ar.tolerance, ar.tolerance, ar.where, ar.memo, ar.progress)
    values, errors, _ = solver.solve(setting, tight)
    if not question.expr.has(x):
        return _recovered(ar, question)
    if values[0] == errors[0] == 0:
        if question.features:
            return joint_spread.recovered(ar, question.expr, setting)
        return _recovered(ar, question)
    point, slips = (
        [row[FIELDS.index(name)] for name in question.fields] for row in (values, errors)
    )
    if not all(slip <= at / 1000 for at, slip in zip(point, slips, strict=True)):
        return math.nan, math.inf
    joint = _joint(ar, question)
    if signs := diverging_signs(joint if isinstance(joint, Joint) else joint.joint, *point):
        return math.nan if len(signs) > 1 else signs.pop() * math.inf, 0
    if (
        ar.kit is FLOATS
        and isinstance(joint, Joint)
        and (quick := quick_average(joint, point, slips))
    ):
        return quick
    _refuse_wild(ar, question, point)
    value, error = joint.average(*point)
    if 0 < error < math.inf and abs(value) <= error and _is_odd(ar, question):
        size, slip = _joint(ar, question, abs(question.expr)).average(*point)
        return (0, 0) if slip <= size / 10**6 else (value, error)  # it may be ∞ − ∞
    if not 0 < error < math.inf:
        return value, error
    rough = ar if ar.kit is FLOATS else ar.at(None if abs(value) > 1e-250 else 20, 1e-12)
    joint, (q, step) = _joint(rough, question), map(rough.kit.number, point)
    for at, slip, moved in zip(
        point, slips, ((q * (1 + _NUDGE), step), (q, step * (1 + _NUDGE))), strict=True
    ):
        if slip:
            other, off = map(ar.kit.number, joint.average(*moved))
            error += 2 * (abs(other - value) + off + error) / _NUDGE * slip / at
    return value, error


def _joint(
    ar: Arithmetic, question: _Question, expr: sp.Expr | None = None
) -> Joint | joint_spread.SpreadJoint:
    """What averages the question's expression, or another."""
    given = ar, question.expr if expr is None else expr, question.law, question.function
    return (
        joint_spread.SpreadJoint(*given, question.features) if question.features else Joint(*given)
    )


def _refuse_wild(ar: Arithmetic, question: _Question, point: list) -> None:
    """An exponential or a pole may diverge. Floats see that at once, and mpmath after minutes."""
    expr = question.expr
    if expr.has(sp.exp, sp.sinh, sp.cosh) or any(not p.exp.is_positive for p in expr.atoms(sp.Pow)):
        floats, at = ar.at(None), list(map(float, point))
        try:
            value, error = _joint(floats, question, abs(expr)).average(*at)
        except InvalidInput:  # its zeros cannot be listed
            value, error = _joint(floats, question).average(*at)
        if not error < 1e-6 + abs(value) / 1000 < math.inf:
            raise AccuracyError(
                "The average seems to diverge, at a pole or in a tail. Bound it with min or max."
            )


def _is_odd(ar: Arithmetic, question: _Question) -> bool:
    """Whether symmetry makes the average 0, which no precision could show."""
    expr, law = question.expr, question.law.bind(ar.at(None))
    if expr + expr.xreplace({U: -U, x: -x}) != 0 or not is_even(law):
        return False
    if question.features and question.features.given:  # opposite values may differ in variance
        return False
    curve = question.function.bind(law.ar)
    y = np.append(
        math.sqrt(law.size() or 1) * np.geomspace(1e-3, 1e3, 40),
        [1.01 * at for at, _ in curve.marks(1.0)],
    )
    return bool(np.allclose(curve.split(y, 1.0)[0], -curve.split(-y, 1.0)[0], 1e-14, 0))


def _in_symbols(ar: Any, question: _Question, solution: Any, asked: bool) -> sp.Expr:
    """The formula. If none was `asked` for, it serves only to tell an exact 0."""

    def field(name: str) -> sp.Expr:
        return ar.number(getattr(solution, name))

    if asked and not hasattr(solution, "conditions"):
        solution = solution.problem.solve(
            loss=solution.loss, penalty=solution.penalty, digits="exact"
        )
    point = [field("q_p" if name == "q_s" else name) for name in question.fields]
    if not question.expr.has(x) or (field("q_p") == 0 and not question.features):
        return _recovered(ar, question)[0]
    if not asked:
        stand_ins = [sp.Dummy(positive=True) for _ in point]
        ar.witness, point = dict(zip(stand_ins, point, strict=True)), stand_ins
    if question.features:
        return joint_spread.formula(ar, question.expr, question.function, question.features, *point)
    return joint_formula(ar, *question[:3], *point)

"""Averages over jointly Gaussian variables, in closed form."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import combinations

import sympy as sp

from hdsym.errors import InvalidInput, NoClosedForm
from hdsym.symbolic.algebra import tidy
from hdsym.symbolic.gaussian.branches import RELATIONS, by_cases
from hdsym.symbolic.gaussian.domain import NONNEGATIVE, Domain, Empty, Fact
from hdsym.symbolic.gaussian.joint import Joint, Undefined, invariants
from hdsym.symbolic.gaussian.moments import Ambiguous, average
from hdsym.symbolic.gaussian.orthants import Unknown
from hdsym.symbolic.gaussian.terms import terms
from hdsym.symbolic.gaussian.writing import collected, written
from hdsym.symbolic.pieces import where_real
from hdsym.symbolic.precision import exclusive
from hdsym.symbolic.special import Phi

_MAX_MINOR = 3  # the size up to which principal minors of the covariance are used as facts


@exclusive
def gaussian_average(
    expr: sp.Expr,
    variables: Sequence[sp.Symbol],
    mean: Sequence[sp.Expr],
    covariance: sp.Matrix,
    assume: Sequence[sp.Basic] = (),
) -> sp.Expr:
    """The average of expr over Gaussian `variables`, or NoClosedForm.

    Other symbols are real. They lie where expr is real, the covariance is positive semidefinite
    and the relations in `assume` hold. Degenerate values get the branches of a Piecewise where the
    formula fails at them. Where the average may diverge, no branch applies, so the result is nan.
    """
    given = sp.Tuple(expr, sp.Tuple(*mean), sp.ImmutableMatrix(covariance), sp.Tuple(*assume))
    real = {symbol: _real(symbol) for symbol in given.free_symbols}
    real |= {z: _variable(i) for i, z in enumerate(variables)}
    exact = {number: sp.Rational(str(number)) for number in given.atoms(sp.Float)}
    try:
        formula = _average(tuple(real[z] for z in variables), *given.xreplace(real | exact))
    except NoClosedForm as cause:
        raise type(cause)(
            f"hdsym knows no closed form for the average of {expr}: {cause}."
        ) from None
    except Empty:
        raise InvalidInput(
            f"No values of the parameters make {expr} real, give its variables a covariance and "
            "meet the assumptions. Check their signs."
        ) from None
    return formula.xreplace({stand_in: symbol for symbol, stand_in in real.items()})


@lru_cache(maxsize=1024)
def _real(symbol: sp.Symbol) -> sp.Symbol:
    return symbol if symbol.is_real else sp.Dummy(symbol.name, real=True)


@cache
def _variable(index: int) -> sp.Symbol:
    return sp.Dummy(f"_{index}", real=True)


@lru_cache(maxsize=512)
def _average(
    variables: tuple, expr: sp.Expr, mean: sp.Tuple, covariance: sp.Matrix, assume: sp.Tuple
) -> sp.Expr:
    relations = [r for part in (expr, *mean, *covariance) for r in where_real(part, variables)]
    facts = [fact for relation in (*relations, *assume) for fact in _assumed(relation)]
    facts += _where_semidefinite(covariance)
    facts = [fact for fact in dict.fromkeys(facts) if not fact[0].has(*variables)]
    # The cases of a sum would multiply. But what a delta leaves open may cancel between terms.
    parts = [expr] if expr.has(sp.DiracDelta) else sp.Add.make_args(expr)

    def formula(part: sp.Expr) -> sp.Expr:
        return by_cases(
            lambda case: _derive(part, variables, mean, covariance, case), Domain(facts)
        )

    by_conditions: dict[tuple, dict[sp.Expr, sp.Expr]] = defaultdict(dict)
    for part in parts:
        found = formula(part)
        cases = found.args if isinstance(found, sp.Piecewise) else ()
        by_conditions[tuple(case.cond for case in cases)][part] = found
    total: list[sp.Expr] = []
    for conditions, group in by_conditions.items():
        if len(group) == 1:
            total += group.values()
        elif conditions:  # derived again together, so that like terms join in each case
            total.append(formula(sp.Add(*group)))
        else:
            total.append(written(collected(sp.Add(*group.values())), Domain(facts)))
    return sp.Add(*total)


def _derive(
    expr: sp.Expr, variables: tuple, mean: sp.Tuple, covariance: sp.Matrix, domain: Domain
) -> sp.Expr:
    """The formula for one case of the parameters."""
    mean = [tidy(domain.settled(m)) for m in mean]
    covariance = covariance.applyfunc(lambda entry: tidy(domain.settled(entry)))
    fixed = {z: mean[i] for i, z in enumerate(variables) if domain.signs(covariance[i, i]) == {0}}
    expr = domain.settled(expr.xreplace(fixed), variables)
    if expr is sp.nan or expr.has(sp.zoo, sp.DiracDelta(0)):
        raise Undefined("it has no value")
    used = [i for i, z in enumerate(variables) if expr.has(z)]
    if not used:
        return expr
    law = Joint(
        tuple(variables[i] for i in used),
        tuple(mean[i] for i in used),
        tuple(tuple(covariance[i, j] for j in used) for i in used),
    )
    total = collected(average(terms(expr, law, domain), law, domain))
    functions = sp.Tuple(*(functions for _, functions in total), *total.values())
    if functions.has(Ambiguous):
        raise Undefined("a delta in it stands on a jump or on another delta")
    if functions.has(Unknown):
        raise NoClosedForm("it needs the probability of three or more correlated half-spaces")
    if any(node.has(sp.I) for node in functions.atoms(Phi)):
        raise NoClosedForm("a sine or cosine times a step needs Φ of a complex number")
    return written(total, domain)


def _where_semidefinite(covariance: sp.Matrix) -> Iterator[Fact]:
    sizes = [1] if covariance.is_diagonal() else range(1, _MAX_MINOR + 1)
    for rows in (rows for size in sizes for rows in combinations(range(covariance.rows), size)):
        minor = tuple(tuple(covariance[i, j] for j in rows) for i in rows)
        yield invariants(minor)[0][-1], NONNEGATIVE


def _assumed(relation: sp.Basic) -> Iterator[Fact]:
    """The facts in an assumption. Leaving one out, such as an Or, only makes the formula longer."""
    if relation is sp.false:
        raise Empty
    if isinstance(relation, sp.And):
        for part in relation.args:
            yield from _assumed(part)
    elif isinstance(relation, sp.Rel) and not relation.has(sp.oo, -sp.oo):
        signs = next(signs for signs, kind in RELATIONS.items() if isinstance(relation, kind))
        yield relation.lhs - relation.rhs, signs
        if not isinstance(relation, sp.Eq | sp.Ne) and isinstance(relation.lts, sp.Abs):
            for side in 1, -1:
                gap = relation.gts - side * relation.lts.args[0]
                yield gap, frozenset(map(abs, signs))

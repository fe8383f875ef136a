"""`Average.doit`: each average in closed form where hdsym knows one."""

from contextlib import suppress
from functools import lru_cache

import sympy as sp

from hdsym.averages.counts import Counts
from hdsym.averages.deltas import sifted, split_off
from hdsym.averages.measure import FLAT, Measure
from hdsym.averages.mixtures import unmixed
from hdsym.averages.node import Average, Binding, averaged, bound
from hdsym.averages.symmetry import is_odd, is_tame
from hdsym.errors import InvalidInput, NoClosedForm
from hdsym.laws.expectation import expectation
from hdsym.laws.marchenko_pastur import MarchenkoPastur
from hdsym.laws.resolvent import spectral_average
from hdsym.numeric.answer import answer
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.cases import lift
from hdsym.numeric.inputs import exact
from hdsym.symbolic.gaussian.average import gaussian_average
from hdsym.symbolic.gaussian.cells import Curved
from hdsym.symbolic.gaussian.joint import Undefined
from hdsym.symbolic.nodes import Computed
from hdsym.symbolic.precision import exclusive
from hdsym.symbolic.special import phi, x
from hdsym.symbolic.switches import outside_averages

Assumed = tuple[sp.Rel, ...]
_PICKING = sp.DiracDelta, sp.Piecewise  # these may leave no integral of what stands beside them


@exclusive
@lru_cache(maxsize=1024)
def closed(expr: sp.Expr, assume: Assumed = ()) -> sp.Expr:
    """The expression with every average done that can be, and the others as they were."""
    if not expr.has(Average):
        return expr
    if not isinstance(expr, Average):
        return expr.func(*(closed(arg, assume) for arg in expr.args))
    function, bindings = expr.chain()
    assume += tuple(c for b in bindings for c in b.measure.conditions)
    names = {variable.name for variable in bound(bindings)}
    assume = tuple(c for c in assume if names.isdisjoint(s.name for s in c.free_symbols))
    return _chain(closed(function, assume), tuple(bindings), assume)


def _chain(function: sp.Expr, bindings: tuple[Binding, ...], assume: Assumed) -> sp.Expr:
    """The whole function if it can be done, and else each of its terms that can."""
    whole = _as_far_as_known(function, bindings, assume)
    if not (function.is_Add and whole.has(Average)):
        return whole
    done = {term: _as_far_as_known(term, bindings, assume) for term in function.args}
    # Terms that diverge alone may cancel in the sum, so those stay with the rest.
    rest = [term for term, e in done.items() if e.has(Average, sp.oo, -sp.oo, sp.nan)]
    if len(rest) == len(done):
        return whole
    finished = (e for term, e in done.items() if term not in rest)
    return sp.Add(*finished, _as_far_as_known(sp.Add(*rest), bindings, assume))


def _as_far_as_known(function: sp.Expr, bindings: tuple[Binding, ...], assume: Assumed) -> sp.Expr:
    """Do all Gaussian variables together, or else any one law, and go on with the others."""
    node = averaged(function, bindings)
    if not isinstance(node, Average) or node == function:
        return node
    function, listed = node.chain()
    held = set().union(*(b.measure.free_symbols for b in listed))
    movable = [b for b in reversed(listed) if held.isdisjoint(b.variables)]
    gaussians = [b for b in movable if b.measure.gaussian]
    for group in [gaussians] * (len(gaussians) > 1) + [[b] for b in movable]:
        others = tuple(b for b in listed if b not in group)
        with suppress(NoClosedForm):
            return _chain(over(function, group, assume), others, assume)
    return sp.S.Zero if is_tame(node) and is_odd(node) else node


def over(function: sp.Expr, group: list[Binding], assume: Assumed = ()) -> sp.Expr:
    """The closed form over some Gaussian laws, or over one other law, or else NoClosedForm."""
    variables = [v for binding in group for v in binding.variables]
    factor, function = function.as_independent(*variables, as_Add=False)
    inner = [e for e in outside_averages(function) if isinstance(e, Average | sp.Integral)]
    if any(e.free_symbols & set(variables) for e in inner):
        raise NoClosedForm("hdsym knows no closed form for an average of an open average.")
    routines = (e for e in function.atoms(Computed) if e.free_symbols & set(variables))
    if group[0].measure.gaussian and any(routines) and not function.has(*_PICKING):
        raise NoClosedForm("hdsym knows no closed form for an average of what it has in numbers.")
    hidden = {e: sp.Dummy(real=True) for e in inner}
    result = _over(function.xreplace(hidden), group, variables, assume)
    return factor * result.xreplace({dummy: e for e, dummy in hidden.items()})


def _over(
    function: sp.Expr, group: list[Binding], variables: list[sp.Symbol], assume: Assumed
) -> sp.Expr:
    measure = group[0].measure
    if measure.gaussian:
        means, blocks = zip(*(b.measure.gaussian for b in group), strict=True)
        mean = [entry for each in means for entry in each]
        try:
            return gaussian_average(function, variables, mean, sp.diag(*blocks), assume)
        except NoClosedForm as refusal:
            # The route for any density lists more kinds of break, and takes growth in a window.
            hopeful = isinstance(refusal, Curved | Undefined) or function.has(sp.DiracDelta)
            if len(variables) > 1 or not hopeful:
                raise
    if isinstance(measure.law, MarchenkoPastur):
        return spectral_average(function, variables[0], exact(measure.law.alpha), assume)
    if isinstance(measure.law, Counts):
        if not function.is_polynomial(*variables):
            raise NoClosedForm("hdsym knows a closed form over counts only for a polynomial.")
        return measure.law.polynomial_average(function, variables[0])
    if not measure.is_simple:
        parts = closed(unmixed(Average(function, variables, measure)), assume)
        if parts.has(Average):
            raise NoClosedForm("hdsym knows no closed form for one term of the mixture.")
        return parts
    if found := split_off(function):
        delta, coefficient, rest = found
        if delta.has(variables[0]):
            done = sifted(delta, coefficient * density(measure, variables[0]), variables[0])
        else:
            done = delta * over(coefficient, group, assume)
        return done + over(rest, group, assume) if rest != 0 else done
    if measure == FLAT:
        raise NoClosedForm("hdsym knows no closed form for this integral.")
    return _over_density(function, variables[0], measure, assume)


def density(measure: Measure, variable: sp.Symbol) -> sp.Expr:
    """The density of a simple law of one variable."""
    if measure.gaussian:
        (mean,), (variance,) = measure.gaussian
        return phi((variable - mean) / sp.sqrt(variance)) / sp.sqrt(variance)
    if measure == FLAT:
        return sp.S.One
    if measure.part is None or measure.part.family is None:
        raise NoClosedForm("Samples have no density. Give them a bandwidth.")
    return measure.law.pdf(variable)


def _over_density(
    function: sp.Expr, variable: sp.Symbol, measure: Measure, assume: Assumed
) -> sp.Expr:
    """By the calculus on each piece of the density, for each order of the break points."""
    spare = sp.Dummy(real=True)  # x is the variable below, and may be a parameter here
    renamed = {x: spare} | {variable: x}
    shape, parameters, symbols = lift(function.xreplace(renamed), start=100)
    law = measure.xreplace({x: spare}).law
    known = {*symbols, *(s for item in law._free for s in item.free_symbols)}
    given = [c.xreplace({x: spare}) for c in assume]
    given = [c for c in given if c.free_symbols <= known and not isinstance(c, sp.Eq | sp.Ne)]

    def attempt(ar: Arithmetic) -> tuple:
        return [expectation(law.bind(ar), shape, parameters, symbols)[0]], [0]

    try:
        (result,) = answer(attempt, [*law._free, *symbols, *given], "exact")
    except InvalidInput as error:  # the pieces cannot be listed; the numbers will say why
        raise NoClosedForm(f"hdsym knows no closed form here. {error}") from None
    if result is sp.nan:
        raise NoClosedForm("The average is ∞ − ∞.")
    result = result.xreplace({spare: x}).replace(lambda e: e.is_Mul, _with_one_exponential)
    return (
        min(result, sp.factor(sp.cancel(result)), key=sp.count_ops)
        if result.is_rational_function()
        else result
    )


def _with_one_exponential(product: sp.Expr) -> sp.Expr:
    """exp(h²/2) φ(h) as a constant. Apart, the two overflow and underflow."""
    kinds = {type(factor) for factor in product.args}
    if not {sp.exp, phi} <= kinds:
        return product
    factors = (f.rewrite(sp.exp, deep=False) if isinstance(f, phi) else f for f in product.args)
    joined = sp.powsimp(sp.Mul(*factors), combine="exp")
    return joined.replace(sp.exp, lambda exponent: sp.exp(sp.factor(exponent)))

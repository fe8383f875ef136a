"""Averages over laws whose place and scale are fixed, so that only the integrand moves."""

import sympy as sp

from hdsym.averages.closed import density
from hdsym.averages.measure import STANDARD, Measure
from hdsym.averages.mixtures import as_integrals, unmixed
from hdsym.averages.node import Average, Binding, averaged
from hdsym.numeric.inputs import exact
from hdsym.symbolic.special import x

_UNIT = {"scale": 1, "lower": 0, "upper": 1}  # the arguments that put a law at 0, with scale 1


def weight_of(measure: Measure, z: sp.Symbol) -> sp.Expr:
    """The density of a simple law, as its family states it."""
    part = measure.part
    if part is None or getattr(part.family, "typed", False):
        return density(measure, z)
    table = dict(zip(part.family.parameters, map(exact, part.values), strict=True))
    scale = exact(part.scale)
    return part.family.expr.xreplace(table | {x: (z - exact(part.location)) / scale}) / scale


def standardised(node: Average, moves: bool) -> sp.Expr | None:
    """One step towards averages over one variable each, of laws whose place and scale are fixed."""
    measure, variables = node.measure, node.variables
    if not measure.is_simple:
        return unmixed(node)
    if (
        measure.gaussian
        and measure != STANDARD
        and (moves or len(variables) > 1 or 0 in measure.gaussian[1])
    ):
        node = node.apart_from(measure.free_symbols)
        mean, covariance = measure.gaussian
        draws = sp.Matrix(mean) + _cholesky(covariance) * sp.Matrix(node.variables)
        spare = [sp.Dummy(real=True) for _ in variables]
        function = node.function
        for old, new in (*zip(node.variables, spare, strict=True), *zip(spare, draws, strict=True)):
            function = function.subs(old, new)
        return averaged(function, [Binding((z,), STANDARD) for z in node.variables])
    if not moves or measure.part is None:
        return None
    if getattr(measure.part.family, "typed", False):
        return as_integrals(node)
    location, scale = exact(measure.part.location), exact(measure.part.scale)
    if (location, scale) == (0, 1):
        return None
    node, law = node.apart_from(measure.free_symbols), measure.law
    unit = type(law)(**{name: _UNIT.get(name, value) for name, value in law._given.items()})
    (z,) = node.variables
    return averaged(node.function.subs(z, location + scale * z), [Binding((z,), Measure.of(unit))])


def _cholesky(covariance: sp.Matrix) -> sp.Matrix:
    """The lower triangular root, of a singular matrix too, which sympy's refuses."""
    root, rest = sp.zeros(covariance.rows), sp.Matrix(covariance)
    for j in range(covariance.rows):
        if rest[j, j] != 0:
            root[:, j] = rest[:, j] / sp.sqrt(rest[j, j])
            rest = (rest - rest[:, j] * rest[j, :] / rest[j, j]).applyfunc(sp.factor)
    return root

"""A law's density and posterior mean at given points."""

import math
from typing import Any

import numpy as np
import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.laws.bound import BoundLaw
from hdsym.laws.density import SCALE, SIGMA
from hdsym.laws.expectation import centred_pieces, is_blurred
from hdsym.laws.posterior import Posterior, points
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import Value
from hdsym.numeric.kits import FLOATS
from hdsym.symbolic import calculus
from hdsym.symbolic.special import x


def smoothed_formulas(law: BoundLaw, y: sp.Expr, q: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The density of y = u + √q z, and its derivative where it is smoothed."""
    density = slope = sp.S.Zero
    for c in law.components:
        blurred = q + c.blur != 0
        pieces = None if c.sampled else centred_pieces(c.density, blurred)
        if pieces is None:
            raise NoClosedForm(
                "hdsym knows no closed form for the smoothed density of this law. "
                "Give numbers to get its values."
            )
        table = {x: y - c.location, SCALE: c.scale, SIGMA: sp.sqrt(q + c.blur)}
        table |= dict(zip(c.density.parameters, c.numbers, strict=True)) if c.density else {}
        if blurred or c.density is None:
            density += c.weight * pieces[0].expr.xreplace(table)
            slope += c.weight * calculus.canonical(pieces[0].expr.diff(x), x).xreplace(table)
        else:
            standard = c.density.pdf.outputs[0] if c.density.family.typed else c.density.family.expr
            density += (
                c.weight * standard.xreplace(table | {x: (y - c.location) / c.scale}) / c.scale
            )
    return density, slope


def mean_formula(law: BoundLaw, y: sp.Expr, q: sp.Expr) -> sp.Expr:
    """Tweedie's formula, ⟨u | y⟩ = y − q E′(y)."""
    if all(
        (c.location.even and y == 0)
        if c.sampled
        else (c.density and c.density.even and c.location == y)
        for c in law.components
    ):
        return y
    if len(law.components) > 1 and not any(c.sampled or c.density for c in law.components):
        return _mixture_mean(law, y, q)
    density, slope = smoothed_formulas(law, y, q)
    numerator = calculus.collect(y * density + q * slope)
    return numerator / density if density.is_Add else sp.factor(numerator / density)


def _mixture_mean(law: BoundLaw, y: sp.Expr, q: sp.Expr) -> sp.Expr:
    """For atoms and Gaussians: each one's own posterior mean, weighted by how likely it makes y.

    No exponent in the formula is positive, and one is 0. So nothing overflows, and it is never 0/0.
    """
    means, weights, exponents = [], [], []
    for c in law.components:
        means.append(sp.factor((c.blur * y + q * c.location) / (q + c.blur)))
        weights.append(c.weight * sp.sqrt((q + law.components[0].blur) / (q + c.blur)))
        exponents.append(-((y - c.location) ** 2) / (2 * (q + c.blur)))
    exponents = [sp.factor(exponent - exponents[0]) for exponent in exponents]
    if len(means) == 2 and sp.cancel(weights[0] - weights[1]) == 0 and 0 not in means:
        middle, half = (sp.factor((means[1] + side * means[0]) / 2) for side in (1, -1))
        return middle + half * sp.tanh(exponents[1] / 2)
    largest = sp.Max(*exponents, evaluate=False)
    shares = [w * sp.exp(e - largest) for w, e in zip(weights, exponents, strict=True)]
    return sp.Add(*(m * share for m, share in zip(means, shares, strict=True))) / sp.Add(*shares)


def posterior_at(ar: Arithmetic, parts: Any, free: list, y: Any, q: Any) -> Posterior:
    """The posterior at y, with error bounds. A sweep of y and q alone is done at once."""
    if free:
        ar.single()
    y, q = np.broadcast_arrays(ar.vector(y), ar.vector(q))
    is_blurred(ar, q)
    one = Arithmetic(FLOATS) if ar.sweep else ar
    q = q.reshape(-1, 1) if ar.sweep else q.item()
    if ar.sweep and not q.flat[0]:
        q = 0.0
    with np.errstate(all="ignore"):
        posterior = BoundLaw(one, parts).posterior(points(one, y), q, careful=True)
    fields = np.broadcast_arrays(*posterior, np.empty((y.size, 1)))[:-1]
    return Posterior(*(field[:, 0] if ar.sweep else field.item() for field in fields))


def mean_at(ar: Arithmetic, parts: Any, free: list, y: Any, q: Any) -> tuple[list, list]:
    """The posterior mean and its error. y and q are numbers of the arithmetic."""
    if ar.symbolic:
        return [mean_formula(BoundLaw(ar, parts), y, q)], [0]
    at = posterior_at(ar, parts, free, y, q)
    rounding = 4 * ar.kit.eps * (abs(at.mean) + abs(y) * at.variance / q)
    return [at.mean], [at.slack + rounding + 0 * at.noise]


def density_at(ar: Arithmetic, parts: Any, free: list, y: Value) -> tuple[list, list]:
    law = BoundLaw(ar, parts)
    if ar.symbolic:
        return [smoothed_formulas(law, ar.number(y), sp.S.Zero)[0]], [0]
    total = error = 0
    for c in law.components:
        if c.density is not None and c.density.placed and not is_blurred(ar, c.blur):
            (value,), (bound,) = ar.evaluate(
                c.density.placed, ar.number(y), c.location, c.scale, *c.numbers
            )
        else:
            at = posterior_at(ar, [c.part._replace(weights=())], free, ar.number(y), ar.number(0))
            value = ar.kit.exp(at.log_density)
            shift = abs(at.score) * (abs(ar.number(y)) + abs(at.mean))
            bound = ar.kit.where(
                value == 0,
                0,
                value * (at.noise + 4 * ar.kit.eps * (2 + abs(at.log_density) + shift)),
            )
        total, error = (
            total + c.weight * value,
            error + c.weight * ar.kit.where(value == math.inf, 0, bound),
        )
    return [total], [error]

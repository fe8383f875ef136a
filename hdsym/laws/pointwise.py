"""A law's density and posterior mean at given points."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.laws.bound import BoundLaw, is_nonzero
from hdsym.laws.density import SCALE, SIGMA
from hdsym.laws.expectation import centred_pieces
from hdsym.laws.posterior import Posterior, points
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import Value
from hdsym.numeric.kits import FLOATS
from hdsym.symbolic import calculus
from hdsym.symbolic.nodes import Mass
from hdsym.symbolic.special import Phi, phi, x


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
    density, slope = smoothed_formulas(law, y, q)
    numerator = calculus.collect(y * density + q * slope)
    if not density.is_Add:
        return sp.factor(numerator / density)
    return numerator / density if density.has(Mass) else _ratio(numerator, density, law.ar)


def _ratio(numerator: sp.Expr, denominator: sp.Expr, ar: Any) -> sp.Expr:
    """A ratio of sums of exp, φ and Φ, written so that it neither overflows nor becomes 0/0.

    Two terms of equal weight give a tanh. Sums without Φ are divided by the largest term below.
    """
    above, below = (_by_logarithm(e) for e in (numerator, denominator))
    first, *others = below
    if len(others) == 1 and above.keys() == below.keys():
        (second,) = others
        if sp.cancel(below[first] - below[second]) == 0:
            middle, half = (
                sp.factor((above[second] + side * above[first]) / (2 * below[first]))
                for side in (1, -1)
            )
            return middle + half * sp.tanh(_difference(second, first) / 2)
    if denominator.has(Phi):  # its logarithm has no value in floats where Φ underflows
        return numerator / denominator
    for other in others:
        first = other if ar.with_roles(_difference(other, first)).is_nonnegative else first
    gaps = {log: _difference(log, first) for log in (*above, *below)}
    rivals = [gaps[log] for log in below if not ar.with_roles(gaps[log]).is_nonpositive]
    largest = sp.Max(0, *rivals, evaluate=False) if rivals else 0
    factors = sp.Mul.make_args(sp.factor(below[first]))
    unit = sp.Mul(*(f for f in factors if ar.with_roles(f).is_positive))
    top, bottom = (
        sp.Add(*(sp.factor(c / unit) * sp.exp(gaps[log] - largest) for log, c in terms))
        for terms in (above.items(), below.items())
    )
    return top / bottom


def _by_logarithm(total: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """The sum as Σ coefficient × exp(logarithm), with each logarithm as a key."""
    terms: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for product, coefficient in calculus.coefficients(total).items():
        logarithm = sp.S.Zero
        for factor in sp.Mul.make_args(product):
            if isinstance(factor, phi):
                logarithm -= factor.args[0] ** 2 / 2
                coefficient /= sp.sqrt(2 * sp.pi)
            else:
                logarithm += factor.exp if isinstance(factor, sp.exp) else sp.log(factor)
        terms[sp.expand(logarithm, log=False, deep=False)] += coefficient
    return terms


def _difference(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    rest, logarithms = (first - second).as_independent(sp.log, as_Add=True)
    return sp.factor(rest) + logarithms


def posterior_at(ar: Arithmetic, parts: Any, free: list, y: Any, q: Any) -> Posterior:
    """The posterior at y, with error bounds. A sweep of y and q alone is done at once."""
    if free:
        ar.single()
    y, q = np.broadcast_arrays(ar.vector(y), ar.vector(q))
    is_nonzero(ar, q)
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
        if c.density is not None and c.density.placed and not is_nonzero(ar, c.blur):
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

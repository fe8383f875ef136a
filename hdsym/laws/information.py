"""Fisher information and the minimum mean squared error of a smoothed law, (7) and (9)."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.laws.bound import BoundLaw, Component, is_nonzero
from hdsym.laws.density import SCALE, SIGMA, Density, energy
from hdsym.laws.expectation import BLUR, centred_pieces
from hdsym.laws.score import even_average
from hdsym.laws.shape import is_log_concave
from hdsym.numeric.growth import divergence
from hdsym.numeric.inputs import exact
from hdsym.numeric.interpolation import interpolated
from hdsym.numeric.kernel import Kernel
from hdsym.symbolic import calculus
from hdsym.symbolic.nodes import Mass
from hdsym.symbolic.pieces import Oracle, Piece
from hdsym.symbolic.special import Phi, x

Q = sp.Symbol("q", positive=True)


class Information(NamedTuple):
    """J[u_q] and mmse(q), their errors, and q ∂/∂q of each."""

    fisher: Any
    mmse: Any
    fisher_error: Any
    mmse_error: Any
    fisher_slope: Any
    mmse_slope: Any


@lru_cache(maxsize=256)
def _closed_form(density: Density | None, blurred: bool) -> Kernel | None:
    pieces = centred_pieces(density, blurred)
    if pieces is None or any(p.expr.is_Add or p.expr.has(Phi, Mass) for p in pieces if blurred):
        return None
    oracle = Oracle(density.oracle.witness if density else {})
    if density is not None and not blurred and density.jumps:
        fisher = sp.oo
    elif density is not None and not blurred and density.family.fisher is not None:
        fisher = density.family.fisher / SCALE**2
    else:
        try:
            squares = [
                Piece(a, b, sp.factor(energy(p.rewrite(sp.exp)).diff(x)) ** 2 * p)
                for a, b, p in pieces
            ]
            fisher = calculus.collect(
                sp.Add(*(calculus.integrate(p.expr, x, *p[:2], oracle) for p in squares))
            )
        except NoClosedForm:
            return None
    fisher = fisher.xreplace({SIGMA: sp.sqrt(Q + BLUR)})
    mmse = sp.factor(Q - Q**2 * fisher) if blurred else 0
    return Kernel([Q, SCALE, BLUR, *(density.parameters if density else ())], [fisher, mmse])


def information(law: BoundLaw, q: Any, method: str | None = None) -> Information:
    """By formula if the law has one. Otherwise by quadrature, for which q may be an array."""
    ar = law.ar
    c = law.components[0]
    batch = bool(np.ndim(q)) and not ar.sweep  # many q, all positive, for one law

    def blurred(c: Component) -> bool:
        return batch or is_nonzero(ar, q + c.blur)

    if any(other.density is None and not blurred(other) for other in law.components):
        return Information(sp.oo if ar.symbolic else math.inf, 0, 0, 0, 0, 0)
    alone = len(law.components) == 1 and not c.sampled and method != "quadrature"
    if alone and (kernel := _closed_form(c.density, blurred(c))):
        arguments = q, c.scale, c.blur, *c.numbers
        (fisher, mmse), (fisher_error, mmse_error) = ar.evaluate(kernel, *arguments)
        slopes: Any = 0, 0
        if not ar.symbolic:
            slopes = kernel.on(ar.kit.array if batch else ar.kit, (0,))(*arguments)[2:]
        return Information(fisher, mmse, fisher_error, mmse_error, *slopes)
    if ar.symbolic or method == "formula":
        raise NoClosedForm(
            "hdsym knows no closed form for the Fisher information and MMSE of this law. "
            "Give numbers, and leave out method, to get them by quadrature."
        )
    if ar.sweep and np.ndim(q) and np.all(q > 0) and not law.is_swept:
        law = law.at_points(np.arange(len(q)))
    law.ar.single()
    return for_many(law, q, _by_quadrature) if np.ndim(q) else _by_quadrature(law, q)


def for_many(law: BoundLaw, q: np.ndarray, informant: Callable) -> Information:
    """What `informant(law, q)` gives for many q. In floats it is asked for only a few."""
    if law.ar.kit.dtype is not float:
        return informant(law, q)

    def rows(q: np.ndarray) -> tuple:
        at = informant(law, q)
        return *at[:4], at.fisher_slope / at.fisher, at.mmse_slope / (at.mmse + law.ar.kit.tiny)

    *first, fisher_rate, mmse_rate = interpolated(law.ar, (informant, law.name), rows, q, 2)
    return Information(*first, fisher_rate * first[0], mmse_rate * first[1])  # type: ignore[call-arg]


def _by_quadrature(law: BoundLaw, q: Any) -> Information:
    ar = law.ar
    if not np.any(q != 0) and _is_infinite(law):
        return Information(math.inf, 0, 0, 0, 0, 0)
    values, errors = even_average(
        law,
        q,
        lambda _, p: (p.score**2, p.variance, p.curvature**2, p.variance**2),
        checked=2,
        # Such a posterior never switches between modes, so the marks are the only features.
        tame=not ar.kit.tiny and np.all(q != 0) and is_log_concave(law),
    )
    if not np.ndim(q):
        values, errors = values[:, 0], errors[:, 0]
    mmse_slope = values[3] / q if np.all(q != 0) else 0
    return Information(values[0], values[1], errors[0], errors[1], -q * values[2], mmse_slope)


def _is_infinite(law: BoundLaw) -> bool:
    """Whether the unsmoothed density jumps, or rises too steeply from zero."""
    ar, steep = law.ar, False
    jumps: dict[sp.Expr, sp.Expr] = {}
    for c in law.components:
        if c.density is None or c.blur != 0:
            continue
        location, scale = exact(ar.pick(c.part.location)), exact(ar.pick(c.part.scale))
        weight = sp.Mul(*(exact(ar.pick(w)) for w in c.part.weights))
        table = {SCALE: sp.S.One} | {
            p: exact(ar.pick(v)) for p, v in zip(c.density.parameters, c.part.values, strict=True)
        }
        for at, size in c.density.jumps:
            place = location + scale * at.xreplace(table)
            jumps[place] = jumps.get(place, 0) + weight * size.xreplace(table) / scale
        for a, b, p in c.density.outline if len(law.components) == 1 else ():
            shape = p.as_independent(x, as_Add=False)[1]  # sympy would work out a normaliser
            piece = Piece(*(e.xreplace(table) for e in (a, b, shape.diff(x) ** 2 / shape)))
            # A tail adds nothing steep, and a density such as 2 − erfc(x) rounds to 0 there.
            lower, upper = (piece.inside if end.is_infinite else end for end in piece[:2])
            steep |= lower != upper and bool(divergence(Piece(lower, upper, piece.expr)))
    return steep or any(sp.cancel(size) != 0 for size in jumps.values())

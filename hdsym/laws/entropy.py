"""The entropy of y = u + √q z, and the mutual information of u and y, in nats.

Each returns a value and its error. `q` may be an array, which takes one batched quadrature.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.laws.bound import BoundLaw, is_nonzero
from hdsym.laws.expectation import expectation, second_moment, weighted
from hdsym.laws.posterior import Posterior, of_atom
from hdsym.laws.score import even_average
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import Kit
from hdsym.numeric.quadrature import Nodes
from hdsym.symbolic.special import x

_FAINT = 1e-3  # variance/q, below which the components of a mixture are too alike to compare


def entropy(law: BoundLaw, q: Any, method: str | None = None) -> tuple[Any, Any]:
    """h(u_q). At q = 0 an atom makes it −inf."""
    ar, c = law.ar, law.components[0]
    smoothed = (bool(np.ndim(q)) and not ar.sweep) or is_nonzero(ar, q)
    if not smoothed and any(
        other.density is None and not is_nonzero(ar, other.blur) for other in law.components
    ):
        return -sp.oo if ar.symbolic else -math.inf, 0
    if by_formula(law, method, "entropy"):
        return _gaussian_entropy(ar, q + c.blur)
    return average_of_logs(law, q, lambda _, p: (-p.log_density, log_error(ar, p)))


def mutual_information(law: BoundLaw, q: Any, method: str | None = None) -> tuple[Any, Any]:
    """I(u; u_q) = h(u_q) − h(√q z) for q > 0, in a form that does not cancel at this q."""
    ar = law.ar
    if by_formula(law, method, "mutual information"):
        return capacity(ar, law.components[0].blur / q)
    mixture = len(law.components) > 1
    mean, variance, error = spread(law)
    qs = ar.vector(q).reshape(-1)
    faint = np.asarray(variance < qs * (_FAINT if mixture else 1), bool)
    results = np.empty((2, len(qs)), ar.kit.dtype)
    if faint.any():
        results[:, faint] = _below_capacity(law, qs[faint], mean, variance, error)
    if not faint.all():
        results[:, ~faint] = (_by_chain_rule if mixture else _by_entropies)(law, qs[~faint])
    return tuple(results if np.ndim(q) else results[:, 0])


def is_gaussian(law: BoundLaw) -> bool:
    """Whether the law is one Gaussian, or one atom."""
    c = law.components[0]
    return len(law.components) == 1 and c.density is None and not c.sampled


def by_formula(law: BoundLaw, method: str | None, what: str) -> bool:
    """Whether to use the formula for a Gaussian. If not, go on at one point, in numbers."""
    if is_gaussian(law) and method != "quadrature":
        return True
    if law.ar.symbolic or method == "formula":
        raise NoClosedForm(
            f"The {what} has a closed form for Gaussian laws only. "
            "Give numbers, and leave out method, to get it by quadrature."
        )
    law.ar.single()
    return False


def spread(law: BoundLaw) -> tuple[Any, Any, Any]:
    """The mean, the variance and its error. Without a second moment they are nan, inf and 0."""
    ar, each = law.ar, []
    if not is_gaussian(law):
        ar.single()
    for c in law.components:
        if c.sampled and ar.symbolic:
            raise NoClosedForm("An average over samples has no formula. Ask for floats or digits.")
        if c.sampled:
            offset, variance, error = 0, ((c.location - c.location.mean()) ** 2).mean(), 0
        elif c.density is None:
            offset = variance = error = 0
        else:
            core = BoundLaw(ar, [c.part._replace(location=0, blurs=(), weights=())])
            square, error = second_moment(core)
            if square.has(sp.oo, sp.nan) if ar.symbolic else not square < math.inf:
                return math.nan, math.inf, 0
            offset, slip = (0, 0) if c.density.even else expectation(core, x)
            variance, error = square - offset**2, error + 2 * abs(offset) * slip
        centre = c.location.mean() if c.sampled else c.location + offset
        each.append((c.weight, centre, variance + c.blur, error))
    mean = sum(weight * centre for weight, centre, _, _ in each)
    eps = 0 if ar.symbolic else ar.kit.eps
    terms = [
        (weight, variance + (at - mean) ** 2, error + 2 * eps * abs(at * (at - mean)))
        for weight, at, variance, error in each
    ]
    return mean, *weighted(ar, terms)


def log_error(ar: Arithmetic, p: Posterior) -> Any:
    """A bound on the absolute error of a log density."""
    return p.noise + 4 * ar.kit.eps * (2 + abs(p.log_density))


def excess(kit: Kit, r: Any) -> Any:
    """r − 1 + exp(−r) ≥ 0. If r = log(p/g), its mean under p is the divergence of p from g.

    It is of second order in r, so it keeps its digits where p and g are close.
    """
    half = np.where(abs(r) < 1, r, 0 * r) / 2
    return np.where(abs(r) < 1, r - 2 * kit.sinh(half) * kit.exp(-half), r - 1 + kit.exp(-r))


def average_of_logs(
    law: BoundLaw, q: Any, rows: Callable[[Nodes, Posterior], tuple]
) -> tuple[Any, Any]:
    """The average of a first row, whose rounding error is the second. An even law evens both."""
    values, errors = even_average(law, q, rows, checked=1)
    value, error = values[0], errors[0] + values[1]
    return (value, error) if np.ndim(q) else (value[0], error[0])


def _gaussian_entropy(ar: Arithmetic, variance: Any) -> tuple[Any, Any]:
    if ar.symbolic:
        return sp.log(2 * sp.pi * sp.E * variance) / 2, 0
    value = (1 + ar.kit.array.log(2 * ar.pi * variance)) / 2
    return value, 4 * ar.kit.eps * (1 + abs(value))


def capacity(ar: Arithmetic, ratio: Any) -> tuple[Any, Any]:
    """The mutual information of a Gaussian whose variance is `ratio` times that of the noise."""
    if ar.symbolic:
        return sp.log(1 + ratio) / 2, 0
    value = ar.kit.array.Log1p(ratio) / 2
    return value, 8 * ar.kit.eps * value


def _by_entropies(law: BoundLaw, q: np.ndarray) -> tuple[Any, Any]:
    (total, error), (noise, rounding) = entropy(law, q, "quadrature"), _gaussian_entropy(law.ar, q)
    return total - noise, error + rounding


def _below_capacity(
    law: BoundLaw, q: np.ndarray, mean: Any, variance: Any, error: Any
) -> tuple[Any, Any]:
    """What a Gaussian of this variance would carry, less the divergence of u_q from its output."""
    ar = law.ar
    most, rounding = capacity(ar, variance / q)

    def rows(nodes: Nodes, p: Posterior) -> tuple:
        r = p.log_density - of_atom(ar, mean, nodes, q[nodes.owner] + variance).log_density
        slip = 2 * log_error(ar, p)
        gap = excess(ar.kit.array, r)
        return most[nodes.owner] - gap, (abs(gap - r) + slip) * slip

    value, bound = average_of_logs(law, q, rows)
    return value, bound + rounding + (error + (4 * ar.kit.eps * mean) ** 2) / (2 * q)


def _by_chain_rule(law: BoundLaw, q: np.ndarray) -> tuple[Any, Any]:
    """What y tells of which component was drawn, plus what it tells within that component."""
    ar, kit = law.ar, law.ar.kit.array
    alone = [(c.weight, BoundLaw(ar, [c.part._replace(weights=())])) for c in law.components]
    within = error = 0 * q
    for weight, each in alone:
        value, bound = mutual_information(each, q)
        within, error = within + weight * value, error + weight * bound

    def rows(nodes: Nodes, p: Posterior) -> tuple:
        total, rounding = within[nodes.owner], 0 * q[nodes.owner]
        for weight, each in alone:
            own = each.posterior(nodes, q[nodes.owner], bulk=True)
            r = own.log_density - p.log_density
            seen = r > -3 * kit.digits
            r = np.where(seen, r, kit.number(-3 * kit.digits))
            share, slip = weight * kit.exp(r), log_error(ar, p) + log_error(ar, own)
            total = total + share * excess(kit, r)
            rounding = rounding + np.where(seen, share * (abs(r) + slip) * slip, 0)
        return total, rounding

    value, bound = average_of_logs(law, q, rows)
    return value, bound + error

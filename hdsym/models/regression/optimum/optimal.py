"""The best convex estimator: (19)-(20) and (28)-(30), with each score projected to a rising one."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hdsym.laws.bound import BoundLaw
from hdsym.laws.expectation import expectation, second_moment
from hdsym.laws.optimal_function import faint, is_gaussian, optimal_function
from hdsym.laws.posterior import Posterior
from hdsym.laws.projection import breaks, misfit, near_flats, projected_information
from hdsym.laws.score import even_average, mass_between, score_at
from hdsym.laws.shape import is_log_concave
from hdsym.models.regression.formulas.closed_form import optimal_in_symbols
from hdsym.models.regression.mean_field import FIELDS, completed
from hdsym.models.regression.optimum.fixed_points import Found, needs_bandwidth, smallest
from hdsym.models.regression.solution import Solution
from hdsym.numeric.answer import Digits, answer, route, wants_formula
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.interpolation import interpolated
from hdsym.numeric.quadrature import Nodes
from hdsym.symbolic.special import x

if TYPE_CHECKING:
    from hdsym.models.regression.problem import Problem

_LEAST_SHARE = 1e-12  # of exact measurements: with none, the penalty must still keep a weight


def optimal(problem: "Problem", digits: Digits, method: str | None, errors: str) -> Solution:
    method = route(method)
    needs_bandwidth(problem)
    if wants_formula(problem._free, digits):
        return optimal_in_symbols(problem)
    noise, signal = problem.noise, problem.signal
    information = partial(projected_information, method=method)

    def attempt(ar: Arithmetic) -> tuple[list, list]:
        found = smallest(problem, ar, information, unique=True)
        law = noise.bind(ar)
        train, slip = _train_error(problem, law, found)
        values, bounds = completed(
            [found.q_s, found.q_d, found.q_s, found.q_d, found.q_eps, train],
            [*[found.q_s_error, found.q_d_error] * 2, found.q_eps_error, slip],
            law,
            signal and signal.bind(ar),
        )
        return [*values, _recovery(problem, ar, found)], [*bounds, 0]

    *values, weight = answer(
        attempt, problem._free, digits, errors, len(FIELDS) + bool(signal), method
    )
    weight = np.nan_to_num(np.asarray(weight, float))[()]
    loss = optimal_function(noise, values[0], 1 * (weight > 0))
    penalty = signal and optimal_function(signal, values[1], weight)
    gaussian = all(is_gaussian(law) for law in (noise, signal) if law)
    used = method or ("formula" if gaussian else "quadrature")
    return Solution(values, problem=problem, loss=loss, penalty=penalty, method=used, digits=digits)


def _recovery(problem: "Problem", ar: Arithmetic, found: Found) -> Any:
    """Under exact recovery the limit of √(q_s/q_d), which weighs the penalty against the loss.

    It is 0 elsewhere.
    """
    recovered = found.q_d == 0
    if not np.any(recovered):
        return 0
    if problem.noise._free:
        ar.single()
    noise = problem.noise.bind(ar.at(None))
    q = faint(noise)
    share = max(q * projected_information(noise, q).fisher, _LEAST_SHARE)
    alpha = np.asarray(ar.number(problem.alpha), float)
    return ar.kit.number(np.where(recovered, np.sqrt(alpha * share), 0)[()])


def _train_error(problem: "Problem", law: BoundLaw, found: Found) -> tuple[Any, Any]:
    """⟨ε̂²⟩. Where ε̂ is the posterior mean it is ⟨ε²⟩ − q_ε, by (33)-(34), unless that cancels."""
    ar, q = law.ar, found.q_s
    power, slip = second_moment(law)
    value, error = power - found.q_eps, slip + found.q_eps_error + 2 * ar.kit.eps * power
    if np.all(power == math.inf) or (is_gaussian(problem.noise) and not np.all(q > 0)):
        return value, error
    if is_gaussian(problem.noise):
        (c,) = law.components
        shrunk = c.blur * c.blur / (c.blur + q)
        value = c.location * c.location + shrunk
        return value, shrunk * found.q_s_error / (c.blur + q) + 8 * ar.kit.eps * value
    if ar.sweep and not problem.noise._free:
        law = problem.noise.bind(ar.at(None))
    concave = is_log_concave(law)
    if not (concave or ar.kit.tiny) and q > 0:
        cross, slip = _cross(law, q, found.q_s_error)
        value, error = value - cross, error + slip
        if error < ar.goal * value:
            return value, error
    direct = (q > 0) & ((error > ar.goal * value) | (not concave))
    if not ar.sweep:
        if direct:
            value, error, rate = _power(law, q, concave)
            error += rate * found.q_s_error
        return value, error
    if problem.noise._free:
        return value, np.where(direct, math.inf, error)
    at = np.flatnonzero(direct & (error < math.inf))

    def rows(some: np.ndarray) -> Any:
        if concave:
            return _power(law, some, concave)
        return np.transpose([_power(law, one, concave) for one in some.tolist()])

    if len(at):
        value[at], error[at], rate = interpolated(law.ar, _power, rows, q[at], 1)
        error[at] += abs(rate) * found.q_s_error[at]
    return value, error


def _cross(law: BoundLaw, q: Any, q_error: Any) -> tuple[Any, Any]:
    """2 q ⟨y (ψ − S)⟩, which the flats take from (34). It needs no nested integral over a tail."""
    kit, flats = law.ar.kit, near_flats(law, q)
    if flats is None:
        return 0, 0
    ends = np.array(flats[:2])
    finite = kit.finite(ends)
    y = np.where(finite, ends, ends[::-1])

    def edges(part: BoundLaw) -> tuple[Any, Any]:
        at = score_at(part, q, y.ravel())
        p = np.where(finite, kit.exp(at.log_density).reshape(y.shape), 0)
        return p, p * at.noise.reshape(y.shape)

    (mass, slip), (first, shift) = (mass_between(law, q, *flats[:2], n) for n in (0, 1))
    for c in law.components:  # Stein's lemma gives the first moment of the Gaussian part
        p, noise = edges(BoundLaw(law.ar, [c.part]))
        first, shift = first + (q + c.blur) * (p[0] - p[1]), shift + (q + c.blur) * noise.sum(0)
    p, noise = edges(law)
    terms = np.array([flats.level * first, -mass, y[1] * p[1], -y[0] * p[0]])
    error = abs(flats.level) * shift + abs(first) * flats.error + slip + (abs(y) * noise).sum(0)
    return 2 * q * terms.sum(), 2 * q * error.sum() + 8 * q_error * abs(terms).sum()


def _power(law: BoundLaw, q: Any, concave: bool) -> tuple[Any, Any, Any]:
    """The mean of (y − q ψ)² by quadrature, its error, and a bound on its slope by q.

    Under much smoothing the posterior mean loses digits, and nears the best linear estimate. The
    integral is then of their squared difference, in which that loss counts for little.
    """
    flats, (power, slip) = None if concave else near_flats(law, q), second_moment(law)
    mean, shift = expectation(law, x)
    smoothed = np.atleast_1d(q) > power
    gain = np.where(smoothed, (power - mean * mean) / (power - mean * mean + q), 0)
    centre = np.where(smoothed, mean, 0 * mean)
    linear = centre * centre + gain * (power - mean * mean)

    def rows(nodes: Nodes, at: Posterior) -> tuple:
        y, own, estimate = nodes.x, nodes.owner, at.mean
        square = linear[own] + (at.mean - centre[own] - gain[own] * (y - mean)) ** 2
        if flats is not None:
            flat, which = flats.index(y)
            estimate = np.where(flat, y - q * flats.level[which], estimate)
            square = np.where(flat, square - at.mean**2 + estimate**2, square)
        return square, estimate**2 * (at.score**2 - at.curvature)

    (value, heat), (error,) = even_average(law, q, rows, breaks(flats) if flats else (), checked=1)
    error = error + 2 * (gain * slip + abs(centre) * shift)
    if flats:
        error = error + 2 * q * (misfit(law.ar, flats) * value) ** 0.5
    rate = 4 * value / q + abs(heat)  # the heat equation moves the density, and ψ moves no faster
    return (value, error, rate) if np.ndim(q) else (value[0], error[0], rate[0])

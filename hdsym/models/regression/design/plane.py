"""(17)-(18) in the plane of u = log q_d and v = log λ_σ, and α at a place of it to any digits.

(18) gives α at each point, and (17) then leaves one curve h(u, v) = 0.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from hdsym.models.regression.mean_field import CLOSE, Setting, System
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.solvers.positive import moves, steps

ANY_ALPHA = 2  # for the System: h and log α do not depend on it, and it is far from 1
_UNDERFLOWS = 1e20  # a q_s within this factor of the smallest float counts as 0
_MAX_STEPS, _ASTRAY = 40, 2  # from the tracer's node: a longer step would lead to another place
_CURVATURE = 10  # a margin on the second derivatives, which are about 1 in logarithms
_STEP_SHARE, _LIMIT_SHARE = 0.01, 0.1  # of the goal: for a step's own error, and the way to a limit
_KEPT_BELOW = 1e-6  # a crossing with this error is the better start at the next precision
# α nears its limit as at least the fourth root of q_d or λ_σ. So the strides towards it are 12 at
# a goal of 1e-11, and lengthen by 2 for each factor of e in the goal.
_STRIDES, _FLOAT_STRIDE, _FLOAT_GOAL = 4, 12, 1e-11


class Quantity(NamedTuple):
    """A quantity, its derivatives by u and v, and its error."""

    value: Any
    by_u: Any
    by_v: Any
    error: Any

    def along(self, direction: Sequence) -> Any:
        """The derivative along a vector of the plane."""
        return self.by_u * direction[0] + self.by_v * direction[1]


class Node(NamedTuple):
    """A point of the plane, with h, log α and log q_s there."""

    u: Any
    v: Any
    h: Quantity
    alpha: Quantity
    q: Quantity

    def tangent(self, like: tuple) -> tuple:
        """The unit vector along h = 0, in the sense of a given vector."""
        norm = (self.h.by_u**2 + self.h.by_v**2) ** 0.5
        u, v = self.h.by_v / norm, -self.h.by_u / norm
        return (u, v) if u * like[0] + v * like[1] > 0 else (-u, -v)


class End(NamedTuple):
    """Where the error first passes the target: at a crossing, at an edge, or nowhere.

    An edge is the limit in a `direction`, along the curve or along the line of recovery.
    """

    kind: Literal["crossing", "edge", "line", "recovery", "nowhere"]
    node: Any = None
    direction: tuple = ()


def node_at(system: System, u: Any, v: Any) -> Node:
    kit = system.ar.kit
    at = system.evaluated(kit.exp(u), kit.exp(v))
    (f, g), (f_error, g_error), (f_u, f_v, g_u, g_v) = at.residuals, at.errors, at.jacobian
    q = Quantity(u, 1, 0, 0)
    if system.signal:
        mean = at.chained.signal[0]
        q_s, error = mean.value, kit.eps * mean.error
        q = Quantity(-math.inf, 0, 0, 0)
        if abs(q_s) + error > _UNDERFLOWS * kit.tiny:
            q = Quantity(kit.log(q_s), mean.by_q / q_s, mean.by_step / q_s, error / q_s)
    h = Quantity(f - g, f_u - g_u, f_v - g_v, f_error + g_error)
    return Node(u, v, h, Quantity(g + kit.log(system.alpha), g_u, g_v, g_error), q)


def polished(end: End, setting: Setting, ar: Arithmetic, target: Any) -> tuple[Any, Any, End]:
    """α at an End and its error, in the arithmetic, and the End to start from at more digits."""
    if end.kind == "nowhere":
        return 0, 0, end
    system, kit = System(setting._replace(alpha=ANY_ALPHA), ar), ar.kit
    u, v = kit.number(end.node.u), kit.number(end.node.v)
    if end.kind == "crossing":
        u, v, value, error = _located(system, u, v, kit.log(target))
        if error < _KEPT_BELOW:
            end = end._replace(node=end.node._replace(u=u, v=v))
    else:
        direction, value = end.direction, kit.number(math.inf)
        stride = _FLOAT_STRIDE - 2 * float(kit.log(ar.goal / _FLOAT_GOAL))
        for _ in range(_STRIDES):
            previous = value
            if end.kind == "line":
                value, _, _, error = node_at(system, u, v).alpha
            else:
                u, v, value, error = _located(system, u, v, None)
                direction = node_at(system, u, v).tangent(direction)
            if abs(value - previous) < _LIMIT_SHARE * ar.goal + 2 * error:
                break
            u, v = u + stride * direction[0], v + stride * direction[1]
        error += abs(value - previous)
    alpha = kit.exp(value)
    return alpha, alpha * (error + kit.eps * (2 + abs(value))), end


class _Pinned(NamedTuple):
    """h = 0 with a second equation that picks one place of the curve, at a node."""

    residuals: tuple
    jacobian: tuple
    second_error: Any
    node: Node


def _located(system: System, u: Any, v: Any, target: Any) -> tuple:
    """The place on the curve with log q_s = target, or the nearest; then log α and its error."""
    kit = system.ar.kit

    def equations(q_d: Any, step: Any) -> _Pinned:
        node = node_at(system, kit.log(q_d), kit.log(step))
        h, q = node.h, node.q
        if target is None:  # no move along the curve
            return _Pinned((h.value, 0), (h.by_u, h.by_v, h.by_v, -h.by_u), 0, node)
        error = q.error + kit.eps * (2 + abs(target) + abs(node.u))
        return _Pinned((h.value, q.value - target), (h.by_u, h.by_v, q.by_u, q.by_v), error, node)

    for step in steps(kit, equations, (kit.exp(u), kit.exp(v)), _MAX_STEPS):
        _, jacobian, second_error, (u, v, h, alpha, _) = step.equations
        if not step.size < _ASTRAY:
            return u, v, alpha.value, math.inf
        # How much log α moves with each residual.
        by_h, by_q = (abs(alpha.along(moves(jacobian, unit))) for unit in ((1, 0), (0, 1)))
        left = _CURVATURE * step.size * step.size * (1 + by_h + by_q * (target is not None))
        if left < _STEP_SHARE * system.ar.goal or step.stalled(CLOSE):
            break
    error = alpha.error + by_h * h.error + by_q * second_error + left
    return u + step.moves[0], v + step.moves[1], alpha.value + alpha.along(step.moves), error

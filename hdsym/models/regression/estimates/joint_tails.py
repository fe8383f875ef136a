"""Whether an average of g(u, û) diverges: no survey can look inside a proximal map's node."""

import math
from typing import Any

import numpy as np
import sympy as sp

from hdsym.errors import InvalidInput
from hdsym.models.regression.estimates.joint_average import Joint
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.growth import divergence, diverging_at
from hdsym.numeric.inputs import exact
from hdsym.symbolic.leading import Asymptotics
from hdsym.symbolic.pieces import Oracle, Piece, innermost_switch, is_singular, resolve
from hdsym.symbolic.special import x
from hdsym.symbolic.strips import U

_DENOMINATOR = 1000  # of a power that is measured in numbers


def diverging_signs(joint: Joint, q: Any, step: Any) -> set[int]:
    """The signs with which the average diverges in heavy tails, or at a pole in û."""
    signs: set[int] = set()
    if not joint.expr.has(U):
        for piece in joint.strip_at(0).pieces:
            for side, end in (-1, piece.lower), (1, piece.upper):
                reached = end not in joint.knots or abs(joint.knots[end][1 + (side < 0)]) < math.inf
                if not end.is_infinite and reached and is_singular(piece.expr, end):
                    lower, upper = sorted([end, piece.inside])
                    signs |= divergence(Piece(lower, upper, piece.expr))
    for side in (-1, 1):
        index = joint.law.tail_index(side)
        if index < math.inf:
            far = joint.expr.xreplace({U: side * x, x: _asymptote(joint, side, q, step)})
            tail = _last_piece(far)
            law = x ** (-1 - sp.Rational(index).limit_denominator(_DENOMINATOR**3))
            signs |= diverging_at(tail * law, sp.oo, 1, Oracle({}))
    return signs


def _last_piece(expr: sp.Expr) -> sp.Expr:
    """The formula that holds for large x. Where it starts to hold is not worked out."""
    rules, settled = Asymptotics(Oracle({})), frozenset[sp.Expr]()
    while switch := innermost_switch(expr, settled, cuts_only=True):
        node, gap = switch
        signs = rules.signs(rules.towards(gap, sp.oo, 1).coefficient)
        if len(signs) > 1:
            raise InvalidInput(f"{node} switches infinitely often. Limit its range with Piecewise.")
        expr, settled = resolve(expr, node, sum(signs)), settled | {node}
    return expr


def _asymptote(joint: Joint, side: int, q: Any, step: Any) -> sp.Expr:
    """û at u = side·x for large x, with the lesser of û and u − û as a power of x."""
    fine = joint.ar.at(150, 1e-140)
    kit, number = fine.kit, fine.kit.number
    u = side * fine.vector([number(10**20), number(10**40)])
    estimate = _far(joint, fine, u + kit.sqrt(number(q)) * 0.7, number(step))
    follows = bool(abs(u[1] - estimate[1]) < abs(estimate[1]))
    near, far = estimate - u * int(follows)
    power = float(kit.log(abs(far / near))) / math.log(1e20) if near and far else 0
    power = sp.Rational(power).limit_denominator(_DENOMINATOR)
    size = exact(float(far / abs(u[1]) ** number(power)))
    return side * x * int(follows) + size * x**power


def _far(joint: Joint, fine: Arithmetic, y: np.ndarray, step: Any) -> np.ndarray:
    """P(y). Without a formula, floats give the lesser of P(y) and y − P(y)."""
    if joint.curve.function._form:
        return joint.curve.function.bind(fine).split(y, step)[0]
    estimate, rest = joint.curve.rough.split(y.astype(float), float(step))[:2]
    return np.where(abs(rest) < abs(estimate), y - rest, estimate + 0 * y)

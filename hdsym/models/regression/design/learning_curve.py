"""The solutions of (17)-(18) for all α at once, followed down from α = ∞.

(18) gives α from u = log q_d and v = log λ_σ, and (17) then leaves one curve h(u, v) = 0. A peak
of the error that is narrow in α is a long stretch of this curve, so steps along it cannot miss
one. Where the signal is recovered exactly, h < 0 at u = −∞, and v alone gives α.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from hdsym.errors import AccuracyError, NoSolution
from hdsym.models.regression.mean_field import CLOSE, Setting, System
from hdsym.models.regression.search import Search
from hdsym.numeric.arithmetic import Arithmetic

_DIGITS = (None, 45, 100, 250, 700)
_MAX_STEPS = 3000
_TOP = 400  # of log α
_NOISE = 3e-14  # of log q_s


class Row(NamedTuple):
    """A quantity, its derivatives by u and v, and its error."""

    value: Any
    by_u: Any
    by_v: Any
    error: Any

    def along(self, direction: Sequence) -> Any:
        return self.by_u * direction[0] + self.by_v * direction[1]


class Node(NamedTuple):
    """A point of the plane, with h, log α and log q_s there."""

    u: Any
    v: Any
    h: Row
    alpha: Row
    q: Row

    def tangent(self, like: tuple) -> tuple:
        norm = (self.h.by_u**2 + self.h.by_v**2) ** 0.5
        u, v = self.h.by_v / norm, -self.h.by_u / norm
        return (u, v) if u * like[0] + v * like[1] > 0 else (-u, -v)


class End(NamedTuple):
    """Where the error first passes the target: at a crossing, at an edge, or nowhere.

    An edge is the limit in a `direction`, along the curve or along the line of recovery.
    """

    kind: str
    node: Any = None
    direction: tuple = ()


def node_at(system: System, u: Any, v: Any) -> Node:
    kit = system.ar.kit
    q_d, step = kit.exp(u), kit.exp(v)
    evaluated = system.evaluated(q_d, step)
    (f, g), (f_error, g_error), (f_q, f_l, g_q, g_l) = evaluated.point
    q = Row(u, 1, 0, 0)
    if system.signal:
        e, e_q, e_l, bound = evaluated.signal[0]
        q = Row(-math.inf, 0, 0, 0)
        if abs(e) + kit.eps * bound > 1e20 * kit.tiny:
            q = Row(kit.log(e), e_q / e, e_l / e, kit.eps * bound / e)
    h = Row(f - g, f_q - g_q, f_l - g_l, f_error + g_error)
    return Node(u, v, h, Row(g + kit.log(system.alpha), g_q, g_l, g_error), q)


class Tracer:
    """Finds the End for a target, in floats that more digits back up where needed."""

    def __init__(self, setting: Setting, ar: Arithmetic, target: float) -> None:
        self.setting, self.ar, self.level = setting._replace(alpha=2), ar, 0
        self.systems = {0: System(self.setting, ar)}
        if self.systems[0].method == "quadrature":
            self._integrate()  # formulas that cancel would drag the other side into mpmath
        self.target = math.log(target) if target else -math.inf
        search = Search(self.setting, ar)
        self.origin, self.spread = search.origin, min(max(search.span - 35, 0), 100)
        lowest = min(self.origin[0] - 70, self.target - 20 if target else math.inf)
        self.lowest = lowest - self.spread

    def _integrate(self) -> None:
        """Go on by quadrature on both sides."""
        self.setting, self.level = self.setting._replace(method="quadrature"), 0
        self.systems = {0: System(self.setting, self.ar)}

    def _at(self, u: float, v: float, sign: bool = False) -> Node:
        """A node at the precision that its distance from the curve, or the `sign` of h, needs."""
        formulas = self.systems[0].method == "formula"
        for level in range(self.level, len(_DIGITS)):
            if level not in self.systems:
                digits = _DIGITS[level]
                ar = self.ar.at(digits, f"1e-{digits // 2}")  # type: ignore[operator]
                self.systems[level] = System(self.setting, ar)
            system = self.systems[level]
            with suppress(ZeroDivisionError, OverflowError, ValueError):
                _, _, h, alpha, q = node_at(system, *map(system.ar.kit.number, (u, v)))
                size = (
                    abs(h.value)
                    if sign
                    else 1e-6 * (abs(h.by_u) + abs(h.by_v)) + abs(h.value) / 100
                )
                vague = sign and h.error < (1e-80 if formulas else 1e-10)
                near = abs(q.value - self.target) < 10 * q.error > 100 * _NOISE
                if (
                    (h.error < size / 4 or vague)
                    and alpha.error < 1e-7
                    and q.error < 1e-7
                    and not near
                ):
                    self.level = max(0, level - 1)
                    h = h._replace(value=0) if vague and abs(h.value) < h.error else h
                    return Node(u, v, *(Row(*map(float, row)) for row in (h, alpha, q)))
        if formulas and self.setting.method is None:  # they cancel on slivers; integrals do not
            self._integrate()
            return self._at(u, v, sign)
        raise AccuracyError("The equations lose their digits. Try parameters further from a limit.")

    def _on_curve(self, u: float, v: float, reach: float) -> Node | None:
        """The nearest point of the curve, if Newton's method finds it within `reach`."""
        for _ in range(8):
            node = self._at(u, v)
            square = node.h.by_u**2 + node.h.by_v**2
            if not square > 0:
                return None
            move = tuple(-node.h.value * slope / square for slope in node.h[1:3])
            size = math.hypot(*move)
            if size > reach:
                return None
            u, v, reach = u + move[0], v + move[1], size / 2 + 1e-6
            close = abs(node.q.value - self.target) < 1e-6
            if size < (1e-4 if not close else 1e-7 + 4 * node.h.error / square**0.5):
                alpha, q = (r._replace(value=r.value + r.along(move)) for r in node[3:])
                return Node(u, v, node.h, alpha, q)
        return None

    def _solution(self, setting: Setting) -> Node | None:
        """The node of one large α, or None if recovery is exact there."""
        with suppress(ZeroDivisionError, OverflowError, ValueError):
            system = System(setting, self.ar)
            q_d, step, size = system.newton(*system.start(), 40)
            if size < CLOSE and (node := self._on_curve(math.log(q_d), math.log(step), 1)):
                return node
        if (
            self.target > -math.inf
            and setting.method == "quadrature"
            and self.systems[0].noise.law.atoms
        ):
            deep = self._deep()  # a search at this α would go beyond the range of floats
            beyond = deep.alpha.value > math.log(setting.alpha)
            if beyond and deep.h.value < 0 and deep.q.value < self.target - 5:
                return None
        try:
            found = Search(setting, self.ar).run()
        except NoSolution as error:
            raise NoSolution(f"No alpha reaches the target. For large alpha: {error}") from None
        if found.recovered:
            return None
        if node := self._on_curve(found.log_q + found.tilt * found.log_step, found.log_step, 1):
            return node
        raise AccuracyError("No solution was found at large alpha. Try milder parameters.")

    def _deep(self) -> Node:
        """The line of recovery at a large α. As q_d falls, the step falls no faster."""
        v = self.origin[1] + self.lowest - self.origin[0] - 20 - self.spread
        return self._at(self.lowest, v, True)

    def _top(self) -> Node | None:
        """The curve at an α beyond every scale, or None if recovery is exact there."""
        top = 16 + self.spread
        while True:
            node = self._solution(self.setting._replace(alpha=math.exp(top)))
            if node is None:
                return None
            direction = node.tangent(node.alpha[1:3])
            slope = node.q.along(direction) / node.alpha.along(direction)
            excess = node.q.value - self.target if node.q.value > -math.inf else -math.inf
            if excess + 4 * max(slope, 0) <= _NOISE:
                return node
            if self.target == -math.inf or 8 * abs(slope) < min(abs(excess), 0.01):
                fate = f"tends to {math.exp(node.q.value):.6g}" if slope > -1e-3 else "is never 0"
                raise NoSolution(
                    f"No alpha reaches the target: as alpha grows the error {fate}. "
                    "Raise the target, or change the estimator."
                )
            if top >= _TOP:
                raise AccuracyError(f"alpha would be above {math.exp(top):.0e}. Raise the target.")
            top = min(_TOP, top + 5 + min(60, abs(excess) / max(abs(slope), 0.1)))

    def run(self) -> End:
        node = self._top()
        if node:
            end = self._follow(node, node.tangent((-node.alpha.by_u, -node.alpha.by_v)))
        else:
            end = End("recovery", self._deep())
        for _ in range(10):
            if end.kind != "recovery":
                return end
            end = self._recover(end.node)
        raise AccuracyError("Recovery comes and goes too often. Try milder parameters.")

    def _recover(self, node: Node) -> End:
        """Lower α along the line of recovery, until that fails."""
        from scipy.optimize import brentq

        u, stride = node.u, 1.0
        while not self._bottom(node):
            if node.v > self.origin[1] + 40 + self.spread and abs(node.alpha.by_v) < 1e-13:
                return End("line", node, (0, 1))
            new = self._at(u, node.v + stride, True)
            rough = abs(new.alpha.by_v - node.alpha.by_v) * stride > 0.3
            if stride > 0.3 and (rough or _misfit(node.h, new.h, (0, 1), (0, 1), stride) > 0.2):
                stride /= 2
            elif new.h.value > 0:
                v = node.v
                if node.h.value < 0:
                    v = brentq(lambda v: self._at(u, v, True).h.value, v, new.v, xtol=1e-9)
                edge = self._at(u, v)
                if self.target == -math.inf:
                    return End("edge", edge, edge.tangent((-1, 0)))
                return self._follow(edge, edge.tangent((1, 0)))
            else:
                node, stride = new, min(2 * stride, 8)
        return End("nowhere")

    def _bottom(self, node: Node) -> bool:
        """Whether α is so small that nothing changes below it."""
        return node.alpha.value < -28 - self.spread / 2

    def _steps(self, node: Node, direction: tuple) -> Iterator[tuple[Node, tuple, float]]:
        """Nodes along the curve, between which log q_s is plainly below the target or passes it."""
        stride = 1.0
        for _ in range(_MAX_STEPS):
            if (rate := node.q.along(direction)) > 0.1:  # far past the target, nodes may be dear
                stride = min(stride, max(0.4, (self.target - node.q.value) / rate - 0.15))
            reach = min(0.3 * stride, 0.5) + 1e-6
            new = self._on_curve(
                node.u + stride * direction[0], node.v + stride * direction[1], reach
            )
            if new is not None:
                turned, length = new.tangent(direction), math.dist(node[:2], new[:2])
                if self._plain(node, new, direction, turned, length) or stride < 1e-8:
                    node, direction, stride = new, turned, min(1.7 * stride, 30 + abs(node.u) / 8)
                    yield node, direction, length
                    continue
            elif stride < 1e-8:
                break
            stride /= 2.5
        raise AccuracyError("The error could not be followed in alpha. Try milder parameters.")

    def _plain(self, a: Node, b: Node, start: tuple, end: tuple, length: float) -> bool:
        if math.dist(start, end) > 0.4 or _misfit(a.alpha, b.alpha, start, end, length) > 0.05:
            return False
        if abs(b.alpha.value - a.alpha.value) > 1 + min(abs(a.alpha.value), abs(b.alpha.value)) / 2:
            return False
        if -math.inf in (a.q.value, b.q.value):
            return length < 1 or max(a.q.value, b.q.value) < self.target - 30
        first, last = a.q.along(start) * length, b.q.along(end) * length
        if self._passed(b):  # Newton's method must lead to this crossing, and not to another
            return length < 0.5 and 0 < first < 1.5 * last < 2.25 * first
        bend = abs(last - first) / 4 + 2 * _misfit(a.q, b.q, start, end, length)
        peak = max(a.q.value + max(first, 0) / 2, b.q.value - min(last, 0) / 2) + bend
        return peak <= self.target + _NOISE + 2 * (a.q.error + b.q.error) or (
            length < 0.5 and first * last > 0 and bend < min(abs(first), abs(last))
        )

    def _passed(self, node: Node) -> bool:
        return node.q.value > self.target + _NOISE + node.q.error

    def _follow(self, start: Node, heading: tuple) -> End:
        """Lower α along the curve."""
        still = 0.0
        for node, direction, length in self._steps(start, heading):
            if self._passed(node):
                return End("crossing", node)
            if self._bottom(node):
                break
            still = still + length if abs(node.alpha.along(direction)) < 1e-9 else 0
            if still > 20 and direction[0] < -0.1 and node.u < self.lowest:
                return End("recovery", self._at(node.u, node.v + 1e-3, True))
            if still > 30 + self.spread and direction[0] > -0.1 and node.q.along(direction) < 1e-6:
                return End("edge", node, direction)
        return End("nowhere")


def _misfit(a: Row, b: Row, start: tuple, end: tuple, length: float) -> float:
    """How far a quantity is from a parabola between two nodes."""
    return abs(b.value - a.value - (a.along(start) + b.along(end)) * length / 2)


def polished(end: End, setting: Setting, ar: Arithmetic, target: Any) -> tuple[Any, Any]:
    """α at an End, and its error, in the arithmetic."""
    if end.kind == "nowhere":
        return 0, 0
    system, kit = System(setting._replace(alpha=2), ar), ar.kit
    u, v = map(kit.number, ar.memo.get("place", end.node[:2]))
    if end.kind == "crossing":
        u, v, value, error = _newton(system, u, v, kit.log(target))
        if error < 1e-6:
            ar.memo["place"] = u, v
    else:
        # Every power of q_d or λ_σ that α approaches its limit by is at least a quarter.
        direction, value = end.direction, kit.number(math.inf)
        stride = 12 - 2 * float(kit.log(ar.goal * 1e11))
        for _ in range(4):
            previous = value
            if end.kind == "line":
                value, _, _, error = node_at(system, u, v).alpha
            else:
                u, v, value, error = _newton(system, u, v, None)
                direction = node_at(system, u, v).tangent(direction)
            if abs(value - previous) < ar.goal / 10 + 2 * error:
                break
            u, v = u + stride * direction[0], v + stride * direction[1]
        error += abs(value - previous)
    alpha = kit.exp(value)
    return alpha, alpha * (error + kit.eps * (2 + abs(value)))


def _newton(system: System, u: Any, v: Any, target: Any) -> tuple:
    """The place on the curve with log q_s = target, or the nearest; then log α and its error."""
    previous = math.inf
    for _ in range(40):
        _, _, h, alpha, q = node_at(system, u, v)
        q = Row(0, h.by_v, -h.by_u, 0) if target is None else q._replace(value=q.value - target)
        inverse = 1 / (h.by_u * q.by_v - h.by_v * q.by_u)
        by_h, by_q = (-q.by_v * inverse, q.by_u * inverse), (h.by_v * inverse, -h.by_u * inverse)
        move = [a * h.value + b * q.value for a, b in zip(by_h, by_q, strict=True)]
        size = abs(move[0]) + abs(move[1])
        if not size < 2:
            return u, v, alpha.value, math.inf
        u, v = u + move[0], v + move[1]
        slip = 0 if target is None else q.error + system.ar.kit.eps * (2 + abs(target) + abs(u))
        left = (
            10
            * size
            * size
            * (1 + abs(alpha.along(by_h)) + abs(alpha.along(by_q)) * (target is not None))
        )
        if left < system.ar.goal / 100 or previous / 2 < size < 1e-4:
            break
        previous = size
    error = alpha.error + abs(alpha.along(by_h)) * h.error + abs(alpha.along(by_q)) * slip + left
    return u, v, alpha.value + alpha.along(move), error

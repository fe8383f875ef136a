"""The solutions of (17)-(18) for all α at once, followed down from α = ∞.

They make the curve h(u, v) = 0 of `plane.py`. A peak of the error that is narrow in α is a long
stretch of this curve, so steps along it cannot miss one. Where the signal is recovered exactly,
h < 0 at u = −∞, and v alone gives α.

`solvers/continuation.py` cannot do this: it works in floats alone, in which h often
cancels, and it traces a whole curve, where this stops at the target.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

from hdsym.errors import AccuracyError, NoSolution
from hdsym.models.regression.design.plane import ANY_ALPHA, End, Node, Quantity, node_at
from hdsym.models.regression.mean_field import CLOSE, Setting, System
from hdsym.models.regression.search import FLOAT_DEPTH, Search
from hdsym.numeric.arithmetic import Arithmetic

_DIGITS: tuple = (None, 45, 100, 250, 700)  # floats, then over twice the digits each time
_MAX_STEPS = 3000  # strides grow, so a curve that is followed at all takes far fewer
_MAX_PASSES = 10  # between the curve and the line of recovery
_START_STEPS = 40  # of Newton's method, at a large α
_NOISE = 3e-14  # the rounding of log q_s
# Of log α: where the search starts and gives up, and where it ends. Beyond the first and the last,
# an α of 1e7 and 1e-12, the error is in its limit, unless the problem's scales are `spread`.
_LARGE, _TOP, _BOTTOM = 16, 400, -28
_MAX_SPREAD = 100  # which keeps all nodes within the range of floats
_BEYOND = 20  # a distance in a logarithm that makes a term negligible for the tracing
# A node's errors: of its place, and of log α and log q_s. `plane.polished` refines the last node.
_PLACE_ERROR, _VALUE_ERROR = 1e-6, 1e-7
_CORRECTIONS = 8  # for one node: it is cheaper to shorten the stride than to take more
_ZERO_BY_FORMULA, _ZERO_BY_QUADRATURE = 1e-80, 1e-10  # an h known this well, with no sign, is 0
_GROWTH, _CUT, _SHORTEST = 1.7, 2.5, 1e-8  # of a stride: a cut undoes more than one growth
_TURN, _MISFIT = 0.4, 0.05  # the most in one stride: of the tangent, and of log α from a parabola
# On the line of recovery only the sign of h matters, so strides there may fit more loosely.
_LINE_SHORTEST, _LINE_LONGEST, _LINE_BEND, _LINE_MISFIT = 0.3, 8, 0.3, 0.2
_SHORT = 0.5  # features are about a unit long, so log q_s is monotone over this if its ends agree
_RISING = 0.1  # a slope, or a component of the tangent, that shows a clear direction
_LEVEL, _FLAT = 1e-9, 1e-13  # slopes of log α that count as 0, on the curve and on the line


class Tracer:
    """Finds the End for a target, in floats that more digits back up where needed."""

    def __init__(self, setting: Setting, ar: Arithmetic, target: float) -> None:
        self.setting, self.ar, self.level = setting._replace(alpha=ANY_ALPHA), ar, 0
        self.systems = {0: System(self.setting, ar)}
        if self.systems[0].method == "quadrature":
            self._integrate()  # formulas that cancel would drag the other side into mpmath
        self.target = math.log(target) if target else -math.inf
        search = Search(self.setting, ar)
        self.origin, self.spread = (
            search.origin,
            min(max(search.span - FLOAT_DEPTH, 0), _MAX_SPREAD),
        )
        lowest = min(
            self.origin.log_q - 2 * FLOAT_DEPTH, self.target - _BEYOND if target else math.inf
        )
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
                ar = self.ar.at(digits, f"1e-{digits // 2}")
                self.systems[level] = System(self.setting, ar)
            system = self.systems[level]
            with suppress(ZeroDivisionError, OverflowError, ValueError):
                _, _, h, alpha, q = node_at(system, *map(system.ar.kit.number, (u, v)))
                size = (
                    abs(h.value)
                    if sign
                    else _PLACE_ERROR * (abs(h.by_u) + abs(h.by_v)) + abs(h.value) / 100
                )
                vague = sign and h.error < (_ZERO_BY_FORMULA if formulas else _ZERO_BY_QUADRATURE)
                near = abs(q.value - self.target) < 10 * q.error > 100 * _NOISE
                if (
                    (h.error < size / 4 or vague)
                    and alpha.error < _VALUE_ERROR
                    and q.error < _VALUE_ERROR
                    and not near
                ):
                    self.level = max(0, level - 1)
                    h = h._replace(value=0) if vague and abs(h.value) < h.error else h
                    return Node(u, v, *(Quantity(*map(float, row)) for row in (h, alpha, q)))
        if formulas and self.setting.method is None:  # they cancel on slivers; integrals do not
            self._integrate()
            return self._at(u, v, sign)
        raise AccuracyError("The equations lose their digits. Try parameters further from a limit.")

    def _on_curve(self, u: float, v: float, reach: float) -> Node | None:
        """The nearest point of the curve, if Newton's method finds it within `reach`."""
        for _ in range(_CORRECTIONS):
            node = self._at(u, v)
            square = node.h.by_u**2 + node.h.by_v**2
            if not square > 0:
                return None
            move = tuple(-node.h.value * slope / square for slope in (node.h.by_u, node.h.by_v))
            size = math.hypot(*move)
            if size > reach:
                return None
            u, v, reach = u + move[0], v + move[1], size / 2 + _PLACE_ERROR
            close = abs(node.q.value - self.target) < _PLACE_ERROR
            if size < (CLOSE if not close else _VALUE_ERROR + 4 * node.h.error / square**0.5):
                alpha, q = (r._replace(value=r.value + r.along(move)) for r in (node.alpha, node.q))
                return Node(u, v, node.h, alpha, q)
        return None

    def _solution(self, setting: Setting) -> Node | None:
        """The node of one large α, or None if recovery is exact there."""
        with suppress(ZeroDivisionError, OverflowError, ValueError):
            system = System(setting, self.ar)
            q_d, step, size = system.newton(*system.start(), _START_STEPS)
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
        if node := self._on_curve(*found.logs(), 1):
            return node
        raise AccuracyError("No solution was found at large alpha. Try milder parameters.")

    def _deep(self) -> Node:
        """The line of recovery at a large α. As q_d falls, the step falls no faster."""
        v = self.origin.log_step + self.lowest - self.origin.log_q - _BEYOND - self.spread
        return self._at(self.lowest, v, True)

    def _top(self) -> Node | None:
        """The curve at an α beyond every scale, or None if recovery is exact there."""
        top = _LARGE + self.spread
        while True:
            node = self._solution(self.setting._replace(alpha=math.exp(top)))
            if node is None:
                return None
            direction = node.tangent((node.alpha.by_u, node.alpha.by_v))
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
        """Lower α from beyond every scale until the error passes the target."""
        node = self._top()
        if node:
            end = self._follow(node, node.tangent((-node.alpha.by_u, -node.alpha.by_v)))
        else:
            end = End("recovery", self._deep())
        for _ in range(_MAX_PASSES):
            if end.kind != "recovery":
                return end
            end = self._recover(end.node)
        raise AccuracyError("Recovery comes and goes too often. Try milder parameters.")

    def _recover(self, node: Node) -> End:
        """Lower α along the line of recovery, until that fails."""
        from scipy.optimize import brentq

        u, stride = node.u, 1.0
        while not self._bottom(node):
            if (
                node.v > self.origin.log_step + 2 * _BEYOND + self.spread
                and abs(node.alpha.by_v) < _FLAT
            ):
                return End("line", node, (0, 1))
            new = self._at(u, node.v + stride, True)
            rough = abs(new.alpha.by_v - node.alpha.by_v) * stride > _LINE_BEND
            if stride > _LINE_SHORTEST and (
                rough or _misfit(node.h, new.h, (0, 1), (0, 1), stride) > _LINE_MISFIT
            ):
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
                node, stride = new, min(2 * stride, _LINE_LONGEST)
        return End("nowhere")

    def _bottom(self, node: Node) -> bool:
        """Whether α is so small that nothing changes below it."""
        return node.alpha.value < _BOTTOM - self.spread / 2

    def _steps(self, node: Node, direction: tuple) -> Iterator[tuple[Node, tuple, float]]:
        """Nodes along the curve, between which log q_s is plainly below the target or passes it."""
        stride = 1.0
        for _ in range(_MAX_STEPS):
            if (
                rate := node.q.along(direction)
            ) > _RISING:  # far past the target, nodes may be dear
                stride = min(stride, max(0.4, (self.target - node.q.value) / rate - 0.15))
            reach = min(0.3 * stride, 0.5) + _PLACE_ERROR
            new = self._on_curve(
                node.u + stride * direction[0], node.v + stride * direction[1], reach
            )
            if new is not None:
                turned, length = new.tangent(direction), math.dist(node[:2], new[:2])
                if self._plain(node, new, direction, turned, length) or stride < _SHORTEST:
                    node, direction, stride = (
                        new,
                        turned,
                        min(_GROWTH * stride, 30 + abs(node.u) / 8),
                    )
                    yield node, direction, length
                    continue
            elif stride < _SHORTEST:
                break
            stride /= _CUT
        raise AccuracyError("The error could not be followed in alpha. Try milder parameters.")

    def _plain(self, a: Node, b: Node, start: tuple, end: tuple, length: float) -> bool:
        """Whether a stride, with these tangents at its ends, can hide no pass over the target."""
        if math.dist(start, end) > _TURN or _misfit(a.alpha, b.alpha, start, end, length) > _MISFIT:
            return False
        if abs(b.alpha.value - a.alpha.value) > 1 + min(abs(a.alpha.value), abs(b.alpha.value)) / 2:
            return False
        if -math.inf in (a.q.value, b.q.value):
            return length < 1 or max(a.q.value, b.q.value) < self.target - 30
        first, last = a.q.along(start) * length, b.q.along(end) * length
        if self._passed(b):  # Newton's method must lead to this crossing, and not to another
            return length < _SHORT and 0 < first < 1.5 * last < 2.25 * first
        bend = abs(last - first) / 4 + 2 * _misfit(a.q, b.q, start, end, length)
        peak = max(a.q.value + max(first, 0) / 2, b.q.value - min(last, 0) / 2) + bend
        return peak <= self.target + _NOISE + 2 * (a.q.error + b.q.error) or (
            length < _SHORT and first * last > 0 and bend < min(abs(first), abs(last))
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
            still = still + length if abs(node.alpha.along(direction)) < _LEVEL else 0
            if still > _BEYOND and direction[0] < -_RISING and node.u < self.lowest:
                return End("recovery", self._at(node.u, node.v + 1e-3, True))
            if (
                still > 30 + self.spread
                and direction[0] > -_RISING
                and node.q.along(direction) < 1e-6
            ):
                return End("edge", node, direction)
        return End("nowhere")


def _misfit(a: Quantity, b: Quantity, start: tuple, end: tuple, length: float) -> float:
    """How far a quantity is from a parabola between two nodes."""
    return abs(b.value - a.value - (a.along(start) + b.along(end)) * length / 2)

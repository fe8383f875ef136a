"""The solutions of (17)-(18) for all α at once, followed down from α = ∞.

They make the curve h(u, v) = 0 of `plane.py`, which `solvers/plane.py` walks. A peak of the error
that is narrow in α is a long stretch of this curve, so the walk cannot miss one. This file has what
only the regression knows: where the curve starts, how it may end, and exact recovery. There h < 0
at u = −∞, and v alone gives α.
"""

import math
from contextlib import suppress
from functools import partial

from hdsym.errors import AccuracyError, NoSolution
from hdsym.models.regression.design.plane import ANY_ALPHA, End, node_at
from hdsym.models.regression.mean_field import CLOSE, Setting, System
from hdsym.models.regression.search import FLOAT_DEPTH, Search
from hdsym.models.regression.spread_side import SpreadSide
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.solvers.bracketing import root_between
from hdsym.solvers.plane import (
    CLEAR,
    NOISE,
    PLACE_ERROR,
    VALUE_ERROR,
    Heading,
    Node,
    Passage,
    Quantity,
    upwards,
)
from hdsym.solvers.positive import moves
from hdsym.solvers.precisions import OnDemand

_DIGITS = None, 45, 100, 250, 700  # floats, then over twice the digits each time
_BY_QUADRATURE = 0  # in place of digits: floats again, by integrals, which do not cancel
_MAX_PASSES = 10  # between the curve and the line of recovery
_STRAIGHT_STEPS, _START_STEPS = 8, 40  # of Newton's method at a large α: whole ones, and damped
_REACH = 3  # times log α: no power of α that the error follows asks for a longer first step
# Of log α: where the search starts and gives up, and where it ends. Beyond the first and the last,
# an α of 1e7 and 1e-12, the error is in its limit, unless the problem's scales are `spread`.
_LARGE, _TOP, _BOTTOM = 16, 400, -28
_MAX_SPREAD = 100  # which keeps all nodes within the range of floats
_BEYOND = 20  # a distance in a logarithm that makes a term negligible for the walk
_STILL = 30  # α that has not moved for this distance has reached an edge
_WELL = 5  # a distance in a logarithm that no error of the start can bridge
_MAX_RISE = 60  # of log α between starts: the slope that it is aimed by may not last
_FAINT_FALL, _NO_FALL = 0.01, 1e-3  # slopes of log q_s by log α: near its limit, and at it
_ZERO_BY_FORMULA, _ZERO_BY_QUADRATURE = 1e-80, 1e-10  # an h known this well, with no sign, is 0
_LEVEL, _FLAT = 1e-9, 1e-13  # slopes of log α that count as 0, on the curve and on the line
_INSIDE = 1e-3  # of v: from the end of the curve to a point of recovery, where h is surely negative


class Tracer:
    """Finds the `End` for a target, in floats that more digits back up where needed."""

    def __init__(self, setting: Setting, ar: Arithmetic, target: float) -> None:
        self.setting, self.ar = setting._replace(alpha=ANY_ALPHA), ar
        self.systems = OnDemand(self._system, _DIGITS)
        floats = self.systems.floats
        if setting.penalty and floats.method == "quadrature":
            self._integrate()  # formulas that cancel would drag the other side into many digits
        elif not (setting.method or floats.method == "quadrature") and _has_many_terms(floats):
            self.systems.digits = None, _BY_QUADRATURE, *_DIGITS[1:]
        self.target = math.log(target) if target else -math.inf
        self.passage = Passage(self._at, self.target)
        search = Search(self.setting, ar)
        self.origin = search.origin
        self.spread = min(max(search.span - FLOAT_DEPTH, 0), _MAX_SPREAD)
        # The part of that which the scales themselves make. The rest leaves room for a power.
        self.scales = min(search.span * (1 - FLOAT_DEPTH / search.depth), _MAX_SPREAD)
        # Beyond α = 1e7, no ratio of the scales can raise an error this small to the target again.
        self.safe = self.target - _LARGE - (search.depth - FLOAT_DEPTH)
        below_target = self.target - _BEYOND if target else math.inf
        self.lowest = min(self.origin.log_q - 2 * FLOAT_DEPTH, below_target) - self.spread

    def _system(self, digits: int | None) -> System:
        if digits == _BY_QUADRATURE:
            return System(self.setting._replace(method="quadrature"), self.ar)
        return System(self.setting, self.ar.at(digits, f"1e-{digits // 2}") if digits else self.ar)

    def _integrate(self) -> None:
        """Go on by quadrature on both sides."""
        self.setting = self.setting._replace(method="quadrature")
        self.systems = OnDemand(self._system, _DIGITS)

    def _at(self, u: float, v: float, sign: bool = False) -> Node:
        """A node at the precision that its distance from the curve, or the `sign` of h, needs."""
        formulas = self.systems.floats.method == "formula"
        if node := self.systems.first(partial(self._node, u, v, sign)):
            return node
        if formulas and self.setting.method is None:  # they cancel on slivers; integrals do not
            self._integrate()
            return self._at(u, v, sign)
        raise AccuracyError("The equations lose their digits. Try parameters further from a limit.")

    def _node(self, u: float, v: float, sign: bool, system: System) -> Node | None:
        """The node for `_at` in one system, or None if that has too few digits."""
        formulas = self.systems.floats.method == "formula"
        try:
            _, _, h, alpha, q = node_at(system, *map(system.ar.kit.number, (u, v)))
        except (ZeroDivisionError, OverflowError, ValueError):
            return None
        off_curve = PLACE_ERROR * (abs(h.by_u) + abs(h.by_v)) + abs(h.value) / 100
        vague = sign and h.error < (_ZERO_BY_FORMULA if formulas else _ZERO_BY_QUADRATURE)
        placed = h.error < (abs(h.value) if sign else off_curve) / 4 or vague
        undecided = abs(q.value - self.target) < 10 * q.error > 100 * NOISE
        if undecided or not (placed and alpha.error < VALUE_ERROR and q.error < VALUE_ERROR):
            return None
        h = h._replace(value=0) if vague and abs(h.value) < h.error else h
        return Node(u, v, *(Quantity(*map(float, row)) for row in (h, alpha, q)))

    def _signed(self, u: float, v: float) -> Node:
        return self._at(u, v, sign=True)

    def _straight_up(self, start: tuple[float, float], top: float) -> Node | None:
        """The node at log α = `top` by whole Newton steps, which suit the nearly straight curve.

        It stops short of that where the error is already `safe`.
        """
        floats, (u, v), longest = self.systems.floats, map(math.log, start), _REACH * top
        cheap = OnDemand(self._system, self.systems.digits[:2])  # a step may land far off the curve
        for _ in range(_STRAIGHT_STEPS):
            if floats.method != "formula":
                node: Node | None = node_at(floats, u, v)
            else:
                node = cheap.first(partial(self._node, u, v, False))
            if node is None:
                return None
            h, alpha, q = node[2:]
            jacobian = h.by_u, h.by_v, alpha.by_u, alpha.by_v
            move = moves(jacobian, (h.value, alpha.value - top))
            spare = self.safe - q.moved(move).value
            if spare > 0 > (slope := q.along(moves(jacobian, (0, -1)))):
                aim = max(_LARGE, top + spare / slope)
                move = moves(jacobian, (h.value, alpha.value - aim))
            if not (size := math.hypot(*move)) < longest:
                return None
            u, v, longest = u + move[0], v + move[1], size
            if size < CLEAR:
                return self.passage.on_curve((u, v), 1)
        return None

    def _solution(self, setting: Setting) -> Node | None:
        """The node of one large α, or None if recovery is exact there."""
        with suppress(ZeroDivisionError, OverflowError, ValueError, AccuracyError):
            start = System(setting, self.ar).start()
            if node := self._straight_up(start, math.log(setting.alpha)):
                return node
        with suppress(ZeroDivisionError, OverflowError, ValueError):
            system = System(setting, self.ar)
            q_d, step, size = system.newton(*system.start(), _START_STEPS)
            if size < CLOSE and (node := self.passage.on_curve((math.log(q_d), math.log(step)), 1)):
                return node
        if (
            self.target > -math.inf
            and setting.method == "quadrature"
            and self.systems.floats.noise.law.atoms
        ):
            deep = self._deep()  # a search at this α would go beyond the range of floats
            beyond = deep.control.value > math.log(setting.alpha)
            if beyond and deep.h.value < 0 and deep.watched.value < self.target - _WELL:
                return None
        try:
            found = Search(setting, self.ar).run()
        except NoSolution as error:
            raise NoSolution(f"No alpha reaches the target. For large alpha: {error}") from None
        if found.recovered:
            return None
        if node := self.passage.on_curve(found.logs(), 1):
            return node
        raise AccuracyError("No solution was found at large alpha. Try milder parameters.")

    def _deep(self) -> Node:
        """The line of recovery at a large α. As q_d falls, the step falls no faster."""
        v = self.origin.log_step + self.lowest - self.origin.log_q - _BEYOND - self.spread
        return self._signed(self.lowest, v)

    def _top(self) -> Node | None:
        """The curve at an α beyond every scale, or None if recovery is exact there."""
        top = _LARGE + self.scales
        while node := self._solution(self.setting._replace(alpha=math.exp(top))):
            alpha, q = node.control, node.watched
            direction = node.tangent((alpha.by_u, alpha.by_v))
            slope = q.along(direction) / alpha.along(direction)
            excess = q.value - self.target if q.value > -math.inf else -math.inf
            # The slope dies at least as fast as the fourth root of 1/α, which bounds what is left.
            if excess + 4 * max(slope, 0) <= NOISE:
                break
            if self.target == -math.inf or 8 * abs(slope) < min(abs(excess), _FAINT_FALL):
                fate = f"tends to {math.exp(q.value):.6g}" if slope > -_NO_FALL else "is never 0"
                raise NoSolution(
                    f"No alpha reaches the target: as alpha grows the error {fate}. "
                    "Raise the target, or change the estimator."
                )
            if top >= _TOP:
                raise AccuracyError(f"alpha would be above {math.exp(top):.0e}. Raise the target.")
            top = min(_TOP, top + _WELL + min(_MAX_RISE, abs(excess) / max(abs(slope), CLEAR)))
        return node

    def run(self) -> End:
        """Lower α from beyond every scale until the error passes the target."""
        at: End | Node
        if node := self._top():
            at = self._on_curve(node, (-node.control.by_u, -node.control.by_v))
        else:
            at = self._deep()
        for _ in range(_MAX_PASSES):
            if isinstance(at, End):
                return at
            at = self._on_line(at)
        raise AccuracyError("Recovery comes and goes too often. Try milder parameters.")

    def _is_bottom(self, node: Node) -> bool:
        """Whether α is so small that nothing changes below it."""
        return node.control.value < _BOTTOM - self.spread / 2

    def _on_line(self, node: Node) -> End | Node:
        """Lower α along the line of recovery, and where that fails along the curve."""
        u, ahead = node.u, upwards(self._signed, node)
        while not self._is_bottom(node):
            far = node.v > self.origin.log_step + 2 * _BEYOND + self.spread
            if far and abs(node.control.by_v) < _FLAT:
                return End("line", node[:2], (0, 1))
            before, node = node, next(ahead)
            if node.h.value > 0:
                v = before.v
                if before.h.value < 0:
                    v = root_between(lambda v: self._signed(u, v).h.value, v, node.v, _LEVEL)
                edge = self._at(u, v)
                if self.target == -math.inf:
                    return End("edge", (u, v), edge.tangent((-1, 0)))
                return self._on_curve(edge, (1, 0))
        return End("nowhere")

    def _on_curve(self, start: Node, like: tuple[float, float]) -> End | Node:
        """Lower α along the curve, to an end or to a node on the line of recovery."""
        still = 0.0  # the distance over which α has not moved
        for node, direction, length in self.passage.along(Heading(start, start.tangent(like))):
            if self.passage.passed(node):
                return End("crossing", node[:2])
            if self._is_bottom(node):
                return End("nowhere")
            still = still + length if abs(node.control.along(direction)) < _LEVEL else 0
            if still > _BEYOND and direction[0] < -CLEAR and node.u < self.lowest:
                return self._signed(node.u, node.v + _INSIDE)
            rising = node.watched.along(direction) >= PLACE_ERROR
            if still > _STILL + self.spread and direction[0] > -CLEAR and not rising:
                return End("edge", node[:2], direction)
        raise AccuracyError("The error could not be followed in alpha. Try milder parameters.")


def _has_many_terms(system: System) -> bool:
    """Whether an integral in floats costs less than a sum of formulas at many digits."""
    if isinstance(system.signal, SpreadSide) and not system.signal.features.paired:
        return True
    sides = filter(None, (system.noise, system.signal))
    return any(c.sampled and c.blur > 0 for side in sides for c in side.law.components)

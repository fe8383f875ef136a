"""Whether a claim that holds at the sample points can fail anywhere else.

The claim is split into smooth cases. An equation between analytic functions that holds at an
ordinary point of a case holds on all of it, provided that no term was too small to be seen there.
For an inequality, each case is searched for a point at which it fails.
"""

import itertools
import math
import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from hdsym.checking import proof
from hdsym.checking.cases import Region, Splitter, Uncovered, factors, whole_region
from hdsym.checking.compare import Outcome, Result
from hdsym.checking.descent import Vector, clamped, scale
from hdsym.checking.linear import Condition
from hdsym.checking.periods import one_period
from hdsym.checking.points import Domain, Range, place
from hdsym.checking.search import Search, wide_wave
from hdsym.checking.switches import JUMPS, MANY_VALUED, analytic, switches
from hdsym.checking.totals import TOTALS, inner_switches
from hdsym.checking.trial import DENOMINATORS, Trial
from hdsym.symbolic.deadline import within
from hdsym.symbolic.enclosures import NoEnclosure, ball, rational, signs

MAX_POINTS = 5000  # of a domain of whole numbers that is tried point by point
CASE_SECONDS = 0.2  # for a proof of one case by algebra


class Coverage:
    """One covering. It raises `Refuted` where the claim fails, and keeps doubts where it may."""

    def __init__(self, trial: Trial) -> None:
        gap, relation = trial.gap, trial.test.relation
        self.gap, self.relation, self.domain, self.judge = gap, relation, trial.domain, trial.judge
        whole = any(symbol.is_integer for symbol in self.domain.ranges)
        # Otherwise what holds on both sides of a break holds on it, by continuity.
        self.splitter = Splitter(zeros=relation == ">" or gap.has(*JUMPS) or whole)
        self.proved, self.searched = False, ""
        self.doubts: list[str] = []

    def run(self) -> None:
        """Cover the domain, once. Sets `proved`, `doubts`, and `searched`, which says how."""
        if not (self.searched or self.doubts):
            self.proved = self.relation != "=="
            try:
                self.searched = self._cover()
            except NoEnclosure as cause:
                self.doubts.append(f"no search can cover it: {cause}")
            except (Uncovered, NotImplementedError) as cause:
                self.doubts.append(str(cause))
            self.proved &= self.splitter.exhaustive and not self.doubts

    def _cover(self) -> str:
        region = whole_region(self.domain, strict=self.relation == ">")
        gap = self.gap.xreplace(region.fixed)
        region = one_period(gap, region)
        if not (start := self.splitter.search(region)).points:
            raise Uncovered("the inside of the domain holds no point that could be found")
        region = replace(region, known=tuple(start.points))
        if all(s.is_integer for s in region.sides) and self._point_by_point(region):
            return "which cover every whole number of the domain"
        if self._between_steps(gap):
            return "and between the steps"
        count = 0
        for formula, part in self.splitter.cases(gap, region):
            count += 1
            (self._equation if self.relation == "==" else self._inequality)(formula, part)
        cases = f"each of its {count} smooth cases" if count > 1 else "its one smooth case"
        if self.relation == "==":
            return f"which lie in {cases}"
        work = f"{self.splitter.boxes} boxes and {self.splitter.descents} descents"
        return f"after a search of {cases} by {work}"

    def glance(self) -> None:
        """Try the narrow features of the whole gap, and a dip or two. This may only refute."""
        with suppress(NoEnclosure, Uncovered, NotImplementedError):
            region = whole_region(self.domain, strict=True)
            gap = self.gap.xreplace(region.fixed)
            if self.relation != "==":
                found = region.meeting(self._failure(gap)).search(1, thorough=False)
                for vector in found.points + ([found.touch] if found.touch else []):
                    self._tried(region, vector, *DENOMINATORS, None)
            elif region.sides:
                search = Search(region.symbols, region.box, [Condition(gap, ">")])
                for vector in search.features(region.search(2).points[:2]):
                    self._tried(region, vector)

    def _point_by_point(self, region: Region) -> bool:
        if not math.prod(high - low + 1 for low, high in region.box) <= MAX_POINTS:
            return False
        self.proved = False
        ranges = (range(rational(low), rational(high) + 1) for low, high in region.box)
        for values in itertools.product(*ranges):
            result = self.judge(region.exact([ball(sp.Integer(v)) for v in values]))
            if result and result.outcome not in (Outcome.HOLDS, Outcome.UNDEFINED):
                raise Uncovered(f"it cannot be settled{place(result.point)}")
        return True

    def _between_steps(self, gap: sp.Expr) -> bool:
        """Whether an inequality is proved with floor(u) as any number in (u − 1, u]."""
        shares = {node: sp.Dummy(real=True) for node in sp.ordered(gap.atoms(sp.floor, sp.ceiling))}
        if not shares or self.relation == "==":
            return False
        loose = gap.replace(
            lambda node: node in shares,
            lambda node: node.args[0] + shares[node] * (-1 if isinstance(node, sp.floor) else 1),
        )
        unit = Range(sp.S.Zero, sp.S.One, (True, False))
        wider = Domain(self.domain.ranges | dict.fromkeys(shares.values(), unit))
        region = whole_region(wider, strict=self.relation == ">")
        return region.meeting(self._failure(loose.xreplace(region.fixed))).search(1).empty

    def _failure(self, formula: sp.Expr) -> Condition:
        return Condition(-formula, ">=" if self.relation == ">" else ">")

    def _tried(self, region: Region, vector: Vector, *longest: int | None) -> list[Result]:
        points = {tuple(p.items()): p for p in (region.exact(vector, n) for n in longest or [None])}
        return list(filter(None, map(self.judge, points.values())))

    def _inequality(self, formula: sp.Expr, region: Region) -> None:
        if formula.has(sp.nan, sp.zoo):
            return self._undefined(region)
        if formula is sp.oo:
            return None
        for part in self._sheets(formula, region):  # where a root or a logarithm is not real
            self._all_real([r for v in part.known[:2] for r in self._tried(part, v)], part)
        strict = self.relation == ">"
        if within(CASE_SECONDS, lambda: proof.has_sign(formula, strict)):
            return None
        found = self.splitter.search(region.meeting(self._failure(formula)), 1)
        self.proved &= found.empty
        if found.empty:
            return None
        results = [
            r
            for v in found.points + found.lows
            for r in self._tried(region, v, *DENOMINATORS, None)
        ]
        results += [r for v in region.known for r in self._tried(region, v)]
        if found.points or found.touch:
            where = region.exact(found.touch or found.points[0], 10**12)
            self.doubts.append(f"it may fail just{place(where)}: leave that out")
        elif found.doubt:
            self.doubts.append(f"{found.doubt}: narrow the domain")
        elif not (region.known or found.lows):
            self.doubts.append(self._unvisited(region))
        elif unseen := _unseen(results):
            self.doubts.append(unseen)
        return None

    def _equation(self, formula: sp.Expr, region: Region) -> None:
        if formula.has(sp.nan, sp.zoo):
            return self._undefined(region)
        if within(CASE_SECONDS, lambda: proof.expands_to_zero(formula)):
            return None
        if strange := next(
            (f for f in sp.ordered(formula.atoms(sp.Function)) if not analytic(f)), None
        ):
            raise Uncovered(f"it is not known where {strange} is smooth")
        costly = formula.has(*TOTALS)
        for part in self._sheets(formula, region):
            results = [r for v in part.known[: 3 if costly else None] for r in self._tried(part, v)]
            if not costly:
                results += [
                    r for v in self._beside_cuts(formula, part) for r in self._tried(part, v)
                ]
            if _unseen(results) and not costly and part.sides:
                search = Search(part.symbols, part.box, [Condition(formula, ">")])
                for vector in search.features(list(part.known)):
                    results += [r for v in _around(vector, part) for r in self._tried(part, v)]
            self._all_real(results, part)
            if not results:
                self.doubts.append(self._unvisited(part))
            elif part.sides and (unseen := _unseen(results)):
                self.doubts.append(unseen)
        return None

    def _sheets(self, formula: sp.Expr, region: Region) -> list[Region]:
        """The region cut at the branch points of roots, logarithms and the like."""
        splitter, parts = Splitter(zeros=False), [region]
        for cut in self._cuts(formula, region):
            parts = [
                piece
                for part in parts
                for _, piece in splitter.by_sign(cut.xreplace(part.fixed), part)
                if piece.fixed == part.fixed
            ] or parts
        self.splitter.exhaustive &= splitter.exhaustive
        return parts

    def _cuts(self, formula: sp.Expr, region: Region) -> list[sp.Expr]:
        """What may change sign, or touch 0, at a branch point."""
        found = []
        for node in sp.postorder_traversal(formula):
            if isinstance(node, TOTALS):
                found += inner_switches(node, region.sides)
            root = node.is_Pow and not node.exp.is_Integer
            if root or isinstance(node, MANY_VALUED):
                found += switches(node)
        found = [s for s in found if s.free_symbols <= set(region.sides)]
        if any(s.has(sp.I) for s in found):
            raise Uncovered("a complex number may cross a branch cut: write it out as a + I*b")
        pieces = (f for s in found for side in factors(s) for f in side)
        return [f for f in dict.fromkeys(pieces) if 0 in signs(region.bounds(f))]

    def _beside_cuts(self, formula: sp.Expr, region: Region) -> Iterator[Vector]:
        """Points around the places where a root's argument touches 0 and keeps its sign."""
        for cut in self._cuts(formula, region):
            if wave := wide_wave(cut, region.symbols, [region.box]):
                self.doubts.append(f"{wave} turns too often under a root: narrow the domain")
            if not cut.is_polynomial() or (len(cut.free_symbols) > 1 and sp.total_degree(cut) > 1):
                found = Search(region.symbols, region.box, [Condition(cut, "==")]).run(1)
                for vector in found.points + found.lows * bool(found.touch):
                    yield from _around(vector, region)

    def _all_real(self, results: list[Result], region: Region) -> None:
        """Doubt a case in which no point holds. A thin one may be undefined, as a pole is."""
        outcomes = {result.outcome for result in results}
        if Outcome.COMPLEX in outcomes or (results and Outcome.HOLDS not in outcomes):
            if outcomes == {Outcome.UNDEFINED}:
                return self._undefined(region)
            trouble = (
                "a side is not real" if Outcome.COMPLEX in outcomes else "it cannot be settled"
            )
            self.doubts.append(f"{trouble}{place(results[0].point)}: narrow the domain")
        return None

    def _undefined(self, region: Region) -> None:
        level = any(condition.relation == "==" for condition in region.conditions)
        if not level and set(region.fixed) <= set(whole_region(self.domain, False).fixed):
            where = place(region.exact(region.known[0], 10**12)) if region.known else ""
            self.doubts.append(f"a side is undefined{where}: narrow the domain")

    @staticmethod
    def _unvisited(region: Region) -> str:
        last = region.conditions[-1] if region.conditions else Condition(sp.S.Zero, "==")
        return f"it may fail where {last.expr} {last.relation} 0, and no point there could be tried"


def _unseen(results: list[Result]) -> str | None:
    """A doubt about a part that was lost in rounding at every point."""
    lost = [result.hidden for result in results if result.outcome is Outcome.HOLDS]
    if lost and (always := set.intersection(*lost)):
        part = next(sp.ordered(always))
        return f"{part} is too flat or too small to be seen at any point that was tried"
    return None


def _around(vector: Vector, region: Region) -> Iterator[Vector]:
    """Ordinary points on both sides of a special one, at several distances."""
    rng = random.Random(0)
    for power, side in itertools.product((3, 12, 30, 60, 100), (1, -1)):
        rng.seed(power)
        steps = (0 if s.is_integer else side * rng.uniform(-1, 1) / 2**power for s in region.sides)
        moved = [v + max(scale(v), ball(sp.S.One)) * d for v, d in zip(vector, steps, strict=True)]
        moved = [
            v.mid().floor() if s.is_integer else v for s, v in zip(region.sides, moved, strict=True)
        ]
        yield clamped(moved, region.box)

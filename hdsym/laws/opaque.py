"""A density known only through its values in floats, as that of a scipy.stats law is.

Quadrature must be told of kinks, jumps, singular ends and heavy tails, so they are found
numerically. The density must then integrate to 1 at the promised accuracy, or it is refused.
"""

import math
import warnings
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
import sympy as sp

from hdsym.errors import AccuracyError, InvalidInput, NoClosedForm
from hdsym.laws.density import SCALE
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import exact
from hdsym.numeric.kits import FLOATS
from hdsym.numeric.quadrature import Mark, integrate
from hdsym.symbolic.pieces import Piece
from hdsym.symbolic.special import x

_DEGREE = 24
_MAX_PANELS = 400  # unresolved at one time
_SHARP = 1e-6  # a feature narrower than this share of the bulk is a break
_MASS_SLIP = 5e-13
_UNSETTLED = 1e-6  # two readings of an exponent that differ by more show no power law
_FINEST = 1e-12  # the rounding of logpdf blurs an exponent by less than this
_OCTAVES = 100  # of distance, over which a tail is read
_STEEPEST = 40  # the power that stands for an energy which grows faster than floats can follow
_MARGIN = 1.25  # on an exponent that was still changing where scipy's values ended
_REMEDY = "Type its density instead, as in hd.Distribution('exp(-x^4)')."


class OpaqueFamily:
    """One law with pdf, logpdf, support and a quantile function, in the place of a `Family`."""

    moment = fisher = expr = None
    typed = False

    def __init__(self, law: Any, name: str) -> None:
        self.law, self.name, self.cases = law, name, self

    @cached_property
    def density(self) -> "OpaqueDensity":
        return OpaqueDensity(self)

    def select(self, ar: Arithmetic, values: Sequence, numbers: Sequence) -> "OpaqueDensity":
        cause = f"scipy gives the density of {self.name} in floats only"
        if ar.symbolic:
            return self.density
        ar.single()
        if ar.kit.tiny:
            ar.memo["tried floats"] = True
            return self.density
        if ar.memo.get("tried floats"):
            raise AccuracyError(f"{cause}, and this answer needs more digits. {_REMEDY}")
        raise InvalidInput(f"{cause}, so leave out digits. Or: {_REMEDY}")


class OpaqueDensity:
    """The interface of `Density`, without the formulas."""

    parameters = ()
    scaled = smoothed = smoothed_slopes = placed = None
    oracle = SimpleNamespace(witness={})
    regular = False  # the score is too rough to be averaged

    def __init__(self, family: OpaqueFamily) -> None:
        self.family, self.law = family, family.law
        self.ends = tuple(map(float, self.law.support()))
        quantile = self.law.ppf if hasattr(self.law, "ppf") else self.law.icdf
        low, self.centre, high = map(float, quantile(np.array([0.25, 0.5, 0.75])))
        self.bulk = high - low
        if not 0 < self.bulk < math.inf:
            raise self._refusal("has no quartiles that floats can tell apart")
        self.size = self.centre**2 + self.bulk**2
        rough = _covering(self._resolved(list(self.ends)), [])
        breaks = {_simplest(at, width) for at, width in rough if width < _SHARP * self.bulk}
        self.edges = sorted({*self.ends, *(b for b in breaks if self._is_inner(b))})
        self._marks = self._features()
        self.analytic = self.edges == [-math.inf, math.inf]
        ar = Arithmetic(FLOATS)
        total, error = (
            v.item()
            for v in integrate(ar, lambda n: ([self._pdf(n.x)], 0), self._marks, *self.ends)
        )
        if not abs(total - 1) + error < _MASS_SLIP:
            raise self._refusal(f"integrates to {total!r} ± {error:.0e} in floats, not to 1")

    def piecewise(self, *_: Any) -> NoReturn:
        raise NoClosedForm(f"scipy gives no formula for the density of {self.family.name}.")

    def _refusal(self, fault: str) -> AccuracyError:
        return AccuracyError(f"scipy's density of {self.family.name} {fault}. {_REMEDY}")

    def _is_inner(self, at: float) -> bool:
        return min(at - self.ends[0], self.ends[1] - at) > _SHARP * self.bulk

    def _call(self, function: Any, u: Any) -> np.ndarray:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return np.reshape(function(np.ravel(u).astype(float)), np.shape(u))

    def _pdf(self, u: Any, pole: float = 0) -> np.ndarray:
        return np.nan_to_num(self._call(self.law.pdf, u), posinf=pole)

    def _resolved(self, edges: list[float]) -> np.ndarray:
        """Rows (lower, upper) of panels on each of which the density is a polynomial in floats."""
        # Panels end at odd places, so that no kink hides between two of them.
        reach = self.bulk * 0.9371 * 2.0 ** np.arange(40)
        cuts = np.append(self.centre + 1.013 * reach, self.centre - reach)
        cuts = np.unique([*edges, *cuts[(cuts > edges[0]) & (cuts < edges[-1])]])
        cuts = cuts[np.isfinite(cuts)]
        lower, upper, done = cuts[:-1], cuts[1:], []
        t = np.cos(np.linspace(math.pi, 0, _DEGREE + 1))
        highest = np.linalg.inv(np.polynomial.chebyshev.chebvander(t, _DEGREE))[-3:]
        while len(lower):
            if len(lower) > _MAX_PANELS:
                raise self._refusal("is too noisy or too ragged to give the promised accuracy")
            width, far = upper - lower, np.maximum(abs(lower), abs(upper))
            nudge = np.maximum(4e-16 * far, 1e-17 * width)[:, None]
            u = lower[:, None] + width[:, None] * (1 + t) / 2
            p = self._pdf(np.clip(u, lower[:, None] + nudge, upper[:, None] - nudge))
            error = abs(p @ highest.T).max(axis=1)
            noise = 1e-13 * p.max(axis=1) + 1e-15 * np.ptp(p, axis=1) * far / width
            good = (error <= noise + 1e-17 / (self.bulk + far)) | (error * width < 1e-20)
            good |= width < 1e-14 * far + 1e-290
            done.append(np.array([lower[good], upper[good]]).T)
            middle = (lower + 0.4871 * width)[~good]
            lower, upper = np.append(lower[~good], middle), np.append(middle, upper[~good])
        return np.concatenate(done)

    def _features(self) -> list[Mark]:
        panels, marks = self._resolved(self.edges), []
        for edge in filter(math.isfinite, self.edges):
            near = panels[abs(panels - edge).min(axis=1) <= _SHARP * self.bulk]
            width = float(np.ptp(near, axis=1).min())
            marks.append((edge, width if width < self.bulk / 20 else math.inf))
        marks = _covering(panels, marks)
        if not any(self.bulk / 20 < width < math.inf for _, width in marks):
            marks.append((self.centre, self.bulk / 2))
        return marks

    def evaluate(self, ar: Arithmetic, u: Any, numbers: Sequence, score: bool) -> tuple:
        """The density at an array of points, and its score if asked."""
        p = self._pdf(u, math.inf if score else 0)
        return (p, self._score(np.asarray(u, float), p)) if score else (p,)

    def _score(self, u: np.ndarray, p: np.ndarray) -> np.ndarray:
        """−(log p)′ by central differences, or nan where no two steps agree well enough."""
        own = np.min([abs(u - at) + min(w, self.bulk) for at, w in self._marks], axis=0)
        room = np.minimum(own, np.min([abs(u - edge) for edge in self.edges], axis=0))
        k = np.arange(1, 9)
        weights = [
            (-1) ** (j + 1) * math.comb(16, 8 + j) / math.comb(16, 8) / j for j in range(1, 9)
        ]
        estimates = []
        for share in (32, 64, 128, 256):
            step = 2 ** np.floor(np.log2(room / share))
            up, down = (
                self._call(self.law.logpdf, u[..., None] + s * step[..., None] * k) for s in (1, -1)
            )
            estimates.append((down - up) @ weights / step)
        changes = np.nan_to_num(abs(np.diff(estimates, axis=0)), nan=math.inf)
        score = np.choose(changes.argmin(axis=0), estimates[1:])
        felt = changes.min(axis=0) * (abs(score) + 1 / self.bulk) * p * room * self.bulk**2
        lost = ~np.isfinite(score) & ((p < 1e-40 / self.bulk) | (room == 0))
        return np.where(lost, 0, np.where(felt > 5e-12, math.nan, score))

    def energy(self, u: np.ndarray) -> list[np.ndarray]:
        """E and E′, and roughly E″, also where the density underflows."""
        step = 1e-4 * (self.bulk + abs(u - self.centre))
        near = np.array([u - step, u, u + step])
        level, down, up = (-self._call(self.law.logpdf, near + k * step / 100) for k in (0, -1, 1))
        fine, plain = self._score(near, 0 * near), (up - down) / (step / 50)
        # The wide stencil fails where the energy grows exponentially, and both where it overflows.
        scores = np.where(abs(fine - plain) > 1e-3 * abs(plain) + 1e-6 / step, plain, fine)
        lost = (
            ~(level + up + down < math.inf)
            & (near - step > self.ends[0])
            & (near + step < self.ends[1])
        )
        below, score, above = np.where(lost, np.copysign(math.inf, near - self.centre), scores)
        return [level[1], score, (above - below) / (2 * step)]

    def marks(self, ar: Arithmetic, numbers: Sequence) -> list[Mark]:
        return self._marks

    def support(self, ar: Arithmetic, numbers: Sequence) -> tuple:
        return self.ends

    def tail_index(self, values: tuple, side: int) -> float:
        """The power from which moments diverge on one side."""
        end = self.ends[side > 0]
        power = None if math.isfinite(end) else self._powers[end, side]
        return math.inf if power is None else -1 - power

    @cached_property
    def _powers(self) -> dict[tuple[float, int], float | None]:
        """For each upper (1) and lower (−1) end of a piece, the k in p ∼ distanceᵏ, if any."""
        powers = {}
        for a, b in pairwise(self.edges):
            for end, side in (a, -1), (b, 1):
                if math.isfinite(end):
                    gaps = (abs(end) * 1e-13 or 1e-40 * self.bulk) * 10.0 ** np.arange(3)
                    u = end - side * gaps
                    gaps = abs(u - end)
                else:
                    gaps = (self.bulk + abs(self.centre)) * 10.0 ** np.arange(20, 35, 5)
                    u = side * gaps
                with np.errstate(all="ignore"):
                    k = np.diff(self._call(self.law.logpdf, u)) / np.diff(np.log(gaps))
                    powers[end, side] = _settled(k)
        return powers

    @cached_property
    def outline(self) -> list[Piece]:
        """Stand-ins that go as the density does towards the ends of its pieces."""
        pieces = []
        for a, b in pairwise(self.edges):
            middle = (a + b) / 2 if b - a < math.inf else min(max(self.centre, a + 1), b - 1)
            if not self._pdf(middle) > 0:
                continue
            for end, side in (a, -1), (b, 1):
                power, origin = self._powers[end, side], middle - side if math.isinf(end) else end
                distance = side * (x - exact(origin)) * (1 if math.isinf(end) else -1)
                if power is None:
                    expr = sp.exp(-self._energy_above(end, side, distance))
                else:
                    expr = distance ** exact(power)
                lower, upper = (exact(e) * SCALE for e in sorted([middle, end]))
                pieces.append(Piece(lower, upper, expr.xreplace({x: x / SCALE})))
        return pieces

    def _energy_above(self, end: float, side: int, distance: sp.Expr) -> sp.Expr:
        """c·distanceᵏ, a little above −log p towards an end at which p falls below every power.

        An average that diverges under this lighter tail does so under the true one.
        """
        outwards = 1 if math.isinf(end) else -1
        gaps = self.bulk * 2.0 ** (outwards * np.arange(_OCTAVES))
        u = (self.centre if math.isinf(end) else end) + outwards * side * gaps
        energies = -self._call(self.law.logpdf, u)
        seen = (energies > 1) & (energies < math.inf)
        gaps, energies = gaps[seen][-3:], energies[seen][-3:]
        slopes = outwards * np.diff(np.log(energies)) / np.diff(np.log(gaps))
        if len(slopes) < 2 or not 0 < slopes.min() <= slopes.max() < _STEEPEST:
            return distance ** (outwards * _STEEPEST)
        k = outwards * (_settled(slopes) or math.ceil(10 * _MARGIN * slopes.max()) / 10)
        factor = energies[-1] * (1 + _UNSETTLED) / gaps[-1] ** k
        return exact(float(factor)) * distance ** exact(k)

    @cached_property
    def jumps(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """Where the density jumps, and by how much."""
        jumps = []
        for edge in filter(math.isfinite, self.edges):
            gap = max(abs(edge) * 1e-13, 1e-40 * self.bulk)
            below, above = (
                self._pdf(edge - side * gap) * (self._powers.get((edge, side)) == 0)
                for side in (1, -1)
            )
            if abs(above - below) > 1e-9 * (above + below):
                jumps.append((exact(edge), exact(float(above - below))))
        return jumps

    @cached_property
    def even(self) -> bool:
        u = self.bulk * np.geomspace(1e-3, 1e3, 200)
        return bool(np.allclose(self._pdf(u), self._pdf(-u), rtol=1e-15, atol=0))


def _settled(readings: np.ndarray) -> float | None:
    """An exponent, to the decimals in which two readings agree, or None if they hardly do."""
    slip = abs(readings[0] - readings[1])
    if not slip < _UNSETTLED:
        return None
    return round(float(readings[0]), max(6, int(-math.log10(max(20 * slip, _FINEST)))))


def _covering(panels: np.ndarray, marks: list[Mark]) -> list[Mark]:
    """Add marks, the narrowest first, until each panel is about as wide as a mark allows there."""
    for lower, upper in panels[np.argsort(np.ptp(panels, axis=1))].tolist():
        centre, width = (lower + upper) / 2, upper - lower
        if all(own + abs(centre - at) > 5 * width or own > width for at, own in marks):
            marks = [*marks, (centre, width / 2)]
    return marks


def _simplest(at: float, width: float) -> float:
    """The shortest decimal within a few widths."""
    candidates = (0.0, *(float(f"{at:.{n}e}") for n in range(17)))
    return next(c for c in candidates if abs(c - at) <= 4 * width)

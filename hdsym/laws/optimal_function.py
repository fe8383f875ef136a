"""The optimal loss or penalty of a law, (20), (28) and (29), as a convex function."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from hdsym.convex.catalogue import Absolute, Box, Quadratic
from hdsym.convex.curve import Curve
from hdsym.convex.function import Convex, ConvexFunction, substitute
from hdsym.errors import InvalidInput, NoClosedForm, NoSolution, NotConvex
from hdsym.laws.bound import BoundLaw, Samples
from hdsym.laws.denoiser import Denoiser
from hdsym.laws.density import SCALE
from hdsym.laws.projection import near_flats, rebound
from hdsym.laws.score import is_smooth, score_at
from hdsym.laws.shape import is_log_concave, scales
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import NON_NEGATIVE, Value, exact, read, show
from hdsym.numeric.kits import FLOATS
from hdsym.symbolic.special import x

_FAINT = 1e-20  # a smoothing that stands for 0, in units of the square of the law's finest scale
_SLOPE_DIGITS = 8  # of the functions that recover exactly, where a range of slopes does


class OptimalFunction(ConvexFunction):
    """The convex function whose proximal map at step q best estimates a law from u + √q z.

    Where `recovery` is not 0, q is 0, and the function is `recovery` times the limit of √q f.
    """

    def __init__(self, law: Any, q: Value, recovery: Value = 0) -> None:
        free = list(law._free)
        if isinstance(q, np.ndarray) and np.any(failed := np.isnan(q.astype(float))):
            free.append(q)  # the points of a sweep that have no solution
            read(q[~failed], "q", NON_NEGATIVE, [])
        elif q == q if np.ndim(q) == 0 and q is not sp.nan else np.ndim(q):
            q = read(q, "q", NON_NEGATIVE, free)
        recovery = read(recovery, "recovery", NON_NEGATIVE, free)
        vars(self).update(_given={"law": law, "q": q, "recovery": recovery}, _free=free)

    def bind(self, ar: Arithmetic) -> Curve:
        if ar.symbolic:
            raise NoClosedForm(
                f"{self} has no closed form. Give numbers, with digits=None or a count."
            )
        if self._free:
            ar.single()
        q, weight = ar.pick(self.q), ar.pick(self.recovery)
        if math.isnan(q):
            raise NoSolution("The problem had no solution here, so it has no optimal estimator.")
        if (plain := _linear(self.law, ar.pick, weight)) is not None:
            return plain.bind(ar)
        law = self.law.bind(Arithmetic(FLOATS, where=ar.where if self._free else None))
        if weight:
            return _recovering(law, float(weight)).bind(ar)
        if _is_point(law):
            return Box(*[ar.pick(law.components[0].part.location)] * 2).bind(ar)
        if q == 0 and not is_smooth(law):
            if is_log_concave(law) and len(self.law._parts) == 1:
                return self.law.energy.bind(ar)
            q = faint(law, max(float(ar.goal) ** 2 / 1e4, 1e-250))  # kinks move values by √q
        return Denoiser(ar, self, self.law, q)

    def subs(self, values: Mapping[Any, Value]) -> ConvexFunction:
        return type(self)(**{**self._given, "q": substitute(self.q, values)})

    def __repr__(self) -> str:
        limit = f", recovery={show(self.recovery)}" if np.any(self.recovery) else ""
        return f"OptimalFunction({self.law}, q={show(self.q)}{limit})"


class SmoothEnergy(ConvexFunction):
    """−log pdf of a smooth law whose density has no formula that is proved log-concave."""

    def __init__(self, law: Any) -> None:
        vars(self).update(_given={"law": law}, _free=law._free)
        if not law._free:
            self.bind(Arithmetic(FLOATS))

    def bind(self, ar: Arithmetic) -> Curve:
        if ar.symbolic:
            raise NoClosedForm(f"{self} has no closed form. Give numbers to get its values.")
        if self._free:
            ar.single()
        if not is_smooth(self.law.bind(ar.at(None))):
            raise InvalidInput(
                f"hdsym cannot establish that {self.law} is log-concave. Use .smoothed(q)."
            )
        curve = Denoiser(ar, self, self.law, 0)
        if len(curve.flats.level):
            place = min(curve.corners.u[:2], key=abs)
            raise NotConvex(f"Its slope falls near x = {float(place):.6g}.")
        if curve.projection and len(curve.projection.shallow):
            raise NotConvex(f"Its slope falls near x = {float(curve.projection.shallow[0]):.6g}.")
        if min(map(self.law.bind(ar.at(None)).tail_index, (-1, 1))) < math.inf:
            raise NotConvex("Its tail falls as a power of x.")
        return curve

    def __repr__(self) -> str:
        return f"{self.law}.energy"


def optimal_function(law: Any, q: Value, recovery: Value = 0) -> ConvexFunction:
    """The optimal function, as a plain one where it has a formula."""
    if (plain := _linear(law, lambda value: value, np.any(recovery))) is not None:
        return plain
    if np.ndim(recovery) == 0 and recovery and not law._free:
        return _recovering(law.bind(Arithmetic(FLOATS)), recovery)
    return OptimalFunction(law, q, recovery if np.any(recovery) else 0)


def is_gaussian(law: Any) -> bool:
    """Whether the law is written as one Gaussian or one point mass."""
    part, *others = law._parts
    return not (others or part.family or type(part.location) is Samples)


def _linear(law: Any, pick: Callable, recovery: Any) -> ConvexFunction | None:
    """The function of a law whose score is linear, at the points that `pick` selects."""
    if not is_gaussian(law):
        return None
    location, blurs = pick(law._parts[0].location), map(pick, law._parts[0].blurs)
    variance = sum(b if isinstance(b, np.ndarray) else exact(b) for b in blurs)
    if np.all(variance == 0):
        return Box(location, location)
    if recovery or np.any(variance == 0):
        return None
    if np.all(location == 0):
        return Quadratic(1 / variance)
    if isinstance(location, sp.Basic):
        return Convex((x - location) ** 2 / 2) * (1 / variance)
    return Convex("(x - m)^2/2").subs({"m": location}) * (1 / variance)


def faint(law: BoundLaw, share: float = _FAINT) -> float:
    """A q so small that a law in floats is as good as not smoothed."""
    return share * math.exp((scales(law) or (0,))[0])


def _is_point(law: BoundLaw) -> bool:
    return len(law.components) == len(law.atoms) == 1 and not law.atoms[0].sampled


def _recovering(law: BoundLaw, weight: float) -> ConvexFunction:
    """The limit of √q f: straight, but for kinks at atoms and walls at the ends of the support."""
    lower, upper = _support(law)
    places = {c.location: exact(law.ar.pick(c.part.location)) for c in law.atoms}
    walls = [Box(lower, upper)] if lower.is_finite or upper.is_finite else []
    if not places or lower == upper:
        return walls[0] if walls else Quadratic(0)
    q, atoms = faint(law), np.array(sorted(places))
    gap = 1e3 * math.sqrt(q)
    if gap < 1e-12 * abs(atoms).max():
        law = rebound(law, law.ar.at(int(math.log10(abs(atoms).max() / gap)) + 16, 1e-14))
    number = law.ar.kit.array.number
    q, flats = number(q), near_flats(law, number(q))
    beside = np.append(number(atoms[:1]) - gap, number(atoms) + gap)
    psi = score_at(law, q, beside).score
    if flats is not None:
        flat, which = flats.index(beside)
        psi = np.where(flat, flats.level[which], psi)
    slopes = [sp.Rational(f"{weight * float(s * q**0.5):.{_SLOPE_DIGITS}f}") for s in psi]
    at = [places[atom] for atom in atoms]
    if at[0] == lower:
        at, slopes = at[1:], slopes[1:]
    if at and at[-1] == upper:
        at, slopes = at[:-1], slopes[:-1]
    kinks = [(a, (s - r) / 2) for a, r, s in zip(at, slopes, slopes[1:], strict=False) if s > r]
    terms = [Absolute(float(w)) if a == 0 else float(w) * Convex(abs(x - a)) for a, w in kinks]
    if tilt := slopes[0] + sum(w for _, w in kinks):
        terms.append(Convex(tilt * x))
    return sum([*terms, *walls]) or Quadratic(0)


def _support(law: BoundLaw) -> tuple[sp.Expr, sp.Expr]:
    """The ends of the support, exactly."""
    if not any(map(math.isfinite, law.support())):
        return -sp.oo, sp.oo
    ends = []
    for c in law.components:
        location, scale, *values = (
            exact(law.ar.pick(v)) for v in (c.part.location, c.part.scale, *c.part.values)
        )
        if c.density is None:
            ends.append(location)
        else:
            table = dict(zip(c.density.parameters, values, strict=True))
            own = c.density.outline[0].lower, c.density.outline[-1].upper
            ends += [location + end.xreplace(table | {SCALE: scale}) for end in own]
    return min(ends), max(ends)

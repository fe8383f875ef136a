"""The averages of (17)-(18) and (30) as expressions: in Φ and φ, or else as single integrals."""

from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import sympy as sp

from hdsym.convex.maps import STEP, Segment
from hdsym.equations.notation import Notation, length, shortest, tidy
from hdsym.errors import NoClosedForm
from hdsym.laws.bound import BoundLaw, Component, Part
from hdsym.laws.density import SCALE
from hdsym.laws.expectation import second_moment
from hdsym.laws.information import information
from hdsym.laws.pointwise import smoothed_formulas
from hdsym.models.regression.sides import Names, Side, infinite
from hdsym.numeric.features import divergence
from hdsym.symbolic.nodes import Mass, plain, slope, stable_logs
from hdsym.symbolic.pieces import Piece
from hdsym.symbolic.special import Phi, x

_Y = sp.Dummy("y", real=True)


class _Outline(NamedTuple):
    """As much of a layout as the averages see, with a parameter for each end and coefficient."""

    segments: tuple[Segment, ...]
    parameters: tuple[sp.Symbol, ...]


@lru_cache(maxsize=64)
def _outline(count: int) -> _Outline:
    inner = sp.symbols(f"p:{4 * count - 1}", real=True)
    ends = -sp.oo, *inner[3 * count :], sp.oo
    return _Outline(
        tuple(Segment(*ends[i : i + 2], *inner[3 * i : 3 * i + 3]) for i in range(count)), inner
    )


class Channel:
    """One side's averages, written in the names of a notation."""

    def __init__(self, law: BoundLaw, q: sp.Symbol, notation: Notation) -> None:
        self.law, self.q, self.notation = law, q, notation
        self.ar: Any = law.ar
        if any(c.sampled for c in law.components):
            raise _no_equations("An average over samples has no formula.")

    def averages(self, curve: Any, names: Names, step: sp.Symbol) -> list[sp.Expr]:
        """The averages that `Side` names, for any function that has an expression."""
        if not hasattr(curve, "layout"):
            raise _no_equations(f"{curve.function} has no formula.")
        if not curve.quadratic:
            return self._over_estimate(curve, names, step)
        segments = curve.layout.segments
        if len(segments) == 1:
            with suppress(NoClosedForm):
                return list(
                    map(shortest, Side(self.law, curve, None).formulas(names, self.q, step))
                )
        else:
            curve = self._outlined(curve, step, "kept" in names)
        groups, integrals = defaultdict(list), []
        for c in self.law.components:
            side = Side(BoundLaw(self.ar, [c.part._replace(weights=())]), curve, None)
            if side.method == "formula":
                groups[c.weight, c.blur].append(side.formulas(names, self.q, step))
            else:
                self._require_finite(side, segments)
                integrals.append([c.weight * e for e in self._over_law(c, curve, names, step)])
        return [
            self._mixture({key: sum(row[i] for row in rows) for key, rows in groups.items()})
            + sum(row[i] for row in integrals)
            for i in range(len(names))
        ]

    def _outlined(self, curve: Any, step: sp.Symbol, by_kept: bool) -> Any:
        """The function, with names for the thresholds and the slopes of its proximal map."""
        table = dict(zip(curve.layout.parameters, curve.numbers, strict=True)) | {STEP: step}
        segments = [Segment(*(plain(e).xreplace(table) for e in s)) for s in curve.layout.segments]
        ends = []
        for segment in segments[:-1]:
            sign = (
                -1 if segment.upper.xreplace(self.ar.witness | {step: sp.S.One}).is_negative else 1
            )
            ends.append(sign * self.notation.name("theta", shortest(sign * segment.upper)))
        kept = [
            self.notation.name("kappa", shortest(s.kept))
            if by_kept
            else 1 - self.notation.name("eta", shortest(s.lost))
            for s in segments
        ]
        # The map is continuous, so one shift and the thresholds give the others.
        sums = [sum((kept[k] - kept[k + 1]) * ends[k] for k in range(i)) for i in range(len(kept))]
        anchor = min(
            range(len(kept)), key=lambda i: (segments[i].shift != 0, length(segments[i].shift))
        )
        offset = self.notation.name("c", shortest(segments[anchor].shift)) - sums[anchor]
        numbers = [
            e for k, total in zip(kept, sums, strict=True) for e in (k, 1 - k, total + offset)
        ]
        return SimpleNamespace(
            function=curve.function,
            quadratic=True,
            layout=_outline(len(kept)),
            numbers=numbers + ends,
        )

    def _tidy(self, expr: sp.Expr, blurs: set, masses: bool = False) -> sp.Expr:
        """With a name ω² for each total variance q + blur."""
        squares = {
            b: self.notation.name("omega", sp.sqrt(self.q + b), True) ** 2
            for b in sorted(blurs - {0}, key=str)
        }

        def short(c: sp.Expr) -> sp.Expr:
            others = (c.xreplace({self.q: square - b}) for b, square in squares.items())
            spelt = c.subs({square: self.q + b for b, square in squares.items()})
            return min(map(shortest, dict.fromkeys([c, *others, spelt])), key=length)

        return tidy(
            expr.xreplace({self.q + b: square for b, square in squares.items()}), short, masses
        )

    def _mixture(self, parts: dict[tuple, sp.Expr]) -> sp.Expr:
        """The weighted sum, part by part or joined, whichever is shorter."""
        total = sp.Add(*(weight * self._tidy(e, {blur}) for (weight, blur), e in parts.items()))
        if any(weight != 1 for weight, _ in parts):
            joined = sp.Add(*(weight * e for (weight, _), e in parts.items()))
            total = min(self._tidy(joined, {blur for _, blur in parts}), total, key=length)
        return self._with_tails(total)

    def _with_tails(self, expr: sp.Expr) -> sp.Expr:
        """With a name T for each product of an exponential and Φ."""
        table = {}
        for term in sorted(expr.atoms(sp.Mul), key=sp.default_sort_key):
            tail = [f for f in term.args if isinstance(f, sp.exp | Phi) and f.has(self.q)]
            if len(tail) == 2 and term.has(sp.exp):
                rest = (f for f in term.args if f not in tail)
                table[term] = sp.Mul(self.notation.name("T", sp.Mul(*tail)), *rest)
        return expr.xreplace(table)

    def _over_law(self, c: Component, curve: Any, names: Names, step: sp.Symbol) -> list[sp.Expr]:
        """The averages for a point mass, which have a closed form, integrated over the density."""
        u, density = self.notation.variable, c.density
        if density is None or density.scaled is None:
            raise NoClosedForm(
                "A scipy law has no formula here. Type its density in hd.Distribution."
            )
        atom = Side(BoundLaw(self.ar, [Part(c.location + _Y, c.part.blurs)]), curve, None)
        table = {x: u, SCALE: c.scale} | dict(zip(density.parameters, c.numbers, strict=True))
        pieces = [[plain(e).xreplace(table) for e in piece] for piece in density.scaled]
        inner = [self._tidy(e, {c.blur}, True) for e in atom.formulas(names, self.q, step)]
        return [
            sp.Add(*(sp.Integral(p * e.xreplace({_Y: u}), (u, a, b)) for a, b, p in pieces))
            for e in inner
        ]

    def _require_finite(self, side: Side, segments: list[Segment]) -> None:
        """Refuse a quadratic tail of the function under a tail that has no second moment."""
        c: Any = side.law.components[0]
        growing = [end for s in (segments[0], segments[-1]) if s.lost != 0 for end in s[:2]]
        if not growing:
            return
        with suppress(NoClosedForm):
            second_moment(side.law)  # notes the conditions under which it is finite
        table = {
            p: n.xreplace(self.ar.witness)
            for p, n in zip(c.density.parameters, c.numbers, strict=True)
        }
        for piece in c.density.pieces:
            lower, upper, p = (plain(e).xreplace(table) for e in piece)
            for tail in Piece(lower, sp.Min(upper, -1), p), Piece(sp.Max(lower, 1), upper, p):
                grows = any(end.is_infinite and end in growing for end in tail[:2])
                if grows and divergence(tail._replace(expr=x**2 * p)):
                    raise infinite(side.curve)

    def _over_estimate(self, curve: Any, names: Names, step: sp.Symbol) -> list[sp.Expr]:
        """Integrals over u = prox(y). The map has no formula, but its inverse u + λ f′(u) has."""
        u, density = self.notation.variable, self._smoothed()[0]
        table = dict(zip(curve.layout.parameters, curve.numbers, strict=True)) | {x: u}
        totals = dict.fromkeys(("lost", "rest", "power"), sp.S.Zero)

        def add(y: sp.Expr, ends: tuple, **integrands: sp.Expr) -> None:
            weight = self.notation.name("p", density.xreplace({_Y: self.notation.name("y", y)}))
            for name, integrand in integrands.items():
                totals[name] += sp.Integral(integrand * weight, (u, *ends)) if integrand != 0 else 0

        for piece in curve.layout.pieces:
            first = slope(stable_logs(piece.expr), x)
            lower, upper, first, second = (
                plain(e).xreplace(table) for e in (*piece[:2], first, slope(first, x))
            )
            pull, bend = step * first, step * second
            add(
                u + pull,
                (lower, upper),
                lost=bend,
                rest=pull**2 * (1 + bend),
                power=u**2 * (1 + bend),
            )
        for knot in curve.layout.knots:
            at, left, right = (plain(e).xreplace(table) for e in knot[:3])
            if left != right:
                ends = (s if s.is_infinite else at + step * s for s in (left, right))
                add(u, tuple(ends), lost=sp.S.One, rest=(u - at) ** 2, power=at**2)
        lost, rest = totals["lost"], totals["rest"]
        # Stein's lemma gives the cross term ⟨√q z R⟩ = q⟨R′⟩.
        totals |= {"kept": 1 - lost, "error": rest + self.q * (1 - 2 * lost)}
        return [totals[name] for name in names]

    def _smoothed(self, tails: bool = False) -> list[sp.Expr]:
        """The density of y and its derivative."""
        try:
            formulas = list(smoothed_formulas(self.law, _Y, self.q))
        except NoClosedForm:
            raise _no_equations("The smoothed density of this law has no closed form.") from None
        formulas = [e.replace(Mass, _by_tails) for e in formulas] if tails else formulas
        return [self._tidy(e, {c.blur for c in self.law.components}, True) for e in formulas]

    def information(self) -> tuple[sp.Expr, sp.Expr]:
        """J[u_q] and mmse(q), (7) and (9)."""
        with suppress(NoClosedForm):
            known = information(self.law, self.q)
            return known.fisher, known.mmse
        u = self.notation.variable
        density, derivative = (e.xreplace({_Y: u}) for e in self._smoothed(tails=True))
        density, derivative = self.notation.name("p", density), self.notation.name("g", derivative)
        fisher = sp.Integral(derivative**2 / density, (u, -sp.oo, sp.oo))
        return fisher, self.q - self.q**2 * fisher


def _by_tails(lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
    """Φ(upper) − Φ(lower) by lower tails for every y, so that it is safe to divide by."""
    rate, half = lower.diff(_Y), (upper - lower) / 2
    distance = abs(sp.expand(sp.cancel((lower + half) / rate)))
    distance *= -rate if rate.could_extract_minus_sign() else rate
    return Phi(half - distance) - Phi(-half - distance)


def _no_equations(cause: str) -> NoClosedForm:
    return NoClosedForm(
        f"{cause} So the equations cannot be written with single integrals. "
        "Call .solve(...) or .optimal() with numbers to get their solution."
    )

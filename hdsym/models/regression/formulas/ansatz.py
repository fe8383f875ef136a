"""The series of a solution that has no formula.

The numeric solver suggests the leading powers, the equations then fix every coefficient, and the
solver checks the result.
"""

import math
from contextlib import suppress
from typing import Any

import sympy as sp

from hdsym.convex.function import substitute
from hdsym.equations.notation import Notation, common_measure
from hdsym.errors import AccuracyError, NoClosedForm, NoSolution
from hdsym.laws.bound import BoundLaw
from hdsym.models.regression.formulas.closed_form import completed
from hdsym.models.regression.formulas.explicit import Channel
from hdsym.numeric.answer import derive
from hdsym.numeric.arithmetic import Formulas
from hdsym.symbolic.puiseux import Expander, Series
from hdsym.symbolic.special import Phi, phi

_NEAR, _NEARER = sp.Rational(1, 10**8), sp.Rational(1, 10**10)
_GRID = 6  # a leading power is a whole multiple of 1/_GRID


def assume(ar: Formulas, condition: Any) -> None:
    """Note a condition, unless it follows from 0 < Φ(−z) < 1/2 for positive z."""
    tails = {
        node: 1 / (2 + sp.Dummy(positive=True))
        for node in condition.atoms(Phi)
        if ar.implied(node.args[0] < 0)
    }
    if not (tails and ar.implied(sp.factor(condition.gts.xreplace(tails)) > 0)):
        ar.assume(condition)


class Ansatz:
    """Each unknown as tᵉ (c + a₁ t^step + …), with the coefficients found order by order."""

    def __init__(self, request: Any, ar: Formulas, path: Series) -> None:
        self.request, self.ar, self.path = request, ar, path
        self.unknowns = request.equations.unknowns
        self.residuals = [e.lhs - e.rhs for e in request.equations]
        near, self.nearest = self._numeric(_NEAR), self._numeric(_NEARER)
        self.powers, self.leading, self.estimates = [], [], {}
        for i, (a, b) in enumerate(zip(near, self.nearest, strict=True)):
            slope = (
                math.log(a / b) / math.log(_NEAR / _NEARER) * _GRID if min(a, b) > 0 else math.nan
            )
            if not abs(slope) < 100 or abs(slope - round(slope)) > 0.03:
                raise NoClosedForm(f"{self.unknowns[i]} does not go as a power.")
            c, degree = sp.Dummy("c", positive=True), 2 if i < len(near) / 2 else 1
            self.powers.append(sp.Rational(round(slope), _GRID))
            self.leading.append(c**degree)  # a variance is a square, so its root is plain
            estimate = (b / float(_NEARER ** self.powers[i])) ** (1 / degree)
            # Slightly off, or the leading terms of the equations might vanish there.
            self.estimates[c] = sp.Rational(estimate * (1 + 1e-5 * math.sqrt(2 + i)))
        self.values = self._first_coefficients()

    def _numeric(self, t: sp.Rational) -> list[float]:
        values = {s.name: value for s, value in self.ar.witness.items()}
        at = sp.Add(*(c * t**e for e, c in self.path.terms.items()))
        values[self.request.symbol.name] = at.xreplace(self.ar.witness)
        problem, loss, penalty = (substitute(part, values) for part in self.request.parts)
        try:
            solution = problem.solve(loss=loss, penalty=penalty)
        except (AccuracyError, NoSolution):
            raise NoClosedForm("The solver finds no solution very near that point.") from None
        return [getattr(solution, u.name.replace("hat", "")) for u in self.unknowns]

    def _expander(self, corrections: list[dict]) -> Expander:
        table = {self.request.symbol: self.path}
        for u, e, c, more in zip(
            self.unknowns, self.powers, self.leading, corrections, strict=True
        ):
            table[u] = Series({e: c} | {e + k: c * a for k, a in more.items()})
        generic = {
            a: sp.Rational(1, 3 + i) for i, more in enumerate(corrections) for a in more.values()
        }
        return Expander(table, self.ar.witness | self.estimates | generic, self.signs.append)

    def _first_coefficients(self) -> dict[sp.Symbol, sp.Expr]:
        self.signs: list = []
        self.bare = self._expander([{} for _ in self.unknowns])
        self.lowest, firsts = zip(*map(self.bare.first, self.residuals), strict=True)
        symbols = list(self.estimates)
        nodes = sp.Tuple(*firsts).atoms(Phi, phi, sp.exp)
        if any(node.has(*symbols) for node in nodes):
            raise NoClosedForm("Its limit solves a transcendental equation.")
        masks = {node: sp.Dummy() for node in nodes}
        polynomials = [sp.together(e.xreplace(masks)).as_numer_denom()[0] for e in firsts]
        with suppress(NotImplementedError):
            for root in sp.solve(polynomials, symbols, dict=True, simplify=False, check=False):
                root = {c: v.xreplace({d: n for n, d in masks.items()}) for c, v in root.items()}
                ratios = [
                    root.get(c, c).xreplace(self.ar.witness) / v for c, v in self.estimates.items()
                ]
                if all(r.is_number and r.is_finite and abs(complex(r) - 1) < 0.02 for r in ratios):
                    return {c: sp.factor(v) for c, v in root.items()}
        raise NoClosedForm("The leading terms of the equations do not determine it.")

    def fields(self) -> list[dict]:
        """The terms of each field of a solution."""
        order, formulas = self.request.order, self._formulas()
        depth = max(order - min(self.powers), sp.S.Half)
        while True:
            expander, corrections = self._corrected(depth)
            series = [expander.below(formula, order) for formula in formulas]
            series = [{e: c.xreplace(self.values) for e, c in terms.items()} for terms in series]
            # The last corrections are not solved for: a field that holds one needs more of them.
            if not any(
                c.has(*corrections) and self._holds(c, corrections)
                for s in series
                for c in s.values()
            ):
                break
            depth += sp.S.Half
        self._check()
        return [
            {e: c.xreplace(dict.fromkeys(corrections, sp.S.Zero)) for e, c in s.items()}
            for s in series
        ]

    def _holds(self, coefficient: sp.Expr, corrections: list) -> bool:
        zero = dict.fromkeys(corrections, sp.S.Zero)
        return any(self.bare.sign(coefficient.diff(a).xreplace(zero), False) for a in corrections)

    def _corrected(self, depth: Any) -> tuple[Expander, list]:
        """Solve for the corrections below a relative power, which the equations are linear in."""
        pairs = list(zip(self.residuals, self.lowest, strict=True))
        gaps = [e - low for r, low in pairs for e in self.bare.below(r, low + depth) if e > low]
        step = common_measure([*gaps, depth])
        ladder = [step * k for k in range(1, int(depth / step) + 1)]
        corrections = [{k: sp.Dummy("a") for k in ladder} for _ in self.unknowns]
        expander = self._expander(corrections)
        rows = [{e - low: c for e, c in expander.below(r, low + depth).items()} for r, low in pairs]
        self.found: list[dict] = [{sp.S.Zero: sp.S.One} for _ in self.unknowns]
        inverse = self._inverse([self.bare.first(r)[1] for r in self.residuals])
        for k in ladder[:-1]:
            zero = {more[k]: sp.S.Zero for more in corrections}
            left = sp.Matrix([row.get(k, sp.S.Zero).xreplace(self.values | zero) for row in rows])
            for more, found, value in zip(corrections, self.found, -inverse * left, strict=True):
                self.values[more[k]] = found[k] = sp.factor(value)
        self.depth = depth
        return expander, [more[depth] for more in corrections]

    def _inverse(self, firsts: list[sp.Expr]) -> sp.Matrix:
        """Of the leading terms' derivatives by the logarithms of the leading coefficients."""
        columns = zip(self.estimates, self.leading, strict=True)
        jacobian = sp.Matrix(
            [[f.diff(c) * lead / lead.diff(c) for f in firsts] for c, lead in columns]
        ).T
        jacobian = jacobian.xreplace(self.values).applyfunc(sp.factor)
        determinant = sp.factor(jacobian.det(method="berkowitz"))
        if not self.bare.sign(determinant, note=False):
            raise NoClosedForm("The leading terms of the equations do not determine it.")
        return (jacobian.adjugate() / determinant).applyfunc(sp.factor)

    def _formulas(self) -> list[sp.Expr]:
        """The fields in terms of the unknowns."""
        problem, loss, _ = self.request.parts
        free = problem._free + loss._free
        q_s, q_d, rho, sigma = (
            self.unknowns if len(self.unknowns) == 4 else [u for u in self.unknowns for _ in "sd"]
        )

        def fields(ar: Formulas) -> list:
            notation, noise = Notation(free), problem.noise.bind(ar)
            errors = Channel(noise, q_s, notation).averages(loss.bind(ar), ("error", "power"), rho)
            prior: BoundLaw | None = problem.signal and problem.signal.bind(ar)
            return completed(
                [q_s, q_d, rho, sigma, *map(notation.written_out, errors)], noise, prior
            )

        return next(derive(fields, free + list(self.request.equations.conditions)))[0]

    def _check(self) -> None:
        """Compare with the solver, and note the signs that the expansion relies on."""
        for e, lead, found, number in zip(
            self.powers, self.leading, self.found, self.nearest, strict=True
        ):
            total = lead.xreplace(self.values) * sum(
                a * _NEARER ** (e + k) for k, a in found.items()
            )
            value = total.xreplace(self.ar.witness).evalf(20)
            if not (
                value.is_Float and abs(value / number - 1) < 1e-9 + (1e5 * _NEARER) ** self.depth
            ):
                raise NoClosedForm("The solution does not follow the series that was tried.")
        steps = [
            c > 0 for c in (lead.xreplace(self.values) for lead in self.leading) if not c.has(phi)
        ]
        for condition in self.signs + steps:
            if condition.free_symbols:
                assume(self.ar, condition.xreplace(self.values))

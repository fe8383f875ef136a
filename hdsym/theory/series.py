"""Expansions of the solution of the mean-field equations in one parameter.

A solution that has a formula is expanded. For the others the numeric solver suggests the leading
powers, the equations then fix every coefficient, and the solver checks the result.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import sympy as sp

from hdsym.errors import AccuracyError, InvalidInput, NoClosedForm, NoSolution
from hdsym.laws.bound import BoundLaw
from hdsym.numeric.answer import derive
from hdsym.numeric.arithmetic import Formulas
from hdsym.numeric.inputs import EXTENDED, Range, exact, read
from hdsym.symbolic import calculus
from hdsym.symbolic.deadline import within
from hdsym.symbolic.puiseux import Expander, Series
from hdsym.symbolic.special import Phi, phi
from hdsym.theory.closed_form import completed, optimal_in_symbols
from hdsym.theory.display import wrapped
from hdsym.theory.equations import Equations, conditions_of
from hdsym.theory.explicit import Channel
from hdsym.theory.formula_solution import FormulaSolution, put, rebuilt
from hdsym.theory.notation import Notation, shortest

MAX_ORDER = 12
SECONDS = 60
_ORDERS = Range(-MAX_ORDER, MAX_ORDER, (-MAX_ORDER, MAX_ORDER), f"between ±{MAX_ORDER}")
_NEAR, _NEARER = sp.Rational(1, 10**8), sp.Rational(1, 10**10)
_GRID = 6  # a leading power is a whole multiple of 1/_GRID


class SeriesSolution(FormulaSolution):
    """A solution whose fields are expansions. Each is right up to the `remainder`."""

    symbol: sp.Symbol
    point: sp.Expr
    order: sp.Rational
    small: sp.Expr

    @property
    def remainder(self) -> sp.Expr:
        """The first power that is left out."""
        return self.small**self.order

    def _kept(self, values: Mapping[str, sp.Expr]) -> dict[str, Any]:
        kept = {name: getattr(self, name) for name in ("method", "optimal", "symbol", "order")}
        return kept | {"point": put(self.point, values), "small": put(self.small, values)}

    def _outside(self, condition: sp.Rel, problem: Any, loss: Any, penalty: Any) -> Any:
        raise NoSolution(
            f"The condition {condition} of this expansion fails. Give the problem these values "
            "first, and then expand its equations."
        )

    def _fields(self) -> dict[str, list[sp.Expr]]:
        base, direction = self.small.as_base_exp()
        return {
            name: [
                *sorted(
                    sp.Add.make_args(value),
                    key=lambda t: direction * t.as_powers_dict().get(base, 0),
                ),
                sp.Function("O")(self.remainder),
            ]
            for name, (value,) in super()._fields().items()
        }

    def __repr__(self) -> str:
        rows = (
            wrapped(f"  {name:<12} = {' + '.join(map(str, terms))}".replace("+ -", "- "))
            for name, terms in self._fields().items()
        )
        return "\n".join([f"Series as {self.symbol} -> {self.point}:", *rows]) + self._provided()


def expand_solution(equations: Equations, symbol: Any, point: Any, order: Any) -> SeriesSolution:
    """What `Equations.series` gives."""
    given = [
        i for o in (equations.problem, equations.loss, equations.penalty) if o for i in o._free
    ]
    names = Formulas(given).names
    own = {s.name: names.get(s, s) for item in given for s in item.free_symbols}
    if not isinstance(symbol, str | sp.Symbol) or str(symbol) not in own:
        raise InvalidInput(
            f"{symbol} is not a parameter of these equations. "
            + (f"Expand in one of {', '.join(sorted(own))}." if own else "Make one a sympy symbol.")
        )
    symbol = own.pop(str(symbol))
    point, order = read(point, "point", EXTENDED, []), read(order, "order", _ORDERS, [])
    if hasattr(point, "shape") or hasattr(order, "shape") or not exact(order).is_Rational:
        raise InvalidInput("A series takes one point, and an order that is a rational number.")
    point = put(exact(point), own)
    if not point.free_symbols <= set(own.values()):
        raise InvalidInput(f"The point {point} may hold no symbols but the other parameters.")
    problem = _Problem(equations, symbol, point, exact(order), list(own.values()))
    try:
        solution = within(SECONDS, problem.solved)
        if solution is None:
            raise NoClosedForm(
                f"None was found in {SECONDS} s. Try a lower order, or fewer symbols."
            )
    except NoClosedForm as error:
        raise NoClosedForm(
            f"The solution has no power series in closed form as {symbol} -> {point}. {error} "
            "Call .solve(...) with numbers near that point."
        ) from None
    return solution


class _Problem:
    """One request for a series."""

    def __init__(
        self, equations: Equations, symbol: sp.Symbol, point: sp.Expr, order: Any, others: list
    ) -> None:
        self.equations, self.symbol, self.point, self.order = equations, symbol, point, order
        self.free = others + [c for c in equations.conditions if not c.has(symbol)]
        self.parts = equations.problem, equations.loss, equations.penalty
        self.formulas: Any = None

    def solved(self) -> SeriesSolution:
        problem, loss, penalty = self.parts
        if any(equation.has(sp.Integral) for equation in self.equations):
            raise NoClosedForm("The equations hold integrals that have no formula.")
        with suppress(NoClosedForm):
            self.formulas = (
                problem.solve(loss=loss, penalty=penalty) if loss else optimal_in_symbols(problem)
            )
            loss, penalty = self.formulas.loss, self.formulas.penalty
        regimes = [(result, conditions_of(ar)) for result, ar in derive(self._regime, self.free)]
        small = regimes[0][0][1]
        shared = [c for c in regimes[0][1] if all(c in conditions for _, conditions in regimes)]
        shared = list(dict.fromkeys([*self.equations.conditions, *shared]))
        cases = [sp.And(*(c for c in conditions if c not in shared)) for _, conditions in regimes]
        columns = zip(*(fields for (fields, _), _ in regimes), strict=True)
        values = [
            column[0] if len(set(column)) == 1 else sp.Piecewise(*zip(column, cases, strict=True))
            for column in columns
        ]
        return SeriesSolution(
            values,
            [c for c in (*shared, sp.Or(*cases)) if c is not sp.true],
            problem,
            loss,
            penalty,
            method="series",
            optimal=self.equations.loss is None,
            symbol=self.symbol,
            point=self.point,
            order=self.order,
            small=small,
        )

    def _regime(self, ar: Formulas) -> tuple[list[sp.Expr], sp.Expr]:
        """The expansions for parameters like the witness, and the small quantity in them."""
        path, small = self._approach(ar)
        if self.formulas:
            expander = Expander({self.symbol: path}, ar.witness, lambda c: _assume(ar, c))
            fields = [v for v in self.formulas.to_dict().values() if v is not None]
            series = [expander.below(field, self.order) for field in fields]
        else:
            series = _Ansatz(self, ar, path).fields()
        base, direction = small.as_base_exp()
        return [
            sp.Add(*(_short(c, ar.witness, base ** (direction * e)) for e, c in terms.items()))
            for terms in series
        ], small

    def _approach(self, ar: Formulas) -> tuple[Series, sp.Expr]:
        """The parameter as a series in t: from above, unless only the other side is allowed."""
        symbol, point = self.symbol, self.point
        conditions = [c for c in (self.formulas or self.equations).conditions if c.has(symbol)]
        for side in [sp.sign(point)] if point.is_infinite else [sp.S.One, sp.S.NegativeOne]:
            if point.is_infinite:
                path, small = Series({sp.S.NegativeOne: side}), sp.Pow(side * symbol, -1)
            else:
                path = Series(
                    {e: c for e, c in {sp.S.Zero: point, sp.S.One: side}.items() if c != 0}
                )
                small = side * (symbol - point)
            expander = Expander({symbol: path}, ar.witness, lambda c: _assume(ar, c))
            gaps = [c.gts - c.lts for c in conditions if not c.is_Equality]
            gaps += [s for s in (symbol, -symbol) if s.is_nonnegative]
            if all(expander.sign(expander.first(gap)[1]) > 0 for gap in gaps):
                return path, small
        raise NoSolution(
            f"There is no solution as {symbol} -> {point}: it needs "
            f"{', '.join(map(str, conditions or ['the sign that the symbol has']))}. Expand at another point."
        )


def _assume(ar: Formulas, condition: Any) -> None:
    """Note a condition, unless it follows from 0 < Φ(−z) < 1/2 for positive z."""
    tails = {
        node: 1 / (2 + sp.Dummy(positive=True))
        for node in condition.atoms(Phi)
        if ar.implied(node.args[0] < 0)
    }
    if not (tails and ar.implied(sp.factor(condition.gts.xreplace(tails)) > 0)):
        ar.assume(condition)


def _short(coefficient: sp.Expr, witness: dict, power: sp.Expr) -> sp.Expr:
    """A term as a product, with each sum in it turned so that it is positive."""
    factors = []
    for base, exponent in (f.as_base_exp() for f in sp.Mul.make_args(sp.factor(coefficient))):
        if base.is_Add and exponent.is_Integer and base.xreplace(witness).is_negative:
            base, factors = -base, [*factors, sp.S.NegativeOne**exponent]
        factors.append((calculus.collect(base, shortest) if base.is_Add else base) ** exponent)
    return sp.Mul(*factors, power)


class _Ansatz:
    """Each unknown as tᵉ (c + a₁ t^step + …), with the coefficients found order by order."""

    def __init__(self, request: _Problem, ar: Formulas, path: Series) -> None:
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
            self.estimates[c] = sp.Rational(estimate)
        self.values = self._first_coefficients()

    def _numeric(self, t: sp.Rational) -> list[float]:
        values = {s.name: value for s, value in self.ar.witness.items()}
        at = sp.Add(*(c * t**e for e, c in self.path.terms.items()))
        values[self.request.symbol.name] = at.xreplace(self.ar.witness)
        problem, loss, penalty = (rebuilt(part, values) for part in self.request.parts)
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
        step = sp.gcd([*gaps, depth])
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
                _assume(self.ar, condition.xreplace(self.values))

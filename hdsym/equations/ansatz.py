"""The series of a solution that has no formula.

The numeric solver suggests the leading powers, the equations then fix every coefficient, and the
solver checks the result.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import sympy as sp

from hdsym.averages.examples import value_at
from hdsym.averages.matched import AverageExpander
from hdsym.averages.remainder import Ladder
from hdsym.equations.leading import UNDETERMINED, factored, first_coefficients
from hdsym.equations.notation import common_measure
from hdsym.equations.root_node import Naming
from hdsym.errors import AccuracyError, NoClosedForm, NoSolution
from hdsym.symbolic.powers import Series

NEAR, NEARER = sp.Rational(1, 10**8), sp.Rational(1, 10**10)  # the t at which powers are read
_GRID = 6  # a leading power is a whole multiple of 1/_GRID
_OFF_GRID = 0.03  # of that step: how far the next term may pull a power that is read
_PLAIN = 12  # the largest denominator of a limit that is recognised
_DIGITS = 36  # which show how an unknown nears such a limit
_ZERO = sp.S.Zero

# The unknowns at some t, to some digits. The third argument may be a guess.
Solver = Callable[[sp.Rational, int | None, Sequence | None], Sequence]


class Start(NamedTuple):
    """How an unknown starts: limit + size·t^power. A size of 0 means that it is the limit."""

    limit: sp.Expr
    power: sp.Rational
    size: float


def _start(name: Any, near: Any, nearer: Any, limit: sp.Expr = _ZERO) -> Start:
    a, b = float(near - limit), float(nearer - limit)
    if a == b == 0:
        return Start(limit, _ZERO, 0)
    slope = math.log(a / b) / math.log(NEAR / NEARER) * _GRID if b and a / b > 0 else math.nan
    if not abs(slope) < 100 or abs(slope - round(slope)) > _OFF_GRID:
        raise NoClosedForm(f"{name} does not go as a power.")
    power = sp.Rational(round(slope), _GRID)
    return Start(limit, power, b / float(NEARER**power))


def ansatz_for(
    residuals: list[sp.Expr], unknowns: Sequence, table: dict, witness: dict, solver: Solver
) -> "Ansatz":
    """The ansatz that the solver suggests. `table` has the series of the parameter.

    Where the leading terms fail, as at a fold or where 1 − q stands beside a large factor, each
    unknown that tends to a plain fraction is measured from there.
    """
    rows = zip(unknowns, solver(NEAR, None, None), solver(NEARER, None, None), strict=True)
    starts = [_start(*row) for row in rows]
    try:
        return Ansatz(residuals, dict(zip(unknowns, starts, strict=True)), table, witness, solver)
    except NoClosedForm:
        shifted = list(starts)
        for i, (_, power, size) in enumerate(starts):
            limit = sp.Rational(size).limit_denominator(_PLAIN)
            if power == 0 and limit != 0:
                with suppress(NoClosedForm):
                    pair = (solver(t, _DIGITS, None)[i] for t in (NEAR, NEARER))
                    start = _start(unknowns[i], *pair, limit=limit)  # type: ignore[misc]
                    shifted[i] = start if start.power > 0 else starts[i]
        if shifted == starts:
            raise
    return Ansatz(residuals, dict(zip(unknowns, shifted, strict=True)), table, witness, solver)


class Ansatz:
    """Each unknown as limit + c tᵉ (1 + a₁ t^step + …), with coefficients found order by order.

    `signs` collects the conditions on the other symbols that the result relies on.
    """

    def __init__(
        self, residuals: list, starts: dict, table: dict, witness: dict, solver: Solver
    ) -> None:
        self.witness, self.solver, self.all_unknowns = witness, solver, list(starts)
        self.log = sp.Dummy("L", positive=True)
        self.noted: list[Any] = []
        self.table = table | {u: Series({_ZERO: s.limit}) for u, s in starts.items() if not s.size}
        self.starts = {u: start for u, start in starts.items() if start.size}
        taken = {s.name for s in sp.Tuple(*residuals, *witness).atoms(sp.Symbol)}
        names = (f"c{n or ''}" for n in range(len(taken) + len(starts) + 1))
        free = (sp.Symbol(name, positive=True) for name in names if name not in taken)
        self.symbols = dict(zip(self.starts, free, strict=False))
        firsts = self._firsts(residuals, dict.fromkeys(self.starts, 1))
        # An unknown under a root, such as a variance, starts with a power, whose root is plain.
        powers = sp.Tuple(*(first for _, first in firsts.values())).atoms(sp.Pow)
        degrees = {
            u: math.lcm(*(p.exp.q for p in powers if p.base == c and p.exp.is_Rational))
            for u, c in self.symbols.items()
        }
        if any(degree > 1 for degree in degrees.values()):
            firsts = self._firsts(residuals, degrees)
        if len(firsts) != len(self.starts) or any(c.has(self.log) for _, c in firsts.values()):
            raise NoClosedForm(UNDETERMINED)
        self.lowest = {residual: low for residual, (low, _) in firsts.items()}
        leading = [first for _, first in firsts.values()]
        self.values, branch = first_coefficients(leading, self.estimates, witness)
        # A root stays a symbol until the end, and formulas in it are too long to factor.
        self.naming = Naming(branch, witness) if branch else None
        self.tidy = self.naming or factored
        self.values = {c: self.tidy(value) for c, value in self.values.items()}
        numbers = self.naming.values if self.naming else witness
        self.at_root = AverageExpander({}, numbers, lambda _: None)
        self.at_root.log = self.log
        self.inverse = self._inverse(leading)

    def _firsts(self, residuals: list, degrees: dict) -> dict[sp.Expr, tuple]:
        """The leading power and coefficient of each residual that does not vanish."""
        self.leading, self.estimates = {}, {}
        for i, (u, c) in enumerate(self.symbols.items()):
            size = self.starts[u].size
            self.leading[u] = (1 if size > 0 else -1) * c ** degrees[u]
            # Slightly off, or the leading terms of the equations might vanish there.
            off = 1 + 1e-5 * math.sqrt(2 + i)
            self.estimates[c] = sp.Rational(abs(size) ** (1 / degrees[u]) * off)
        self.noted.clear()
        self.bare = self._expander({u: {} for u in self.starts})
        firsts = {residual: self.bare.first(residual) for residual in residuals}
        return {residual: pair for residual, pair in firsts.items() if pair[1] != 0}

    def _expander(self, corrections: dict) -> AverageExpander:
        table = dict(self.table)
        generic: dict[sp.Symbol, sp.Expr] = {}
        for i, (u, more) in enumerate(corrections.items()):
            (limit, e, _), c = self.starts[u], self.leading[u]
            terms = {e: c} | {e + k: c * a for k, a in more.items()}
            table[u] = Series(({_ZERO: limit} if limit else {}) | terms)
            generic |= dict.fromkeys(more.values(), sp.Rational(1, 3 + i))
        expander = AverageExpander(
            table, self.witness | self.estimates | generic, self.noted.append
        )
        expander.log = self.log
        return expander

    def _inverse(self, firsts: list[sp.Expr]) -> sp.Matrix:
        """Of the leading terms' derivatives by the logarithms of the leading coefficients."""
        columns = [(c, self.leading[u]) for u, c in self.symbols.items()]
        entries = [f.diff(c) * lead / lead.diff(c) for f in firsts for c, lead in columns]
        entries = [self.tidy(self._known(entry)) for entry in entries]
        names = {entry: sp.Dummy() for entry in entries if not entry.is_Number}
        jacobian = sp.Matrix(len(firsts), len(firsts), [names.get(e, e) for e in entries])
        table = {name: entry for entry, name in names.items()}  # sympy would multiply them out
        determinant = self.tidy(jacobian.det(method="berkowitz").xreplace(table))
        if not self.at_root.sign(determinant, note=False):
            raise NoClosedForm(UNDETERMINED)
        adjugate = jacobian.adjugate() if firsts else jacobian
        return adjugate.applyfunc(lambda entry: self.tidy(entry.xreplace(table) / determinant))

    def _known(self, expr: Any) -> Any:
        return expr.xreplace(self.values)

    def expanded(self, formulas: list[sp.Expr], order: sp.Rational) -> list[dict]:
        """The terms below `order` of some formulas in the unknowns."""
        depth = max([order - start.power for start in self.starts.values()] + [sp.S.Half])
        while True:
            expander, last = self._corrected(depth)
            found = [expander.below(formula, order) for formula in formulas]
            found = [{e: self._known(c) for e, c in terms.items()} for terms in found]
            # The last corrections are not solved for: a formula that holds one needs more of them.
            zero = dict.fromkeys(last, _ZERO)
            slopes = (
                c.diff(a) for terms in found for c in terms.values() for a in last if c.has(a)
            )
            if not any(
                self.at_root.sign(self.tidy(slope.xreplace(zero)), False) for slope in slopes
            ):
                break
            depth += sp.S.Half
        self._check(depth)
        short = self.naming or (lambda c: c)
        found = [{e: short(c.xreplace(zero)) for e, c in terms.items()} for terms in found]
        self.roots = self.naming.nodes() if self.naming else {}
        return [{e: c.xreplace(self.roots) for e, c in terms.items()} for terms in found]

    def _corrected(self, depth: Any) -> tuple[AverageExpander, list]:
        """Solve for the corrections below a relative power, which the equations are linear in."""
        pairs = self.lowest.items()
        gaps = [e - low for r, low in pairs for e in self.bare.below(r, low + depth) if e > low]
        step = common_measure([*gaps, depth])
        ladder = [step * k for k in range(1, int(depth / step) + 1)]
        corrections = {u: {k: sp.Dummy("a", real=True) for k in ladder} for u in self.starts}
        expander = self._expander(corrections)
        rows = [{e - low: c for e, c in expander.below(r, low + depth).items()} for r, low in pairs]
        self.found: dict = {u: {_ZERO: sp.S.One} for u in self.starts}
        for k in ladder[:-1] if rows else ():
            zero = {more[k]: _ZERO for more in corrections.values()}
            left = sp.Matrix([row.get(k, _ZERO).xreplace(self.values | zero) for row in rows])
            left = left.applyfunc(self.naming) if self.naming else left
            for u, value in zip(corrections, -self.inverse * left, strict=True):
                self.values[corrections[u][k]] = self.found[u][k] = self.tidy(value)
        return expander, [more[depth] for more in corrections.values()]

    def _check(self, depth: sp.Rational) -> None:
        """Each unknown must differ from the solver's by what falls as the next power does."""
        series = {}
        for u, (limit, e, _) in self.starts.items():
            terms = {e + k: self._known(self.leading[u]) * a for k, a in self.found[u].items()}
            series[u] = Series(({_ZERO: limit} if limit else {}) | terms, e + depth)

        def solved(t: sp.Rational, digits: int | None) -> Sequence:
            at = self.at_root.witness | {self.log: -sp.log(t)}
            totals = (
                sp.Add(*(c * t**e for e, c in (series.get(u) or self.table[u]).terms.items()))
                for u in self.all_unknowns
            )
            return self.solver(t, digits, [value_at(total, at) for total in totals])

        for u, found in series.items():
            index = self.all_unknowns.index(u)
            ladder = Ladder(lambda t, digits, i=index: solved(t, digits)[i], found, self.at_root)  # type: ignore[misc]
            with suppress(
                NoSolution, AccuracyError
            ):  # the branch may not reach as far as floats need
                if ladder.holds_in_floats():
                    continue
            if not ladder.holds_in_digits():
                raise NoClosedForm("The solution does not follow the series that was tried.")

    @property
    def signs(self) -> list[Any]:
        noted = [c.gts - c.lts for c in self.noted if isinstance(c, sp.Rel)]
        gaps = dict.fromkeys([*noted, *self.symbols.values()])
        known = (self._known(gap).xreplace(self.roots) for gap in gaps)
        return [g > 0 for g in known if g.free_symbols and g.free_symbols <= self.witness.keys()]

"""The spiked model as a `Potential`, whose solutions come from the curve of `curve.py`."""

from functools import cached_property, lru_cache
from typing import Any

import sympy as sp

from hdsym.averages.closed import closed
from hdsym.averages.measure import Measure
from hdsym.averages.node import Average
from hdsym.convex.function import substitute
from hdsym.equations.equations import Equations
from hdsym.equations.notation import Notation
from hdsym.equations.own_solver import Known, OwnSolver, Values
from hdsym.equations.potential import Potential
from hdsym.errors import NoClosedForm
from hdsym.laws.law import Law
from hdsym.models.channel.statement import channel_averages, cumulant_averages, is_elementary
from hdsym.models.spiked import statement
from hdsym.models.spiked.curve import SEARCHED, Spike, potential
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS
from hdsym.symbolic.special import x


class SpikedPotential(Potential):
    """The potential of a spiked Wigner model, in the unknown `m` and the parameter `snr`.

    A name that a symbol of the law has taken gets a hat, as in mhat.

    Attributes
    ----------
    law : Law
        That of the spike's entries.

    Examples
    --------
    >>> equations = hd.SpikedWigner(hd.Rademacher()).equations()
    >>> [(round(s.m, 6), s.stable) for s in equations.solutions({"snr": 3})]
    [(0.0, False), (0.830232, True)]
    """

    law: Law
    prefer = "max"

    def __init__(self, law: Law, snr: sp.Expr | None = None) -> None:
        m = Notation([*law._free, snr]).symbol("m", nonnegative=True)
        strength = Notation(law._free).symbol("snr", nonnegative=True) if snr is None else snr
        channel = channel_averages(law, strength * m)
        expression = statement.potential(channel.free_energy, m, strength)
        vars(self).update(expression=expression, _strength=strength)
        stationary = sp.Eq(m, statement.update(channel.overlap), evaluate=False)
        power = closed(Average(x**2, {x: law})) if is_elementary(law) else sp.oo  # bounds m
        Equations.__init__(self, [stationary], {m: (0, power)}, [strength >= 0])
        vars(self).update(
            equations=self.equations, conditions=self.conditions, _given={"law": law, "snr": snr}
        )

    @cached_property
    def _in_cumulants(self) -> dict[sp.Expr, sp.Expr]:
        """The averages of a mixture in forms whose exponentials do not overflow."""
        if not is_elementary(self.law):
            return {}
        snr = self._strength * self.unknowns[0]
        shown, safe = channel_averages(self.law, snr), cumulant_averages(self.law, snr)
        return dict(zip(shown, safe, strict=True))

    def _internal(self, expr: sp.Expr) -> sp.Expr:
        return super()._internal(expr.xreplace(self._in_cumulants))

    @property
    def _own_solver(self) -> OwnSolver:
        return OwnSolver(self._fixed_points, SEARCHED)

    def _fixed_points(self, ar: Arithmetic, values: Values) -> list[Known]:
        law, snr = substitute((self.law, self._strength), values)
        states, best = _spike(law).fixed_points(ar, snr, stable_only=False)
        strength, known = ar.number(snr), []
        for state in states:
            m, error = state.overlap
            # The potential is stationary, so the error of m counts to second order only.
            height, bound = potential(law, ar, m, strength, None)
            errors = error, bound + strength * error**2
            known.append(Known((m, height), errors, state.stable, state is best))
        return known

    def _may_loop(self, parameter: sp.Symbol) -> bool:
        """Along snr, each value of snr·m has one solution, so the curve never closes."""
        return parameter != self._strength or parameter in Measure.of(self.law).free_symbols

    def _require_typed_route(self) -> None:
        if not is_elementary(self.law):
            raise NoClosedForm(
                f"For {self.law} the equation has one integral inside another, which is too slow "
                "to follow or iterate. Call .thresholds() or .fixed_points(snr) of the model."
            )

    def subs(self, *values: Any) -> "SpikedPotential":
        table = self._substitutions(values)
        self._conditions_at(table)
        return SpikedPotential(substitute(self.law, table), self._strength.xreplace(table))


@lru_cache(maxsize=8)
def _spike(law: Law) -> Spike:
    """A sweep of snr traces the curve once."""
    return Spike(law, Arithmetic(FLOATS))

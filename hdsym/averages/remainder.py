"""The check in numbers that what a series leaves out falls as fast as it should."""

import math
from collections.abc import Callable

import sympy as sp

from hdsym.averages.evaluate import evaluate
from hdsym.averages.examples import number_of, with_examples
from hdsym.averages.lowering import dimensions, lowered
from hdsym.averages.node import Average
from hdsym.errors import AccuracyError, HdsymError, NoSolution
from hdsym.symbolic.monomials import monomials
from hdsym.symbolic.powers import FAST, Powers, Series, rates

# Each step towards t = 0 makes the last term weigh this much more beside the remainder.
_STRIDE = 100
_SHORT_STRIDE = 8  # in floats, and where exp(1/t) would soon be out of reach
_STEPS = 4
_GROWTH = 3  # of remainder/tⁿ in one step, beyond which a term counts as wrong
_LEAST_GAP = sp.Rational(1, 6)  # between the last power and the order, or t gets too small
_FLOAT_DIGITS = 10
_SPARE_DIGITS = 8
_ZERO = sp.S.Zero

Step = tuple[sp.Rational, int | None]  # a value of t, and the digits to work to


def check_remainder(
    expr: sp.Expr, symbol: sp.Symbol, path: Series, found: Series, expander: Powers
) -> None:
    """Raise AccuracyError unless (expr − found)/t^order stays bounded as t falls.

    `path` is the symbol as a series in t. The other symbols are at the expander's witness.
    """
    function = _at(expr, expander.witness)

    def exact(t: sp.Rational, digits: int | None) -> sp.Expr:
        where = sp.Add(*(c * t**e for e, c in path.terms.items())).xreplace(expander.witness)
        value = sp.S(evaluate(function, {symbol: where}, digits))
        if not value.is_finite:
            raise NoSolution(f"It is infinite at {symbol} = {float(where):.3g}.")
        return value

    ladder = Ladder(exact, found, expander)
    is_costly = expr.has(Average, sp.Integral) and dimensions(lowered(function)) > 1
    try:
        if (is_costly and ladder.holds_in_floats()) or ladder.holds_in_digits():
            return
        cause = "what it leaves out does not fall as fast as it should."
    except HdsymError as error:
        cause = f"the numbers to compare it with fail. {error}"
    raise AccuracyError(
        f"hdsym found a series in {symbol} that it cannot confirm: {cause} The expression may "
        "have no expansion in powers there."
    )


def _at(expr: sp.Expr, witness: dict) -> sp.Expr:
    expr = with_examples(expr, witness)
    return sp.Basic.subs(expr, {s: v for s, v in witness.items() if s in expr.free_symbols})


class Ladder:
    """A function beside its series, at smaller and smaller t. `exact` takes t and the digits."""

    def __init__(self, exact: Callable, found: Series, expander: Powers) -> None:
        witness, self.log, self.exact = expander.witness, expander.log, exact
        self.order = found.order.xreplace(witness)
        self.terms = [
            (e.xreplace(witness), factor, logs)
            for e, c in found.terms.items()
            for logs, factor in monomials(_at(c, witness), self.log).items()
        ]
        gaps = [rates(self.order - e)[_ZERO] for e, _, _ in self.terms]
        self.span, self.gap = max(gaps, default=_ZERO), max(min([*gaps, sp.S.One]), _LEAST_GAP)
        # The first term that is left out may hold as many logarithms as those that are kept.
        self.logs = max([0, *(f.as_coeff_exponent(self.log)[1] for _, _, f in self.terms)])

    def holds_in_digits(self) -> bool:
        stride = _SHORT_STRIDE if self.order.has(FAST) else _STRIDE
        ts = [self._t(stride**n) for n in range(1, _STEPS + 1)]
        return self._settles([(t, int(self.span * math.log10(t.q)) + _SPARE_DIGITS) for t in ts])

    def holds_in_floats(self) -> bool:
        """At the smallest t at which floats still show the remainder."""
        decades = (_FLOAT_DIGITS - 1) * self.gap / max(self.span, self.gap)
        weight = min(_STRIDE**2, int(10**decades))
        steps: list[Step] = [(self._t(w), None) for w in (weight // _SHORT_STRIDE + 1, weight)]
        return weight >= 2 * _SHORT_STRIDE and self._settles(steps)

    def _t(self, weight: int) -> sp.Rational:
        """About where t^gap is 1/weight."""
        return sp.Rational(1, math.ceil(weight ** float(1 / self.gap)))

    def _settles(self, steps: list[Step]) -> bool:
        before = None
        for t, digits in steps:
            excess, rounding = self._excess(t, digits)
            if before is not None and excess <= _GROWTH * before + rounding:
                return True
            before = excess
        return False

    def _excess(self, t: sp.Rational, digits: int | None) -> tuple[sp.Expr, sp.Expr]:
        """|remainder|/t^order, and how much of that may be rounding."""
        places = (digits or _FLOAT_DIGITS) + 2
        small = sp.Float(t, places + _SPARE_DIGITS + int(math.log10(t.q)) * 4)
        parts = [-sp.Float(self.exact(t, digits), places)]
        for e, factor, logs in self.terms:
            if factor.has(Average, sp.Integral):
                factor = sp.Float(number_of(factor, digits), places)
            term = factor * logs.xreplace({self.log: -sp.log(t)})
            parts.append(term.evalf(places) * self._power(e, small))
        unit = self._power(self.order, small) * (-sp.log(small)) ** self.logs
        return abs(sum(parts)) / unit, sum(map(abs, parts)) * sp.Float(10) ** (3 - places) / unit

    def _power(self, exponent: sp.Expr, t: sp.Float) -> sp.Expr:
        pairs = ((k, c.xreplace({self.log: -sp.log(t)})) for k, c in rates(exponent).items())
        logarithm = sp.Add(*(-c * t**-k if k else c * sp.log(t) for k, c in pairs))
        return sp.exp(logarithm._evalf(t._prec))

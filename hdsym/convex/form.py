"""Expressions with placeholders, which functions of one shape share."""

from collections.abc import Sequence
from functools import lru_cache, partial

import sympy as sp

from hdsym.convex.maps import Maps
from hdsym.errors import InvalidInput
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.cases import Cases, placeholders
from hdsym.numeric.inputs import Value
from hdsym.symbolic.pieces import Oracle


class Form:
    """An expression in x and placeholders. A `typed` one must be shown to be convex."""

    def __init__(
        self, expr: sp.Expr, parameters: tuple[sp.Symbol, ...], typed: bool = False
    ) -> None:
        self.expr, self.parameters, self.typed = expr, parameters, typed
        self.cases = Cases(parameters, self._layout_or_refusal)

    def _layout_or_refusal(self, oracle: Oracle) -> Maps | InvalidInput:
        """A refusal is kept as a layout is, for a search may meet thousands of one kind."""
        try:
            return Maps(self, oracle)
        except InvalidInput as refusal:
            return refusal.with_traceback(None)

    def layout(
        self, ar: Arithmetic, values: Sequence[Value], numbers: Sequence, explain: bool = True
    ) -> Maps:
        """The layout at these parameters. Without `explain`, a refusal may name earlier ones."""
        found = self.cases.select(ar, values, numbers)
        if isinstance(found, Maps):
            return found
        if not (explain and self.parameters):
            raise type(found)(*found.args)
        return Cases(self.parameters, partial(Maps, self)).select(ar, values, numbers)


form_of = lru_cache(maxsize=1024)(Form)


@lru_cache(maxsize=1024)
def combined(*terms: tuple[bool, Form]) -> Form:
    """The sum of forms. One flagged True has a weight, which comes before its parameters."""
    total, parameters = sp.S.Zero, ()
    for weighted, form in terms:
        signs = ["real"] * weighted + [
            "positive" if p.is_positive else "real" for p in form.parameters
        ]
        own = placeholders(signs, len(parameters))
        renamed = form.expr.xreplace(dict(zip(form.parameters, own[weighted:], strict=True)))
        total, parameters = total + (own[0] if weighted else 1) * renamed, parameters + own  # type: ignore[assignment]
    return form_of(total, parameters, any(form.typed and form.parameters for _, form in terms))

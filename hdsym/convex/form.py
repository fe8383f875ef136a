"""Expressions with placeholders, which functions of one shape share."""

from functools import lru_cache

import sympy as sp

from hdsym.convex.maps import Maps
from hdsym.numeric.cases import Cases, placeholders


class Form:
    """An expression in x and placeholders. A `typed` one must be shown to be convex."""

    def __init__(
        self, expr: sp.Expr, parameters: tuple[sp.Symbol, ...], typed: bool = False
    ) -> None:
        self.expr, self.parameters, self.typed = expr, parameters, typed
        self.cases = Cases(parameters, lambda oracle: Maps(self, oracle))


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

"""The parts of a curve's `split` as nodes, for integrands that are only turned into numbers.

Their derivatives serve a kernel's error bounds alone. That by y is the curve's own: the one of
`Prox` goes through f″, which has no value where the solution rounds to a wall. That by the step is
left out, as the curve's bound covers the step's rounding.
"""

import sympy as sp

from hdsym.convex.nodes import Prox, Y, kind


class Estimate(Prox):
    """P(y)."""

    @classmethod
    def derivative(cls, by: sp.Symbol) -> sp.Expr:  # type: ignore[override]
        if by not in cls.variables:
            return kind(Prox, cls.outline).derivative(by)
        return kind(Kept, cls.outline).template() if by == Y else sp.S.Zero


class _Part(Prox):
    @classmethod
    def eval(cls, *arguments: sp.Expr) -> None:
        """It has no exact values."""


class Rest(_Part):
    """y − P(y), which keeps its digits where y is large."""

    method, latex_name = "rest", r"\operatorname{rest}"

    @classmethod
    def derivative(cls, by: sp.Symbol) -> sp.Expr:  # type: ignore[override]
        return Y.diff(by) - kind(Estimate, cls.outline).derivative(by)


class Kept(_Part):
    """P′(y), by which an error of y passes on."""

    method, latex_name = "kept", r"\operatorname{kept}"

    @classmethod
    def derivative(cls, by: sp.Symbol) -> sp.Expr:  # type: ignore[override]
        return kind(Prox, cls.outline).derivative(Y).diff(by)

"""A loss in the prediction x and the label y."""

from functools import lru_cache
from typing import Any, NamedTuple

import sympy as sp

from hdsym.convex.function import Convex, ConvexFunction, substitute
from hdsym.errors import InvalidInput, NotConvex
from hdsym.numeric.inputs import Frozen, Value, exact
from hdsym.symbolic import parse
from hdsym.symbolic.special import x

y = sp.Symbol("y", real=True)


class Moved(NamedTuple):
    """A loss as core(x − shift) + tilt·x + offset, where the core does not hold the label."""

    core: sp.Expr
    shift: sp.Expr
    tilt: sp.Expr
    offset: sp.Expr


class LabelLoss(Frozen):
    """A loss that is convex in the prediction x for each label y.

    Attributes
    ----------
    expression : sympy expression
        The loss, in `x`, `y` and any parameters.
    """

    expression: sp.Expr

    def __init__(self, expression: Any) -> None:
        expr = parse.expression(expression)
        expr = expr.xreplace({s: y for s in expr.free_symbols if s.name == y.name})
        if y not in expr.free_symbols or x not in expr.free_symbols:
            raise InvalidInput(
                f"The loss {expr} must hold both the prediction x and the label y, as "
                "log(1 + exp(-y*x)), max(0, 1 - y*x) and (y - x)^2/2 do."
            )
        free = list(sp.ordered(expr.free_symbols - {x, y}))
        vars(self).update(_given={"expression": expr}, _free=free, expression=expr)

    def at(self, label: Value) -> ConvexFunction:
        """The loss of one label, as a convex function of x."""
        return _at(self.expression, exact(label))

    def subs(self, values: Any) -> "LabelLoss":
        """The loss with numbers for its parameters, which are matched by name."""
        return LabelLoss(substitute(self.expression, values))

    @property
    def is_of_margin(self) -> bool:
        """Whether the label −1 has the loss of +1, mirrored."""
        return _is_mirrored(self.expression, sp.S.One)

    @property
    def is_mirrored(self) -> bool:
        """Whether that holds for every label y and its negative."""
        return _is_mirrored(self.expression, y)

    @property
    def moved(self) -> Moved | None:
        """The loss as one function that each label moves and tilts, if it is one."""
        return _moved(self.expression)

    def __repr__(self) -> str:
        return repr(str(self.expression))

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle (x, y) \mapsto {sp.latex(self.expression)}$"


@lru_cache(maxsize=256)
def _at(expr: sp.Expr, label: sp.Expr) -> ConvexFunction:
    own = expr.xreplace({y: label})
    if own.has(sp.nan, sp.zoo, sp.I):
        raise InvalidInput(f"The loss {expr} has no real value at the label y = {label}.")
    try:
        return Convex(own if own.has(x) else sp.S.Zero)
    except NotConvex as error:
        raise NotConvex(f"The loss is not convex in x at the label y = {label}. {error}") from None


@lru_cache(maxsize=256)
def _is_mirrored(expr: sp.Expr, label: sp.Expr) -> bool:
    a, b = expr.xreplace({y: label}), expr.xreplace({y: -label, x: -x})
    return bool(a == b or sp.expand(a - b) == 0 or sp.simplify(a - b) == 0)


@lru_cache(maxsize=256)
def _moved(expr: sp.Expr) -> Moved | None:
    tilt = offset = curved = sp.S.Zero
    expr = expr.replace(lambda e: isinstance(e, sp.Rel), lambda e: e.func(e.lhs - e.rhs, 0))
    for term in sp.Add.make_args(sp.expand_mul(expr, deep=False)):
        if not term.has(x):
            offset += term
        elif term.has(y) and not (term / x).has(x):
            tilt += term / x
        else:
            curved += term
    lines = (e for e in sp.preorder_traversal(curved) if _is_line(e) and e.has(y))
    shifts = {sp.expand(-e.xreplace({x: 0}) / e.diff(x)).as_independent(y)[1] for e in lines}
    for shift in sp.S.Zero, *sp.ordered(shifts):
        core = curved.xreplace({x: x + shift}).replace(_is_line, sp.expand)
        if not core.has(y):
            return Moved(core, shift, tilt, offset)
    return None


def _is_line(e: sp.Basic) -> bool:
    """Whether a node is a sum a·x + b, with no label in a."""
    if not (isinstance(e, sp.Add) and e.has(x) and e.is_polynomial(x)):
        return False
    return not e.diff(x).has(x, y) and e.diff(x) != 0


def as_label_loss(loss: Any) -> LabelLoss:
    """The loss in x and y that text or an expression stands for."""
    if isinstance(loss, LabelLoss):
        return loss
    if isinstance(loss, ConvexFunction):
        raise InvalidInput(
            f"{loss} is a function of x alone, and this loss must hold the label y too. For a "
            "loss of the residual, call it on one, as in hd.Huber(1)('y - x')."
        )
    return _from_text(loss) if type(loss) is str else LabelLoss(loss)


_from_text = lru_cache(maxsize=256)(LabelLoss)

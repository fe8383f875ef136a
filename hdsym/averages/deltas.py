"""The average of δ(g) and its derivatives over one variable, taken at the zeros of g."""

from collections.abc import Callable

import sympy as sp

from hdsym.averages.derivative import across_jumps, derivative
from hdsym.errors import NoClosedForm
from hdsym.symbolic.switches import outside_averages

Zeros = list[tuple[sp.Expr, sp.Basic]]  # each place, and the condition under which it is a zero

# For f(w) = c: the values of w, and the c for which there are any.
_INVERSES: dict[type, Callable[[sp.Expr], tuple[list[sp.Expr], sp.Basic]]] = {
    sp.exp: lambda c: ([sp.log(c)], c > 0),
    sp.log: lambda c: ([sp.exp(c)], sp.true),
    sp.sinh: lambda c: ([sp.asinh(c)], sp.true),
    sp.cosh: lambda c: ([sp.acosh(c), -sp.acosh(c)], c > 1),
    sp.tanh: lambda c: ([sp.atanh(c)], abs(c) < 1),
    sp.atan: lambda c: ([sp.tan(c)], abs(c) < sp.pi / 2),
}


def split_off(function: sp.Expr) -> tuple[sp.DiracDelta, sp.Expr, sp.Expr] | None:
    """A δ, its coefficient and the rest, if the function has a δ outside averages."""
    delta = next((e for e in outside_averages(function) if isinstance(e, sp.DiracDelta)), None)
    if delta is None:
        return None
    size = sp.Dummy(real=True)
    coefficient = derivative(function.xreplace({delta: size}), size)
    if coefficient.has(size):
        raise NoClosedForm(f"A power or a function of {delta} has no meaning.")
    return delta, coefficient, function.xreplace({delta: sp.S.Zero})


def sifted(delta: sp.DiracDelta, weight: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """∫ weight · δ⁽ⁿ⁾(g) over the variable. Each derivative of δ is first moved to the weight."""
    gap, order = (*delta.args, 0)[:2]
    slope = derivative(gap, variable)
    for _ in range(order):
        weight = -across_jumps(weight / slope, variable)
    return sp.Add(
        *(
            sp.Piecewise(((weight / abs(slope)).subs(variable, at), when), (0, True))
            for at, when in zeros(gap, variable)
            if when is not sp.false
        )
    )


def zeros(gap: sp.Expr, variable: sp.Symbol) -> Zeros:
    """The simple zeros of a gap that is quadratic, or can be undone function by function."""
    constant, rest = gap.as_independent(variable, as_Add=True)
    if rest == 0:
        return []
    if gap.is_polynomial(variable) and sp.degree(gap, variable) <= 2:
        c, b, a = map(sp.Poly(gap, variable).nth, range(3))
        if a == 0:
            return [(-c / b, sp.true)]
        square = sp.factor(b * b - 4 * a * c)
        return [((side * sp.sqrt(square) - b) / (2 * a), square > 0) for side in (-1, 1)]
    if kink := next((e for e in sp.ordered(gap.atoms(sp.Abs)) if e.has(variable)), None):
        inside = kink.args[0]
        return [
            (at, when & (side * inside.subs(variable, at) > 0))
            for side in (-1, 1)
            for at, when in zeros(gap.xreplace({kink: side * inside}), variable)
        ]
    factor, outer = rest.as_independent(variable, as_Add=False)
    if type(outer) in _INVERSES:
        targets, possible = _INVERSES[type(outer)](-constant / factor)
        found = (zeros(outer.args[0] - target, variable) for target in targets)
        return [(at, possible & when) for each in found for at, when in each if possible != False]  # noqa: E712
    raise NoClosedForm(
        f"hdsym knows no formula for the places where {gap} is 0, which its δ needs. "
        f"Write the step as one in {variable} itself."
    )

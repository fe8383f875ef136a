"""The first coefficients of a series: the root of the equations' leading terms."""

from contextlib import suppress

import sympy as sp

from hdsym.averages.examples import value_at
from hdsym.averages.node import Average
from hdsym.equations.root_node import Naming, RootSystem
from hdsym.errors import NoClosedForm

UNDETERMINED = "The leading terms of the equations do not determine it."
_AGREEMENT = 0.02  # between a coefficient and its estimate, which the next term still disturbs
_MAX_DEGREE = 2  # of a factor that is solved by radicals: those of a cubic are too long to read


def masked(exprs: list[sp.Expr]) -> tuple[list[sp.Expr], dict[sp.Symbol, sp.Expr]]:
    """With a symbol for each function, average and root, and what those stand for."""
    whole = sp.Tuple(*exprs)
    nodes = whole.atoms(sp.Function, Average, sp.Integral)
    nodes |= {p for p in whole.atoms(sp.Pow) if not p.exp.is_Integer and p.base.is_Add}
    masks = {node: sp.Dummy(real=True) for node in sorted(nodes, key=sp.default_sort_key)}
    return [e.xreplace(masks) for e in exprs], {mask: node for node, mask in masks.items()}


def first_coefficients(
    residuals: list[sp.Expr], estimates: dict, witness: dict
) -> tuple[dict, RootSystem | None]:
    """The root near the `estimates`, which hold at the witness, for any values of the symbols.

    Each unknown that some equation gives by a quadratic formula is put into the others. It gives
    a formula for each unknown in those that are left, and the branch that these lie on.
    """
    values: dict[sp.Symbol, sp.Expr] = {}
    branch = None
    residuals, left = list(residuals), dict(estimates)
    while step := _one_unknown(residuals, left, witness):
        index, c, value = step
        del left[c], residuals[index]
        residuals = [sp.Basic.subs(residual, c, value) for residual in residuals]
        values = {k: sp.Basic.subs(v, c, value) for k, v in values.items()} | {c: value}
    if left:
        residuals = [_numerator(residual, left) for residual in residuals]
        symbols = sp.Tuple(*residuals).free_symbols
        if not left.keys() <= symbols or not all(r.has(*left) for r in residuals):
            raise NoClosedForm(UNDETERMINED)
        parameters = tuple(sorted(symbols - left.keys(), key=str))
        known, start = tuple(witness[s] for s in parameters), tuple(map(float, left.values()))
        branch = RootSystem(tuple(residuals), tuple(left), parameters, known, start)
        values |= {c: c for c in left}
    at = Naming(branch, witness).values if branch else witness
    if not all(_agrees(values[c], estimate, at) for c, estimate in estimates.items()):
        raise NoClosedForm(UNDETERMINED)
    return {c: factored(value) for c, value in values.items()}, branch


def factored(expr: sp.Expr) -> sp.Expr:
    """As sympy's `factor`, which here leaves the inside of a function or an average alone."""
    masks = {node: sp.Dummy(real=True) for node in expr.atoms(Average, sp.Integral)}
    return sp.factor(expr.xreplace(masks)).xreplace({mask: node for node, mask in masks.items()})


def _agrees(value: sp.Expr, estimate: sp.Expr, witness: dict) -> bool:
    ratio = value_at(value, witness) / estimate
    return bool(ratio.is_comparable and abs(ratio - 1) < _AGREEMENT)


def _numerator(residual: sp.Expr, left: dict) -> sp.Expr:
    """Without denominators, and without the factors that are positive or hold no unknown."""
    (plain,), nodes = masked([residual])
    factors = sp.Mul.make_args(sp.factor(sp.numer(sp.together(plain))))
    whole = (f.as_base_exp()[0].xreplace(nodes) for f in factors)
    return sp.Mul(*(f for f in whole if f.has(*left) and not f.is_positive))


def _one_unknown(residuals: list[sp.Expr], left: dict, witness: dict) -> tuple | None:
    """An equation's index, an unknown that it gives, and its formula: the simplest there is."""
    options = []
    for index, residual in enumerate(residuals):
        (plain,), nodes = masked([_numerator(residual, left)])
        for factor in sp.Mul.make_args(plain):
            for c in (c for c in left if factor.has(c) and factor.is_polynomial(c)):
                if not any(nodes[mask].has(c) for mask in factor.free_symbols & nodes.keys()):
                    poly = sp.Poly(factor, c)
                    degree = sp.Poly(poly.deflate()[1]).degree()
                    others = len(factor.xreplace(nodes).free_symbols & left.keys())
                    if degree <= _MAX_DEGREE:
                        options.append(((others, poly.degree(), index), c, poly, nodes))
    for (_, _, index), c, poly, nodes in sorted(options, key=lambda option: option[0]):
        for root in sp.roots(poly):
            with suppress(ArithmeticError):
                if _agrees(value := root.xreplace(nodes), left[c], witness | left):
                    return index, c, value
    return None

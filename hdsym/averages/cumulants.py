"""The logarithm of a smoothed weight, and its derivatives by the field, as one family of nodes.

    K₀(ω, V) = log ⟨f(ω + √V w)⟩,    Kₖ = ∂ᵏK₀/∂ωᵏ.

Smoothing solves the heat equation, so a derivative by V is a polynomial in these too. Formulas in
them stay as short as papers have them, where the closed forms would fill pages.
"""

import itertools
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, ClassVar

import sympy as sp

from hdsym.averages.closed import closed
from hdsym.averages.deltas import zeros
from hdsym.averages.derivative import derivative
from hdsym.averages.evaluate import evaluate
from hdsym.averages.measure import STANDARD
from hdsym.averages.node import Average, fresh
from hdsym.errors import InvalidInput, NoClosedForm
from hdsym.numeric.cases import lift
from hdsym.numeric.kernel import Kernel
from hdsym.symbolic.calculus import collect
from hdsym.symbolic.nodes import Computed
from hdsym.symbolic.special import Phi, phi, x
from hdsym.symbolic.switches import KINKS, STEPS, gaps_of

_FIELD, _VARIANCE = sp.Symbol("<field>", real=True), sp.Symbol("<variance>", positive=True)
_SERIAL = itertools.count()


def log_smoothed(weight: sp.Expr, field: sp.Expr, variance: sp.Expr) -> sp.Expr:
    """log ⟨weight(field + √variance w)⟩, for a weight in x.

    It is a formula if the average is a single product without Φ, a node if it is another formula,
    and else the logarithm of the average.
    """
    shape, parameters, symbols = lift(
        weight, positive=[s for s in weight.free_symbols if s.is_positive]
    )
    formula = _smoothed(shape, 0)
    if formula == 0:
        raise InvalidInput(f"The weight {weight} is 0 almost everywhere, so Z = 0.")
    if formula is None:
        return sp.log(_average(weight, field, variance))
    if formula.has(sp.Piecewise, Phi) or any(
        f.is_Add and f.has(sp.Function) for f in sp.Mul.make_args(formula)
    ):
        return _kind(shape, parameters, 0)(field, variance, *symbols)
    table = dict(zip((_FIELD, _VARIANCE, *parameters), (field, variance, *symbols), strict=True))
    return logarithm_of(formula).xreplace(table)


def logarithm_of(product: sp.Expr) -> sp.Expr:
    """The logarithm of a positive product, with its exponentials and roots taken out."""
    factors = sp.Mul.make_args(product)
    exponentials, rest = sp.sift(factors, lambda f: isinstance(f, sp.exp), binary=True)
    powers = (factor.as_base_exp() for factor in rest)
    roots, rest = sp.sift(powers, lambda p: p[1].is_Rational and p[1].q == 2, binary=True)
    under_root = sp.factor(sp.Mul(*(base ** (2 * power) for base, power in roots)))
    plain = sp.log(sp.Mul(*(base**power for base, power in rest)))
    return sp.Add(*(f.args[0] for f in exponentials)) + plain + sp.log(under_root) / 2


def _average(weight: sp.Expr, field: sp.Expr, variance: sp.Expr) -> sp.Expr:
    w = fresh("w", weight, field, variance)
    return Average(weight.subs(x, field + sp.sqrt(variance) * w), [w], STANDARD)


@lru_cache(maxsize=1024)
def _smoothed(weight: sp.Expr, order: int) -> sp.Expr | None:
    """The closed form of ⟨f⟩, or a derivative of it by the field."""
    if order:
        return collect(derivative(_smoothed(weight, order - 1), _FIELD))
    formula = closed(_average(weight, _FIELD, _VARIANCE))
    if isinstance(formula, sp.Piecewise) and len(formula.args) == 1:  # elsewhere it is not real
        formula = formula.args[0].expr
    return None if formula.has(Average) else formula


def _moment(weight: sp.Expr, order: int) -> sp.Expr:
    """log ⟨f⟩ for the order 0, and else a derivative of ⟨f⟩ over ⟨f⟩."""
    total: Any = _smoothed(weight, 0)
    return _smoothed(weight, order) / total if order else sp.log(total)


@cache
def _from_moments(order: int) -> Kernel:
    """Kₖ in the `_moment`s that it needs, as a cumulant follows from moments."""
    m = {j: sp.Symbol(f"<moment {j}>", real=True) for j in range(min(order, 1), order + 1)}
    lower = (
        sp.binomial(order - 1, j - 1) * _from_moments(j).outputs[0] * m[order - j]
        for j in range(1, order)
    )
    return Kernel(list(m.values()), [m[order] - sp.Add(*lower)], inexact=len(m))


def _formula(weight: sp.Expr, order: int) -> sp.Expr:
    moments = (_moment(weight, j) for j in range(min(order, 1), order + 1))
    return _from_moments(order).substituted(*moments)[0]


@cache
def _kind(weight: sp.Expr, parameters: tuple[sp.Symbol, ...], order: int) -> Any:
    """The class of nodes for one weight and one order."""
    members = {"weight": weight, "parameters": parameters, "degree": order}
    maker: Any = type(Cumulant)
    made = maker(f"K{order}_{next(_SERIAL)}", (Cumulant,), members)
    made.compute = staticmethod(_routine(weight, parameters, order))
    return made


def _routine(weight: sp.Expr, parameters: tuple[sp.Symbol, ...], order: int) -> Callable:
    """The moments are compiled one by one, since a whole cumulant is too long a formula."""

    def compute(kit: Any, *numbers: Any) -> tuple:
        kernels = (_moment_kernel(weight, parameters, j) for j in range(min(order, 1), order + 1))
        values, errors = zip(*(k.on(kit, bounds=True)(*numbers) for k in kernels), strict=True)
        return _from_moments(order).on(kit, bounds=True)(*values, *errors)

    return compute


@lru_cache(maxsize=1024)
def _moment_kernel(weight: sp.Expr, parameters: tuple[sp.Symbol, ...], order: int) -> Kernel:
    return Kernel([_FIELD, _VARIANCE, *parameters], [_moment(weight, order)])


def _cumulant(weight: sp.Expr, parameters: tuple, order: int, arguments: tuple) -> sp.Expr:
    return _kind(weight, parameters, order)(*arguments)


class Cumulant(Computed):
    """Kₖ(ω, V) for a weight with a closed form. The weight's parameters are further arguments."""

    weight: ClassVar[sp.Expr]
    parameters: ClassVar[tuple[sp.Symbol, ...]]
    degree: ClassVar[int]
    is_extended_real = True

    def _put(self, template: sp.Expr) -> sp.Expr:
        names = _FIELD, _VARIANCE, *self.parameters
        return template.xreplace(dict(zip(names, self.args, strict=True)))

    def _of_order(self, order: int) -> sp.Expr:
        return _cumulant(self.weight, self.parameters, order, self.args)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        k, K = self.degree, self._of_order
        if argindex == 1:
            return K(k + 1)
        if argindex == 2:  # ∂K₀/∂V = (K₂ + K₁²)/2, and Leibniz's rule
            square = (sp.binomial(k, j) * K(j + 1) * K(k - j + 1) for j in range(k + 1))
            return sp.Add(K(k + 2), *square) / 2
        return self._put(derivative(_formula(self.weight, k), self.parameters[argindex - 3]))

    def landmarks(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """The weight's steps and kinks, each as wide as the smoothing."""
        bends = STEPS | KINKS | Phi | phi | sp.erf | sp.erfc
        nodes = (e for e in sp.preorder_traversal(self.weight) if isinstance(e, bends))
        places = []
        for gap in (gap for node in nodes for gap in gaps_of(node)):
            with suppress(NoClosedForm):
                places += [self._put(at) for at, _ in zeros(gap, x)]
        return [(at, sp.sqrt(self.args[1])) for at in dict.fromkeys(places or [sp.S.Zero])]

    def doit(self, **hints: Any) -> sp.Expr:
        return self._put(_formula(self.weight, self.degree))

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return None if self.free_symbols else evaluate(self.doit(), digits=prec // 3 + 1)

    def _shown(self, printer: Any) -> list[str]:
        weight = self._put(self.weight.xreplace({x: fresh("u", self)}))
        return [printer._print(e) for e in (weight, *self.args[:2])]

    def _as_logarithm(self) -> sp.Expr:
        return sp.log(self._put(_average(self.weight, _FIELD, _VARIANCE)))

    def _sympystr(self, printer: Any) -> str:
        if not self.degree:
            return printer._print(self._as_logarithm())
        return "K{}[{}]({}, {})".format(self.degree, *self._shown(printer))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        if not self.degree:
            return printer._print_Function(self._as_logarithm(), exp)
        weight, field, variance = self._shown(printer)
        name = f"K_{{{self.degree}}}" + (f"^{{{exp}}}" if exp else "")
        return rf"{name}\!\left[{weight}\right]\!\left({field}, {variance}\right)"

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer._print(self.doit())})"

    _numpycode = _mpmathcode = _pythoncode

    def __reduce_ex__(self, protocol: Any) -> tuple:
        return _cumulant, (self.weight, self.parameters, self.degree, self.args)

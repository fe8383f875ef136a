"""The logarithm of a weight's Gaussian integral, and its derivatives by the field, as nodes.

    K₀(ω, V) = log ⟨f(ω + √V w)⟩,                 Kₖ = ∂ᵏK₀/∂ωᵏ, for a smoothed weight;
    L₀(B, A) = log ∫ f(u) exp(B u − A u²/2) du,   Lₖ = ∂ᵏL₀/∂Bᵏ, for a tilted one.

Both solve the heat equation, so a derivative by V or A is a polynomial in these too. Formulas in
them stay as short as papers have them, where the closed forms would fill pages, or do not exist.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from hdsym.averages.closed import closed
from hdsym.averages.deltas import zeros
from hdsym.averages.derivative import derivative
from hdsym.averages.evaluate import evaluate
from hdsym.averages.integrated_share import GAP, IntegratedShare
from hdsym.averages.measure import FLAT, STANDARD
from hdsym.averages.node import Average, fresh
from hdsym.averages.normal_shares import closed_share
from hdsym.averages.shares import FIELD, Share, Total
from hdsym.errors import InvalidInput, NoClosedForm
from hdsym.numeric.cases import lift
from hdsym.symbolic.nodes import Computed
from hdsym.symbolic.special import Phi, phi, x
from hdsym.symbolic.switches import KINKS, STEPS, gaps_of

_VARIANCE, _STIFFNESS = sp.Symbol("<variance>", positive=True), sp.Symbol("<stiffness>", real=True)
_SERIAL = itertools.count()


def log_smoothed(weight: sp.Expr, field: sp.Expr, variance: sp.Expr) -> sp.Expr:
    """log ⟨weight(field + √variance w)⟩, for a weight in x.

    It is a formula if the average is a single product without Φ, and else a node.
    """
    return _logarithm(weight, field, variance, tilted=False)


def log_tilted(weight: sp.Expr, field: sp.Expr, stiffness: sp.Expr) -> sp.Expr:
    """log ∫ weight(x) exp(field·x − stiffness·x²/2) dx. A term m·δ(x − a) is an atom."""
    return _logarithm(weight, field, stiffness, tilted=True)


def _logarithm(weight: sp.Expr, field: sp.Expr, spread: sp.Expr, tilted: bool) -> sp.Expr:
    shape, parameters, symbols = lift(
        weight, positive=[s for s in weight.free_symbols if s.is_positive]
    )
    family = _family(shape, parameters, tilted)
    if (formula := _paired(family.integral)) == 0:
        raise InvalidInput(f"The weight {weight} is 0 almost everywhere, so Z = 0.")
    if formula.has(sp.Piecewise, Phi, Average) or any(
        f.is_Add and f.has(sp.Function) for f in sp.Mul.make_args(formula)
    ):
        return _kind(family, 0)(field, spread, *symbols)
    table = dict(zip(family.arguments, (field, spread, *symbols), strict=True))
    return _log_of_product(formula).xreplace(table)


def _log_of_product(product: sp.Expr) -> sp.Expr:
    """The logarithm of a positive product, with its exponentials and roots taken out."""
    factors = sp.Mul.make_args(product)
    exponentials, rest = sp.sift(factors, lambda f: isinstance(f, sp.exp), binary=True)
    powers = (factor.as_base_exp() for factor in rest)
    roots, rest = sp.sift(powers, lambda p: p[1].is_Rational and p[1].q == 2, binary=True)
    under_root = sp.factor(sp.Mul(*(base ** (2 * power) for base, power in roots)))
    plain = sp.log(sp.Mul(*(base**power for base, power in rest)))
    return sp.Add(*(f.args[0] for f in exponentials)) + plain + sp.log(under_root) / 2


def _by_exponent(total: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """A sum as Σ exp(exponent) · rest, where no two exponents have the same slope in the field."""
    exponents: dict[sp.Expr, sp.Expr] = {}
    rests: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for term in sp.Add.make_args(sp.expand_mul(total, deep=False)):
        factors = (f.rewrite(sp.exp) if isinstance(f, phi) else f for f in sp.Mul.make_args(term))
        growing, others = sp.sift(
            sp.Mul.make_args(sp.Mul(*factors)), lambda f: isinstance(f, sp.exp), binary=True
        )
        own = sp.Add(*(f.args[0] for f in growing))
        exponent = exponents.setdefault(sp.cancel(own.diff(FIELD)), own)
        rests[exponent] += sp.Mul(*others) * sp.exp(sp.cancel(own - exponent))
    return rests


def _paired(total: sp.Expr) -> sp.Expr:
    """With exp(a) + exp(−a) written as 2 cosh a."""
    if len(sp.Add.make_args(total)) == 2 and not total.has(Average, Phi, sp.Piecewise):
        terms = _by_exponent(total)
        if len(terms) == 2 and len(weights := set(terms.values())) == 1:
            mean, half = (sp.expand((a + side * b) / 2) for side in (1, -1) for a, b in [terms])
            if half.is_polynomial(FIELD) and sp.degree(half, FIELD) == 1:
                return 2 * weights.pop() * sp.exp(mean) * sp.cosh(half)
    return total


def _is_exponential(weight: sp.Expr) -> bool:
    """Whether each piece is one exponential, so that each gives a positive part of the integral."""
    if isinstance(weight, sp.Piecewise):
        return all(_is_exponential(value) for value, _ in weight.args)
    if weight.is_Mul:
        return all(map(_is_exponential, weight.args))
    return isinstance(weight, sp.exp | sp.Heaviside) or not weight.has(x)


def _is_kinked_bell(term: sp.Expr) -> bool:
    """Whether it is exp(a quadratic with kinks), on the whole line or on half of it.

    Its tilted integral then has a closed form wherever it converges.
    """
    factors = sp.Mul.make_args(term.as_independent(x, as_Add=False)[1])
    steps, others = sp.sift(factors, lambda f: isinstance(f, sp.Heaviside), binary=True)
    if len(steps) > 1 or any(step.args[0].diff(x).has(x) for step in steps):
        return False
    exponent = sp.Add(*(f.args[0] if isinstance(f, sp.exp) else sp.log(f) for f in others))
    return not (exponent.has(sp.Piecewise) or derivative(derivative(exponent, x), x).has(x))


@lru_cache(maxsize=1024)
def _is_even(weight: sp.Expr) -> bool:
    own, mirrored = (
        weight.subs(x, side * x)
        .replace(lambda e: isinstance(e, sp.Rel), lambda e: e.canonical)
        .replace(sp.DiracDelta, lambda gap: sp.DiracDelta(gap / gap.diff(x)))
        for side in (1, -1)
    )
    return bool(sp.expand(own - mirrored) == 0)


def _where_it_converges(average: sp.Expr) -> sp.Expr:
    """The closed form, which is not real elsewhere, or else the average itself."""
    formula = closed(average).replace(
        lambda e: isinstance(e, sp.Piecewise) and len(e.args) == 1, lambda e: e.args[0].expr
    )
    return average if formula.has(Average) else formula


@dataclass(frozen=True)
class _Family:
    """One weight, in x and in placeholders for its parameters."""

    weight: sp.Expr
    parameters: tuple[sp.Symbol, ...]
    tilted: bool

    @property
    def arguments(self) -> tuple[sp.Symbol, ...]:
        return FIELD, _STIFFNESS if self.tilted else _VARIANCE, *self.parameters

    @property
    def tilt(self) -> sp.Expr:
        """The logarithm of the Gaussian factor."""
        if self.tilted:
            return FIELD * GAP - _STIFFNESS * GAP**2 / 2
        return -(GAP**2) / (2 * _VARIANCE) - sp.log(2 * sp.pi * _VARIANCE) / 2

    @cached_property
    def atoms(self) -> dict[sp.Expr, sp.Expr]:
        """The mass at each place."""
        deltas = sp.ordered(self.weight.atoms(sp.DiracDelta))
        return {zeros(delta.args[0], x)[0][0]: self.weight.coeff(delta) for delta in deltas}

    @cached_property
    def parts(self) -> dict[sp.Expr, sp.Expr]:
        """Terms of the weight, each with its integral: a formula if there is a simple one."""
        if not self.tilted:
            return {self.weight: _where_it_converges(self.written(self.weight))}
        tilt = self.tilt.xreplace({GAP: x})
        found = {sp.DiracDelta(x - a): m * sp.exp(tilt.subs(x, a)) for a, m in self.atoms.items()}
        others = sp.S.Zero
        for term in (t for t in sp.Add.make_args(self.weight) if not t.has(sp.DiracDelta)):
            plain = sp.powsimp(term.rewrite(phi, sp.exp))
            if not _is_kinked_bell(plain):
                others += term
                continue
            whole = sp.powsimp(plain * sp.exp(tilt + x**2 / 2)) * sp.sqrt(2 * sp.pi)
            found[term] = _where_it_converges(Average(whole, [x], STANDARD))
        return found | ({others: self.written(others)} if others != 0 else {})

    def written(self, weight: sp.Expr) -> sp.Expr:
        """The integral of a weight, not yet done."""
        v = fresh("u" if self.tilted else "w", weight)
        if self.tilted:
            return Average(weight.subs(x, v) * sp.exp(self.tilt.subs(GAP, v)), [v], FLAT)
        return Average(weight.subs(x, FIELD + sp.sqrt(_VARIANCE) * v), [v], STANDARD)

    @property
    def integral(self) -> sp.Expr:
        return sp.Add(*self.parts.values())

    @cached_property
    def total(self) -> Total:
        shares: list[Share] = []
        for term, integral in self.parts.items():
            if integral.has(Average):
                shares.append(IntegratedShare(self.arguments, term, self.tilt, not self.tilted))
            elif self.tilted or _is_exponential(term):
                shares += [closed_share(self.arguments, *p) for p in _by_exponent(integral).items()]
            else:
                shares.append(closed_share(self.arguments, sp.S.Zero, integral))
        return Total(shares)

    @cached_property
    def has_moving_edge(self) -> bool:
        """Whether a parameter places a step of a part that needs quadrature."""
        parts = sp.Tuple(*(term for term, integral in self.parts.items() if integral.has(Average)))
        steps = (e for e in sp.preorder_traversal(parts) if isinstance(e, STEPS))
        return any(step.has(*self.parameters) for step in steps)

    def routine(self, order: int, by: tuple[int, ...]) -> Callable:
        """The numbers of one cumulant, or of its derivative by some parameters.

        Such a derivative is a central difference. Its error is taken to be the gap between the two
        one-sided ones, so it is asked for in more digits if it is itself the answer.
        """
        if not by:
            return lambda kit, *numbers: self.total.cumulant(kit, numbers, order)
        index, inner = by[0], self.routine(order, by[1:])

        def difference(kit: Any, *numbers: Any) -> tuple:
            at = numbers[index]
            step = kit.eps ** kit.number(1 / 3 / len(by)) * np.where(at == 0, 1, abs(at))[()]
            moved = ((*numbers[:index], at + k * step, *numbers[index + 1 :]) for k in (-1, 0, 1))
            (below, low), (middle, _), (above, high) = (inner(kit, *each) for each in moved)
            bend = abs(above - 2 * middle + below) / kit.eps
            return (above - below) / (2 * step), (bend + low + high) / step

        return difference

    @cached_property
    def landmarks(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """The fields at which the cumulants change quickly, each with a width."""
        if self.tilted:  # where one atom takes over from the next
            atoms = list(self.atoms.items())
            pairs = zip(atoms, atoms[1:] + atoms[:1], strict=True) if len(atoms) > 1 else ()
            crossings = [
                (_STIFFNESS * (a + b) / 2 - sp.log(m / k) / (a - b), 1 / abs(a - b))
                for (a, m), (b, k) in pairs
                if m.is_positive and k.is_positive
            ]
            return crossings or [(sp.S.Zero, sp.S.One)]
        bends = STEPS | KINKS | Phi | phi | sp.erf | sp.erfc
        nodes = (e for e in sp.preorder_traversal(self.weight) if isinstance(e, bends))
        places = []
        for gap in (gap for node in nodes for gap in gaps_of(node)):
            with suppress(NoClosedForm):
                places += [at for at, _ in zeros(gap, x)]
        return [(at, sp.sqrt(_VARIANCE)) for at in dict.fromkeys(places or [sp.S.Zero])]


_family = lru_cache(maxsize=1024)(_Family)


@cache
def _kind(family: _Family, order: int, by: tuple[int, ...] = ()) -> Any:
    """The class of nodes for one weight, one order, and the parameters that it is derived by."""
    maker: Any = type(Cumulant)
    members = {"family": family, "degree": order, "by": by}
    made = maker(f"K{order}_{next(_SERIAL)}", (Cumulant,), members)
    made.compute = staticmethod(family.routine(order, by))
    return made


def _cumulant(
    weight: sp.Expr,
    parameters: tuple,
    order: int,
    arguments: tuple,
    tilted: bool = False,
    by: tuple[int, ...] = (),
) -> sp.Expr:
    family = _family(weight, parameters, tilted)
    return (_kind(family, order, by) if by else _kind(family, order))(*arguments)


class Cumulant(Computed):
    """Kₖ(ω, V) or Lₖ(B, A). The weight's parameters are further arguments."""

    family: ClassVar[_Family]
    degree: ClassVar[int]
    by: ClassVar[tuple[int, ...]]
    is_extended_real = True

    @classmethod
    def eval(cls, field: sp.Expr, spread: sp.Expr, *values: sp.Expr) -> sp.Expr | None:
        """Exact values, which let an overlap be exactly at an end of its range.

        An atom without mass is left out, and an even weight has no odd cumulants at the field 0.
        """
        family = cls.family
        table = {} if cls.by else dict(zip(family.parameters, values, strict=True))
        if any(mass.xreplace(table) == 0 for mass in family.atoms.values()):
            formula = _logarithm(family.weight.xreplace(table), FIELD, spread, family.tilted)
            for _ in range(cls.degree):
                formula = derivative(formula, FIELD)
            return formula.xreplace({FIELD: field})
        if field != 0 or cls.degree % 2 == 0:
            return None
        return sp.S.Zero if _is_even(family.weight.xreplace(table)) else None

    def _put(self, template: sp.Expr) -> sp.Expr:
        """A formula in the family's placeholders, at this node's arguments."""
        taken = sp.Tuple(*self.args).free_symbols
        template = template.replace(lambda e: isinstance(e, Average), lambda e: e.apart_from(taken))
        return template.xreplace(dict(zip(self.family.arguments, self.args, strict=True)))

    def _sibling(self, order: int, by: tuple[int, ...] = ()) -> sp.Expr:
        family = self.family
        return _cumulant(family.weight, family.parameters, order, self.args, family.tilted, by)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        k, K = self.degree, self._sibling
        if argindex != 2:
            return K(k + 1, self.by) if argindex == 1 else K(k, (*self.by, argindex - 1))
        if self.by:
            return K(k, (*self.by, 1))
        # ∂K₀/∂V = (K₂ + K₁²)/2 = −∂L₀/∂A, and Leibniz's rule
        square = (sp.binomial(k, j) * K(j + 1) * K(k - j + 1) for j in range(k + 1))
        return sp.Add(K(k + 2), *square) / (-2 if self.family.tilted else 2)

    def counts_rounding(self, index: int) -> bool:
        """The shares' kernels do, which spares a bound the differences by each parameter."""
        return index > 1 and not self.by and not self.family.has_moving_edge

    def landmarks(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """The fields at which it changes quickly, each with a width."""
        return [(self._put(at), self._put(width)) for at, width in self.family.landmarks]

    def doit(self, **hints: Any) -> sp.Expr:
        formula = sp.log(self.family.integral)
        for index in (*[0] * self.degree, *self.by):
            formula = derivative(formula, self.family.arguments[index])
        return self._put(formula)

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return None if self.free_symbols else evaluate(self.doit(), digits=prec // 3 + 1)

    def _shown(self, printer: Any, partial: str) -> list[str]:
        """The derivatives by parameters, the letter, the weight, and the two arguments."""
        weight = self._put(self.family.weight.xreplace({x: fresh("u", self)}))
        prefix = "".join(partial.format(printer._print(self.args[i])) for i in self.by)
        return [prefix + "KL"[self.family.tilted], *map(printer._print, (weight, *self.args[:2]))]

    def _as_logarithm(self) -> sp.Expr | None:
        if self.degree or self.by:
            return None
        family = self.family
        return sp.log(
            self._put(family.integral if family.tilted else family.written(family.weight))
        )

    def _sympystr(self, printer: Any) -> str:
        if (logarithm := self._as_logarithm()) is not None:
            return printer._print(logarithm)
        letter, weight, field, spread = self._shown(printer, "∂_{} ")
        return f"{letter}{self.degree}[{weight}]({field}, {spread})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        if (logarithm := self._as_logarithm()) is not None:
            return printer._print_Function(logarithm, exp)
        letter, weight, field, spread = self._shown(printer, r"\partial_{{{}}} ")
        name = f"{letter}_{{{self.degree}}}" + (f"^{{{exp}}}" if exp else "")
        return rf"{name}\!\left[{weight}\right]\!\left({field}, {spread}\right)"

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer._print(self.doit())})"

    _numpycode = _mpmathcode = _pythoncode

    def __reduce_ex__(self, protocol: Any) -> tuple:
        own = self.family
        return _cumulant, (own.weight, own.parameters, self.degree, self.args, own.tilted, self.by)

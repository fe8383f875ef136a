"""The replica-symmetric calculation of E log Z/P. Each formula is computed from those before it.

    Z = ∫ Π dP(sᵢ) site(sᵢ) · Π row(x_μ·s) · exp(H(s)),    E H(s) H(s′) = P·covariance(s·s′/P).

E Zⁿ is an integral of exp(P·action) over the overlaps of n replicas and their conjugates.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from hdsym.averages.closed import closed
from hdsym.averages.cumulants import log_smoothed, logarithm_of
from hdsym.averages.derivative import across_jumps, derivative
from hdsym.averages.directions import coefficients
from hdsym.averages.measure import FLAT, STANDARD, Measure
from hdsym.averages.node import Average, Binding, averaged, bound
from hdsym.averages.plan import at_values
from hdsym.errors import InvalidInput
from hdsym.replicas.matrix import ReplicaMatrix
from hdsym.replicas.steps import hubbard_stratonovich, replica_limit, replicated_average
from hdsym.symbolic.special import x

n = sp.Symbol("n", positive=True)
q, q_hat = sp.symbols("q q_hat", nonnegative=True)  # the overlap of two replicas, and its conjugate
V = sp.Symbol("V", nonnegative=True)  # the self-overlap minus q
V_hat, s, S, S_2 = sp.symbols("V_hat s S S_2", real=True)
_Z = sp.Symbol("z", real=True)


@dataclass(frozen=True)
class Calculation:
    """The weights, in x. Each site and each row may have quenched variables of its own."""

    prior: Measure
    site: sp.Expr
    covariance: sp.Expr
    alpha: sp.Expr
    row: sp.Expr
    site_disorder: tuple[Binding, ...] = ()
    row_disorder: tuple[Binding, ...] = ()

    @cached_property
    def fixed_norm(self) -> sp.Expr | None:
        """s², if the prior allows one value only."""
        if self.prior.is_simple or any(p.family or p.blurs for p in self.prior.law._parts):
            return None
        second, fourth = (closed(Average(s**k, [s], self.prior)) for k in (2, 4))
        return second if sp.expand(fourth - second**2) == 0 else None

    @cached_property
    def overlaps(self) -> ReplicaMatrix:
        return ReplicaMatrix(n, q + V if self.fixed_norm is None else self.fixed_norm, q)

    @cached_property
    def conjugates(self) -> ReplicaMatrix:
        """Where s² is fixed, its conjugate would cancel, and is left out."""
        return ReplicaMatrix(n, q_hat - V_hat * int(self.fixed_norm is None), q_hat)

    @cached_property
    def constraint(self) -> sp.Expr:
        """What the δ's that fix the overlaps add to the action."""
        return sp.expand(-(self.conjugates @ self.overlaps).trace() / 2)

    @cached_property
    def interaction(self) -> sp.Expr:
        """log E exp(Σ H(sᵃ))/P, which is half the variance of the sum."""
        return self.overlaps.applyfunc(lambda overlap: self.covariance.subs(x, overlap)).total() / 2

    @cached_property
    def coupling(self) -> sp.Expr:
        """The weight that the δ's give one site, in S = Σ sᵃ and S₂ = Σ (sᵃ)²."""
        return sp.exp(self.conjugates.quadratic_form(S, S_2) / 2)

    @cached_property
    def decoupled(self) -> Average:
        return hubbard_stratonovich(self.coupling, S)

    @cached_property
    def tilt(self) -> sp.Expr:
        """The exponent is now a sum over replicas, of this."""
        return sp.expand(self.decoupled.function.args[0].xreplace({S: s, S_2: s**2}))

    @cached_property
    def site_bindings(self) -> list[Binding]:
        return [*self.site_disorder, Binding(self.decoupled.variables, STANDARD)]

    @cached_property
    def sites(self) -> sp.Expr:
        """The average of one site's weight over all n replicas."""
        one = Average(self.site.subs(x, s) * sp.exp(self.tilt), [s], self.prior)
        return averaged(one**n, self.site_bindings)

    @cached_property
    def rows(self) -> sp.Expr:
        """The average of one row's weight over all n replicas."""
        return averaged(replicated_average(self.row, self.overlaps), self.row_disorder)

    @cached_property
    def action(self) -> sp.Expr:
        rows = self.alpha * sp.log(self.rows) if self.alpha != 0 else 0
        return self.constraint + self.interaction + sp.log(self.sites) + rows

    @cached_property
    def limit(self) -> sp.Expr:
        """The slope of the action at n = 0, where each power is 1, and so is its average."""
        small = sp.Dummy(real=True)
        slope = at_values(derivative(self.action.xreplace({n: small}), small), {small: sp.S.Zero})
        slope = slope.replace(lambda e: isinstance(e, Average), lambda e: e.of(e.function))
        return sp.expand_mul(slope, deep=False)

    def _log_site(self, extra: sp.Expr = sp.S.Zero) -> sp.Expr:
        """log Z of one replica at one site, with an `extra` field on it."""
        if self.prior != FLAT:
            one = Average(self.site.subs(x, s) * sp.exp(self.tilt + extra * s), [s], self.prior)
            return _logarithm(one)
        # Completing the square makes the integral over s a Gaussian average.
        field = derivative(self.tilt, s).subs(s, 0) + extra
        height = field**2 / (2 * V_hat) + sp.log(2 * sp.pi / V_hat) / 2
        return height + _log_smoothed(self.site, sp.expand(field / V_hat), 1 / V_hat)

    def _log_row(self, extra: sp.Expr = sp.S.Zero) -> sp.Expr:
        """log Z of one replica in one row, with an `extra` field on it."""
        return _log_smoothed(self.row, sp.sqrt(q) * _Z + extra, self.overlaps.diagonal - q)

    @property
    def row_bindings(self) -> list[Binding]:
        return [*self.row_disorder, Binding((_Z,), STANDARD)]

    @cached_property
    def potential(self) -> sp.Expr:
        """The limit, with its inner averages done or named, and its polynomial terms averaged."""
        plain = replica_limit(self.constraint + self.interaction, n)
        rows = _mean(self._log_row(), self.row_bindings) if self.alpha != 0 else 0
        return plain + _mean(self._log_site(), self.site_bindings) + self.alpha * rows

    def site_moments(self) -> tuple[sp.Expr, sp.Expr]:
        """The mean and the variance of s at one site."""
        return _slopes(self._log_site)

    @cached_property
    def replicon(self) -> sp.Expr:
        """1 minus the gain of a small change in the overlap of two replicas alone.

        That change moves its conjugate by ξ″(q) + α⟨χ²⟩, and the conjugate moves it back by the
        mean square of a site's variance.
        """
        bend = derivative(derivative(self.covariance, x), x).subs(x, q)
        if self.alpha != 0:
            bend += self.alpha * averaged(_slopes(self._log_row)[1] ** 2, self.row_bindings)
        return 1 - bend * averaged(self.site_moments()[1] ** 2, self.site_bindings)


def _slopes(log_weight: Callable[[sp.Expr], sp.Expr]) -> tuple[sp.Expr, sp.Expr]:
    """The first two derivatives by an extra field."""
    field = sp.Dummy(real=True)
    first = across_jumps(log_weight(field), field)
    return first.subs(field, 0), across_jumps(first, field).subs(field, 0)


def _mean(function: sp.Expr, bindings: list[Binding]) -> sp.Expr:
    variables = bound(bindings)
    constant, function = function.as_independent(*variables, as_Add=True)
    plain, others = sp.sift(
        sp.Add.make_args(function), lambda t: t.is_polynomial(*variables) is True, binary=True
    )
    return (
        constant
        + sp.Add(*(sp.factor(closed(averaged(t, bindings))) for t in plain))
        + averaged(sp.Add(*others), bindings)
    )


def _log_smoothed(weight: sp.Expr, field: sp.Expr, variance: sp.Expr) -> sp.Expr:
    if not weight.has(x):
        return sp.log(weight)
    return log_smoothed(*_along_its_form(weight, field), variance)


def _along_its_form(weight: sp.Expr, field: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """f(ε − x) at a field ω is f(x) at the field ε − ω, which frees f of quenched variables."""
    for form in sp.ordered(
        e for e in weight.atoms(sp.Add) if coefficients(e, [x]) in ((1,), (-1,))
    ):
        moved = weight.subs(x, derivative(form, x) * (x - form.subs(x, 0)))
        if moved.free_symbols < weight.free_symbols:
            return moved, form.subs(x, field)
    return weight, field


def _logarithm(one: Average) -> sp.Expr:
    """log of an average over the prior, done if that is a sum over atoms or a single product."""
    formula = closed(one)
    if formula == 0:
        raise InvalidInput("The site's weight is 0 wherever the prior has mass, so Z = 0.")
    if formula.has(Average) or (one.measure.part and formula.has(sp.Piecewise)):
        return sp.log(one)
    if isinstance(formula, sp.Piecewise) and len(formula.args) == 1:  # where it converges
        formula = formula.args[0].expr
    return sp.expand_mul(logarithm_of(_paired(formula)))


def _paired(total: sp.Expr) -> sp.Expr:
    """With exp(a) + exp(−a) written as 2 cosh a."""
    terms = dict(
        sp.powsimp(term).as_independent(sp.exp, as_Add=False)[::-1]
        for term in sp.Add.make_args(total)
    )
    if (
        len(terms) == 2
        and len(set(terms.values())) == 1
        and all(isinstance(t, sp.exp) for t in terms)
    ):
        (a,), (b,) = (term.args for term in terms)
        weight = next(iter(terms.values()))
        return 2 * weight * sp.exp(sp.expand((a + b) / 2)) * sp.cosh(sp.expand((a - b) / 2))
    return total

"""Integrals over the half line w > 0: of powers, and those whose value is in Γ, ζ and their kin."""

import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.symbolic.monomials import monomials
from hdsym.symbolic.puiseux import Expander, Series
from hdsym.symbolic.special import phi

W = sp.Dummy("w", positive=True)
_Y = sp.Dummy("y", positive=True)  # exp(−a w)
_K = sp.Dummy("k")
HYPERBOLIC = sp.exp, sp.cosh, sp.sinh, sp.tanh


def power_log(expr: sp.Expr) -> sp.Expr:
    """The antiderivative of a sum of terms c wᵖ logᵐ(w) that has no constant term."""
    total = sp.S.Zero
    for kernel, c in monomials(expr, W).items():
        powers = kernel.as_powers_dict()
        p, m = (sp.S(powers.get(base, 0)) for base in (W, sp.log(W)))
        if kernel != W**p * sp.log(W) ** m or not (m.is_Integer and m >= 0):
            raise NoClosedForm("A coefficient is an integral whose tail hdsym cannot integrate.")
        if p == -1:
            total += c * sp.log(W) ** (m + 1) / (m + 1)
        else:
            total += c * (kernel * W - power_log(m * kernel / sp.log(W))) / (p + 1)
    return total


def mellin(kernel: sp.Expr) -> sp.Expr:
    """The finite part of ∫ wᵖ logᵐ(w) exp(−c wⁿ) dw.

    With w^(p + ε) it is Γ(s)/(n cˢ) at s = (p + ε + 1)/n. Each logarithm is a derivative by ε, and
    the poles in ε are the divergences that a finite part leaves out.
    """
    kernel = sp.powsimp(kernel.replace(phi, lambda z: phi(z).rewrite(sp.exp)), combine="exp")
    factor, kernel = kernel.as_independent(W, as_Add=False)
    powers = kernel.as_powers_dict()
    p, m, exponent = (sp.S(powers.pop(base, 0)) for base in (W, sp.log(W), sp.E))
    offset, exponent = sp.expand(exponent).as_independent(W, as_Add=True)
    rate, n = sp.collect(-exponent, W).as_coeff_exponent(W)
    if powers or rate.has(W) or not (p.is_Rational and m.is_Integer and m >= 0 and n.is_positive):
        raise NoClosedForm
    epsilon, log_rate = sp.Dummy(positive=True), sp.Dummy(real=True)
    laurent = Expander(
        {epsilon: Series({sp.S.One: sp.S.One})}, {log_rate: sp.S.One}, lambda _: None
    )
    transform = sp.gamma((p + 1 + epsilon) / n) * sp.exp(-epsilon * log_rate / n)
    value = laurent.below(transform, m + 1).get(m, sp.S.Zero)
    value = value.xreplace({log_rate: sp.expand_log(sp.log(rate))})
    return factor * sp.exp(offset) * sp.factorial(m) * value * rate ** (-(p + 1) / n) / n


def dirichlet(kernel: sp.Expr, unit: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """wⁿ × a rational function of exp(−a w), or the logarithm of one, as a polynomial plus a rest.

    Every exponent in it is a rational multiple of `unit` × w, with `unit` positive. It returns the
    polynomial and the integral of the rest.
    """
    n = sp.S(kernel.as_powers_dict().get(W, 0))
    shape = (kernel / W**n).rewrite(sp.cosh, sp.sinh, sp.tanh, sp.exp)
    multiples = {e: sp.cancel(e.args[0] / (unit * W)) for e in shape.atoms(sp.exp) if e.has(W)}
    if not (n.is_Integer and n >= 0 and all(m.is_Rational for m in multiples.values())):
        raise NoClosedForm
    step = sp.gcd_list(list(multiples.values())) if len(multiples) > 1 else sum(multiples.values())
    rate = abs(step) * unit
    shape = shape.xreplace({e: _Y ** (-m / abs(step)) for e, m in multiples.items()})
    inside = shape.args[0] if isinstance(shape, sp.log) else shape
    if inside.has(W) or not inside.is_rational_function(_Y):
        raise NoClosedForm
    if not isinstance(shape, sp.log):
        limit, rest = _moment(shape, n, rate)
        return limit * W**n, rest
    # log R = log c + j log y + a rest that vanishes far out, and is done by parts.
    c, j = sp.cancel(inside).leadterm(_Y)
    _, rest = _moment(_Y * inside.diff(_Y) / inside - j, n + 1, rate)
    return (sp.log(c) - j * rate * W) * W**n, rate * rest / (n + 1)


def _moment(fraction: sp.Expr, n: sp.Integer, rate: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """R(0), and ∫ wⁿ (R(y) − R(0)) dw. Each yᵏ in R's Taylor series gives n!/(rate·k)ⁿ⁺¹."""
    fraction, total = sp.cancel(fraction), sp.S.Zero
    for part in sp.Add.make_args(sp.apart(fraction, _Y)):
        top, bottom = part.as_numer_denom()
        size, bottom = sp.factor(bottom).as_independent(_Y, as_Add=False)
        base, j = bottom.as_base_exp()
        for (shift,), c in sp.Poly(top / size, _Y).terms():
            if bottom == 1:
                total += c / sp.Integer(shift) ** (n + 1) if shift else 0
            else:
                total += c * _over_poles(base, j, shift, n + 1)
    return fraction.subs(_Y, 0), total * sp.factorial(n) / rate ** (n + 1)


def _over_poles(base: sp.Expr, j: sp.Integer, shift: int, s: sp.Integer) -> sp.Expr:
    """Σ cₖ/kˢ over k > 0, where Σ cₖ yᵏ = y^shift/baseʲ. Its cₖ are ± a polynomial in k."""
    if base == _Y + 1:
        stride, sign, total = 1, 1, lambda s: -sp.dirichlet_eta(s).rewrite(sp.zeta)
    elif base == _Y - 1 and s > j:
        stride, sign, total = 1, (-1) ** j, sp.zeta
    elif base == _Y**2 + 1 and shift:
        stride, sign, total = 2, 1, _dirichlet_beta
    elif base == _Y**2 + 1:
        return _over_poles(_Y + 1, j, 0, s) / 2**s
    else:
        raise NoClosedForm
    count = sp.expand_func(sp.binomial((_K - shift) / stride + j - 1, j - 1))
    return sign * sp.Add(*(c * total(s - i) for (i,), c in sp.Poly(count, _K).terms()))


def _dirichlet_beta(s: sp.Integer) -> sp.Expr:
    """1 − 3⁻ˢ + 5⁻ˢ − …"""
    if s <= 0:
        return sp.euler(-s) / 2
    if s % 2:
        return abs(sp.euler(s - 1)) * (sp.pi / 2) ** s / (2 * sp.factorial(s - 1))
    quarter = sp.Rational(1, 4)
    return sp.Catalan if s == 2 else (sp.zeta(s, quarter) - sp.zeta(s, 3 * quarter)) / 4**s

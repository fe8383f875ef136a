"""Averages and integrals as calls of scipy's quad, for exported Python."""

from typing import Any

import sympy as sp

from hdsym.averages.anatomy import Anatomy
from hdsym.averages.closed import density
from hdsym.averages.derivative import derivative
from hdsym.averages.lowering import Standard, is_sum, lowered
from hdsym.averages.measure import FLAT, STANDARD, Measure
from hdsym.averages.node import Average, fresh
from hdsym.averages.solved import by_formulas
from hdsym.errors import NoClosedForm
from hdsym.symbolic.special import OwenT, Phi, phi

HELPERS = "integral", "log_cosh", "log_Phi", "OwenT", "LambertW"
_LOG_COSH, _LOG_PHI = sp.Function("log_cosh"), sp.Function("log_Phi")
_REACH = 12  # of a standard Gaussian: beyond it lies less than 1e-32

PREAMBLE = '''
import scipy.integrate
import scipy.special

log_Phi = scipy.special.log_ndtr
OwenT = scipy.special.owens_t


def LambertW(z):
    return scipy.special.lambertw(z).real


def log_cosh(z):
    return abs(z) + math.log1p(math.expm1(-2 * abs(z)) / 2)


def integral(f, reach, lines):
    """From -reach to reach, in parts between the zeros of some lines (slope, offset)."""
    zeros = {-offset / slope for slope, offset in lines if slope and abs(offset / slope) < reach}
    ends = [-reach, *sorted(zeros | {0}), reach]
    parts = zip(ends, ends[1:])
    return sum(scipy.integrate.quad(f, a, b, epsabs=1e-14, epsrel=1e-11)[0] for a, b in parts)
'''


class Quad(sp.Function):
    """Quad(integrand, variable, reach, slope, offset, slope, offset, ...)."""

    def _pythoncode(self, printer: Any) -> str:
        integrand, variable, reach, *numbers = map(printer._print, self.args)
        lines = ", ".join(f"({a}, {b})" for a, b in zip(numbers[::2], numbers[1::2], strict=True))
        return f"integral(lambda {variable}: {integrand}, {reach}, [{lines}])"


def needs_scipy(expr: sp.Basic) -> bool:
    return bool(expr.has(Quad, OwenT, sp.LambertW))


def with_quad(expr: sp.Expr) -> sp.Expr:
    """The expression with closed forms where there are any, and a `Quad` for each other average."""
    if not expr.has(Average, sp.Integral):
        return expr
    done = by_formulas(lowered(expr)).replace(sp.DiracDelta, lambda *_: sp.S.Zero)
    return done.replace(lambda e: isinstance(e, Average), _unblurred).replace(
        lambda e: isinstance(e, Average), lambda node: _as_quad(node, expr)
    )


def _unblurred(node: Average) -> sp.Expr:
    law, (variable, *_) = node.measure.law, node.variables
    if not isinstance(law, Standard) or law.blur == 0:
        return node
    z = sp.Dummy(real=True)
    inner = Average(
        node.function.xreplace({variable: variable + sp.sqrt(law.blur) * z}), [z], STANDARD
    )
    return Average(inner, [variable], Measure.of(Standard(law.family, law.values)))


def _as_quad(node: Average, whole: sp.Expr) -> sp.Expr:
    if is_sum(node.measure):
        raise NoClosedForm("An average over samples or many atoms has no code. Use .solve(...).")
    t = fresh("_t", node, whole)
    function = node.function.xreplace({node.variables[0]: t})
    integrand = _in_logarithms(function) * (1 if node.measure == FLAT else density(node.measure, t))
    plain = function.replace(Quad, lambda *_: sp.Dummy())  # an inner integral is smooth
    forms = [feature.form for feature in Anatomy([plain], t).features]
    lines = [e for form in forms for e in (derivative(form, t), form.xreplace({t: sp.S.Zero}))]
    return Quad(integrand, t, _REACH if node.measure == STANDARD else sp.oo, *lines)


def _in_logarithms(expr: sp.Expr) -> sp.Expr:
    """With cosh and Φ by their logarithms wherever they would leave the range of floats."""
    logs = {sp.cosh: _LOG_COSH, Phi: _LOG_PHI, phi: lambda z: -(z**2 + sp.log(2 * sp.pi)) / 2}

    def logarithm(argument: sp.Expr) -> sp.Expr:
        parts = (factor.as_base_exp() for factor in sp.Mul.make_args(argument))
        known, others = sp.sift(parts, lambda part: type(part[0]) in logs, binary=True)
        rest = sp.Mul(*(base**power for base, power in others))
        return sp.Add(*(n * logs[type(b)](*b.args) for b, n in known)) + sp.log(rest)

    def divides(e: sp.Basic) -> bool:
        factors = e.args if e.is_Mul else [e]
        return any(f.is_Pow and type(f.base) in logs and f.exp.is_negative for f in factors)

    def walk(e: sp.Basic) -> sp.Basic:
        if isinstance(e, Quad) or not e.args:
            return e
        if isinstance(e, sp.log):
            return logarithm(walk(e.args[0]))
        if divides(e):
            tails, others = sp.sift(
                sp.Mul.make_args(e), lambda f: type(f.as_base_exp()[0]) in logs, binary=True
            )
            return sp.exp(logarithm(sp.Mul(*tails)), evaluate=False) * sp.Mul(*map(walk, others))
        return e.func(*map(walk, e.args))

    return walk(expr)

"""Laws of scipy.stats and sympy.stats. Neither is imported unless the user has done so."""

import math
import pickle
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hdsym.errors import InvalidInput
from hdsym.laws import catalogue as own
from hdsym.laws.bound import Part
from hdsym.laws.law import Law
from hdsym.laws.opaque import OpaqueFamily
from hdsym.laws.sampling import typical_point
from hdsym.numeric.inputs import POSITIVE, REAL, Value, exact, read, show
from hdsym.symbolic.special import x

_times = np.frompyfunc(lambda a, b: exact(a) * exact(b), 2, 1)
_plus = np.frompyfunc(lambda a, b: exact(a) + exact(b), 2, 1)
_MASS_SLIP = 1e-10  # ten times the accuracy of a density in floats
# sympy.stats states (0, ∞) as the support of these. A mass other than 1 would reveal another.
_SUPPORTS: dict[str, Callable[[Any], sp.Interval]] = {
    "Davis": lambda law: sp.Interval(law.mu, sp.oo),
    "Frechet": lambda law: sp.Interval(law.m, sp.oo),
    "Kumaraswamy": lambda law: sp.Interval(0, 1),
}


class Shifted(Law):
    """The law of u + by."""

    def __init__(self, law: Law, by: Value) -> None:
        free = list(law._free)
        by = read(by, "loc", REAL, free)
        parts = tuple(part._replace(location=_plus(part.location, by)) for part in law._parts)
        vars(self).update(_given={"law": law, "by": by}, _free=free, _parts=parts)

    def __repr__(self) -> str:
        return f"{self.law} shifted by {show(self.by)}"


class Opaque(Law):
    """A scipy law with no counterpart, at a location and a scale: in floats only."""

    def __init__(self, standard: Any, name: str, loc: Value, scale: Value) -> None:
        free: list = []
        loc, scale = read(loc, "loc", REAL, free), read(scale, "scale", POSITIVE, free)
        if np.ndim(standard.support()[0]):
            raise InvalidInput(f"{name} has an array of shapes. Make one law for each.")
        if math.isnan(standard.support()[0]):
            raise InvalidInput(f"scipy does not allow the parameters of {name}. Check them.")
        vars(self).update(
            _given={"standard": standard, "name": name, "loc": loc, "scale": scale},
            _free=free,
            _parts=(Part(loc, (), _family(standard, name), scale),),
        )

    def __reduce__(self) -> tuple:
        import cloudpickle  # pickle refuses the classes that scipy makes inside functions

        return _unpickled, (cloudpickle.dumps(self.standard), self.name, self.loc, self.scale)

    def __repr__(self) -> str:
        moved = np.any(self.loc != 0) or np.any(self.scale != 1)
        return self.name + bool(moved) * f" at loc={show(self.loc)}, scale={show(self.scale)}"


def _unpickled(standard: bytes, name: str, loc: Value, scale: Value) -> Opaque:
    return Opaque(pickle.loads(standard), name, loc, scale)


_family = lru_cache(maxsize=64)(OpaqueFamily)


def _shifted(law: Law, by: Value) -> Law:
    return law if np.ndim(by) == 0 and by == 0 else Shifted(law, by)


def _gaussian(loc: Value, scale: Value) -> Law:
    return own.Gaussian(mean=loc, variance=_times(scale, scale))


def _student(loc: Value, scale: Value, df: Value) -> Law:
    if np.ndim(df) == 0 and df == math.inf:
        return _gaussian(loc, scale)
    return _shifted(own.StudentT(df, scale), loc)


_COUNTERPARTS: dict[str, Callable[..., Law]] = {
    "norm": _gaussian,
    "laplace": lambda loc, scale: _shifted(own.Laplace(scale), loc),
    "logistic": lambda loc, scale: _shifted(own.Logistic(scale), loc),
    "cauchy": lambda loc, scale: _shifted(own.Cauchy(scale), loc),
    "t": _student,
    "uniform": lambda loc, scale: own.Uniform(loc, _plus(loc, scale)),
}


def _counterpart(name: str, loc: Value, scale: Value, *shapes: Value) -> Law:
    loc, scale = read(loc, "loc", REAL, []), read(scale, "scale", POSITIVE, [])
    return _COUNTERPARTS[name](loc, scale, *shapes)


def adopted(law: Any, name: str) -> Law:
    """The law that a foreign object stands for."""
    stats, random = sys.modules.get("scipy.stats"), sys.modules.get("sympy.stats.rv")
    kinds = {kind.__name__ for kind in type(law).__mro__}
    if stats and (
        isinstance(getattr(law, "dist", law), stats.rv_discrete) or "DiscreteDistribution" in kinds
    ):
        raise InvalidInput(
            f"{name} is a discrete scipy law. Give hd.Discrete({{value: probability}})."
        )
    if stats and isinstance(law, stats.rv_continuous):
        if type(law) is type(getattr(stats, law.name, None)) or law.shapes:
            raise InvalidInput(
                f"{name} is the whole family {law.name}. Give its parameters: {law.name}(...)."
            )
        law = law()  # a histogram, or the user's own class: one law already
    if stats and isinstance(getattr(law, "dist", None), stats.rv_continuous):
        return _frozen(stats, law)
    if stats and "_ProbabilityDistribution" in kinds:
        return _modern(stats, law, sp.S.Zero, sp.S.One)
    if random and isinstance(law, sp.Expr) and law.has(random.RandomSymbol):
        return _random_variable(law, law.atoms(random.RandomSymbol))
    if isinstance(law, type):
        raise InvalidInput(f"{name} must be a law, not the class {law.__name__}. Call it.")
    if isinstance(law, list | tuple) or hasattr(law, "__array__") or "gaussian_kde" in kinds:
        raise InvalidInput(
            f"{name} must be a law, not a {type(law).__name__}. For data use hd.Empirical(samples)."
        )
    raise InvalidInput(
        f"{name} must be a law, such as hd.Gaussian(variance=1) or hd.Distribution('exp(-x^4)'), "
        f"not {law!r}."
    )


def _known(stats: Any, family: Any) -> str | None:
    """A subclass may reuse a name, so the class decides."""
    return next((n for n in _COUNTERPARTS if type(family) is type(getattr(stats, n))), None)


def _frozen(stats: Any, law: Any) -> Law:
    names = (law.dist.shapes or "").replace(",", " ").split()
    given = dict(zip([*names, "loc", "scale"], law.args, strict=False)) | law.kwds
    loc, scale, shapes = given.get("loc", 0), given.get("scale", 1), [given[n] for n in names]
    if known := _known(stats, law.dist):
        return _counterpart(known, loc, scale, *shapes)
    standard = law if len(given) == len(names) else law.dist(*shapes)
    return Opaque(standard, f"{law.dist.name}({', '.join(map(show, shapes))})", loc, scale)


def _modern(stats: Any, law: Any, loc: Value, scale: Value) -> Law:
    """loc + scale × a law of scipy's newer classes."""
    kind = type(law).__name__ if type(law).__module__.startswith("scipy.") else ""

    def moved(by: Any, factor: Any) -> tuple[Value, Value]:
        by, factor = read(by, "A location", REAL, []), read(factor, "A scale", REAL, [])
        return _plus(loc, _times(scale, by)), _times(scale, factor)

    if kind == "ShiftedScaledDistribution":
        return _modern(stats, law._dist, *moved(law.loc, law.scale))
    if kind == "Mixture":
        parts = [_modern(stats, part, loc, scale) for part in law.components]
        return own.Mixture(zip(law.weights, parts, strict=True))
    known = {"Normal": "norm", "StandardNormal": "norm", "Logistic": "logistic"}.get(kind)
    known = known or _known(stats, getattr(getattr(type(law), "_pdf_formula", 0), "__self__", 0))
    if kind == "Uniform" or known == "uniform":
        a, b = (moved(end, 1)[0] for end in law.support())
        return own.Uniform(np.minimum(a, b), np.maximum(a, b))
    if kind == "Normal":
        loc, scale = moved(law.mu, law.sigma)
    if known:  # all of these are even
        return _counterpart(known, loc, abs(scale), *([law.df] if known == "t" else []))
    if np.all(scale < 0):
        law, scale = -law, -scale
    return Opaque(law, str(law), loc, scale)


def _random_variable(expr: sp.Expr, variables: set) -> Law:
    """a + b X for one random variable X of sympy.stats."""
    variable, *others = variables
    line = expr.xreplace({variable: (u := sp.Dummy(real=True))})
    if others or not line.is_polynomial(u) or sp.degree(line, u) != 1:
        raise InvalidInput(
            f"{expr} is not of the form a + b*X for one random variable X. "
            "Give its density to hd.Distribution."
        )
    a, b = (_exact(e) for e in (line.xreplace({u: sp.S.Zero}), line.diff(u)))
    space = variable.pspace
    law: Any = getattr(space, "distribution", None)
    law = None if law is None else _exact(law)  # before sympy computes with its floats
    if getattr(space, "is_Finite", False) and isinstance(
        table := getattr(law, "dict", 0), dict | sp.Dict
    ):
        values = list(map(sp.S, table))
        if set(map(str, values)) == {"H", "T"} or not all(isinstance(v, sp.Expr) for v in values):
            raise InvalidInput(
                f"The values of {variable} are labels, not numbers: {values}. "
                "For a coin with the faces ±1, use hd.Rademacher()."
            )
        _check_total(variable, sp.Add(*table.values()).evalf(20), "its values")
        return own.Discrete({a + b * at: _plain(p) for at, p in table.items()})
    if type(space).__name__ != "SingleContinuousPSpace":
        raise InvalidInput(
            f"{expr} has neither a density on the line nor a finite list of values. "
            "Use hd.Discrete({value: probability}) or hd.Distribution(density)."
        )
    kind, given = type(law).__name__.removesuffix("Distribution"), law.args
    size = -b if b.is_negative else b
    if kind in ("Normal", "Laplace", "Logistic", "Cauchy"):
        loc, scale = given
        return _counterpart(kind.lower().replace("normal", "norm"), a + b * loc, size * scale)
    if kind == "StudentT":
        return _counterpart("t", a, size, given[0])
    if kind == "Uniform":
        return own.Uniform(*[a + b * end for end in given][:: -1 if b.is_negative else 1])
    support = _SUPPORTS[kind](law) if kind in _SUPPORTS else law.set
    density = _unnormalised(law.pdf(x), support)
    if law.pdf(x).free_symbols | support.free_symbols <= {x}:
        _check_total(variable, _mass(law.pdf(x), own.Distribution(density)), support)
    return own.Distribution(density.xreplace({x: (x - a) / b}))


def _plain(probability: sp.Expr) -> sp.Expr:
    """A ratio of beta functions, as in BetaBinomial, cancelled to the fraction that it is."""
    return sp.gammasimp(sp.S(probability).rewrite(sp.beta, sp.gamma))


def _unnormalised(pdf: sp.Expr, support: sp.Set) -> sp.Expr:
    """A density on the whole line, without constants such as Γ(k), which text cannot hold."""
    constant, shape = sp.factor_terms(pdf).as_independent(x, as_Add=False)
    pieces = support.args if isinstance(support, sp.Union) else [support]
    inside = [
        sp.And(*(c for c in (x > piece.inf, x < piece.sup) if not c.has(sp.oo, -sp.oo)))
        for piece in pieces
    ]
    return sp.Piecewise((-shape if constant.is_negative else shape, sp.Or(*inside)), (0, True))


def _mass(pdf: sp.Expr, normalised: Law) -> sp.Expr:
    """The integral of a density, which is its ratio to the normalised one at any place."""
    at = exact(float(typical_point(normalised)))
    return pdf.xreplace({x: at}).evalf(20) / normalised.pdf(at)


def _check_total(variable: sp.Expr, mass: sp.Expr, support: object) -> None:
    if mass.is_number and not abs(complex(mass) - 1) < _MASS_SLIP:
        raise InvalidInput(
            f"sympy gives {variable} the mass {mass.evalf(12)} on {support}, not 1. "
            "Give the law to hd.Distribution, which normalises a density, or to hd.Discrete."
        )


def _exact(expr: Any) -> sp.Expr:
    expr = sp.S(expr)
    return expr.xreplace({f: exact(f) for f in expr.atoms(sp.Float)})

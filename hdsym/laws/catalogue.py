"""The catalogue of laws. An entry states a density, or an atom, and where it stands."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from hdsym.errors import InvalidInput
from hdsym.laws.bound import Part
from hdsym.laws.density import Family, typed_family
from hdsym.laws.law import Law, as_law
from hdsym.numeric.answer import check, derive
from hdsym.numeric.cases import lift, placeholders
from hdsym.numeric.inputs import (
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    Value,
    difference,
    exact,
    read,
    require,
    show,
)
from hdsym.symbolic.parse import expression
from hdsym.symbolic.pieces import Oracle
from hdsym.symbolic.special import x

MAX_PARTS = 1000
_WEIGHT_SLIP = 1e-12  # what weights such as three floats 1/3 may miss of 1


class Gaussian(Law):
    """The normal law. With variance 0 it is a point mass."""

    def __init__(self, *, mean: Value = 0, variance: Value = 1) -> None:
        free: list = []
        mean, variance = (
            read(mean, "mean", REAL, free),
            read(variance, "variance", NON_NEGATIVE, free),
        )
        vars(self).update(
            _given={"mean": mean, "variance": variance},
            _free=free,
            _parts=(Part(mean, (variance,)),),
        )


class PointMass(Law):
    """All mass at one point. PointMass(0) is no noise."""

    def __init__(self, at: Value) -> None:
        free: list = []
        at = read(at, "at", REAL, free)
        vars(self).update(_given={"at": at}, _free=free, _parts=(Part(at),))


class Scaled(Law):
    """A standard density at some scale."""

    family: Family

    def __init__(self, scale: Value = 1) -> None:
        free: list = []
        scale = read(scale, "scale", POSITIVE, free)
        vars(self).update(
            _given={"scale": scale}, _free=free, _parts=(Part(0, (), self.family, scale),)
        )


class Laplace(Scaled):
    """exp(−|x|/scale), normalised."""

    family = Family(sp.exp(-abs(x)) / 2)


class Logistic(Scaled):
    """1/cosh²(x/(2 scale)), normalised."""

    family = Family(
        sp.cosh(x / 2) ** -2 / 4,
        moment=lambda n, _: sp.S.Zero if n % 2 else abs((2**n - 2) * sp.bernoulli(n)) * sp.pi**n,
        fisher=sp.Rational(1, 3),
    )


(_DF,) = placeholders(["positive"])


def _student_moment(n: int, oracle: Oracle, df: sp.Expr = _DF) -> sp.Expr:
    if n and (oracle.sign(df - n) <= 0 or oracle.sign(df - n, "strict") <= 0):
        return sp.oo
    return sp.S.Zero if n % 2 else sp.Mul(*(df * (k - 1) / (df - k) for k in range(2, n + 1, 2)))


class Cauchy(Scaled):
    """1/(1 + (x/scale)²), normalised."""

    family = Family(
        1 / (sp.pi * (1 + x**2)), moment=lambda n, _: sp.oo if n else sp.S.One, fisher=sp.S.Half
    )


class StudentT(Law):
    """(1 + (x/scale)²/df)^(−(df + 1)/2), normalised."""

    family = Family(
        (1 + x**2 / _DF) ** (-(_DF + 1) / 2)
        * sp.gamma((_DF + 1) / 2)
        / sp.gamma(_DF / 2)
        / sp.sqrt(sp.pi * _DF),
        [_DF],
        moment=_student_moment,
        fisher=(_DF + 1) / (_DF + 3),
    )

    def __init__(self, df: Value, scale: Value = 1) -> None:
        free: list = []
        df, scale = read(df, "df", POSITIVE, free), read(scale, "scale", POSITIVE, free)
        vars(self).update(
            _given={"df": df, "scale": scale},
            _free=free,
            _parts=(Part(0, (), self.family, scale, (df,)),),
        )


class Uniform(Law):
    """Flat between two ends."""

    family = Family(sp.Piecewise((1, (x >= 0) & (x <= 1)), (0, True)))

    def __init__(self, lower: Value, upper: Value) -> None:
        free: list = []
        lower, upper = read(lower, "lower", REAL, free), read(upper, "upper", REAL, free)
        width = difference(upper, lower)
        require(
            width > 0, f"Uniform needs lower < upper, not {show(lower)} and {show(upper)}.", free
        )
        vars(self).update(
            _given={"lower": lower, "upper": upper},
            _free=free,
            _parts=(Part(lower, (), self.family, width),),
        )


class Distribution(Law):
    """The law with a typed density, which need not be normalised."""

    def __init__(self, density: Any) -> None:
        density = expression(density)
        vars(self).update(_given={"density": density})
        self._lift(())
        if self._free:  # a symbol that must be positive gives shorter formulas if it is known to be
            (_, first), *others = derive(self.bind, self._free)
            self._lift([] if others else first.roles)
        check(self.bind, self._free)

    def _lift(self, roles: Sequence[sp.Rel]) -> None:
        shape, parameters, symbols = lift(
            self.density, positive=[r.lhs for r in roles if r == (r.lhs > 0)]
        )
        part = Part(0, (), typed_family(shape, parameters), 1, symbols)
        vars(self).update(_free=[*symbols, *roles], _parts=(part,))

    def __repr__(self) -> str:
        return f"Distribution('{self.density}')"


def _mixture(law: Law, given: dict, pairs: Sequence[tuple[Value, Law]], free: list) -> None:
    parts = tuple(
        part._replace(weights=(*part.weights, weight))
        for weight, each in pairs
        for part in each._parts
    )
    if len(parts) > MAX_PARTS:
        raise InvalidInput(
            f"A law may have {MAX_PARTS} components, not {len(parts)}. For samples use Empirical."
        )
    vars(law).update(
        _given=given, _free=free + [item for _, each in pairs for item in each._free], _parts=parts
    )


def _weights(weights: Iterable[Value], name: str, free: list) -> list[Value]:
    """Weights that add up to exactly 1. A slip of float rounding is spread over all of them."""
    weights = [read(weight, name, PROBABILITY, free) for weight in weights]
    excess: Any = -1
    for weight in weights:
        excess = difference(weight, -excess)
    if isinstance(excess, sp.Expr) and sp.simplify(excess).free_symbols:
        raise InvalidInput(
            f"The {name}s add up to {excess + 1}, not 1. Write the last as 1 minus the others."
        )
    excess = sp.simplify(excess) if isinstance(excess, sp.Expr) else excess
    if np.any(np.abs(np.asarray(excess, float)) > _WEIGHT_SLIP):
        raise InvalidInput(
            f"The {name}s add up to {show(np.asarray(excess, float) + 1)}, not 1. "
            "Divide them by their sum."
        )
    if np.ndim(excess) == 0 and excess != 0:
        return [exact(weight) / (1 + exact(excess)) for weight in weights]
    return weights


class Mixture(Law):
    """Each law with its weight, as in Mixture([(0.9, Gaussian()), (0.1, Cauchy())])."""

    def __init__(self, components: Iterable[tuple[Value, Any]]) -> None:
        try:
            weights, laws = zip(*components, strict=True)
        except (TypeError, ValueError) as error:
            raise InvalidInput("Mixture takes a list of pairs (weight, law).") from error
        free: list = []
        checked = [as_law(law, "The second of each pair (weight, law)") for law in laws]
        pairs = list(zip(_weights(weights, "weight", free), checked, strict=True))
        _mixture(self, {"components": tuple(pairs)}, pairs, free)

    def __repr__(self) -> str:
        return f"Mixture([{', '.join(f'({show(w)}, {law})' for w, law in self.components)}])"


class Discrete(Law):
    """Finitely many values, as in Discrete({0: 0.9, 1: 0.1})."""

    def __init__(self, table: Mapping[Value, Value]) -> None:
        table = dict(table) if isinstance(table, tuple) else table
        if not hasattr(table, "items") or not 0 < len(table) <= MAX_PARTS:
            raise InvalidInput(
                f"Discrete takes a dictionary {{value: probability}} of 1 to {MAX_PARTS} entries. "
                "For samples use Empirical."
            )
        free: list = []
        values, weights = zip(*table.items(), strict=True)
        pairs = list(zip(_weights(weights, "weight", free), map(PointMass, values), strict=True))
        _mixture(self, {"table": tuple((atom.at, weight) for weight, atom in pairs)}, pairs, free)

    def __repr__(self) -> str:
        return f"Discrete({{{', '.join(f'{show(v)}: {show(w)}' for v, w in self.table)}}})"


class Rademacher(Law):
    """−1 or 1, equally likely."""

    def __init__(self) -> None:
        _mixture(self, {}, [(0.5, PointMass(-1)), (0.5, PointMass(1))], [])


class BernoulliGaussian(Law):
    """Zero, or with probability `density` a Gaussian of that variance."""

    def __init__(self, *, density: Value, variance: Value = 1) -> None:
        free: list = []
        density, slab = read(density, "density", PROBABILITY, free), Gaussian(variance=variance)
        pairs: list = [(difference(1, density), PointMass(0)), (density, slab)]
        _mixture(self, {"density": density, "variance": slab.variance}, pairs, free)

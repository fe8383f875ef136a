"""A law's energy, −log density, as a convex function."""

import math
from functools import lru_cache
from typing import Any

import sympy as sp

from hdsym.convex.form import Form, form_of
from hdsym.convex.function import Convex, ConvexFunction
from hdsym.errors import InvalidInput, NoClosedForm, NotConvex
from hdsym.laws.density import Density, energy
from hdsym.laws.samples import Samples
from hdsym.numeric.answer import check, derive
from hdsym.numeric.cases import placeholders
from hdsym.symbolic.special import phi, x


class Energy(ConvexFunction):
    """−log pdf of a Gaussian, or of one density that is not smoothed."""

    def __init__(self, law: Any) -> None:
        (part,) = law._parts
        if part.family:
            symbols = [item for item in law._free if isinstance(item, sp.Basic)]
            numbers = [value.flat[0] if hasattr(value, "flat") else value for value in part.values]
            density = next(
                derive(
                    lambda ar: part.family.cases.select(ar, numbers, list(map(ar.number, numbers))),
                    symbols,
                )
            )[0]
            if (
                not symbols
                and min(density.tail_index(tuple(numbers), s) for s in (-1, 1)) < math.inf
            ):
                raise NotConvex("Its tail falls as a power of x.")
            form, values = _form(density, 0), (part.location, part.scale, *part.values)
        else:
            form, values = _form(None, len(part.blurs)), (part.location, *part.blurs)
        vars(self).update(_given={"law": law}, _free=law._free, _form=form, _values=values)
        check(self.bind, law._free)

    def __repr__(self) -> str:
        return f"{self.law}.energy"


@lru_cache(maxsize=256)
def _form(density: Density | None, blurs: int) -> Form:
    if density is None:
        location, *variances = parameters = placeholders(["real"] * (1 + blurs))
        variance = sp.Add(*variances)
        standard = energy(phi(x).rewrite(sp.exp)).xreplace({x**2: (x - location) ** 2 / variance})
        return form_of(standard + sp.log(variance) / 2, parameters)
    location, scale = placeholders(["real", "positive"], len(density.parameters))
    expr = density.family.expr  # None for a scipy family
    whole = not (density.family.typed or expr is None or expr.is_Piecewise)
    standard = energy(expr) if whole else density.piecewise(energy, sp.oo)
    standard = standard.xreplace({x: (x - location) / scale})
    own = placeholders(
        ["real", "positive", *("positive" if p.is_positive else "real" for p in density.parameters)]
    )
    renamed = dict(zip((location, scale, *density.parameters), own, strict=True))
    return form_of((standard + sp.log(scale)).xreplace(renamed), own, True)


def _of_mixture(law: Any, mixed: bool) -> ConvexFunction:
    """By its formula if that can be proved convex, and else from its score in numbers."""
    from hdsym.laws.optimal_function import SmoothEnergy

    if mixed and not law._free:
        try:
            return Convex(-sp.log(law.pdf(x).rewrite(sp.exp)))
        except NotConvex:
            raise
        except (InvalidInput, NoClosedForm):
            pass
    elif any(isinstance(item, sp.Basic) for item in law._free):
        return Convex(-sp.log(law.pdf(x).rewrite(sp.exp)))
    return SmoothEnergy(law)


def energy_of(law: Any) -> ConvexFunction:
    part, *others = law._parts
    if any(type(p.location) is Samples or (p.family and p.family.expr is None) for p in law._parts):
        raise NoClosedForm(
            f"{law} has no formula for its energy. Type its density in hd.Distribution, "
            "or take the best convex loss from Problem.optimal()."
        )
    try:
        if not others and not (part.family and part.blurs):
            return Energy(law)
        return _of_mixture(law, bool(others))
    except NotConvex as error:
        raise NotConvex(
            f"{law} is not log-concave, so its energy is not convex. "
            f"Problem.optimal() gives the best convex loss and penalty. {error}"
        ) from None

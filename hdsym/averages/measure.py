"""A law as a sympy node, so that `subs` and `diff` reach its parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.averages.counts import Counts
from hdsym.averages.joint_gaussian import JointGaussian
from hdsym.errors import InvalidInput
from hdsym.laws.bound import Part
from hdsym.laws.catalogue import Distribution, Gaussian, Mixture
from hdsym.laws.empirical import Empirical
from hdsym.laws.foreign import Shifted
from hdsym.laws.law import Law, Smoothed
from hdsym.laws.marchenko_pastur import MarchenkoPastur
from hdsym.laws.samples import Samples
from hdsym.numeric.inputs import Frozen, exact, typeset
from hdsym.symbolic.special import x

_DRAW = sp.Symbol("<draw>", real=True)  # the x of a typed density, which is no free symbol


class Flat(Frozen):
    """The weight 1 on the whole line. An average over it is a plain integral."""

    def __init__(self) -> None:
        vars(self).update(_given={}, _free=[])


@dataclass(frozen=True)
class _Kept:
    """What a law holds besides numbers, such as its samples. Two are equal if their keys are."""

    value: Any = field(compare=False)
    key: Any


class _Call(NamedTuple):
    """A law's class and its arguments, in which `...` stands for each number."""

    kind: type
    arguments: tuple[tuple[str, Any], ...]


class _Template(sp.Atom):
    """A `_Call` as a leaf of a sympy expression."""

    __slots__ = ("call",)

    def __new__(cls, call: _Call) -> "_Template":
        self = super().__new__(cls)
        self.call = call
        return self

    def __getnewargs__(self) -> tuple:
        return (self.call,)

    def _hashable_content(self) -> tuple:
        return self.call.kind.__name__, hash(self.call)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Template) and self.call == other.call

    __hash__ = sp.Atom.__hash__

    def _sympystr(self, printer: Any) -> str:
        return self.call.kind.__name__


def _taken_apart(item: Any, numbers: list[Any], swept: Sequence[np.ndarray]) -> Any:
    """The template of a law or of one of its arguments. Its numbers are added to `numbers`."""
    if isinstance(item, Distribution):
        numbers.append(item.density.xreplace({x: _DRAW}))
        return _Call(Distribution, (("density", ...),))
    if isinstance(item, Frozen):
        given = item._given.items()
        return _Call(
            type(item), tuple((name, _taken_apart(v, numbers, swept)) for name, v in given)
        )
    if isinstance(item, tuple):
        return tuple(_taken_apart(each, numbers, swept) for each in item)
    if any(item is array for array in swept):
        numbers.append(item)
        return ...
    if isinstance(item, np.ndarray):
        return _Kept(item, tuple(item.ravel().tolist()))
    try:
        numbers.append(exact(item))
    except sp.SympifyError:  # a name, a scipy law, or None
        return _Kept(item, item)
    return ...


def _put_together(template: Any, numbers: Any) -> Any:
    if isinstance(template, _Call):
        return template.kind(**{name: _put_together(t, numbers) for name, t in template.arguments})
    if isinstance(template, tuple):
        return tuple(_put_together(each, numbers) for each in template)
    return template.value if isinstance(template, _Kept) else next(numbers).xreplace({_DRAW: x})


@lru_cache(maxsize=1024)
def _law(template: _Template, numbers: tuple[sp.Expr, ...]) -> Any:
    return _put_together(template.call, iter(numbers))


class Measure(sp.Basic):
    """A law, held as its template and its parameters. Values that the law forbids are refused."""

    is_commutative = True

    def __new__(cls, template: _Template, *numbers: sp.Expr) -> "Measure":
        numbers = tuple(map(sp.S, numbers))
        _law(template, numbers)
        return super().__new__(cls, template, *numbers)

    @classmethod
    def of(cls, law: Frozen, pick: Callable[[Any], sp.Expr] | None = None) -> "Measure":
        """The node for a law. `pick` turns each parameter, arrays included, into one formula."""
        swept = [item for item in law._free if isinstance(item, np.ndarray)]
        if swept and not pick:
            raise InvalidInput(
                f"{law} holds an array, which a formula cannot. Put a symbol in its place, and "
                "give the array to evaluate."
            )
        numbers: list[Any] = []
        template = _Template(_taken_apart(law, numbers, swept))
        return cls(template, *(map(pick, numbers) if pick else numbers))

    @property
    def law(self) -> Any:
        return _law(self.args[0], self.args[1:])

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return super().free_symbols - {_DRAW}

    @property
    def conditions(self) -> list[sp.Rel]:
        """What the symbols must satisfy for the law to exist, ends included."""
        closed = (item.gts >= item.lts for item in self.law._free if isinstance(item, sp.Rel))
        return [condition for condition in closed if condition is not sp.true]

    @property
    def gaussian(self) -> tuple[list[sp.Expr], sp.Matrix] | None:
        """The means and the covariance, if the law is Gaussian."""
        law = self.law
        if isinstance(law, JointGaussian):
            return list(law.mean), sp.Matrix(law.covariance)
        if isinstance(law, Gaussian):
            return [exact(law.mean)], sp.Matrix([[exact(law.variance)]])
        return None

    @property
    def part(self) -> Part | None:
        """The one part of a law that is a plain density or a set of samples."""
        if not isinstance(self.law, Law) or len(self.law._parts) > 1:
            return None
        (part,) = self.law._parts
        plain = part.family or isinstance(part.location, Samples)
        return part if plain and not part.blurs and not part.weights else None

    @property
    def is_simple(self) -> bool:
        """Whether it is no mixture, atom or smoothed law, which `terms` takes apart."""
        return bool(self.gaussian or self.part or isinstance(self.law, Flat | Counts))

    def _sympystr(self, printer: Any) -> str:
        return repr(self.law)

    def _latex(self, printer: Any) -> str:
        law = self.law
        if isinstance(law, Gaussian):
            mean, variance = map(printer._print, self.args[1:])
            return rf"\mathcal{{N}}\left({mean}, {variance}\right)"
        return law._latex(printer) if isinstance(law, JointGaussian) else typeset(law)


STANDARD = Measure.of(Gaussian())
FLAT = Measure.of(Flat())


class Term(NamedTuple):
    """One term of a mixture: location + a draw from `core` + Gaussian noise of variance `blur`."""

    weight: sp.Expr
    location: sp.Expr
    blur: sp.Expr
    core: Measure | None


def terms(law: Law) -> list[Term]:
    """A law as a mixture of terms, whose cores are plain densities or samples."""
    if isinstance(law, Mixture | MarchenkoPastur):
        pairs = ((exact(weight), terms(each)) for weight, each in law.components)
        return [t._replace(weight=weight * t.weight) for weight, each in pairs for t in each]
    if isinstance(law, Smoothed):
        return [t._replace(blur=t.blur + exact(law.q)) for t in terms(law.law)]
    if isinstance(law, Shifted):
        return [t._replace(location=t.location + exact(law.by)) for t in terms(law.law)]
    found = []
    for part in law._parts:
        weight, blur = sp.Mul(*map(exact, part.weights)), sp.Add(*map(exact, part.blurs))
        if isinstance(part.location, Samples):
            found.append(Term(weight, sp.S.Zero, blur, Measure.of(Empirical(law.samples))))
        elif part.family is None:
            found.append(Term(weight, exact(part.location), blur, None))
        else:
            found.append(Term(weight, sp.S.Zero, blur, Measure.of(law)))
    return found

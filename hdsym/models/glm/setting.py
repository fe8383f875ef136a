"""A GLM with its estimator, as the expressions that its equations are made of."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.averages.closed import closed
from hdsym.averages.features import over_seen
from hdsym.averages.measure import Measure
from hdsym.averages.node import Binding, averaged
from hdsym.averages.symmetry import is_symmetric
from hdsym.convex.function import ConvexFunction, as_convex, substitute
from hdsym.convex.label_loss import LabelLoss, y
from hdsym.convex.proximal import STEP, Proximal, Y, as_stated, for_numbers, with_variable
from hdsym.laws.features import Features, features_of, resting_place
from hdsym.laws.law import Law
from hdsym.models.glm.channels import OutputChannel
from hdsym.models.glm.statement import ALPHA, FAINT
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import Frozen, Value, exact
from hdsym.plain import anywhere
from hdsym.symbolic.special import x

Given = dict[sp.Symbol, Value]
# Parameters that leave the formulas alone, unless they have one of these special values.
_SIZES = {"variance": (0,), "scale": (), "density": (0, 1), "flip": (0, 0.5, 1)}
S, T = sp.Symbol("<s>", real=True), sp.Symbol("<t>", positive=True)
_OFFSET, _REST = sp.symbols("<offset> <rest>", real=True)


class Data(NamedTuple):
    """How the labels arise. `offset` is the true intercept, or None if none is fitted."""

    channel: OutputChannel
    signal: Law
    features: Features | None
    offset: sp.Expr | None

    def over_coefficients(self, expr: sp.Expr) -> sp.Expr:
        """The average over a feature's variance `T` > 0 and its true coefficient `S`."""
        if self.features:
            return over_seen(self.features, expr, T, S)
        return averaged(expr.xreplace({T: sp.S.One}), [Binding((S,), Measure.of(self.signal))])

    @property
    def power(self) -> sp.Expr:
        """The variance of the true field."""
        return _power(self)

    @property
    def is_blind(self) -> bool:
        """Whether a field and its negative give the same labels, so that no line fits them."""
        return self.channel.is_even(self.offset or sp.S.Zero)


@lru_cache(maxsize=256)
def _power(data: Data) -> sp.Expr:
    return closed(data.over_coefficients(T * S**2))


class Setting(NamedTuple):
    """`losses` has that of the labels +1 and −1, or one that holds the label y.

    The `inflation` is 0 by symmetry unless it is `tilted`, and the intercept unless it is `moved`.
    `rest` is the estimate of a feature of variance 0. Under `wild` noise the loss has no mean.
    """

    alpha: sp.Expr
    data: Data
    losses: tuple[Proximal, ...]
    penalty: Proximal | None
    tilted: bool
    moved: bool
    rest: sp.Expr = sp.S.Zero
    wild: bool = False

    def loss(self, label: sp.Expr) -> Proximal:
        if self.data.channel.binary:
            return self.losses[int(label != 1)]
        return Proximal(*(e.xreplace({y: label}) for e in self.losses[0]))


def data_in_numbers(ar: Arithmetic, model: Any, penalty: Any, given: Given) -> Data:
    """With symbols for the parameters, so that new values need no sympy. They join `given`."""
    channel = _held(ar, model.channel, "channel", given)
    signal = _held(ar, model.signal, "signal", given)
    covariance = model.covariance and _held(ar, model.covariance, "covariance", given)
    offset = None if model.intercept is None else sp.S.Zero
    if offset is not None and anywhere(ar.pick(model.intercept) != 0):
        offset, given[_OFFSET] = _OFFSET, model.intercept
    return Data(channel, signal, features_of(covariance, signal, penalty), offset)


def in_numbers(
    ar: Arithmetic, model: Any, loss: LabelLoss, penalty: ConvexFunction | None, exact_kinks: bool
) -> tuple[Setting, Given]:
    """The setting at the points of an arithmetic, and the values of its symbols.

    With `exact_kinks` the functions keep their numbers, so that a kink can be compared with one.
    """
    given: Given = {ALPHA: model.alpha, FAINT: ar.kit.eps**3}  # far below any digit shown
    held = None if exact_kinks else given
    data = data_in_numbers(ar, model, penalty, given)
    losses = _losses(data, loss, lambda f, role: for_numbers(ar, f, role, held))
    own, rest = penalty and for_numbers(ar, penalty, "penalty", held), sp.S.Zero
    own = own if own and own.slope != 0 else None  # a weight of 0
    if data.features and np.any(model.covariance.share != 1):
        ar.single()
        if place := resting_place(penalty, ar)[0]:
            rest, given[_REST] = _REST, place
    tilted, moved = _asymmetries(data, loss, _is_even(penalty))
    wild = _is_wild(ar, model.channel, loss)
    return Setting(ALPHA, data, losses, own, tilted, moved, rest, wild), given


def _is_wild(ar: Arithmetic, channel: OutputChannel, loss: LabelLoss) -> bool:
    """A loss that grows as a power p does so at its proximal point as p or p/(p − 1), the lower."""
    noise, moved = getattr(channel, "noise", None), not channel.binary and loss.moved
    if not (noise and moved and moved.tilt == 0 and (stretch := moved.shift.diff(y)).is_number):
        return False
    for side in -1, 1:
        if np.any((index := noise.bind(ar).tail_index(side)) < math.inf):
            curve, end = _convex(moved.core).curve(), -side * int(sp.sign(stretch))
            if end * curve.slope_range()[end > 0] > 0:
                slope = curve.growth(end)
                if np.any(index <= 1 + min(slope, 1 / slope if slope else 0)):
                    return True
    return False


def in_symbols(model: Any, loss: LabelLoss, penalty: ConvexFunction | None, free: list) -> Setting:
    """The setting in the user's numbers and names, with the signs that their roles give them."""
    roles = [item for item in free if isinstance(item, sp.Gt) and item.rhs == 0]
    signs = {str(r.lhs): sp.Symbol(str(r.lhs), positive=True) for r in roles if r.lhs.is_Symbol}
    if signs:
        model, loss, penalty = substitute((model, loss, penalty), signs)
    features = features_of(model.covariance, model.signal, penalty)
    offset = None if model.intercept is None else exact(model.intercept)
    data = Data(model.channel, model.signal, features, offset)
    own = as_stated(penalty) if penalty else None
    losses = _losses(data, loss, lambda f, _: as_stated(f))
    return Setting(
        exact(model.alpha), data, losses, own, *_asymmetries(data, loss, _is_even(penalty))
    )


@lru_cache(maxsize=1024)
def _size(name: str) -> sp.Symbol:
    return sp.Symbol(f"<{name}>", positive=True)


def _held(ar: Arithmetic, whole: Frozen, role: str, given: Given) -> Any:
    """A law or a channel with symbols for its `_SIZES`, and one number for any other array."""

    def hold(item: Any, name: str, is_swept: bool) -> Any:
        value, special = ar.pick(item) if is_swept else item, _SIZES.get(name.rpartition(" ")[2])
        is_number = is_swept or isinstance(item, int | float | Fraction)
        if special is not None and is_number and not any(anywhere(value == v) for v in special):
            symbol = _size(name)
            given[symbol] = item
            return symbol
        if is_swept:
            ar.single()
        return value

    return _changed(whole, role, hold, whole._free, _rebuilt_once)


def at_point(ar: Arithmetic, whole: Any) -> Any:
    """A number, a law or a function at one point of a sweep."""

    def pick(item: Any, _: str, is_swept: bool) -> Any:
        return ar.pick(item) if is_swept else item

    swept = whole._free if isinstance(whole, Frozen) else [whole]
    return _changed(whole, "", pick, swept, _rebuilt)


def _changed(item: Any, name: str, change: Callable, swept: list, build: Callable) -> Any:
    """An object with `change(argument, its name, whether it is swept)` for each argument."""
    if not isinstance(item, Frozen | tuple | dict):
        return change(item, name, isinstance(item, np.ndarray) and any(item is a for a in swept))
    old = dict(enumerate(item)) if isinstance(item, tuple) else getattr(item, "_given", item)
    new = {k: _changed(v, f"{name} {k}", change, swept, build) for k, v in old.items()}
    if all(new[k] is v for k, v in old.items()):
        return item
    if isinstance(item, Frozen):
        return build(type(item), tuple(new.items()))
    return tuple(new.values()) if isinstance(item, tuple) else new


def _rebuilt(kind: type, arguments: tuple) -> Frozen:
    return kind(**dict(arguments))


_rebuilt_once = lru_cache(maxsize=256)(_rebuilt)


def _losses(data: Data, loss: LabelLoss, proximal: Any) -> tuple[Proximal, ...]:
    """`proximal(f, role)` gives the expressions of a convex function."""
    if data.channel.binary:
        plus = proximal(loss.at(1), "loss")
        return plus, _mirrored(plus) if loss.is_of_margin else proximal(loss.at(-1), "other loss")
    if loss.moved is None:
        f = _convex(loss.expression)
        return (as_stated(f) if loss._free else with_variable(f, y),)
    return (_moved(proximal(_convex(loss.moved.core), "loss"), *loss.moved[1:]),)


_convex = lru_cache(maxsize=256)(as_convex)


@lru_cache(maxsize=256)
def _mirrored(f: Proximal) -> Proximal:
    """Of x ↦ f(−x)."""
    place, slope, value = f.at(-Y, STEP)
    return Proximal(-place, -slope, value)


@lru_cache(maxsize=256)
def _moved(f: Proximal, shift: sp.Expr, tilt: sp.Expr, offset: sp.Expr) -> Proximal:
    """Of x ↦ f(x − shift) + tilt·x + offset."""
    place, slope, value = f.at(Y - shift - STEP * tilt, STEP)
    return Proximal(place + shift, slope + tilt, value + tilt * (place + shift) + offset)


@lru_cache(maxsize=256)
def _asymmetries(data: Data, loss: LabelLoss, even_penalty: bool) -> tuple[bool, bool]:
    """Whether the inflation, and the intercept, can be other than 0. No precision would show 0."""
    centred = not (data.features and data.features.paired) and is_symmetric(Measure.of(data.signal))
    tilted = data.power != 0 and not (data.is_blind and (even_penalty or centred))
    if data.offset is None:
        return tilted, False
    mirrored = loss.is_of_margin if data.channel.binary else loss.is_mirrored
    return tilted, not (data.offset == 0 and data.channel.is_odd and mirrored)


def _is_even(f: ConvexFunction | None) -> bool:
    if f is None or f._form is None:
        return f is None
    return _is_even_formula(f._form.expr)


@lru_cache(maxsize=256)
def _is_even_formula(expr: sp.Expr) -> bool:
    return bool(expr == expr.xreplace({x: -x}))


def point_count(ar: Arithmetic) -> int:
    """How many points an arithmetic works on at once."""
    return len(ar.where[1][0]) if ar.sweep else 1  # type: ignore[index]

"""The equations of a GLM and the fields of its solution, as stages for the solvers."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from hdsym.averages.closed import closed
from hdsym.averages.derivative import derivative
from hdsym.convex.proximal import STEP, Proximal, Y
from hdsym.equations.stages import Stage, stage
from hdsym.errors import InvalidInput
from hdsym.models.glm import means
from hdsym.models.glm.means import H, S, W
from hdsym.models.glm.setting import Setting
from hdsym.models.glm.statement import (
    ALPHA,
    FAINT,
    LOSS,
    POWER,
    SIGNAL,
    UNKNOWNS,
    Unknowns,
    symbols,
    updates,
)
from hdsym.symbolic.special import Phi, phi


class Fields(NamedTuple):
    """What a solution reports. One that a model does not have is None."""

    overlap: sp.Expr
    self_overlap: sp.Expr
    q_s: sp.Expr
    inflation: sp.Expr
    spread: sp.Expr
    lambda_rho: sp.Expr
    intercept: sp.Expr | None
    train_loss: sp.Expr
    test_error: sp.Expr | None
    gain: sp.Expr
    q_d: sp.Expr
    lambda_sigma: sp.Expr


FIELDS = Fields(*symbols(Fields, " ".join(Fields._fields), "<the {}>"))
_NEXT = Unknowns(*symbols(Unknowns, "inflation intercept gain", "<next {}>"))


class Iteration(NamedTuple):
    """State evolution: the stages lead from the fitted field's `unknowns` to their `updates`."""

    stages: tuple[Stage, ...]
    unknowns: tuple[sp.Symbol, ...]
    updates: tuple[sp.Symbol, ...]


def is_plain(setting: Setting) -> bool:
    """Whether the signal's side hands its arguments on unchanged."""
    return not (setting.penalty or setting.data.features)


def updates_of(setting: Setting) -> Unknowns:
    """The `updates` at this alpha and power, and with what symmetry fixes put in."""
    table = {ALPHA: setting.alpha, POWER: setting.data.power}
    table |= dict(zip(UNKNOWNS, means.unknowns_of(setting), strict=True))
    return Unknowns(*(update.xreplace(table) for update in updates()))


def _least_bend(penalty: Proximal | None) -> sp.Expr:
    """The least second derivative of a piecewise quadratic, and 0 for any other function."""
    kept = derivative(penalty.place, Y) if penalty else sp.S.One
    pieces = [e for e, _ in kept.args] if kept.is_Piecewise else [kept]
    bends = [sp.cancel((1 / e - 1) / STEP) for e in pieces if e != 0 and not e.has(Y)]
    return sp.Min(*bends) if bends and not sp.Tuple(*pieces).has(Y) else sp.S.Zero


def train_loss(setting: Setting) -> sp.Expr:
    if setting.wild:
        return sp.oo
    at = means.unknowns_of(setting)
    return means.over_labels(setting.data, at, lambda y: setting.loss(y).at(Y, at.lambda_rho).value)


def _loss_stage(setting: Setting, at: Unknowns) -> Stage:
    """Averages that are integrated as they stand share their nodes with the `train_loss`."""
    own = means.loss_means(setting, at)
    if own.sizes is not None:
        return own
    values = (*own.values, train_loss(setting))
    return Stage((*own.names, FIELDS.train_loss), values, None, _may_close(setting, values))


def _may_close(setting: Setting, values: Sequence[sp.Expr]) -> bool:
    """Whether they are polynomial pieces times steps or Φ, which Owen's T does in a few terms.

    An intercept would split each term into cases, which take seconds to derive.
    """
    kinds = {type(f) for value in values for f in value.atoms(sp.Function)}
    simple = setting.data.channel.binary and not setting.moved and means.has_formula(setting.data)
    return simple and kinds <= {sp.Piecewise, sp.Heaviside, Phi, phi}


@lru_cache(maxsize=256)
def iteration(setting: Setting) -> Iteration:
    """The loss's side and then the signal's, once round."""
    if not any(loss.slope.has(Y) for loss in setting.losses):
        raise InvalidInput(
            "The loss is linear in x, which makes the steps of the equations infinite. Add a small "
            "square to it, as in -y*x + 1e-9*x^2."
        )
    at, data, new = means.unknowns_of(setting), setting.data, updates_of(setting)
    # Where all predictions lie on a straight part of the loss, its bend underflows and the steps
    # overflow. A faint share of the penalty's own bend keeps them finite, and changes no digit.
    firm = {LOSS.bend: LOSS.bend + FAINT * _least_bend(setting.penalty) / setting.alpha}
    stages = [
        means.conditioning(data, at),
        _loss_stage(setting, at),
        stage({n: v.xreplace(firm) for n, v in zip(at[4:], new[4:], strict=True) if n != 0}),
    ]
    if is_plain(setting):
        new = new._replace(inflation=at.gain, spread=at.q_d, lambda_rho=at.lambda_sigma)
    else:
        # The new spread is taken about the new inflation.
        ahead = at._replace(inflation=means.AHEAD * int(setting.tilted), intercept=sp.S.Zero)
        overlap, error, kept = means.signal_means(data, setting.penalty, ahead).values
        stages += [
            means.reduced(data, {SIGNAL.overlap: overlap, SIGNAL.kept: kept}),
            stage({means.AHEAD: new.inflation if setting.tilted else 0}),
            means.reduced(data, {SIGNAL.error: error}),
        ]
    own = [i for i, unknown in enumerate(at[:4]) if unknown != 0]
    stages.append(stage({_NEXT[i]: new[i] for i in own}))
    return Iteration(tuple(stages), tuple(at[i] for i in own), tuple(_NEXT[i] for i in own))


@lru_cache(maxsize=256)
def field_stages(setting: Setting) -> tuple[Stage, ...]:
    """The stages of the iteration, and then those of the `FIELDS` that the model has."""
    at, data, new = means.unknowns_of(setting), setting.data, updates_of(setting)
    own = {
        FIELDS.lambda_rho: at.lambda_rho,
        FIELDS.gain: new.gain if setting.tilted else 0,
        FIELDS.q_d: new.q_d,
        FIELDS.lambda_sigma: new.lambda_sigma,
    }
    if data.offset is not None:
        own[FIELDS.intercept] = at.intercept
    stages = [stage(own)]
    if not any(FIELDS.train_loss in each.names for each in iteration(setting).stages):
        stages.append(means.loss_stage(setting, {FIELDS.train_loss: train_loss(setting)}))
    if data.channel.binary:
        wrong = data.channel.average(lambda y: Phi(-y * W / sp.sqrt(at.spread)), H)
        error = (means.at_fields(data, at, wrong),)
        stages.append(Stage((FIELDS.test_error,), error, None, _may_close(setting, error)))
    return (*iteration(setting).stages, *stages, *_coefficient_stages(setting, at))


def _coefficient_stages(setting: Setting, at: Unknowns) -> list[Stage]:
    """The moments of the estimate. Without a covariance they are those of the fitted field."""
    inflation, spread, stages = at.inflation, at.spread, []
    square = setting.data.power
    if setting.data.features:
        square = closed(means.over_all_estimates(setting, at, lambda _: S**2))
        overlap = means.over_all_estimates(setting, at, lambda place: S * place)
        inflation, spread = means.OF_COEFFICIENT, sp.Symbol("<v>", real=True)
        about = means.over_all_estimates(setting, at, lambda place: (place - inflation * S) ** 2)
        stages += [
            means.reduced(setting.data, {inflation: overlap / square if setting.tilted else 0}),
            means.reduced(setting.data, {spread: about}),
        ]
    moments = {
        FIELDS.overlap: inflation * square,
        FIELDS.self_overlap: spread + inflation**2 * square,
        FIELDS.q_s: spread + (inflation - 1) ** 2 * square,
        FIELDS.inflation: inflation,
        FIELDS.spread: spread,
    }
    return [*stages, stage(moments)]


@lru_cache(maxsize=256)
def field_names(setting: Setting) -> tuple[sp.Symbol, ...]:
    """The `FIELDS` that the model has."""
    present = {name for each in field_stages(setting) for name in each.names}
    return tuple(name for name in FIELDS if name in present)

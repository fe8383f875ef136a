"""The averages of a GLM: over the two fields and the label, and over a coefficient."""

from collections.abc import Callable
from functools import lru_cache

import sympy as sp

from hdsym.averages.closed import closed
from hdsym.averages.derivative import across_jumps, derivative
from hdsym.averages.features import over_unseen
from hdsym.averages.measure import STANDARD
from hdsym.averages.node import Average, Binding, averaged
from hdsym.averages.stein import expanded
from hdsym.convex.nodes import Node
from hdsym.convex.proximal import NO_FUNCTION, Proximal, Y
from hdsym.equations.stages import Stage, stage
from hdsym.models.glm.channels import Output, OutputChannel
from hdsym.models.glm.setting import Data, S, Setting, T
from hdsym.models.glm.statement import LOSS, SIGNAL, UNKNOWNS, LossMeans, SignalMeans, Unknowns
from hdsym.symbolic.switches import jumps

U, Z, W, H = sp.symbols("<u> <z> <w> <h>", real=True)
# Given the fitted field intercept + WIDTH·z, the true one has the mean offset + TILT·z.
WIDTH, DOUBT = sp.symbols("<r> <V>", positive=True)
TILT = sp.Symbol("<kappa>", real=True)
# Two more inflations: that of the next round, and that of a coefficient under a covariance.
AHEAD, OF_COEFFICIENT = sp.symbols("<ahead> <a>", real=True)

OfLabel = Callable[[sp.Expr], sp.Expr]


def over_gaussian(expr: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    return averaged(expr, [Binding((variable,), STANDARD)])


def unknowns_of(setting: Setting) -> Unknowns:
    """The `UNKNOWNS`, with 0 for those that symmetry fixes."""
    zero = sp.S.Zero
    at = UNKNOWNS if setting.tilted else UNKNOWNS._replace(inflation=zero, gain=zero)
    return at if setting.moved else at._replace(intercept=zero)


def over_fields(data: Data, at: Unknowns, function: OfLabel) -> sp.Expr:
    """The average of a function of the label, which may hold the fields: `H` true, `Y` fitted."""
    return at_fields(data, at, _given_fields(data.channel, at, function))


def _given_fields(channel: OutputChannel, at: Unknowns, function: OfLabel) -> sp.Expr:
    """The average over the label and the noise of the fitted field, whose mean is `W`."""
    return channel.average(lambda y: _with_noise(at, function(y)), H)


def _with_noise(at: Unknowns, expr: sp.Expr) -> sp.Expr:
    return over_gaussian(expr.xreplace({Y: W + sp.sqrt(at.spread) * Z}), Z)


def at_fields(data: Data, at: Unknowns, expr: sp.Expr) -> sp.Expr:
    field = sp.sqrt(data.power) * U
    table = {H: field + (data.offset or 0), W: at.inflation * field + at.intercept}
    return over_gaussian(expr.xreplace(table), U)


def conditioning(data: Data, at: Unknowns) -> Stage:
    """The law of the true field, given the fitted one."""
    variance = at.spread + at.inflation**2 * data.power
    width = sp.sqrt(variance)
    return stage(
        {
            WIDTH: width,
            TILT: at.inflation * data.power / width,
            DOUBT: data.power * at.spread / variance,
        }
    )


@lru_cache(maxsize=256)
def _evidence(channel: OutputChannel, y: sp.Expr) -> sp.Expr:
    """The probability of a label when the true field has the mean `H`."""
    return channel.evidence_in_numbers(y, H, DOUBT)


def has_formula(data: Data) -> bool:
    """Whether the probability of a label ±1, given the fitted field, needs no integral."""
    return not _evidence(data.channel, sp.S.One).has(Average)


def over_labels(data: Data, at: Unknowns, function: OfLabel, by_field: bool = False) -> sp.Expr:
    """The average of a function of the label and the fitted field `Y`, or of its ∂/∂h.

    Labels ±1 are weighed by their probabilities given the fitted field. That leaves the proximal
    map in an integral of one variable, which is mirrored for −1 so that like terms join.
    """
    labels = (sp.S.One, sp.S.NegativeOne) if data.channel.binary else (S,)
    if all(function(y).is_polynomial(Y, S) for y in labels):
        return _of_polynomial(data, at, function, by_field)
    if by_field and isinstance(data.channel, Output) and not jumps(data.channel.expression):
        # A slope has no jumps either, which saves the search for them.
        return over_fields(data, at, lambda y: derivative(function(y), H))
    if not data.channel.binary:
        inner = _given_fields(data.channel, at, function)
        return at_fields(data, at, derivative(inner, H) if by_field else inner)
    total = sp.S.Zero
    for y in labels:
        weight = _evidence(data.channel, y) if data.power != 0 else data.channel.likelihood(y, H)
        weight = derivative(weight, H) if by_field else weight
        true = (data.offset or 0) + y * TILT * Z * int(at.inflation != 0)
        term = weight.xreplace({H: true}) * function(y).xreplace({Y: at.intercept + y * WIDTH * Z})
        factor, term = term.as_independent(Z, as_Add=False)
        for part in sp.Mul.make_args(term):
            if part.is_Add and part.could_extract_minus_sign():
                factor, term = -factor, term / part * -part
        total += factor * over_gaussian(term, Z)
    return total


def _of_polynomial(data: Data, at: Unknowns, function: OfLabel, by_field: bool) -> sp.Expr:
    """As under a loss of squares. The unknowns then come out of the averages."""
    mean_label = sp.Function("mean_label")(H)  # hidden, so that it is not multiplied out
    if data.channel.binary:
        plus, minus = (_with_noise(at, function(sp.S(y))) for y in (1, -1))
        even = 0 if by_field else closed(plus + minus)
        inner = (even + closed(plus - minus) * mean_label) / 2
    else:
        inner = closed(_given_fields(data.channel, at, function))
        inner = across_jumps(inner, H) if by_field else inner
    node = at_fields(data, at, inner)
    terms = expanded(node.function if isinstance(node, Average) else node, {U})

    def done(term: sp.Expr) -> sp.Expr:
        if term.has(mean_label.func):
            mean = data.channel.average(lambda y: y, H)
            mean = across_jumps(mean, H) if by_field else mean
            term = term.replace(mean_label.func, lambda field: mean.xreplace({H: field}))
        return closed(over_gaussian(term, U))

    return sp.factor(sp.Add(*(c * done(term) for term, c in terms.items())))


def reduced(data: Data, table: dict[sp.Symbol, sp.Expr]) -> Stage:
    """A stage whose Gaussians may merge or close. A mean matters on the scale of its noise."""
    at, power = UNKNOWNS, data.power or 1
    sizes = {
        **dict.fromkeys((at.inflation, AHEAD, OF_COEFFICIENT), sp.sqrt(at.spread / power)),
        at.intercept: sp.sqrt(at.spread),
        TILT: sp.sqrt(power),
        at.gain: sp.sqrt(at.q_d / power),
    }
    return stage(table, sizes)


def loss_stage(setting: Setting, table: dict[sp.Symbol, sp.Expr]) -> Stage:
    """Averages from `over_labels`. Labels ±1 leave one integral, and counts close with pieces."""
    channel, has_nodes = setting.data.channel, sp.Tuple(*table.values()).has(Node)
    reduces = isinstance(channel, Output) or not (channel.binary or has_nodes)
    return reduced(setting.data, table) if reduces else stage(table)


def loss_means(setting: Setting, at: Unknowns) -> Stage:
    """The `LOSS` means that the equations need."""

    def slope(y: sp.Expr) -> sp.Expr:
        return setting.loss(y).at(Y, at.lambda_rho).slope

    data = setting.data
    means = LossMeans(
        mean=over_labels(data, at, slope) if setting.moved else None,
        square=over_labels(data, at, lambda y: slope(y) ** 2),
        bend=over_labels(data, at, lambda y: derivative(slope(y), Y)),
        pull=-over_labels(data, at, slope, by_field=True) if setting.tilted else None,
    )
    return loss_stage(setting, {n: m for n, m in zip(LOSS, means, strict=True) if m is not None})


def estimate(penalty: Proximal | None, at: Unknowns) -> Proximal:
    """The penalty at the point `Y`, with the step of a feature of variance `T`."""
    return (penalty or NO_FUNCTION).at(Y, at.lambda_sigma / T)


def over_estimates(data: Data, at: Unknowns, expr: sp.Expr) -> sp.Expr:
    """The average of an expression in `S`, `T` and the point `Y` that a coefficient sees."""
    point = at.gain * S + sp.sqrt(at.q_d / T) * Z
    return data.over_coefficients(over_gaussian(expr.xreplace({Y: point}), Z))


def over_all_estimates(setting: Setting, at: Unknowns, of_place: OfLabel) -> sp.Expr:
    """The average of a function of the estimate, over the features of variance 0 too."""
    data = setting.data
    seen = over_estimates(data, at, of_place(estimate(setting.penalty, at).place))
    return seen + (over_unseen(data.features, of_place(setting.rest), S) if data.features else 0)


@lru_cache(maxsize=256)
def signal_means(data: Data, penalty: Proximal | None, at: Unknowns) -> Stage:
    """The `SIGNAL` means. Under a covariance the first two weigh each feature by its variance."""
    place = estimate(penalty, at).place
    means = SignalMeans(
        overlap=T * S * place * int(at.inflation != 0),
        error=T * (place - at.inflation * S) ** 2,
        kept=derivative(place, Y),
    )
    if place.has(Node) and at.inflation != 0:
        # Stein's lemma takes s out, which leaves one integral, over the point, and not two.
        share = at.inflation / at.gain
        means = means._replace(
            overlap=(T * Y * place - at.q_d * means.kept) / at.gain,
            error=T * (place - share * Y) ** 2 + share * at.q_d * (2 * means.kept - share),
        )
    table = {name: over_estimates(data, at, e) for name, e in zip(SIGNAL, means, strict=True)}
    return reduced(data, table)

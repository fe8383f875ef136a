"""The channel's side of the equations: which sets of labels a channel has, and their sum."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import sympy as sp

from hdsym.averages.node import Average
from hdsym.errors import InvalidInput
from hdsym.laws import entropy as entropies
from hdsym.laws.bound import BoundLaw
from hdsym.laws.catalogue import PointMass
from hdsym.laws.information import information
from hdsym.laws.shape import atom_mass, scales
from hdsym.models.glm.bayes.evidence import Belief, LabelSet, Mean, Quantity, entropy, reach
from hdsym.models.glm.bayes.finite import FiniteLabels
from hdsym.models.glm.bayes.likelihood import FIELD, VARIANCE, marks_of
from hdsym.models.glm.bayes.monotone import Stretch, monotone_pieces
from hdsym.models.glm.bayes.noiseless import ExactLabels
from hdsym.models.glm.bayes.noisy import CountLabels, NoisyLabels
from hdsym.models.glm.channels import Output, OutputChannel, Poisson
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import exact
from hdsym.numeric.quadrature import Mark
from hdsym.symbolic.special import x

MAX_STRETCHES = 6  # of an output: the work grows as the cube of their number


class AdditiveLabels(LabelSet):
    """A linear output plus noise. Z is the density of the smoothed noise, as in the regression."""

    def __init__(self, noise: BoundLaw, slope: Any) -> None:
        self.noise, self.square = noise, slope * slope
        self.exact_share = atom_mass(noise)[0]
        self.is_smooth = all(c.blur or (c.density and c.density.regular) for c in noise.components)
        if noise.ar.kit.tiny and (own := scales(noise)):
            self.finest = own[0] - math.log(self.square)

    def mean(self, quantity: Quantity, belief: Belief) -> Mean:
        smoothing = self.square * belief.variance
        if quantity is entropy:
            value, error = entropies.entropy(self.noise, smoothing)
            return Mean(value, 0 * value, error)
        at = information(self.noise, smoothing)
        growth = -self.square * at.fisher_slope / belief.variance
        return Mean(self.square * at.fisher, growth, self.square * at.fisher_error)


def slope_of(output: sp.Expr) -> sp.Expr | None:
    """The slope of an output that is linear."""
    return output.diff(x) if output.is_polynomial(x) and sp.degree(output, x) == 1 else None


def binary_likelihoods(channel: OutputChannel, ar: Arithmetic) -> tuple[tuple, dict, dict]:
    """The arguments of `FiniteLabels` for +1 and −1. Symbols spare a new number sympy."""
    given, values = dict(channel._given), {}
    for name, value in given.items():
        if not isinstance(value, sp.Expr) and value not in (0, 1):  # those change its nature
            given[name] = sp.Symbol(f"<{name}>", positive=True)
            values[given[name]] = ar.number(value)
    held = type(channel)(**given) if values else channel
    pairs = [
        (held.likelihood(label, x), held.evidence_in_numbers(label, FIELD, VARIANCE))
        for label in (sp.S.One, -sp.S.One)
    ]
    stated = {likelihood: value for likelihood, value in pairs if not value.has(Average)}
    return tuple(likelihood for likelihood, _ in pairs), values, stated


def dependence(channel: OutputChannel) -> sp.Expr:
    """A function of the field x on which alone the law of the label depends."""
    if channel.binary:
        return channel.likelihood(sp.S.One, x)
    return channel.expression if isinstance(channel, Output) else x


def label_sets(channel: OutputChannel, ar: Arithmetic, field: Mark, even: bool) -> list[LabelSet]:
    """The labels of a channel. `field` has the mean and the deviation of the true field.

    The channel is `even` if it is the same on both sides of that mean.
    """
    if channel.binary:
        return [FiniteLabels(ar, *binary_likelihoods(channel, ar))]
    if isinstance(channel, Poisson):
        return [CountLabels(ar, field)]
    if not isinstance(channel, Output):
        raise InvalidInput(f"hdsym has no Bayes-optimal theory of {channel}. Use a listed channel.")
    output, noise = channel.expression, (channel.noise or PointMass(0)).bind(ar)
    if (slope := slope_of(output)) is not None:
        return [AdditiveLabels(noise, ar.number(slope))]
    # Z looks as far again from ω as ω strays. A round end serves many settings.
    end = sp.S(2) ** math.ceil(math.log2(abs(field[0]) + 1.5 * reach(ar) * field[1]))
    pieces = monotone_pieces(output, end)
    near = field[0] - reach(ar) * field[1], field[0] + reach(ar) * field[1]
    count = sum(float(p.upper) > near[0] and float(p.lower) < near[1] for p, way in pieces if way)
    if count * max(1, len(noise.atoms)) > MAX_STRETCHES:
        raise InvalidInput(
            f"Where the field reaches, the output {output} rises or falls on {count} stretches. "
            f"hdsym takes {MAX_STRETCHES}, counting each once for every atom of the noise. Use a "
            "simpler output, or noise that has a density."
        )
    if not noise.atoms:
        stretches = [Stretch(ar, *piece) for piece in pieces]
        return [NoisyLabels(noise, stretches, marks_of(ar, output, {}), field)]
    if len(noise.atoms) < len(noise.components):
        raise InvalidInput(
            f"Under the output {output}, which is not linear, the noise must have a density or be "
            "discrete, not both. Give its atoms a small variance, as in noise.smoothed(1e-4)."
        )
    return _noiseless(noise, pieces, field, even)


def _noiseless(noise: BoundLaw, pieces: list, field: Mark, even: bool) -> list[LabelSet]:
    """Each atom of the noise gives a shifted copy of the output."""
    steps: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    ar, stretches, shares, flat = noise.ar, [], [], 0
    for c in noise.atoms:
        shift = exact(c.part.location)
        share = sp.Mul(*map(exact, c.part.weights))
        for index, (piece, direction) in enumerate(pieces):
            if direction:
                stretches.append(Stretch(ar, piece._replace(expr=piece.expr + shift), direction))
                shares.append(c.weight)
                continue
            lower = piece.lower if index else -sp.oo
            upper = piece.upper if index < len(pieces) - 1 else sp.oo
            window = sp.Heaviside(x - lower) * sp.Heaviside(upper - x)
            steps[sp.simplify(piece.expr + shift)] += share * window.subs(
                {sp.Heaviside(x + sp.oo): 1, sp.Heaviside(sp.oo - x): 1}
            )
            ends = (ar.vector([ar.number(lower), ar.number(upper)]) - field[0]) / field[1]
            flat += c.weight * np.diff(ar.kit.array.Phi(ends))[0]
    sets: list[LabelSet] = [FiniteLabels(ar, tuple(steps.values()), {})] if steps else []
    return [*sets, ExactLabels(ar, stretches, shares, 1 - flat, even)] if stretches else sets


def mean(sets: list[LabelSet], quantity: Quantity, belief: Belief) -> Mean:
    """An average over all labels."""
    return Mean(*np.sum([np.array(labels.mean(quantity, belief)) for labels in sets], axis=0))

"""Finitely many labels: those of a binary channel, or the flat steps of a noiseless output."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from hdsym.averages.plan import compiled
from hdsym.models.glm.bayes.evidence import (
    Belief,
    LabelSet,
    Mean,
    Quantity,
    bell,
    integral,
    weighted,
)
from hdsym.models.glm.bayes.likelihood import Likelihood
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.quadrature import Nodes
from hdsym.symbolic.special import x

_RAREST = 20  # a field whose weight is below the tolerance to this power is left out


class FiniteLabels(LabelSet):
    """Labels with these likelihoods, in x and in symbols that have these `values`.

    `stated` has the evidence of some likelihoods, in a form that is quick to evaluate.
    """

    def __init__(
        self,
        ar: Arithmetic,
        likelihoods: tuple[sp.Expr, ...],
        values: Mapping,
        stated: Mapping[sp.Expr, sp.Expr] = {},
    ) -> None:
        self.ar, self.likelihoods, self.values = ar, likelihoods, dict(values)
        self.each = [Likelihood(ar, expr, values, stated.get(expr)) for expr in likelihoods]
        self.integrals = 1 + any(not label.is_closed for label in self.each)
        self.is_smooth = all(label.is_smooth for label in self.each)
        self.marks = list(dict.fromkeys(mark for label in self.each for mark in label.marks))

    def mean(self, quantity: Quantity, belief: Belief) -> Mean:
        kit, least = self.ar.kit.array, self.ar.tolerance**_RAREST

        def rows(nodes: Nodes) -> np.ndarray:
            centre, overlap, variance = belief.take(nodes.owner)
            weight = bell(kit, nodes.beyond(centre), overlap)
            live = np.asarray(weight > least, bool)
            at = nodes.x[live], np.broadcast_to(variance, live.shape)[live]
            table = self.ar.vector([0 * weight] * len(Mean._fields))
            for label in self.each if live.any() else ():
                table[:, live] += weighted(quantity, label.evidence(*at), weight[live])
            return table

        blur = kit.sqrt(belief.variance)
        marks = [(at, blur + (width if width < math.inf else 0)) for at, width in self.marks]
        return Mean(*integral(self.ar, rows, [(belief.centre, kit.sqrt(belief.overlap)), *marks]))

    def test_error(self, belief: Belief) -> tuple[Any, Any]:
        """For the labels +1 and −1: the chance that sign ω is wrong, and the error of that.

        Given the true field h, ω is Gaussian, so this is one integral over h.
        """
        ar, kit = self.ar, self.ar.kit.array
        centre, overlap, variance = belief
        power, likelihoods = overlap + variance, compiled(self.likelihoods)
        spread = kit.sqrt(overlap * variance * power)  # of power·ω

        def rows(nodes: Nodes) -> list:
            i = nodes.owner
            lean = overlap[i] * nodes.x + variance[i] * centre
            sure = np.where(lean == 0, 0, np.where(lean > 0, math.inf, -math.inf))
            side = np.where(spread[i] > 0, kit.div(lean, spread[i]), kit.number(sure))
            (plus, minus), slips = likelihoods(ar, self.values | {x: nodes.x})
            below, above = kit.Phi(-side), kit.Phi(side)
            weight = bell(kit, nodes.beyond(centre), power[i])
            wrong, slip = plus * below + minus * above, slips[0] * below + slips[1] * above
            return [weight * wrong, weight * (slip + 16 * kit.eps * wrong)]

        informed = overlap > 0
        edge = np.where(informed, -kit.div(variance * centre, overlap), 0 * power)
        width = np.where(spread > 0, kit.div(spread, overlap), math.inf)
        value, error = integral(ar, rows, [(centre, kit.sqrt(power)), (edge, width), *self.marks])
        return value, error

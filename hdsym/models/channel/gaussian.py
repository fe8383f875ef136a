"""`GaussianChannel`: the scalar channel of a law, and the way to the channels of vectors."""

from collections.abc import Callable
from typing import Any

import sympy as sp

from hdsym.errors import NoSolution
from hdsym.laws.bound import is_nonzero
from hdsym.laws.expectation import expectation
from hdsym.laws.law import as_law
from hdsym.laws.pointwise import mean_at
from hdsym.models.channel.scalar import Channel
from hdsym.models.channel.vector import CovarianceChannel, FiniteChannel
from hdsym.numeric.answer import Digits, answer
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import NON_NEGATIVE, REAL, Value, read
from hdsym.symbolic.special import x


class GaussianChannel(Channel):
    """y = √snr·x + z, with x drawn from `law` and z standard Gaussian."""

    def __init__(self, law: Any) -> None:
        law = as_law(law, "law")
        vars(self).update(_given={"law": law}, _free=law._free)

    @staticmethod
    def vector(points: Any, probabilities: Any = None) -> Channel:
        """The channel for a finite law in Rⁿ: a row for each point, by default equally likely."""
        return FiniteChannel(points, probabilities)

    @staticmethod
    def gaussian(covariance: Any) -> Channel:
        """The channel for a Gaussian in Rⁿ with mean zero."""
        return CovarianceChannel(covariance)

    def _value(self, ar: Arithmetic, quantity: Callable, snr: Any, method: str | None) -> tuple:
        return quantity(self.law.bind(ar), snr, method)

    def posterior_mean(
        self, y: Value, snr: Value, *, digits: Digits = None, errors: str = "raise"
    ) -> Any:
        """E[x | y]."""
        free = list(self._free)
        y, snr = read(y, "y", REAL, free), read(snr, "snr", NON_NEGATIVE, free)

        def attempt(ar: Arithmetic) -> tuple:
            level = ar.number(snr)
            if is_nonzero(ar, level):
                root = sp.sqrt(level) if ar.symbolic else ar.kit.sqrt(level)
                return mean_at(ar, self.law._parts, self._free, ar.number(y) / root, 1 / level)
            ar.single()
            mean, error = expectation(self.law.bind(ar), x)
            if mean is sp.nan or (mean != mean and error == 0):
                raise NoSolution(f"{self.law} has no mean, so it needs an snr above 0.")
            return [mean], [error]

        return answer(attempt, free, digits, errors)[0]

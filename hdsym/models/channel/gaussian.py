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
    """A random number x, seen through Gaussian noise as y = √snr·x + z.

    z is a standard Gaussian. Each method takes the signal-to-noise ratio `snr`, which may be 0.

    Parameters
    ----------
    law : Law
        That of x.

    Examples
    --------
    >>> round(hd.GaussianChannel(hd.Rademacher()).mutual_information(snr=1), 6)
    0.336831
    """

    def __init__(self, law: Any) -> None:
        law = as_law(law, "law")
        vars(self).update(_given={"law": law}, _free=law._free)

    @staticmethod
    def vector(points: Any, probabilities: Any = None) -> Channel:
        """The channel for a random vector with finitely many values.

        Parameters
        ----------
        points : table of numbers
            A row for each value, up to 1,000 rows.
        probabilities : list, optional
            By default the rows are equally likely.

        Returns
        -------
        channel
            It has the methods of `GaussianChannel`. Coordinates run along the last axis of `y`, and
            `mmse` is summed over them.

        Examples
        --------
        >>> pair = hd.GaussianChannel.vector([[1, 0], [0, 1]])
        >>> pair.posterior_mean([2, 2], snr=1)
        array([0.5, 0.5])
        """
        return FiniteChannel(points, probabilities)

    @staticmethod
    def gaussian(covariance: Any) -> Channel:
        """The channel for a Gaussian vector of mean zero.

        Parameters
        ----------
        covariance : square table of numbers or expressions
            It may be singular.

        Returns
        -------
        channel
            As for `GaussianChannel.vector`.

        Examples
        --------
        >>> hd.GaussianChannel.gaussian([[2, 1], [1, 2]]).mmse(snr=1)
        1.25
        """
        return CovarianceChannel(covariance)

    def _value(self, ar: Arithmetic, quantity: Callable, snr: Any, method: str | None) -> tuple:
        return quantity(*self.law.bind_for(ar, snr), method)

    def posterior_mean(
        self, y: Value, snr: Value, *, digits: Digits = None, errors: str = "raise"
    ) -> Any:
        """The mean of x given y, which is the estimate of least squared error.

        Parameters
        ----------
        y, snr : number, array or expression
        digits, errors
            As in `evaluate`.

        Returns
        -------
        number, array or expression

        Raises
        ------
        NoSolution
            If `snr` is 0 and the law has no mean.

        Examples
        --------
        >>> round(hd.GaussianChannel(hd.Rademacher()).posterior_mean(y=0.5, snr=1), 6)  # tanh(0.5)
        0.462117
        """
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

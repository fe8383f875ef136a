"""The Gaussian channel y = √snr·x + z. It is the smoothing of a law by q = 1/snr."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.errors import InvalidInput
from hdsym.laws import entropy
from hdsym.laws.bound import BoundLaw, is_nonzero
from hdsym.laws.expectation import second_moment
from hdsym.laws.information import information
from hdsym.laws.posterior import Posterior, of_atom
from hdsym.laws.score import even_average
from hdsym.numeric.answer import Digits, answer, route
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import NON_NEGATIVE, Frozen, Value, read
from hdsym.numeric.interpolation import interpolated
from hdsym.numeric.quadrature import Nodes, integrate

_ROUNDINGS = 30  # that a posterior's mean or log density may lose


def power(law: BoundLaw, what: str) -> tuple[Any, Any]:
    """E x² and its error, for something that needs it to be finite."""
    value, error = second_moment(law)
    if value.has(sp.oo, sp.nan) if law.ar.symbolic else np.any((value == math.inf) & (error == 0)):
        raise InvalidInput(
            f"{what} needs a law with a finite second moment, and this law has none. "
            "Use lighter tails, such as StudentT with df > 2."
        )
    return value, error


def heaviest_tail(law: BoundLaw) -> float:
    """The power from which moments diverge."""
    return min(law.tail_index(-1), law.tail_index(1))


def _is_batch(law: BoundLaw, snr: Any) -> bool:
    """Whether there are many snr, all positive, for one law in floats."""
    return bool(np.ndim(snr)) and not law.ar.sweep


def _for_many(quantity: Callable, law: BoundLaw, snr: np.ndarray, method: str | None) -> tuple:
    """A quantity and its error for a batch."""

    def rows(some: np.ndarray) -> np.ndarray:
        return np.transpose([quantity(law, one, method) for one in some.tolist()])

    return tuple(interpolated(law.ar, (quantity, law.name), rows, snr, 1))


def mmse(law: BoundLaw, snr: Any, method: str | None = None) -> tuple[Any, Any]:
    if not (_is_batch(law, snr) or is_nonzero(law.ar, snr)):
        return entropy.spread(law)[1:]
    found = information(law, 1 / snr, method)
    return found.mmse, found.mmse_error


def mutual_information(law: BoundLaw, snr: Any, method: str | None = None) -> tuple[Any, Any]:
    if _is_batch(law, snr):
        if not entropy.by_formula(law, method, "mutual information"):
            return _for_many(mutual_information, law, snr, method)
    elif not is_nonzero(law.ar, snr):
        return 0, 0
    value, error = entropy.mutual_information(law, 1 / snr, method)
    if _beyond_floats(law, value, error) and snr * law.size() < 1:
        return _from_zero(law, snr, lambda t: information(law, 1 / t)[1:4:2])
    return value, error


def _beyond_floats(law: BoundLaw, value: Any, error: Any) -> bool:
    ar = law.ar
    return not entropy.is_gaussian(law) and bool(ar.kit.tiny) and error > ar.goal * abs(value)


def free_energy(law: BoundLaw, snr: Any, method: str | None = None) -> tuple[Any, Any]:
    """E log Z and its error. Z is the density of y over that of the noise alone."""
    ar, c = law.ar, law.components[0]
    square, slip = power(law, "The free energy")
    strength = snr * square
    if not (_is_batch(law, snr) or is_nonzero(ar, snr)):
        return 0, 0
    if entropy.by_formula(law, method, "free energy"):
        # log Z is quadratic in y, and E y² is 1 + strength.
        constant, error = entropy.capacity(ar, snr * c.blur)
        return strength / 2 - constant, 0 if ar.symbolic else error + 4 * ar.kit.eps * strength
    if _is_batch(law, snr):
        return _for_many(free_energy, law, snr, method)
    if strength == 0:
        return 0, 0
    if heaviest_tail(law) < 2.5:  # the y² in log Z converges too slowly, and its mean is known
        value, error = mutual_information(law, snr)
        return strength / 2 - value, error + 4 * ar.kit.eps * strength + snr * slip
    q, faint = 1 / snr, strength < 1
    # A constant beside the integrand keeps the quadrature from refining its rounding noise.
    level = _ROUNDINGS * ar.kit.eps / ar.tolerance * strength if faint else 0

    def rows(nodes: Nodes, p: Posterior) -> tuple:
        log_z = p.log_density - of_atom(ar, 0, nodes, q).log_density
        slip = entropy.log_error(ar, p)
        if not faint:
            return log_z, slip + 4 * ar.kit.eps * abs(log_z)
        gap = entropy.excess(ar.kit.array, log_z)  # the same on average, since E 1/Z = 1
        return gap + level, (abs(gap - log_z) + slip) * slip

    value, error = entropy.average_of_logs(law, q, rows)
    if faint and _beyond_floats(law, value - level, error):
        mean, variance, slip = entropy.spread(law)

        def overlap(t: np.ndarray) -> tuple:
            linear, found = (
                variance * variance * t / (1 + variance * t),
                gain(law, t, mean, variance),
            )
            rounding = 2 * linear * slip / variance + 8 * ar.kit.eps * abs(mean) * law.size() ** 0.5
            return mean * mean + linear + found.value, found.error + rounding

        return _from_zero(law, snr, overlap)
    return value - level, error


class Gain(NamedTuple):
    """What the posterior mean gains over the best linear estimate, and the MMSE.

    A slope is snr·d/dsnr.
    """

    value: Any
    slope: Any
    error: Any
    mmse: Any
    mmse_slope: Any
    mmse_error: Any


def gain(law: BoundLaw, snr: np.ndarray, mean: Any, variance: Any) -> Gain:
    """At each snr, the mean square of the posterior mean less the linear estimate.

    By orthogonality, 2 F′ = E[E[x|y]²] is that of the linear estimate plus this. Unlike
    E x² − mmse, the sum keeps its digits at a small snr.
    """
    if law.ar.kit.dtype is not float:
        return _gain(law, snr, mean, variance)

    def rows(some: np.ndarray) -> tuple:
        at = _gain(law, some, mean, variance)
        floor = _gain_floor(variance, some)
        return (
            at.value + floor,
            at.mmse,
            at.error,
            at.mmse_error,
            at.slope,
            at.mmse_slope / (at.mmse + law.ar.kit.tiny),
        )

    value, mmse, error, mmse_error, slope, rate = interpolated(
        law.ar, (gain, law.name), rows, snr, 2
    )
    floor = _gain_floor(variance, snr)
    error = error + 2 * law.ar.kit.eps * floor
    return Gain(value - floor, slope, error, mmse, rate * mmse, mmse_error)


def _gain_floor(variance: Any, snr: np.ndarray) -> np.ndarray:
    """A gain may be 0. Beside this, its error counts for as little as the overlap's curve feels."""
    return variance * (variance * snr / (1 + variance * snr)) ** 2


def _gain(law: BoundLaw, snr: np.ndarray, mean: Any, variance: Any) -> Gain:
    eps, ratio = law.ar.kit.eps, variance * snr
    linear, trust = variance / (1 + ratio), ratio / (1 + ratio)
    floor = (_ROUNDINGS * eps) ** 2 / law.ar.tolerance
    level = linear * (trust * law.ar.kit.array.sqrt(trust) + floor)  # as in free_energy

    def rows(nodes: Nodes, p: Posterior) -> tuple:
        i = nodes.owner
        gap = (p.mean - mean) - trust[i] * nodes.beyond(mean)
        slip = p.slack + 4 * eps * abs(p.mean)
        spreads = (p.variance - linear[i]) ** 2, p.variance**2
        return gap * gap + level[i], p.variance, *spreads, slip * (2 * abs(gap) + slip)

    values, errors = even_average(law, 1 / snr, rows, checked=2)
    value = values[0] - level
    slope = snr * values[2] - 2 * trust * value
    return Gain(value, slope, errors[0] + values[4], values[1], -snr * values[3], errors[1])


def _from_zero(law: BoundLaw, snr: Any, slope: Callable[[np.ndarray], tuple]) -> tuple[Any, Any]:
    """Half the integral of a slope from 0 to a small snr, where floats cannot take a difference."""
    # A heavy tail puts a fractional power at 0, which a high power of the variable flattens.
    k = 1 if heaviest_tail(law) > 8 else 12

    def integrand(nodes: Nodes) -> tuple:
        u = nodes.x
        value, error = (np.reshape(v, u.shape) * u ** (k - 1) for v in slope(snr * u.ravel() ** k))
        return [value], error / value

    loose = law.ar.at(None)
    loose.tolerance = loose.goal / 2
    values, errors = integrate(loose, integrand, [(0, math.inf)], 0, 1)
    return values[0, 0] * k * snr / 2, errors[0, 0] * k * snr / 2


class Channel(Frozen):
    """What every Gaussian channel offers. Each answer follows hdsym's one rule for answers."""

    def _value(self, ar: Arithmetic, quantity: Callable, snr: Any, method: str | None) -> tuple:
        """One of `mmse`, `mutual_information` and `free_energy` above, with its error."""
        raise NotImplementedError

    def _answer(
        self, quantity: Callable, snr: Value, digits: Digits, method: str | None, errors: str
    ) -> Any:
        free, method = list(self._free), route(method)
        snr = read(snr, "snr", NON_NEGATIVE, free)

        def attempt(ar: Arithmetic) -> tuple:
            value, error = self._value(ar, quantity, ar.number(snr), method)
            return [sp.factor(value) if ar.symbolic and quantity is mmse else value], [error]

        return answer(attempt, free, digits, errors, method=method)[0]

    def mmse(
        self, snr: Value, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> Any:
        """The least mean squared error in estimating x from y.

        Parameters
        ----------
        snr : number, array or expression
        digits, method, errors
            As in `evaluate`.

        Returns
        -------
        number, array or expression

        Examples
        --------
        >>> hd.GaussianChannel(hd.Gaussian()).mmse(snr="t")
        1/(t + 1)
        """
        return self._answer(mmse, snr, digits, method, errors)

    def mutual_information(
        self, snr: Value, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> Any:
        """The information that y carries about x, in nats.

        Parameters
        ----------
        snr : number, array or expression
        digits, method, errors
            As in `evaluate`.

        Returns
        -------
        number, array or expression

        Examples
        --------
        >>> hd.GaussianChannel(hd.Gaussian()).mutual_information(snr="t")
        log(t + 1)/2
        """
        return self._answer(mutual_information, snr, digits, method, errors)

    def free_energy(
        self, snr: Value, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> Any:
        """The mean over y of log ∫ exp(√snr y·x − snr ‖x‖²/2) dP(x), where P is the law of x.

        Parameters
        ----------
        snr : number, array or expression
        digits, method, errors
            As in `evaluate`.

        Returns
        -------
        number, array or expression

        Raises
        ------
        InvalidInput
            If the law has no finite second moment.

        Examples
        --------
        >>> hd.GaussianChannel(hd.Gaussian()).free_energy(snr="t")
        t/2 - log(t + 1)/2
        """
        return self._answer(free_energy, snr, digits, method, errors)

"""(17)-(18) in a form that keeps its digits near α = 1.

There both ⟨R′⟩ of the noise and ⟨P′⟩ of the signal are near 1. By Stein's lemma
⟨R²⟩ − q⟨R′⟩² = ⟨(P − u)²⟩ − q⟨P′⟩², so each side is known from its small averages.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hdsym.models.regression.sides import NOISE_MEANS, SIGNAL_MEANS, Names, Side

NEAR_ONE = 0.05  # of α − 1, where the plain residuals lose more than a digit
_ROUNDINGS = 4  # in log α, and in adding it


class _Logarithms(NamedTuple):
    """Of a side's large averages: log(square/(q slope²)) and log(slope), and the error of each."""

    square: Any = 0
    slope: Any = 0
    error: Any = 0


def _logarithms(side: Side, small: Names, q: Any, step: Any) -> _Logarithms:
    kit = side.ar.kit
    square, slope = side.at(small, True)(q, step)
    large = (1 - slope.value) ** 2
    excess = (square.value / q - slope.value * slope.value) / large
    error = kit.eps * ((square.error + square.value) / q + slope.error + slope.value) / large
    return _Logarithms(kit.Log1p(excess), kit.Log1p(-slope.value), error)


def from_complements(
    excess: Any, noise: Side, at_noise: tuple, signal: Side | None, at_signal: tuple
) -> tuple[Sequence, Sequence]:
    """The two residuals and their errors, given α − 1, and each side with its q and λ."""
    kit = noise.ar.kit
    log_alpha = kit.Log1p(excess)
    of_noise = _logarithms(noise, SIGNAL_MEANS, *at_noise)
    of_signal = _logarithms(signal, NOISE_MEANS, *at_signal) if signal else _Logarithms()
    error = of_noise.error + of_signal.error + _ROUNDINGS * kit.eps * abs(log_alpha)
    first = of_noise.square + of_signal.square + 2 * of_signal.slope - log_alpha
    return (first, of_signal.slope - of_noise.slope - log_alpha), (2 * error, error)

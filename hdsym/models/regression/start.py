"""The regression's start for Newton's method."""

from typing import Any

from hdsym.models.regression.sides import Side

# Stand-ins for 0, which keep the quotients finite.
_NO_VARIANCE, _NO_CURVATURE, _NO_GAP = 1e-200, 1e-30, 1e-12
_LEAST_EXCESS = 0.3  # of α − 1: from too long a step, the unpenalised residuals are level
# A function that shows no curvature at the law's scale still acts. These ratios stand in for it.
_STIFF_LOSS, _WEAK_PENALTY = 100, 0.1
_CANCELS = 0.99  # above this ⟨ŝ′⟩, 1 − ⟨ŝ′⟩ is taken from its own limit


def first_guess(alpha: Any, noise_side: Side, signal_side: Side | None) -> tuple[Any, Any]:
    """q_d and λ_σ of the ridge problem with the same curvatures at the laws' scales.

    The limits in it only keep the start finite where that problem is degenerate.
    """
    kit, noise = noise_side.ar.kit, noise_side.law.size()
    if not signal_side:
        excess = abs(alpha - 1) + _NO_CURVATURE
        q_d = (noise + _NO_VARIANCE) / excess
        stiffness = noise_side.curve.stiffness(kit.sqrt(q_d + noise)) + _NO_CURVATURE
        return q_d, 1 / (kit.where(excess > _LEAST_EXCESS, excess, _LEAST_EXCESS) * stiffness)
    signal = signal_side.law.size()
    penalty = signal_side.curve.stiffness(kit.sqrt(signal + noise / alpha + _NO_VARIANCE))
    loss = noise_side.curve.stiffness(kit.sqrt(noise + signal / (1 + alpha) + _NO_VARIANCE))
    loss = kit.where(loss > 0, loss, _STIFF_LOSS * penalty + _NO_CURVATURE)
    gamma = kit.where(penalty > 0, penalty / loss, _WEAK_PENALTY)
    middle = 1 + alpha + gamma
    root = kit.sqrt((alpha + gamma - 1) ** 2 + 4 * gamma)
    kept = 2 * alpha / (middle + root)
    lost = kit.where(kept < _CANCELS, 1 - kept, gamma / (root + gamma))
    q_d = (noise + signal * lost * lost + _NO_VARIANCE) / (
        abs(alpha - kept * kept) + _NO_GAP * alpha
    )
    return q_d, lost / (kept * gamma * loss)

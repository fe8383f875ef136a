"""The optimal loss and penalty at large α, where they are MAP, and at small α."""

import sympy as sp
from _shared import REPLICA_SYMMETRY, alpha, v, w

import hdsym as hd

d = hd.Derivation("The optimal pair at large and small α", equations=[28, 29, 30])
d.assume(REPLICA_SYMMETRY)
gaussian = hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=v), signal=hd.Gaussian(variance=w))
large, small = (gaussian.optimal_equations().series(alpha, *at) for at in [(sp.oo, 2), (0, 0)])
d.claim(
    "For Gaussian laws, q_s and q_d vanish at one rate as α → ∞.",
    large.q_s,
    "=",
    large.q_d,
    "=",
    v / alpha,
)
d.claim("As α → 0, q_d diverges as 1/α.", small.q_d, (v + w) / alpha)
d.claim("And q_s tends to ⟨s²⟩.", sp.limit(gaussian.optimal().q_s, alpha, 0), w)

d.note("For other laws the limits are checked in numbers: here Laplace(1) noise and signal.")
law = hd.Laplace(1)
best = hd.Problem(alpha=1e12, noise=law, signal=law).optimal()
d.agree("At α = 1e12, q_s is near q_d.", best.q_s, best.q_d, digits=6)
d.agree("The loss is near that of MAP, here at x = 3.", best.loss(3), law.energy(3), digits=6)
d.agree("So is the penalty.", best.penalty(3), law.energy(3), digits=6)

best, variance = hd.Problem(alpha=1e-8, noise=law, signal=law).optimal(), law.moment(2)
d.claim("At α = 1e-8, q_s is below ⟨s²⟩.", best.q_s, "<", variance, digits=11)
d.agree("But near it.", best.q_s, variance, digits=7)
d.agree(
    "α q_d is near 1/J of the noise smoothed by ⟨s²⟩.",
    1e-8 * best.q_d,
    1 / law.fisher(variance),
    digits=7,
)


def over_quadratic(x: float) -> float:
    return (best.penalty(x) - best.penalty(0)) / (x**2 / (2 * variance))


d.agree(
    "Near 0, at x = 0.01, the penalty is that of ridge: their ratio is near 1.",
    over_quadratic(0.01),
    1,
    digits=5,
)
d.claim(
    "At x = 10 it is not. It is quadratic only near 0, as the loss is for α → 1.",
    over_quadratic(10),
    "<",
    0.5,
    digits=6,
)
ridge = hd.Problem(alpha=1e-4, noise=hd.Laplace(1e-3), signal=law)
d.agree(
    "The estimates lie near 0. So at α = 1e-4 and SNR = 1e6, ridge explains what the optimum does.",
    1 - ridge.solve(loss=hd.Quadratic(), penalty=hd.Quadratic(1e-6)).unexplained,
    1 - ridge.optimal().unexplained,
    digits=4,
)

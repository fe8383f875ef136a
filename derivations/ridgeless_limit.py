"""The limit γ → 0 of ridge on both sides of α = 1, and what (22)-(27) measure."""

import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, alpha, gamma, w

import hdsym as hd

d = hd.Derivation("Care: ridge without its weight", equations=[22])
d.assume(REPLICA_SYMMETRY)
phi = sp.Symbol("phi", positive=True)
problem = hd.Problem(
    alpha=alpha, noise=hd.Gaussian(variance=phi * w), signal=hd.Gaussian(variance=w)
)
best, paper = problem.optimal(), (1 - alpha - phi + sp.sqrt((phi + alpha - 1) ** 2 + 4 * phi)) / 2
d.claim("With w = ⟨s²⟩ and ϕ = 1/SNR, (22) is the unexplained variance q_s/w.", best.q_s / w, paper)
d.refute("It is not q_s itself.", best.q_s, paper)

equations = problem.equations(loss=hd.Quadratic(), penalty=hd.Quadratic(gamma))
limit = d.show(
    "As γ → 0, the unexplained variance of ridge tends to",
    equations.series(gamma, 0, 1).unexplained,
)
above, below = {alpha: (1, sp.oo)}, {alpha: (0, 1)}
d.claim("The paper's limit holds above α = 1.", limit, phi / (alpha - 1), domain=above)
d.refute("Below, it is negative, and wrong.", limit, phi / (alpha - 1), domain=below)
d.claim(
    "There the fit interpolates. It misses a share 1 − α of the signal, and fits the noise.",
    limit,
    1 - alpha + alpha * phi / (1 - alpha),
    domain=below,
)
wide = hd.Problem(alpha="1/4", noise=hd.Gaussian(variance=6), signal=hd.Gaussian(variance=3))
value = limit.subs({alpha: sp.Rational(1, 4), phi: 2, w: 3})
interpolating = {"loss": hd.Box(0, 0), "penalty": hd.Quadratic()}
d.agree(
    "Quadrature for the interpolator of least norm agrees, at α = 1/4 and ϕ = 2.",
    wide.solve(**interpolating, **QUADRATURE).unexplained,
    value,
)
runs = hd.simulate(wide, **interpolating, size=150, trials=12 if d.quick else 100)
d.sampled("So do real fits, at √(NP) = 150.", runs.q_s.mean / 3, runs.q_s.stderr / 3, value)

"""The least error without a prior, (19), and the loss that reaches it, (20)."""

import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, alpha, b, deconvolved, q, v

import hdsym as hd

d = hd.Derivation("The optimal loss", equations=[19, 20])
d.assume(REPLICA_SYMMETRY + " Boundary terms vanish when integrating by parts.")
y = sp.Symbol("y", real=True)
r, c, J_q, J = sp.symbols("r c J_q J", positive=True)

E, M = sp.Function("E")(y), sp.Function("M")(y)
d.claim(
    "Let E be the energy of the noise smoothed by q, and M any envelope. By parts, ⟨M″⟩ = ⟨M′E′⟩.",
    (M.diff(y, 2) - M.diff(y) * E.diff(y)) * sp.exp(-E),
    sp.Derivative(M.diff(y) * sp.exp(-E), y),
)
distance = d.define(
    "With r = ⟨M′²⟩, c = ⟨M″⟩ and J_q = ⟨E′²⟩, the mean of (M′ − c E′/J_q)² is",
    "D",
    r - 2 * (c / J_q) * c + (c / J_q) ** 2 * J_q,
)
d.claim(
    "The error (17) exceeds 1/(α J_q) by a multiple of D ≥ 0. That gives (19), reached by M = E.",
    r / (alpha * c**2) - 1 / (alpha * J_q),
    distance / (alpha * c**2),
)

x = d.define(
    "(20) is the maximum of E(y) − (y − x)²/(2q). It is at the y with", "x", y - q * E.diff(y)
)
rho = d.define("There its value is", "rho", E - (y - x) ** 2 / (2 * q))
d.claim(
    "Its slope by x is E′(y) = (y − x)/q, so x is its proximal map at y.",
    rho.diff(y),
    E.diff(y) * x.diff(y),
)
d.note("Hence its envelope at y, which is ρ + (y − x)²/(2q), is E.")
d.note("x rises with y, being a posterior mean. So ρ is convex if E is, as for log-concave noise.")

(least,) = sp.solve(q - (1 / J + q) / alpha, q)
d.claim(
    "By (37), α q = 1/J_q ≥ 1/J + q. Solved for q, that is the inequality of (19).",
    least,
    1 / ((alpha - 1) * J),
)
gaussian = hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=v))
d.claim("Gaussian noise makes it an equality.", gaussian.optimal().q_s, least.subs(J, 1 / v))
d.agree(
    "Quadrature agrees at α = 3 and v = 5.",
    hd.Problem(alpha=3, noise=hd.Gaussian(variance=5)).optimal(**QUADRATURE).q_s,
    least.subs({alpha: 3, J: sp.Rational(1, 5)}),
)

d.show("(19) for Laplace noise.", hd.Problem(alpha=alpha, noise=hd.Laplace(b)).optimal_equations())
noise = hd.Laplace(1)
problem = hd.Problem(alpha=2, noise=noise)
best = problem.optimal(**QUADRATURE)
d.agree(
    "At α = 2 and b = 1, hdsym's optimum solves it.",
    best.q_s,
    1 / (2 * noise.fisher(best.q_s, **QUADRATURE)),
)
place, value = deconvolved(noise, best.q_s, y=3)
d.agree(
    "Its loss is (20), here at the x that belongs to y = 3.", best.loss(place, digits=33), value
)
options, digits = ({}, 11) if d.quick else (QUADRATURE, 30)
again = problem.solve(loss=best.loss, **options)
d.agree("(17)-(18) with that loss give the same error.", again.q_s, best.q_s, digits)
d.claim(
    "The inequality is strict here, and least squares and ML both do worse.",
    least.subs({alpha: 2, J: noise.fisher(digits="exact")}),
    "<",
    best.q_s.evalf(15),
    "<",
    problem.solve(loss=hd.Quadratic(), digits="exact").q_s,
    "<",
    problem.solve(loss=noise.energy, digits=15).q_s,
    digits=15,
)

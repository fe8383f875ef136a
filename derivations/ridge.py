"""Ridge regression at any weight, its two limits, and the best weight: (21)-(22)."""

import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, alpha, gamma, v, w

import hdsym as hd

d = hd.Derivation("Ridge regression", equations=[21, 22])
d.assume(REPLICA_SYMMETRY)
x, phi = hd.x, sp.Symbol("phi", positive=True)
problem = hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=v), signal=hd.Gaussian(variance=w))
pair = {"loss": hd.Quadratic(), "penalty": hd.Quadratic(gamma)}
equations = d.show(
    "Both proximal maps are linear, so the laws enter only by v = ⟨ε²⟩ and w = ⟨s²⟩.",
    problem.equations(**pair),
)
ridge = problem.solve(**pair)
error = d.define("Their positive solution has", "q_s", ridge.q_s)
other = hd.Problem(alpha="1/2", noise=hd.Gaussian(variance=3), signal=hd.Gaussian(variance=2))
point = {alpha: sp.Rational(1, 2), v: 3, w: 2}
d.agree(
    "Quadrature agrees at α = 1/2, γ = 5, v = 3 and w = 2.",
    other.solve(loss=hd.Quadratic(), penalty=hd.Quadratic(5), **QUADRATURE).q_s,
    error.subs(point | {gamma: 5}),
)

d.claim("As γ → ∞ nothing is explained.", equations.series(gamma, sp.oo, 1).unexplained, 1)
d.claim(
    "As γ → 0 it is least squares, if α > 1.",
    equations.series(gamma, 0, 1).unexplained,
    1 / (w / v * (alpha - 1)),
    domain={alpha: (1, sp.oo)},
)

mode = (gamma**2 * w + v * x) / (x + gamma) ** 2
d.note("Along an eigenvector of XᵀX with the eigenvalue x, bias and variance add up to", mode)
d.claim("The mean of that over the spectrum is q_s.", hd.MarchenkoPastur(alpha).expect(mode), error)
weight = problem.tune(**pair).parameters["gamma"]
d.claim("hdsym finds the best weight, 1/SNR.", weight, v / w)
d.claim(
    "It is the best for each x ≥ 0, since any other weight adds a square.",
    mode - mode.subs(gamma, weight),
    x * (gamma * w - v) ** 2 / ((x + gamma) ** 2 * (v + w * x)),
)

d.note("Put in that weight. Take w = 1, so that v is ϕ = 1/SNR and q_s the unexplained variance.")
best_s, best_d = (
    sp.simplify(field.subs(gamma, weight).subs({v: phi, w: 1}).expand())
    for field in (error, ridge.q_d)
)
d.claim("The first of (21) holds.", best_d, (phi + best_s) / alpha)
d.claim("So does the second.", best_s, 1 / (1 + 1 / best_d))
paper = (1 - alpha - phi + sp.sqrt((phi + alpha - 1) ** 2 + 4 * phi)) / 2
d.claim("And q_s is (22).", best_s, paper)
d.agree(
    "Quadrature agrees at α = 1/2, v = 3 and w = 2.",
    other.solve(loss=hd.Quadratic(), penalty=hd.Quadratic("3/2"), **QUADRATURE).unexplained,
    best_s.subs(point | {phi: sp.Rational(3, 2)}),
)

"""(17)-(18) are the stationary point of one potential, whose value is the minimum of (11)."""

import numpy as np
import sympy as sp
from _shared import (
    QUADRATURE,
    REPLICA_SYMMETRY,
    UNKNOWNS,
    alpha,
    gamma,
    lambda_rho,
    lambda_sigma,
    q,
    q_d,
    q_s,
    unknowns_of,
)

import hdsym as hd

d = hd.Derivation("The mean-field equations as a stationary point", equations=[11, 15, 16, 17, 18])
x = hd.x
d.assume(REPLICA_SYMMETRY + " The replica calculation itself is not repeated here.")
A_rho, A_sigma = sp.Function("A_rho")(q_s, lambda_rho), sp.Function("A_sigma")(q_d, lambda_sigma)
coupling = lambda_rho * q_d / (2 * lambda_sigma**2) - (q_s + q_d) / (2 * lambda_sigma)
potential = d.define(
    "Let A be the mean of the envelope M over a smoothed law (15), for the loss and the penalty.",
    "Psi",
    alpha * A_rho + A_sigma + coupling,
)

kernel = hd.Gaussian(variance=q).pdf(x)
d.claim("Smoothing follows the heat equation.", kernel.diff(q), kernel.diff(x, 2) / 2)
d.note(
    "So ∂A/∂q = c/2, with c = ⟨M″⟩. And ∂A/∂λ = −r/2, with r = ⟨M′²⟩, since ∂M/∂λ = −M′²/2 at",
    "each point, as the page on the proximal map shows.",
)
averages = r_rho, c_rho, r_sigma, c_sigma = sp.symbols("r_rho c_rho r_sigma c_sigma", positive=True)
slopes = {
    A_rho.diff(q_s): c_rho / 2,
    A_rho.diff(lambda_rho): -r_rho / 2,
    A_sigma.diff(q_d): c_sigma / 2,
    A_sigma.diff(lambda_sigma): -r_sigma / 2,
}
(found,) = sp.solve([potential.diff(u).subs(slopes) for u in UNKNOWNS], averages, dict=True)
d.show("The gradient of Ψ vanishes exactly where", [sp.Eq(a, found[a]) for a in averages])

d.note(
    "By (14), each estimate (16) is y − λ M′(y). Its mean slope is 1 − λ c. By Stein's lemma its",
    "squared error is q − 2 q λ c + λ² r.",
)
error = q_d - 2 * q_d * lambda_sigma * c_sigma + lambda_sigma**2 * r_sigma
for reason, average, paper in [
    ("(17), for q_d.", r_rho / (alpha * c_rho**2), q_d),
    ("(17), for q_s.", error, q_s),
    ("(18), for the noise.", 1 - lambda_rho * c_rho, 1 - lambda_rho / (alpha * lambda_sigma)),
    ("(18), for the signal.", 1 - lambda_sigma * c_sigma, lambda_rho / lambda_sigma),
]:
    d.claim(reason, average.subs(found), paper)


def written_out(problem: hd.Problem, loss: hd.ConvexFunction, penalty: hd.ConvexFunction):
    """The part α A_ρ + A_σ of the potential, in closed form."""
    noise = problem.noise.smoothed(q_s).expect(loss.envelope(x, lambda_rho))
    signal = problem.signal.smoothed(q_d).expect(penalty.envelope(x, lambda_sigma))
    return problem.alpha * noise + signal


problem = hd.Problem(alpha=2, noise=hd.Gaussian(), signal=hd.Gaussian())
pair = {"loss": hd.Huber(1), "penalty": hd.Absolute()}
means = d.show(
    "For Huber(1) with a lasso penalty, at α = 2 under N(0, 1) laws, α A_ρ + A_σ is",
    written_out(problem, **pair),
)
point = unknowns_of(problem.solve(**pair, **QUADRATURE))
for u in UNKNOWNS:
    d.agree(
        ("At the solution by quadrature, the rest of Ψ cancels its derivative by", u),
        means.diff(u).xreplace(point),
        -coupling.diff(u).xreplace(point),
    )

rng, P, minima = np.random.default_rng(0), 100, []
for _ in range(20 if d.quick else 200):
    X = rng.normal(size=(2 * P, P)) / np.sqrt(P)
    minima.append(hd.fit(X, X @ rng.normal(size=P) + rng.normal(size=2 * P), **pair).objective / P)
d.sampled(
    "There Ψ is the minimum of (11) divided by P. Real fits at P = 100 agree.",
    np.mean(minima),
    np.std(minima, ddof=1) / np.sqrt(len(minima)),
    (means + coupling).xreplace(point).evalf(),
)

ridge = hd.Problem(alpha=2, noise=hd.Gaussian(variance=3), signal=hd.Gaussian())
pair = {"loss": hd.Quadratic(), "penalty": hd.Quadratic(gamma)}
d.claim(
    "For ridge that minimum is γ yᵀ(XXᵀ + γ)⁻¹y/2. Its mean by the Marchenko-Pastur law is Ψ, "
    "here at α = 2, ⟨ε²⟩ = 3 and ⟨s²⟩ = 1. The N − P eigenvalues 0 of XXᵀ give the 3/2.",
    gamma * hd.MarchenkoPastur(2).expect((x + 3) / (x + gamma)) / 2 + sp.Rational(3, 2),
    (written_out(ridge, **pair) + coupling).xreplace(unknowns_of(ridge.solve(**pair))),
)

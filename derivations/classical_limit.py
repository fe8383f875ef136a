"""The classical results (5)-(10), and that they are the limit α → ∞ of (17)-(18) and (30)."""

import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, alpha, b, q, v, w

import hdsym as hd

d = hd.Derivation("Classical statistics as the limit α → ∞", equations=[5, 6, 7, 8, 9, 10])
x = hd.x
N, A, B, J, J_s = sp.symbols("N A B J J_s", positive=True)
shift, g, c = sp.symbols("Delta g c", real=True)

d.assume(
    "For P = 1 and large N, the condition Σρ′(ε − Δ) = 0 may be expanded to first order in the "
    "error Δ, with ⟨ρ′⟩ = 0. Then Σρ″ is N B with B = ⟨ρ″⟩, and g = Σρ′ has the variance N A, "
    "with A = ⟨ρ′²⟩.",
    sp.Eq(g - N * B * shift, 0),
)
(error,) = sp.solve(g - N * B * shift, shift)
classical = hd.Gaussian(variance=N * A).expect(error.subs(g, x) ** 2)
d.claim("The mean of Δ² is (5).", classical, A / (N * B**2))

p, rho = sp.Function("p", positive=True)(x), sp.Function("rho")(x)
d.claim(
    "With E = −log p, this integrand is a derivative, so B = ⟨ρ′ E′⟩.",
    (rho.diff(x, 2) + rho.diff(x) * sp.log(p).diff(x)) * p,
    sp.Derivative(rho.diff(x) * p, x),
)
distance = d.define("With J = ⟨E′²⟩, the mean of (ρ′ − c E′)² is", "D", A - 2 * c * B + c**2 * J)
d.claim(
    "At c = B/J, (5) exceeds the bound (6) by a multiple of D ≥ 0. It is 0 for ML, ρ = E.",
    classical - 1 / (N * J),
    distance.subs(c, B / J) / (N * B**2),
)
d.note("That shows (6) for M-estimators at large N. For all unbiased ones it is Cramér and Rao's.")
laplace = hd.Laplace(b)
fisher = laplace.expect(laplace.energy(x).diff(x) ** 2)
d.claim("(7) for Laplace noise is hdsym's Fisher information.", fisher, laplace.fisher())
d.agree("Quadrature agrees at b = 3.", hd.Laplace(3).fisher(**QUADRATURE), fisher.subs(b, 3))

d.assume(
    "With a prior, the log-likelihood may be expanded to second order about the ML estimate. Its "
    "curvature is N J, so it is that of one measurement with the Gaussian noise (8). The least "
    "error is then (9).",
    sp.Eq(q, 1 / (N * J)),
)
lowest = q - q**2 / (q + 1 / J_s)
d.claim(
    "(9) is q − q² J[s_q]. With (37) for J[s_q], it is at least (10).",
    lowest.subs(q, 1 / (N * J)),
    1 / (N * J + J_s),
)
gaussians = hd.Problem(alpha=N, noise=hd.Gaussian(variance=v), signal=hd.Gaussian(variance=w))
bayes = gaussians.signal.mmse(1 / (N * gaussians.noise.fisher()))
d.claim("For Gaussian laws (9) reaches that bound.", bayes, gaussians.bounds().classical)

d.assume(REPLICA_SYMMETRY)
noise, huber = hd.Gaussian(), hd.Huber(1)
slope = huber(x).diff(x)
averages = {
    A: noise.expect(slope**2, digits="exact"),
    B: noise.expect(slope * noise.energy(x).diff(x), digits="exact"),
    N: alpha,
}
expansion = hd.Problem(alpha=alpha, noise=noise).equations(loss=huber).series(alpha, sp.oo, 2)
d.claim(
    "As α → ∞, the error of Huber(1) under N(0, 1) noise starts with (5), at N = α.",
    expansion.q_s,
    classical.subs(averages),
)
d.agree(
    "Quadrature at α = 1e32 agrees.",
    hd.Problem(alpha=10**32, noise=noise).solve(loss=huber, **QUADRATURE).q_s,
    expansion.q_s.subs(alpha, 10**32),
)
ml = hd.Problem(alpha=alpha, noise=laplace)
d.claim(
    "ML under Laplace noise tends to (6).",
    sp.limit(alpha * ml.equations(loss=laplace.energy).series(alpha, sp.oo, 2).q_s, alpha, sp.oo),
    alpha * ml.bounds().classical,
)

d.note("A prior still matters at large α if its variance falls as 1/α.")
narrow = hd.Problem(alpha=alpha, noise=gaussians.noise, signal=hd.Gaussian(variance=w / alpha))
d.claim(
    "For Gaussian laws, (30) then tends to (9) and (10).",
    sp.limit(alpha * narrow.optimal().q_s, alpha, sp.oo),
    N * bayes.subs(w, w / N),
)
far = hd.Problem(alpha=1e12, noise=hd.Laplace(1), signal=hd.Laplace(1e-6))
best, effective = far.optimal(), 1 / (far.alpha * far.noise.fisher())
d.agree("For Laplace laws at α = 1e12, q_d is near (8).", best.q_d, effective, digits=6)
d.agree("And q_s is near (9).", best.q_s, far.signal.mmse(effective), digits=6)

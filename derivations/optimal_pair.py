"""The optimal loss and penalty (28)-(29) satisfy (17)-(18), with the error (30)."""

import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, alpha, deconvolved, listed, q_d, q_s, v, w

import hdsym as hd

d = hd.Derivation("The optimal loss and penalty", equations=[28, 29, 30])
d.assume(REPLICA_SYMMETRY + " The laws are log-concave.")
J_e, J_s = sp.symbols("J_epsilon J_s", positive=True)
d.note(
    "At the steps λ_ρ = q_s and λ_σ = q_d, the envelopes of (28) and (29) are the energies of the",
    "smoothed laws, as for (20). So on each side ⟨M′²⟩ and ⟨M″⟩ both equal that smoothed law's",
    "Fisher information, J_ε or J_s.",
)
equations = d.show(
    "With Stein's lemma for q_s, (17)-(18) then read",
    [
        sp.Eq(q_d, J_e / (alpha * J_e**2)),
        sp.Eq(q_s, q_d - 2 * q_d * q_d * J_s + q_d**2 * J_s),
        sp.Eq(1 - q_s / (alpha * q_d), 1 - q_s * J_e),
        sp.Eq(q_s / q_d, 1 - q_d * J_s),
    ],
)
(found,) = sp.solve(equations, [J_e, J_s], dict=True)
d.claim(
    "The four are consistent, and say two things. One is the first of (30).",
    1 / (alpha * found[J_e]),
    q_d,
)
d.claim("The other is the second, since the MMSE (9) is q − q² J.", q_d - q_d**2 * found[J_s], q_s)
d.note("The page on the best convex estimator shows that no convex pair does better.")

gaussian = hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=v), signal=hd.Gaussian(variance=w))
signal_side, noise_side = listed(gaussian.optimal_equations())
d.claim("For Gaussian laws, (30) reduces to (21).", noise_side.rhs, (v + q_s) / alpha)
d.claim("So does its second half.", signal_side.rhs / w, 1 / (1 + w / q_d))
best = gaussian.optimal()
d.claim("The pair is then ridge with γ = 1/SNR.", best.penalty(hd.x) / best.loss(hd.x), v / w)

noise, signal = hd.Laplace(1), hd.Laplace(2)
problem = hd.Problem(alpha=2, noise=noise, signal=signal)
best = problem.optimal(**QUADRATURE)
d.agree(
    "For Laplace(1) noise and a Laplace(2) signal at α = 2, hdsym's optimum solves (30).",
    best.q_d,
    1 / (2 * noise.fisher(best.q_s, **QUADRATURE)),
)
d.agree("And its second half.", best.q_s, signal.mmse(best.q_d, **QUADRATURE))
for reason, function, law, smoothing in [
    ("Its loss is (28), here at the x that belongs to y = 3.", best.loss, noise, best.q_s),
    ("Its penalty is (29).", best.penalty, signal, best.q_d),
]:
    place, value = deconvolved(law, smoothing, y=3)
    d.agree(reason, function(place, digits=33), value)
options, digits = ({}, 11) if d.quick else (QUADRATURE, 30)
again = problem.solve(loss=best.loss, penalty=best.penalty, **options)
d.agree("Given that pair, the solver of (17)-(18) finds the same q_s.", again.q_s, best.q_s, digits)
d.agree("It also finds λ_ρ = q_s.", again.lambda_rho, best.q_s, digits)
d.agree("And λ_σ = q_d.", again.lambda_sigma, best.q_d, digits)

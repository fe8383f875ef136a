"""The optimal proximal maps are posterior means, (32), which gives the errors (33)-(34)."""

import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, alpha, q, v, w

import hdsym as hd

d = hd.Derivation(
    "Posterior means, and the errors of the optimal estimator", equations=[32, 33, 34]
)
d.assume(REPLICA_SYMMETRY + " The laws are log-concave.")
y, u = sp.symbols("y u", real=True)
J = sp.Symbol("J", positive=True)

kernel = hd.Gaussian(mean=u, variance=q).pdf(y)
d.claim(
    "The kernel k of smoothing satisfies u k = y k + q k′.",
    u * kernel,
    y * kernel + q * kernel.diff(y),
)
d.note(
    "Average that over u, and divide by the smoothed density: ⟨u | y⟩ = y − q E′(y). By (14) that",
    "is the proximal map of a function whose envelope is E, which is (32). So the error of the",
    "noise's estimate is the MMSE (33).",
)
mmse = d.define(
    "By Stein's lemma and ⟨E″⟩ = ⟨E′²⟩ = J, it is", "q_epsilon", q - 2 * q**2 * J + q**2 * J
)
training = (v + q) - 2 * q + q**2 * J
d.claim(
    "With ⟨y²⟩ = v + q, and ⟨y E′⟩ = 1 by parts, the mean of (y − q E′)² is E_train of (34).",
    training,
    v - mmse,
)

noise = hd.Gaussian(variance=v)
best = hd.Problem(alpha=alpha, noise=noise, signal=hd.Gaussian(variance=w)).optimal()
d.claim(
    "For Gaussian laws, hdsym's formulas obey (32).",
    best.loss.prox(y, q),
    noise.posterior_mean(y, q),
)
d.claim("And (33).", best.q_eps, noise.mmse(q).subs(q, best.q_s))
d.claim("And (34).", best.train_error, v - best.q_eps)

noise, signal = hd.Laplace(1), hd.Laplace(2)
best = hd.Problem(alpha=2, noise=noise, signal=signal).optimal(**QUADRATURE)
d.note("Now Laplace(1) noise and a Laplace(2) signal, at α = 2.")
for name, function, law, step in [
    ("loss", best.loss, noise, best.q_s),
    ("penalty", best.penalty, signal, best.q_d),
]:
    d.agree(
        f"(32): the proximal map of the {name} is the posterior mean, here at y = 3.",
        function.prox(3, step, digits=33),
        law.posterior_mean(y, q).subs({y: 3, q: sp.Rational(step)}),
    )
variance = noise.moment(2, digits="exact")
d.agree("(33).", best.q_eps, noise.mmse(best.q_s, **QUADRATURE))
squared = noise.posterior_mean(hd.x, sp.Rational(best.q_s), digits="exact") ** 2
d.agree(
    "(34), with E_train integrated from the closed form of the posterior mean.",
    noise.smoothed(best.q_s).expect(squared, **QUADRATURE),
    variance - best.q_eps,
)
d.agree("hdsym's E_train is that.", best.train_error, variance - best.q_eps)
d.agree("(34), for E_gen.", best.gen_error, variance + best.q_s)

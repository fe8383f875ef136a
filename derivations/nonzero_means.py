"""Laws with non-zero means: ridge sees second moments, and the optimum sees variances."""

import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, alpha, gamma, v, w

import hdsym as hd

d = hd.Derivation("Care: laws whose mean is not 0", equations=[17, 18, 22])
d.assume(REPLICA_SYMMETRY + " The simulations below test it for non-zero means.")
m, mu = sp.symbols("m mu", real=True)


def gaussians(alpha, m, v, mu, w) -> hd.Problem:
    noise, signal = hd.Gaussian(mean=m, variance=v), hd.Gaussian(mean=mu, variance=w)
    return hd.Problem(alpha=alpha, noise=noise, signal=signal)


d.note("The noise has the mean m and the variance v. The signal has μ and w.")
shifted, square = gaussians(alpha, m, v, mu, w), hd.Quadratic()
squares = shifted.solve(loss=square).q_s
d.claim(
    "Least squares depends on the second moment.",
    squares,
    (v + m**2) / (alpha - 1),
    domain={alpha: (1, sp.oo)},
)
pair = {"loss": square, "penalty": hd.Quadratic(gamma)}
ridge = shifted.solve(**pair).q_s
centred = gaussians(alpha, 0, v, 0, w)
d.claim(
    "So does ridge: it is as for centred laws with the variances v + m² and w + μ².",
    ridge,
    centred.solve(**pair).q_s.xreplace({v: v + m**2, w: w + mu**2}),
)
best = shifted.optimal()
d.show("The optimal loss and penalty remove the means.", [best.loss(hd.x), best.penalty(hd.x)])
d.claim(
    "So the optimal error is w times (22), with the variances in the SNR.",
    best.q_s,
    centred.optimal().q_s,
)

values = {alpha: 2, m: 1, v: 1, mu: 2, w: 3}
problem = gaussians(*values.values())
optimum = problem.optimal()
d.note("The checks have α = 2, m = v = 1, μ = 2, w = 3 and γ = 1.")
for name, estimator, formula in [
    ("least squares", {"loss": square}, squares),
    ("ridge", {"loss": square, "penalty": square}, ridge.subs(gamma, 1)),
    ("the optimal pair", {"loss": optimum.loss, "penalty": optimum.penalty}, best.q_s),
]:
    theory = formula.subs(values)
    d.agree(f"Quadrature agrees for {name}.", problem.solve(**estimator, **QUADRATURE).q_s, theory)
    runs = hd.simulate(problem, **estimator, size=150, trials=12 if d.quick else 100)
    d.sampled("So do real fits, at √(NP) = 150.", runs.q_s.mean, runs.q_s.stderr, theory)

"""At a given SNR, Gaussian noise and signal leave the largest optimal error."""

import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, alpha, q, v, w

import hdsym as hd

d = hd.Derivation("Gaussian laws are the worst at a given SNR", equations=[22])
d.assume(REPLICA_SYMMETRY)
gaussian = hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=v), signal=hd.Gaussian(variance=w))
worst = d.define("The least error under Gaussian laws.", "q_G", gaussian.optimal().q_s)
other = hd.Problem(
    alpha=alpha,
    noise=hd.Laplace(sp.sqrt(v / 2)),
    signal=hd.Uniform(-sp.sqrt(3 * w), sp.sqrt(3 * w)),
)
d.claim(
    "A linear proximal map sees only second moments. So ridge with γ = v/w reaches q_G under any "
    "laws with those: here Laplace noise and a uniform signal.",
    other.solve(loss=hd.Quadratic(), penalty=hd.Quadratic(v / w)).q_s,
    worst,
)
d.note("Ridge is one convex estimator, so the best one has an error of at most q_G.")
c = sp.Symbol("c", real=True)
linear = (1 - c) ** 2 * w + c**2 * q
d.claim(
    "The same in one channel: the best linear estimate c y has the Gaussian's MMSE, for any law.",
    linear.subs(c, *sp.solve(linear.diff(c), c)),
    gaussian.signal.mmse(q),
)

laws = {
    "Gaussian": hd.Gaussian(variance=2),
    "Laplace": hd.Laplace(1),
    "uniform": hd.Uniform(-sp.sqrt(6), sp.sqrt(6)),
    "sparse": hd.BernoulliGaussian(density=0.5, variance=4),
}
ceiling = worst.subs({alpha: sp.S.Half, v: 2, w: 2})
d.agree(
    "Quadrature gives q_G at α = 1/2 and v = w = 2.",
    hd.Problem(alpha=0.5, noise=laws["Gaussian"], signal=laws["Gaussian"])
    .optimal(**QUADRATURE)
    .q_s,
    ceiling,
)
errors = {
    (noise, signal): hd.Problem(alpha=0.5, noise=laws[noise], signal=laws[signal]).optimal().q_s
    for noise in laws
    for signal in laws
}
d.table(
    "The optimal error there, for laws of variance 2. The columns are the signal's laws.",
    ["noise", *laws],
    [[noise, *(errors[noise, signal] for signal in laws)] for noise in laws],
)
del errors["Gaussian", "Gaussian"]
d.claim("Every other pair does strictly better.", max(errors.values()), "<", ceiling, digits=11)

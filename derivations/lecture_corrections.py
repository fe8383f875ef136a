"""Where the transcription of the lecture on the Gaussian channel is damaged."""

import sympy as sp

import hdsym as hd

x, x0, y, z = sp.symbols("x x_0 y z", real=True)
lam = sp.Symbol("lambda", positive=True)
root = sp.sqrt(lam)

d = hd.Derivation("Where the lecture needs care")
log_ratio = sp.expand((y**2 - (y - root * x) ** 2) / 2)
beta = sp.Symbol("beta", real=True)
(factor,) = sp.solve(beta * y * x - lam * x**2 / 2 - log_ratio, beta)
d.claim("The β of the Hamiltonian, and the Γ of y = Γx + z, stand for √λ.", factor, root)
d.refute(
    "So do several λ. With λ y·x, H is not the log-likelihood.",
    lam * y * x - lam * x**2 / 2,
    log_ratio,
)

H = log_ratio.subs(y, root * x0 + z)
rest = x0 * x - x**2 / 2
d.refute("A factor ½ is lost in ∂H/∂λ. It is not z x/√λ + …", H.diff(lam), z * x / root + rest)
d.refute(
    "Nor does its last term hold a λ.", H.diff(lam), z * x / (2 * root) + x0 * x - lam * x**2 / 2
)
d.claim("It is", H.diff(lam), z * x / (2 * root) + rest)

channel = hd.GaussianChannel(hd.Gaussian())
F = d.define("A standard Gaussian input settles the last lines.", "F", channel.free_energy(lam))
estimate = channel.posterior_mean(y, lam).subs(y, hd.x)
half_square = hd.Gaussian(variance=1 + lam).expect(estimate**2) / 2
d.refute("F itself is not E|E[x|y]|²/2.", F, half_square)
d.claim("Those F stand for F′.", F.diff(lam), half_square)

"""The mutual information is λ E|x|²/2 less the free energy."""

import sympy as sp

import hdsym as hd

x0 = sp.Symbol("x_0", real=True)
lam = sp.Symbol("lambda", positive=True)

d = hd.Derivation("Mutual information and free energy")
d.note(
    "I is the mean of log dP(x|y)/dP₀(x), at the x₀ that was sent. The posterior is "
    "exp(H) dP₀/Z, so I = E H(x₀) − E log Z, and the second term is the free energy F."
)
y = d.define("The output, with x standing for the noise.", "y", sp.sqrt(lam) * x0 + hd.x)
H = sp.sqrt(lam) * y * x0 - lam * x0**2 / 2
d.claim("Average H(x₀) over the noise.", hd.Gaussian().expect(H), lam * x0**2 / 2)
d.note("Sum over the coordinates and average over x₀: I = λ E|x|²/2 − F.")

d.note("hdsym finds F as the average of log Z, and I from entropies, so the identity tests both.")
laws = [hd.Discrete({-1: 0.7, 2: 0.3}), hd.BernoulliGaussian(density=0.1), hd.Laplace()]
for law in laws[: 1 if d.quick else None]:
    channel = hd.GaussianChannel(law)
    d.agree(
        f"{law} at λ = 2.",
        channel.mutual_information(snr=2, digits=32),
        law.moment(2, digits=32) - channel.free_energy(snr=2, digits=32),
    )

"""The Gaussian channel with a Gaussian input, in one dimension and in several."""

import sympy as sp

import hdsym as hd

y, b = sp.symbols("y b", real=True)
lam, v = sp.symbols("lambda v", positive=True)

d = hd.Derivation("The channel with a Gaussian input")
prior = hd.Gaussian(variance=v)
channel = hd.GaussianChannel(prior)
H = sp.sqrt(lam) * y * hd.x - lam * hd.x**2 / 2
Z = d.define(
    "The partition function is a Gaussian integral.", "Z", sp.simplify(prior.expect(sp.exp(H)))
)
log_Z = sp.expand_log(sp.log(Z), force=True)
mean = sp.factor(log_Z.diff(y) / sp.sqrt(lam))
d.claim(
    "Its slope gives the posterior mean, which is linear.", mean, channel.posterior_mean(y, lam)
)
mmse = sp.factor(log_Z.diff(y, 2) / lam)
d.claim("Its curvature gives the posterior variance, at every y.", mmse, channel.mmse(lam))
F = hd.Gaussian(variance=1 + lam * v).expect(log_Z.subs(y, hd.x))
d.claim("Average log Z over y.", F, channel.free_energy(lam))
information = channel.mutual_information(lam)
d.claim("I = λ v/2 − F is Shannon's capacity.", information, sp.log(1 + lam * v) / 2)
d.claim("Its slope is half the MMSE.", information.diff(lam), mmse / 2)

numbers = hd.GaussianChannel(hd.Gaussian(variance=3))
for name in ("mmse", "free_energy", "mutual_information")[: 1 if d.quick else None]:
    d.agree(
        f"{name} by quadrature, at v = 3 and λ = 2.",
        getattr(numbers, name)(snr=2, digits=30, method="quadrature"),
        getattr(channel, name)(lam).subs({v: 3, lam: 2}),
    )

pair = hd.GaussianChannel.gaussian([[1, b], [b, 1]])
d.claim(
    "Two correlated inputs are two scalar channels, whose variances are the eigenvalues 1 ± b.",
    pair.mmse(lam),
    mmse.subs(v, 1 + b) + mmse.subs(v, 1 - b),
    domain={b: (-1, 1)},
)
d.claim(
    "I′ = MMSE/2 holds for them too.", pair.mutual_information(lam).diff(lam), pair.mmse(lam) / 2
)

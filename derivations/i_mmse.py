"""The slope of the free energy, and the I-MMSE relation."""

import sympy as sp

import hdsym as hd

x, x0, z, first, second = sp.symbols("x x_0 z mu_1 mu_2", real=True)
lam = sp.Symbol("lambda", positive=True)

d = hd.Derivation("F′ = E|E[x|y]|²/2 and I′ = MMSE/2")
d.note("Take one coordinate, and write", first, "and", second, "for ⟨x⟩ and ⟨x²⟩ in the posterior.")
H = d.define("With y = √λ x₀ + z.", "H", sp.sqrt(lam) * z * x + lam * x0 * x - lam * x**2 / 2)


def gibbs(polynomial: sp.Expr) -> sp.Expr:
    return sp.expand(polynomial).subs(x**2, second).subs(x, first)


d.assume("x has a second moment, which lets the derivative pass under the averages.")
slope = d.show("F′ is the mean of ⟨∂H/∂λ⟩, which is", gibbs(H.diff(lam)))
response = d.show("∂⟨x⟩/∂z is the covariance of x and ∂H/∂z.", gibbs((x - first) * H.diff(z)))
slope = d.show("Stein's lemma puts that for z⟨x⟩.", sp.expand(slope.subs(z * first, response)))
slope = slope.subs(x0 * first, first**2)
d.claim("The Nishimori identity puts ⟨x⟩² for x₀⟨x⟩.", slope, first**2 / 2)
d.claim(
    "I′ = E x²/2 − F′, and E x² is the mean of ⟨x²⟩. That leaves half the posterior variance.",
    second / 2 - slope,
    gibbs((x - first) ** 2) / 2,
)

digits = 10 if d.quick else 30
step = sp.Rational(1, 10 ** (digits // 2 + 1))
law = hd.Discrete({-1: 0.7, 2: 0.3})
channel = hd.GaussianChannel(law)
mmse = channel.mmse(snr=2, digits=digits + 2)
for name, function, expected in (
    ("F′", channel.free_energy, (law.moment(2, digits="exact") - mmse) / 2),
    ("I′", channel.mutual_information, mmse / 2),
):
    below, above = function(snr=[2 - step, 2 + step], digits=digits * 3 // 2 + 6)
    reason = f"{name} by a central difference, for {law} at λ = 2."
    d.agree(reason, (above - below) / (2 * step), expected, digits)

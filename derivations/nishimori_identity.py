"""The Nishimori identity: the signal is one more draw from the posterior."""

import sympy as sp

import hdsym as hd

states = range(2)
prior, likelihood = sp.symbols("p_1:3", positive=True), sp.symbols("f_1:3", positive=True)
g = sp.Matrix(2, 2, sp.symbols("g_1:3(1:3)", real=True))

d = hd.Derivation("The Nishimori identity")
d.note("For draws x, x′ from the posterior and the true x₀, E⟨g(x, x₀)⟩ = E⟨g(x, x′)⟩.")
d.note("Take one y, and two states with the prior p and the likelihood f. Any number works alike.")
joint = [p * f for p, f in zip(prior, likelihood, strict=True)]
evidence = d.define("The density of y.", "P", sum(joint))
posterior = [weight / evidence for weight in joint]
with_signal = sum(joint[j] * posterior[i] * g[i, j] for i in states for j in states)
with_replica = evidence * sum(posterior[j] * posterior[i] * g[i, j] for i in states for j in states)
d.claim("Both sides give this y the same weight, for any g.", with_signal, with_replica)

d.note("With g = x x₀ it says E[x₀ ⟨x⟩] = E⟨x⟩². For x = ±1, ⟨x⟩ is tanh of a field N(λ, λ).")
field = hd.Gaussian(mean=2, variance=2)
d.agree("At λ = 2.", field.expect("tanh(x)", digits=30), field.expect("tanh(x)^2", digits=30))
d.refute(
    "It needs the true posterior. With the field doubled, it fails.",
    field.expect("tanh(2*x)", digits=15),
    field.expect("tanh(2*x)^2", digits=15),
    digits=10,
)

"""The posterior mean has the least squared error."""

import sympy as sp

import hdsym as hd

x, guess, mean = sp.symbols("x g mu", real=True)
variance = sp.Symbol("s", positive=True)

d = hd.Derivation("The posterior mean minimises the squared error")
d.note("Fix y, and take one coordinate of x: the errors of the coordinates add up.")
d.note("Let the posterior have the mean", mean, "and the variance", variance, ", and guess", guess)
square = sp.expand((x - guess) ** 2)
risk = d.define(
    "The posterior average of the squared error needs two moments only.",
    "R",
    square.subs(x**2, variance + mean**2).subs(x, mean),
)
d.claim("Complete the square.", risk, "=", variance + (guess - mean) ** 2, ">=", variance)
(best,) = sp.solve(risk.diff(guess), guess)
d.claim("The only minimiser is the posterior mean.", best, mean)
d.note("This holds at every y, so also on average. The MMSE is the mean posterior variance.")

# For x = ±1 and an odd estimator, the error is that at x = 1, where y is N(√snr, 1).
output = hd.Gaussian(mean=1, variance=1)
least = hd.GaussianChannel(hd.Rademacher()).mmse(snr=1, digits=30)
d.agree("A ±1 input at snr = 1, by tanh y.", output.expect("(1 - tanh(x))^2", digits=30), least)
rivals = {"y/2": "x/2", "sign y": "sign(x)", "tanh 2y": "tanh(2*x)"}
errors = {name: output.expect(f"(1 - {text})^2") for name, text in rivals.items()}
d.table("Other estimators.", ["estimator", "error"], errors.items())
if min(errors.values()) <= least:
    d.fail("An estimator beats the posterior mean.")

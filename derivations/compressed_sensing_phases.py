"""The phase diagram of compressed sensing: three thresholds of exact recovery without noise."""

import numpy as np
import sympy as sp

import hdsym as hd
from hdsym.derivations import pyplot

plt = pyplot()
alpha, rho, q, q_s, q_d, tau = sp.symbols("alpha rho q q_s q_d tau", positive=True)
z = sp.Symbol("z", real=True)
mmse = sp.Function("mmse")

d = hd.Derivation("The phase diagram of compressed sensing", equations=[30, 35])
d.assume(
    "Replica symmetry. There is no noise, and a share ρ of the signal is Gaussian, the rest 0."
)


def sparse(density):
    return hd.BernoulliGaussian(density=density)


def problem(measurements):
    return hd.Problem(alpha=measurements, noise=hd.PointMass(0), signal=sparse(0.1))


found = hd.recovery_thresholds(sparse(0.1), penalty=hd.Absolute())

d.note("The curve of solutions.")
fisher = d.show("Smoothing no noise gives a Gaussian, whose J is", hd.PointMass(0).fisher(q_s))
(curve,) = sp.solve(alpha * q_d * fisher - 1, alpha)
d.claim(
    "So (30) becomes (35), and each q_d is a solution at exactly one α.",
    curve.subs(q_s, mmse(q_d)),
    mmse(q_d) / q_d,
)

d.note("The information threshold.")
d.agree(
    "As q → 0 the atom is told from the Gaussian, which alone errs: mmse/q → ρ. At q = 1e-24:",
    sparse(0.1).mmse(1e-24) / 1e-24,
    found.information,
    digits=9,
)
entropy = sp.log(2 * sp.pi * sp.E * alpha * q) / 2
free_energy = d.define(
    "By I′ = mmse/2 the information grows as −ρ log(q)/2. With q_s = α q, the free energy is, "
    "up to a bounded term,",
    "Phi",
    -rho * sp.log(q) / 2 + alpha * entropy - alpha / 2,
)
d.claim(
    "It runs to −∞ as q → 0 exactly if α > ρ. The Bayes error is then 0.",
    q * free_energy.diff(q),
    (alpha - rho) / 2,
)

d.note(
    "The algorithmic threshold. AMP iterates q ← mmse(q)/α from above, and reaches 0 exactly if "
    "α exceeds mmse(q)/q everywhere."
)
grid = np.geomspace(0.07, 0.09, 41)
d.agree(
    "The fold of the curve is the greatest value on a grid, at ρ = 0.1.",
    float((sparse(0.1).mmse(grid) / grid).max()),
    found.algorithmic,
    digits=5,
)

d.note(
    "The convex threshold. As q_d → 0 with λ_σ = τ √q_d, soft thresholding errs by q_d δ(τ), and "
    "(17)-(18) recover the signal if α > δ(τ) for some τ."
)
gauss = sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi)
tail = (1 + tau**2) * sp.erfc(tau / sp.sqrt(2)) / 2 - tau * gauss.subs(z, tau)
d.claim(
    "An entry that is not 0 is shifted by τ.",
    sp.Integral((z - tau) ** 2 * gauss, (z, -sp.oo, sp.oo)),
    1 + tau**2,
)
d.claim(
    "An entry that is 0 errs only beyond τ, on each of two sides.",
    sp.Integral((z - tau) ** 2 * gauss, (z, tau, sp.oo)),
    tail,
    domain={tau: (0, 5)},
)
delta = d.define("Together:", "delta", rho * (1 + tau**2) + 2 * (1 - rho) * tail)
at = delta.subs(rho, sp.Rational(1, 10))
d.agree(
    "Its minimum is the Donoho-Tanner threshold.",
    at.subs(tau, sp.nsolve(at.diff(tau), tau, 1, prec=40)).evalf(35),
    hd.recovery_thresholds(sparse(0.1), penalty=hd.Absolute(), digits=35).convex,
)

rows = []
for measurements in 0.09, 0.11, 0.2, 0.21, 0.32, 0.34:
    points = problem(measurements).fixed_points()
    pursuit = problem(measurements).solve(loss=hd.Box(0, 0), penalty=hd.Absolute())
    errors = points.bayes.q_s, points.amp.q_s, pursuit.q_s
    rows.append([measurements, *errors])
    if [e == 0 for e in errors] != [measurements > a for a in found.to_dict().values()]:
        d.fail(f"At α = {measurements} an error is on the wrong side of its threshold.")
d.table(
    "Each error becomes 0 at its own threshold, for ρ = 0.1.",
    ["α", "Bayes", "AMP", "basis pursuit"],
    rows,
)

densities = np.linspace(0, 1, 6 if d.quick else 101)
lines = hd.recovery_thresholds(sparse(densities), penalty=hd.Absolute())
figure = plt.figure(figsize=(5, 4.2), layout="constrained")
ax = figure.subplots()
for lower, upper, shade, dashes, label in (
    (0, lines.information, "0.6", ":", "information (Bayes)"),
    (lines.information, lines.algorithmic, "0.78", "-", "algorithmic (AMP)"),
    (lines.algorithmic, lines.convex, "0.92", "--", r"convex ($\ell_1$)"),
):
    ax.fill_between(densities, lower, upper, color=shade, linewidth=0)
    ax.plot(densities, upper, dashes, color="black", label=label)
ax.set(xlim=(0, 1), ylim=(0, 1), xlabel=r"density $\rho$", ylabel=r"$\alpha$")
ax.legend(loc="lower right", framealpha=1)
d.figure("Above each line, that method recovers a Bernoulli-Gaussian signal exactly.", figure)

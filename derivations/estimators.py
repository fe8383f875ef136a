"""M-estimation, maximum likelihood, the posterior mean and MAP: (1)-(4)."""

import mpmath
import numpy as np
import sympy as sp
from _shared import v, w

import hdsym as hd

d = hd.Derivation(
    "M-estimation, maximum likelihood, posterior mean and MAP", equations=[1, 2, 3, 4]
)
s = sp.Matrix(sp.symbols("s_1 s_2", real=True))
X = d.define("Three measurements of two components.", "X", sp.Matrix([[1, 2], [0, 1], [3, -1]]))
y = d.define("Their outcomes.", "y", sp.Matrix([2, 3, -1]))

noise, signal = hd.Gaussian(variance=v), hd.Gaussian(variance=w)
likelihood = sp.prod(noise.pdf(r) for r in y - X * s)
misfit = sum(noise.energy(r) for r in y - X * s)
d.claim("(2) is (1) with the noise's energy as the loss.", misfit, -sp.log(likelihood))
d.claim(
    "(4) adds the signal's energy as the penalty, by Bayes' rule.",
    misfit + sum(map(signal.energy, s)),
    -sp.log(likelihood * sp.prod(map(signal.pdf, s))),
)

data = np.array(X, float), np.array(y, float).ravel()
noise = signal = hd.Gaussian()
for name, penalty in ("ML", None), ("MAP", signal.energy):
    objective = misfit.subs(v, 1) + (sum(map(penalty, s)) if penalty else 0)
    best = sp.solve([objective.diff(component) for component in s], list(s))
    found = hd.fit(*data, loss=noise.energy, penalty=penalty).coef
    for component, value in zip(s, found, strict=True):
        reason = f"For standard Gaussians, fit gives {name}'s", component
        d.agree(reason, value, best[component], digits=10)

d.note(
    "The posterior mean (3) is an integral in P dimensions. Take P = 1, a Laplace(1) prior, and",
    "the outcomes 1 and 2 with x = 1 and N(0, 1) noise. Their mean has noise of variance 1/2.",
)


def posterior(s: mpmath.mpf) -> mpmath.mpf:
    return mpmath.exp(-abs(s) - (1 - s) ** 2 / 2 - (2 - s) ** 2 / 2)


with mpmath.workdps(35):
    line = [-20, 0, 20]
    mean = mpmath.quad(lambda s: s * posterior(s), line) / mpmath.quad(posterior, line)
scalar = hd.Laplace(1).posterior_mean("3/2", "1/2", digits=33)
d.agree("The integral (3) is hdsym's scalar posterior mean.", mean, scalar)
mode = hd.Laplace(1).energy.prox("3/2", "1/2", digits="exact")
d.claim("MAP is a proximal map, and differs from it.", mode, "<", scalar, digits=30)

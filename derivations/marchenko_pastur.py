"""The best ridge by random matrices, (24)-(27), and why the exponent at α = 1 is −1/2."""

import numpy as np
import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, alpha

import hdsym as hd

d = hd.Derivation("Ridge and the Marchenko-Pastur law", equations=[24, 25, 26, 27])
x, (snr, lam, u) = hd.x, sp.symbols("SNR lambda u", positive=True)

X = d.define("Take the design", "X", sp.Matrix([[1, 2], [0, 1], [3, -1]]))
s, y = sp.Matrix(sp.symbols("s_1 s_2", real=True)), sp.Matrix(sp.symbols("y_1:4", real=True))
objective = ((y - X * s).dot(y - X * s) + s.dot(s) / snr) / 2
estimate = s.subs(sp.solve(list(objective.diff(s)), list(s)))
gain = estimate.jacobian(y)
paper = (X.T * X + sp.eye(2) / snr).inv() * X.T
d.claim(
    "The minimiser of (1) is a matrix times y, that of (24).",
    gain.applyfunc(sp.factor),
    paper.applyfunc(sp.factor),
)
fitted = hd.fit(np.array(X, float), [2, 1, -1], loss=hd.Quadratic(), penalty=hd.Quadratic(0.25))
d.agree(
    "fit gives it, at SNR = 4.", fitted.coef[0], gain.subs(snr, 4)[0, :].dot([2, 1, -1]), digits=10
)
bias = gain * X - sp.eye(2)
d.claim(
    "With ⟨s²⟩ = 1 and ⟨ε²⟩ = 1/SNR, its bias and variance add up to (25).",
    sp.factor((bias * bias.T + gain * gain.T / snr).trace() / 2),
    sp.factor((sp.eye(2) + snr * X.T * X).inv().trace() / 2),
)
mode = d.define(
    "For any design, that sum along an eigenvector of XᵀX is",
    "Delta",
    sp.factor((1 / snr**2 + x / snr) / (x + 1 / snr) ** 2),
)

d.assume("The eigenvalues of XᵀX follow the law of Marchenko and Pastur as N and P grow.")
law = hd.MarchenkoPastur(alpha)
lower, upper = (sp.sqrt(alpha) - 1) ** 2, (sp.sqrt(alpha) + 1) ** 2
bulk = d.show("hdsym's density is", law.density(lam)).args[0].expr
d.claim("That is (26).", sp.expand((2 * sp.pi * lam * bulk) ** 2), (upper - lam) * (lam - lower))
d.claim("So is its atom at 0.", law.atom, sp.Max(0, 1 - alpha))
integral = d.define("The integral (27), by residues.", "I", law.expect(mode))
for value in sp.Rational(1, 2), 1, 2:
    d.agree(
        f"Quadrature over (26) agrees at α = {value} and SNR = 4.",
        hd.MarchenkoPastur(value).expect(mode.subs(snr, 4), **QUADRATURE),
        integral.subs({alpha: value, snr: 4}),
    )
d.assume(REPLICA_SYMMETRY)
problem = hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=1 / snr), signal=hd.Gaussian())
d.claim("It equals the replica result (22).", integral, problem.optimal().unexplained)

gap = d.define("The continuous part starts at", "lambda_min", law.edges[0])
d.show("That gap closes only at", [sp.Eq(alpha, root) for root in sp.solve(gap, alpha)])
d.claim(
    "Beyond the gap Δ is at most of order 1/SNR. So only the atom can leave a larger error.",
    mode.subs(x, gap + u),
    "<=",
    1 / (1 + snr * gap),
)
edge = bulk.subs(alpha, 1).as_leading_term(lam)
d.claim("At α = 1 the density diverges at 0 as", edge, 1 / (sp.pi * sp.sqrt(lam)))
scaled = sp.simplify((edge * mode.subs(x, lam)).subs(lam, u**2 / snr) * 2 * u / snr)
near_edge = sp.integrate(scaled, (u, 0, sp.oo))
d.claim(
    "Δ cuts that off near λ = 1/SNR, which gives the exponent −1/2.", near_edge, 1 / sp.sqrt(snr)
)
d.claim(
    "That is the whole leading term of (27).",
    sp.Limit(integral.subs(alpha, 1) / near_edge, snr, sp.oo),
    1,
)

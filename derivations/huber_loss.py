"""The equations of Huber's loss under Gaussian noise, in closed form."""

import sympy as sp
from _shared import (
    QUADRATURE,
    REPLICA_SYMMETRY,
    alpha,
    closed_forms,
    lambda_rho,
    listed,
    satisfies,
    v,
)

import hdsym as hd

d = hd.Derivation("Huber's loss under Gaussian noise", equations=[17, 18])
d.assume(REPLICA_SYMMETRY)
delta = sp.Symbol("delta", positive=True)
loss, problem = hd.Huber(delta), hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=v))
d.show("The proximal map shrinks near 0, and shifts beyond.", loss.prox(hd.x, lambda_rho))
equations = closed_forms(d, problem, loss)
solution = hd.Problem(alpha=2, noise=hd.Gaussian(variance=3)).solve(
    loss=hd.Huber("1/2"), **QUADRATURE
)
satisfies(d, equations, solution, {alpha: 2, v: 3, delta: sp.Rational(1, 2)})

squares = listed(problem.equations(loss=hd.Quadratic()))
for ours, theirs in zip(listed(equations), squares, strict=True):
    tails = ours.rhs.atoms(hd.Phi, hd.phi)
    d.claim(
        "As δ → ∞ the terms in Φ(−θ/ω) and φ(θ/ω) vanish, which leaves least squares.",
        ours.rhs.xreplace(dict.fromkeys(tails, 0)),
        theirs.rhs,
    )

"""The equations of quantile regression under Gaussian noise, in closed form."""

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

d = hd.Derivation("Quantile regression under Gaussian noise", equations=[17, 18])
d.assume(REPLICA_SYMMETRY)
tau = sp.Symbol("tau", positive=True)
loss, problem = hd.Pinball(tau), hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=v))
d.note("The model (1) has no intercept, so the fit is not shifted to the τ-quantile of the noise.")
d.show("The proximal map is a lopsided soft threshold.", loss.prox(hd.x, lambda_rho))
equations = closed_forms(d, problem, loss)
solution = hd.Problem(alpha=2, noise=hd.Gaussian(variance=3)).solve(
    loss=hd.Pinball("1/4"), **QUADRATURE
)
satisfies(d, equations, solution, {alpha: 2, v: 3, tau: sp.Rational(1, 4)})

absolute = listed(problem.equations(loss=hd.Absolute()))
for ours, theirs in zip(listed(equations), absolute, strict=True):
    d.claim(
        "At τ = 1/2 and twice the step, this is the equation of |x|.",
        ours.rhs.subs({tau: sp.S.Half, lambda_rho: 2 * lambda_rho}),
        theirs.rhs,
    )

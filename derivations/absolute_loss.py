"""The equations of the absolute loss under Laplace noise, in closed form."""

import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, alpha, b, closed_forms, lambda_rho, satisfies

import hdsym as hd

d = hd.Derivation("The absolute loss under Laplace noise", equations=[17, 18])
d.assume(REPLICA_SYMMETRY)
loss = hd.Absolute()
d.show("The proximal map of |x| is the soft threshold.", loss.prox(hd.x, lambda_rho))
equations = closed_forms(d, hd.Problem(alpha=alpha, noise=hd.Laplace(b)), loss)
solution = hd.Problem(alpha=2, noise=hd.Laplace(3)).solve(loss=loss, **QUADRATURE)
satisfies(d, equations, solution, {alpha: 2, b: 3})

expansion = d.define(
    "This is ML. It nears the bound (6) slowly, by half powers, since the density has a kink.",
    "q_s",
    equations.series(alpha, sp.oo, 2).q_s,
)
d.agree(
    "Quadrature agrees at α = 1e32, where the second term changes the 17th digit.",
    hd.Problem(alpha=10**32, noise=hd.Laplace(1)).solve(loss=loss, **QUADRATURE).q_s,
    expansion.subs({alpha: 10**32, b: 1}),
)

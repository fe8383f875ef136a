"""Least squares, and its divergence at α = 1."""

import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, alpha, lambda_rho, listed, q_s, v

import hdsym as hd

d = hd.Derivation("Least squares", equations=[17, 18])
d.assume(REPLICA_SYMMETRY)
loss = hd.Quadratic()
d.claim("The proximal map of x²/2 is linear.", loss.prox(hd.x, lambda_rho), hd.x / (1 + lambda_rho))
problem = hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=v))
equations = d.show("So the noise enters only by v = ⟨ε²⟩.", problem.equations(loss=loss))
(root,) = sp.solve(listed(equations), [q_s, lambda_rho], dict=True)
solution = problem.solve(loss=loss)
d.claim("sympy finds one root, and it is hdsym's.", root[q_s], solution.q_s)

checked = hd.Problem(alpha=3, noise=hd.Uniform(-3, 3)).solve(loss=loss, **QUADRATURE)
for name, paper in [
    ("q_s", v / (alpha - 1)),
    ("lambda_rho", 1 / (alpha - 1)),
    ("gen_error", alpha * v / (alpha - 1)),
    ("train_error", (alpha - 1) * v / alpha),
]:
    formula = getattr(solution, name)
    d.claim(f"{name} is the paper's.", formula, paper, domain={alpha: (1, sp.oo)})
    d.agree(
        "Quadrature agrees at α = 3, for uniform noise with v = 3.",
        getattr(checked, name),
        formula.subs({alpha: 3, v: 3}),
    )

for name in "q_s", "gen_error":
    limit = sp.Limit(1 / getattr(solution, name), alpha, 1)
    d.claim(f"As α falls to 1, {name} diverges: its inverse tends to 0.", limit, 0)
d.claim("The training error vanishes there.", solution.train_error.subs(alpha, 1), 0)
d.claim("Below 1 the root is negative: no solution.", root[q_s], "<", 0, domain={alpha: (0, 1)})

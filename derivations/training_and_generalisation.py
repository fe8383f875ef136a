"""The training and generalisation errors, from the scalar problem (15)-(16)."""

import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, b, lambda_rho, q_s, unknowns_of

import hdsym as hd

d = hd.Derivation("The training and generalisation errors", equations=[15, 16])
d.assume(REPLICA_SYMMETRY)
noise, loss = hd.Laplace(b), hd.Absolute()
d.note(
    "A new input x has N(0, 1/P) entries and is independent of ŝ. So its residual ε + x·(s − ŝ) is",
    "the noise smoothed by q_s, (15). Take Laplace noise of scale b and the loss |x|.",
)
generalisation = d.define("The mean square of that.", "E_gen", noise.smoothed(q_s).moment(2))
d.claim("It is ⟨ε²⟩ + q_s.", generalisation, noise.moment(2) + q_s)
residual = d.show("A training residual is its proximal map (16).", loss.prox(hd.x, lambda_rho))
training = d.define("Its mean square.", "E_train", noise.smoothed(q_s).expect(residual**2))
d.claim("This map moves each point towards 0, so E_train ≤ E_gen.", residual**2, "<=", hd.x**2)

problem = hd.Problem(alpha=2, noise=hd.Laplace(1))
solution = problem.solve(loss=loss, **QUADRATURE)
point = unknowns_of(solution) | {b: sp.S.One}
d.agree(
    "At α = 2 and b = 1, quadrature gives E_train.", solution.train_error, training.xreplace(point)
)
d.agree("And E_gen.", solution.gen_error, generalisation.xreplace(point))

runs = hd.simulate(problem, loss=loss, size=150, trials=12 if d.quick else 100)
for name, found, formula in (
    ("E_train", runs.train_error, training),
    ("E_gen", runs.gen_error, generalisation),
):
    theory = formula.xreplace(point).evalf()
    d.sampled(f"{name} of real fits, at √(NP) = 150.", found.mean, found.stderr, theory)

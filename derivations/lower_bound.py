"""The lower bound (31) on the error of any convex estimator, and its place among the others."""

import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, alpha, q_d, q_s, v, w

import hdsym as hd

d = hd.Derivation("The lower bound with a prior", equations=[31])
d.assume(REPLICA_SYMMETRY)
J_e, J_s = sp.symbols("J_epsilon J_s", positive=True)
d.note(
    "Write J_ε for the Fisher information of the noise smoothed by q_s, and J_s for the signal's.",
    "For any convex pair, q_d ≥ 1/(α J_ε) as in (19), and q_s is at least the MMSE at q_d.",
)
floor = d.define(
    "The MMSE is q − q² J[s_q]. By (37) it is at least", "m", q_d - q_d**2 / (q_d + 1 / J_s)
)
d.claim("m rises with q_d.", sp.factor(floor.diff(q_d)), ">", 0)
bound = floor.subs(q_d, 1 / (alpha * J_e))
d.claim("So q_s is at least its value at 1/(α J_ε), which is (31).", bound, 1 / (alpha * J_e + J_s))

gaussian = hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=v), signal=hd.Gaussian(variance=w))
information = {J_e: gaussian.noise.fisher(q_s), J_s: gaussian.signal.fisher()}
optimum = gaussian.optimal().q_s
d.claim(
    "For Gaussian laws the optimum (22) reaches it.",
    sp.factor(bound.subs(information)).subs(q_s, optimum),
    optimum,
)

law = hd.Laplace(1)
problem = hd.Problem(alpha=2, noise=law, signal=law)
bounds = problem.bounds(digits=33)
d.agree(
    "For Laplace(1) laws at α = 2, hdsym's implicit bound makes (31) an equality, by quadrature.",
    bounds.implicit,
    bound.subs(
        {alpha: 2, J_e: law.fisher(bounds.implicit, **QUADRATURE), J_s: law.fisher(**QUADRATURE)}
    ),
)
rough = problem.bounds()
d.claim(
    "The chain there: (10), the explicit bound, (31), the optimum (30), and the error of MAP.",
    rough.classical,
    "<",
    rough.explicit,
    "<",
    rough.implicit,
    "<",
    rough.mean_field,
    "<",
    problem.solve(loss=law.energy, penalty=law.energy).q_s,
    digits=11,
)

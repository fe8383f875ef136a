"""Inference without noise, (35)-(36), and the convolutional Fisher inequality (37)."""

import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, alpha, b, q, q_d, q_s, w

import hdsym as hd

d = hd.Derivation("Inference without noise", equations=[35, 36, 37])
J, J_q = sp.symbols("J J_q", positive=True)
c = sp.Symbol("c", real=True)

d.note(
    "First (37). Let y = s + √q z. Differentiating the convolution under either factor shows that",
    "the score of y is the mean, given y, of the score of s, and also of z/√q. So it is that of c",
    "times one plus 1 − c times the other. A conditional mean has the smaller mean square.",
)
ceiling = d.define(
    "So with J = J[s], J_q = J[y] is at most",
    "U",
    c**2 * J + (1 - c) ** 2 * hd.PointMass(0).fisher(q),
)
d.claim("The best c gives (37).", 1 / ceiling.subs(c, *sp.solve(ceiling.diff(c), c)), 1 / J + q)
gaussian = hd.Gaussian(variance=w)
d.claim("A Gaussian law makes it an equality.", 1 / gaussian.fisher(q), 1 / gaussian.fisher() + q)

d.assume(REPLICA_SYMMETRY)
none = hd.PointMass(0)
effective = 1 / (alpha * none.fisher(q_s))
d.claim(
    "Without noise the smoothed noise is Gaussian. So (30) starts as (35) does.",
    effective,
    q_s / alpha,
)
equations = [sp.Eq(q_d, effective), sp.Eq(q_s, q_d - q_d**2 * J_q)]
d.show("With q − q² J_q for the MMSE, (35) is", equations)
(root,) = sp.solve(equations, [q_s, q_d], dict=True)
d.claim("Its root other than 0 is the left side of (36).", root[q_s], alpha * (1 - alpha) / J_q)
(least,) = sp.solve(q_s - root[q_s].subs(J_q, 1 / (1 / J + effective)), q_s)
d.claim("Put (37) for J_q, and solve for q_s: the right side of (36).", least, (1 - alpha) / J)
below = {alpha: (0, 1)}
d.claim(
    "A Gaussian signal reaches it.",
    hd.Problem(alpha=alpha, noise=none, signal=gaussian).optimal().q_s,
    least.subs(J, gaussian.fisher()),
    domain=below,
)
d.agree(
    "Quadrature agrees at α = 1/4 and w = 3.",
    hd.Problem(alpha=0.25, noise=none, signal=hd.Gaussian(variance=3)).optimal(**QUADRATURE).q_s,
    least.subs({alpha: sp.Rational(1, 4), J: sp.Rational(1, 3)}),
)
d.claim(
    "It is hdsym's explicit bound, here for a Laplace signal.",
    hd.Problem(alpha=alpha, noise=none, signal=hd.Laplace(b)).bounds().explicit,
    least.subs(J, hd.Laplace(b).fisher()),
    domain=below,
)

signal = hd.Laplace(1)
best = hd.Problem(alpha=0.5, noise=none, signal=signal).optimal(**QUADRATURE)
point = {
    alpha: sp.S.Half,
    J: signal.fisher(digits="exact"),
    J_q: signal.fisher(best.q_d, **QUADRATURE),
}
d.agree(
    "For b = 1 at α = 1/2, the optimum obeys the equality of (36).", best.q_s, root[q_s].subs(point)
)
d.claim("And its inequality, strictly.", best.q_s, ">", least.subs(point), digits=30)
d.claim("So does (37).", 1 / point[J_q], ">", 1 / point[J] + best.q_d, digits=30)
d.note(f"The optimal loss is {best.loss}: the hard constraint y = Xŝ.")

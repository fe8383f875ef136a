"""The equations of the lasso for a sparse signal, in closed form."""

import sympy as sp
from _shared import (
    QUADRATURE,
    REPLICA_SYMMETRY,
    alpha,
    closed_forms,
    gamma,
    lambda_sigma,
    satisfies,
    v,
    w,
)

import hdsym as hd

d = hd.Derivation("The lasso", equations=[17, 18])
d.assume(REPLICA_SYMMETRY)
k = sp.Symbol("k", positive=True)
d.note("A share k of the signal's components are N(0, w), and the rest are 0.")
loss, penalty = hd.Quadratic(), hd.Absolute(gamma)
d.show("The penalty γ|x| thresholds softly.", penalty.prox(hd.x, lambda_sigma))
signal = hd.BernoulliGaussian(density=k, variance=w)
problem = hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=v), signal=signal)
equations = closed_forms(d, problem, loss, penalty)

signal = hd.BernoulliGaussian(density="1/10", variance=3)
problem = hd.Problem(alpha="1/2", noise=hd.Gaussian(variance="1/20"), signal=signal)
solution = problem.solve(loss=loss, penalty=hd.Absolute("1/5"), **QUADRATURE)
one = sp.S.One
satisfies(d, equations, solution, {alpha: one / 2, v: one / 20, k: one / 10, w: 3, gamma: one / 5})
d.agree(
    "ŝ′ is 0 or 1, so (18) says that λ_ρ/λ_σ is the share of components that are selected.",
    solution.probability("s_hat != 0"),
    solution.lambda_rho / solution.lambda_sigma,
)

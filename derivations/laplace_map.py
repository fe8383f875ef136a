"""The equations of MAP estimation under Laplace noise and signal, in closed form."""

import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, alpha, closed_forms, satisfies

import hdsym as hd

d = hd.Derivation("MAP under Laplace noise and signal", equations=[17, 18])
d.assume(REPLICA_SYMMETRY)
a, b = sp.symbols("a b", positive=True)
noise, signal = hd.Laplace(a), hd.Laplace(b)
d.note("By (4), the loss and the penalty are the energies: |x|/a and |x|/b, up to constants.")
problem = hd.Problem(alpha=alpha, noise=noise, signal=signal)
equations = closed_forms(d, problem, noise.energy, signal.energy)

noise, signal = hd.Laplace(1), hd.Laplace(3)
problem = hd.Problem(alpha=2, noise=noise, signal=signal)
solution = problem.solve(loss=noise.energy, penalty=signal.energy, **QUADRATURE)
satisfies(d, equations, solution, {alpha: 2, a: 1, b: 3})

"""Gardner's capacity of the spherical perceptron with a margin."""

import sympy as sp

import hdsym as hd

d = hd.Derivation("Gardner's capacity")
d.assume("Replica symmetry, for α random patterns per weight, each stored with the margin κ.")
text = "q/(2*(1 - q)) + log(1 - q)/2 + alpha*Average(log(Phi((sqrt(q)*z - kappa)/sqrt(1 - q))), z)"
volume = hd.Potential(text, {"q": (0, 1)})
d.show("The logarithm of the volume of solutions is the stationary value of", volume.expression)

capacity = 1 / hd.Average("max(z + kappa, 0)^2", "z")
closed = d.show("As q → 1, log Φ tends to minus half a square, which gives α =", capacity.doit())
d.agree("Without a margin that is Cover's 2.", hd.evaluate(closed, {"kappa": 0}, 30), 2)

load = hd.Equations(list(volume), {"alpha": (0, sp.oo)})
rows = []
for kappa in (0, 0.5) if d.quick else (0, 0.5, 1, 2):
    alpha = load.solve({"q": "99999999/100000000", "kappa": kappa}, near={"alpha": 1}).alpha
    limit = hd.evaluate(closed, {"kappa": kappa})
    d.agree(f"For κ = {kappa}, the potential has q = 1 − 1e-8 just below it.", alpha, limit, 4)
    half = volume.solve({"alpha": limit / 2, "kappa": kappa}, near={"q": 0.5})
    rows.append([kappa, limit, half.q, half.potential])
d.table("At half the capacity.", ["κ", "capacity", "q", "log volume"], rows)

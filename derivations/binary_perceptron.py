"""The capacity of the perceptron with weights ±1 is where its entropy vanishes."""

import sympy as sp

import hdsym as hd

d = hd.Derivation("The capacity of the binary perceptron")
d.assume("Replica symmetry, up to the load α at which the entropy is 0 (Krauth and Mézard).")
entropy = hd.Potential(
    "-r*(1 - q)/2 + Average(log(2*cosh(sqrt(r)*z)), z)"
    " + alpha*Average(log(Phi(sqrt(q)*z/sqrt(1 - q))), z)",
    {"q": (0, 0.99), "r": (0, 100)},
)
d.show("The entropy per weight is the stationary value of", entropy.expression)
d.show("By Stein's lemma it is stationary where", list(entropy))
rough = entropy.solve({"alpha": 0.8}, near={"q": 0.5, "r": 2})
d.table(
    "At α = 0.8 it is still positive.", ["q", "r", "entropy"], [[rough.q, rough.r, rough.potential]]
)

vanishing = hd.Equations(
    [*entropy, sp.Eq(entropy.expression, 0)], entropy.ranges | {"alpha": (0, 2)}
)
point = vanishing.solve(near=rough, digits=20)
d.table("It vanishes at", ["α", "q", "r"], [[point.alpha, point.q, point.r]])
d.agree("That is the known capacity.", point.alpha, 0.8330785997, digits=10)

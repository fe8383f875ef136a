"""The proximal map, the Moreau envelope and their relation, (12)-(14), and both for |x|."""

import sympy as sp

import hdsym as hd

d = hd.Derivation("The proximal map and the Moreau envelope", equations=[12, 13, 14])
x, y, lam = hd.x, sp.Symbol("y", real=True), sp.Symbol("lambda", positive=True)

P, f = sp.Function("P")(x, lam), sp.Function("f")
M = d.define("Let P minimise (12). The minimum (13) is", "M", (P - x) ** 2 / (2 * lam) + f(P))
stationary = {f(P).diff(P): (x - P) / lam}
d.assume("At first let f and P be differentiable, so that f′(P) = (x − P)/λ.")
slope = sp.expand(M.diff(x).subs(stationary))
d.claim("The terms in P′ cancel, which leaves (14).", x - lam * slope, P)
d.claim("In the same way ∂M/∂λ = −M′²/2.", M.diff(lam).subs(stationary), -(slope**2) / 2)

absolute = hd.Absolute()
cost = d.define("Now f = |x|, which has a kink.", "C", (y - x) ** 2 / (2 * lam) + abs(y))
prox = d.define("hdsym derives its proximal map.", "P", absolute.prox(x, lam))
envelope = d.define("And its envelope.", "M", absolute.envelope(x, lam))
d.claim("C takes the value M at y = P.", cost.subs(y, prox), envelope)
d.claim("No y gives less. So these are (12) and (13).", cost, ">=", envelope)

near = abs(x) <= lam
d.claim("The map of Fig. 2.", prox, sp.Piecewise((0, near), (x - sp.sign(x) * lam, True)))
d.claim(
    "The envelope of Fig. 2.",
    envelope,
    sp.Piecewise((x**2 / (2 * lam), near), (abs(x) - lam / 2, True)),
)
for g in absolute, hd.Pinball("1/4"), hd.Box(-1, 2):
    d.claim(f"(14) holds for {g}.", g.prox(x, lam), x - lam * g.envelope(x, lam).diff(x))

point = {x: sp.Rational(7, 3), lam: sp.Rational(1, 2)}
lower, upper, at_point = sp.S(-5), sp.S(5), sp.Lambda(y, cost.subs(point))
while upper - lower > sp.Rational(1, 10**32):
    left, right = (2 * lower + upper) / 3, (lower + 2 * upper) / 3
    lower, upper = (lower, right) if at_point(left) < at_point(right) else (left, upper)
d.agree("A search for the least C, at x = 7/3 and λ = 1/2, finds P.", lower, prox.subs(point))
d.agree("And M.", at_point(lower), envelope.subs(point))

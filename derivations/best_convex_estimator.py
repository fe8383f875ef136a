"""The best convex estimator for laws that are not log-concave."""

import numpy as np
import sympy as sp

import hdsym as hd

d = hd.Derivation("The best convex estimator", equations=[17, 18, 28, 29, 30])
y, c = sp.symbols("y c", real=True)
q, alpha, q_s, q_d = sp.symbols("q alpha q_s q_d", positive=True)

d.note(
    "Steps marked proved are identities shown by algebra. The notes between them give the",
    "argument in words, which no program has checked. The numbers at the end are checks only.",
)
d.assume(
    "The error of a convex estimator is a solution of (17)-(18). This is replica symmetry, which",
    "the paper assumes too. Boundary terms vanish at ±∞ when integrating by parts.",
)

p = sp.Function("p", positive=True)(y)
R, psi = sp.Function("R")(y), sp.Function("psi")(y)
S = d.define("Let p be the density of y = u + √q z. Its score is", "S", -p.diff(y) / p)
d.claim("By parts, ⟨R′⟩ = ⟨R S⟩ for any R.", (R.diff(y) - R * S) * p, sp.Derivative(R * p, y))
d.note(
    "Let ψ be the projection of S on the cone of non-decreasing functions in L²(p), and J* = ⟨ψ²⟩.",
    "As for any closed convex cone, ⟨(S − ψ) ψ⟩ = 0, and ⟨(S − ψ) R⟩ ≤ 0 for each R in the cone.",
    "So ⟨ψ′⟩ = J*, and ⟨R′⟩ ≤ ⟨R ψ⟩. In one dimension ψ = S wherever ψ is not constant.",
)

d.note("1. The estimator exists.")
u = sp.Symbol("u", real=True)
kernel = sp.exp(-((y - u) ** 2) / (2 * q))
m2, mean = sp.Symbol("m_2", positive=True), sp.Symbol("m", real=True)


def posterior(expr: sp.Expr) -> sp.Expr:
    """The posterior mean of a quadratic in u, by the posterior's mean m and variance m_2."""
    return sp.expand(expr / kernel).subs(u**2, m2 + mean**2).subs(u, mean)


slope = posterior(kernel.diff(y)) ** 2 - posterior(kernel.diff(y, 2))
d.claim(
    "With the posterior variance m₂, 1 − q S′ is m₂/q, so it is not negative.",
    1 - q * slope,
    m2 / q,
)
d.note(
    "So 0 ≤ ψ′ ≤ 1/q: both y − q ψ and q ψ are non-decreasing. By Moreau's characterisation",
    "y − q ψ is then the proximal map, at step q, of a convex function.",
)

d.note("2. It satisfies (17)-(18).")
square, lost = sp.symbols("r b", positive=True)
error = d.define(
    "With r = ⟨R²⟩ and b = ⟨R′⟩, Stein's lemma gives the error of the estimate y − R(y) as",
    "e",
    q - 2 * q * lost + square,
)
J_e, J_s = sp.symbols("J_epsilon J_s", positive=True)
noise_side = {square: q_s**2 * J_e, lost: q_s * J_e, q: q_s}
signal_side = {square: q_d**2 * J_s, lost: q_d * J_s, q: q_d}
fixed = sp.solve([alpha * q_d * J_e - 1, q_s - (q_d - q_d**2 * J_s)], [J_e, J_s])
d.show(
    "Take R = q ψ on each side, with λ_ρ = q_s and λ_σ = q_d. (30) with J* for J says",
    [sp.Eq(key, value) for key, value in fixed.items()],
)
for reason, left, right in [
    ("(17), on the noise's side.", (square / (alpha * lost**2)).subs(noise_side), q_d),
    ("(17), on the signal's side.", error.subs(signal_side), q_s),
    ("(18), on the noise's side: α⟨R′⟩ = λ_ρ/λ_σ.", alpha * lost.subs(noise_side), q_s / q_d),
    ("(18), on the signal's side: 1 − ⟨R′⟩ = λ_ρ/λ_σ.", 1 - lost.subs(signal_side), q_s / q_d),
]:
    d.claim(reason, left.subs(fixed), right)

d.note("3. That solution is the only positive one.")
heat = (2 * psi.diff(y) - psi**2) * p.diff(y, 2) / 2
boundary = (psi.diff(y) - psi**2 / 2) * p.diff(y)
d.note(
    "J* is the maximum of ⟨2 R′ − R²⟩ over the cone, so its derivative by q may be taken at fixed",
    "ψ, and p follows the heat equation. One integration by parts leaves (ψ ψ′ − ψ″) p′.",
)
left = (psi * psi.diff(y) - psi.diff(y, 2)) * p.diff(y)
d.claim("The first integration by parts.", heat - left, sp.Derivative(boundary, y))
d.claim(
    "The second.",
    left + psi.diff(y) * (S.diff(y) + S * (psi - S)) * p,
    sp.Derivative(-psi.diff(y) * p.diff(y), y),
)
d.note(
    "Where ψ′ is not 0, ψ = S. So dJ*/dq = −⟨ψ′²⟩, which lies between −J*/q and 0: J* falls with",
    "q, and q J* rises. Also mmse* = q − q² J* has the derivative ⟨(1 − q ψ′)²⟩, so it rises, and",
    "mmse*/q falls. Hence F(q) = mmse*_s(1/(α J*_ε(q))) rises with q, and F(q)/q falls:",
    "strictly, since ψ′ = 1/q only for a point mass. So F(q) = q has at most one positive solution",
    "q*, and F(q) > q below it. Where F(q) < q for every q, q* is 0.",
)

d.note("4. No convex estimator does better.")
J, overlap, distance = sp.symbols("J t D", positive=True)
d.note(
    "Take any convex loss and penalty, and a solution of (17)-(18). On each side",
    "R = y − prox(y) rises, so b ≤ t = ⟨R ψ⟩.",
    "For each c, D = ⟨(R − c ψ)²⟩ = r − 2 c t + c² J* ≥ 0.",
)
r_of = distance + 2 * c * overlap - c**2 * J
d.claim(
    "With c = t/J*, r/b² ≥ r/t² ≥ 1/J*. So q_d ≥ 1/(α J*_ε(q_s)).",
    r_of.subs(c, overlap / J) / overlap**2 - 1 / J,
    distance / overlap**2,
)
d.claim(
    "With c = q, the error is at least mmse*. So q_s ≥ mmse*_s(q_d).",
    error.subs({lost: overlap, square: r_of.subs(c, q)}) - (q - q**2 * J),
    distance,
)
d.note(
    "As mmse* rises, q_s ≥ F(q_s), and so q_s ≥ q* if q_s > 0. Exact recovery, q_s = 0, is the",
    "limit of the same inequality as q_s → 0: that case is checked below, not proved.",
)

d.note("5. Checks, and a search for a counterexample.")
outliers = hd.Mixture([(0.9, hd.Gaussian()), (0.1, hd.Gaussian(variance=100))])
problem, digits = hd.Problem(alpha=4, noise=outliers), 16 if d.quick else 30
best = problem.optimal(digits=digits + 2)
d.agree(
    "Under 0.9 N(0, 1) + 0.1 N(0, 100) at α = 4, (17)-(18) with the projected loss give q*.",
    problem.solve(loss=best.loss, digits=digits + 2).q_s,
    best.q_s,
    digits=digits,
)
d.claim(
    "The paper's bound lies below it, and the best Huber loss just above.",
    problem.bounds(digits=digits).mean_field,
    "<",
    best.q_s,
    "<",
    problem.tune(loss=hd.Huber(sp.Symbol("delta")), digits=digits).q_s,
    digits=12,
)

rng = np.random.default_rng(0)


def random_law(atom: bool) -> hd.Law:
    weight, mean, spread = (round(v, 2) for v in rng.uniform([0.02, -2, 0.5], [0.5, 2, 6]))
    core = hd.PointMass(0) if atom else hd.Gaussian(variance=0.2)
    wide = [hd.Gaussian(mean=mean, variance=spread**2), hd.Laplace(spread), hd.Uniform(mean, 7)]
    return hd.Mixture([(1 - weight, core), (weight, wide[rng.integers(3)])])


rows = []
weights, widths = np.geomspace(0.02, 50, 25), np.geomspace(0.05, 20, 12)[:, None]
for trial in range(1 if d.quick else 12):
    noise, signal = random_law(trial % 6 == 5), random_law(trial % 2 == 1)
    problem = hd.Problem(alpha=round(10 ** rng.uniform(-0.7, 0.8), 2), noise=noise, signal=signal)
    best = problem.optimal()
    rivals = [
        problem.solve(loss=hd.Huber(widths), penalty=penalty, errors="nan").q_s
        for penalty in (hd.Absolute(weights), hd.Quadratic(weights))
    ]
    # Small changes of the optimal pair are the likeliest counterexamples.
    nearby = [
        problem.solve(loss=loss, penalty=penalty).q_s
        for loss, penalty in [
            (best.loss + hd.Quadratic(0.01), best.penalty),
            (best.loss, best.penalty + hd.Absolute(0.01)),
            (best.loss, 0.99 * best.penalty),
        ]
    ]
    again = problem.solve(loss=best.loss, penalty=best.penalty).q_s
    rows.append([problem.alpha, best.q_s, min(nearby), float(np.nanmin(rivals))])
    if min(rows[-1][2:]) < best.q_s * (1 - 1e-10) or abs(again - best.q_s) > 1e-10 * best.q_s:
        d.fail(f"A counterexample: {problem}.")
d.table(
    "Random mixtures. No nearby estimator beats q*, nor any of 600 Huber losses with a lasso or"
    " ridge penalty. No counterexample was found.",
    ["α", "q*", "best nearby", "best Huber"],
    rows,
)

sparse = hd.BernoulliGaussian(density=0.1)
threshold = hd.recovery_thresholds(sparse, hd.Absolute()).convex
below, above = (
    hd.Problem(alpha=threshold * factor, noise=hd.PointMass(0), signal=sparse).optimal().q_s
    for factor in (0.999, 1.001)
)
if not below > above == 0:
    d.fail("The projected estimator does not start to recover where basis pursuit does.")
d.note(
    "Without noise, for a signal with 10% Gaussian entries, q* becomes 0 within 0.1% of the",
    f"threshold of basis pursuit, α = {threshold:.6f}.",
)

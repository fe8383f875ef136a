"""The symbols and steps that the scripts on the paper's equations share."""

from typing import Any

import sympy as sp

import hdsym as hd

alpha, gamma, b, q, v, w = sp.symbols("alpha gamma b q v w", positive=True)
q_s, q_d = sp.symbols("q_s q_d", positive=True)
lambda_rho, lambda_sigma = sp.symbols("lambda_rho lambda_sigma", positive=True)
UNKNOWNS = q_s, q_d, lambda_rho, lambda_sigma

QUADRATURE: dict[str, Any] = {"digits": 33, "method": "quadrature"}  # three spare, to check 30

REPLICA_SYMMETRY = "Replica symmetry: as N and P grow, the estimate (1) is described by (15)-(18)."


def listed(equations: hd.Equations) -> list[sp.Eq]:
    """The equations in the positive unknowns of this module."""
    positive = {u: sp.Symbol(u.name, positive=True) for u in equations.unknowns}
    return [equation.xreplace(positive) for equation in equations]


def unknowns_of(solution: hd.Solution) -> dict[sp.Symbol, sp.Expr]:
    """The order parameters. Numbers are made exact, so that formulas in them lose no digits."""
    values = {u: getattr(solution, u.name) for u in UNKNOWNS}
    return {u: sp.Rational(value) if value.is_Float else value for u, value in values.items()}


def satisfies(
    d: hd.Derivation, equations: hd.Equations, solution: hd.Solution, values: dict
) -> None:
    """Check that a solution found by quadrature satisfies the closed forms, to 30 digits."""
    d.show(
        f"Quadrature, which uses none of these closed forms, solves {solution.problem} with",
        [sp.Eq(u, getattr(solution, u.name)) for u in equations.unknowns],
    )
    point = unknowns_of(solution) | values
    for number, equation in enumerate(listed(equations), 1):
        sides = (side.xreplace(point) for side in equation.args)
        d.agree(f"There the two sides of equation {number} agree.", *sides)


def envelope_averages(
    law: hd.Law, f: hd.ConvexFunction, smoothing: sp.Expr, step: sp.Expr
) -> tuple[sp.Expr, sp.Expr]:
    """⟨M′²⟩ and ⟨M″⟩ over the smoothed law, for the envelope M of f."""
    slope, smoothed = f.envelope(hd.x, step).diff(hd.x), law.smoothed(smoothing)
    return smoothed.expect(slope**2), smoothed.expect(slope.diff(hd.x))


def deconvolved(law: hd.Law, smoothing: sp.Expr, y: Any) -> tuple[sp.Expr, sp.Expr]:
    """The x for which y maximises E(y) − (y − x)²/(2q), and that maximum, −M_q[−E](x).

    E is the energy of the law smoothed by q. This is the definition in (20), (28) and (29).
    """
    energy = -sp.log(law.smoothed(q).pdf(hd.x))
    point = {hd.x: sp.S(y), q: sp.Rational(smoothing)}
    place = hd.x - q * energy.diff(hd.x)
    value = energy - (hd.x - place) ** 2 / (2 * q)
    return place.xreplace(point).evalf(40), value.xreplace(point).evalf(40)


def closed_forms(
    d: hd.Derivation,
    problem: hd.Problem,
    loss: hd.ConvexFunction,
    penalty: hd.ConvexFunction | None = None,
) -> hd.Equations:
    """Show hdsym's equations, and check them against (17)-(18) assembled from the envelopes."""
    equations = problem.equations(loss=loss, penalty=penalty)
    d.show("hdsym does the averages of (17)-(18).", equations)
    r, c = envelope_averages(problem.noise, loss, q_s, lambda_rho)
    stated = listed(equations)
    if penalty is None:
        sides = {"α λ² ⟨M′²⟩": alpha * lambda_rho**2 * r, "α λ ⟨M″⟩": alpha * lambda_rho * c}
    else:
        r_s, c_s = envelope_averages(problem.signal, penalty, q_d, lambda_sigma)
        sides = {
            "⟨(ŝ − s)²⟩": q_d - 2 * q_d * lambda_sigma * c_s + lambda_sigma**2 * r_s,  # by Stein
            "α λ_σ² ⟨M′²⟩, for the loss": alpha * lambda_sigma**2 * r,
            "⟨ŝ′⟩": 1 - lambda_sigma * c_s,
            "the left times α λ_σ ⟨M″⟩, for the loss": stated[3].lhs * alpha * lambda_sigma * c,
        }
    for number, (equation, name) in enumerate(zip(stated, sides, strict=True), 1):
        difference = sp.expand(equation.rhs - sides[name])
        d.claim(f"The right side of equation {number} is {name}.", (sp.Eq(difference, 0),))
    return equations

"""The three regimes (23) of the best ridge at high SNR, and its limit at small α."""

import sympy as sp
from _shared import QUADRATURE, REPLICA_SYMMETRY, alpha

import hdsym as hd

d = hd.Derivation("The best ridge at high SNR and at small α", equations=[23])
d.assume(REPLICA_SYMMETRY)
snr = sp.Symbol("SNR", positive=True)


def problem(alpha: sp.Expr, snr: sp.Expr) -> hd.Problem:
    """Gaussian laws, whose optimum is the best ridge."""
    return hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=1 / snr), signal=hd.Gaussian())


equations = d.show(
    "With ⟨s²⟩ = 1, q_s is the unexplained variance.", problem(alpha, snr).optimal_equations()
)
below = equations.series(snr, sp.oo, 1).q_s
critical = problem(1, snr).optimal_equations().series(snr, sp.oo, 1).q_s
above = equations.series(snr, sp.oo, 2).q_s
d.claim("As SNR → ∞ below α = 1, an error remains.", below, 1 - alpha, domain={alpha: (0, 1)})
d.claim("At α = 1 it falls with the exponent −1/2.", critical, 1 / sp.sqrt(snr))
d.claim("Above, with −1.", above, 1 / (snr * (alpha - 1)), domain={alpha: (1, sp.oo)})
huge = sp.Integer(10) ** 62
for value, leading in (sp.Rational(1, 2), below), (1, critical), (2, above):
    d.agree(
        f"At α = {value} and SNR = 1e62, quadrature gives the leading term.",
        problem(value, huge).optimal(**QUADRATURE).q_s,
        leading.subs({alpha: value, snr: huge}),
    )

small = equations.series(alpha, 0, 2).q_s
d.claim("At small α and any SNR, to first order,", small, 1 - alpha * snr / (snr + 1))
tiny = sp.Rational(1, 10**16)
d.agree(
    "Quadrature agrees at α = 1e-16 and SNR = 3, where the next term is about 1e-32.",
    problem(tiny, sp.S(3)).optimal(**QUADRATURE).q_s,
    small.subs({alpha: tiny, snr: 3}),
)

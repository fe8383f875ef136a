"""The averages of `sides.py` by the trapezoidal rule, at one point or for a whole sweep.

For a piecewise quadratic the average over z has a formula, which leaves the integral over u of
`side_atoms.py`. Any other function is followed along its graph, by `side_graph.py`. Where the
rule's check fails, `side_integrals.py` has the slower route.
"""

from hdsym.convex.curve import Curve
from hdsym.convex.form_curve import FormCurve
from hdsym.laws.bound import BoundLaw
from hdsym.laws.density import Density
from hdsym.models.regression.side_atoms import OverAtoms
from hdsym.models.regression.side_graph import AlongGraph
from hdsym.models.regression.side_rule import Rule

_MAX_DENSITIES = 8  # with more, one integral over y is cheaper than one over each


def trapezoid_for(law: BoundLaw, curve: Curve, method: str | None, finite: bool) -> Rule | None:
    """The rule that suits a law and a function, if any.

    Unless the law's second moment is `finite`, the power is left out as 0.
    """
    if type(curve) is not FormCurve or curve.layout.holes:
        return None
    densities = [c.density for c in law.components if c.density is not None]
    if any(type(density) is not Density for density in densities):
        return None
    few = len(densities) <= _MAX_DENSITIES and not any(c.sampled for c in law.components)
    kind = OverAtoms if curve.quadratic and few and not method else AlongGraph
    return kind(law, curve, finite)

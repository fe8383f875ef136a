"""The probability that some members of a joint Gaussian are all positive."""

from itertools import combinations

import sympy as sp

from hdsym.symbolic.algebra import tidy
from hdsym.symbolic.gaussian.domain import Domain
from hdsym.symbolic.gaussian.joint import Joint
from hdsym.symbolic.special import OwenT, Phi


class Unknown(sp.Function):
    """A probability that has no formula. It does no harm if its coefficient comes to 0."""


def orthant(law: Joint, members: list[int], domain: Domain) -> sp.Expr:
    """P(each of these members > 0), where their covariance is not singular."""
    if not members:
        return sp.S.One
    mean, covariance = law.mean, law.covariance
    linked = members[:1]
    for i in linked:  # the list grows while it is read
        linked += [j for j in members if j not in linked and domain.signs(covariance[i][j]) != {0}]
    if len(linked) < len(members):
        others = [i for i in members if i not in linked]
        return orthant(law, sorted(linked), domain) * orthant(law, others, domain)
    widths = {i: domain.root(covariance[i][i]) for i in members}
    heights = {i: tidy(mean[i] / widths[i]) for i in members}
    if len(members) == 1:
        return Phi(*heights.values())
    correlations = [
        tidy(covariance[i][j] / widths[i] / widths[j]) for i, j in combinations(members, 2)
    ]
    count = len(members)
    if not any(height.has(sp.I) for height in heights.values()):
        shifted = [i for i in members if not domain.is_always_zero(mean[i])]
        if not shifted and count <= 3:  # Sheppard's formula
            return (1 + 2 * sp.Add(*map(sp.asin, correlations)) / sp.pi) / 2**count
        if not shifted and set(correlations) == {sp.S.Half}:
            return sp.Rational(1, count + 1)  # one of count + 1 independent variables is the least
        if count == 2:
            return _owen(law, members, shifted, heights, domain)
    return Unknown(*heights.values(), *correlations)


def _owen(
    law: Joint, pair: list[int], shifted: list[int], heights: dict, domain: Domain
) -> sp.Expr:
    """Cut the quadrant along the line from the mean to its corner: each part is one of Owen's."""
    mean, covariance = law.mean, law.covariance
    first, second = pair
    between = covariance[first][second]
    area = domain.root(covariance[first][first] * covariance[second][second] - between**2)
    total = sp.S.Zero
    for i in shifted:
        other = mean[first + second - i]
        slope = tidy((other * covariance[i][i] - between * mean[i]) / (mean[i] * area))
        total += Phi(heights[i]) / 2 - OwenT(heights[i], slope)
    if len(shifted) == 2:
        both = mean[first] * mean[second]
        total -= sp.Heaviside(-domain.open_part(both)) / 2
    return total

import math

import mpmath
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hdsym.numeric.kits import multi

places = st.floats(-50, 50) | st.floats(-1e6, 1e6) | st.integers(0, 1030).map(lambda n: n / 32)


@given(places, st.sampled_from([16, 35, 62, 63, 200]))
@example(0.0, 62)
@example(31.999, 62)
@example(1.3, 2012)
def test_the_error_function_is_right_to_a_few_roundings(place, digits):
    kit = multi(digits)
    t = kit.number(place) * (1 - kit.number(1e-15) / 3)  # a full mantissa, beside a midpoint
    with mpmath.workdps(digits + 30):
        exact = mpmath.mpf(t)
        assert abs(mpmath.mpf(kit.erfc(t)) / mpmath.erfc(exact) - 1) < kit.eps
        scaled = mpmath.ncdf(exact) * mpmath.exp(min(exact, 0) ** 2 / 2)
        assert abs(mpmath.mpf(kit.ScaledPhi(t)) / scaled - 1) < 3 * kit.eps


@pytest.mark.parametrize(
    ("place", "erfc", "scaled"), [(math.inf, 0, 1), (-math.inf, 2, 0), (1e300, 0, 1), (0, 1, 0.5)]
)
def test_limits(place, erfc, scaled):
    kit = multi(30)
    assert (kit.erfc(kit.number(place)), kit.ScaledPhi(kit.number(place))) == (erfc, scaled)
    assert math.isnan(kit.ScaledPhi(kit.number(math.nan)))

"""The regression's averages in closed form, with the derivatives that the heat equation gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hdsym as hd
from hdsym.models.regression.side_integrals import integrals
from hdsym.models.regression.sides import Side
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS

NAMES = "rest", "lost", "error", "power", "kept"
SIZES = st.floats(0.3, 3)


@pytest.mark.parametrize(
    ("law", "function"),
    [
        (hd.Laplace(0.8), hd.Huber(0.7)),
        (hd.Gaussian(mean=0.4), hd.Convex("|x - 1| + x^2/3 + Max(-x, 0)^2")),
        (hd.Uniform(-1, 2), hd.Box(-0.5, 1)),
    ],
)
@settings(max_examples=5, derandomize=True, deadline=None)
@given(SIZES, SIZES)
def test_values_and_derivatives_are_those_of_quadrature(law, function, q, step):
    ar = Arithmetic(FLOATS)
    side = Side(law.bind(ar), function.bind(ar), "formula")
    by_formula = np.transpose([mean[:3] for mean in side.at(NAMES)(q, step)]).ravel()
    with np.errstate(all="ignore"):
        by_quadrature = integrals(side.law, side.curve, NAMES, True, q, step)[0]
    assert by_formula == pytest.approx(by_quadrature, rel=1e-10, abs=1e-12)

"""The lattice rule of the evidence, against the convolution of two bells."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from hdsym.models.glm.bayes import lattice
from hdsym.models.glm.bayes.evidence import reach
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS

_decades = st.floats(-6, 1).map(lambda power: 10.0**power)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(_decades, _decades, st.integers(0, 1000))
def test_a_bell_convolved_with_a_bell_is_within_its_bound(blur, width, seed):
    ar, rng, total = Arithmetic(FLOATS), np.random.default_rng(seed), np.hypot(blur, width)
    centres, label = rng.normal(size=3), rng.integers(3, size=60)
    field = centres[label] + total * rng.uniform(-5, 5, 60)

    def likelihood(nodes, index):
        gap = nodes.beyond(centres[index]) / width
        return np.exp(-gap * gap / 2), -gap / width, FLOATS.eps * (4 + gap * gap)

    lower = np.maximum(centres[label] - reach(ar) * width, field - reach(ar) * blur)
    upper = np.minimum(centres[label] + reach(ar) * width, field + reach(ar) * blur)
    each = np.ones(60)
    pairs = lattice.Pairs(label, field, blur * each, lower, upper, width * each, each)
    (value, first, *_, error), passed = lattice.moments(ar, likelihood, pairs)
    gap = centres[label] - field
    exact = width / total * np.exp(-((gap / total) ** 2) / 2)
    assert passed.all()
    assert (abs(value - exact) <= error + 30 * FLOATS.eps * exact).all()
    assert np.allclose(first / value, gap * (blur / total) ** 2, rtol=0, atol=1e-9 * blur)

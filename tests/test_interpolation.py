"""Sweeps that interpolate between a few integrals, against their points one at a time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hdsym as hd
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.interpolation import interpolated
from hdsym.numeric.kits import FLOATS


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.floats(0.3, 8), st.sampled_from([0, 1, 2.5, 3.5]), st.floats(-8, 0))
def test_a_kink_is_closed_in_on(place, power, log_size):
    asked = []

    def function(q):
        asked.append(len(q))
        value = 1 / (1 + q) + 10**log_size * (q > place) * abs(q - place) ** power
        return value, 0 * q

    q = np.geomspace(0.2, 10, 3000)
    value, error = interpolated(Arithmetic(FLOATS), "f", function, q, 1)
    assert sum(asked) < len(q) / 5
    assert np.all(abs(value - function(q)[0]) <= 1e-12 * value) and np.all(error < 1e-12 * value)


@pytest.mark.parametrize("quantity", ["mmse", "mutual_information", "free_energy"])
def test_a_channel_from_no_signal(quantity):
    call = getattr(hd.GaussianChannel(hd.BernoulliGaussian(density=0.3)), quantity)
    snr = np.append(0, np.linspace(3, 7, 60))
    assert call(snr)[::20] == pytest.approx([call(one) for one in snr[::20]], rel=1e-11)


def test_the_spiked_model_across_its_jump():
    model = hd.SpikedWigner(hd.Discrete({0: 0.95, 1: 0.025, -1: 0.025}))
    snr = np.append(np.linspace(0, 500, 11), np.linspace(600, 900, 60))
    swept = np.array(model.solve(snr)[:2])[:, ::5].T
    assert swept == pytest.approx(np.array([model.solve(one)[:2] for one in snr[::5]]), rel=1e-11)


def test_the_optimum_across_exact_recovery():
    laws = hd.BernoulliGaussian(density=0.5), hd.BernoulliGaussian(density=0.3)
    alpha = np.append(np.linspace(0.5, 0.51, 6), [5, 9])
    swept = hd.Problem(alpha, *laws).optimal()
    for i in 3, 6:
        alone = hd.Problem(alpha[i], *laws).optimal().to_dict()
        for name in list(alone)[:6]:
            assert getattr(swept, name)[i] == pytest.approx(alone[name], rel=1e-11)
    assert swept.q_s[0] > 0 == swept.q_s[-1]

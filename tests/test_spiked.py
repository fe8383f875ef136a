import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import hdsym as hd

BINARY = hd.SpikedWigner(hd.Rademacher())
SKEWED = hd.SpikedWigner(hd.Discrete({3: 0.1, "-1/3": 0.9}))
Z = np.linspace(-9, 9, 541)


def close(value, rel=1e-11):
    return pytest.approx(value, rel=rel, abs=0)


def sparse(rho, unit=1):
    return hd.SpikedWigner(hd.Discrete({-unit: rho / 2, 0: 1 - rho, unit: rho / 2}))


def by_definition(values, weights, t):
    """E log Z and E⟨x⟩², by a plain sum over the noise."""
    energy = (t * values[:, None] + np.sqrt(t) * Z)[..., None] * values - t * values**2 / 2
    top = energy.max(-1)
    gibbs, noise = weights * np.exp(energy - top[..., None]), np.exp(-(Z**2) / 2)
    rows = top + np.log(gibbs.sum(-1)), (gibbs @ values / gibbs.sum(-1)) ** 2
    return [weights @ row @ noise / noise.sum() for row in rows]


def test_binary_spike():
    solution = BINARY.solve(snr=2, digits=30)
    assert abs(solution.overlap - sp.Float("0.618447509348822912610507885463953746", 40)) < 1e-29
    assert abs(solution.matrix_mmse - (1 - solution.overlap**2)) < 1e-29
    assert BINARY.solve(snr=[0, 0.5, 1, 1e12]).overlap.tolist() == close([0, 0, 0, 1])
    found = BINARY.thresholds()
    assert (found.spectral, found.dynamic, found.information, found.algorithmic) == (1, *[None] * 3)


def test_just_above_the_threshold():
    # From tanh's series, m = t − t² + 5t³/3 − …, so m = δ − δ²/3 + … at snr = 1 + δ.
    for delta in 1e-7, 1e-12:
        assert BINARY.solve(1 + sp.Rational(str(delta))).overlap == close(delta - delta**2 / 3)


def test_a_tiny_matrix_mmse_keeps_its_digits():
    assert BINARY.solve(200).matrix_mmse == close(2 * hd.Rademacher().mmse("1/200"))


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_thresholds_of_a_sparse_spike(unit):
    found = sparse(0.08, unit).thresholds()
    got = np.array([found.spectral, found.dynamic, found.information, found.algorithmic]) * unit**4
    assert got == close([156.25, 150.116233446999, 151.784459601006, 159.309972929092])


def test_the_jump_begins_at_the_known_density():
    dynamic = sparse(np.array([0.09635, 0.09645])).thresholds().dynamic
    assert dynamic[0] > 0 and np.isnan(dynamic[1])


def test_a_continuous_transition_and_then_a_jump():
    model = sparse(0.094)
    found = model.thresholds()
    assert found.spectral < found.information
    near = np.array([1 - 1e-9, 1 + 1e-9])
    before, after = model.solve(found.information * near).overlap
    assert 0 < before < after / 1.5
    assert model.potential(before, found.information) == close(
        model.potential(after, found.information)
    )
    counts = [
        len(p) for p in model.fixed_points(np.outer([found.dynamic, found.algorithmic], near)).flat
    ]
    assert counts[1] - counts[0] == 2 == counts[2] - counts[3]


def test_a_skewed_spike_jumps_before_the_spectrum_shows_it():
    found, points = SKEWED.thresholds(), SKEWED.fixed_points(0.95)
    assert found.dynamic < found.information < found.algorithmic == close(found.spectral)
    assert [p.stable for p in points] == [True, False, True]
    assert points.amp.overlap == 0 and points.bayes == points[2]
    rounded = hd.SpikedWigner(hd.Discrete({3: 0.1, -1 / 3: 0.9}))  # its mean is 3e-17
    for name in "dynamic", "information", "algorithmic":
        assert getattr(rounded.thresholds(), name) == close(getattr(found, name))
    assert rounded.fixed_points(0.95).amp.overlap == close(3e-17**2 / 0.05)


def test_thresholds_to_many_digits():
    snr = SKEWED.thresholds(digits=20).information
    top = SKEWED.fixed_points(snr * (1 + sp.Rational(1, 10**19)), digits=12).bayes.overlap
    assert top > 0.1
    assert SKEWED.solve(snr * (1 - sp.Rational(1, 10**19))).overlap == 0


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 10**6), st.booleans(), st.floats(-1, 0.7))
def test_the_overlap_maximises_the_potential(seed, centred, log_snr):
    rng = np.random.default_rng(seed)
    values, weights = np.append(rng.normal(size=2), 0), np.append(10 ** rng.uniform(-2, 0, 2), 1)
    weights /= weights.sum()
    values -= centred * (weights @ values)
    square = weights @ values**2
    snr = 10**log_snr / square**2
    m = hd.SpikedWigner(hd.Discrete(dict(zip(values, weights, strict=True)))).solve(snr).overlap
    energy, update = by_definition(values, weights, snr * m)
    assert update == pytest.approx(m, abs=1e-8 * square)
    for other in np.linspace(0, square, 25):
        rival = by_definition(values, weights, snr * other)[0] - snr * other**2 / 4
        assert rival <= energy - snr * m**2 / 4 + 1e-12


@pytest.mark.parametrize("law", [hd.Laplace(), hd.Uniform(0, 1), hd.StudentT(3)], ids=repr)
def test_densities_satisfy_the_equation(law):
    m = hd.SpikedWigner(law).solve(0.5).overlap
    assert 0 < m == close(law.moment(2) - law.mmse(2 / m))


def test_without_a_fourth_moment_zero_is_never_stable():
    points = hd.SpikedWigner(hd.StudentT(3)).fixed_points(0.01)
    assert [p.stable for p in points] == [False, True]


def test_gaussian_spike():
    v, mean, snr, rho = sp.symbols("v mean snr rho")
    model = hd.SpikedWigner(hd.Gaussian(variance=v))
    assert model.solve(snr).overlap == sp.Max(0, v - 1 / (snr * v))
    assert (model.thresholds().spectral, model.thresholds().dynamic) == (v**-2, None)
    assert hd.SpikedWigner(hd.Gaussian()).solve([0.9, 1, 4]).overlap == close([0, 0, 0.75])
    formula = hd.SpikedWigner(hd.Gaussian(mean=mean, variance=v)).solve(snr).overlap
    numbers = hd.SpikedWigner(hd.Gaussian(mean=-0.5, variance=2)).solve(0.1, method="quadrature")
    assert numbers.overlap == close(float(formula.subs({mean: -0.5, v: 2, snr: 0.1})))
    found = sparse(rho).thresholds()
    assert found.spectral == rho**-2
    with pytest.raises(hd.NoClosedForm):
        _ = found.information


def test_block_model():
    model, snr = hd.SpikedWigner.from_block_model(1000, 0.3, [0.1, 0.3])
    assert model == BINARY and snr == close([62.5, 0])


@pytest.mark.parametrize(
    ("model", "snr"), [(BINARY, 0.7), (BINARY, 2), (hd.SpikedWigner(hd.Uniform(-1, 2)), 1)]
)
def test_amp_follows_its_state_evolution(model, snr):
    runs = model.simulate(snr=snr, size=2000, trials=12, iterations=12, hint=0.2)
    assert np.all(abs(runs.path.mean - runs.path.theory) < 4 * runs.path.stderr)
    if snr == 2:
        limit = model.simulate(snr, size=10, trials=1, iterations=80).overlap.theory
        assert limit == close(model.solve(snr).overlap)
        for found in runs.eigenvalue, runs.spectral_overlap, runs.matrix_mse:
            assert abs(found.mean - found.theory) < 4 * found.stderr


def test_a_seed_fixes_the_numbers():
    options = {"size": 100, "trials": 3, "iterations": 3}
    with ThreadPoolExecutor(2) as pool:
        sweep = BINARY.simulate([0, 2], executor=pool, **options)
    alone = BINARY.simulate(2, **options)
    assert np.array_equal(sweep.path.values[1], alone.path.values)
    assert np.array_equal(sweep.eigenvalue.values[1], alone.eigenvalue.values)
    assert BINARY.simulate(2, seed=1, **options).overlap.mean != alone.overlap.mean
    for result in BINARY, alone, SKEWED.thresholds(), BINARY.solve(2), BINARY.fixed_points(2):
        assert pickle.loads(pickle.dumps(result)) == result


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: hd.SpikedWigner(hd.Cauchy()), "second moment"),
        (lambda: hd.SpikedWigner(hd.StudentT([2, 9])).solve(1), "second moment"),
        (lambda: BINARY.solve(-1), "snr must be"),
        (lambda: BINARY.potential(-1, 1), "m must be"),
        (lambda: BINARY.simulate(1, size=10**6), "size must be"),
        (lambda: BINARY.simulate(sp.Symbol("s")), "plain numbers"),
        (lambda: hd.SpikedWigner.from_block_model(10, 0, 0), "not random"),
        (lambda: hd.SpikedWigner.from_block_model(10, 5, 1), "between 0 and 1"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(hd.InvalidInput, match=words):
        call()

"""An input means the same alone and in a list, and is refused where it would be misread."""

import json
import pickle
import threading
from decimal import Decimal
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, HTTPServer

import mpmath
import numpy as np
import pandas as pd
import pytest
import sympy as sp
import sympy.stats as random
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import hdsym as hd
from hdsym.cli.main import main
from hdsym.numeric.inputs import REAL, exact, read

LAWS = {"noise": hd.Gaussian(), "signal": hd.Gaussian()}
PROBLEM = hd.Problem(alpha=2, **LAWS)
CALLS = {
    "solve": PROBLEM.solve,
    "equations": PROBLEM.equations,
    "tune": PROBLEM.tune,
    "simulate": lambda **pair: hd.simulate(PROBLEM, **pair, size=10, trials=1),
    "required_alpha": lambda **pair: hd.required_alpha(q_s=0.5, **LAWS, **pair),
    "fit": lambda **pair: hd.fit([[1], [2]], [1, 3], **pair),
}
NUMBERS = [0.1, 2, "0.1", "1/3", Decimal("0.1"), np.float32(0.5), sp.sqrt(2), hd.Convex("3")]


@pytest.mark.parametrize("call", CALLS)
def test_a_number_is_no_loss_or_penalty(call):
    for number in NUMBERS:
        with pytest.raises(hd.InvalidInput, match="not a weight"):
            CALLS[call](loss="x^2", penalty=number)
    for number in 0, *NUMBERS:
        with pytest.raises(hd.InvalidInput, match="not a number"):
            CALLS[call](loss=number, penalty="x^2")


def test_a_penalty_of_zero_is_none():
    assert hd.Problem(3, hd.Gaussian()).solve("x^2", penalty=0).q_s == pytest.approx(1 / 2)
    assert hd.required_alpha(q_s=0.5, noise=hd.Gaussian(), penalty=0) == pytest.approx(3)
    with pytest.raises(hd.InvalidInput, match="not a weight"):
        hd.recovery_thresholds(hd.Rademacher(), 0.1)


@pytest.mark.parametrize(
    "command",
    ["derive", "solve --alpha 2", "tune --alpha 2", "simulate --alpha 2", "required-alpha --q-s 1"],
)
def test_the_command_line_refuses_them_too(capsys, command):
    start = f"{command} --noise Gaussian --signal Gaussian"
    assert main(f"{start} --loss x^2 --penalty 0.1".split()) == 2
    assert "--penalty: The penalty is a function" in capsys.readouterr().err
    assert main(f"{start} --loss 2".split()) == 2
    assert "--loss: The loss is a function" in capsys.readouterr().err


SCALARS = st.one_of(
    st.floats(-1e30, 1e30),
    st.floats(-1e3, 1e3, width=32).map(np.float32),
    st.floats(-10, 10, width=16).map(np.float16),
    st.integers(-(10**25), 10**25),
    st.integers(2**53, 2**63 - 1).map(np.int64),
    st.integers(2**63, 2**64 - 1).map(np.uint64),
    st.fractions(-9, 9, max_denominator=99),
)


@given(SCALARS, SCALARS)
def test_an_entry_is_read_as_it_is_alone(a, b):
    alone = [exact(read(value, "v", REAL, [])) for value in (a, b)]
    columns = np.array([a]), np.array([b])
    for given_as in [a, b], ([a], [b]), columns, pd.DataFrame(dict(enumerate(columns))):
        assert list(map(exact, read(given_as, "v", REAL, []).ravel().tolist())) == alone


def test_answers_keep_those_digits():
    assert hd.Absolute().prox(np.array([10**16 + 3]), 10**16)[0] == 3
    sweep = hd.Problem([np.float32(1.1), 3], hd.Gaussian()).solve("x^2")
    assert sweep.q_s == pytest.approx([10, 0.5], rel=1e-11)
    channel = hd.GaussianChannel.gaussian([np.array([1.1], np.float32)])
    assert channel.mmse(snr=0) == pytest.approx(1.1, rel=1e-11)
    with mpmath.workdps(40):
        near_one = 1 + mpmath.mpf(10) ** -20
    assert hd.Problem([near_one], hd.Gaussian()).solve("x^2").q_s == pytest.approx(
        [1e20], rel=1e-11
    )


MASKED = np.ma.array([2.0, 3.0], mask=[0, 1])


@pytest.mark.parametrize(
    "call",
    [
        lambda: hd.Laplace([MASKED]),
        lambda: hd.Laplace(list(MASKED)),
        lambda: hd.Empirical([MASKED]),
        lambda: hd.fit([MASKED, [1, 5], [4, 1]], [1, 2, 3], "x^2"),
        lambda: hd.GaussianChannel.vector([MASKED, [0, 1]]),
    ],
)
def test_a_mask_inside_a_list_is_refused(call):
    with pytest.raises(hd.InvalidInput, match="masked"):
        call()


@pytest.mark.parametrize("value", [True, 10**400, np.timedelta64(5, "ns"), np.datetime64(5, "ns")])
def test_what_is_refused_alone_is_refused_in_a_list(value):
    for given_as in value, [2, value], np.array([value]):
        with pytest.raises(hd.InvalidInput):
            hd.Laplace(given_as)


def squares(capsys, path, *options, loss="x^2"):
    """The status, and q_s (the mean square of the samples) or the message."""
    line = ["solve", "--alpha", "2", "--loss", loss, "--json", "--noise-file", str(path)]
    status, (out, err) = main([*line, *options]), capsys.readouterr()
    return status, err if status else json.loads(out)["q_s"]


def test_a_file_keeps_its_digits(capsys, tmp_path):
    path, typed = tmp_path / "noise.csv", "0.1234567890123456789012345"
    path.write_text(f"{typed}\n-{typed}\n")
    found = Fraction(squares(capsys, path, "--digits", "40")[1])
    assert abs(found / Fraction(typed) ** 2 - 1) < 1e-38
    path.write_text(f"{10**16 + 3}\n{10**16 - 3}\n")
    assert squares(capsys, path, loss="(x - 10^16)^2")[1] == pytest.approx(9, rel=1e-11)


@pytest.mark.parametrize("values", [[0.5, 1e-5], [1e-5, 1e22], [2.0, 3.0]])
def test_the_header_of_pandas_is_no_sample(capsys, tmp_path, values):
    path = tmp_path / "noise.csv"
    pd.Series(values).to_csv(path, index=False)
    assert "pandas" in squares(capsys, path)[1]
    pd.Series(values).to_csv(path, index=False, header=False)
    assert squares(capsys, path)[1] == pytest.approx(np.mean(np.square(values)))


def test_only_the_named_local_file_is_read(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("old.csv.gz", [1, 2])
    assert "Cannot read" in squares(capsys, "old.csv")[1]
    requests = []

    class Samples(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"1\n2\n")

    with HTTPServer(("127.0.0.1", 0), Samples) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            status, message = squares(capsys, f"http://127.0.0.1:{server.server_port}/noise.csv")
        finally:
            server.shutdown()
    assert (status, requests) == (2, []) and "only local files" in message


def adopted(law):
    return hd.Problem(2, law).noise


@pytest.mark.parametrize(
    ("variable", "mean"),
    [
        (random.Kumaraswamy("X", 2, 3), sp.Rational(16, 35)),
        (random.QuadraticU("X", 1, 3), sp.S(2)),
        (random.Binomial("X", 7, 0.3), sp.Rational(21, 10)),
        (random.BetaBinomial("X", 3, 0.5, 2.5), sp.S.Half),
        (random.FiniteRV("X", {1: 0.4, 2: 0.6}), sp.Rational(8, 5)),
    ],
)
def test_a_sympy_law_has_its_true_support(variable, mean):
    assert abs(adopted(variable).moment(1, digits=22) / mean.evalf(30) - 1) < 1e-20


@pytest.mark.parametrize("shift", [-1, 2])
def test_a_shifted_frechet_law_is_that_of_scipy(shift):
    places = shift + np.array([-0.5, 0.8])
    expected = stats.invweibull(5, shift).pdf(places)
    assert adopted(random.Frechet("X", 5, 1, shift)).pdf(places) == pytest.approx(expected, 1e-11)


def test_a_sympy_law_that_is_no_law_of_numbers_is_refused():
    u = sp.Symbol("u")
    with pytest.raises(hd.InvalidInput, match=r"mass 0\.5"):
        adopted(random.ContinuousRV(u, sp.exp(-abs(u)) / 2, sp.Interval(0, sp.oo)))
    with pytest.raises(hd.InvalidInput, match="labels"):
        adopted(random.Coin("C"))


@pytest.mark.skipif(not hasattr(stats, "make_distribution"), reason="scipy 1.15 brought it")
def test_the_laws_of_make_distribution_pickle():
    law = adopted(1 - 2 * stats.make_distribution(stats.gamma)(a=3))
    assert pickle.loads(pickle.dumps(law)).moment(2) == pytest.approx(25 + 12, rel=1e-11)


def test_a_scipy_tail_decides_divergence_rightly():
    assert adopted(stats.expon()).expect("exp(x^2/10000)") == np.inf
    assert adopted(stats.weibull_min(0.5)).expect("exp(x/1000)") == np.inf
    assert adopted(stats.expon()).expect("exp(x/2)") == pytest.approx(2, rel=1e-11)
    with pytest.raises(hd.AccuracyError):  # it is finite: 20,000,001
        adopted(stats.pareto(2.0000001)).moment(2)


@pytest.mark.parametrize("seed", [-1, 1.5, "a"])
def test_a_bad_seed_is_named(seed):
    with pytest.raises(hd.InvalidInput, match="seed must be"):
        hd.Gaussian().sample(2, seed)


def test_draws_hold_all_the_mass_or_are_refused():
    draws = adopted(stats.gamma(0.1)).sample(1000, seed=0)
    shares = np.random.default_rng(0).random(2000)[1000:]  # the first thousand pick components
    assert stats.gamma(0.1).cdf(draws) == pytest.approx(shares, abs=2e-6)
    draws = hd.Distribution("exp(-sqrt(abs(x)))").sample(1000, seed=0)
    assert stats.gennorm(0.5).cdf(draws) == pytest.approx(shares, abs=2e-6)
    with pytest.raises(hd.AccuracyError, match="cannot be sampled"):
        hd.StudentT(0.01).sample(1)

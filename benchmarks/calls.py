"""The functions, laws and public calls that the survey combines."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import hdsym as hd
from benchmarks import model_calls

# Built when called, since building counts towards a first call.
FUNCTIONS: dict[str, Callable[[], Any]] = {
    "Quadratic": lambda: hd.Quadratic(0.8),
    "Absolute": lambda: hd.Absolute(0.8),
    "ElasticNet": lambda: hd.ElasticNet(l1=0.6, l2=0.3),
    "Huber": lambda: hd.Huber(1.2),
    "Pinball": lambda: hd.Pinball(0.3),
    "EpsilonInsensitive": lambda: hd.EpsilonInsensitive(0.4),
    "LogCosh": hd.LogCosh,
    "Power": lambda: hd.Power(1.5),
    "Box": lambda: hd.Box(-1, 2),
    "typed-pieces": lambda: hd.Convex("max(|x|, 2|x| - 1) + x^2/10"),
    "typed-smooth": lambda: hd.Convex("sqrt(1 + x^2)"),
    "typed-kink": lambda: hd.Convex("|x| + x^4/10"),
}
LAWS: dict[str, Callable[[], Any]] = {
    "Gaussian": lambda: hd.Gaussian(variance=0.7),
    "Laplace": lambda: hd.Laplace(0.7),
    "Logistic": lambda: hd.Logistic(0.7),
    "Uniform": lambda: hd.Uniform(-1, 2),
    "StudentT": lambda: hd.StudentT(5, 0.7),
    "Cauchy": lambda: hd.Cauchy(0.7),
    "PointMass": lambda: hd.PointMass(0.7),
    "Rademacher": hd.Rademacher,
    "Discrete": lambda: hd.Discrete({-1: 0.2, 0: 0.5, 2: 0.3}),
    "BernoulliGaussian": lambda: hd.BernoulliGaussian(density=0.1),
    "Mixture": lambda: hd.Mixture([(0.9, hd.Gaussian()), (0.1, hd.Laplace(5))]),
    "Empirical": lambda: hd.Empirical(np.random.default_rng(0).laplace(size=200), bandwidth=0.3),
    "typed-quartic": lambda: hd.Distribution("exp(-x^4)"),
    "typed-skew": lambda: hd.Distribution("exp(-x - exp(-x))"),
}


def _both(law: Any, alpha: Any) -> hd.Problem:
    return hd.Problem(alpha=alpha, noise=law, signal=law)


def _noise(law: Any, alpha: Any) -> hd.Problem:
    return hd.Problem(alpha=alpha, noise=law)


def _signal(law: Any, alpha: Any) -> hd.Problem:
    return hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=0.3), signal=law)


def _penalised(f: Any, law: Any, alpha: Any, digits: int | None) -> hd.Solution:
    return _signal(law, alpha).solve(loss=hd.Quadratic(), penalty=f, digits=digits)


def _fit(f: Any, law: Any, alpha: float) -> hd.Fit:
    N, P = round(250 * alpha**0.5), round(250 / alpha**0.5)
    X = np.random.default_rng(0).normal(size=(N, P)) / P**0.5
    return hd.fit(X, X @ law.sample(P, seed=1) + law.sample(N, seed=2), loss=f, penalty=f)


# Each call takes what its table names, then t, a number or an array between 1.5 and 4, and digits.
# Those that take no array or no digits lack that parameter, and `a` is a single number.
OF_FUNCTION: dict[str, Callable] = {
    "value": lambda f, t, digits: f(t, digits=digits),
    "prox": lambda f, t, digits: f.prox(t, 0.7, digits=digits),
    "envelope": lambda f, t, digits: f.envelope(t, 0.7, digits=digits),
    "conjugate": lambda f, t, digits: f.conjugate(t / 15, digits=digits),
}
OF_LAW: dict[str, Callable] = {
    "pdf": lambda law, t, digits: law.pdf(t, digits=digits),
    "smoothed": lambda law, t, digits: law.smoothed(0.7).pdf(t, digits=digits),
    "moment": lambda law, t, digits: law.smoothed(t).moment(4, digits=digits),
    "expect": lambda law, a, digits: law.expect(f"log({a} + x^2)", digits=digits),
    "fisher": lambda law, t, digits: law.fisher(t, digits=digits),
    "mmse": lambda law, t, digits: law.mmse(t, digits=digits),
    "posterior_mean": lambda law, t, digits: law.posterior_mean(t, 0.7, digits=digits),
    "sample": lambda law, t: law.sample(np.size(t), seed=0),
    "energy": lambda law, t, digits: _noise(law, t).solve(loss=law.energy, digits=digits),
    "optimal": lambda law, t, digits: _both(law, t).optimal(digits=digits),
    "optimal.loss": lambda law, t, digits: _noise(law, 2).optimal().loss(t, digits=digits),
    "optimal_equations": lambda law, a: _both(law, a).optimal_equations().latex(),
    "bounds": lambda law, t, digits: _both(law, t).bounds(digits=digits),
    "fixed_points": lambda law, t, digits: _signal(law, t / 4).fixed_points(digits=digits),
    "required_alpha.optimal": lambda law, t, digits: hd.required_alpha(
        q_s=t / 50, noise=law, signal=law, digits=digits
    ),
    "channel.mmse": lambda law, t, digits: hd.GaussianChannel(law).mmse(snr=t, digits=digits),
    "mutual_information": lambda law, t, digits: hd.GaussianChannel(law).mutual_information(
        snr=t, digits=digits
    ),
    "free_energy": lambda law, t, digits: hd.GaussianChannel(law).free_energy(snr=t, digits=digits),
    "spiked.solve": lambda law, t, digits: hd.SpikedWigner(law).solve(snr=t, digits=digits),
    "spiked.fixed_points": lambda law, a, digits: hd.SpikedWigner(law).fixed_points(
        snr=a, digits=digits
    ),
    "spiked.potential": lambda law, t, digits: hd.SpikedWigner(law).potential(
        0.1, snr=t, digits=digits
    ),
    "spiked.thresholds": lambda law, digits: hd.SpikedWigner(law).thresholds(digits=digits),
}
OF_PAIR: dict[str, Callable] = {
    "solve.loss": lambda f, law, t, digits: _noise(law, t).solve(loss=f, digits=digits),
    "solve.penalty": lambda f, law, t, digits: _penalised(f, law, t, digits),
    "solve.both": lambda f, law, t, digits: _both(law, t).solve(loss=f, penalty=f, digits=digits),
    "equations": lambda f, law, a: _both(law, a).equations(loss=f, penalty=f).latex(),
    "tune": lambda f, law, t, digits: _signal(law, t).tune(
        loss=hd.Quadratic("weight"), penalty=f, digits=digits
    ),
    "required_alpha": lambda f, law, t, digits: hd.required_alpha(
        q_s=t / 10, noise=law, loss=f, digits=digits
    ),
    "recovery_thresholds": lambda f, law, digits: hd.recovery_thresholds(law, f, digits=digits),
    "solution.expect": lambda f, law, t, digits: _penalised(f, law, t, digits).expect(
        "|s_hat - s|"
    ),
    "probability": lambda f, law, t, digits: _penalised(f, law, t, digits).probability(
        "s_hat > 1/2 and s < 1"
    ),
    "certify": lambda f, law, a, digits: _penalised(f, law, a, None).certify(digits=digits),
    "fit": lambda f, law, a: _fit(f, law, a),
    "simulate": lambda f, law, a: hd.simulate(_noise(law, a), loss=f, trials=3),
}
OF_NEITHER: dict[str, Callable] = {
    "spectrum.density": lambda t, digits: hd.MarchenkoPastur(2).density(t, digits=digits),
    "spectrum.moment": lambda t, digits: hd.MarchenkoPastur(t).moment(4, digits=digits),
    "spectrum.expect": lambda t, digits: hd.MarchenkoPastur(t).expect("log(x)", digits=digits),
    "channel.vector": lambda t, digits: hd.GaussianChannel.vector(
        [[1, 0], [0, 1], [-1, -1]], [0.5, 0.3, 0.2]
    ).mmse(snr=t, digits=digits),
    "channel.gaussian": lambda t, digits: hd.GaussianChannel.gaussian([[2, 1], [1, 2]]).mmse(
        snr=t, digits=digits
    ),
}
CALLS = OF_FUNCTION | OF_LAW | OF_PAIR | OF_NEITHER | model_calls.MODEL_CALLS
TABLES = {"f": FUNCTIONS, "law": LAWS, **model_calls.TABLES}  # by the parameter that takes them
# These results compute a field when it is read.
LAZY = {
    "bounds": ("classical", "explicit", "implicit", "mean_field"),
    "fixed_points": ("bayes",),
    "recovery_thresholds": ("information", "algorithmic", "convex"),
}

"""The survey's averages, typed systems, Gibbs measures, GLMs, covariances, claims and commands.

A call names the tables that it takes, as those of calls.py do. Its t and a lie between 1.5 and 4.
"""

from __future__ import annotations

import contextlib
import io
import runpy
import shlex
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

import hdsym as hd

_x, _y = sp.symbols("x y", real=True)

AVERAGES: dict[str, Callable[[], Any]] = {
    "log-cosh": lambda: hd.Average("log(cosh(1/3 + sqrt(t)*z))", "z"),
    "ramp": lambda: hd.Average("max(z - t, 0)^2", "z"),
    "probit": lambda: hd.Average("Phi(t*z + 1/2)^2", "z"),
    "log-Phi": lambda: hd.Average("log(Phi(t*z - 1/2))", "z"),
    "threshold": lambda: hd.Average(
        "(sign(s + t*z)*max(|s + t*z| - 1, 0) - s)^2",
        {"s": hd.BernoulliGaussian(density=0.1), "z": hd.Gaussian()},
    ),
    "heavy-tail": lambda: hd.Average("log(1 + t*s^2)", {"s": hd.StudentT(3)}),
    "two-laws": lambda: hd.Average("tanh(s + t*z)^2", {"s": hd.Laplace(), "z": hd.Gaussian()}),
    "relu-kernel": lambda: hd.Average(
        "max(u, 0)*max(v, 0)", {("u", "v"): hd.JointGaussian([[1, 1], [1, "t"]])}
    ),
    "tanh-kernel": lambda: hd.Average(
        "tanh(u)*tanh(v)", {("u", "v"): hd.JointGaussian([[1, 1], [1, "t"]])}
    ),
    "nested": lambda: hd.Average("log(Average(cosh(z + t*w)^(2/5), w))", "z"),
}


class System(NamedTuple):
    """Equations in the parameter t, and a point near one of their solutions."""

    equations: Any
    near: dict[str, float]


def _equations(*texts: str, near: dict[str, float], **ranges: Any) -> Callable[[], System]:
    return cache(lambda: System(hd.Equations(texts, ranges), near))  # a user keeps a system


def _potential(text: str, prefer: str | None, near: dict, **ranges: Any) -> Callable[[], System]:
    return cache(lambda: System(hd.Potential(text, ranges, prefer), near))


_POSITIVE, _UNIT = (0, sp.oo), (0, 1)
_SPARSE = "BernoulliGaussian(density=1/10)"
_SOFT = "sign(s + sqrt(v)*z)*max(|s + sqrt(v)*z| - 3*sqrt(v)/2, 0)"
SYSTEMS: dict[str, Callable[[], System]] = {
    "magnet": _equations("m = tanh(t*m + 1/10)", near={"m": 0.9}, m=(-1, 1)),
    "sk": _equations("q = Average(tanh(t*(sqrt(q)*z + 3/10))^2, z)", near={"q": 0.6}, q=_UNIT),
    "sk-no-field": _equations("q = Average(tanh(t*sqrt(q)*z)^2, z)", near={"q": 0.6}, q=_UNIT),
    "sk-magnet": _equations(
        "m = Average(tanh(t*(sqrt(q)*z + 3*m/2)), z)",
        "q = Average(tanh(t*(sqrt(q)*z + 3*m/2))^2, z)",
        near={"m": 0.7, "q": 0.8},
        m=(-1, 1),
        q=_UNIT,
    ),
    "hopfield": _equations(
        "y*(sqrt(t/20) + 2*exp(-y^2)/sqrt(pi)) = erf(y)", near={"y": 3}, y=_POSITIVE
    ),
    "ridge": _equations(
        "q = (1/2 + q)/(t*(1 + b)^2)*b^2 + 1/(1 + t/(1 + b))^2",
        "b = 1/(1 + t/(1 + b))",
        near={"q": 0.2, "b": 0.4},
        q=_POSITIVE,
        b=_POSITIVE,
    ),
    "tensor": _potential(
        "Average(log(cosh(2*t*m^2 + sqrt(2*t*m^2)*z)), z) - t*m^2 - 2*t*m^3/3",
        "max",
        {"m": 0.9},
        m=_UNIT,
    ),
    "gardner": _potential(
        "q/(2*(1 - q)) + log(1 - q)/2 + 0.48*t*Average(log(Phi(sqrt(q/(1 - q))*z)), z)",
        None,
        {"q": 0.7},
        q=_UNIT,
    ),
    "binary-perceptron": _potential(
        "Average(log(2*cosh(sqrt(r)*z)), z) - r*(1 - q)/2"
        " + t/5*Average(log(Phi(sqrt(q/(1 - q))*z)), z)",
        None,
        {"q": 0.3, "r": 0.6},
        q=_UNIT,
        r=_POSITIVE,
    ),
    "sparse": _equations(
        f"q = Average(Average(({_SOFT} - s)^2, z), s, {_SPARSE})",
        "v = (1/100 + q)*5/t",
        near={"q": 0.02, "v": 0.07},
        q=_POSITIVE,
        v=_POSITIVE,
    ),
    "sparse-noiseless": _equations(
        f"q = Average(Average(({_SOFT} - s)^2, z), s, {_SPARSE})",
        "v = 10*q/t",
        near={"q": 0.05, "v": 0.2},
        q=_POSITIVE,
        v=_POSITIVE,
    ),
}

_THREE = {-1: "1/3", 0: "1/3", 1: "1/3"}
MEASURES: dict[str, Callable[[], Any]] = {
    name: cache(make)
    for name, make in {
        "sk": lambda: hd.Gibbs(hd.Rademacher(), site="exp(t*x/2)", covariance="t^2*x^2/2"),
        "three-spin": lambda: hd.Gibbs(hd.Rademacher(), covariance="t*x^3/2"),
        "soft-spins": lambda: hd.Gibbs(hd.Discrete(_THREE), "exp(-x^2/2)", "t*x^2"),
        "gaussian": lambda: hd.Gibbs(hd.Gaussian(), site="exp(x)", covariance="t*x^2/50"),
        "uniform": lambda: hd.Gibbs(hd.Uniform(-1, 1), site="exp(x)", covariance="t*x^2/2"),
        "hopfield": lambda: hd.Gibbs(hd.Rademacher(), alpha="t/20", row="exp(x^2/4)"),
        "perceptron": lambda: hd.Gibbs(hd.Rademacher(), alpha="t/5", row="Heaviside(x)"),
    }.items()
}

# A channel, and the estimators that suit its labels.
CHANNELS: dict[str, Callable[[], Any]] = {
    "Sign": hd.Sign,
    "Sign-flip": lambda: hd.Sign(flip=0.1),
    "Probit": lambda: hd.Probit(0.5),
    "Logit": hd.Logit,
    "Labels": lambda: hd.Labels("Phi(x)^2"),
    "Poisson": hd.Poisson,
    "linear": lambda: hd.Output("x", hd.Laplace(0.5)),
    "phase": lambda: hd.Output("|x|"),
    "tanh-noise": lambda: hd.Output("tanh(x)", hd.Gaussian(variance=0.1)),
}
SIGNALS: dict[str, Callable[[], Any]] = {
    "Gaussian": hd.Gaussian,
    "Rademacher": hd.Rademacher,
    "BernoulliGaussian": lambda: hd.BernoulliGaussian(density=0.2),
    "Laplace": lambda: hd.Laplace(0.7),
}
# Each gives a loss and a penalty for a channel, whose labels may be ±1 or not.
ESTIMATORS: dict[str, Callable[[], Any]] = {
    "squares": lambda: lambda channel: ("(y - x)^2/2", hd.Quadratic(0.5)),
    "smooth": lambda: lambda channel: (_smooth_loss(channel), hd.Quadratic(0.5)),
    "kinked": lambda: lambda channel: (_kinked_loss(channel), hd.Quadratic(0.5)),
    "lasso": lambda: lambda channel: (_smooth_loss(channel), hd.Absolute(0.2)),
}


def _smooth_loss(channel: Any) -> Any:
    if isinstance(channel, hd.Poisson):
        return "exp(x) - y*x"
    return "log(1 + exp(-y*x))" if channel.binary else hd.Huber(1)("y - x")


def _kinked_loss(channel: Any) -> str:
    return "max(0, 1 - y*x)" if channel.binary else "|y - x|"


def _toeplitz(size: int) -> np.ndarray:
    return 0.6 ** abs(np.subtract.outer(np.arange(size), np.arange(size)))


COVARIANCES: dict[str, Callable[[], Any]] = {
    "two-values": lambda: hd.Covariance.diagonal(hd.Discrete({1: 0.5, 4: 0.5})),
    "uniform": lambda: hd.Covariance.diagonal(hd.Uniform(0.5, 2)),
    "power-law": lambda: hd.Covariance.diagonal(np.arange(1, 1001) ** -1.0),
    "matrix": lambda: hd.Covariance.matrix(_toeplitz(200)),
}

# Each makes a claim from an exact number.
CLAIMS: dict[str, Callable[[], Any]] = {
    "pieces": lambda: lambda a: sp.Eq(sp.Max(_x, a) + sp.Min(_x, a), _x + a),
    "prox": lambda: (
        lambda a: sp.Eq(hd.Absolute().prox(_x, a), sp.sign(_x) * sp.Max(abs(_x) - a, 0))
    ),
    "tangent": lambda: lambda a: sp.exp(a * _x) + sp.exp(_y) >= 2 + a * _x + _y,
    "false": lambda: lambda a: (_x + _y - a) ** 2 + (_x - _y - 1) ** 2 > 0,
    "average": lambda: (
        lambda a: sp.Eq(hd.Average(sp.cos(a * _x * _y), _y), sp.exp(-((a * _x) ** 2) / 2))
    ),
    "integral": lambda: (
        lambda a: sp.Eq(
            sp.Integral(abs(_x - 1), (_x, 0, a)), (a - 1) ** 2 / 2 + sp.S.Half, evaluate=False
        )
    ),
}

COMMANDS: dict[str, Callable[[], str]] = {
    name: (lambda text=text: text)  # type: ignore[misc]
    for name, text in {
        "solve": "solve --alpha {} --noise Laplace --signal Laplace --loss Huber(1) --penalty |x|",
        "labels": "solve --alpha {} --channel Sign --signal Gaussian --loss (y-x)^2 --penalty x^2",
        "derive": "derive --alpha {} --noise Laplace(b) --loss |x| --latex",
        "bounds": "bounds --alpha {} --noise Laplace --signal Laplace",
        "tune": "tune --alpha {} --noise Laplace --loss Huber(delta)",
        "required-alpha": "required-alpha --q-s {} --noise Laplace --loss Huber(1)",
        "thresholds": "thresholds --signal BernoulliGaussian(density=1/{}) --penalty |x|",
        "system": "system --equation q=Average(tanh(b*sqrt(q)*z+1)^2,z) --unknown q=0:1 --set b={}",
    }.items()
}

TABLES = {
    "average": AVERAGES,
    "system": SYSTEMS,
    "measure": MEASURES,
    "channel": CHANNELS,
    "signal": SIGNALS,
    "estimator": ESTIMATORS,
    "covariance": COVARIANCES,
    "claim": CLAIMS,
    "command": COMMANDS,
}


def _near(system: System, t: Any, digits: int | None = None) -> Any:
    return system.equations.solve({"t": t}, system.near, digits)


def _glm(channel: Any, alpha: Any, signal: Any = None) -> hd.GLM:
    return hd.GLM(alpha, channel, signal or hd.Gaussian())


def _fitted(channel: Any, estimator: Callable, alpha: Any, digits: int | None = None) -> Any:
    return _glm(channel, alpha).solve(*estimator(channel), digits=digits)


def _with_best_pair(model: hd.GLM) -> Any:
    best = model.optimal()
    return model.solve(best.loss, best.penalty)


def _correlated(covariance: Any, alpha: Any) -> hd.Problem:
    return hd.Problem(alpha, hd.Laplace(0.5), hd.Gaussian(), covariance)


def _amp(channel: Any, signal: Any, alpha: float) -> Any:
    rng, size = np.random.default_rng(0), 200
    X = rng.normal(0, size**-0.5, (round(alpha * size), size))
    return hd.amp(X, channel.sample(X @ signal.sample(size, rng), rng), signal, channel=channel)


def _command(text: str) -> None:
    sys.argv[1:] = shlex.split(text)
    with contextlib.redirect_stdout(io.StringIO()):
        try:
            runpy.run_module("hdsym", run_name="__main__")
        except SystemExit as end:
            if end.code:
                raise RuntimeError(f"It ended with the status {end.code}.") from None


def _replica_steps(a: sp.Rational) -> Any:
    n, q = sp.symbols("n q", positive=True)
    matrix = hd.ReplicaMatrix(n, a, q)
    action = sp.log(hd.replicated_average("Heaviside(x)", matrix)) + sp.log(matrix.det()) / 2
    return hd.hubbard_stratonovich(sp.exp(a * hd.x**2)), hd.replica_limit(action, n)


OF_AVERAGE: dict[str, Callable] = {
    "evaluate": lambda average, t, digits: hd.evaluate(average, {"t": t}, digits),
    "evaluate.slope": lambda average, t, digits: hd.evaluate(average.diff("t"), {"t": t}, digits),
    "doit": lambda average: average.doit(),
    "stein": lambda average: hd.stein(average.diff("t")),
    "series": lambda average: hd.series(average, "t", "oo", 1),
}
OF_SYSTEM: dict[str, Callable] = {
    "system.near": lambda system, t, digits: _near(system, t, digits),
    "system.solutions": lambda system, a, digits: system.equations.solutions({"t": a}, digits),
    "system.follow": lambda system, a, digits: system.equations.follow(
        "t", (a / 4, a + 1), digits=digits
    ),
    "system.iterate": lambda system, t, digits: system.equations.iterate(
        {"t": t}, system.near, 20, digits
    ),
    "system.series": lambda system: system.equations.series("t", 0, 2),
    "system.certify": lambda system, a, digits: _near(system, a).certify(digits),
    "system.export": lambda system: (system.equations.latex(), system.equations.code()),
    "point.evaluate": lambda system, t: _near(system, t).evaluate(
        f"Average(tanh({next(iter(system.near))} + z), z)"
    ),
}
OF_MEASURE: dict[str, Callable] = {
    "gibbs.solve": lambda measure, t, digits: measure.solve({"t": t}, digits=digits),
    "gibbs.derivation": lambda measure: measure.derivation,
    "problem.gibbs": lambda f, a, digits: (
        hd.Problem(a, hd.Gaussian(), hd.Gaussian())
        .gibbs(f, hd.Quadratic(1), beta=2)
        .solve(digits=digits)
    ),
    "glm.gibbs": lambda channel, estimator, a, digits: (
        _glm(channel, a).gibbs(*estimator(channel), beta=2).solve(digits=digits)
    ),
    "replica_steps": lambda a: _replica_steps(sp.Rational(a)),
}
OF_CHANNEL: dict[str, Callable] = {
    "glm.solve": lambda channel, estimator, t, digits: _fitted(channel, estimator, t, digits),
    "glm.tune": lambda channel, estimator, t, digits: _glm(channel, t).tune(
        estimator(channel)[0], hd.Quadratic("w"), digits=digits
    ),
    "glm.expect": lambda channel, estimator, t: _fitted(channel, estimator, t).expect(
        "(y - h_hat)^2"
    ),
    "glm.equations": lambda channel, estimator, a: (
        _glm(channel, a).equations(*estimator(channel)).latex()
    ),
    "glm.fixed_points": lambda channel, signal, t, digits: (
        _glm(channel, t / 2, signal).fixed_points(digits=digits).bayes
    ),
    "glm.thresholds": lambda channel, signal, digits: repr(  # each is computed when it is read
        _glm(channel, 1, signal).thresholds(digits=digits)
    ),
    "glm.optimal": lambda channel, signal, t, digits: _glm(channel, t, signal).optimal(
        digits=digits
    ),
    "glm.best_pair": lambda channel, signal, a: _with_best_pair(_glm(channel, a, signal)),
    "separability": lambda channel, t, digits: hd.separability_threshold(
        channel, hd.Gaussian(variance=t), digits=digits
    ),
    "amp": lambda channel, signal, a: _amp(channel, signal, a),
}
OF_COVARIANCE: dict[str, Callable] = {
    "covariance.ridge": lambda covariance, t, digits: _correlated(covariance, t).solve(
        hd.Huber(1), hd.Quadratic(0.5), digits=digits
    ),
    "covariance.lasso": lambda covariance, t, digits: _correlated(covariance, t).solve(
        hd.Quadratic(), hd.Absolute(0.5), digits=digits
    ),
    "covariance.tune": lambda covariance, t, digits: _correlated(covariance, t).tune(
        hd.Quadratic(), hd.Quadratic("w"), digits=digits
    ),
    "covariance.glm": lambda covariance, t, digits: hd.GLM(
        t, hd.Sign(), hd.Gaussian(), covariance=covariance
    ).solve("(y - x)^2/2", hd.Quadratic(0.5), digits=digits),
    "covariance.density": lambda covariance, t, digits: hd.MarchenkoPastur(2, covariance).density(
        t, digits=digits
    ),
    "covariance.expect": lambda covariance, t, digits: hd.MarchenkoPastur(t, covariance).expect(
        "log(x)", digits=digits
    ),
}
MODEL_CALLS = OF_AVERAGE | OF_SYSTEM | OF_MEASURE | OF_CHANNEL | OF_COVARIANCE
MODEL_CALLS |= {
    "verify": lambda claim, a: hd.verify(claim(sp.Rational(a))),
    "command": lambda command, a: _command(command.format(a)),
}

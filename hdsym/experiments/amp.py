"""Approximate message passing on data: the posterior means of the coefficients, and their error.

With a and c the posterior means and their mean variance, and g = 0 at first, an iteration is

    V = P·σ²·c,    ω = X a − V g,    g = ∂ log Z(y, ω, V)/∂ω,    A = −N·σ²·mean(∂g/∂ω),

and then the posterior of each s, given the field Xᵀg + A a = A s + √A z. The entries of X have the
variance σ², and Z is the likelihood of y when X s is Gaussian, with mean ω and variance V. A column
whose mean square stands out has its own A, and its own weight in c, in proportion.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdsym.errors import AccuracyError, InvalidInput
from hdsym.experiments.amp_checks import Astray, check_shape, check_slopes, least_size, spreads
from hdsym.experiments.amp_design import check_rank, column_squares
from hdsym.experiments.denoisers import ChannelLabels, Evidence, Prior, evidence_of
from hdsym.experiments.fit_data import read, read_columns
from hdsym.experiments.fit_terms import Array
from hdsym.laws.law import Law, as_law
from hdsym.models.glm.channels import OutputChannel, Poisson, Sign
from hdsym.numeric.inputs import Frozen
from hdsym.symbolic.precision import exclusive
from hdsym.symbolic.progress import Progress

MAX_ITERATIONS = 3000
DAMPINGS = 0.0, 0.5  # the share of the old messages that is kept, in each attempt
_PATIENCE = 100  # iterations in which neither the change nor the error reaches a new low
_SETTLED = 1e-12  # the mean square of the last change, over the error
_RECOVERED = 1e-20  # an error, over ⟨s²⟩, near the rounding of X s
_NUDGE = 1e-8  # of the signal's variance: so small that its growth is a power iteration
_WEAK = 0.1  # precision × variance, up to which that growth is about linear
_ODD, _ODD_CHANCE = 0.2, 6  # a column stands out if |log(its size)| exceeds 0.2 and 6/√N
_FAR = 100  # a factor on the least error, which rounding does not explain
_SHARP = 0.1  # an error, over the signal's variance, below which one unseen direction matters
_REHEARSAL_MISS, _REHEARSAL_CHANCE = 1.5, 30  # error/estimate may reach 1.5 + 30/√P


class AmpFit(Frozen):
    """What `amp` returns: the posterior of each coefficient.

    Attributes
    ----------
    coef, variance : arrays
        The posterior mean and variance of each coefficient.
    path : array
        AMP's own estimate of the mean of (coef − s)², at the start and after each iteration. The
        last entry is the mean of `variance`.
    true_path : array or None
        The actual mean of (coef − s)² at the same steps, if the `truth` was given.
    damping : float
        The share of the old messages that each iteration kept. It is 0 unless plain AMP failed.
        A damped `path` ends where state evolution does, but lags behind it.

    Examples
    --------
    >>> X = hd.Gaussian(variance=1 / 100).sample(300 * 100, seed=0).reshape(300, 100)
    >>> s = hd.Rademacher().sample(100, seed=1)
    >>> result = hd.amp(X, hd.Sign().sample(X @ s), hd.Rademacher(), channel=hd.Sign())
    >>> bool(abs(result.coef - s).max() < 1e-9), float(result.path[0])
    (True, 1.0)
    """

    coef: Array
    variance: Array
    path: Array
    true_path: Array | None
    damping: float

    def __init__(self, **fields: Any) -> None:
        for name in "coef", "variance", "path", "true_path":
            if fields[name] is not None:
                fields[name] = np.array(fields[name], float)
                fields[name].flags.writeable = False
        vars(self).update(_given=fields)

    def __repr__(self) -> str:
        coef = np.array2string(self.coef, 200, 6, separator=", ", threshold=8)
        return f"AmpFit(coef={coef}, error={self.path[-1]:.6g}, iterations={len(self.path) - 1})"


class _State(NamedTuple):
    """Posterior means and variances, and the slopes and curvatures of the `labels`' evidence.

    The coefficients' `field` has the mean `precision` × s, in a column of the usual size.
    """

    coef: Array
    variance: Array
    labels: tuple[Array, Array]
    field: Array
    precision: float


class _Model(NamedTuple):
    """The data and the laws. `square` is the variance of an entry of X."""

    X: Array
    square: float
    sizes: Array  # of each column, over `square`: exactly 1 unless it stands out
    odd: NDArray[np.intp]  # the columns that do
    prior: Prior
    evidence: Evidence
    first_variance: float  # that of the signal, or what the data show of an infinite one
    least_size: float  # the mean of coef² + variance, below which the estimate has collapsed

    @property
    def least_error(self) -> float:
        return _RECOVERED * (self.prior.centre**2 + self.first_variance or 1.0)

    def slopes(self, coef: Array, error: float, last: Array | float = 0.0) -> tuple[Array, Array]:
        """g and −∂g/∂ω, after the `last` g."""
        V = self.X.shape[1] * self.square * max(error, self.least_error)
        return self.evidence.slopes(self.X @ coef - V * last, V)

    def denoise(self, field: Array, precision: float) -> tuple[Array, Array]:
        """The posterior means and variances of the coefficients."""
        coef, variance = self.prior.denoise(field, precision)
        if (odd := self.odd).size:
            coef[odd], variance[odd] = self.prior.denoise(field[odd], precision * self.sizes[odd])
        return coef, variance


@exclusive
def amp(
    X: Any, y: Any, signal: Any, noise: Any = None, channel: Any = None, *, truth: Any = None
) -> AmpFit:
    """Estimate the coefficients by approximate message passing, given the laws of the data.

    At large sizes its error is that of `fixed_points().amp`, for a `Problem` or a `GLM`.

    Parameters
    ----------
    X : array or data frame, of shape (N, P)
        Independent entries of mean 0 and of any one variance. The theory's is 1/P.
    y : N numbers
        The measurements or labels.
    signal : Law
        The law of a coefficient.
    noise : Law, optional
        The law of y − X s. No noise is `PointMass(0)`.
    channel : OutputChannel, optional
        The law of y given X s, in place of `noise`.
    truth : P numbers, optional
        The true coefficients. They only fill `true_path`.

    Returns
    -------
    AmpFit

    Raises
    ------
    InvalidInput
        If the data are not finite numbers, a label cannot come from the channel, or there is not
        exactly one of `noise` and `channel`.
    AccuracyError
        If X is far from independent entries, the iteration does not settle, or the data contradict
        its estimate of the error.

    Examples
    --------
    >>> signal = hd.BernoulliGaussian(density=0.1)
    >>> X = hd.Gaussian(variance=1 / 400).sample(200 * 400, seed=0).reshape(200, 400)
    >>> s = signal.sample(400, seed=1)
    >>> bool(abs(hd.amp(X, X @ s, signal, noise=hd.PointMass(0)).coef - s).max() < 1e-8)
    True
    """
    signal, source = as_law(signal, "signal"), _source(noise, channel)
    for law in signal, source:
        if law._free:
            raise InvalidInput(f"{law} has a symbol or an array. AMP needs plain numbers.")
    matrix, y = read(X, y)
    N, P = matrix.shape
    truth = None if truth is None else read_columns(truth, "truth", X, P)
    _check_labels(source, y)
    squares, prior = column_squares(matrix, X), Prior(signal)
    square, sizes = float(squares.mean()) / N, squares / squares.mean()
    sizes[abs(np.log(sizes)) < max(_ODD, _ODD_CHANCE / math.sqrt(N))] = 1
    variance = prior.variance
    if variance == math.inf:
        if not isinstance(source, Law):
            raise InvalidInput(f"{signal} has no variance, so the channel's fields are infinite.")
        variance = float(np.mean(y**2)) / (P * square)
    evidence = evidence_of(y, source)
    # Labels such as signs do not show the signal's size, so ŝ = 0 explains any that contradict.
    floor = least_size(signal, P) if isinstance(evidence, ChannelLabels) else 0
    model = _Model(
        matrix, square, sizes, np.flatnonzero(sizes != 1), prior, evidence, variance, floor
    )
    with np.errstate(all="ignore"):
        for damping in DAMPINGS:
            try:
                result = _attempt(model, damping, truth)
                if result.path[-1] < _SHARP * variance:
                    check_rank(matrix, squares, len(result.path))
                if damping:
                    _rehearse(model, signal, source, damping)
                return result
            except Astray as failure:
                cause = str(failure)
    exact = f" {source} takes every label as right: for noisy ones, use Sign(flip=...) or Probit."
    raise AccuracyError(
        f"Even with damping, AMP {cause}. Its estimate of the error cannot be trusted. X may be "
        "far from independent Gaussian entries, the signal or the noise may follow other laws, or "
        "the size may be too small so near a threshold. Check those, or use hd.fit."
        + exact
        * (source == Sign())
    )


def _source(noise: Any, channel: Any) -> Law | OutputChannel:
    if (noise is None) == (channel is None):
        raise InvalidInput(
            "Give one of noise= and channel=. For y = X s exactly, pass noise=hd.PointMass(0)."
        )
    if channel is None:
        if isinstance(noise, OutputChannel):
            raise InvalidInput(f"{noise} is a channel, not a law of noise. Pass it as channel=.")
        return as_law(noise, "noise")
    if not isinstance(channel, OutputChannel):
        raise InvalidInput(
            f"channel must be one such as hd.Logit() or hd.Output('|x|'), not {channel!r:.50}."
        )
    return channel


def _check_labels(source: Law | OutputChannel, y: Array) -> None:
    if isinstance(source, OutputChannel) and source.binary and (odd := y[abs(y) != 1]).size:
        raise InvalidInput(
            f"{source} gives the labels −1 and +1, but y has {odd[0]:g}. Recode the two classes: "
            "for 0 and 1, pass 2*y - 1."
        )
    if isinstance(source, Poisson) and (odd := y[(y < 0) | (y % 1 != 0)]).size:
        raise InvalidInput(f"{source} gives the counts 0, 1, 2 and so on, but y has {odd[0]:g}.")


def _attempt(model: _Model, damping: float, truth: Array | None) -> AmpFit:
    """Iterate until the estimate settles, and check it against the data."""
    coef = np.full(model.X.shape[1], model.prior.centre)
    path, misses = [model.prior.variance], [] if truth is None else [np.mean((coef - truth) ** 2)]
    lows, last_low = np.full(2, math.inf), 0
    with Progress() as progress:
        for count, state in enumerate(_iterates(model, damping)):
            error, change = state.variance.mean(), _mean_square(state.coef - coef)
            coef = state.coef
            path.append(error)
            misses += [] if truth is None else [np.mean((coef - truth) ** 2)]
            progress.advance()
            if _mean_square(coef) + error < model.least_size:
                raise Astray("shrank its estimate far below the size of the signal")
            if error <= model.least_error:
                if _fits_exactly(model, coef):
                    break
            elif count and change <= _SETTLED * error:
                _check_laws(model, state)
                break
            if count and (error < lows[0] or change < lows[1]):
                lows, last_low = np.minimum(lows, [error, change]), count
            if count == MAX_ITERATIONS or count - last_low > _PATIENCE:
                raise Astray(f"did not settle in {count} iterations")
    return AmpFit(
        coef=coef, variance=state.variance, path=path, true_path=misses or None, damping=damping
    )


def _iterates(model: _Model, damping: float) -> Iterator[_State]:
    """The iteration of the module's docstring, without end.

    Labels that do not tell s from −s leave the prior's mean where it is. A random nudge then
    starts a power iteration, in which A is too noisy to use for the field's precision.
    """
    X, prior, (N, P) = model.X, model.prior, model.X.shape
    coef, error = np.full(P, prior.centre), model.first_variance
    g, bend = labels = model.slopes(coef, error)
    if (impossible := np.flatnonzero(~np.isfinite(g + bend))).size:
        raise InvalidInput(
            f"The entry of y in row {impossible[0]} is impossible, or all but, under these laws."
        )
    if weak := np.mean(g**2) < _NUDGE**2 * np.mean(abs(bend)):
        coef = coef + math.sqrt(_NUDGE * error) * np.random.default_rng(0).normal(size=P)
        g, bend = labels = model.slopes(coef, error)
    anchor, A = coef, N * model.square * bend.mean()
    while True:
        spread = N * model.square * _mean_square(g)
        weak = weak and spread * prior.variance < _WEAK
        field, precision = g @ X + A * model.sizes * anchor, spread if weak else A
        if not (0 <= precision < math.inf and np.isfinite(field).all()):
            raise Astray("diverged")
        coef, variance = model.denoise(field, precision)
        yield _State(coef, variance, labels, field, precision)
        error = _mixed(variance @ model.sizes / P, error, damping)
        labels = model.slopes(coef, error, g)
        g, anchor = _mixed(labels[0], g, damping), _mixed(coef, anchor, damping)
        A = _mixed(model.square * labels[1].sum(), A, damping)


def _mean_square(vector: Array) -> np.float64:
    return np.float64(vector @ vector / len(vector))


def _mixed(new: Any, old: Any, damping: float) -> Any:
    return new + damping * (old - new) if damping else new


def _check_laws(model: _Model, state: _State) -> None:
    """Test the measurements against their law, and the coefficients against the signal's."""
    check_slopes("measurements", *state.labels)
    each = state.precision * model.sizes
    check_slopes("coefficients", state.field - each * state.coef, each - each**2 * state.variance)
    if state.precision * model.prior.variance > _WEAK and (usual := model.sizes == 1).any():
        check_shape(model.prior, state.field[usual] / state.precision, 1 / state.precision)


def _fits_exactly(model: _Model, coef: Array) -> bool:
    """Whether an estimate explains every measurement, if its error is near the least."""
    found, expected, allowed = spreads(*model.slopes(coef, _FAR * model.least_error))
    return found <= expected + allowed


def _rehearse(model: _Model, signal: Law, source: Law | OutputChannel, damping: float) -> None:
    """Run on the same X with known coefficients, and compare the error with AMP's estimate.

    A few correlated columns may escape the tests of X, and show in the need for damping.
    """
    rng, (N, P) = np.random.default_rng(0), model.X.shape
    s = signal.sample(P, rng)
    fields = model.X @ s
    y = fields + source.sample(N, rng) if isinstance(source, Law) else source.sample(fields, rng)
    try:
        result = _attempt(model._replace(evidence=evidence_of(y, source)), damping, None)
    except Astray:
        return  # a run that is refused shows no false estimate
    error = min(np.mean((result.coef - sign * s) ** 2) for sign in (1, -1))
    estimate = max(result.path[-1], _FAR**2 * model.least_error)
    if error > (_REHEARSAL_MISS + _REHEARSAL_CHANCE / math.sqrt(P)) * estimate:
        raise Astray(f"had {error / estimate:.3g} times its estimated error in a test on this X")

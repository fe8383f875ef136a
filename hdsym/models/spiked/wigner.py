"""The spiked Wigner model Y = √(snr/n) x xᵀ + W."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.errors import InvalidInput, NoClosedForm
from hdsym.laws.bound import BoundLaw
from hdsym.laws.catalogue import Gaussian, Rademacher
from hdsym.laws.entropy import by_formula, is_gaussian
from hdsym.laws.law import as_law
from hdsym.models.channel.gaussian import GaussianChannel
from hdsym.models.channel.scalar import power
from hdsym.models.spiked import statement
from hdsym.models.spiked.curve import SEARCHED, Jump, Spike, State, is_strong, potential
from hdsym.models.spiked.equations import SpikedPotential
from hdsym.numeric.answer import Digits, answer, route, sweep_shape, wants_formula
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import NON_NEGATIVE, POSITIVE, PROBABILITY, Frozen, Value, read, show
from hdsym.numeric.kernel import Kernel

_MEAN = sp.Dummy(real=True)
_VARIANCE, _SNR, _N, _INSIDE, _BETWEEN = (sp.Dummy(positive=True) for _ in range(5))
_EDGE = (_INSIDE + _BETWEEN) / 2
_BLOCK_SNR = Kernel(
    [_N, _INSIDE, _BETWEEN], [_N * (_INSIDE - _BETWEEN) ** 2 / (4 * _EDGE * (1 - _EDGE))]
)


class SpikeSolution(NamedTuple):
    """How well the posterior mean estimates the spike x of a `SpikedWigner`.

    Attributes
    ----------
    overlap : number, array or expression
        The mean product of an entry of x and its estimate.
    matrix_mmse : number, array or expression
        The least mean squared error of an entry of x xᵀ.
    method : {"formula", "quadrature"}
        How the averages were done.

    Examples
    --------
    >>> best = hd.SpikedWigner(hd.Gaussian()).solve(snr=2)
    >>> round(best.overlap, 10), round(best.matrix_mmse, 10)
    (0.5, 0.75)
    """

    overlap: Any
    matrix_mmse: Any
    method: str


class SpikeFixedPoint(NamedTuple):
    """A stationary point of the potential of a `SpikedWigner`.

    Attributes
    ----------
    overlap, matrix_mmse : number
        As in `SpikeSolution`.
    stable : bool
        Whether it is a local maximum.

    Examples
    --------
    >>> hd.SpikedWigner(hd.Gaussian()).fixed_points(snr=2)[0]
    SpikeFixedPoint(overlap=0.0, matrix_mmse=1.0, stable=False)
    """

    overlap: Any
    matrix_mmse: Any
    stable: bool


class SpikeFixedPoints(Frozen):
    """All stationary points of the potential: a sequence of `SpikeFixedPoint`, by rising overlap.

    Attributes
    ----------
    amp : SpikeFixedPoint
        The first that is stable, where approximate message passing stops.
    bayes : SpikeFixedPoint
        That of the highest potential, which the posterior mean has.

    Examples
    --------
    >>> points = hd.SpikedWigner(hd.Gaussian()).fixed_points(snr=2)
    >>> len(points), points.amp == points.bayes
    (2, True)
    """

    def __init__(self, points: tuple, amp: SpikeFixedPoint, bayes: SpikeFixedPoint) -> None:
        vars(self).update(_given={"points": points, "amp": amp, "bayes": bayes})

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Any) -> Any:
        return self.points[index]


class SpikeThresholds(Frozen):
    """The values of `snr` at which a spike becomes visible.

    The best overlap may jump, from a lower branch of stationary points to an upper one. Three
    fields describe its first jump. Without a jump they are None, or nan in an array.

    Attributes
    ----------
    spectral : number, array or expression
        The top eigenvalue of the observed matrix separates from the others.
    dynamic : number or array
        The upper branch appears.
    information : number or array
        It becomes the maximiser of the potential.
    algorithmic : number or array
        The lower branch ends, so that approximate message passing reaches the upper.
    searched : str
        How a jump was looked for.

    Examples
    --------
    >>> found = hd.SpikedWigner(hd.Gaussian()).thresholds()
    >>> found.spectral, found.information
    (1.0, None)
    """

    searched = SEARCHED

    def __init__(self, **thresholds: Any) -> None:
        vars(self).update(_given=thresholds)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={show(value)}" for name, value in self._given.items())
        return f"SpikeThresholds({fields})\n  searched: {self.searched}"

    def __getattr__(self, name: str) -> Any:
        if name in Jump._fields and name not in self._given:
            raise NoClosedForm(
                f"hdsym knows no closed form for the {name} threshold. Ask for floats or digits."
            )
        return super().__getattr__(name)


class SpikedWigner(Frozen):
    """A matrix of rank one in Gaussian noise, Y = √(snr/n) x xᵀ + W, for large n.

    The task is to estimate the vector x, the spike. W is symmetric, with standard Gaussian entries
    off the diagonal.

    Parameters
    ----------
    law : Law
        That of each of the n entries of x. It may be skewed, or have a mean.

    Raises
    ------
    InvalidInput
        If the law has no finite second moment.

    Examples
    --------
    >>> hd.SpikedWigner(hd.Gaussian()).solve(snr="t").overlap
    Max(0, 1 - 1/t)
    """

    def __init__(self, law: Any) -> None:
        law = as_law(law, "law")
        vars(self).update(_given={"law": law}, _free=law._free)
        if not law._free:
            answer(lambda ar: ([], power(law.bind(ar), "The spiked model")[:0]), (), count=0)

    @classmethod
    def from_block_model(
        cls, n: Value, p_in: Value, p_out: Value, *, digits: Digits = None
    ) -> tuple["SpikedWigner", Any]:
        """The model for a random graph with two equal communities, if its mean degree is large.

        Parameters
        ----------
        n : number, array or expression
            The number of nodes.
        p_in, p_out : number, array or expression
            The chance of an edge inside a community, and between the two.
        digits : int, optional
            Right digits to give. By default floats, right to 1e-11.

        Returns
        -------
        model : SpikedWigner
        snr : number, array or expression

        Raises
        ------
        InvalidInput
            If both chances are 0, or both are 1.

        Examples
        --------
        >>> model, snr = hd.SpikedWigner.from_block_model(1000, 0.22, 0.18)
        >>> round(snr, 10)
        2.5
        """
        free: list = []
        n = read(n, "n", POSITIVE, free)
        edges = read(p_in, "p_in", PROBABILITY, free), read(p_out, "p_out", PROBABILITY, free)
        if any(np.any((edges[0] == end) & (edges[1] == end)) for end in (0, 1)):
            raise InvalidInput("p_in and p_out are both 0 or both 1, so the graph is not random.")

        def attempt(ar: Arithmetic) -> tuple:
            return ar.evaluate(_BLOCK_SNR, *map(ar.number, (n, *edges)))

        return cls(Rademacher()), answer(attempt, free, digits)[0]

    def potential(
        self,
        m: Value,
        snr: Value,
        *,
        digits: Digits = None,
        method: str | None = None,
        errors: str = "raise",
    ) -> Any:
        """The function of m whose maximiser is the best overlap: F(snr·m) − snr·m²/4.

        F is `GaussianChannel.free_energy` for the law of the spike.

        Parameters
        ----------
        m, snr : number, array or expression
            Not negative.
        digits, method, errors
            As in `evaluate`.

        Returns
        -------
        number, array or expression

        Examples
        --------
        >>> round(hd.SpikedWigner(hd.Gaussian()).potential(0.5, snr=2), 6)
        0.028426
        """
        free, method = list(self._free), route(method)
        m, snr = read(m, "m", NON_NEGATIVE, free), read(snr, "snr", NON_NEGATIVE, free)

        def attempt(ar: Arithmetic) -> tuple:
            value, error = potential(self.law, ar, ar.number(m), ar.number(snr), method)
            return [value], [error]

        return answer(attempt, free, digits, errors, method=method)[0]

    def equations(self) -> SpikedPotential:
        """The potential and its equation in the overlap `m`, with `snr` as a parameter.

        Returns
        -------
        SpikedPotential
            A `Potential`, to print, export, iterate or follow. Its `solve` and `solutions` use
            this model's curve of fixed points. Its `follow` and `iterate` need a mixture of atoms
            and Gaussians, and raise `NoClosedForm` for other laws, such as `Uniform`.

        Raises
        ------
        InvalidInput
            If the law holds an array.

        Examples
        --------
        >>> equations = hd.SpikedWigner(hd.Rademacher()).equations()
        >>> equations.iterate({"snr": 3}, {"m": 0.1}, 2).m.round(4)
        array([0.1   , 0.2368, 0.446 ])
        """
        return SpikedPotential(self.law)

    def _spikes(
        self, method: str | None = None, snr: Value | None = None
    ) -> Callable[[Arithmetic], Spike]:
        """The curve at each point of a call. For a law of plain numbers it is traced only once.

        If it is only for some `snr`, a part of it may do.
        """
        shared = vars(self).setdefault("_traced", {})

        def spike(ar: Arithmetic) -> Spike:
            ar.single()
            store = ar.memo if self._free else shared
            if (Spike, method, False) in store:
                return store[Spike, method, False]
            strong = snr is not None and is_strong(
                self.law.bind(ar.at(None)), ar.kit.array.number(ar.pick(snr))
            )
            if (Spike, method, strong) not in store:
                store[Spike, method, strong] = Spike(self.law, ar, method, strong)
            return store[Spike, method, strong]

        return spike

    def solve(
        self, snr: Value, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> SpikeSolution:
        """How well the spike can be estimated, at any cost.

        Parameters
        ----------
        snr : number, array or expression
        digits, method, errors
            As in `evaluate`.

        Returns
        -------
        SpikeSolution

        Raises
        ------
        NoClosedForm
            If there are symbols, and the law is not Gaussian.

        Examples
        --------
        >>> hd.SpikedWigner(hd.Gaussian()).solve(snr=[0.5, 2, 4]).overlap
        array([0.  , 0.5 , 0.75])
        """
        free, method = list(self._free), route(method)
        snr = read(snr, "snr", NON_NEGATIVE, free)
        spikes, routes = self._spikes(method, snr), set()

        def attempt(ar: Arithmetic) -> tuple:
            own = ar.at(None) if ar.sweep and not self._free else ar
            own.single()
            law = self.law.bind(own)
            routes.add(by_formula(law, method, "overlap"))
            if ar.sweep:
                if (spike := spikes(own)).constant:
                    ar.single()
                return _fields([spike.lone_states(own, ar.number(snr))])
            if ar.symbolic:
                m, square = _gaussian_overlap(law, ar.number(snr)), power(law, "")[0]
                return [m, square**2 - m**2], [0, 0]
            return _fields([spikes(ar).fixed_points(ar, snr, stable_only=True)[1]])

        values = answer(attempt, free, digits, errors, 2, method=method)
        return SpikeSolution(values[0], values[1], "formula" if all(routes) else "quadrature")

    def fixed_points(self, snr: Value, *, digits: Digits = None) -> Any:
        """Every stationary point of the potential, and the one at which message passing stops.

        Parameters
        ----------
        snr : number or array
        digits : int, optional
            Right digits to give. By default floats, right to 1e-11.

        Returns
        -------
        SpikeFixedPoints
            A sweep gives an array of them.

        Raises
        ------
        NoClosedForm
            If there are symbols.

        Examples
        --------
        >>> points = hd.SpikedWigner(hd.Gaussian()).fixed_points(snr=2)
        >>> [(round(point.overlap, 6), point.stable) for point in points]
        [(0.0, False), (0.5, True)]
        """
        free = list(self._free)
        snr = read(snr, "snr", NON_NEGATIVE, free)
        spikes = self._spikes(snr=snr)
        if wants_formula(free, digits):
            raise NoClosedForm(
                "The number of fixed points depends on the parameters. Give numbers, "
                "or use solve for the overlap of a Gaussian spike as a formula."
            )
        shape = sweep_shape(free)
        results = np.empty(shape, object)
        for index in np.ndindex(shape):
            results[index] = _fixed_points(spikes, snr, digits, (shape, index))
        return results[()]

    def thresholds(self, *, digits: Digits = None, errors: str = "raise") -> SpikeThresholds:
        """The `snr` at which eigenvalues, the posterior and message passing see the spike.

        Parameters
        ----------
        digits, errors
            As in `evaluate`.

        Returns
        -------
        SpikeThresholds

        Raises
        ------
        AccuracyError
            If the overlap has a jump that is too small to trace.

        Examples
        --------
        >>> hd.SpikedWigner(hd.Gaussian(variance=2)).thresholds().spectral
        0.25
        """
        spikes, jumps = self._spikes(), []

        def attempt(ar: Arithmetic) -> tuple:
            ar.single()
            square, error = power(self.law.bind(ar), "The spiked model")
            if square == 0:
                return [math.inf, 0, 0, 0], [0] * 4
            if ar.symbolic:  # a Gaussian's equation has one positive root, so it has no fold
                jumps.append(not is_gaussian(self.law.bind(ar)))
                return [square**-2, 0, 0, 0], [0] * 4
            values, bounds = [square**-2], [(2 * error / square + 4 * ar.kit.eps) / square**2]
            _, v, slip = spikes(ar).moments(ar)
            for level, error in spikes(ar).jump(ar) or [(None, 0)] * 3:
                values.append(0 if level is None else ar.kit.exp(level) / v**2)
                bounds.append(values[-1] and values[-1] * (error + 2 * slip / v + 8 * ar.kit.eps))
            return values, bounds

        spectral, *others = answer(attempt, self._free, digits, errors, 4)
        found = {} if any(jumps) else dict(zip(Jump._fields, map(_marked, others), strict=True))
        return SpikeThresholds(spectral=spectral, **found)

    def simulate(
        self,
        snr: Value,
        *,
        size: int = 1000,
        trials: int = 10,
        seed: int = 0,
        iterations: int = 30,
        hint: float = 0.05,
        executor: Executor | None = None,
    ) -> Any:
        """Run the top eigenvector and approximate message passing (AMP) on finite matrices.

        Parameters
        ----------
        snr : number or array
        size : int, default 1000
            The number of rows, at most 20,000.
        trials : int, default 10
            How many matrices are drawn.
        seed : int, default 0
        iterations : int, default 30
            The steps of AMP.
        hint : float, default 0.05
            AMP starts from one look at x, through a Gaussian channel of snr = hint/⟨x²⟩.
        executor : concurrent.futures.Executor, optional
            Where the trials run.

        Returns
        -------
        SpikeSimulation
            Each measured quantity, beside its prediction.

        Examples
        --------
        >>> runs = hd.SpikedWigner(hd.Gaussian()).simulate(snr=4, size=50, trials=2, iterations=2)
        >>> float(runs.eigenvalue.theory)
        2.5
        """
        from hdsym.experiments.spiked import simulate

        return simulate(self.law, snr, size, trials, seed, iterations, hint, executor)


def _marked(value: Any) -> Any:
    """A threshold, with None or nan for the 0 that stands for no jump."""
    if isinstance(value, np.ndarray):
        return np.where(np.vectorize(bool, [bool])(value), value, math.nan)
    return value or None


def _fields(states: list[State]) -> tuple[list, list]:
    """Each overlap and matrix MMSE. As mmse·(mmse + 2m), (E x²)² − m² does not cancel."""
    values, errors = [], []
    for (m, error), (mmse, slip), _, _ in states:
        values += [m, mmse * (mmse + 2 * m)]
        errors += [error, 2 * (slip * (mmse + m) + error * mmse)]
    return values, errors


def _fixed_points(spikes: Callable, snr: Value, digits: Digits, where: tuple) -> SpikeFixedPoints:
    found: list = []

    def attempt(outer: Arithmetic) -> tuple:
        if outer.symbolic:
            raise NoClosedForm
        ar = Arithmetic(outer.kit, outer.goal, outer.tolerance, where, outer.memo, outer.progress)
        found[:] = spikes(ar).fixed_points(ar, snr, stable_only=False)
        return _fields(found[0])

    values = answer(attempt, (), digits)
    states, best = found
    points = tuple(
        SpikeFixedPoint(values[2 * i], values[2 * i + 1], state.stable)
        for i, state in enumerate(states)
    )
    return SpikeFixedPoints(points, next(p for p in points if p.stable), points[states.index(best)])


@cache
def _gaussian_roots(centred: bool) -> list[sp.Expr]:
    """The solutions of m = 2 F′(snr·m) for a Gaussian spike."""
    m, t = sp.Dummy(), sp.Dummy(positive=True)
    channel = GaussianChannel(Gaussian(mean=0 if centred else _MEAN, variance=_VARIANCE))
    update = statement.update(2 * channel.free_energy(t).diff(t)).xreplace({t: _SNR * m})
    return list(sp.roots(sp.numer(sp.together(m - update)), m))


def _gaussian_overlap(law: BoundLaw, snr: sp.Expr) -> sp.Expr:
    """The update is concave, so the larger root is the stable one."""
    c = law.components[0]
    if snr == 0 or c.blur == 0:
        return c.location**2
    roots = _gaussian_roots(c.location == 0)
    if c.location == 0:
        larger = sp.Max(*map(sp.expand, roots))
    else:
        larger = max(roots, key=lambda root: root.xreplace(dict.fromkeys(root.free_symbols, 1)))
    return larger.xreplace({_MEAN: c.location, _VARIANCE: c.blur, _SNR: snr})

"""The averages of `sides.py` in closed form, for a piecewise linear proximal map."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np
import sympy as sp

from hdsym.averages.derivative import derivative
from hdsym.convex.maps import STEP, Maps, Segment
from hdsym.errors import NoClosedForm
from hdsym.laws.density import LOCATION, SCALE, SIGMA, Density
from hdsym.laws.expectation import BLUR, GAUSSIAN, centred_pieces
from hdsym.laws.information import Q
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import Kit
from hdsym.symbolic import calculus
from hdsym.symbolic.nodes import Mass, Where, factored
from hdsym.symbolic.pieces import Oracle
from hdsym.symbolic.special import Phi, phi, x

Names = tuple[str, ...]
_LOW, _HIGH, _C, _B = sp.symbols("low high c d", real=True)
_OWN = sp.symbols("w:64", real=True)  # a density's parameters, apart from a function's


@lru_cache(maxsize=256)
def _over_interval(
    density: Density | None, lower: sp.Expr, upper: sp.Expr
) -> tuple[sp.Expr, ...] | None:
    """Over one interval of y: the mass, ⟨(c y − d)²⟩, ⟨(√q z − (c y − d))²⟩ and ⟨c y − d⟩."""
    pieces = centred_pieces(density, True)
    if pieces is None:
        return None
    oracle = Oracle(density.oracle.witness | {SCALE: 1, SIGMA: 1} if density else {})
    try:
        mass, square = (
            calculus.collect(calculus.integrate(g * pieces[0].expr, x, lower, upper, oracle))
            for g in (1, (_C * x - _B) ** 2)
        )
    except NoClosedForm:
        return None

    def by_powers_of_q(coefficient: sp.Expr) -> sp.Expr:  # a sum of squares, which does not cancel
        expanded = (
            sp.expand(coefficient).subs(SIGMA**2, Q + BLUR)
            if coefficient.is_polynomial(SIGMA)
            else coefficient
        )
        return sp.collect(sp.expand(expanded), Q, factored)

    # Stein's lemma gives the cross term ⟨√q z R⟩ = q⟨R′⟩.
    error = calculus.collect(square + Q * (1 - 2 * _C) * mass, by_powers_of_q)
    line = calculus.collect(square, lambda coefficient: -coefficient.diff(_B) / 2)
    return tuple(e.xreplace({SIGMA: sp.sqrt(Q + BLUR)}) for e in (mass, square, error, line))


@lru_cache(maxsize=256)
def _at_edge(density: Density | None) -> tuple[sp.Expr, ...]:
    """The density of y and its slope at `_HIGH`, in the same functions as `_over_interval`."""
    if density is None:
        forms = GAUSSIAN, GAUSSIAN.diff(x)
    else:
        forms = cast(Kernel, density.smoothed_slopes).outputs[:2]
    return tuple(
        _with_arguments(e.xreplace({x: _HIGH}), factored).xreplace({SIGMA: sp.sqrt(Q + BLUR)})
        for e in forms
    )


def _with_arguments(expr: sp.Expr, tidy: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """The expression with `tidy` applied to the arguments of each Φ and φ."""
    nodes = expr.atoms(Mass, Phi, phi)
    return expr.xreplace({node: node.func(*map(tidy, node.args)) for node in nodes})


def _sign_outside(product: sp.Expr) -> sp.Expr:
    """A product with a − b and b − a written alike, so that mirror images share their terms."""
    factors = sp.Mul.make_args(product)
    flipped = [f for f in factors if f.is_Add and f.could_extract_minus_sign()]
    return sp.Mul((-1) ** len(flipped), *(-f if f in flipped else f for f in factors))


class _Inside(NamedTuple):
    """Averages over the y of one segment: of 1, R², (P − u)², P² and P."""

    mass: sp.Expr
    rest: sp.Expr
    error: sp.Expr
    power: sp.Expr
    estimate: sp.Expr


def _of_segment(name: str, segment: Segment, inside: _Inside) -> Sequence[sp.Expr]:
    """A segment's share of an average, of its q ∂/∂q and of its λ ∂/∂λ.

    Smoothing is the heat equation, so ∂⟨g⟩/∂q = ⟨g″⟩/2. And λ ∂R/∂λ = R P′.
    """
    (*_, kept, lost, shift), (mass, rest, error, power, estimate) = segment, inside
    if name in ("kept", "lost"):
        share, sign = (kept, -1) if name == "kept" else (lost, 1)
        return share * mass, sp.S.Zero, sign * kept * lost * mass
    if name == "rest":
        return rest, Q * lost**2 * mass, 2 * kept * rest
    if name == "error":  # by Stein's lemma, ⟨R²⟩ + q (1 − 2⟨R′⟩)
        return error, Q * kept**2 * mass, 2 * kept * rest - 2 * Q * kept * lost * mass
    return power, Q * kept**2 * mass, 2 * (shift * estimate - lost * power) if kept else sp.S.Zero


def _of_edge(name: str, p: sp.Expr, r: sp.Expr, height: sp.Expr, slope: sp.Expr) -> tuple:
    """What a unit jump of R′ adds to the same three, given P, R, and the density of y there."""
    by_q, by_step = {
        "kept": (Q * slope / 2, r * height),
        "lost": (-Q * slope / 2, -r * height),
        "rest": (Q * r * height, 0),
        "error": (Q * r * height + Q * Q * slope, 2 * Q * r * height),
        "power": (-Q * p * height, 0),
    }[name]
    return 0, by_q, by_step


def _own(density: Density | None) -> dict[sp.Symbol, sp.Symbol]:
    return dict(zip(density.parameters, _OWN, strict=False)) if density else {}


@lru_cache(maxsize=1024)
def _inside(segment: Segment, density: Density | None, location: sp.Expr) -> _Inside:
    lower, upper, kept, lost, shift = segment
    generic = _over_interval(
        density, lower if lower.is_infinite else _LOW, upper if upper.is_infinite else _HIGH
    )
    mass, square, error, line = cast(tuple, generic)
    ends = _own(density) | {_LOW: lower - location, _HIGH: upper - location}
    rest = ends | {_C: lost, _C - 1: -kept, _B: shift - lost * location}
    estimate = ends | {_C: kept, _B: -shift - kept * location}
    pairs = (mass, ends), (square, rest), (error, rest), (square, estimate), (line, estimate)
    return _Inside(*(_with_arguments(e.xreplace(table), _sign_outside) for e, table in pairs))


@lru_cache(maxsize=1024)
def _averaged(
    layout: Maps, density: Density | None, location: sp.Expr, name: str
) -> tuple[sp.Expr, ...]:
    """One average over one component, with its derivatives by log q and log λ."""
    terms = [_of_segment(name, s, _inside(s, density, location)) for s in layout.segments]
    for left, right in pairwise(layout.segments):
        place = _own(density) | {_HIGH: left.upper - location}
        at = (_with_arguments(e.xreplace(place), _sign_outside) for e in _at_edge(density))
        p, jump = factored(left.kept * left.upper + left.shift), factored(left.kept - right.kept)
        terms.append([jump * share for share in _of_edge(name, p, factored(left.upper - p), *at)])
    return tuple(calculus.collect(sp.Add(*row), lambda c: c) for row in zip(*terms, strict=True))


def _rows(layout: Maps, density: Density | None, centred: bool, names: Names) -> list[sp.Expr]:
    """The named averages, then their derivatives by log q, and then those by log λ."""
    each = (_averaged(layout, density, sp.S.Zero if centred else LOCATION, name) for name in names)
    return [e for order in zip(*each, strict=True) for e in order]


@lru_cache(maxsize=1024)
def over_component(layout: Maps, density: Density | None, centred: bool, names: Names) -> Kernel:
    """The `_rows` of one component, as a kernel whose last arguments are q and λ."""
    rows = _rows(layout, density, centred, names)
    arguments = [LOCATION, SCALE, BLUR, *_own(density).values(), *layout.parameters, Q, STEP]
    return Kernel(arguments, rows[: len(names)], extras=rows[len(names) :])


class Separated(NamedTuple):
    """The `_rows` of an atom at u, as sums of a weight × a function of u × a power of u.

    Both kernels take the blur, the function's parameters, q and λ, and `functions` takes u before
    those. The first function is 1. `places` has the place of each weight in a flat table [row,
    function, power], and the first `checked` weights are those of the averages themselves.
    """

    functions: Kernel
    weights: Kernel
    places: np.ndarray
    checked: int


@lru_cache(maxsize=1024)
def separated(layout: Maps, names: Names) -> Separated:
    """For an integral over u, in which only the few functions need be taken at each node."""
    functions = {sp.S.One: 0}
    weights: dict[tuple[int, int, int], sp.Expr] = {}
    for row, expr in enumerate(_rows(layout, None, False, names)):
        for function, polynomial in calculus.coefficients(expr).items():
            index = functions.setdefault(function, len(functions))
            for power, weight in enumerate(_by_powers(polynomial)):
                weights |= {(row, index, power): weight} if weight != 0 else {}
    arguments, checked = (
        [BLUR, *layout.parameters, Q, STEP],
        sum(p[0] < len(names) for p in weights),
    )
    flat = list(weights.values())
    return Separated(
        Kernel([LOCATION, *arguments], [f.replace(Mass, _by_smaller_tail) for f in functions]),
        Kernel(arguments, flat[:checked], extras=flat[checked:]),
        np.array([(row * len(functions) + f) * 3 + power for row, f, power in weights], int),
        checked,
    )


def _by_powers(quadratic: sp.Expr) -> Iterator[sp.Expr]:
    """The coefficients of 1, u and u², with nothing else expanded."""
    for power in range(3):
        yield quadratic.xreplace({LOCATION: sp.S.Zero}) / math.factorial(power)
        quadratic = derivative(quadratic, LOCATION)


def _by_smaller_tail(lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
    """Unlike `Mass`, it spends no care on a narrow interval about 0: few nodes are inside one."""
    return Where(lower + upper, Phi(upper) - Phi(lower), Phi(-lower) - Phi(-upper))


@lru_cache(maxsize=4096)
def compiled(shape: tuple, kit: Kit, bounds: bool, by: tuple = ()) -> Callable:
    """`over_component(*shape)` in a kit's numbers.

    `by` adds the derivatives by the logarithms of these parameters of the convex function.
    """
    kernel = over_component(*shape)
    first = len(kernel.arguments) - 2 - len(shape[0].parameters)
    return kernel.on(kit, tuple(first + i for i in by), bounds)


@lru_cache(maxsize=256)
def has_formulas(density: Density) -> bool:
    """Whether the averages over this density have a closed form."""
    return _over_interval(density, -sp.oo, _HIGH) is not None

"""A proof that (17)-(18) have exactly one solution in a box, by Krawczyk's test in ball arithmetic.

For a box X with centre m, the equations F, their Jacobian J and any matrix Y, every zero of F in X
lies in K = m − Y F(m) + (1 − Y J(X))(X − m). If K lies inside X, there is exactly one.
"""

import math
from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from types import MappingProxyType
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, arb_mat

from hdsym.errors import AccuracyError, InvalidInput, NoClosedForm, NoSolution
from hdsym.laws.expectation import expectation
from hdsym.numeric.answer import MAX_DIGITS
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.balls import Ball, balls
from hdsym.numeric.inputs import POSITIVE, Frozen, exact, read, whole
from hdsym.numeric.kits import FLOATS
from hdsym.symbolic.precision import precision
from hdsym.symbolic.special import x
from hdsym.theory.averages import Side
from hdsym.theory.mean_field import FIELDS, Setting

UNKNOWNS = "q_d", "lambda_sigma"
_FLOAT_DIGITS = 11
_GUARDS = (0, 20), (10, 50), (40, 150), (150, 500), (500, 1500)  # digits, for the box and the work
_NO_FORMULA = (
    "A certificate needs the equations in closed form: piecewise quadratic functions, under "
    "Gaussian, Laplace, uniform, discrete or empirical laws and their mixtures. "
    "Here, compare solve(digits=...) at two precisions instead."
)


class Certificate(Frozen):
    """`enclosures[name]` holds a field of the only solution whose q_d and λ_σ lie in `box`."""

    enclosures: Mapping[str, tuple]
    box: Mapping[str, tuple]

    def __init__(self, enclosures: Mapping, box: Mapping, digits: int) -> None:
        tables = {"enclosures": dict(enclosures), "box": dict(box)}
        vars(self).update({name: MappingProxyType(table) for name, table in tables.items()})
        vars(self).update(_given=tables | {"digits": digits})

    def __repr__(self) -> str:
        rows = (f"  {name:<12} in [{a}, {b}]" for name, (a, b) in self.enclosures.items())
        return "\n".join(["Proved: one solution, alone in its box, has", *rows])


def certify(solution: Any, digits: int | None, box: Any) -> Certificate:
    """`Solution.certify`."""
    setting = _setting(solution)
    own = int(solution.digits) if isinstance(solution.digits, int | np.integer) else _FLOAT_DIGITS
    digits = own if digits is None else whole(digits, "digits", 1, MAX_DIGITS)
    box = None if box is None else _read_box(box)
    start = [solution.q_d, solution.lambda_sigma]
    start = [exact(v if isinstance(v, float | sp.Float) else v.evalf(30)) for v in start]
    for narrower, finer in _GUARDS:
        sharp = max(digits, _FLOAT_DIGITS) + narrower
        bits = math.ceil((sharp + finer) * math.log2(10))
        with precision(bits):
            proof = _Proof(setting, bits)
            found = proof.around(start, sharp)
            if found is None:
                continue
            proved, tight = found
            fields = proof.fields(*tight)
            if not all(_is_sharp(f, digits, narrower) for f in fields):
                continue
            if box:
                proof.test(box, tight)
            ends = {
                n: _decimals(b, sharp + 4, False) for n, b in zip(UNKNOWNS, proved, strict=True)
            }
            enclosures = {n: _decimals(f, digits, True) for n, f in zip(FIELDS, fields)}  # noqa: B905
            return Certificate(enclosures, box or ends, digits)
    raise AccuracyError(
        "Krawczyk's test did not close: the equations are singular at this solution, or nearly so. "
        "Try parameters further from a limit."
    )


def _setting(solution: Any) -> Setting:
    if getattr(solution, "loss", None) is None:
        raise NoClosedForm(_NO_FORMULA)
    setting, free = solution.problem.setting(solution.loss, solution.penalty)
    if free:
        raise InvalidInput(
            "A certificate is for one point. Solve with plain numbers, not arrays or symbols."
        )
    if solution.q_s != solution.q_s or solution.q_s is sp.nan:
        raise NoSolution("This solution is nan, so there is nothing to certify.")
    if not solution.q_s > 0:
        raise NoClosedForm(
            "Exact recovery lies on the edge of the equations' domain, where no box can surround "
            "it. Add a little noise to certify a solution near it."
        )
    if not all(f._form for f in (setting.loss, setting.penalty) if f):
        raise NoClosedForm(_NO_FORMULA)
    return setting


def _read_box(box: Any) -> dict[str, tuple]:
    try:
        ends = {n: tuple(exact(read(end, n, POSITIVE, [])) for end in box[n]) for n in UNKNOWNS}
        if len(box) == len(UNKNOWNS) and all(a < b for a, b in ends.values()):
            return ends
    except (KeyError, TypeError, IndexError, ValueError):
        pass
    raise InvalidInput(
        "box must be {'q_d': (lower, upper), 'lambda_sigma': (lower, upper)}, "
        "with 0 < lower < upper."
    )


class _Proof:
    """The equations in balls, from the kernels that every other route compiles."""

    def __init__(self, setting: Setting, bits: int) -> None:
        ar = Arithmetic(balls(bits), 0, 0)
        self.ar, self.setting, self.alpha = ar, setting, ar.number(setting.alpha)
        pairs = (setting.noise, setting.loss), (setting.signal, setting.penalty)
        try:  # floats tell quickly whether there are formulas
            for each in Arithmetic(FLOATS), ar:
                self.noise, self.signal = (
                    f and Side(law.bind(each), f.bind(each), "formula") for law, f in pairs
                )
        except NoClosedForm:
            raise NoClosedForm(_NO_FORMULA) from None
        self._noise = self.noise.at(("rest", "lost"))
        self._signal = self.signal.at(("error", "kept")) if self.signal else _unpenalised

    def linearised(self, point: list) -> tuple[Any, Any]:
        """F and J at balls of q_d and λ_σ. Each average comes with q ∂/∂q and λ ∂/∂λ of it."""
        (q, step), alpha = map(Ball, point), self.alpha
        q_s, a, e_q, a_q, e_l, a_l = self._signal(q, step)
        r, b, r_q, b_q, r_l, b_l = self._noise(q_s, step * a)
        pull = alpha * b * b * q
        columns = []
        for by, own, d_e, d_rho, d_a in (q, pull, e_q, a_q, a_q), (step, 0, e_l, a + a_l, a_l):
            d_r, d_b = (u * d_e / q_s + v * d_rho / a for u, v in ((r_q, r_l), (b_q, b_l)))
            columns.append([(d_r - 2 * alpha * b * d_b * q - own) / by, (d_a - alpha * d_b) / by])
        residuals = r - pull, a - alpha * b  # (17) and (18)
        jacobian = arb_mat([[entry.arb for entry in column] for column in columns]).transpose()
        return arb_mat([[f.arb] for f in residuals]), jacobian

    def krawczyk(self, box: list, centre: list, residuals: Any, inverse: Any) -> list:
        spread = arb_mat([[ball - middle] for ball, middle in zip(box, centre, strict=True)])
        shrink = arb_mat([[1, 0], [0, 1]]) - inverse * self.linearised(box)[1]
        moves = (shrink * spread - inverse * residuals).entries()
        return [middle + move for middle, move in zip(centre, moves, strict=True)]

    def around(self, start: list, digits: int) -> tuple[list, list] | None:
        """A box about the solution near `start`, and balls that hold that solution; or None."""
        radius, centre = arb(10) ** (2 - digits), [self.ar.number(v).arb.mid() for v in start]
        for _ in range(16):  # Newton's method, which needs no rigour
            residuals, jacobian = self.linearised(centre)
            inverse = _inverse(jacobian)
            moves = (inverse * residuals).entries()
            if not all(abs(move) < at for move, at in zip(moves, centre, strict=True)):
                return None
            if all(
                abs(move.mid()) < radius * at / 4 for move, at in zip(moves, centre, strict=True)
            ):
                break
            centre = [(at - move).mid() for move, at in zip(moves, centre, strict=True)]
        box = [at + arb(0, 1) * radius * at for at in centre]
        tight = self.krawczyk(box, centre, residuals, inverse)
        return (box, tight) if _inside(tight, box) else None

    def test(self, ends: dict, solution: list) -> None:
        """Refuse a user's box unless it holds this solution and no other."""
        lower, upper = ([self.ar.number(ends[n][i]).arb for n in UNKNOWNS] for i in (0, 1))
        box = [a.union(b) for a, b in zip(lower, upper, strict=True)]
        centre = [ball.mid() for ball in box]
        residuals, jacobian = self.linearised(centre)
        image = self.krawczyk(box, centre, residuals, _inverse(jacobian))
        if any(at < a or at > b for a, at, b in zip(lower, image, upper, strict=True)):
            raise NoSolution("No solution lies in this box. Leave out box to get one that has it.")
        triples = list(zip(lower, solution, upper, strict=True))
        if any(at < a or at > b for a, at, b in triples):
            raise NoSolution("The solution lies outside this box. Leave out box to get one.")
        if not (_inside(image, box) and all(a < at < b for a, at, b in triples)):
            raise AccuracyError(
                "Krawczyk's test does not close on this box. Make it narrower, with the solution "
                "well inside, or leave it out."
            )

    def fields(self, q: Any, step: Any) -> list:
        """Every field, over balls of q_d and λ_σ."""
        q, step = Ball(q), Ball(step)
        q_s, kept = self._signal(q, step)[:2]
        q_eps, power = self.noise.at(("rest", "lost", "error", "power"))(q_s, step * kept)[2:4]
        noise, *signal = (
            expectation(law.bind(self.ar), x**2, method="formula")[0]
            for law in (self.setting.noise, self.setting.signal)
            if law
        )
        fields = [q_s, q, step * kept, step, q_eps, power, q_s + noise]
        fields += [math.inf if square == 0 else q_s / square for square in signal]
        return [self.ar.number(field).arb for field in fields]


def _unpenalised(q: Any, step: Any) -> tuple:
    return q, 1, q, 0, 0, 0


def _inverse(matrix: Any) -> Any:
    """Roughly the inverse, in exact numbers. It is nan for a singular matrix."""
    a, b, c, d = matrix.mid().entries()
    return type(matrix)([[(e / (a * d - b * c)).mid() for e in row] for row in ((d, -b), (-c, a))])


def _inside(inner: list, outer: list) -> bool:
    return all(b > 0 and b.contains_interior(a) for a, b in zip(inner, outer, strict=True))


def _is_sharp(ball: Any, digits: int, tried: int) -> bool:
    """Whether a ball has the digits. One that holds 0 after many more is as good as it gets."""
    if ball.is_exact():
        return not ball.is_nan()
    sharp = ball.rel_accuracy_bits() > (digits + 1) * math.log2(10)
    return ball.is_finite() and (sharp or (tried == _GUARDS[-1][0] and ball.contains(0)))


def _decimals(ball: Any, digits: int, outward: bool) -> tuple[sp.Expr, sp.Expr]:
    """The ends of a ball in decimal, rounded outward or inward.

    They first move by half a unit of the last digit, at its least. That covers the binary form
    of a sympy.Float, and keeps an answer with these digits inside its enclosure.
    """
    if ball.is_zero() or not ball.is_finite():
        return (sp.S.Zero if ball.is_zero() else sp.oo,) * 2
    margin = abs(ball) / (2 * 10**digits) * (1 if outward else -1)
    lower, upper = ball.mid() - ball.rad(), ball.mid() + ball.rad()
    ends = []
    for end, down in (lower - margin, outward), (upper + margin, not outward):
        middle, radius, power = map(int, end.mid_rad_10exp())
        value = Decimal(middle - radius if down else middle + radius)
        context = Context(digits, ROUND_FLOOR if down else ROUND_CEILING, -(10**17), 10**17)
        ends.append(sp.Float(str(context.plus(value).scaleb(power, context)), digits))
    return ends[0], ends[1]

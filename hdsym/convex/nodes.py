"""The proximal map, the envelope and the conjugate as sympy nodes, with implicit derivatives.

Each convex function has its own classes of node. Their arguments are the point, the step if there
is one, and the function's symbolic parameters, so sympy treats them as any other function.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, partial
from typing import Any, ClassVar

import mpmath
import sympy as sp

from hdsym.convex.layout import Knot
from hdsym.convex.maps import STEP
from hdsym.convex.outline import Landmark, Outline
from hdsym.convex.removable import Filled
from hdsym.convex.routines import filled_values, on_curves
from hdsym.numeric.answer import Digits, answer
from hdsym.numeric.growth import growth
from hdsym.numeric.inputs import EXTENDED, read
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import FLOATS
from hdsym.symbolic.nodes import Computed, Expit, plain, slope, stable_logs
from hdsym.symbolic.pieces import Piece
from hdsym.symbolic.special import x

Y = sp.Symbol("y", real=True)  # the point, in the templates from which derivatives are made
_SERIAL = itertools.count()
_SIMPLE = 10**6  # the largest denominator of a solution that is recognised as a fraction
_SAME = 1e-9  # how near its float a fraction must be to deserve an exact test


@cache
def kind(base: Any, outline: Outline, *detail: Any) -> Any:
    """The class of nodes for one function. lambdify tells such classes apart by their names."""
    members = {"key": (base, outline, *detail), "outline": outline, "detail": detail}
    made: Any = type(base)(f"{base.__name__}_{next(_SERIAL)}", (base,), members)
    made.compute = staticmethod(made.routine())
    made._imp_ = staticmethod(made.numerically)
    return made


def _rebuilt(key: tuple, arguments: tuple) -> sp.Expr:
    return kind(*key)(*arguments)


@cache
def _kernel(template: sp.Expr) -> Kernel:
    return Kernel(template.args, [template])


class Node(Computed):
    """What the nodes share: numbers, pickles, and derivatives from a template."""

    key: ClassVar[tuple]
    outline: ClassVar[Outline]
    detail: ClassVar[tuple]
    variables: ClassVar[tuple[sp.Symbol, ...]]  # the arguments before the parameters
    growth: ClassVar[int] = 2  # the power of its arguments that it is taken not to outgrow
    is_extended_real = True

    @classmethod
    def routine(cls) -> Callable:
        """The function of a kit and the arguments that gives the value and its error."""
        raise NotImplementedError

    @classmethod
    def derivative(cls, by: sp.Symbol) -> sp.Expr:
        """The derivative by a variable or a parameter, in terms of them all."""
        raise NotImplementedError

    @classmethod
    def template(cls) -> sp.Expr:
        return cls(*cls.variables, *cls.outline.parameters)

    def put(self, template: sp.Basic) -> Any:
        """An expression in the variables and the parameters, at this node's arguments."""
        return template.xreplace(dict(zip(self.template().args, self.args, strict=True)))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self.put(self.derivative(self.template().args[argindex - 1]))

    @classmethod
    def value(cls, arguments: Sequence, free: Sequence, digits: Digits) -> Any:
        kernel = _kernel(cls.template())
        return answer(lambda ar: ar.evaluate(kernel, *map(ar.number, arguments)), free, digits)[0]

    @classmethod
    def numerically(cls, *arguments: Any) -> Any:
        """What lambdify calls: with floats, arrays, or mpmath's numbers at its precision."""
        if any(isinstance(a, mpmath.mpf) for a in arguments):
            exact = [sp.Rational(sp.Float(a, mpmath.mp.dps + 5)) for a in arguments]
            return mpmath.mpf(cls.value(exact, [], mpmath.mp.dps))
        free: list = []
        return cls.value([read(a, "An argument", EXTENDED, free) for a in arguments], free, None)

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return self.func(*(a.evalf(mpmath.libmp.prec_to_dps(prec)) for a in self.args))
        exact = [sp.Rational(a) if a.is_Float else a for a in self.args]
        return sp.Float(self.value(exact, [], mpmath.libmp.prec_to_dps(prec) + 2), precision=prec)

    def _named(self, expr: sp.Expr) -> tuple[sp.Symbol, sp.Expr]:
        """For print: a variable that no argument uses, and an expression with it for x."""
        taken = {symbol.name for symbol in self.free_symbols}
        names = itertools.chain("uvt", (f"u{n}" for n in itertools.count()))
        u = sp.Symbol(next(name for name in names if name not in taken), real=True)
        values = self.args[len(self.variables) :]
        return u, plain(expr).xreplace(
            {x: u} | dict(zip(self.outline.parameters, values, strict=True))
        )

    def landmarks(self) -> list[Landmark]:
        """A function of the solution has none of its own: the solution's say where it bends."""
        return []

    def _pretty(self, printer: Any) -> Any:
        return printer._print(sp.Symbol(str(self)))

    def __reduce_ex__(self, protocol: Any) -> tuple:
        return _rebuilt, (self.key, self.args)


class Solved(Node):
    """A node that follows from the u with own·u + step·∂f(u) ∋ y."""

    own: ClassVar[int]
    step: ClassVar[sp.Expr]
    method: ClassVar[str]  # of a curve, which gives the value
    latex_name: ClassVar[str]

    @classmethod
    def routine(cls) -> Callable:
        return _routine(cls.outline, cls.method)

    def everywhere(self) -> Computed:
        return kind(self.key[0], self.outline)(*self.args, evaluate=False) if self.detail else self

    @classmethod
    def at(cls, u: sp.Expr, value: sp.Expr) -> sp.Expr:
        """The node's value, given the solution u and f(u)."""
        raise NotImplementedError

    @classmethod
    def slope_inside(cls, piece: Piece, by: sp.Symbol) -> sp.Expr:
        """The derivative, where the solution is inside that piece."""
        raise NotImplementedError

    @classmethod
    def place_inside(cls, piece: Piece) -> sp.Expr:
        """The solution as a node whose derivatives are those inside the piece, also at its ends."""
        alone = len(cls.outline.stretches(cls.own, cls.step)) == 1
        return kind(Prox if cls.own else Maximiser, cls.outline, *[piece] * (not alone)).template()

    @classmethod
    def inside(cls, piece: Piece, expr: sp.Expr) -> sp.Expr:
        """A derivative of the piece, at the solution.

        Written out, a 0/0 would lose its digits, and the logistic function would be a stack of
        fractions that grows with each derivative. Those stay inside a node.
        """
        u = cls.place_inside(piece)
        if expr.has(x) and (cls.outline.has_holes(piece) or expr.has(Expit)):
            return kind(Continued, cls.outline, piece, expr)(u, *cls.outline.parameters)
        return plain(expr).xreplace({x: u})

    @classmethod
    @cache
    def derivative(cls, by: sp.Symbol) -> sp.Expr:
        if cls.detail:
            return cls.slope_inside(cls.detail[0], by)
        values = [
            cls.at(part.at, part.value).diff(by)
            if isinstance(part, Knot)
            else cls.slope_inside(part, by)
            for _, part in cls.outline.stretches(cls.own, cls.step)
        ]
        return cls.outline.along(cls.own, cls.step, Y, values)

    @classmethod
    def eval(cls, *arguments: sp.Expr) -> sp.Expr | None:
        """At exact numbers whose solution is a simple fraction, the exact value."""
        if cls.outline.function or not all(
            a.is_number and a.is_finite and not a.has(sp.Float, Computed) for a in arguments
        ):
            return None
        solve = _routine(cls.outline, "prox" if cls.own else "maximiser")
        rough = float(solve(FLOATS, *map(float, arguments))[0])
        if not math.isfinite(rough):
            return None
        u = sp.Rational(Fraction(rough).limit_denominator(_SIMPLE))
        table = dict(zip(cls.template().args, arguments, strict=True)) | {x: u}
        if abs(u - rough) > _SAME * (1 + abs(rough)):
            return None
        near = [
            Knot(u, piece.expr.diff(x), piece.expr.diff(x), piece.expr)
            for piece in cls.outline.pieces
            if piece.lower.xreplace(table) < u < piece.upper.xreplace(table)
        ]
        for knot in *cls.outline.knots, *near:
            at, left, right, _ = (e.xreplace(table) for e in knot)
            tilt = ((Y - cls.own * u) / cls.step).xreplace(table)
            if at == u and all(
                sp.simplify(gap).is_extended_nonnegative for gap in (tilt - left, right - tilt)
            ):
                return cls.at(u, knot.value).xreplace(table)
        return None

    def landmarks(self) -> list[Landmark]:
        """Each (place, width) in the first argument at which the node has a kink or a bend.

        They are expressions in the other arguments. The width is oo at a plain kink, and 0 at a
        singularity such as that of |y|^(10/3).
        """
        return [tuple(map(self.put, m)) for m in self.outline.landmarks(self.own, self.step)]

    def _sympystr(self, printer: Any) -> str:
        u, f = map(printer._print, self._named(self.outline.expr))
        given = ", ".join(map(printer._print, self.args[: len(self.variables)]))
        return f"{self.method}({u} -> {f}, {given})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        u, f = map(printer._print, self._named(self.outline.expr))
        point, *step = map(printer._print, self.args[: len(self.variables)])
        index, power = "".join(f"_{{{s}}}" for s in step), "" if exp is None else f"^{{{exp}}}"
        function = rf"\left[{u} \mapsto {f}\right]"
        return rf"{self.latex_name}{index}{function}\!\left({point}\right){power}"


@cache
def _routine(outline: Outline, method: str) -> Callable:
    """One object for all nodes with the same values, so that a kernel computes those once."""
    return partial(on_curves, outline, lambda curve, *at: getattr(curve, method)(*at))


class Place(Solved):
    """The solution u itself. Its derivatives come from those of its equation."""

    @classmethod
    def at(cls, u: sp.Expr, value: sp.Expr) -> sp.Expr:
        return u

    @classmethod
    def slope_inside(cls, piece: Piece, by: sp.Symbol) -> sp.Expr:
        first = slope(stable_logs(piece.expr), x)
        tilt, mixed, bend = (
            cls.inside(piece, e) for e in (first, slope(first, by), slope(first, x))
        )
        pushed = Y.diff(by) - cls.step.diff(by) * tilt - cls.step * mixed
        return pushed / (cls.own + cls.step * bend)


class Prox(Place):
    """The u that minimises (u − y)²/(2 step) + f(u)."""

    variables, own, step = (Y, STEP), 1, STEP
    method, latex_name = "prox", r"\operatorname{prox}"
    growth = 1
    is_real = True

    @property
    def estimate(self) -> Callable:
        return _routine(self.outline, "place")


class Maximiser(Place):
    """The u that maximises y·u − f(u), which is the slope of the conjugate."""

    variables, own, step = (Y,), 0, sp.S.One
    method, latex_name = "maximiser", r"\operatorname{maximiser}"


class Envelope(Solved):
    """The least value of (u − y)²/(2 step) + f(u). It is stationary in u."""

    variables, own, step = (Y, STEP), 1, STEP
    method, latex_name = "envelope", r"\mathcal{M}"
    is_real = True

    @classmethod
    def at(cls, u: sp.Expr, value: sp.Expr) -> sp.Expr:
        return value + (Y - u) ** 2 / (2 * STEP)

    @classmethod
    def slope_inside(cls, piece: Piece, by: sp.Symbol) -> sp.Expr:
        tilt = cls.inside(
            piece, slope(stable_logs(piece.expr), x)
        )  # (y − u)/step, without the difference
        direct = cls.inside(piece, slope(stable_logs(piece.expr), by))
        return {Y: tilt, STEP: -(tilt**2) / 2}.get(by, direct)


class Conjugate(Solved):
    """The greatest value of y·u − f(u), for y inside the range of the slopes of f."""

    variables, own, step = (Y,), 0, sp.S.One
    method, latex_name = "conjugate", r"\operatorname{conjugate}"

    @classmethod
    def at(cls, u: sp.Expr, value: sp.Expr) -> sp.Expr:
        return Y * u - value

    @classmethod
    def slope_inside(cls, piece: Piece, by: sp.Symbol) -> sp.Expr:
        return (
            cls.place_inside(piece)
            if by == Y
            else -cls.inside(piece, slope(stable_logs(piece.expr), by))
        )


@cache
def _is_bounded(piece: Piece, expr: sp.Expr) -> bool:
    if expr.free_symbols != {x} or not (piece.lower.is_infinite and piece.upper.is_infinite):
        return False
    return all(growth(plain(expr), {}, side * math.inf, side)[0] <= 0 for side in (-1, 1))


class Continued(Node):
    """A derivative of a piece, with its limit where it is 0/0."""

    variables = (x,)

    @property
    def growth(self) -> float:  # type: ignore[override]
        """A bounded derivative says so, which heavy tails need."""
        return 0 if _is_bounded(*self.detail) else Node.growth

    def in_kit(self) -> sp.Expr | None:
        """A polynomial in logistic functions of lines has no hole, and cannot overflow."""
        expr = self.detail[1]
        lines = (e for e in expr.atoms(Expit) if e.args[0].is_polynomial(x))
        bare = expr.xreplace({e: sp.Dummy() for e in lines})
        return self.put(expr) if bare.is_polynomial(x, *bare.atoms(sp.Dummy)) else None

    @classmethod
    def routine(cls) -> Callable:
        piece, expr = cls.detail
        holes = [h._replace(expr=expr) for h in cls.outline.holes if h.expr == piece.expr]
        return partial(
            filled_values, Filled(Kernel([x, *cls.outline.parameters], [expr]), holes, [0])
        )

    @classmethod
    def derivative(cls, by: sp.Symbol) -> sp.Expr:
        piece, expr = cls.detail
        return kind(Continued, cls.outline, piece, slope(expr, by)).template()

    def _sympystr(self, printer: Any) -> str:
        u, expr, at = map(printer._print, (*self._named(self.detail[1]), self.args[0]))
        return f"({expr} as {u} -> {at})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        u, expr, at = map(printer._print, (*self._named(self.detail[1]), self.args[0]))
        power = "" if exp is None else f"^{{{exp}}}"
        return rf"\left[{expr}\right]_{{{u} \to {at}}}{power}"

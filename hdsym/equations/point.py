"""A solution of some equations: its unknowns and parameters, and what follows from them."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from hdsym.averages.evaluate import plan_for
from hdsym.averages.plan import at_values
from hdsym.averages.reading import formula
from hdsym.equations.certificate import Certificate, certify_root
from hdsym.equations.display import latex_solution
from hdsym.equations.roots import locate, pins_of
from hdsym.equations.system import Given, System, exactly, linearisation, vanishes
from hdsym.errors import InvalidInput, NoClosedForm, NoSolution
from hdsym.numeric.answer import Digits, answer
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import Frozen, show
from hdsym.numeric.kits import FLOATS
from hdsym.solvers.newton import Located, applied
from hdsym.symbolic.precision import exclusive

if TYPE_CHECKING:
    from hdsym.equations.equations import Equations

_MANY_DIGITS = 1000  # the working digits of the last tries for a formula
_MARGINAL = 1e-9  # a gain this near 1 cannot be told from it in floats


class Point(Frozen):
    """A solution of `Equations`, or a sweep of them.

    Each unknown and parameter is an attribute, and an item by its name or symbol.

    Attributes
    ----------
    stable : bool, array or None
        Whether iterating the equations leads back here, if each has the form `unknown = ...`. It
        is None if they do not, or if the gain is 1 to within rounding.
    potential : number
        The value of the potential, for the solutions of a `Potential`.
    searched : str
        Where solutions were looked for.
    digits : int or None
        The digits that it was solved to.

    Examples
    --------
    >>> point = hd.Equations("m = tanh(J*m)", {"m": (0.1, 1)}).solve({"J": 2})
    >>> round(point.m, 6), point["J"], point.stable
    (0.957504, 2, True)
    >>> point.evaluate("J*(1 - m^2)", digits=20)
    0.16637208775167432748
    """

    equations: "Equations"
    searched: str
    digits: Digits
    _system: System
    _parameters: Given
    _start: Sequence
    _stable: Any = None  # as a model's own solver has told it: 1, 0 or nan

    def __init__(self, fields: Mapping[str, Any], **context: Any) -> None:
        """`_system` has a root near `_start` at the `_parameters`. It may have further unknowns."""
        vars(self).update(context, _given=dict(fields))

    def __reduce__(self) -> tuple:
        return object.__new__, (type(self),), vars(self)

    def __getitem__(self, name: str | sp.Symbol) -> Any:
        try:
            return self._given[str(name)]
        except KeyError:
            raise KeyError(f"{name} is none of {', '.join(self._given)}") from None

    def _without(self, names: Container[str]) -> "Point":
        """The same solution, which does not show these parameters."""
        context = {name: value for name, value in vars(self).items() if name != "_given"}
        return Point({k: v for k, v in self._given.items() if k not in names}, **context)

    def to_dict(self) -> dict[str, Any]:
        """The unknowns, then the parameters, by name.

        Returns
        -------
        dict

        Examples
        --------
        >>> hd.Equations("m = 2*h", {"m": (0, 9)}).solve({"h": 1}).to_dict()
        {'m': 2.0, 'h': 1}
        """
        return dict(self._given)

    @exclusive
    def evaluate(self, expression: Any, digits: Any = ..., errors: str = "raise") -> Any:
        """The value of an expression at this solution, as accurate as the solution is.

        Parameters
        ----------
        expression : text or sympy expression
            A formula in the unknowns and parameters. It may hold averages.
        digits : int or None, optional
            By default those of the solution. None gives floats.
        errors : {"raise", "nan"}
            What to do at the points of a sweep that have no answer.

        Returns
        -------
        float, sympy.Float or array

        Raises
        ------
        InvalidInput
            If the expression holds any other name.

        Examples
        --------
        >>> hd.Equations("m^2 = 2", {"m": (0, 9)}).solve().evaluate("1/m", digits=20)
        0.70710678118654752440
        """
        expr, digits = formula(expression), self.digits if digits is ... else digits
        known = {s.name: s for s in (*self._system.unknowns, *self._parameters)}
        if strange := sorted(s.name for s in expr.free_symbols if s.name not in known):
            raise InvalidInput(f"{strange[0]} is none of this solution's {', '.join(self._given)}.")
        expr = expr.xreplace({s: known[s.name] for s in expr.free_symbols})
        own = self.equations._own_solver if self._stable is not None else None
        root = self._system, self._parameters, self._start
        return observed(*root, (expr,), digits, errors, own.locate if own else locate_finely)[0]

    @property
    def stable(self) -> Any:
        """Whether iterating the equations leads back here, or None if that cannot be said."""
        own = self.equations._own_solver
        if self._stable is not None and own and own.tells_stability:
            told = np.asarray(self._stable, float)
            return _verdicts(np.where(np.isnan(told), None, told > 0))  # type: ignore[call-overload]
        order = self.equations._explicit
        if order is None:
            return None
        system = self.equations._system
        fields = {s.name: value for s, value in self._parameters.items()} | self._given
        columns = np.broadcast_arrays(*(np.asarray(v, float) for v in fields.values()))
        table = dict(zip(fields, columns, strict=True))
        verdicts = np.empty(columns[0].shape, object)
        for index in np.ndindex(verdicts.shape):
            given = {s: float(table[s.name][index]) for s in self.equations.parameters}
            point = np.array([[table[s.name][index] for s in system.unknowns]])
            with np.errstate(all="ignore"):
                jacobian = system.function(given)(
                    Arithmetic(FLOATS), point, np.zeros(1, int)
                ).jacobian[0]
            verdicts[index] = is_stable(np.eye(len(order)) - jacobian[list(order)])
        return _verdicts(verdicts)

    def certify(self, digits: int | None = None, *, box: Any = None) -> Certificate:
        """Prove that there is exactly one solution near this one, and enclose its unknowns.

        Parameters
        ----------
        digits : int, optional
            Of the enclosures. By default those of the solution, or 11 for floats.
        box : dict, optional
            A range (lower, upper) for each unknown, to test in place of one that hdsym chooses.

        Returns
        -------
        Certificate

        Raises
        ------
        NoClosedForm
            If an average in the equations has no closed form, or the solution is a branch point.
        NoSolution
            If the box that was given holds no solution.
        AccuracyError
            If the proof does not close, as in a box that is too wide.

        Examples
        --------
        >>> hd.Equations("m^2 = 2", {"m": (0, 9)}).solve().certify(digits=15).enclosures["m"]
        (1.41421356237309, 1.41421356237310)
        """
        equations = self.equations
        if self._system != equations._system:
            raise NoClosedForm(
                "The equations are singular at a branch point. Certify a solution beside it."
            )
        outputs = equations._observables
        return certify_root(
            self._system, self._parameters, outputs, self._given, self.digits, digits, box
        )

    def latex(self) -> str:
        r"""The unknowns and parameters in LaTeX.

        Returns
        -------
        str
            An `aligned` block for amsmath.

        Raises
        ------
        InvalidInput
            If this is a sweep.

        Examples
        --------
        >>> print(hd.Equations("m^2 = 2", {"m": (0, 9)}).solve(digits=5).latex())
        \begin{aligned}
        m &= 1.4142
        \end{aligned}
        """
        if free_in(*self._given.values()):
            raise InvalidInput("A sweep has no LaTeX. Make a table of .to_dict().")
        values = {sp.Symbol(name): value for name, value in self._given.items()}
        shown: dict = {
            s: [sp.N(v, 12) if isinstance(v, float) else sp.S(v)] for s, v in values.items()
        }
        return latex_solution(shown, ())

    def _repr_latex_(self) -> str | None:
        swept = any(isinstance(value, np.ndarray) for value in self._given.values())
        return None if swept else f"$${self.latex()}$$"

    def __repr__(self) -> str:
        return f"Point({', '.join(f'{name}={show(value)}' for name, value in self._given.items())})"


def _verdicts(table: np.ndarray) -> np.ndarray | bool | None:
    """An array of objects as plainly as it can be given."""
    return table.astype(bool) if table.ndim and None not in table else table[()]


def is_stable(gain: np.ndarray) -> bool | None:
    if np.isnan(gain).any():
        return None
    radius = abs(np.linalg.eigvals(gain)).max() if np.isfinite(gain).all() else math.inf
    return None if abs(radius - 1) < _MARGINAL else bool(radius < 1)


class Points(tuple[Point, ...]):
    """All the solutions that were found: a tuple of `Point`, by rising first unknown.

    Attributes
    ----------
    searched : str
        Where they were looked for.

    Examples
    --------
    >>> [point.m for point in hd.Equations("m^2 = 4", {"m": (-9, 9)}).solutions()]
    [-2.0, 2.0]
    """

    searched: str

    def __new__(cls, points: Sequence[Point], searched: str = "") -> "Points":
        self = super().__new__(cls, points)
        self.searched = searched
        return self

    def __repr__(self) -> str:
        count = f"{len(self)} solution{'s' * (len(self) != 1)}"
        return "\n".join(
            [f"{count} (searched: {self.searched})", *(f"  {point}" for point in self)]
        )


def free_in(*values: Any) -> list:
    return [value for value in values if isinstance(value, np.ndarray)]


def locate_finely(ar: Arithmetic, system: System, given: Given, start: Sequence) -> Located:
    """An expression may magnify the error of a root, so that is made as small as an integral's."""
    if ar.symbolic:
        raise NoClosedForm("Newton's method gives numbers only.")
    goal, ar.goal = ar.goal, 10 * ar.tolerance
    try:
        return locate(ar, system, given, start)
    finally:
        ar.goal = goal


def observed(
    system: System,
    given: Given,
    start: Sequence,
    outputs: tuple[sp.Expr, ...],
    digits: Digits,
    errors: str,
    locate: Callable[[Arithmetic, System, Given, Sequence], Located] = locate_finely,
) -> Sequence:
    """Expressions at the root near a start, by the rule for answers."""
    numbers_only(digits)
    plan_for(outputs, digits)

    def attempt(ar: Arithmetic) -> tuple:
        if not ar.sweep and any(
            ar.pick(value) != ar.pick(value) or ar.pick(value) is sp.nan for value in start
        ):
            raise NoSolution("This point of the sweep has no solution.")
        root = locate(ar, system, given, start)
        values, bounds = at_root(ar, system, given, root, outputs)
        # Rounding can take a root or a logarithm out of its range, but not at many digits.
        if ar.kit.digits > _MANY_DIGITS and (root.errors < math.inf).all():
            pairs = zip(values, bounds, strict=True)
            if any(not (abs(value) < math.inf or bound == 0) for value, bound in pairs):
                raise NoSolution(
                    "The expression has no real value at this solution: it divides by zero, or "
                    "takes a root or a logarithm of a negative number."
                )
        return values, bounds

    return answer(attempt, free_in(*given.values(), *start), digits, errors, len(outputs))


def numbers_only(digits: Digits) -> None:
    if isinstance(digits, str):
        raise InvalidInput(
            "A typed system is solved in numbers. Give digits a whole number, or None."
        )


def at_root(
    ar: Arithmetic, system: System, given: Given, root: Located, outputs: tuple[sp.Expr, ...]
) -> tuple[list, list]:
    """Expressions at a root, with the errors that they inherit from it."""
    points, slips = np.atleast_2d(root.point), np.atleast_2d(root.errors)
    held = set().union(*(output.free_symbols for output in outputs))
    # An unknown that is exactly 0 passes on no error, and may have no derivative there.
    moving = [i for i, s in enumerate(system.unknowns) if s in held and (slips[:, i] != 0).any()]
    still = {s: 0 for i, s in enumerate(system.unknowns) if i not in moving}
    symbols, which = tuple(system.unknowns[i] for i in moving), np.arange(len(points))
    values, errors, slopes = linearisation(outputs, symbols, {**given, **still})(
        ar, points[:, moving], which
    )
    errors = errors + applied(abs(slopes), slips[:, moving])
    errors = np.where(
        np.all(slips < math.inf, axis=1, keepdims=True) & (errors == errors), errors, math.inf
    )
    values = values + 0  # −0.0 becomes 0.0
    if ar.sweep:
        return list(values.T), list(errors.T)
    pins = pins_of(ar, system)
    for i, output in enumerate(outputs if pins else ()):
        is_lost = errors[0, i] != 0 and abs(values[0, i]) <= errors[0, i] < math.inf
        if is_lost and _is_exactly_zero(output, exactly(ar, given) | pins):
            values[0, i] = errors[0, i] = ar.kit.number(0)
    return list(values[0]), list(errors[0])


def _is_exactly_zero(output: sp.Expr, known: dict[sp.Symbol, sp.Expr]) -> bool:
    """No precision shows that, as of a replicon at a critical point, but exact values can."""
    with suppress(InvalidInput):
        return vanishes(at_values(output, known))
    return False

"""`Derivation`: a page of steps, each with its reason and with how it was established."""

import io
import numbers
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import mpmath
import numpy as np
import sympy as sp
from mpmath.libmp import prec_to_dps
from numpy.typing import ArrayLike

from hdsym.checking import report
from hdsym.checking.compare import exact
from hdsym.checking.console import say
from hdsym.checking.extras import pyplot
from hdsym.checking.steps import Step, Text, formula, prose, table
from hdsym.checking.verify import Verdict, check_digits, verify
from hdsym.errors import HdsymError, InvalidInput
from hdsym.symbolic.precision import exclusive_methods

T = TypeVar("T")
Reason = str | tuple[object, ...]  # text, or a tuple of texts and sympy expressions
_SPELLINGS = {"=": "==", "≤": "<=", "≥": ">=", **{r: r for r in ("==", "<=", ">=", "<", ">")}}
_COUNTED = ("proved", "checked", "sampled", "assumed", "refuted", "failed")


class StepFailed(HdsymError):
    """A step is false or undecided. `derivation` holds the steps up to and including it."""

    derivation: "Derivation"


@exclusive_methods
class Derivation:
    """A record to which steps are added, and printed as they come unless `echo` is false.

    `equations` are the numbers of the paper's equations that it checks. A reason is a string,
    or a tuple of strings and sympy expressions.
    """

    def __init__(self, title: str, equations: Iterable[int] = (), *, echo: bool = True) -> None:
        listed = list(equations) if isinstance(equations, Iterable) else [equations]
        if not all(isinstance(n, numbers.Integral) for n in listed):
            raise InvalidInput(
                f"equations must be whole numbers, as in [17, 18], not {equations!r}"
            )
        self._title, self._equations = str(title), tuple(sorted({int(n) for n in listed}))
        self._steps: tuple[Step, ...] = ()
        self._echo = echo
        if echo:
            say(self, end="\n\n")

    @property
    def title(self) -> str:
        return self._title

    @property
    def equations(self) -> tuple[int, ...]:
        return self._equations

    @property
    def steps(self) -> tuple[Step, ...]:
        return self._steps

    @property
    def failed(self) -> bool:
        return any(step.failed for step in self.steps)

    @property
    def quick(self) -> bool:
        """Whether to use small sizes: the environment variable HDSYM_QUICK is 1."""
        return os.environ.get("HDSYM_QUICK") == "1"

    @property
    def heading(self) -> str:
        """The title, with the numbers of the equations."""
        runs = [
            f"({n})" if n - 1 not in self.equations else f"–({n})"
            for n in self.equations
            if not {n - 1, n + 1} <= set(self.equations)
        ]
        return self.title + (": " + ", ".join(runs).replace(", –", "–") if runs else "")

    @property
    def summary(self) -> str:
        """How many steps were established in each way."""
        count = Counter(step.status for step in self.steps)
        return ", ".join(f"{count[status]} {status}" for status in _COUNTED if count[status])

    def note(self, *parts: object) -> None:
        """A paragraph of prose, with sympy expressions set inline."""
        self._add("note", parts)

    def show(self, reason: Reason, value: T) -> T:
        """Display a formula, a list of them, or any object with `.latex()`, and return it."""
        items: Any = value if type(value) in (list, tuple) else [value]
        self._add("shown", reason, body=[formula(item) for item in items])
        return value

    def define(self, reason: Reason, name: str | sp.Symbol, value: T) -> T:
        """Display `name := value`, and return the value."""
        name = sp.Symbol(name) if isinstance(name, str) else name
        self._add("defined", reason, body=[formula(name, ":=", value)])
        return value

    def assume(self, reason: Reason, *formulas: Any) -> None:
        """Record something that is taken on trust, as replica symmetry is."""
        self._add("assumed", reason, "assumed", [formula(f) for f in formulas])

    def claim(self, reason: Reason, *claim: Any, **options: Any) -> Verdict:
        """Establish `lhs, rhs`, or a chain `a, "<=", b, "<", c`, or one sympy relation.

        The options are those of `verify`: domain, digits and timeout.
        """
        verdict, body = _judged(claim, options)
        self._add(verdict.status if verdict else "failed", reason, repr(verdict), body)
        return verdict

    def refute(self, reason: Reason, *claim: Any, **options: Any) -> Verdict:
        """Show that a claim, given as to `claim`, is false."""
        verdict, body = _judged(claim, options)
        if verdict.status == "refuted":
            self._add("refuted", reason, f"false, as expected: {verdict}", body)
        else:
            self._add("failed", reason, f"expected to be refuted, but {verdict}", body)
        return verdict

    def agree(self, reason: Reason, first: Any, second: Any, digits: int = 30) -> None:
        """Two numbers, reached by different routes, differ by at most 10^(1 − digits) of either."""
        check_digits(digits)
        if digits == 1:
            raise InvalidInput("any two numbers of one sign agree to 1 digit: ask for 2 or more")
        (a, held_a), (b, held_b) = _number(first, digits), _number(second, digits)
        body = [formula(a.evalf(min(digits, held_a)), "≈", b.evalf(min(digits, held_b)))]
        if min(held_a, held_b) < digits:
            how = f"a number of {min(held_a, held_b)} digits cannot be checked to {digits}"
            self._add("failed", reason, f"{how}: compute it with more, or ask for fewer", body)
        if a != b:
            error = abs(a - b) / max(abs(a), abs(b))
            if not error.is_finite or error > sp.Integer(10) ** (1 - digits):
                how = f"the relative difference is {error.evalf(2)}, too much for {digits} digits"
                self._add("failed", reason, how, body)
        self._add("checked", reason, f"checked to {digits} digits", body)

    def sampled(
        self,
        reason: Reason,
        mean: ArrayLike,
        stderr: ArrayLike,
        theory: ArrayLike,
        sigmas: float = 4.0,
    ) -> None:
        """Simulated means, one or an array, lie within `sigmas` standard errors of the theory."""
        try:
            arrays = np.broadcast_arrays(*(np.asarray(v, float) for v in (mean, stderr, theory)))
        except (TypeError, ValueError) as error:
            raise InvalidInput(f"give numbers, or arrays of one shape: {error}") from None
        mean, stderr, theory = (array.ravel() for array in arrays)
        if not (mean.size and np.isfinite(arrays).all() and (stderr > 0).all() and sigmas > 0):
            raise InvalidInput("give finite numbers, with the standard errors and sigmas above 0")
        scores = abs(mean - theory) / stderr
        i = scores.argmax()
        where = f"Furthest of {mean.size} points: s" if mean.size > 1 else "S"
        line = f"{where}imulation {mean[i]:.6g} ± {stderr[i]:.2g}, theory {theory[i]:.6g}."
        within = scores[i] <= sigmas
        how = f"{'within' if within else 'outside'} sampling error: {scores[i]:.1f} standard errors"
        status = "sampled" if within else "failed"
        self._add(status, reason, f"{how}, of {sigmas:g} allowed", [prose(line)])

    def table(
        self, reason: Reason, header: Sequence[object], rows: Iterable[Iterable[object]]
    ) -> None:
        """A small table of text, numbers and formulas."""
        cells = [list(row) for row in rows]
        if not header or any(len(row) != len(header) for row in cells):
            raise InvalidInput(f"each row must have as many cells as the header, {len(header)}")
        self._add("table", reason, body=[table(header, cells)])

    def figure(self, caption: Reason, figure: Any) -> None:
        """Keep a matplotlib figure, or that of some axes, for the report, and close it."""
        figure, image = getattr(figure, "figure", figure), io.BytesIO()
        if not hasattr(figure, "savefig"):
            raise InvalidInput(f"expected a matplotlib figure or axes, not {figure!r}")
        figure.savefig(image, format="png", dpi=160, bbox_inches="tight")
        pyplot().close(figure)
        self._add("figure", caption, "a figure, shown in the report", image=image.getvalue())

    def fail(self, reason: Reason, how: str = "stopped") -> None:
        """Record a failure that the script found by itself, and raise StepFailed."""
        self._add("failed", reason, how)

    def markdown(self) -> str:
        """The page as Markdown, with its figures embedded."""
        return report.markdown([self])

    _repr_markdown_ = markdown

    def latex(self) -> str:
        """The page as a whole LaTeX document. `save` also writes its figures."""
        return report.latex([self])

    def save(self, folder: str | Path) -> None:
        """Write report.md, report.tex and the figures into the folder."""
        report.write_report([self], folder, title=None)

    def __repr__(self) -> str:
        return "\n\n".join([f"{self.heading}\n{'=' * len(self.heading)}", *map(repr, self.steps)])

    def _add(
        self,
        status: str,
        reason: Reason,
        how: str = "",
        body: Iterable[Text] = (),
        image: bytes = b"",
    ) -> None:
        text = prose(*reason) if isinstance(reason, tuple) else prose(reason)
        step = Step(
            status, text, f"FAILED: {how}" if status == "failed" else how, tuple(body), image
        )
        self._steps += (step,)
        if self._echo:
            say(step, end="\n\n")
        if step.failed:
            error = StepFailed(f"{step.reason} [{how}]")
            error.derivation = self
            raise error


def _judged(claim: tuple[Any, ...], options: Mapping[str, Any]) -> tuple[Verdict, list[Text]]:
    """The verdict on a claim in any of its forms, and the claim as it is displayed."""
    if len(claim) == 1:
        (relations,) = claim
        parts = sp.And.make_args(relations) if isinstance(relations, sp.Basic) else relations
        body = [formula(part) for part in parts] if isinstance(relations, sp.Basic | list) else []
    else:
        chain = [claim[0], "=", claim[1]] if len(claim) == 2 else list(claim)
        signs = [_SPELLINGS.get(s) if isinstance(s, str) else None for s in chain[1::2]]
        if len(chain) % 2 == 0 or None in signs:
            raise InvalidInput(
                'after the reason give lhs, rhs, or a chain such as a, "<=", b, or one relation'
            )
        sides = chain[::2] = [exact(side) for side in chain[::2]]
        chain[1::2] = [str(sign).replace("==", "=") for sign in signs]
        links = zip(sides, sides[1:], signs, strict=False)
        relations, body = [sp.Rel(*link, evaluate=False) for link in links], [formula(*chain)]
    verdict = verify(relations, **options)
    ranges: list[Any] = []
    for symbol, ends in (options.get("domain") or {}).items():
        span = ends if isinstance(ends, sp.Interval) else sp.Tuple(*map(exact, ends))
        ranges += [sp.Symbol(symbol) if isinstance(symbol, str) else symbol, "in", span, ","]
    return verdict, [*body, prose("for", *ranges[:-1])] if ranges else body


def _number(value: Any, digits: int) -> tuple[sp.Expr, int]:
    """The value with guard digits, and how many of its digits are known."""
    if isinstance(value, mpmath.mpf) and mpmath.isfinite(value):  # it does not record its precision
        value = sp.Float(value, precision=max(value._mpf_[3] + 16, 53))
    number = exact(value)
    if not (isinstance(number, sp.Expr) and number.is_number) or number is sp.nan:
        raise InvalidInput(f"{value} is not a number: use `claim` for formulas")
    held = min((prec_to_dps(f._prec) for f in number.atoms(sp.Float)), default=digits)
    try:
        return number.evalf(digits + 10, strict=held >= digits and not number.has(sp.Float)), held
    except sp.PrecisionExhausted:
        raise InvalidInput(f"{value} cancels to nothing: use `claim` to show it is 0") from None

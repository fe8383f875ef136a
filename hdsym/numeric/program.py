"""Straight-line code for sympy expressions, with derivatives and error bounds by the chain rule.

The source is made from the expression tree alone: it holds numbered variables and the names of a
kit's functions, never a user's text.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce
from types import CodeType
from typing import Any

import sympy as sp

from hdsym.errors import AccuracyError, InvalidInput
from hdsym.numeric.kits import FUNCTIONS, Loss
from hdsym.numeric.listing import listing, with_signs_folded
from hdsym.symbolic.constants import evaluated
from hdsym.symbolic.nodes import Computed, GammaRatio, Mass, Where
from hdsym.symbolic.stable import by_tails

_NAME = re.compile(r"\b[avc]\d+\b")
_POSITIVE = re.compile(r"(abs|sqrt|exp|cosh|erfc|phi|Phi|ScaledPhi)\(")
_KEEPS_SIGN = re.compile(r"(erf|DIV)\(|\w+[*+]\w+$")
# Steps whose relative error, in roundings, follows from their inputs' alone and needs no code.
_RELATIVE: dict[str, Callable[..., int]] = {
    "*": lambda a, b: a + b + 1,
    "DIV(;)": lambda a, b: a + b + 1,
    "+": lambda a, b: max(a, b) + 1,
    "sqrt()": lambda a: (a + 1) // 2 + 1,
    "-": lambda a: a,
    "abs()": lambda a: a,
}
_POWER = Loss(2)
# These have infinite slopes at the ends of their domains, but an error e in the argument changes
# none of them by more than _ROOT_FACTOR·√e.
_ROOT_LIKE = re.compile(r"(sqrt|asin|acos|acosh|LambertW)\(")
_ROOT_FACTOR = 3
# Where these are flat in floats they stay so, even if their argument has overflowed.
_SATURATING = re.compile(r"(exp|Expm1|tanh|sech|csch|atan|erfc?|phi|Phi|Expit|Softplus)\(")
# sympy's own derivatives of these overflow, or are 0/0 at 0.
_SLOPES: dict[type, Callable[[Any], sp.Expr]] = {
    sp.Abs: lambda f: Where(f.args[0], -1, 1),
    sp.coth: lambda f: -(sp.csch(f.args[0]) ** 2),
    sp.LambertW: lambda f: sp.exp(-f, evaluate=False) / (1 + f),
    GammaRatio: lambda f: f / f.args[0],  # an upper bound, for error bounds alone
}


class _Variable(sp.Symbol):
    """A variable of the code. It differs from a user's symbol of the same name."""


class Program:
    """Assignments that are each made once, and for each the partial derivatives by its inputs."""

    def __init__(
        self, arguments: Sequence[sp.Symbol], inexact: int = 0, logarithmic: bool = True
    ) -> None:
        self.bounds = True
        self.logarithmic = logarithmic  # whether a derivative by a is multiplied by a
        self.arguments = [f"a{i}" for i in range(len(arguments))]
        self.names: dict[Any, str] = dict(zip(arguments, self.arguments, strict=True))
        self.lines: dict[str, str] = {}
        self.constants: dict[sp.Expr, str] = {}
        self.partials: dict[str, list[tuple[str, Callable[[], str]]]] = {}
        self.shortcuts: dict[str, list[tuple[str, Callable[[], str]]]] = {}  # for derivatives alone
        self.roundings: dict[str, int] = {}
        self.branches: dict[str, tuple[str, str, str]] = {}
        self.positive = {n for a, n in self.names.items() if a.is_nonnegative}
        self.negated: dict[str, str] = {}  # what is known to be negative, and its absolute value
        count = len(arguments)
        self.relative: dict[str, int] = dict.fromkeys(self.arguments[: count - inexact], 1)
        self.routines: dict[Callable, str] = {}
        self.losses: dict[str, Loss] = {}  # of the calls of library functions
        self.stated: dict[str, str] = {}  # the variable that holds an error given from outside
        for i in range(count - inexact, count):
            self.stated[f"a{i}"] = f"a{i + inexact}"
            self.partials[f"a{i}"], self.roundings[f"a{i}"] = [], 1
        self.arguments += self.stated.values()
        self.covered: dict[str, set[str]] = {}  # the inputs whose one rounding that error counts
        self.sources: dict[str, str] = {}
        self.products: set[str] = set()
        self.sums: set[str] = set()
        self.derived: dict[tuple[str, str], str | None] = {}

    def emit(self, source: str, roundings: int = 1, *partials: tuple[str, Any]) -> str:
        name = self.lines.setdefault(source, f"v{len(self.lines)}")
        self.sources[name] = source
        self.partials.setdefault(name, list(partials))
        self.roundings.setdefault(name, roundings)
        inputs = _NAME.findall(source)
        square = "*" in source and len(inputs) == 2 and inputs[0] == inputs[1]
        if source[0] == "-" and inputs[0] in self.positive:
            self.negated[name] = inputs[0]
        elif (
            square
            or _POSITIVE.match(source)
            or (_KEEPS_SIGN.match(source) and self.positive.issuperset(inputs))
        ):
            self.positive.add(name)
        rule = _RELATIVE.get(_NAME.sub("", source))
        cancels = "+" in source and not self.positive.issuperset(inputs)
        if rule and not cancels and all(n in self.relative for n in inputs):
            self.relative[name] = rule(*(self.relative[n] for n in inputs))
        return name

    def constant(self, value: Any) -> str:
        value = sp.S(value)
        if value not in self.constants:
            name = self.constants[value] = f"c{len(self.constants)}"
            self.relative[name] = int(not _is_float(value))
            sign = value if value.is_Atom else evaluated(value, 2)
            if sign.is_nonnegative:
                self.positive.add(name)
            elif sign.is_negative:
                self.negated[name] = self.constant(-value)
        return self.constants[value]

    def times(self, a: str, b: str) -> str:
        one, minus = self.constant(1), self.constant(-1)
        a, b = sorted((a, b))
        if one in (a, b):
            return a if b == one else b
        if minus in (a, b):
            other = a if b == minus else b
            return self.emit(f"-{other}", 0, (other, lambda: minus))
        self.products.add(name := self.emit(f"{a}*{b}", 1, (a, lambda: b), (b, lambda: a)))
        return name

    def plus(self, a: str, b: str) -> str:
        one = self.constant(1)
        self.sums.add(name := self.emit(f"{a}+{b}", 1, (a, lambda: one), (b, lambda: one)))
        return name

    def branch(self, condition: str, a: str, b: str) -> str:
        name = self.emit(f"IF({condition};{a};{b})", 0)
        self.branches[name] = condition, a, b
        return name

    def call(self, source: str, template: sp.Expr, roundings: int) -> str:
        """A function of variables, whose derivatives sympy gives from `template`."""

        def slope(index: int) -> str:
            self.names[template] = self.lines[source]
            if type(template) in _SLOPES:
                return self.value(_SLOPES[type(template)](template))
            if not template.is_Pow:
                return self.value(template.fdiff(index + 1))
            base, power = template.args
            if power.is_Number:
                return self.value(power * base ** (power - 1))
            factor = sp.log(base) if index else power / base
            # A base of exactly 0 passes nothing on.
            return self.value(Where(-sp.Abs(base, evaluate=False), template * factor, 0))

        inputs = [(i, a.name) for i, a in enumerate(template.args) if isinstance(a, _Variable)]
        return self.emit(source, roundings, *((name, partial(slope, i)) for i, name in inputs))

    def library_call(self, source: str, template: sp.Expr, loss: Loss) -> str:
        self.losses[name := self.call(source, template, loss.value)] = loss
        return name

    def function(self, e: sp.Expr) -> str:
        """A call of a kit's function, or of a node's own routine."""
        if isinstance(e, Computed) and (formula := e.in_kit()) is not None:
            return self.value(formula)
        name = type(e).__name__
        if not isinstance(e, Computed | sp.Abs) and not (e.is_Function and name in FUNCTIONS):
            raise InvalidInput(f"hdsym cannot evaluate {name}. Write it with the usual functions.")
        if isinstance(e, sp.LambertW | sp.polygamma) and not _has_real_order(e):
            raise InvalidInput(f"hdsym cannot evaluate {e}. Give a real branch or a whole order.")
        given = ",".join(map(self.value, e.args))
        template = e.func(*(a if a.is_Integer else self.symbol(a) for a in e.args), evaluate=False)
        if isinstance(e, sp.Abs):
            return self.call(f"abs({given})", template, 0)
        if not isinstance(e, Computed):
            return self.library_call(f"{name}({given})", template, FUNCTIONS[name])
        compute = e.compute if self.bounds else e.estimate
        routine = self.routines.setdefault(compute, f"routine{len(self.routines)}")
        pair, template = self.emit(f"{routine}({given})"), template.everywhere()
        self.stated[value := self.call(f"{pair}[0]", template, 0)] = self.emit(f"{pair}[1]")
        names = list(map(self.value, e.args))
        others = {n for i, n in enumerate(names) if not e.counts_rounding(i)}
        self.covered[value] = {n for n in names if self.relative.get(n) == 1} - others
        return value

    def symbol(self, expr: sp.Expr) -> sp.Symbol:
        symbol = _Variable(self.value(expr))
        self.names[symbol] = symbol.name
        return symbol

    def value(self, expr: sp.Expr) -> str:
        if expr not in self.names:
            self.names[expr] = self._value(expr)
        return self.names[expr]

    def _value(self, e: sp.Expr) -> str:
        if e.is_Relational:
            return self.emit(f"{self.value(e.lhs)}{e.rel_op}{self.value(e.rhs)}")
        if isinstance(e, sp.And | sp.Or):
            return self.emit(("&" if isinstance(e, sp.And) else "|").join(map(self.value, e.args)))
        if isinstance(e, sp.logic.boolalg.BooleanFunction):
            return self.value(e.to_nnf(simplify=False))
        if not e.free_symbols and _has_digits(e):
            return self.constant(e)
        if e.is_Add:
            return reduce(self.plus, map(self.value, e.args))
        if e.is_Mul:  # the number last, so that t and −t share their work
            number, rest = sp.sift(
                e.args, lambda f: not f.free_symbols and _has_digits(f), binary=True
            )
            return reduce(self.times, map(self.value, [*rest, sp.Mul(*number)]))
        if e.is_Pow:
            return self._power(self.symbol(e.base), e.exp)
        if isinstance(e, Where):
            return self.branch(
                self.emit(f"{self.value(e.args[0])}<0"), *map(self.value, e.args[1:])
            )
        if isinstance(e, Mass):  # its derivative needs none of the branches that keep its digits
            name = self.value(by_tails(*e.args))
            slopes = (partial(self.value, e.fdiff(i)) for i in (1, 2))
            self.shortcuts[name] = list(zip(map(self.value, e.args), slopes, strict=True))
            return name
        if isinstance(e, sp.Piecewise):
            result = self.constant(sp.nan)
            for piece, condition in reversed(e.args):
                name = self.value(piece)
                result = (
                    name
                    if condition is sp.true
                    else self.branch(self.value(condition), name, result)
                )
            return result
        if isinstance(e, sp.Max | sp.Min):
            order = ">" if isinstance(e, sp.Max) else "<"
            pick = lambda a, b: self.branch(self.emit(f"{a}{order}{b}"), a, b)  # noqa: E731
            return reduce(pick, map(self.value, e.args))
        if isinstance(e, sp.sign | sp.Heaviside):
            z = e.args[0]
            return self.value(Where(z, e.func(-1), Where(-z, 1, e.func(0, *e.args[1:]))))
        if isinstance(e, sp.DiracDelta):
            return self.value(Where(-sp.Abs(e.args[0], evaluate=False), 0, sp.nan))
        return self.function(e)

    def _power(self, base: sp.Symbol, exponent: sp.Expr) -> str:
        if exponent == -1:
            return self.call(f"DIV({self.constant(1)};{base})", 1 / base, 1)
        if exponent == sp.S.Half:
            return self.call(f"sqrt({base})", sp.sqrt(base), 1)
        if not (exponent.is_Rational and exponent.q <= 2 and abs(exponent) <= 64):
            power = self.symbol(exponent)
            return self.library_call(f"power({base},{power})", base**power, _POWER)
        if exponent < 0:
            return self._power(self.symbol(base**-exponent), sp.S.NegativeOne)
        half = exponent.p // exponent.q if exponent.q == 2 else exponent // 2
        return self.times(self.value(base**half), self.value(base ** (exponent - half)))

    def size(self, name: str) -> str:
        """The absolute value, without a call where the sign is known."""
        if name in self.positive:
            return name
        return self.negated[name] if name in self.negated else self.emit(f"abs({name})")

    def propagate(self, name: str, by: str) -> str | None:
        """The derivative by the argument `by`, or the error bound if `by` is empty. None is 0."""
        waiting = [name]  # inputs first, without recursion: a long sum is a long chain
        while waiting:
            last = waiting.pop()
            if (last, by) in self.derived:
                continue
            if missing := [n for n in self._inputs(last, by) if (n, by) not in self.derived]:
                waiting += [last, *missing]
            else:
                self.derived[last, by] = self._propagate(last, by)
        return self.derived[name, by]

    def _inputs(self, name: str, by: str) -> Sequence[str]:
        """The variables whose changes or errors make up those of this one."""
        if by and name in self.shortcuts:
            return [child for child, _ in self.shortcuts[name]]
        if name in self.branches:
            return self.branches[name][1:]
        inputs = [child for child, _ in self.partials.get(name, ())]
        return inputs if by else [child for child in inputs if child not in self.relative]

    def _propagate(self, name: str, by: str) -> str | None:
        if name in self.branches and not (by and name in self.shortcuts):
            condition, *sides = self.branches[name]
            a, b = (self.propagate(side, by) for side in sides)
            return (a or b) and self.branch(condition, a or self.constant(0), b or self.constant(0))
        if name == by:
            return name if self.logarithmic else self.constant(1)
        if by:
            partials = self.shortcuts.get(name) or self.partials.get(name, [])
            changes = [(self.propagate(n, by), slope) for n, slope in partials]
            terms = [self.times(change, slope()) for change, slope in changes if change]
        else:
            terms = self._errors(name)
        return reduce(self.plus, terms) if terms else None

    def _errors(self, name: str) -> list[str]:
        """The terms of a variable's error bound: what its inputs bring, and its own rounding."""
        if name in self.relative:
            return self._roundings(name, self.relative[name])
        covered, count = self.covered.get(name, ()), self.roundings[name]
        partials = [pair for pair in self.partials[name] if pair[0] not in covered]
        if name in self.products:  # a factor's known relative error is the product's
            count += sum(self.relative.get(child, 0) for child, _ in partials)
            partials = [pair for pair in partials if pair[0] not in self.relative]
        inner = self.losses[name].argument if name in self.losses else 0
        terms = []
        for child, slope in partials:
            if child in self.relative:
                errors = self._roundings(child, self.relative[child] + inner)
            else:
                errors = [
                    *filter(None, [self.propagate(child, "")]),
                    *self._roundings(child, inner),
                ]
            if errors:
                terms.append(self._passed_on(name, reduce(self.plus, errors), self.size(slope())))
        terms += self._roundings(name, count)
        if (
            name in self.products
            and len(partials) == 2
            and all(self._cancels(n) for n, _ in partials)
        ):
            first, second = (str(self.propagate(child, "")) for child, _ in partials)
            terms.append(self.times(self.times(first, "eps"), second))  # both factors may be 0
        terms += ["flushed"] if name in self.losses else []
        return [*terms, self.stated[name]] if name in self.stated else terms

    def _cancels(self, name: str) -> bool:
        return name in self.sums and name not in self.positive

    def _roundings(self, name: str, count: int) -> list[str]:
        return [self.times(self.constant(count), self.size(name))] if count else []

    def _passed_on(self, name: str, error: str, slope: str) -> str:
        """What an input's error adds to that of `name`: error · slope, if that is not 0·inf."""
        product, source = self.times(error, slope), self.sources[name]
        if _ROOT_LIKE.match(source):
            most = self.times(self.constant(_ROOT_FACTOR), self.emit(f"sqrt(DIV({error};eps))"))
            return self.branch(self.emit(f"{product}<{most}"), product, most)
        if _SATURATING.match(source) and not self.lazy:  # a lazy kit raises at an overflow
            return self.emit(f"no_nan({product})")
        return product

    def compile(
        self,
        outputs: Sequence[sp.Expr],
        lazy: bool,
        logs: tuple[int, ...],
        bounds: bool,
        count: int | None = None,
    ) -> CodeType:
        """The code that defines `kernel`. It needs a kit, the constants and the routines.

        The first `count` outputs, or all of them, get derivatives and bounds.
        """
        self.lazy, self.bounds = lazy, bounds
        values = [self.value(output) for output in outputs]
        results = list(values)
        for by in [self.arguments[i] for i in logs] + [""] * bounds:
            results += [self.propagate(name, by) or self.constant(0) for name in values[:count]]
        return compile(self._source(results, lazy), "<kernel>", "exec")

    def _source(self, results: list[str], lazy: bool) -> str:
        choice = r"\2 if \1 else \3" if lazy else r"where(\1,\2,\3)"
        steps = [(name, source) for source, name in self.lines.items()]
        steps.append(("", f"return ({''.join(f'{r},' for r in results)})"))
        lines = []
        for name, source in with_signs_folded(steps):
            source = re.sub(r"IF\((\w+);(\w+);(\w+)\)", choice, source)
            source = re.sub(r"DIV\((\w+);(\w+)\)", r"\1/\2" if lazy else r"div(\1,\2)", source)
            lines.append((name, source))
        return "\n".join([f"def kernel({', '.join(self.arguments)}):", *listing(lines)])


@lru_cache(maxsize=4096)
def _has_digits(constant: sp.Expr) -> bool:
    """Whether a constant can be told from zero. If not, its steps show that in its error bound."""
    try:
        evaluated(constant, 2)
    except AccuracyError:
        return False
    return True


def _is_float(value: sp.Expr) -> bool:
    """Whether every kit holds a constant exactly."""
    if value.is_Rational:
        return abs(value.p) < 2**53 and value.q < 2**53 and value.q.bit_count() == 1
    return value in (sp.oo, -sp.oo, sp.nan)


def _has_real_order(e: sp.Expr) -> bool:
    if isinstance(e, sp.LambertW):
        return e.args[1:] in ((), (-1,))
    return bool(e.args[0].is_Integer and e.args[0] >= 0)

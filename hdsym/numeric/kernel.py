"""Compile sympy expressions to straight-line code, with derivatives and rounding-error bounds.

The source is made from the expression tree alone: it holds numbered variables and the names of a
kit's functions, never a user's text.
"""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from types import CodeType
from typing import Any

import sympy as sp

from hdsym.errors import InvalidInput
from hdsym.numeric.kits import FLOATS, Kit
from hdsym.numeric.listing import listing
from hdsym.symbolic.nodes import GammaRatio, Where, stable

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
_FUNCTION_ULPS = 4  # what one call of a library function may lose


class Kernel:
    """Expressions of some arguments, for any kind of number.

    `kernel.on(kit)` is a function of the arguments that returns the outputs. With
    `logs=(i, j)` it goes on with a·∂/∂a of each output for argument i, then for j. With
    `bounds=True` it ends with a bound on each output's error, in units of `kit.eps`, that
    covers the rounding of the arguments and of every step.
    """

    def __init__(self, arguments: Sequence[sp.Symbol], outputs: Sequence[sp.Expr]) -> None:
        self.arguments = tuple(arguments)
        self.outputs = tuple(map(sp.S, outputs))
        self._compiled: dict[Any, Callable[..., tuple]] = {}
        self._code: dict[Any, tuple[CodeType, dict]] = {}

    def on(
        self, kit: Kit, logs: tuple[int, ...] = (), bounds: bool = False
    ) -> Callable[..., tuple]:
        key = kit, logs, bounds
        if key not in self._compiled:
            if kit.borrow:
                return kit.borrow(self.on(FLOATS, logs, bounds))
            variant = kit.lazy, logs, bounds
            if variant not in self._code:
                self._code[variant] = _Program(self.arguments).compile(self._stable, *variant)
            code, constants = self._code[variant]
            namespace = vars(kit) | {name: kit.number(c) for c, name in constants.items()}
            exec(code, namespace)
            self._compiled[key] = namespace["kernel"]
        return self._compiled[key]

    @cached_property
    def _stable(self) -> list[sp.Expr]:
        return [stable(output) for output in self.outputs]

    def substituted(self, *values: sp.Expr) -> tuple[sp.Expr, ...]:
        """The outputs as formulas in the given values."""
        table = dict(zip(self.arguments, map(sp.S, values), strict=True))
        return tuple(output.xreplace(table) for output in self.outputs)


class _Program:
    """Assignments that are each made once, and for each the partial derivatives by its inputs."""

    def __init__(self, arguments: Sequence[sp.Symbol]) -> None:
        self.arguments = [f"a{i}" for i in range(len(arguments))]
        self.names: dict[Any, str] = dict(zip(arguments, self.arguments, strict=True))
        self.lines: dict[str, str] = {}
        self.constants: dict[sp.Expr, str] = {}
        self.partials: dict[str, list[tuple[str, Callable[[], str]]]] = {}
        self.roundings: dict[str, int] = {}
        self.branches: dict[str, tuple[str, str, str]] = {}
        self.positive = {n for a, n in self.names.items() if a.is_nonnegative}
        self.negated: dict[str, str] = {}  # what is known to be negative, and its absolute value
        self.relative: dict[str, int] = dict.fromkeys(self.arguments, 1)
        self.products: set[str] = set()
        self.derived: dict[tuple[str, str], str | None] = {}

    def emit(self, source: str, roundings: int = 1, *partials: tuple[str, Any]) -> str:
        name = self.lines.setdefault(source, f"v{len(self.lines)}")
        self.partials.setdefault(name, list(partials))
        self.roundings.setdefault(name, roundings)
        inputs = _NAME.findall(source)
        square = "*" in source and len(set(inputs)) == 1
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
            self.relative[name] = int(not (value.is_Integer and abs(value) < 2**53))
            if value.is_nonnegative:
                self.positive.add(name)
            elif value.is_negative:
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
        return self.emit(f"{a}+{b}", 1, (a, lambda: one), (b, lambda: one))

    def branch(self, condition: str, a: str, b: str) -> str:
        name = self.emit(f"IF({condition};{a};{b})", 0)
        self.branches[name] = condition, a, b
        return name

    def call(self, source: str, template: sp.Expr, roundings: int) -> str:
        """A function of variables, whose derivatives sympy gives from `template`."""

        def partial(symbol: sp.Symbol) -> str:
            self.names[template] = self.lines[source]
            if isinstance(template, sp.Abs):
                return self.value(Where(symbol, -1, 1))
            if isinstance(template, GammaRatio):  # an upper bound, for error bounds alone
                return self.value(template / symbol)
            if not template.is_Pow:
                return self.value(template.fdiff())
            base, power = template.args
            if power.is_Number:
                return self.value(power * base ** (power - 1))
            factor = power / base if symbol == base else sp.log(base)
            # A base of exactly 0 passes nothing on.
            return self.value(Where(-sp.Abs(base, evaluate=False), template * factor, 0))

        symbols = sorted(template.free_symbols, key=str)
        return self.emit(source, roundings, *((s.name, lambda s=s: partial(s)) for s in symbols))

    def symbol(self, expr: sp.Expr) -> sp.Symbol:
        symbol = sp.Symbol(self.value(expr))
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
        if not e.free_symbols:
            return self.constant(e)
        if e.is_Add:
            return reduce(self.plus, map(self.value, e.args))
        if e.is_Mul:  # the number last, so that t and −t share their work
            rest, number = sp.sift(e.args, lambda f: bool(f.free_symbols), binary=True)
            return reduce(self.times, map(self.value, [*rest, sp.Mul(*number)]))
        if e.is_Pow:
            return self._power(self.symbol(e.base), e.exp)
        if isinstance(e, Where):
            return self.branch(
                self.emit(f"{self.value(e.args[0])}<0"), *map(self.value, e.args[1:])
            )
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
        name = "abs" if isinstance(e, sp.Abs) else type(e).__name__
        if name != "abs" and not (e.is_Function and hasattr(FLOATS, name)):
            raise InvalidInput(f"hdsym cannot evaluate {name}. Write it with the usual functions.")
        z = self.symbol(e.args[0])
        return self.call(f"{name}({z})", e.func(z), 0 if name == "abs" else _FUNCTION_ULPS)

    def _power(self, base: sp.Symbol, exponent: sp.Expr) -> str:
        if exponent == -1:
            return self.call(f"DIV({self.constant(1)};{base})", 1 / base, 1)
        if exponent == sp.S.Half:
            return self.call(f"sqrt({base})", sp.sqrt(base), 1)
        if not (exponent.is_Rational and exponent.q <= 2 and abs(exponent) <= 64):
            power = self.symbol(exponent)
            return self.call(f"power({base},{power})", base**power, _FUNCTION_ULPS)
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
        """a·∂name/∂a for the argument `by`, or the error bound if `by` is empty. None is 0."""
        if (name, by) not in self.derived:
            self.derived[name, by] = self._propagate(name, by)
        return self.derived[name, by]

    def _propagate(self, name: str, by: str) -> str | None:
        def size(n: str) -> str:
            return n if by else self.size(n)

        if name in self.branches:
            condition, *sides = self.branches[name]
            a, b = (self.propagate(side, by) for side in sides)
            return (a or b) and self.branch(condition, a or self.constant(0), b or self.constant(0))
        if name not in self.partials and (by or name[0] == "c"):
            return name if name == by else None  # a constant's rounding counts where it is used
        if not by and name in self.relative:
            return self.times(self.constant(self.relative[name]), size(name))
        partials, count = self.partials[name], self.roundings[name]
        if not by and name in self.products:  # a factor's known relative error is the product's
            count += sum(self.relative.get(child, 0) for child, _ in partials)
            partials = [pair for pair in partials if pair[0] not in self.relative]
        elif count:
            count += any(child[0] == "c" for child, _ in partials)
        changes = [(self.propagate(child, by), partial) for child, partial in partials]
        terms = [self.times(change, size(partial())) for change, partial in changes if change]
        if not by and count:
            terms.append(self.times(self.constant(count), size(name)))
            terms += ["tiny"] * (self.roundings[name] == _FUNCTION_ULPS)
        return reduce(self.plus, terms) if terms else None

    def compile(
        self, outputs: Sequence[sp.Expr], lazy: bool, logs: tuple[int, ...], bounds: bool
    ) -> tuple[CodeType, dict]:
        """The code that defines `kernel`, and the constants that it names."""
        values = [self.value(output) for output in outputs]
        results = list(values)
        for by in [self.arguments[i] for i in logs] + [""] * bounds:
            results += [self.propagate(name, by) or self.constant(0) for name in values]
        return compile(self._source(results, lazy), "<kernel>", "exec"), self.constants

    def _source(self, results: list[str], lazy: bool) -> str:
        choice = r"\2 if \1 else \3" if lazy else r"where(\1,\2,\3)"
        lines = []
        for source, name in self.lines.items():
            source = re.sub(r"IF\((\w+);(\w+);(\w+)\)", choice, source)
            source = re.sub(r"DIV\((\w+);(\w+)\)", r"\1/\2" if lazy else r"div(\1,\2)", source)
            lines.append((name, source))
        body = listing([*lines, ("", f"return ({''.join(f'{r},' for r in results)})")])
        return "\n".join([f"def kernel({', '.join(self.arguments)}):", *body])

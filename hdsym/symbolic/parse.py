"""Typed text to sympy, by a pass over its tokens and a walk of its tree. Nothing is run as code."""

import ast
import difflib
import numbers
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from hdsym.errors import InvalidInput
from hdsym.symbolic.operations import (
    COMMA,
    CONSTANTS,
    FUNCTIONS,
    MAX_LENGTH,
    MAX_NESTING,
    apply,
    as_condition,
    as_formula,
    checked,
    combine,
    decimal,
    exact_number,
    function_named,
    limit,
    rebuild,
)
from hdsym.symbolic.special import x
from hdsym.symbolic.tokens import NUMBER, syntax_tree

__all__ = ["build", "decimal", "expression", "parse", "parse_condition", "syntax_tree"]

# fmt: off
_COMPARISONS = {ast.Lt: sp.Lt, ast.LtE: sp.Le, ast.Gt: sp.Gt, ast.GtE: sp.Ge, ast.Eq: sp.Eq,
                ast.NotEq: sp.Ne}
# fmt: on
_GLUED = re.compile("([a-zA-Z]|alpha|beta|gamma|delta|lambda|mu|sigma|tau|theta)x")
_HINTS = {
    "logcosh": "Write log(cosh(x)).",
    "huber": "In Python, give hd.Huber(delta) instead of text.",
    "n": "A normal law is Gaussian(mean=…, variance=…).",
    "normal": "A normal law is Gaussian(mean=…, variance=…).",
}


@lru_cache(maxsize=512)
def parse(text: str) -> sp.Expr:
    """The formula that a text stands for. Any unknown name is a plain symbol."""
    result = as_formula(build(syntax_tree(text)))
    if sp.Symbol("X") in result.free_symbols and not result.has(x):
        raise InvalidInput("The formula has a capital X and no x. Write the variable as x.")
    return result


@lru_cache(maxsize=512)
def parse_condition(text: str) -> Boolean:
    """The condition that a text such as "s_hat != 0 and s == 0" stands for."""
    return as_condition(build(syntax_tree(text)))


def expression(source: Any) -> sp.Expr:
    """A text, a sympy expression or a number, as an exact and checked formula in our x."""
    if isinstance(source, str):
        return parse(source)
    if isinstance(source, sp.Expr):
        level, size, depth = [source], 0, 0
        while level := [arg for node in level for arg in node.args]:
            size, depth = size + len(level), depth + 1
            limit(size, MAX_LENGTH, "The number of terms in the expression")
            limit(depth, 2 * MAX_NESTING, "The nesting of operations")
        return rebuild(source)
    if isinstance(source, numbers.Rational) and not isinstance(source, bool):
        return checked(sp.Rational(int(source.numerator), int(source.denominator)))
    if hasattr(source, "_mpf_"):
        return rebuild(sp.Float(source, precision=max(53, source._mpf_[3])))
    if isinstance(source, Decimal) and source.is_finite():
        return exact_number(str(source))
    if isinstance(source, numbers.Real | Decimal) and not isinstance(source, bool):
        return decimal(source)  # type: ignore[arg-type]
    kind = "Python function" if callable(source) else type(source).__name__
    raise InvalidInput(
        f'A {kind} is not a formula. Give text such as "log(cosh(x))", or a sympy expression in x.'
    )


def build(node: ast.expr, constructors: Mapping[str, Callable[..., Any]] | None = None) -> Any:
    """The value of a tree: a formula, a condition, or a list, tuple or dict of values.

    `constructors` are further names that may be called, in any letter case and with keywords.
    What they return may be added and multiplied.
    """
    known = {name.lower(): call for name, call in (constructors or {}).items()}

    def walk(node: Any, depth: int) -> Any:
        limit(depth, 2 * MAX_NESTING, "The nesting of operations")

        def each(*nodes: Any) -> list[Any]:
            return [walk(child, depth + 1) for child in nodes]

        match node:
            case ast.Constant(str(text)):
                return exact_number(text) if re.fullmatch(NUMBER, text) else parse(text)
            case ast.Name(name) if name in CONSTANTS:
                return checked(CONSTANTS[name])
            case ast.Name(name) if name.lower() in known:
                return _construct(name, known[name.lower()], [], {})
            case ast.Name(name):
                if name in FUNCTIONS and name not in ("phi", "Phi"):
                    raise InvalidInput(f"{name} needs an argument in brackets, as in {name}(x).")
                if _GLUED.fullmatch(name):
                    raise InvalidInput(
                        f"{name} may be a name or a product. Write {name[:-1]}*x, or rename it."
                    )
                return sp.Symbol(name)
            case ast.UnaryOp(ast.Not(), inner):
                return apply(sp.Not, *each(inner))
            case ast.UnaryOp(sign, inner):
                return combine(sp.Mul, [sp.S(-1 if type(sign) is ast.USub else 1), *each(inner)])
            case ast.BinOp(left, ast.Pow(), right):
                return apply(sp.Pow, *each(left, right))
            case ast.BinOp(left, ast.Mult(), right):
                return combine(sp.Mul, each(left, right))
            case ast.BinOp(left, ast.Div(), right):
                return combine(sp.Mul, [*each(left), apply(sp.Pow, *each(right), sp.S(-1))])
            case ast.BinOp(_, ast.Add() | ast.Sub(), _):
                terms = []  # a long sum is not deep nesting
                while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
                    minus = isinstance(node.op, ast.Sub)
                    terms.append(ast.UnaryOp(ast.USub(), node.right) if minus else node.right)
                    node = node.left
                return combine(sp.Add, each(node, *reversed(terms)))
            case ast.BoolOp(joint, values):
                return apply(sp.And if isinstance(joint, ast.And) else sp.Or, *each(*values))
            case ast.Compare(left, signs, rest) if all(type(s) in _COMPARISONS for s in signs):
                sides = each(left, *rest)
                heads = [_COMPARISONS[type(sign)] for sign in signs]
                return sp.And(*map(apply, heads, sides, sides[1:]))
            case ast.IfExp(test, body, otherwise):
                return FUNCTIONS["where"](*each(test, body, otherwise))
            case ast.Tuple(items):
                return tuple(each(*items))
            case ast.List(items):
                return each(*items)
            case ast.Dict(keys, values) if all(keys):
                table = dict(zip(map(as_formula, each(*keys)), each(*values), strict=True))
                if len(table) < len(keys):
                    raise InvalidInput("A value stands twice in {…}. Give each value once.")
                return table
            case ast.Call(ast.Name(name), args, keywords) if all(k.arg for k in keywords):
                call = known.get(name.lower()) or function_named(name)
                if call is None:
                    raise _unknown(name, [*(constructors or ()), *FUNCTIONS])
                named = {str(k.arg): each(k.value)[0] for k in keywords}
                if len(named) < len(keywords):
                    raise InvalidInput(f"{name} is given a keyword twice. Give each once.")
                return _construct(name, call, each(*args), named)
        raise InvalidInput("Only numbers, names, + - * / ^ and functions may stand in a formula.")

    return walk(node, 0)


def _construct(name: str, call: Callable[..., Any], args: list[Any], named: dict[str, Any]) -> Any:
    try:
        return call(*args, **named)
    except TypeError as error:
        cause = (
            f"{len(args)} arguments"
            if function_named(name) is call
            else f"these arguments: {error}"
        )
        raise InvalidInput(f"{name} does not take {cause}. {COMMA}") from None


def _unknown(name: str, names: list[str]) -> InvalidInput:
    close = difflib.get_close_matches(name, names, n=2, cutoff=0.65)
    hint = f"Did you mean {' or '.join(close)}?" if close else f"Use {', '.join(names)}."
    hint = _HINTS.get(name.lower(), hint)
    return InvalidInput(f"{name} is not a known function. {hint} For a product, write {name}*(…).")

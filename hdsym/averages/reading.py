"""Formulas, assumptions and values as users give them, where averages may stand."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

import sympy as sp

from hdsym.averages.joint_gaussian import JointGaussian
from hdsym.averages.node import Average
from hdsym.errors import InvalidInput
from hdsym.laws import catalogue
from hdsym.laws.constructors import LAWS, constructor
from hdsym.laws.law import Law
from hdsym.laws.marchenko_pastur import MarchenkoPastur
from hdsym.numeric.arithmetic import namesakes
from hdsym.numeric.inputs import exact
from hdsym.symbolic import special
from hdsym.symbolic.operations import apply, as_condition, as_formula, limit
from hdsym.symbolic.parse import build, expression, syntax_tree

MAX_NODES = 200_000  # of a sympy expression; high derivatives reach some thousands
_SUBSCRIPT = re.compile(r"⟩_(?:(\w+)|\{((?:[^{}]|\{[^{}]*\})*)\})")
_FURTHER = sp.asin, sp.acos, sp.acosh, sp.LambertW, sp.DiracDelta, special.OwenT


def _average(function: Any, *over: Any) -> sp.Expr:
    """Average(f, z), Average(f, y, z), Average(f, s, Laplace(b)), or with a law for (u, v)."""
    table: dict[Any, Any] = {}
    for item, before in zip(over, (None, *over), strict=False):
        if isinstance(item, Law | JointGaussian) and isinstance(before, sp.Symbol | tuple):
            table[before] = item
        elif isinstance(item, sp.Symbol | tuple) and item not in table:
            table[item] = catalogue.Gaussian()
        else:
            table = {}
            break
    if not table:
        raise InvalidInput(
            "Write Average(f, z) for a standard Gaussian z, or Average(f, s, Laplace(b))."
        )
    return Average(as_formula(function), table)


def _integral(function: Any, *limits: Any) -> sp.Expr:
    for each in limits or [None]:
        if not (isinstance(each, tuple) and len(each) == 3 and isinstance(each[0], sp.Symbol)):
            raise InvalidInput("Write an integral as Integral(f, (t, lower, upper)).")
    return sp.Integral(as_formula(function), *(tuple(map(as_formula, each)) for each in limits))


@cache
def _constructors() -> dict[str, Callable[..., Any]]:
    """What text may call, besides the functions of every formula."""
    laws = {name: constructor(kind) for name, kind in LAWS.items()}
    further = {head.__name__: lambda *args, head=head: apply(head, *args) for head in _FURTHER}
    return {
        **laws,
        **further,
        "arcsin": further["asin"],
        "arccos": further["acos"],
        "coth": lambda z: 1 / apply(sp.tanh, z),
        "JointGaussian": constructor(JointGaussian),
        "MarchenkoPastur": constructor(MarchenkoPastur),
        "Average": _average,
        "Integral": _integral,
    }


def _built(text: str) -> Any:
    """The value of a text, in which an average may also be written as it prints."""
    text = _SUBSCRIPT.sub(lambda m: f", {m[1] or m[2].replace('~', ',')})", text)
    return build(syntax_tree(text.replace("⟨", " Average(")), _constructors())


@lru_cache(maxsize=512)
def _parsed(text: str) -> sp.Expr:
    return as_formula(_built(text))


def law_from_text(text: str) -> Any:
    """A law written as in Python, such as "Laplace(b)"."""
    return _built(text)


def formula(source: Any) -> sp.Expr:
    """Text, a sympy expression or a number as an exact formula, with one symbol for each name."""
    if isinstance(source, str):
        return _parsed(source)
    return _checked(source) if isinstance(source, sp.Expr) else expression(source)


@lru_cache(maxsize=512, typed=True)
def _checked(expr: sp.Expr) -> sp.Expr:
    for count, _ in enumerate(sp.preorder_traversal(expr)):
        limit(count, MAX_NODES, "The number of terms in the expression")
    return unified([expr.xreplace({f: exact(f) for f in expr.atoms(sp.Float)})])[0]


def unified(formulas: Iterable[sp.Basic]) -> list[sp.Basic]:
    """The formulas with the user's own symbol in place of each one that text made."""
    formulas = list(formulas)
    named = {s for f in formulas for s in f.free_symbols if not isinstance(s, sp.Dummy)}
    table = namesakes(list(named - {special.x}))
    if own := [s for s in named if s.name == "x" and s != special.x]:
        table[special.x] = own[0]
    return [f.xreplace(table) for f in formulas]


def symbol_in(expr: sp.Basic, name: Any) -> sp.Symbol:
    """The expression's symbol of that name, or else the one that text would make."""
    if not isinstance(name, str | sp.Symbol):
        raise InvalidInput(f"{name!r} is not a symbol or the name of one.")
    if name in expr.free_symbols:
        return name
    own = {s.name: s for s in expr.free_symbols}
    return own.get(str(name), sp.Symbol(name) if isinstance(name, str) else name)


def relations(assume: Any, expr: sp.Basic = sp.S.Zero) -> tuple[sp.Rel, ...]:
    """Assumptions, as text, sympy or a list of them, in the symbols of `expr`."""
    items = assume if isinstance(assume, list | tuple) else [] if assume is None else [assume]
    found = []
    for item in items:
        item = _built(item) if isinstance(item, str) else sp.S.true if item is True else item
        for each in item if isinstance(item, tuple) else [item]:
            found += [c for c in sp.And.make_args(as_condition(each)) if c is not sp.true]
    if not all(isinstance(c, sp.Rel) for c in found):
        raise InvalidInput("assume takes relations that can all hold, such as '0 < q < 1'.")
    return tuple(
        c.xreplace({s: symbol_in(expr, s) for s in c.free_symbols}).xreplace(
            {f: exact(f) for f in c.atoms(sp.Float)}
        )
        for c in found
    )


def by_name(values: Any, what: str = "values") -> dict[str, Any]:
    """A dict whose keys are names or symbols, with names as its keys."""
    if values is None:
        return {}
    if not isinstance(values, Mapping) or not all(isinstance(k, str | sp.Symbol) for k in values):
        raise InvalidInput(f"{what} must be a dict from names to values, such as {{'q': 0.5}}.")
    table = {key if isinstance(key, str) else key.name: value for key, value in values.items()}
    if len(table) < len(values):
        raise InvalidInput(f"{what} has one name twice. Give each once.")
    return table

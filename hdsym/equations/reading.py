"""Equations and the ranges of their unknowns, as users give them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sympy as sp

from hdsym.averages.reading import formula, unified
from hdsym.equations.system import Ends
from hdsym.errors import InvalidInput
from hdsym.numeric.inputs import EXTENDED, exact, read
from hdsym.symbolic.operations import CONSTANTS

MAX_UNKNOWNS = 12  # the starts of a search cover more dimensions too thinly
_BRACKET_OR_EQUALS = re.compile(r"[(\[{⟨]|[)\]}⟩]|(?<![<>!=])==?(?!=)")


def sides(equation: Any) -> tuple[sp.Expr, sp.Expr]:
    """The two sides of a `sympy.Eq`, or of text with one = outside brackets."""
    if isinstance(equation, sp.Eq):
        return formula(equation.lhs), formula(equation.rhs)
    if isinstance(equation, bool | sp.logic.boolalg.BooleanAtom):
        raise InvalidInput(
            f"An equation has become {equation}. Write sympy.Eq(a, b, evaluate=False), not a == b."
        )
    if not isinstance(equation, str):
        raise InvalidInput(f"{equation} is no equation. Give text with =, or a sympy.Eq.")
    depth, signs = 0, []
    for match in _BRACKET_OR_EQUALS.finditer(equation):
        depth += (match[0] in "([{⟨") - (match[0] in ")]}⟩")
        signs += [match] * (match[0][0] == "=" and depth == 0)
    if len(signs) != 1:
        raise InvalidInput(f"{equation!r} needs exactly one =. Give each equation by itself.")
    return formula(equation[: signs[0].start()]), formula(equation[signs[0].end() :])


def listed(equations: Any) -> list:
    if isinstance(equations, str | sp.Rel | bool) or not isinstance(equations, Iterable):
        return [equations]
    return list(equations)


def read_unknowns(
    unknowns: Any, formulas: Sequence[sp.Expr]
) -> tuple[dict[sp.Symbol, Ends], list[sp.Expr]]:
    """Each unknown with its range, and the formulas with one symbol for each name."""
    if isinstance(unknowns, str | sp.Symbol):
        unknowns = unknowns.replace(",", " ").split() if isinstance(unknowns, str) else [unknowns]
    if not isinstance(unknowns, Iterable):
        raise InvalidInput("unknowns must be names, or a dict such as {'q': (0, 1)}.")
    pairs = (
        list(unknowns.items()) if isinstance(unknowns, Mapping) else [(u, None) for u in unknowns]
    )
    if not all(isinstance(name, str | sp.Symbol) for name, _ in pairs):
        raise InvalidInput("Each unknown must be a name or a symbol.")
    if not 0 < len(pairs) <= MAX_UNKNOWNS or len({str(name) for name, _ in pairs}) < len(pairs):
        raise InvalidInput(f"Give 1 to {MAX_UNKNOWNS} unknowns, and each once.")
    ends = [end for name, given in pairs for end in _ends(str(name), given)]
    own = [name for name, _ in pairs if isinstance(name, sp.Symbol)]
    every = unified([*formulas, *ends, *own])
    formulas, ends = every[: len(formulas)], every[len(formulas) :]
    symbols = {s.name: s for f in formulas for s in f.free_symbols}
    if constants := [
        str(name) for name, _ in pairs if str(name) in CONSTANTS.keys() - {"x", *symbols}
    ]:
        raise InvalidInput(f"In text, {constants[0]} is a constant. Give the unknown another name.")
    if absent := [str(name) for name, _ in pairs if str(name) not in symbols]:
        raise InvalidInput(
            f"The unknown {absent[0]} is in no equation. They hold {', '.join(sorted(symbols))}."
        )
    ranges = {}
    for (name, _), lower, upper in zip(pairs, ends[::2], ends[1::2], strict=False):
        symbol = symbols[str(name)]
        lower = sp.Max(lower, 0) if symbol.is_nonnegative else lower
        upper = sp.Min(upper, 0) if symbol.is_nonpositive else upper
        if (upper - lower).is_nonpositive or lower == sp.oo or upper == -sp.oo:
            raise InvalidInput(
                f"The range of {name} is empty. Give (lower, upper), with lower < upper."
            )
        ranges[symbol] = lower, upper
    if any(end.has(*ranges) for pair in ranges.values() for end in pair):
        raise InvalidInput("A range may hold parameters, but no unknown. Widen it.")
    return ranges, list(formulas)


def _ends(name: str, given: Any) -> Ends:
    if given is None:
        return -sp.oo, sp.oo
    if isinstance(given, sp.Interval):
        given = given.inf, given.sup
    if isinstance(given, str) or not hasattr(given, "__len__") or len(given) != 2:
        raise InvalidInput(f"The range of {name} must be a pair (lower, upper), not {given!r}.")
    ends = [
        default if end is None else read(end, f"An end of the range of {name}", EXTENDED, [])
        for end, default in zip(given, (-sp.oo, sp.oo), strict=True)
    ]
    if any(hasattr(end, "shape") for end in ends):
        raise InvalidInput(f"The range of {name} holds an array. Put a symbol in its place.")
    return exact(ends[0]), exact(ends[1])


def signed(symbol: sp.Symbol, ends: Ends) -> sp.Symbol:
    """The symbol with the sign that its range gives it, so that √(q²) is q."""
    if ends[0].is_nonnegative:
        return sp.Symbol(symbol.name, nonnegative=True)
    return sp.Symbol(symbol.name, **{"nonpositive" if ends[1].is_nonpositive else "real": True})

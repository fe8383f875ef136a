"""Typed text to sympy, by a pass over its tokens and a walk of its tree. Nothing is run as code."""

import ast
import difflib
import math
import numbers
import operator
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache, reduce
from typing import Any

import sympy as sp
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean, BooleanAtom, BooleanFunction

from hdsym.errors import InvalidInput
from hdsym.symbolic.special import Phi, phi, x

MAX_LENGTH = 4000  # characters of a text, or nodes of a sympy expression
MAX_NESTING = 30  # of brackets; twice this for operations
MAX_COMPOSITION = 8  # functions inside functions: sympy's time doubles with each
MAX_DEGREE = 500  # an exponent, multiplied through nested powers
MAX_DIGITS = 1200  # of a numerator or denominator, and of the size of any constant
MAX_ARGUMENTS = 20  # of one Max or Min
MAX_PIECES = 50

# fmt: off
_HEADS = (sp.exp, sp.log, sp.Abs, sp.Max, sp.Min, sp.sign, sp.Heaviside, sp.sinh, sp.cosh, sp.tanh,
          sp.asinh, sp.atanh, sp.sin, sp.cos, sp.tan, sp.atan, sp.erf, sp.erfc, Phi, phi)
_RECIPROCALS = {sp.sech: sp.cosh, sp.coth: sp.tanh, sp.cot: sp.tan}
_ALIASES = {"ln": "log", "fabs": "abs", "maximum": "max", "minimum": "min", "sgn": "sign",
            "arctan": "atan", "arcsinh": "asinh", "arsinh": "asinh", "arctanh": "atanh",
            "artanh": "atanh", "power": "pow", "Φ": "Phi", "φ": "phi", "ϕ": "phi"}
_CONSTANTS = {"x": x, "pi": sp.pi, "e": sp.E, "E": sp.E, "oo": sp.oo, "inf": sp.oo, "Inf": sp.oo,
              "infinity": sp.oo, "Infinity": sp.oo, "nan": sp.nan, "NaN": sp.nan,
              "True": sp.true, "true": sp.true, "False": sp.false, "false": sp.false}
_COMPARISONS = {ast.Lt: sp.Lt, ast.LtE: sp.Le, ast.Gt: sp.Gt, ast.GtE: sp.Ge, ast.Eq: sp.Eq,
                ast.NotEq: sp.Ne}
_SPELLINGS = str.maketrans({
    **dict.fromkeys("−–—‐‑", "-"), **dict.fromkeys("×·⋅∙∗", "*"), **dict.fromkeys("÷⁄∕", "/"),
    **dict.fromkeys("\u200b\u2060\ufeff", ""), **dict.fromkeys("‘’“”", '"'), "∣": "|", "𝑥": "x",
    "≤": "<=", "≥": ">=", "≠": "!=", "π": " pi ", "∞": " oo ", "ˆ": "^",
    **{c: f"({unicodedata.normalize('NFKC', c).replace('⁄', '/')})" for c in "½⅓⅔¼¾"},
    **{chr(c): chr(c - 0xFEE0) for c in range(0xFF01, 0xFF5F)},  # full-width forms
})
_OPERATORS = {"^": "**", "&": "and", "&&": "and", "~": "not"}
_WORDS = {"and", "or", "not", "if", "else"}
_RELATIONS = {"<", "<=", ">", ">=", "==", "!="}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "|": "|"}
# fmt: on
_NUMBER = r"(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(
    rf"(?P<number>{_NUMBER})|(?:(?:np|numpy|math|sp|sympy|hd)\.)?(?P<name>[α-ω](?=x\b)|[^\W\d]\w*)"
    r"""|(?P<quoted>"[^"]*"|'[^']*')|(?P<sign>\*\*|[<>=!]=|&&|[-+*/^<>=&|~,:()\[\]{}])|\S"""
)
_BARS = "Bars |…| must come in pairs and cannot be nested. Write abs(…) instead."
_COMMA = "If a comma is meant as a decimal comma, write a point: 0.5, not 0,5."


def decimal(value: float) -> sp.Rational:
    """The shortest decimal that rounds to this float, exactly: 0.1 gives 1/10."""
    if math.isnan(value):
        raise InvalidInput("nan is not a number. Give a real value.")
    if math.isinf(value):
        return sp.oo if value > 0 else -sp.oo
    return _number(str(value))


@lru_cache(maxsize=512)
def parse(text: str) -> sp.Expr:
    """The formula that a text stands for. Any unknown name is a plain symbol."""
    result = _formula(build(syntax_tree(text)))
    if sp.Symbol("X") in result.free_symbols and not result.has(x):
        raise InvalidInput("The formula has a capital X and no x. Write the variable as x.")
    return result


@lru_cache(maxsize=512)
def parse_condition(text: str) -> Boolean:
    """The condition that a text such as "s_hat != 0 and s == 0" stands for."""
    return _condition(build(syntax_tree(text)))


def expression(source: Any) -> sp.Expr:
    """A text, a sympy expression or a number, as an exact and checked formula in our x."""
    if isinstance(source, str):
        return parse(source)
    if isinstance(source, sp.Expr):
        level, size, depth = [source], 0, 0
        while level := [arg for node in level for arg in node.args]:
            size, depth = size + len(level), depth + 1
            _limit(size, MAX_LENGTH, "The number of terms in the expression")
            _limit(depth, 2 * MAX_NESTING, "The nesting of operations")
        return _rebuild(source)
    if isinstance(source, numbers.Rational) and not isinstance(source, bool):
        return _checked(sp.Rational(int(source.numerator), int(source.denominator)))
    if hasattr(source, "_mpf_"):
        return _rebuild(sp.Float(source, precision=max(53, source._mpf_[3])))
    if isinstance(source, Decimal) and source.is_finite():
        return _number(str(source))
    if isinstance(source, numbers.Real | Decimal) and not isinstance(source, bool):
        return decimal(source)  # type: ignore[arg-type]
    kind = "Python function" if callable(source) else type(source).__name__
    raise InvalidInput(
        f'A {kind} is not a formula. Give text such as "log(cosh(x))", or a sympy expression in x.'
    )


@dataclass
class _Bracket:
    """What the token pass knows of the innermost open bracket."""

    opener: str = ""
    function: str = ""
    compared: bool = False
    last_operator: str = ""
    divided: bool = False


def _tokens(text: str) -> list[re.Match[str]]:
    _limit(len(text), MAX_LENGTH, "The length of the text")
    if "\\" in text or "$" in text or "^{" in text:
        raise InvalidInput("LaTeX is not read. Write plain text, such as x^2/2 + log(cosh(x)).")
    text = re.sub("[⁻⁺]?[⁰¹²³⁴-⁹]+", lambda m: f"^({unicodedata.normalize('NFKC', m[0])})", text)
    text = text.translate(_SPELLINGS)
    text = re.sub(rf"√\s*((?>{_NUMBER}|\w+))(?!\s*(?:[\w(^]|\*\*))", r" sqrt(\1)", text)
    tokens = list(_TOKEN.finditer(re.sub(r"√\s*\(", " sqrt(", text)))
    if not tokens:
        raise InvalidInput('The text is empty. Give a formula, such as "x^2/2".')
    for token in tokens:
        if token[0] == "√":
            raise InvalidInput("It is unclear how far √ reaches. Write sqrt(…).")
        if token.lastgroup is None:
            raise InvalidInput(
                f"{token[0]!r} has no meaning in a formula. Use numbers, names, + - * / ^, "
                "brackets and functions such as exp(x)."
            )
    return tokens


def _ends_operand(token: re.Match[str]) -> bool:
    return token[0] in ")]}" or (token.lastgroup != "sign" and token[0] not in _WORDS)


def _is_or(tokens: list[re.Match[str]], i: int) -> bool:
    """Whether a bar after a comparison joins two conditions: no later bar would close it."""
    for j in range(i + 1, len(tokens)):
        if tokens[j][0] in _RELATIONS:
            return True
        if tokens[j][0] == "|":
            return not _ends_operand(tokens[j - 1])
    return True


def _check_product(tokens: list[re.Match[str]], i: int, bracket: _Bracket) -> None:
    """Refuse two operands side by side, unless they can only mean their product."""
    left, right = tokens[i - 1], tokens[i]
    a, b = left["name"], right["name"]
    if a and _function(a) and a != "phi":
        raise InvalidInput(f"{a} needs round brackets, as in {a}(x) or log(cosh(x)).")
    if i > 2 and tokens[i - 2][0] == "^" and _function(tokens[i - 3][0]) and right[0] == "(":
        raise InvalidInput("Put the power after the function's brackets, as in sin(x)^2.")
    if left[0] == "|" and right[0] != "|" and any(t[0] == "|" for t in tokens[i:]):
        raise InvalidInput(_BARS)
    if right[0] == "|" and any(t[0] in "+-" for t in tokens[i + 1 : i + 2]):
        raise InvalidInput(f"{_BARS} Before a bar, write * for a product.")
    if bracket.divided:
        raise InvalidInput("A product after / is ambiguous: for 1/2x write (1/2)*x or 1/(2*x).")
    touching = bracket.last_operator == "**" and left.end() == right.start() and left[0] != ")"
    if touching and (tokens[i - 3][0] != "x" or right[0] == "x"):
        raise InvalidInput("A product after ^ is ambiguous: for e^2x write e^(2*x) or e^2*x.")
    words = a and b and len(b) > 2 and not _function(b)
    if words or right.lastgroup in ("number", "quoted") or right[0] in "[{" or left[0] == "0":
        raise InvalidInput(
            f"An operator is missing between {left[0]} and {right[0]}. Write * for a product."
        )


def syntax_tree(text: str) -> ast.expr:
    """The Python tree of a text. Numbers are kept as string constants, so none is rounded."""
    tokens, stack = _tokens(text), [_Bracket()]
    source: list[str] = []
    operand = condition = False  # what the last token ended
    for i, token in enumerate(tokens):
        word, top = _OPERATORS.get(token[0], token[0]), stack[-1]
        before = (tokens[i - 1]["name"] or "") if operand else ""
        if word == "|" and operand and top.opener != "|" and top.compared:
            word = "or" if condition or _is_or(tokens, i) else word
        condition = False
        if word in ")]}" or (word == "|" == top.opener and operand):
            if _CLOSERS.get(top.opener) != word:
                unmatched = f"Unbalanced brackets: {word} closes nothing. Add or remove a bracket."
                raise InvalidInput(_BARS if top.opener == "|" else unmatched)
            stack.pop()
            condition = top.compared and top.function.lower() not in ("piecewise", "where")
            stack[-1].compared |= condition
            source.append(")" if word == "|" else word)
            operand = True
        elif word in _CLOSERS or (token.lastgroup != "sign" and word not in _WORDS):
            called = word == "(" and before and before not in _CONSTANTS
            if operand and not called:
                _check_product(tokens, i, top)
                source.append("*")
            operand = word not in _CLOSERS
            if word == "|" == top.opener:
                raise InvalidInput(_BARS)
            if not operand:
                stack.append(_Bracket(word, before if called else ""))
                _limit(len(stack) - 1, MAX_NESTING, "The nesting of brackets")
                source.append("abs(" if word == "|" else word)
            else:  # a placeholder, since Python rejects `lambda` and respells Greek letters
                source.append(f"_{i}" if token["name"] else repr(word.strip("\"'")))
        else:
            if word == "=" and not (top.function and before and not _function(top.function)):
                raise InvalidInput(
                    'Give the formula alone, without "f(x) =". To compare, write ==.'
                )
            in_number = i and re.match(r"\d,\d", token.string[token.start() - 1 :])
            if in_number and top.function.lower() in ("log", "ln", "heaviside"):
                raise InvalidInput(f"{_COMMA} Before a second argument, put a space.")
            if operand:
                top.last_operator = word
                top.divided = word == "/" or (top.divided and word == "**")
            top.compared = word in _RELATIONS or (top.compared and word != ",")
            source.append(word)
            operand = False
    if len(stack) > 1:
        unclosed = f"Unbalanced brackets: {stack[-1].opener} is never closed. Close it."
        raise InvalidInput(_BARS if stack[-1].opener == "|" else unclosed)
    try:
        tree = ast.parse(" ".join(source), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise InvalidInput(
            f"Cannot read {text.strip()[:80]!r}: a term is missing, or too many are chained. "
            'Write a formula such as "x^2/2 + 3*|x|".'
        ) from None
    for node in ast.walk(tree):
        field = {ast.Name: "id", ast.keyword: "arg"}.get(type(node), "")
        if (getattr(node, field, None) or "").startswith("_"):
            setattr(node, field, tokens[int(getattr(node, field)[1:])]["name"])
    return tree


def build(node: ast.expr, constructors: Mapping[str, Callable[..., Any]] | None = None) -> Any:
    """The value of a tree: a formula, a condition, or a list, tuple or dict of values.

    `constructors` are further names that may be called, in any letter case and with keywords.
    What they return may be added and multiplied.
    """
    known = {name.lower(): call for name, call in (constructors or {}).items()}

    def walk(node: Any, depth: int) -> Any:
        _limit(depth, 2 * MAX_NESTING, "The nesting of operations")

        def each(*nodes: Any) -> list[Any]:
            return [walk(child, depth + 1) for child in nodes]

        match node:
            case ast.Constant(str(text)):
                return _number(text) if re.fullmatch(_NUMBER, text) else parse(text)
            case ast.Name(name) if name in _CONSTANTS:
                return _checked(_CONSTANTS[name])
            case ast.Name(name) if name.lower() in known:
                return _construct(name, known[name.lower()], [], {})
            case ast.Name(name):
                if name in _FUNCTIONS and name not in ("phi", "Phi"):
                    raise InvalidInput(f"{name} needs an argument in brackets, as in {name}(x).")
                return sp.Symbol(name)
            case ast.UnaryOp(ast.Not(), inner):
                return _apply(sp.Not, *each(inner))
            case ast.UnaryOp(sign, inner):
                return _combine(sp.Mul, [sp.S(-1 if type(sign) is ast.USub else 1), *each(inner)])
            case ast.BinOp(left, ast.Pow(), right):
                return _apply(sp.Pow, *each(left, right))
            case ast.BinOp(left, ast.Mult(), right):
                return _combine(sp.Mul, each(left, right))
            case ast.BinOp(left, ast.Div(), right):
                return _combine(sp.Mul, [*each(left), _apply(sp.Pow, *each(right), sp.S(-1))])
            case ast.BinOp(_, ast.Add() | ast.Sub(), _):
                terms = []  # a long sum is not deep nesting
                while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
                    minus = isinstance(node.op, ast.Sub)
                    terms.append(ast.UnaryOp(ast.USub(), node.right) if minus else node.right)
                    node = node.left
                return _combine(sp.Add, each(node, *reversed(terms)))
            case ast.BoolOp(joint, values):
                return _apply(sp.And if isinstance(joint, ast.And) else sp.Or, *each(*values))
            case ast.Compare(left, signs, rest) if all(type(s) in _COMPARISONS for s in signs):
                sides = each(left, *rest)
                heads = [_COMPARISONS[type(sign)] for sign in signs]
                return sp.And(*map(_apply, heads, sides, sides[1:]))
            case ast.IfExp(test, body, otherwise):
                return _FUNCTIONS["where"](*each(test, body, otherwise))
            case ast.Tuple(items):
                return tuple(each(*items))
            case ast.List(items):
                return each(*items)
            case ast.Dict(keys, values) if all(keys):
                table = dict(zip(map(_formula, each(*keys)), each(*values), strict=True))
                if len(table) < len(keys):
                    raise InvalidInput("A value stands twice in {…}. Give each value once.")
                return table
            case ast.Call(ast.Name(name), args, keywords) if all(k.arg for k in keywords):
                call = known.get(name.lower()) or _function(name)
                if call is None:
                    raise _unknown(name, [*(constructors or ()), *_FUNCTIONS])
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
        cause = f"{len(args)} arguments" if _function(name) is call else f"these arguments: {error}"
        raise InvalidInput(f"{name} does not take {cause}. {_COMMA}") from None


def _unknown(name: str, names: list[str]) -> InvalidInput:
    close = difflib.get_close_matches(name, names, n=2, cutoff=0.65)
    hint = f"Did you mean {' or '.join(close)}?" if close else f"Use {', '.join(names)}."
    return InvalidInput(f"{name} is not a known function. {hint} For a product, write {name}*(…).")


def _function(name: str) -> Callable[..., Any] | None:
    name = name if name in _FUNCTIONS or name in _ALIASES else name.lower()
    return _FUNCTIONS.get(_ALIASES.get(name, name))


def _limit(size: Any, limit: int, what: str) -> None:
    if size > limit:
        raise InvalidInput(f"{what} is past the limit of {limit}. Simplify or rescale the formula.")


def _number(text: str) -> sp.Rational:
    _limit(abs(float(text.lower().partition("e")[2] or 0)), MAX_DIGITS, "A number's exponent")
    return _checked(sp.Rational(*Decimal(text).as_integer_ratio()))


def _formula(value: Any) -> sp.Expr:
    if isinstance(value, sp.Expr):
        return value
    if isinstance(value, Boolean):
        raise InvalidInput("A condition is not a formula. Write Piecewise((1, x > 0), (0, True)).")
    if isinstance(value, tuple):
        raise InvalidInput(f"A comma stands where one formula is expected. {_COMMA}")
    raise InvalidInput(f"A {type(value).__name__} is not a formula. Group terms with ( and ).")


def _condition(value: Any) -> Boolean:
    if not isinstance(value, Relational | BooleanFunction | BooleanAtom):
        raise InvalidInput(f"{value} is not a condition. Write a comparison, such as x > 0.")
    return value


def _combine(head: Any, values: list[Any]) -> Any:
    """A sum or product of formulas, or of what constructors returned."""
    if all(isinstance(value, sp.Basic | tuple | list | dict) for value in values):
        return _apply(head, *values)
    try:
        return reduce(operator.add if head is sp.Add else operator.mul, values)
    except TypeError:
        kinds = " and ".join(type(value).__name__ for value in values)
        raise InvalidInput(f"{kinds} cannot be combined so. For laws, use Mixture.") from None


def _apply(head: Any, *args: Any) -> Any:
    """head(*args), refused beforehand where sympy would take too long over it."""
    if head in (sp.And, sp.Or, sp.Not):
        return head(*map(_condition, args))
    args = tuple(map(_formula, args))
    if head is sp.Pow and args[0] is sp.E:
        head, args = sp.exp, args[1:]
    if head is sp.Pow:
        _check_power(*args)
    elif head is sp.exp:
        for term in sp.Add.make_args(sp.Add(*args)):  # sympy turns exp(n·log b) into bⁿ
            for logarithm in term.atoms(sp.log) & set(sp.Mul.make_args(term)):
                _check_power(logarithm.args[0], term / logarithm)
    elif head in (sp.Max, sp.Min):
        count = sum(len(arg.args) if arg.func is head else 1 for arg in args)
        _limit(count, MAX_ARGUMENTS, f"The number of arguments of {head}")
        if count < 2:
            raise InvalidInput(f"{head} needs two or more arguments, as in {head}(x, 0).")
    elif head is sp.Heaviside and len(args) == 2 and not args[1].is_number:
        raise InvalidInput("The second argument of Heaviside, its value at 0, must be a number.")
    if head in _HEADS:
        _limit(1 + max(map(_composition, args)), MAX_COMPOSITION, "The nesting of functions")
    try:
        result = _checked(head(*args))
    except InvalidInput:
        raise
    except OverflowError:
        raise InvalidInput(
            f"The argument of {head} is past the limit of size. Rescale it."
        ) from None
    except ValueError as error:
        raise InvalidInput(f"{error} Use real values only.") from None
    if result.has(sp.re, sp.im, sp.arg, sp.conjugate):  # sympy takes a plain symbol as complex
        result = head(*args, evaluate=False)
    if result.has(*_RECIPROCALS):
        result = result.replace(lambda e: e.func in _RECIPROCALS, _rebuild)
    return result


def _composition(e: sp.Basic) -> int:
    return (e.func in _HEADS) + max(map(_composition, e.args), default=0)


def _check_power(base: sp.Expr, exponent: sp.Expr) -> None:
    if base.is_zero and exponent.is_negative:
        raise InvalidInput("The formula divides by zero. For an infinite value, write oo.")
    if base.is_number and base.is_negative and not exponent.is_integer:
        raise InvalidInput(f"A power of {base} is complex. Use a positive base.")
    power = exponent.as_coeff_Add()[0]
    if not power.is_Rational:
        return
    if not base.is_number:
        _limit(abs(power), MAX_DEGREE, "An exponent")
    for factor in sp.Mul.make_args(base):
        root, inner = factor.as_base_exp()
        if root.is_Rational and inner.is_Rational:
            size = abs(power * inner) * math.log10(max(abs(root.p), root.q))
            _limit(size, MAX_DIGITS, "The number of digits of a power")
            # sympy raises the primes of such a base to powers as large as the denominator
            if (power * inner).q > 10**4 and any(
                len(set(sp.factorint(n, limit=2**15).values())) > 1 for n in (abs(root.p), root.q)
            ):
                raise InvalidInput(f"The exponent of {root} has too many decimals. Round it to 4.")


def _degree(e: sp.Basic) -> Any:
    inner = [_degree(arg) for arg in e.args]
    if e.is_Pow and not e.args[0].is_Rational:
        power = abs(e.args[1].as_coeff_Add()[0])
        return max(inner[0] * max(power if power.is_finite else 1, 1), inner[1])
    return max(inner, default=1)


def _checked(e: Any) -> Any:
    if e.has(sp.nan, sp.zoo, sp.AccumBounds):
        raise InvalidInput("Part of the formula is undefined, as log(0) or oo - oo is. Remove it.")
    if e.has(sp.I) or (isinstance(e, sp.Expr) and e.is_number and e.is_extended_real is False):
        raise InvalidInput("Part of the formula is complex, as log(-1) is. Use real values only.")
    for number in e.atoms(sp.Rational):
        _limit(math.log10(max(abs(number.p), number.q)), MAX_DIGITS, "A number's count of digits")
    _limit(_degree(e), MAX_DEGREE, "An exponent, multiplied through nested powers,")
    for part in sp.Mul.make_args(e):
        if part.func in (sp.exp, sp.sinh, sp.cosh, sp.Pow, sp.erfc, Phi, phi) and part.is_number:
            size = abs(part.evalf(5))
            if size.is_Float and size:
                _limit(abs(sp.log(size)) / math.log(10), MAX_DIGITS, "A constant's power of ten")
    return e


def _piecewise(*pieces: Any) -> sp.Expr:
    if not pieces or not all(isinstance(p, tuple | list) and len(p) == 2 for p in pieces):
        raise InvalidInput(
            "Piecewise takes pairs (value, condition), as in Piecewise((x, x > 0), (0, True)). "
            + _COMMA
        )
    _limit(len(pieces), MAX_PIECES, "The number of pieces")
    return _checked(sp.Piecewise(*((_formula(value), _condition(when)) for value, when in pieces)))


def _log(value: sp.Expr, base: sp.Expr | None = None) -> sp.Expr:
    result = _apply(sp.log, value)
    if base is None:
        return result
    if value.is_Rational and _formula(base).is_Rational and base > 1:
        return _apply(sp.log, value, base)
    return _apply(sp.Mul, result, _apply(sp.Pow, _apply(sp.log, base), sp.S(-1)))


def _caller(head: Any) -> Callable[..., Any]:
    return lambda first, *rest: _apply(head, first, *rest)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{head.__name__.lower(): _caller(head) for head in _HEADS if head is not Phi},
    "Phi": _caller(Phi),
    **{head.__name__: _caller(head) for head in (sp.And, sp.Or, sp.Not)},
    "log": _log,
    "log2": lambda z: _log(z, sp.S(2)),
    "log10": lambda z: _log(z, sp.S(10)),
    "log1p": lambda z: _log(1 + _formula(z)),
    "expm1": lambda z: _apply(sp.exp, z) - 1,
    "sqrt": lambda z: _apply(sp.Pow, z, sp.S.Half),
    "pow": lambda z, p: _apply(sp.Pow, z, p),
    "sech": lambda z: 1 / _apply(sp.cosh, z),
    "piecewise": _piecewise,
    "where": lambda when, then, otherwise: _piecewise((then, when), (otherwise, sp.true)),
    **{n: lambda a, b, h=h: _apply(h, a, b) for n, h in (("Eq", sp.Eq), ("Ne", sp.Ne))},
    "rational": lambda p, q: _apply(sp.Mul, p, _apply(sp.Pow, q, sp.S(-1))),
}


def _rebuild(e: Any) -> Any:
    """A sympy expression, made again from its leaves under the checks that text gets."""
    if e.is_Symbol:
        return x if e.name == "x" else e
    if e.is_Float:
        _limit(abs(e._mpf_[2] + e._mpf_[3]) * math.log10(2), MAX_DIGITS, "A number's exponent")
        return decimal(float(e)) if e._prec <= 53 and 1e-307 < abs(e) < 1e308 else _number(str(e))
    if e.is_Atom:
        return _checked(e)
    if e.func is sp.Piecewise:
        return _piecewise(*((_rebuild(value), _rebuild(when)) for value, when in e.args))
    if e.func is sp.ITE:
        return _rebuild(e.to_nnf())
    if e.func in _RECIPROCALS:
        return 1 / _apply(_RECIPROCALS[e.func], _rebuild(e.args[0]))
    if e.is_Relational or e.func in (*_HEADS, sp.Add, sp.Mul, sp.Pow, sp.And, sp.Or, sp.Not):
        return _apply(e.func, *map(_rebuild, e.args))
    names = ", ".join(head.__name__ for head in _HEADS)
    raise InvalidInput(f"{e.func.__name__} is not supported. Use powers, Piecewise, {names}.")

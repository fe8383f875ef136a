"""Typed text to a Python tree: spellings, bars, and products without a sign."""

import ast
import re
import unicodedata
from dataclasses import dataclass

from hdsym.errors import InvalidInput
from hdsym.symbolic.operations import (
    COMMA,
    CONSTANTS,
    MAX_LENGTH,
    MAX_NESTING,
    function_named,
    limit,
)

# fmt: off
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
NUMBER = r"(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(
    rf"(?P<number>{NUMBER})|(?:(?:np|numpy|math|sp|sympy|hd)\.)?(?P<name>[α-ω](?=x\b)|[^\W\d]\w*)"
    r"""|(?P<quoted>"[^"]*"|'[^']*')|(?P<sign>\*\*|[<>=!]=|&&|[-+*/^<>=&|~,:()\[\]{}])|\S"""
)
_BARS = "Bars |…| must come in pairs and cannot be nested. Write abs(…) instead."


@dataclass
class _Bracket:
    """What the token pass knows of the innermost open bracket."""

    opener: str = ""
    function: str = ""
    compared: bool = False
    last_operator: str = ""
    divided: bool = False


def _tokens(text: str) -> list[re.Match[str]]:
    limit(len(text), MAX_LENGTH, "The length of the text")
    if "\\" in text or "$" in text or "^{" in text:
        raise InvalidInput("LaTeX is not read. Write plain text, such as x^2/2 + log(cosh(x)).")
    if mixed := re.search(r"[\d.]\s*[½⅓⅔¼¾]", text):
        raise InvalidInput(f"{mixed[0]} may be a sum or a product. Write a decimal, or use + or *.")
    text = re.sub("[⁻⁺]?[⁰¹²³⁴-⁹]+", lambda m: f"^({unicodedata.normalize('NFKC', m[0])})", text)
    text = text.translate(_SPELLINGS)
    text = re.sub(rf"√\s*((?>{NUMBER}|\w+))(?!\s*(?:[\w(^]|\*\*))", r" sqrt(\1)", text)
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
    if a and function_named(a) and a != "phi":
        raise InvalidInput(f"{a} needs round brackets, as in {a}(x) or log(cosh(x)).")
    if i > 2 and tokens[i - 2][0] == "^" and function_named(tokens[i - 3][0]) and right[0] == "(":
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
    words = a and b and len(b) > 2 and not function_named(b)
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
            called = word == "(" and before and before not in CONSTANTS
            if operand and not called:
                _check_product(tokens, i, top)
                source.append("*")
            operand = word not in _CLOSERS
            if word == "|" == top.opener:
                raise InvalidInput(_BARS)
            if not operand:
                stack.append(_Bracket(word, before if called else ""))
                limit(len(stack) - 1, MAX_NESTING, "The nesting of brackets")
                source.append("abs(" if word == "|" else word)
            else:  # a placeholder, since Python rejects `lambda` and respells Greek letters
                source.append(f"_{i}" if token["name"] else repr(word.strip("\"'")))
        else:
            if word == "=" and not (top.function and before and not function_named(top.function)):
                raise InvalidInput(
                    'Give the formula alone, without "f(x) =". To compare, write ==.'
                )
            in_number = i and re.match(r"\d,\d", token.string[token.start() - 1 :])
            if in_number and top.function.lower() in ("log", "ln", "heaviside"):
                raise InvalidInput(f"{COMMA} Before a second argument, put a space.")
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

"""Text and formulas made safe for LaTeX and Markdown."""

import re
import unicodedata

import sympy as sp
from sympy.printing.latex import LatexPrinter

_TEXT = {
    **{c: "\\" + c for c in "_%&#${}"},
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\textquotedbl{}",
    "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}",
    "–": "--", "—": "---", "‘": "`", "’": "'", "“": "``", "”": "''", "\xa0": "~", "§": r"\S{}",
    "ß": r"\ss{}", "ø": r"\o{}", "ł": r"\l{}",
}  # fmt: skip
_MATHS_TABLE = r"""
≤:\le ≥:\ge ≠:\ne ≈:\approx ≡:\equiv ∼:\sim ≃:\simeq ∝:\propto ≪:\ll ≫:\gg ≲:\lesssim ≳:\gtrsim
→:\to ←:\leftarrow ↔:\leftrightarrow ⇒:\Rightarrow ⇔:\Leftrightarrow ↦:\mapsto ↑:\uparrow
↓:\downarrow ∞:\infty √:\surd ⟨:\langle ⟩:\rangle ′:{}' ″:{}'' ‴:{}''' −:- ±:\pm ∓:\mp ×:\times
·:\cdot ⋅:\cdot ∘:\circ ÷:\div ∂:\partial ∇:\nabla ∫:\int ∑:\sum ∏:\prod ∈:\in ∉:\notin
⊂:\subset ⊆:\subseteq ∪:\cup ∩:\cap ∅:\emptyset ∀:\forall ∃:\exists ‖:\| …:\ldots ⋯:\cdots
⊗:\otimes ⊥:\perp ∗:\ast ⋆:\star °:{}^\circ ℓ:\ell ½:\frac12 ¼:\frac14 ¾:\frac34 ⅓:\frac13
⅔:\frac23 ✓:\checkmark ℝ:\mathbb{R} ℕ:\mathbb{N} ℤ:\mathbb{Z} ℙ:\mathbb{P} 𝔼:\mathbb{E}
ε:\varepsilon ϵ:\epsilon φ:\varphi ϕ:\phi λ:\lambda Λ:\Lambda ς:\varsigma µ:\mu ο:o ⌊:\lfloor
⌋:\rfloor ⌈:\lceil ⌉:\rceil
"""
_MATHS = dict(pair.split(":") for pair in _MATHS_TABLE.split())
_ACCENTS = {
    "\u0300": ("`", "grave"), "\u0301": ("'", "acute"), "\u0302": ("^", "hat"),
    "\u0303": ("~", "tilde"), "\u0304": ("=", "bar"), "\u0307": (".", "dot"),
    "\u0308": ('"', "ddot"), "\u030c": ("v", "check"), "\u030b": ("H", "ddot"),
}  # fmt: skip
_IN_NAMES = {
    **{c: "\\" + c for c in "_%&#${}"},
    "\\": r"\backslash ", "^": r"{\wedge}", "~": r"{\sim}", " ": r"\ ", "\n": r"\ ", "`": "'",
    "<": "{<}", ">": "{>}", "*": r"{\ast}", "|": r"\vert ",
}  # fmt: skip
_GREEK_CAPITALS = ("GAMMA", "DELTA", "THETA", "XI", "PI", "SIGMA", "UPSILON", "PHI", "PSI", "OMEGA")
_CLUSTER = re.compile(r".[\u0300-\u036f]*", re.DOTALL)
LINE = 70  # characters of a formula that fit on a line, roughly


def _maths(cluster: str) -> str:
    """One character with its accents, in LaTeX's maths mode."""
    if cluster.isascii() or cluster in _MATHS:
        return _MATHS.get(cluster, cluster)
    base, *marks = list(unicodedata.normalize("NFD", cluster))
    if marks and all(mark in _ACCENTS for mark in marks):
        return "".join(rf"\{_ACCENTS[m][1]}{{" for m in marks) + _maths(base) + "}" * len(marks)
    kind, name = unicodedata.decomposition(base), unicodedata.name(base, "").split()
    if kind.startswith(("<super>", "<sub>")):
        plain = "".join(map(_maths, unicodedata.normalize("NFKC", base)))
        return f"{{}}{'^' if 'super' in kind else '_'}{{{plain}}}"
    if name[:3] == ["GREEK", "SMALL", "LETTER"] and "α" <= base <= "ω":
        return "\\" + name[3].lower()
    if name[:3] == ["GREEK", "CAPITAL", "LETTER"] and name[3] in _GREEK_CAPITALS:
        return "\\" + name[3].title()
    return rf"\text{{[U+{ord(cluster[0]):04X}]}}"


def latex_text(text: str) -> str:
    """Prose as LaTeX source in ASCII. A character with no equivalent shows as its code point."""

    def convert(match: re.Match[str]) -> str:
        cluster = match[0]
        if cluster in _TEXT or cluster.isascii():
            return _TEXT.get(cluster, cluster if cluster.isprintable() else " ")
        base, *marks = list(unicodedata.normalize("NFD", cluster))
        if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
            return rf"\{_ACCENTS[marks[0]][0]}{{{base}}}"
        return rf"\ensuremath{{{_maths(cluster)}}}"

    return _CLUSTER.sub(convert, text)


def ascii_maths(source: str) -> str:
    """LaTeX maths with each character outside ASCII replaced."""
    return _CLUSTER.sub(
        lambda m: m[0] if m[0].isascii() else rf"\ensuremath{{{_maths(m[0])}}}", source
    )


def markdown_text(text: str) -> str:
    """Prose as one line of Markdown that shows just those characters."""
    text = re.sub(r"[\\`*_{}\[\]<>#$&|~]", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"^(\d*)([-+=.)])(?=\s|$|[-=])", r"\1\\\2", text)


class Printer(LatexPrinter):
    """sympy's LaTeX, in which an unusual name stays text."""

    def _deal_with_super_sub(self, string: str, style: str = "plain") -> str:
        if re.fullmatch(r"[^\W_]+(_[^\W_]+)*", string):
            return super()._deal_with_super_sub(string, style)
        return rf"\mathrm{{{''.join(_IN_NAMES.get(c, c) for c in string)}}}"

    def _print_Derivative(self, expr: sp.Derivative) -> str:
        if expr.expr.is_Mul:  # sympy leaves a product bare, as if only its first factor were meant
            head = super()._print_Derivative(expr.func(sp.Symbol("F"), *expr.variable_count))
            return rf"{head.removesuffix('F')}\left({self._print(expr.expr)}\right)"
        return super()._print_Derivative(expr)

    def _hprint_Function(self, func: str) -> str:
        name = self._deal_with_super_sub(func)
        if name.startswith(r"\mathrm"):
            return name.replace("%", "%%")  # sympy goes on to use it as a format
        return super()._hprint_Function(func)


def latex(expr: sp.Basic) -> str:
    """A formula as LaTeX maths."""
    return Printer().doprint(expr)


def width(source: str) -> int:
    """Roughly how many characters wide LaTeX maths is."""
    return len(re.sub(r"\\[a-zA-Z]+", "x", re.sub(r"\\(left|right|frac|!)|[ {}^_]", "", source)))


def breakable(expr: sp.Basic) -> str:
    """A formula as inline maths that TeX can break over lines: no long fraction or root."""

    def bracket(inner: sp.Basic) -> str:
        return rf"\bigl({breakable(inner)}\bigr)"

    whole = latex(expr)
    if width(whole) <= LINE // 2:
        return rf"\fit{{{whole}}}"
    if expr.is_Add:
        terms = [
            f"- {bracket(-t) if (-t).is_Add else breakable(-t)}"
            if t.could_extract_minus_sign()
            else f"+ {breakable(t)}"
            for t in expr.as_ordered_terms()
        ]
        return " ".join(terms).removeprefix("+ ")
    if width(whole) > LINE and expr.is_Mul:
        factors = expr.as_ordered_factors()
        return r" \cdot ".join(bracket(f) if f.is_Add else breakable(f) for f in factors)
    if width(whole) > LINE and expr.is_Pow:
        return f"{bracket(expr.base)}^{{{latex(expr.exp)}}}"
    if width(whole) > LINE and expr.is_Piecewise:
        cases = [
            breakable(piece)
            + (r"\ \text{otherwise}" if where is sp.true else rf"\ \text{{if}}\ {breakable(where)}")
            for piece, where in expr.args
        ]
        return r"\bigl\{" + r";\penalty-10000 ".join(cases) + r"\bigr\}"
    if width(whole) > LINE and expr.is_Function and len(expr.args) == 1:
        name = getattr(expr, "latex_name", None) or Printer()._hprint_Function(expr.func.__name__)
        return name + bracket(expr.args[0])
    return rf"\fit{{{whole}}}"

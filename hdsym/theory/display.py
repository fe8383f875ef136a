"""Equations as text and as LaTeX."""

import sympy as sp


def text(equations):
    return "\n".join(f"{e.lhs} = {e.rhs}" for e in equations)


def latex(equations):
    return r"\begin{aligned}" + r"\\".join(f"{sp.latex(e.lhs)} &= {sp.latex(e.rhs)}" for e in equations) + r"\end{aligned}"

"""Averages as sympy expressions: their formulas, derivatives, series and numbers."""

"""Solvers for any system of equations. They know no model."""

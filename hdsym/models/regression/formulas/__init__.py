"""The regression's equations, solutions and series as formulas."""

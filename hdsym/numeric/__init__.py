"""Numbers: arithmetics, compiled formulas, quadrature, roots and the rule for answers."""

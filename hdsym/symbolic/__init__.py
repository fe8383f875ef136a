"""Expressions: parsing, special functions, pieces and the Gaussian calculus."""

"""Finite sizes: fits and simulations."""

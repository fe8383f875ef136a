"""Choosing an estimator's parameters and the amount of data."""

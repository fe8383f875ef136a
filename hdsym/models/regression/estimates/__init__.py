"""Averages over the joint law of a variable and its estimate."""

"""Probability laws of the noise and the signal."""

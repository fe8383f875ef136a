"""Symbolic and numeric derivations in high-dimensional inference."""

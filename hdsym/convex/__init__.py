"""Convex functions: losses and penalties."""

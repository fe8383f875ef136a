"""Checking claims, and recording them as derivations."""

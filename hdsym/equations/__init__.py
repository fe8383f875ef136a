"""Equations as data: what a user types, and what is made from it."""

"""Regression with a convex loss and penalty, after Advani and Ganguli (2016)."""

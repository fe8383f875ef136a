"""The best estimator, the bounds, and the solutions of (30)."""

"""The models. Each states its potential or equations, a start and its degenerate cases."""

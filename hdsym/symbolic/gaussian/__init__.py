"""Gaussian averages in closed form. `average.gaussian_average` is the way in.

`cells` and `terms` take the integrand apart. `moments` averages each term over a `joint` law, down
to the probabilities of `orthants`, and `writing` makes the sum short. Signs of the parameters come
from a `domain`, and `branches` repeats the derivation for each case that it leaves open.
"""

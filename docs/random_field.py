"""The random-field Ising model on the complete graph: a whole model in one short file."""

import sympy as sp

import hdsym as hd

m, beta, J, h = sp.symbols("m beta J h", real=True)


def random_field_ising(field: hd.Law) -> hd.Potential:
    """The free energy of a spin at magnetisation m, for fields h drawn from the law `field`.

    Its parameters are the inverse temperature beta, the coupling J, and any symbols of the law.
    """
    one_spin = hd.Average(sp.log(2 * sp.cosh(beta * (J * m + h))), {h: field})
    return hd.Potential(J * m**2 / 2 - one_spin / beta, {m: (-1, 1)}, prefer="min")

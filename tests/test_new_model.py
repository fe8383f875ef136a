"""The model that docs/architecture.md adds, against its definition in scipy."""

import math
import runpy
from pathlib import Path

import pytest
from scipy import integrate, optimize, stats

import hdsym as hd

FILE = Path(__file__).parent.parent / "docs" / "random_field.py"
model = runpy.run_path(str(FILE))["random_field_ising"]


def test_the_page_shows_the_file():
    assert FILE.read_text("utf-8") in FILE.with_name("architecture.md").read_text("utf-8")


def test_its_solution_is_the_fixed_point_of_the_mean_spin():
    def gap(m):
        def spin(h):
            return math.tanh(2 * (m + h)) * stats.norm.pdf(h, 0.1, 0.5)

        return integrate.quad(spin, -6, 6, epsabs=1e-13, epsrel=1e-13)[0] - m

    found = model(hd.Gaussian(mean=0.1, variance=0.25)).solve({"beta": 2, "J": 1})
    assert found.m == pytest.approx(optimize.brentq(gap, 0.1, 1, xtol=1e-14), rel=1e-11)


def test_it_orders_where_the_susceptibility_is_one():
    """Under fields ±1/4, m = 0 gives way at beta J = cosh²(beta/4)."""
    diagram = model(hd.Discrete({-0.25: 0.5, 0.25: 0.5})).follow("J", (0.5, 2), {"beta": 1})
    assert [p.J for p in diagram.bifurcations] == pytest.approx([math.cosh(0.25) ** 2], rel=1e-11)

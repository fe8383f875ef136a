"""The command `hdsym system`, against the Curie-Weiss magnet solved by hand."""

import math
import shlex

import mpmath
import pytest
from scipy.integrate import quad
from test_cli import refusal

from hdsym.cli.main import main

MAGNET = 'system --equation "m = tanh(J*m + h)" --unknown m=-1:1'
POTENTIAL = 'system --potential "m^2/2 - log(cosh(J*m + h))/J" --unknown m=-1:1'


def magnetisation(coupling, field=0):
    return mpmath.findroot(lambda m: m - mpmath.tanh(coupling * m + field), 1)


def test_all_solutions(run):
    rows, m = run(f"{MAGNET} --set J=2 --set h=0 --all --json"), float(magnetisation(2))
    assert [row["m"] for row in rows] == pytest.approx([-m, 0, m], rel=1e-11)
    assert [row["stable"] for row in rows] == [True, False, True] and rows[0]["searched"]


def test_a_sweep_in_digits(capsys):
    line = f"{MAGNET} --set J=1.1:1.4:4 --set h=0 --near m=1 --digits 25 --evaluate m^2 --csv"
    assert main(shlex.split(line)) == 0
    head, *rows = (row.split(",") for row in capsys.readouterr().out.splitlines())
    assert head == ["J", "m", "evaluate(m^2)", "stable"] and len(rows) == 4
    with mpmath.workdps(40):
        for coupling, m, square in (map(mpmath.mpf, row[:3]) for row in rows):
            assert max(abs(m - magnetisation(coupling)), abs(square - m * m)) < 1e-24


def test_a_potential_picks_and_its_special_points(run):
    picked = run(f"{POTENTIAL} --prefer min --set J=2 --set h=-0.1 --json")
    assert picked["m"] == pytest.approx(-float(magnetisation(2, 0.1)), rel=1e-11)
    rows = run(f"{POTENTIAL} --prefer min --set J=2 --follow h=-1:1 --json")
    spinodal = math.sqrt(2) - math.atanh(math.sqrt(0.5))
    assert [row["kind"] for row in rows] == ["fold", "crossing", "fold"]
    assert [row["h"] for row in rows] == pytest.approx([-spinodal, 0, spinodal], rel=1e-11)
    assert run(f"{POTENTIAL} --show --set h=0").startswith("Equations in m:\n  m = ")


def test_two_unknowns_with_an_average_over_a_law(run):
    equations = '--equation "a = Average(tanh(s)^2, s, Laplace(b))" --equation "c = 2*a"'
    found = run(f"system {equations} --unknown a --unknown c=0: --set b=1 --json")
    expected = quad(lambda s: math.tanh(s) ** 2 * math.exp(-s), 0, math.inf, epsabs=1e-13)[0]
    assert (found["a"], found["c"]) == pytest.approx((expected, 2 * expected), rel=1e-10)


def test_no_solution_is_an_empty_table_and_a_name_is_not_overwritten(run, capsys):
    assert main(shlex.split('system --equation "q^2 = -1" --unknown q=-1:1 --all --csv')) == 0
    assert capsys.readouterr().out == "q\n"
    found = run('system --equation "stable = 1 + stable/2" --unknown stable=0:9 --json')
    assert (found["stable"], found["stable_"]) == (2, True)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{MAGNET} --set J=2 --set h=0", "--near NAME=VALUE, narrow the ranges, or give --all"),
        (f"{MAGNET} --set J=2", "--set h=1"),
        (f"{MAGNET} --set J=2 --set J=3", "twice"),
        (f"{MAGNET} --set J:2", "NAME=VALUE"),
        (f"{MAGNET} --all --near m=1", "does not go with"),
        (f"{MAGNET} --prefer min", "--potential"),
        (f"{MAGNET} --potential m^2", "either"),
        ("system --equation m=1", "--unknown is missing"),
        ('system --equation "m = Average(s, s, Gaussian(0, 1))" --unknown m', "mean=0, variance=1"),
    ],
)
def test_bad_input(capsys, line, words):
    assert words in refusal(capsys, shlex.split(line))

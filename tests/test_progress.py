"""A long call shows a bar, whatever its work is, and leaves none behind."""

import io
import sys

import pytest
import sympy as sp

import hdsym as hd
from hdsym.symbolic import progress
from hdsym.symbolic.progress import STEPS, Progress


@pytest.fixture
def notebook(monkeypatch):
    """A function that runs a call as if it had lasted long, and gives what was shown."""
    monkeypatch.setitem(sys.modules, "ipykernel", sys)

    def shown(call, patience=-1):
        with monkeypatch.context() as patch:
            patch.setattr(progress, "_PATIENCE", patience)
            patch.setattr(sys, "stderr", output := io.StringIO())
            call()
        assert Progress._shown is None
        return output.getvalue()

    return shown


@pytest.mark.parametrize(
    "call",
    [
        lambda: hd.series("Phi(-3*b)", "b", "oo", 2),
        lambda: hd.fit([[1, 0], [0, 1], [1, 1]], [1, 2, 4], hd.Huber(1)),
        lambda: hd.Equations("q = Average(tanh(z + q)^2, z)", {"q": (0, 1)}).solutions(),
        lambda: hd.verify(sp.exp(hd.x) >= 1 + hd.x),
    ],
)
def test_work_without_a_size_counts_steps(notebook, call):
    assert "steps" in notebook(call)


def test_a_short_call_shows_nothing(notebook):
    assert notebook(lambda: hd.series("Phi(-5*b)", "b", "oo", 2), patience=1000) == ""


def test_a_call_that_fails_clears_its_bar(notebook):
    def call():
        with pytest.raises(hd.NoClosedForm):
            hd.series("Average(sin(exp(b*z^2)), z)", "b", "oo", 2)

    assert notebook(call).endswith("\r")


def test_steps_outside_a_call_show_nothing(notebook):
    assert notebook(STEPS.advance) == ""


def test_a_bar_with_a_total_takes_the_place_of_one_without(notebook):
    def call():
        with Progress() as steps, Progress(10) as points:
            for each in steps, points, steps:
                each.advance()

    assert "steps" not in notebook(call).partition("/10")[2]

import sys

import numpy as np
import pytest
from matplotlib import pyplot as plt
from scipy import stats

import hdsym as hd

GAUSSIAN = hd.Gaussian()


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def least_squares(alpha, variance=1):
    return hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=variance))


def test_a_sweep_is_drawn_in_order_and_labelled():
    ax = least_squares([4, 2, 3]).solve(loss="x^2").plot(field="train_error")
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[2, 1 / 2], [3, 2 / 3], [4, 3 / 4]])
    assert ax.get_xlabel() == r"$\alpha$" and "train" in ax.get_ylabel()
    ax.figure.canvas.draw()


def test_a_grid_gives_curves_that_differ_without_colour():
    alpha = np.array([[2.0], [3.0], [5.0]])
    ax = least_squares(alpha, [1, 4]).solve(loss="x^2").plot()
    np.testing.assert_allclose(ax.lines[1].get_xydata(), [[2, 4], [3, 2], [5, 1]])
    assert ax.lines[1].get_label() == "noise variance = 4"
    assert least_squares(alpha).solve(loss="x^2").plot(ax) is ax
    assert len({line.get_linestyle() for line in ax.lines}) == 3


def test_any_parameter_can_be_the_abscissa():
    problem = hd.Problem(alpha=2, noise=GAUSSIAN, signal=GAUSSIAN)
    penalty = hd.Convex("gamma*x^2").subs({"gamma": np.geomspace(0.01, 100, 9)})
    ax = problem.solve(loss="x^2", penalty=penalty).plot()
    assert (ax.get_xlabel(), ax.get_xscale()) == (r"penalty $\gamma$", "log")
    assert ax.lines[0].get_ydata().argmin() == 4  # γ = 1/SNR


@pytest.mark.parametrize("alpha", [2, [2], [2, 3]])
def test_a_simulation_has_bars_of_one_standard_deviation(alpha):
    result = hd.simulate(least_squares(alpha), loss="x^2", size=10, trials=4)
    fine = least_squares(np.linspace(2, 3, 11)).solve(loss="x^2")
    for ax, count in (result.plot(), np.size(alpha)), (result.plot(theory=fine), 11):
        x, y = ax.lines[0].get_data()
        assert len(x) == count and y == pytest.approx(1 / (x - 1))
        bars = np.array(ax.containers[0].lines[2][0].get_segments())[:, :, 1]
        np.testing.assert_allclose(bars.mean(1), result.q_s.mean)
        np.testing.assert_allclose(np.ptp(bars, axis=1) / 2, result.q_s.std)


def test_a_function_shows_its_kinks_walls_and_minimum():
    x, y = hd.EpsilonInsensitive(50).plot().lines[0].get_data()
    assert x[0] < -50 and 50 in x and y == pytest.approx(np.maximum(abs(x) - 50, 0))
    x, y = hd.Convex("(x - 100)^2").plot().lines[0].get_data()
    assert x[0] < 100 < x[-1]
    graph, *walls = hd.Box(0, 1).plot(limits=(-1, 3)).lines
    assert sorted(wall.get_xdata()[0] for wall in walls) == [0, 1]
    assert np.isnan(graph.get_ydata()[graph.get_xdata() > 1]).all()


def test_a_law_shows_its_density_and_its_atoms():
    law = hd.Mixture([(0.5, GAUSSIAN), (0.25, hd.PointMass(1)), (0.25, hd.Rademacher())])
    density, atoms = law.plot().lines
    assert density.get_ydata() == pytest.approx(stats.norm.pdf(density.get_xdata()) / 2)
    assert atoms.get_xydata().tolist() == [[-1, 0.125], [1, 0.375]]
    (atoms,) = hd.Empirical([3, 1, 3, 3]).plot().lines
    assert atoms.get_xydata().tolist() == [[1, 0.25], [3, 0.75]]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: least_squares(2).solve(loss="x^2").plot(), "needs a sweep"),
        (lambda: least_squares("a").solve(loss="x^2").plot(), "needs numbers"),
        (lambda: least_squares([2, 3]).solve(loss="x^2").plot(field="unexplained"), "one of q_s"),
        (lambda: hd.Huber([1, 2]).plot(), "plain numbers"),
        (lambda: hd.Laplace("b").plot(), "plain numbers"),
        (lambda: GAUSSIAN.plot(limits=(1, 0)), "lower < upper"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(hd.InvalidInput, match=words):
        call()
    assert not plt.get_fignums()


def test_without_matplotlib_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="extra `plot`"):
        GAUSSIAN.plot()


@pytest.mark.parametrize("density", [0.1, 0.001])
def test_a_heavy_atom_leaves_room_for_the_density(density):
    height = hd.BernoulliGaussian(density=density).plot().lines[0].get_ydata()
    assert max(height[0], height[-1]) < 0.02 * height.max()


def test_the_labels_of_a_narrow_law_stay_apart():
    ax = hd.Gaussian(mean=5, variance=1e-8).plot()
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)

"""The command and the derivations as a user's terminal and installation meet them."""

import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import hdsym as hd
from hdsym import derivations
from hdsym.cli.main import main

ROOT = Path(__file__).parent.parent
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONIOENCODING": "cp1252"}
posix = pytest.mark.skipif(os.name != "posix", reason="it sends a signal as a terminal does")


@pytest.mark.parametrize(
    "arguments",
    [
        ["-m", "hdsym", "derive", "--noise", "Gaussian", "--loss", "Huber(δ)"],
        ["-m", "hdsym", "solve", "--alpha", "α", "--noise", "Gaussian", "--loss", "x^2", "--csv"],
        [str(ROOT / "derivations" / "stein_lemma.py")],
    ],
)
def test_a_cp1252_console_gets_escapes(arguments):
    done = subprocess.run([sys.executable, *arguments], env=ENVIRONMENT, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"") and rb"\u" in done.stdout


def test_the_status_tells_a_failed_derivation_from_a_wrong_name(capsys, tmp_path, monkeypatch):
    script = tmp_path / "false.py"
    script.write_text("import hdsym as hd\nd = hd.Derivation('False')\nd.claim('No.', 1, 2)\n")
    monkeypatch.setattr("hdsym.cli.derivations.scripts", lambda: {"false": script})
    assert main(["derivations", "--output", str(tmp_path)]) == 1
    assert "FAILED: false" in capsys.readouterr().out and (tmp_path / "report.md").exists()
    assert main(["derivations", "flase"]) == 2
    assert "Choose from false" in capsys.readouterr().err


def test_every_figure_names_the_missing_extra(monkeypatch):
    solution = hd.Problem([2, 3], hd.Gaussian()).solve("x^2")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    for thing in hd.Huber(1), hd.Laplace(), solution, solution.problem.fixed_points():
        with pytest.raises(hd.MissingExtra, match="extra `plot`"):
            thing.plot()
    drawing = [p for p in derivations.scripts().values() if "d.figure(" in p.read_text("utf-8")]
    assert drawing and all("MissingExtra" in str(derivations.run(path)) for path in drawing)


@posix
def test_ctrl_c_stops_the_derivations_quietly(tmp_path):
    names = ["stein_lemma", "figure_4", "figure_6", "figure_5"]
    command = [sys.executable, "-u", "-m", "derivations", *names, "--output", tmp_path]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, env=ENVIRONMENT, start_new_session=True, preexec_fn=heed, **pipes
    ) as process:
        assert process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", 130)

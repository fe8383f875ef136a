import json
import re
import shlex
import signal
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hdsym as hd
from hdsym.cli.main import main
from hdsym.cli.values import function, law, numbers

LAD = '--noise "Laplace(1)" --loss "|x|"'
LAD_ERROR = "2.32789164844974268859582082084883003957"  # a reference value at alpha = 2
SQUARES = "--noise Gaussian --loss x^2/2"  # q_s = 1/(alpha − 1)
RIDGE = "--noise Gaussian --signal Gaussian --loss x^2/2 --penalty x^2/2"
MANUAL = (Path(__file__).parents[1] / "docs/command-line.md").read_text(encoding="utf-8")


def test_one_point(run):
    result = run(f"solve --alpha 2 {LAD} --json")
    assert list(result)[:2] == ["q_s", "q_d"] and result["unexplained"] is None
    assert result["q_s"] == pytest.approx(float(LAD_ERROR), rel=1e-11)
    assert run(f"solve --alpha 2 {LAD} --digits 50 --json")["q_s"].startswith(LAD_ERROR)
    assert LAD_ERROR[:12] in run(f"solve --alpha 2 {LAD} --method quadrature")


def test_a_range_is_exact_under_digits(run):
    rows = run(f"solve --alpha 1.1:1.4:4 {SQUARES} --digits 30 --csv")
    assert [row["alpha"] for row in rows] == ["1.1", "1.2", "1.3", "1.4"]
    assert rows[2]["q_s"] == "3." + "3" * 29


@given(st.decimals(-9, 9, places=2), st.decimals(-9, 9, places=2), st.integers(2, 50))
def test_ranges(first, last, count):
    exact = numbers(f"{first}:{last}:{count}")
    assert exact == [
        Fraction(first) + Fraction(last - first) * i / (count - 1) for i in range(count)
    ]
    assert numbers(f"{first}:{last}:{count}", exact=False) == list(map(float, exact))


def test_lists_and_logarithmic_ranges(run):
    assert numbers("0.01:100:5:log", exact=False) == [0.01, 0.1, 1, 10, 100]
    for alpha in "2,3", "[2, 3]", "2.0, 6/2":
        rows = run(f'solve --alpha "{alpha}" --noise "Laplace([1, 2])" --loss x^2 --json')
        assert [(r["alpha"], r["noise.scale"]) for r in rows] == [(2, 1), (3, 2)]
        assert [r["q_s"] for r in rows] == pytest.approx([2, 4])


def test_json_of_infinite_and_failed_points(run):
    failed, heavy = run('solve --alpha 0.5,2 --noise Cauchy --loss "|x|" --errors nan --json')
    assert failed["q_s"] is None and heavy["gen_error"] == "inf"
    (failed,) = run(f"solve --alpha [0.5] {SQUARES} --errors nan --digits 20 --json")
    assert failed["q_s"] is None


def test_formulas(run):
    result = run('solve --alpha a --noise "Gaussian(variance=v)" --loss x^2 --json')
    assert result["q_s"] == "v/(a - 1)" and "a > 1" in result["conditions"]
    assert r"q_s &= \frac{1}{2}" in run(f"solve --alpha 3 {SQUARES} --digits exact --latex")
    problem = hd.Problem(alpha="alpha", noise=hd.Laplace("b"))
    equations = problem.equations(loss="|x|")
    assert run('derive --noise "Laplace(b)" --loss "|x|"') == f"{equations}\n"
    assert run('derive --noise "Laplace(b)" --loss "|x|" --latex') == equations.latex() + "\n"
    assert "def residuals" in run(f"derive {SQUARES} --code python")


@pytest.mark.parametrize(
    ("reader", "text", "meant"),
    [
        (law, "LAPLACE(scale = 1/2)", hd.Laplace(0.5)),
        (law, "hd.Rademacher()", hd.Rademacher()),
        (
            law,
            "Discrete({-1: 0.5, 2: 0.5}).smoothed(2)",
            hd.Discrete({-1: 0.5, 2: 0.5}).smoothed(2),
        ),
        (
            law,
            "mixture([(0.5, gaussian), (0.5, Cauchy(2))])",
            hd.Mixture([(0.5, hd.Gaussian()), (0.5, hd.Cauchy(2))]),
        ),
        (function, "2*huber(1) + Absolute", 2 * hd.Huber(1) + hd.Absolute()),
        (function, "np.power(abs(x), 1.5)", hd.Convex("|x|^1.5")),
        (function, "Box(0, inf)", hd.Box(0, np.inf)),
        (function, "Laplace(2).energy", hd.Laplace(2).energy),
    ],
)
def test_objects_are_written_as_in_python(reader, text, meant):
    assert reader(text) == meant


def test_a_value_may_start_with_a_minus_sign(run):
    base = "solve --alpha 2 --noise Gaussian --json --loss"
    assert run(f"{base} -x/2+|x|")["q_s"] == pytest.approx(run(f"{base} Pinball(0.25)")["q_s"])


def test_questions_with_gaussian_answers(run):
    """At SNR 1 and alpha 1, (22) gives the golden ratio."""
    golden, laws = (5**0.5 - 1) / 2, "--noise Gaussian --signal Gaussian --json"
    assert run(f"solve --alpha 1 {laws} --optimal")["q_s"] == pytest.approx(golden)
    assert run(f"bounds --alpha 1 {laws}")["mean_field"] == pytest.approx(golden)
    tune = f"tune --alpha 1 {laws} --loss x^2 --penalty w*x^2"
    assert run(tune)["w"] == pytest.approx(1)
    assert run(tune)["searched"] in run(tune.replace("--json", ""))
    assert run(f"{tune} --over w=2:inf")["w"] == pytest.approx(2)
    assert run(f"required-alpha --q-s {golden} {laws}  --optimal")["alpha"] == pytest.approx(1)
    rows = run(f"required-alpha --q-s 0.5,0.25 {SQUARES} --csv")
    assert [(row["q_s"], round(float(row["alpha"]), 9)) for row in rows] == [
        ("0.5", 3),
        ("0.25", 5),
    ]


def test_averages_and_certificates(run):
    result = run(f'solve --alpha 1 {RIDGE} --expect "(s_hat-s)^2" --probability "s_hat > 0" --json')
    assert result["expect((s_hat-s)^2)"] == pytest.approx(result["q_s"])
    assert result["probability(s_hat > 0)"] == pytest.approx(0.5)
    result = run(f"solve --alpha 2 {LAD} --digits 30 --certify --json")
    lower, upper = (Fraction(result[f"q_s_{end}"]) for end in ("lower", "upper"))
    assert lower < Fraction(LAD_ERROR) < upper < lower + Fraction(1, 10**28)


def test_thresholds_and_simulation(run):
    result = run('thresholds --signal "BernoulliGaussian(density=0.1)" --penalty "|x|" --json')
    assert result["information"] == pytest.approx(0.1)
    assert result["convex"] == pytest.approx(0.3288, abs=1e-4)  # Donoho and Tanner
    result = run(f"simulate --alpha 4 {SQUARES} --size 60 --trials 20 --json")
    assert (result["N"], result["P"]) == (120, 30)
    assert abs(result["q_s_mean"] - 1 / 3) < 3 * result["q_s_stderr"]


@pytest.mark.parametrize(
    "text",
    ["-1\n0.5\n2\n", '\ufeff"noise"\r\n−1\r\n\r\n"0.5"\r\n 2e0 ', "# volts\neps,\n-1,\n.5,\n+2,\n"],
)
def test_samples_from_a_file(run, tmp_path, text):
    path = tmp_path / "noise.csv"
    path.write_bytes(text.encode())
    line = f"solve --alpha 2 --noise-file {shlex.quote(str(path))} --loss x^2 --json"
    assert run(line)["q_s"] == pytest.approx(5.25 / 3)
    assert run(f"{line} --noise-bandwidth 2")["q_s"] == pytest.approx(5.25 / 3 + 4)


def refusal(capsys, arguments):
    status, (out, err) = main(arguments), capsys.readouterr()
    assert (status, out) == (2, "") and err.startswith("hdsym: ") and err.count("\n") == 1
    return err


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "no samples"),
        (b"1,2\n3,4\n", "one column"),
        (b"0,5\n1,5\n", "with a point"),
        (b"NA\n1\n", "missing values"),
        (b"1\n#DIV/0!\n", "missing values"),
        (b'1\n""\n2\n', "missing values"),
        (b"0\n1.5\n2.5\n", "pandas"),
        ("1\n2\n".encode("utf-16"), "UTF-8"),
        (None, "Cannot read"),
    ],
)
def test_bad_files(capsys, tmp_path, content, words):
    path = tmp_path / "noise.csv"
    if content is not None:
        path.write_bytes(content)
    arguments = ["solve", "--alpha", "2", "--loss", "x^2", "--noise-file", str(path)]
    assert words in refusal(capsys, arguments)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "Choose a command"),
        ("slove", "invalid choice"),
        (f"solve {SQUARES}", "--alpha is missing"),
        ("solve --alpha 2 --noise Gaussian", "--loss is missing"),
        (f"solve --alpha 2 {SQUARES} --optimal", "chooses the loss"),
        (f"solve --alpha -1 {SQUARES}", "positive"),
        (f"solve --alpha 0,5 {SQUARES}", "with a point"),
        (f"solve --alpha 1:5:0.5 {SQUARES}", "not a step"),
        (f"solve --alpha 2:5:1e9 {SQUARES}", "1,000,000"),
        (f"solve --alpha [] {SQUARES}", "empty"),
        (f"solve --alpha 1e400 {SQUARES}", "float"),
        (f"solve --alpha 0.5:2:4 {SQUARES}", "--errors nan"),
        (f"solve --alpha 2 {SQUARES} --digits many", "whole number"),
        (f"solve --alpha 2 {SQUARES} --json --csv", "not allowed with"),
        (f"solve --alpha 2 {SQUARES} + x", "quotes"),
        (f"solve --alpha 2 {SQUARES} --penalty x^2", "--signal"),
        (f"solve --alpha 2 {SQUARES} --noise-bandwidth 1", "--noise-file"),
        ("solve --alpha 2 --noise Gausian(1) --loss x^2", "Did you mean Gaussian"),
        ("solve --alpha 2 --noise Gaussian(0,1) --loss x^2", "mean=0, variance=1"),
        ("solve --alpha 2 --noise x^2 --loss x^2", "not a law"),
        ("solve --alpha 2 --noise Gaussian --loss -x^2", "not convex"),
        ("solve --alpha 2 --noise Gaussian --loss Huber(x)", "not a parameter"),
        ("solve --alpha 2 --noise Gaussian --loss Laplace(1)", ".energy"),
        ("solve --alpha 2 --noise Gaussian --loss print(x)", "not a known function"),
    ],
)
def test_bad_input(capsys, line, words):
    assert words in refusal(capsys, line.split())


def test_the_examples_of_the_help_run(run, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stop:
        main(["--help"])
    examples = re.findall(r"^  hdsym (.*)", capsys.readouterr().out, re.MULTILINE)
    assert stop.value.code == 0 and len(examples) == 9
    for example in examples:
        assert run(example)


@pytest.mark.parametrize(("line", "shown"), re.findall(r"^\$ hdsym (.*)\n([^$`]*)", MANUAL, re.M))
def test_the_examples_of_the_manual(capsys, line, shown):
    main(shlex.split(line))
    pattern = ".*".join(map(re.escape, shown.strip().split("...")))
    assert re.fullmatch(pattern, "".join(capsys.readouterr()).strip(), re.DOTALL)


def test_a_closed_pipe_is_quiet():
    command = [sys.executable, "-m", "hdsym", *f"solve --alpha 2:3:5000 {SQUARES} --csv".split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"alpha,q_s")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_an_interrupt_is_quiet(capsys, monkeypatch):
    def interrupt(*args, **options):
        signal.default_int_handler(signal.SIGINT, None)

    monkeypatch.setattr(hd.Problem, "solve", interrupt)
    assert main(f"solve --alpha 2 {SQUARES}".split()) == 130
    assert capsys.readouterr() == ("", "")


def test_an_open_end_of_a_limit(run):
    tune = "tune --alpha 2 --noise Gaussian --signal Gaussian --loss x^2/2 --penalty w*x^2/2 --json"
    best = [run(f"{tune} --over w={ends}")["w"] for ends in ("2:", ":0.5")]
    assert best == pytest.approx([2, 0.5])


def test_the_bounds_that_have_a_formula(capsys):
    assert main(shlex.split("bounds --alpha a --noise Laplace(b) --json")) == 0
    out, err = capsys.readouterr()
    assert (json.loads(out)["classical"], json.loads(out)["mean_field"]) == ("b**2/a", None)
    assert "implicit, mean_field" in err

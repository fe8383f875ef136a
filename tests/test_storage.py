"""A new pickle names hdsym's classes as hdsym.<Name> only, so that they may move."""

import os
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import pytest
import sympy as sp
from test_released_pickles import FIXTURE

import hdsym as hd
from hdsym import storage

ROOT = Path(__file__).parent.parent
u, q, b = sp.symbols("u q b", positive=True)
MAGNET = hd.Potential("m^2/2 - log(cosh(J*m + h))/J", {"m": (-1, 1)}, prefer="min")
NEWER = {
    "Average": lambda: hd.Average("Average(Phi(s + z), s, Laplace(b))^2", "z"),
    "over a mixture": lambda: hd.Average(
        "s^2", {"s": hd.Mixture([(0.5, hd.Empirical([1, 2])), (0.5, hd.Distribution("exp(-x^4)"))])}
    ),
    "over a pair": lambda: hd.Average("u*v", {("u", "v"): hd.JointGaussian([[1, q], [q, 1]])}),
    "a derivative": lambda: hd.Average("sign(z - q)*log(cosh(z))", "z").diff(q),
    "Owen's T": lambda: hd.Average("Phi(z + q)^2", "z").doit(),
    "a normaliser": lambda: hd.Distribution("exp(-x^2)/cosh(x)").pdf(u),
    "a series": lambda: hd.series(hd.Average("tanh(b*z)^2/(1 + b^2*z^2)", "z"), b, sp.oo, 2),
    "proximal nodes": lambda: sp.Tuple(
        hd.LogCosh().prox(u, q).diff(u),
        hd.LogCosh().envelope(u, q),
        hd.Convex("cosh(x) + x^4").conjugate(u),
    ),
    "nodes of pieces": lambda: sp.Tuple(
        hd.Convex("log(sinh(x)/x)").prox(u, q).diff(u, 2),
        hd.Convex("max(x, 0)^4 + log(1 + exp(x)) + x^2").conjugate(u).diff(u),
    ),
    "Equations": lambda: hd.Equations("q = Average(tanh(sqrt(q)*z + h)^2, z)", {"q": (0, 1)}),
    "fewer Equations": lambda: hd.Equations(["q = tanh(q) + r", "r = q^2"], "q r").eliminate(),
    "a Point with averages": lambda: NEWER["Equations"]().solve({"h": 1}, near={"q": 0.6}),
    "Potential": lambda: MAGNET,
    "Points": lambda: MAGNET.solutions({"J": 2, "h": 0}),
    "Diagram": lambda: MAGNET.follow("h", (-1, 1), {"J": 2}),
    "Iterates": lambda: hd.Equations("m = tanh(2*m)", "m").iterate({}, {"m": 0.1}, 2),
    "a typed Certificate": lambda: hd.Equations("m^3 = 2", "m").solve().certify(),
    "a Verdict": lambda: hd.verify(sp.cos(u) < 1 + u),
}


@pytest.fixture(autouse=True)
def own_reducers():
    """dask, which other tests load, takes over the pickling of every exception."""
    storage.name_classes()


def inner_names(thing):
    """The names in a pickle that reach inside the package. Protocol 3 spells each in one opcode."""
    opcodes = pickletools.genops(pickle.dumps(thing, 3))
    return {name for op, name, _ in opcodes if op.name == "GLOBAL" and name.startswith("hdsym.")}


def test_the_released_kinds_are_stored_by_public_names():
    released = pickle.loads(FIXTURE.read_bytes())
    assert b"hdsym.theory" in released["Problem"][0]
    found = {name: inner_names(pickle.loads(data)) for name, (data, _) in released.items()}
    assert not {name: inner for name, inner in found.items() if inner}


@pytest.mark.parametrize("name", NEWER)
def test_the_newer_kinds_are_too(name):
    thing = NEWER[name]()
    assert not inner_names(thing)
    assert repr(pickle.loads(pickle.dumps(thing))) == repr(thing)


def test_a_failed_step_keeps_its_derivation():
    with pytest.raises(hd.StepFailed) as failure:
        hd.Derivation("False", echo=False).claim("No.", 1, 2)
    assert not inner_names(failure.value)
    assert pickle.loads(pickle.dumps(failure.value)).derivation.failed


def test_every_immutable_class_has_its_name_once_hdsym_is_imported():
    """One that is listed is in a module that storage._LOADED_LATE lacks."""
    code = (
        "import hdsym, importlib, pkgutil\n"
        "from hdsym import storage\n"
        "for module in pkgutil.walk_packages(hdsym.__path__, 'hdsym.'):\n"
        "    importlib.import_module(module.name)\n"
        "print(*(c for c in storage._descendants(storage.Frozen) if c.__module__ != 'hdsym'))"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    assert not subprocess.check_output([sys.executable, "-c", code], env=environment).strip()

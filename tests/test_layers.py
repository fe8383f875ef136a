import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [
    "errors",
    "plain",
    "symbolic",
    "numeric",
    "solvers",
    "convex",
    "laws",
    "averages",
    "equations",
    "replicas",
    "models",
    "experiments",
    "checking",
    "plots",
    "cli",
]
UPWARD = {  # functions that load their layer when called
    "_by_quadrature": "averages",
    "_formula": "averages",
    "derivation": "checking",
    "plot": "plots",
    "simulate": "experiments",
}


def imports(node, function=None):
    """Each imported module of hdsym, with the function in which the import stands."""
    if isinstance(node, ast.ImportFrom):
        names = (
            [f"{node.module}.{a.name}" for a in node.names]
            if node.module == "hdsym"
            else [node.module or ""]
        )
    else:
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
    yield from ((name.split(".")[1], function) for name in names if name.startswith("hdsym."))
    for child in ast.iter_child_nodes(node):
        yield from imports(child, node.name if isinstance(node, ast.FunctionDef) else function)


@pytest.mark.parametrize("layer", LAYERS[2:-1])
def test_imports_point_down(layer):
    for path in (ROOT / "hdsym" / layer).rglob("*.py"):
        for other, function in imports(ast.parse(path.read_text("utf-8"))):
            assert LAYERS.index(other) <= LAYERS.index(layer) or UPWARD.get(function) == other, path


@pytest.mark.parametrize("folder", ["derivations", "benchmarks"])
def test_scripts_use_the_public_interface_only(folder):
    for path in (ROOT / folder).glob("*.py"):
        assert not {name for name, _ in imports(ast.parse(path.read_text("utf-8")))} & set(
            LAYERS
        ), path


def test_importing_hdsym_loads_no_optional_or_slow_library():
    code = "import sys, hdsym; print(*{'scipy', 'matplotlib', 'tqdm', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split() == []

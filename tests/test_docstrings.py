"""The examples in the source's docstrings."""

import ast
import doctest
from pathlib import Path

import pytest

import hdsym as hd

SOURCE = Path(__file__).parent.parent / "hdsym"
EXAMPLES = {
    f"{path.stem}.{node.name}": text
    for path in sorted(SOURCE.rglob("*.py"))
    for node in ast.walk(ast.parse(path.read_text("utf-8")))
    if isinstance(node, ast.FunctionDef | ast.ClassDef)
    and ">>>" in (text := ast.get_docstring(node) or "")
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name):
    example = doctest.DocTestParser().get_doctest(EXAMPLES[name], {"hd": hd}, name, None, 0)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert results.attempted and not results.failed

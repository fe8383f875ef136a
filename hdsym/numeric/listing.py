"""Tidy generated code, in which each variable v0, v1, … is assigned once."""

import re
from collections import Counter
from collections.abc import Sequence

Line = tuple[str, str]  # a variable and its value, or no variable and a whole statement
_VARIABLE = re.compile(r"\bv\d+\b")


def listing(lines: Sequence[Line]) -> list[str]:
    """Indented statements. Unused values are dropped, and those used once are written in place."""
    uses: Counter[str] = Counter()
    for name, source in reversed(lines):
        if uses[name] or not name:
            uses.update(_VARIABLE.findall(source))
    inlined: dict[str, str] = {}
    statements = []
    for name, source in lines:
        if uses[name] or not name:
            source = _VARIABLE.sub(lambda match: inlined.get(match[0], match[0]), source)
            if uses[name] == 1 and len(source) < 200:
                inlined[name] = f"({source})"
            else:
                statements.append(f" {name} = {source}" if name else f" {source}")
    return statements

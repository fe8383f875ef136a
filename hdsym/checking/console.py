"""Printing to a stream whose encoding, such as cp1252, lacks Greek letters and maths signs."""

import sys

from hdsym.symbolic.progress import STEPS


def say(text: object, end: str = "\n") -> None:
    """Print at once. A character that standard output cannot encode is shown as its escape."""
    STEPS.hide()
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(str(text).encode(encoding, "backslashreplace").decode(encoding), end=end, flush=True)

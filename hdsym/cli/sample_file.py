"""Read the samples of --noise-file and --signal-file: one column of numbers in a local file."""

import math
import re
import sys
from decimal import Decimal
from pathlib import Path

from hdsym.errors import InvalidInput

_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$|#+$)")  # those are a spreadsheet's errors
_NAME = re.compile(r"(?!(na|nan|n/a|null|none|inf|infinity)$|.*\d\.\d)[^\W\d].*", re.IGNORECASE)
_INTEGER = re.compile(r"[-+−]?\d+")


def read_samples(path: str, exact: bool) -> list[float | Decimal]:
    """The numbers in a text file of one column, which may begin with the column's name.

    Every digit counts. Only unless `exact` does a float that was printed with surplus digits, as
    numpy.savetxt prints it, stand for that float.
    """
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        remedy = " Download it first: only local files are read." * ("://" in path)
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.{remedy}") from None
    except ValueError:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.") from None
    lines = enumerate((line.strip().rstrip(",;") for line in text.split("\n")), 1)
    rows = [(n, line.strip("\"' ")) for n, line in lines if line and not _COMMENT.match(line)]
    cells = [cell for _, cell in rows]
    named = bool(cells and _NAME.fullmatch(cells[0]))
    samples = [_sample(cell, f"Line {n} of {path}", exact) for n, cell in rows[named:]]
    if not samples:
        raise InvalidInput(f"{path} has no samples. Give one number on each line.")
    if len(cells) > 1 and cells[0] == "0":
        doubt = f"The 0 that starts {path} may be pandas' name for the column."
        if not all(map(_INTEGER.fullmatch, cells)):
            raise InvalidInput(f"{doubt} Delete it, or write 0.0.")
        print(f"hdsym: {doubt} Among whole numbers it counts as a sample.", file=sys.stderr)
    return samples


def _sample(cell: str, place: str, exact: bool) -> float | Decimal:
    try:
        typed = Decimal(cell.replace("−", "-"))
        rounded = float(typed)
    except (ArithmeticError, ValueError):
        rounded = math.nan
    if not math.isfinite(rounded):
        raise InvalidInput(
            f"{place} is {cell[:60]!r}, which is not one finite number. Keep one column, "
            "write decimals with a point, drop missing values, and put # before a line of text."
        )
    if typed and not rounded:
        raise InvalidInput(f"{place} is below the range of floats. Change the units.")
    if Decimal(repr(rounded)) == typed:
        return rounded
    printed = Decimal(f"{rounded:.{len(typed.as_tuple().digits) - 1}e}")
    return rounded if printed == typed and not exact else typed

"""Progress bars on a terminal or in a notebook, which open once work has lasted a while.

Work that knows its size has a `Progress` of its own. Any other counts in `STEPS`, which
`precision.exclusive` starts and ends with each public call.
"""

import math
import sys
import time
from typing import Any

_PATIENCE = 2  # seconds: a bar for anything shorter would only flicker


class Progress:
    """A count of work done, out of a `total` if that is known."""

    _shown: "Progress | None" = None  # one bar at a time, or they would overwrite each other

    def __init__(self, total: int | None = None, unit: str = "points") -> None:
        self.total, self.unit, self.done, self.start = total, unit, 0, time.monotonic()
        self.bar: Any = None

    def advance(self, count: int = 1) -> None:
        if self.bar is None and time.monotonic() - self.start > _PATIENCE:
            self._show()
        self.done += count
        if self.bar is not None:
            self.bar.update(count)

    def _show(self) -> None:
        """Open the bar. One with a total says more, so it takes the place of one without."""
        if other := Progress._shown:
            if other.total or not self.total:
                return
            other.hide()
        from tqdm import tqdm  # its plain bar needs no widgets in a notebook

        self.bar = tqdm(
            total=self.total,
            initial=self.done,
            unit=f" {self.unit}" if self.total else " steps",
            leave=False,
            miniters=0,  # so that the clock runs on while one point takes long
            disable=False if "ipykernel" in sys.modules else None,  # None: unless on a terminal
        )
        Progress._shown = self

    def hide(self) -> None:
        """Clear the line of the bar. Further work opens it again."""
        if (bar := self.bar) is not None:
            self.bar = Progress._shown = None
            bar.close()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        self.hide()


STEPS = Progress()
IDLE = STEPS.start = math.inf  # the start while no call is running

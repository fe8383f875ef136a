"""The entry point of the command `hdsym`.

It stands outside the package, so that Ctrl-C is quiet even while the package is being imported.
"""

import os
import signal


def main() -> int:
    """Import hdsym, run the command, and return its exit status."""
    # An exception would not do: an interrupted import of numpy turns it into an ImportError.
    usual = signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    from hdsym.cli.main import main as run

    signal.signal(signal.SIGINT, usual)
    return run()

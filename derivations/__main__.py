"""In a clone, `python -m derivations` is the command `hdsym derivations`."""

import runpy
import sys

if __name__ == "__main__":
    sys.argv.insert(1, "derivations")
    runpy.run_module("hdsym", run_name="__main__")

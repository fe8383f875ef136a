"""`python -m hdsym` is the command `hdsym`."""

import sys

from hdsym.cli.main import main

if __name__ == "__main__":
    sys.exit(main())

import csv
import json
import os
import shlex

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests run in parallel processes
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest
from hypothesis import settings

from hdsym.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def run(capsys):
    """Run a command line that must succeed quietly, and give its JSON, its CSV rows or its text."""

    def run(line):
        status, (out, err) = main(shlex.split(line)), capsys.readouterr()
        assert (status, err) == (0, "")
        if "--json" in line:
            return json.loads(out, parse_constant=pytest.fail)
        return list(csv.DictReader(out.splitlines())) if "--csv" in line else out

    return run

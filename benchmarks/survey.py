"""Time the public calls over the catalogue and typed input, and print the slowest.

Each case runs in a new process that has imported hdsym and scipy.special and done nothing else.
"""

from __future__ import annotations

import argparse
import cProfile
import inspect
import itertools
import multiprocessing
import os
import pstats
import random
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

MODES = {"point": None, "sweep": None, "16": 16, "50": 50, "500": 500}  # and their digits
REFUSALS = "NoSolution", "NoClosedForm", "InvalidInput", "NotConvex"


class Case(NamedTuple):
    mode: str
    call: str
    inputs: dict[str, str]  # for each table that the call takes, the name of an entry


def cases(options: argparse.Namespace) -> Iterator[Case]:
    from benchmarks.calls import CALLS, TABLES

    for mode, call in itertools.product(options.mode, options.call):
        takes = inspect.signature(CALLS[call]).parameters
        if mode == "point" or ("t" if mode == "sweep" else "digits") in takes:
            tables = [name for name in takes if name in TABLES]
            for entries in itertools.product(*(getattr(options, name) for name in tables)):
                yield Case(mode, call, dict(zip(tables, entries, strict=True)))


def _sizes(case: Case, options: argparse.Namespace) -> list[int]:
    """The points of each successive call."""
    return [1, *{"point": [1], "sweep": options.points}.get(case.mode, [])]


def _call(case: Case, points: int, digits: int | None, value: float) -> None:
    import numpy as np

    from benchmarks.calls import CALLS, LAZY, TABLES

    makers = {
        **{name: TABLES[name][entry] for name, entry in case.inputs.items()},
        "t": lambda: value if points == 1 else np.linspace(1.5, 4, points),
        "a": lambda: value,
        "digits": lambda: digits,
    }
    call = CALLS[case.call]
    result = call(*(makers[name]() for name in inspect.signature(call).parameters))
    for field in LAZY.get(case.call, ()):
        getattr(result, field)


def _work(case: Case, options: argparse.Namespace, pipe: Any) -> None:
    """Send the time and the outcome of each call. Running past the limit ends this process."""
    profile = cProfile.Profile()

    def stop(*_: Any) -> None:
        if options.profile:
            pstats.Stats(profile).strip_dirs().sort_stats("cumulative").print_stats(options.profile)
            sys.stdout.flush()
        os._exit(0)

    signal.signal(signal.SIGPROF, stop)
    for turn, points in enumerate(_sizes(case, options)):
        arguments, outcome = (case, points, MODES[case.mode], 2.25 + turn / 2), "ok"
        signal.setitimer(signal.ITIMER_PROF, options.limit)
        start = time.thread_time()  # process_time is coarse while a timer is set
        try:
            profile.runcall(_call, *arguments) if options.profile else _call(*arguments)
        except Exception as error:
            outcome = f"{type(error).__name__}: {' '.join(str(error).split())[:100]}"
        signal.setitimer(signal.ITIMER_PROF, 0)
        pipe.send((time.thread_time() - start, outcome))
        if outcome != "ok":
            break
    stop()


def measure(case: Case, options: argparse.Namespace) -> tuple[list[float], str]:
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    worker = context.Process(target=_work, args=(case, options, writer), daemon=True)
    worker.start()
    writer.close()
    times, outcome = [], "ok"
    while outcome == "ok" and len(times) < len(_sizes(case, options)):
        try:
            seconds, outcome = reader.recv()
        except EOFError:
            worker.join()
            seconds, outcome = options.limit, "crashed" if worker.exitcode else "over the limit"
        times.append(seconds)
    worker.join()
    return times, outcome


def line(case: Case, times: list[float], outcome: str) -> str:
    seconds = " ".join(f"{value:8.4f}" for value in times)
    inputs = " ".join(f"{entry:18}" for entry in case.inputs.values())
    return f"{case.mode:5} {case.call:22} {inputs:37} {seconds}  {outcome}"


def main() -> None:
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", TQDM_DISABLE="1")
    import scipy.special  # noqa: F401

    from benchmarks.calls import CALLS, TABLES

    parser = argparse.ArgumentParser("python -m benchmarks.survey", description=__doc__)
    for name, table in {"mode": MODES, "call": CALLS, **TABLES}.items():
        choices = list(table)
        listed = {"choices": choices, "default": choices, "help": ", ".join(choices)}
        option = "--function" if name == "f" else f"--{name}"
        parser.add_argument(option, dest=name, nargs="+", metavar="NAME", **listed)
    parser.add_argument("--points", type=int, nargs="+", default=[1000, 10_000], help="of sweeps")
    parser.add_argument("--sample", type=int, metavar="N", help="run N cases drawn at random")
    parser.add_argument("--seed", type=int, help="of the sample")
    parser.add_argument("--limit", type=float, default=60, help="CPU seconds for one call (60)")
    parser.add_argument("--worst", type=int, default=10, help="cases listed for each mode (10)")
    parser.add_argument("--profile", type=int, metavar="LINES", help="profile each case")
    options = parser.parse_args()
    if min(options.limit, *options.points, 1 if options.sample is None else options.sample) <= 0:
        parser.error("--limit, --points and --sample must be positive")
    chosen = list(cases(options))
    if options.sample:
        chosen = random.Random(options.seed).sample(chosen, min(options.sample, len(chosen)))
    print(f"{len(chosen)} cases, in CPU seconds. point: first call, warm call.", end=" ")
    print(f"sweep: 1 point, then {options.points}. Digits: first call.", flush=True)
    results = []
    for case in chosen:
        results.append((case, *measure(case, options)))
        print(line(*results[-1]), flush=True)
    results.sort(key=lambda result: -max(result[1]))
    for mode in options.mode:
        worst = [line(*result) for result in results if result[0].mode == mode][: options.worst]
        print(f"\nSlowest, {mode}:", *worst, sep="\n")
    failed = [line(*result) for result in results if not result[2].startswith(("ok", *REFUSALS))]
    print(f"\n{len(failed)} neither answered nor were refused:", *failed, sep="\n")


if __name__ == "__main__":
    main()

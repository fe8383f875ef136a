"""Run the derivations and write one report, as Markdown and as LaTeX."""

import argparse
import math
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from tqdm import tqdm

import hdsym as hd
from derivations import run, scripts


def main(arguments: list[str] | None = None) -> int:
    """Return the exit status: 1 if any script failed."""
    known = scripts()
    parser = argparse.ArgumentParser("python -m derivations", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--quick", action="store_true", help="small simulations and figures")
    parser.add_argument("--output", type=Path, default=Path("report"), help="default: report")
    options = parser.parse_args(arguments)
    names = list(dict.fromkeys(Path(name).stem for name in options.names)) or list(known)
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no script named {', '.join(unknown)}: choose from {', '.join(known)}")
    try:
        options.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder for --output: {error}")

    os.environ.setdefault("MPLBACKEND", "Agg")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the scripts already fill the cores
    done: dict[str, hd.Derivation] = {}
    workers = min(len(names), max(2, os.cpu_count() or 2))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        jobs = {pool.submit(run, known[name], options.quick): name for name in names}
        try:
            for job in tqdm(as_completed(jobs), total=len(jobs), unit="script"):
                result = done[jobs[job]] = job.result()
                tqdm.write(f"{jobs[job]}: {result.steps[-1] if result.failed else result.summary}")
        finally:
            pool.shutdown(cancel_futures=True)

    order = sorted(done, key=lambda name: (min(done[name].equations, default=math.inf), name))
    hd.write_report([done[name] for name in order], options.output)
    failed = [name for name in order if done[name].failed]
    print(f"Wrote report.md and report.tex in {options.output}")
    print(f"FAILED: {', '.join(failed)}" if failed else f"Passed: {len(done)} of {len(done)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

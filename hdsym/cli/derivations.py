"""Run derivations in parallel, and write one report, as Markdown and as LaTeX."""

import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from tqdm import tqdm

import hdsym as hd
from hdsym.derivations import run, scripts


def report(names: Sequence[str], quick: bool, folder: Path) -> bool:
    """Run the scripts of these names, or all, and write into `folder`. Return whether all pass."""
    known = scripts()
    names = list(dict.fromkeys(Path(name).stem for name in names)) or list(known)
    if unknown := [name for name in names if name not in known]:
        raise hd.InvalidInput(
            f"There is no script named {', '.join(unknown)}. Choose from {', '.join(known)}."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise hd.InvalidInput(f"--output: Cannot make {folder}: {error.strerror}.") from None

    done = _run_all({name: known[name] for name in names}, quick)
    order = sorted(done, key=lambda name: (min(done[name].equations, default=math.inf), name))
    hd.write_report([done[name] for name in order], folder)
    failed = [name for name in order if done[name].failed]
    print(f"Wrote report.md and report.tex in {folder}")
    print(f"FAILED: {', '.join(failed)}" if failed else f"Passed: {len(done)} of {len(done)}")
    return not failed


def _start_worker() -> None:
    tqdm.set_lock(threading.RLock())  # its default is a semaphore, which a stopped worker leaks


def _run_all(paths: dict[str, Path], quick: bool) -> dict[str, hd.Derivation]:
    """Each script's result by name, with a line printed as each ends."""
    os.environ.setdefault("MPLBACKEND", "Agg")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the scripts already fill the cores
    done = {}
    workers = min(len(paths), max(2, os.cpu_count() or 2))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker) as pool:
        try:
            # The workers start here, and inherit this: Ctrl-C is for this process to act on.
            usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
            try:
                jobs = {pool.submit(run, path, quick): name for name, path in paths.items()}
            finally:
                signal.signal(signal.SIGINT, usual)
            for job in tqdm(as_completed(jobs), total=len(jobs), unit="script", disable=None):
                result = done[jobs[job]] = job.result()
                tqdm.write(f"{jobs[job]}: {result.steps[-1] if result.failed else result.summary}")
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.terminate()
            raise
    return done

"""A limit on the work that Python code may do, so that a busy machine changes no answer.

Work is counted in calls of Python functions, by a trace function of the calling thread. No other
thread and no signal is involved, so nothing outlives the call.
"""

import inspect
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, TypeVar

import flint
import mpmath
from sympy.core.parameters import global_parameters

from hdsym.symbolic.precision import LOCK
from hdsym.symbolic.progress import STEPS

T = TypeVar("T")
CALLS_PER_SECOND = 1_000_000  # about what sympy makes
_BATCH = 1000  # calls between two looks at the limits
_CLEANING = ("__enter__", "__exit__", "__del__")  # a stop inside these would leave a lock held


class _Spent(BaseException):
    """Not an Exception, so that sympy's handlers let it through."""


class _Limit:
    """What is left to one piece of work."""

    def __init__(self, calls: float, seconds: float) -> None:
        self.calls, self.earliest = calls, time.monotonic() + seconds
        self.end = time.thread_time() + seconds if seconds < math.inf else seconds

    @property
    def spent(self) -> bool:
        if time.monotonic() < self.earliest:  # the thread's own clock is slow to read
            return self.calls <= 0
        left = self.end - time.thread_time()
        self.earliest = time.monotonic() + left
        return left <= 0


_limits: list[_Limit] = []  # those of the thread that holds LOCK, the outermost first


def _counter() -> Callable[[FrameType, str, Any], None]:
    left = _BATCH

    def count(frame: FrameType, event: str, argument: Any) -> None:
        nonlocal left
        left -= 1
        # A generator may be running because it is being collected, where errors are ignored.
        if left > 0 or frame.f_code.co_flags & inspect.CO_GENERATOR:
            return
        left, names = _BATCH, set()
        caller: FrameType | None = frame
        while caller and caller.f_code is not _limited.__code__:
            names.add(caller.f_code.co_name)
            caller = caller.f_back
        if "_find_and_load" not in names:  # an import is free, and is never cut short
            for limit in _limits:
                limit.calls -= _BATCH
            if names.isdisjoint(_CLEANING):
                check()

    return count


def check() -> None:
    """Count a step of the work, and stop it if a limit has been reached."""
    STEPS.advance()
    if any(limit.spent for limit in _limits):
        raise _Spent


def _limited(limit: _Limit, work: Callable[[], T]) -> T | None:
    with LOCK:
        bits = flint.ctx.prec, mpmath.mp.prec
        outer, depth, parameters = sys.gettrace(), len(_limits), dict(vars(global_parameters))
        try:
            _limits.append(limit)
            sys.settrace(_counter())
            return work()
        except _Spent:
            pass
        finally:
            sys.settrace(None)
            del _limits[depth:]
            flint.ctx.prec, mpmath.mp.prec = bits  # a stop may land where these are put back
            vars(global_parameters).update(parameters)
            sys.settrace(outer)
        check()
        return None


def within(seconds: float, work: Callable[[], T]) -> T | None:
    """The result of `work()`, or None if it takes more calls than sympy makes in `seconds`."""
    return _limited(_Limit(seconds * CALLS_PER_SECOND, math.inf), work) if seconds > 0 else None


def timed(seconds: float, work: Callable[[], T]) -> T | None:
    """The result of `work()`, or None if it keeps the processor for more than `seconds`."""
    return _limited(_Limit(math.inf, seconds), work) if seconds > 0 else None


@contextmanager
def uncounted() -> Iterator[None]:
    """Run code at full speed. It must bound its own work, and call `check` now and then."""
    outer = sys.gettrace()
    try:
        if _limits:
            sys.settrace(None)
        yield
    finally:
        sys.settrace(outer)

"""A time limit on Python code that works in any thread, which signals do not."""

import ctypes
import sys
import threading
import traceback
from collections.abc import Callable
from typing import TypeVar

import mpmath
from sympy.core.parameters import global_parameters

T = TypeVar("T")


class _Expired(BaseException):
    """Not an Exception, so that sympy's handlers let it through."""


def _throw(thread: int) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(_Expired))


def _interruptible(thread: int, entry: object) -> bool:
    """Whether the thread is inside the work, and not halfway through an import."""
    for frame, _ in traceback.walk_stack(sys._current_frames()[thread]):
        if frame.f_code.co_name in ("<module>", "_find_and_load"):
            return False
        if frame.f_code is entry:
            return True
    return False


def within(seconds: float, work: Callable[[], T]) -> T | None:
    """The result of `work()`, or None if it had to be stopped after `seconds`."""
    thread, done, throwing = threading.get_ident(), threading.Event(), threading.Lock()
    precision, parameters = mpmath.mp.prec, dict(vars(global_parameters))

    def enter() -> T:
        return work()

    def watch() -> None:
        wait = seconds
        while not done.wait(wait):
            with throwing:
                if not done.is_set() and _interruptible(thread, enter.__code__):
                    _throw(thread)
            wait = 0.05

    if seconds <= 0:
        return None
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        try:
            return enter()
        finally:
            with throwing:
                done.set()
    except (_Expired, KeyboardInterrupt) as stop:
        # The stop may have landed inside the very block that would have restored these.
        mpmath.mp.prec = precision
        vars(global_parameters).update(parameters)
        if isinstance(stop, KeyboardInterrupt):
            raise
        return None
    finally:
        done.set()
        watcher.join()

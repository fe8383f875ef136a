"""Safe use of what threads share: the precisions of python-flint and mpmath, and sympy's caches.

`flint.ctx.prec` and `mpmath.mp.prec` belong to the whole process. sympy sets the second in `evalf`,
and so in any comparison of constants. mpmath's tables of π and log 2 are shared too, even by
private contexts. So one thread at a time may use these libraries: the one that holds `LOCK`.
Python runs one thread at a time anyway, so this costs no speed.

A thread that holds the lock may take it again. It must not wait for another thread that needs it.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, wraps
from time import monotonic
from types import FunctionType
from typing import ParamSpec, TypeVar

import flint
import mpmath

from hdsym.symbolic.progress import IDLE, STEPS

P = ParamSpec("P")
T = TypeVar("T")

_NEVER_SYMBOLIC = "__bool__", "__len__", "__hash__", "__reduce__"

LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):  # or a child could inherit a lock that nobody will release
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )


def exclusive(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function that calls sympy or mpmath, so that it holds the lock while it runs.

    The outermost such call also shows its progress, if it lasts.
    """

    @wraps(function)
    def locked(*args: P.args, **kwargs: P.kwargs) -> T:
        with LOCK:
            if STEPS.start is not IDLE:
                return function(*args, **kwargs)
            try:
                STEPS.start = monotonic()
                return function(*args, **kwargs)
            finally:
                STEPS.start, STEPS.done = IDLE, 0
                if STEPS.bar is not None:
                    STEPS.hide()

    return locked


@contextmanager
def released() -> Iterator[None]:
    """Let other threads run during linear algebra. Use it inside one `exclusive` function."""
    LOCK.release()
    try:
        yield
    finally:
        LOCK.acquire()


class exclusive_property(cached_property):
    """A `cached_property` that holds the lock while it is worked out.

    Python 3.11 gives each cached property a lock too. Ours is taken first, or the two deadlock.
    """

    __get__ = exclusive(cached_property.__get__)  # type: ignore[assignment]


def exclusive_methods(cls: type[T]) -> type[T]:
    """Make all that a user can call on a class `exclusive`: its public and special methods.

    A method that takes an `executor` is left alone, since it waits for other threads.
    """
    for name, member in list(vars(cls).items()):
        private = name.startswith("_") and not name.endswith("_")
        if type(member) is cached_property:
            member.__class__ = exclusive_property
        elif private or name in _NEVER_SYMBOLIC:
            continue
        elif isinstance(member, property) and member.fget:
            setattr(cls, name, member.getter(exclusive(member.fget)))
        elif isinstance(member, classmethod | staticmethod):
            setattr(cls, name, type(member)(exclusive(member.__func__)))
        elif isinstance(member, FunctionType) and "executor" not in member.__code__.co_varnames:
            setattr(cls, name, exclusive(member))
    return cls


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Hold the lock, with python-flint and mpmath's global context both working to `bits` bits.

    Both precisions are put back at the end, even if code inside has changed them.
    """
    with LOCK:
        before = flint.ctx.prec, mpmath.mp.prec
        try:
            flint.ctx.prec = mpmath.mp.prec = bits
            yield
        finally:
            flint.ctx.prec, mpmath.mp.prec = before

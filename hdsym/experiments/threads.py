"""One BLAS thread for small matrices, on which several threads mostly wait for each other."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

THREADED_WORK = 1e10  # operations in one factorisation, from which threads are left as they are

_lock, _limit = threading.Lock(), ExitStack()
_users = 0  # the limit holds for the whole process, so the last one out lifts it


def threads_for(N: int, P: int) -> AbstractContextManager[None]:
    """A context in which to factorise N × P matrices."""
    return _one_thread() if N * P * min(N, P) < THREADED_WORK else nullcontext()


@cache
def _controller() -> "ThreadpoolController":
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _one_thread() -> Iterator[None]:
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()

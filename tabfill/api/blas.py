"""Keep NumPy's matrix products on one thread during a call, as they are in the command.

With more, they add in another order, so a model would depend on the cores, and idle threads spin against the training.
"""

import threading
from contextlib import ContextDecorator, ExitStack
from functools import cached_property

from threadpoolctl import ThreadpoolController


class _OneThread(ContextDecorator):
    """The limit is the whole process's, so it lasts until the last of several calls at once has ended."""

    def __init__(self) -> None:
        self._lock, self._calls, self._limit = threading.Lock(), 0, ExitStack()

    @cached_property
    def _pools(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._calls:
                self._limit.enter_context(self._pools.limit(limits=1, user_api="blas"))
            self._calls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                self._limit.close()


one_blas_thread = _OneThread()

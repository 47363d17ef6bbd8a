"""Keep NumPy's matrix products on one thread during a call, as they are in the command.

With more, they add in another order, so a model would depend on the cores, and idle threads spin against the training.
"""

import threading
from contextlib import ContextDecorator
from functools import cached_property

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController


class _OneThread(ContextDecorator):
    """The limit is the whole process's, so it lasts until the last of several calls at once has ended."""

    def __init__(self) -> None:
        self._lock, self._calls, self._before = threading.Lock(), 0, list[int]()

    def __enter__(self) -> None:
        with self._lock:
            if not self._calls:
                self._before = [pool.num_threads for pool in self._pools]
                self._resize([1] * len(self._pools))
            self._calls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                self._resize(self._before)

    @cached_property
    def _pools(self) -> list[LibController]:
        return ThreadpoolController().select(user_api="blas").lib_controllers

    def _resize(self, sizes: list[int]) -> None:
        for pool, size in zip(self._pools, sizes, strict=True):
            pool.set_num_threads(size)
        # Only this thread could otherwise lift the limit, and the last call may end on another.
        OpenBLASController.clear_controlling_thread()


one_blas_thread = _OneThread()

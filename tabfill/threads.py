"""Work on threads, in order."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], workers: int = 2
) -> Iterator[Result]:
    """Like map, on threads, with only a few items in hand at a time."""
    pool, pending = ThreadPoolExecutor(workers), deque[Future[Result]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def in_background[Result](
    work: Callable[[Callable[[], None]], Result], is_early: bool
) -> Iterator[Callable[[], Result]]:
    """Gives a way to wait for some work, which starts at once if `is_early`, and else when it is waited for.

    The work gets a check to call now and then, which stops it once the block is left.
    """
    pool, is_left = ThreadPoolExecutor(1), threading.Event()

    def check() -> None:
        if is_left.is_set():
            raise CancelledError

    def result() -> Result:
        future = started or pool.submit(work, check)
        # Waking now and then lets Ctrl-C through.
        while wait([future], timeout=0.1).not_done:
            pass
        return future.result()

    started = pool.submit(work, check) if is_early else None
    try:
        yield result
    finally:
        is_left.set()
        pool.shutdown(wait=False)

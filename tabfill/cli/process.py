"""What only a program, and no library, may do to its process: signals, logs, the environment and the exit."""

import atexit
import gc
import logging
import os
import signal
import sys
import warnings
from contextlib import suppress
from types import FrameType
from typing import NoReturn

import typer

_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Stopped(BaseException):
    """Unwinds the stack, so that temporary files are removed on the way out."""

    def __init__(self, number: int) -> None:
        self.signal = number


def _stop(number: int, _frame: FrameType | None) -> NoReturn:
    for other in _STOPPING:
        signal.signal(other, signal.SIG_IGN)
    if hasattr(signal, "setitimer"):
        # Python drops an exception that is raised inside a destructor or an import's clean-up, so keep at it.
        signal.signal(signal.SIGALRM, lambda *_: _stop(number, None))
        signal.setitimer(signal.ITIMER_REAL, 0.5)
    raise Stopped(number)


def prepare() -> None:
    # A closed standard stream would pass its number on to the next file opened. This stand-in cannot be written.
    while (spare := os.open(os.devnull, os.O_RDONLY)) <= 2:
        pass
    os.close(spare)
    for number in _STOPPING:
        if number == signal.SIGINT or signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _stop)
    sys.unraisablehook = lambda _: None
    # Importing JAX makes many objects and no garbage, and collecting would take a tenth of its time.
    gc.set_threshold(100_000)
    # Threads that run compiled programs need the interpreter often and briefly.
    sys.setswitchinterval(0.0005)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # With more, NumPy adds in another order, and its idle threads spin against the training.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if not os.environ.get("TABFILL_TRACEBACK"):
        logging.getLogger().addHandler(logging.NullHandler())
        warnings.simplefilter("ignore")
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


def reclaim_interrupts() -> None:
    """Importing Polars makes Ctrl-C wait for a blocked read or write. Installing the handler again undoes that."""
    if signal.getsignal(signal.SIGINT) is _stop:
        signal.signal(signal.SIGINT, _stop)


def show_help(context: typer.Context) -> NoReturn:
    print(context.get_help())
    raise typer.Exit(2)


def require_input(context: typer.Context, path: str | None) -> None:
    """Show help instead of waiting for a table to be typed."""
    if path is None and os.isatty(0):
        show_help(context)


def finish(status: int) -> NoReturn:
    """Exit without tearing down JAX, which is slow, and without waiting for a compilation nobody needs."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    if "matplotlib" in sys.modules:
        # Without a home folder it made a temporary one, which its exit handler removes.
        atexit._run_exitfuncs()
    os._exit(status)


def die_of(number: int) -> NoReturn:
    """End by the signal itself, so that a calling shell stops too."""
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    os._exit(128 + number)

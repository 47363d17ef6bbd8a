"""Where the work runs. Importing this module does not import JAX."""

import logging.handlers
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

lazy import jax

from tabfill.errors import TabfillError, UsageError, unknown_name

DEVICES = ("auto", "cpu", "gpu")
CELLS_WORTH_A_GPU = 200_000


@dataclass(frozen=True)
class Runtime:
    device: str = "auto"
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.device not in DEVICES:
            raise unknown_name("device", self.device, DEVICES)
        if self.threads is not None and self.threads < 1:
            raise UsageError("--threads must be at least 1")

    @property
    def workers(self) -> int:
        return self.threads or (
            len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        )

    def filling_device(self) -> Any:
        """It does not depend on the input, since two devices would round one row differently."""
        return self.choose_device(0)

    def choose_device(self, cells: int) -> Any:
        """The JAX device for a job of so many cells."""
        cpu, gpu = _start_devices()
        if self.device == "gpu" and isinstance(gpu, str):
            raise TabfillError(f"--device gpu: {gpu}; use --device cpu")
        is_wanted = self.device == "gpu" or (self.device == "auto" and cells >= CELLS_WORTH_A_GPU)
        return gpu if is_wanted and not isinstance(gpu, str) else cpu


@cache
def _start_devices() -> tuple[Any, Any]:
    """The CPU, and the GPU or else why there is none."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # JAX otherwise queues a CPU's programs one behind the other, and threads would gain nothing.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    # JAX starts all its backends at once. A plugin that fails to load is logged, and one that fails to start raises.
    log, causes = logging.handlers.BufferingHandler(100), []
    logging.getLogger("jax").addHandler(log)
    try:
        jax.devices("cpu")
    except RuntimeError as problem:
        causes.append(str(problem))
        jax.config.update("jax_platforms", "cpu")
    finally:
        logging.getLogger("jax").removeHandler(log)
    causes += [str(record.exc_info[1]) for record in log.buffer if record.exc_info]
    with suppress(RuntimeError):
        return jax.devices("cpu")[0], jax.devices("gpu")[0]
    absent = "JAX finds no GPU, which needs tabfill's cuda extra"
    return jax.devices("cpu")[0], f"the GPU failed to start: {' '.join(causes[0].split())[:400]}" if causes else absent

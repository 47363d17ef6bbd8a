"""Where the work runs. Importing this module does not import JAX."""

import os
from dataclasses import dataclass
from typing import Any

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

    def choose_device(self, cells: int) -> Any:
        """The JAX device for a job of so many cells."""
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        import jax

        # JAX otherwise queues a CPU's programs one behind the other, and threads would gain nothing.
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        if self.device == "gpu" or (self.device == "auto" and cells >= CELLS_WORTH_A_GPU):
            try:
                return jax.devices("gpu")[0]
            except RuntimeError:
                if self.device == "gpu":
                    raise TabfillError(
                        "--device gpu: JAX finds no GPU; install tabfill's cuda extra, or use --device cpu"
                    ) from None
        return jax.devices("cpu")[0]

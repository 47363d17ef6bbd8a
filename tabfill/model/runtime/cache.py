"""A private cache of compiled programs. They hold the shapes of a table and none of its data.

JAX's own cache is looked up only after tracing, so with it a small fill takes 1.07 s instead of 0.93 s
(tests/benchmarks/libraries.py).
"""

import hashlib
import importlib.metadata
import os
import pickle
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
lazy from jax.experimental.serialize_executable import deserialize_and_load, serialize
lazy from jaxlib.xla_client import get_topology_for_devices

MOST_BYTES = 256 << 20  # A few hundred programs.
LIBRARIES = ("jax", "jaxlib", "flax", "optax")


def load_or_compile(identity: str, device: Any, build: Callable[[], jax.stages.Compiled]) -> Any:
    """A damaged entry is replaced. Without a usable folder, or if JAX's private parts change, there is no cache."""
    folder, path = _private_folder(), None
    if folder is None:
        return build()
    with suppress(Exception):
        # The topology names the processor's features, for machines that share a home folder.
        machine = get_topology_for_devices([device]).fingerprint(), device.id, os.environ.get("XLA_FLAGS")
        path = folder / hashlib.sha256(repr((identity, machine, jax.enable_x64.value, _code())).encode()).hexdigest()
        code, inputs, outputs = pickle.loads(zlib.decompress(path.read_bytes()))
        program = deserialize_and_load(code, inputs, outputs, device.client, [device])
        path.touch()
        return program
    program = build()
    if path is not None:
        with suppress(Exception):
            content = zlib.compress(pickle.dumps(serialize(program)), 0)  # zlib is here for its checksum.
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as stream:
                stream.write(content)
            os.replace(stream.name, path)
            _drop_least_used(folder)
    return program


def _private_folder() -> Path | None:
    home = os.environ.get("XDG_CACHE_HOME") or (os.environ.get("HOME") and os.path.join(os.environ["HOME"], ".cache"))
    if not home or not os.path.isabs(home) or os.environ.get("TABFILL_NO_CACHE") or not hasattr(os, "geteuid"):
        return None
    folder = Path(home, "tabfill")
    with suppress(OSError):
        folder.parent.mkdir(exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        # Its entries are run as code, so nobody else may be able to write them.
        if folder.stat().st_uid == os.geteuid() and not folder.stat().st_mode & 0o077:
            return folder
    return None


@cache
def _code() -> tuple[list[str], str]:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[2].rglob("*.py")))
    return [importlib.metadata.version(name) for name in LIBRARIES], hashlib.sha256(sources).hexdigest()


def _drop_least_used(folder: Path) -> None:
    room = MOST_BYTES
    for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime):
        room -= entry.stat().st_size
        if room < 0:
            os.unlink(entry)

"""A private cache of compiled programs. They hold the shapes of a table and none of its data.

JAX's own cache is looked up only after tracing, which takes longer than filling a small file.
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
from jax.experimental import serialize_executable
from jaxlib import xla_client

MOST_BYTES = 256 << 20
LIBRARIES = ("jax", "jaxlib", "flax", "optax")


def load_or_compile(identity: str, device: Any, build: Callable[[], jax.stages.Compiled]) -> Any:
    """Without a usable folder there is just no cache, and a damaged entry is replaced."""
    folder = _private_folder()
    if folder is None:
        return build()
    # The topology names the processor's features, for machines that share a home folder.
    machine = xla_client.get_topology_for_devices([device]).fingerprint(), device.id, os.environ.get("XLA_FLAGS")
    path = folder / hashlib.sha256(repr((identity, machine, jax.enable_x64.value, _code())).encode()).hexdigest()
    with suppress(Exception):
        code, inputs, outputs = pickle.loads(zlib.decompress(path.read_bytes()))
        program = serialize_executable.deserialize_and_load(code, inputs, outputs, device.client, [device])
        path.touch()
        return program
    program = build()
    # JAX declines to serialise some programs.
    with suppress(OSError, ValueError, NotImplementedError):
        # zlib is here for its checksum.
        content = zlib.compress(pickle.dumps(serialize_executable.serialize(program)), 0)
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

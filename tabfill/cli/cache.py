"""A private cache of compiled programs. They hold the shapes of a table and none of its data."""

import os
from contextlib import suppress
from pathlib import Path

MOST_BYTES = 256 << 20


def enable_compilation_cache() -> None:
    """Call before importing JAX. Without a usable folder there is just no cache."""
    home = os.environ.get("XDG_CACHE_HOME") or (os.environ.get("HOME") and os.path.join(os.environ["HOME"], ".cache"))
    if not home or not os.path.isabs(home) or os.environ.get("TABFILL_NO_CACHE") or not hasattr(os, "geteuid"):
        return
    folder = Path(home, "tabfill")
    with suppress(OSError):
        folder.parent.mkdir(exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        # Its entries are run as code, so nobody else may be able to write them.
        if folder.stat().st_uid == os.geteuid() and not folder.stat().st_mode & 0o077 and os.access(folder, os.W_OK):
            os.environ.update(
                JAX_COMPILATION_CACHE_DIR=str(folder),
                JAX_COMPILATION_CACHE_MAX_SIZE=str(MOST_BYTES),
                JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
            )

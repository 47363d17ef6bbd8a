"""Outputs that are whole or absent."""

import errno
import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from tabfill.errors import TabfillError, quoted


def _descriptor(path: str | None) -> int | None:
    """The open file that a path such as /dev/stdout stands for. Reopening it would undo the shell's >>."""
    if path in (None, "-", "/dev/stdout", "/dev/stderr"):
        return 2 if path == "/dev/stderr" else 1
    found = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", path or "")
    return int(found[1]) if found else None


def is_standard_output(path: str | None) -> bool:
    return _descriptor(path) == 1


@contextmanager
def whole_or_absent(path: str | None, least_bytes: int = 0, together: ExitStack | None = None) -> Iterator[IO[bytes]]:
    """Write beside a file, and rename at the end of this block or else of `together`.

    Pipes and devices, and standard output for None, are written directly.
    """
    descriptor = _descriptor(path)
    with naming_failures(path):
        if descriptor is not None or (path and os.path.exists(path) and not os.path.isfile(path)):
            with _closing(open(os.dup(descriptor) if descriptor is not None else path or "", "wb")) as stream:
                # Even an empty write fails on a full device, and this is before the work.
                os.write(stream.fileno(), b"")
                yield stream
        else:
            with ExitStack() as alone:
                temporary = (together or alone).enter_context(_replacing(path or "", least_bytes))
                with _closing(open(temporary, "r+b")) as stream:
                    yield stream
                    stream.flush()
                    os.fsync(stream.fileno())


@contextmanager
def naming_failures(path: str | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as problem:
        name = "standard output" if is_standard_output(path) else quoted(path, 200)
        raise TabfillError(f"cannot write {name}: {problem.strerror or problem}") from None


@contextmanager
def _closing(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    try:
        yield stream
        stream.flush()
    finally:
        # After a failure, what is still buffered must not be written, nor wait for a reader.
        with suppress(OSError):
            stream.raw.close()  # type: ignore[attr-defined]


@contextmanager
def _replacing(path: str, least_bytes: int) -> Iterator[str]:
    if not os.path.basename(path):
        raise OSError(errno.ENOENT, "it names no file")
    target = os.path.realpath(path)
    folder, old = os.path.dirname(target), os.stat(target) if os.path.exists(target) else None
    if old and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    if shutil.disk_usage(folder).free < least_bytes:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    temporary = os.path.join(folder, f".tabfill-{secrets.token_hex(8)}.tmp")
    try:
        os.close(os.open(temporary, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600 if old else 0o666))
        yield temporary
        if old:
            with suppress(OSError, AttributeError):
                os.chown(temporary, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
            os.chmod(temporary, stat.S_IMODE(old.st_mode))
        os.replace(temporary, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)


@contextmanager
def folders_for(path: str) -> Iterator[None]:
    """Make the folders that a path needs, and remove them again after a failure."""
    absent = [folder for folder in Path(path).parents if not folder.exists()]
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for folder in absent:
            with suppress(OSError):
                folder.rmdir()

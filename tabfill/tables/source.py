"""The bytes of an input, whether it is a file or a pipe, plain or compressed."""

import io
import math
import os
import select
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from typing import IO, Any

from tabfill.errors import TabfillError, quoted
from tabfill.tables import compression

CHUNK_BYTES = 4 << 20
SPOOL_IN_MEMORY = 64 << 20
PAUSE_SECONDS = 0.05
LONGEST_WAIT_SECONDS = 0.5


def spool(chunks: Iterable[bytes]) -> IO[bytes]:
    """A nameless file, so nothing is left behind however the process ends."""
    copy = tempfile.SpooledTemporaryFile(SPOOL_IN_MEMORY)  # noqa: SIM115
    try:
        for chunk in chunks:
            copy.write(chunk)
    except OSError as problem:
        raise TabfillError(
            f"cannot keep a temporary copy of the input ({problem.strerror}); set TMPDIR to a folder with room"
        ) from None
    copy.seek(0)
    return copy


class _Rewound(io.RawIOBase):
    """A pipe with its first bytes put back."""

    def __init__(self, head: bytes, pipe: Any) -> None:
        self._head, self._pipe = head, pipe

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._head:
            return int(self._pipe.readinto(buffer))
        part, self._head = self._head[: len(buffer)], self._head[len(buffer) :]
        buffer[: len(part)] = part
        return len(part)


class Source:
    def __init__(self, path: str | None) -> None:
        """No path, or -, is standard input."""
        self.path = None if path == "-" else path
        self.name = "standard input" if self.path is None else quoted(self.path, 200)
        try:
            self._file = open(0 if self.path is None else self.path, "rb", buffering=0, closefd=self.path is not None)  # noqa: SIM115
        except OSError as problem:
            raise TabfillError(f"cannot read {self.name}: {problem.strerror}") from None
        self.status = os.fstat(self._file.fileno())
        self.is_pipe = not stat.S_ISREG(self.status.st_mode) or self._file.tell() > 0
        self.head = b""
        # Only the longer signatures are worth waiting for on a slow pipe.
        while len(self.head) < (64 if self.head.startswith((b"PK\x03", b"BZh")) else 5) and (
            part := self._file.read(64)
        ):
            self.head += part
        if not self.head:
            raise TabfillError(f"{self.name} is empty")
        self.compression = compression.by_magic(self.head)
        self._stream: Any = _Rewound(self.head, self._file) if self.is_pipe else self._file

    @property
    def size(self) -> float:
        """The bytes of text, where they are known before reading."""
        return self.status.st_size if stat.S_ISREG(self.status.st_mode) and not self.compression else math.inf

    def close(self) -> None:
        self._stream.close()
        self._file.close()

    def is_same_file(self, path: str | None) -> bool:
        """Whether writing to a path, or to standard output, would write over this input."""
        try:
            other = os.fstat(1) if path in (None, "-") else os.stat(path or "")
        except OSError, ValueError:
            return False
        return stat.S_ISREG(other.st_mode) and os.path.samestat(self.status, other)

    def keep_for_rereading(self) -> None:
        if self.is_pipe:
            self._stream, self.is_pipe = spool(iter(lambda: self._stream.read(shutil.COPY_BUFSIZE), b"")), False  # type: ignore[attr-defined]

    def seekable(self) -> IO[bytes]:
        """The bytes as they are, from the start."""
        self.keep_for_rereading()
        self._stream.seek(0)
        stream: IO[bytes] = self._stream
        return stream

    def chunks(self) -> Iterator[bytes]:
        """The decompressed bytes. A pipe that pauses gives what it has so far."""
        if not self.is_pipe:
            self._stream.seek(0)
        read = self.compression.reader(self._stream).read1 if self.compression else self._stream.read
        parts: list[bytes] = []
        size, since = 0, time.monotonic()
        while part := self._guarded(read):
            parts.append(part)
            size += len(part)
            if size >= CHUNK_BYTES or (self.is_pipe and self._has_paused(since)):
                yield b"".join(parts)
                parts, size, since = [], 0, time.monotonic()
        if parts:
            yield b"".join(parts)

    def _has_paused(self, since: float) -> bool:
        if os.name != "posix" or time.monotonic() - since > LONGEST_WAIT_SECONDS:
            return True
        return not select.select([self._file], [], [], PAUSE_SECONDS)[0]

    def _guarded(self, read: Any) -> bytes:
        try:
            return bytes(read(1 << 20))
        except EOFError:
            raise TabfillError(f"{self.name} is cut off: its compressed data ends early") from None
        except Exception as problem:
            # Each decompressor has an exception of its own.
            raise TabfillError(f"cannot read {self.name}: {problem}") from None

"""The compressed formats that are read and written."""

import importlib
import re
from typing import IO, Any, NamedTuple


class Compression(NamedTuple):
    module: str
    magic: bytes
    suffixes: tuple[str, ...]

    def reader(self, stream: Any) -> Any:
        return importlib.import_module(self.module).open(stream, "rb")

    def writer(self, stream: IO[bytes]) -> Any:
        library = importlib.import_module(self.module)
        if self.module == "gzip":
            # Without a name and a time in its header, the same data is the same bytes.
            return library.GzipFile("", "wb", compresslevel=4, fileobj=stream, mtime=0)
        return library.open(stream, "wb")


COMPRESSIONS = (
    Compression("gzip", rb"\x1f\x8b", (".gz", ".gzip")),
    Compression("compression.zstd", rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", (".zst", ".zstd")),
    Compression("bz2", rb"BZh[1-9]1AY&SY", (".bz2",)),
    Compression("lzma", rb"\xfd7zXZ", (".xz",)),
)


def by_magic(head: bytes) -> Compression | None:
    return next((one for one in COMPRESSIONS if re.match(one.magic, head)), None)


def by_suffix(suffix: str) -> Compression | None:
    return next((one for one in COMPRESSIONS if suffix.lower() in one.suffixes), None)

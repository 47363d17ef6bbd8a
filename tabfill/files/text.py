"""A text file's own encoding to UTF-8, and back."""

import codecs
from collections.abc import Iterable, Iterator

from tabfill.errors import TabfillError, quoted

GUESSED = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1250", "cp1251"]
SAMPLE_BYTES = 1 << 16


class Transcoder:
    """ASCII reads the same in every code page, so the choice waits for the first other byte."""

    def __init__(self, name: str, given: str | None, usual: str | None) -> None:
        self._name, self._given, self._usual = name, given, usual
        self.encoding: str | None = None

    def to_utf8(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        decoder = None
        try:
            for chunk in chunks:
                if decoder is None and not self._given and chunk.isascii() and b"\0" not in chunk:
                    yield chunk
                    continue
                self.encoding = self.encoding or _keeping_the_mark(self._given or self._detect(chunk), chunk)
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                yield decoder.decode(chunk).encode()
            if decoder:
                decoder.decode(b"", final=True)
        except UnicodeError as problem:
            cause = (
                "is cut off inside a character"
                if "end of data" in str(problem) or "truncated" in str(problem)
                else f"is not all {self.encoding} text; name its encoding with --encoding"
            )
            raise TabfillError(f"{self._name} {cause}") from None

    def from_utf8(self, content: bytes) -> bytes:
        if self.encoding == "utf-8" or (self.encoding is None and content.isascii()):
            return content
        self.encoding = self.encoding or (self._usual if self._usual and "utf" not in self._usual.lower() else "utf-8")
        try:
            return content.decode().encode(self.encoding)
        except UnicodeEncodeError as problem:
            letter = quoted(problem.object[problem.start])
            cause = f"a fill has the letter {letter}, which the input's encoding, {self.encoding}, lacks"
            raise TabfillError(f"{cause}; save the input as UTF-8") from None

    def _detect(self, chunk: bytes) -> str:
        import charset_normalizer

        # The lines with other bytes are the evidence; among many plain ones it would drown.
        telling = (
            chunk[: min(len(chunk), SAMPLE_BYTES) // 4 * 4]
            if b"\0" in chunk[:100]
            else b"\n".join([line for line in chunk.splitlines() if not line.isascii()][:200])
        )
        if len(telling) > 100 and b"\0" not in chunk[:100]:
            telling = telling.rstrip(bytes(range(128, 256))) or telling
        candidates = ["utf_8", self._usual] if self._usual and "utf" not in self._usual.lower() else GUESSED
        best = charset_normalizer.from_bytes(
            telling, cp_isolation=candidates, threshold=1.0, preemptive_behaviour=False
        ).best()
        if best is None:
            raise TabfillError(
                f"{self._name} is neither Parquet nor text in a known encoding; if it is CSV, give its --encoding"
            )
        return best.encoding


def _keeping_the_mark(encoding: str, start: bytes) -> str:
    """The codec that reads a byte-order mark as a character, so that it is copied like any other."""
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    if name in ("utf-16", "utf-32"):
        return name + ("-be" if start.startswith((codecs.BOM_UTF16_BE, b"\0")) else "-le")
    return name

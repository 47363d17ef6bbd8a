"""A text file's own encoding to UTF-8, and back."""

import codecs
from collections.abc import Iterable, Iterator
from typing import Any

lazy import chardet

from tabfill.errors import TabfillError, quoted
from tabfill.options import Reading

UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
CODE_PAGE = "cp1252"
"""No detector tells code pages apart in a table, and read as this one, any of them is written back intact."""


def _as_control_character(problem: Any) -> tuple[Any, int]:
    """Python's Windows-1252 lacks five bytes that other code pages use. Windows itself reads them as controls."""
    part = problem.object[problem.start : problem.start + 1]
    if ord(part) not in b"\x81\x8d\x8f\x90\x9d":
        raise problem
    return part.decode("latin-1") if isinstance(part, bytes) else part.encode("latin-1"), problem.start + 1


codecs.register_error("tabfill.controls", _as_control_character)


class Transcoder:
    """ASCII reads the same in every code page, so the choice waits for the first other byte."""

    def __init__(self, name: str, given: str | None, usual: Reading) -> None:
        """`usual` is how a model's history was read."""
        self._name, self._given, self._usual = name, given, usual
        self._may_assume = True
        self.encoding: str | None = None

    @property
    def is_assumed(self) -> bool:
        """Whether letters outside ASCII may have been read as others."""
        return not (self._given or self.encoding in (None, *UNICODE) or _code_page(self._usual.encoding))

    def forbid_assuming(self) -> None:
        """For an output in another encoding, which would make a wrong assumption part of the data."""
        self._may_assume = False
        if self.is_assumed:
            raise TabfillError(
                f"{self._name} is not Unicode, so converting it needs its encoding, as in --encoding {CODE_PAGE}"
            )

    def to_utf8(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        decoder = None
        try:
            for chunk in chunks:
                if decoder is None and not self._given and chunk.isascii() and b"\0" not in chunk:
                    yield chunk
                    continue
                self.encoding = self.encoding or _keeping_the_mark(self._given or self._detect(chunk), chunk)
                if not self._may_assume:
                    self.forbid_assuming()
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)(self._errors)
                yield decoder.decode(chunk).encode()
            if decoder:
                decoder.decode(b"", final=True)
        except UnicodeError as problem:
            if "end of data" in str(problem) or "truncated" in str(problem):
                raise TabfillError(f"{self._name} is cut off inside a character") from None
            cause = f"is not all {self.encoding} text; name its encoding with --encoding"
            raise TabfillError(f"{self._name} {cause}") from None

    def from_utf8(self, content: bytes) -> bytes:
        if self.encoding == "utf-8" or (self.encoding is None and content.isascii()):
            return content
        self.encoding = self.encoding or self._usual_code_page or "utf-8"
        try:
            return content.decode().encode(self.encoding, self._errors)
        except UnicodeEncodeError as problem:
            letter = quoted(problem.object[problem.start])
            cause = f"a fill has the letter {letter}, which the input's encoding, {self.encoding}, lacks"
            raise TabfillError(f"{cause}; give its real --encoding, or save it as UTF-8") from None

    @property
    def _errors(self) -> str:
        return "tabfill.controls" if self.encoding == CODE_PAGE else "strict"

    @property
    def _usual_code_page(self) -> str | None:
        return _code_page(self._usual.encoding or self._usual.assumed_encoding)

    def _detect(self, chunk: bytes) -> str:
        found = chardet.detect(chunk, max_bytes=len(chunk), include_encodings=(*UNICODE, CODE_PAGE), compat_names=False)
        if found["encoding"] in UNICODE or chunk.isascii():
            return str(found["encoding"] if found["encoding"] in UNICODE else "utf-8")
        return self._usual_code_page or CODE_PAGE


def _code_page(encoding: str | None) -> str | None:
    return encoding if encoding and "utf" not in encoding.lower() else None


def _keeping_the_mark(encoding: str, start: bytes) -> str:
    """The codec that reads a byte-order mark as a character, so that it is copied like any other."""
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    if name in ("utf-16", "utf-32"):
        return name + ("-be" if start.startswith((codecs.BOM_UTF16_BE, b"\0")) else "-le")
    return name

"""Cut a CSV file into batches of whole rows, and refuse one that is broken."""

import re
import zlib
from collections.abc import Iterator
from itertools import chain

import numpy as np

from tabfill.errors import TabfillError
from tabfill.options import Reading
from tabfill.tables.copied import CopiedLines
from tabfill.tables.csv.batch import CsvBatch
from tabfill.tables.csv.dialect import Dialect, Expectation, find_dialect
from tabfill.tables.csv.records import Records, locate
from tabfill.tables.csv.sorting import LineSorter, Piece
from tabfill.tables.csv.text import Transcoder
from tabfill.tables.source import Source

LONGEST_ROW = 16 << 20
DIALECT_BYTES = 1 << 18
_JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"(?:[^"\\]|\\.)*"\s*:|\s*\[\s*\[')
_LINE_END = re.compile(rb"\r\n|\n|\r")


class CsvInput:
    format = "csv"

    def __init__(self, source: Source, chunks: Iterator[bytes], reading: Reading, expected: Expectation) -> None:
        self.source, self.transcoder = source, Transcoder(source.name, reading.encoding, expected.reading)
        decoded = self.transcoder.to_utf8(filter(None, chunks))
        head, self.dialect = self._read_head(decoded, reading, expected)
        self._first_pass: Iterator[bytes] | None = chain([head], decoded)
        self.names, self.notes = self.dialect.names, list(self.dialect.notes)
        self.preamble = head[: self.dialect.body_start]
        """Any titles and the header, without its line end."""
        found = _LINE_END.search(head, self.dialect.body_start)
        self.line_end = found[0] if found else b"\n"
        self.copied = CopiedLines()
        """The lines that were no rows, in the latest pass over the file."""

    def _read_head(self, chunks: Iterator[bytes], reading: Reading, expected: Expectation) -> tuple[bytes, Dialect]:
        head, name = b"", self.source.name
        for chunk in chain(chunks, [None]):
            head += chunk or b""
            is_enough = chunk is None or len(head) >= DIALECT_BYTES
            if _JSON.match(head.removeprefix("\ufeff".encode())):
                raise TabfillError(f"{name} is JSON; tabfill reads CSV and Parquet")
            if is_enough or self.source.is_pipe:
                dialect = find_dialect(head, chunk is None, reading, expected, name)
                # A pipe that a model expects is read on as soon as its header is there.
                if dialect and (is_enough or dialect.is_expected):
                    return head, dialect
                if not dialect and len(head) > LONGEST_ROW:
                    raise self._too_long(1)
        if head.count(b'"') % 2:
            raise TabfillError(f"{name} has a quote that never closes")
        raise TabfillError(f"{name} has no lines after --skip-rows" if reading.skip_rows else f"{name} is empty")

    def batches(self) -> Iterator[CsvBatch]:
        """At least one batch. Their texts, joined, are the file after its preamble."""
        titles = self.preamble[: self.dialect.header[0]] if self.dialect.header else self.preamble
        written = [bool(line.strip(b"\xef\xbb\xbf \t")) for line in titles.splitlines()]
        self.copied = CopiedLines(titles=sum(written))
        self.copied.add(np.flatnonzero(written) + 1, "text")
        sorter = LineSorter(self.dialect, self.source.name, self.copied, self.notes)
        # Bare separators are rows only if a row follows them. A million of them wait in a few kilobytes.
        waiting: list[tuple[bytes, int]] = []
        for text, line, records, is_last in self._cut():
            if records is None:
                waiting.append((zlib.compress(text, 1), line))
                continue
            piece = self._piece(text, records, line)
            verdicts = sorter.judge(piece, follows_gap=bool(waiting))
            for packed, first in waiting:
                blanks = zlib.decompress(packed)
                yield sorter.blank_batch(
                    self._piece(blanks, locate(blanks, self.dialect.syntax, True), first), verdicts
                )
            waiting = []
            batch = sorter.batch(piece, verdicts)
            if text or (is_last and not sorter.rows):
                yield batch
        if self.copied.counts["padding"] and not sorter.rows:
            self.notes[:] = dict.fromkeys([*self.notes, f"{self.source.name} has no rows, only separators"])

    def _piece(self, text: bytes, records: Records, line: int) -> Piece:
        if text.count(self.line_end[-1:], *records.starts[:1], *records.ends[-1:]) < len(records.counts):
            first = line + text.count(self.line_end[-1:], 0, int(records.starts[0]))
            return Piece(text, records, first + np.arange(len(records.counts)))
        line_ends = np.flatnonzero(np.frombuffer(text, np.uint8) == self.line_end[-1])
        return Piece(text, records, line + np.searchsorted(line_ends, records.starts))

    def _cut(self) -> Iterator[tuple[bytes, int, Records | None, bool]]:
        """Runs of whole lines, with the first one's number, their cells unless all are blank, and if it is the last."""
        chunks, self._first_pass = self._first_pass or self.transcoder.to_utf8(self.source.chunks()), None
        delimiter, line_end = self.dialect.syntax.delimiter.encode(), self.line_end[-1:]
        blank = b"\r\n \t" + delimiter if len(self.names) > 1 else b"\r\n"
        pending, skipped, line = b"", len(self.preamble), 1 + self.preamble.count(line_end)
        for chunk in chain(chunks, [None]):
            is_last, pending = chunk is None, pending + (chunk or b"")
            pending, skipped = pending[skipped:], max(0, skipped - len(pending))
            whole = len(pending) if is_last else max(pending.rfind(b"\n"), pending.rfind(b"\r")) + 1
            written = len(pending[:whole].rstrip(blank))
            found = _LINE_END.search(pending, written, whole)
            end = 0 if not written else found.start() + 1 if found else whole
            records = locate(pending[:end], self.dialect.syntax, is_last)
            if records.ends_in_quotes:
                end = whole = int(records.ends[-1]) + 1 if len(records.counts) else 0
            lengths = records.ends - records.starts
            if lengths.max(initial=0) > LONGEST_ROW:
                raise self._too_long(line + pending.count(line_end, 0, records.starts[lengths.argmax()]))
            # Mere line ends stay for the next run, where they may set its first line off.
            if delimiter not in pending[end:whole] and whole - end < DIALECT_BYTES:
                whole = end
            for text, cells in ((pending[:end], records), (pending[end:whole], None)):
                if text:
                    yield text, line, cells, False
                    line += text.count(line_end)
            pending = pending[whole:]
            opening = line + pending.count(line_end, 0, len(pending) - len(pending.lstrip(b"\r\n")))
            if len(pending) > LONGEST_ROW:
                raise self._too_long(opening)
            if is_last and records.ends_in_quotes:
                raise TabfillError(f"{self.source.name}, line {opening}: a quote never closes; the file may be cut off")
        yield pending, line, locate(b"", self.dialect.syntax, False), True

    def _too_long(self, line: int) -> TabfillError:
        cause = f"a row is over the limit of {LONGEST_ROW >> 20} MiB; a quote may be unclosed"
        return TabfillError(f"{self.source.name}, line {line}: {cause}")

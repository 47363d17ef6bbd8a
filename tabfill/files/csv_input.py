"""Cut a CSV file into batches of whole rows, and refuse one that is broken."""

import re
from collections.abc import Iterator

import numpy as np

from tabfill.errors import TabfillError
from tabfill.files.csv_batch import CsvBatch
from tabfill.files.dialect import Expectation, find_dialect
from tabfill.files.footer import find_tail
from tabfill.files.records import Records, locate, unquote
from tabfill.files.source import Source
from tabfill.files.text import Transcoder
from tabfill.options import Reading

LONGEST_ROW = 16 << 20
DIALECT_BYTES = 1 << 18


class CsvInput:
    format = "csv"

    def __init__(self, source: Source, chunks: Iterator[bytes], reading: Reading, expected: Expectation) -> None:
        self.source, self.transcoder = source, Transcoder(source.name, reading.encoding, expected.reading.encoding)
        self.notes: list[str] = []
        self.padding = 0
        """How many lines after the last row were not taken for rows."""
        self._chunks: Iterator[bytes] | None = self.transcoder.to_utf8(filter(None, chunks))
        self._head, dialect = b"", None
        # A pipe that a model expects is read on as soon as its header is there.
        while dialect is None or not (dialect.is_expected or len(self._head) >= DIALECT_BYTES):
            chunk = next(self._chunks, None)
            self._head += chunk or b""
            is_whole = chunk is None
            if not (is_whole or source.is_pipe or len(self._head) >= DIALECT_BYTES):
                continue
            dialect = find_dialect(self._head, is_whole, reading, expected, source.name)
            if is_whole:
                break
            if dialect is None and len(self._head) > LONGEST_ROW:
                raise self._too_long(1)
        if dialect is None:
            cause = (
                "has a quote that never closes"
                if self._head.count(b'"') % 2
                else "has no lines after --skip-rows"
                if reading.skip_rows
                else "is empty"
            )
            raise TabfillError(f"{source.name} {cause}")
        self.dialect, self.names = dialect, dialect.names
        self.notes += dialect.notes
        self.preamble = self._head[: dialect.body_start]
        """Titles, the header and any row of units, without the last line end."""
        found = re.search(rb"\r\n|\n|\r", self._head[dialect.body_start :])
        self.line_end = found[0] if found else b"\n"

    def batches(self) -> Iterator[CsvBatch]:
        """At least one batch. Their texts, joined, are the file after its preamble."""
        chunks, head = (
            (self._chunks, self._head) if self._chunks else (self.transcoder.to_utf8(self.source.chunks()), b"")
        )
        self._chunks, self._head = None, b""
        while len(head) < len(self.preamble):
            head += next(chunks)
        pending, line, row, is_last = head[len(self.preamble) :], 1 + self.preamble.count(self.line_end[-1:]), 0, False
        while True:
            batch = self._cut(pending, is_last, line, row)
            if len(batch) or is_last:
                yield batch
                pending, line, row = (
                    pending[len(batch.text) :],
                    line + batch.text.count(self.line_end[-1:]),
                    row + len(batch),
                )
            if is_last:
                return
            # Doubling keeps a long run of padding from being scanned again and again.
            held = len(pending)
            while not is_last and (len(pending) == held or (held > DIALECT_BYTES and len(pending) < 2 * held)):
                chunk = next(chunks, None)
                pending, is_last = pending + (chunk or b""), chunk is None

    def _cut(self, text: bytes, is_last: bool, line: int, row: int) -> CsvBatch:
        """The rows at the start of some text. What may turn out to be padding or a footer waits for what follows."""
        records = locate(text, self.dialect.delimiter, is_last)

        def line_at(position: int) -> int:
            return line + text.count(self.line_end[-1:], 0, position)

        located = int(records.ends[-1]) if len(records.counts) else 0
        rest = text[located:].lstrip(b"\r\n")
        if is_last and records.ends_in_quotes:
            raise self._fault(line_at(len(text) - len(rest)), "a quote never closes; the file may be cut off")
        lengths = records.ends - records.starts
        if max(len(rest), lengths.max(initial=0)) > LONGEST_ROW:
            raise self._too_long(
                line_at(len(text) - len(rest) if len(rest) > LONGEST_ROW else records.starts[lengths.argmax()])
            )
        if len(lengths) and self._holds_rows(text[(longest := records.starts[lengths.argmax()]) :][: lengths.max()]):
            self._note(
                f"line {line_at(longest)}: a quoted cell holds what look like whole rows; look for a stray quote"
            )
        lines = self._without_comments(text, records)
        rows, footer = find_tail(text, lines, self.dialect, self.line_end[:1] * (row > 0))
        records = lines.only(slice(rows))
        self.padding = len(lines.counts) - len(records.counts)
        width = len(self.names)
        for index in np.flatnonzero(
            (records.counts > width)
            & (
                records.ends - records.stops[records.firsts + np.minimum(width, records.counts)]
                > records.counts - width
            )
        ):
            if any(unquote(cell).strip() for cell in records.cells(text, index)[width:]):
                raise self._fault(
                    line_at(records.starts[index]),
                    f"{records.counts[index]} cells where the table has {width}; "
                    "look for a missing quote, or give --delimiter or --skip-rows",
                )
        if (
            is_last
            and len(records.counts)
            and records.ends[-1] == len(text)
            and records.counts[-1] < self.dialect.named_width
        ):
            cause = f"the file is cut off: its last row has {records.counts[-1]} of {width} cells and no line end"
            raise self._fault(line_at(len(text)), cause)
        if is_last and footer is not None:
            self._note(f"the text from line {line_at(footer)} on was taken for a note below the table, and copied")
        elif is_last and self.padding and not row + rows:
            self._note(f"{self.source.name} has no rows, only separators")
        end = len(text) if is_last or not len(records.counts) else int(records.ends[-1]) + 1
        return CsvBatch(text[:end], records, self.dialect, row)

    def _without_comments(self, text: bytes, records: Records) -> Records:
        lone = np.flatnonzero(records.counts == 1) if len(self.names) > 1 else np.empty(0, np.intp)
        keep = np.ones(len(records.counts), bool)
        for index, start, end in zip(lone, records.starts[lone], records.ends[lone], strict=True):
            keep[index] = bool(text[start:end].strip(b" \t\x1a")) and not text.startswith(b"# ", start)
        return records.only(keep)

    def _note(self, message: str) -> None:
        if message not in self.notes and len(self.notes) < 5:
            self.notes.append(message)

    def _holds_rows(self, record: bytes) -> bool:
        """Whether a record's quoted lines look like rows of the table."""
        lines, separators = record.splitlines(), len(self.names) - 1
        return separators > 1 and sum(
            line.count(self.dialect.delimiter.encode()) == separators for line in lines
        ) > max(1, len(lines) / 2)

    def _too_long(self, line: int) -> TabfillError:
        return self._fault(line, f"a row is over the limit of {LONGEST_ROW >> 20} MiB; a quote may be unclosed")

    def _fault(self, line: int, cause: str) -> TabfillError:
        return TabfillError(f"{self.source.name}, line {line}: {cause}")

"""Read a CSV file as batches of rows that remember their bytes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from tabfill.errors import TabfillError
from tabfill.files.arrow import take
from tabfill.files.dialect import Dialect, Expectation, find_dialect
from tabfill.files.footer import find_tail
from tabfill.files.records import QUOTE, SPACE, Records, locate, unquote
from tabfill.files.source import Source
from tabfill.files.text import Transcoder
from tabfill.options import Reading
from tabfill.table import Positions, Rows

LONGEST_ROW = 16 << 20
DIALECT_BYTES = 1 << 18


def slices(content: bytes, offsets: Positions) -> pa.Array:
    """The text between each offset and the next, without a copy."""
    return pa.Array.from_buffers(
        pa.large_string(),
        len(offsets) - 1,
        [None, pa.py_buffer(offsets.astype(np.int64, copy=False)), pa.py_buffer(content)],
    )


@dataclass
class CsvBatch:
    text: bytes
    """Whole lines, with any empty lines, notes and padding among or after the rows."""
    records: Records
    dialect: Dialect
    start: int

    def __len__(self) -> int:
        return len(self.records.counts)

    @cached_property
    def letters(self) -> np.ndarray:
        return np.frombuffer(self.text + b"\n", np.uint8)

    def bounds(self, column: int | Positions, rows: Positions | slice = slice(None)) -> tuple[Positions, Positions]:
        """Where cells start and end. One that a short row lacks is empty, at the row's end."""
        stops, firsts, counts = self.records.stops, self.records.firsts[rows], self.records.counts[rows]
        lacking = column >= counts
        places = firsts + (np.minimum(column, counts - 1) if lacking.any() else column)
        starts, ends = stops.take(places) + 1, stops[1:].take(places)
        starts[lacking] = ends[lacking]
        if self.dialect.gap:
            starts += (starts < ends) & (self.letters[starts] == SPACE) & (np.asarray(column) > 0)
        return starts, ends

    def rows(self, chosen: Positions | None = None) -> Rows:
        return self._read(slice(None) if chosen is None else chosen)

    def unlike_numbers(self, name: str) -> tuple[Positions, pl.Series]:
        """The cells of a column that do not start with a digit, and their rows. No usual marker of a hole does."""
        column = self.dialect.names.index(name)
        rows = np.flatnonzero(self.letters.take(self.bounds(column)[0]) - np.uint8(ord("0")) > 9)
        return rows, self._cells(column, rows)[0]

    def _cells(self, column: int, chosen: Positions | slice) -> tuple[pl.Series, bool]:
        """A column's cells without their quotes, and whether NA stands in quotes among them."""
        starts, ends = self.bounds(column, chosen)
        if self._has_quotes:
            is_quoted = (ends - starts > 1) & (self.letters[starts] == QUOTE) & (self.letters[ends - 1] == QUOTE)
            starts, ends = starts + is_quoted, ends - is_quoted
        offsets = np.zeros(2 * len(starts) + 1, np.int64)
        offsets[1::2], offsets[2::2] = starts, ends
        cells = pl.Series("", take(slices(self.text, offsets), np.arange(1, len(offsets), 2), starts < ends), pl.String)
        if not self._has_quotes:
            return cells, False
        short = cells.filter(is_quoted & (ends - starts <= 3))
        return _unescape(cells, is_quoted), bool(short.str.to_lowercase().is_in(["na", "n/a"]).any())

    def _read(self, chosen: Positions | slice) -> Rows:
        columns = {name: self._cells(column, chosen) for column, name in enumerate(self.dialect.names)}
        quoted_markers = frozenset(name for name, (_, has_marker) in columns.items() if has_marker)
        if quoted_markers and self.quoting(is_number=True):
            quoted_markers = frozenset()
        return Rows(
            pl.DataFrame({name: cells for name, (cells, _) in columns.items()}), True, quoted_markers, start=self.start
        )

    @cached_property
    def _has_quotes(self) -> bool:
        return b'"' in self.text

    @cached_property
    def _examples(self) -> list[list[str]]:
        count = min(len(self), max(5, 20_000 // len(self.dialect.names)), 200)
        return [self.records.cells(self.text, row) for row in np.linspace(0, len(self) - 1, count).astype(int)]

    def quoting(self, column: int | None = None, is_number: bool = False) -> bool | None:
        """Whether cells that need no quotes have them: those of one column, or else all numbers or all words."""
        votes = []
        for cell in (cell for row in self._examples for cell in (row if column is None else row[column : column + 1])):
            content = unquote(cell).strip()
            telling = content not in ("", "NA", "?", ".", "\\N", "NULL") and not any(
                letter in content for letter in self.dialect.delimiter + '"\r\n'
            )
            if telling and (column is not None or looks_like_number(content) == is_number):
                votes.append(cell.strip().startswith('"'))
        return 2 * sum(votes) > len(votes) if votes else None


def looks_like_number(cell: str) -> bool:
    return bool(re.fullmatch(r"-?[\d.,]+([eE][-+]?\d+)?", cell))


def _unescape(cells: pl.Series, is_quoted: np.ndarray) -> pl.Series:
    rows = cells.str.contains('"', literal=True).arg_true().to_numpy()
    if not len(rows):
        return cells
    inner = cells.gather(rows)
    # Spaces around the quotes kept these from being seen as quoted.
    padded = inner.str.extract(r'(?s)^\s*"(.*)"\s*$').str.replace_all('""', '"', literal=True).fill_null(inner)
    return cells.scatter(
        rows, inner.str.replace_all('""', '"', literal=True).zip_with(pl.Series(is_quoted[rows]), padded)
    )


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

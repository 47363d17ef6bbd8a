"""Some rows of a CSV file, which remember their bytes."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from tabfill.files.arrow import take
from tabfill.files.dialect import Dialect
from tabfill.files.records import QUOTE, SPACE, Records, unquote
from tabfill.table import Positions, Rows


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
        return rows, self._cells(column, rows)[0] if len(rows) else pl.Series(dtype=pl.String)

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

"""Some rows of a CSV file, which remember their bytes."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from tabfill.tables.batches import Edits, Positions, Rows
from tabfill.tables.csv.dialect import Dialect
from tabfill.tables.csv.records import QUOTE, SPACE, Records, locate, spans, unquote
from tabfill.tables.markers import DOUBTFUL_MARKERS, LOOKS_LIKE_NUMBER, WORD_MARKERS


@dataclass
class CsvBatch:
    text: bytes
    """Whole lines, with any empty lines, notes and padding among or after the rows."""
    records: Records
    dialect: Dialect
    start: int
    lines: Positions
    doubtful: Records
    """The lines that could be rows."""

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
        while self.dialect.is_padded and (spaced := (starts < ends) & (self.letters[ends - 1] == SPACE)).any():
            ends -= spaced
        while self.dialect.is_padded and (spaced := (starts < ends) & (self.letters[starts] == SPACE)).any():
            starts += spaced
        return starts, ends

    def only_rows(self) -> CsvBatch:
        """The same rows, without any text between them."""
        starts, ends = self.records.starts, self.records.ends
        if (starts[1:] - ends[:-1] <= len("\r\n")).all():
            return self
        line_end = "\r\n" if b"\r\n" in self.text else "\n"
        text = (spans(self.text, starts, ends) + line_end).str.join().item().encode()
        return replace(self, text=text, records=locate(text, self.dialect.syntax, False))

    def edited_frame(self, edits: Edits, with_doubtful: bool) -> pl.DataFrame:
        """For another format, where nothing can be copied as text."""
        frame = edits.apply(self.rows().frame)
        if not (with_doubtful and len(self.doubtful.counts)):
            return frame
        others = replace(self, records=self.doubtful).rows().frame
        order = np.argsort(np.concatenate([self.records.firsts, self.doubtful.firsts]))
        return pl.concat([frame, others], how="diagonal")[order]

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
        cells = spans(self.text, starts, ends)
        if not self._has_quotes:
            return cells, False
        short = cells.filter(is_quoted & (ends - starts <= 3))
        has_marker = bool(short.str.to_lowercase().is_in(DOUBTFUL_MARKERS).any())
        return _unescape(cells, is_quoted, self.records.escape), has_marker

    def _read(self, chosen: Positions | slice) -> Rows:
        columns = {name: self._cells(column, chosen) for column, name in enumerate(self.dialect.names)}
        quoted_markers = frozenset(name for name, (_, has_marker) in columns.items() if has_marker)
        if quoted_markers and self.quoting(is_number=True):
            quoted_markers = frozenset()
        frame = pl.DataFrame({name: cells for name, (cells, _) in columns.items()})
        return Rows(frame, True, quoted_markers, start=self.start, lines=self.lines[chosen])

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
            needs_quotes = any(letter in content for letter in self.dialect.syntax.delimiter + '"\r\n')
            telling = content and content.lower() not in WORD_MARKERS and not needs_quotes
            if telling and (column is not None or looks_like_number(content) == is_number):
                votes.append(cell.strip().startswith('"'))
        return 2 * sum(votes) > len(votes) if votes else None


def looks_like_number(cell: str) -> bool:
    return bool(re.match(LOOKS_LIKE_NUMBER, cell)) and not re.search(r"\d[-/:]", cell)


def _unescape(cells: pl.Series, is_quoted: np.ndarray, escape: str) -> pl.Series:
    rows = cells.str.contains_any(['"', escape]).arg_true().to_numpy()
    if not len(rows):
        return cells
    inner, pattern = cells.gather(rows), rf'{re.escape(escape)}(["{re.escape(escape)}])'
    # Spaces around the quotes kept these from being seen as quoted.
    padded = inner.str.extract(r'(?s)^\s*"(.*)"\s*$').str.replace_all(pattern, "$1").fill_null(inner)
    return cells.scatter(rows, inner.str.replace_all(pattern, "$1").zip_with(pl.Series(is_quoted[rows]), padded))

"""Locate the cells of CSV text. Reading and writing use the same positions, so they cannot disagree."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from tabfill.tables.arrow import take
from tabfill.tables.batches import Flags, Positions

QUOTE, SPACE, LINE_FEED, RETURN, BACKSLASH = b'" \n\r\\'
MOST_SPACES_BEFORE_A_QUOTE = 8
type Letters = NDArray[np.uint8]


class Syntax(NamedTuple):
    delimiter: str
    run: int = 0
    """In a table aligned with spaces, how many in a row separate two cells."""


class Records(NamedTuple):
    """The complete lines of some text. A line break inside quotes ends none, and empty lines are left out."""

    stops: Positions
    """Each separator and line end, after a first entry of -1. Cell i lies between stops i and i + 1."""
    firsts: Positions
    """The first cell of each record."""
    counts: Positions
    ends_in_quotes: bool
    escape: str
    """What precedes a quote that is part of a cell: another quote, or a backslash."""

    @property
    def starts(self) -> Positions:
        return self.stops[self.firsts] + 1

    @property
    def ends(self) -> Positions:
        return self.stops[self.firsts + self.counts]

    def only(self, chosen: slice | Flags | Positions) -> Records:
        return self._replace(firsts=self.firsts[chosen], counts=self.counts[chosen])

    def cells(self, text: bytes, record: int | np.intp) -> list[str]:
        """One record's cells as they stand, quotes and all."""
        stops = self.stops[self.firsts[record] : self.firsts[record] + self.counts[record] + 1].tolist()
        return [text[left + 1 : right].decode(errors="replace") for left, right in zip(stops, stops[1:], strict=False)]


def slices(content: bytes, offsets: Positions) -> pa.Array:
    """The text between each offset and the next, without a copy."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int64, copy=False)), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def spans(content: bytes, starts: Positions, ends: Positions) -> pl.Series:
    """The text of some rising spans; null for an empty one."""
    offsets = np.zeros(2 * len(starts) + 1, np.int64)
    offsets[1::2], offsets[2::2] = starts, ends
    return pl.Series("", take(slices(content, offsets), np.arange(1, len(offsets), 2), starts < ends), pl.String)


def unquote(cell: str) -> str:
    bare = cell.strip()
    return bare[1:-1].replace('""', '"') if len(bare) > 1 and bare[0] == bare[-1] == '"' else cell


def locate(text: bytes, syntax: Syntax, is_last: bool) -> Records:
    """If `is_last`, the end of the text ends a line."""
    letters = np.frombuffer(text + b"\n" if is_last else text, np.uint8)
    is_line_end = (letters == LINE_FEED) | (letters == RETURN) if b"\r" in text else letters == LINE_FEED
    is_separator = _ends_of_runs(letters, is_line_end, syntax.run) if syntax.run else letters == ord(syntax.delimiter)
    is_stop = is_line_end | is_separator
    stops, ends_in_quotes, escape = np.flatnonzero(is_stop), False, '"'
    if b'"' in text:
        marks, inside, escape = _read_quotes(text, letters, is_stop)
        lengths = np.diff(np.searchsorted(stops, marks), prepend=0, append=len(stops))
        stops, ends_in_quotes = stops[~np.repeat(inside, lengths)], bool(inside[-1])
    lasts = np.flatnonzero(is_line_end[stops])
    counts = np.diff(lasts, prepend=-1)
    records = Records(np.concatenate([[-1], stops]), lasts + 1 - counts, counts, ends_in_quotes, escape)
    return records.only(records.ends > records.starts)


def _ends_of_runs(letters: Letters, is_line_end: Flags, least: int) -> Flags:
    """The last space of each long enough run that has text on both sides."""
    starts, ends = np.flatnonzero(np.diff(letters == SPACE, prepend=False, append=False)).reshape(-1, 2).T
    is_edge = np.append(is_line_end, True)
    found = np.zeros(len(letters), bool)
    found[ends[(ends - starts >= least) & ~is_edge[starts - 1] & ~is_edge[ends]] - 1] = True
    return found


def _read_quotes(text: bytes, letters: Letters, is_stop: Flags) -> tuple[Positions, Flags, str]:
    """Spark escapes a quote with a backslash, yet a quoted path may end in one. The reading with fewer strays wins."""
    quotes = np.flatnonzero(letters == QUOTE)
    readings = [(*_quote_states(quotes, letters, is_stop), '"')]
    if b'\\"' in text:
        escaped = [found.end() - 1 for found in re.finditer(rb'\\["\\]', text)]
        readings.append((*_quote_states(np.setdiff1d(quotes, escaped), letters, is_stop), "\\"))
        ends_cell = np.append(is_stop | (letters == SPACE), True)

        def count_strays(reading: tuple[Positions, Flags, str]) -> int:
            marks, inside, _ = reading
            return int((~inside[1:] & ~(inside[:-1] & ends_cell[marks + 1])).sum() + inside[-1])

        readings.sort(key=count_strays)
    return readings[0]


def _quote_states(quotes: Positions, letters: Letters, is_stop: Flags) -> tuple[Positions, Flags]:
    """The quotes that matter, and whether the text before the first and after each is inside quotes.

    Only an odd run of quotes matters. At the start of a cell it opens or closes; anywhere else it can
    only close, so the inch mark in 5" is just a letter.
    """
    run_starts = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
    marks = quotes[run_starts[np.diff(run_starts, append=len(quotes)) % 2 == 1]]
    before = marks - 1
    for _ in range(MOST_SPACES_BEFORE_A_QUOTE):
        before -= (before >= 0) & (letters[before] == SPACE) & ~is_stop[before]
    toggles = (before < 0) | is_stop[before]
    total = np.cumsum(toggles)
    since_close = total - np.maximum.accumulate(np.where(toggles, 0, total))
    return marks, np.concatenate([[False], since_close % 2 == 1])

"""Locate the cells of CSV text. Reading and writing use the same positions, so they cannot disagree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabfill.table import Positions

QUOTE, SPACE, LINE_FEED, RETURN = b'" \n\r'


class Records(NamedTuple):
    """The complete lines of some text. A line break inside quotes ends none, and empty lines are left out."""

    stops: Positions
    """Each separator and line end, after a first entry of -1. Cell i lies between stops i and i + 1."""
    firsts: Positions
    """The first cell of each record."""
    counts: Positions
    ends_in_quotes: bool

    @property
    def starts(self) -> Positions:
        return self.stops[self.firsts] + 1

    @property
    def ends(self) -> Positions:
        return self.stops[self.firsts + self.counts]

    def only(self, chosen: slice | NDArray[np.bool_] | Positions) -> "Records":
        return self._replace(firsts=self.firsts[chosen], counts=self.counts[chosen])

    def cells(self, text: bytes, record: int | np.intp) -> list[str]:
        """One record's cells as they stand, quotes and all."""
        stops = self.stops[self.firsts[record] : self.firsts[record] + self.counts[record] + 1].tolist()
        return [text[left + 1 : right].decode(errors="replace") for left, right in zip(stops, stops[1:], strict=False)]


def unquote(cell: str) -> str:
    bare = cell.strip()
    return bare[1:-1].replace('""', '"') if len(bare) > 1 and bare[0] == bare[-1] == '"' else cell


def locate(text: bytes, delimiter: str, is_last: bool) -> Records:
    """If `is_last`, the end of the text ends a line."""
    letters = np.frombuffer(text + b"\n" if is_last else text, np.uint8)
    is_line_end = (letters == LINE_FEED) | (letters == RETURN) if b"\r" in text else letters == LINE_FEED
    is_stop = is_line_end | (letters == ord(delimiter))
    stops, ends_in_quotes = np.flatnonzero(is_stop), False
    if b'"' in text:
        marks, inside = _quote_states(letters, is_stop)
        lengths = np.diff(np.searchsorted(stops, marks), prepend=0, append=len(stops))
        stops, ends_in_quotes = stops[~np.repeat(inside, lengths)], bool(inside[-1])
    lasts = np.flatnonzero(is_line_end[stops])
    counts = np.diff(lasts, prepend=-1)
    records = Records(np.concatenate([[-1], stops]), lasts + 1 - counts, counts, ends_in_quotes)
    return records.only(records.ends > records.starts)


def _quote_states(letters: NDArray[np.uint8], is_stop: NDArray[np.bool_]) -> tuple[Positions, NDArray[np.bool_]]:
    """The quotes that matter, and whether the text before the first and after each is inside quotes.

    Only an odd run of quotes matters. At the start of a cell it opens or closes; anywhere else it can
    only close, so the inch mark in 5" is just a letter.
    """
    quotes = np.flatnonzero(letters == QUOTE)
    run_starts = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
    marks = quotes[run_starts[np.diff(run_starts, append=len(quotes)) % 2 == 1]]
    before = marks - 1
    for _ in range(8):
        before -= (before >= 0) & (letters[before] == SPACE) & ~is_stop[before]
    toggles = (before < 0) | is_stop[before]
    total = np.cumsum(toggles)
    since_close = total - np.maximum.accumulate(np.where(toggles, 0, total))
    return marks, np.concatenate([[False], since_close % 2 == 1])

"""Tell a table's last rows from the padding, totals and notes below it."""

import re
from typing import NamedTuple

import numpy as np

from tabfill.files.dialect import Dialect
from tabfill.files.records import Records, unquote

MOST_NOTE_LINES = 30
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|mean|average)\s*:?", re.IGNORECASE)


class Tail(NamedTuple):
    rows: int
    """How many of the records are rows."""
    note_start: int | None


def find_tail(text: bytes, records: Records, dialect: Dialect, line_end_before: bytes) -> Tail:
    """`line_end_before` is the byte that ended the row before this text, if the text itself lacks it."""
    starts, ends, width = records.starts, records.ends, dialect.named_width
    if len(dialect.names) == 1:
        return Tail(len(starts), None)
    blanks = f" {dialect.delimiter}".encode()
    written = (
        int(index)
        for index in np.flatnonzero(ends - starts >= records.counts)[::-1]
        if text[starts[index] : ends[index]].strip(blanks)
    )
    index, note_start = next(written, None), None
    rows = 0 if index is None else index + 1
    for _ in range(MOST_NOTE_LINES):
        if index is None:
            break
        first, *others = cells = [unquote(cell).strip() for cell in records.cells(text, index)]
        is_total, above = bool(_TOTAL.fullmatch(first)), next(written, None)
        if not is_total and len(cells) >= width and any(others):
            break
        opening = text[starts[index] : records.stops[records.firsts[index] + 1]] + dialect.delimiter.encode()
        if any(text.find(line_end + opening, 0, starts[index]) >= 0 for line_end in (b"\n", b"\r")):
            break
        gap = (line_end_before + text[: starts[index]]) if above is None else text[ends[above] : starts[index]]
        is_set_off = len(gap.splitlines()) > 1
        # Without its line end, a lone cell is more likely a row that was cut off.
        stands_alone = not any(others) and ends[index] < len(text) and (":" in first or (not others and width > 2))
        if is_total or (re.search(r"[^\W\d]{2}|^\W+$", first) and (is_set_off or stands_alone)):
            rows, note_start = 0 if above is None else above + 1, int(starts[index])
        index = above
    return Tail(rows, note_start)

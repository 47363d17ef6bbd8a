"""A uniform sample of a table, in bounded memory."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from tabfill.tables.batches import Batch, Rows, concatenate, frame_of

SAMPLE_ROWS = 250_000
SAMPLE_CELLS = 8_000_000

LONGEST_VALUE = 1000
"""A longer cell is free text. In a sample, its hash after this mark stands for it."""
STAND_IN = "\0"


def sample_rows(batches: Iterable[Batch], seed: int, most: int = SAMPLE_ROWS) -> tuple[Rows, int]:
    """The sample, and the table's number of rows.

    Each row draws a ticket and the lowest tickets win, so the sample is the same however the table is cut up.
    """
    rng = np.random.default_rng(seed)
    parts: list[Rows] = []
    tickets, cutoff, total, size = np.empty(0), 1.0, 0, most

    def trim() -> None:
        nonlocal parts, tickets, cutoff
        joined = concatenate(parts)
        if len(tickets) > size:
            cutoff = np.partition(tickets, size)[size]
            joined, tickets = joined.take(tickets < cutoff), tickets[tickets < cutoff]
        parts = [joined]

    for batch in batches:
        drawn = rng.random(len(batch))
        if len(drawn) > size:
            cutoff = min(cutoff, np.partition(drawn, size)[size])
        parts.append(_without_long_cells(batch.rows(None if cutoff == 1 else np.flatnonzero(drawn < cutoff))))
        tickets, total = np.concatenate([tickets, drawn[drawn < cutoff]]), total + len(batch)
        size = min(most, max(2000, SAMPLE_CELLS // max(1, parts[0].frame.width)))
        if len(tickets) > 1.5 * size or len(parts) > 200:
            trim()
    trim()
    return parts[0], total


def _without_long_cells(rows: Rows) -> Rows:
    long = [
        column.name
        for column in rows.frame
        if column.dtype == pl.String
        and column.estimated_size() > len(column) * 12
        and (rows.column(column.name).str.len_bytes() > LONGEST_VALUE).any()
    ]

    def shorten(cells: pl.Series) -> pl.Series:
        is_short = (cells.str.len_bytes() <= LONGEST_VALUE).fill_null(True)
        # Adding to the text copies it, and so frees the long cells' memory.
        return cells.zip_with(is_short, STAND_IN + cells.hash().cast(pl.String)) + ""

    columns = (shorten(rows.column(one.name)).rename(one.name) if one.name in long else one for one in rows.frame)
    return replace(rows, frame=frame_of(columns)) if long else rows

"""Look at the text of cells. A call to Polars costs as much as hundreds of cells in Python, so few stay in Python."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from tabfill.tables.batches import Flags, Positions

FEW_CELLS = 300


def fold_cell(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().lower()


def fold(text: pl.Series) -> pl.Series:
    """Without what tells two spellings of a word apart: letter case, surrounding spaces and Unicode form."""
    if len(text) > FEW_CELLS and not text.str.contains(r"[^\t-\r -~]").any():
        return text.str.strip_chars().str.to_lowercase()
    return pl.Series(text.name, [cell and fold_cell(cell) for cell in text.to_list()], pl.String)


def marked(text: pl.Series, markers: list[str]) -> Flags:
    """Which cells are null or one of the folded markers."""
    if len(text) <= FEW_CELLS:
        return np.array([cell is None or fold_cell(cell) in markers for cell in text.to_list()], bool)
    # Folding joins an accent to its letter, so it may shorten a cell, but not by more than this.
    longest = 3 * max(map(len, markers), default=0)
    short = text.filter(text.str.strip_chars().str.len_chars() <= longest).unique()
    spellings = short.filter(fold(short).is_in(markers))
    return np.array(text.is_in(spellings.to_list()).fill_null(True).to_numpy(), bool)


def distinct_cells(text: pl.Series, expected: Iterable[str]) -> tuple[list[str], Positions]:
    """Distinct spellings, and each cell's place among them, or -1 for a null. Expected ones are found sooner."""
    spellings = list(dict.fromkeys(expected))
    places = text.cast(pl.Enum(spellings), strict=False)
    if places.null_count() > text.null_count():
        spellings += text.filter(places.is_null()).drop_nulls().unique().to_list()
        places = text.cast(pl.Enum(spellings))
    return spellings, places.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def matches(text: pl.Series, pattern: str) -> Flags:
    """Which cells contain a pattern that Python and Polars read alike."""
    if len(text) > FEW_CELLS:
        return text.str.contains(pattern).fill_null(False).to_numpy()
    search = compiled(pattern).search
    return np.array([cell is not None and search(cell) is not None for cell in text.to_list()], bool)


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """As Polars reads it, where a last $ does not match before a line end."""
    return re.compile(re.sub(r"\$$", r"\\Z", pattern))


def spread_out[Listed: (pl.Series, list[Any])](cells: Listed, count: int) -> Listed:
    """At most `count` cells from all over a column."""
    if len(cells) <= count:
        return cells
    step = 1 + (len(cells) - 1) // count
    return cells[::step] if isinstance(cells, list) else cells.gather_every(step)


def some_cells(text: pl.Series, count: int) -> list[str]:
    """At most `count` of those that are not null."""
    if len(text) > FEW_CELLS:
        return spread_out(text.drop_nulls(), count).to_list()
    return spread_out([cell for cell in text.to_list() if cell is not None], count)

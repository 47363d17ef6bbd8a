"""Which decimal mark each column of a batch has."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from tabfill.columns.base import Values, is_text
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.spelling import (
    EITHER_WAY,
    LEAST_VOTES,
    doubtful_mark,
    parse_numbers,
    vote_on_mark,
    with_other_mark,
)
from tabfill.columns.text import matches, spread_out
from tabfill.errors import TabfillError
from tabfill.tables.batches import Rows


class DecimalMark(NamedTuple):
    chosen: str | None
    seen: set[str] = set()
    doubt: TabfillError | None = None


def decimal_marks(rows: Rows, names: list[str]) -> dict[str, DecimalMark]:
    """Each text column's decimal mark, by its own cells or else by the other columns'."""
    columns = {name: rows.column(name).cast(pl.String) for name in names if is_text(rows.frame[name].dtype)}
    votes = {name: vote_on_mark(text) for name, text in columns.items()}
    # A stray cell, or a list such as 1,2 among words, says little about the rest of the file.
    winners = {
        vote.winner
        for name, vote in votes.items()
        if vote.winner and max(vote.point, vote.comma) >= min(LEAST_VOTES, columns[name].count() / 4)
    }
    shared = winners.pop() if len(winners) == 1 else None
    marks = {}
    for name, vote in votes.items():
        chosen, doubt = vote.winner or shared, None
        if vote.doubtful and (not chosen or len(vote.marks) > 1):
            place = rows.place(columns[name].str.contains(vote.doubtful, literal=True).arg_true()[0])
            doubt = doubtful_mark(name, vote.doubtful, place, is_mixed=bool(chosen))
        marks[name] = DecimalMark(chosen, vote.marks or ({shared} if shared else set()), doubt)
    return marks


def fits_other_mark(column: NumberColumn, text: pl.Series) -> bool:
    """Whether cells such as 3.750 suit a column only as thousands, so that its file groups digits with that mark."""
    cells = spread_out(text, 50).to_list() if column.places < 3 else []
    if not (examples := [cell for cell in cells if cell and re.match(EITHER_WAY, cell)]):
        return False
    readings = (parse_numbers(pl.Series(examples), one) for one in (column.spelling, with_other_mark(column.spelling)))
    own_fit, other_fit = (_plausibility(column, numbers).sum() for numbers in readings)
    return bool(other_fit > own_fit)


def settle_marks(column: NumberColumn, text: pl.Series, values: Values, is_mixed: bool) -> int | None:
    """Read a cell such as 1.787 the other way, in place, where only that fits the column.

    In a file with both decimal marks, returns the first row that the column's range cannot settle.
    """
    is_outside = (values < column.low) | (values > column.high)
    rows = np.arange(len(values)) if is_mixed else np.flatnonzero(is_outside)
    if not len(rows) or not len(rows := rows[matches(text.gather(rows), EITHER_WAY)]):
        return None
    own, other = values[rows], parse_numbers(text.gather(rows), with_other_mark(column.spelling))
    own_fits, other_fits = _plausibility(column, own), _plausibility(column, other)
    values[rows] = np.where(other_fits > own_fits, other, own)
    unsettled = rows[own_fits == other_fits]
    return int(unsettled[0]) if is_mixed and len(unsettled) else None


def _plausibility(column: NumberColumn, numbers: Values) -> Values:
    """0, 1 or 2. Three decimals in a column of fewer are doubtful, so there the range counts too."""
    is_possible = ~np.isnan(column.inliers(numbers)) & (numbers.round(min(column.places, 15)) == numbers)
    is_usual = (column.low / 2 <= numbers) & (numbers <= 2 * column.high) & (column.places < 3)
    return np.where(is_possible, np.where(is_usual, 2.0, 1.0), 0.0)

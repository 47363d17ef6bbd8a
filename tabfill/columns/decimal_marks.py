"""Which decimal mark each column of a batch has."""

from typing import NamedTuple

import polars as pl

from tabfill.columns.base import (
    is_text,
)
from tabfill.columns.spelling import LEAST_VOTES, doubtful_mark, vote_on_mark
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

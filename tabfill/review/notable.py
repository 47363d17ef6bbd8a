"""The fills most worth a look, each with its row."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from tabfill.columns.base import UsedColumn, Values
from tabfill.columns.people import may_be_quoted
from tabfill.columns.scales import Circular
from tabfill.pages.text import short
from tabfill.pipeline.changes import FilledBatch
from tabfill.review.samples import Cells, scale_of
from tabfill.tables.batches import Positions

MOST_LISTED, FAIR_SHARE, MOST_CELLS = 8, 2, 20
NEAR = 0.25
"""In standard deviations, on the column's own scale."""
UNUSUAL = 10
"""An unusual fill has so many times fewer observed values near it than the typical observed value has."""
SURE = 0.9


class Cell(NamedTuple):
    name: str
    text: str
    state: Literal["", "open", "filled", "filled chosen"]


class Fill(NamedTuple):
    file: str | None
    row: int
    name: str
    text: str
    remark: str
    cells: list[Cell]
    hidden: int
    """How many of the row's cells are not among `cells`."""


class Candidate(NamedTuple):
    score: float
    place: int
    row: int
    remark: Callable[[], str]


class Shortlist:
    """The fills with the highest scores, but beyond a column's fair share only where there is room."""

    def __init__(self) -> None:
        self._kept: list[tuple[float, int, Fill]] = []

    @property
    def fills(self) -> list[Fill]:
        return [fill for _, _, fill in self._kept]

    def add(self, file: str | None, batch: FilledBatch, candidates: list[Candidate]) -> None:
        entries: list[tuple[float, int, Fill | Candidate]] = [*self._kept]
        entries += [(one.score, one.place, one) for one in candidates]
        entries.sort(key=lambda entry: -entry[0])
        listed, is_extra = Counter[int](), []
        for _, place, _ in entries:
            listed[place] += 1
            is_extra.append(listed[place] > FAIR_SHARE)
        chosen = (entries[at] for at in sorted(np.argsort(is_extra, kind="stable")[:MOST_LISTED]))
        self._kept = [
            (score, place, entry if isinstance(entry, Fill) else _in_row(file, batch, entry))
            for score, place, entry in chosen
        ]


def _highest(cells: Cells, rows: Positions, scores: Values, remark: Callable[[int], str]) -> Iterator[Candidate]:
    """Those with a score above zero. `remark` takes a place among the scores."""
    positive = np.flatnonzero(scores > 0)
    for at in positive[np.argsort(-scores[positive], kind="stable")[:MOST_LISTED]].tolist():
        yield Candidate(float(scores[at]), cells.place, int(rows[at]), partial(remark, at))


def _guessed_rows(batch: FilledBatch, cells: Cells) -> Positions:
    rows = cells.rows[cells.is_filled]
    return rows[batch.plan.wanted[rows, cells.place] & ~batch.plan.exact[rows, cells.place]]


def widest_intervals(batch: FilledBatch, cells: Cells) -> Iterator[Candidate]:
    """As a share of the column's spread, so that columns can be compared."""
    rows, column, scale = _guessed_rows(batch, cells), cells.column, scale_of(cells.column)
    low, high = batch.completed.low[rows, cells.place], batch.completed.high[rows, cells.place]
    widths = scale.forward(high) - scale.forward(low)

    def remark(at: int) -> str:
        ends = batch.plan.columns[cells.place].write(np.array([low[at], high[at]]), pl.String())
        return f"It could be anything from {ends[0]} to {ends[1]}."

    return _highest(
        cells, rows, (widths % scale.period if isinstance(scale, Circular) else widths) / column.unit, remark
    )


def lowest_confidences(batch: FilledBatch, cells: Cells) -> Iterator[Candidate]:
    rows = _guessed_rows(batch, cells)
    chances = batch.completed.confidence[rows, cells.place]
    return _highest(cells, rows, SURE - chances, lambda at: f"Its chance of being right is {chances[at]:.0%}.")


def rarest_values(batch: FilledBatch, cells: Cells, observed: Values) -> Iterator[Candidate]:
    """Those with few observed values near them: in a tail, between two clusters, or of a rare category."""
    chosen = cells.is_filled & batch.plan.wanted[cells.rows, cells.place]
    if not chosen.any() or not len(observed):
        return iter(())
    column = cells.column
    seen, fills = np.sort(column.to_scale(observed)), column.to_scale(cells.values[chosen])
    typical, counts = np.median(_count_near(column, seen, seen)), _count_near(column, seen, fills)
    scores = (typical + 1) / (counts + 1) / UNUSUAL - 1
    if column.is_ordered:
        # Of several with nothing near them, the farthest out comes first.
        scores *= 1 + 1e-6 * np.abs(fills - seen[len(seen) // 2]) / column.unit

    def remark(at: int) -> str:
        count = f"{counts[at]:,} are" if counts[at] > 1 else "one is" if counts[at] else "none is"
        return f"Of {len(seen):,} observed values, {count} {'near it' if column.is_ordered else 'the same'}."

    return _highest(cells, cells.rows[chosen], scores, remark)


def _count_near(column: UsedColumn, seen: Values, values: Values) -> Positions:
    reach = NEAR * column.unit if column.is_ordered else 0
    return np.searchsorted(seen, values + reach, "right") - np.searchsorted(seen, values - reach, "left")


def cell_text(batch: FilledBatch, place: int, row: int) -> str:
    """As the output has it, unless it is a stray cell that could be personal."""
    name = batch.reader.sources[place] or ""
    written = batch.written(name)
    if (at := int(np.searchsorted(written, row))) < len(written) and written[at] == row:
        return short(batch.edits.cells[name][1].gather([at]).cast(pl.String)[0].strip(), 40)
    if batch.grid.holes[row, place]:
        return "empty"
    text = batch.rows.column(name).gather([row]).cast(pl.String)[0].strip()
    return short(text, 40) if not np.isnan(batch.grid.values[row, place]) or may_be_quoted(text) else "…"


def _in_row(file: str | None, batch: FilledBatch, candidate: Candidate) -> Fill:
    """With only the columns that the model uses, so without names, ids and free text."""
    row, keys = candidate.row, batch.keys.names if batch.keys else []
    places = [place for place, source in enumerate(batch.reader.sources) if source is not None]
    places.sort(key=lambda place: 0 if batch.plan.columns[place].name in keys else abs(place - candidate.place))
    cells = {}
    for place in sorted(places[:MOST_CELLS]):
        name = batch.reader.sources[place] or ""
        cell = Cell(name, cell_text(batch, place, row), "open" if batch.grid.holes[row, place] else "")
        if row in batch.written(name):
            cell = cell._replace(state="filled chosen" if place == candidate.place else "filled")
        cells[place] = cell
    name, text, _ = cells[candidate.place]
    hidden = max(0, len(places) - MOST_CELLS)
    return Fill(file, batch.rows.start + row + 1, name, text, candidate.remark(), list(cells.values()), hidden)

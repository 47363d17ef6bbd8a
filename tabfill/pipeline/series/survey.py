"""Read a table and its history into the store of other rows, and answer its batches from there."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import Grid
from tabfill.pipeline.plan import Plan
from tabfill.pipeline.series.answers import Answers, OtherRows, Question, Series
from tabfill.pipeline.series.reading import read_places, with_high_readings
from tabfill.tables.batches import Rows

Planner = Callable[[SchemaReader, Rows], tuple[Grid, Plan]]


class History(NamedTuple):
    """Rows that inform, and are not filled."""

    reader: SchemaReader
    batches: Iterable[Rows]


class Survey:
    def __init__(self, series: Series, reader: SchemaReader, planner: Planner, workers: int) -> None:
        self._reader, self._planner = reader.fork(), planner
        self._rows = OtherRows(series, len(reader.columns), workers)
        self._earlier_rows, self._is_whole = 0, False

    def read_history(self, history: History) -> None:
        for rows in history.batches:
            self._add(history.reader, rows, -rows.frame.height, self._earlier_rows, is_wanted=False)
            self._earlier_rows += rows.frame.height

    def read_table(self, batches: Iterable[Rows]) -> None:
        for rows in batches:
            self._add(self._reader, rows, rows.start, self._earlier_rows + rows.start, is_wanted=True)
        self._is_whole = True

    def answers(self, rows: Rows, question: Question) -> Answers:
        """A table that was not read first is a stream, and each batch knows only of those before it."""
        if self._is_whole:
            return self._rows.of_batch(rows.start, rows.frame.height, question)
        self._add(self._reader, rows, rows.start, self._earlier_rows + rows.start, is_wanted=True)
        return self._rows.of_latest(rows.start, rows.frame.height, question)

    def _add(self, reader: SchemaReader, rows: Rows, first_row: int, position: int, is_wanted: bool) -> None:
        (grid, plan), context = self._planner(reader, rows), self._rows.context
        places = read_places(reader, context.keys, rows, grid, position)
        values = with_high_readings(reader, context.habits, grid, plan.values)
        self._rows.add(first_row, places, values, plan.for_model if is_wanted else np.zeros_like(plan.wanted))

"""Read a table and its history for the rows that inform each other, and answer its batches from them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import Grid
from tabfill.context.description import Context
from tabfill.context.keys import Keys
from tabfill.context.windows import HISTORY_START
from tabfill.options import match_column
from tabfill.pipeline.plan import Plan
from tabfill.pipeline.series.answers import NO_ANSWERS, Answers, OtherRows, Question, Series
from tabfill.pipeline.series.reading import read_places, with_high_readings
from tabfill.pipeline.series.traits import Traits
from tabfill.tables.batches import Rows

Planner = Callable[[SchemaReader, Rows], tuple[Grid, Plan]]
Batches = Callable[[], Iterable[Rows]]


class History(NamedTuple):
    """Rows that inform, and are not filled."""

    reader: SchemaReader
    batches: Iterable[Rows]


class Linked(NamedTuple):
    """What is known of a series model before it is trained or loaded."""

    keys: Keys
    looks_ahead: bool
    traits: tuple[str, ...]
    load: Callable[[], Series | None]
    """None if training shows that other rows do not help."""


class Survey:
    def __init__(
        self, linked: Linked, reader: SchemaReader, planner: Planner, chosen: set[str], workers: int, may_guess: bool
    ) -> None:
        """`chosen` are the file's columns that may be filled. `may_guess` allows fills whose error is not measured."""
        self._linked, self._reader, self._planner, self._workers = linked, reader.fork(), planner, workers
        sources = {name: match_column(name, reader.others) for name in linked.traits}
        self.traits = Traits(
            linked.keys,
            linked.looks_ahead,
            {name: at for name, at in sources.items() if at in chosen and at},
            may_guess,
        )
        self._rows: OtherRows | None = None
        self._earlier_rows, self._is_stream = 0, False

    def read(self, batches: Batches | None, history: Iterable[History]) -> Context | None:
        """A stream has no `batches`: each is read as it is filled, and knows only of those before it."""
        if (batches and not any(map(self._has_holes, batches()))) or not (series := self._linked.load()):
            return None
        widths = len(self._reader.columns), len(self._reader.schema.word_sizes)
        self._rows, self._is_stream = OtherRows(series, *widths, self._workers), batches is None
        for reader, earlier in history:
            for rows in earlier:
                self._add(reader, rows, self._earlier_rows, is_wanted=False)
                self._earlier_rows += rows.frame.height
        for rows in batches() if batches else ():
            self._add(self._reader, rows, self._earlier_rows + rows.start, is_wanted=True)
        return series.context

    def answers(self, rows: Rows, question: Question) -> Answers:
        if self._rows is None:
            return NO_ANSWERS
        if self._is_stream:
            self._add(self._reader, rows, self._earlier_rows + rows.start, is_wanted=True)
        ask = self._rows.of_latest if self._is_stream else self._rows.of_batch
        answers = ask(rows.start, rows.frame.height, question)
        if not self.traits.has_holes(self._reader, rows):
            return answers
        copies = self.traits.copies(self._reader, rows, self._reader.read(rows), self._earlier_rows + rows.start)
        return answers._replace(copies=copies)

    def _has_holes(self, rows: Rows) -> bool:
        return bool(self._planner(self._reader, rows)[1].for_model.any()) or self.traits.has_holes(self._reader, rows)

    def _add(self, reader: SchemaReader, rows: Rows, position: int, is_wanted: bool) -> None:
        assert self._rows is not None
        (grid, plan), context = self._planner(reader, rows), self._rows.context
        places = read_places(reader, context.keys, rows, grid, position)
        values = with_high_readings(reader, context.habits, grid, plan.values)
        if is_wanted:
            self._rows.add(rows.start, places, values, plan.for_model, reader.words(rows))
        else:
            self._rows.add(HISTORY_START + position, places, values, np.zeros_like(plan.wanted), reader.words(rows))
        self.traits.add(reader, rows, places)

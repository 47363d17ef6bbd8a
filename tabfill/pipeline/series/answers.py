"""What the other rows say of a table's holes: asked window by window, and handed out batch by batch."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tabfill.columns.base import Values
from tabfill.context.description import Context
from tabfill.context.keys import Places
from tabfill.context.windows import Records, Shelf, Window, Windows
from tabfill.pipeline.plan import Plan
from tabfill.pipeline.predict import Completed
from tabfill.pipeline.series.traits import Copies
from tabfill.tables.batches import Edits, Flags
from tabfill.threads import in_parallel

ANSWER = np.dtype(
    [("row", "i8"), ("column", "i2"), ("value", "f8"), ("low", "f8"), ("high", "f8"), ("sure", "f4"), ("exact", "?")]
)
PAGE_ROWS, MOST_PAGES = 16_384, 1 << 32
MOST_WORKERS = 4  # Each holds a window in memory.


class Question(NamedTuple):
    coverage: float | None = None
    draw: int = 0
    """Its number, or 0 for the best guesses."""
    seed: int = 0


class Series(NamedTuple):
    """A series model, ready to use."""

    context: Context
    answer: Callable[[Window, Question], Records]


class Answers(NamedTuple):
    """For one batch. Rows count from its first."""

    records: Records
    copies: Copies = Copies()
    """For the columns that no model holds."""
    given: Edits = Edits()
    """The labels from the rows above, and the user's constants."""

    def flags(self, shape: tuple[int, ...], field: str | None = None) -> Flags:
        flags = np.zeros(shape, bool, order="F")
        flags[self.records["row"], self.records["column"]] = True if field is None else self.records[field]
        return flags

    def rest_of(self, plan: Plan) -> Plan:
        """What is left to the rows' own model."""
        return plan._replace(wanted=plan.wanted & ~self.flags(plan.wanted.shape)) if len(self.records) else plan

    def merge(self, plan: Plan, completed: Completed) -> tuple[Plan, Completed]:
        if not len(self.records):
            return plan, completed
        parts = [np.array(part, order="F") for part in completed]
        for part, field in zip(parts, ("value", "low", "high", "sure"), strict=True):
            part[self.records["row"], self.records["column"]] = self.records[field]
        exact, informed = self.flags(plan.exact.shape, "exact"), self.flags(plan.exact.shape)
        values = np.asfortranarray(np.where(exact, parts[0], plan.values)) if exact.any() else plan.values
        return plan._replace(values=values, exact=plan.exact | exact, informed=informed), Completed(*parts)


NO_ANSWERS = Answers(np.empty(0, ANSWER))


class OtherRows:
    """The rows of one table and of its history. They wait in temporary files, so memory stays flat."""

    def __init__(self, series: Series, columns: int, word_groups: int, workers: int) -> None:
        design = series.context.design
        self.context, self._answer, self._workers = series.context, series.answer, min(workers, MOST_WORKERS)
        self._windows, self._shelf = Windows(columns, word_groups, design.reach, design.looks_ahead), Shelf(ANSWER)
        self._first_pages: dict[Question, int] = {}

    def add(self, first_row: int, places: Places, values: Values, wanted: Flags, words: Values) -> None:
        places = places._replace(times=self.context.grid.steps(places.times))
        self._windows.add(first_row, places, values, wanted, words)

    def of_batch(self, first_row: int, count: int, question: Question) -> Answers:
        """Once all rows are added. The first call with a question answers it for the whole table."""
        if question not in self._first_pages:
            first = self._first_pages[question] = len(self._first_pages) * MOST_PAGES
            ask = partial(self._ask, question=question, first_row=0)
            for records in in_parallel(ask, self._windows.plan(0), self._workers):
                self._shelf.put(first + records["row"] // PAGE_ROWS, records)
        pages = range(first_row // PAGE_ROWS, (first_row + count) // PAGE_ROWS + 1)
        return _within(self._shelf.take([self._first_pages[question] + page for page in pages]), first_row, count)

    def of_latest(self, first_row: int, count: int, question: Question) -> Answers:
        """For the batch that was added last, from the rows so far."""
        parts = [self._ask(labels, question, first_row) for labels in self._windows.plan(first_row)]
        return _within(np.concatenate([NO_ANSWERS.records, *parts]), first_row, count)

    def _ask(self, labels: list[int], question: Question, first_row: int) -> Records:
        window = self._windows.open(labels, first_row)
        return self._answer(window, question) if window.wanted.any() else NO_ANSWERS.records


def _within(records: Records, first_row: int, count: int) -> Answers:
    records = records.take(np.flatnonzero((records["row"] >= first_row) & (records["row"] < first_row + count)))
    records["row"] -= first_row
    return Answers(records)

"""What became of each hole of a batch, as a table with a line a hole."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from tabfill.columns.base import Values
from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import Grid
from tabfill.context.keys import Keys
from tabfill.pipeline.count import why_unused
from tabfill.pipeline.plan import Plan
from tabfill.pipeline.predict import Completed
from tabfill.pipeline.report import REASONS, is_padding
from tabfill.pipeline.series.answers import Answers
from tabfill.pipeline.spell import CONFIDENCE_DECIMALS
from tabfill.tables.batches import Edits, Flags, Positions, Rows

USUAL_INTERVAL = 0.9
SOURCES = ["model", "rule", "neighbours", "typical", "filled_down", "constant"]
SOURCES += [f"open: {reason}" for reason in REASONS]
_CODES = {source.removeprefix("open: "): code for code, source in enumerate(SOURCES)}


class _Holes(NamedTuple):
    """Of one column."""

    rows: Positions
    sources: Positions
    low: Values
    high: Values
    confidence: Values

    @classmethod
    def without_estimates(cls, rows: Positions, source: str) -> _Holes:
        return cls(rows, np.full(len(rows), _CODES[source]), *np.full((3, len(rows)), np.nan))


@dataclass(frozen=True)
class FilledBatch:
    """All that is known of a batch once it is filled."""

    reader: SchemaReader
    chosen: set[str]
    """The columns that may be filled."""
    constants: frozenset[str]
    """The columns that the user gave a constant."""
    keys: Keys | None
    """None if each row was filled alone."""
    rows: Rows
    """With the given fills in place."""
    grid: Grid
    plan: Plan
    completed: Completed
    answers: Answers
    edits: Edits
    draw: int
    """Its number, or 0 for the best guesses. A draw has no intervals and no confidence."""

    @property
    def changes(self) -> pl.DataFrame:
        """By row, and then in the order of the file's columns."""
        names, parts = zip(*self._holes, strict=True)
        holes = _Holes(*map(np.concatenate, zip(*parts, strict=True)))
        values = pl.concat([self._values(name, part.rows) for name, part in zip(names, parts, strict=True)])
        columns = np.repeat(np.arange(len(names)), [len(part.rows) for part in parts])
        order = np.argsort(holes.rows, kind="stable")
        lines = {
            "row": holes.rows[order].astype(np.int64) + self.rows.start + 1,
            "column": pl.Series(names).gather(columns[order]),
            "value": values.gather(order),
            "low": holes.low[order] + 0.0,
            "high": holes.high[order] + 0.0,
            "confidence": holes.confidence[order].round(CONFIDENCE_DECIMALS),
            "source": pl.Series(SOURCES).gather(holes.sources[order]),
        }
        return pl.DataFrame(lines, nan_to_null=True)

    def count_sources(self) -> Counter[str]:
        counts = np.bincount(np.concatenate([holes.sources for _, holes in self._holes]), minlength=len(SOURCES))
        return Counter(dict(zip(SOURCES, counts.tolist(), strict=True)))

    def written(self, name: str) -> Positions:
        """The rows in which a column got a fill."""
        return self.edits.cells[name][0] if name in self.edits.cells else np.empty(0, np.intp)

    def is_filled(self, name: str, rows: Positions) -> Flags:
        return (np.bincount(self.written(name), minlength=self.rows.frame.height) > 0)[rows]

    @cached_property
    def _holes(self) -> list[tuple[str, _Holes]]:
        return list(self._find_holes())

    def _find_holes(self) -> Iterator[tuple[str, _Holes]]:
        places = {source: place for place, source in enumerate(self.reader.sources)}
        for name in self.rows.frame.columns:
            if name in self.answers.given.cells:
                source = "constant" if name in self.constants else "filled_down"
                yield name, _Holes.without_estimates(self.answers.given.cells[name][0], source)
            yield name, self._of_used(name, places[name]) if name in places else self._of_unused(name)
        for name in self.reader.empty_partitions:
            yield name, _Holes.without_estimates(np.arange(self.rows.frame.height), "partition")

    def _of_used(self, name: str, place: int) -> _Holes:
        plan, column = self.plan, self.plan.columns[place]
        rows = np.flatnonzero(plan.holes[:, place])
        holes, is_filled = _Holes.without_estimates(rows, "type"), self.is_filled(name, rows)
        holes.sources[is_filled] = _CODES["model"]
        sorts = [(plan.exact, "rule"), *([] if plan.informed is None else [(plan.informed, "neighbours")])]
        for cells, source in sorts:
            holes.sources[cells[rows, place] & is_filled] = _CODES[source]
        for reason, cells in plan.left.items():
            holes.sources[cells[rows, place]] = _CODES[reason]
        if self.draw or column.kind == "date":
            return holes
        filled = rows[is_filled], place
        if column.is_ordered:
            holes.low[is_filled], holes.high[is_filled] = self.completed.low[filled], self.completed.high[filled]
        else:
            holes.confidence[is_filled] = self.completed.confidence[filled]
        return holes

    def _of_unused(self, name: str) -> _Holes:
        rows = np.flatnonzero(self.reader.other_holes(self.rows, name))
        if is_padding(name, len(rows), self.rows.frame.height):
            rows = rows[:0]
        reason = why_unused(self.reader.others[name]) if name in self.chosen else "not_chosen"
        holes = _Holes.without_estimates(rows, reason)
        holes.sources[self.is_filled(name, rows)] = _CODES["neighbours"]
        holes.sources[np.isin(rows, self.answers.copies.guessed.get(name, ()))] = _CODES["typical"]
        return holes

    def _values(self, name: str, rows: Positions) -> pl.Series:
        """The fills as text, with nulls for the rows that got none."""
        written = self.written(name)
        if not len(written):
            return pl.Series(dtype=pl.String).clear(len(rows))
        cells = self.edits.cells[name][1].rename("").cast(pl.String).extend_constant(None, 1)
        return cells.gather(np.where(self.is_filled(name, rows), np.searchsorted(written, rows), len(written)))

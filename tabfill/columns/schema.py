"""All the columns of a table: learn them once, then read any file's cells by them."""

from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct, structs

from tabfill.columns.absence import Absence, find_absences
from tabfill.columns.base import Cells, Column, Flags, Rules, UnusedColumn, Values, is_text, spread_out
from tabfill.columns.categories import CategoryColumn
from tabfill.columns.dates import DateColumn
from tabfill.columns.inference import AMBIGUOUS_DATES, Evidence, set_aside
from tabfill.columns.numbers import CodeColumn, NumberColumn
from tabfill.columns.spelling import vote_on_mark
from tabfill.errors import TabfillError, UsageError, listed, quoted
from tabfill.limits import MOST_CLASSES
from tabfill.options import Modelling, Reading, find_column, find_columns, values_by_column
from tabfill.table import Rows

UsedColumn = NumberColumn | CodeColumn | CategoryColumn | DateColumn
IGNORED = "left out by --ignore"
LABEL = "the label"


class Schema(Struct, frozen=True):
    columns: list[UsedColumn | UnusedColumn]
    label: str | None = None
    absences: list[Absence] = []

    @property
    def used(self) -> list[UsedColumn]:
        return [column for column in self.columns if not isinstance(column, UnusedColumn)]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


class Grid(NamedTuple):
    """The used columns' cells side by side: numbers, seconds and category codes."""

    values: Values
    holes: Flags


class Learned(NamedTuple):
    schema: Schema
    grid: Grid
    hole_shares: dict[str, float]
    notes: list[str]
    """Decisions that the user should hear of."""


def rules_for(from_text: bool, reading: Reading, names: list[str]) -> dict[str, Rules]:
    na, keep = values_by_column(reading.na, names), values_by_column(reading.keep, names)
    return {name: Rules(from_text, tuple(na[name]), tuple(keep[name]), reading) for name in names}


def decimal_marks(columns: dict[str, pl.Series]) -> dict[str, tuple[str | None, str | None]]:
    """Each text column's decimal mark, by its own cells or else by the other columns'; and a cell left in doubt."""
    votes = {name: vote_on_mark(series.cast(pl.String)) for name, series in columns.items() if is_text(series.dtype)}
    # A stray cell, or a list such as 1,2 among words, says little about the rest of the file.
    sizes = {name: len(series) - series.null_count() for name, series in columns.items()}
    marks = {vote.winner for name, vote in votes.items() if max(vote.point, vote.comma) >= min(5, sizes[name] / 4)} - {
        None
    }
    shared = marks.pop() if len(marks) == 1 else None
    return {
        name: (vote.winner or shared, None if vote.winner or shared else vote.doubtful) for name, vote in votes.items()
    }


def join_cells(parts: list[Cells], rows: int) -> Grid:
    values, holes = np.empty((rows, len(parts)), order="F"), np.empty((rows, len(parts)), bool, order="F")
    for index, cells in enumerate(parts):
        values[:, index], holes[:, index] = cells
    return Grid(values, holes)


def _marks_holes_with_empty_cells(columns: list[pl.Series]) -> bool:
    """NA among numbers shows that the file marks holes so, whatever else is empty."""
    if not any(0 < series.null_count() < len(series) for series in columns):
        return False
    with_marker = (series.drop_nulls() for series in columns if series.is_in(["NA", "N/A", "n/a"]).any())
    others = (spread_out(series.filter(~series.is_in(["NA", "N/A", "n/a"])), 200) for series in with_marker)
    return not any(cells.str.contains(r"^\s*-?[\d.,]+$").sum() > 0.9 * len(cells) for cells in others)


def _doubts(columns: list[Column], reading: Reading, rows: Rows) -> list[str]:
    unclear = [
        column.name for column in columns if isinstance(column, UnusedColumn) and column.reason == AMBIGUOUS_DATES
    ]
    notes = [f"{quoted(name)} is not used: {AMBIGUOUS_DATES}" for name in unclear]
    if reading.date_format and not any(column.kind == "date" for column in columns):
        notes.append(f"--date-format {quoted(reading.date_format)} fits no column")
    if rows.from_text and [column.kind for column in columns] == ["text"]:
        notes.append(
            "the input was read as one column of text; if it has several, name their separator with --delimiter"
        )
    return notes


def learn_schema(rows: Rows, reading: Reading, modelling: Modelling, label_is_input: bool = False) -> Learned:
    frame, names = rows.frame, rows.frame.columns
    ignored = set(find_columns(modelling.ignore, names))
    types = {find_column(name, names): kind for name, kind in modelling.types.items()}
    bounds = {find_column(name, names): ends for name, ends in modelling.bounds.items()}
    label = None if modelling.label is None else find_column(modelling.label, names)
    rules = rules_for(rows.from_text, reading, names)
    marks = {} if reading.decimal else decimal_marks({name: rows.column(name) for name in names})
    has_empty_cells = _marks_holes_with_empty_cells([rows.column(name) for name in names if rows.from_text])

    columns: list[Column] = []
    cells: list[Cells] = []
    shares: dict[str, float] = {}
    kept: dict[str, dict[str, str]] = {}
    for name in names:
        series = rows.column(name)
        aside = IGNORED if name in ignored else LABEL if name == label and not label_is_input else None
        mark, doubt = marks.get(name, (reading.decimal, None))
        own_rules = rules[name]._replace(reading=structs.replace(reading, decimal=mark))
        evidence = Evidence(
            name,
            series,
            own_rules,
            types.get(name),
            bounds.get(name, (None, None)),
            None if aside else doubt,
            name in rows.quoted_markers,
            has_empty_cells,
        )
        column = evidence.infer()
        if name in bounds and not isinstance(column, NumberColumn):
            raise UsageError(f"--bounds needs a column of numbers, and {quoted(name)} is {column.kind}")
        columns.append(set_aside(column, aside) if aside else column)
        read = columns[-1].read(series, own_rules)
        shares[name] = int(read.holes.sum()) / max(1, len(series))
        if columns[-1].used:
            cells.append(read)
            if evidence.kept_marker:
                word, sign = evidence.kept_marker
                kept.setdefault(word, {})[name] = sign

    sizes = {
        column.name: column.size
        for column in columns
        if isinstance(column, CategoryColumn | CodeColumn) and column.size > 2
    }
    if sum(sizes.values()) > MOST_CLASSES:
        largest = listed(sorted(sizes, key=sizes.__getitem__, reverse=True)[:3])
        raise TabfillError(
            f"the table has {sum(sizes.values()):,} categories, and the limit is {MOST_CLASSES:,}; "
            f"--ignore some of {largest}"
        )
    schema, grid = Schema(columns, label), join_cells(cells, frame.height)  # type: ignore[arg-type]
    causes = {
        index: not isinstance(column, NumberColumn) or bool(column.values)
        for index, column in enumerate(schema.used)
        if column.kind != "date" and column.name != label
    }
    notes = [
        f"{quoted(word)} is kept as a value in {listed(signs)}, as {' or '.join(dict.fromkeys(signs.values()))}; "
        f"if it marks holes, give --na {word}"
        for word, signs in kept.items()
    ]
    notes += _doubts(columns, reading, rows)
    return Learned(structs.replace(schema, absences=find_absences(*grid, causes)), grid, shares, notes)

"""All the columns of a table: learn them once, then read any file's cells by them."""

from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct, structs

from tabfill.columns import people
from tabfill.columns.base import WHY_UNUSED, Cells, Column, Reason, Rules, UnusedColumn, Values, is_text, spread_out
from tabfill.columns.categories import CategoryColumn
from tabfill.columns.dates import DateColumn
from tabfill.columns.inference import Evidence
from tabfill.columns.long import LongColumn, as_long
from tabfill.columns.numbers import CodeColumn, NumberColumn
from tabfill.columns.ordinal import OrdinalColumn
from tabfill.columns.rules.structural import StructuralHoles
from tabfill.columns.spelling import LEAST_VOTES, doubtful_mark, vote_on_mark
from tabfill.errors import TabfillError, UsageError, listed, quoted
from tabfill.limits import MOST_CLASSES
from tabfill.options import Modelling, Reading, find_column, find_columns, values_by_column
from tabfill.tables.batches import Flags, Rows

AnyUsedColumn = NumberColumn | LongColumn | CodeColumn | CategoryColumn | OrdinalColumn | DateColumn
MOST_COLUMNS_OF_A_LONG_TABLE = 40
ONE_TO_ONE = 0.9
FEW_TO_ONE = 1 / 3


class Schema(Struct, frozen=True):
    columns: list[AnyUsedColumn | UnusedColumn]
    label: str | None = None
    structural: list[StructuralHoles] = []

    @property
    def used(self) -> list[AnyUsedColumn]:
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
    traits: set[str]
    """The columns whose values belong to one or two people each."""


def rules_for(from_text: bool, reading: Reading, names: list[str]) -> dict[str, Rules]:
    na, keep = values_by_column(reading.na, names), values_by_column(reading.keep, names)
    return {name: Rules(from_text, tuple(na[name]), tuple(keep[name]), reading) for name in names}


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


def inliers(columns: list[AnyUsedColumn], values: Values) -> Values:
    result = np.empty_like(values, order="F")
    for index, column in enumerate(columns):
        result[:, index] = column.inliers(values[:, index])
        for piece, rows in column.pieces(values):
            if piece is not column:
                result[rows, index] = piece.inliers(result[rows, index])
    return result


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
        column.name for column in columns if isinstance(column, UnusedColumn) and column.reason == "ambiguous_date"
    ]
    notes = [f"{quoted(name)} is not used: {WHY_UNUSED['ambiguous_date']}" for name in unclear]
    if reading.date_format and not any(column.kind == "date" for column in columns):
        notes.append(f"--date-format {quoted(reading.date_format)} fits no column")
    if rows.from_text and [column.kind for column in columns] == ["text"]:
        notes.append(
            "the input was read as one column of text; if it has several, name their separator with --delimiter"
        )
    return notes


def _traits(rows: Rows, columns: list[Column], cells: list[Cells]) -> dict[str, float]:
    """For each used column, how nearly it is one-to-one with a column that names people."""
    reasons, used = ("personal", "ids"), [column.name for column in columns if not isinstance(column, UnusedColumn)]
    shares = dict.fromkeys(used, 0.0)
    for column in columns:
        if isinstance(column, UnusedColumn) and column.reason in reasons:
            keys = rows.column(column.name).rank("dense").cast(pl.Float64).to_numpy()
            if column.reason == "ids" and not people.are_accounts(rows.column(column.name)):
                continue
            if np.nanmax(keys) < 0.7 * len(keys):
                for name, read in zip(used, cells, strict=True):
                    shares[name] = max(shares[name], people.share_singled_out(keys, read.values))
    return shares


def learn_schema(rows: Rows, reading: Reading, modelling: Modelling, label_is_input: bool = False) -> Learned:
    frame, names = rows.frame, rows.frame.columns
    ignored = set(find_columns(modelling.ignore, names))
    types = {find_column(name, names): kind for name, kind in modelling.types.items()}
    bounds = {find_column(name, names): ends for name, ends in modelling.bounds.items()}
    orders = {find_column(name, names): steps for name, steps in modelling.orders.items()}
    never = values_by_column(modelling.never, names)
    label = None if modelling.label is None else find_column(modelling.label, names)
    rules = rules_for(rows.from_text, reading, names)
    marks = {} if reading.decimal else decimal_marks(rows, names)
    has_empty_cells = _marks_holes_with_empty_cells([rows.column(name) for name in names if rows.from_text])

    columns: list[Column] = []
    cells: list[Cells] = []
    shares: dict[str, float] = {}
    kept: dict[str, dict[str, str]] = {}
    for name in names:
        series = rows.column(name)
        aside: Reason | None = (
            "ignored" if name in ignored else "label" if name == label and not label_is_input else None
        )
        mark, _, doubt = marks.get(name, DecimalMark(reading.decimal))
        own_rules = rules[name]._replace(reading=structs.replace(reading, decimal=mark))
        wishes = types.get(name, "ordinal" if name in orders else None), bounds.get(name, (None, None))
        evidence = Evidence(
            name, series, own_rules, *wishes, None if aside else doubt, name in rows.quoted_markers, has_empty_cells
        )
        evidence.order, evidence.never = orders.get(name, ()), tuple(never[name])
        column = evidence.infer()
        if name in bounds and not isinstance(column, NumberColumn):
            raise UsageError(f"--bounds needs a column of numbers, and {quoted(name)} is {column.kind}")
        columns.append(UnusedColumn(name=name, kind=column.kind, reason=aside) if aside else column)
        read = columns[-1].read(series, own_rules)
        shares[name] = int(read.holes.sum()) / max(1, len(series))
        if not isinstance(columns[-1], UnusedColumn):
            cells.append(read)
            if evidence.kept_marker:
                word, sign = evidence.kept_marker
                kept.setdefault(word, {})[name] = sign

    shares_singled_out = _traits(rows, columns, cells)
    private = {
        name for name, share in shares_singled_out.items() if share >= ONE_TO_ONE and name not in (*types, label)
    }
    used = [column.name for column in columns if not isinstance(column, UnusedColumn)]
    cells = [read for name, read in zip(used, cells, strict=True) if name not in private]
    columns = [
        UnusedColumn(name=one.name, kind="text", reason="trait") if one.name in private else one for one in columns
    ]
    schema, grid = Schema(columns, label), join_cells(cells, frame.height)  # type: ignore[arg-type]
    sizes = {column.name: len(column.labels) for column in schema.used if len(column.labels) > 2}
    if sum(sizes.values()) > MOST_CLASSES:
        largest = listed(sorted(sizes, key=sizes.__getitem__, reverse=True)[:3])
        raise TabfillError(
            f"the table has {sum(sizes.values()):,} categories, and the limit is {MOST_CLASSES:,}; "
            f"--ignore some of {largest}"
        )
    for place, column in enumerate(schema.used):
        if (
            long := as_long(place, schema.used, grid.values)
            if len(schema.used) <= MOST_COLUMNS_OF_A_LONG_TABLE
            else None
        ):
            schema.columns[schema.columns.index(column)] = long
    notes = [
        f"{quoted(word)} is kept as a value in {listed(signs)}, as {' or '.join(dict.fromkeys(signs.values()))}; "
        f"if it marks holes, give --na {word}"
        for word, signs in kept.items()
    ]
    traits = {name for name, share in shares_singled_out.items() if share >= FEW_TO_ONE and name not in types}
    notes += _doubts(columns, reading, rows)
    return Learned(schema, grid, shares, notes, traits)

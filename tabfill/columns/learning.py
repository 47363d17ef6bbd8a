"""Learn a table's schema from a sample of its rows."""

from collections.abc import Container
from typing import Any, NamedTuple

import polars as pl
from msgspec import structs

from tabfill.columns import people
from tabfill.columns.base import (
    WHY_UNUSED,
    Cells,
    Column,
    Reason,
    UnusedColumn,
)
from tabfill.columns.decimal_marks import DecimalMark, decimal_marks
from tabfill.columns.inference import Evidence
from tabfill.columns.long import as_long
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.schema import AnyUsedColumn, Grid, Schema, join_cells, reading_rules
from tabfill.columns.spelling import looks_numeric
from tabfill.columns.text import matches
from tabfill.errors import TabfillError, UsageError, listed, quoted
from tabfill.limits import MOST_CLASSES
from tabfill.options import Modelling, Reading, find_column, find_columns, values_by_column
from tabfill.tables.batches import Rows
from tabfill.tables.markers import DOUBTFUL_MARKERS

MOST_COLUMNS_OF_A_LONG_TABLE = 40
ONE_TO_ONE = 0.9
"""A column with this many values for each person names them as surely as their name does."""
FEW_TO_ONE = 1 / 3
"""With this many, a value narrows it down to a few people."""


class Learned(NamedTuple):
    schema: Schema
    grid: Grid
    hole_shares: dict[str, float]
    notes: list[str]
    """Decisions that the user should hear of."""
    traits: set[str]
    """The columns whose values belong to one or two people each."""


def learn_schema(rows: Rows, reading: Reading, modelling: Modelling, label_is_input: bool = False) -> Learned:
    names = rows.frame.columns
    label = None if modelling.label is None else find_column(modelling.label, names)
    asides: dict[str, Reason] = {label: "label"} if label is not None and not label_is_input else {}
    asides |= dict.fromkeys(find_columns(modelling.ignore, names), "ignored")
    evidence = _gather_evidence(rows, reading, modelling, asides)
    columns = {name: _infer(one, asides.get(name)) for name, one in evidence.items()}
    cells = {name: column.read(evidence[name].series, evidence[name].rules) for name, column in columns.items()}
    shares = {name: int(read.holes.sum()) / max(1, rows.frame.height) for name, read in cells.items()}

    singling = _singling_out(rows, columns, cells)
    singling = {name: share for name, share in singling.items() if not evidence[name].wanted_kind and name != label}
    for name in (name for name, share in singling.items() if share >= ONE_TO_ONE):
        columns[name] = UnusedColumn(name=name, kind="text", reason="trait")
    used = Schema(list(columns.values())).used
    _check_size(used)
    grid = join_cells([cells[column.name] for column in used], rows.frame.height)
    for place, column in enumerate(used if len(used) <= MOST_COLUMNS_OF_A_LONG_TABLE else ()):
        columns[column.name] = as_long(place, used, grid.values) or column

    notes = _kept_markers([evidence[column.name] for column in used]) + _doubts(list(columns.values()), reading, rows)
    traits = {name for name, share in singling.items() if share >= FEW_TO_ONE}
    return Learned(Schema(list(columns.values()), label), grid, shares, notes, traits)


def _gather_evidence(rows: Rows, reading: Reading, modelling: Modelling, asides: Container[str]) -> dict[str, Evidence]:
    names = rows.frame.columns
    types = {find_column(name, names): kind for name, kind in modelling.types.items()}
    bounds = {find_column(name, names): ends for name, ends in modelling.bounds.items()}
    orders = {find_column(name, names): steps for name, steps in modelling.orders.items()}
    never, rules = values_by_column(modelling.never, names), reading_rules(rows.from_text, reading, names)
    marks = {} if reading.decimal else decimal_marks(rows, names)
    has_empty_cells = _marks_holes_with_empty_cells([rows.column(name) for name in names if rows.from_text])
    evidence = {}
    for name in names:
        mark, _, doubt = marks.get(name, DecimalMark(reading.decimal))
        evidence[name] = Evidence(
            name,
            rows.column(name),
            rules[name]._replace(reading=structs.replace(reading, decimal=mark)),
            wanted_kind=types.get(name, "ordinal" if name in orders else None),
            bounds=bounds.get(name, (None, None)),
            doubt=None if name in asides else doubt,
            markers_quoted=name in rows.quoted_markers,
            file_has_empty_cells=has_empty_cells,
            order=orders.get(name, ()),
            never=tuple(never[name]),
        )
    return evidence


def _infer(evidence: Evidence, aside: Reason | None) -> Any:
    column = evidence.infer()
    if evidence.bounds != (None, None) and not isinstance(column, NumberColumn):
        raise UsageError(f"--bounds needs a column of numbers, and {quoted(column.name)} is {column.kind}")
    return UnusedColumn(name=column.name, kind=column.kind, reason=aside) if aside else column


def _singling_out(rows: Rows, columns: dict[str, Column], cells: dict[str, Cells]) -> dict[str, float]:
    """For each used column, how nearly it is one-to-one with a column that names people."""
    reasons = {name: column.reason for name, column in columns.items() if isinstance(column, UnusedColumn)}
    shares = {name: 0.0 for name in columns if name not in reasons}
    for name, reason in reasons.items():
        if reason == "personal" or (reason == "ids" and people.are_accounts(rows.column(name))):
            keys = rows.column(name).rank("dense").cast(pl.Float64).to_numpy()
            for other in shares if people.do_recur(rows.column(name)) else ():
                shares[other] = max(shares[other], people.share_singled_out(keys, cells[other].values))
    return shares


def _check_size(columns: list[AnyUsedColumn]) -> None:
    sizes = {column.name: len(column.labels) for column in columns if len(column.labels) > 2}
    if (total := sum(sizes.values())) > MOST_CLASSES:
        remedy = f"--ignore some of {listed(sorted(sizes, key=sizes.__getitem__, reverse=True)[:3])}"
        raise TabfillError(f"the table has {total:,} categories, and the limit is {MOST_CLASSES:,}; {remedy}")


def _kept_markers(evidence: list[Evidence]) -> list[str]:
    kept: dict[str, dict[str, str]] = {}
    for one in evidence:
        if one.kept_marker:
            word, sign = one.kept_marker
            kept.setdefault(word, {})[one.name] = sign
    return [
        f"{quoted(word)} is kept as a value in {listed(signs)}, as {' or '.join(dict.fromkeys(signs.values()))}; "
        f"if it marks holes, give --na {word}"
        for word, signs in kept.items()
    ]


def _marks_holes_with_empty_cells(columns: list[pl.Series]) -> bool:
    """NA among numbers shows that the file marks holes so, whatever else is empty."""
    if not any(0 < series.null_count() < len(series) for series in columns):
        return False
    spellings = [style(marker) for marker in DOUBTFUL_MARKERS for style in (str, str.upper)]
    pattern = f"^({'|'.join(spellings)})$"
    marked = (series.drop_nulls() for series in columns if matches(series, pattern).any())
    return not any(looks_numeric(series.filter(~series.is_in(spellings))) for series in marked)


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

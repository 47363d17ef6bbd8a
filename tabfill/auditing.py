"""Count, batch by batch, what a file holds that the model cannot use or will not fill."""

import numpy as np
import polars as pl

from tabfill.columns.base import Flags, UnusedColumn, Values, marked
from tabfill.columns.categories import CategoryColumn
from tabfill.columns.inference import AMBIGUOUS_DATES, OTHER_TYPE
from tabfill.columns.numbers import CodeColumn, NumberColumn
from tabfill.columns.people import may_be_quoted
from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import IGNORED, LABEL, Grid
from tabfill.report import Report, Sighting
from tabfill.table import Rows

_REASONS = {IGNORED: "ignored", LABEL: "label", AMBIGUOUS_DATES: "ambiguous_date", OTHER_TYPE: "other_type"}


def audit(report: Report, reader: SchemaReader, rows: Rows, grid: Grid, believed: Values, chosen: set[str]) -> None:
    report.rows += rows.frame.height
    for name, unused in reader.others.items():
        tally, holes = report.tallies[name], int(reader.other_holes(rows, name).sum())
        tally.missing += holes
        tally.left[_why_unused(unused) if name in chosen else "not_chosen"] += holes
    for index, (column, source) in enumerate(zip(reader.columns, reader.sources, strict=True)):
        if source is None:
            continue
        tally, series, values = report.tallies[source], rows.column(source), grid.values[:, index]
        tally.missing += int(grid.holes[:, index].sum())
        unknown = np.isnan(values) & ~grid.holes[:, index]
        if isinstance(column, CategoryColumn | CodeColumn):
            if not column.pooled:
                _sight(tally.unseen, unknown, series, rows.start)
            continue
        if kept := reader.kept_words(index):
            unknown &= ~marked(series.cast(pl.String), kept)
        _sight(tally.unreadable, unknown, series, rows.start)
        if isinstance(column, NumberColumn):
            real = ~np.isnan(values)
            for sentinel in column.sentinels:
                tally.sentinels[sentinel] += int((values == sentinel).sum())
                real &= values != sentinel
            _sight(tally.wild, real & np.isnan(believed[:, index]), series, rows.start)
            tally.out_of_range += int((real & ((values < column.low) | (values > column.high))).sum())


def _why_unused(column: UnusedColumn | None) -> str:
    if column is None:
        return "not_in_model"
    return _REASONS.get(column.reason, "empty" if column.kind == "empty" else "text")


def _sight(sighting: Sighting, found: Flags, series: pl.Series, start: int) -> None:
    if found.any() and not sighting.count:
        first = int(found.argmax())
        cell = str(series[first]).strip()
        sighting.row, sighting.example = start + first + 1, cell if may_be_quoted(cell) else ""
    sighting.count += int(found.sum())

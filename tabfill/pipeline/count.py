"""Add each batch to its table's report: the odd cells that it holds, and the holes that were filled and left."""

import numpy as np
import polars as pl

from tabfill.columns import schema
from tabfill.columns.base import UnusedColumn, Values, marked
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.people import may_be_quoted
from tabfill.columns.reader import SchemaReader
from tabfill.columns.rules.stated import Stated
from tabfill.columns.schema import AnyUsedColumn, Grid
from tabfill.pipeline.plan import Plan
from tabfill.pipeline.report import REASONS, Report, Sighting, Tally
from tabfill.tables.batches import Edits, Flags, Rows


def count_input(
    report: Report, reader: SchemaReader, rows: Rows, grid: Grid, inliers: Values, chosen: set[str]
) -> None:
    report.rows += rows.frame.height
    for name in reader.empty_partitions:
        tally = report.tallies.setdefault(name, Tally(name))
        tally.missing += rows.frame.height
        tally.left["partition"] += rows.frame.height
    for name, unused in reader.others.items():
        tally, holes = report.tallies[name], int(reader.other_holes(rows, name).sum())
        tally.missing += holes
        tally.left[why_unused(unused) if name in chosen else "not_chosen"] += holes
    for index, (column, source) in enumerate(zip(reader.columns, reader.sources, strict=True)):
        if source is None:
            continue
        tally, series, values = report.tallies[source], rows.column(source), grid.values[:, index]
        tally.missing += int(grid.holes[:, index].sum())
        unknown = np.isnan(values) & ~grid.holes[:, index]
        if not column.is_ordered:
            _sight(tally.unseen, unknown & (not column.is_open), series, rows.start)
            continue
        if kept := reader.kept_words(index):
            unknown &= ~marked(series.cast(pl.String), kept)
        _sight(tally.unreadable, unknown, series, rows.start)
        if isinstance(column, NumberColumn):
            real = ~np.isnan(values)
            for sentinel in column.sentinels:
                tally.sentinels[sentinel] += int((values == sentinel).sum())
                real &= values != sentinel
            _sight(tally.outliers, real & np.isnan(inliers[:, index]), series, rows.start)
            tally.out_of_range += int((real & ((values < column.low) | (values > column.high))).sum())


def count_given(report: Report, given: Edits) -> None:
    for name, (rows, _) in given.cells.items():
        tally = report.tallies[name]
        tally.missing, tally.filled, tally.exact = (
            count + len(rows) for count in (tally.missing, tally.filled, tally.exact)
        )


def count_broken_rules(report: Report, stated: Stated, columns: list[AnyUsedColumn], grid: Grid) -> None:
    for rule in stated.rules:
        report.broken_rules[rule.text] += int(rule.is_broken(schema.inliers(columns, grid.values)).sum())


def count_fills(report: Report, reader: SchemaReader, plan: Plan, edits: Edits) -> None:
    for reason, cells in plan.left.items():
        for name, left in reader.by_source(cells).items():
            report.tallies[name].left[reason] += int(left.sum())
    wanted, exact = reader.by_source(plan.wanted), reader.by_source(plan.exact)
    for name, (rows, _) in edits.cells.items():
        tally = report.tallies[name]
        tally.filled += len(rows)
        tally.exact += int(exact[name][rows].sum())
        tally.left["type"] += int(wanted[name].sum()) - len(rows)


def why_unused(column: UnusedColumn | None) -> str:
    if column is None:
        return "not_in_model"
    return column.reason if column.reason in REASONS else "text"


def _sight(sighting: Sighting, found: Flags, series: pl.Series, start: int) -> None:
    if found.any() and not sighting.count:
        first = int(found.argmax())
        cell = str(series[first]).strip()
        sighting.row, sighting.example = start + first + 1, cell if may_be_quoted(cell) else ""
    sighting.count += int(found.sum())

"""Add each batch to its table's report: the odd cells that it holds, and the holes that were filled and left."""

from collections.abc import Container, Sequence

import numpy as np
import polars as pl

from tabfill.checkpoint.manifest import Profile
from tabfill.columns import schema
from tabfill.columns.base import UnusedColumn, Values, marked
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.people import may_be_quoted
from tabfill.columns.reader import SchemaReader
from tabfill.columns.rules.stated import Stated
from tabfill.columns.schema import AnyUsedColumn, Grid
from tabfill.options import match_column
from tabfill.pipeline.drift.watch import Watch
from tabfill.pipeline.plan import Plan
from tabfill.pipeline.report import REASONS, Report, Sighting, Tally
from tabfill.pipeline.rule_notes import all_conditions
from tabfill.pipeline.trust import Trust
from tabfill.tables.batches import Edits, Flags, Rows


def start_report(
    profile: Profile, reader: SchemaReader, names: list[str], given: Container[str], is_of_history: bool
) -> Report:
    """The holes of the `given` columns are no news, as the user or the rows above say what they mean."""
    report = Report({name: Tally(name) for name in names}, Watch(profile, reader) if is_of_history else None)
    report.notes += reader.notes()
    for place, (column, source) in enumerate(zip(reader.columns, reader.sources, strict=True)):
        if source is not None and source not in given:
            report.tallies[source].usual_hole_share = profile.hole_shares[column.name]
            report.tallies[source].usual_gap = profile.usual.columns[place].gap if profile.usual else 0
    for name, conditions in all_conditions(profile).items():
        if source := match_column(name, names):
            report.tallies[source].conditions = conditions
    return report


def heed_trust(report: Report, reader: SchemaReader, plan: Plan, trusts: Sequence[Trust], least: str | None) -> Plan:
    """Note each used column's trust, and leave the model's fills out where it is below the `least` level."""
    for source, trust in zip(reader.sources, trusts, strict=False):
        if source is not None:
            report.tallies[source].model_trust = trust
    if least is None:
        return plan
    return plan.leaving(plan.for_model & ~np.array([trust.reaches(least) for trust in trusts]), "untrusted")


def count_input(
    report: Report, reader: SchemaReader, rows: Rows, grid: Grid, inliers: Values, chosen: set[str]
) -> None:
    report.rows += rows.frame.height
    if report.watch:
        report.watch.add(rows, grid, inliers)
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

"""Turn a batch's filled values into edits, spelled and typed as its file has them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tabfill.columns.base import UsedColumn
from tabfill.options import Filling
from tabfill.pipeline.plan import Plan
from tabfill.pipeline.predict import Completed
from tabfill.tables.batches import Edits, scatter

CONFIDENCE_DECIMALS = 3


class Destination(NamedTuple):
    """Where a used column's fills go."""

    place: int
    name: str
    dtype: pl.DataType


def added_suffixes(column: UsedColumn, filling: Filling) -> list[str]:
    suffixes = ["_imputed"] if filling.flags else []
    if filling.interval is not None:
        suffixes += ["_low", "_high"] if column.is_ordered else ["_confidence"]
    return suffixes


def spell(plan: Plan, completed: Completed, destinations: list[Destination], filling: Filling) -> Edits:
    """A fill that its column's type cannot hold is left out."""
    edits, height = Edits(), len(plan.values)
    for place, name, dtype in destinations:
        column, rows = plan.columns[place], np.flatnonzero(plan.wanted[:, place])
        cells = column.write(completed.values[rows, place], dtype)
        if cells.null_count():
            rows, cells = rows[cells.is_not_null().to_numpy()], cells.drop_nulls()
        edits.cells[name] = rows, cells
        for suffix in added_suffixes(column, filling):
            if suffix == "_imputed":
                edits.after.append(pl.Series(name + suffix, np.bincount(rows, minlength=height) > 0))
                continue
            if suffix == "_confidence":
                part = pl.Series(completed.confidence[rows, place].round(CONFIDENCE_DECIMALS))
            else:
                part = column.write((completed.low if suffix == "_low" else completed.high)[rows, place], dtype)
            edits.after.append(scatter(part.clear(height), rows, part).rename(name + suffix))
    return edits

"""Read the column that `--weights` names."""

import numpy as np
import polars as pl

from tabfill.columns.base import Values, is_scalar, is_text
from tabfill.columns.numbers import read_numbers
from tabfill.columns.reader import SchemaReader
from tabfill.columns.spelling import Spelling, learn_spelling
from tabfill.errors import TabfillError, quoted
from tabfill.options import find_column
from tabfill.tables.batches import Rows


def row_weights(reader: SchemaReader, rows: Rows, name: str) -> Values:
    """With a mean of 1. A missing weight counts as the median."""
    cells, spelling = (
        rows.column(find_column(name, rows.frame.columns)),
        Spelling(decimal=reader.reading.decimal or "."),
    )
    if not is_scalar(cells.dtype):
        raise TabfillError(f"--weights needs a column of numbers, and {quoted(name)} is none")
    if is_text(cells.dtype):
        spelling = learn_spelling(cells.cast(pl.String), spelling, fresh=True)
    rules = reader.rules(find_column(name, reader.schema.names), rows.from_text)
    weights, holes = read_numbers(cells, rules, spelling)
    if len(bad := np.flatnonzero(~holes & ~(np.isfinite(weights) & (weights >= 0)))):
        row = int(bad[0])
        raise TabfillError(
            f"--weights needs numbers of 0 or more, and {quoted(name)} has {quoted(cells[row])} in {rows.place(row)}"
        )
    if not (weights > 0).any():
        raise TabfillError(f"--weights: {quoted(name)} has no weight above 0")
    weights = np.where(holes, np.median(weights[~holes]), weights) / weights[~holes].max()
    return weights / weights.mean()

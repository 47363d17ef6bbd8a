"""Read a batch's keys and values for a series model, by the reader of its file."""

import numpy as np
import polars as pl

from tabfill.columns.base import UnusedColumn, Values, is_scalar
from tabfill.columns.dates import DateColumn, has_date
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import Grid
from tabfill.context.habits import Habits
from tabfill.context.keys import KeyCells, Keys, Places, locate
from tabfill.context.naming import Candidate, Kind
from tabfill.errors import TabfillError, quoted
from tabfill.options import match_column
from tabfill.tables.batches import Rows

IDS = ("ids", "personal", "rare_values", "typed_as_text", "trait")  # The unused columns that may name a group.


def candidates(reader: SchemaReader, rows: Rows, grid: Grid, named: list[str]) -> dict[str, Candidate]:
    """The columns that may be keys. One that the user left out is among them only if it is `named`."""
    kinds: dict[str, Kind] = {}
    for column in reader.columns:
        if isinstance(column, DateColumn):
            kinds[column.name] = "date" if has_date(column.format) else "clock"
        else:
            kinds[column.name] = "number" if column.is_ordered else "category"
    for name, unused in reader.others.items():
        if isinstance(unused, UnusedColumn) and (unused.reason in IDS or name in named):
            kinds[name] = "text"
    names = [name for name in rows.frame.columns if name in kinds and is_scalar(rows.column(name).dtype)]
    return {name: Candidate(kinds[name], key_cells(reader, rows, grid, name)) for name in names}


def key_cells(reader: SchemaReader, rows: Rows, grid: Grid, name: str) -> KeyCells:
    place = reader.places.get(name)
    source = match_column(name, reader.others) if place is None else reader.sources[place]
    if source is None and name not in reader.constants:
        raise TabfillError(f"the model needs {quoted(name)} to tell which rows belong together, and the input lacks it")
    if source is None:
        series = pl.repeat(reader.constants[name], rows.frame.height, dtype=pl.String, eager=True)
        holes = series.is_null().to_numpy()
    elif not is_scalar((series := rows.column(source)).dtype):
        raise TabfillError(f"{quoted(source)} has a type that only passes through, so it cannot be a key")
    else:
        holes = reader.other_holes(rows, source) if place is None else grid.holes[:, place]
    is_read = place is not None and reader.columns[place].is_ordered
    return KeyCells(series, holes, grid.values[:, place] if is_read else None)


def read_places(reader: SchemaReader, keys: Keys, rows: Rows, grid: Grid, first_row: int) -> Places:
    cells = {name: key_cells(reader, rows, grid, name) for name in keys.names}
    return locate(keys, cells, first_row, rows.frame.height)


def with_high_readings(reader: SchemaReader, habits: Habits, grid: Grid, inliers: Values) -> Values:
    """A meter leaves the range that it was fitted on, and is no outlier for that."""
    values = inliers.copy(order="F")
    for index in habits.cumulative:
        column, cells = reader.columns[index], grid.values[:, index]
        if isinstance(column, NumberColumn):
            is_high = (cells > column.high) & ~np.isin(cells, column.sentinels)
            values[is_high, index] = cells[is_high]
    return values

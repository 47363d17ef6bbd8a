"""Apply masks to tables: which columns may be touched, and what their cells look like to a mechanism."""

from collections.abc import Iterable

import numpy as np

from tabfill.columns.base import UnusedColumn
from tabfill.columns.learning import learn_schema
from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import Grid, Schema, inliers
from tabfill.errors import TabfillError, UsageError, quoted
from tabfill.evaluation.masks import Field
from tabfill.options import Modelling, Reading, find_columns, match_column
from tabfill.tables.batches import Flags, Rows


def plain_reader(schema: Schema, reading: Reading) -> SchemaReader:
    """A reader for the table that the schema was learned from."""
    return SchemaReader(schema, schema.names, reading, Reading(), {})


def touchable_columns(
    reader: SchemaReader, chosen: Iterable[str], spared: Iterable[str | None], with_dates: bool
) -> Flags:
    """`spared` are never touched, as the label and the weights are."""
    kept = {match_column(name, reader.schema.names) for name in spared if name is not None}
    names = find_columns(chosen, [*filter(None, reader.sources), *reader.others])
    for name in names:
        if name in reader.others:
            unused = reader.others[name]
            why = unused.describe() if unused else "the model does not know it"
            raise UsageError(f"--columns: {quoted(name)} is left alone ({why})")
    touchable = [
        source is not None
        and (not names or source in names)
        and column.name not in kept
        and (with_dates or column.kind != "date")
        for column, source in zip(reader.columns, reader.sources, strict=True)
    ]
    if not any(touchable):
        raise TabfillError("no column holds numbers or categories to hide; tabfill inspect says why")
    return np.array(touchable)


def make_field(reader: SchemaReader, grid: Grid, touchable: Flags) -> Field:
    is_ordered = np.array([column.is_ordered for column in reader.columns])
    return Field(inliers(reader.columns, grid.values), ~grid.holes & touchable, is_ordered)


def holes_like(other: Rows, reading: Reading, sources: list[str | None]) -> Flags:
    """Another table's holes, laid out as these columns."""
    schema = learn_schema(other, reading, Modelling()).schema
    reader = plain_reader(schema, reading)
    holes = reader.by_source(reader.read(other).holes)
    holes |= {
        column.name: reader.other_holes(other, column.name)
        for column in schema.columns
        if isinstance(column, UnusedColumn)
    }
    matches = [None if name is None else match_column(name, schema.names) for name in sources]
    if not any(match is not None for match in matches):
        raise TabfillError("the file given to --like shares no column with the input")
    return np.column_stack([np.zeros(other.frame.height, bool) if match is None else holes[match] for match in matches])

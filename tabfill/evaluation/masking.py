"""The work behind `mask`: one pass to see the cells, and one to write the file without the chosen ones."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tabfill.columns.learning import learn_schema
from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import Grid
from tabfill.columns.typing import type_rows
from tabfill.evaluation import RUN_MECHANISMS, masks, series
from tabfill.evaluation.hiding import holes_like, make_field, plain_reader, touchable_columns
from tabfill.options import Modelling, Reading
from tabfill.tables.batches import Batch, Edits, Flags, Rows, emptying, frame_of
from tabfill.tables.conversion import write_frame
from tabfill.tables.csv.batch import CsvBatch
from tabfill.tables.csv.input import CsvInput
from tabfill.tables.csv.output import CsvCopy
from tabfill.tables.formats import Table, Target
from tabfill.tables.sampling import SAMPLE_ROWS, sample_rows
from tabfill.threads import in_parallel

SCHEMA_ROWS = 5000
MOST_BYTES_KEPT = 128 << 20


class Masking(NamedTuple):
    reading: Reading
    modelling: Modelling
    columns: tuple[str, ...]
    mechanism: str
    rate: float | None
    like: Rows | None
    seed: int
    spared: tuple[str, ...] = ()
    """Columns that may inform the mechanism, and are never touched."""


class Hidden(NamedTuple):
    """Its arrays have a column, or an entry, for each of the reader's columns."""

    reader: SchemaReader
    types: pl.Schema
    touchable: Flags
    hideable: Flags
    cells: Flags


def _see(reader: SchemaReader, needs_values: bool, batch: Batch) -> Grid:
    """A batch's holes, and its values only if they are needed."""
    nothing = np.empty((0, len(reader.columns)))
    if needs_values or reader.reading.na or not isinstance(batch, CsvBatch):
        grid = reader.read(batch.rows())
        return grid if needs_values else Grid(nothing, grid.holes)
    holes = np.zeros((len(batch), len(reader.columns)), bool, order="F")
    for index, column in enumerate(reader.columns):
        rows, cells = batch.unlike_numbers(column.name)
        holes[rows, index] = reader.holes_among(cells, index) if len(rows) else False
    return Grid(nothing, holes)


def choose_hidden(batches: Callable[[], Iterable[Batch]], masking: Masking) -> Hidden:
    in_runs = masking.like is None and masking.mechanism in RUN_MECHANISMS
    sample, _ = sample_rows(batches(), masking.seed, SAMPLE_ROWS if in_runs else SCHEMA_ROWS)
    schema = learn_schema(sample, masking.reading, masking.modelling).schema
    reader, rng = plain_reader(schema, masking.reading), np.random.default_rng(masking.seed)
    touchable = touchable_columns(reader, masking.columns, (schema.label, *masking.spared), with_dates=True)
    ordering = None
    if in_runs and (keys := series.keys_of(reader, sample, reader.read(sample), masking.reading, masking.modelling)):
        ordering = series.read_ordering(reader, keys, (batch.rows() for batch in batches()))
        touchable &= ~ordering.is_key(reader)
    needs_values = masking.like is None and masking.mechanism not in masks.VALUE_FREE

    parts = list(in_parallel(partial(_see, reader, needs_values), batches()))
    values, holes = (np.concatenate([side.T for side in sides], axis=1).T for sides in zip(*parts, strict=True))
    grid = Grid(values, holes)
    field = make_field(reader, grid, touchable)
    if masking.like is not None:
        patterns = holes_like(masking.like, masking.reading, reader.sources)
        hidden = masks.copy_patterns(field.hideable, patterns, masking.rate, rng)
    else:
        rate = masks.DEFAULT_RATE if masking.rate is None else masking.rate
        hidden = series.choose_cells(field, masking.mechanism, ordering, rate, rng)
    return Hidden(reader, sample.frame.schema, touchable, field.hideable, hidden)


def mask_table(table: Table, masking: Masking, target: Target, record: Target | None = None) -> list[dict[str, Any]]:
    """Returns how many cells each touchable column had, and lost."""
    # Locating a CSV file's cells once, not three times, is worth the memory unless the file is huge.
    kept = list(table.batches()) if isinstance(table, CsvInput) and table.source.size < MOST_BYTES_KEPT else None
    reader, types, touchable, hideable, hidden = choose_hidden(lambda: kept or table.batches(), masking)
    names = [column.name for column in reader.columns]
    writer = target.writer(
        table, partial(type_rows, reader.fork()), nullable=frozenset(np.array(names)[touchable].tolist())
    )
    edited: Iterator[tuple[Any, Edits]] = (
        (batch, emptying(reader.by_source(hidden[batch.start :][: len(batch)]), types))
        for batch in kept or table.batches()
    )
    if isinstance(writer, CsvCopy):
        writer.write_all(edited)
    else:
        for pair in edited:
            writer.write(*pair)
    writer.finish()
    if record:
        marks = dict(zip(names, hidden.T, strict=True))
        columns = (pl.Series(name, marks.get(name, np.zeros(len(hidden), bool)), pl.Int8) for name in table.names)
        write_frame(record.stream, record.format, frame_of(columns))
    counts = zip(names, hideable.sum(axis=0).tolist(), hidden.sum(axis=0).tolist(), strict=True)
    return [
        {"name": name, "observed": observed, "hidden": lost}
        for (name, observed, lost), touched in zip(counts, touchable, strict=True)
        if touched
    ]

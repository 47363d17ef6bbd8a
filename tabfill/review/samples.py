"""Samples of a column's observed and filled values, of a size that does not grow with the table."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tabfill.columns.base import UsedColumn, Values
from tabfill.columns.long import LongColumn
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.scales import Linear, Scale
from tabfill.pipeline.changes import FilledBatch
from tabfill.tables.batches import Flags, Positions

Key = tuple[str, str]
"""A column's name and, in a long table, that of one of its variables."""


class Smallest:
    """Keeps the values with the smallest ranks. With random ranks, that is a random sample."""

    def __init__(self, size: int, shape: tuple[int, ...] = ()) -> None:
        self.values: Values = np.empty((0, *shape))
        self.ranks: Values = np.empty(0)
        self.offered, self._size, self._limit = 0, size, np.inf

    def add(self, ranks: Values, values: Values) -> None:
        self.offered += len(ranks)
        new = ranks < self._limit
        self.ranks, self.values = np.concatenate([self.ranks, ranks[new]]), np.concatenate([self.values, values[new]])
        if len(self.ranks) > self._size:
            kept = np.argpartition(self.ranks, self._size)[: self._size]
            self.ranks, self.values = self.ranks[kept], self.values[kept]
            self._limit = self.ranks.max()


class Cells(NamedTuple):
    """A batch's cells of one column or, in a long table, of one variable."""

    key: Key
    column: UsedColumn
    place: int
    rows: Positions
    values: Values
    """With their fills. NaN for an open hole, and for a cell that means nothing to the model."""
    is_filled: Flags


def cells_of(batch: FilledBatch) -> Iterator[Cells]:
    """For all used columns but the dates."""
    columns, grid, everywhere = batch.plan.columns, batch.grid, np.arange(batch.rows.frame.height)
    for place, (column, source) in enumerate(zip(columns, batch.reader.sources, strict=True)):
        if source is None or column.kind == "date":
            continue
        is_filled = batch.is_filled(source, everywhere)
        values = np.where(is_filled & grid.holes[:, place], batch.completed.values[:, place], grid.values[:, place])
        for piece, chosen in column.pieces(batch.completed.values):
            rows, variable = everywhere[chosen], ""
            if isinstance(column, LongColumn):
                variable = str(columns[column.by].labels[int(batch.completed.values[rows[0], column.by])])
            if isinstance(column, NumberColumn) and column.sentinels:
                values[rows[np.isin(values[rows], column.sentinels)]] = np.nan
            yield Cells((column.name, variable), piece, place, rows, values[chosen], is_filled[chosen])


class Distributions:
    def __init__(self, column: UsedColumn, size: int) -> None:
        self.column, self.observed, self.filled = column, Smallest(size), Smallest(size)

    def add(self, cells: Cells, ranks: Values) -> None:
        known = ~np.isnan(cells.values)
        for sample, chosen in ((self.observed, known & ~cells.is_filled), (self.filled, known & cells.is_filled)):
            sample.add(ranks[cells.rows[chosen]], cells.values[chosen])


def title_of(key: Key) -> str:
    name, variable = key
    return f"{name} of {variable}" if variable else name


def scale_of(column: UsedColumn) -> Scale:
    return column.transform if isinstance(column, NumberColumn) else Linear()

"""All the columns of a table, and their cells side by side."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from tabfill.columns.base import (
    Cells,
    ReadingRules,
    UnusedColumn,
    Values,
)
from tabfill.columns.categories import CategoryColumn
from tabfill.columns.dates import DateColumn
from tabfill.columns.long import LongColumn
from tabfill.columns.numbers import CodeColumn, NumberColumn
from tabfill.columns.ordinal import OrdinalColumn
from tabfill.columns.rules.structural import StructuralHoles
from tabfill.columns.words.vocabulary import Vocabulary
from tabfill.options import Reading, values_by_column
from tabfill.tables.batches import Flags

AnyUsedColumn = NumberColumn | LongColumn | CodeColumn | CategoryColumn | OrdinalColumn | DateColumn


class Schema(Struct, frozen=True):
    columns: list[AnyUsedColumn | UnusedColumn]
    label: str | None = None
    structural: list[StructuralHoles] = []
    vocabularies: tuple[Vocabulary, ...] = ()

    def __post_init__(self) -> None:
        if self.vocabularies:
            unused = {column.name for column in self.columns if isinstance(column, UnusedColumn)}
            if len(unused.intersection(one.column for one in self.vocabularies)) < len(self.vocabularies):
                raise ValueError("it has words of an unknown column")

    @property
    def word_sizes(self) -> tuple[int, ...]:
        """The number of categories in each group of words."""
        return tuple(group.size for vocabulary in self.vocabularies for group in vocabulary.groups)

    @property
    def used(self) -> list[AnyUsedColumn]:
        return [column for column in self.columns if not isinstance(column, UnusedColumn)]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


class Grid(NamedTuple):
    """The used columns' cells side by side: numbers, seconds and category codes."""

    values: Values
    holes: Flags


def reading_rules(from_text: bool, reading: Reading, names: list[str]) -> dict[str, ReadingRules]:
    na, keep = values_by_column(reading.na, names), values_by_column(reading.keep, names)
    return {name: ReadingRules(from_text, tuple(na[name]), tuple(keep[name]), reading) for name in names}


def inliers(columns: list[AnyUsedColumn], values: Values) -> Values:
    result = np.empty_like(values, order="F")
    for index, column in enumerate(columns):
        result[:, index] = column.inliers(values[:, index])
        for piece, rows in column.pieces(values):
            if piece is not column:
                result[rows, index] = piece.inliers(result[rows, index])
    return result


def join_cells(parts: list[Cells], rows: int) -> Grid:
    values, holes = np.empty((rows, len(parts)), order="F"), np.empty((rows, len(parts)), bool, order="F")
    for index, cells in enumerate(parts):
        values[:, index], holes[:, index] = cells
    return Grid(values, holes)

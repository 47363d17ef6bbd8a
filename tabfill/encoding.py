"""Between a schema's columns and a method's matrix."""

from collections.abc import Sequence

import numpy as np

from tabfill.columns.base import Flags, Values
from tabfill.columns.dates import DateColumn
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.schema import Schema, UsedColumn
from tabfill.errors import TabfillError, quoted
from tabfill.model.layout import Layout, Mask, Matrix


def believable(columns: Sequence[UsedColumn], values: Values) -> Values:
    """The values without sentinels and wild numbers."""
    result = values.copy(order="F")
    for index, column in enumerate(columns):
        if isinstance(column, NumberColumn):
            result[:, index] = column.believable(values[:, index])
    return result


class Encoding:
    """Numbers and dates come first in the matrix, each date followed by its cycles; then the categories."""

    def __init__(self, schema: Schema) -> None:
        self.columns = schema.used
        self.positions = np.zeros(len(self.columns), np.intp)
        self._leaders: list[int] = []
        self._sizes: list[int] = []
        for index, column in sorted(
            enumerate(self.columns), key=lambda entry: not isinstance(entry[1], NumberColumn | DateColumn)
        ):
            self.positions[index] = position = len(self._leaders)
            self._leaders += [position] * (1 + len(column.cycles) if isinstance(column, DateColumn) else 1)
            if not isinstance(column, NumberColumn | DateColumn):
                self._sizes.append(column.size)
        self.numbers = len(self._leaders) - len(self._sizes)
        self._label = next(
            (int(at) for at, column in zip(self.positions, self.columns, strict=True) if column.name == schema.label),
            None,
        )

    def layout(self, knots: int) -> Layout:
        return Layout(self.numbers, knots, tuple(self._sizes), tuple(self._leaders), self._label)

    def matrix(self, values: Values) -> Matrix:
        matrix = np.empty((len(values), len(self._leaders)), np.float32, order="F")
        for column, position, cells in zip(self.columns, self.positions, values.T, strict=True):
            for offset, scores in enumerate(
                column.scores(cells) if isinstance(column, NumberColumn | DateColumn) else [cells]
            ):
                matrix[:, position + offset] = scores
        return np.ascontiguousarray(matrix)

    def mask(self, flags: Flags) -> Mask:
        mask = np.zeros((len(flags), len(self._leaders)), bool)
        mask[:, self.positions] = flags
        return mask

    def decode(self, matrix: Matrix, rows: np.ndarray, index: int) -> Values:
        """Some cells of one column, as its own numbers, seconds or codes."""
        column, scores = self.columns[index], matrix[rows, self.positions[index]].astype(np.float64)
        if np.isnan(scores).any():
            raise TabfillError(f"the model gives no number for {quoted(column.name)}, so it is damaged; fit a new one")
        return column.from_scores(scores) if isinstance(column, NumberColumn | DateColumn) else scores

"""Between a schema's columns and a method's matrix."""

import numpy as np

from tabfill.columns.base import Values
from tabfill.columns.schema import Schema
from tabfill.errors import TabfillError, quoted
from tabfill.model.fills import Refiner
from tabfill.model.layout import Layout, Mask, Matrix
from tabfill.tables.batches import Flags


class Encoding:
    """Numbers and dates come first in the matrix, each followed by what derives from it; then the categories.

    Groups of words come last. They are categories that inform the others and are never predicted.
    """

    def __init__(self, schema: Schema) -> None:
        self.columns = schema.used
        self.positions = np.zeros(len(self.columns), np.intp)
        self._leaders: list[int] = []
        for index, column in sorted(enumerate(self.columns), key=lambda entry: not entry[1].is_ordered):
            self.positions[index] = len(self._leaders)
            self._leaders += [len(self._leaders)] * column.width
        self._sizes = tuple(len(column.labels) for column in self.columns if not column.is_ordered)
        self.numbers = len(self._leaders) - len(self._sizes)
        self._first_word = len(self._leaders)
        self._sizes += schema.word_sizes
        self._leaders += range(self._first_word, self.numbers + len(self._sizes))
        places = {column.name: int(at) for at, column in zip(self.positions, self.columns, strict=True)}
        self._label = None if schema.label is None else places.get(schema.label)

    @property
    def refiners(self) -> dict[int, Refiner]:
        return {int(at): one.refiner for at, one in zip(self.positions, self.columns, strict=True) if one.refiner}

    def layout(self, knots: int) -> Layout:
        inputs = len(self._leaders) - self._first_word
        return Layout(self.numbers, knots, self._sizes, tuple(self._leaders), self._label, inputs)

    def matrix(self, values: Values, words: Values | None = None) -> Matrix:
        matrix = np.full((len(values), len(self._leaders)), np.nan, np.float32, order="F")
        if words is not None:
            matrix[:, self._first_word :] = words
        for column, position, cells in zip(self.columns, self.positions, values.T, strict=True):
            for piece, rows in column.pieces(values):
                for offset, scores in enumerate(piece.encode(cells[rows])):
                    matrix[rows, position + offset] = scores
        return np.ascontiguousarray(matrix)

    def mask(self, flags: Flags) -> Mask:
        mask = np.zeros((len(flags), len(self._leaders)), bool)
        mask[:, self.positions] = flags
        return mask

    def decode(self, matrix: Matrix, wanted: Flags, known: Values) -> Values:
        """The known values, with the wanted cells of the matrix as their columns' numbers, seconds or codes."""
        values = known.copy(order="F")
        # Categories come first, since one may say which variable a number is of.
        for index in sorted(np.flatnonzero(wanted.any(axis=0)), key=lambda index: self.columns[index].is_ordered):
            column, rows = self.columns[index], np.flatnonzero(wanted[:, index])
            scores = matrix[rows, self.positions[index]].astype(np.float64)
            if np.isnan(scores).any():
                raise TabfillError(f"the model gives no number for {quoted(column.name)}: it is damaged; fit a new one")
            decoded = np.full(len(values), np.nan)
            decoded[rows] = scores
            for piece, chosen in column.pieces(values):
                chosen = rows if piece is column else chosen[wanted[chosen, index]]
                values[chosen, index] = piece.decode(decoded[chosen])
        return values

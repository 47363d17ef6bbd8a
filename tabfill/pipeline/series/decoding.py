"""Between a window's values and the model's matrix, for a series that may have left the range it was fitted on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import structs

from tabfill.columns.base import Values
from tabfill.columns.long import LongColumn
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.scales import Circular
from tabfill.columns.schema import Schema
from tabfill.context.description import Context
from tabfill.context.habits import around, never_falling
from tabfill.context.keys import Hashes
from tabfill.model.layout import Matrix
from tabfill.pipeline.encoding import Encoding
from tabfill.tables.batches import Flags

FEW_CODES = 8
SPIKE_PULL = 0.15
"""In deviations: how far a fill moves to its column's spike, for each of its row and its neighbours that is there."""


@dataclass(frozen=True)
class WindowEncoding:
    schema: Schema
    context: Context
    groups: Hashes
    known: Values

    @cached_property
    def wide(self) -> Encoding:
        """With ranges that hold all of the window's values."""
        wider: dict[str, NumberColumn] = {}
        for index, column in enumerate(self.schema.used):
            cells, rises = self.known[:, index], index in self.context.habits.cumulative
            if isinstance(column, LongColumn):
                codes = self.known[:, column.by]
                variables = (
                    one and _widened(one, cells[codes == code], rises) for code, one in enumerate(column.variables)
                )
                wider[column.name] = structs.replace(column, variables=tuple(variables))
            elif isinstance(column, NumberColumn) and not isinstance(column.transform, Circular):
                wider[column.name] = _widened(column, cells, rises)
        return Encoding(structs.replace(self.schema, columns=[wider.get(one.name, one) for one in self.schema.columns]))

    @property
    def is_beyond_history(self) -> bool:
        """Whether a column other than a meter has left its fitted range."""
        pairs = enumerate(zip(self.schema.used, self.wide.columns, strict=True))
        return any(fitted != wide for index, (fitted, wide) in pairs if index not in self.context.habits.cumulative)

    def ends(self, matrix: Matrix, cells: Flags) -> Values:
        """A value leaves the fitted range only as far as a known one that it may see does, and a meter never falls."""
        decoded, looks_ahead = self.wide.decode(matrix, cells, self.known), self.context.design.looks_ahead
        for index, column in enumerate(self.schema.used):
            known, holes = self.known[:, index], cells[:, index]
            if index in self.context.habits.cumulative and holes.any():
                decoded[:, index] = never_falling(self.groups, known, decoded[:, index], holes, looks_ahead)
            elif not looks_ahead and column != self.wide.columns[index] and holes.any():
                beside = around(self.groups, known, looks_ahead)
                for piece, rows in column.pieces(self.known):
                    assert isinstance(piece, NumberColumn)
                    # Given bounds stand in for the range, and are kept already.
                    low = np.fmin.reduce(beside[:, rows], initial=piece.low if piece.bounds[0] is None else -np.inf)
                    high = np.fmax.reduce(beside[:, rows], initial=piece.high if piece.bounds[1] is None else np.inf)
                    decoded[rows, index] = decoded[rows, index].clip(low, high)
        return decoded

    def fills(self, matrix: Matrix, cells: Flags, own: Matrix) -> Values:
        """`own` has the fills of the rows' own model."""
        matrix, wide = matrix.copy(), self.wide
        for index, (column, position) in enumerate(zip(wide.columns, wide.positions, strict=True)):
            if not isinstance(column, NumberColumn) or not cells[:, index].any():
                continue
            scores = matrix[:, position]
            if isinstance(column.transform, Circular):
                first, last = column.to_scale(
                    around(self.groups, self.known[:, index], self.context.design.looks_ahead)
                )
                # Between two angles on either side of the cut, a line would go the long way round.
                crosses = np.abs(first - last) > column.transform.period / 2
                middle = column.from_scale((first + last + column.transform.period) / 2)
                scores[crosses] = column.encode(middle[crosses])[0]
            elif 0 < len(column.values) <= FEW_CODES:
                # Between code 1 and code 5 there is no reason to expect code 3.
                beside = around(self.groups, self.known[:, index], self.context.design.looks_ahead)
                options = np.array([*(column.encode(side)[0] for side in beside), own[:, position]])
                nearest = np.nan_to_num(np.abs(options - scores), nan=np.inf).argmin(axis=0)
                scores[:] = options[nearest, np.arange(len(scores))]
            elif column.spike is not None and index not in self.context.habits.cumulative:
                spike = column.encode(np.array([column.spike]))[0][0]
                beside = around(self.groups, self.known[:, index], self.context.design.looks_ahead)
                votes = (beside == column.spike).sum(axis=0) + np.isclose(own[:, position], spike)
                scores[np.abs(scores - spike) < SPIKE_PULL * votes] = spike
        return self.ends(matrix, cells)


def _widened(column: NumberColumn, cells: Values, rises: bool) -> NumberColumn:
    low, high = float(np.fmin.reduce(cells, initial=column.low)), float(np.fmax.reduce(cells, initial=column.high))
    return structs.replace(column, low=low, high=2 * high - low if rises else high)

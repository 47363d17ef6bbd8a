"""Enough of a column's course in time to draw it: a few stretches around its fills, and a sample of a whole series."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tabfill.columns.base import UsedColumn, Values
from tabfill.context.keys import Hashes, Places
from tabfill.pipeline.changes import FilledBatch
from tabfill.review.samples import Cells, Smallest
from tabfill.tables.batches import Flags, Positions

MOST_GROUPS, POINTS_IN_DETAIL, POINTS_IN_OVERVIEW = 3, 300, 4000
FEWEST_POINTS = 5
"""A shorter series shows no course for a fill to follow."""


class Points(NamedTuple):
    """In order of time. Each has an observed value, a fill, or neither."""

    times: Values
    observed: Values
    filled: Values
    low: Values
    high: Values

    @classmethod
    def of(cls, table: Values) -> Points:
        return cls(*table[np.argsort(table[:, 0], kind="stable")].T)


class Stretch(NamedTuple):
    """The points of one group that lie nearest to one of its fills."""

    label: str
    anchor: float
    nearest: Smallest

    def points(self, count: int) -> Points:
        return Points.of(self.nearest.values[np.argsort(self.nearest.ranks, kind="stable")[:count]])


class Track:
    def __init__(self, column: UsedColumn) -> None:
        self.column, self.stretches = column, dict[int, Stretch]()
        self.overview = Smallest(POINTS_IN_OVERVIEW, (len(Points._fields),))
        """Of the first stretch's group."""

    @property
    def worth_drawing(self) -> list[Stretch]:
        return [stretch for stretch in self.stretches.values() if stretch.nearest.offered >= FEWEST_POINTS]

    def add(self, batch: FilledBatch, cells: Cells, places: Places, ranks: Values, label: Callable[[int], str]) -> None:
        """`label` names the group of a row. Rows may come in any order."""
        groups, times = places.groups[cells.rows], places.times[cells.rows]
        is_placed = ~np.isnan(times)
        for group in self._new_groups(cells, groups, is_placed):
            own = np.flatnonzero((groups == group) & is_placed)
            anchor = _anchor(cells, own[np.argsort(times[own], kind="stable")])
            nearest = Smallest(POINTS_IN_DETAIL, (len(Points._fields),))
            self.stretches[group] = Stretch(label(int(cells.rows[anchor])), times[anchor], nearest)
        for number, (group, stretch) in enumerate(self.stretches.items()):
            own = np.flatnonzero((groups == group) & is_placed)
            rows, values, is_filled = cells.rows[own], cells.values[own], cells.is_filled[own]
            ends = (end[rows, cells.place] for end in (batch.completed.low, batch.completed.high))
            fills = (np.where(is_filled, part, np.nan) for part in (values, *ends))
            table = np.column_stack([times[own], np.where(is_filled, np.nan, values), *fills])
            stretch.nearest.add(np.abs(times[own] - stretch.anchor), table)
            if not number:
                self.overview.add(ranks[rows], table)

    def _new_groups(self, cells: Cells, groups: Hashes, is_placed: Flags) -> list[int]:
        """Those with the most to compare: many fills, and many observed values."""
        if len(self.stretches) == MOST_GROUPS:
            return []
        distinct, codes = np.unique(groups, return_inverse=True)
        is_known = is_placed & ~np.isnan(cells.values)
        fills, known = (np.bincount(codes, flags) for flags in (is_known & cells.is_filled, is_known))
        order = np.argsort(-np.minimum(fills, (known - fills) / 2), kind="stable")
        best = distinct[order[fills[order] > 0][:MOST_GROUPS]].tolist()
        return [group for group in best if group not in self.stretches][: MOST_GROUPS - len(self.stretches)]


def _anchor(cells: Cells, in_order: Positions) -> int:
    """The middle one of the gaps' first fills, since a stretch inside a long gap has nothing to compare with."""
    starts = np.flatnonzero(np.diff(cells.is_filled[in_order].astype(int), prepend=0) > 0)
    return int(in_order[starts[len(starts) // 2]])

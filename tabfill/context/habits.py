"""Columns that never change within a group, and columns that never fall."""

import numpy as np
from msgspec import Struct

from tabfill.columns.base import Values
from tabfill.context.keys import Hashes
from tabfill.tables.batches import Flags

FEWEST_PAIRS = 20
STRAY_SHARE = 0.002
"""A typing error, or a meter that is replaced, does not undo a habit."""


class Habits(Struct, frozen=True):
    """Positions among the used columns."""

    constant: tuple[int, ...] = ()
    cumulative: tuple[int, ...] = ()


def find_habits(groups: Hashes, values: Values, candidates: list[int], may_rise: list[int]) -> Habits:
    """The rows must be in order."""
    constant, cumulative = [], []
    for index in candidates:
        known = ~np.isnan(values[:, index])
        column, is_same_group = values[known, index], np.diff(groups[known]) == 0
        changes = np.diff(column)[is_same_group]
        moves, falls = np.count_nonzero(changes), np.count_nonzero(changes < 0)
        # A column that hardly varies at all is steady within groups by chance.
        by_chance = len(changes) * np.mean(column != np.median(column)) if len(column) else 0
        if (
            by_chance >= FEWEST_PAIRS
            and moves <= STRAY_SHARE * np.count_nonzero(~is_same_group)
            and not is_same_group.all()
        ):
            constant.append(index)
        elif index in may_rise and moves >= FEWEST_PAIRS and falls <= STRAY_SHARE * moves:
            cumulative.append(index)
    return Habits(tuple(constant), tuple(cumulative))


def _previous(groups: Hashes, column: Values) -> Values:
    """Each cell, or else the last known one of its group."""
    sources = np.maximum.accumulate(np.where(np.isnan(column), 0, np.arange(len(column))))
    return np.where(groups[sources] == groups, column[sources], np.nan)


def _next(groups: Hashes, column: Values, looks_ahead: bool) -> Values:
    return _previous(groups[::-1], column[::-1])[::-1] if looks_ahead else column


def copy_constants(habits: Habits, groups: Hashes, values: Values, looks_ahead: bool) -> Values:
    copied = values.copy(order="F")
    for index in habits.constant:
        previous = _previous(groups, values[:, index])
        copied[:, index] = np.where(np.isnan(previous), _next(groups, values[:, index], looks_ahead), previous)
    return copied


def never_falling(groups: Hashes, column: Values, fills: Values, wanted: Flags, looks_ahead: bool) -> Values:
    """The fills of a cumulative column: rising, and between the known values around them."""
    floors, ceilings = around(groups, column, looks_ahead)
    rows = np.flatnonzero(wanted & ~(floors > ceilings))
    gaps = np.cumsum(~np.isnan(column) | np.append(True, np.diff(groups) != 0))[rows]
    bounded = np.fmin(np.fmax(fills[rows], floors[rows]), ceilings[rows])
    ranked, ranks = np.unique(bounded, return_inverse=True)
    rising = fills.copy()
    rising[rows] = ranked[np.maximum.accumulate(gaps * len(ranked) + ranks) - gaps * len(ranked)]
    return rising


def around(groups: Hashes, column: Values, looks_ahead: bool) -> Values:
    """The known values before and after each hole."""
    return np.array([_previous(groups, column), _next(groups, column, looks_ahead)])

"""Groups of columns of 0 and 1, of which exactly one is 1 in each row."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from tabfill.columns.base import UsedColumn, Values
from tabfill.tables.batches import Flags

LEAST_ROWS = 10
SEARCH_ROWS = 20_000
MOST_MISSES = 0.005


class OneHot(Struct, frozen=True):
    members: tuple[int, ...]
    ones: tuple[int, ...]
    """The code that stands for 1 in each. The other stands for 0."""

    def __post_init__(self) -> None:
        if len(self.members) != len(self.ones) or not set(self.ones) <= {0, 1}:
            raise ValueError("a one-hot group needs one code a column")

    def settle(self, values: Values, free: Flags, chances: Values) -> None:
        """Set the free cells in place: all to 0 if the row has its 1, and otherwise the likeliest to 1."""
        rows, ones = np.flatnonzero(free[:, self.members].any(axis=1)), np.array(self.ones)
        cells = rows[:, None], self.members
        is_free, is_one = free[cells], values[cells] == ones
        likeliest = np.where(is_free, np.where(is_one, chances[cells], 1 - chances[cells]), -1).argmax(axis=1)
        wins = (np.arange(len(ones)) == likeliest[:, None]) & ~(is_one & ~is_free).any(axis=1, keepdims=True)
        values[cells] = np.where(is_free, np.where(wins, ones, 1 - ones), values[cells])


def find_one_hot(columns: Mapping[int, UsedColumn], values: Values) -> list[OneHot]:
    """Gather columns that are never 1 together, and keep a group in which one always is."""
    ones = {place: code for place, column in columns.items() if (code := _code_of_one(column)) is not None}
    values = values[:: 1 + len(values) // SEARCH_ROWS][:, list(ones)]
    is_one, places = values == np.array(list(ones.values())), list(ones)
    together = is_one.T.astype(np.float32) @ is_one.astype(np.float32)
    groups, taken = [], set[int]()
    for first in range(len(places)):
        group = [] if first in taken else [first]
        for other in range(first + 1, len(places) if group else 0):
            if other in taken or together[other, group].sum() > MOST_MISSES * together[other, other]:
                continue
            group.append(other)
            totals = is_one[~np.isnan(values[:, group]).any(axis=1)][:, group].sum(axis=1)
            if len(totals) >= LEAST_ROWS and (totals != 1).mean() <= MOST_MISSES and _is_last(other, group, together):
                groups.append(OneHot(tuple(places[at] for at in group), tuple(ones[places[at]] for at in group)))
                taken.update(group)
                break
    return groups


def _is_last(last: int, group: list[int], together: np.ndarray) -> bool:
    """Whether the next column is no rare member of the group."""
    return last + 1 == len(together) or bool(together[last + 1, group].any())


def _code_of_one(column: UsedColumn) -> int | None:
    words = [str(label).strip().lower().removesuffix(".0") for label in column.labels]
    return next(
        (words.index(one) for zero, one in (("0", "1"), ("false", "true")) if sorted(words) == [zero, one]), None
    )

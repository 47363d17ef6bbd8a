"""Find a table's time and groups: those under which a row's neighbours tell most about it."""

from collections.abc import Iterator, Mapping
from functools import cache, reduce
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tabfill.columns.base import Values
from tabfill.context.keys import Hashes, Keys, Places, TimePart, mix, read_times
from tabfill.context.naming import MOST_HOLES, Candidate, follows_the_calendar, names_an_owner, possible_times
from tabfill.context.screening import MOST_ROWS, neighbour_gains

MOST_TIMES, MOST_CANDIDATES, MOST_OPTIONS, MOST_COLUMNS = 3, 10, 6, 24  # These bound the search's time.
MOST_CLASHES = 0.1  # The share of rows that may repeat another's keys.
MANY_GROUPS = SMALL_GROUP = 50  # Of fewer or larger categories, the row's own model learns all that a group could tell.
CLEAR_GAIN = 0.03
FURTHER_KEY_GAIN = 0.01
LATER_OPTION_GAIN = 1.15  # A less likely time, or a finer group, must be so much better.


class Found(NamedTuple):
    keys: Keys
    gain: float

    def or_better(self, other: Found) -> Found:
        return other if other.gain > LATER_OPTION_GAIN * self.gain + FURTHER_KEY_GAIN else self


def find_keys(columns: Mapping[str, Candidate], values: Mapping[str, Values], rows: int, given: Keys) -> Found:
    """`values` has the columns that could be filled. The keys that are given stay."""
    search, found = _Search(columns, values, rows), list[Found]()
    for time in [given.time] if given.time else islice(possible_times(columns), MOST_TIMES):
        found += [search.score(Keys(time, given.by))] if given.by else search.with_groups(time, bool(given.time))
    if not given.time and all(gain < CLEAR_GAIN for _, gain in found):
        options = [given.by] if given.by else [(name,) for name in islice(search.owners(), MOST_OPTIONS)]
        untimed = [search.score(Keys((), by)) for by in options]
        found = untimed + found if given.by else found + untimed
    return reduce(Found.or_better, found) if found else Found(given, 0.0)


class _Search:
    def __init__(self, columns: Mapping[str, Candidate], values: Mapping[str, Values], rows: int) -> None:
        self.columns, self.values, self.rows = columns, values, rows
        self.hashes, self.count, self.times = cache(self._hashes), cache(self._count), cache(self._times)

    def score(self, keys: Keys, within_groups: bool = False) -> Found:
        """The mean gain of all the columns, or of those with holes if that is more."""
        names = [name for name in self.values if name not in keys.names and not follows_the_calendar(name)]
        names = sorted(names, key=lambda name: not self.columns[name].cells.holes.any())[:MOST_COLUMNS]
        times = self.times(keys.time)
        for name in keys.by:
            times = np.where(self.columns[name].cells.holes, np.nan, times)
        gains = neighbour_gains(
            Places(self._groups(keys.by, slice(None)), times), [self.values[name] for name in names], within_groups
        )
        holed = gains[[bool(self.columns[name].cells.holes.any()) for name in names]]
        return Found(keys, float(max(part.sum() / max(1, len(part)) for part in (gains, holed))))

    def owners(self) -> Iterator[str]:
        """The columns that look like the ids of things with several rows each."""
        for name, (kind, _) in self.columns.items():
            is_fine = kind == "category" and self.count(name) >= max(MANY_GROUPS, self.rows / SMALL_GROUP)
            if (is_fine or kind == "text" or names_an_owner(name)) and self._may_group(name):
                yield name

    def with_groups(self, time: tuple[TimePart, ...], is_given: bool) -> list[Found]:
        """This time, with the groups under which it names each row once."""
        taken, rows = {part.name for part in time}, self._rows_of_some_times(self.times(time))
        free = [name for name in self.columns if name not in taken and not follows_the_calendar(name)]
        labels = [name for name in free if self.columns[name].kind != "number" or names_an_owner(name)]
        labels = list(islice(filter(self._may_group, labels), MOST_CANDIDATES))
        options: list[tuple[str, ...]] = [()]
        if self._clashes(time, (), rows)[0] > MOST_CLASHES:
            numbers = [name for name in free if self.columns[name].kind == "number" and name not in labels]
            names = labels + sorted(filter(self._may_group, numbers[:MOST_COLUMNS]), key=self.count)
            options = []
            for size in (1, 2, 3):
                tried = combinations(names if size == 1 else names[:MOST_CANDIDATES], size)
                options = options or list(
                    islice((by for by in tried if self._tells_apart(time, by, rows)), MOST_OPTIONS)
                )
            # Several rows to a date may still be a series, but not several rows to a year or an age.
            if not options and (is_given or time[0].role == "date" or len(time) > 2):
                options = [(), *((name,) for name in islice(self.owners(), 2) if name not in taken)]
        if not options:
            return []
        options.sort(key=lambda by: not all(map(names_an_owner, by)))
        best = first = reduce(Found.or_better, (self.score(Keys(time, by)) for by in options))
        # Groups may take turns, so that their times never clash. But any category makes its rows alike.
        owners = set(self.owners())
        for name in labels:
            finer = Keys(time, (*first.keys.by, name))
            if name not in first.keys.by and (
                name in owners or self.score(finer, True).gain > max(first.gain, CLEAR_GAIN)
            ):
                best = best.or_better(self.score(finer))
        return [best]

    def _tells_apart(self, time: tuple[TimePart, ...], by: tuple[str, ...], rows: Any) -> bool:
        """Any columns with enough values tell rows apart by chance, so they must do far better than that."""
        margin = MOST_CLASHES / 3 * len(by)
        clashes, by_chance = self._clashes(time, by, rows)
        return clashes <= MOST_CLASHES and (by_chance > 3 * clashes + margin or all(map(names_an_owner, by)))

    def _clashes(self, time: tuple[TimePart, ...], by: tuple[str, ...], rows: Any) -> tuple[float, float]:
        """The share of rows that repeat another's keys, and that share with the groups shuffled."""
        for name in by:
            rows = rows[~self.columns[name].cells.holes[rows]]
        groups, stamps = self._groups(by, rows), (self.times(time)[rows] + 0.0).view(np.uint64)
        real, shuffled = (
            1 - pl.Series(mix(part, stamps)).n_unique() / max(1, len(rows))
            for part in (groups, np.random.default_rng(0).permutation(np.sort(groups)))
        )
        return real, shuffled

    def _may_group(self, name: str) -> bool:
        kind, (series, holes, values) = self.columns[name]
        if kind in ("date", "clock") or series.dtype.is_nested() or holes.mean() > MOST_HOLES:
            return False
        if kind == "number" and values is not None and (values % 1 > 0).any():
            return False
        return bool(2 <= self.count(name) <= 0.75 * (~holes).sum())

    def _rows_of_some_times(self, times: Values) -> Any:
        """Only rows of one time can clash, so all the rows of some times show how many do."""
        rows = np.flatnonzero(~np.isnan(times))
        if len(rows) <= MOST_ROWS:
            return rows
        tickets = mix((times[rows] + 0.0).view(np.uint64), np.zeros(1, np.uint64))
        return rows[tickets <= np.partition(tickets, MOST_ROWS)[MOST_ROWS]]

    def _groups(self, by: tuple[str, ...], rows: Any) -> Hashes:
        groups = np.zeros(self.rows, np.uint64)[rows]
        for name in by:
            groups = mix(groups, self.hashes(name)[rows])
        return groups

    def _hashes(self, name: str) -> Hashes:
        return self.columns[name].cells.hashes()

    def _count(self, name: str) -> int:
        return self.columns[name].cells.series.drop_nulls().n_unique()

    def _times(self, time: tuple[TimePart, ...]) -> Values:
        return read_times(Keys(time), {name: column.cells for name, column in self.columns.items()}, 0, self.rows)

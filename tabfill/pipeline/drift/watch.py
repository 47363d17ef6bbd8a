"""Watch a file's values go by, for columns that have left their range, stuck, or moved away from the others."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tabfill.checkpoint.manifest import Profile, Usual, UsualColumn
from tabfill.columns.base import Values
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import Grid
from tabfill.context.keys import Places
from tabfill.options import match_column
from tabfill.pipeline.drift.shift import Shift, find_shift
from tabfill.pipeline.drift.usual import by_group_and_time, run_lengths
from tabfill.pipeline.series.reading import read_places
from tabfill.tables.batches import Flags, Rows
from tabfill.wording import counted

FEWEST_CELLS = 5
MARGIN, FAR_MARGIN, FAR_SHARE = 0.2, 0.5, 0.05
"""In fitted ranges. A hot week passes the range by a little, and a change of units by a lot or for good."""
TINY = 0.2
"""Of the smallest value at fit, other than zero. A range that starts at zero would hide kilos given as tonnes."""
METER_REACH = 100
"""A column that never falls may grow to so many times its fitted maximum."""
SHORTEST_STUCK, STUCK_RUNS, ORDINARY_ROWS = 10, 2, 1000
"""A stuck run is so many usual ones long. In a file of more rows it must be longer, as chance runs are."""
FEWEST_EMPTY, EMPTY_GROUP_FACTOR = 10, 2
"""Groups that lack a column are news if they have so many times the rows that lacked it at fit."""
ROWS_AT_ONCE = 4096
MOST_GROUPS = 100
"""So many are each checked for a shift. More are checked together."""


class Finding(NamedTuple):
    cells: int
    words: str
    """They follow the column's name."""


@dataclass
class _Seen:
    """Of one column."""

    known: int = 0
    outside: int = 0
    far: int = 0
    outliers: int = 0
    tiny: int = 0
    in_empty_groups: int = 0
    least: float = np.inf
    most: float = -np.inf
    longest_run: int = 0


@dataclass
class Watch:
    profile: Profile
    reader: SchemaReader
    _rows: int = 0
    _waiting: list[tuple[Places, Values, Flags]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._usual = usual = self.profile.usual or Usual([UsualColumn()] * len(self.reader.columns))
        self._seen = [_Seen() for _ in usual.columns]
        self._shifts: dict[int, Shift] = {}
        present = [*self.reader.others, *self.reader.constants, *(column.name for column in self.reader.columns)]
        has_keys = usual.keys and all(match_column(name, present) for name in usual.keys.names)
        self._keys = usual.keys if has_keys else None

    def add(self, rows: Rows, grid: Grid, inliers: Values) -> None:
        self._rows += len(inliers)
        for place, (column, seen) in enumerate(zip(self.reader.columns, self._seen, strict=True)):
            cells = grid.values[:, place]
            if isinstance(column, NumberColumn):
                cells = np.where(np.isin(cells, column.sentinels), np.nan, cells) if column.sentinels else cells
                _check_range(column, self._usual.columns[place], cells, inliers[:, place], seen)
            seen.known += int(np.count_nonzero(cells == cells))
            seen.least = float(np.fmin.reduce(cells, initial=seen.least))
            seen.most = float(np.fmax.reduce(cells, initial=seen.most))
        if self._keys:
            places = read_places(self.reader, self._keys, rows, grid, rows.start)
        else:
            places = Places(np.zeros(len(inliers), np.uint64), np.zeros(len(inliers)))
        self._waiting.append((places, inliers, grid.holes))
        if sum(len(values) for _, values, _ in self._waiting) >= ROWS_AT_ONCE:
            self._check_waiting()

    def findings(self) -> dict[str, dict[str, Finding]]:
        """By the column's name in the file, and by kind."""
        self._check_waiting()
        found: dict[int, dict[str, Finding]] = {place: {} for place in range(len(self._seen))}
        keys = self._usual.keys.names if self._usual.keys else []
        for place, (seen, usual) in enumerate(zip(self._seen, self._usual.columns, strict=True)):
            if self.reader.columns[place].name in keys:
                continue
            is_far = seen.far >= FEWEST_CELLS and seen.far > FAR_SHARE * seen.known
            if seen.outliers or is_far or (seen.outside >= FEWEST_CELLS and seen.outside > seen.known / 2):
                where = (
                    "far nearer to zero than any at fit" if seen.tiny == seen.outside else "outside the fitted range"
                )
                found[place]["out_of_range"] = Finding(seen.outside, f"has {counted(seen.outside, 'value')} {where}")
            usual_share = self.profile.hole_shares[self.reader.columns[place].name]
            is_news = seen.in_empty_groups > EMPTY_GROUP_FACTOR * usual_share * self._rows
            if is_news and usual.run:
                words = f"is empty throughout a group, in {counted(seen.in_empty_groups, 'row')}"
                found[place]["suddenly_empty"] = Finding(seen.in_empty_groups, words)
            if cells := self._stuck_cells(seen, usual):
                found[place]["stuck"] = Finding(cells, f"is stuck at one value for {cells:,} rows")
        # A column that is plainly wrong makes the others look shifted.
        if not any(found[place] for place in self._usual.related):
            for place, side, cells in self._shifts.values():
                found[place]["shifted"] = Finding(cells, f"is far {side} than the other columns suggest")
        return {name: found[place] for place, name in enumerate(self.reader.sources) if name is not None}

    def _check_waiting(self) -> None:
        """A few thousand rows at a time, so that memory stays flat however many groups there are."""
        if not self._waiting:
            return
        parts, tables, holes = zip(*self._waiting, strict=True)
        places, self._waiting = Places(*map(np.concatenate, zip(*parts, strict=True))), []
        values = tables[0] if len(tables) == 1 else np.concatenate(tables)
        blocks = [values]
        if self._keys:
            rows = by_group_and_time(places)
            groups = places.groups[rows]
            for place, seen in enumerate(self._seen):
                if self._usual.columns[place].run:
                    lengths, _ = run_lengths(groups, values[rows, place])
                    seen.longest_run = int(lengths.max(initial=seen.longest_run))
            if 0 < len(starts := np.flatnonzero(np.diff(groups)) + 1) < MOST_GROUPS:
                blocks += [values[part] for part in np.split(rows, starts)]
                self._count_empty_groups(np.split(np.concatenate(holes)[rows], starts))
        for shift in filter(None, (find_shift(self._usual, block) for block in blocks)):
            self._shifts.setdefault(shift.place, shift)

    def _count_empty_groups(self, groups: list[Flags]) -> None:
        for holes in groups:
            for place in np.flatnonzero(holes.all(axis=0)).tolist():
                if len(holes) >= max(FEWEST_EMPTY, self._usual.columns[place].gap + 1):
                    self._seen[place].in_empty_groups += len(holes)

    def _stuck_cells(self, seen: _Seen, usual: UsualColumn) -> int:
        if usual.flat and seen.least == seen.most and seen.known >= max(SHORTEST_STUCK, STUCK_RUNS * usual.flat):
            return seen.known
        by_chance = np.log(max(self._rows, ORDINARY_ROWS)) / np.log(ORDINARY_ROWS)
        if usual.run and seen.longest_run >= by_chance * max(SHORTEST_STUCK, STUCK_RUNS * usual.run):
            return seen.longest_run
        return 0


def _check_range(column: NumberColumn, usual: UsualColumn, cells: Values, inliers: Values, seen: _Seen) -> None:
    ceiling = METER_REACH * abs(column.high) if usual.rises else column.high
    is_tiny = (np.abs(cells) < TINY * usual.smallest) & (cells != 0)
    rows = np.flatnonzero((cells < column.low) | (cells > ceiling) | is_tiny)
    if not len(rows) or column.scale_name == "circular":
        return
    scaled, (low, high) = usual.to_scale(cells[rows]), usual.to_scale(np.array([column.low, column.high]))
    beyond, is_outlier = np.maximum(low - scaled, scaled - high), np.isnan(inliers[rows])
    seen.outside += int(((beyond > MARGIN * (high - low)) | is_tiny[rows] | is_outlier).sum())
    seen.far += int(((beyond > FAR_MARGIN * (high - low)) | is_tiny[rows]).sum())
    seen.tiny += int(is_tiny.sum())
    seen.outliers += int(is_outlier.sum())

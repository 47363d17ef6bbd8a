"""Choose the rows that a series model learns from: stretches of time in some groups, never scattered rows."""

from typing import NamedTuple

import numpy as np

from tabfill.columns.base import Values
from tabfill.context.keys import Places
from tabfill.tables.batches import Flags

MOST_ROWS, MOST_CELLS = 80_000, 5_000_000
LONG_GROUP = 8000
"""Groups with more rows than this are cut, so that the sample still holds several."""
STRETCHES = 4


class Selection(NamedTuple):
    last_group: np.uint64
    edges: Values
    """The start and the end of each stretch, in turn."""

    def holds(self, places: Places) -> Flags:
        inside = np.searchsorted(self.edges, places.times, "right") % 2 == 1
        return inside & (places.groups <= self.last_group) & ~np.isnan(places.times)


def select(sample: Places, rows: int, columns: int) -> Selection:
    """From a uniform sample of a table with so many rows. The latest time is always among the chosen."""
    groups, times = (part[~np.isnan(sample.times)] for part in sample)
    wanted = min(MOST_ROWS, MOST_CELLS // max(1, columns))
    if rows <= wanted or not len(times):
        return Selection(np.uint64(2**64 - 1), np.array([-np.inf, np.inf]))
    group_rows = rows / len(np.unique(groups))
    group_share = min(1, wanted / rows * max(1, group_rows / LONG_GROUP))
    last_group = np.sort(groups)[int(group_share * (len(groups) - 1))]
    time_share = wanted / rows / np.mean(groups <= last_group)
    if time_share > 0.5 or not np.ptp(times):
        return Selection(last_group, np.array([-np.inf, np.inf]))
    ends = np.arange(1, STRETCHES + 1) / STRETCHES
    edges = np.quantile(times[groups <= last_group], np.column_stack([ends - time_share / STRETCHES, ends]).ravel())
    return Selection(last_group, np.append(edges[:-1], np.inf))

"""Columns of which one never exceeds the other, such as the low and the high of a day."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from tabfill.columns.base import UsedColumn, Values

SCREENED_ROWS = 500
MOST_MISSES = 0.002
LEAST_EVIDENCE = 10
"""So many rows would break the order if the columns were unrelated."""
MOST_ORDERS = 300


class Order(Struct, frozen=True):
    lower: int
    upper: int


def find_orders(columns: Mapping[int, UsedColumn], values: Values) -> list[Order]:
    found, places = [], np.array(list(columns), np.intp)
    some = values[:: 1 + len(values) // SCREENED_ROWS][:, places]
    for lower, cells in zip(places.tolist(), some.T, strict=True):
        for upper in places[(cells[:, None] > some).sum(axis=0) <= 1 + MOST_MISSES * len(some)].tolist():
            if lower == upper or (columns[lower].kind == "date") != (columns[upper].kind == "date"):
                continue
            known = ~np.isnan(values[:, lower] + values[:, upper])
            low, high = values[known, lower], values[known, upper]
            by_chance = np.count_nonzero(low > np.random.default_rng(0).permutation(high))
            misses = np.count_nonzero(low > high)
            if (
                by_chance >= max(LEAST_EVIDENCE, 0.05 * len(low))
                and misses <= MOST_MISSES * len(low)
                and (low < high).any()
            ):
                found.append((-by_chance, lower, upper))
    return [Order(lower, upper) for _, lower, upper in sorted(found)[:MOST_ORDERS]]

"""What distant rows suggest for each cell: its group's level, its cycles, and the other groups at its time.

All of it comes from the rows at hand, so a model needs to remember no group. None of it reads the cell itself.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabfill.model.layout import Indices, Matrix
from tabfill.model.series.timeline import Timeline

REPEATS = 10
FADING = 0.7
"""So many cycles on either side make up a profile, and count for less by this power of their distance."""
POOL = 256
"""Groups are compared in pools of so many, since the cost grows with the square."""
FEWEST_SHARED_TIMES = 8
LEAST_DENSITY = 0.1
"""Groups that share fewer of their times than this have nothing to tell each other."""
PEER_POWERS = (1, 4)
"""Of the likeness by which other groups are weighed: one broad average, and one of the few most alike."""


class Peers(NamedTuple):
    estimates: list[Matrix]
    """NaN where no other group is known at that time."""
    distances: Matrix
    """The deviation by which the likest known groups usually differ from the cell's own."""


def local_mean(
    timeline: Timeline, values: Matrix, radius: float, prior: Matrix | float = 0.0, weight: float = 0
) -> Matrix:
    """The mean of the other known cells within `radius` steps, and of `weight` more that hold the prior."""
    known, zeroed = (~np.isnan(values)).astype(np.float32), np.nan_to_num(values)
    counts = timeline.sums(known, radius) - known + weight
    totals = timeline.sums(zeroed, radius) - zeroed + weight * prior
    return np.where(counts > 0, totals / np.maximum(counts, 1), prior)


def cycles(timeline: Timeline, lines: Matrix, trust: Matrix, periods: tuple[int, ...]) -> list[Matrix]:
    """For each period, the shape of the nearest cycles and that of many."""
    if not periods:
        return []
    radius = periods[0] // 2
    trend = timeline.sums(np.nan_to_num(lines), radius) / np.maximum(
        timeline.sums(np.float32(1) - np.isnan(lines), radius), 1
    )
    # The last row stands for those that are not there.
    shapes = np.pad(np.hstack([np.nan_to_num(lines - trend) * trust, trust]), ((0, 1), (0, 0)))
    directions = (-1, 1) if timeline.looks_ahead else (-1,)
    found = []
    for period in periods:
        sums = np.zeros((len(lines), shapes.shape[1]), np.float32)
        for repeat in range(1, min(REPEATS, int(timeline.reach // period)) + 1):
            for direction in directions:
                sums += shapes.take(timeline.at(direction * repeat * period), axis=0) * np.float32(repeat**-FADING)
            if repeat == 1:
                nearest, nearest_count = np.hsplit(sums.copy(), 2)
        total, count = np.hsplit(sums, 2)
        usual = total / (count + 0.5)
        found += [(nearest + usual) / (nearest_count + 1), usual]
    return found


def pools(timeline: Timeline) -> Iterator[tuple[slice, Indices, Indices]]:
    """Some groups' rows, and the place of each in a table of times by groups."""
    count = int(timeline.groups[-1]) + 1
    edges = np.searchsorted(timeline.groups, np.linspace(0, count, 1 + -(-count // POOL)).round())
    for start, stop in zip(edges[:-1], edges[1:], strict=True):
        times, slots = np.unique(timeline.times[start:stop], return_inverse=True)
        groups = timeline.groups[start:stop] - timeline.groups[start]
        if groups[-1] and stop - start >= LEAST_DENSITY * len(times) * (groups[-1] + 1):
            yield slice(start, stop), slots, groups


def peers(timeline: Timeline, values: Matrix) -> Peers:
    """Each cell as the other groups have it at that time, shifted by their usual difference from its own."""
    found = np.full((len(PEER_POWERS) + 1, *values.shape), np.nan, np.float32)
    for rows, slots, groups in pools(timeline):
        for column in range(values.shape[1]):
            table = np.full((slots.max() + 1, groups[-1] + 1), np.nan)
            table[slots, groups] = values[rows, column]
            for part, result in zip(found, _compare_groups(table), strict=True):
                part[rows, column] = result[slots, groups]
    return Peers(list(found[:-1]), found[-1])


def _compare_groups(table: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    known, zeroed = (~np.isnan(table)).astype(np.float64), np.nan_to_num(table)
    shared, sums, squares = known.T @ known, known.T @ zeroed, known.T @ np.square(zeroed)
    offsets = (sums - sums.T) / np.maximum(shared, 1)
    variances = ((squares + squares.T - 2 * zeroed.T @ zeroed) / np.maximum(shared, 1) - np.square(offsets)).clip(0)
    usable = (shared >= FEWEST_SHARED_TIMES) & ~np.eye(len(shared), dtype=bool)
    # A likeness that rests on few times is partly luck.
    variances += (variances[usable].mean() if usable.any() else 1) / np.maximum(shared, 1) + 1e-9
    results = []
    for power in PEER_POWERS:
        weights = np.where(usable, variances**-power, 0)
        totals = known @ weights
        totals[totals == 0] = np.nan
        results.append((zeroed @ weights + known @ (weights * offsets)) / totals)
    return [*results, np.sqrt(known @ (weights * variances) / totals)]

"""A quick test of whether a row's neighbours say anything about it, before any model is trained on them."""

import numpy as np

from tabfill.columns.base import Values
from tabfill.context.keys import Places

MOST_ROWS = 4000
FEWEST_CELLS = 20
STANDARD_ERRORS = 3.0
"""So many are taken off each correlation, which leaves nothing of one that is luck."""


def neighbour_gains(places: Places, columns: list[Values], within_groups: bool) -> Values:
    """For each column, the share of its error that goes when a cell is predicted from the rows on either side."""
    rows = _stretches(places)
    groups, times = places.groups[rows], places.times[rows]
    gains = np.zeros(len(columns))
    for index, column in enumerate(column[rows] for column in columns):
        known = ~np.isnan(column)
        if known.sum() < FEWEST_CELLS:
            continue
        # Ranks tame outliers, and a steady trend is something that the row's own date tells.
        own = _ranks(column[known])
        if within_groups:
            owners = np.unique(groups[known], return_inverse=True)[1]
            own -= (np.bincount(owners, own) / np.bincount(owners))[owners]
        own = _without_trend(own, _ranks(times[known]))
        linked = (np.diff(groups[known]) == 0).astype(float)
        sums = np.append(0, own[:-1] * linked) + np.append(own[1:] * linked, 0)
        counts = np.append(0, linked) + np.append(linked, 0)
        own, beside = own[counts > 0], sums[counts > 0] / counts[counts > 0]
        if len(own) >= FEWEST_CELLS:
            correlation = own @ beside / (np.sqrt((own @ own) * (beside @ beside)) + 1e-9)
            sure = np.tanh(max(0, np.arctanh(correlation * 0.999) - STANDARD_ERRORS * np.sqrt(2 / len(own))))
            gains[index] = (1 - np.sqrt(1 - sure**2)) * len(own) / known.sum()
    return gains


def _stretches(places: Places) -> np.ndarray:
    """Whole groups, or the start of a long one, in order."""
    rows = np.flatnonzero(~np.isnan(places.times))
    if len(rows) > MOST_ROWS:
        rows = rows[places.groups[rows] <= np.partition(places.groups[rows], MOST_ROWS)[MOST_ROWS]]
    if len(rows) > 2 * MOST_ROWS:
        rows = rows[places.times[rows] <= np.partition(places.times[rows], MOST_ROWS)[MOST_ROWS]]
    # Rows of one time are shuffled, so that the file's order plays no part.
    rows = np.random.default_rng(0).permutation(rows)[: 2 * MOST_ROWS]
    return rows[np.lexsort((places.times[rows], places.groups[rows]))]


def _ranks(values: Values) -> Values:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[places]
    return ranks - ranks.mean()


def _without_trend(ranks: Values, times: Values) -> Values:
    rest = ranks - times * (ranks @ times) / (times @ times + 1e-9)
    # A column that rises with time as surely as a meter does has its neighbours' ranks, and nothing else.
    return ranks if rest @ rest < 1e-3 * (ranks @ ranks) else rest

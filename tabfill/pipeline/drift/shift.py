"""Find a column that has moved away from the others.

A change of units can stay within the fitted range: a winter's day in Fahrenheit reads like a summer's in Celsius.
"""

from typing import NamedTuple

import numpy as np

from tabfill.checkpoint.manifest import Usual
from tabfill.columns.base import Values
from tabfill.pipeline.drift.usual import z_scores

SHIFT = 8
"""In standard deviations of a column, given the others."""
RIDGE = 0.05
"""Keeps those deviations from being tiny for near copies."""
MOST_SCORE = 10
"""Keeps one spike from moving a mean."""
FEWEST_CELLS, MOST_ROWS = 10, 2000


class Shift(NamedTuple):
    place: int
    side: str
    cells: int


def find_shift(usual: Usual, values: Values) -> Shift | None:
    """The column whose mean over some rows is furthest from its regression on the others, if that is far."""
    scores = z_scores(usual.columns, usual.related, values[:: 1 + len(values) // MOST_ROWS])
    kept = np.flatnonzero((~np.isnan(scores)).sum(axis=1) >= FEWEST_CELLS)
    if len(kept) < 2:
        return None
    # Covariances from different rows need not fit together, so negative eigenvalues are dropped.
    variances, axes = np.linalg.eigh(np.array(usual.covariance)[np.ix_(kept, kept)])
    precision = axes / (np.maximum(variances, 0) + RIDGE) @ axes.T
    # Each column is set against the means of the others in the rows where it is known.
    known = (~np.isnan(scores[kept])).astype(float)
    sums, counts = known @ np.nan_to_num(scores[kept]).clip(-MOST_SCORE, MOST_SCORE).T, known @ known.T
    means = np.where(counts > 0, sums / np.maximum(counts, 1), sums.diagonal() / counts.diagonal())
    shifts = (precision * means).sum(axis=1) / np.sqrt(precision.diagonal())
    worst = int(np.abs(shifts).argmax())
    if abs(shifts[worst]) < SHIFT:
        return None
    place = usual.related[kept[worst]]
    return Shift(place, "higher" if shifts[worst] > 0 else "lower", int((~np.isnan(values[:, place])).sum()))

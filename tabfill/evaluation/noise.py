"""How much of an evaluation's error may be the luck of its rows and holes, by a jackknife over blocks of rows."""

import math

import numpy as np
from scipy.special import stdtrit

from tabfill.columns.base import Values
from tabfill.evaluation.scores import Compared
from tabfill.evaluation.series import Ordering
from tabfill.tables.batches import Positions

CONFIDENCE = 0.975
MOST_BLOCKS = 50


def _blocks(count: int, ordering: Ordering | None) -> Positions:
    """Each row's block. Neighbours in a series err alike, so they share one."""
    if ordering is None:
        return np.arange(count) % MOST_BLOCKS
    return np.argsort(ordering.rows) * min(MOST_BLOCKS, count, 2 * math.isqrt(count)) // count


class SamplingNoise:
    """Pools the runs of one method. A row counts once however often it is hidden, so repeats do not feign certainty."""

    def __init__(self) -> None:
        self._losses: dict[str, Values] = {}
        """For each column, the fills' loss in each block, and under it that of the plain fills."""
        self._powers: dict[str, int] = {}

    def add(self, compared: list[Compared], ordering: Ordering | None) -> None:
        row_blocks = _blocks(len(compared[0].everything), ordering)
        for column in (column for column in compared if column.is_scored):
            power, blocks = 2 if column.is_number else 1, row_blocks[column.rows]
            losses = [np.bincount(blocks, column.weights * gaps**power, MOST_BLOCKS) for gaps in column.misses()]
            self._losses[column.name] = np.array(losses, float) + self._losses.get(column.name, 0)
            self._powers[column.name] = power

    def lowest(self, error: float | None) -> float | None:
        """The lower confidence bound on the error."""
        names = [name for name, losses in self._losses.items() if losses[1].any()]
        if error is None or not names:
            return None
        losses, roots = np.array([self._losses[name] for name in names]), [[1 / self._powers[name]] for name in names]
        losses = losses[:, :, losses.any(axis=(0, 1))]
        totals, count = losses.sum(axis=2, keepdims=True), losses.shape[2]
        # A column whose plain fills miss in one block alone keeps that block.
        rests = np.where(totals[:, 1:] > losses[:, 1:], totals - losses, totals)
        pooled, without_each = (((sums[:, 0] / sums[:, 1]) ** roots).mean(axis=0) for sums in (totals, rests))
        if count < 2 or not without_each.all():
            return 0.0
        # On a logarithmic scale, since a ratio's noise grows with it.
        standard_error = np.log(without_each).std() * math.sqrt(count - 1)
        return min(error, float(pooled[0])) * math.exp(-stdtrit(count - 1, CONFIDENCE) * standard_error)

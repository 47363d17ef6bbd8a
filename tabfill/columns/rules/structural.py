"""Find the holes that mean "does not apply": a column that is always empty for one value of another."""

import math

import numpy as np
from msgspec import Struct

from tabfill.columns.base import Values
from tabfill.tables.batches import Flags

FALSE_ALARM = 1e-4
"""The chance that holes scattered at random give any rule at all."""


class StructuralHoles(Struct, frozen=True):
    """`column` does not apply where `cause` has `value`. Both count among the model's used columns."""

    column: int
    cause: int
    value: float


def find_structural_holes(values: Values, holes: Flags, causes: dict[int, bool]) -> list[StructuralHoles]:
    """`causes` tells for each possible cause whether any of its values counts, or only zero."""
    rows, hole_counts = len(values), holes.sum(axis=0)
    if not hole_counts.any():
        return []
    present = np.packbits(~holes, axis=1)
    log_factorials = np.concatenate([[0], np.cumsum(np.log(np.arange(1, rows + 1)))])
    candidates, tests = [], 0
    for cause, any_value in causes.items():
        chosen = np.flatnonzero(~np.isnan(values[:, cause]) if any_value else values[:, cause] == 0)
        if not len(chosen):
            continue
        chosen = chosen[np.argsort(values[chosen, cause])]
        levels, starts, sizes = np.unique(values[chosen, cause], return_index=True, return_counts=True)
        ever_present = np.unpackbits(np.bitwise_or.reduceat(present[chosen], starts), axis=1, count=holes.shape[1])
        tests += len(levels) * int((hole_counts > 0).sum())
        level, column = np.nonzero((ever_present == 0) & (sizes[:, None] > 2))
        size, total = sizes[level], hole_counts[column]
        # The hypergeometric chance that all of the level's rows fall among the column's holes.
        chances = (
            log_factorials[total] - log_factorials[total - size] - log_factorials[rows] + log_factorials[rows - size]
        )
        candidates += [
            (chances[i], StructuralHoles(int(column[i]), cause, float(levels[level[i]])))
            for i in np.flatnonzero(chances < math.log(FALSE_ALARM))
        ]
    candidates.sort(key=lambda candidate: candidate[0])
    return [absence for chance, absence in candidates if chance < math.log(FALSE_ALARM / tests)]


def inapplicable(absences: list[StructuralHoles], values: Values) -> Flags:
    found = np.zeros(values.shape, bool, order="F")
    for absence in absences:
        found[:, absence.column] |= values[:, absence.cause] == absence.value
    return found

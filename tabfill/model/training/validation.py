"""Held-out rows and hidden cells: what a member is tested on, and its error there."""

from typing import Any, NamedTuple

import numpy as np

from tabfill.model.layout import Layout, Mask, Matrix
from tabfill.model.methods.base import FEWEST_ROWS_TO_HOLD_OUT, Estimates
from tabfill.model.training.weighting import WeightedRows

HIDE_RATE = 0.12  # Few enough to leave a row much as it is.
OWN_PATTERN_SHARE = 0.5  # The other rows hide at random, which also tests the columns that have no holes.
MANY_ROWS, MANY_COLUMNS, MOST_BLOCKS = 200, 200, 4  # More blocks pay only for a long table, and slow a wide one.
WIDE_REPEATS = 8  # Each cell is then hidden about once, and a wide table has cells enough.


class ValidationSet(NamedTuple):
    """Held-out rows, repeated with different cells hidden."""

    truth: Matrix
    hidden: Mask
    for_tuning: Mask  # The rows that may choose a checkpoint or a weight. Reported scores come from the others.
    own_pattern: Mask  # The rows that hide what another row of the table lacks.
    repeats: float


def hold_out(matrix: Matrix, weights: Matrix | None, member: int, seed: int) -> tuple[WeightedRows, WeightedRows]:
    """The rows that a member trains on, and those held out: an eighth up to 250, then 4% up to 3,000."""
    count = len(matrix)
    held = 0 if count < FEWEST_ROWS_TO_HOLD_OUT else int(np.clip(count // 25, min(count // 8, 250), 3000))
    order = np.roll(np.random.default_rng(seed).permutation(count), -member * held)
    table = WeightedRows(matrix, weights)
    return table.take(order[held:]), table.take(order[:held])


def hide_cells(
    truth: Matrix, table: Matrix, layout: Layout, rates: Any, own_share: float, rng: np.random.Generator
) -> tuple[Mask, Mask]:
    """Choose observed cells to hide. Some rows copy the holes of a row of the table; the others hide at random."""
    observed = ~np.isnan(truth)
    hidden = rng.random(truth.shape, np.float32) < rates
    copied = np.isnan(table[rng.integers(len(table), size=len(truth))]) & observed & layout.targets
    own = (rng.random(len(truth)) < own_share) & copied.any(axis=1)
    hidden[own] = copied[own]
    return hidden[:, layout.leaders] & observed, own


def validation_set(
    held: WeightedRows, table: Matrix, layout: Layout, block: int, rng: np.random.Generator
) -> ValidationSet:
    """Rows are repeated by their weights, so whatever is measured on the set is weighted."""
    count = len(held.rows)
    half = block if count else 0
    if count > MANY_ROWS and layout.columns < MANY_COLUMNS:
        half *= MOST_BLOCKS
    elif layout.columns >= MANY_COLUMNS:
        half = min(half, WIDE_REPEATS * count // 2)
    truth = np.concatenate([held.take(part).resampled(half) for part in np.array_split(np.arange(count), 2)])
    hidden, own = hide_cells(truth, table, layout, max(HIDE_RATE, 1 / layout.columns), OWN_PATTERN_SHARE, rng)
    if layout.label is not None:
        hidden[:, layout.label] = False
    hidden[:, layout.columns - layout.inputs :] = False
    return ValidationSet(truth, hidden, np.arange(len(truth)) < half, own, len(truth) / max(1, held.effective_count))


def tuning_error(estimates: Estimates, validation: ValidationSet, layout: Layout) -> float:
    """The mean over columns of the first expert's root squared error, which for a category is its Brier score."""
    truth, hidden = validation.truth[validation.for_tuning], validation.hidden[validation.for_tuning] & layout.targets
    numbers = np.square(estimates.means[0] - truth[:, : layout.numbers])
    classes = np.square(estimates.classes[0] - layout.one_hot(truth)) @ layout.membership
    squares = np.where(hidden, np.concatenate([numbers, classes], axis=1), 0)
    return float(np.sqrt(squares.sum(axis=0) / np.maximum(hidden.sum(axis=0), 1)).mean())

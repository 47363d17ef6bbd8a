"""The matrix that every method learns from, and the marginal distribution of each of its columns.

A matrix is float32, with NaN for unknown cells. Its first columns are z-scored numbers. The others
hold category codes, with the commonest category of a column as 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabfill.limits import FEW_VALUES

type Matrix = NDArray[np.float32]
type Mask = NDArray[np.bool_]
type Indices = NDArray[np.intp]
Tree = Any

# Crowded towards both ends, because the tails hold much of a skewed column's variance.
GRID_LEVELS = (1 - np.cos(np.linspace(0, np.pi, 129))) / 2
MOST_KNOTS = {4: 40, 32: 16, 100: 10, np.inf: 4}  # Up to so many numbers afford so many knots each.
FEWEST_KNOTS, ROWS_PER_KNOT = 10, 50  # A short table would overfit a finer resolution.
PSEUDOCOUNT = 0.01  # Keeps the logarithm of an unseen class's share finite.


@dataclass(frozen=True)
class Layout:
    """The shape of a matrix. Compiled code depends on this, and never on the rows."""

    numbers: int
    knots: int
    sizes: tuple[int, ...]
    leaders: tuple[int, ...]
    """For each column, the one that it is derived from and goes missing with; most lead themselves."""
    label: int | None = None
    inputs: int = 0
    """So many last columns only inform the others. Training hides them too, since a later file may lack them."""

    @property
    def columns(self) -> int:
        return self.numbers + len(self.sizes)

    @property
    def classes(self) -> int:
        return sum(self.sizes)

    @property
    def outputs(self) -> int:
        return self.numbers * self.knots + self.classes

    @cached_property
    def owners(self) -> Indices:
        """The category column of each class, counted from the first category column."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum([0, *self.sizes])

    @cached_property
    def codes(self) -> Indices:
        return np.arange(self.classes) - self.starts[self.owners]

    @cached_property
    def membership(self) -> Matrix:
        return (self.owners[:, None] == np.arange(len(self.sizes))[None]).astype(np.float32)

    @cached_property
    def flat_owners(self) -> Indices:
        """The column of each entry of a row laid out flat: numbers, then one-hot classes."""
        return np.concatenate([np.arange(self.numbers), self.numbers + self.owners])

    @cached_property
    def targets(self) -> Mask:
        """The columns that a method learns to predict."""
        positions = np.arange(self.columns)
        is_input = (positions == self.label) | (positions >= self.columns - self.inputs)
        return np.asarray((np.array(self.leaders) == positions) & ~is_input)

    def one_hot(self, rows: Any) -> Any:
        """Whether each row has each class, in NumPy or JAX."""
        return rows[:, self.numbers + self.owners] == self.codes[None].astype(np.float32)

    def span(self, column: int) -> slice:
        """Where the classes of one category column lie among all classes."""
        return slice(self.starts[column - self.numbers], self.starts[column - self.numbers + 1])


class Marginals(NamedTuple):
    """What each column looks like alone. A number counts for its two nearest knots, linearly."""

    knots: Matrix  # Rising values of each number column; a column with few values repeats its last.
    knot_shares: Matrix
    class_shares: Matrix
    grid: Matrix  # The quantiles of each number column at GRID_LEVELS.
    discrete: Mask  # The number columns whose knots are all of their values.
    observed: Matrix  # How many known cells each column has.


def choose_knot_count(numbers: Matrix) -> int:
    rows, width = numbers.shape
    affordable = next(count for most, count in MOST_KNOTS.items() if width <= most)
    affordable = min(affordable, max(FEWEST_KNOTS, rows // ROWS_PER_KNOT))
    counts = [len(np.unique(column[~np.isnan(column)])) for column in numbers.T]
    return max([2, *(count if count <= FEW_VALUES else affordable for count in counts)])


def measure_marginals(matrix: Matrix, layout: Layout) -> Marginals:
    knots = np.zeros((layout.numbers, layout.knots), np.float32)
    knot_shares = np.zeros_like(knots)
    grid = np.zeros((layout.numbers, len(GRID_LEVELS)), np.float32)
    discrete = np.zeros(layout.numbers, bool)
    class_shares = np.zeros(layout.classes, np.float32)
    for index, column in enumerate(matrix.T):
        seen = column[~np.isnan(column)]
        if index >= layout.numbers:
            counts = np.bincount(seen.astype(np.intp), minlength=layout.sizes[index - layout.numbers]) + PSEUDOCOUNT
            class_shares[layout.span(index)] = counts / counts.sum()
            continue
        seen = seen if len(seen) else np.zeros(1, np.float32)
        values, repeats = np.unique(seen, return_counts=True)
        discrete[index] = len(values) <= FEW_VALUES
        chosen = values if len(values) <= layout.knots else _spread_knots(values, repeats, layout.knots)
        knots[index] = np.pad(chosen, (0, layout.knots - len(chosen)), mode="edge")
        knot_shares[index, : len(chosen)] = repeats @ nearness(values, chosen) / len(seen)
        grid[index] = np.quantile(seen, GRID_LEVELS)
    observed = (~np.isnan(matrix)).sum(axis=0, dtype=np.float32)
    return Marginals(knots, knot_shares, class_shares, grid, discrete, observed)


def nearness(values: Matrix, knots: Matrix) -> Matrix:
    """How much of each value goes to each of some distinct knots."""
    position = np.interp(values, knots, np.arange(len(knots))).astype(np.float32)
    return np.maximum(0, 1 - np.abs(position[:, None] - np.arange(len(knots), dtype=np.float32)))


def _spread_knots(values: Matrix, counts: NDArray[Any], count: int) -> Matrix:
    # A spike, such as a mass of zeros, deserves one knot and no more.
    weights = counts.astype(float)
    for _ in range(8):
        weights = np.minimum(weights, weights.sum() / count)
    ranks = np.cumsum(weights) / weights.sum()
    even = np.linspace(0, 1, count)
    levels = (even + (1 - np.cos(np.pi * even)) / 2) / 2
    return np.unique(values[np.searchsorted(ranks, levels).clip(max=len(values) - 1)])

"""Rows that are met in training as often as their weights say."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tabfill.model.layout import Indices, Matrix


@dataclass(frozen=True)
class WeightedRows:
    rows: Matrix
    weights: Matrix | None

    def take(self, chosen: Indices) -> WeightedRows:
        if self.weights is None or not self.weights[chosen].any():
            return WeightedRows(self.rows[chosen], None)
        return WeightedRows(self.rows[chosen], self.weights[chosen])

    @property
    def effective_count(self) -> float:
        """Kish's effective sample size."""
        if self.weights is None:
            return len(self.rows)
        return float(self.weights.sum() ** 2 / np.square(self.weights).sum())

    def sample(self, count: int, rng: np.random.Generator) -> Matrix:
        if self.weights is None:
            return self.rows[rng.integers(len(self.rows), size=count)]
        return self._at(rng.random(count))

    def resampled(self, count: int) -> Matrix:
        """Systematic resampling: each row as often as its weight deserves, to within one."""
        if self.weights is None:
            return np.resize(self.rows, (count, self.rows.shape[1]))
        return self._at((np.arange(count) + 0.5) / count)

    def _at(self, levels: NDArray[np.float64]) -> Matrix:
        return self.rows[np.searchsorted(self._cumulative, levels * self._cumulative[-1])]

    @cached_property
    def _cumulative(self) -> NDArray[np.float64]:
        return np.cumsum(np.asarray(self.weights, float))

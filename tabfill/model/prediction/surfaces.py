"""Response surfaces: a number as a second-order polynomial of a few other columns, with Gaussian noise.

A network flattens a curve where rows are scarce, and its draws then weaken the squares and products of a later
regression. Draws that follow a surface do not: this is substantive-model-compatible imputation.
"""

from functools import cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from tabfill.model.layout import Indices, Layout, Matrix

MOST_FACTORS = 6
NUMBER = -1  # In place of a category's code.


class Surface(NamedTuple):
    response: Any
    """The column that it predicts."""
    factors: Any
    """A row for each input: its column, and the code of one of its categories or else NUMBER."""
    coefficients: Matrix
    root: Matrix
    """Of the coefficients' covariance."""
    deviation: Any

    @property
    def columns(self) -> Indices:
        return np.unique(self.factors[:, 0])

    def fits(self, layout: Layout) -> bool:
        has_columns = all(0 <= column < layout.columns for column in self.columns)
        return bool(has_columns and 0 <= self.response < layout.numbers and self.deviation > 0)

    def resampled(self, rng: np.random.Generator) -> Surface:
        """The surface as other rows might have given it."""
        return self._replace(coefficients=self.coefficients + self.root @ rng.standard_normal(len(self.root), "f"))

    def means(self, inputs: Matrix) -> Matrix:
        return (terms(inputs) * self.coefficients).sum(axis=-1)

    def quantile(self, rows: Matrix, levels: Any) -> Matrix:
        noise = np.vectorize(NormalDist().inv_cdf, [np.float32])(np.clip(levels, 1e-6, 1 - 1e-6))
        return self.means(read_factors(rows, self.factors)) + self.deviation * noise

    def likelihoods(self, rows: Matrix, column: int, candidates: Matrix) -> Matrix:
        """Of each row's response under each of its candidates for one column, over that of the likeliest."""
        inputs = np.repeat(read_factors(rows, self.factors)[:, None], candidates.shape[1], axis=1)
        is_own = self.factors[:, 0] == column
        inputs[..., is_own] = _as_factors(candidates[..., None], self.factors[is_own, 1])
        squares = np.square((rows[:, self.response, None] - self.means(inputs)) / self.deviation)
        return np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)


def read_factors(rows: Matrix, factors: Any) -> Matrix:
    return _as_factors(rows[:, factors[:, 0]], factors[:, 1])


def _as_factors(cells: Matrix, codes: Any) -> Matrix:
    return np.where((codes == NUMBER) | np.isnan(cells), cells, cells == codes).astype(np.float32)


@cache
def term_pairs(factors: int) -> tuple[Indices, Indices]:
    """The two factors of each term, counted from 1. Factor 0 is the constant."""
    left, right = np.triu_indices(factors + 1)
    return left, right


def terms(inputs: Matrix) -> Matrix:
    left, right = term_pairs(inputs.shape[-1])
    padded = np.concatenate([np.ones((*inputs.shape[:-1], 1), inputs.dtype), inputs], axis=-1)
    return padded[..., left] * padded[..., right]

"""The papers' baselines. Each stands in for a model, so it reads, rounds and writes cells as the methods do."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
lazy from sklearn.ensemble import RandomForestRegressor
lazy from sklearn.impute import IterativeImputer, KNNImputer

from tabfill.columns.base import Values
from tabfill.model import gaussian
from tabfill.model.fills import Fills, MatrixFiller
from tabfill.model.layout import Layout, Mask, Matrix, choose_knot_count
from tabfill.model.methods.registry import BASELINE_METHODS
from tabfill.model.runtime.devices import Runtime
from tabfill.pipeline.encoding import Encoding
from tabfill.pipeline.fit import Progress
lazy from tabfill.model.training.fit import fit_ensemble

Completer = Callable[[Matrix], Matrix]
SVD_ROUNDS = 30


def fit_baseline(
    name: str,
    matrix: Matrix,
    encoding: Encoding,
    effort: str,
    seed: int,
    runtime: Runtime,
    progress: Progress,
    weights: Values | None = None,
) -> MatrixFiller:
    if name not in BASELINE_METHODS or not matrix.size:
        return Baseline(name, matrix, encoding.layout(2), seed, runtime, weights)
    layout = encoding.layout(choose_knot_count(matrix[:, : encoding.numbers]))
    return fit_ensemble(name, effort, {}, matrix, layout, seed, runtime, progress).ensemble


class Baseline:
    """Works on z-scores and the one-hot entries of each column's commonest categories."""

    def __init__(
        self, name: str, matrix: Matrix, layout: Layout, seed: int, runtime: Runtime, weights: Values | None = None
    ) -> None:
        """Only the mean heeds the rows' weights."""
        self._layout, self._entries = layout, gaussian.dimensions(layout, gaussian.DENSE_LIMIT)
        flat = self._flatten(matrix)
        if name == "mean" or not flat.size:
            self._complete = _mean(flat, weights)
        else:
            self._complete = _FITTERS[name](flat, layout.numbers, seed % 2**32, runtime.workers)

    def _flatten(self, matrix: Matrix) -> Matrix:
        return gaussian.flatten(matrix, self._layout, self._entries)

    def fill(self, matrix: Matrix, wanted: Mask, *_: object) -> Fills:
        layout, rows = self._layout, np.flatnonzero(wanted.any(axis=1))
        flat = self._complete(self._flatten(matrix[rows]))
        values = np.zeros_like(matrix)
        values[rows, : layout.numbers] = flat[:, : layout.numbers]
        for column in range(layout.numbers, layout.columns):
            shares = flat[:, layout.flat_owners[self._entries] == column] / gaussian.CLASS_WEIGHT
            if layout.sizes[column - layout.numbers] <= 2:
                shares = np.column_stack([shares, 1 - shares.sum(axis=1)])
            values[rows, column] = shares.argmax(axis=1)
        return Fills(values, values[:0], values[:0], values[:0])


def _means(flat: Matrix, weights: Values | None = None) -> Matrix:
    weights = np.ones(len(flat)) if weights is None else weights
    totals = weights @ ~np.isnan(flat)
    return np.asarray(weights @ np.nan_to_num(flat) / np.where(totals > 0, totals, 1), np.float32)


def _mean(flat: Matrix, weights: Values | None) -> Completer:
    means = _means(flat, weights)
    return lambda rows: np.where(np.isnan(rows), means, rows)


def _fitted(imputer: Any, flat: Matrix) -> Completer:
    with warnings.catch_warnings(action="ignore"):
        completer: Completer = imputer.fit(flat).transform
    return completer


def _knn(flat: Matrix, numbers: int, seed: int, threads: int) -> Completer:
    # Its time grows with the product of the rows learned and the rows filled.
    return _fitted(
        KNNImputer(keep_empty_features=True), flat[np.random.default_rng(seed).permutation(len(flat))[:20_000]]
    )


def _chained(flat: Matrix, seed: int, estimator: Any, rounds: int) -> Completer:

    return _fitted(
        IterativeImputer(estimator, max_iter=rounds, random_state=seed, keep_empty_features=True),
        flat.astype(np.float64),
    )


def _mice(flat: Matrix, numbers: int, seed: int, threads: int) -> Completer:
    return _chained(flat, seed, None, 10)


def _missforest(flat: Matrix, numbers: int, seed: int, threads: int) -> Completer:
    # scikit-learn keeps every round's forests, so full-size ones would not fit in memory.
    share = min(1.0, 10_000 / len(flat))
    forest = RandomForestRegressor(
        30, max_features=1 / 3, min_samples_leaf=3, max_samples=share, random_state=seed, n_jobs=threads
    )
    return _chained(flat, seed, forest, 4)


def _svd(flat: Matrix, numbers: int, seed: int, threads: int) -> Completer:
    """Soft-impute: complete the matrix again and again with its singular values shrunk."""
    means = _means(flat)
    unknown, rows = np.isnan(flat), np.nan_to_num(flat - means)
    for _ in range(SVD_ROUNDS):
        _, sizes, directions = np.linalg.svd(rows, full_matrices=False)
        projection = directions.T * np.maximum(0, 1 - 0.1 * sizes[0] / (sizes + 1e-9)) @ directions
        rows = np.where(unknown, rows @ projection, rows)

    def complete(holed: Matrix) -> Matrix:
        rows = np.nan_to_num(holed - means)
        for _ in range(SVD_ROUNDS):
            rows = np.where(np.isnan(holed), rows @ projection, rows)
        return np.asarray(rows + means)

    return complete


def _em(flat: Matrix, numbers: int, seed: int, threads: int) -> Completer:
    fitted = gaussian.fit(flat, numbers, np.random.default_rng(seed))
    return lambda rows: (
        fitted["mean"] + gaussian.complete(fitted, np.nan_to_num(rows - fitted["mean"]), np.isnan(rows), 30)
    )


_FITTERS = {"knn": _knn, "mice": _mice, "missforest": _missforest, "svd": _svd, "em": _em}

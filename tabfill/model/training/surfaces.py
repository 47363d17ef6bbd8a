"""Find the numbers that a response surface describes as well as the trained model does."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tabfill.model.layout import Indices, Layout, Matrix
from tabfill.model.prediction.ensemble import Ensemble
from tabfill.model.prediction.experts import Prediction
from tabfill.model.prediction.surfaces import MOST_FACTORS, NUMBER, Surface, read_factors, term_pairs, terms
from tabfill.model.training.validation import ValidationSet

MOST_CANDIDATES, MOST_ROWS = 64, 4000  # The search grows with the cube of the first.
ROWS_PER_TERM = 10
LEAST_CLASS_SHARE = 0.05
RIDGE = 0.01  # The square of a category's indicator repeats it.
CLEAR_DEVIATIONS = 3  # By which some terms must beat chance.
FEWEST_CELLS, TOLERANCE = 30, 1.02  # Held-out losses are noisy, so a surface stays unless it is clearly the worse.
LEVELS = np.linspace(0.05, 0.95, 7, dtype=np.float32)


def find_surfaces(
    matrix: Matrix, ensemble: Ensemble, validation: ValidationSet, prediction: Prediction
) -> tuple[Surface, ...]:
    """The best explained responses come first, and no column is in two surfaces."""
    layout, rows = ensemble.layout, matrix[:: 1 + len(matrix) // MOST_ROWS]
    candidates = _candidate_factors(layout, ensemble.marginals.class_shares)
    if not 1 < len(candidates) <= MOST_CANDIDATES:
        return ()
    responses = [column for column, code in candidates if code == NUMBER and not ensemble.bins[column].fixed.any()]
    fitted = [_fit(rows, column, factors) for column, factors in _likely_factors(rows, candidates, responses)]
    kept, taken = [], set[int]()
    for surface in sorted((one for one in fitted if one), key=lambda one: float(one.deviation)):
        columns = {int(surface.response), *surface.columns.tolist()}
        if not columns & taken and _holds_out(surface, ensemble, validation, prediction):
            kept.append(surface)
            taken |= columns
    return tuple(kept)


def _candidate_factors(layout: Layout, class_shares: Matrix) -> Any:
    classes = (layout.codes > 0) & (class_shares >= LEAST_CLASS_SHARE)
    factors = np.column_stack([layout.flat_owners, np.append(np.full(layout.numbers, NUMBER), layout.codes)])
    factors = factors[np.append(np.ones(layout.numbers, bool), classes)]
    return factors[layout.targets[factors[:, 0]]].astype(np.int32)


def _likely_factors(rows: Matrix, candidates: Any, responses: list[int]) -> Iterator[tuple[int, Any]]:
    """For each response, the factors that tell most about it, alone or in a product, strongest first."""
    inputs = read_factors(rows, candidates)
    known = ~np.isnan(inputs)
    inputs = np.nan_to_num(inputs - np.nansum(inputs, axis=0) / np.maximum(known.sum(axis=0), 1))
    precision = np.linalg.inv(inputs.T.astype(float) @ inputs + np.eye(len(candidates)))
    product_sizes = np.sqrt(np.square(inputs).T @ np.square(inputs)) + 1e-6
    for column in responses:
        place = int(np.flatnonzero(candidates[:, 0] == column)[0])
        residuals = inputs @ precision[place].astype(np.float32) * known[:, place]
        products = np.abs((inputs.T * residuals) @ inputs) / product_sizes / (np.linalg.norm(residuals) + 1e-12)
        products[place] = products[:, place] = 0
        partial_correlations = np.abs(precision[place]) / np.sqrt(precision.diagonal() * precision[place, place])
        order = np.argsort(-np.maximum(partial_correlations, products.max(axis=1)))
        yield column, candidates[order[order != place][:MOST_FACTORS]]


def _fit(rows: Matrix, column: int, factors: Any) -> Surface | None:
    """Least squares on the rows that have every factor, dropping those that tell nothing. None if it is flat."""
    while len(factors):
        inputs, (left, right) = read_factors(rows, factors), term_pairs(len(factors))
        whole = ~np.isnan(inputs).any(axis=1) & ~np.isnan(rows[:, column])
        if whole.sum() < ROWS_PER_TERM * len(left):
            factors = factors[:-1]
            continue
        design = np.column_stack([terms(inputs[whole]), rows[whole, column]]).astype(float)
        covariance = np.linalg.inv(design[:, :-1].T @ design[:, :-1] + RIDGE * np.eye(len(left)))
        coefficients = covariance @ (design[:, -1] @ design[:, :-1])
        variance = np.square(design[:, -1] - design[:, :-1] @ coefficients).sum() / (len(design) - len(left)) + 1e-8
        covariance *= variance
        groups = [np.flatnonzero((left == factor) | (right == factor)) for factor in range(1, len(factors) + 1)]
        strengths = [_strength(coefficients, covariance, group) for group in groups]
        if min(strengths) < CLEAR_DEVIATIONS:
            factors = np.delete(factors, np.argmin(strengths), axis=0)
        elif _strength(coefficients, covariance, np.flatnonzero(left > 0)) < CLEAR_DEVIATIONS:
            return None
        else:
            fitted = (coefficients, np.linalg.cholesky(covariance), np.sqrt(variance))
            return Surface(np.array(column, np.int32), factors, *(np.asarray(part, np.float32) for part in fitted))
    return None


def _strength(coefficients: Any, covariance: Any, group: Indices) -> float:
    """Wald's statistic for some terms, in deviations above what chance gives."""
    statistic = coefficients[group] @ np.linalg.solve(covariance[np.ix_(group, group)], coefficients[group])
    return float((statistic - len(group)) / np.sqrt(2 * len(group)))


def _holds_out(surface: Surface, ensemble: Ensemble, validation: ValidationSet, prediction: Prediction) -> bool:
    """Compare quantile losses, which also judge the noise's shape, on held-out cells whose factors were shown."""
    column, shown = int(surface.response), np.where(validation.hidden, np.nan, validation.truth)
    chosen = np.flatnonzero(validation.hidden[:, column] & ~np.isnan(shown[:, surface.columns]).any(axis=1))
    true, inputs = validation.truth[chosen, column], read_factors(shown[chosen], surface.factors)
    if len(np.unique(true)) < FEWEST_CELLS:
        return False
    # The surface has seen these rows, so its errors are widened to what leaving each out would give.
    leverages = np.square(terms(inputs) @ surface.root / surface.deviation).sum(axis=1).clip(max=0.9)
    left_out = true + (true - surface.means(inputs)) * leverages / (1 - leverages)
    distribution, stretch = ensemble.distribution(prediction, chosen, column)
    own = sum(_quantile_loss(left_out - surface.quantile(shown[chosen], level), level) for level in LEVELS)
    rival = sum(_quantile_loss(true - distribution.quantile(level, stretch), level) for level in LEVELS)
    return own <= TOLERANCE * rival


def _quantile_loss(errors: Matrix, level: float) -> float:
    return float(np.maximum(level * errors, (level - 1) * errors).mean())

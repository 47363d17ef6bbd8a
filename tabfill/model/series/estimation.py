"""Estimate the Gaussian with lags from a series with holes."""

import numpy as np

from tabfill.model.layout import Indices, Mask, Matrix
from tabfill.model.series.autoregression import Autoregression, Chains, System

EM_ROUNDS = 5
EM_SOLVER_STEPS = 6
CELLS_FOR_STARTS = 400_000
"""The models with fewer lags serve only the first rows of a chain."""
OWN_PENALTY = 3.0
CROSS_PENALTY = 100.0
"""As in the Minnesota prior, other columns' lags are shrunk far more than a column's own."""
MOST_TERMS = 300
ROWS_PER_TERM = 20
LEAST_VARIANCE = 1e-8


def fit(
    lines: Matrix, unknown: Mask, links: Chains, covariates: list[Matrix], order: int, rng: np.random.Generator
) -> Autoregression:
    """Stochastic EM, from straight lines across the holes. Each column's own terms are fitted first."""
    values = lines
    rows = np.flatnonzero(links.before >= order)
    few = np.sort(rng.permutation(rows)[: CELLS_FOR_STARTS // lines.shape[1]])
    for remaining in range(EM_ROUNDS, -1, -1):
        models = [_regress(values, few, covariates, lags, order) for lags in range(order)]
        models.append(_regress(values, rows, covariates, order, order))
        model = Autoregression(*(np.array(part, np.float32) for part in zip(*models, strict=True)))
        if remaining:
            noise = rng.standard_normal(lines.shape, np.float32)
            values = System(model, links, covariates, unknown).smooth(values, noise, EM_SOLVER_STEPS)
    return model


def _regress(values: Matrix, rows: Indices, covariates: list[Matrix], lags: int, order: int) -> tuple[np.ndarray, ...]:
    width = values.shape[1]
    earlier = [values[rows - lag] for lag in range(1, lags + 1)]
    own = np.empty((width, lags + len(covariates), len(rows)), np.float32)
    for index, part in enumerate((*earlier, *(part.take(rows, axis=0) for part in covariates))):
        own[:, index] = part.T
    errors, intercepts = values[rows].astype(np.float64, "F"), np.zeros(width)
    slopes = np.zeros((own.shape[1], width))
    for column in range(width):
        inputs, target = own[column].astype(np.float64), errors[:, column].copy()
        means = inputs.mean(axis=1)
        inputs -= means[:, None]
        gram, moments, variance = inputs @ inputs.T, inputs @ target, LEAST_VARIANCE
        # The penalty is in units of the noise, which the first pass measures.
        for _ in range(2):
            slopes[:, column] = np.linalg.solve(gram + (OWN_PENALTY * variance + 1e-7) * np.eye(len(gram)), moments)
            errors[:, column] = target - target.mean() - slopes[:, column] @ inputs
            variance = errors[:, column].var()
        intercepts[column] = target.mean() - means @ slopes[:, column]
    matrices = slopes[:, None] * np.eye(width)
    # Where there are too many terms for every column to read them all, a column's covariates are read as their sum.
    is_summed = len(slopes) * width > min(MOST_TERMS, len(rows) / ROWS_PER_TERM)
    if is_summed:
        terms = [*earlier, np.einsum("ckr,kc->rc", own[:, lags:], slopes[lags:].astype(np.float32))]
    else:
        terms = list(own.transpose(1, 2, 0))
    inputs = np.concatenate(terms, axis=1, dtype=np.float64)
    means = inputs.mean(axis=0)
    inputs -= means
    penalties = np.tile(CROSS_PENALTY * max(1, width / 10) ** 0.5 * errors.var(axis=0) + 1e-7, len(terms))
    cross = np.linalg.solve(inputs.T @ inputs + np.diag(penalties), inputs.T @ errors)
    errors, intercepts = errors - inputs @ cross, intercepts - means @ cross
    cross = cross.reshape(-1, width, width)
    matrices += np.concatenate([cross[:lags], slopes[lags:, :, None] * cross[-1]]) if is_summed else cross
    covariance = errors.T @ errors / len(rows)
    covariance += np.diag(covariance.diagonal() * (1e-4 + width / len(rows)) + LEAST_VARIANCE)
    lagged = np.pad(matrices[:lags], ((0, order - lags), (0, 0), (0, 0)))
    return lagged, matrices[lags:], intercepts, np.linalg.cholesky(np.linalg.inv(covariance))

"""Estimate the Gaussian with lags from a series with holes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabfill.model.layout import Indices, Mask, Matrix
from tabfill.model.series.autoregression import Autoregression, Chains, System

type Exact = NDArray[np.float64]

EM_ROUNDS = 5
EM_SOLVER_STEPS = 6
ROWS_FOR_STARTS = 5000  # The models with fewer lags serve little but the first rows of a chain.
ROWS_PER_ROUND, ROWS_PER_COLUMN = 15_000, 300  # Only the last round reads all rows.
OWN_PENALTY, CROSS_PENALTY = 3.0, 100.0  # As in the Minnesota prior, other columns' terms are shrunk far more.
USUAL_WIDTH = 10  # The more other columns beyond this, the more each is shrunk.
MOST_TERMS, ROWS_PER_TERM = 300, 20
LEAST_VARIANCE = 1e-8


class Drift(NamedTuple):
    """Moving such a column by a constant moves its guesses by as much, and no other's, so it may stand anywhere."""

    columns: list[int]
    levels: list[int]
    """The covariates that move with their column. The first is the group's level."""


def fit(
    lines: Matrix,
    unknown: Mask,
    links: Chains,
    covariates: list[Matrix],
    order: int,
    drift: Drift,
    rng: np.random.Generator,
) -> Autoregression:
    """Stochastic EM, from straight lines across the holes."""
    values, rows = lines, np.flatnonzero(links.before >= order)
    shuffled = rng.permutation(rows)
    few, some = (
        np.sort(shuffled[:count]) for count in (ROWS_FOR_STARTS, max(ROWS_PER_ROUND, ROWS_PER_COLUMN * lines.shape[1]))
    )
    for remaining in range(EM_ROUNDS if unknown.any() else 0, -1, -1):
        models = [_regress(values, few, covariates, lags, order, drift) for lags in range(order)]
        models.append(_regress(values, some if remaining else rows, covariates, order, order, drift))
        model = Autoregression(*(np.array(part, np.float32) for part in zip(*models, strict=True)))
        if remaining:
            noise = rng.standard_normal(lines.shape, np.float32)
            values = System(model, links, covariates, unknown).smooth(values, noise, EM_SOLVER_STEPS)
    return model


def _regress(
    values: Matrix, rows: Indices, covariates: list[Matrix], lags: int, order: int, drift: Drift
) -> tuple[Exact, ...]:
    """Each column on its own terms, and then what is left on the terms of all columns."""
    width = values.shape[1]
    sources = [(values, rows - lag) for lag in range(1, lags + 1)] + [(part, rows) for part in covariates]
    terms = np.empty((len(sources), width, len(rows)), np.float32)
    for term, (part, chosen) in zip(terms, sources, strict=True):
        term[:] = part.take(chosen, axis=0).T
    targets = values.take(rows, axis=0).T.astype(np.float64, "C")
    moving = [*range(lags), *(lags + index for index in drift.levels)]
    for column in drift.columns:
        targets[column] -= terms[lags, column]
        terms[moving, column] -= terms[lags, column]
    slopes, intercepts, errors = map(
        np.array, zip(*map(_regress_own, terms.swapaxes(0, 1), targets, strict=True), strict=True)
    )
    # Where there are too many terms for every column to read them all, a column's covariates are read as their sum.
    is_summed = len(terms) * width > min(MOST_TERMS, len(rows) / ROWS_PER_TERM)
    if is_summed:
        summed = np.einsum("kcr,ck->cr", terms[lags:], slopes[:, lags:].astype(np.float32))
        terms = np.concatenate([terms[:lags], summed[None]])
    inputs, means = _centred(terms.reshape(-1, len(rows)))
    penalties = CROSS_PENALTY * max(1, width / USUAL_WIDTH) ** 0.5 * (errors.var(axis=1) + LEAST_VARIANCE)
    cross = np.linalg.solve(inputs @ inputs.T + np.diag(np.tile(penalties, len(terms))), inputs @ errors.T)
    errors, intercepts = errors - cross.T @ inputs, intercepts - means @ cross
    cross = cross.reshape(-1, width, width)
    matrices = np.concatenate([cross[:lags], slopes.T[lags:, :, None] * cross[-1]]) if is_summed else cross
    matrices = matrices + slopes.T[:, None] * np.eye(width)
    matrices[lags, drift.columns] += (np.eye(width) - matrices[moving].sum(axis=0))[drift.columns]
    covariance = errors @ errors.T / len(rows)
    covariance += np.diag(covariance.diagonal() * (1e-4 + width / len(rows)) + LEAST_VARIANCE)
    lagged = np.pad(matrices[:lags], ((0, order - lags), (0, 0), (0, 0)))
    return lagged, matrices[lags:], intercepts, np.linalg.cholesky(np.linalg.inv(covariance))


def _regress_own(terms: Matrix, target: Exact) -> tuple[Exact, float, Exact]:
    (inputs, means), variance = _centred(terms), 0.0
    gram, moments = inputs @ inputs.T, inputs @ target
    # The penalty is in units of the noise, which the first pass measures.
    for _ in range(2):
        penalty = OWN_PENALTY * variance + LEAST_VARIANCE * (10 + gram.trace() * 1e-4)
        slopes = np.linalg.solve(gram + penalty * np.eye(len(gram)), moments)
        errors = target - target.mean() - slopes @ inputs
        variance = float(errors.var())
    return slopes, float(target.mean() - means @ slopes), errors


def _centred(terms: Matrix) -> tuple[Exact, Exact]:
    means = terms.mean(axis=1, dtype=np.float64)
    return terms - means[:, None], means

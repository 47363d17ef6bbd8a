"""Weigh a method's experts, column by column, by how they did on held-out cells."""

import numpy as np

from tabfill.model.layout import Layout, Mask, Matrix
from tabfill.model.methods.base import Estimates
from tabfill.model.prediction.experts import Weights

PRIOR_CELLS = 60  # So many cells of a column's own count as much as the other columns' evidence.
SWEEPS = 20  # Over all pairs of experts, who are few enough to settle by then.


def fit_weights(estimates: Estimates, truth: Matrix, hidden: Mask, repeats: float, layout: Layout) -> Weights:
    errors, one_hot = [], layout.one_hot(truth)
    for column in range(layout.columns):
        rows = np.flatnonzero(hidden[:, column])
        if column < layout.numbers:
            errors.append((estimates.means[:, rows, column] - truth[rows, column])[:, :, None])
        else:
            span = layout.span(column)
            errors.append(estimates.classes[:, rows, span] - one_hot[rows, span])
    # A row that is hidden again and again is still one row's worth of evidence.
    evidence = np.minimum(hidden.sum(axis=0), len(truth) / max(repeats, 1))
    return Weights(
        _least_squares(errors[: layout.numbers], evidence[: layout.numbers], len(estimates.means)),
        _least_squares(errors[layout.numbers :], evidence[layout.numbers :], len(estimates.classes)),
    )


def _least_squares(errors: list[Matrix], evidence: Matrix, experts: int) -> Matrix:
    """The shares of the experts that minimise each column's squared error. With no evidence, the last gets all."""
    if not evidence.any():
        return np.repeat(np.eye(experts, dtype=np.float32)[:, -1:], len(errors), axis=1)
    products = np.stack([np.einsum("arc,brc->ab", error, error, dtype=float) for error in errors])
    products /= np.einsum("jaa->ja", products).min(axis=1)[:, None, None] + 1e-9
    trust = (evidence / (evidence + PRIOR_CELLS))[:, None]
    own = best_shares(products)
    pooled = best_shares((products / (np.einsum("jaa->j", products)[:, None, None] + 1e-9)).sum(axis=0, keepdims=True))
    # Another column's evidence must not bring in an expert that is far worse on this one.
    pooled = pooled / np.maximum(np.einsum("jaa->ja", products), 1) ** 2 + 1e-12
    weights = trust * own + (1 - trust) * pooled / pooled.sum(axis=1, keepdims=True)
    return np.asarray(weights.T, np.float32)


def best_shares(products: Matrix) -> Matrix:
    """Minimise w·P·w over shares w, for each P, by trading weight between two experts at a time."""
    count, experts, _ = products.shape
    weights = np.eye(experts)[np.einsum("jaa->ja", products).argmin(axis=1)].reshape(count, experts)
    for _ in range(SWEEPS):
        for giver in range(experts):
            for taker in range(giver):
                slope = ((products[:, giver] - products[:, taker]) * weights).sum(axis=1)
                curve = products[:, giver, giver] + products[:, taker, taker] - 2 * products[:, giver, taker]
                moved = np.clip(slope / (curve + 1e-9), -weights[:, taker], weights[:, giver])
                weights[:, giver] -= moved
                weights[:, taker] += moved
    return np.asarray(weights, np.float32)

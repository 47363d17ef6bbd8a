"""Weigh the experts on held-out cells, by the kind of gap, and learn how wide an interval must be."""

from typing import NamedTuple

import numpy as np

from tabfill.model import shifted_log
from tabfill.model.layout import Indices, Matrix
from tabfill.model.prediction.distributions import COVERAGES
from tabfill.model.training.stacking import best_shares

EXPERTS = ("corrector", "gaussian", "line", "previous", "group", "row")
DEPTH_EDGES = (0.9, 4.0)
"""Between a step or two, a short run, and the middle of a long one."""
KINDS = 2 * (len(DEPTH_EDGES) + 1)
ROBUST_QUANTILE = 0.99
PRIOR_CELLS = 300  # So many held-out cells count as much as what they lean on.
PRIOR_SHARES = np.array([0.6, 0.3, 0.1, 0, 0, 0])  # About what long series settle on.


class Opinions(NamedTuple):
    """On some holes of one column."""

    means: Matrix
    """A z-score from each expert."""
    spreads: Matrix
    """The corrector's expected error, on the shifted-log scale."""
    kinds: Indices


def kinds_of_gap(depths: Matrix, known_shares: Matrix) -> Indices:
    """By depth, and by whether the row has much else to go on."""
    return 2 * np.searchsorted(DEPTH_EDGES, depths) + (known_shares < 0.25)


def blend(opinions: Opinions, shares: Matrix) -> Matrix:
    return (opinions.means * shares[opinions.kinds]).sum(axis=1)


def fit_shares(opinions: list[Opinions], truths: list[Matrix], evidence: float) -> Matrix:
    """By column, kind and expert. A kind leans on its column's other kinds, and a column on the other columns."""
    size = len(EXPERTS)
    products, counts = np.zeros((len(truths), KINDS, size, size)), np.zeros((len(truths), KINDS, 1))
    for column, (heard, truth) in enumerate(zip(opinions, truths, strict=True)):
        errors = (heard.means - truth[:, None]).astype(np.float64)
        sizes = np.abs(errors[:, :2]).mean(axis=1, keepdims=True) + 1e-12
        # A few spikes would otherwise choose the weights.
        errors *= np.minimum(1, np.quantile(sizes, ROBUST_QUANTILE) / sizes) if len(sizes) else 1
        for kind in np.unique(heard.kinds):
            chosen = errors[heard.kinds == kind]
            # The cells of one long gap err together, and count for less.
            counts[column, kind] = evidence * len(chosen) / (1 + kind // 2) ** 2
            product = chosen.T @ chosen
            products[column, kind] = product / (product.diagonal()[:2].mean() + 1e-12) * counts[column, kind]
    own = best_shares(np.concatenate(products)).reshape(products.shape[:3])
    by_column, by_kind = best_shares(products.sum(axis=1))[:, None], best_shares(products.sum(axis=0))[None]
    column_counts, kind_counts = counts.sum(axis=1, keepdims=True), counts.sum(axis=0, keepdims=True)
    trusts = [part / (part + PRIOR_CELLS) for part in (counts, column_counts, kind_counts)]
    shares = trusts[2] * by_kind + (1 - trusts[2]) * PRIOR_SHARES
    shares = trusts[1] / 2 * by_column + (1 - trusts[1] / 2) * shares
    # Other evidence must not bring in an expert that is far worse here.
    squares = np.einsum("ckee->cke", products) + 1e-9
    doubts = np.maximum(squares / squares.min(axis=2, keepdims=True) / 2, 1) ** -2
    shares = shares * doubts + 1e-9 * own
    shares = trusts[0] * own + (1 - trusts[0]) * shares / shares.sum(axis=2, keepdims=True)
    return shares.astype(np.float32)


def fit_widths(
    opinions: list[Opinions], truths: list[Matrix], shares: Matrix, curvatures: Matrix, evidence: float
) -> Matrix:
    """By column and kind, how many spreads on either side of a fill cover each of COVERAGES."""
    misses = [
        np.abs(shifted_log.forward(blend(heard, own), curvature) - shifted_log.forward(truth, curvature))
        / heard.spreads
        for heard, truth, own, curvature in zip(opinions, truths, shares, curvatures, strict=True)
    ]
    levels = np.minimum(COVERAGES, 0.999)

    def leaning(found: Matrix, prior: Matrix) -> Matrix:
        trust = evidence * len(found) / (evidence * len(found) + PRIOR_CELLS)
        return trust * np.quantile(found, levels) + (1 - trust) * prior if len(found) else prior

    everything, kinds = np.concatenate(misses), np.concatenate([heard.kinds for heard in opinions])
    # The spread is the scale of a Laplace distribution.
    pooled = leaning(everything, -np.log1p(-levels)) + 1e-6
    by_kind = np.array([leaning(everything[kinds == kind], pooled) for kind in range(KINDS)]) / pooled
    widths = np.array([leaning(found, pooled) for found in misses])[:, None] * by_kind
    return np.maximum.accumulate(widths, axis=2).astype(np.float32)

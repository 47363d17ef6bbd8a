"""Score a model's intervals, confidences and draws."""

import numpy as np
import polars as pl

from tabfill.columns.base import Values
from tabfill.evaluation.scores import Compared, Figures

MOST_CORRELATED = 200


def score_interval(column: Compared, low: pl.Series, high: pl.Series) -> Figures:
    given = low.is_not_null().to_numpy()
    if not given.any():
        return {}
    true, lows, highs = (cells.to_numpy()[given] for cells in (column.true, low, high))
    offsets, widths = true - lows, highs - lows
    if column.period is not None:
        # An interval runs clockwise, as from 340 to 20.
        offsets, widths = offsets % column.period, np.where(widths < 0, widths + column.period, widths)
    covered, weights = (offsets >= 0) & (offsets <= widths), column.weights[given]
    return {
        "coverage": float(np.average(covered, weights=weights)),
        "width": float(np.average(widths, weights=weights)),
    }


def score_confidence(column: Compared, confidence: pl.Series) -> Figures:
    given = confidence.is_not_null().to_numpy()
    if not given.any():
        return {}
    sure, right = confidence.to_numpy()[given], (column.true == column.filled).filter(given).to_numpy()
    tenths, shares = np.minimum(sure * 10, 9).astype(int), column.weights[given] / column.weights[given].sum()
    return {
        "confidence": float(shares @ sure),
        "calibration_gap": float(np.abs(np.bincount(tenths, shares * (right - sure))).sum()),
    }


def distribution_gap(true: pl.Series, drawn: pl.Series, weights: Values) -> Figures:
    """Kolmogorov and Smirnov's distance for numbers, and the total variation for categories."""
    drawn_weights = weights[drawn.is_not_null().to_numpy()]
    if not len(drawn_weights):
        return {}
    ranks = pl.concat([true, drawn.drop_nulls()]).rank("dense").to_numpy().astype(np.intp)
    gaps = np.bincount(ranks, np.concatenate([weights / weights.sum(), -drawn_weights / drawn_weights.sum()]))
    return {
        "distribution_gap": float(np.abs(np.cumsum(gaps)).max() if true.dtype.is_numeric() else np.abs(gaps).sum() / 2)
    }


def moment_gaps(true: Values, drawn: Values, weights: Values) -> Figures:
    """The worst change that drawing makes to a column's standard deviation, as a share, and to a correlation."""
    tables = true[:, :MOST_CORRELATED], drawn[:, :MOST_CORRELATED]
    cell_weights = np.where(np.isnan(tables[0] + tables[1]), 0, weights[:, None])
    shares = cell_weights / cell_weights.sum(axis=0).clip(1e-300)
    known = [np.nan_to_num(table) for table in tables]
    centred = [np.sqrt(cell_weights) * (table - (shares * table).sum(axis=0)) for table in known]
    norms = [np.linalg.norm(table, axis=0) for table in centred]
    # What is left of a constant column is rounding.
    varied = np.minimum(*norms) > 1e-12 * np.linalg.norm(known[0], axis=0)
    if not varied.any():
        return {}
    units = [table[:, varied] / norm[varied] for table, norm in zip(centred, norms, strict=True)]
    return {
        "spread_gap": float(np.abs(norms[1][varied] / norms[0][varied] - 1).max()),
        "correlation_gap": float(np.abs(units[0].T @ units[0] - units[1].T @ units[1]).max()),
    }

"""Score a model's intervals, confidences and draws."""

import numpy as np
import polars as pl

from tabfill.columns.base import Values
from tabfill.evaluation.scores import Figures

MOST_CORRELATED = 200


def score_interval(true: pl.Series, low: pl.Series, high: pl.Series) -> Figures:
    given = low.is_not_null()
    if not given.any():
        return {}
    covered = ((low <= true) & (true <= high)).filter(given)
    return {"coverage": float(covered.to_numpy().mean()), "width": float((high - low).drop_nulls().to_numpy().mean())}


def score_confidence(true: pl.Series, filled: pl.Series, confidence: pl.Series) -> Figures:
    sure, right = confidence.drop_nulls().to_numpy(), (true == filled).filter(confidence.is_not_null()).to_numpy()
    if not len(sure):
        return {}
    tenths = np.minimum(sure * 10, 9).astype(int)
    return {
        "confidence": float(sure.mean()),
        "calibration_gap": float(np.abs(np.bincount(tenths, right - sure)).sum() / len(sure)),
    }


def distribution_gap(true: pl.Series, drawn: pl.Series) -> Figures:
    """Kolmogorov and Smirnov's distance for numbers, and the total variation for categories."""
    drawn = drawn.drop_nulls()
    if drawn.is_empty() or true.is_empty():
        return {}
    ranks = pl.concat([true, drawn]).rank("dense").to_numpy().astype(np.intp)
    shares = [np.bincount(part, minlength=ranks.max() + 1) / len(part) for part in np.split(ranks, [len(true)])]
    gaps = shares[0] - shares[1]
    return {
        "distribution_gap": float(np.abs(np.cumsum(gaps)).max() if true.dtype.is_numeric() else np.abs(gaps).sum() / 2)
    }


def moment_gaps(true: Values, drawn: Values) -> Figures:
    """The worst change that drawing makes to a column's standard deviation, as a share, and to a correlation."""
    known = ~np.isnan(true + drawn)[:, :MOST_CORRELATED]
    centred = [
        np.where(known, table - np.where(known, table, 0).sum(axis=0) / known.sum(axis=0).clip(1), 0)
        for table in (true[:, :MOST_CORRELATED], drawn[:, :MOST_CORRELATED])
    ]
    norms = [np.linalg.norm(table, axis=0) for table in centred]
    varied = (norms[0] > 0) & (norms[1] > 0)
    if not varied.any():
        return {}
    units = [table[:, varied] / norm[varied] for table, norm in zip(centred, norms, strict=True)]
    return {
        "spread_gap": float(np.abs(norms[1][varied] / norms[0][varied] - 1).max()),
        "correlation_gap": float(np.abs(units[0].T @ units[0] - units[1].T @ units[1]).max()),
    }

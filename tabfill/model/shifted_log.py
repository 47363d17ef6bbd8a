"""The shifted-log transform, under which products and powers of skewed numbers become linear relations.

A curvature of c turns a z-score into log(1 + c·z) / c. The same lines run in NumPy to fit and in JAX to predict.
"""

from typing import Any

import numpy as np

from tabfill.model.layout import Mask, Matrix

STRAIGHT = np.float32(2**-40)  # Too slight to show in float32, and safe to divide by.
CURVATURES = np.array([STRAIGHT, *np.geomspace(0.06, 3, 18), *-np.geomspace(0.1, 2, 7)], np.float32)
REACH = (-0.95, 15.0)  # Beyond these values of c·z the curve goes on as a line, so that no number explodes.
SPIKE_SHARE = 0.3  # With so much on one value, any curvature can cheat the likelihood, so the column stays straight.
FEWEST_CELLS = 10
PARAMETER_COST = 2  # The log-likelihood that a curvature must gain to be worth fitting.


def forward(scores: Any, curvatures: Any) -> Any:
    inside = (scores * curvatures).clip(*REACH)
    return (scores.__array_namespace__().log1p(inside) + (scores * curvatures - inside) / (1 + inside)) / curvatures


def inverse(logs: Any, curvatures: Any) -> Any:
    inside = (logs * curvatures).clip(*np.log1p(REACH).tolist())
    grown = logs.__array_namespace__().expm1(inside)
    return (grown + (logs * curvatures - inside) * (1 + grown)) / curvatures


def likeliest(scores: Matrix, known: Mask, guesses: Matrix | None = None) -> Matrix:
    """The curvature under which each column is most like a Gaussian: alone, or about a line through some guesses."""
    counts = np.maximum(known.sum(axis=0), 1).astype(np.float32)
    scores = np.where(known, scores, np.float32(0))

    def centred(values: Matrix) -> Matrix:
        return np.asarray((values - values.sum(axis=0) / counts) * known)

    line = np.zeros_like(scores) if guesses is None else centred(guesses * known)
    line /= np.sqrt(np.square(line).sum(axis=0) + 1e-9)

    def cost(curvature: np.float32) -> Matrix:
        errors = centred(forward(scores, curvature))
        errors -= (errors * line).sum(axis=0) * line
        stretch = np.log1p((scores * curvature).clip(*REACH)).sum(axis=0)
        return np.asarray(np.log(np.square(errors).sum(axis=0) / counts + 1e-4) / 2 + stretch / counts)

    costs = np.array([cost(curvature) for curvature in CURVATURES])
    costs[0] -= PARAMETER_COST / counts
    may_curve = (counts >= FEWEST_CELLS) & (_commonest_counts(scores, known) <= SPIKE_SHARE * counts)
    return np.where(may_curve, CURVATURES[costs.argmin(axis=0)], STRAIGHT)


def _commonest_counts(scores: Matrix, known: Mask) -> Matrix:
    """How many cells share each column's commonest value."""
    ordered, ranks = np.sort(np.where(known, scores, np.nan), axis=0), np.arange(len(scores))[:, None]
    run_starts = np.maximum.accumulate(ranks * (np.diff(ordered, axis=0, prepend=np.nan) != 0))
    return np.asarray((ranks - run_starts).max(axis=0, initial=0) + 1)

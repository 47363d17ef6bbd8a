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
    chosen = np.full(scores.shape[1], STRAIGHT)
    for column, rows in enumerate(known.T):
        seen = scores[rows, column]
        if len(seen) < FEWEST_CELLS or np.unique(seen, return_counts=True)[1].max() > SPIKE_SHARE * len(seen):
            continue
        errors = forward(seen, CURVATURES[:, None])
        errors -= errors.mean(axis=1, keepdims=True)
        if guesses is not None:
            guess = guesses[rows, column] - guesses[rows, column].mean()
            errors -= np.outer(errors @ guess / (guess @ guess + 1e-9), guess)
        costs = np.log(np.square(errors).mean(axis=1) + 1e-4) / 2
        costs += np.log1p((seen * CURVATURES[:, None]).clip(*REACH)).mean(axis=1)
        costs[0] -= PARAMETER_COST / len(seen)
        chosen[column] = CURVATURES[costs.argmin()]
    return chosen

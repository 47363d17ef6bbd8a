"""Bend each skewed number towards its logarithm, so that products and powers become linear relations.

A bend of s turns a z-score into log(1 + s·z) / s. The same lines run in NumPy for fitting and in JAX for predicting.
"""

from typing import Any

import numpy as np

from tabfill.methods.layout import Mask, Matrix

# The first is too slight to show in float32.
BENDS = np.array([2**-40, *np.geomspace(0.06, 3, 18), *-np.geomspace(0.1, 2, 7)], np.float32)
REACH = (-0.95, 15.0)
"""Beyond these values of s·z the curve goes on as a line, so that any number can be bent and none explodes."""
SPIKE_SHARE = 0.3
"""A column with so much on one value has a likelihood that any bend can cheat, and stays straight."""
FEWEST_CELLS = 10


def bend(scores: Any, bends: Any) -> Any:
    inside = (scores * bends).clip(*REACH)
    return (scores.__array_namespace__().log1p(inside) + (scores * bends - inside) / (1 + inside)) / bends


def unbend(bent: Any, bends: Any) -> Any:
    inside = (bent * bends).clip(*np.log1p(REACH).tolist())
    grown = bent.__array_namespace__().expm1(inside)
    return (grown + (bent * bends - inside) * (1 + grown)) / bends


def likeliest(scores: Matrix, known: Mask, guesses: Matrix | None = None) -> Matrix:
    """The bend under which each column is most like a Gaussian: alone, or about a line through some guesses."""
    chosen = np.full(scores.shape[1], BENDS[0])
    for column, rows in enumerate(known.T):
        seen = scores[rows, column]
        if len(seen) < FEWEST_CELLS or np.unique(seen, return_counts=True)[1].max() > SPIKE_SHARE * len(seen):
            continue
        errors = bend(seen, BENDS[:, None])
        errors -= errors.mean(axis=1, keepdims=True)
        if guesses is not None:
            guess = guesses[rows, column] - guesses[rows, column].mean()
            errors -= np.outer(errors @ guess / (guess @ guess + 1e-9), guess)
        costs = np.log(np.square(errors).mean(axis=1) + 1e-4) / 2
        costs += np.log1p((seen * BENDS[:, None]).clip(*REACH)).mean(axis=1)
        # A bend must be worth its parameter.
        costs[0] -= 2 / len(seen)
        chosen[column] = BENDS[costs.argmin()]
    return chosen

"""From the estimates of a method's experts to one prediction, and to the best guess of a cell."""

from typing import NamedTuple

import numpy as np

from tabfill.model.layout import Indices, Layout, Marginals, Matrix
from tabfill.model.methods.base import Estimates

IMPLAUSIBLE = 0.1  # A value is never the fill if it is less likely than this share of the likeliest.


class Weights(NamedTuple):
    """One row an expert, one column a column."""

    numbers: Matrix
    categories: Matrix


class Prediction(NamedTuple):
    """The experts' joint prediction for every cell."""

    means: Matrix
    knots: Matrix
    classes: Matrix


def combine(estimates: Estimates, weights: Weights, layout: Layout) -> Prediction:
    means = (estimates.means * weights.numbers[:, None]).sum(axis=0)
    classes = (estimates.classes * weights.categories[:, None, layout.owners]).sum(axis=0)
    return Prediction(means, estimates.knots, classes)


def best_guess(prediction: Prediction, rows: Indices, column: int, marginals: Marginals, layout: Layout) -> Matrix:
    if column >= layout.numbers:
        return np.asarray(prediction.classes[rows, layout.span(column)].argmax(axis=1), np.float32)
    means, knots = prediction.means[rows, column], marginals.knots[column]
    if marginals.discrete[column]:
        return _nearest_plausible(means, prediction.knots[:, column], rows, knots)
    return means


def _nearest_plausible(means: Matrix, all_chances: Matrix, rows: Indices, knots: Matrix) -> Matrix:
    picks = np.searchsorted((knots[1:] + knots[:-1]) / 2, means)
    # The nearest value is nearly always plausible, and this test of it needs no other value's chance.
    doubtful = np.flatnonzero(all_chances[rows, picks] < IMPLAUSIBLE)
    chances = all_chances[rows[doubtful]]
    plausible = chances >= IMPLAUSIBLE * chances.max(axis=1, keepdims=True)
    picks[doubtful] = np.where(plausible, np.abs(means[doubtful, None] - knots), np.inf).argmin(axis=1)
    return np.asarray(knots[picks])

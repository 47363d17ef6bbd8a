"""How far a model's guesses lie from the held-out cells that chose nothing about it."""

from typing import NamedTuple

import numpy as np

from tabfill.model.fills import Refiners
from tabfill.model.layout import Indices, Layout, Marginals, Mask, Matrix
from tabfill.model.prediction.ensemble import Ensemble
from tabfill.model.prediction.experts import Prediction, best_guess
from tabfill.model.training.validation import ValidationSet

FEWEST_SCORED_CELLS = 5  # An error from fewer would mislead more than none.
FEWEST_PATTERN_CELLS = 50  # With so many, the score comes from the table's own patterns of holes alone.


class HeldOut(NamedTuple):
    """Held-out rows, and the fills of the cells that were hidden in them. The other guesses are NaN."""

    truth: Matrix
    guesses: Matrix
    scored: Mask
    """The hidden cells that are most like the table's own holes."""
    simple: dict[str, Matrix]
    """What simple rules make of the other rows of a series, by name."""
    informed: Mask | None = None
    """The cells that other rows helped to fill."""


def _scored_rows(validation: ValidationSet, column: int) -> Indices:
    """None at all, if there are too few."""
    scored = validation.hidden[:, column] & ~validation.for_tuning
    if (scored & validation.own_pattern).sum() >= FEWEST_PATTERN_CELLS:
        scored &= validation.own_pattern
    distinct = min(scored.sum(), (~validation.for_tuning).sum() / max(validation.repeats, 1))
    return np.flatnonzero(scored & (distinct >= FEWEST_SCORED_CELLS))


def held_out_error(
    prediction: Prediction, validation: ValidationSet, column: int, marginals: Marginals, layout: Layout
) -> tuple[float, float] | None:
    if not len(rows := _scored_rows(validation, column)):
        return None
    true, guess = validation.truth[rows, column], best_guess(prediction, rows, column, marginals, layout)
    if column < layout.numbers:
        return float(np.sqrt(np.square(guess - true).mean())), float(np.sqrt(np.square(true).mean()))
    return float((guess != true).mean()), float((true != marginals.class_shares[layout.span(column)].argmax()).mean())


def held_out_fills(
    ensemble: Ensemble, prediction: Prediction, validation: ValidationSet, refiners: Refiners
) -> HeldOut:
    marginals, layout, rows = ensemble.marginals, ensemble.layout, np.flatnonzero(~validation.for_tuning)
    guesses = np.full_like(validation.truth, np.nan)
    scored = np.zeros_like(validation.hidden)
    for column in np.flatnonzero(validation.hidden[rows].any(axis=0)).tolist():
        holes = rows[validation.hidden[rows, column]]
        guess = best_guess(prediction, holes, column, marginals, layout)
        if column in refiners:
            guess = refiners[column](ensemble.belief(guess, prediction, holes, column))
        guesses[holes, column], scored[_scored_rows(validation, column), column] = guess, True
    return HeldOut(validation.truth[rows], guesses[rows], scored[rows], {})

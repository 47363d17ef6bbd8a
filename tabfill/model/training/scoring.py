"""How far a model's guesses lie from the held-out cells that chose nothing about it."""

import numpy as np

from tabfill.model.layout import Layout, Marginals
from tabfill.model.prediction.experts import Prediction, best_guess
from tabfill.model.training.validation import ValidationSet

FEWEST_SCORED_CELLS = 5  # An error from fewer would mislead more than none.
FEWEST_PATTERN_CELLS = 50  # With so many, the score comes from the table's own patterns of holes alone.


def held_out_error(
    prediction: Prediction, validation: ValidationSet, column: int, marginals: Marginals, layout: Layout
) -> tuple[float, float] | None:
    scored = validation.hidden[:, column] & ~validation.for_tuning
    if (scored & validation.own_pattern).sum() >= FEWEST_PATTERN_CELLS:
        scored &= validation.own_pattern
    rows = np.flatnonzero(scored)
    if min(len(rows), (~validation.for_tuning).sum() / max(validation.repeats, 1)) < FEWEST_SCORED_CELLS:
        return None
    true, guess = validation.truth[rows, column], best_guess(prediction, rows, column, marginals, layout)
    if column < layout.numbers:
        return float(np.sqrt(np.square(guess - true).mean())), float(np.sqrt(np.square(true).mean()))
    return float((guess != true).mean()), float((true != marginals.class_shares[layout.span(column)].argmax()).mean())

"""Fit a model: train its members, then weigh, calibrate and score them on their held-out rows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tabfill.methods import find_method
from tabfill.methods.base import Job, join_estimates
from tabfill.methods.calibration import calibrate
from tabfill.methods.layout import Layout, Marginals, Matrix, measure_marginals
from tabfill.methods.model import Model, best_guess
from tabfill.methods.runtime import Runtime
from tabfill.methods.stacking import Forecast, blend, fit_weights
from tabfill.methods.training import Progress, Trial, train

FEWEST_SCORED_CELLS = 5
FEWEST_PATTERN_CELLS = 50


class Fitted(NamedTuple):
    model: Model
    errors: list[tuple[float, float] | None]
    """For each column, the held-out error of the model and of the mean or mode: RMSE, or the share wrong."""
    curves: list[list[tuple[int, float, float]]]


def fit_model(
    name: str,
    effort: str,
    settings: Mapping[str, object],
    matrix: Matrix,
    layout: Layout,
    seed: int,
    runtime: Runtime,
    progress: Progress,
) -> Fitted:
    device = runtime.choose_device(matrix.size)
    method = find_method(name).configure(Job(layout, len(matrix), float(np.isnan(matrix).mean()), effort), settings)
    marginals = measure_marginals(matrix, layout)
    members = train(method, matrix, marginals, seed, device, runtime.workers, progress)

    truth, hidden, for_tuning, own_pattern = (
        np.concatenate([member.trial[part] for member in members]) for part in range(4)
    )
    trial = Trial(truth, hidden & layout.targets, for_tuning, own_pattern, members[0].trial.repeats)
    estimates = join_estimates(member.estimates for member in members)

    weights = fit_weights(estimates, truth, trial.hidden, trial.repeats, layout)
    forecast = blend(estimates, weights, layout)
    calibration = calibrate(forecast, truth, trial.hidden, trial.repeats, len(members), marginals, layout)
    # The scores come from rows that chose neither the checkpoint nor these weights.
    tuned = fit_weights(estimates, truth, trial.hidden & for_tuning[:, None], 2 * trial.repeats, layout)
    forecast = blend(estimates, tuned, layout)
    errors = [_held_out_error(forecast, trial, column, marginals, layout) for column in range(layout.columns)]
    model = Model(method, [member.variables for member in members], marginals, weights, calibration)
    return Fitted(model, errors, [member.curve for member in members])


def _held_out_error(
    forecast: Forecast, trial: Trial, column: int, marginals: Marginals, layout: Layout
) -> tuple[float, float] | None:
    scored = trial.hidden[:, column] & ~trial.for_tuning
    if (scored & trial.own_pattern).sum() >= FEWEST_PATTERN_CELLS:
        scored &= trial.own_pattern
    rows = np.flatnonzero(scored)
    if min(len(rows), (~trial.for_tuning).sum() / max(trial.repeats, 1)) < FEWEST_SCORED_CELLS:
        return None
    true, guess = trial.truth[rows, column], best_guess(forecast, rows, column, marginals, layout)
    if column < layout.numbers:
        return float(np.sqrt(np.square(guess - true).mean())), float(np.sqrt(np.square(true).mean()))
    return float((guess != true).mean()), float((true != marginals.class_shares[layout.span(column)].argmax()).mean())

"""Fit a model: train its members, then weigh, calibrate and score them on their held-out rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tabfill.model.layout import Layout, Matrix, measure_marginals
from tabfill.model.methods.base import Problem, join_estimates
from tabfill.model.methods.registry import find_method
from tabfill.model.prediction.ensemble import Ensemble
from tabfill.model.prediction.experts import Prediction, combine
from tabfill.model.runtime.devices import Runtime
from tabfill.model.training.calibration import calibrate
from tabfill.model.training.loop import Curve, Progress, train
from tabfill.model.training.scoring import held_out_error
from tabfill.model.training.stacking import fit_weights
from tabfill.model.training.surfaces import find_surfaces
from tabfill.model.training.validation import ValidationSet


class Trained(NamedTuple):
    ensemble: Ensemble
    errors: list[tuple[float, float] | None]
    """For each column, the held-out error of the model and of the mean or mode: RMSE, or the share wrong."""
    curves: list[Curve]
    validation: ValidationSet
    prediction: Prediction
    """Of the validation set, with weights that only its tuning rows chose."""


def fit_ensemble(
    name: str,
    effort: str,
    settings: Mapping[str, object],
    matrix: Matrix,
    layout: Layout,
    seed: int,
    runtime: Runtime,
    progress: Progress,
    row_weights: Matrix | None = None,
) -> Trained:
    device = runtime.choose_device(matrix.size)
    problem = Problem(layout, len(matrix), float(np.isnan(matrix).mean()), effort)
    method, marginals = find_method(name).configure(problem, settings), measure_marginals(matrix, layout)
    members = train(method, matrix, row_weights, marginals, seed, device, runtime.workers, progress)

    variables, sets, parts, curves = zip(*members, strict=True)
    truth, hidden, for_tuning, own_pattern = map(np.concatenate, list(zip(*sets, strict=True))[:4])
    validation = ValidationSet(truth, hidden & layout.targets, for_tuning, own_pattern, sets[0].repeats)
    estimates = join_estimates(parts)

    weights = fit_weights(estimates, truth, validation.hidden, validation.repeats, layout)
    calibration = calibrate(combine(estimates, weights, layout), validation, len(members), marginals, layout)
    # The scores come from rows that chose neither the checkpoint nor these weights.
    tuned = fit_weights(estimates, truth, validation.hidden & for_tuning[:, None], 2 * validation.repeats, layout)
    prediction = combine(estimates, tuned, layout)
    errors = [held_out_error(prediction, validation, column, marginals, layout) for column in range(layout.columns)]
    ensemble = Ensemble(method, variables, marginals, weights, calibration)
    ensemble = replace(ensemble, surfaces=find_surfaces(matrix, ensemble, validation, prediction))
    return Trained(ensemble, errors, list(curves), validation, prediction)

"""Learn from held-out cells how wide intervals and draws must be, and how sure a category is."""

import numpy as np

from tabfill.model.layout import Layout, Marginals, Matrix
from tabfill.model.prediction.distributions import (
    COVERAGES,
    Bins,
    Calibration,
    Distribution,
    ensemble_gain,
    log_origin,
    temper,
)
from tabfill.model.prediction.experts import Prediction
from tabfill.model.training.validation import ValidationSet

POWERS = np.geomspace(0.4, 2.5, 15)  # Inverse temperatures, even about 1.
POWER_PRIOR = 8  # Pulls a power towards 1 with the weight of about so many cells.
LEAST_CHANCE = 1e-3  # Keeps one confident miss from choosing the power.
PRIOR_CELLS = 100  # So many cells of a column's own count as much as the other columns' evidence.
MOST_CELLS, MOST_TABLE_CELLS = 800, 50_000  # Of a column and in all: more take time and add little.
MOST_STRETCH, LEAST_STRETCH_SHARE = 2.0, 0.85  # The floor lies below the mean stretch, to leave the blur its part.
MOST_LEVELLED = 400  # Of more number columns, only some are tested for their levels, and the others follow them.
BISECTIONS = 9  # Finds a level to within 0.002.


def _fit_spread(distribution: Distribution, typical_error: float) -> Matrix:
    deviations = distribution.deviations
    ratio = min(MOST_STRETCH, typical_error / float(deviations.mean()))
    blurs = np.quantile(deviations, np.linspace(0, 1, 11))
    least = ratio * LEAST_STRETCH_SHARE if ratio < 1 else ratio
    options = np.array([(least, blur) for blur in (*(blurs[1] * np.linspace(0, 1, 10)), *blurs[2:])], np.float32)
    errors = (deviations * distribution.stretches(options.T[:, :, None])).mean(axis=1)
    return np.asarray(options[np.abs(errors - typical_error).argmin()])


def calibrate(
    prediction: Prediction, validation: ValidationSet, members: int, marginals: Marginals, layout: Layout
) -> Calibration:
    truth, hidden = validation.truth, validation.hidden
    spreads, powers = np.ones((layout.numbers, 2), np.float32), np.ones(len(layout.sizes), np.float32)
    levels = np.tile(COVERAGES.astype(np.float32), (layout.numbers, 1))
    trust = np.zeros((layout.numbers, 1))
    origins = np.array([log_origin(grid) for grid in marginals.grid], np.float32)
    origins[marginals.discrete] = 0
    gain = ensemble_gain(members)
    needed = []
    for column in np.flatnonzero(hidden.any(axis=0)).tolist():
        rows = np.flatnonzero(hidden[:, column])
        rows = rows[:: 1 + len(rows) // min(MOST_CELLS, MOST_TABLE_CELLS // layout.columns)]
        true, evidence = truth[rows, column], min(len(rows), len(truth) / validation.repeats)
        if column >= layout.numbers:
            powers[column - layout.numbers] = _best_power(prediction.classes[rows, layout.span(column)], true, evidence)
            continue
        bins = Bins(marginals, column, origins[column])
        distribution = bins.distribution(prediction.means[rows, column], prediction.knots[rows, column])
        # On a logarithmic scale the spread moves the centre, and so the errors that it is fitted to.
        for _ in range(2 if origins[column] else 1):
            errors = bins.scaled(true) - distribution.locations(distribution.stretches(spreads[column]))
            spreads[column] = _fit_spread(distribution, float(np.abs(errors).mean()))
        if column % (1 + layout.numbers // MOST_LEVELLED):
            continue
        needed.append(_levels_needed(distribution, true, gain * distribution.stretches(spreads[column])))
        levels[column], trust[column] = np.quantile(needed[-1], COVERAGES), evidence / (evidence + PRIOR_CELLS)
    if needed:
        levels = (trust * levels + (1 - trust) * np.quantile(np.concatenate(needed), COVERAGES)).astype(np.float32)
    return Calibration(spreads, levels, powers, origins)


def _levels_needed(distribution: Distribution, true: Matrix, stretch: Matrix) -> Matrix:
    """The narrowest central interval that holds each true value, by bisection."""
    level = np.ones(len(true), np.float32)
    for stride in 0.5 ** np.arange(1, 1 + BISECTIONS, dtype=np.float32):
        low, high = distribution.central_interval(level - stride, stretch)
        level[(low <= true) & (true <= high)] -= stride
    return level


def _best_power(chances: Matrix, true: Matrix, evidence: float) -> float:
    hits = (np.arange(len(true)), true.astype(np.intp))
    log_loss = np.array([-np.log(temper(chances, power)[hits] + LEAST_CHANCE).mean() for power in POWERS])
    return float(POWERS[(evidence * log_loss + POWER_PRIOR * np.log(POWERS) ** 2).argmin()])

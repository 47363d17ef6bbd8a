"""Learn from held-out cells how wide intervals and draws must be, and how sure a category is."""

from typing import NamedTuple

import numpy as np

from tabfill.methods.layout import Layout, Marginals, Mask, Matrix
from tabfill.methods.predictive import Bins, Distribution, log_origin, sharpen
from tabfill.methods.stacking import Forecast

COVERAGES = np.concatenate([np.linspace(0, 0.9, 19), np.linspace(0.91, 1, 10)])
POWERS = np.geomspace(0.4, 2.5, 15)
PRIOR_CELLS = 100
MOST_CELLS = 800
ENSEMBLE_GAIN = 0.15


class Calibration(NamedTuple):
    spreads: Matrix
    """For each number column, the two arguments of `stretches`."""
    levels: Matrix
    """For each number column, the central share of its distribution that covers each of COVERAGES."""
    powers: Matrix
    """For each category column, the power that its probabilities are raised to."""
    origins: Matrix
    """For each number column, its `log_origin`."""

    def level(self, column: int, coverage: float) -> float:
        return float(np.interp(coverage, COVERAGES, self.levels[column]))


def stretches(deviations: Matrix, spread: Matrix) -> Matrix:
    """Knots blur every distribution alike, so taking the blur out narrows a sharp one much and a wide one little."""
    least, blur = spread
    return np.maximum(least, np.sqrt(np.maximum(0, 1 - np.square(blur / deviations))))


def _fit_spread(deviations: Matrix, typical_error: float) -> Matrix:
    ratio = min(2.0, typical_error / float(deviations.mean()))
    blurs = np.quantile(deviations, np.linspace(0, 1, 11))
    options = np.array(
        [(ratio * (0.85 if ratio < 1 else 1), blur) for blur in (*(blurs[1] * np.linspace(0, 1, 10)), *blurs[2:])],
        np.float32,
    )
    return min(options, key=lambda spread: abs((deviations * stretches(deviations, spread)).mean() - typical_error))


def central_interval(distribution: Distribution, level: Matrix | float, stretch: Matrix) -> tuple[Matrix, Matrix]:
    tail = np.clip((1 - level) / 2, 1e-6, 0.5)
    return distribution.quantile(tail, stretch), distribution.quantile(1 - tail, stretch)


def calibrate(
    forecast: Forecast, truth: Matrix, hidden: Mask, repeats: float, members: int, marginals: Marginals, layout: Layout
) -> Calibration:
    spreads, powers = np.ones((layout.numbers, 2), np.float32), np.ones(len(layout.sizes), np.float32)
    levels = np.tile(COVERAGES.astype(np.float32), (layout.numbers, 1))
    trust = np.zeros((layout.numbers, 1))
    origins = np.array([log_origin(grid) for grid in marginals.grid], np.float32) * ~marginals.discrete
    # Held-out rows test one member at a time, and intervals lie about the average of all, which errs less.
    gain = 1 + ENSEMBLE_GAIN * (1 - 1 / members)
    needed = []
    for column in np.flatnonzero(hidden.any(axis=0) & layout.targets).tolist():
        rows = np.flatnonzero(hidden[:, column])
        rows = rows[:: 1 + len(rows) // min(MOST_CELLS, 50_000 // layout.columns)]
        true, evidence = truth[rows, column], min(len(rows), len(truth) / repeats)
        if column >= layout.numbers:
            powers[column - layout.numbers] = _best_power(forecast.classes[rows, layout.span(column)], true, evidence)
            continue
        bins = Bins(marginals, column, origins[column])
        distribution = bins.distribution(forecast.means[rows, column], forecast.knots[rows, column])
        deviations = distribution.deviations()
        # On a logarithmic scale the spread moves the centre, and so the errors that it is fitted to.
        for _ in range(2 if origins[column] else 1):
            errors = bins.scaled(true) - distribution.locations(stretches(deviations, spreads[column]))
            spreads[column] = _fit_spread(deviations, float(np.abs(errors).mean()))
        needed.append(_levels_needed(distribution, true, gain * stretches(deviations, spreads[column])))
        levels[column], trust[column] = np.quantile(needed[-1], COVERAGES), evidence / (evidence + PRIOR_CELLS)
    if needed:
        levels = (trust * levels + (1 - trust) * np.quantile(np.concatenate(needed), COVERAGES)).astype(np.float32)
    return Calibration(spreads, levels, powers, origins)


def _levels_needed(distribution: Distribution, true: Matrix, stretch: Matrix) -> Matrix:
    """The narrowest central interval that holds each true value, by bisection."""
    level = np.ones(len(true), np.float32)
    for stride in 0.5 ** np.arange(1, 10, dtype=np.float32):
        low, high = central_interval(distribution, level - stride, stretch)
        level -= stride * ((low <= true) & (true <= high))
    return level


def _best_power(chances: Matrix, true: Matrix, evidence: float) -> float:
    hits = (np.arange(len(true)), true.astype(np.intp))
    surprise = np.array([-np.log(sharpen(chances, power)[hits] + 1e-3).mean() for power in POWERS])
    return float(POWERS[(evidence * surprise + 8 * np.log(POWERS) ** 2).argmin()])

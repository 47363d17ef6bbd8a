"""Put times on a grid of steps, and find the cycles that a series has room for."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from tabfill.columns.base import Values
from tabfill.columns.dates import CYCLES, YEAR
from tabfill.context.keys import Places

MONTH = YEAR / 12
TOLERANCE = 0.2
"""Of a step: loggers drift, clocks change, and months differ in length."""
REGULAR_SHARE = 0.85
PERIODS = (4, 2100)
FEWEST_CYCLES = 3
LEAST_PROMINENCE = 0.1
MULTIPLES = 8
"""A period that is one step out shows at its multiples."""


class TimeGrid(Struct, frozen=True):
    step: Annotated[float, Meta(gt=0)] = 1.0
    origin: float = 0.0
    regular: bool = False

    def steps(self, times: Values) -> Values:
        steps = (times - self.origin) / self.step
        return np.where(np.abs(steps - steps.round()) < 2 * TOLERANCE, steps.round(), steps) if self.regular else steps


def find_grid(places: Places, in_seconds: bool) -> TimeGrid:
    """The rows must be in order."""
    gaps = np.diff(places.times)[np.diff(places.groups) == 0]
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return TimeGrid()
    shortest = np.quantile(gaps, 0.25, method="lower")
    step = float(np.median(gaps[gaps <= shortest * (1 + 2 * TOLERANCE)]))
    if in_seconds and step > (1 - TOLERANCE) * MONTH and abs(step / MONTH - round(step / MONTH)) < TOLERANCE:
        step = round(step / MONTH) * MONTH
    origin = float(np.angle(np.exp(2j * np.pi * (places.times % step) / step).mean()) / (2 * np.pi) * step)
    steps = (places.times - origin) / step
    if np.mean(np.abs(steps - steps.round()) < TOLERANCE) >= REGULAR_SHARE and np.median(gaps) < 4 * step:
        return TimeGrid(step, round(origin / step, 3) * step, True)
    return TimeGrid(float(np.median(gaps)))


def calendar_periods(grid: TimeGrid, span: float) -> tuple[int, ...]:
    """The day, the week and the year in steps, where a group's usual span holds several."""
    lengths = sorted(round(seconds / grid.step) for seconds in CYCLES.values())
    return tuple(length for length in lengths if PERIODS[0] <= length <= min(PERIODS[1], span / FEWEST_CYCLES))


def strongest_period(steps: Values, scores: Values) -> tuple[int, ...]:
    """For one group's rows without a calendar: the lag at which they are most unlike half a lag either way."""
    places = (steps - steps[-1]).round().astype(np.intp)
    recent = places > -20 * PERIODS[1]
    places, scores = places[recent] - places[recent][0], scores[recent]
    lags = np.arange(PERIODS[0], min(PERIODS[1], places[-1] // (2 * FEWEST_CYCLES)) + 1)
    if not len(lags) or not scores.size:
        return ()
    series = np.full((places[-1] + 1, scores.shape[1]), np.nan)
    series[places] = scores
    known, zeroed = (~np.isnan(series)).astype(float), np.nan_to_num(series)

    def lagged_sums(early: Values, late: Values) -> Values:
        spectra = [np.fft.rfft(part, 2 * len(series), axis=0) for part in (early, late)]
        return np.fft.irfft((spectra[0].conj() * spectra[1]).sum(axis=1))

    squares = lagged_sums(zeroed**2, known) + lagged_sums(known, zeroed**2) - 2 * lagged_sums(zeroed, zeroed)
    variogram = squares / np.maximum(lagged_sums(known, known), 1) + 1e-9
    prominence = 1 - variogram[lags] / np.minimum(variogram[lags // 2], variogram[lags + lags // 2])
    if prominence.max() < LEAST_PROMINENCE:
        return ()
    # Multiples of the period stand out nearly as much, and the first trough is the one.
    first = lags[np.argmax(prominence > 0.7 * prominence.max())]
    near = np.arange(first, first + first // 3 + 1)
    multiples = np.arange(1, 1 + min(MULTIPLES, len(series) // (2 * near[-1])))
    return (int(near[variogram[np.outer(near, multiples)].sum(axis=1).argmin()]),)

"""The calibrated distribution of one column's holes, which its intervals and draws come from."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tabfill.model.layout import GRID_LEVELS, Marginals, Matrix, nearness

COVERAGES = np.concatenate([np.linspace(0, 0.9, 19), np.linspace(0.91, 1, 10)])  # Finer where most are asked for.
SPIKE_SHARE = 0.05  # A value with so much of its column is drawn exactly, and never moved.
SKEWED = 2.5  # A column is skewed if one tail reaches this many times as far from the median as the other.
PEAKED = 5  # The central 95% spans so many interquartile ranges. A Gaussian's spans 2.9.
CLOSEST_ORIGIN = 1e-5  # Any closer, and float32 could not tell the origin from the least value.
LOGIT_PER_DEVIATION = 1.7  # The logistic curve of this slope is closest to the Gaussian's distribution function.
TILT_LIMIT = 3  # In deviations, so that one extreme cell cannot pin its row's draws to a tail.
ROWS_PER_TERM, FEWEST_ROWS = 10, 5  # With fewer, the sampling error would be overstated: the model shrinks its terms.
ENSEMBLE_GAIN = 0.15  # Validation tests one member at a time, and the average of many errs about so much less.
NEWTON_STEPS, MOST_LOG_FACTOR = 4, 2  # Short steps keep a distant mean from piling every chance on the last knot.


class Calibration(NamedTuple):
    spreads: Matrix  # For each number column, the least stretch and the blur.
    levels: Matrix  # For each number column, the central share of its distribution that covers each of COVERAGES.
    powers: Matrix  # For each category column, the power that its probabilities are raised to.
    origins: Matrix  # For each number column, its `log_origin`.

    def level(self, column: int, coverage: float) -> float:
        return float(np.interp(coverage, COVERAGES, self.levels[column]))


def temper(chances: Matrix, power: float) -> Matrix:
    """Temperature scaling, by an inverse temperature."""
    raised = np.maximum(chances, 1e-9) ** np.float32(power)
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))


def ensemble_gain(members: int) -> float:
    return 1 + ENSEMBLE_GAIN * (1 - 1 / members)


def with_means(chances: Matrix, knots: Matrix, means: Matrix) -> Matrix:
    """Exponential tilting: the least change to the knots' chances that gives them these means."""
    for _ in range(NEWTON_STEPS):
        centres = (chances * knots).sum(axis=1, keepdims=True)
        deviations = np.sqrt((chances * np.square(knots - centres)).sum(axis=1, keepdims=True) + 1e-6)
        slopes = np.clip((means[:, None] - centres) / deviations, -1, 1) / deviations
        chances = chances * np.exp(np.clip(slopes * (knots - centres), -MOST_LOG_FACTOR, MOST_LOG_FACTOR))
        chances /= chances.sum(axis=1, keepdims=True)
    return chances


def pick(chances: Matrix, levels: Any) -> tuple[Any, Any]:
    """The bin that each level falls in, and how far into it."""
    cumulative = np.cumsum(chances, axis=1)
    goals = levels * cumulative[:, -1]
    rows, bins = np.arange(len(chances)), (cumulative < goals[:, None]).sum(axis=1).clip(max=chances.shape[1] - 1)
    return bins, (1 - (cumulative[rows, bins] - goals) / np.maximum(chances[rows, bins], 1e-30)).clip(0, 1)


def tilt(uniforms: Matrix, scores: Matrix, observed: float, rng: np.random.Generator) -> Matrix:
    """Shift a column's draws by the sampling error that a model fitted on so many rows might have.

    A regression on n rows knows each of its terms to 1/√n of a residual's deviation. The shift is such an
    error in a constant, in each number and in a product, with the same coefficients for every row of one draw.
    """
    count, clipped = scores.shape[1], np.nan_to_num(scores).clip(-TILT_LIMIT, TILT_LIMIT)
    linear, left, right = np.einsum("tn,hn->th", rng.standard_normal((3, count), np.float32), clipped)
    terms = rng.standard_normal() + linear + left * right / np.sqrt(max(1, count))
    shift = terms / np.sqrt(max(observed, ROWS_PER_TERM * count, FEWEST_ROWS))
    odds = np.exp(LOGIT_PER_DEVIATION * shift.clip(-TILT_LIMIT, TILT_LIMIT))
    return (uniforms * odds / (uniforms * odds + 1 - uniforms)).astype(np.float32)


def log_origin(grid: Matrix) -> float:
    """The point just outside a skewed column from which its logarithm is about symmetrical, or 0 if it needs none."""
    low, middle, high = np.interp((0.05, 0.5, 0.95), GRID_LEVELS, grid).tolist()
    if middle - low > SKEWED * (high - middle):
        return -log_origin(-grid[::-1])
    near, far = middle - low, high - middle
    if far <= SKEWED * near or near < CLOSEST_ORIGIN:
        return 0.0
    return min(middle - near * far / (far - near), float(grid[0]) - max((low - float(grid[0])) / 4, CLOSEST_ORIGIN))


class Distribution(NamedTuple):
    """For some holes of a number column, the chance of each of its bins. The rest is on the bins' own scale."""

    bins: Bins
    chances: Matrix
    centres: Matrix
    deviations: Matrix  # The expected distance from the centre.
    means: Matrix
    lifts: Matrix  # How far a logarithmic scale puts the mean above the centre.

    def locations(self, stretches: Matrix) -> Matrix:
        """Where the centres must move to, for the means to be the blended ones."""
        return np.asarray(self.means - np.square(stretches) * self.lifts)

    def quantile(self, levels: Any, stretches: Matrix) -> Matrix:
        """Values move from the network's centre to the blended one, and are stretched about it."""
        bins, (chosen, depth) = self.bins, pick(self.chances, levels)
        values = bins.lows[chosen] + depth * (bins.highs[chosen] - bins.lows[chosen])
        moved = np.clip(self.locations(stretches) + stretches * (values - self.centres), bins.lows[0], bins.highs[-1])
        return np.where(bins.fixed[chosen], bins.middles[chosen], bins.unscaled(moved)).astype(np.float32)

    def central_interval(self, level: Matrix | float, stretches: Matrix) -> tuple[Matrix, Matrix]:
        tail = np.clip((1 - level) / 2, 1e-6, 0.5)
        return self.quantile(tail, stretches), self.quantile(1 - tail, stretches)

    def stretches(self, spread: Matrix) -> Matrix:
        """Knots blur every distribution alike, so taking the blur out narrows a sharp one most."""
        least, blur = spread
        return np.maximum(least, np.sqrt(np.maximum(0, 1 - np.square(blur / self.deviations))))


class Bins:
    """Spreads each knot's probability over the column's own values near it, which keeps spikes and tails.

    Given an origin, it works on the logarithm of the distance from it, so that small values get narrow intervals.
    """

    def __init__(self, marginals: Marginals, column: int, origin: float) -> None:
        knots, grid = np.unique(marginals.knots[column]), marginals.grid[column]
        self._origin, self._range = np.float32(origin), (grid[0], grid[-1])
        if marginals.discrete[column]:
            lows = highs = knots
            self.fixed, self.shares = np.ones(len(knots), bool), np.eye(len(knots), dtype=np.float32)
        else:
            lows, highs, widths = grid[:-1], grid[1:], np.diff(GRID_LEVELS)
            flat = lows == highs
            self.fixed = flat & ((lows[:, None] == lows) @ np.where(flat, widths, 0) >= SPIKE_SHARE)
            masses = nearness((lows + highs) / 2, knots).T * widths + 1e-12
            self.shares = (masses / masses.sum(axis=1, keepdims=True)).astype(np.float32)
        self.lows, self.highs, self.middles = self.scaled(lows), self.scaled(highs), (lows + highs) / 2

    @cached_property
    def is_crowded(self) -> bool:
        """Whether it has a spike, or a narrow peak between long tails."""
        if self.fixed.any():
            return True
        edges = np.append(self.lows, self.highs[-1])
        least, low, high, most = np.interp((0.025, 0.25, 0.75, 0.975), GRID_LEVELS, edges)
        return bool(most - least > PEAKED * (high - low))

    def scaled(self, scores: Matrix) -> Matrix:
        if not self._origin:
            return scores
        return np.asarray(-np.sign(self._origin) * np.log(np.abs(scores.clip(*self._range) - self._origin)))

    def unscaled(self, values: Matrix) -> Matrix:
        if not self._origin:
            return values
        side = -np.sign(self._origin)
        return np.asarray(self._origin + side * np.exp(side * values))

    def distribution(self, means: Matrix, knot_chances: Matrix) -> Distribution:
        # einsum, unlike BLAS, adds in the same order whatever the number of rows.
        chances = np.einsum("hk,kb->hb", knot_chances[:, : len(self.shares)], self.shares)
        middles = (self.lows + self.highs) / 2
        centres = (chances * middles).sum(axis=1)
        deviations = (chances * np.abs(middles - centres[:, None])).sum(axis=1) + 1e-9
        lifts = self.scaled((chances * self.middles).sum(axis=1)) - centres
        return Distribution(self, chances, centres, deviations, self.scaled(means), lifts)

"""From a forecast to decisions: the best guess, a quantile or a draw of one column's holes."""

from typing import Any, NamedTuple

import numpy as np

from tabfill.methods.layout import GRID_LEVELS, Marginals, Matrix, nearness

IMPLAUSIBLE = 0.1
"""A value is never the fill if it is less likely than this share of the likeliest."""
SPIKE_SHARE = 0.05
SKEWED = 2.5
"""A column is skewed if one tail reaches this many times as far from the median as the other."""
CLOSEST_ORIGIN = 1e-5
LOGIT_PER_DEVIATION = 1.7


def nearest_plausible(means: Matrix, chances: Matrix, knots: Matrix) -> Matrix:
    picks = np.searchsorted((knots[1:] + knots[:-1]) / 2, means)
    # The nearest value is nearly always plausible, and this test of it needs no maximum.
    doubtful = np.flatnonzero(chances[np.arange(len(means)), picks] < IMPLAUSIBLE)
    plausible = chances[doubtful] >= IMPLAUSIBLE * chances[doubtful].max(axis=1, keepdims=True)
    picks[doubtful] = np.where(plausible, np.abs(means[doubtful, None] - knots), np.inf).argmin(axis=1)
    return np.asarray(knots[picks])


def sharpen(chances: Matrix, power: float) -> Matrix:
    raised = np.maximum(chances, 1e-9) ** np.float32(power)
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))


def pick(chances: Matrix, levels: Any) -> tuple[Any, Any]:
    """The bin that each level falls in, and how far into it."""
    cumulative = np.cumsum(chances, axis=1)
    goals = levels * cumulative[:, -1]
    rows, bins = np.arange(len(chances)), (cumulative < goals[:, None]).sum(axis=1).clip(max=chances.shape[1] - 1)
    return bins, (1 - (cumulative[rows, bins] - goals) / np.maximum(chances[rows, bins], 1e-30)).clip(0, 1)


def tilt(luck: Matrix, scores: Matrix, observed: float, rng: np.random.Generator) -> Matrix:
    """Lean a column's draws the way that a model fitted on another sample of as many rows might lean.

    A regression on n rows knows each of its terms to 1/√n of a residual's deviation. The lean is such an
    error in a constant, in each number and in a product, and is the same for every row of one draw.
    """
    count = scores.shape[1]
    linear, left, right = np.einsum(
        "tn,hn->th", rng.standard_normal((3, count), np.float32), np.nan_to_num(scores).clip(-3, 3)
    )
    lean = (rng.standard_normal() + linear + left * right / np.sqrt(max(1, count))) / np.sqrt(
        max(observed, 10 * count, 5)
    )
    odds = np.exp(LOGIT_PER_DEVIATION * lean.clip(-3, 3))
    return (luck * odds / (luck * odds + 1 - luck)).astype(np.float32)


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

    bins: "Bins"
    chances: Matrix
    centres: Matrix
    means: Matrix
    lifts: Matrix
    """How far a logarithmic scale puts the mean above the centre."""

    def locations(self, stretches: Matrix) -> Matrix:
        """Where the centres must move to, for the means to be the blended ones."""
        return np.asarray(self.means - np.square(stretches) * self.lifts)

    def quantile(self, levels: Any, stretches: Matrix) -> Matrix:
        """Values move from the network's centre to the blended one, and are stretched about it."""
        bins, (chosen, depth) = self.bins, pick(self.chances, levels)
        values = bins.lows[chosen] + depth * (bins.highs[chosen] - bins.lows[chosen])
        moved = np.clip(self.locations(stretches) + stretches * (values - self.centres), bins.lows[0], bins.highs[-1])
        return np.where(bins.fixed[chosen], bins.middles[chosen], bins.unscaled(moved)).astype(np.float32)

    def deviations(self) -> Matrix:
        """The expected distance from the centre."""
        distances = np.abs((self.bins.lows + self.bins.highs) / 2 - self.centres[:, None])
        return (self.chances * distances).sum(axis=1) + 1e-9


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
            self.fixed = flat & ((lows[:, None] == lows) @ (widths * flat) >= SPIKE_SHARE)
            masses = nearness((lows + highs) / 2, knots).T * widths + 1e-12
            self.shares = (masses / masses.sum(axis=1, keepdims=True)).astype(np.float32)
        self.lows, self.highs, self.middles = self.scaled(lows), self.scaled(highs), (lows + highs) / 2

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
        centres = (chances * ((self.lows + self.highs) / 2)).sum(axis=1)
        lifts = self.scaled((chances * self.middles).sum(axis=1)) - centres
        return Distribution(self, chances, centres, self.scaled(means), lifts)

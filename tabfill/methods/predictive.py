"""From a forecast to decisions: the best guess, a quantile or a draw of one column's holes."""

from typing import Any, NamedTuple

import numpy as np

from tabfill.methods.layout import GRID_LEVELS, Marginals, Matrix, nearness

IMPLAUSIBLE = 0.1
"""A value is never the fill if it is less likely than this share of the likeliest."""
SPIKE_SHARE = 0.05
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


class Distribution(NamedTuple):
    """For some holes of a number column, the chance of each bin of that column's own distribution."""

    lows: Matrix
    highs: Matrix
    fixed: Any
    """The bins that are one frequent value, which is drawn exactly."""
    chances: Matrix
    centres: Matrix
    means: Matrix

    def quantile(self, levels: Any, stretches: Matrix) -> Matrix:
        """Values move from the network's centre to the blended mean, and are stretched about it."""
        bins, depth = pick(self.chances, levels)
        values = self.lows[bins] + depth * (self.highs[bins] - self.lows[bins])
        moved = np.clip(self.means + stretches * (values - self.centres), self.lows[0], self.highs[-1])
        return np.where(self.fixed[bins], values, moved).astype(np.float32)

    def deviations(self) -> Matrix:
        """The expected distance from the centre."""
        return (self.chances * np.abs((self.lows + self.highs) / 2 - self.centres[:, None])).sum(axis=1) + 1e-9


class Bins:
    """Spreads each knot's probability over the column's own values near it, which keeps spikes and tails."""

    def __init__(self, marginals: Marginals, column: int) -> None:
        knots, grid = np.unique(marginals.knots[column]), marginals.grid[column]
        if marginals.discrete[column]:
            self.lows = self.highs = knots
            self.fixed, self.shares = np.ones(len(knots), bool), np.eye(len(knots), dtype=np.float32)
            return
        self.lows, self.highs, widths = grid[:-1], grid[1:], np.diff(GRID_LEVELS)
        flat = self.lows == self.highs
        self.fixed = flat & ((self.lows[:, None] == self.lows) @ (widths * flat) >= SPIKE_SHARE)
        masses = nearness((self.lows + self.highs) / 2, knots).T * widths + 1e-12
        self.shares = (masses / masses.sum(axis=1, keepdims=True)).astype(np.float32)

    def distribution(self, means: Matrix, knot_chances: Matrix) -> Distribution:
        # einsum, unlike BLAS, adds in the same order whatever the number of rows.
        chances = np.einsum("hk,kb->hb", knot_chances[:, : len(self.shares)], self.shares)
        centres = (chances * ((self.lows + self.highs) / 2)).sum(axis=1)
        return Distribution(self.lows, self.highs, self.fixed, chances, centres, means)

"""One completed copy of a matrix. A row's holes are drawn one after another, each given those before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabfill.model.layout import Indices, Mask, Matrix
from tabfill.model.prediction.distributions import ensemble_gain, pick, tilt, with_means
from tabfill.model.prediction.ensemble import Ensemble
from tabfill.model.prediction.experts import Prediction
from tabfill.model.prediction.surfaces import Surface
from tabfill.model.runtime.devices import Runtime
from tabfill.model.variates import row_uniforms

MOST_PASSES = 16  # Each is a forward pass, so a row with more holes draws several at once.
CANDIDATES = 32  # For a hole that is weighed by the likelihood of its row's response.


def draw_copy(
    ensemble: Ensemble, matrix: Matrix, wanted: Mask, runtime: Runtime, seed: int, number: int, first_row: int
) -> Matrix:
    count, surfaces = len(ensemble.members), ensemble.surfaces
    # The first draw is often the only one, and then it should not carry a model's sampling error.
    if number > 1:
        surfaces = tuple(one.resampled(np.random.default_rng([seed, number, int(one.response), 3])) for one in surfaces)
    # Taking turns, several members show what is unknown. Just two would only add their own quirks.
    members = [number % count] if count > 2 else range(count)
    uniforms = row_uniforms([seed, number], first_row, matrix.shape).astype(np.float32)
    copy = _Copy(ensemble, runtime, members, surfaces, seed, number, matrix.copy(), wanted, uniforms)
    ensemble.for_rows_with_holes(wanted, runtime, copy.draw_rows)
    return np.where(wanted, copy.drawn, np.nan)


@dataclass(frozen=True)
class _Copy:
    ensemble: Ensemble
    runtime: Runtime
    members: Sequence[int]
    surfaces: tuple[Surface, ...]
    seed: int
    number: int
    drawn: Matrix
    wanted: Mask
    uniforms: Matrix

    def draw_rows(self, chosen: Indices) -> None:
        wanted, responses = self.wanted[chosen], [surface.response for surface in self.surfaces]
        order = np.argsort(np.isin(np.arange(wanted.shape[1]), responses), kind="stable")
        turns = (np.cumsum(wanted[:, order], axis=1)[:, np.argsort(order)] - 1) % MOST_PASSES
        for turn in range(turns[wanted].max() + 1):
            due = wanted & (turns == turn)
            self._take_turn(chosen[due.any(axis=1)], due[due.any(axis=1)])

    def _take_turn(self, active: Indices, due: Mask) -> None:
        rows, shown = self.drawn[active], self.drawn[active]
        # A surface serves the last unknown among its columns. The network then must not count the response again.
        is_last: dict[int, tuple[Surface, Mask]] = {}
        for surface in self.surfaces:
            columns = np.append(surface.columns, surface.response)
            served = (np.isnan(rows[:, columns]).sum(axis=1) == 1) & due[:, columns].any(axis=1)
            shown[served, surface.response] = np.nan
            is_last |= dict.fromkeys(columns.tolist(), (surface, served))
        prediction = self.ensemble.predict(shown, self.runtime, self.members)
        for column in np.flatnonzero(due.any(axis=0)).tolist():
            holes, levels = due[:, column], self.uniforms[active, column]
            if column in is_last:
                surface, served = is_last[column]
                chosen, holes = np.flatnonzero(holes & served), holes & ~served
                values = self._follow(surface, prediction, rows[chosen], chosen, column, levels[chosen])
                self.drawn[active[chosen], column] = values
            chosen = np.flatnonzero(holes)
            levels = self._tilted(levels[chosen], active[chosen], column)
            self.drawn[active[chosen], column] = self._quantiles(prediction, chosen, column, [levels])[:, 0]

    def _tilted(self, levels: Matrix, cells: Indices, column: int) -> Matrix:
        if self.number <= 1:
            return levels
        scores, observed = self.drawn[cells, : self.ensemble.layout.numbers], self.ensemble.marginals.observed[column]
        return tilt(levels, scores, observed, np.random.default_rng([self.seed, self.number, column, 1]))

    def _follow(
        self, surface: Surface, prediction: Prediction, rows: Matrix, chosen: Indices, column: int, levels: Matrix
    ) -> Matrix:
        if column == surface.response:
            return surface.quantile(rows, levels)
        # Importance resampling. The variate's later digits place the candidates, so that no two draws share them.
        offsets = levels * CANDIDATES**2 % 1
        strata = [(stratum + offsets) / CANDIDATES for stratum in range(CANDIDATES)]
        candidates = self._quantiles(prediction, chosen, column, strata)
        return candidates[np.arange(len(rows)), pick(surface.likelihoods(rows, column, candidates), levels)[0]]

    def _quantiles(self, prediction: Prediction, rows: Indices, column: int, levels: list[Any]) -> Matrix:
        if column >= self.ensemble.layout.numbers:
            chances = self.ensemble.chances(prediction, rows, column)
            return np.column_stack([pick(chances, level)[0] for level in levels]).astype(np.float32)
        ensemble, means, chances = self.ensemble, prediction.means[rows, column], prediction.knots[rows, column]
        bins = ensemble.bins[column]
        # Moving or widening a crowd of values would spill it where there are few, so its chance changes instead.
        if bins.is_crowded:
            chances = with_means(chances, ensemble.marginals.knots[column], means)
        distribution = bins.distribution(means, chances)
        stretch = distribution.stretches(ensemble.calibration.spreads[column])
        if bins.is_crowded:
            stretch = np.minimum(stretch, 1)
        # A member that draws alone brings its own error, which its calibrated spread would count again.
        if len(self.members) == 1:
            stretch = stretch / ensemble_gain(len(ensemble.members))
        return np.column_stack([distribution.quantile(level, stretch) for level in levels])

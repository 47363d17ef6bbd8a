"""The linear stage on one stretch: straight lines, covariates, and the Gaussian's guess at every hole."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tabfill.model import shifted_log
from tabfill.model.layout import Matrix
from tabfill.model.series import autoregression, covariates, estimation
from tabfill.model.series.autoregression import Autoregression, System
from tabfill.model.series.stretch import Design, Stretch

GUESS_TRUST = 0.67
"""What a first guess beside a known cell is worth, against the cell itself."""
MOST_CLASSES = 4
"""A category with so few classes, such as a holiday or a promotion, joins the Gaussian as indicators."""


def indicators(design: Design) -> list[tuple[int, int]]:
    """The column and the class of each channel that follows the numbers."""
    pairs = zip(design.categories, design.sizes, strict=True)
    return [(column, code) for column, size in pairs if size <= MOST_CLASSES for code in range(1, size)]


def channel_count(design: Design) -> int:
    return len(design.numbers) + len(indicators(design))


class Gaussians(NamedTuple):
    curvatures: Matrix
    companions: Matrix
    """For each number, the channels that describe its holes."""
    alone: Autoregression
    with_peers: Autoregression | None
    without_cycles: Autoregression | None
    """For the first guess at a sparse series."""


def covariate_count(cycles: int, peers: bool) -> int:
    return 1 + (1 + autoregression.COVARIATE_LAGS) * (2 * cycles + (len(covariates.PEER_POWERS) if peers else 0))


class LinearStage:
    """Its matrices have a channel for each number, on its shifted-log scale, and for each indicator."""

    def __init__(
        self,
        design: Design,
        curvatures: Matrix,
        stretch: Stretch,
        with_peers: bool,
        without_cycles: Autoregression | None,
    ) -> None:
        self.design, self.timeline, matrix = design, stretch.timeline, stretch.matrix
        flags = [np.where(np.isnan(matrix[:, at]), np.nan, matrix[:, at] == code) for at, code in indicators(design)]
        self.values = np.column_stack([shifted_log.forward(matrix[:, design.numbers], curvatures), *flags]).astype(
            np.float32, "C"
        )
        self.known = ~np.isnan(self.values)
        self.sides = self.timeline.sides(self.known)
        is_first = self.sides.before < 0
        # A column's first value may lie far from the guesses before it, which could not see it.
        restarts = (is_first & self.known).any(axis=1) & (not design.looks_ahead)
        self.links = autoregression.chains(stretch.starts | restarts)
        self._drifting = [channel for channel, column in enumerate(design.numbers) if column in design.drifting]
        lone = np.zeros_like(self.values)
        lone[:, self._drifting] = np.nan_to_num(self.values[:, self._drifting])
        self.level = covariates.local_mean(self.timeline, self.values, design.reach, lone)
        self.lines = self.timeline.interpolate(self.values, self.sides, self.level)
        trust = self.known.astype(np.float32)
        if without_cycles is not None:
            self.lines = System(without_cycles, self.links, [self.level], ~self.known).smooth(self.lines)
            rows = np.arange(len(trust))[:, None]
            depths = np.minimum(*(np.where(side < 0, design.reach, np.abs(side - rows)) for side in self.sides))
            trust = np.where(self.known, 1, GUESS_TRUST / depths).astype(np.float32)
        is_grounded = self.known | ~is_first | (self.sides.after >= 0)
        self.cycles = covariates.cycles(self.timeline, np.where(is_grounded, self.lines, np.nan), trust, design.periods)
        peers = covariates.peers(self.timeline, self.values) if with_peers else None
        self.peers = peers if peers and not np.isnan(peers.distances).all() else None

    @cached_property
    def peer_lines(self) -> list[Matrix]:
        """The other groups' estimates, carried across the times when all of them are unknown."""
        if self.peers is None:
            return []
        sides = self.timeline.sides(~np.isnan(self.peers.distances))
        return [self.timeline.interpolate(estimate, sides, self.level) for estimate in self.peers.estimates]

    def fit(self, rng: np.random.Generator) -> Autoregression:
        parts = [False] * len(self.cycles) + [True] * len(self.peer_lines)
        levels = np.flatnonzero([True, *parts * (1 + autoregression.COVARIATE_LAGS)]).tolist()
        drift = estimation.Drift(self._drifting, levels)
        return estimation.fit(self.lines, ~self.known, self.links, self._covariates(), self.design.order, drift, rng)

    def system(self, model: Autoregression) -> System:
        return System(model, self.links, self._covariates(), ~self.known)

    def guess(self, system: System) -> Matrix:
        return system.smooth(self.lines) if self.design.looks_ahead else system.filter(self.lines)

    def _covariates(self) -> list[Matrix]:
        return autoregression.with_lags(self.level, [*self.cycles, *self.peer_lines], self.links)

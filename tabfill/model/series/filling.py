"""Fill and draw the holes of a stretch, wherever another row has something to say."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from tabfill.model import shifted_log
from tabfill.model.fills import Fills
from tabfill.model.layout import Indices, Mask, Matrix
from tabfill.model.prediction.distributions import COVERAGES
from tabfill.model.series import corrector, experts, voting
from tabfill.model.series.autoregression import System
from tabfill.model.series.experts import Opinions
from tabfill.model.series.features import Describer, Holes
from tabfill.model.series.linear import Gaussians, LinearStage
from tabfill.model.series.model import Numbers, SeriesModel
from tabfill.model.series.stretch import Design, Stretch

MOST_DISSENT = 8  # In the corrector's expected errors.
PATHS = 8  # A draw is one of so many paths, which together measure how far each hole may stray.


class _Forecast(NamedTuple):
    """For some rows of one number."""

    channel: int
    rows: Indices
    means: Matrix
    heard: Opinions

    def quantile(self, model: Numbers, coverages: Matrix) -> Matrix:
        """An end of the central interval with that coverage; the lower end for a negative one."""
        curvature, levels = model.gaussians.curvatures[self.channel], np.abs(coverages)
        widths = np.array([np.interp(levels, COVERAGES, part) for part in model.widths[self.channel]], np.float32)
        moves = np.sign(coverages) * widths[self.heard.kinds, np.arange(len(levels))] * self.heard.spreads
        return shifted_log.inverse(shifted_log.forward(self.means, curvature) + moves, curvature)


def read(design: Design, gaussians: Gaussians, stretch: Stretch, with_peers: bool) -> tuple[Describer, System]:
    linear = LinearStage(design, gaussians.curvatures, stretch, with_peers, gaussians.without_cycles)
    system = linear.system(gaussians.with_peers if linear.peers and gaussians.with_peers else gaussians.alone)
    return Describer(linear, linear.guess(system), gaussians.alone.noise), system


def consult(network: corrector.Corrector, curvature: Matrix, channel: int, holes: Holes, own_row: Matrix) -> Opinions:
    corrected, spreads = corrector.correct(network, channel, holes)
    guesses = np.column_stack([corrected, holes.guesses, holes.plain, shifted_log.forward(own_row, curvature)])
    # However small its share, an expert that knows nothing of a new level would drag the fill along.
    guesses = guesses.clip(*(corrected[:, None] + side * MOST_DISSENT * spreads[:, None] for side in (-1, 1)))
    return Opinions(
        shifted_log.inverse(guesses, curvature), spreads, experts.kinds_of_gap(holes.depths, holes.known_shares)
    )


def fill(
    design: Design, model: SeriesModel, stretch: Stretch, wanted: Mask, own: Fills, coverage: float | None
) -> tuple[Fills, Mask]:
    """The fills of the rows' own model, improved; and the cells that other rows informed."""
    (values, low, high, confidence), informed = (part.copy() for part in own), np.zeros_like(wanted)
    describer = None
    if model.numbers and wanted.any():
        describer, _ = read(design, model.numbers.gaussians, stretch, design.peers)
        for forecast in _forecasts(design, model.numbers, describer, stretch.present, wanted, own.values):
            place = forecast.rows, design.numbers[forecast.channel]
            values[place], informed[place] = forecast.means, True
            if coverage:
                coverages = np.full(len(forecast.rows), coverage, np.float32)
                low[place], high[place] = (forecast.quantile(model.numbers, side) for side in (-coverages, coverages))
    for column, rows, ballots, chances in _votes(design, model, stretch, wanted, own, describer):
        (values[rows, column], confidence[rows, column]), informed[rows, column] = (
            voting.winners(chances, ballots),
            True,
        )
    return Fills(values, low, high, confidence), informed


def draw(
    design: Design, model: SeriesModel, stretch: Stretch, wanted: Mask, own: Fills, rng: np.random.Generator
) -> Matrix:
    """Plausible paths through the gaps, and NaN in the cells that are left to their own row."""
    drawn = np.full(wanted.shape, np.nan, np.float32)
    describer = None
    if model.numbers and wanted.any():
        describer, system = read(design, model.numbers.gaussians, stretch, design.peers)
        # The Gaussian gives a path its shape, and the calibrated spreads give it its size.
        paths = (system.deviations(rng.standard_normal(system.unknown.shape, np.float32)) for _ in range(PATHS))
        path = next(paths)
        shares = np.square(path) / (np.square(path) + sum(map(np.square, paths)) + 1e-30)
        for forecast in _forecasts(design, model.numbers, describer, stretch.present, wanted, own.values):
            place = stretch.present[forecast.rows], forecast.channel
            coverages = np.sign(path[place]) * betainc(0.5, (PATHS - 1) / 2, shares[place])
            drawn[forecast.rows, design.numbers[forecast.channel]] = forecast.quantile(model.numbers, coverages)
    for column, rows, ballots, chances in _votes(design, model, stretch, wanted, own, describer):
        # One variate serves a whole gap, so that a category does not flicker within it.
        is_break = ~wanted[:, column] | (np.diff(stretch.timeline.groups[stretch.present], prepend=0) > 0)
        uniforms = rng.random(len(wanted) + 1)[np.cumsum(is_break)[rows]]
        chosen = (np.cumsum(chances, axis=1)[:, :-1] <= uniforms[:, None]).sum(axis=1)
        drawn[rows, column] = np.column_stack([ballots.classes, drawn[rows, column]])[np.arange(len(rows)), chosen]
    return drawn


def _forecasts(
    design: Design, model: Numbers, describer: Describer, present: Indices, wanted: Mask, own: Matrix
) -> Iterator[_Forecast]:
    for channel, column in enumerate(design.numbers):
        rows = np.flatnonzero(wanted[:, column])
        rows = rows[describer.has_neighbour(channel, present[rows])]
        if len(rows):
            holes = describer.describe(channel, present[rows], model.gaussians.companions[channel])
            heard = consult(model.network, model.gaussians.curvatures[channel], channel, holes, own[rows, column])
            yield _Forecast(channel, rows, experts.blend(heard, model.shares[channel]), heard)


def _votes(
    design: Design, model: SeriesModel, stretch: Stretch, wanted: Mask, own: Fills, describer: Describer | None
) -> Iterator[tuple[int, Indices, voting.Ballots, Matrix]]:
    for column, (weights, shares) in zip(design.categories, model.categories, strict=True):
        rows = np.flatnonzero(wanted[:, column])
        if len(rows):
            others = voting.collect(
                design, stretch, column, stretch.present[rows], True, describer.guess if describer else None
            )
            heard = voting.has_neighbour(others)
            rows, others = rows[heard], voting.Ballots(others.classes[heard], others.strengths[heard])
            ballots = voting.with_own_row(others, own.values[rows, column], own.confidence[rows, column])
            yield column, rows, ballots, voting.chances(weights, ballots, shares)

"""Finish a series model on its held-out rows: weigh the experts and the voters, then score it on the latest rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tabfill.model import shifted_log
from tabfill.model.fills import Fills
from tabfill.model.layout import Mask, Matrix
from tabfill.model.series import experts, hiding, voting
from tabfill.model.series.filling import consult
from tabfill.model.series.fitting import TrainedSeries, join, pick
from tabfill.model.series.model import Category, Numbers, SeriesModel
from tabfill.model.series.stretch import Design
from tabfill.model.training.scoring import HeldOut

SIMPLE_EXPERTS = ("line", "previous", "group")
MOST_BALLOTS = 4000
LEAST_ERROR = 0.01  # Between smaller errors there is little to gain.
FEWEST_SCORED_CELLS = 5
FEWEST_PATTERN_CELLS = 50  # With so many, a score comes from gaps like the table's own alone.


class Weighed(NamedTuple):
    model: SeriesModel
    errors: dict[int, tuple[float, float]]
    """By column, the error on the latest rows, and that of the mean or mode: RMSE, or the share wrong."""
    gain: float
    """The share of the error of the rows' own model that the other rows take away."""
    held_out: HeldOut | None = None


def weigh(
    design: Design,
    trained: TrainedSeries,
    table: Matrix,
    held: Mask,
    latest: Mask,
    fill_rows: Callable[[Matrix, Mask], Fills],
) -> Weighed:
    if not (copies := trained.copies):
        return Weighed(SeriesModel(None, []), {}, 0.0)
    hidden, asked, is_like_table = (np.concatenate([copy[part] for copy in copies]) for part in range(3))
    truth, is_latest = np.tile(table[held], (len(copies), 1)), np.tile(latest[held], len(copies))
    own = fill_rows(np.where(hidden, np.nan, truth), hidden)
    # A cell that is hidden again and again is still one cell's worth of evidence.
    evidence = min(1, 1 / (hiding.HIDDEN_SHARE * len(copies)))
    guesses, numbers, categories = own.values.copy(), None, []
    simple = {name: np.full_like(truth, np.nan) for name in SIMPLE_EXPERTS}
    if trained.numbers:
        gaussians, network = trained.numbers
        cells = [asked[:, column] for column in design.numbers]
        truths = [truth[rows, column] for rows, column in zip(cells, design.numbers, strict=True)]
        opinions = [
            consult(network, curvature, at, join([copy.holes[at] for copy in copies]), own.values[cells[at], column])
            for at, (column, curvature) in enumerate(zip(design.numbers, gaussians.curvatures, strict=True))
        ]
        earlier = [~is_latest[rows] for rows in cells]
        # The scores come from rows that did not choose their weights.
        tuned = experts.fit_shares(
            [pick(heard, kept) for heard, kept in zip(opinions, earlier, strict=True)],
            [true[kept] for true, kept in zip(truths, earlier, strict=True)],
            evidence,
        )
        for rows, column, heard, shares in zip(cells, design.numbers, opinions, tuned, strict=True):
            guesses[rows, column] = experts.blend(heard, shares)
        for at, (rows, column) in enumerate(zip(cells, design.numbers, strict=True)):
            plain = np.concatenate([copy.holes[at].plain for copy in copies])
            for name, logs in zip(SIMPLE_EXPERTS, plain.T, strict=True):
                simple[name][rows, column] = shifted_log.inverse(logs, gaussians.curvatures[at])
        shares = experts.fit_shares(opinions, truths, evidence)
        widths = experts.fit_widths(opinions, truths, shares, gaussians.curvatures, evidence)
        numbers = Numbers(gaussians, network, shares, widths)
    for at, (column, size) in enumerate(zip(design.categories, design.sizes, strict=True)):
        counts = np.bincount(table[~np.isnan(table[:, column]), column].astype(np.intp), minlength=size) + 0.01
        rows, shares = asked[:, column], (counts / counts.sum()).astype(np.float32)
        others = join([copy.ballots[at] for copy in copies])
        ballots = voting.with_own_row(others, own.values[rows, column], own.confidence[rows, column])
        chosen = np.flatnonzero(~is_latest[rows])
        chosen = chosen[:: 1 + len(chosen) // MOST_BALLOTS]
        weights = voting.fit(pick(ballots, chosen), truth[rows, column][chosen], shares, evidence)
        guesses[rows, column] = voting.winners(voting.chances(weights, ballots, shares), ballots)[0]
        simple["previous"][rows, column] = others.classes[:, 0]
        categories.append(Category(weights, shares))
    errors, gains, scored = {}, [], np.zeros_like(hidden)
    for column in (*design.numbers, *design.categories):
        rows, is_number = hidden[:, column], column in design.numbers
        if rows.any():
            ours, theirs = (
                _error(part[rows, column], truth[rows, column], is_number) for part in (guesses, own.values)
            )
            gains.append((theirs - ours) / max(ours, theirs, LEAST_ERROR))
        scored[:, column] = _scored(rows, is_like_table, evidence)
        if (rows := _scored(rows & is_latest, is_like_table, evidence)).any():
            true = truth[rows, column]
            errors[column] = _error(guesses[rows, column], true, is_number), _error(np.zeros(1), true, is_number)
    held_out = HeldOut(truth, np.where(hidden, guesses, np.nan), scored, simple, asked)
    return Weighed(SeriesModel(numbers, categories), errors, float(np.mean(gains)) if gains else 0.0, held_out)


def _scored(rows: Mask, is_like_table: Mask, evidence: float) -> Mask:
    """None at all, if there are too few."""
    rows = rows & is_like_table if (rows & is_like_table).sum() >= FEWEST_PATTERN_CELLS else rows
    return rows & (evidence * rows.sum() >= FEWEST_SCORED_CELLS)


def _error(guesses: np.ndarray, truth: Matrix, is_number: bool) -> float:
    return float(np.sqrt(np.square(guesses - truth).mean()) if is_number else (guesses != truth).mean())

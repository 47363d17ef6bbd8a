"""Fit all of a series model that needs no model of the rows: the Gaussian, then the corrector on holed copies."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from tabfill.model import shifted_log
from tabfill.model.layout import Mask
from tabfill.model.series import corrector, hiding, voting
from tabfill.model.series.experts import Opinions
from tabfill.model.series.features import Holes, companion_count
from tabfill.model.series.filling import read
from tabfill.model.series.linear import Gaussians, LinearStage
from tabfill.model.series.stretch import Design, Stretch

EFFORTS = {"fast": 0.3, "standard": 1.0, "best": 3.0}  # Multiplies the cells to hide and the steps.
USUAL_COLUMNS = 50  # A wider table gets up to half as many again of both.
CELLS_TO_HIDE = 300_000
COPIES = (2, 24)
ALONE_EVERY = 5  # One copy of a panel in so many is read without the other groups, which a later file may lack.
STEPS = (100, 2400)
CELLS_PER_STEP = 40  # A small table is soon learned by heart, so the steps go by its known cells.
INPUT_NOISE = (0.1, 0.35)  # For single holes, and for long gaps, whose surroundings would be learned by heart.
LONG_GAP_DEPTH = 1.8
ROWS_FOR_CURVATURES = 4000


class Copy(NamedTuple):
    """The held-out rows of a holed copy, and what the other rows say of their hidden cells."""

    hidden: Mask
    asked: Mask
    """The hidden cells that have a known neighbour, which `holes` and `ballots` describe."""
    is_like_table: Mask
    holes: list[Holes]
    ballots: list[voting.Ballots]


class TrainedSeries(NamedTuple):
    numbers: tuple[Gaussians, corrector.Corrector] | None
    copies: list[Copy]


def join[Parts: (Holes, Opinions, voting.Ballots)](parts: Sequence[Parts]) -> Parts:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def pick[Parts: (Holes, Opinions, voting.Ballots)](parts: Parts, chosen: Any) -> Parts:
    return type(parts)(*(part[chosen] for part in parts))


def train(
    design: Design, stretch: Stretch, held: Mask, effort: str, rng: np.random.Generator, check: Callable[[], None]
) -> TrainedSeries:
    """`held` marks the rows that the corrector must not learn from. `check` is called often, and may raise."""
    if not design.numbers and not design.categories:
        return TrainedSeries(None, [])
    gaussians = _fit_gaussians(design, stretch, rng) if design.numbers else None
    table, columns, present = stretch.matrix[stretch.present], [*design.numbers, *design.categories], stretch.present
    holes, size = np.isnan(table[:, columns]), EFFORTS[effort] * np.clip(len(columns) / USUAL_COLUMNS, 1, 1.5)
    wanted = size * CELLS_TO_HIDE
    per_copy, group_rows = hiding.HIDDEN_SHARE * (~holes).sum() + 1, len(table) // (stretch.timeline.groups[-1] + 1)
    count = int(np.clip(wanted / per_copy, *COPIES)) + (1 if design.peers else 0)
    copies, examples, truths = [], [], []
    for number in range(count):
        check()
        hidden, asked = np.zeros((2, *table.shape), bool)
        hidden[:, columns], is_like_table = hiding.hide(holes, group_rows, number, rng)
        shown = stretch._replace(matrix=stretch.matrix.copy())
        shown.matrix[present] = np.where(hidden, np.nan, table)
        with_peers = design.peers and number % ALONE_EVERY != 1
        copy = Copy(hidden[held], asked, is_like_table[held] & (with_peers == design.peers), [], [])
        describer = read(design, gaussians, shown, with_peers)[0] if gaussians else None
        if gaussians and describer:
            used = held | (rng.random(len(table)) < 2 * wanted / (per_copy * count))
            for channel, column in enumerate(design.numbers):
                rows = np.flatnonzero(hidden[:, column] & used)
                rows = rows[describer.has_neighbour(channel, present[rows])]
                described = describer.describe(channel, present[rows], gaussians.companions[channel])
                examples.append(pick(described, ~held[rows]))
                truths.append(table[rows[~held[rows]], column])
                copy.holes.append(pick(described, held[rows]))
                asked[rows, column] = True
        for column in design.categories:
            rows = np.flatnonzero(hidden[:, column] & held)
            ballots = voting.collect(
                design, shown, column, present[rows], with_peers, describer.guess if describer else None
            )
            asked[rows, column] = voting.has_neighbour(ballots)
            copy.ballots.append(pick(ballots, asked[rows, column]))
        copies.append(copy._replace(asked=asked[held]))
    if gaussians is None:
        return TrainedSeries(None, copies)
    width, steps = len(design.numbers), int(size * np.clip((~holes).sum() / CELLS_PER_STEP, *STEPS))
    examples = [join(examples[channel::width]) for channel in range(width)]
    truths = [np.concatenate(truths[channel::width]) for channel in range(width)]
    in_long_gaps = np.mean(np.concatenate([np.ones(1), *(part.depths for part in examples)]) > LONG_GAP_DEPTH)
    noise = float(np.interp(in_long_gaps, (0.2, 0.6), INPUT_NOISE))
    network = corrector.fit(design, examples, truths, gaussians.curvatures, steps, noise, rng, check)
    return TrainedSeries((gaussians, network), copies)


def _fit_gaussians(design: Design, stretch: Stretch, rng: np.random.Generator) -> Gaussians:
    scores = stretch.matrix[rng.permutation(stretch.present)[:ROWS_FOR_CURVATURES]][:, design.numbers]
    curvatures, first = shifted_log.likeliest(scores, ~np.isnan(scores)), None
    if design.is_sparse:
        first = LinearStage(structs.replace(design, periods=()), curvatures, stretch, False, None).fit(rng)
    alone = LinearStage(design, curvatures, stretch, False, first).fit(rng)
    with_peers = LinearStage(design, curvatures, stretch, True, first).fit(rng) if design.peers else None
    precision = alone.roots[-1] @ alone.roots[-1].T
    closeness = np.abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    np.fill_diagonal(closeness, -1)
    companions = np.argsort(-closeness, axis=1)[: len(curvatures), : companion_count(design)]
    return Gaussians(curvatures, companions.astype(np.float32), alone, with_peers, first)

"""Fill a category by a vote of the rows around it, of the likest groups and of the row's own model.

The vote is a conditional logit: each voter's say is learned, and grows with its nearness or its confidence.
"""

from typing import NamedTuple

import numpy as np

from tabfill.model.layout import Indices, Mask, Matrix
from tabfill.model.series import covariates
from tabfill.model.series.linear import indicators
from tabfill.model.series.stretch import Design, Stretch

NEIGHBOURS = 4
PEERS = 4
COMMONEST = 2
MOST_TIMES_COMPARED = 400
PENALTY = 2.0
NEWTON_STEPS = 8


class Ballots(NamedTuple):
    """A row for each hole, and a column for each voter. The row's own model is the first."""

    classes: Matrix
    """NaN where a voter has nothing to say."""
    strengths: Matrix


def voter_count(design: Design) -> int:
    return 1 + 2 * NEIGHBOURS + 2 * len(design.periods) + (PEERS if design.peers else 0) + COMMONEST + 1


def collect(
    design: Design, stretch: Stretch, column: int, rows: Indices, with_peers: bool, guess: Matrix | None
) -> Ballots:
    """Every ballot but that of the row's own model. `guess` is the Gaussian's, which votes last."""
    timeline, codes = stretch.timeline, stretch.matrix[:, column]
    padded, votes = np.append(codes, np.float32("nan")), []
    for side in timeline.sides(~np.isnan(codes)[:, None]):
        source = rows
        for _ in range(NEIGHBOURS):
            source = np.where(source < 0, -1, side[source, 0])
            votes.append(
                (padded[source], 1 / np.sqrt(np.maximum(np.abs(timeline.times[source] - timeline.times[rows]), 1)))
            )
    for period in design.periods:
        later = timeline.at(period)[rows] if design.looks_ahead else np.full(len(rows), -1)
        votes += [(padded[source], np.zeros(len(rows))) for source in (timeline.at(-period)[rows], later)]
    if design.peers:
        found = np.full((2, len(codes), PEERS), np.nan, np.float32)
        for pool, slots, groups in covariates.pools(timeline) if with_peers else ():
            _ask_peers(found[:, pool], codes[pool], slots, groups)
        votes += list(zip(found[0, rows].T, np.nan_to_num(found[1, rows].T), strict=True))
    votes += [(np.full(len(rows), code), np.zeros(len(rows))) for code in range(COMMONEST)]
    channels = [len(design.numbers) + at for at, (owner, _) in enumerate(indicators(design)) if owner == column]
    if channels and guess is not None:
        shares = np.column_stack([1 - guess[rows][:, channels].sum(axis=1), guess[rows][:, channels]])
        votes.append((shares.argmax(axis=1), (2 * shares.max(axis=1) - 1).clip(0, 1)))
    else:
        votes.append((np.full(len(rows), np.nan), np.zeros(len(rows))))
    return Ballots(*(np.array(part, np.float32).T for part in zip(*votes, strict=True)))


def _ask_peers(found: Matrix, codes: Matrix, slots: Indices, groups: Indices) -> None:
    table = np.full((slots.max() + 1, groups[-1] + 1), np.nan, np.float32)
    table[slots, groups] = codes
    sample = table[:: 1 + len(table) // MOST_TIMES_COMPARED]
    known = (~np.isnan(sample)).astype(np.float32)
    agreement = ((sample[:, :, None] == sample[:, None]).sum(axis=0) + 0.5) / (known.T @ known + 4)
    np.fill_diagonal(agreement, -1)
    likest = np.argsort(-agreement, axis=1, kind="stable")[:, : min(PEERS, len(agreement) - 1)]
    found[0, :, : likest.shape[1]] = table[slots[:, None], likest[groups]]
    found[1, :, : likest.shape[1]] = -np.log1p(-np.take_along_axis(agreement, likest, axis=1))[groups]


def has_neighbour(others: Ballots) -> Mask:
    return np.asarray(~np.isnan(others.classes[:, : -COMMONEST - 1]).all(axis=1))


def with_own_row(ballots: Ballots, classes: Matrix, confidence: Matrix) -> Ballots:
    strengths = -np.log1p(-confidence.clip(0, 0.99))
    return Ballots(np.column_stack([classes, ballots.classes]), np.column_stack([strengths, ballots.strengths]))


def prior(voters: int) -> Matrix:
    """Each voter's fixed say, its say by strength, and the weight of a class's share and of the unnamed classes."""
    weights = np.zeros(2 * voters + 2, np.float32)
    weights[[voters, voters + 1, voters + 1 + NEIGHBOURS, -2]] = 0.5
    weights[-3] = 2
    return weights


def _tally(ballots: Ballots, shares: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """Which voters name the same class, and the share of each class at its first naming and of all the unnamed."""
    classes = np.where(ballots.classes < len(shares), ballots.classes, np.nan)
    same = classes[:, :, None] == classes[:, None]
    is_first = (same.argmax(axis=2) == np.arange(classes.shape[1])) & ~np.isnan(classes)
    named = np.where(is_first, shares[np.nan_to_num(classes).astype(np.intp)], 0)
    return same, named, np.maximum(1 - named.sum(axis=1), 0)


def chances(weights: Matrix, ballots: Ballots, shares: Matrix) -> Matrix:
    """The chance of each voter's class, given once, and last that of any other class."""
    same, named, rest = _tally(ballots, shares)
    voters = named.shape[1]
    says = weights[:voters] + weights[voters:-2] * ballots.strengths
    scores = np.einsum("hcv,hv->hc", same, says) + weights[-2] * np.log(named + 1e-9)
    scores = np.column_stack([np.where(named > 0, scores, -np.inf), weights[-1] + np.log(rest + 1e-9)])
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def winners(found: Matrix, ballots: Ballots) -> tuple[Matrix, Matrix]:
    best = found[:, :-1].argmax(axis=1)
    return ballots.classes[np.arange(len(best)), best], found[np.arange(len(best)), best]


def fit(ballots: Ballots, truth: Matrix, shares: Matrix, evidence: float) -> Matrix:
    """Newton's method. `evidence` is how much each cell counts, since one may be hidden many times."""
    same, named, _ = _tally(ballots, shares)
    voters = named.shape[1]
    terms = np.zeros((len(truth), voters + 1, 2 * voters + 2), np.float32)
    terms[:, :-1, :-1] = np.dstack([same, same * ballots.strengths[:, None], np.log(named + 1e-9)])
    terms[:, -1, -1] = 1
    hits = (ballots.classes == truth[:, None]) & (named > 0)
    hits = np.column_stack([hits, ~hits.any(axis=1)])
    weights = start = prior(voters)
    for _ in range(NEWTON_STEPS):
        found = chances(weights, ballots, shares)
        centred = (terms - np.einsum("hc,hcw->hw", found, terms)[:, None]).reshape(-1, len(start))
        slope = evidence * hits.ravel() @ centred - PENALTY * (weights - start)
        curve = evidence * centred.T @ (centred * found.reshape(-1, 1)) + PENALTY * np.eye(len(start))
        move = np.linalg.solve(curve, slope)
        # Full steps overshoot while the chances are still far from right.
        weights = (weights + move / max(1, np.abs(move).max())).astype(np.float32)
    return weights

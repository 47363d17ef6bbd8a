"""Describe a hole to the corrector. Differences are in units of how fast its series moves just there."""

from typing import NamedTuple

import numpy as np

from tabfill.model.layout import Indices, Mask, Matrix
from tabfill.model.series import covariates
from tabfill.model.series.linear import LinearStage, channel_count
from tabfill.model.series.stretch import Design
from tabfill.model.series.timeline import Gaps, Rows

COMPANIONS = 24
"""How many other columns describe a hole."""
HARMONICS = (1, 2, 3)
NEARBY = (1, 2, 5)
RADII = (4, 24)
"""The steps over which a series' level and pace are measured."""
PACE_PRIOR_CELLS = 2
"""A pace leans on a wider one as if on so many cells, so that a flat stretch does not rule out a move."""


class Holes(NamedTuple):
    """Some holes of one column, on its shifted-log scale."""

    guesses: Matrix
    units: Matrix
    leads: Matrix
    """Differences that the corrector may add to the guess, in any proportion."""
    facts: Matrix
    companions: Matrix
    """What the other columns show, which means something else for each column."""
    plain: Matrix
    """The straight line, the previous value and the group's level."""
    depths: Matrix
    known_shares: Matrix


def companion_count(design: Design) -> int:
    return max(1, min(COMPANIONS, channel_count(design) - 1))


def feature_counts(design: Design) -> tuple[int, int, int]:
    """The widths of the leads, the facts and the companions."""
    periods = len(design.periods)
    echoes = periods * (6 if design.looks_ahead else 4) + (2 * len(covariates.PEER_POWERS) if design.peers else 0)
    calendar = 2 * len(HARMONICS) * periods if design.dated else 0
    return 8 + len(RADII) + 2 * len(NEARBY) + echoes, 15 + calendar, 3 * companion_count(design)


class Describer:
    def __init__(self, linear: LinearStage, guess: Matrix, noise: Matrix) -> None:
        self.linear, self.guess, timeline = linear, guess, linear.timeline
        earlier = np.maximum(linear.sides.before, 0)
        apart = np.maximum(timeline.times[:, None] - timeline.times[earlier], 1).astype(np.float32)
        moves = np.abs(linear.values - np.take_along_axis(linear.values, earlier, axis=0)) / np.sqrt(apart)
        moves[linear.sides.before < 0] = np.nan
        usual = covariates.local_mean(timeline, moves, timeline.reach, noise, PACE_PRIOR_CELLS)
        self._paces = [covariates.local_mean(timeline, moves, radius, usual, PACE_PRIOR_CELLS) for radius in RADII]
        self._paces.append(usual)
        self._means = [covariates.local_mean(timeline, linear.values, radius, guess) for radius in RADII]
        self._known_shares = linear.known.mean(axis=1, dtype=np.float32)

    def has_neighbour(self, column: int, rows: Indices) -> Mask:
        """With no known value within reach, a hole is left to its own row."""
        return np.maximum(*(side[rows, column] for side in self.linear.sides)) >= 0

    def describe(self, column: int, rows: Indices, companions: Matrix) -> Holes:
        linear, timeline, beside = self.linear, self.linear.timeline, companions.astype(np.intp)
        guess = np.ascontiguousarray(self.guess[:, column])
        before, after = (np.ascontiguousarray(side[:, column]) for side in linear.sides)
        gaps, centre = timeline.gaps(rows, before[rows], after[rows]), guess[rows]
        paces = [pace[rows, column] for pace in self._paces]
        units = paces[1] * np.sqrt(gaps.depths.clip(0.25, RADII[1]))
        plain = [gaps.line(guess), guess[gaps.first], linear.level[rows, column]]
        values = [*plain, guess[gaps.last], *(mean[rows, column] for mean in self._means)]
        values += [guess[timeline.beside(rows, side * step)] for step in NEARBY for side in (-1, 1)]
        leads = [value - centre for value in values]
        leads += self._slopes(gaps, guess, before, after) + self._echoes(gaps, guess, column)
        facts = [centre, *(np.log(part + 0.1) for part in (gaps.back, gaps.ahead, gaps.depths)), np.log(paces[1])]
        facts += [np.log(paces[0] / paces[1]), np.log(paces[2] / paces[1]), before[rows] < 0, after[rows] < 0]
        facts += [guess[gaps.first] == guess[gaps.last], gaps.shares, self._known_shares[rows]]
        facts += self._peer_facts(rows, column, paces[1]) + self._calendar(gaps)
        strays = gaps.strays(self.guess)[:, beside]
        facts.append(np.log(0.1 + (np.abs(strays) / self._paces[1][rows][:, beside]).mean(axis=1)))
        others = [strays, self.guess[rows][:, beside], linear.known[rows][:, beside]]
        return Holes(
            centre,
            units,
            (np.array(leads, np.float32) / units).T,
            np.array(facts, np.float32).T,
            np.concatenate(others, axis=1, dtype=np.float32),
            np.array(plain).T,
            gaps.depths,
            self._known_shares[rows],
        )

    def _slopes(self, gaps: Gaps, guess: Matrix, before: Rows, after: Rows) -> list[Matrix]:
        """How far each end's own slope would lead away from the straight line."""
        times = self.linear.timeline.times
        across = (guess[gaps.last] - guess[gaps.first]) / np.maximum(times[gaps.last] - times[gaps.first], 1)
        leads = []
        for end, side, sign, share in ((gaps.first, before, 1, 1 - gaps.shares), (gaps.last, after, -1, gaps.shares)):
            far = end
            for hops in (1, 3):
                for _ in range(hops):
                    far = np.where(side[far] < 0, far, side[far])
                slope = sign * (guess[end] - guess[far]) / np.maximum(np.abs(times[end] - times[far]), 1)
                leads.append(sign * (slope - across) * np.minimum(gaps.depths, RADII[1]) * share)
        return leads

    def _echoes(self, gaps: Gaps, guess: Matrix, column: int) -> list[Matrix]:
        """How the cycles and the other groups stray across the same gap."""
        linear, centre, own = self.linear, guess[gaps.rows], gaps.strays(guess)
        leads = [gaps.strays(cycle[:, column]) - own for cycle in linear.cycles]
        for period in linear.design.periods:
            for offset in (-period, period) if linear.design.looks_ahead else (-period,):
                rows = linear.timeline.at(offset)
                echo = np.where(rows < 0, np.nan, guess[rows])
                leads += [np.nan_to_num(gaps.strays(echo) - own), np.nan_to_num(echo[gaps.rows] - centre)]
        for peer in linear.peer_lines:
            leads += [gaps.strays(peer[:, column]) - own, peer[gaps.rows, column] - centre]
        if linear.design.peers and linear.peers is None:
            leads += [np.zeros_like(centre)] * (2 * len(covariates.PEER_POWERS))
        return leads

    def _peer_facts(self, rows: Indices, column: int, paces: Matrix) -> list[Matrix]:
        peers = self.linear.peers
        distances = peers.distances[rows, column] if peers else np.full(len(rows), np.nan)
        return [np.isnan(distances), np.nan_to_num(np.log(distances / paces))]

    def _calendar(self, gaps: Gaps) -> list[Matrix]:
        design, times = self.linear.design, self.linear.timeline.times[gaps.rows]
        facts = []
        for period in design.periods if design.dated else ():
            angles = (times % period * (2 * np.pi / period)).astype(np.float32)
            facts += [wave(turns * angles) for turns in HARMONICS for wave in (np.sin, np.cos)]
        return facts

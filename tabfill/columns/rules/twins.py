"""Near copies, such as the start and the end of a trip, or a figure in one year and the next.

Their difference is too small for a network to see beside their spread, so each is filled relative to the others.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from tabfill.columns.base import UsedColumn, Values
from tabfill.tables.batches import Flags

NEAR = 0.04
"""A twin's residual, as a share of its spread. Below this, a straight line beats the model."""
LEAST_ROWS = 20
SEARCH_ROWS = 5000
LEVELS = np.linspace(0.005, 0.995, 34)
SOLVED_CELLS = 1 << 22


class Link(Struct, frozen=True):
    """On their own scales, one column is `slope` times the other plus `offset`, give or take `deviation`."""

    column: int
    other: int
    slope: float
    offset: float
    deviation: float


class Guess(NamedTuple):
    means: Values
    deviations: Values
    is_anchored: Flags
    """For each row: whether one of the twins is known."""


class Twins(Struct, frozen=True):
    """The links form a tree."""

    links: tuple[Link, ...]
    residuals: tuple[float, ...]
    """The quantiles at LEVELS of the links' residuals, in deviations."""

    def __post_init__(self) -> None:
        if not self.links or len(self.residuals) != len(LEVELS) or min(link.deviation for link in self.links) <= 0:
            raise ValueError("twins need links and residuals")

    @property
    def members(self) -> list[int]:
        return sorted({place for link in self.links for place in (link.column, link.other)})

    def guess(self, scaled: Values, unknown: Flags, uniforms: Values | None = None) -> Guess:
        """The members' likeliest values, or a draw of them. A row with none known keeps its first member."""
        members, is_anchored = self.members, np.asarray(~unknown.all(axis=1))
        unknown = unknown & (is_anchored[:, None] | (np.arange(len(members)) > 0))
        design = np.zeros((len(self.links), len(members)))
        for row, link in enumerate(self.links):
            design[row, [members.index(link.column), members.index(link.other)]] = (
                np.array([1, -link.slope]) / link.deviation
            )
        known = np.where(unknown, 0, scaled)
        goals = np.array([link.offset / link.deviation for link in self.links]) - known @ design.T
        if uniforms is not None:
            goals += self.quantile(uniforms[:, : len(self.links)])
        means, deviations, size = known.copy(), np.zeros(known.shape), max(1, SOLVED_CELLS // len(members) ** 2)
        for start in range(0, len(known), size):
            rows = slice(start, start + size)
            free = unknown[rows, :, None] & unknown[rows, None, :]
            covariance = np.linalg.inv(np.where(free, design.T @ design, np.eye(len(members)))) * free
            means[rows] += np.einsum("rab,rb->ra", covariance, goals[rows] @ design)
            deviations[rows] = np.sqrt(np.einsum("raa->ra", covariance))
        return Guess(means, deviations, is_anchored)

    def quantile(self, levels: Values | float) -> Values:
        return np.asarray(np.interp(levels, LEVELS, self.residuals))


def find_twins(columns: Mapping[int, UsedColumn], values: Values) -> list[Twins]:
    places, values = list(columns), values[:: 1 + len(values) // SEARCH_ROWS]
    if len(places) < 2 or len(values) < LEAST_ROWS:
        return []
    scaled = np.column_stack([columns[place].to_scale(values[:, place]) for place in places])
    known = (~np.isnan(scaled)).astype(float)
    centred = np.nan_to_num(scaled - np.nansum(scaled, axis=0) / known.sum(axis=0).clip(1))
    counts = known.T @ known
    means = centred.T @ known / counts.clip(1)
    variances = np.square(centred).T @ known / counts.clip(1) - means**2
    covariances = centred.T @ centred / counts.clip(1) - means * means.T
    unexplained = 1 - covariances**2 / np.maximum(variances * variances.T, 1e-300)
    trees: dict[int, list[tuple[Link, Values]]] = {}
    roots = list(range(len(places)))
    # Kruskal's algorithm: the closest pairs first, and no circles.
    for one, other in sorted(
        np.argwhere((unexplained < NEAR**2) & (counts >= LEAST_ROWS)), key=lambda at: unexplained[*at]
    ):
        if roots[one] != roots[other] and (
            found := _link(places[one], places[other], scaled[:, one], scaled[:, other])
        ):
            old, new = roots[one], roots[other]
            trees[new] = [*trees.get(new, []), *trees.pop(old, []), found]
            roots = [new if root == old else root for root in roots]
    return [_twins(tree) for tree in trees.values()]


def _link(column: int, other: int, own: Values, others: Values) -> tuple[Link, Values] | None:
    known = ~np.isnan(own + others)
    own, others = own[known], others[known]
    slope = float(np.cov(own, others)[0, 1] / others.var(ddof=1))
    residuals = own - slope * others
    # A few huge values make any two columns correlate, so the middle of the column must agree too.
    if not np.subtract(*np.quantile(residuals, [0.75, 0.25])) < NEAR * np.subtract(*np.quantile(own, [0.75, 0.25])):
        return None
    deviation = max(float(residuals.std()), 1e-7 * float(own.std()))
    return Link(column, other, slope, float(residuals.mean()), deviation), (residuals - residuals.mean()) / deviation


def _twins(tree: Sequence[tuple[Link, Values]]) -> Twins:
    links, residuals = zip(*tree, strict=True)
    return Twins(links, tuple(np.quantile(np.concatenate(residuals), LEVELS).tolist()))

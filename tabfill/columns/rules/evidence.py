"""Search for the conditions under which a column is never observed.

A skipped question has a sharp edge: no values on one side, and plenty right across it. Holes that are merely likelier
for some rows thin out gradually. And those of one place or one period are a gap in the record, to be filled.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabfill.columns.base import UsedColumn, Values
from tabfill.columns.identifiers import names_a_group, names_a_time
from tabfill.columns.rules.structural import Clause, StructuralHoles
from tabfill.tables.batches import Flags, Positions

FALSE_ALARM = 1e-4
"""The chance that holes scattered at random give any condition at all."""
STRAY_SHARE = 0.01
MOST_ANSWERS = 30
"""A column with more categories than this tells groups apart, and is no question."""
EDGE_ROWS = 30
LEAST_EDGE_SHARE = 0.25
"""Right across the edge, values must be at least this share as common as in all the other rows."""
FARTHEST_DEVIATIONS = 3
SCREENED_ROWS = 8
SEARCH_ROWS, PAIR_ROWS = 50_000, 6000
MOST_COLUMNS_PAIRED = 100
MOST_CONDITIONS = 30
PERIODS = 50
CLUSTERED_SHARE = 1 / 3
SEEDS, SEED_DEVIATIONS = 2, 6


def find_structural_holes(
    columns: Sequence[UsedColumn], values: Values, holes: Flags, label: str | None
) -> list[StructuralHoles]:
    step = 1 + len(values) // SEARCH_ROWS
    values, holes = values[::step], holes[::step]
    targets = np.flatnonzero(holes.any(axis=0) & ~holes.all(axis=0)).tolist()
    if not targets:
        return []
    search = _Search.of(columns, values, holes, label)
    found = {target: list(search.singles(target, np.ones(len(values), bool))) for target in targets}
    # What one question is skipped for needs less evidence to explain another's holes.
    shared = list(dict.fromkeys(clause for clauses in found.values() for clause in clauses))[: MOST_CONDITIONS**2]
    conditions = []
    for target in targets:
        explained = np.zeros(len(values), bool)
        borrowed = (clause for clause in shared if clause.cause != target and search.is_empty(target, (clause,)))
        singles: list[tuple[Clause, ...]] = [(clause,) for clause in dict.fromkeys([*found[target], *borrowed])]
        chosen = search.fewest(target, singles, explained)
        if len(columns) <= MOST_COLUMNS_PAIRED and holes[~explained, target].sum() >= EDGE_ROWS:
            chosen += search.fewest(target, list(search.pairs(target, ~explained)), explained)
        conditions += [StructuralHoles(target, clauses) for clauses in chosen]
    return conditions


@dataclass
class _Search:
    values: Values
    holes: Flags
    levels: list[Clause]
    """The clauses on categories and on other columns' holes."""
    members: np.ndarray
    """For each of those, 1 for its rows."""
    orders: dict[tuple[int, str], Positions]
    """For each column of numbers and each of its ends, the rows from that end inwards."""
    groups: list[Values]
    surprise_needed: float

    @classmethod
    def of(cls, columns: Sequence[UsedColumn], values: Values, holes: Flags, label: str | None) -> _Search:
        levels, orders, groups = list[Clause](), dict[tuple[int, str], Positions](), list[Values]()
        for place, column in enumerate(columns):
            cells, known = values[:, place], np.flatnonzero(~np.isnan(values[:, place]))
            if column.name == label or not len(known):
                continue
            if column.kind == "date" or names_a_time(column.name):
                groups.append(np.floor((cells - cells[known].min()) / (np.ptp(cells[known]) or 1) * PERIODS))
            elif len(column.labels) > MOST_ANSWERS or (column.labels and names_a_group(column.name)):
                groups.append(cells)
            else:
                levels += [Clause(place, "=", value) for value in column.answers]
                if column.is_ordered:
                    rising = known[np.argsort(cells[known], kind="stable")]
                    orders |= {(place, "<"): rising, (place, ">"): rising[::-1]}
            if holes[:, place].any():
                levels += [Clause(place, "observed"), *([Clause(place, "blank")] if column.is_tick_box else [])]
        members = np.array([level.holds(values, holes) for level in levels], np.float32).reshape(-1, len(values))
        tests = max(1, len(levels) + len(orders)) * int(holes.any(axis=0).sum())
        return cls(values, holes, levels, members, orders, groups, math.log(tests / FALSE_ALARM))

    def singles(self, target: int, rows: Flags) -> Iterator[Clause]:
        """The clauses under which the target is empty, among some rows."""
        observed = ~self.holes[:, target] & rows
        # Not even all of its holes together could be evidence enough.
        if _surprise(rows.sum() - observed.sum(), 0, 1 - 1 / max(2, rows.sum())) < self.surprise_needed:
            return
        sizes = self._sizes if rows.all() else self.members @ rows.astype(np.float32)
        strays = self.members @ observed.astype(np.float32)
        for level in np.flatnonzero((strays <= STRAY_SHARE * sizes) & (sizes > 2)):
            size, clause = float(sizes[level]), self.levels[level]
            # With all the other rows observed, the chance is that of these very rows being the holes.
            rate = float((observed.sum() - strays[level]) / max(rows.sum() - size, 1))
            rate = min(rate, float(observed.sum() / rows.sum()) * 1.5, 1 - 1 / rows.sum())
            if clause.cause != target and _surprise(size, strays[level], rate) > self.surprise_needed:
                yield clause
        ends = self._ends
        if rows.all():
            most_strays = min(1, int(STRAY_SHARE * len(rows)))
            strays = observed.take(self._outermost).sum(axis=0, dtype=np.uint8)
            ends = [ends[at] for at in np.flatnonzero(strays <= most_strays)]
        for cause, test in ends:
            order = self.orders[cause, test][rows[self.orders[cause, test]]]
            if cause != target and np.count_nonzero(observed[order[:SCREENED_ROWS]]) <= 1:
                edge = self._edge(self.values[order, cause], observed[order])
                if edge is not None:
                    yield Clause(cause, "<" if test == "<" else ">", edge)

    @cached_property
    def _outermost(self) -> Positions:
        """A column for each of the ends."""
        places = np.arange(SCREENED_ROWS)
        rows = np.array([order.take(places, mode="wrap") for order in self.orders.values()], np.intp)
        return np.ascontiguousarray(rows.reshape(-1, SCREENED_ROWS).T)

    @cached_property
    def _ends(self) -> list[tuple[int, str]]:
        return list(self.orders)

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.asarray(self.members.sum(axis=1))

    def _edge(self, cells: Values, observed: Flags) -> float | None:
        """The first value at which the column applies, going inwards."""
        cuts, strays = np.flatnonzero(np.diff(cells)) + 1, np.cumsum(observed)
        cuts = cuts[strays[cuts - 1] <= STRAY_SHARE * cuts]
        if not len(cuts) or not strays[-1]:
            return None
        cut = int(cuts[np.argmax(_surprise(cuts, strays[cuts - 1], min(observed.mean(), 0.99)))])
        # Tied values have no order, so the edge takes in all of them.
        end = cut + np.flatnonzero(np.append(cells[cut:], np.nan)[EDGE_ROWS:] != cells[cut:][:EDGE_ROWS][-1])[:1].sum()
        across, near = observed[cut : end + EDGE_ROWS], min(cut, 5 * EDGE_ROWS)
        rate = min((across.sum() - 1) / len(across), float(observed[cut:].mean()), 1 - 1 / len(cells))
        is_sharp = rate >= LEAST_EDGE_SHARE * observed[cut:].mean()
        surprise = _surprise(near, observed[cut - near : cut].sum(), rate)
        # Far out in a tail, a smooth rise of the holes with the value looks like an edge among the few rows there.
        is_sharp &= abs(cells[cut // 2] - cells.mean()) < FARTHEST_DEVIATIONS * cells.std()
        return float(cells[cut]) if is_sharp and surprise > self.surprise_needed else None

    def pairs(self, target: int, rows: Flags) -> Iterator[tuple[Clause, ...]]:
        """Start from the clauses that go with holes most, and refine each clause within the other's rows."""
        seeds, members = self._seeds
        is_searched = np.arange(len(rows)) % (1 + len(rows) // PAIR_ROWS) == 0
        rows = rows & is_searched
        holes = self.holes[:, target] & rows
        share = holes.sum() / max(1, rows.sum())
        sizes, hits = (members @ np.array([rows[is_searched], holes[is_searched]], np.float32).T).T
        deviations = (hits - share * sizes) / np.sqrt(
            np.maximum(sizes * share * (1 - share) * (1 - sizes / rows.sum()), 1)
        )
        ranked = [seeds[at] for at in np.argsort(-deviations)[: np.count_nonzero(deviations > SEED_DEVIATIONS)]]
        for seed in [seed for seed in ranked if seed.cause != target][:SEEDS]:
            for second in self.singles(target, rows & seed.holds(self.values, self.holes)):
                for first in self.singles(target, rows & second.holds(self.values, self.holes)):
                    if first.cause == seed.cause != second.cause and self.is_empty(target, (first, second)):
                        yield first, second

    @cached_property
    def _seeds(self) -> tuple[list[Clause], np.ndarray]:
        """The levels, with the outer half and fifth of each number; and their members among the rows searched."""
        seeds, step = list(self.levels), 1 + len(self.values) // PAIR_ROWS
        for (cause, test), order in self.orders.items():
            edges = self.values[order[[len(order) // 2, len(order) // 5]], cause].tolist()
            seeds += [Clause(cause, "<" if test == "<" else ">", edge) for edge in edges]
        values, holes = self.values[::step], self.holes[::step]
        return seeds, np.array([seed.holds(values, holes) for seed in seeds], np.float32).reshape(-1, len(values))

    def is_empty(self, target: int, clauses: tuple[Clause, ...]) -> bool:
        inside, observed = StructuralHoles(target, clauses).holds(self.values, self.holes), ~self.holes[:, target]
        size, strays = int(inside.sum()), int((observed & inside).sum())
        return strays <= STRAY_SHARE * size and bool(_surprise(size, strays, observed.mean()) > self.surprise_needed)

    def fewest(self, target: int, candidates: list[tuple[Clause, ...]], explained: Flags) -> list[tuple[Clause, ...]]:
        """The widest first, and of the others those that explain more holes. Marks their rows as explained."""
        chosen, holes = list[tuple[Clause, ...]](), self.holes[:, target]
        regions = {clauses: StructuralHoles(target, clauses).holds(self.values, self.holes) for clauses in candidates}
        for clauses in sorted(regions, key=lambda clauses: (-regions[clauses].sum(), clauses[0].test != "=")):
            inside = regions[clauses]
            if (inside & ~explained & holes).any() and len(chosen) < MOST_CONDITIONS and not self._is_clustered(inside):
                chosen.append(clauses)
                explained |= inside
        return chosen

    def _is_clustered(self, inside: Flags) -> bool:
        """Whether rows come from far fewer places or periods than as many random rows would."""
        for group in self.groups:
            known = ~np.isnan(group)
            sizes = np.unique(group[known], return_counts=True)[1]
            expected = (1 - (1 - inside[known].mean()) ** sizes).sum()
            if len(np.unique(group[inside & known])) <= CLUSTERED_SHARE * expected:
                return True
        return False


def _surprise(rows: np.ndarray | float, strays: np.ndarray | float, rate: float) -> np.ndarray:
    """The log of how much likelier so few values are in an empty region than at the given rate."""
    rate = max(rate, 1e-9)
    return np.asarray((rows - strays) * -np.log1p(-rate) + strays * np.log(STRAY_SHARE / 2 / rate))

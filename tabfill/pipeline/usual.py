"""Learn what an ordinary file looks like, so that a later one can be told from it."""

import numpy as np

from tabfill.checkpoint.manifest import Profile, Usual, UsualColumn
from tabfill.columns.base import UsedColumn, Values
from tabfill.columns.numbers import NumberColumn
from tabfill.context.habits import find_habits
from tabfill.context.keys import Hashes, Keys, Places
from tabfill.tables.batches import Positions

RUN_LEVEL = 0.99
"""Of the cells, by the length of their run of equal values. The rest may be a sensor that was stuck at fit too."""
GAP_LEVEL = 0.95
"""Of the cells, by the length of their run of holes. Outages that take up more than the rest are a column's habit."""
FEWEST_CHANGES = 20
MOSTLY_EMPTY = 0.5
MOST_RELATED, RELATED_ROWS = 40, 20_000
FEWEST_RELATED_ROWS = 50


def run_lengths(groups: Hashes, cells: Values) -> tuple[Positions, Values]:
    """The length and the value of each run of equal cells within a group. A hole neither ends a run nor counts."""
    known = ~np.isnan(cells)
    groups, cells = groups[known], cells[known]
    is_first = np.ones(len(cells), bool)
    is_first[1:] = (cells[1:] != cells[:-1]) | (groups[1:] != groups[:-1])
    return np.diff(np.flatnonzero(is_first), append=len(cells)), cells[is_first]


def by_group_and_time(places: Places) -> Positions:
    rows = np.flatnonzero(~np.isnan(places.times))
    return rows[np.lexsort((places.times[rows], places.groups[rows]))]


def has_one_scale(column: UsedColumn) -> bool:
    return isinstance(column, NumberColumn) and column.scale_name in ("linear", "logarithmic")


def z_scores(column: UsedColumn, cells: Values) -> Values:
    assert isinstance(column, NumberColumn)
    return (column.to_scale(cells) - column.centre) / column.scale


def learn_usual(profile: Profile, values: Values, keys: Keys | None = None, places: Places | None = None) -> Usual:
    """Without keys, the rows are taken in the file's order."""
    used, together = profile.schema.used, np.zeros(len(values), np.uint64)
    places = places or Places(together, np.arange(len(values), dtype=float))
    rows, by_time = by_group_and_time(places), np.argsort(places.times, kind="stable")
    groups, thinning = places.groups[rows], profile.rows / len(values)
    columns = []
    for column, cells in zip(used, values.T, strict=True):
        in_order = cells[rows]
        runs, across = run_lengths(groups, in_order)[0], run_lengths(together, cells[by_time])[0]
        run, flat = (round(thinning * _covering(lengths, lengths, RUN_LEVEL)) for lengths in (runs, across))
        varies = column.kind != "date" and len(across) > FEWEST_CHANGES
        varies_in_groups = varies and len(runs) > 2 * np.count_nonzero(np.diff(groups)) + FEWEST_CHANGES
        lengths, is_hole = run_lengths(groups, np.isnan(in_order).astype(float))
        is_number = has_one_scale(column)
        columns.append(
            UsualColumn(
                run=run if varies_in_groups else None,
                flat=max(run, flat) if varies else None,
                gap=round(thinning * _covering(lengths * is_hole, lengths, GAP_LEVEL)),
                smallest=float(np.abs(cells[np.abs(cells) > 0]).min(initial=1e300)) if is_number and varies else 0.0,
                rises=is_number and bool(find_habits(groups, in_order[:, None], [0], [0]).cumulative),
            )
        )
    related = [
        place
        for place, column in enumerate(used)
        if has_one_scale(column) and columns[place].flat and not columns[place].rises
        if profile.hole_shares[column.name] <= MOSTLY_EMPTY and not (keys and column.name in keys.names)
    ][: MOST_RELATED if len(values) >= FEWEST_RELATED_ROWS else 0]
    some = values[:: 1 + len(values) // RELATED_ROWS]
    scores = np.array([z_scores(used[place], some[:, place]) for place in related]).reshape(len(related), len(some))
    known, scores = (~np.isnan(scores)).astype(float), np.nan_to_num(scores)
    covariance = scores @ scores.T / np.maximum(known @ known.T, 1)
    return Usual(columns, keys if keys and keys.time else None, related, covariance.round(3).tolist())


def _covering(sizes: Positions | Values, cells: Positions, level: float) -> float:
    """The size that covers this share of the cells, where each size stands for some of them."""
    return float(np.quantile(sizes, level, weights=cells, method="inverted_cdf")) if len(sizes) else 0.0

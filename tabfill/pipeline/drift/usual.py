"""Learn what an ordinary file looks like, so that a later one can be told from it."""

import numpy as np
from msgspec import structs

from tabfill.checkpoint.manifest import Profile, Usual, UsualColumn
from tabfill.columns.base import Values
from tabfill.context.habits import find_habits
from tabfill.context.keys import Hashes, Keys, Places
from tabfill.tables.batches import Positions

RUN_LEVEL = 0.99
"""Of the cells, by the length of their run of equal values. The rest may be a sensor that was stuck at fit too."""
GAP_LEVEL = 0.95
"""Of the cells, by the length of their run of holes. Outages that take up more than the rest are a column's habit."""
FEWEST_CHANGES = 20
MOSTLY_EMPTY = 0.5
LONG_TAIL = 2
"""The upper half of the values spans so many times the lower."""
SOFTNESS_LEVEL = 0.1
MOST_RELATED, MOST_ROWS = 40, 20_000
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


def z_scores(columns: list[UsualColumn], places: list[int], values: Values) -> Values:
    """A row for each of the places."""
    scores = [(columns[at].to_scale(values[:, at]) - columns[at].centre) / columns[at].scale for at in places]
    return np.array(scores).reshape(len(places), len(values))


def learn_usual(profile: Profile, values: Values, keys: Keys | None = None, places: Places | None = None) -> Usual:
    """Without keys, the rows are taken in the file's order."""
    used, together = profile.schema.used, np.zeros(len(values), np.uint64)
    places = places or Places(together, np.arange(len(values), dtype=float))
    rows, by_time = by_group_and_time(places), np.argsort(places.times, kind="stable")
    groups, columns, related = places.groups[rows], [], []
    for place, (column, cells) in enumerate(zip(used, values.T, strict=True)):
        usual = UsualColumn()
        if column.kind != "date":
            usual = _learn_runs(groups, cells[rows], cells[by_time], profile.rows / len(values))
        if usual.flat and column.scale_name in ("linear", "logarithmic"):
            rises = bool(find_habits(groups, cells[rows, None], [0], [0]).cumulative)
            usual = _with_scale(structs.replace(usual, rises=rises), cells[~np.isnan(cells)])
            is_key = keys and column.name in keys.names
            if not rises and not is_key and profile.hole_shares[column.name] <= MOSTLY_EMPTY:
                related.append(place)
        columns.append(usual)
    related = related[:MOST_RELATED] if len(values) >= FEWEST_RELATED_ROWS else []
    scores = z_scores(columns, related, values[:: 1 + len(values) // MOST_ROWS])
    known, scores = (~np.isnan(scores)).astype(float), np.nan_to_num(scores)
    covariance = scores @ scores.T / np.maximum(known @ known.T, 1)
    return Usual(columns, keys if keys and keys.time else None, related, covariance.round(3).tolist())


def _learn_runs(groups: Hashes, by_group: Values, by_time: Values, thinning: float) -> UsualColumn:
    """A run in a sample stands for one that is `thinning` times as long in the table."""
    within, across = run_lengths(groups, by_group)[0], run_lengths(np.zeros(len(by_time), np.uint64), by_time)[0]
    run, flat = (round(thinning * _covering(lengths, lengths, RUN_LEVEL)) for lengths in (within, across))
    lengths, is_hole = run_lengths(groups, np.isnan(by_group).astype(float))
    varies_in_groups = len(within) > 2 * np.count_nonzero(np.diff(groups)) + FEWEST_CHANGES
    return UsualColumn(
        run=run if varies_in_groups else None,
        flat=max(run, flat) if len(across) > FEWEST_CHANGES else None,
        gap=round(thinning * _covering(lengths * is_hole, lengths, GAP_LEVEL)),
    )


def _with_scale(usual: UsualColumn, known: Values) -> UsualColumn:
    """An amount with a long tail passes its maximum by factors, where a temperature passes it by degrees."""
    sizes, some = np.abs(known[known != 0]), known[:: 1 + len(known) // MOST_ROWS]
    low, middle, high = np.quantile(some, [0.01, 0.5, 0.99])
    if high - middle > LONG_TAIL * (middle - low):
        usual = structs.replace(usual, softness=float(np.quantile(sizes, SOFTNESS_LEVEL)))
    scaled = usual.to_scale(some)
    return structs.replace(
        usual, smallest=float(sizes.min()), centre=float(scaled.mean()), scale=float(scaled.std()) or 1.0
    )


def _covering(sizes: Positions | Values, cells: Positions, level: float) -> float:
    """The size that covers this share of the cells, where each size stands for some of them."""
    return float(np.quantile(sizes, level, weights=cells, method="inverted_cdf")) if len(sizes) else 0.0

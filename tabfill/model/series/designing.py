"""Choose the shape of a series model for some rows."""

import numpy as np
from msgspec import structs

from tabfill.model.layout import Indices, Layout, Matrix
from tabfill.model.series import autoregression, covariates
from tabfill.model.series.stretch import REACH, Design, lay_out
from tabfill.model.series.timeline import Times

CYCLES_IN_REACH = 4
MOST_LAGS = 3
ROWS_PER_LAG = 4  # Of a usual group.
FEWEST_ROWS_FOR_PEERS = 16
LONG_GROUP = 100  # With so many rows, a group tells its own level, with no help from the column's mean.
DRIFT_CORRELATION = 0.85
SPARSE_SHARE = 0.3


def choose_design(
    layout: Layout,
    columns: list[int],
    groups: Indices,
    times: Times,
    matrix: Matrix,
    *,
    looks_ahead: bool,
    regular: bool,
    periods: tuple[int, ...],
    dated: bool,
) -> Design:
    """For rows in order of group and time, of which these columns are to be filled."""
    numbers = tuple(column for column in columns if column < layout.numbers)
    categories = tuple(column for column in columns if column >= layout.numbers)
    sizes = tuple(layout.sizes[column - layout.numbers] for column in categories)
    reach = int(np.clip(CYCLES_IN_REACH * max(periods, default=0), *REACH))
    design = Design(numbers, categories, sizes, looks_ahead, regular, reach, 0, periods, dated)
    stretch = lay_out(design, groups, times, matrix[:, (numbers or categories)[:2]])
    links, is_timed = autoregression.chains(stretch.starts), bool(np.ptp(times))
    usual = np.median(links.before + links.after + 1)
    order = int(np.clip(usual // ROWS_PER_LAG, 1, MOST_LAGS if regular else 1)) if is_timed and usual > 1 else 0
    # Other groups' likeness is measured over the whole window, later rows included.
    has_peers = looks_ahead and regular and usual >= FEWEST_ROWS_FOR_PEERS
    # The Gaussian that reads other groups can be fitted only if some number has them.
    found = covariates.peers(stretch.timeline, stretch.matrix).distances if has_peers else np.nan
    peers = not np.isnan(found).all()
    is_long = bool(np.median(np.bincount(groups)[groups]) >= LONG_GROUP)
    drifting = tuple(at for at in numbers if is_long and _follows_time(groups, times, matrix[:, at]))
    is_sparse = looks_ahead and bool(periods) and 0 < len(numbers) <= autoregression.BLOCK
    is_sparse = is_sparse and bool(np.isnan(matrix[:, numbers]).mean() > SPARSE_SHARE)
    return structs.replace(design, order=order, peers=peers, drifting=drifting, is_sparse=is_sparse)


def _follows_time(groups: Indices, times: Times, scores: Matrix) -> bool:
    known = ~np.isnan(scores)
    owners = groups[known]
    sizes = np.maximum(np.bincount(owners), 1)
    when, what = (part - (np.bincount(owners, part) / sizes)[owners] for part in (times[known], scores[known]))
    together, spreads = np.bincount(owners, when * what), np.bincount(owners, when**2) * np.bincount(owners, what**2)
    return bool(sizes @ (np.abs(together) / np.sqrt(spreads + 1e-30)) > DRIFT_CORRELATION * len(owners))

"""Choose which observed cells to hide. Every mechanism hides exactly the number asked for."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tabfill.columns.base import Values
from tabfill.errors import TabfillError
from tabfill.evaluation import RUN_MECHANISMS
from tabfill.tables.batches import Flags

DEFAULT_RATE = 0.2
SLOPE = 1.5
"""Log-odds of a hole for each standard deviation of its cause."""
DRIVER_SHARE = 0.3
OWN_PATTERN_ROWS = 0.25
FEWEST_CELLS_TO_SCORE = 30
VALUE_FREE = ("mcar", "middle-third", "outer-thirds", *RUN_MECHANISMS)


class Field(NamedTuple):
    """A table as the mechanisms see it."""

    values: Values
    """Numbers and category codes, NaN where unknown. Mechanisms in VALUE_FREE do not read them."""
    hideable: Flags
    """The observed cells of the columns that may be touched."""
    is_ordered: Flags
    """The columns that hold numbers or dates."""


def choose_cells(field: Field, mechanism: str, rate: float, rng: np.random.Generator) -> Flags:
    total = round(rate * np.count_nonzero(field.hideable))
    eligible, drivers = _eligible(field, mechanism, total, rng)
    capacities = eligible.sum(axis=0)
    _require_reach(mechanism, rate, total, int(capacities.sum()), field.hideable)
    hidden = np.zeros(eligible.shape, bool, order="F")
    pickers: dict[str, Callable[[int, np.ndarray, int], np.ndarray]] = {
        "mar": lambda _, rows, count: _logistic((drivers @ rng.standard_normal(drivers.shape[1]))[rows], count, rng),
        "mnar": lambda column, rows, count: _logistic(field.values[rows, column], count, rng),
        "paper-mar": lambda _, rows, count: _proportional(np.exp(history.min() - history[rows]), count, rng),
        "paper-mnar": lambda column, rows, count: _proportional(
            np.exp(-rng.random() * _unit(field.values[:, column])[rows]), count, rng
        ),
    }
    history = np.zeros(len(hidden))
    for column, quota in enumerate(_apportion(total, capacities)):
        if quota:
            rows = np.flatnonzero(eligible[:, column])
            picked = (
                pickers[mechanism](column, rows, quota)
                if mechanism in pickers
                else rng.choice(len(rows), quota, replace=False, shuffle=False)
            )
            hidden[rows[picked], column] = True
        if mechanism == "paper-mar":
            shown = ~hidden[:, column] & ~np.isnan(field.values[:, column])
            history += np.where(shown, rng.random() * _unit(field.values[:, column]), rng.random())
    return hidden


def _require_reach(mechanism: str, rate: float, total: int, capacity: int, hideable: Flags) -> None:
    if total > capacity:
        most = np.floor(1000 * capacity / np.count_nonzero(hideable)) / 1000
        raise TabfillError(
            f"{mechanism} can hide at most {most:g} of the observed cells here, so --rate {rate:g} is out of its reach"
        )


def _eligible(field: Field, mechanism: str, total: int, rng: np.random.Generator) -> tuple[Flags, Values]:
    """The cells that a mechanism can hide, and for mar the z-scores of the columns that stay observed."""
    eligible, counts = field.hideable.copy(order="F"), field.hideable.sum(axis=0)
    touched, drivers = np.flatnonzero(counts), np.flatnonzero(counts == 0)
    if mechanism in ("middle-third", "outer-thirds"):
        third = round(len(touched) / 3)
        middle = touched[third : len(touched) - third]
        eligible[:, middle if mechanism == "outer-thirds" else np.setdiff1d(touched, middle)] = False
    elif mechanism == "below-median":
        for column in touched:
            values = field.values[:, column]
            eligible[:, column] &= field.is_ordered[column] and values < np.nanmedian(values)
    elif mechanism == "mar" and not len(drivers):
        drivers = rng.permutation(touched)[: max(1, int(DRIVER_SHARE * len(touched)))]
        while len(drivers) > 1 and counts.sum() - counts[drivers].sum() < 1.1 * total:
            drivers = drivers[:-1]
        eligible[:, drivers] = False
    return eligible, np.column_stack(
        [_standard(field.values[:, column]) for column in drivers]
    ) if mechanism == "mar" and len(drivers) else np.empty((0, 0))


def _apportion(total: int, capacities: np.ndarray) -> list[int]:
    reached = np.cumsum(capacities, dtype=object) * total // max(1, int(capacities.sum()))
    return list(np.diff(reached, prepend=0))


def _standard(values: Values) -> Values:
    known = values[~np.isnan(values)]
    return np.nan_to_num((values - known.mean()) / (known.std() or 1)) if len(known) else np.zeros(len(values))


def _unit(values: Values) -> Values:
    known = values[~np.isnan(values)]
    return (
        np.nan_to_num((values - known.min()) / (np.ptp(known) or 1), nan=0.5) if len(known) else np.zeros(len(values))
    )


def _logistic(cause: Values, count: int, rng: np.random.Generator) -> np.ndarray:
    """Taking the highest after logistic noise is a logistic model whose intercept meets the count."""
    return np.argpartition(-SLOPE * _standard(cause) + rng.logistic(size=len(cause)), count - 1)[:count]


def _proportional(weights: Values, count: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic sampling in a random order, which meets both the count and each row's chance."""
    weights, certain = np.maximum(weights, 1e-300), np.zeros(len(weights), bool)
    while (over := ~certain & (weights * (count - certain.sum()) > (1 - 1e-9) * weights[~certain].sum())).any():
        certain |= over
    order, left = rng.permutation(np.flatnonzero(~certain)), count - int(certain.sum())
    marks = (rng.random() + np.arange(left)) / max(1, left) * weights[order].sum()
    return np.concatenate(
        [np.flatnonzero(certain), order[np.searchsorted(np.cumsum(weights[order]), marks).clip(max=len(order) - 1)]]
    )


def copy_patterns(hideable: Flags, patterns: Flags, rate: float | None, rng: np.random.Generator) -> Flags:
    """Give rows the holes of another table's rows: as often as they occur there, or as often as the rate needs."""
    count = len(hideable)
    if not (patterns & hideable.any(axis=0)).any():
        raise TabfillError("the file given to --like has no holes in the columns that may be hidden")
    if rate is None:
        return hideable & (
            patterns if len(patterns) == count else patterns[np.resize(rng.permutation(len(patterns)), count)]
        )
    patterns = patterns[(patterns & hideable.any(axis=0)).any(axis=1)]
    order, total = rng.permutation(count), round(rate * np.count_nonzero(hideable))
    cells = np.ascontiguousarray(hideable[order] & patterns[rng.integers(len(patterns), size=count)])
    places = np.flatnonzero(cells)
    _require_reach("--like", rate, total, len(places), hideable)
    cells.flat[places[total:]] = False
    return cells[np.argsort(order)]


def own_patterns(hideable: Flags, holes: Flags, rng: np.random.Generator) -> Flags:
    """Give some rows the holes of other rows."""
    patterns = holes[holes.any(axis=1)]
    chosen = rng.random((len(holes), 1)) < OWN_PATTERN_ROWS
    return top_up(hideable & chosen & patterns[rng.integers(len(patterns), size=len(holes))], hideable, holes, rng)


def top_up(hidden: Flags, hideable: Flags, holes: Flags, rng: np.random.Generator) -> Flags:
    """Hide enough of each column that has holes to score it."""
    for column in np.flatnonzero(holes.any(axis=0)):
        spare = np.flatnonzero(hideable[:, column] & ~hidden[:, column])
        lacking = min(FEWEST_CELLS_TO_SCORE, -(-hideable[:, column].sum() // 5)) - hidden[:, column].sum()
        hidden[rng.permutation(spare)[: max(0, lacking)], column] = True
    return hidden

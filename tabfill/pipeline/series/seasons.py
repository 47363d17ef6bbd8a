"""Keep a model that saw only part of a year from taking another season for the nearest that it knows."""

import numpy as np

from tabfill.columns.base import Values
from tabfill.columns.dates import YEAR, DateColumn
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.schema import AnyUsedColumn
from tabfill.context.finding import CLEAR_GAIN, Found
from tabfill.context.naming import role_of
from tabfill.pipeline.plan import Plan
from tabfill.pipeline.predict import Completed
from tabfill.tables.batches import Flags

MARGIN = 0.1  # Of the time that the model saw. So soon after it, its last days are still a good guide.
WIDENING = 1.3
YEAR_IN_PARTS = {"quarter": 3, "month": 11, "week": 51}  # The range of each, once it has been round.


def seasonal_columns(columns: list[AnyUsedColumn], found: Found) -> tuple[int, ...]:
    """The columns that tell the time of year, if time matters and they have not been round a whole one."""
    if found.gain < CLEAR_GAIN or not found.keys.in_seconds:
        return ()

    def is_partial(column: AnyUsedColumn) -> bool:
        if isinstance(column, DateColumn):
            is_key = any(part.name == column.name and part.role == "date" for part in found.keys.time)
            return is_key and (1 + 2 * MARGIN) * (column.high - column.low) < YEAR
        whole = YEAR_IN_PARTS.get(role_of(column.name, "number") or "", 0)
        return isinstance(column, NumberColumn) and column.high - column.low < whole

    return tuple(index for index, column in enumerate(columns) if is_partial(column))


def unseen_rows(columns: list[AnyUsedColumn], seasonal: tuple[int, ...], values: Values) -> Flags:
    unseen = np.zeros(len(values), bool)
    for index in seasonal:
        column, cells = columns[index], values[:, index]
        if isinstance(column, DateColumn | NumberColumn):
            margin = MARGIN * (column.high - column.low)
            unseen |= (cells < column.low - margin) | (cells > column.high + margin)
    return unseen


def without_unseen(columns: list[AnyUsedColumn], seasonal: tuple[int, ...], values: Values) -> Values:
    """The values as the rows' own model may see them."""
    unseen = unseen_rows(columns, seasonal, values)
    if not unseen.any():
        return values
    shown = values.copy(order="F")
    shown[np.flatnonzero(unseen)[:, None], list(seasonal)] = np.nan
    return shown


def with_wider_intervals(plan: Plan, unseen: Flags, completed: Completed) -> Completed:
    """Intervals were calibrated on the seasons that the model saw, and another one is further from the guess."""
    if completed.low is completed.values or not unseen.any():
        return completed
    low, high = completed.low.copy(), completed.high.copy()
    for index, column in enumerate(plan.columns):
        if column.kind == "continuous" and isinstance(column, NumberColumn):
            rows = np.flatnonzero(unseen & plan.for_model[:, index])
            guesses = completed.values[rows, index]
            for ends in (low, high):
                ends[rows, index] = column.snap(guesses + WIDENING * (ends[rows, index] - guesses))
    return completed._replace(low=low, high=high)

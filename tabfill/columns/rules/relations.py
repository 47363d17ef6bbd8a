"""Find all that holds between a table's columns, and solve the holes that it determines."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
from msgspec import Struct

from tabfill.columns.base import Values
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.rules.equations import Formula
from tabfill.columns.rules.formulas import find_formulas
from tabfill.columns.rules.lookups import Lookup, find_lookups
from tabfill.columns.rules.one_hot import OneHot, find_one_hot
from tabfill.columns.rules.orders import Order, find_orders
from tabfill.columns.rules.twins import Twins, find_twins
from tabfill.columns.schema import AnyUsedColumn
from tabfill.tables.batches import Flags

Relation = Formula | Lookup
MOST_COLUMNS_SEARCHED = 200


class Solution(Protocol):
    @property
    def target(self) -> int: ...

    @property
    def sources(self) -> tuple[int, ...]: ...

    def solve(self, values: Values) -> Values:
        """The target of each row, or NaN."""


class Constraints(Struct, frozen=True):
    """What a model's fills are made to keep, beside the relations."""

    orders: list[Order]
    one_hot: list[OneHot]
    twins: list[Twins]

    @property
    def places(self) -> list[int]:
        ordered = [place for order in self.orders for place in (order.lower, order.upper)]
        return [*ordered, *(place for group in (*self.one_hot, *self.twins) for place in group.members)]  # type: ignore[attr-defined]


def find_rules(
    columns: Sequence[AnyUsedColumn], values: Values, label: str | None, traits: set[str]
) -> tuple[list[Relation], Constraints]:
    searched = {place: column for place, column in enumerate(columns) if column.name != label}
    if len(searched) > MOST_COLUMNS_SEARCHED:
        return [], Constraints([], [], [])
    dates = {place: column for place, column in searched.items() if column.kind == "date"}
    amounts = {
        place: column
        for place, column in searched.items()
        if type(column) is NumberColumn
        and column.high > column.low
        and column.kind != "cyclic"
        and not column.detection
    }
    keyed = {place: column for place, column in searched.items() if place not in dates}
    measured = {place: column for place, column in amounts.items() if not column.values}
    return [*find_formulas(amounts, values), *find_lookups(keyed, values, traits)], Constraints(
        find_orders(amounts | dates, values), find_one_hot(searched, values), find_twins(measured | dates, values)
    )


def only(values: Values, rows: np.ndarray, places: Iterable[int]) -> Values:
    """Some rows of a table, of which only some columns are worth copying."""
    some = np.zeros((len(rows), values.shape[1]), order="F")
    for place in places:
        some[:, place] = values[rows, place]
    return some


def solve(solutions: Sequence[Solution], columns: Sequence[AnyUsedColumn], values: Values, wanted: Flags) -> Flags:
    """Fill in place the wanted cells that are determined, and say which those are."""
    solved, is_stuck = np.zeros(wanted.shape, bool, order="F"), not solutions
    # One solved cell may be what another solution lacked.
    while not is_stuck:
        is_stuck = True
        for solution in solutions:
            target = solution.target
            rows = np.flatnonzero(wanted[:, target] & ~solved[:, target])
            found = columns[target].rounded(solution.solve(only(values, rows, (target, *solution.sources))))
            values[rows, target], solved[rows, target] = found, ~np.isnan(found)
            is_stuck &= bool(np.isnan(found).all())
    return solved

"""The one column of numbers in a long table, where another column says which variable each row holds."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from tabfill.columns.amounts import describe_amounts, real_values
from tabfill.columns.base import UsedColumn, Values
from tabfill.columns.identifiers import name_words
from tabfill.columns.numbers import NumberColumn

MOST_VARIABLES = 2000
LEAST_ROWS = 3
UNLIKE_RATIO = 3
"""Variables whose spreads differ by this factor, or whose means differ by so many spreads, are unlike."""
_VALUE_NAMES = {"value", "val", "reading", "result", "measurement", "estimate", "wert"}
_VARIABLE_NAMES = {"variable", "var", "indicator", "measure", "metric", "parameter", "series", "analyte", "element"}
_VARIABLE_NAMES |= {"unit", "currency", "uom"}


class LongColumn(NumberColumn, frozen=True, kw_only=True, tag="long"):
    by: int
    """The variable's place among the used columns."""
    variables: tuple[NumberColumn | None, ...]
    """For each of its categories."""

    @property
    def refiner(self) -> None:
        return None

    @property
    def scale_name(self) -> str:
        return "by variable"

    @property
    def unit(self) -> float:
        return float(
            np.median([one.scale * one.slope(np.array([one.high + one.low]) / 2)[0] for one in self.variables if one])
        )

    def describe(self) -> str:
        return f"each of {sum(map(bool, self.variables))} variables has its own range and scale"

    def inliers(self, values: Values) -> Values:
        return np.where(np.isin(values, self.sentinels), np.nan, values)

    def pieces(self, table: Values) -> Iterator[tuple[UsedColumn, Any]]:
        codes = table[:, self.by]
        order = np.argsort(codes, kind="stable")
        edges = np.searchsorted(codes[order], np.arange(len(self.variables) + 1))
        for variable, start, end in zip(self.variables, edges, edges[1:], strict=False):
            if variable and end > start:
                yield structs.replace(variable, bounds=self.bounds), order[start:end]


def as_long(place: int, columns: list[Any], table: Values) -> LongColumn | None:
    """If the names suggest a long table, and the variables that one column tells apart are unlike."""
    column, values = columns[place], table[:, place]
    if type(column) is not NumberColumn or column.kind != "continuous" or column.detection or column.answers:
        return None
    is_named = bool(_VALUE_NAMES & set(name_words(column.name)[-1:]))
    few_numbers = sum(other.kind == "continuous" for other in columns) <= 3
    best, least_spread = None, np.inf
    for by, other in enumerate(columns):
        names_variables = bool(_VARIABLE_NAMES & set(name_words(other.name)))
        is_suggested = (names_variables and (is_named or few_numbers)) or (
            is_named and few_numbers and len(other.labels) <= 30
        )
        if not is_suggested or not 1 < len(other.labels) <= MOST_VARIABLES:
            continue
        known = ~np.isnan(values + table[:, by]) & ~np.isin(values, column.sentinels)
        order = np.argsort(table[known, by], kind="stable")
        groups = np.split(values[known][order], np.searchsorted(table[known, by][order], range(1, len(other.labels))))
        spreads = np.array([group.std() for group in groups if len(group) >= LEAST_ROWS and group.std()])
        if len(spreads) < 2 or max(spreads.max() / spreads.min(), values[known].std() / spreads.max()) < UNLIKE_RATIO:
            continue
        # A column named like a variable wins. Among others, the one that leaves the least spread does.
        spread = -np.inf if names_variables else np.log(spreads).mean()
        if spread < least_spread and not (best and least_spread == -np.inf):
            best, least_spread = (by, groups), spread
    if best is None:
        return None
    variables = tuple(
        NumberColumn(name="", kind="continuous", **describe_amounts(real_values(group)[0])) if len(group) else None
        for group in best[1]
    )
    ends = {"low": min(one.low for one in variables if one), "high": max(one.high for one in variables if one)}
    places = max(one.places for one in variables if one)
    fields: dict[str, Any] = structs.asdict(column) | ends | {"places": places, "spike": None}
    return LongColumn(**fields, by=best[0], variables=variables)


class VariableOfValue(NamedTuple):
    """Which variable a row holds, where its value lies in the range of just one."""

    column: LongColumn
    place: int

    @property
    def target(self) -> int:
        return self.column.by

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.place,)

    def solve(self, values: Values) -> Values:
        ranges = np.array([(one.low, one.high) if one else (np.nan, np.nan) for one in self.column.variables])
        fits = (ranges[:, 0] <= values[:, self.place, None]) & (values[:, self.place, None] <= ranges[:, 1])
        return np.where(fits.sum(axis=1) == 1, fits.argmax(axis=1), np.nan)

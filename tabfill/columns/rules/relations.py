"""Exact relations between columns. Where one gives a hole's value, no model can do better."""

from collections.abc import Sequence

import numpy as np

from tabfill.columns.base import Values
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.rules.formulas import Formula, find_formulas
from tabfill.columns.rules.lookups import Lookup, find_lookups
from tabfill.columns.schema import AnyUsedColumn
from tabfill.tables.batches import Flags

Relation = Formula | Lookup
MOST_COLUMNS_SEARCHED = 200


def find_relations(
    columns: Sequence[AnyUsedColumn], values: Values, label: str | None, traits: set[str]
) -> list[Relation]:
    searched = {index: column for index, column in enumerate(columns) if column.kind != "date" and column.name != label}
    if len(searched) > MOST_COLUMNS_SEARCHED:
        return []
    numbers = {
        index: column
        for index, column in searched.items()
        if isinstance(column, NumberColumn) and column.high > column.low
    }
    # From a key that is one person's, a lookup would give the rest of that person's row.
    lookups = (one for one in find_lookups(searched, values) if columns[one.sources[0]].name not in traits)
    return [*find_formulas(numbers, values), *lookups]


def solve(relations: Sequence[Relation], columns: Sequence[AnyUsedColumn], values: Values, wanted: Flags) -> Flags:
    """Fill in place the wanted cells that relations determine, and say which those are."""
    open_cells = wanted.copy(order="F")
    # One solved cell may be what another relation lacked.
    while relations:
        before = open_cells.sum()
        for relation in relations:
            rows, column = np.flatnonzero(open_cells[:, relation.target]), columns[relation.target]
            found = relation.solve(values[rows[:, None], relation.sources], column)
            if isinstance(column, NumberColumn) and column.bounds != (None, None):
                found = np.clip(found, column.bounds[0], column.bounds[1])
            values[rows, relation.target], open_cells[rows, relation.target] = found, np.isnan(found)
        if open_cells.sum() == before:
            break
    return wanted & ~open_cells

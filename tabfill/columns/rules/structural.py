"""Structural missingness: the conditions under which a column has no value, such as a job below the age of 16."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from tabfill.columns.base import UsedColumn, Values
from tabfill.errors import quoted
from tabfill.tables.batches import Flags


class Clause(Struct, frozen=True):
    cause: int
    """Its place among the model's used columns."""
    test: Literal["=", "<", ">", "observed", "blank"]
    value: float = 0.0

    def holds(self, values: Values, holes: Flags) -> Flags:
        if self.test in ("observed", "blank"):
            return holes[:, self.cause] == (self.test == "blank")
        compare = {"=": np.equal, "<": np.less, ">": np.greater}[self.test]
        return np.asarray(compare(values[:, self.cause], self.value))

    def describe(self, columns: Sequence[UsedColumn]) -> str:
        cause = columns[self.cause]
        if self.test in ("observed", "blank"):
            return f"{quoted(cause.name)} {'is blank' if self.test == 'blank' else 'has a value'}"
        value = cause.labels[int(self.value)] if cause.labels else self.value
        shown = quoted(value) if isinstance(value, str) else f"{value:.10g}"
        return f"{quoted(cause.name)} is {shown}" if self.test == "=" else f"{cause.name} {self.test} {shown}"


class StructuralHoles(Struct, frozen=True):
    """`column` does not apply where all the clauses hold."""

    column: int
    clauses: tuple[Clause, ...]

    def holds(self, values: Values, holes: Flags) -> Flags:
        return np.asarray(np.logical_and.reduce([clause.holds(values, holes) for clause in self.clauses]))


def inapplicable(conditions: list[StructuralHoles], values: Values, holes: Flags) -> Flags:
    found = np.zeros(values.shape, bool, order="F")
    for condition in conditions:
        found[:, condition.column] |= condition.holds(values, holes)
    return found


def describe_conditions(conditions: list[StructuralHoles], columns: Sequence[UsedColumn]) -> dict[str, list[str]]:
    """In words, under each column's name."""
    words: dict[str, list[str]] = {}
    for condition in conditions:
        clauses = (clause.describe(columns) for clause in condition.clauses)
        words.setdefault(columns[condition.column].name, []).append(" and ".join(clauses))
    return words

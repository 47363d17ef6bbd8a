"""Equations between columns, and the formulas that solve them for one column."""

from typing import ClassVar

import numpy as np
from msgspec import Struct

from tabfill.columns.base import Values

LEAST_EVIDENCE = 10


class Term(Struct, frozen=True):
    """A factor times the product of some columns."""

    factor: float
    columns: tuple[int, ...]

    def evaluate(self, values: Values, without: int | None = None) -> Values:
        product = np.full(len(values), self.factor)
        for column in self.columns:
            product = product if column == without else product * values[:, column]
        return product


Equation = tuple[Term, ...]
"""Its terms add up to zero."""


def members_of(equation: Equation) -> tuple[int, ...]:
    return tuple(sorted({column for term in equation for column in term.columns}))


class Formula(Struct, frozen=True, tag_field="class", tag="formula"):
    target: int
    equation: Equation
    limits: tuple[float | None, float | None]
    """A result beyond these shows that the row is an exception."""

    verb: ClassVar[str] = "follows from"

    @property
    def members(self) -> tuple[int, ...]:
        return members_of(self.equation)

    @property
    def sources(self) -> tuple[int, ...]:
        return tuple(member for member in self.members if member != self.target)

    def residuals(self, values: Values) -> Values:
        return np.asarray(sum(term.evaluate(values) for term in self.equation))

    def solve(self, values: Values) -> Values:
        slope, rest = np.zeros((2, len(values)))
        with np.errstate(all="ignore"):
            for term in self.equation:
                part = slope if self.target in term.columns else rest
                part += term.evaluate(values, without=self.target)
            found = -rest / slope
        low, high = self.limits
        is_absurd = (found < (-np.inf if low is None else low)) | (found > (np.inf if high is None else high))
        return np.where(np.isfinite(found) & ~is_absurd, found, np.nan)

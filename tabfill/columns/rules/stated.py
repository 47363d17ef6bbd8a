"""The rules and conditions that a user states, in Polars' SQL."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from tabfill.columns.base import UsedColumn, Values
from tabfill.errors import UsageError, quoted
from tabfill.options import Modelling, find_column, match_column
from tabfill.tables.batches import Flags

NEWTON_STEPS = 30
STORED_PRECISION = 1e-6
"""Numbers with many decimals have often passed through single precision."""
_COMPARISON = re.compile(r"""((?:[^<>=!'"]|'[^']*'|"[^"]*")+)(<=|>=|==|=|<|>)((?:[^<>=!'"]|'[^']*'|"[^"]*")+)""")


@dataclass(frozen=True)
class Expression:
    """An expression on the values of one row."""

    parsed: pl.Expr
    places: dict[str, int]
    """Each name in it, and that column's place among the used ones."""
    columns: Sequence[UsedColumn]
    sees_dates: bool

    def evaluate(self, values: Values) -> pl.Series:
        cells = {name: self._cells(self.columns[place], values[:, place]) for name, place in self.places.items()}
        return pl.DataFrame(cells).select(self.parsed).to_series()

    def _cells(self, column: UsedColumn, values: Values) -> pl.Series:
        cells = pl.Series(values, nan_to_null=True)
        if column.labels:
            return pl.Series(column.labels).gather(cells.cast(pl.UInt32))
        return (
            (cells * 1e6).cast(pl.Int64).cast(pl.Datetime("us")) if column.kind == "date" and self.sees_dates else cells
        )


def parse(flag: str, text: str, columns: Sequence[UsedColumn], is_condition: bool) -> Expression:
    names = [column.name for column in columns]
    try:
        parsed = pl.sql_expr(text)
        for name in parsed.meta.root_names():
            if match_column(name, names) is None:
                raise UsageError(f"{flag}: {quoted(name)} is no column that the model uses; tabfill inspect lists them")
        places = {name: names.index(find_column(name, names)) for name in parsed.meta.root_names()}
        expression = Expression(parsed, places, columns, is_condition)
        result = expression.evaluate(np.zeros((2, len(columns))))
    except pl.exceptions.PolarsError as problem:
        raise UsageError(f"{flag}: cannot read {quoted(text)}: {str(problem).splitlines()[0][:200]}") from None
    if len(result) != 2 or not (result.dtype == pl.Boolean if is_condition else result.dtype.is_numeric()):
        raise UsageError(
            f"{flag}: {quoted(text)} must be {'true or false' if is_condition else 'a number'} for each row"
        )
    return expression


def holds(condition: Expression, values: Values) -> Flags:
    return condition.evaluate(values).fill_null(False).to_numpy()


@dataclass(frozen=True)
class StatedRule:
    """Its residual must be zero or, if it is no equation, must not be above zero."""

    text: str
    difference: Expression
    is_equation: bool
    is_strict: bool

    @property
    def members(self) -> tuple[int, ...]:
        return tuple(sorted(set(self.difference.places.values())))

    def residuals(self, values: Values) -> Values:
        return np.asarray(self.difference.evaluate(values).cast(pl.Float64).to_numpy())

    def root(self, values: Values, place: int) -> tuple[Values, Values]:
        """The value of one column at which the residual is zero, by Newton's method, and the slope there."""
        trial, column = values.copy(), self.difference.columns[place]
        lowest, start, highest = column.decode(np.array([-1e6, 0, 1e6]))
        trial[:, place] = np.where(np.isnan(values[:, place]), start, values[:, place])
        with np.errstate(all="ignore"):
            for _ in range(NEWTON_STEPS):
                residuals, moved, before = self.residuals(trial), trial.copy(), trial[:, place].copy()
                moved[:, place] += min(column.resolution / 100, 1e-6 * (highest - lowest)) + 1e-7 * np.abs(before)
                slopes = (self.residuals(moved) - residuals) / (moved[:, place] - before)
                steps = residuals / slopes
                # A step across zero would jump the pole of a quotient or a logarithm.
                trial[:, place] = np.maximum(before - steps, before / 10) if lowest > 0 else before - steps
                is_settled = np.abs(steps) < column.resolution / 100 + 1e-12 * np.abs(before)
                if not (np.isfinite(trial[:, place]) & ~is_settled).any():
                    break
            is_near_zero = np.abs(before - steps) < column.resolution / 2
        return np.where(is_near_zero, 0, np.where(is_settled, trial[:, place], np.nan)), slopes

    def is_broken(self, values: Values) -> Flags:
        residuals = self.residuals(values)
        if not self.is_equation:
            return residuals >= 0 if self.is_strict else residuals > 1e-9
        first = next(iter(self.difference.places.values()))
        allowed = 0.51 * self.difference.columns[first].resolution + STORED_PRECISION * (1 + np.abs(values[:, first]))
        return np.asarray(np.abs(residuals) > allowed)


def parse_rule(text: str, columns: Sequence[UsedColumn]) -> StatedRule:
    found = _COMPARISON.fullmatch(text)
    if not found:
        raise UsageError(f"--rule takes one comparison, such as 'low <= high' or 'total = a + b', not {quoted(text)}")
    left, sign, right = found.groups()
    left, right = (right, left) if sign[0] == ">" else (left, right)
    rule = StatedRule(text, parse("--rule", f"({left}) - ({right})", columns, False), sign[0] == "=", sign in "<>")
    if not any(columns[place].is_ordered for place in rule.members):
        raise UsageError(f"--rule: {quoted(text)} needs a column of numbers or dates")
    return rule


def parse_condition(text: str, columns: Sequence[UsedColumn]) -> tuple[int, Expression]:
    """Read COL=CONDITION."""
    name, has_sign, condition = text.partition("=")
    if not has_sign:
        raise UsageError(f"--not-applicable takes COL=CONDITION, such as 'hours=age < 16', not {quoted(text)}")
    names = [column.name for column in columns]
    return names.index(find_column(name.strip(), names)), parse("--not-applicable", condition, columns, True)


class Solved(NamedTuple):
    """An equation that a user stated, solved for one of its columns."""

    rule: StatedRule
    target: int

    @property
    def sources(self) -> tuple[int, ...]:
        return tuple(place for place in self.rule.members if place != self.target)

    def solve(self, values: Values) -> Values:
        found, column = self.rule.root(values, self.target)[0], self.rule.difference.columns[self.target]
        # An observed cell that breaks the rule must not make its neighbour absurd.
        is_negative = (found < -column.resolution / 2) & (column.decode(np.array([-1e6]))[0] >= 0)
        return np.where(is_negative, np.nan, found)


class Stated(NamedTuple):
    rules: list[StatedRule]
    solutions: list[Solved]
    conditions: list[tuple[int, Expression]]
    """Where each of some columns does not apply."""


def parse_stated(modelling: Modelling, columns: Sequence[UsedColumn]) -> Stated:
    rules = [parse_rule(text, columns) for text in modelling.rules]
    solutions = [
        Solved(rule, at) for rule in rules if rule.is_equation for at in rule.members if columns[at].is_ordered
    ]
    return Stated(rules, solutions, [parse_condition(text, columns) for text in modelling.not_applicable])

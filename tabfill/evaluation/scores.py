"""Score fills against the truth, beside filling with the mean or the mode."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tabfill.columns.amounts import counts_from_zero, describe_amounts, real_values
from tabfill.columns.base import Values, fold
from tabfill.columns.numbers import CodeColumn, NumberColumn
from tabfill.columns.reader import SchemaReader
from tabfill.columns.scales import Circular, Linear, Scale
from tabfill.tables.batches import Flags, Positions, Rows
from tabfill.wording import UNPREDICTABLE

Figures = dict[str, Any]
MOST_ZEROS = 0.1
"""With more, a relative error would leave out too much of the column."""


def comparable(reader: SchemaReader, rows: Rows) -> dict[str, pl.Series]:
    """Each column under the model's name for it, as numbers or else as folded words, with nulls for its holes."""
    grid, columns = reader.read(rows), {}
    for index, (column, source) in enumerate(zip(reader.columns, reader.sources, strict=True)):
        if source is None:
            continue
        if isinstance(column, NumberColumn | CodeColumn):
            columns[column.name] = pl.Series(reader.numbers(rows, index), nan_to_null=True)
        else:
            columns[column.name] = fold(rows.column(source).cast(pl.String)).scatter(
                np.flatnonzero(grid.holes[:, index]), None
            )
    return columns


def periods(reader: SchemaReader) -> dict[str, float]:
    """Those of the cyclic columns."""
    scales = {column.name: column.transform for column in reader.columns if isinstance(column, NumberColumn)}
    return {name: scale.period for name, scale in scales.items() if isinstance(scale, Circular)}


class Compared(NamedTuple):
    """One column's hidden cells."""

    name: str
    true: pl.Series
    filled: pl.Series
    seen: pl.Series
    """The cells that the imputer could learn from."""
    everything: pl.Series
    rows: Positions
    """Where the hidden cells lie in the table."""
    weights: Values
    seen_weights: Values
    period: float | None
    """Of a cyclic column."""

    @classmethod
    def of(
        cls,
        name: str,
        cells: pl.Series,
        filled: pl.Series,
        rows: Positions,
        seen: Flags,
        weights: Values,
        period: float | None,
    ) -> Compared:
        """`filled` has the hidden `rows` alone. The other arguments have every row of the table."""
        seen = seen & cells.is_not_null().to_numpy() & (weights > 0)
        return cls(
            name, cells.gather(rows), filled, cells.filter(seen), cells, rows, weights[rows], weights[seen], period
        )

    @property
    def is_number(self) -> bool:
        return self.true.dtype.is_numeric()

    @property
    def is_scored(self) -> bool:
        return len(self.true) > 0 and len(self.seen) > 0

    def scale(self) -> Scale:
        """Found as a model finds it, since fills by another tool come without one."""
        values = real_values(self.seen.to_numpy())[0]
        return describe_amounts(values)["transform"] if len(values) and self.period is None else Linear()

    def mean(self, values: Values) -> float:
        """Over the hidden cells."""
        return float(np.average(values, weights=self.weights))

    def plain_fill(self) -> float | str:
        """The mean, the mean direction or the mode."""
        if not self.is_number:
            totals = pl.DataFrame({"word": self.seen, "weight": self.seen_weights}).group_by("word").sum()
            return str(totals.sort(-pl.col("weight").round(6), "word")["word"][0])
        if self.period is None:
            seen = self.seen.to_numpy()
            return float(seen[0] + np.average(seen - seen[0], weights=self.seen_weights))
        turn = 2 * np.pi / self.period
        return float(np.angle(self.seen_weights @ np.exp(1j * turn * self.seen.to_numpy())) / turn)

    def misses(self) -> tuple[Values, Values]:
        """How far each fill is from the truth, and each plain fill. A wrong category is 1 away."""
        plain = self.plain_fill()
        filled = self.filled.fill_null(plain)
        if not self.is_number:
            return (filled != self.true).to_numpy().astype(float), (self.true != plain).to_numpy().astype(float)
        if (self.everything == self.everything.round()).all():
            filled = filled.round()
        gaps = np.abs(np.array([(filled - self.true).to_numpy(), (self.true - plain).to_numpy()]))
        if self.period is not None:
            gaps = np.minimum(gaps % self.period, -gaps % self.period)
        return gaps[0], gaps[1]


def _score_numbers(column: Compared) -> Figures:
    figures: Figures = {}
    true, everything = column.true.to_numpy(), column.everything.drop_nulls().to_numpy()
    is_amount = column.period is None and (everything == 0).mean() <= MOST_ZEROS
    is_amount &= counts_from_zero(column.name, everything.min(), everything.max(), not (everything % 1).any())
    for prefix, gaps in zip(("", "plain_"), column.misses(), strict=True):
        figures |= {f"{prefix}rmse": column.mean(np.square(gaps)) ** 0.5, f"{prefix}mae": column.mean(gaps)}
        if is_amount and (positive := true > 0).any():
            shares, weights = gaps[positive] / true[positive], column.weights[positive]
            figures[f"{prefix}relative_error"] = _median(shares, weights)
    if "relative_error" in figures:
        figures["mean_relative_error"] = _mean_relative_error(column, figures["mae"])
    return {
        "error": figures["rmse"] / figures["plain_rmse"] if figures["plain_rmse"] else None,
        **figures,
        "scaled_rmse": figures["rmse"] / float(np.ptp(everything) or 1),
    }


def _mean_relative_error(column: Compared, mae: float) -> float:
    """As a model measures it for its trust."""
    scale, true = column.scale(), column.true.to_numpy()
    if scale == Linear():
        return mae / column.mean(true)
    filled = column.filled.fill_null(column.plain_fill()).to_numpy()
    return float(np.expm1(column.mean(np.abs(scale.forward(filled) - scale.forward(true)))))


def _median(values: Values, weights: Values) -> float:
    # Either side of the middle, so that equal weights give the usual median.
    return float(np.quantile(values, [0.5 - 1e-9, 0.5 + 1e-9], weights=weights, method="inverted_cdf").mean())


def _score_words(column: Compared) -> Figures:
    wrong, plain = map(column.mean, column.misses())
    return {"error": wrong / plain if plain else None, "wrong": wrong, "plain_wrong": plain}


def score(compared: list[Compared]) -> Figures:
    """`error` is the columns' mean error, as a share of the plain fill's. An open hole counts as a plain fill."""
    columns: list[Figures] = [
        {"name": column.name, "cells": len(column.true), "left": column.filled.null_count()}
        | {"weight": float(column.weights.sum())}
        | (_score_numbers(column) if column.is_number else _score_words(column))
        for column in compared
        if column.is_scored
    ]
    ratios = [column["error"] for column in columns if column["error"] is not None]
    squares = over_cells(columns, "scaled_rmse", power=2)
    return {
        "error": float(np.mean(ratios)) if ratios else None,
        "rmse": squares and squares**0.5,
        "wrong": over_cells(columns, "wrong"),
        "columns": columns,
    }


def over_cells(columns: list[Figures], key: str, power: int = 1) -> float | None:
    having = [column for column in columns if column.get(key) is not None]
    weights = [column["weight"] for column in having]
    return float(np.average([column[key] ** power for column in having], weights=weights)) if having else None


def average(runs: list[Figures]) -> Figures:
    """The mean of each figure over some runs and, if there are several, its standard deviation."""
    result: Figures = {}
    for key in dict.fromkeys(key for run in runs for key in run):
        values = [run[key] for run in runs if run.get(key) is not None]
        if key == "columns":
            by_name: dict[str, list[Figures]] = {}
            for column in (column for columns in values for column in columns):
                by_name.setdefault(column["name"], []).append(column)
            result[key] = [average(columns) for columns in by_name.values()]
            for column in result[key]:
                column["predictable"] = column["error"] is None or column["error"] <= UNPREDICTABLE
        elif key in ("cells", "left", "weight"):
            result[key] = sum(values)
        elif values and isinstance(values[0], float):
            result[key] = float(np.mean(values)) if len(set(values)) > 1 else values[0]
            if len(runs) > 1 and key != "rate":
                result[f"{key}_std"] = float(np.std(values, ddof=1)) if len(values) > 1 else None
        else:
            result[key] = values[0] if values else None
    return result

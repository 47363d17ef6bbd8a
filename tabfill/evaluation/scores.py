"""Score fills against the truth, beside filling with the mean or the mode."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tabfill.columns.base import Values, fold
from tabfill.columns.numbers import CodeColumn, NumberColumn
from tabfill.columns.reader import SchemaReader
from tabfill.tables.batches import Positions, Rows
from tabfill.wording import UNPREDICTABLE

Figures = dict[str, Any]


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


class Compared(NamedTuple):
    """One column's hidden cells."""

    name: str
    true: pl.Series
    filled: pl.Series
    seen: pl.Series
    """The cells that the imputer could learn from."""
    everything: pl.Series
    rows: Positions | None = None
    """Where the hidden cells lie in the table."""

    @property
    def is_number(self) -> bool:
        return self.true.dtype.is_numeric()


def _root_mean_square(gaps: Values) -> float:
    return float(np.sqrt(np.square(gaps).mean()))


def _score_numbers(column: Compared) -> Figures:
    true, everything = column.true.to_numpy(), column.everything.drop_nulls().to_numpy()
    mean = column.seen.mean()
    filled = column.filled.fill_null(mean).to_numpy()
    gaps, plain = (filled.round() if (everything == everything.round()).all() else filled) - true, true - mean
    figures = {
        "rmse": _root_mean_square(gaps),
        "mae": float(np.abs(gaps).mean()),
        "plain_rmse": _root_mean_square(plain),
        "plain_mae": float(np.abs(plain).mean()),
    }
    return {
        "error": figures["rmse"] / figures["plain_rmse"] if figures["plain_rmse"] else None,
        **figures,
        "scaled_rmse": figures["rmse"] / float(np.ptp(everything) or 1),
    }


def _score_words(column: Compared) -> Figures:
    mode = column.seen.mode().sort()[0]
    wrong, plain = (float((cells != column.true).to_numpy().mean()) for cells in (column.filled.fill_null(mode), mode))
    return {"error": wrong / plain if plain else None, "wrong": wrong, "plain_wrong": plain}


def score(compared: list[Compared]) -> Figures:
    """`error` is the columns' mean error, as a share of the plain fill's. An open hole counts as a plain fill."""
    columns: list[Figures] = [
        {"name": column.name, "cells": len(column.true), "left": column.filled.null_count()}
        | (_score_numbers(column) if column.is_number else _score_words(column))
        for column in compared
        if len(column.true) and len(column.seen)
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
    weights = [column["cells"] for column in having]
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
        elif key in ("cells", "left"):
            result[key] = sum(values)
        elif values and isinstance(values[0], float):
            result[key] = float(np.mean(values)) if len(set(values)) > 1 else values[0]
            if len(runs) > 1 and key != "rate":
                result[f"{key}_std"] = float(np.std(values, ddof=1)) if len(values) > 1 else None
        else:
            result[key] = values[0] if values else None
    return result

"""Whether the typical errors that tabfill states are the real ones. Give it Parquet files of complete-ish tables."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from common import add_holes, print_table

import tabfill

MOST_ROWS = 5000


def real_error(stated, true, filled):
    """In the form of the stated error, and that as a number."""
    if stated.endswith("wrong"):
        return (true != filled).mean(), float(stated.split("%")[0]) / 100
    number = float(stated.strip("±×%").replace(",", ""))
    if stated.endswith("%") or stated.startswith("×"):
        ratios = (filled / true).filter((filled > 0) & (true > 0))
        return ratios.log().abs().mean(), np.log1p(number / 100) if stated.endswith("%") else np.log(number)
    return (filled.cast(pl.Float64) - true).abs().mean(), number


def measure(path, keys, show):
    truth, holed = (
        frame.head(MOST_ROWS) if keys else frame.sample(min(MOST_ROWS, frame.height), seed=0)
        for frame in add_holes(path, 0.15, 0)
    )
    holed = holed.with_columns(truth.select(keys))
    imputer = tabfill.fit(holed)
    filled, ratios = imputer.fill(holed), []
    for column in imputer.report.as_json()["columns"]:
        name, stated = column["name"], column.get("typical_error")
        cells = holed[name].is_null() & truth[name].is_not_null() & filled[name].is_not_null()
        if stated and not column["exact"] and cells.sum() >= 20:
            real, number = real_error(stated, truth[name].filter(cells), filled[name].filter(cells))
            ratios += [number / real] if real and number else []
            if show:
                print(f"{name:24} {column['trust']:5} {stated:12} {number:.3g} against {real:.3g}")
    within = np.mean(np.abs(np.log(ratios)) < np.log(1.5))
    return (
        path.stem,
        len(ratios),
        f"{np.median(ratios):.2f}",
        f"{min(ratios):.2f} to {max(ratios):.2f}",
        f"{within:.0%}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", metavar="FILE[:KEY,...]", help="a series names its keys, which stay whole")
    parser.add_argument("--columns", action="store_true", help="also print each column")
    arguments, rows = parser.parse_args(), []
    for table in arguments.tables:
        path, _, keys = table.partition(":")
        rows.append(measure(Path(path), keys.split(",") if keys else [], arguments.columns))
    print_table(["table", "columns", "stated / real, median", "range", "within a factor of 1.5"], rows)

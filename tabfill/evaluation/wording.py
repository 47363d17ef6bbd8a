"""An evaluation's results as tables of text, for the terminal and the report alike."""

from collections.abc import Callable

from tabfill.checkpoint.manifest import Accuracy
from tabfill.errors import listed
from tabfill.evaluation.scores import Figures
from tabfill.pages.text import TextTable
from tabfill.pipeline.trust import trust_level
from tabfill.wording import figure, percent


def _spread(result: Figures, key: str, form: str) -> str:
    if result.get(key) is None:
        return "–"
    return format(result[key], form) + ("" if result.get(f"{key}_std") is None else f" ± {result[f'{key}_std']:{form}}")


def _results_table(
    title: str, results: list[Figures], figures: dict[str, tuple[str, str]], footnote: str
) -> list[TextTable]:
    shown = {
        heading: how for heading, how in figures.items() if any(result.get(how[0]) is not None for result in results)
    }
    swept = [key for key in ("rate", "rows", "features") if len({result[key] for result in results}) > 1]
    rows = [
        [result["method"], *(f"{result[key]:g}" for key in swept), *(_spread(result, *how) for how in shown.values())]
        for result in results
        if any(result.get(key) is not None for key, _ in shown.values())
    ]
    return (
        [TextTable(title, ["method", *(f">{heading}" for heading in (*swept, *shown))], rows, [footnote])]
        if rows
        else []
    )


def _trust(column: Figures) -> str:
    key = "wrong" if "wrong" in column else "mae"
    plain, relative = column[f"plain_{key}"], column.get("wrong", column.get("mean_relative_error"))
    level = trust_level(Accuracy(column[key], relative, "mean", plain, plain), is_category=key == "wrong")
    # On a skewed column any low guess has a smaller MAE than the mean has, without knowing anything.
    return level if column["predictable"] or level == "none" else "low"


def _columns_table(result: Figures, setting: str) -> TextTable:
    def both(column: Figures, key: str, show: Callable[[float], str]) -> str:
        return f"{show(column[key])} ({show(column[f'plain_{key}'])})" if key in column else ""

    columns = result["columns"]
    cells = {
        ">cells": [f"{column['cells']:,}" for column in columns],
        ">RMSE": [both(column, "rmse", figure) for column in columns],
        ">MAE": [both(column, "mae", figure) for column in columns],
        ">median miss": [both(column, "relative_error", lambda share: f"±{percent(share)}") for column in columns],
        ">wrong": [both(column, "wrong", "{:.0%}".format) for column in columns],
        ">error": ["–" if column["error"] is None else f"{column['error']:.2f}" for column in columns],
        "trust": [_trust(column) for column in columns],
    }
    cells = {"column": [column["name"] for column in columns]} | {
        heading: texts for heading, texts in cells.items() if any(texts)
    }
    notes = ["In brackets: the same for filling with the mean or the mode."]
    if hopeless := [column["name"] for column in columns if not column["predictable"]]:
        notes.append(f"Cannot be predicted much better than by the mean or the mode: {listed(hopeless, 20)}.")
    if left := [column["name"] for column in columns if column["left"]]:
        notes.append(f"Holes left open, and scored as the mean or the mode: {listed(left)}.")
    return TextTable(
        f"Each column, filled by {result['method']}{setting}",
        list(cells),
        [list(row) for row in zip(*cells.values(), strict=True)],
        notes,
    )


def text_tables(results: list[Figures], interval: float) -> list[TextTable]:
    first = results[0]
    best = min(results[: len({result["method"] for result in results})], key=lambda result: result["error"] or 0)
    how = {"own patterns": "in the file's own patterns", "like": "in another file's patterns", "given": "as given"}.get(
        first["mechanism"], f"by {first['mechanism']}"
    )
    share = f"{first['rate']:.0%} of cells" if len({result["rate"] for result in results}) == 1 else "cells"
    runs = f", {first['runs']} runs" if first["runs"] > 1 else ""
    overall = {
        "error": ("error", ".4f"),
        "rmse": ("rmse", ".4f"),
        "wrong": ("wrong", ".1%"),
        "seconds": ("seconds", ".1f"),
    }
    sureness = {
        f"{interval:.0%} cover": ("coverage", ".1%"),
        "width": ("width", ".3f"),
        "confidence": ("calibration_gap", ".3f"),
    }
    sureness |= {
        "shape": ("distribution_gap", ".3f"),
        "spread": ("spread_gap", ".1%"),
        "correlation": ("correlation_gap", ".3f"),
    }
    later = {
        "AUROC": ("auroc", ".4f"),
        "complete": ("auroc_complete", ".4f"),
        "accuracy": ("accuracy", ".4f"),
        "complete ": ("accuracy_complete", ".4f"),
    }
    later |= {"L1": ("congeniality_l1", ".3f"), "L2": ("congeniality_l2", ".3f")}
    return [
        _columns_table(best, f" at a rate of {first['rate']:g}" if share == "cells" else ""),
        *_results_table(
            f"Overall, with {share} hidden {how}{runs}",
            results,
            overall,
            "An error of 0 is perfect, and 1 is no better than the mean or the mode.",
        ),
        *_results_table(
            "Intervals and draws",
            results,
            sureness,
            "Width is a share of the column's range. The columns after it are gaps from the truth, so 0 is best; "
            "spread and correlation give the worst gap in one draw. Methods without intervals or draws are left out.",
        ),
        *_results_table(
            "Predicting the label",
            results,
            later,
            "AUROC is of a logistic regression and accuracy of a random forest, each beside the same on the "
            "complete data. L1 and L2 are the distances between the two regressions' weights.",
        ),
    ]

"""The pictures of the page on an evaluation."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tabfill.evaluation.protocol import Exhibit
from tabfill.evaluation.scores import Compared, Figures
from tabfill.evaluation.series import Ordering
from tabfill.pages import plots
from tabfill.pages.plots import BLUE, DARK, MOST_CATEGORIES, ORANGE, add_legend, as_url
from tabfill.pages.text import short

MOST_NAMED, MOST_DOTS = 100, 400
ROWS_IN_TIME, MOST_IN_TIME = 300, 12
AXIS_NAMES = {
    "rate": "share of cells hidden",
    "rows": "rows used",
    "features": "columns used",
    "error": "error (1 is the mean's or the mode's)",
    "rmse": "RMSE, as a share of the range",
    "auroc": "AUROC for the label",
}


def hole_map(exhibit: Exhibit) -> str:
    figure = Figure((10, 4.2), layout="constrained")
    axes, stride = figure.subplots(), 1 + len(exhibit.holes) // 200
    colours = {"observed": "#eef1f4", "hole": ORANGE, "hidden for this test": BLUE}
    cells = (exhibit.holes + 2 * exhibit.hidden)[::stride]
    axes.imshow(
        cells,
        ListedColormap(list(colours.values())),
        vmin=0,
        vmax=2,
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, cells.shape[1] - 0.5, len(exhibit.holes), 0),
    )
    if len(exhibit.names) <= MOST_NAMED:
        axes.set_xticks(
            range(len(exhibit.names)),
            map(short, exhibit.names),
            rotation=90 if len(exhibit.names) > 8 else 0,
            fontsize=7 if len(exhibit.names) > 40 else 9,
        )
    axes.set_ylabel("row" if stride == 1 else f"row (one in {stride} shown)")
    figure.legend(
        handles=[Patch(color=colour, label=label) for label, colour in colours.items()],
        loc="outside upper center",
        ncols=3,
    )
    return as_url(figure)


def column_errors(results: list[Figures]) -> str:
    scored = [one for one in results[0]["columns"] if one["error"] is not None]
    names = [one["name"] for one in sorted(scored, key=lambda one: one["error"])][:MOST_NAMED]
    figure = Figure((10, 1.1 + 0.19 * len(names)), layout="constrained")
    axes = figure.subplots()
    for result in results:
        errors = {one["name"]: one["error"] for one in result["columns"]}
        axes.plot(
            np.array([errors.get(name) for name in names], float),
            range(len(names)),
            "o",
            markersize=5,
            clip_on=False,
            label=short(result["method"]),
        )
    axes.axvline(1, color=DARK, linestyle="--", label="mean or mode")
    axes.set_yticks(range(len(names)), map(short, names))
    axes.set(xlim=(0, None), ylim=(len(names) - 0.5, -0.5), xlabel="error, as a share of the mean's or the mode's")
    axes.grid(axis="y", color="#eef1f4")
    add_legend(figure)
    return as_url(figure)


def column_pair(column: Compared) -> str:
    """Filled against true values, and the observed distribution beside the filled one."""
    figure = Figure((5.2, 2.6))
    # Fixed margins: a layout engine would triple the time of a wide table's report.
    figure.subplots_adjust(*((0.15, 0.17) if column.is_number else (0.19, 0.3)), 0.96, 0.89)
    left, right = figure.subplots(1, 2, gridspec_kw={"wspace": 0.42 if column.is_number else 0.6})
    true, filled = column.true.filter(column.filled.is_not_null()), column.filled.drop_nulls()
    if column.is_number:
        scale, step = column.scale(), 1 + len(true) // MOST_DOTS
        ends = np.quantile(column.seen.to_numpy(), [0.002, 0.998])
        left.plot(ends, ends, color=DARK, linewidth=0.8, label="perfect fills")
        dots = true.to_numpy()[::step], filled.to_numpy()[::step]
        left.plot(*dots, ".", color=BLUE, alpha=0.35, markersize=4, label="a fill")
        plots.value_axis(left, "x", scale, "true", ticks=3)
        plots.value_axis(left, "y", scale, "filled")
        plots.number_shares(right, column.seen.to_numpy(), filled.to_numpy(), scale, ticks=3)
    else:
        _compare_words(left, right, column.seen, true, filled)
    add_legend(figure)
    return as_url(figure)


def _compare_words(left: Axes, right: Axes, seen: pl.Series, true: pl.Series, filled: pl.Series) -> None:
    common = seen.rename("word").value_counts().sort("count", "word", descending=True)["word"][:MOST_CATEGORIES]
    counts = np.array([[((true == actual) & (filled == guess)).sum() for actual in common] for guess in common])
    left.imshow(counts, "Blues", vmin=0, aspect="auto")
    for (guess, actual), count in np.ndenumerate(counts):
        colour = "white" if count > counts.max() / 2 else "black"
        left.text(actual, guess, str(count or ""), ha="center", va="center", fontsize=6.5, color=colour)
    places, labels = np.arange(len(common)), [short(word, 12) for word in common]
    left.set_yticks(places, labels, fontsize=7)
    left.set_xticks(places, labels, rotation=40, ha="right", fontsize=7)
    left.set(xlabel="true", ylabel="filled")
    shares = (np.array([(cells == word).sum() for word in common]) / max(1, len(cells)) for cells in (seen, filled))
    plots.category_shares(right, labels, *shares)


def against_time(column: Compared, ordering: Ordering) -> str | None:
    """A stretch of the group with the most hidden cells, from a little before the first."""
    if not column.is_number or not ordering.keys.time:
        return None
    (groups, times), order, filled = ordering.places, ordering.rows, np.full(len(column.everything), np.nan)
    filled[column.rows] = column.filled.to_numpy()
    distinct, counts = np.unique(groups[column.rows], return_counts=True)
    first = int(np.argmax(~np.isnan(filled[order]) & (groups[order] == distinct[counts.argmax()])))
    rows = order[max(0, first - ROWS_IN_TIME // 10) :][:ROWS_IN_TIME]
    rows = rows[(groups[rows] == groups[order[first]]) & ~np.isnan(times[rows])]
    figure = Figure((10.3, 2.1), layout="constrained")
    axes = figure.subplots()
    moments = plots.time_axis(axes, times[rows], ordering.keys)
    axes.plot(moments, column.everything.to_numpy()[rows], ".-", color=DARK, linewidth=1, markersize=3.5, label="true")
    axes.plot(moments, filled[rows], ".", color=BLUE, markersize=7, label="filled")
    plots.value_axis(axes, "y", column.scale(), "value")
    if ordering.keys.by:
        axes.set_title(
            short(f"the {' and '.join(ordering.keys.by)} of row {rows[0] + 1:,}", 60), loc="left", fontsize=9
        )
    add_legend(figure)
    return as_url(figure)


def sweep(results: list[Figures], key: str) -> str:
    """Each figure against one swept setting, with the other settings at their first values."""
    held = [
        other
        for other in ("rate", "rows", "features")
        if other != key and len({result[other] for result in results}) > 1
    ]
    chosen = [result for result in results if all(result[other] == results[0][other] for other in held)] or results
    measures = [
        measure for measure in ("error", "rmse", "auroc") if any(result.get(measure) is not None for result in chosen)
    ] or ["error"]
    figure = Figure((10, 3.2), layout="constrained")
    for axes, measure in zip(figure.subplots(1, len(measures), squeeze=False)[0], measures, strict=True):
        for method in dict.fromkeys(result["method"] for result in chosen):
            points = sorted(
                (one[key], one.get(measure) or 0, one.get(f"{measure}_std") or 0)
                for one in chosen
                if one["method"] == method
            )
            axes.errorbar(*zip(*points, strict=True), marker="o", markersize=4, label=method)
        axes.set(xlabel=AXIS_NAMES[key], ylabel=AXIS_NAMES[measure])
    add_legend(figure, 8)
    return as_url(figure)


def training(curves: list[list[tuple[int, float, float]]]) -> str:
    figure = Figure((10, 2.6), layout="constrained")
    for axes, part, label in zip(figure.subplots(1, 2), (1, 2), ("training loss", "held-out error"), strict=True):
        for number, curve in enumerate(curves, 1):
            axes.plot(
                [point[0] for point in curve], [point[part] for point in curve], marker=".", label=f"network {number}"
            )
        axes.set(xlabel="training step", ylabel=label)
    add_legend(figure, 8)
    return as_url(figure)

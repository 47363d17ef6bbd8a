"""The report's pictures. Each is an SVG in a data URL, where no text can run as script."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tabfill.evaluation.protocol import Exhibit
from tabfill.evaluation.scores import Compared, Figures
from tabfill.evaluation.series import Ordering

BLUE, ORANGE, GREY = "#2a6fb0", "#e08214", "#9aa3ab"
MOST_NAMED = 100
MOST_CATEGORIES = 8
ROWS_IN_TIME, MOST_IN_TIME = 300, 12
_STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "tabfill",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE):
        yield


def _url(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None}, dpi=150)
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def _short(text: str, most: int = 24) -> str:
    shown = "".join(letter if letter.isprintable() else " " for letter in text)
    return shown if len(shown) <= most else shown[: most - 1] + "…"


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
            map(_short, exhibit.names),
            rotation=90 if len(exhibit.names) > 8 else 0,
            fontsize=7 if len(exhibit.names) > 40 else 9,
        )
    axes.set_ylabel("row" if stride == 1 else f"row (one in {stride} shown)")
    figure.legend(
        handles=[Patch(color=colour, label=label) for label, colour in colours.items()],
        loc="outside upper center",
        ncols=3,
        frameon=False,
    )
    return _url(figure)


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
            label=_short(result["method"]),
        )
    axes.axvline(1, color=GREY, linestyle="--", label="mean or mode")
    axes.set_yticks(range(len(names)), map(_short, names))
    axes.set(xlim=(0, None), ylim=(len(names) - 0.5, -0.5), xlabel="error, as a share of the mean's or the mode's")
    axes.grid(axis="y", color="#eef1f4")
    figure.legend(loc="outside upper center", ncols=6, frameon=False)
    return _url(figure)


def column_pair(column: Compared) -> str:
    """Filled against true values, and the observed distribution beside the filled one."""
    figure = Figure((5.2, 2.5))
    # Fixed margins: a layout engine would triple the time of a wide table's report.
    figure.subplots_adjust(
        0.13 if column.is_number else 0.2, 0.2 if column.is_number else 0.33, 0.98, 0.92, wspace=0.35
    )
    left, right = figure.subplots(1, 2)
    true, filled = column.true.filter(column.filled.is_not_null()), column.filled.drop_nulls()
    if column.is_number:
        low, high = np.quantile(column.seen.to_numpy(), [0.002, 0.998])
        left.plot([low, high], [low, high], color=GREY, linewidth=1)
        left.plot(true[:400].to_numpy(), filled[:400].to_numpy(), ".", color=BLUE, alpha=0.35, markersize=4)
        edges = np.linspace(low, high if high > low else low + 1, 25)
        for cells, colour, label in ((column.seen, GREY, "observed"), (filled, BLUE, "filled")):
            right.stairs(
                np.histogram(cells.to_numpy(), edges)[0] / max(1, len(cells)),
                edges,
                color=colour,
                fill=colour == GREY,
                label=label,
                linewidth=1.3,
            )
        for axes in (left, right):
            axes.locator_params(nbins=3)
            axes.ticklabel_format(scilimits=(-3, 4))
        left.set(xlabel="true", ylabel="filled")
    else:
        common = (
            column.seen.rename("word")
            .value_counts()
            .sort("count", "word", descending=True)["word"][:MOST_CATEGORIES]
            .to_list()
        )
        places, labels = np.arange(len(common)), [_short(word, 10) for word in common]
        left.imshow(
            [[((true == actual) & (filled == guess)).sum() for actual in common] for guess in common],
            "Blues",
            vmin=0,
            aspect="auto",
            origin="lower",
        )
        left.set_yticks(places, labels, fontsize=7)
        left.set(xlabel="true", ylabel="filled")
        for cells, colour, label, shift in ((column.seen, GREY, "observed", -0.2), (filled, BLUE, "filled", 0.2)):
            right.bar(
                places + shift,
                [(cells == word).sum() / max(1, len(cells)) for word in common],
                0.4,
                color=colour,
                label=label,
            )
        for axes in (left, right):
            axes.set_xticks(places, labels, rotation=45, ha="right", fontsize=7)
    right.legend(frameon=False, fontsize=7)
    return _url(figure)


def against_time(column: Compared, ordering: Ordering) -> str | None:
    """A stretch of one group, from a little before its first hidden cell."""
    if column.rows is None or not column.is_number or not ordering.keys.time:
        return None
    (groups, times), order, filled = ordering.places, ordering.rows, np.full(len(column.everything), np.nan)
    filled[column.rows] = column.filled.to_numpy()
    first = int(np.argmax(~np.isnan(filled[order])))
    rows = order[max(0, first - ROWS_IN_TIME // 10) :][:ROWS_IN_TIME]
    rows = rows[(groups[rows] == groups[order[first]]) & ~np.isnan(times[rows])]
    moments = times[rows].clip(-6e10, 2e11).astype("datetime64[s]") if ordering.keys.in_seconds else times[rows]
    figure = Figure((10, 2), layout="constrained")
    axes = figure.subplots()
    axes.plot(moments, column.everything.to_numpy()[rows], color=GREY, linewidth=1, label="true")
    axes.plot(moments, filled[rows], ".", color=BLUE, markersize=4, label="filled")
    axes.set(xlabel=_short(", ".join(ordering.keys.time_names), 60), ylabel=_short(column.name))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return _url(figure)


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
            axes.errorbar(
                *zip(*points, strict=True), marker="o", markersize=4, label=method if measure == measures[0] else None
            )
        axes.set(xlabel=key, ylabel=measure)
    figure.legend(loc="outside upper center", ncols=10, frameon=False)
    return _url(figure)


def training(curves: list[list[tuple[int, float, float]]]) -> str:
    figure = Figure((10, 2.6), layout="constrained")
    for axes, part, label in zip(figure.subplots(1, 2), (1, 2), ("training loss", "held-out error"), strict=True):
        for curve in curves:
            axes.plot([point[0] for point in curve], [point[part] for point in curve], marker=".")
        axes.set(xlabel="step", ylabel=label)
    return _url(figure)

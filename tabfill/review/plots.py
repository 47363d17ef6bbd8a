"""The pictures of the page on a fill."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tabfill.columns.ordinal import OrdinalColumn
from tabfill.context.keys import Keys
from tabfill.pages import plots
from tabfill.pages.plots import BLUE, DARK, GREY, MOST_CATEGORIES, ORANGE
from tabfill.pages.text import short
from tabfill.review.samples import Distributions, scale_of
from tabfill.review.tracks import POINTS_IN_DETAIL, Points, Track


def observed_and_filled(distributions: Distributions) -> str:
    column, observed, filled = distributions.column, distributions.observed.values, distributions.filled.values
    figure = Figure((3.5, 2.3))
    # Fixed margins: a layout engine would triple the time of a wide table's page.
    figure.subplots_adjust(0.19 if column.is_ordered else 0.34, 0.19, 0.94, 0.88)
    axes = figure.subplots()
    if column.is_ordered:
        plots.number_shares(axes, observed, filled, scale_of(column), ticks=5)
    else:
        shares = np.array(
            [
                np.bincount(part.astype(int), minlength=len(column.labels)) / max(1, len(part))
                for part in (observed, filled)
            ]
        )
        shown = np.argsort(-shares.max(axis=0), kind="stable")[:MOST_CATEGORIES].tolist()
        if isinstance(column, OrdinalColumn):
            shown.sort(key=column.ranks.__getitem__)
        labels = [label if isinstance(label, str) else plots.tick_text(label) for label in column.labels]
        plots.category_shares(axes, [labels[code] for code in shown], shares[0, shown], shares[1, shown])
    plots.add_legend(figure)
    return plots.as_url(figure)


def against_time(track: Track, keys: Keys, interval: float) -> str:
    """Some groups' stretches side by side, below the whole of the first if that is longer."""
    stretches, count = track.worth_drawing, POINTS_IN_DETAIL // len(track.worth_drawing)
    has_overview = track.overview.offered > count
    figure = Figure((10.3, 3.9 if has_overview else 2.4), layout="constrained")
    grid = figure.add_gridspec(2 if has_overview else 1, len(stretches))

    def prepare(axes: Axes, points: Points, title: list[str]) -> np.ndarray:
        axes.set_title(short("; ".join(filter(None, title)), 48), loc="left", fontsize=9)
        plots.value_axis(axes, "y", scale_of(track.column), "value")
        return plots.time_axis(axes, points.times, keys)

    for place, stretch in enumerate(stretches):
        axes, points = figure.add_subplot(grid[-1, place]), stretch.points(count)
        times = prepare(axes, points, [stretch.label, "close-up" if stretch.nearest.offered > count else ""])
        axes.plot(times, np.fmax(points.observed, points.filled), color=BLUE, linewidth=0.6)
        axes.plot(times, points.observed, ".-", color=DARK, linewidth=1, markersize=3.5, label="observed")
        axes.plot(times, points.filled, ".", color=BLUE, markersize=6 if len(times) > 50 else 9, label="filled")
        if (wide := points.high > points.low).any():
            label = f"{interval:.0%} interval"
            axes.vlines(times[wide], points.low[wide], points.high[wide], BLUE, alpha=0.25, label=label)
    plots.add_legend(figure)
    if has_overview:
        axes, points = figure.add_subplot(grid[0, :]), Points.of(track.overview.values)
        is_whole = len(points.times) == track.overview.offered
        times = prepare(axes, points, [stretches[0].label, "all rows" if is_whole else "a sample of all rows"])
        axes.axvspan(*figure.axes[0].get_xlim(), color=ORANGE, alpha=0.2, linewidth=0)
        for values, colour in ((points.observed, GREY), (points.filled, BLUE)):
            axes.plot(times, values, ".", color=colour, markersize=2.5, rasterized=True)
        axes.set_xlabel("")
    return plots.as_url(figure)

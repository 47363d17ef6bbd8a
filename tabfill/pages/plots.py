"""The pictures that both pages have. Each is an SVG in a data URL, where no text can run as script."""

import base64
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, PercentFormatter

from tabfill.columns.base import Values
from tabfill.columns.scales import Logarithmic, Scale
from tabfill.context.keys import ROW_ORDER, Keys
from tabfill.pages.text import short

BLUE, ORANGE, GREY, DARK = "#2a6fb0", "#e08214", "#b4bcc3", "#566370"
MOST_CATEGORIES, BINS = 8, 24
TAIL = 0.005
"""The share of values at either end that may not stretch a histogram."""
_STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "tabfill",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE):
        yield


def as_url(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None}, dpi=150)
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def add_legend(figure: Figure, columns: int = 6) -> None:
    """Above the plots, with each label once."""
    handles = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=columns, borderaxespad=0.1)


def tick_text(value: float, has_commas: bool = False) -> str:
    for size, suffix in ((1e15, ""), (1e12, "T"), (1e9, "B"), (1e6, "M")):
        if abs(value) >= size:
            return f"{value / size:.10g}{suffix}" if suffix else f"{value:.6g}"
    return format(value + 0.0, ",.10g" if has_commas else ".10g").replace("-", "−")


def _plain_ticks(axis: Any) -> None:
    # Years have no commas.
    axis.set_major_formatter(
        FuncFormatter(lambda value, _: tick_text(value, max(abs(axis.get_view_interval())) > 3000))
    )


class _RoundNumbers(Locator):
    """Ticks of 1, 2 and 5 times a power of ten, about evenly far apart on a logarithmic scale that may cross zero."""

    def __init__(self, scale: Logarithmic, count: int) -> None:
        self._scale, self._count = scale, count

    def __call__(self) -> Sequence[float]:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        powers = 10.0 ** np.arange(np.floor(np.log10(self._scale.softness)), np.log10(max(-low, high)) + 1)
        room, ticks = np.ptp(self._scale.forward(np.array([low, high]))) / (self._count + 1), list[float]()
        for tick in (0, *(sign * step * power for step in (1, 5, 2) for power in powers[::-1] for sign in (1, -1))):
            gaps = np.abs(self._scale.forward(np.array(ticks)) - self._scale.forward(np.array(tick)))
            if low <= tick <= high and (gaps >= room).all():
                ticks.append(tick)
        return sorted(ticks) if len(ticks) > 1 else list(MaxNLocator(self._count - 1).tick_values(low, high))


def value_axis(axes: Axes, side: Literal["x", "y"], scale: Scale, label: str, ticks: int = 5) -> None:
    """Give an axis a column's scale, and plain numbers."""
    axis = axes.xaxis if side == "x" else axes.yaxis
    if isinstance(scale, Logarithmic):
        (axes.set_xscale if side == "x" else axes.set_yscale)("function", functions=(scale.forward, scale.inverse))
        axis.set_major_locator(_RoundNumbers(scale, ticks))
        label = f"{label} (log scale)"
    else:
        axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    _plain_ticks(axis)
    axis.set_label_text(label)


def time_axis(axes: Axes, times: Values, keys: Keys) -> Any:
    """The times as that axis takes them."""
    axes.set_xlabel(short(", ".join("row" if name == ROW_ORDER else name for name in keys.time_names), 60))
    if keys.in_seconds:
        locator = AutoDateLocator(minticks=3, maxticks=max(5, round(14 * axes.get_position().width)))  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        return times.clip(-6e10, 2e11).astype("datetime64[s]")
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    _plain_ticks(axes.xaxis)
    return times


def number_shares(axes: Axes, observed: Values, filled: Values, scale: Scale, ticks: int) -> None:
    """Two histograms. Their outer bars take in the tails."""
    edges = _edges([part for part in (observed, filled) if len(part)] or [np.zeros(1)], scale)
    for values, colour, label in ((observed, GREY, "observed"), (filled, BLUE, "filled")):
        if len(values):
            shares = np.histogram(values.clip(edges[0], edges[-1]), edges)[0] / len(values)
            axes.stairs(shares, edges, color=colour, fill=colour == GREY, label=label, linewidth=1.4 * (colour == BLUE))
    value_axis(axes, "x", scale, "value", ticks)
    _share_axis(axes.yaxis)


def _edges(parts: list[Values], scale: Scale) -> Values:
    ends = np.array([np.quantile(part, [TAIL, 1 - TAIL], method="nearest") for part in parts])
    low, high = ends.min(), ends.max()
    if isinstance(scale, Logarithmic) and high > low:
        first, last = scale.forward(np.array([low, high]))
        return scale.inverse(np.linspace(first, last, BINS + 1))
    steps = np.diff(np.unique(np.concatenate([[low, high], *parts]).clip(low, high)))
    # Each bar spans as many of a rounded column's steps, or the bars would form a comb.
    step = max(steps.min(), (high - low) / 1e6) if len(steps) else max(1, abs(low) / 100)
    width = step * np.ceil((high - low + step) / step / (BINS + 8))
    return low - step / 2 + width * np.arange(np.ceil(round((high - low + step) / width, 6)) + 1)


def category_shares(axes: Axes, labels: list[str], observed: Values, filled: Values) -> None:
    """Bars of each category's share, from the top down."""
    places = np.arange(len(labels))
    for shares, colour, label, shift in ((observed, GREY, "observed", -0.2), (filled, BLUE, "filled", 0.2)):
        axes.barh(places + shift, shares, 0.4, color=colour, label=label)
    axes.set_yticks(places, [short(label, 16) for label in labels], fontsize=8)
    axes.invert_yaxis()
    _share_axis(axes.xaxis)


def _share_axis(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axis.set_label_text("share of cells")

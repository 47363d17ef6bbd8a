"""Describe a column of amounts from its values: their range, their scale, and any spike or sentinels."""

from collections.abc import Collection
from typing import Any

import numpy as np

from tabfill.columns.base import Values
from tabfill.columns.detection import DetectionLimit
from tabfill.columns.identifiers import name_words
from tabfill.columns.numbers import usual_places
from tabfill.columns.scales import Linear, Logarithmic, Scale, choose_scale, cut_circle
from tabfill.columns.sentinels import find_sentinels
from tabfill.limits import FEW_VALUES

SPIKE_SHARE = 0.3
MOST_BRACKETS = 60
FAR = 10  # An outlier lies so many ranges beyond the others.
_ANGLES = {"direction", "dir", "wd", "wdir", "winddir", "bearing", "heading", "azimuth", "aspect", "course", "cog"}
_ANGLES |= {"angle", "orientation", "deg", "degrees"}
_HOURS = {"hour", "hr", "hh", "hod"}
_COORDINATES = {"lat", "latitude", "lon", "lng", "longitude"}
_TIMES = ((1000, 2200), (9e8, 2.2e9), (9e11, 2.2e12))  # Years, and Unix time in seconds or milliseconds.
_PERIODS = (2 * np.pi, 7, 12, 24, 52, 60, 360, 366, 1440, 86_400)


def real_values(values: Values, kept: Collection[float] | Values = ()) -> tuple[Values, tuple[float, ...]]:
    """Those without sentinels and outliers, and the sentinels."""
    distinct, counts = np.unique(values, return_counts=True)
    sentinels = tuple(value for value in find_sentinels(distinct, counts) if value not in kept)
    real = ~np.isin(distinct, sentinels) if sentinels else slice(None)
    low, high = _tame_range(distinct[real], counts[real])
    is_whole = low == distinct[0] and high == distinct[-1]
    return values if is_whole else values[(low <= values) & (values <= high)], sentinels


def describe_amounts(
    values: Values, period: float | None = None, limit: DetectionLimit | None = None
) -> dict[str, Any]:
    """The fields of a NumberColumn that its real values decide."""
    distinct, counts = np.unique(values, return_counts=True)
    is_discrete = len(distinct) <= FEW_VALUES and not limit
    transform = Logarithmic(limit.limit / 4) if limit else _choose(values, len(distinct), period)
    scaled = transform.forward(values)
    has_spike = not is_discrete and not period and counts.max() >= SPIKE_SHARE * len(values)
    return {
        "places": usual_places(distinct[distinct >= min(limit.limit, distinct[-1])] if limit else distinct),
        "values": tuple(distinct.tolist()) if is_discrete or (not limit and _are_brackets(distinct, counts)) else (),
        "transform": transform,
        "centre": float(scaled.mean() if len(distinct) > 1 else scaled[0]),
        "scale": (float(scaled.std()) or 1.0) if len(distinct) > 1 else 1.0,
        "low": float(distinct[0]),
        "high": float(distinct[-1]),
        "spike": float(distinct[counts.argmax()]) if has_spike else None,
    }


def counts_from_zero(name: str, low: float, high: float, is_whole: bool) -> bool:
    """Whether an error in percent means anything. A year that is off by 1% is not close."""
    is_time = is_whole and any(first <= low and high <= last for first, last in _TIMES)
    return low >= 0 and not is_time and not _COORDINATES & set(name_words(name))


def find_period(name: str, values: Values, is_wanted: bool) -> float | None:
    """That of a direction or an hour of the day, told by the name and by values near both ends."""
    words, low, high = set(name_words(name)), float(values.min()), float(values.max())
    if is_wanted:
        return float(next((period for period in _PERIODS if high - min(low, 0) <= period), high - low + 1))
    is_round = (0 <= low <= 30 and 300 <= high <= 360) or (-180 <= low <= -150 and 150 <= high <= 180)
    if is_round and (words & _ANGLES or (high >= 355 and _crowd_north(values))):
        return 360.0
    return 24.0 if words & _HOURS and "per" not in words and 0 <= low <= 1 and 22 <= high <= 24 else None


def _crowd_north(values: Values) -> bool:
    """Values that crowd against both 0 and 360, with none between, are directions under any name."""
    return bool(min((values < 20).mean(), (values > 340).mean()) > 0.1 and (np.abs(values - 180) < 60).mean() < 0.02)


def _are_brackets(distinct: Values, counts: np.ndarray) -> bool:
    """Whether values are a short list with nothing between, as the midpoints of income brackets and list prices are."""
    if len(distinct) > MOST_BRACKETS or np.count_nonzero(counts <= 2) > len(counts) / 10:
        return False
    return bool(np.median(np.diff(distinct)) > 3 * 10.0 ** -usual_places(distinct))


def _choose(values: Values, distinct: int, period: float | None) -> Scale:
    if period:
        return cut_circle(values, period)
    return choose_scale(values) if distinct > FEW_VALUES else Linear()


def _tame_range(distinct: Values, counts: np.ndarray) -> tuple[float, float]:
    """The range without the few values, such as one 1e12 among hundreds, that lie far beyond all the others."""
    ranks = counts.cumsum()
    total = int(ranks[-1])
    spare = max(1, total // 100)
    first, last = ranks.searchsorted([spare + 1, total - spare]).tolist()
    if total < 8 or last <= first or distinct[-1] - distinct[0] <= FAR * (distinct[last] - distinct[first]):
        return float(distinct[0]), float(distinct[-1])
    factor = FAR if last - first >= 10 else FAR**3
    gaps = np.diff(distinct)
    above = np.flatnonzero(gaps[last:] > factor * (distinct[last:-1] - distinct[first]))
    high = distinct[last + above[0]] if len(above) else distinct[-1]
    below = np.flatnonzero(gaps[:first] > factor * (high - distinct[1 : first + 1]))
    return float(distinct[below[-1] + 1] if len(below) else distinct[0]), float(high)

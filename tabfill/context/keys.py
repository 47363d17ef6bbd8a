"""The columns that say when a row was and whose it is, and how to read them."""

import calendar
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct
from numpy.typing import NDArray

from tabfill.columns.base import Values
from tabfill.columns.dates import DAY
from tabfill.tables.batches import Flags

ROW_ORDER = ".row"
"""The name by which the user asks for the file's own order."""

Role = Literal["date", "clock", "year", "quarter", "month", "week", "day", "hour", "minute", "second", "count", "row"]
type Hashes = NDArray[np.uint64]

SECONDS: dict[Role, float] = {
    "date": 1,
    "clock": 1,
    "week": 7 * DAY,
    "day": DAY,
    "hour": 3600,
    "minute": 60,
    "second": 1,
}
MONTHS: dict[Role, int] = {"year": 12, "quarter": 3, "month": 1}
_MONTH_NUMBERS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}


class TimePart(Struct, frozen=True):
    name: str
    role: Role


class Keys(Struct, frozen=True):
    time: tuple[TimePart, ...] = ()
    by: tuple[str, ...] = ()

    @property
    def time_names(self) -> list[str]:
        return [part.name for part in self.time]

    @property
    def names(self) -> list[str]:
        """The columns that a file must have."""
        return [*(part.name for part in self.time if part.role != "row"), *self.by]

    @property
    def in_seconds(self) -> bool:
        """A lone year or day number is just a count."""
        return len(self.time) > 1 or any(part.role in ("date", "clock") for part in self.time)


class KeyCells(NamedTuple):
    """One column of some rows."""

    series: pl.Series
    holes: Flags
    values: Values | None = None
    """Its seconds or numbers, if the schema reads it as such."""

    def numbers(self) -> Values:
        if self.values is not None:
            return self.values
        text = self.series.cast(pl.String).str.strip_chars().str.to_lowercase()
        months = text.str.slice(0, 3).replace_strict(_MONTH_NUMBERS, default=None, return_dtype=pl.Float64)
        numbers = text.str.strip_prefix("q").cast(pl.Float64, strict=False).fill_null(months)
        if numbers.null_count() > self.holes.sum():
            year, quarter = (
                text.str.extract(part).cast(pl.Float64) for part in (r"\b([0-9]{4})(?:\b|q)", r"q([1-4])\b")
            )
            numbers = numbers.fill_null(4 * year + quarter)
        return np.where(self.holes, np.nan, numbers)

    def hashes(self) -> Hashes:
        """The same for 7, 7.0 and "7", so that a group is one in every format."""
        return self.series.cast(pl.String).str.strip_chars().str.strip_suffix(".0").hash().to_numpy()


class Places(NamedTuple):
    """Each row's group and time. The time is NaN for a row with a hole in any key."""

    groups: Hashes
    times: Values


def mix(hashes: Hashes, more: Hashes) -> Hashes:
    """SplitMix64's finaliser."""
    mixed = (hashes ^ (hashes >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9) + more
    return (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)


def locate(keys: Keys, cells: Mapping[str, KeyCells], first_row: int, count: int) -> Places:
    groups, times = np.zeros(count, np.uint64), read_times(keys, cells, first_row, count)
    for name in keys.by:
        groups, times = mix(groups, cells[name].hashes()), np.where(cells[name].holes, np.nan, times)
    return Places(groups, times)


def read_times(keys: Keys, cells: Mapping[str, KeyCells], first_row: int, count: int) -> Values:
    if keys.time and keys.time[0].role == "row":
        return np.arange(first_row, first_row + count, dtype=float)
    parts = {part.role: cells[part.name].numbers() for part in keys.time}
    if len(parts) == 1:
        times = next(iter(parts.values()))
    else:
        times = sum((SECONDS[role] * part for role, part in parts.items() if role in SECONDS), np.zeros(count))
        if parts.keys() & MONTHS:
            months = sum(
                MONTHS[role] * (part - (1970 if role == "year" else 1))
                for role, part in parts.items()
                if role in MONTHS
            )
            starts = np.nan_to_num(months).clip(-1e5, 1e5).astype("datetime64[M]").astype("datetime64[s]").astype(float)
            times = np.where(np.isnan(months), np.nan, times + starts - DAY * ("day" in parts))
    return np.where(np.abs(times) < 1e19, times, np.nan)


def in_order(places: Places, values: Values) -> NDArray[np.intp]:
    """The rows that have a place, by group and time. Repeats go by their cells, never by where they stood."""
    rows = np.flatnonzero(~np.isnan(places.times))
    rows = rows[np.lexsort((places.times[rows], places.groups[rows]))]
    is_repeat = (np.diff(places.times[rows]) == 0) & (np.diff(places.groups[rows]) == 0)
    if not is_repeat.any():
        return rows
    contents = np.zeros(len(rows), np.uint64)
    for column in values.T:
        contents = mix(contents, (np.nan_to_num(column[rows], nan=-1.25e300) + 0.0).view(np.uint64))
    return rows[np.lexsort((contents, np.cumsum(np.append(True, ~is_repeat))))]

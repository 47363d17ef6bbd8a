"""Columns of dates and times, which the model sees as a position in time and in the year, the week and the day."""

import re
from itertools import product
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from msgspec import Meta, structs

from tabfill.columns.base import TYPES, Cells, ReadingRules, UsedColumn, Values, is_text
from tabfill.columns.text import marked, matches, spread_out
from tabfill.errors import UsageError, quoted
from tabfill.tables.markers import NUMBER_MARKERS

DAY = 86_400
YEAR = 365.2425 * DAY
Moment = Annotated[float, Meta(ge=-1e12, le=1e12)]
Cycle = Literal["year", "week", "day"]
CYCLES: dict[Cycle, float] = {"year": YEAR, "week": 7 * DAY, "day": DAY}
# Two-digit years come first, because %Y would read them as the first century.
_YEARS = ("%y", "%Y")
_DATES = (
    *(gap.join((*order, year)) for year in _YEARS for gap in "/-." for order in (("%d", "%m"), ("%m", "%d"))),
    *(gap.join(("%Y", "%m", "%d")) for gap in "-/."),
    *(
        form.format(month, year)
        for year in _YEARS
        for month in ("%b", "%B")
        for form in ("%d {} {}", "%d-{}-{}", "%d{}{}", "{} %d, {}", "{} %d {}", "%d. {} {}")
    ),
    *("%a, %d %b %Y", "%A, %B %d, %Y", "%A, %d %B %Y", "%a %b %d %Y"),
)
_MONTHS = ("%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%y", "%b-%Y")
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S%.f", "%I:%M:%S %p", "%I:%M %p")
_ZONES = ("", "Z", " UTC", " GMT", "%#z", " %#z")
_LOOKS_LIKE = r"^\D{0,20}\d{1,4}(?:[-/.: ,]+\w{1,9}|[A-Za-z]{3}\d\d)|^[A-Za-z]{3,9}[ -]\d{2,4}$"
_SHAPES = {
    "%Y": r"\d{4}",
    "%y": r"\d\d",
    "%.f": r"(\.\d+)?",
    "%#z": r"(Z|[-+][\d:]+)",
    **dict.fromkeys(("%a", "%A", "%b", "%B", "%p"), "[A-Za-z]+"),
}


def has_date(form: str) -> bool:
    return bool(re.search("%-?[YymdbBFDjs]", form))


def parse_dates(text: pl.Series, form: str) -> Values:
    """Seconds since 1970, or since midnight for a time alone; NaN where a cell does not fit the format."""
    form, text = form.replace("%-", "%"), text.str.strip_chars()
    try:
        if not has_date(form):
            return to_seconds(text.str.to_time(form, strict=False))
        return to_seconds(text.str.to_datetime(form, time_unit="us", strict=False))
    except pl.exceptions.PolarsError as problem:
        raise UsageError(f"--date-format {quoted(form)} is not usable: {str(problem).splitlines()[0]}") from None


def to_seconds(series: pl.Series) -> Values:
    if series.dtype == pl.Time:
        return np.array(series.to_physical().to_numpy() / 1e9)
    return np.array(series.dt.epoch("us").to_numpy() / 1e6)


def _candidates(examples: list[str]) -> list[str]:
    """The formats whose outline fits one of the examples, which is far quicker to tell than parsing."""

    def fits(form: str, ending: str = "$") -> bool:
        outline = re.sub(
            r"%[.#]?\w|.",
            lambda part: _SHAPES.get(part[0], r"\d\d?" if part[0][0] == "%" else re.escape(part[0])),
            form,
        )
        return any(re.match(outline + ending, example) for example in examples)

    dates = [form for form in _DATES if fits(form, r"(?!\d)")]
    has_clock = any(":" in example for example in examples)
    stamps = ["".join(parts) for parts in product(dates, (" ", "T", ", "), _CLOCKS, _ZONES)] if has_clock else []
    return [form for form in (*dates, *stamps, *_MONTHS, *_CLOCKS, "%H.%M.%S") if fits(form)]


def find_formats(text: pl.Series, share: float = 0.8) -> list[str]:
    """The formats that read most of some cells: none, one, or two that differ in the order of day and month."""
    examples = spread_out(text, 30).str.strip_chars()
    if text.is_empty() or examples.str.contains(_LOOKS_LIKE).sum() < share * len(examples):
        return []
    distinct = text.unique()
    counts = {
        form: int(np.isfinite(parse_dates(distinct, form)).sum())
        for form in _candidates(spread_out(examples, 5).to_list())
    }
    best = max(counts, key=counts.__getitem__, default=None)
    if best is None or np.isfinite(parse_dates(spread_out(text, 1000), best)).mean() < share:
        return []
    swapped = swap_day_and_month(best)
    # Nobody who writes dots puts the month first.
    return [best, swapped] if swapped != best and counts.get(swapped) == counts[best] and "%d." not in best else [best]


def swap_day_and_month(form: str) -> str:
    return re.sub(r"^(%-?[dm])(.)(%-?[dm])", r"\3\2\1", form)


def as_written(form: str, text: pl.Series) -> str:
    """The format with or without leading zeros, whichever reproduces the cells."""
    examples = spread_out(text, 50).str.strip_chars()
    seconds = parse_dates(examples, form)
    examples, seconds = examples.filter(np.isfinite(seconds)), seconds[np.isfinite(seconds)]
    variants = [form, *(re.sub(f"%([{fields}])", r"%-\1", form) for fields in ("dm", "dmHI", "HI"))]
    return max(variants, key=lambda variant: int((_format(seconds, variant) == examples).sum()))


def _moments(seconds: Values) -> pl.Series:
    return pl.Series((seconds * 1e6).round().astype(np.int64)).cast(pl.Datetime("us"))


def _format(seconds: Values, form: str) -> pl.Series:
    return _moments(seconds).dt.replace_time_zone("UTC").dt.strftime(form.replace("%#z", "%:z"))


class DateColumn(UsedColumn, frozen=True, kw_only=True, tag="date"):
    format: str
    low: Moment
    high: Moment
    centre: Moment
    scale: Annotated[float, Meta(gt=0, le=1e12)]
    step: Annotated[float, Meta(ge=0.001, le=1e12)]
    """The seconds that all moments are a multiple of."""
    cycles: tuple[Cycle, ...] = ()

    is_ordered: ClassVar[bool] = True

    @property
    def width(self) -> int:
        return 1 + len(self.cycles)

    @property
    def unit(self) -> float:
        return self.scale

    @property
    def resolution(self) -> float:
        return self.step

    def describe(self) -> str:
        return f"{self.format}; an input, filled only with --fill-all"

    def read(self, series: pl.Series, rules: ReadingRules) -> Cells:
        return read_dates(series, rules, self.format)

    def encode(self, values: Values) -> list[Values]:
        phases = [(values % CYCLES[cycle] / CYCLES[cycle] - 0.5) * 12**0.5 for cycle in self.cycles]
        return [(values.clip(self.low, self.high) - self.centre) / self.scale, *phases]

    def decode(self, scores: Values) -> Values:
        return self.snap(scores * self.scale + self.centre)

    def rounded(self, values: Values) -> Values:
        return np.asarray(self.low + ((values - self.low) / self.step).round() * self.step)

    def snap(self, values: Values) -> Values:
        return self.rounded(values).clip(self.low, self.high)

    def write(self, values: Values, dtype: pl.DataType) -> pl.Series:
        if is_text(dtype) or dtype.is_numeric():
            return _format(values, self.format).cast(dtype, strict=False)
        return _moments(values).cast(dtype, strict=False)

    def natural_type(self) -> pl.DataType:
        return TYPES[
            self.stored_as or ("Time" if not has_date(self.format) else "Datetime" if "%M" in self.format else "Date")
        ]

    def respelled(self, series: pl.Series, rules: ReadingRules) -> Self:
        if not is_text(series.dtype):
            return self
        text, markers = series.cast(pl.String), rules.markers(NUMBER_MARKERS)
        distinct = text.unique()
        distinct = distinct.filter(~marked(distinct, markers))
        given = rules.reading.date_format
        if given and np.isfinite(parse_dates(distinct, given)).any():
            return structs.replace(self, format=given)
        if np.isfinite(parse_dates(distinct, self.format)).all() and not (
            "%Y" in self.format and matches(distinct, r"^\d\d?\D\d\d?\D\d\d\b").any()
        ):
            return self
        text = text.filter(~marked(text, markers))
        forms = find_formats(text)
        if len(forms) > 1:
            forms = [form for form in forms if form[:2] == self.format.replace("%-", "%")[:2]]
        return structs.replace(self, format=as_written(forms[0], text)) if forms else self


def read_dates(series: pl.Series, rules: ReadingRules, form: str) -> Cells:
    if series.dtype in (pl.Date, pl.Datetime, pl.Time):
        values = to_seconds(series)
        holes = np.isnan(values)
    else:
        series = series.cast(pl.Int64, strict=False) if series.dtype.is_float() else series
        values = parse_dates(series.cast(pl.String), form)
        holes = np.isnan(values)
        holes[holes] = marked(series.cast(pl.String).filter(holes), rules.markers(NUMBER_MARKERS))
    if rules.na:
        holes |= marked(series.cast(pl.String), rules.markers(frozenset()))
        values[holes] = np.nan
    return Cells(values, holes)


def describe_dates(name: str, stored_as: str, form: str, seconds: Values) -> DateColumn:
    low, high = float(seconds.min()), float(seconds.max())
    step = next((unit for unit in (7 * DAY, DAY, 3600, 60, 1) if not ((seconds - low) % unit).any()), 0.001)
    cycles = tuple(cycle for cycle, length in CYCLES.items() if step < length < high - low)
    spread: dict[str, Any] = {
        "low": low,
        "high": high,
        "centre": float(seconds.mean()),
        "scale": float(seconds.std()) or 1.0,
    }
    return DateColumn(name=name, kind="date", stored_as=stored_as, format=form, step=step, cycles=cycles, **spread)

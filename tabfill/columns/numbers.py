"""Columns of numbers: amounts, and codes that stand for categories."""

import math
from functools import partial
from typing import Annotated, ClassVar, Self

import numpy as np
import polars as pl
from msgspec import Meta, structs

from tabfill.columns.base import TYPES, Cells, ReadingRules, UsedColumn, Values, is_text
from tabfill.columns.detection import DetectionLimit
from tabfill.columns.guesses import refine_guesses
from tabfill.columns.scales import Circular, Linear, Logarithmic, Scale
from tabfill.columns.spelling import (
    Spelling,
    count_decimals,
    format_numbers,
    learn_spelling,
    parse_numbers,
)
from tabfill.columns.text import marked
from tabfill.errors import quoted
from tabfill.limits import FEW_VALUES
from tabfill.model.fills import Refiner
from tabfill.tables.batches import Flags
from tabfill.tables.markers import NUMBER_MARKERS

OUTLIER_RANGES = 3
"""A value this many ranges beyond the fitted one is more likely a mistake than news."""
INPUT_MARGIN = 0.25
"""The model extrapolates for at most this share of the range."""
LARGEST = 1e150
"""Beyond this, squares overflow."""


def read_numbers(series: pl.Series, rules: ReadingRules, spelling: Spelling) -> Cells:
    """Every cell's number, infinities and sentinels included."""
    if series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null):
        # A narrow float means the short decimal that it prints as.
        exact = series.cast(pl.String) if series.dtype.is_float() and series.dtype != pl.Float64 else series
        values = np.array(exact.cast(pl.Float64).to_numpy(), np.float64)
        holes = np.isnan(values)
    else:
        text = series.cast(pl.String)
        values = parse_numbers(text, spelling)
        holes = np.isnan(values)
        if holes.sum() > text.null_count():
            holes[holes] = marked(text.filter(holes), rules.markers(NUMBER_MARKERS))
    if rules.na:
        holes |= np.isin(values, given_numbers(rules.na, spelling))
        values[holes] = np.nan
    return Cells(values, holes)


def _round(numbers: Values, places: int) -> Values:
    # NumPy multiplies by a power of ten, which is exact only up to 1e22.
    return numbers.round(places) if places <= 22 else np.array([round(number, places) for number in numbers.tolist()])


def given_numbers(words: tuple[str, ...], spelling: Spelling) -> Values:
    """The numbers among the values of a flag, typed with a point or as the file spells them."""
    if not words:
        return np.empty(0)
    text = pl.Series(words, dtype=pl.String)
    plain = text.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isnan(plain), parse_numbers(text, spelling), plain)


class SpelledColumn(UsedColumn, frozen=True, kw_only=True):
    spelling: Spelling = Spelling()
    places: Annotated[int, Meta(ge=0, le=400)] = 0
    values: tuple[float, ...] = ()
    """Every value, if fills are chosen among them."""

    def respelled(self, series: pl.Series, rules: ReadingRules) -> Self:
        if not is_text(series.dtype):
            return self
        usual = structs.replace(self.spelling, decimal=rules.reading.decimal or self.spelling.decimal)
        if usual.thousands == usual.decimal:
            usual = structs.replace(usual, thousands=self.spelling.decimal)
        return structs.replace(self, spelling=learn_spelling(series.cast(pl.String), usual, fresh=False))

    @property
    def has_decimals(self) -> bool:
        return self.places > 0

    def natural_type(self) -> pl.DataType:
        return TYPES.get(self.stored_as, pl.Float64() if self.places or self.spelling.least_decimals else pl.Int64())

    def write_numbers(self, numbers: Values, dtype: pl.DataType) -> pl.Series:
        if is_text(dtype):
            return format_numbers(numbers, self.spelling).cast(dtype, strict=False)
        if isinstance(dtype, pl.Decimal):
            return format_numbers(numbers.round(dtype.scale), Spelling()).cast(dtype, strict=False)
        return pl.Series(numbers.round() if dtype.is_integer() else numbers + 0.0).cast(dtype, strict=False)


class NumberColumn(SpelledColumn, frozen=True, kw_only=True, tag="number"):
    centre: float
    scale: Annotated[float, Meta(gt=0)]
    low: float
    high: float
    bounds: tuple[float | None, float | None] = (None, None)
    sentinels: tuple[float, ...] = ()
    transform: Scale = Linear()
    """`centre` and `scale` standardise what it gives."""
    spike: float | None = None
    """A value that a large share of the cells have, such as no rain."""
    detection: DetectionLimit | None = None

    is_ordered: ClassVar[bool] = True

    @property
    def unit(self) -> float:
        return self.scale

    @property
    def answers(self) -> tuple[float, ...]:
        return self.values if len(self.values) <= FEW_VALUES else ()

    @property
    def width(self) -> int:
        return 3 if isinstance(self.transform, Circular) else 1

    @property
    def scale_name(self) -> str:
        return self.transform.name

    @property
    def resolution(self) -> float:
        return 10.0**-self.places

    @property
    def has_spike(self) -> bool:
        return self.spike is not None

    @property
    def refiner(self) -> Refiner | None:
        if self.spike is None and self.transform == Linear():
            return None
        spike = None if self.spike is None else float(self.encode(np.array([self.spike]))[0][0])
        return partial(refine_guesses, self.transform, self.centre, self.scale, spike, self.detection is not None)

    def describe(self) -> str:
        notes = [f"{self.low:.10g} to {self.high:.10g}"]
        if self.transform != Linear():
            notes[0] += f", on a {self.transform.name} scale"
        if self.detection:
            notes.append(f"below {self.detection.limit:.10g} it is {quoted(self.detection.word)}")
        elif self.spike is not None:
            notes.append(f"often exactly {self.spike:.10g}")
        if self.sentinels:
            codes = ", ".join(f"{value:.10g}" for value in self.sentinels)
            notes.append(
                f"{codes} {'looks like a code' if len(self.sentinels) == 1 else 'look like codes'} for a hole (--na)"
            )
        return "; ".join(notes)

    def read(self, series: pl.Series, rules: ReadingRules) -> Cells:
        values, holes = read_numbers(series, rules, self.spelling)
        values[np.abs(values) > LARGEST] = np.nan
        if self.detection and len(rows := np.flatnonzero(np.isnan(values) & ~holes)):
            values[rows] = self.detection.read(series.gather(rows).cast(pl.String), self.spelling)
        return Cells(values, holes)

    def inliers(self, values: Values) -> Values:
        """Without sentinels and outliers, which would drag the row's fills along."""
        reach = (self.high - self.low) * (OUTLIER_RANGES if self.transform == Linear() else OUTLIER_RANGES**2)
        outliers = (values < self.low - reach) | (values > self.high + reach)
        return np.where(outliers | np.isin(values, self.sentinels) if self.sentinels else outliers, np.nan, values)

    def is_at_spike(self, values: Values) -> Flags:
        return np.asarray(values == self.spike)

    def to_scale(self, values: Values) -> Values:
        return self.transform.forward(values)

    def from_scale(self, scaled: Values) -> Values:
        return self.transform.inverse(scaled)

    def slope(self, values: Values) -> Values:
        return (
            np.hypot(values, self.transform.softness)
            if isinstance(self.transform, Logarithmic)
            else np.ones(len(values))
        )

    def encode(self, values: Values) -> list[Values]:
        scaled = self.to_scale(values)
        if isinstance(self.transform, Circular):
            angles = 2 * np.pi * scaled / self.transform.period
            return [(scaled - self.centre) / self.scale, np.sin(angles) * 2**0.5, np.cos(angles) * 2**0.5]
        low, high = self.to_scale(np.array([self.low, self.high]))
        margin = (high - low) * INPUT_MARGIN
        return [(scaled.clip(low - margin, high + margin) - self.centre) / self.scale]

    def decode(self, scores: Values) -> Values:
        # Digits beyond a z-score's precision would be noise, and would turn a drawn 0 into 1e-9.
        precision = self.scale * float(self.slope(np.zeros(1))[0])
        places = min(self.places, max(6, 5 - math.floor(math.log10(precision))))
        return self._snap(self.from_scale(scores * self.scale + self.centre), places)

    def snap(self, values: Values) -> Values:
        return self._snap(values, self.places)

    def _snap(self, numbers: Values, places: int) -> Values:
        """Rounded, in range, and among the column's values if it has few."""
        low, high = (
            usual if bound is None else bound for usual, bound in zip((self.low, self.high), self.bounds, strict=True)
        )
        low, high = (min(low, high), high) if self.bounds[0] is None else (low, max(low, high))
        numbers = numbers.clip(low, high)
        allowed = np.array([value for value in self.values if low <= value <= high])
        if len(allowed):
            return np.asarray(allowed[np.searchsorted((allowed[1:] + allowed[:-1]) / 2, numbers)])
        rounded, unit = _round(numbers, places), 10.0**-places
        inside = _round(rounded + unit * (rounded < low) - unit * (rounded > high), places).clip(low, high)
        edges = [edge for edge in (low, high) if count_decimals(edge) <= self.places]
        snapped = np.where(np.isin(numbers, edges), numbers, inside)
        return self.detection.censor(snapped) if self.detection else snapped

    def rounded(self, values: Values) -> Values:
        rounded = _round(values, self.places)
        return rounded if self.bounds == (None, None) else np.clip(rounded, self.bounds[0], self.bounds[1])

    def write(self, values: Values, dtype: pl.DataType) -> pl.Series:
        cells = self.write_numbers(values, dtype)
        if self.detection and dtype == pl.String:
            cells.scatter(np.flatnonzero(values < self.detection.limit), self.detection.word)
        return cells


class CodeColumn(SpelledColumn, frozen=True, kw_only=True, tag="code"):
    """Numbers that name categories, such as 0 and 1. `values` lists them, the commonest first."""

    pooled: bool = False

    @property
    def labels(self) -> tuple[float, ...]:
        return self.values

    @property
    def is_open(self) -> bool:
        return self.pooled

    def read(self, series: pl.Series, rules: ReadingRules) -> Cells:
        numbers, holes = read_numbers(series, rules, self.spelling)
        order = np.argsort(self.values)
        codes = order[np.searchsorted(np.array(self.values)[order], numbers).clip(max=len(order) - 1)]
        return Cells(np.where(np.array(self.values)[codes] == numbers, codes, np.nan), holes)

    def write(self, values: Values, dtype: pl.DataType) -> pl.Series:
        return self.write_numbers(np.array(self.values)[values.astype(np.intp)], dtype)


def usual_places(distinct: Values) -> int:
    """The decimals of all but the odd value, so that one 1/3 among prices does not lengthen every fill."""
    places = sorted(map(count_decimals, distinct[:: 1 + len(distinct) // 200].tolist()))
    return places[-1] if len(distinct) <= FEW_VALUES else places[len(places) * 9 // 10]

"""What all columns share, and which cells are holes."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import polars as pl
from msgspec import Struct
from numpy.typing import NDArray

from tabfill.columns.text import fold as fold
from tabfill.columns.text import marked as marked
from tabfill.model.fills import Refiner
from tabfill.options import Reading
from tabfill.tables.batches import Flags
from tabfill.tables.markers import ALWAYS_MARKERS, DOUBTFUL_MARKERS, NUMBER_MARKERS

type Values = NDArray[np.float64]
Reason = Literal[
    "empty",
    "ids",
    "personal",
    "trait",
    "rare_values",
    "typed_as_text",
    "other_type",
    "ambiguous_date",
    "ignored",
    "label",
]
"""Why the model does not use a column."""

WHY_UNUSED: dict[Reason, str] = {
    "empty": "it has no values to learn from",
    "ids": "ids",
    "personal": "it names people or accounts",
    "trait": "each of its values belongs to one person",
    "rare_values": "text: most values occur only once or twice",
    "typed_as_text": "text, by --type",
    "other_type": "its type passes through",
    "ambiguous_date": "its dates can be read with the day or the month first; say which with --date-format",
    "ignored": "left out by --ignore",
    "label": "the label",
}

TYPES: dict[str, pl.DataType] = {
    **{name: getattr(pl, name)() for name in ("String", "Boolean", "Date", "Time", "Float32", "Float64")},
    **{f"{sign}Int{bits}": getattr(pl, f"{sign}Int{bits}")() for sign in ("", "U") for bits in (8, 16, 32, 64)},
    "Datetime": pl.Datetime("us"),
}


class ReadingRules(NamedTuple):
    """How to read one column of one file."""

    from_text: bool
    na: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    reading: Reading = Reading()

    def markers(self, usual: frozenset[str]) -> list[str]:
        """The folded words that mark a hole."""
        implied = usual | {""} if self.from_text else frozenset()
        return sorted(
            implied - {word.strip().lower() for word in self.keep if word.strip()}
            | {word.strip().lower() for word in self.na}
        )


class Cells(NamedTuple):
    values: Values
    """NaN for holes, and for cells that stay but mean nothing to the model."""
    holes: Flags


def is_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def is_scalar(dtype: pl.DataType) -> bool:
    return is_text(dtype) or dtype.is_numeric() or dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time, pl.Null)


def type_name(series: pl.Series, from_text: bool) -> str:
    if from_text:
        return ""
    name = series.dtype.base_type().__name__
    return name if name in TYPES else "Float64" if series.dtype.is_numeric() else "String"


class Column(Struct, frozen=True, kw_only=True, tag_field="class"):
    """What a model knows about one column. The fields are the checkpoint's format."""

    name: str
    kind: str
    stored_as: str = ""
    """The type in the typed table that the model was fitted on; empty for a CSV file."""

    def read(self, series: pl.Series, rules: ReadingRules) -> Cells:
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError


class UsedColumn(Column, frozen=True, kw_only=True):
    """A column in the model. Its values are numbers, seconds, or the places of its labels."""

    is_ordered: ClassVar[bool] = False
    """The model sees it as a number, and not as a category."""

    @property
    def labels(self) -> tuple[str, ...] | tuple[float, ...]:
        """Its categories, the commonest first."""
        return ()

    @property
    def is_open(self) -> bool:
        """Whether rare categories were left out, so that an unknown one is no news."""
        return False

    @property
    def width(self) -> int:
        """How many of the model's columns it takes."""
        return 1

    @property
    def unit(self) -> float:
        """The size, on its own scale, of an error of 1 in the model."""
        return 1.0

    @property
    def answers(self) -> tuple[float, ...]:
        """Its values, if it has few."""
        return tuple(map(float, range(len(self.labels))))

    @property
    def is_tick_box(self) -> bool:
        """It has one value, so a blank may well be the other."""
        return len(self.answers) == 1 and not self.is_open

    @property
    def scale_name(self) -> str | None:
        return None

    @property
    def resolution(self) -> float:
        """The step between two of its values."""
        return 1.0

    @property
    def refiner(self) -> Refiner | None:
        return None

    @property
    def has_spike(self) -> bool:
        return False

    def is_at_spike(self, values: Values) -> Flags:
        return np.zeros(len(values), bool)

    def pieces(self, table: Values) -> Iterator[tuple[UsedColumn, Any]]:
        """The column that describes each part of a table's rows, and those rows. Mostly it is itself, for all."""
        yield self, slice(None)

    def to_scale(self, values: Values) -> Values:
        """Onto the scale on which its errors are even."""
        return values

    def from_scale(self, scaled: Values) -> Values:
        return scaled

    def slope(self, values: Values) -> Values:
        """How much each value changes with a step on that scale."""
        return np.ones(len(values))

    def rounded(self, values: Values) -> Values:
        """To its resolution, and within any bounds that the user gave."""
        return values

    def snap(self, values: Values) -> Values:
        """To values that look like the observed ones."""
        return values

    def inliers(self, values: Values) -> Values:
        """With NaN for the values that would mislead the model."""
        return values

    def encode(self, values: Values) -> list[Values]:
        """As the model sees them: one array for each of its columns."""
        return [values]

    def decode(self, scores: Values) -> Values:
        """From the first of the model's columns to values that look like the observed ones."""
        return scores

    def describe(self) -> str:
        count = len(self.labels)
        return f"{count:,} value{'' if count == 1 else 's'}{', and rare ones' if self.is_open else ''}"

    def write(self, values: Values, dtype: pl.DataType) -> pl.Series:
        """Cells of that type, null where it cannot hold the value."""
        raise NotImplementedError

    def respelled(self, series: pl.Series, rules: ReadingRules) -> Self:
        """This column as another file spells it."""
        return self

    @property
    def has_decimals(self) -> bool:
        return False

    def natural_type(self) -> pl.DataType:
        return TYPES.get(self.stored_as, pl.String())

    def type_for_empty(self, dtype: pl.DataType) -> pl.DataType:
        """A column without values has whatever type its writer guessed. Keep that only if it fits."""
        natural = self.natural_type()

        def family(member: pl.DataType) -> tuple[bool, ...]:
            whole = member.is_integer() and self.has_decimals
            return is_text(member), member.is_numeric(), whole, member.is_temporal(), member == pl.Boolean

        return dtype if family(dtype) == family(natural) or (dtype == pl.Boolean and self.kind == "binary") else natural


class UnusedColumn(Column, frozen=True, kw_only=True, tag="unused"):
    """A column that passes through. The model knows its name and nothing of its cells."""

    reason: Reason

    def describe(self) -> str:
        return WHY_UNUSED[self.reason]

    def read(self, series: pl.Series, rules: ReadingRules) -> Cells:
        if is_text(series.dtype):
            usual = (
                NUMBER_MARKERS if self.kind in ("continuous", "date", "empty") else ALWAYS_MARKERS | DOUBTFUL_MARKERS
            )
            holes = marked(series.cast(pl.String), rules.markers(usual))
        else:
            holes = (series.is_nan().fill_null(True) if series.dtype.is_float() else series.is_null()).to_numpy()
        if rules.na and (is_text(series.dtype) or series.dtype.is_numeric()):
            numbers = series.cast(pl.String).cast(pl.Float64, strict=False).to_numpy()
            holes = holes | np.isin(numbers, pl.Series(rules.na).cast(pl.Float64, strict=False).to_numpy())
        return Cells(np.full(len(series), np.nan), holes)

"""Give the text of CSV cells the best type that keeps every observed value."""

import re

import numpy as np
import polars as pl

from tabfill.columns.base import Cells, Column, UnusedColumn, Values
from tabfill.columns.categories import are_like_na
from tabfill.columns.dates import DateColumn, has_date, to_seconds
from tabfill.columns.numbers import CodeColumn, SpelledColumn, read_numbers
from tabfill.columns.reader import SchemaReader
from tabfill.columns.spelling import FLAG
from tabfill.tables.batches import Rows, frame_of, scatter

FLOAT_DIGITS = 15
"""Any number of so many digits survives as a float."""
_MORE_THAN_A_NUMBER = rf"^\s*(-?0\d+|\+\d{{7,}})\s*$|{FLAG}\s*$|^\D*$|[<≤]"
_NANOSECONDS_OR_LEAP_SECOND = r"\.\d{6}\d*[1-9]|:\d\d:60"


def type_rows(reader: SchemaReader, rows: Rows) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows with nulls for their holes: as text, and typed. They may have the columns of intervals too."""
    grid, places = reader.read(rows), {name: index for index, name in enumerate(reader.sources)}
    pairs = []
    for name, dtype in rows.frame.schema.items():
        cells = rows.column(name)
        if dtype != pl.String:
            pair = cells, cells
        elif name in reader.others:
            pair = _passing_through(cells, reader.other_holes(rows, name), reader.others[name])
        else:
            index = places[name if name in places else name.rpartition("_")[0]]
            column = reader.columns[index]
            rules = reader.rules(column.name, from_text=True)
            read = Cells(grid.values[:, index], grid.holes[:, index]) if name in places else column.read(cells, rules)
            if isinstance(column, CodeColumn):
                read = read_numbers(cells, rules, column.spelling)
            pair = _used(cells, read, column)
        pairs.append([part.rename(name) for part in pair])
    text, typed = zip(*pairs, strict=True)
    return frame_of(text), frame_of(typed)


def _passing_through(cells: pl.Series, holes: np.ndarray, column: UnusedColumn | None) -> tuple[pl.Series, pl.Series]:
    if (cells == "NA").any() and are_like_na(cells.filter(~holes).unique().sort()):
        holes = holes & (cells != "NA").fill_null(True).to_numpy()
    text, kind = cells.clone().scatter(np.flatnonzero(holes), None), column.kind if column else "text"
    wholes, numbers = text.cast(pl.Int64, strict=False), text.cast(pl.Float64, strict=False)
    if wholes.cast(pl.String).eq_missing(text).all() and kind != "empty":
        return text, wholes
    are_numbers = kind == "continuous" and numbers.null_count() == text.null_count()
    return text, numbers if are_numbers and _survive(text.drop_nulls(), numbers.drop_nulls().to_numpy()) else text


def _used(cells: pl.Series, read: Cells, column: Column) -> tuple[pl.Series, pl.Series]:
    text = cells.clone().scatter(np.flatnonzero(read.holes), None)
    present, known, typed = text.drop_nulls(), read.values[~read.holes], None
    if isinstance(column, SpelledColumn) and not np.isnan(known).any():
        typed = _numbers(present, known, column)
    elif isinstance(column, DateColumn) and not np.isnan(known).any():
        typed = _dates(present, known, column)
    return text, text if typed is None else scatter(typed.clear(len(text)), np.flatnonzero(~read.holes), typed)


def _numbers(text: pl.Series, values: Values, column: SpelledColumn) -> pl.Series | None:
    if not _survive(text, values):
        wholes = text.cast(pl.Int64, strict=False)
        return wholes if wholes.cast(pl.String).eq_missing(text).all() else None
    written = column.write_numbers(values, column.natural_type())
    is_exact = not written.null_count() and (written.cast(pl.Float64).to_numpy() == values).all()
    return written if is_exact else pl.Series(values)


def _survive(text: pl.Series, values: Values) -> bool:
    """Whether floats hold all that the cells say: every digit, and no leading zero or flag."""
    if text.str.contains(_MORE_THAN_A_NUMBER).any():
        return False
    long = np.flatnonzero((text.str.len_bytes() > FLOAT_DIGITS).to_numpy())
    long = long[(pl.Series(values[long]).cast(pl.String) != text.gather(long)).to_numpy()]
    for cell, value in zip(text.gather(long), values[long].tolist(), strict=True):
        digits = re.sub(r"[eE][-+]?\d+|\D", "", cell).strip("0")
        if len(digits) > FLOAT_DIGITS and f"{abs(value):.{len(digits) - 1}e}".replace(".", "").split("e")[0] != digits:
            return False
    return True


def _dates(text: pl.Series, seconds: Values, column: DateColumn) -> pl.Series | None:
    """A timestamp holds no offset and no nanoseconds, and would have to guess a month's day or a century."""
    is_month = has_date(column.format) and not re.search("%-?[djFDs]", column.format)
    if is_month or re.search("%#?:?z|%y", column.format) or text.str.contains(_NANOSECONDS_OR_LEAP_SECOND).any():
        return None
    written = column.write(seconds, column.natural_type())
    if (to_seconds(written) != seconds).any():
        return None
    is_utc = written.dtype == pl.Datetime and column.format.endswith(("Z", "UTC", "GMT"))
    return written.dt.replace_time_zone("UTC") if is_utc else written

"""Read the batches of one file by a schema that may have been learned from another."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from msgspec import structs

from tabfill.columns.base import Cells, Flags, UnusedColumn, Values, is_scalar
from tabfill.columns.categories import CategoryColumn
from tabfill.columns.numbers import LARGEST, NumberColumn, SpelledColumn, read_numbers
from tabfill.columns.schema import Grid, Schema, decimal_marks, join_cells, rules_for
from tabfill.columns.spelling import doubtful_mark
from tabfill.errors import TabfillError, listed, quoted
from tabfill.options import Reading, match_column
from tabfill.table import Rows, scatter


class SchemaReader:
    def __init__(
        self, schema: Schema, names: list[str], reading: Reading, stored: Reading, constants: Mapping[str, str | None]
    ) -> None:
        self.columns = schema.used
        """As this file spells them, so far as it has been read."""
        self.reading, self.stored = reading.with_stored(stored), stored
        present, unclaimed = set(names), sorted(set(names) - set(schema.names))
        in_file = {name: name if name in present else match_column(name, unclaimed) for name in schema.names}
        self.sources = [in_file[column.name] for column in self.columns]
        """Each used column's name in the file; None for a constant, or a label that it lacks."""
        self._constants = constants
        absent = [
            column.name
            for column, source in zip(self.columns, self.sources, strict=True)
            if source is None and column.name not in (schema.label, *constants)
        ]
        if absent:
            raise TabfillError(f"the model needs {listed(absent)}, which the input lacks; it has {listed(names)}")
        known = {in_file[column.name]: column for column in schema.columns if isinstance(column, UnusedColumn)}
        claimed = set(self.sources)
        self.others = {name: known.get(name) for name in names if name not in claimed}
        """The file's columns that pass through, with what the model knows of each."""
        self._rules = rules_for(
            False, self.reading, schema.names + [name for name, column in self.others.items() if column is None]
        )

    def read(self, rows: Rows) -> Grid:
        frame, parts = rows.frame, []
        spelled = {
            name: rows.column(name)
            for column, name in zip(self.columns, self.sources, strict=True)
            if name is not None and isinstance(column, SpelledColumn)
        }
        marks = {} if self.reading.decimal else decimal_marks(spelled)
        for index, (column, name) in enumerate(zip(self.columns, self.sources, strict=True)):
            if name is None:
                constant = pl.Series([self._constants.get(column.name)], dtype=pl.String)
                parts.append(
                    Cells(
                        column.read(constant, self._rules[column.name]).values.repeat(frame.height),
                        np.zeros(frame.height, bool),
                    )
                )
                continue
            if not is_scalar(frame[name].dtype):
                raise TabfillError(f"the model uses {quoted(name)}, but here it has a type that only passes through")
            mark, doubt = marks.get(name, (self.reading.decimal, None))
            if doubt is not None and column.stored_as and not (mark := self.stored.decimal):
                raise doubtful_mark(name, doubt)
            rules = self._rules[column.name]._replace(
                from_text=rows.from_text, reading=structs.replace(self.reading, decimal=mark)
            )
            self.columns[index] = column.respelled(rows.column(name), rules)
            parts.append(self.columns[index].read(rows.column(name), rules))
        return join_cells(parts, frame.height)

    def numbers(self, rows: Rows, index: int) -> Values:
        """The finite numbers of a column, also where they stand for categories."""
        column = self.columns[index]
        assert isinstance(column, SpelledColumn)
        rules = self._rules[column.name]._replace(from_text=rows.from_text)
        values = read_numbers(rows.column(self.sources[index] or ""), rules, column.spelling).values
        return np.where(np.abs(values) <= LARGEST, values, np.nan)

    def holes_among(self, cells: pl.Series, index: int) -> Flags:
        """Which of some CSV cells of a used column are holes."""
        column = self.columns[index]
        return column.read(cells, self._rules[column.name]._replace(from_text=True)).holes

    def other_holes(self, rows: Rows, name: str) -> Flags:
        column = self.others[name] or _stranger(name)
        return column.read(rows.column(name), self._rules[column.name]._replace(from_text=rows.from_text)).holes

    def kept_words(self, index: int) -> list[str]:
        return [word.strip().lower() for word in self._rules[self.columns[index].name].keep]

    def target_type(self, rows: Rows, index: int) -> pl.DataType:
        """The type that a column's fills must have."""
        name = self.sources[index] or ""
        dtype = rows.column(name).dtype
        return self.columns[index].type_for_empty(dtype) if name in rows.empty_columns else dtype

    def typed(self, cells: pl.Series, as_text: bool) -> pl.Series:
        """A CSV column, or an interval's, with nulls for its holes and the best type that loses nothing."""
        name = cells.name if cells.name in self.others or cells.name in self.sources else cells.name.rpartition("_")[0]
        column = (
            self.columns[self.sources.index(name)] if name in self.sources else self.others[name] or _stranger(name)
        )
        cells = cells.rename("")
        values, holes = column.read(cells, self._rules[column.name]._replace(from_text=True))
        text = cells.clone().scatter(np.flatnonzero(holes), None)
        if as_text or isinstance(column, CategoryColumn):
            return text
        if isinstance(column, UnusedColumn):
            wholes, numbers = text.cast(pl.Int64, strict=False), text.cast(pl.Float64, strict=False)
            if wholes.cast(pl.String).eq_missing(text).all() and column.kind != "empty":
                return wholes
            return numbers if column.kind == "continuous" and numbers.null_count() == text.null_count() else text
        known, dtype = values[~holes], column.natural_type()
        if np.isnan(known).any():
            return text
        written = column.write(known, dtype)
        if isinstance(column, NumberColumn) and (
            written.null_count() or (written.cast(pl.Float64).to_numpy() != known).any()
        ):
            written = pl.Series(known)
        return scatter(written.clear(len(cells)), np.flatnonzero(~holes), written)


def _stranger(name: str) -> UnusedColumn:
    return UnusedColumn(name=name, kind="text", reason="")

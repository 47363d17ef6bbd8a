"""Read the batches of one file by a schema that may have been learned from another."""

import copy
from collections.abc import Mapping

import numpy as np
import polars as pl
from msgspec import structs

from tabfill.columns.base import Cells, ReadingRules, UnusedColumn, Values, is_scalar, is_text
from tabfill.columns.decimal_marks import DecimalMark, decimal_marks, fits_other_mark, settle_marks
from tabfill.columns.numbers import LARGEST, NumberColumn, SpelledColumn, read_numbers
from tabfill.columns.schema import Grid, Schema, join_cells, reading_rules
from tabfill.columns.spelling import doubtful_mark, with_other_mark
from tabfill.columns.words.vocabulary import readable
from tabfill.errors import TabfillError, listed, quoted
from tabfill.options import Reading, match_column
from tabfill.tables.batches import Flags, Rows


class SchemaReader:
    def __init__(
        self, schema: Schema, names: list[str], reading: Reading, stored: Reading, constants: Mapping[str, str | None]
    ) -> None:
        self.schema = schema
        self.columns = schema.used
        """As this file spells them, so far as it has been read."""
        self.places = {column.name: place for place, column in enumerate(self.columns)}
        self.reading, self.stored = reading.with_stored(stored), stored
        present, unclaimed = set(names), sorted(set(names) - set(schema.names))
        in_file = {name: name if name in present else match_column(name, unclaimed) for name in schema.names}
        self.sources = [in_file[column.name] for column in self.columns]
        """Each used column's name in the file; None for a constant, or a label that it lacks."""
        self.constants = constants
        self.empty_partitions = [name for name, value in constants.items() if value is None and name not in present]
        self._marks: dict[str, frozenset[str]] = {}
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
        self._texts = {one.column: in_file[one.column] for one in schema.vocabularies}
        self._rules = reading_rules(
            False, self.reading, schema.names + [name for name, column in self.others.items() if column is None]
        )

    def read(self, rows: Rows) -> Grid:
        frame, parts = rows.frame, []
        pairs = zip(self.columns, self.sources, strict=True)
        spelled = [name for column, name in pairs if name is not None and isinstance(column, SpelledColumn)]
        marks = {} if self.reading.decimal else decimal_marks(rows, spelled)
        for index, (column, name) in enumerate(zip(self.columns, self.sources, strict=True)):
            if name is None:
                constant = pl.Series([self.constants.get(column.name)], dtype=pl.String)
                values = column.read(constant, self._rules[column.name]).values
                parts.append(Cells(values.repeat(frame.height), np.zeros(frame.height, bool)))
                continue
            if not is_scalar(frame[name].dtype):
                raise TabfillError(f"the model uses {quoted(name)}, but here it has a type that only passes through")
            mark, seen, doubt = marks.get(name, DecimalMark(self.reading.decimal))
            if doubt and not mark and column.stored_as and not (mark := self.stored.decimal):
                raise doubt
            parts.append(self._read_column(index, rows, name, mark, seen if name in marks else None))
        return join_cells(parts, frame.height)

    def _read_column(self, index: int, rows: Rows, name: str, mark: str | None, seen: set[str] | None) -> Cells:
        """`seen` are the decimal marks that the batch shows, or None if none can be in doubt."""
        series, rules = rows.column(name), self.rules(self.columns[index].name, rows.from_text)

        def with_mark(decimal: str | None) -> ReadingRules:
            return rules._replace(reading=structs.replace(self.reading, decimal=decimal))

        column = self.columns[index] = self.columns[index].respelled(series, with_mark(mark))
        if seen is None or not isinstance(column, NumberColumn):
            return column.read(series, with_mark(mark))
        text, self._marks[name] = series.cast(pl.String), self._marks.get(name, frozenset()) | seen
        if fits_other_mark(column, text):
            column = self.columns[index] = column.respelled(series, with_mark(with_other_mark(column.spelling).decimal))
        cells = column.read(series, rules)
        if (row := settle_marks(column, text, cells.values, len(self._marks[name]) > 1)) is not None:
            raise doubtful_mark(name, text[row], rows.place(row), is_mixed=True)
        return cells

    def words(self, rows: Rows) -> Values:
        """The code of each group of words in each row. It is unknown where the file lacks the text."""
        parts = [np.empty((rows.frame.height, 0))]
        for vocabulary in self.schema.vocabularies:
            name = self._texts[vocabulary.column]
            if name is not None and is_text(rows.frame[name].dtype):
                parts.append(vocabulary.codes(self.text(rows, name)))
            else:
                parts.append(np.full((rows.frame.height, len(vocabulary.groups)), np.nan))
        return np.hstack(parts)

    def text(self, rows: Rows, name: str) -> pl.Series:
        return readable(rows.column(name), self.other_holes(rows, name))

    def notes(self) -> list[str]:
        return [
            f"the model reads the words of {quoted(name)}, which the input lacks, so it is less accurate than it says"
            for name, source in self._texts.items()
            if source is None
        ]

    def by_source(self, cells: Flags) -> dict[str, Flags]:
        """A flag for each cell of the used columns, under their names in the file."""
        return {name: flags for name, flags in zip(self.sources, cells.T, strict=True) if name is not None}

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

    def holes_of(self, rows: Rows, name: str) -> Flags:
        if name in self.others:
            return self.other_holes(rows, name)
        column = self.columns[self.sources.index(name)]
        return column.read(rows.column(name), self.rules(column.name, rows.from_text)).holes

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

    def rules(self, name: str, from_text: bool) -> ReadingRules:
        return self._rules[name]._replace(from_text=from_text)

    def fork(self) -> SchemaReader:
        """A reader that keeps its own track of the file's spelling."""
        other = copy.copy(self)
        other.columns, other._marks = list(self.columns), dict(self._marks)
        return other


def _stranger(name: str) -> UnusedColumn:
    return UnusedColumn(name=name, kind="text", reason="rare_values")

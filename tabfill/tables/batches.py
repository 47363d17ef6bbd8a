"""What passes between files and models: a batch of rows one way, and the edits to it the other."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabfill.errors import TabfillError
from tabfill.limits import MOST_COLUMNS

CELLS_PER_BATCH = 2_000_000

type Positions = NDArray[np.intp]
type Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Rows:
    frame: pl.DataFrame
    from_text: bool = False
    """The frame holds the cells of a CSV file as strings, so a word such as NA may mark a hole."""
    quoted_markers: frozenset[str] = frozenset()
    """The columns where NA stands in quotes, in a file that quotes its text and not its numbers."""
    empty_columns: frozenset[str] = frozenset()
    """The typed columns that are null throughout the table, not just in this batch."""
    start: int = 0
    padding: int = 0
    """How many rows of bare separators follow, which another tool may count as rows."""
    lines: Positions | None = None
    """Each row's line in its CSV file."""

    def take(self, chosen: Positions | Flags | slice) -> Rows:
        if isinstance(chosen, np.ndarray) and chosen.dtype == bool:
            chosen = np.flatnonzero(chosen)
        return replace(self, frame=self.frame[chosen], lines=None if self.lines is None else self.lines[chosen])

    def place(self, row: int) -> str:
        return f"row {self.start + row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def column(self, name: str) -> pl.Series:
        """A column without its name, since Polars takes one such as ^a$ for a pattern."""
        return self.frame[name].rename("")


class Batch(Protocol):
    """Some consecutive rows of a table, whose cells are read only when asked for."""

    def __len__(self) -> int: ...

    def rows(self, chosen: Positions | None = None) -> Rows: ...


@dataclass(frozen=True)
class FrameBatch:
    whole: Rows

    def __len__(self) -> int:
        return self.whole.frame.height

    def rows(self, chosen: Positions | None = None) -> Rows:
        return self.whole if chosen is None else self.whole.take(chosen)


@dataclass
class Edits:
    cells: dict[str, tuple[Positions, pl.Series]] = field(default_factory=dict)
    """For each column, rising rows and their new values. A null empties its cell."""
    before: list[pl.Series] = field(default_factory=list)
    after: list[pl.Series] = field(default_factory=list)

    def apply(self, frame: pl.DataFrame) -> pl.DataFrame:
        columns = [
            scatter(column, *self.cells[column.name]) if column.name in self.cells else column for column in frame
        ]
        return frame_of([*self.before, *columns, *self.after])


def emptying(cells: Mapping[str, NDArray[np.bool_]], types: Mapping[str, pl.DataType]) -> Edits:
    chosen = {name: np.flatnonzero(flags) for name, flags in cells.items()}
    return Edits(
        {name: (rows, pl.Series(dtype=types[name]).extend_constant(None, len(rows))) for name, rows in chosen.items()}
    )


def frame_of(columns: Iterable[pl.Series]) -> pl.DataFrame:
    # Given a list, Polars would rename a column that has no name.
    return pl.DataFrame({column.name: column for column in columns})


def scatter(column: pl.Series, rows: Positions, values: pl.Series) -> pl.Series:
    """A copy with some cells replaced. It takes the type of the values, which differs only for an empty column."""
    name, column = column.name, column.rename("")
    if column.dtype != values.dtype:
        column = pl.Series(dtype=values.dtype).clear(len(column))
    sources = np.arange(len(column))
    sources[rows] = len(column) + np.arange(len(rows))
    return pl.concat([column, values], rechunk=True).gather(sources).rename(name)


def whole_table(frame: pl.DataFrame) -> Rows:
    check_width(frame.width)
    # A frame may be one partition of many, whose integers must stay integers even where all are null.
    empty = (column.name for column in frame if column.null_count() == len(column) and not column.dtype.is_integer())
    return Rows(frame, empty_columns=frozenset(empty))


def split_rows(rows: Rows) -> Iterator[FrameBatch]:
    size = batch_rows(rows.frame.width)
    for start in range(0, max(1, rows.frame.height), size):
        yield FrameBatch(replace(rows.take(slice(start, start + size)), start=rows.start + start))


def batch_rows(columns: int) -> int:
    return max(1024, min(131_072, CELLS_PER_BATCH // max(1, columns)))


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise TabfillError(f"the table has {columns:,} columns, and the limit is {MOST_COLUMNS:,}")


def is_nameless(name: str) -> bool:
    """Whether a name is empty, or what `unique_names` makes of a further empty one."""
    return bool(re.fullmatch(r"(\.\d+)?", name))


def unique_names(names: Iterable[str]) -> list[str]:
    """Number repeated names as pandas does: a, a.1, a.2."""
    given = list(names)
    taken, counts, result = set(given), dict[str, int](), []
    for name in given:
        unique, count = name, counts.get(name, 0)
        while count and (unique := f"{name}.{count}") in taken:
            count += 1
        counts[name] = count + 1
        taken.add(unique)
        result.append(unique)
    return result


def concatenate(parts: list[Rows]) -> Rows:
    quoted_markers = frozenset().union(*(part.quoted_markers for part in parts))
    lines = None if parts[0].lines is None else np.concatenate([part.lines for part in parts])
    frame = pl.concat([part.frame for part in parts], rechunk=True)
    return replace(parts[0], frame=frame, quoted_markers=quoted_markers, lines=lines)


def join_edits(rows: Rows, edit: Callable[[Rows], Edits]) -> Edits:
    """Edit a table batch by batch, which bounds the working memory."""
    batches = [(batch.whole.start - rows.start, edit(batch.whole)) for batch in split_rows(rows)]
    parts = [edits for _, edits in batches]
    cells = {
        name: (
            np.concatenate([edits.cells[name][0] + start for start, edits in batches]),
            pl.concat([edits.cells[name][1] for edits in parts]),
        )
        for name in parts[0].cells
    }
    before, after = (
        [pl.concat(pieces) for pieces in zip(*side, strict=True)]
        for side in ([one.before for one in parts], [one.after for one in parts])
    )
    return Edits(cells, before, after)

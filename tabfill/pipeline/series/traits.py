"""Fill what belongs to a person, such as a date of birth, by copying the cell from that person's other rows.

No model may hold such cells, so they are kept as the file has them, and only while it is filled.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from tabfill.columns.identifiers import are_digit_codes
from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import Grid
from tabfill.context.keys import KeyCells, Keys, Places
from tabfill.errors import quoted
from tabfill.options import match_column
from tabfill.pipeline.report import Report
from tabfill.pipeline.series.reading import read_places
from tabfill.tables.batches import Edits, Positions, Rows

PERSONAL = ("trait", "personal")  # The reasons for which such a column is not used.
MOST_CHANGES = 0.1  # Of a person's consecutive rows: a raise, or a move.
FEWEST_PAIRS = 10


class Copies(NamedTuple):
    edits: Edits = Edits()
    guessed: dict[str, Positions] = {}
    """The rows of each column whose fill is only a typical number."""


def stays_with_its_group(places: Places, cells: KeyCells) -> bool:
    rows = np.flatnonzero(~cells.holes & ~np.isnan(places.times))
    rows = rows[np.lexsort((places.times[rows], places.groups[rows]))]
    changes = (np.diff(cells.hashes()[rows]) != 0)[np.diff(places.groups[rows]) == 0]
    return len(changes) >= FEWEST_PAIRS and bool(changes.mean() <= MOST_CHANGES)


class Traits:
    """Each group's distinct cells, with the time from which each holds."""

    def __init__(self, keys: Keys, looks_ahead: bool, sources: dict[str, str], may_guess: bool) -> None:
        """`sources` has the file's name of each column to fill."""
        self._keys, self._looks_ahead, self.sources, self._may_guess = keys, looks_ahead, sources, may_guess
        self._seen: dict[str, dict[pl.DataType, pl.DataFrame]] = {name: {} for name in sources}

    def has_holes(self, reader: SchemaReader, rows: Rows) -> bool:
        return any(reader.other_holes(rows, source).any() for source in self.sources.values())

    def add(self, reader: SchemaReader, rows: Rows, places: Places) -> None:
        for name, by_type in self._seen.items():
            if (source := match_column(name, reader.others)) is not None:
                known, cells = ~reader.other_holes(rows, source) & ~np.isnan(places.times), rows.column(source)
                new = pl.DataFrame({"group": places.groups, "time": places.times, "cell": cells}).filter(known)
                seen = pl.concat([by_type.get(cells.dtype, new.clear()), new])
                by_type[cells.dtype] = seen.group_by("group", "cell").agg(pl.col("time").min()).select(new.columns)

    def words(self) -> dict[str, list[str]]:
        """What fills may add to each column of text."""
        return {
            self.sources[name]: [str(cell) for seen in by_type.values() for cell in seen["cell"].unique()]
            for name, by_type in self._seen.items()
        }

    def copies(self, reader: SchemaReader, rows: Rows, grid: Grid, first_row: int) -> Copies:
        edits, guessed = Edits(), dict[str, Positions]()
        places = read_places(reader, self._keys, rows, grid, first_row)
        for name, source in self.sources.items():
            holes = np.flatnonzero(reader.other_holes(rows, source) & ~np.isnan(places.times))
            if len(holes) and self._seen[name]:
                cell = pl.col("cell").cast(rows.column(source).dtype, strict=False)
                seen = pl.concat(part.with_columns(cell) for part in self._seen[name].values()).sort("time", "cell")
                asked = pl.DataFrame({"group": places.groups[holes], "time": places.times[holes], "row": holes})
                before, after = (
                    asked.sort("time").join_asof(seen, on="time", by="group", strategy=side, check_sortedness=False)
                    for side in ("backward", "forward")
                )
                if self._looks_ahead:
                    before = before.with_columns(pl.col("cell").fill_null(after["cell"]))
                    if self._may_guess and _is_trait(reader, source):
                        lone = before["cell"].is_null()
                        before = before.with_columns(pl.col("cell").fill_null(_typical_number(seen["cell"])))
                        guessed[source] = before["row"].filter(lone & before["cell"].is_not_null()).to_numpy()
                found = before.drop_nulls("cell").sort("row")
                edits.cells[source] = found["row"].to_numpy(), found["cell"]
        return Copies(edits, guessed)


def _is_trait(reader: SchemaReader, source: str) -> bool:
    column = reader.others[source]
    return column is not None and column.reason == "trait"


def _typical_number(cells: pl.Series) -> pl.Series:
    """For a person with no such cell in any row: the cell nearest the mean, or a null unless all are numbers."""
    numbers = cells.cast(pl.String).cast(pl.Float64, strict=False)
    if numbers.null_count() or numbers.is_empty() or are_digit_codes(cells.cast(pl.String)):
        return cells.clear(1)
    return cells.gather([int(np.abs(numbers.to_numpy() - numbers.to_numpy().mean()).argmin())])


def count_copies(report: Report, copies: Copies) -> None:
    for name, (rows, _) in copies.edits.cells.items():
        tally, guessed = report.tallies[name], len(copies.guessed.get(name, ()))
        tally.filled += len(rows)
        tally.exact += len(rows) - guessed
        note = (
            f"{quoted(name)} belongs to a person, so no model holds it; a person who never has it gets a typical value"
        )
        if guessed and note not in report.notes:
            report.notes.append(note)
        tally.left["text"] -= len(rows)


def flag_copies(copies: Edits, name: str, height: int) -> pl.Series:
    rows = copies.cells[name][0] if name in copies.cells else np.empty(0, np.intp)
    return pl.Series(name + "_imputed", np.isin(np.arange(height), rows))

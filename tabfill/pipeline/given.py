"""The fills that need no model: labels carried down from the row above, and the user's constants."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from tabfill.checkpoint.manifest import Profile
from tabfill.columns.base import is_text
from tabfill.columns.reader import SchemaReader
from tabfill.columns.spelling import looks_numeric
from tabfill.errors import UsageError, quoted
from tabfill.options import match_column
from tabfill.tables.batches import Edits, Flags, Rows

LEFTMOST = 3
"""Labels of blocks stand at a table's left edge."""
LEAST_BLOCKS = 3
LEAST_BLANK_SHARE = 0.5
UNLIKELY = 0.01


def find_block_labels(rows: Rows) -> list[str]:
    """The columns that hold a label on the first row of each block, as merged cells leave them."""
    found: list[str] = []
    for place, name in enumerate(rows.frame.columns[:LEFTMOST]):
        cells = rows.column(name)
        starts = np.flatnonzero(~_blanks(cells))
        if len(starts) < LEAST_BLOCKS or starts[0] or len(starts) > (1 - LEAST_BLANK_SHARE) * len(cells):
            continue
        labels, sizes = cells.gather(starts), np.diff(starts, append=len(cells))
        is_amount = looks_numeric(labels) and not (labels.cast(pl.String).str.contains(r"^\d{4}$|\d[-/]\d").all())
        if is_amount or not (is_text(cells.dtype) or cells.dtype.is_temporal() or cells.dtype.is_integer()):
            continue
        # Were its holes scattered at random, labels would often follow each other at once, or repeat.
        density, alike = len(starts) / len(cells), float(np.square(labels.unique_counts() / len(labels)).sum())
        repeats, singles = int((labels[1:] == labels[:-1]).sum()), int((sizes == 1).sum())
        chance = density * _at_most(singles, len(starts), density)
        chance *= _at_most(repeats, len(starts) - 1, alike) if labels.n_unique() < len(labels) else 1
        is_at_edge = place == len(found) and labels.n_unique() == len(labels) and singles <= len(starts) / 4
        if repeats <= len(starts) / 10 and labels.n_unique() > 1 and (chance < UNLIKELY / 10 or is_at_edge):
            found.append(name)
    return found


def _at_most(count: int, trials: int, chance: float) -> float:
    """Chernoff's bound on so few successes."""
    share = max(count / trials, 1e-12)
    if share >= chance:
        return 1.0
    chance = min(chance, 1 - 1e-9)
    return float(np.exp(-trials * (share * np.log(share / chance) + (1 - share) * np.log((1 - share) / (1 - chance)))))


def _blanks(cells: pl.Series) -> Flags:
    if is_text(cells.dtype):
        return (cells.cast(pl.String).str.strip_chars() == "").fill_null(True).to_numpy()
    return (cells.is_nan().fill_null(True) if cells.dtype.is_float() else cells.is_null()).to_numpy()


class GivenFills:
    """For the batches of one table, in order."""

    def __init__(
        self, filled_down: list[str], constants: Mapping[str, str] = {}, reader: SchemaReader | None = None
    ) -> None:
        """The reader tells which cells are the holes that constants fill."""
        self.names = [*filled_down, *constants]
        self._filled_down, self.constants, self._reader = filled_down, constants, reader
        self._last_labels: dict[str, pl.Series] = {}

    @classmethod
    def of_model(cls, profile: Profile, reader: SchemaReader, names: list[str], chosen: set[str]) -> GivenFills:
        """For a file with these columns, of which some may be filled."""
        sources = {
            name: match_column(name, names) or "" for name in (*profile.filled_down, *profile.modelling.constants)
        }
        constants = {
            sources[name]: text for name, text in profile.modelling.constants.items() if sources[name] in chosen
        }
        return cls([sources[name] for name in profile.filled_down if sources[name] in chosen], constants, reader)

    def apply(self, rows: Rows) -> tuple[Rows, Edits]:
        if not self.names:
            return rows, Edits()
        edits = Edits({name: self._carry_down(rows, name) for name in self._filled_down})
        for name, text in self.constants.items():
            assert self._reader is not None
            cells, holes = rows.column(name), np.flatnonzero(self._reader.holes_of(rows, name))
            edits.cells[name] = holes, _typed(name, text, cells.dtype).gather(np.zeros(len(holes), np.intp))
        return replace(rows, frame=edits.apply(rows.frame), empty_columns=rows.empty_columns - set(self.names)), edits

    def _carry_down(self, rows: Rows, name: str) -> tuple[np.ndarray, pl.Series]:
        cells = rows.column(name)
        above = self._last_labels.get(name, cells.clear(1)) if rows.start else cells.clear(1)
        holes = np.flatnonzero(_blanks(cells))
        labels = pl.concat([above, cells.clone().scatter(holes, None)]).forward_fill()
        self._last_labels[name], carried = labels[-1:], labels.gather(holes + 1)
        return holes[carried.is_not_null().to_numpy()], carried.drop_nulls()


def _typed(name: str, text: str, dtype: pl.DataType) -> pl.Series:
    cell = pl.Series([text])
    if dtype == pl.Boolean:
        cell = cell.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    elif dtype.is_temporal():
        cell = cell.str.to_time(strict=False) if dtype == pl.Time else cell.str.to_datetime(strict=False)
    typed = cell if dtype == pl.Null else cell.cast(dtype, strict=False)
    if typed.null_count():
        raise UsageError(f"--constant: {quoted(name)} is of type {dtype}, which cannot hold {quoted(text)}")
    return typed

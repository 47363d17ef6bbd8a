"""Turn each batch of one table into the edits that fill it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from tabfill import relations
from tabfill.auditing import audit
from tabfill.columns.absence import inapplicable
from tabfill.columns.base import Flags, Values
from tabfill.columns.categories import CategoryColumn
from tabfill.columns.dates import DateColumn
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import UsedColumn
from tabfill.encoding import believable
from tabfill.errors import TabfillError, listed
from tabfill.model.layout import Matrix
from tabfill.options import Filling, Reading, find_columns
from tabfill.report import Report, Tally
from tabfill.table import Edits, Rows, emptying, scatter

if TYPE_CHECKING:
    from tabfill.imputer import Imputer

DRAW_COLUMNS = (".imp", ".id")
NARROW_DRAWS = "this method's draws vary too little for standard errors; those of --method blend do not"


class _Task(NamedTuple):
    values: Values
    """The believable cells, and those that exact relations gave."""
    holes: Flags
    wanted: Flags
    exact: Flags
    columns: list[UsedColumn]
    """As the file spelled them up to this batch."""

    @property
    def for_model(self) -> Flags:
        return self.wanted & ~self.exact


class Filler:
    """Fills the batches of one table, in any order, and keeps the report on them."""

    def __init__(
        self,
        imputer: "Imputer",
        names: list[str],
        filling: Filling,
        reading: Reading,
        constants: Mapping[str, str | None] = {},
    ) -> None:
        """`constants` are columns that the table's path gives."""
        study = imputer.study
        self.imputer, self.filling, self.names = imputer, filling, names
        self.reader = SchemaReader(study.schema, names, reading, study.reading, constants)
        self.report = Report({name: Tally(name) for name in names}, imputer.has_history, list(imputer.notes))
        self._empty_partitions = [name for name, value in constants.items() if value is None and name not in names]
        self._chosen = set(find_columns(filling.columns, names) or names)
        self._sources = {index: name for index, name in enumerate(self.reader.sources) if name is not None}
        self._closed = {index: self._why_closed(index) for index in self._sources}
        order = {name: place for place, name in enumerate(names)}
        self.fillable = sorted(
            (index for index in self._sources if not self._closed[index]), key=lambda index: order[self._sources[index]]
        )
        for index, name in self._sources.items():
            self.report.tallies[name].usual_hole_share = study.hole_shares[self.reader.columns[index].name]
        self.refuse_clashes(
            [self._sources[index] + suffix for index in self.fillable for suffix in self._suffixes(index)]
        )

    @property
    def words(self) -> dict[str, tuple[str, ...]]:
        """What fills may add to each column of categories."""
        columns = {self._sources[index]: self.reader.columns[index] for index in self.fillable}
        return {name: column.categories for name, column in columns.items() if isinstance(column, CategoryColumn)}

    def refuse_clashes(self, added: list[str]) -> None:
        if clashes := sorted(set(added) & set(self.names)):
            raise TabfillError(
                f"the input already has {listed(clashes)}, which this command would add; rename or drop it"
            )

    def fill(self, rows: Rows) -> Edits:
        return self.start_fill(rows)()

    def start_fill(self, rows: Rows) -> Callable[[], Edits]:
        """Read a batch, and return the rest of its work, which may run while the next batch is read."""
        task = self._prepare(rows, counted=True)
        if task.for_model.any():
            # Training, if it is still due, must run where Ctrl-C reaches it.
            _ = self.imputer.model
        return partial(self._finish_fill, rows, task)

    def _finish_fill(self, rows: Rows, task: _Task) -> Edits:
        filling = self.filling
        ends, sure = (task.values, task.values), task.exact.astype(float)
        if task.for_model.any():
            imputer, encoding = self.imputer, self.imputer.encoding
            wants_confidence = filling.interval is not None or filling.min_confidence is not None
            fills = imputer.model.fill(
                encoding.matrix(task.values),
                encoding.mask(task.for_model),
                imputer.runtime,
                filling.interval,
                wants_confidence,
            )
            if filling.interval is not None:
                ends = (
                    self._decode(task, fills.low, numbers_only=True),
                    self._decode(task, fills.high, numbers_only=True),
                )
            if wants_confidence:
                sure = np.where(task.for_model, fills.confidence[:, encoding.positions], sure)
            task = task._replace(values=self._decode(task, fills.values))
        if filling.min_confidence is not None:
            unsure = task.wanted & (sure < filling.min_confidence)
            self._count_left(unsure, "unsure")
            task = task._replace(wanted=task.wanted & ~unsure)
        return self._edits(rows, task, True, ends, sure)

    def draw(self, rows: Rows, number: int, seed: int) -> Edits:
        """The report describes draw 1. Draw 0 is the rows as they are, with every hole empty."""
        if not number:
            return self._emptied(rows)
        task = self._prepare(rows, counted=number == 1)
        if task.for_model.any():
            if self.imputer.model.method.draws_from_noise and NARROW_DRAWS not in self.report.notes:
                self.report.notes.append(NARROW_DRAWS)
            imputer, encoding = self.imputer, self.imputer.encoding
            drawn = imputer.model.draw(
                encoding.matrix(task.values), encoding.mask(task.for_model), imputer.runtime, seed, number, rows.start
            )
            task = task._replace(values=self._decode(task, drawn))
        return self._edits(rows, task, counted=number == 1)

    def long_draw(self, rows: Rows, number: int, seed: int) -> Edits:
        """A draw in mice's long format."""
        edits = self.draw(rows, number, seed)
        count = rows.frame.height
        labels = (np.full(count, number), np.arange(rows.start + 1, rows.start + count + 1))
        edits.before = [pl.Series(name, values) for name, values in zip(DRAW_COLUMNS, labels, strict=True)]
        return edits

    def _emptied(self, rows: Rows) -> Edits:
        holes = self.reader.read(rows).holes
        task = _Task(np.empty(holes.shape), holes, holes & False, holes & False, self.reader.columns)
        edits = self._edits(rows, task, counted=False)
        types = dict(rows.frame.schema) | {name: cells.dtype for name, (_, cells) in edits.cells.items()}
        empty = {name: holes[:, index] for index, name in self._sources.items()}
        empty |= {name: self.reader.other_holes(rows, name) for name in self.reader.others if rows.from_text}
        return Edits(emptying(empty, types).cells, after=edits.after)

    def _why_closed(self, index: int) -> str | None:
        column = self.reader.columns[index]
        if self._sources[index] not in self._chosen:
            return "not_chosen"
        if column.name == self.imputer.study.schema.label:
            return "label"
        return "date" if column.kind == "date" and not self.filling.fill_all else None

    def _suffixes(self, index: int) -> list[str]:
        is_number = isinstance(self.reader.columns[index], NumberColumn | DateColumn)
        interval = [] if self.filling.interval is None else ["_low", "_high"] if is_number else ["_confidence"]
        return ["_imputed"] * self.filling.flags + interval

    def _prepare(self, rows: Rows, counted: bool) -> _Task:
        study, columns = self.imputer.study, self.reader.columns
        grid = self.reader.read(rows)
        values = believable(columns, grid.values)
        if counted:
            audit(self.report, self.reader, rows, grid, values, self._chosen)
            for name in self._empty_partitions:
                tally = self.report.tallies.setdefault(name, Tally(name))
                tally.missing += len(values)
                tally.left["partition"] += len(values)
        wanted = grid.holes.copy(order="F")
        for index, reason in self._closed.items():
            if reason:
                self.report.tallies[self._sources[index]].left[reason] += int(wanted[:, index].sum()) * counted
                wanted[:, index] = False
        if study.schema.absences and not self.filling.fill_all:
            absent = wanted & inapplicable(study.schema.absences, values)
            self._count_left(absent & counted, "does_not_apply")
            wanted &= ~absent
        return _Task(
            values, grid.holes, wanted, relations.solve(study.relations, columns, values, wanted), list(columns)
        )

    def _count_left(self, cells: Flags, reason: str) -> None:
        for index, name in self._sources.items():
            self.report.tallies[name].left[reason] += int(cells[:, index].sum())

    def _decode(self, task: _Task, matrix: Matrix, numbers_only: bool = False) -> Values:
        values, for_model = task.values.copy(order="F"), task.for_model
        for index in self.fillable:
            if not numbers_only or isinstance(self.reader.columns[index], NumberColumn | DateColumn):
                rows = np.flatnonzero(for_model[:, index])
                values[rows, index] = self.imputer.encoding.decode(matrix, rows, index)
        return values

    def _edits(
        self,
        rows: Rows,
        task: _Task,
        counted: bool,
        ends: tuple[Values, Values] | None = None,
        sure: Values | None = None,
    ) -> Edits:
        edits = Edits()
        for index in self.fillable:
            column, name, dtype = task.columns[index], self._sources[index], self.reader.target_type(rows, index)
            places = np.flatnonzero(task.wanted[:, index])
            cells = column.write(task.values[places, index], dtype)
            unfit = cells.null_count()
            if unfit:
                places, cells = places[cells.is_not_null().to_numpy()], cells.drop_nulls()
            edits.cells[name] = places, cells
            if counted:
                tally = self.report.tallies[name]
                tally.filled += len(places)
                tally.exact += int(task.exact[places, index].sum())
                tally.left["type"] += unfit
            for suffix in self._suffixes(index):
                if suffix == "_imputed":
                    added = pl.Series(np.bincount(places, minlength=rows.frame.height) > 0)
                else:
                    assert ends is not None and sure is not None
                    part = (
                        pl.Series(sure[places, index].round(3))
                        if suffix == "_confidence"
                        else column.write(ends[suffix == "_high"][places, index], dtype)
                    )
                    added = scatter(part.clear(rows.frame.height), places, part)
                edits.after.append(added.rename(name + suffix))
        return edits

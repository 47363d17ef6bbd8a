"""The Imputer: what a table's columns are, and a model of how they depend on each other."""

import io
import os
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from tabfill.checkpoint import (
    FORMAT_VERSION,
    Checkpoint,
    Manifest,
    Study,
    Training,
    damaged,
    read_checkpoint,
    write_checkpoint,
)
from tabfill.columns.dates import DateColumn
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.schema import learn_schema
from tabfill.encoding import Encoding, believable
from tabfill.errors import TabfillError, UsageError
from tabfill.files.output import whole_or_absent
from tabfill.filling import DRAW_COLUMNS, Filler
from tabfill.frames import edit_frame, stack_frames, to_polars
from tabfill.model.layout import Matrix, choose_knot_count
from tabfill.model.methods.registry import METHODS, find_method
from tabfill.model.runtime.devices import Runtime
from tabfill.options import Filling, Modelling, Reading, as_tuple
from tabfill.relations import find_relations
from tabfill.report import Report
from tabfill.table import Rows, join_edits, whole_table

if TYPE_CHECKING:
    from tabfill.model.prediction.ensemble import Ensemble

Frame = TypeVar("Frame")
Progress = Callable[[float], None]


class Imputer:
    """Made by `tabfill.fit` or `tabfill.load`. It can be pickled, and so sent to workers."""

    matrix: Matrix
    """The rows to train on, from `prepare` until the training."""

    def __init__(
        self, study: Study, trained: Callable[[], Checkpoint], runtime: Runtime, name: str = "the model"
    ) -> None:
        self.study, self.runtime, self.encoding = study, runtime, Encoding(study.schema)
        self.has_history = True
        self.notes: list[str] = []
        """Decisions of the fit that the user should hear of."""
        self.curves: list[list[tuple[int, float, float]]] = []
        self.report: Report | None = None
        """What the latest `fill` or `draw` filled and left."""
        self._trained, self._name = trained, name

    @classmethod
    def prepare(
        cls,
        sample: Rows,
        rows: int,
        reading: Reading,
        modelling: Modelling,
        seed: int,
        runtime: Runtime,
        progress: Progress = lambda _: None,
    ) -> Self:
        """Study a table. Training waits until something needs the model, which a file without holes never does."""
        schema, grid, shares, notes, traits = learn_schema(
            sample, reading, modelling, METHODS[modelling.method].takes_label
        )
        values = believable(schema.used, grid.values)
        study = Study(
            rows, reading, modelling, schema, shares, find_relations(schema.used, values, schema.label, traits)
        )
        imputer = cls(study, lambda: imputer._train(seed, progress), runtime)
        imputer.matrix, imputer.notes = imputer.encoding.matrix(values), notes
        return imputer

    @classmethod
    def restore(cls, checkpoint: Checkpoint, runtime: Runtime, name: str = "the model") -> Self:
        return cls(checkpoint.manifest.study, lambda: checkpoint, runtime, name)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        checkpoint = self._trained()
        del self._trained
        return checkpoint

    @cached_property
    def model(self) -> "Ensemble":
        from tabfill.model.prediction.ensemble import Ensemble

        (manifest, arrays), kind = self.checkpoint, find_method(self.study.modelling.method)
        try:
            method = kind(
                self.encoding.layout(manifest.training.knots), **kind.parse_settings(manifest.training.settings)
            )
            return Ensemble.from_arrays(method, arrays, self.runtime)
        except ValueError as problem:
            raise damaged(self._name, problem) from None

    @property
    def is_trained(self) -> bool:
        return "checkpoint" in vars(self)

    def fill(
        self,
        frame: Frame,
        *,
        columns: str | Iterable[str] = (),
        fill_all: bool = False,
        flags: bool = False,
        interval: float | None = None,
        min_confidence: float | None = None,
    ) -> Frame:
        """A copy of a Polars, Arrow or pandas table with its holes filled. The options are those of `impute`."""
        rows = whole_table(to_polars(frame))
        filler = self._filler(rows, Filling(as_tuple(columns), fill_all, flags, interval, min_confidence))
        return edit_frame(frame, join_edits(rows, filler.fill))

    def draw(
        self,
        frame: Frame,
        draws: int = 1,
        *,
        seed: int = 0,
        include_original: bool = False,
        columns: str | Iterable[str] = (),
        fill_all: bool = False,
        flags: bool = False,
    ) -> Frame:
        """Completed copies with plausible random values, one under another, with `.imp` and `.id` first."""
        if draws < 1 or seed < 0:
            raise UsageError("draws must be at least 1, and the seed at least 0")
        rows = whole_table(to_polars(frame))
        filler = self._filler(rows, Filling(as_tuple(columns), fill_all, flags))
        filler.refuse_clashes(list(DRAW_COLUMNS))
        numbers = range(0 if include_original else 1, draws + 1)
        return stack_frames(
            [
                edit_frame(frame, join_edits(rows, partial(filler.long_draw, number=number, seed=seed)))
                for number in numbers
            ]
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        content = write_checkpoint(self.checkpoint)
        with whole_or_absent(os.fspath(path)) as stream:
            stream.write(content)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (write_checkpoint(self.checkpoint), self.runtime)

    def _filler(self, rows: Rows, filling: Filling) -> Filler:
        filler = Filler(self, rows.frame.columns, filling, Reading())
        self.report = filler.report
        return filler

    def _train(self, seed: int, progress: Progress) -> Checkpoint:
        modelling, encoding = self.study.modelling, self.encoding
        if all(column.name == self.study.schema.label for column in encoding.columns):
            raise TabfillError(
                "the input has no rows"
                if not self.study.rows
                else "no column holds numbers, categories or dates to learn from; tabfill inspect says why"
            )
        from tabfill.model.training.fit import fit_ensemble

        progress(0)
        matrix = vars(self).pop("matrix")
        layout = encoding.layout(choose_knot_count(matrix[:, : encoding.numbers]))
        model, errors, self.curves = fit_ensemble(
            modelling.method, modelling.effort, modelling.settings, matrix, layout, seed, self.runtime, progress
        )
        in_own_units: list[tuple[float, float] | None] = []
        for column, position in zip(encoding.columns, encoding.positions, strict=True):
            unit, pair = column.scale if isinstance(column, NumberColumn | DateColumn) else 1, errors[position]
            in_own_units.append(pair and (pair[0] * unit, pair[1] * unit))
        training = Training(seed, model.method.settings(), layout.knots, in_own_units)
        return Checkpoint(Manifest("tabfill", FORMAT_VERSION, self.study, training), model.arrays())


def _unpickle(content: bytes, runtime: Runtime) -> Imputer:
    return Imputer.restore(read_checkpoint(io.BytesIO(content), "the pickled model"), runtime)

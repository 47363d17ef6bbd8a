"""A fitted model, as Python sees it."""

import io
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Annotated, Any

import polars as pl
from msgspec import Meta, structs

from tabfill.api.arguments import DataFrame, FilePath, checked, with_keywords
from tabfill.api.blas import one_blas_thread
from tabfill.api.keywords import FitOptions, Names, Seed, modelling_of, reading_of
from tabfill.api.profiling import profile_frame, with_index
from tabfill.checkpoint.archive import read_checkpoint, write_checkpoint
from tabfill.checkpoint.manifest import FittedModel
from tabfill.columns.reader import SchemaReader
from tabfill.model.runtime.devices import Runtime
from tabfill.options import Filling, Reading, as_tuple, find_columns
from tabfill.pipeline.changes import FilledBatch
from tabfill.pipeline.fill import DRAW_COLUMNS, Filler
from tabfill.pipeline.fit import fit_model
from tabfill.pipeline.loading import saved_predictor
from tabfill.pipeline.report import Report
from tabfill.pipeline.series.survey import History
from tabfill.tables.batches import Rows, join_edits, split_rows
from tabfill.tables.frames import edit_frame, in_kind_of, stack_frames, to_polars
from tabfill.tables.output import whole_or_absent
lazy from tabfill.model.prediction.ensemble import Ensemble


class Imputer:
    """Made by `tabfill.fit` or `tabfill.load`. It can be pickled, and so sent to workers."""

    def __init__(
        self, model: FittedModel, runtime: Runtime, name: str = "the model", notes: Iterable[str] = ()
    ) -> None:
        self._model, self._notes = model, list(notes)
        self._predictor = saved_predictor(model, runtime, name)
        self._latest_report: Report | None = None
        self._of_thread = threading.local()

    @property
    def report(self) -> Report | None:
        """What the latest `fill` or `draw` filled and left: this thread's, if it has made one."""
        return getattr(self._of_thread, "report", self._latest_report)

    @checked
    @one_blas_thread
    def fill[Frame: DataFrame](
        self,
        frame: Frame,
        *,
        columns: Names = (),
        fill_all: bool = False,
        flags: bool = False,
        interval: float | None = None,
        min_confidence: float | None = None,
        min_trust: str | None = None,
        history: DataFrame | None = None,
    ) -> Frame:
        """A copy of a Polars, Arrow or pandas table with its holes filled. The options are those of `impute`."""
        filling = Filling(as_tuple(columns), fill_all, flags, interval, min_confidence, min_trust)
        rows, filler = self._filler(frame, filling, history)
        return edit_frame(frame, join_edits(rows, filler.fill))

    @checked
    @one_blas_thread
    def changes[Frame: DataFrame](
        self,
        frame: Frame,
        *,
        columns: Names = (),
        fill_all: bool = False,
        interval: float | None = None,
        min_confidence: float | None = None,
        min_trust: str | None = None,
        history: DataFrame | None = None,
    ) -> Frame:
        """A line for each hole that `fill` would fill or leave, as `impute --changes` writes them."""
        parts: list[pl.DataFrame] = []
        filling = Filling(
            as_tuple(columns), fill_all, interval=interval, min_confidence=min_confidence, min_trust=min_trust
        )
        rows, filler = self._filler(frame, filling, history, [lambda batch: parts.append(batch.changes)])
        for batch in _batches(rows):
            filler.fill(batch)
        return in_kind_of(frame, pl.concat(parts))

    @checked
    @one_blas_thread
    def draw[Frame: DataFrame](
        self,
        frame: Frame,
        draws: Annotated[int, Meta(ge=1)] = 1,
        *,
        seed: Seed = 0,
        include_original: bool = False,
        columns: Names = (),
        fill_all: bool = False,
        flags: bool = False,
        min_trust: str | None = None,
        history: DataFrame | None = None,
    ) -> Frame:
        """Completed copies with plausible random values, one under another, with `.imp` and `.id` first."""
        rows, filler = self._filler(frame, Filling(as_tuple(columns), fill_all, flags, min_trust=min_trust), history)
        filler.refuse_clashes(list(DRAW_COLUMNS))
        numbers = range(0 if include_original else 1, draws + 1)
        return stack_frames(
            [
                edit_frame(frame, join_edits(rows, partial(filler.long_draw, number=number, seed=seed)))
                for number in numbers
            ]
        )

    @checked
    def save(self, path: FilePath) -> None:
        content = write_checkpoint(self._model)
        with whole_or_absent(os.fspath(path)) as stream:
            stream.write(content)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (write_checkpoint(self._model), self._predictor.runtime)

    def _filler(
        self,
        frame: DataFrame,
        filling: Filling,
        history: DataFrame | None,
        reviewers: Sequence[Callable[[FilledBatch], None]] = (),
    ) -> tuple[Rows, Filler[Ensemble]]:
        profile, own = self._predictor.profile, to_polars(frame)
        rows = with_index(frame, profile.schema.names, own)
        if rows.frame.width > own.width:
            filling = structs.replace(filling, columns=tuple(find_columns(filling.columns, own.columns) or own.columns))
        filler, earlier = Filler(self._predictor, rows.frame.columns, filling, Reading(), reviewers=reviewers), []
        if history is not None:
            past = with_index(history, profile.schema.names)
            reader = SchemaReader(profile.schema, past.frame.columns, Reading(), profile.reading, {})
            earlier.append(History(reader, _batches(past)))
        filler.survey(partial(_batches, rows), earlier)
        filler.report.notes += self._notes
        self._of_thread.report = self._latest_report = filler.report
        return rows, filler


def _batches(rows: Rows) -> Iterator[Rows]:
    return (batch.rows() for batch in split_rows(rows))


def _unpickle(content: bytes, runtime: Runtime) -> Imputer:
    return Imputer(read_checkpoint(io.BytesIO(content), "the pickled model"), runtime)


@with_keywords(FitOptions)
@one_blas_thread
def fit(frame: DataFrame, options: FitOptions) -> Imputer:
    """Learn from a Polars, Arrow or pandas table, with or without holes."""
    runtime = Runtime(options.device, options.threads)
    profiled = profile_frame(frame, reading_of(options), modelling_of(options), options.seed)
    return Imputer(fit_model(profiled, options.seed, runtime), runtime, notes=profiled.notes)


@checked
def load(path: FilePath, *, device: str = "auto", threads: int | None = None) -> Imputer:
    """Open a checkpoint that `Imputer.save` or `tabfill fit` wrote."""
    with open(path, "rb") as stream:
        return Imputer(read_checkpoint(stream, os.fspath(path)), Runtime(device, threads), os.fspath(path))

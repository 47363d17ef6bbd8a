"""The Python interface. Its options are the command line's, which docs/commands.md describes."""

import io
import os
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl
from msgspec import structs

from tabfill.checkpoint.archive import read_checkpoint, write_checkpoint
from tabfill.checkpoint.manifest import FittedModel
from tabfill.columns.reader import SchemaReader
from tabfill.context.keys import ROW_ORDER
from tabfill.errors import UsageError
from tabfill.model.runtime.devices import Runtime
from tabfill.options import Filling, Modelling, Reading, as_tuple, find_columns
from tabfill.pipeline.fill import DRAW_COLUMNS, Filler
from tabfill.pipeline.fit import fit_model
from tabfill.pipeline.profile import Profiled, profile_table
from tabfill.pipeline.report import Report
from tabfill.pipeline.series.loading import saved_predictor
from tabfill.pipeline.series.survey import History
from tabfill.tables.batches import Rows, join_edits, split_rows, whole_table
from tabfill.tables.frames import edit_frame, index_levels, stack_frames, to_polars
from tabfill.tables.output import whole_or_absent
from tabfill.tables.sampling import sample_rows

if TYPE_CHECKING:
    from tabfill.model.prediction.ensemble import Ensemble

__all__ = ["Imputer", "fit", "load"]
Frame = TypeVar("Frame")


class Imputer:
    """Made by `tabfill.fit` or `tabfill.load`. It can be pickled, and so sent to workers."""

    def __init__(
        self, model: FittedModel, runtime: Runtime, name: str = "the model", notes: Iterable[str] = ()
    ) -> None:
        self._model, self._notes = model, list(notes)
        self._predictor = saved_predictor(model, runtime, name)
        self.report: Report | None = None
        """What the latest `fill` or `draw` filled and left."""

    def fill(
        self,
        frame: Frame,
        *,
        columns: str | Iterable[str] = (),
        fill_all: bool = False,
        flags: bool = False,
        interval: float | None = None,
        min_confidence: float | None = None,
        history: Any = None,
    ) -> Frame:
        """A copy of a Polars, Arrow or pandas table with its holes filled. The options are those of `impute`."""
        rows, filler = self._filler(
            frame, Filling(as_tuple(columns), fill_all, flags, interval, min_confidence), history
        )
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
        history: Any = None,
    ) -> Frame:
        """Completed copies with plausible random values, one under another, with `.imp` and `.id` first."""
        if draws < 1 or seed < 0:
            raise UsageError("draws must be at least 1, and the seed at least 0")
        rows, filler = self._filler(frame, Filling(as_tuple(columns), fill_all, flags), history)
        filler.refuse_clashes(list(DRAW_COLUMNS))
        numbers = range(0 if include_original else 1, draws + 1)
        return stack_frames(
            [
                edit_frame(frame, join_edits(rows, partial(filler.long_draw, number=number, seed=seed)))
                for number in numbers
            ]
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        content = write_checkpoint(self._model)
        with whole_or_absent(os.fspath(path)) as stream:
            stream.write(content)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (write_checkpoint(self._model), self._predictor.runtime)

    def _filler(self, frame: Any, filling: Filling, history: Any) -> tuple[Rows, "Filler[Ensemble]"]:
        profile, own = self._predictor.profile, to_polars(frame)
        rows = _with_index(frame, own, profile.schema.names)
        if rows.frame.width > own.width:
            filling = structs.replace(filling, columns=tuple(find_columns(filling.columns, own.columns) or own.columns))
        filler, earlier = Filler(self._predictor, rows.frame.columns, filling, Reading()), []
        if history is not None:
            past = _with_index(history, to_polars(history), profile.schema.names)
            reader = SchemaReader(profile.schema, past.frame.columns, Reading(), profile.reading, {})
            earlier.append(History(reader, _batches(past)))
        filler.survey(partial(_batches, rows), earlier)
        self.report = filler.report
        self.report.notes += self._notes
        return rows, filler


def _with_index(frame: Any, own: pl.DataFrame, names: Container[str]) -> Rows:
    return whole_table(own.hstack([level for level in index_levels(frame) if level.name in names]))


def _batches(rows: Rows) -> Iterator[Rows]:
    return (batch.rows() for batch in split_rows(rows))


def _unpickle(content: bytes, runtime: Runtime) -> Imputer:
    return Imputer(read_checkpoint(io.BytesIO(content), "the pickled model"), runtime)


def fit(
    frame: Any,
    *,
    method: str = "blend",
    effort: str = "standard",
    settings: Mapping[str, object] | None = None,
    ignore: str | Iterable[str] = (),
    types: Mapping[str, str] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    label: str | None = None,
    context: str = "auto",
    time: str | Iterable[str] = (),
    by: str | Iterable[str] = (),
    order: Mapping[str, Iterable[object]] | None = None,
    rules: str | Iterable[str] = (),
    not_applicable: Mapping[str, str] | None = None,
    constants: Mapping[str, object] | None = None,
    fill_down: str | Iterable[str] = (),
    never: Mapping[str, object] | None = None,
    na: str | Iterable[object] = (),
    keep: str | Iterable[object] = (),
    decimal: str | None = None,
    date_format: str | None = None,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
) -> Imputer:
    """Learn from a Polars, Arrow or pandas table, with or without holes."""
    if seed < 0:
        raise UsageError("the seed must be at least 0")
    reading = Reading(decimal=decimal, date_format=date_format, na=as_tuple(na), keep=as_tuple(keep))
    chosen = {name: str(value) for name, value in (settings or {}).items()}
    ends = {str(name): (_end(low), _end(high)) for name, (low, high) in (bounds or {}).items()}
    modelling = Modelling(
        as_tuple(ignore),
        {str(name): kind for name, kind in (types or {}).items()},
        ends,
        None if label is None else str(label),
        method,
        effort,
        chosen,
        context,
        as_tuple(time),
        as_tuple(by),
        {str(name): as_tuple(steps) for name, steps in (order or {}).items()},
        as_tuple(rules),
        tuple(f"{name}={condition}" for name, condition in (not_applicable or {}).items()),
        {str(name): str(value) for name, value in (constants or {}).items()},
        as_tuple(fill_down),
        tuple(f"{name}={value}" for name, values in (never or {}).items() for value in as_tuple(values)),
    )
    own, runtime = to_polars(frame), Runtime(device, threads)

    def profile(levels: list[str]) -> Profiled:
        table = _with_index(frame, own, levels)
        return profile_table(*sample_rows(split_rows(table), seed), reading, modelling, partial(split_rows, table))

    # A pandas index joins the table only as far as it serves as keys.
    levels = [level.name for level in index_levels(frame)]
    profiled = profile(levels)
    named = find_columns(
        (name for name in (*modelling.time, *modelling.by) if name != ROW_ORDER), [*own.columns, *levels]
    )
    keys = [name for name in levels if name in named or (profiled.keyed and name in profiled.keyed.keys.names)]
    profiled = profiled if keys == levels else profile(keys)
    return Imputer(fit_model(profiled, int(seed), runtime), runtime, notes=profiled.notes)


def _end(bound: float | None) -> float | None:
    return None if bound is None else float(bound)


def load(path: str | os.PathLike[str], *, device: str = "auto", threads: int | None = None) -> Imputer:
    """Open a checkpoint that `Imputer.save` or `tabfill fit` wrote."""
    with open(path, "rb") as stream:
        return Imputer(read_checkpoint(stream, os.fspath(path)), Runtime(device, threads), os.fspath(path))

"""The Python interface. Its options are the command line's, which docs/commands.md describes."""

import io
import os
from collections.abc import Iterable, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

from tabfill.checkpoint.archive import read_checkpoint, write_checkpoint
from tabfill.checkpoint.manifest import FittedModel
from tabfill.errors import UsageError
from tabfill.model.runtime.devices import Runtime
from tabfill.options import Filling, Modelling, Reading, as_tuple
from tabfill.pipeline.fill import DRAW_COLUMNS, Filler, Predictor
from tabfill.pipeline.fit import build_ensemble, fit_model
from tabfill.pipeline.profile import profile_table
from tabfill.pipeline.report import Report
from tabfill.tables.batches import Rows, join_edits, split_rows, whole_table
from tabfill.tables.frames import edit_frame, stack_frames, to_polars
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
        self._predictor = Predictor(
            model.manifest.profile, cache(partial(build_ensemble, model, runtime, name)), runtime
        )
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
        content = write_checkpoint(self._model)
        with whole_or_absent(os.fspath(path)) as stream:
            stream.write(content)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (write_checkpoint(self._model), self._predictor.runtime)

    def _filler(self, rows: Rows, filling: Filling) -> "Filler[Ensemble]":
        filler = Filler(self._predictor, rows.frame.columns, filling, Reading())
        self.report = filler.report
        self.report.notes += self._notes
        return filler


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
    kinds, target = {str(name): kind for name, kind in (types or {}).items()}, None if label is None else str(label)
    modelling = Modelling(as_tuple(ignore), kinds, ends, target, method, effort, chosen)
    sample, rows = sample_rows(split_rows(whole_table(to_polars(frame))), seed)
    profiled, runtime = profile_table(sample, rows, reading, modelling), Runtime(device, threads)
    return Imputer(fit_model(profiled, int(seed), runtime), runtime, notes=profiled.notes)


def _end(bound: float | None) -> float | None:
    return None if bound is None else float(bound)


def load(path: str | os.PathLike[str], *, device: str = "auto", threads: int | None = None) -> Imputer:
    """Open a checkpoint that `Imputer.save` or `tabfill fit` wrote."""
    with open(path, "rb") as stream:
        return Imputer(read_checkpoint(stream, os.fspath(path)), Runtime(device, threads), os.fspath(path))

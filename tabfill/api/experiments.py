"""`tabfill.mask` and `tabfill.evaluate`."""

import os
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Annotated, Any

from msgspec import Meta

from tabfill.api.arguments import DataFrame, FilePath, with_keywords
from tabfill.api.blas import one_blas_thread
from tabfill.api.imputer import Imputer, load
from tabfill.api.keywords import ColumnOptions, FitOptions, Names, modelling_of, reading_of
from tabfill.api.profiling import index_keys, with_index
from tabfill.evaluation import choose_mechanism, choose_methods, comparison, protocol
from tabfill.evaluation.masking import Masking, choose_hidden
from tabfill.evaluation.setup import DEFAULT_INTERVAL, Setup
from tabfill.model.runtime.devices import Runtime
from tabfill.options import as_tuple
from tabfill.tables.batches import Rows, split_rows
from tabfill.tables.emptying import empty_cells
from tabfill.tables.output import whole_or_absent
from tabfill.tables.sampling import sample_rows
lazy from tabfill.evaluation.page import render_page

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1)]


@dataclass(kw_only=True)
class HidingOptions:
    """
    columns: touch only these.
    mechanism: what the holes depend on: "mcar", "mar", "mnar", "runs", "outages" and others.
    like: a frame whose patterns of holes to copy instead.
    """

    columns: Names = ()
    mechanism: str | None = None
    like: DataFrame | None = None


@dataclass
class MaskOptions(HidingOptions, ColumnOptions):
    """rate: the share of observed cells to hide; 0.2 by default."""

    rate: Share | None = None


@dataclass(kw_only=True)
class EvaluateOptions(HidingOptions, FitOptions):
    """
    model: an Imputer or a checkpoint to score, instead of fitting.
    method: also takes a list of methods and baselines, or "all".
    rate, rows, features: the share of cells to hide, and the rows and columns to use; a list sweeps them.
    folds, repeats: cross-validate over rows, and repeat with other holes.
    truth, filled: score another tool's output, given the frame before it had holes.
    interval: the intervals to score.
    max_error: raise CheckFailed if the error is above this beyond sampling noise.
    report: where to write an HTML page with pictures.
    """

    model: Imputer | FilePath | None = None
    method: str | Collection[str] = ()  # type: ignore[assignment]
    rate: Share | Collection[Share] = ()
    rows: Count | Collection[Count] = ()
    features: Count | Collection[Count] = ()
    folds: Annotated[int, Meta(ge=2)] | None = None
    repeats: Count | None = None
    truth: DataFrame | None = None
    filled: DataFrame | None = None
    interval: float = DEFAULT_INTERVAL
    max_error: Annotated[float, Meta(ge=0)] | None = None
    report: FilePath | None = None


@with_keywords(MaskOptions)
@one_blas_thread
def mask[Frame: DataFrame](frame: Frame, options: MaskOptions) -> Frame:
    """A copy of a Polars, Arrow or pandas table with some observed cells hidden, as by `tabfill mask`."""
    reading, modelling, seed = reading_of(options), modelling_of(options), options.seed
    mechanism = choose_mechanism(options.mechanism, options.like is not None) or "mcar"
    keys = index_keys(frame, reading, modelling, seed)
    like = None if options.like is None else _sample(options.like, (), seed)
    masking = Masking(reading, modelling, as_tuple(options.columns), mechanism, options.rate, like, seed, spared=keys)
    rows = with_index(frame, keys)
    hidden = choose_hidden(lambda: split_rows(rows), masking)
    return empty_cells(frame, hidden.reader.by_source(hidden.cells))


@with_keywords(EvaluateOptions)
@one_blas_thread
def evaluate(frame: DataFrame, options: EvaluateOptions) -> dict[str, Any]:
    """Hide known cells of a Polars, Arrow or pandas table, fill them, and give what `tabfill evaluate --json` does."""
    setup, truth, filled = _setup(options), options.truth, options.filled
    setup.check_given_fills(truth is not None, filled is not None)
    with nullcontext() if options.report is None else whole_or_absent(os.fspath(options.report)) as page:
        if truth is not None and filled is not None:
            holed, full, other = (with_index(one, ()) for one in (frame, truth, filled))
            evaluation = comparison.compare(holed, full, other, "filled", setup)
        else:
            keys = (
                setup.model.manifest.profile.schema.names
                if setup.model
                else index_keys(frame, setup.reading, setup.modelling, setup.seed)
            )
            evaluation = protocol.evaluate(_sample(frame, keys, setup.seed), setup)
        if page:
            page.write(render_page(evaluation, "a data frame", setup.interval).encode(errors="replace"))
    evaluation.check(setup.max_error)
    return evaluation.as_json()


def _setup(options: EvaluateOptions) -> Setup:
    imputer = load(options.model) if isinstance(options.model, str | os.PathLike) else options.model
    return Setup(
        reading=reading_of(options),
        modelling=modelling_of(replace(options, method=FitOptions.method)),
        runtime=Runtime(options.device, options.threads),
        model=imputer._model if imputer else None,
        named_methods=choose_methods(as_tuple(options.method)),
        columns=as_tuple(options.columns),
        mechanism=choose_mechanism(options.mechanism, options.like is not None),
        rates=_swept(options.rate),
        like=None if options.like is None else _sample(options.like, (), options.seed),
        folds=options.folds,
        repeats=options.repeats,
        rows=_swept(options.rows),
        features=_swept(options.features),
        interval=options.interval,
        max_error=options.max_error,
        seed=options.seed,
    )


def _swept(given: Any) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(given)) if isinstance(given, Collection) else (given,)


def _sample(frame: DataFrame, keys: Collection[str], seed: int) -> Rows:
    return sample_rows(split_rows(with_index(frame, keys)), seed)[0]

"""An evaluation's loops: over sizes, rates, repeats, folds and methods."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec import structs

from tabfill.columns.base import fold
from tabfill.columns.learning import learn_schema
from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import Grid, Schema
from tabfill.errors import CheckFailed, TabfillError, UsageError
from tabfill.evaluation import ALL_METHODS, BASELINES, SERIES_BASELINES, masks, series
from tabfill.evaluation.downstream import Downstream, label_classes
from tabfill.evaluation.experiment import Contender, Experiment, Outcome, fit_method, saved_contender
from tabfill.evaluation.hiding import holes_like, make_field, plain_reader, touchable_columns
from tabfill.evaluation.noise import SamplingNoise
from tabfill.evaluation.scores import Compared, Figures, average
from tabfill.evaluation.setup import Setup
from tabfill.pipeline.inspection import fit_warnings
from tabfill.pipeline.weights import row_weights
from tabfill.tables.batches import Flags, Rows

TEST_SHARE = 0.2
CHECKED_ROWS, MOST_CHECKS = 500, 8
"""A saved model is checked against a limit on so many rows, for which a small file is hidden anew up to so often."""


class Exhibit(NamedTuple):
    """The first run's cells, for a report to draw."""

    names: list[str]
    holes: Flags
    hidden: Flags
    compared: list[Compared]
    ordering: series.Ordering | None = None


@dataclass
class Evaluation:
    results: list[Figures] = field(default_factory=list)
    exhibit: Exhibit | None = None
    curves: dict[str, list[list[tuple[int, float, float]]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    swept: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return {"results": self.results, "warnings": self.notes}

    def check(self, max_error: float | None) -> None:
        """Fail if an error is above the limit by more than chance explains."""
        if max_error is None:
            return
        worst = max(self.results, key=lambda result: result["error_low"] or 0)
        if (worst["error_low"] or 0) > max_error:
            raise CheckFailed(
                f"--max-error {max_error:g}: the error of {worst['method']} is {worst['error']:.4f}, "
                f"and at least {worst['error_low']:.4f} allowing for sampling noise"
            )


def evaluate(table: Rows, setup: Setup, progress: Callable[[float], None] = lambda _: None) -> Evaluation:
    sweeps = {"rate": setup.rates, "rows": setup.rows, "features": setup.features}
    evaluation = Evaluation(swept=[key for key, values in sweeps.items() if len(values) > 1])
    settings = list(product(setup.rows or [None], setup.features or [None], setup.rates or [None]))
    repeats = setup.repeats or _usual_repeats(setup, table.frame.height)
    total, done = len(settings) * repeats * (setup.folds or 1) * len(setup.methods), 0
    saved = saved_contender(setup.model, setup.runtime) if setup.model else None

    def advance(share: float) -> None:
        progress((done + share) / total)

    # Every setting is set up first, so that one out of reach fails before any training.
    for rows, features, rate in settings[1:]:
        _make_experiment(table, setup, rows, features, rate, 0, [])
    for rows, features, rate in settings:
        runs: dict[str, list[Figures]] = {method: [] for method in setup.methods}
        noises = {method: SamplingNoise() for method in setup.methods}
        for repeat in range(repeats):
            experiment, facts = _make_experiment(table, setup, rows, features, rate, repeat, evaluation.notes)
            for method, outcome, curves in _run_experiment(experiment, setup, saved, repeat, advance):
                runs[method].append({"method": method, **facts, **outcome.figures})
                noises[method].add(outcome.compared, experiment.ordering)
                done += 1
                progress(done / total)
                names = [column.name for column in experiment.reader.columns]
                evaluation.exhibit = evaluation.exhibit or Exhibit(
                    names, experiment.holes, experiment.hidden, outcome.compared, experiment.ordering
                )
                evaluation.curves.setdefault(method, list(curves))
        evaluation.results += [summarise(runs[method], noises[method]) for method in runs if runs[method]]
    if setup.modelling.label is not None and any(result.get("auroc") is None for result in evaluation.results):
        evaluation.notes.append(
            "some scores of the label are missing: it needs 2 to 100 classes among both the training and the test rows"
        )
    return evaluation


def summarise(runs: list[Figures], noise: SamplingNoise) -> Figures:
    result = average(runs)
    return result | {"error_low": noise.lowest(result["error"]), "runs": len(runs)}


def _usual_repeats(setup: Setup, rows: int) -> int:
    if setup.model is None or setup.max_error is None:
        return 1
    return min(MOST_CHECKS, math.ceil(CHECKED_ROWS / max(1, rows)))


def _make_experiment(
    table: Rows,
    setup: Setup,
    rows: int | None,
    features: int | None,
    rate: float | None,
    repeat: int,
    notes: list[str],
) -> tuple[Experiment, Figures]:
    rng = np.random.default_rng([setup.seed, repeat])
    if rows is not None:
        if rows > table.frame.height:
            raise UsageError(f"--rows {rows:,} is more than the {table.frame.height:,} rows at hand")
        table = table.take(rng.permutation(table.frame.height) < rows)
    if (setup.folds or 1) > table.frame.height:
        raise TabfillError(f"the input has too few rows to evaluate on: {table.frame.height}")
    if setup.model:
        schema = setup.model.manifest.profile.schema
        reader = SchemaReader(schema, table.frame.columns, setup.reading, setup.model.manifest.profile.reading, {})
    else:
        learned = learn_schema(table, setup.reading, setup.modelling)
        schema = learned.schema
        if features is not None:
            schema = _fewer_columns(table, setup, [column.name for column in schema.used], features, rng)
        reader = plain_reader(schema, setup.reading)
        notes += [note for note in learned.notes + fit_warnings(schema) if note not in notes]
    grid = reader.read(table)
    weights = np.ones(table.frame.height) if setup.weights is None else row_weights(reader, table, setup.weights)
    touchable = touchable_columns(reader, setup.columns, (schema.label, setup.weights), with_dates=False)
    ordering = _find_ordering(reader, table, grid, setup)
    if ordering:
        touchable &= ~ordering.is_key(reader)
    cells = make_field(reader, grid, touchable)
    # Sentinels and stray words are no truth to score against.
    is_number = np.array([column.scale_name is not None for column in reader.columns])
    is_inlier = ~(np.isnan(cells.values) & is_number)
    cells = cells._replace(hideable=cells.hideable & is_inlier & (weights > 0)[:, None])
    own_holes = grid.holes & touchable
    is_prescribed = setup.mechanism or setup.rates or setup.rows or setup.features
    if setup.like is not None:
        patterns = holes_like(setup.like, setup.reading, reader.sources)
        mechanism, hidden = "like", masks.copy_patterns(cells.hideable, patterns, rate, rng)
    elif not is_prescribed and (own_holes & cells.hideable.any(axis=0)).any():
        mechanism, hidden = "own patterns", series.own_patterns(cells.hideable, own_holes, ordering, rng)
    else:
        mechanism, rate = setup.mechanism or "mcar", masks.DEFAULT_RATE if rate is None else rate
        hidden = series.choose_cells(cells, mechanism, ordering, rate, rng)
    if not hidden.any():
        raise TabfillError("the input has too few observed cells to hide any; raise --rate")
    rate = round(hidden.sum() / cells.hideable.sum(), 4).item() if rate is None else rate
    count, label = sum(column.name != schema.label for column in reader.columns), None if setup.model else schema.label
    facts = {"rate": rate, "mechanism": mechanism, "rows": table.frame.height, "features": count}
    return Experiment(table, reader, grid.holes, hidden, is_inlier, setup.reading, label, ordering, weights), facts


def _find_ordering(reader: SchemaReader, table: Rows, grid: Grid, setup: Setup) -> series.Ordering | None:
    if setup.model:
        keys = setup.model.manifest.context.keys if setup.model.manifest.context else None
    else:
        keys = series.keys_of(reader, table, grid, setup.reading, setup.modelling)
    named = [name for name in setup.methods if name in SERIES_BASELINES and setup.methods != ALL_METHODS]
    if named and keys is None:
        raise TabfillError(f"{named[0]} needs a time or groups, and none were found; give --time or --by")
    return series.read_ordering(reader, keys, [table]) if keys else None


def _fewer_columns(table: Rows, setup: Setup, used: list[str], count: int, rng: np.random.Generator) -> Schema:
    if count > len(used):
        raise UsageError(f"--features {count:,} is more than the {len(used):,} usable columns")
    dropped = tuple(used[index] for index in rng.permutation(len(used))[count:])
    return learn_schema(
        table, setup.reading, structs.replace(setup.modelling, ignore=setup.modelling.ignore + dropped)
    ).schema


def _run_experiment(
    experiment: Experiment, setup: Setup, saved: Contender | None, repeat: int, progress: Callable[[float], None]
) -> Iterator[tuple[str, Outcome, tuple[list[tuple[int, float, float]], ...]]]:
    count, seed = experiment.truth.frame.height, setup.seed + repeat
    order, everything = np.random.default_rng([setup.seed, repeat, 1]).permutation(count), np.ones(count, bool)
    if setup.folds and experiment.ordering:
        order = series.folds_of(experiment.ordering, setup.folds, np.random.default_rng([setup.seed, repeat, 1]))
    methods = [name for name in setup.methods if experiment.ordering or name not in SERIES_BASELINES]
    ignored = tuple(name for name, column in experiment.reader.others.items() if column and column.reason == "ignored")
    modelling = structs.replace(setup.modelling, ignore=ignored)
    for part in range(setup.folds or 1):
        is_test = order % setup.folds == part if setup.folds else order < TEST_SHARE * count
        learned, scored = (~is_test, is_test) if setup.folds else (everything, everything)
        downstream = None
        if experiment.label is not None:
            classes = _classes(experiment, experiment.label)
            downstream = Downstream(
                experiment.true_columns, classes, experiment.weights, is_test, seed, setup.runtime.workers
            )
        rows, weights = experiment.without_labels(is_test).take(learned), experiment.weights[learned]
        for method in methods:
            started = time.perf_counter()
            predictor, curves = saved or fit_method(
                method, rows, setup.reading, modelling, seed, setup.runtime, progress, experiment.ordering, weights
            )
            fitting = time.perf_counter() - started
            # Repeats that only steady the error need no intervals or draws.
            interval = None if method in BASELINES or (repeat and not setup.repeats) else setup.interval
            outcome = experiment.run(predictor, learned, scored, interval, seed, downstream)
            outcome.figures["seconds"] += fitting
            yield method, outcome, curves


def _classes(experiment: Experiment, label: str) -> np.ndarray:
    holes = np.flatnonzero(experiment.reader.other_holes(experiment.truth, label))
    return label_classes(fold(experiment.truth.column(label).cast(pl.String)).scatter(holes, None))

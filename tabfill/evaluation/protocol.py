"""An evaluation's loops: over sizes, rates, repeats, folds and methods."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import structs

from tabfill.columns.base import Flags, fold
from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import IGNORED, Schema, learn_schema
from tabfill.errors import TabfillError, UsageError
from tabfill.evaluation import BASELINES, masks
from tabfill.evaluation.downstream import Downstream, label_classes
from tabfill.evaluation.hiding import holes_like, make_field, plain_reader, touchable_columns
from tabfill.evaluation.scores import Compared, Figures, average
from tabfill.evaluation.trial import Outcome, Trial, fit_method
from tabfill.imputer import Imputer
from tabfill.inspection import fit_warnings
from tabfill.model.runtime.devices import Runtime
from tabfill.options import Modelling, Reading
from tabfill.table import Rows

TEST_SHARE = 0.2


@dataclass(frozen=True)
class Plan:
    methods: tuple[str, ...]
    reading: Reading
    modelling: Modelling
    runtime: Runtime
    columns: tuple[str, ...] = ()
    mechanism: str | None = None
    rates: tuple[float, ...] = ()
    like: Rows | None = None
    folds: int | None = None
    repeats: int = 1
    rows: tuple[int, ...] = ()
    features: tuple[int, ...] = ()
    interval: float = 0.9
    seed: int = 0
    model: Imputer | None = None


class Exhibit(NamedTuple):
    """The first run's cells, for a report to draw."""

    names: list[str]
    holes: Flags
    hidden: Flags
    compared: list[Compared]


@dataclass
class Evaluation:
    results: list[Figures] = field(default_factory=list)
    exhibit: Exhibit | None = None
    curves: dict[str, list[list[tuple[int, float, float]]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    swept: list[str] = field(default_factory=list)


def evaluate(table: Rows, plan: Plan, progress: Callable[[float], None]) -> Evaluation:
    sweeps = {"rate": plan.rates, "rows": plan.rows, "features": plan.features}
    evaluation = Evaluation(swept=[key for key, values in sweeps.items() if len(values) > 1])
    settings = list(product(plan.rows or [None], plan.features or [None], plan.rates or [None]))
    total, done = len(settings) * plan.repeats * (plan.folds or 1) * len(plan.methods), 0
    # Every setting is set up first, so that one out of reach fails before any training.
    for rows, features, rate in settings[1:]:
        _make_trial(table, plan, rows, features, rate, 0, [])
    for rows, features, rate in settings:
        runs: dict[str, list[Figures]] = {method: [] for method in plan.methods}
        for repeat in range(plan.repeats):
            trial, facts = _make_trial(table, plan, rows, features, rate, repeat, evaluation.notes)
            for method, outcome in _run_trial(trial, plan, repeat, lambda share: progress((done + share) / total)):  # noqa: B023
                runs[method].append({"method": method, **facts, **outcome.figures})
                done += 1
                progress(done / total)
                names = [column.name for column in trial.reader.columns]
                evaluation.exhibit = evaluation.exhibit or Exhibit(names, trial.holes, trial.hidden, outcome.compared)
                evaluation.curves.setdefault(method, outcome.curves)
        evaluation.results += [average(figures) | {"runs": len(figures)} for figures in runs.values()]
    if plan.modelling.label is not None and any(result.get("auroc") is None for result in evaluation.results):
        evaluation.notes.append(
            "some scores of the label are missing: it needs 2 to 100 classes among both the training and the test rows"
        )
    return evaluation


def _make_trial(
    table: Rows, plan: Plan, rows: int | None, features: int | None, rate: float | None, repeat: int, notes: list[str]
) -> tuple[Trial, Figures]:
    rng = np.random.default_rng([plan.seed, repeat])
    if rows is not None:
        if rows > table.frame.height:
            raise UsageError(f"--rows {rows:,} is more than the {table.frame.height:,} rows at hand")
        table = table.take(rng.permutation(table.frame.height) < rows)
    if (plan.folds or 1) > table.frame.height:
        raise TabfillError(f"the input has too few rows to evaluate on: {table.frame.height}")
    if plan.model:
        schema = plan.model.study.schema
        reader = SchemaReader(schema, table.frame.columns, plan.reading, plan.model.study.reading, {})
    else:
        learned = learn_schema(table, plan.reading, plan.modelling)
        schema = (
            learned.schema
            if features is None
            else _fewer_columns(table, plan, [column.name for column in learned.schema.used], features, rng)
        )
        reader = plain_reader(schema, plan.reading)
        notes += [note for note in learned.notes + fit_warnings(schema) if note not in notes]
    grid, touchable = reader.read(table), touchable_columns(reader, plan.columns, schema.label, with_dates=False)
    cells = make_field(reader, grid, touchable)
    # Sentinels and stray words are no truth to score against.
    is_number = np.array([column.kind == "continuous" for column in reader.columns])
    believed = ~(np.isnan(cells.values) & is_number)
    cells = cells._replace(hideable=cells.hideable & believed)
    own_holes = grid.holes & touchable
    if plan.like is not None:
        mechanism, hidden = (
            "like",
            masks.copy_patterns(cells.hideable, holes_like(plan.like, plan.reading, reader.sources), rate, rng),
        )
    elif (
        not (plan.mechanism or plan.rates or plan.rows or plan.features)
        and (own_holes & cells.hideable.any(axis=0)).any()
    ):
        mechanism, hidden = "own patterns", masks.own_patterns(cells.hideable, own_holes, rng)
    else:
        mechanism, rate = plan.mechanism or "mcar", masks.DEFAULT_RATE if rate is None else rate
        hidden = masks.choose_cells(cells, mechanism, rate, rng)
    if not hidden.any():
        raise TabfillError("the input has too few observed cells to hide any; raise --rate")
    facts = {
        "rate": round(hidden.sum() / cells.hideable.sum(), 4).item() if rate is None else rate,
        "mechanism": mechanism,
    }
    trial = Trial(table, reader, grid.holes, hidden, believed, plan.reading, None if plan.model else schema.label)
    return trial, facts | {
        "rows": table.frame.height,
        "features": sum(column.name != schema.label for column in reader.columns),
    }


def _fewer_columns(table: Rows, plan: Plan, used: list[str], count: int, rng: np.random.Generator) -> Schema:
    if count > len(used):
        raise UsageError(f"--features {count:,} is more than the {len(used):,} usable columns")
    dropped = tuple(used[index] for index in rng.permutation(len(used))[count:])
    return learn_schema(
        table, plan.reading, structs.replace(plan.modelling, ignore=plan.modelling.ignore + dropped)
    ).schema


def _run_trial(
    trial: Trial, plan: Plan, repeat: int, progress: Callable[[float], None]
) -> Iterator[tuple[str, Outcome]]:
    count, seed = trial.truth.frame.height, plan.seed + repeat
    order, everything = np.random.default_rng([plan.seed, repeat, 1]).permutation(count), np.ones(count, bool)
    ignored = tuple(name for name, column in trial.reader.others.items() if column and column.reason == IGNORED)
    modelling = structs.replace(plan.modelling, ignore=ignored)
    for part in range(plan.folds or 1):
        is_test = order % plan.folds == part if plan.folds else order < TEST_SHARE * count
        learned, scored = (~is_test, is_test) if plan.folds else (everything, everything)
        downstream = (
            None
            if trial.label is None
            else Downstream(trial.true_columns, _classes(trial, trial.label), is_test, seed, plan.runtime.workers)
        )
        rows = trial.without_labels(is_test).take(learned)
        for method in plan.methods:
            started = time.perf_counter()
            imputer = plan.model or fit_method(method, rows, plan.reading, modelling, seed, plan.runtime, progress)
            _ = imputer.model
            fitting = time.perf_counter() - started
            outcome = trial.run(
                imputer, learned, scored, None if method in BASELINES else plan.interval, seed, downstream
            )
            outcome.figures["seconds"] += fitting
            yield method, outcome


def _classes(trial: Trial, label: str) -> np.ndarray:
    holes = np.flatnonzero(trial.reader.other_holes(trial.truth, label))
    return label_classes(fold(trial.truth.column(label).cast(pl.String)).scatter(holes, None))

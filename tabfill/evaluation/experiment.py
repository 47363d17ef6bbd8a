"""One table with some cells hidden, on which methods are fitted and scored."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec import structs

from tabfill.checkpoint.manifest import FittedModel
from tabfill.columns.base import Values
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.reader import SchemaReader
from tabfill.evaluation import BASELINES, SERIES_BASELINES, series, uncertainty
from tabfill.evaluation.baselines import fit_baseline
from tabfill.evaluation.downstream import Downstream
from tabfill.evaluation.scores import Compared, Figures, comparable, over_cells, periods, score
from tabfill.evaluation.series import Ordering
from tabfill.model.runtime.devices import Runtime
from tabfill.options import Filling, Modelling, Reading
from tabfill.pipeline.encoding import Encoding
from tabfill.pipeline.fill import Filler, Predictor
from tabfill.pipeline.fit import Progress, fit_model
from tabfill.pipeline.loading import saved_predictor
from tabfill.pipeline.profile import profile_table
from tabfill.tables.batches import Edits, Flags, Rows, emptying, join_edits

DRAWN_ROWS = 10_000
AUTOENCODER = {"adversarial": "off"}
"""GAIN's paper takes its own generator, trained without a discriminator, for the autoencoder."""


class Outcome(NamedTuple):
    figures: Figures
    compared: list[Compared]


class Contender(NamedTuple):
    predictor: Predictor[Any]
    curves: tuple[list[tuple[int, float, float]], ...] = ()


def saved_contender(model: FittedModel, runtime: Runtime) -> Contender:
    return Contender(saved_predictor(model, runtime), model.curves)


def fit_method(
    name: str,
    rows: Rows,
    reading: Reading,
    modelling: Modelling,
    seed: int,
    runtime: Runtime,
    progress: Progress,
    ordering: Ordering | None,
    weights: Values,
) -> Contender:
    if name == "autoencoder":
        modelling = structs.replace(modelling, method="gain", settings=AUTOENCODER)
    elif name not in BASELINES:
        modelling = structs.replace(modelling, method=name)
    profiled = profile_table(rows, rows.frame.height, reading, modelling)
    if name in BASELINES:
        profiled = profiled._replace(profile=structs.replace(profiled.profile, relations=[], constraints=None))
    if name == "autoencoder" or name not in BASELINES:
        return saved_contender(fit_model(profiled, seed, runtime, progress), runtime)
    encoding = Encoding(profiled.profile.schema)
    linked = series.baseline(name, profiled.profile, ordering) if ordering and name in SERIES_BASELINES else None
    matrix, plain = encoding.matrix(profiled.values, profiled.words), "mean" if linked else name
    baseline = fit_baseline(plain, matrix, encoding, modelling.effort, seed, runtime, progress, weights)
    return Contender(Predictor(profiled.profile, lambda: baseline, runtime, linked=linked))


@dataclass
class Experiment:
    """The reader knows the whole table. It only tells true values from fills, and no method sees it."""

    truth: Rows
    reader: SchemaReader
    holes: Flags
    hidden: Flags
    is_inlier: Flags
    """Cells other than outliers, which would make the mean a straw man."""
    reading: Reading
    label: str | None
    ordering: Ordering | None
    """None if the rows are independent."""
    weights: Values

    @cached_property
    def true_columns(self) -> dict[str, pl.Series]:
        columns = comparable(self.reader, self.truth)
        for column in self.reader.columns:
            if isinstance(column, NumberColumn) and column.name in columns:
                columns[column.name] = columns[column.name].set(columns[column.name].is_in(column.sentinels), None)
        return columns

    @cached_property
    def holed(self) -> Rows:
        # Holes of any spelling become empty too, or the empty cells would make NA look like a value.
        edits = emptying(self.reader.by_source(self.holes | self.hidden), self.truth.frame.schema)
        return replace(self.truth, frame=edits.apply(self.truth.frame))

    def without_labels(self, chosen: Flags) -> Rows:
        if self.label is None:
            return self.holed
        return replace(
            self.holed, frame=emptying({self.label: chosen}, self.holed.frame.schema).apply(self.holed.frame)
        )

    def run(
        self,
        predictor: Predictor[Any],
        learned: Flags,
        scored: Flags,
        interval: float | None,
        seed: int,
        downstream: Downstream | None,
    ) -> Outcome:
        started, rows = time.perf_counter(), self.holed.take(scored)
        filler, edits = self._fill(predictor, rows, interval)
        seconds, filled = time.perf_counter() - started, self._read(rows, edits)
        hidden, compared = dict(zip((column.name for column in self.reader.columns), self.hidden.T, strict=True)), []
        is_inlier, cycles = dict(zip(hidden, self.is_inlier.T, strict=True)), periods(self.reader)
        for name, true in self.true_columns.items():
            here = hidden[name][scored] & true.filter(scored).is_not_null().to_numpy()
            seen = learned & ~hidden[name] & is_inlier[name]
            places, fills = np.flatnonzero(scored)[here], filled[name].filter(here)
            compared.append(Compared.of(name, true, fills, places, seen, self.weights, cycles.get(name)))
            hidden[name] = here
        figures: Figures = score(compared) | {"seconds": seconds}
        if interval is not None:
            figures |= self._score_uncertainty(
                figures["columns"], {one.name: one for one in compared}, hidden, filler, rows, edits, scored, seed
            )
        if downstream is not None:
            unlabelled = self.without_labels(np.ones(len(scored), bool))
            figures |= downstream.score(self._read(unlabelled, self._fill(predictor, unlabelled, None)[1]))
        return Outcome(figures, compared)

    def _fill(self, predictor: Predictor[Any], rows: Rows, interval: float | None) -> tuple[Filler[Any], Edits]:
        filler = Filler(predictor, rows.frame.columns, Filling(fill_all=True, interval=interval), self.reading)
        filler.survey(lambda: [rows])
        return filler, join_edits(rows, filler.fill)

    def _read(self, rows: Rows, edits: Edits) -> dict[str, pl.Series]:
        return comparable(self.reader, replace(rows, frame=Edits(edits.cells).apply(rows.frame)))

    def _score_uncertainty(
        self,
        columns: list[Figures],
        compared: dict[str, Compared],
        hidden: dict[str, Any],
        filler: Filler[Any],
        rows: Rows,
        edits: Edits,
        scored: Flags,
        seed: int,
    ) -> Figures:
        added = {column.name: column for column in edits.after}
        sources = dict(zip((column.name for column in self.reader.columns), self.reader.sources, strict=True))

        def interval_ends(suffix: str) -> dict[str, pl.Series]:
            cells = {
                name: (places, added[name + suffix].gather(places))
                for name, (places, _) in edits.cells.items()
                if name + suffix in added
            }
            return self._read(rows, Edits(cells))

        lows, highs, some = interval_ends("_low"), interval_ends("_high"), rows.take(slice(DRAWN_ROWS))
        drawer = Filler(filler.predictor, rows.frame.columns, Filling(fill_all=True), self.reading)
        drawer.survey(lambda: [some])
        drawn = self._read(some, drawer.draw(some, 1, seed))
        true = {name: column.filter(scored)[:DRAWN_ROWS] for name, column in self.true_columns.items()}
        weights = self.weights[scored][:DRAWN_ROWS]
        for figures in columns:
            name = figures["name"]
            column, here = compared[name], hidden[name]
            if (confidence := added.get(f"{sources[name]}_confidence")) is not None:
                figures |= uncertainty.score_confidence(column, confidence.filter(here))
            elif column.is_number:
                figures |= uncertainty.score_interval(column, lows[name].filter(here), highs[name].filter(here))
                span = float(np.ptp(column.everything.drop_nulls().to_numpy()) or 1)
                figures["scaled_width"] = figures["width"] / span if "width" in figures else None
            here = here[:DRAWN_ROWS]
            figures |= uncertainty.distribution_gap(true[name].filter(here), drawn[name].filter(here), weights[here])
        overall = {
            key.removeprefix("scaled_"): over_cells(columns, key)
            for key in ("coverage", "scaled_width", "calibration_gap", "distribution_gap")
        }
        numbers = [name for name, column in true.items() if column.dtype.is_numeric() and not compared[name].period]
        if not numbers:
            return overall
        tables = [np.column_stack([table[name].to_numpy() for name in numbers]) for table in (true, drawn)]
        return overall | uncertainty.moment_gaps(tables[0], tables[1], weights)

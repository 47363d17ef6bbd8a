"""The work behind `impute`: from its inputs, through a Filler, to its outputs."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import IO

import polars as pl

from tabfill.checkpoint.manifest import FittedModel, Profile
from tabfill.cli import impute_paths, steps, trust
from tabfill.cli.checking import CheckingFlags
from tabfill.cli.display import json_text
from tabfill.cli.impute_writing import write_draws, write_fills
from tabfill.cli.reviewing import ReviewingFlags
from tabfill.columns.reader import SchemaReader
from tabfill.errors import CheckFailed, TabfillError, UsageError, quoted
from tabfill.model.methods.registry import find_method
from tabfill.model.runtime.devices import Runtime
from tabfill.options import Filling, Modelling, Reading
from tabfill.pipeline.changes import USUAL_INTERVAL, FilledBatch
from tabfill.pipeline.checks import enforce
from tabfill.pipeline.fill import Filler, Predictor
from tabfill.pipeline.fit import fit_model
from tabfill.pipeline.folder_report import FolderReport
from tabfill.pipeline.loading import lazy_predictor, saved_predictor
from tabfill.pipeline.profile import Profiled
from tabfill.pipeline.report import Report
from tabfill.pipeline.series.survey import History
from tabfill.review.digest import Digest
from tabfill.tables.appending import appending
from tabfill.tables.csv.input import CsvInput
from tabfill.tables.folders import Part
from tabfill.tables.formats import open_table, open_target
from tabfill.tables.output import folders_for, whole_or_absent
from tabfill.tables.source import Source
from tabfill.wording import some
lazy from tabfill.model.prediction.ensemble import Ensemble
lazy from tabfill.review.page import Run, render_page

Reviewer = Callable[[str | None, FilledBatch], None]
"""Is shown each batch, with its file's path if there are several."""

type SavedPredictor = Predictor[Ensemble]  # Spelled out in a dataclass, it would import JAX.


@dataclass
class ImputeJob:
    reading: Reading
    modelling: Modelling
    filling: Filling
    draws: range
    checking: CheckingFlags
    reviewing: ReviewingFlags
    model: str | None
    output_format: str | None
    seed: int
    runtime: Runtime
    history: list[str]
    advance: steps.Advance
    _saved: SavedPredictor | None = None

    def run(self, paths: list[str], output: str | None) -> Report | FolderReport:
        checks = self.checking.options(has_model=self.model is not None)
        if self.model is not None:
            self._saved = saved_predictor(steps.load_model(self.model), self.runtime, quoted(self.model, 200))
        if self.modelling.settings:
            # A file without holes trains nothing, and would let a misspelled setting pass.
            find_method(self.modelling.method).parse_settings(self.modelling.settings)
        profile = self._saved.profile if self._saved else None
        parts, folder = impute_paths.plan_parts(
            paths, output, self.output_format, profile, self.reading, bool(self.draws)
        )
        impute_paths.refuse_collisions(parts, self.draws, [self.model, *self.history], self._beside)
        failure = None
        # These are written even if a check fails, since they tell why.
        with ExitStack() as accounts:
            for part in parts if folder else ():
                accounts.enter_context(folders_for(part.destination or ""))
            summary, page = (_open(accounts, path) for path in (self.checking.summary, self.reviewing.report))
            digest = Digest() if page else None
            try:
                # Every output is renamed into place only once all are written and checked.
                with ExitStack() as outputs:
                    filler = self._fill_parts(parts, folder, outputs, [digest.add] if digest else [])
                    report = folder or filler.report
                    enforce(checks, report)
            except CheckFailed as problem:
                failure = str(problem)
            if summary:
                summary.write(f"{json_text(report.as_json())}\n".encode())
            if page and digest:
                self.advance("Drawing", None)
                page.write(self._render_page(paths, digest, report, filler.predictor.profile, failure))
        if failure:
            raise CheckFailed(failure)
        return report

    def _render_page(
        self, paths: list[str], digest: Digest, report: Report | FolderReport, profile: Profile, failure: str | None
    ) -> bytes:
        names = ["standard input" if path == "-" else os.path.basename(os.path.abspath(path)) for path in paths]
        pooled = report.pooled() if isinstance(report, FolderReport) else report
        interval, notes = self.filling.interval or USUAL_INTERVAL, trust.context_lines(pooled.context)
        run = Run(some(names, 3), interval, bool(self.draws), failure, notes, report.warnings())
        return render_page(digest, pooled, profile, run).encode(errors="replace")

    @property
    def _beside(self) -> dict[str, str]:
        """The outputs other than the rows, under their flags."""
        paths = {
            "--summary": self.checking.summary,
            "--changes": self.reviewing.changes,
            "--report": self.reviewing.report,
        }
        return {flag: path for flag, path in paths.items() if path is not None}

    def _fill_parts(
        self, parts: list[Part], folder: FolderReport | None, outputs: ExitStack, reviewers: list[Reviewer]
    ) -> Filler[Ensemble]:
        """The last part's filler."""
        with ExitStack() as streams:
            if self.reviewing.changes is not None:
                append = streams.enter_context(appending(self.reviewing.changes, outputs))
                reviewers = [*reviewers, lambda file, batch: append(_labelled_changes(file, batch))]
            for part in parts:
                shown = [partial(review, part.path if folder else None) for review in reviewers]
                with steps.open_source(part.path) as source:
                    try:
                        filler = self._fill_file(source, part, outputs, shown)
                    except TabfillError as problem:
                        is_named = source.name in str(problem) or (not self._saved and isinstance(problem, UsageError))
                        raise problem if is_named else type(problem)(f"{source.name}: {problem}") from None
                if folder:
                    folder.files[part.path] = filler.report
        return filler

    def _fill_file(
        self, source: Source, part: Part, outputs: ExitStack, reviewers: Sequence[Callable[[FilledBatch], None]]
    ) -> Filler[Ensemble]:
        predictor, numbers, notes = self._saved, self.draws, []
        paths = impute_paths.destinations(part.destination, numbers)
        is_split = impute_paths.is_split(part.destination, numbers)
        for flag, path in [*self._beside.items(), *(("--draws", path) for path in paths if numbers)]:
            steps.refuse_overwriting(source, path, flag)
        needs_all_rows = predictor and (predictor.needs_all_rows or (predictor.linked and numbers))
        if predictor is None or needs_all_rows or (len(numbers) > 1 and not is_split):
            source.keep_for_rereading()
        table = open_table(source, self.reading, steps.expectation(predictor.profile if predictor else None))
        with ExitStack() as streams:
            targets = [
                streams.enter_context(open_target(path, self.output_format, source, table.format, outputs))
                for path in paths
            ]
            targets[0].refuse_losses(table)
            if predictor is None:
                self.advance("Reading", None)
                profiled = steps.profile_input(table, self.reading, self.modelling, self.seed)
                predictor = lazy_predictor(profiled, partial(self._train, profiled), self.runtime)
                notes = profiled.notes
            filler = Filler(predictor, table.names, self.filling, self.reading, part.constants, reviewers)
            batches = None if source.is_pipe else lambda: (batch.rows() for batch in table.batches())
            filler.survey(batches, self._read_history(predictor.profile))
            if self.history and predictor.linked is None:
                notes = [*notes, "--history is not used, as this is no series model"]
            if numbers:
                write_draws(table, filler, targets, numbers, is_split, self.seed, self.advance)
            else:
                write_fills(table, filler, targets[0], not source.is_pipe, self.advance)
        filler.report.notes += notes + table.notes
        filler.report.copied = table.copied
        filler.report.encoding_is_assumed = isinstance(table, CsvInput) and table.transcoder.is_assumed
        return filler

    def _train(self, profiled: Profiled) -> FittedModel:
        return fit_model(profiled, self.seed, self.runtime, steps.training_progress(self.advance))

    def _read_history(self, profile: Profile) -> Iterator[History]:
        for path in self.history:
            with steps.open_source(path) as source:
                table = open_table(source, self.reading, steps.expectation(profile))
                try:
                    reader = SchemaReader(profile.schema, table.names, self.reading, profile.reading, {})
                except TabfillError as problem:
                    raise TabfillError(f"--history {source.name}: {problem}") from None
                yield History(reader, (batch.rows() for batch in table.batches()))


def _open(stack: ExitStack, path: str | None) -> IO[bytes] | None:
    return None if path is None else stack.enter_context(whole_or_absent(path))


def _labelled_changes(file: str | None, batch: FilledBatch) -> pl.DataFrame:
    # A file's name need not be UTF-8.
    labels = [pl.lit(file.encode(errors="replace").decode()).alias("file")] if file else []
    labels += [pl.lit(batch.draw, pl.Int64).alias("draw")] if batch.draw else []
    return batch.changes.select(*labels, pl.all())

"""The work behind `impute`: from its inputs, through a Filler, to its outputs."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tabfill.checkpoint.manifest import FittedModel, Manifest, Profile
from tabfill.cli import steps
from tabfill.cli.display import json_text
from tabfill.columns.reader import SchemaReader
from tabfill.columns.typing import type_rows
from tabfill.errors import CheckFailed, TabfillError, UsageError, quoted
from tabfill.model.methods.registry import find_method
from tabfill.model.runtime.devices import Runtime
from tabfill.options import Filling, Modelling, Reading
from tabfill.pipeline.fill import DRAW_COLUMNS, Filler, Predictor
from tabfill.pipeline.fit import fit_model
from tabfill.pipeline.folder_report import FolderReport
from tabfill.pipeline.profile import Profiled
from tabfill.pipeline.report import Report
from tabfill.pipeline.series.loading import lazy_predictor, saved_predictor
from tabfill.pipeline.series.survey import History
from tabfill.tables.csv.input import CsvInput
from tabfill.tables.folders import Part, plan_outputs, refuse_logged_table
from tabfill.tables.formats import Table, Target, open_table, open_target
from tabfill.tables.output import folders_for, is_standard_output, whole_or_absent
from tabfill.tables.source import Source
from tabfill.threads import in_parallel

if TYPE_CHECKING:
    from tabfill.model.prediction.ensemble import Ensemble


class JobResult(NamedTuple):
    report: Report | FolderReport
    manifest: Manifest | None
    """None if nothing needed a model."""
    sources: list[str | None]
    """Each used column's name in the last input."""


@dataclass
class ImputeJob:
    reading: Reading
    modelling: Modelling
    filling: Filling
    draws: range
    strict: bool
    max_missing: float | None
    summary: str | None
    model: str | None
    output_format: str | None
    seed: int
    runtime: Runtime
    history: list[str]
    _fitted: FittedModel | None = None

    def run(self, paths: list[str], output: str | None, advance: steps.Advance) -> JobResult:
        self._refuse_collisions(paths, output)
        predictor = None
        if self.model is not None:
            self._fitted = steps.load_model(self.model)
            predictor = saved_predictor(self._fitted, self.runtime, quoted(self.model, 200))
        if self.modelling.settings:
            # A file without holes trains nothing, and would let a misspelled setting pass.
            find_method(self.modelling.method).parse_settings(self.modelling.settings)
        failure = None
        with ExitStack() as summaries:
            summary = None if self.summary is None else summaries.enter_context(whole_or_absent(self.summary))
            try:
                # Every output is renamed into place only once all are written and checked.
                with ExitStack() as outputs:
                    parts, folder = self._plan(paths, output, predictor)
                    for part in parts:
                        if folder:
                            outputs.enter_context(folders_for(part.destination or ""))
                        filler = self._fill_part(part, predictor, outputs, advance)
                        if folder:
                            folder.files[part.path] = filler.report
                    report = folder or filler.report
                    report.check(self.strict, self.max_missing)
            except CheckFailed as problem:
                failure = problem
            if summary:
                summary.write(f"{json_text(report.as_json())}\n".encode())
        if failure:
            raise failure
        return JobResult(report, self._fitted.manifest if self._fitted else None, filler.reader.sources)

    def _refuse_collisions(self, paths: list[str], output: str | None) -> None:
        summary = self.summary
        if summary is not None and is_standard_output(summary) and is_standard_output(output):
            raise UsageError("--summary and the rows cannot share standard output")
        steps.refuse_same_file("--summary", summary, [*paths, output, self.model, *self.history])
        steps.refuse_same_file("-o", output, [self.model, *self.history])

    def _plan(
        self, paths: list[str], output: str | None, predictor: "Predictor[Ensemble] | None"
    ) -> tuple[list[Part], FolderReport | None]:
        if output and not is_standard_output(output):
            refuse_logged_table(Path(output))
        is_into_folder = output and (os.path.isdir(output) or output.endswith("/")) and self.model and paths != ["-"]
        if len(paths) == 1 and not os.path.isdir(paths[0]) and not is_into_folder:
            return [Part(paths[0], output, {})], None
        if len(paths) == 2 and output is None and not os.path.exists(paths[1]):
            raise UsageError(f"name the output with -o, as in -o {quoted(paths[1])}")
        for folder in {Path(path) if os.path.isdir(path) else Path(path).parent for path in paths}:
            refuse_logged_table(folder)
        if predictor is None or is_standard_output(output) or self.draws:
            raise UsageError("several files or a folder need -m MODEL and -o FOLDER, and do not go with --draws")
        parts, skipped = plan_outputs(paths, output or "", self.output_format, partial(self._holds_table, predictor))
        return parts, FolderReport(skipped=list(map(str, skipped)))

    def _holds_table(self, predictor: "Predictor[Ensemble]", path: Path) -> bool:
        """Whether a file is Parquet, or text with the model's columns."""
        expected = steps.expectation(predictor.profile)
        with suppress(TabfillError), steps.open_source(str(path)) as source:
            table = open_table(source, self.reading, expected)
            return not isinstance(table, CsvInput) or (table.dialect.is_expected and table.dialect.template.width > 1)
        return False

    def _fill_part(
        self, part: Part, predictor: "Predictor[Ensemble] | None", outputs: ExitStack, advance: steps.Advance
    ) -> "Filler[Ensemble]":
        with steps.open_source(part.path) as source:
            try:
                return self._fill_file(source, part.destination, part.constants, predictor, outputs, advance)
            except TabfillError as problem:
                is_named = source.name in str(problem) or (predictor is None and isinstance(problem, UsageError))
                raise problem if is_named else type(problem)(f"{source.name}: {problem}") from None

    def _fill_file(
        self,
        source: Source,
        output: str | None,
        constants: dict[str, str | None],
        predictor: "Predictor[Ensemble] | None",
        outputs: ExitStack,
        advance: steps.Advance,
    ) -> "Filler[Ensemble]":
        numbers, notes = self.draws, []
        is_split = bool(self.draws and output and "{}" in output)
        paths = [(output or "").replace("{}", str(number)) for number in numbers] if is_split else [output]
        for path in paths if self.draws else ():
            steps.refuse_overwriting(source, path, "--draws")
        needs_all_rows = predictor and predictor.linked and (predictor.linked.looks_ahead or numbers)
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
                advance("Reading", None)
                profiled = steps.profile_input(table, self.reading, self.modelling, self.seed)
                predictor = lazy_predictor(profiled, partial(self._train, profiled, advance), self.runtime)
                notes = profiled.notes
            filler = Filler(predictor, table.names, self.filling, self.reading, constants)
            batches = None if source.is_pipe else lambda: (batch.rows() for batch in table.batches())
            filler.survey(batches, self._read_history(predictor.profile))
            if self.history and predictor.linked is None:
                notes = [*notes, "--history is not used, as this model fills each row alone"]
            if numbers:
                self._write_draws(table, filler, targets, numbers, is_split, advance)
            else:
                self._write_fills(table, filler, targets[0], not source.is_pipe, advance)
        filler.report.notes += notes + table.notes
        filler.report.copied = table.copied
        filler.report.encoding_is_assumed = isinstance(table, CsvInput) and table.transcoder.is_assumed
        return filler

    def _train(self, profiled: Profiled, advance: steps.Advance) -> FittedModel:
        self._fitted = fit_model(profiled, self.seed, self.runtime, steps.training_progress(advance))
        return self._fitted

    def _read_history(self, profile: Profile) -> Iterator[History]:
        for path in self.history:
            with steps.open_source(path) as source:
                table = open_table(source, self.reading, steps.expectation(profile))
                try:
                    reader = SchemaReader(profile.schema, table.names, self.reading, profile.reading, {})
                except TabfillError as problem:
                    raise TabfillError(f"--history {source.name}: {problem}") from None
                yield History(reader, (batch.rows() for batch in table.batches()))

    def _write_fills(
        self, table: Table, filler: "Filler[Ensemble]", target: Target, is_file: bool, advance: steps.Advance
    ) -> None:
        writer = target.writer(table, partial(type_rows, filler.reader.fork()), filler.words)
        started = ((batch, filler.start_fill(batch.rows())) for batch in table.batches())
        # A file is read a batch ahead of the model. A pipe is not, as its next batch may be long in coming.
        mapping = partial(in_parallel, workers=1) if is_file and self.runtime.workers > 1 else map
        for batch, edits in mapping(lambda pair: (pair[0], pair[1]()), started):
            advance("Filling", _share_done(filler, batch))
            writer.write(batch, edits)
        writer.finish()

    def _write_draws(
        self,
        table: Table,
        filler: "Filler[Ensemble]",
        targets: list[Target],
        numbers: range,
        is_split: bool,
        advance: steps.Advance,
    ) -> None:
        """Files of their own are written in one pass over the table. One long file takes a pass a draw."""
        writers = [
            target.writer(table, partial(type_rows, filler.reader.fork()), filler.words, stacks_copies=not is_split)
            for target in targets
        ]
        if is_split:
            passes, draw = [list(zip(writers, numbers, strict=True))], filler.draw
        else:
            filler.refuse_clashes(list(DRAW_COLUMNS))
            passes, draw = [[(writers[0], number)] for number in numbers], filler.long_draw
        for done, copies in enumerate(passes):
            for batch in table.batches():
                rows, share = batch.rows(), _share_done(filler, batch)
                for writer, number in copies:
                    edits = draw(rows, number, self.seed)
                    advance("Filling", share and (done + share) / len(passes))
                    writer.write(batch, edits)
        for writer in writers:
            writer.finish()


def _share_done(filler: "Filler[Ensemble]", batch: Any) -> float | None:
    """Only a table that was profiled has a known length."""
    return (
        None if filler.predictor.is_of_history else (batch.start + len(batch)) / max(1, filler.predictor.profile.rows)
    )

"""The work behind `impute`: from its inputs, through a Filler, to its outputs."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from tabfill.cli import steps
from tabfill.cli.display import json_text
from tabfill.cli.impute import CheckingFlags, FillingFlags
from tabfill.errors import CheckFailed, TabfillError, UsageError, quoted
from tabfill.files.folders import plan_outputs
from tabfill.files.output import folders_for, is_standard_output, whole_or_absent
from tabfill.files.source import Source
from tabfill.files.tables import Table, Target, open_table, open_target
from tabfill.filling import DRAW_COLUMNS, Filler
from tabfill.imputer import Imputer
from tabfill.methods import find_method
from tabfill.methods.runtime import Runtime
from tabfill.options import Filling, Modelling, Reading
from tabfill.report import Report
from tabfill.threads import in_parallel


@dataclass
class ImputeJob:
    reading: Reading
    modelling: Modelling
    filling: Filling
    copies: FillingFlags
    checking: CheckingFlags
    model: str | None
    output_format: str | None
    seed: int
    runtime: Runtime

    def run(self, paths: list[str], output: str | None, advance: steps.Advance) -> Filler:
        self._refuse_collisions(paths, output)
        imputer = None if self.model is None else steps.load_imputer(self.model, self.runtime)
        if self.modelling.settings:
            # A file without holes trains nothing, and would let a misspelled setting pass.
            find_method(self.modelling.method).parse_settings(self.modelling.settings)
        failure = None
        with ExitStack() as summaries:
            summary = (
                None
                if self.checking.summary is None
                else summaries.enter_context(whole_or_absent(self.checking.summary))
            )
            try:
                # Every output is renamed into place only once all are written and checked.
                with ExitStack() as outputs:
                    report = None
                    for path, destination, constants in self._plan(paths, output, outputs):
                        with steps.open_source(path) as source:
                            filler = self._fill_file(source, destination, constants, imputer, report, outputs, advance)
                        report = filler.report
                    filler.report.check(self.checking.strict, self.checking.max_missing)
            except CheckFailed as problem:
                failure = problem
            if summary:
                summary.write(f"{json_text(filler.report.as_json())}\n".encode())
        if failure:
            raise failure
        return filler

    def _refuse_collisions(self, paths: list[str], output: str | None) -> None:
        summary = self.checking.summary
        if summary is not None and is_standard_output(summary) and is_standard_output(output):
            raise UsageError("--summary and the rows cannot share standard output")
        steps.refuse_same_file("--summary", summary, [*paths, output, self.model])
        steps.refuse_same_file("-o", output, [self.model])

    def _plan(
        self, paths: list[str], output: str | None, outputs: ExitStack
    ) -> Iterator[tuple[str, str | None, dict[str, str | None]]]:
        if (
            len(paths) == 1
            and not os.path.isdir(paths[0])
            and not (output and (os.path.isdir(output) or output.endswith("/")) and self.model and paths != ["-"])
        ):
            yield paths[0], output, {}
            return
        if len(paths) == 2 and output is None and not os.path.exists(paths[1]):
            raise UsageError(f"name the output with -o, as in -o {quoted(paths[1])}")
        if self.model is None or is_standard_output(output) or self.copies.draws:
            raise UsageError("several files or a folder need -m MODEL and -o FOLDER, and do not go with --draws")
        for part in plan_outputs(paths, output or "", self.output_format):
            outputs.enter_context(folders_for(part.destination))
            yield part

    def _fill_file(
        self,
        source: Source,
        output: str | None,
        constants: dict[str, str | None],
        imputer: Imputer | None,
        report: Report | None,
        outputs: ExitStack,
        advance: steps.Advance,
    ) -> Filler:
        numbers = range(0 if self.copies.include_original else 1, (self.copies.draws or 0) + 1)
        is_split = bool(self.copies.draws and output and "{}" in output)
        paths = [(output or "").replace("{}", str(number)) for number in numbers] if is_split else [output]
        for path in paths if self.copies.draws else ():
            steps.refuse_overwriting(source, path, "--draws")
        if imputer is None or (len(numbers) > 1 and not is_split):
            source.keep_for_rereading()
        table = open_table(source, self.reading, steps.expectation(imputer))
        with ExitStack() as streams:
            targets = [
                streams.enter_context(open_target(path, self.output_format, source, table.format, outputs))
                for path in paths
            ]
            if imputer is None:
                imputer = steps.study_table(table, self.reading, self.modelling, self.seed, self.runtime, advance)
                imputer.has_history = False
            try:
                filler = Filler(imputer, table.names, self.filling, self.reading, constants, report)
            except TabfillError as problem:
                raise type(problem)(f"{source.name}: {problem}") if report else problem from None
            if numbers:
                self._write_draws(table, filler, targets, numbers, is_split, advance)
            else:
                self._write_fills(table, filler, targets[0], not source.is_pipe, advance)
        filler.report.notes += [note for note in table.notes if note not in filler.report.notes]
        filler.report.padding += table.padding
        return filler

    def _write_fills(self, table: Table, filler: Filler, target: Target, is_file: bool, advance: steps.Advance) -> None:
        writer = target.writer(table, filler.reader.typed)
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
        filler: Filler,
        targets: list[Target],
        numbers: range,
        is_split: bool,
        advance: steps.Advance,
    ) -> None:
        """Files of their own are written in one pass over the table. One long file takes a pass a draw."""
        writers = [target.writer(table, filler.reader.typed, stacks_copies=not is_split) for target in targets]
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


def _share_done(filler: Filler, batch: Any) -> float | None:
    """Only a table that was studied has a known length."""
    return None if filler.imputer.has_history else (batch.start + len(batch)) / max(1, filler.imputer.study.rows)

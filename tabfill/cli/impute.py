"""tabfill impute"""

import os
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import typer

from tabfill.cli import display, flags, process
from tabfill.cli.checking import CheckingFlags
from tabfill.cli.reviewing import ReviewingFlags
from tabfill.errors import UsageError
from tabfill.options import Filling
lazy from tabfill.cli import trust
lazy from tabfill.cli.impute_job import ImputeJob
lazy from tabfill.pipeline.folder_report import FolderReport
lazy from tabfill.tables.output import is_standard_output

Inputs = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[IN]...",
        help="A CSV or Parquet file, or - for standard input. With -m, also several files or a folder.",
        show_default=False,
    ),
]
HistoryPaths = Annotated[
    list[str] | None,
    typer.Option("--history", metavar="FILE", help="Further rows of the series, which inform and are not written."),
]
_filling = partial(flags.grouped, "Filling")


@dataclass
class FillingFlags:
    fill_all: Annotated[bool, _filling("--fill-all", text="Also fill dates, and holes without evidence.")] = False
    flags: Annotated[bool, _filling("--flags", text="Add COL_imputed, which is true where a cell was filled.")] = False
    interval: Annotated[
        float | None,
        _filling("--interval", metavar="P", text="Add COL_low and COL_high, or COL_confidence for a category."),
    ] = None
    min_confidence: Annotated[
        float | None,
        _filling("--min-confidence", metavar="P", text="Leave a category open where the model is less sure."),
    ] = None
    min_trust: Annotated[
        str | None,
        _filling("--min-trust", metavar="LEVEL", text="Leave a column open if its trust is below high, fair or low."),
    ] = None
    draws: Annotated[
        int | None,
        _filling(
            "--draws",
            metavar="N",
            min=1,
            max=1000,
            text="Write N copies with plausible random values; {} in -o gives one file each.",
        ),
    ] = None
    include_original: Annotated[
        bool, _filling("--include-original", text="Put the holed rows before the draws, as mice::as.mids needs.")
    ] = False

    def options(self, columns: list[str] | None) -> Filling:
        if self.draws and (self.interval is not None or self.min_confidence is not None):
            raise UsageError("--interval and --min-confidence describe one best fill, and do not go with --draws")
        if self.include_original and not self.draws:
            raise UsageError("--include-original needs --draws")
        level = self.min_trust and self.min_trust.lower()
        return Filling(tuple(columns or ()), self.fill_all, self.flags, self.interval, self.min_confidence, level)


def impute(
    context: typer.Context,
    paths: Inputs = None,
    output: flags.Output = None,
    model: flags.ModelPath = None,
    history: HistoryPaths = None,
    columns: flags.Columns = None,
    output_format: flags.Format = None,
    *,
    filling: FillingFlags,
    checking: CheckingFlags,
    reviewing: ReviewingFlags,
    reading: flags.ReadingFlags,
    modelling: flags.ModellingFlags,
    seed: flags.Seed = 0,
    running: flags.RuntimeFlags,
    quiet: flags.Quiet = False,
    as_json: flags.Json = False,
) -> None:
    """Fill a table's holes, with a saved model or one fitted on the table itself.

    Example: tabfill impute survey.csv -o clean.csv
    """
    process.require_input(context, paths[0] if paths else None)
    if model is not None:
        modelling.refuse_beside_model()
    elif history:
        raise UsageError(
            "--history goes with a saved model; fit one on the history with tabfill fit, and give it with -m"
        )
    options = reading.options(), modelling.options(), filling.options(columns)
    runtime = running.start()
    first = 0 if filling.include_original else 1
    draws = range(first, filling.draws + 1) if filling.draws else range(0)
    printing = [path for path in (output or "-", reviewing.changes, reviewing.report) if path is not None]
    prints = any(map(is_standard_output, printing))
    # Rows that go to the same terminal would tear the bar apart.
    with display.progress_bar(quiet, until="Filling" if prints and os.isatty(1) else None) as advance:
        job = ImputeJob(
            *options, draws, checking, reviewing, model, output_format, seed, runtime, history or [], advance
        )
        report = job.run(paths or ["-"], output)
    if as_json:
        display.print_json(report.as_json(), to_stderr=prints)
    if display.is_watched(quiet):
        trust.show_fills(report.pooled() if isinstance(report, FolderReport) else report)
    display.say_all(report.warnings(), quiet)

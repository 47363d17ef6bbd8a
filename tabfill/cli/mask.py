"""tabfill mask"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from tabfill.cli import display, process
from tabfill.cli.flags import ColumnFlags, Columns, Format, HidingFlags, Input, Json, Output, Quiet, ReadingFlags, Seed
from tabfill.errors import UsageError
from tabfill.evaluation import choose_mechanism
lazy from tabfill.cli import steps
lazy from tabfill.evaluation.masking import Masking, mask_table
lazy from tabfill.tables.formats import open_table, open_target
lazy from tabfill.tables.output import is_standard_output

MaskOutput = Annotated[
    str | None,
    typer.Option(
        "--mask-output", metavar="PATH", help="Also write a table with 1 for each hidden cell and 0 for the others."
    ),
]


def mask(
    context: typer.Context,
    path: Input = None,
    output: Output = None,
    mask_output: MaskOutput = None,
    columns: Columns = None,
    output_format: Format = None,
    *,
    hiding: HidingFlags,
    reading: ReadingFlags,
    modelling: ColumnFlags,
    seed: Seed = 0,
    quiet: Quiet = False,
    as_json: Json = False,
) -> None:
    """Hide observed cells, for experiments, and change nothing else.

    Example: tabfill mask full.csv --rate 0.2 --mechanism mar -o holed.csv
    """
    process.require_input(context, path)
    options, wishes, rates = reading.options(), modelling.options(), hiding.rates()
    if len(rates) > 1:
        raise UsageError("mask takes one --rate")
    paths = [output] if mask_output is None else [output, mask_output]
    if len({"" if is_standard_output(one) else Path(one or "").resolve() for one in paths}) < len(paths):
        raise UsageError("--mask-output needs a file of its own")
    with steps.open_source(path) as source, ExitStack() as together, ExitStack() as streams:
        for one in paths:
            steps.refuse_overwriting(source, one, "mask")
            steps.refuse_same_file("mask", one, [hiding.like])
        source.keep_for_rereading()
        table = open_table(source, options)
        targets = [
            streams.enter_context(open_target(one, wanted, source, table.format, together))
            for one, wanted in zip(paths, (output_format, None), strict=False)
        ]
        targets[0].refuse_losses(table)
        like = None if hiding.like is None else steps.read_sample(hiding.like, options, seed)
        mechanism, rate = choose_mechanism(hiding.mechanism, like is not None) or "mcar", rates[0] if rates else None
        masking = Masking(options, wishes, tuple(columns or ()), mechanism, rate, like, seed)
        counts = mask_table(table, masking, *targets)
    hidden, observed = (sum(column[key] for column in counts) for key in ("hidden", "observed"))
    if as_json:
        display.print_json(
            {"hidden": hidden, "observed": observed, "columns": counts}, to_stderr=any(map(is_standard_output, paths))
        )
    summary = [f"hid {hidden:,} of {observed:,} observed cells in {len(counts):,} columns"]
    display.say_all((summary if display.is_watched(quiet) or not hidden else []) + steps.notes_on(table), quiet)

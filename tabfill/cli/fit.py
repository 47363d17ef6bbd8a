"""tabfill fit"""

import typer

from tabfill.cli import display, process
from tabfill.cli.flags import Input, Json, ModellingFlags, Output, Quiet, ReadingFlags, RuntimeFlags, Seed
from tabfill.errors import UsageError
lazy from tabfill.checkpoint.archive import write_checkpoint
lazy from tabfill.cli import steps, trust
lazy from tabfill.pipeline.fit import fit_model
lazy from tabfill.pipeline.inspection import describe_model, fit_warnings
lazy from tabfill.tables.formats import open_table
lazy from tabfill.tables.output import is_standard_output, whole_or_absent


def fit(
    context: typer.Context,
    path: Input = None,
    output: Output = None,
    *,
    reading: ReadingFlags,
    modelling: ModellingFlags,
    seed: Seed = 0,
    running: RuntimeFlags,
    quiet: Quiet = False,
    as_json: Json = False,
) -> None:
    """Learn from a table, with or without holes, and save the model.

    Example: tabfill fit history.parquet -o sales.tabfill
    """
    process.require_input(context, path)
    options, wishes, runtime = reading.options(), modelling.options(), running.start()
    if as_json and is_standard_output(output):
        raise UsageError("--json and the model cannot share standard output; give -o MODEL")
    with steps.open_source(path) as source:
        steps.refuse_overwriting(source, output, "fit")
        with whole_or_absent(output) as stream, display.progress_bar(quiet) as advance:
            if stream.isatty():
                raise UsageError("a model is not written to a terminal; give -o MODEL")
            if wishes.context != "none":
                source.keep_for_rereading()
            table = open_table(source, options)
            advance("Reading", None)
            profiled = steps.profile_input(table, options, wishes, seed)
            model = fit_model(profiled, seed, runtime, steps.training_progress(advance))
            stream.write(write_checkpoint(model))
    if as_json:
        display.print_json(describe_model(model.manifest))
    if display.is_watched(quiet):
        trust.show_model(model.manifest)
    display.say_all([*steps.notes_on(table), *profiled.notes, *fit_warnings(profiled.profile.schema)], quiet)

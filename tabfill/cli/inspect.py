"""tabfill inspect"""

import typer

from tabfill.cli import display, process
from tabfill.cli.flags import Input, Json, ModellingFlags, Quiet, ReadingFlags, Seed
lazy from tabfill.checkpoint.archive import is_checkpoint, read_checkpoint
lazy from tabfill.cli import steps
lazy from tabfill.cli.trust import FOOTNOTE, HEADINGS, column_trust, context_lines
lazy from tabfill.context.description import describe_context
lazy from tabfill.pipeline.inspection import describe_model, describe_table, fit_warnings
lazy from tabfill.tables.formats import open_table


def inspect(
    context: typer.Context,
    path: Input = None,
    *,
    reading: ReadingFlags,
    modelling: ModellingFlags,
    seed: Seed = 0,
    quiet: Quiet = False,
    as_json: Json = False,
) -> None:
    """Show what tabfill sees in a table or a model: each column's kind, its holes, and whether it is used.

    Example: tabfill inspect survey.csv
    """
    process.require_input(context, path)
    options, wishes = reading.options(), modelling.options()
    with steps.open_source(path) as source:
        source.keep_for_rereading()
        if is_checkpoint(source.head):
            manifest = read_checkpoint(source.seekable(), source.name).manifest
            document, trust, notes = describe_model(manifest), column_trust(manifest), []
            title = "A {method} model in format {format_version}, fitted on {rows:,} rows".format_map(document)
            settings = " ".join(f"{name}={value}" for name, value in document["settings"].items())
            footnotes = [*context_lines(document["context"]), FOOTNOTE, f"Settings: {settings}"]
        else:
            table = open_table(source, options)
            profiled = steps.profile_input(table, options, wishes, seed)
            document, trust = describe_table(profiled, table.batches()), {}
            keyed = profiled.keyed
            document["context"] = describe_context(keyed.keys if keyed else None, bool(keyed and keyed.looks_ahead))
            footnotes = context_lines(document["context"], is_fitted=False)
            title = f"{document['rows']:,} rows, {len(document['columns']):,} columns"
            notes = [*steps.notes_on(table), *profiled.notes, *fit_warnings(profiled.profile.schema)]
    if as_json:
        display.print_json(document)
    else:
        lines, blank = [], ("", "", "") if trust else ()
        for one in document["columns"]:
            facts = one["name"], one["kind"], f"{one['missing']:,}", "yes" if one["used"] else "no"
            lines.append((*facts, *trust.get(one["name"], blank), one["note"]))
        headings = ("column", "kind", ">holes", "used", *(HEADINGS if trust else ()), "note")
        display.show_table(title, headings, lines, footnotes=footnotes)
    display.say_all(notes, quiet)

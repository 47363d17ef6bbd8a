"""What tabfill sees in a table or a model, as plain data."""

from collections.abc import Iterable
from typing import Any

from tabfill.checkpoint import Manifest, Study
from tabfill.columns.base import Column, UnusedColumn
from tabfill.columns.categories import CategoryColumn
from tabfill.columns.dates import DateColumn
from tabfill.columns.numbers import CodeColumn, NumberColumn
from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import Schema
from tabfill.errors import listed, quoted
from tabfill.options import Reading
from tabfill.relations import Formula
from tabfill.report import is_padding, sentinel_warning
from tabfill.table import Batch


def describe_table(study: Study, batches: Iterable[Batch]) -> dict[str, Any]:
    schema = study.schema
    reader, missing = SchemaReader(schema, schema.names, Reading(), study.reading, {}), dict.fromkeys(schema.names, 0)
    for rows in (batch.rows() for batch in batches):
        for column, count in zip(schema.used, reader.read(rows).holes.sum(axis=0).tolist(), strict=True):
            missing[column.name] += count
        for name in reader.others:
            missing[name] += int(reader.other_holes(rows, name).sum())
    return _describe(study, missing)


def describe_model(manifest: Manifest) -> dict[str, Any]:
    study, training = manifest.study, manifest.training
    used = [column.name for column in study.schema.used]
    missing = {name: round(share * study.rows) for name, share in study.hole_shares.items()}
    document = _describe(study, missing)
    errors = dict(zip(used, training.errors, strict=True))
    for column in document["columns"]:
        column["held_out_error"], column["plain_error"] = errors.get(column["name"]) or (None, None)
    model = {
        "method": study.modelling.method,
        "effort": study.modelling.effort,
        "seed": training.seed,
        "settings": training.settings,
    }
    return {"format_version": manifest.format_version, **model, **document}


def _describe(study: Study, missing: dict[str, int]) -> dict[str, Any]:
    notes, used = {column.name: [_note(column, study.schema)] for column in study.schema.columns}, study.schema.used
    for target, absence in {absence.column: absence for absence in reversed(study.schema.absences)}.items():
        cause = used[absence.cause]
        options = (
            cause.categories
            if isinstance(cause, CategoryColumn)
            else cause.values
            if isinstance(cause, CodeColumn)
            else None
        )
        value = options[int(absence.value)] if options else absence.value
        shown = quoted(value) if isinstance(value, str) else f"{value:g}"
        notes[used[target].name].append(f"does not apply where {quoted(cause.name)} is {shown}")
    for target, relation in {relation.target: relation for relation in reversed(study.relations)}.items():
        how = "follows from" if isinstance(relation, Formula) else "goes with"
        notes[used[target].name].append(f"{how} {listed(used[source].name for source in relation.sources)}")
    columns = [
        {
            "name": column.name,
            "kind": column.kind,
            "missing": missing[column.name],
            "used": column.used,
            "note": "; ".join(notes[column.name]),
        }
        for column in study.schema.columns
        if not is_padding(column.name, missing[column.name], study.rows)
    ]
    return {"rows": study.rows, "columns": columns}


def _note(column: Column, schema: Schema) -> str:
    if isinstance(column, UnusedColumn):
        return column.reason
    if column.name == schema.label:
        return "the label: an input, never filled"
    if isinstance(column, NumberColumn):
        return f"{column.low:.10g} to {column.high:.10g}" + "".join(
            f"; {value:.10g} looks like a code for a hole (--na)" for value in column.sentinels
        )
    if isinstance(column, DateColumn):
        return f"{column.format}; an input, filled only with --fill-all"
    assert isinstance(column, CategoryColumn | CodeColumn)
    return f"{column.size:,} value{'s' * (column.size > 1)}" + ", and rare ones" * column.pooled


def fit_warnings(schema: Schema) -> list[str]:
    """What `impute` would report of the same file, but `fit` would otherwise leave unsaid."""
    numbers = [column for column in schema.columns if isinstance(column, NumberColumn)]
    sentinels = dict.fromkeys(value for column in numbers for value in column.sentinels)
    lines = [
        sentinel_warning(value, [column.name for column in numbers if value in column.sentinels]) for value in sentinels
    ]
    empty = [column.name for column in schema.columns if column.kind == "empty" and not is_padding(column.name, 1, 1)]
    return lines + [f"the model cannot fill {listed(empty)}, which had no values to learn from"] * bool(empty)

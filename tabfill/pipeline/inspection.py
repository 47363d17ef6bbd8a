"""What tabfill sees in a table or a model, as plain data."""

from collections.abc import Iterable
from typing import Any

from tabfill.checkpoint.manifest import Manifest, Profile
from tabfill.columns.base import UnusedColumn
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import Schema
from tabfill.context.description import describe_model_context
from tabfill.errors import listed
from tabfill.options import Reading
from tabfill.pipeline.profile import Profiled
from tabfill.pipeline.report import is_padding, sentinel_warnings
from tabfill.pipeline.rule_notes import rule_notes
from tabfill.pipeline.trust import Trust, model_trust
from tabfill.tables.batches import Batch


def describe_table(profiled: Profiled, batches: Iterable[Batch]) -> dict[str, Any]:
    profile, schema = profiled.profile, profiled.profile.schema
    if len(profiled.values) == profile.rows and not (profile.filled_down or profile.modelling.constants):
        return _describe(profile, _sampled_holes(profile))
    reader, missing = SchemaReader(schema, schema.names, Reading(), profile.reading, {}), dict.fromkeys(schema.names, 0)
    for rows in (batch.rows() for batch in batches):
        for column, count in zip(schema.used, reader.read(rows).holes.sum(axis=0).tolist(), strict=True):
            missing[column.name] += count
        for name in reader.others:
            missing[name] += int(reader.other_holes(rows, name).sum())
    return _describe(profile, missing)


def describe_model(manifest: Manifest) -> dict[str, Any]:
    profile, training = manifest.profile, manifest.training
    used = [column.name for column in profile.schema.used]
    document = _describe(profile, _sampled_holes(profile))
    errors = dict(zip(used, training.errors, strict=True))
    trusts = dict(zip(used, model_trust(manifest), strict=True))
    for column in document["columns"]:
        column["held_out_error"], column["plain_error"] = errors.get(column["name"]) or (None, None)
        column |= trusts.get(column["name"], Trust()).as_json()
    model = {"method": profile.modelling.method, "effort": profile.modelling.effort, "seed": training.seed}
    document["context"] = describe_model_context(manifest.context, manifest.similar_rows)
    return {"format_version": manifest.format_version, **model, "settings": training.settings, **document}


def _sampled_holes(profile: Profile) -> dict[str, int]:
    return {name: round(share * profile.rows) for name, share in profile.hole_shares.items()}


def _describe(profile: Profile, missing: dict[str, int]) -> dict[str, Any]:
    schema, used = profile.schema, profile.schema.used
    notes = {column.name: [column.describe()] for column in schema.columns}
    if schema.label and any(column.name == schema.label for column in used):
        notes[schema.label] = ["the label: an input, never filled"]
    for name, more in rule_notes(profile).items():
        notes[name] += more
    scales = {column.name: column.scale_name for column in used}
    columns = [
        {
            "name": column.name,
            "kind": column.kind,
            "missing": missing[column.name],
            "used": not isinstance(column, UnusedColumn),
            "scale": scales.get(column.name),
            "note": "; ".join(notes[column.name]),
        }
        for column in profile.schema.columns
        if not is_padding(column.name, missing[column.name], profile.rows)
    ]
    return {"rows": profile.rows, "columns": columns}


def fit_warnings(schema: Schema) -> list[str]:
    """What `impute` would report of the same file, but `fit` would otherwise leave unsaid."""
    numbers = [column for column in schema.columns if isinstance(column, NumberColumn)]
    lines = sentinel_warnings({column.name: list(column.sentinels) for column in numbers})
    empty = [column.name for column in schema.columns if column.kind == "empty" and not is_padding(column.name, 1, 1)]
    if empty:
        lines.append(f"the model cannot fill {listed(empty)}, which had no values to learn from")
    return lines

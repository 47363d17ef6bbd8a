"""The tables that tell how far a model's fills can be trusted."""

from typing import Any

from tabfill.checkpoint.manifest import Manifest
from tabfill.cli.display import show_table
from tabfill.context.description import describe_model_context
from tabfill.errors import listed
from tabfill.pipeline.report import Report
from tabfill.pipeline.trust import Trust, model_trust

MOST_LINES = 25
FOOTNOTE = (
    "The typical error is the mean miss on held-out cells. Beside it is that of the best simple way to fill them."
)
HEADINGS = (">typical error", "simple fill", "trust")


def _cells(trust: Trust) -> tuple[str, str, str]:
    return trust.typical_error, trust.simple_error, trust.level


def context_lines(context: dict[str, Any], is_fitted: bool = True) -> list[str]:
    if context["mode"] == "none":
        return []
    if context["mode"] == "similar":
        return ["Similar rows of the same file inform each fill (fit with --context none to fill each row alone)."]
    rows = (
        "Earlier rows" if context["mode"] == "past" else "Earlier and later rows" if context["time"] else "Other rows"
    )
    groups = f" of the same {listed(context['by'])}" if context["by"] else ""
    order = f", in the order of {listed(context['time'])}," if context["time"] else ""
    effect = "inform each fill" if is_fitted else "may inform the fills"
    return [f"{rows}{groups}{order} {effect} (fit with --context none to fill each row alone)."]


def column_trust(manifest: Manifest) -> dict[str, tuple[str, str, str]]:
    used = manifest.profile.schema.used
    return {column.name: _cells(trust) for column, trust in zip(used, model_trust(manifest), strict=True)}


def show_fills(report: Report) -> None:
    filled = sorted((tally for tally in report.columns if tally.filled), key=lambda tally: -tally.filled)
    done, holes = sum(tally.filled for tally in filled), sum(tally.missing for tally in report.columns)
    title = f"Filled {done:,} of {holes:,} holes in {report.rows:,} rows"
    lines = [(tally.name, f"{tally.filled:,}", *_cells(tally.trust)) for tally in filled[:MOST_LINES]]
    exact = sum(tally.exact for tally in filled)
    notes = context_lines(report.context)
    if len(filled) > MOST_LINES:
        notes.append(f"{len(filled) - MOST_LINES} more columns were filled; --summary lists all.")
    if exact:
        notes.append(f"{exact:,} fills follow exactly from other cells.")
    if exact < done:
        notes.append(FOOTNOTE)
    show_table(title, ("column", ">filled", *HEADINGS) if lines else (), lines, to_stderr=True, footnotes=notes)


def show_model(manifest: Manifest) -> None:
    trust = column_trust(manifest)
    lines = [(column.name, column.kind, *trust[column.name]) for column in manifest.profile.schema.used]
    notes = [f"{len(lines) - MOST_LINES} more columns; tabfill inspect lists all."] if len(lines) > MOST_LINES else []
    notes += context_lines(describe_model_context(manifest.context, manifest.similar_rows))
    title = f"Fitted {manifest.profile.modelling.method} on {manifest.profile.rows:,} rows"
    show_table(title, ("column", "kind", *HEADINGS), lines[:MOST_LINES], to_stderr=True, footnotes=[*notes, FOOTNOTE])

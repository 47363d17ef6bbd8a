"""The tables that tell how far a model's fills can be trusted."""

import math
from typing import Any

from tabfill.checkpoint.manifest import Manifest
from tabfill.cli.display import show_table
from tabfill.columns.base import UsedColumn
from tabfill.columns.dates import DAY
from tabfill.context.description import describe_model_context
from tabfill.errors import listed
from tabfill.pipeline.report import Report
from tabfill.wording import figure, verdict

MOST_LINES = 25
FOOTNOTE = "Errors come from held-out cells. Plain is the error of filling with the mean or the mode."
EXACT, UNMEASURED = ("0", "–", "exact"), ("–", "–", verdict(None))
HEADINGS = (">typical error", ">plain", "trust")


def describe_errors(column: UsedColumn, errors: tuple[float, float] | None) -> tuple[str, str, str]:
    if errors is None:
        return "–", "–", verdict(None)
    if column.scale_name == "logarithmic":
        shown = [
            f"±{math.expm1(error):.0%}" if error < math.log(2) else f"×{figure(math.exp(error))}" for error in errors
        ]
    elif column.scale_name:
        shown = [f"±{figure(error)}" for error in errors]
    else:
        shown = [f"±{figure(error / DAY)} days" if column.kind == "date" else f"{error:.0%} wrong" for error in errors]
    return shown[0], shown[1], verdict(errors[0] / errors[1] if errors[1] else 0 if not errors[0] else 1)


def context_lines(context: dict[str, Any]) -> list[str]:
    if context["mode"] == "none":
        return []
    rows = (
        "Earlier rows" if context["mode"] == "past" else "Earlier and later rows" if context["time"] else "Other rows"
    )
    groups = f" of the same {listed(context['by'])}" if context["by"] else ""
    order = f", in the order of {listed(context['time'])}," if context["time"] else ""
    return [f"{rows}{groups}{order} inform each fill (--context none fills each row alone)."]


def column_trust(manifest: Manifest) -> dict[str, tuple[str, str, str]]:
    return {
        column.name: describe_errors(column, errors)
        for column, errors in zip(manifest.profile.schema.used, manifest.training.errors, strict=True)
    }


def show_fills(report: Report, manifest: Manifest | None, sources: list[str | None]) -> None:
    trust = dict(zip(sources, column_trust(manifest).values(), strict=True)) if manifest else {}
    filled = sorted((tally for tally in report.columns if tally.filled), key=lambda tally: -tally.filled)
    done, holes = sum(tally.filled for tally in filled), sum(tally.missing for tally in report.columns)
    title = f"Filled {done:,} of {holes:,} holes in {report.rows:,} rows"
    lines = [
        (
            tally.name,
            f"{tally.filled:,}",
            *(EXACT if tally.exact == tally.filled else trust.get(tally.name, UNMEASURED)),
        )
        for tally in filled[:MOST_LINES]
    ]
    exact = sum(tally.exact for tally in filled)
    notes = context_lines(report.context)
    if len(filled) > MOST_LINES:
        notes.append(f"{len(filled) - MOST_LINES} more columns were filled; --summary lists all.")
    if exact:
        notes.append(f"{exact:,} fills follow exactly from other cells.")
    if trust and filled:
        notes.append(FOOTNOTE)
    show_table(title, ("column", ">filled", *HEADINGS) if lines else (), lines, to_stderr=True, footnotes=notes)


def show_model(manifest: Manifest) -> None:
    trust = column_trust(manifest)
    lines = [(column.name, column.kind, *trust[column.name]) for column in manifest.profile.schema.used]
    notes = [f"{len(lines) - MOST_LINES} more columns; tabfill inspect lists all."] if len(lines) > MOST_LINES else []
    notes += context_lines(describe_model_context(manifest.context))
    title = f"Fitted {manifest.profile.modelling.method} on {manifest.profile.rows:,} rows"
    show_table(title, ("column", "kind", *HEADINGS), lines[:MOST_LINES], to_stderr=True, footnotes=[*notes, FOOTNOTE])

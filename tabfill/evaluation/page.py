"""An evaluation as one self-contained HTML page."""

from tabfill.evaluation import plots
from tabfill.evaluation.protocol import Evaluation
from tabfill.evaluation.wording import text_tables
from tabfill.pages.plots import house_style
from tabfill.pages.rendering import render
from tabfill.pages.text import TextTable

MEANINGS = {
    "rate": "the share of the known cells that were hidden.",
    "error": "how far the fills are from the truth, compared with filling in the mean or the commonest value. "
    "0 is perfect, 0.5 is half as far off, and 1 is no better.",
    "rmse": "the usual size of a number's miss, as a share of its column's range.",
    "wrong": "the share of hidden categories that were filled wrongly.",
    "seconds": "the time to fit and to fill.",
    "cover": "how often the true number lay inside its fill's interval. It should be near the share in the heading.",
    "width": "how wide those intervals are, as a share of the column's range. Narrower is more useful.",
    "confidence": "how far the stated chance of a category is from how often it was right. 0 is best.",
    "shape": "how differently random draws and the true values are spread, from 0 for alike to 1.",
    "spread": "the most that draws changed a column's standard deviation.",
    "correlation": "the most that draws changed a correlation between two columns.",
    "AUROC": "how well a regression on the filled table predicts the label: 0.5 is chance, and 1 is perfect.",
    "accuracy": "the share of labels that a random forest on the filled table gets right.",
    "complete": "the figure to its left, for the table before any cell was hidden.",
    "L1": "how far the regression's weights moved from those on the complete table, in sum.",
    "L2": "the same, as a straight distance.",
    "cells": "how many were hidden and scored.",
    "RMSE": "the usual size of a miss in the column's own units, with large misses counting more.",
    "MAE": "the average size of a miss, in the column's own units.",
    "relative": "half of the fills are within this share of the true amount.",
    "trust": "how close the fills come to the truth, on the column's own scale: high, fair, low or none.",
}


def _explained(table: TextTable) -> tuple[TextTable, dict[str, str]]:
    """With the meaning of each heading."""
    words = (heading.lstrip(">").split()[-1] for heading in table.headings)
    return table, {word: MEANINGS[word] for word in words if word in MEANINGS}


def render_page(evaluation: Evaluation, title: str, interval: float) -> str:
    results, exhibit = evaluation.results, evaluation.exhibit
    assert exhibit is not None
    first_setting = results[: len({result["method"] for result in results})]
    scored = [column for column in exhibit.compared if column.is_scored]
    per_column, *tables = text_tables(results, interval)
    with house_style():
        ordering, timed = exhibit.ordering, scored[: plots.MOST_IN_TIME]
        in_time = [(column.name, plots.against_time(column, ordering)) for column in timed] if ordering else []
        return render(
            "evaluation/page.html",
            name=title,
            method=results[0]["method"],
            tables=[_explained(table._replace(footnotes=[])) for table in tables],
            per_column=_explained(per_column),
            notes=evaluation.notes,
            hole_map=plots.hole_map(exhibit),
            column_errors=plots.column_errors(first_setting),
            pairs=[(column.name, plots.column_pair(column)) for column in scored[: plots.MOST_NAMED]],
            in_time=[(name, picture) for name, picture in in_time if picture],
            undrawn=max(0, len(scored) - plots.MOST_NAMED),
            sweeps=[(key, plots.sweep(results, key)) for key in evaluation.swept],
            curves=[(method, plots.training(curves)) for method, curves in evaluation.curves.items() if any(curves)],
        )

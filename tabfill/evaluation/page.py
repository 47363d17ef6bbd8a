"""An evaluation as one self-contained HTML page."""

import jinja2

from tabfill.evaluation import plots
from tabfill.evaluation.protocol import Evaluation
from tabfill.evaluation.wording import text_tables


def render_page(evaluation: Evaluation, title: str, interval: float) -> str:
    results, exhibit = evaluation.results, evaluation.exhibit
    assert exhibit is not None
    first_setting = results[: len({result["method"] for result in results})]
    scored = [column for column in exhibit.compared if len(column.true) and len(column.seen)]
    per_column, *tables = text_tables(results, interval)
    environment = jinja2.Environment(loader=jinja2.PackageLoader("tabfill.evaluation", "."), autoescape=True)
    with plots.house_style():
        ordering = exhibit.ordering
        in_time = [plots.against_time(column, ordering) for column in scored[: plots.MOST_IN_TIME]] if ordering else []
        return environment.get_template("page.html").render(
            title=title,
            method=results[0]["method"],
            tables=tables,
            per_column=per_column,
            notes=evaluation.notes,
            hole_map=plots.hole_map(exhibit),
            column_errors=plots.column_errors(first_setting),
            pairs=[(column.name, plots.column_pair(column)) for column in scored[: plots.MOST_NAMED]],
            in_time=[picture for picture in in_time if picture],
            undrawn=max(0, len(scored) - plots.MOST_NAMED),
            sweeps=[(key, plots.sweep(results, key)) for key in evaluation.swept],
            curves=[(method, plots.training(curves)) for method, curves in evaluation.curves.items() if curves],
        )

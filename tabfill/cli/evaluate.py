"""tabfill evaluate"""

import os
from contextlib import ExitStack
from dataclasses import astuple, dataclass
from functools import partial
from typing import Annotated

import typer

from tabfill.cli import display, flags, process
from tabfill.errors import CheckFailed, UsageError, unknown_name
from tabfill.evaluation import ALL_METHODS, BASELINES
from tabfill.options import Filling

_protocol, _scoring = partial(flags.grouped, "Protocol"), partial(flags.grouped, "Scoring")


@dataclass
class ProtocolFlags:
    folds: Annotated[
        int | None,
        _protocol(
            "--folds",
            metavar="K",
            min=2,
            max=100,
            text="Fit on all folds of rows but one, and score that one, in turn.",
        ),
    ] = None
    repeats: Annotated[
        int | None, _protocol("--repeats", metavar="N", min=1, max=1000, text="Repeat with other holes and folds.")
    ] = None
    rows: Annotated[list[str] | None, _protocol("--rows", metavar="N,...", text="Sweep the number of rows used.")] = (
        None
    )
    features: Annotated[
        list[str] | None, _protocol("--features", metavar="N,...", text="Sweep the number of columns used.")
    ] = None


@dataclass
class ScoringFlags:
    truth: Annotated[
        str | None, _scoring("--truth", metavar="FULL", text="The table before it had holes; goes with --filled.")
    ] = None
    filled: Annotated[
        str | None, _scoring("--filled", metavar="OTHER", text="Score this output of any tool, whose input was IN.")
    ] = None
    interval: Annotated[
        float | None, _scoring("--interval", metavar="P", text="The intervals to score; 0.9 by default.")
    ] = None
    max_error: Annotated[
        float | None, _scoring("--max-error", metavar="X", min=0, text="Exit 3 if the error is above this.")
    ] = None
    report: Annotated[str | None, _scoring("--report", metavar="FILE.html", text="Write a page with pictures.")] = None


def _methods(given: list[str] | None) -> tuple[str, ...]:
    names = [name.strip().lower() for entry in given or ["blend"] for name in entry.split(",")]
    for name in names:
        if name not in (*ALL_METHODS, "all"):
            raise unknown_name("method", name, (*ALL_METHODS, "all"))
    return ALL_METHODS if "all" in names else tuple(dict.fromkeys(names))


def evaluate(
    context: typer.Context,
    path: flags.Input = None,
    model: flags.ModelPath = None,
    columns: flags.Columns = None,
    *,
    hiding: flags.HidingFlags,
    protocol: ProtocolFlags,
    scoring: ScoringFlags,
    reading: flags.ReadingFlags,
    modelling: flags.ModellingFlags,
    seed: flags.Seed = 0,
    running: flags.RuntimeFlags,
    quiet: flags.Quiet = False,
    as_json: flags.Json = False,
) -> None:
    """Hide known cells, fill them and score the fills, to tell how far they can be trusted.

    --method takes a list, or all; it also knows mean, knn, mice, missforest, svd, em and autoencoder,
    and for a series interpolate, previous and group-mean.

    Example: tabfill evaluate survey.csv --report report.html
    """
    process.require_input(context, path)
    if (scoring.truth is None) != (scoring.filled is None):
        raise UsageError("--truth and --filled go together")
    fitting = [model, modelling.method, modelling.effort, modelling.settings]
    if scoring.truth and any([*fitting, *astuple(hiding), *astuple(protocol)]):
        raise UsageError("--truth and --filled score given fills, so no flag for hiding or fitting applies")
    if model is not None:
        modelling.refuse_beside_model()
        if protocol.folds or protocol.features:
            raise UsageError("--folds and --features fit new models, and do not go with -m")
    methods, modelling.method = _methods(modelling.method), None
    if modelling.settings and set(methods) <= set(BASELINES):
        raise UsageError("--set changes blend, gain or dtae-cgan; the baselines have no settings")
    options, wishes, runtime = reading.options(), modelling.options(), running.start()
    interval = Filling(interval=0.9 if scoring.interval is None else scoring.interval).interval or 0.9
    rows, features = [
        tuple(map(int, flags.number_list(f"--{name}", getattr(protocol, name), 1, 10**9)))
        for name in ("rows", "features")
    ]
    rates, mechanism, chosen = hiding.rates(), hiding.chosen_mechanism(), tuple(columns or ())
    from tabfill.cli import steps
    from tabfill.evaluation import comparison
    from tabfill.evaluation import protocol as loops
    from tabfill.evaluation.wording import text_tables
    from tabfill.tables.output import whole_or_absent

    with ExitStack() as stack:
        advance = stack.enter_context(display.progress_bar(quiet))
        steps.refuse_same_file("--report", scoring.report, [path, model, scoring.truth, scoring.filled, hiding.like])
        page = None if scoring.report is None else stack.enter_context(whole_or_absent(scoring.report))
        advance("Reading", None)
        if scoring.truth and scoring.filled:
            holed, truth, filled = (steps.read_whole(one, options) for one in (path, scoring.truth, scoring.filled))
            evaluation = comparison.compare(
                holed, truth, filled, os.path.basename(scoring.filled), options, wishes, chosen
            )
        else:
            fitted = None if model is None else steps.load_model(model)
            profile = fitted.manifest.profile if fitted else None
            like = None if hiding.like is None else steps.read_sample(hiding.like, options, seed)
            methods = (profile.modelling.method,) if profile else methods
            sweeps = protocol.folds, protocol.repeats or 1, rows, features
            setup = loops.Setup(
                methods, options, wishes, runtime, chosen, mechanism, rates, like, *sweeps, interval, seed, fitted
            )
            evaluation = loops.evaluate(
                steps.read_sample(path, options, seed, profile), setup, partial(advance, "Evaluating")
            )
        if page:
            from tabfill.evaluation.page import render_page

            advance("Drawing", None)
            title = "standard input" if path in (None, "-") else os.path.basename(path or "")
            page.write(render_page(evaluation, title, interval).encode(errors="replace"))
    if as_json:
        display.print_json({"results": evaluation.results})
    for index, table in enumerate(() if as_json else text_tables(evaluation.results, interval)):
        display.show_table(table.title, table.headings, table.rows, footnotes=table.footnotes, after_another=index > 0)
    display.say_all(evaluation.notes, quiet)
    worst = max(evaluation.results, key=lambda result: result["error"] or 0)
    if scoring.max_error is not None and (worst["error"] or 0) > scoring.max_error:
        raise CheckFailed(f"--max-error {scoring.max_error:g}: the error of {worst['method']} is {worst['error']:.4f}")

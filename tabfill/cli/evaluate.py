"""tabfill evaluate"""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import typer

from tabfill.cli import display, flags, process
from tabfill.evaluation import choose_mechanism, choose_methods
lazy from tabfill.cli import steps
lazy from tabfill.evaluation import comparison
lazy from tabfill.evaluation import protocol as loops
lazy from tabfill.evaluation.page import render_page
lazy from tabfill.evaluation.setup import DEFAULT_INTERVAL, Setup
lazy from tabfill.evaluation.wording import text_tables
lazy from tabfill.tables.output import whole_or_absent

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
        float | None,
        _scoring("--max-error", metavar="X", min=0, text="Exit 3 if the error is surely above this."),
    ] = None
    report: Annotated[str | None, _scoring("--report", metavar="FILE.html", text="Write a page with pictures.")] = None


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

    --method takes a list, or all; it also knows mean, knn, mice, missforest, svd, em, autoencoder, pc-gain
    and wsgain-cp, and for a series interpolate, previous and group-mean.

    Example: tabfill evaluate survey.csv --report report.html
    """
    process.require_input(context, path)
    if model is not None:
        modelling.refuse_beside_model()
    methods, modelling.method = choose_methods(modelling.method or ()), None
    options, wishes, runtime = reading.options(), modelling.options(), running.start()
    rows, features = [
        tuple(map(int, flags.number_list(f"--{name}", getattr(protocol, name), 1, 10**9)))
        for name in ("rows", "features")
    ]
    rates, mechanism = hiding.rates(), choose_mechanism(hiding.mechanism, hiding.like is not None)
    interval = DEFAULT_INTERVAL if scoring.interval is None else scoring.interval
    with ExitStack() as stack:
        advance = stack.enter_context(display.progress_bar(quiet))
        steps.refuse_same_file("--report", scoring.report, [path, model, scoring.truth, scoring.filled, hiding.like])
        page = None if scoring.report is None else stack.enter_context(whole_or_absent(scoring.report))
        advance("Reading", None)
        setup = Setup(
            reading=options,
            modelling=wishes,
            runtime=runtime,
            model=None if model is None else steps.load_model(model),
            named_methods=methods,
            columns=tuple(columns or ()),
            mechanism=mechanism,
            rates=rates,
            like=None if hiding.like is None else steps.read_sample(hiding.like, options, seed),
            folds=protocol.folds,
            repeats=protocol.repeats,
            rows=rows,
            features=features,
            interval=interval,
            max_error=scoring.max_error,
            seed=seed,
        )
        setup.check_given_fills(scoring.truth is not None, scoring.filled is not None)
        if scoring.truth and scoring.filled:
            holed, truth, filled = (steps.read_whole(one, options) for one in (path, scoring.truth, scoring.filled))
            evaluation = comparison.compare(holed, truth, filled, os.path.basename(scoring.filled), setup)
        else:
            sample = steps.read_sample(path, options, seed, setup.model.manifest.profile if setup.model else None)
            evaluation = loops.evaluate(sample, setup, partial(advance, "Evaluating"))
        if page:
            advance("Drawing", None)
            title = "standard input" if path in (None, "-") else os.path.basename(path or "")
            page.write(render_page(evaluation, title, interval).encode(errors="replace"))
    if as_json:
        display.print_json(evaluation.as_json())
    for index, table in enumerate(() if as_json else text_tables(evaluation.results, interval)):
        display.show_table(table.title, table.headings, table.rows, footnotes=table.footnotes, after_another=index > 0)
    display.say_all(evaluation.notes, quiet)
    evaluation.check(scoring.max_error)

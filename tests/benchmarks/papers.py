"""The experiments of the GAIN and DTAE-CGAN papers, as the tables of docs/papers.md.

FOLDER holds NAME.parquet for each of the papers' tables, with the label last. Each finished run is added to the
results file, so a benchmark that is stopped goes on where it was. Delete the file when the code changes.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

import polars as pl
import published
from common import TABFILL, print_table
from published import DTAE_TABLES, GAIN_TABLES

BASELINES = "mean,svd,pc-gain,wsgain-cp"  # One process serves them all, since none reads the label.


class Run(NamedTuple):
    """One `tabfill evaluate` command."""

    table: str
    words: tuple[str, ...]
    seed: int

    def __str__(self):
        return " ".join([self.table, *self.words, "--seed", str(self.seed)])


class Cell(NamedTuple):
    """A figure of one method, over the seeds of an experiment."""

    runs: list[Run]
    key: str = "rmse"
    published: str | None = None
    digits: int = 4
    method: int = 0  # Its place among the run's methods.

    def text(self, records):
        figures = [records[str(run)]["results"][self.method][self.key] for run in self.runs if str(run) in records]
        parts = [f"{statistics.mean(figures):.{self.digits}f}" if figures else "not run"]
        if len(figures) > 1 and self.digits:
            parts.append(f"± {statistics.stdev(figures):.{self.digits}f}")
        if 0 < len(figures) < len(self.runs):
            parts.append(f"[{len(figures)} of {len(self.runs)} seeds]")
        if self.published:
            parts.append(f"({self.published})")
        return re.sub(r"\b0\.", ".", " ".join(parts))


def experiment(options, table, method, settings="", *, main=False, labelled=None, **flags):
    """The runs of one experiment. Unless it says otherwise, only DTAE-CGAN is given the label."""
    label = list(pl.read_parquet_schema(options.folder / f"{table}.parquet"))[-1]
    labelled = method == "dtae-cgan" if labelled is None else labelled
    words = ["--method", method, "--label" if labelled else "--ignore", label]
    if table == "wine":
        words += ["--ignore", "quality"]
    for flag, value in ({"set": settings, "rate": 0.2, "folds": options.folds} | flags).items():
        if value:
            words += [f"--{flag}", str(value)]
    return [Run(table, tuple(words), seed) for seed in range(options.seeds if main else options.minor_seeds)]


def beside(names, figures):
    return zip(names, figures.split(), strict=True)


def headline(options):
    papers = [
        ("gain", GAIN_TABLES, published.GAIN_RMSE[""]),
        ("dtae-cgan", DTAE_TABLES, published.DTAE_RMSE_AND_ACCURACY[""][0]),
    ]
    rows = []
    for method, tables, figures in papers:
        for table, figure in beside(tables, figures):
            preset = experiment(options, table, method, "preset=paper", main=True)
            default = experiment(options, table, method, main=True)
            rows.append([method, table, figure, Cell(preset), Cell(default), Cell(default, "cpu_seconds", digits=0)])
    yield ["method", "table", "published", "`preset=paper`", "default", "its CPU seconds"], rows


def mechanisms(options):
    rows = []
    for mechanism, by_method in published.MECHANISM_RMSE.items():
        for method, figures in by_method.items():
            methods = method if method == "dtae-cgan" else BASELINES
            rows.append([mechanism, method])
            for table, figure in beside(DTAE_TABLES, figures):
                runs = experiment(options, table, methods, main=True, mechanism=mechanism)
                rows[-1].append(Cell(runs, "rmse", figure, method=methods.split(",").index(method)))
    yield ["holes", "RMSE of", *DTAE_TABLES], rows


def ablations(options):
    def row(method, tables, settings, figures, key, digits):
        cells = [
            Cell(experiment(options, table, method, settings, effort=options.effort), key, figure, digits)
            for table, figure in beside(tables, figures)
        ]
        return [f"`{settings}`" if settings else "whole", *cells]

    rows = [row("gain", GAIN_TABLES, *entry, "rmse", 4) for entry in published.GAIN_RMSE.items()]
    yield ["GAIN, RMSE", *GAIN_TABLES], rows
    for index, (title, digits) in enumerate((("RMSE", 4), ("accuracy", 3))):
        rows = [
            row("dtae-cgan", DTAE_TABLES, settings, figures[index], title.lower(), digits)
            for settings, figures in published.DTAE_RMSE_AND_ACCURACY.items()
        ]
        yield [f"DTAE-CGAN, {title}", *DTAE_TABLES], rows


def prediction(options):
    by_table = {table: experiment(options, table, "gain", labelled=True) for table in published.GAIN_AUROC}
    after = [Cell(runs, "auroc", published.GAIN_AUROC[table]) for table, runs in by_table.items()]
    complete = [Cell(runs, "auroc_complete") for runs in by_table.values()]
    yield ["AUROC", *by_table], [["after GAIN", *after], ["complete data", *complete]]
    keys, rows = ("rmse", "auroc", "congeniality_l1", "congeniality_l2"), []
    for method, figures in published.CREDIT_RMSE_AUROC_L1_L2.items():
        runs = experiment(options, "credit", method, labelled=True)
        rows.append([method, *(Cell(runs, key, figure) for key, figure in beside(keys, figures))])
    yield ["credit", "RMSE", "AUROC", "L1", "L2"], rows


def sweeps(options):
    plans = [
        ("rate", [0.1, 0.3, 0.5, 0.7, 0.9], {"gain": "credit", "dtae-cgan": "wine"}),
        ("rows", [1000, 5000, 15000], {"gain": "credit", "dtae-cgan": "letter"}),
        ("features", [5, 10, 20], {"gain": "credit", "dtae-cgan": "breast"}),
    ]
    for flag, values, tables in plans:
        rows = []
        for own, table in tables.items():
            for method in (own, "mean"):
                runs = [experiment(options, table, method, effort=options.effort, **{flag: value}) for value in values]
                rows.append([f"{method} on {table}", *map(Cell, runs)])
        yield [f"RMSE by {flag}", *values], rows


def perform(run, options):
    """Run the command on one core, and give its record, or None if it failed."""
    command = [*TABFILL, "evaluate", options.folder / f"{run.table}.parquet", *run.words, "--seed", str(run.seed)]
    command += ["--threads", "1", "--device", options.device, "--json", "-q"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"OMP_NUM_THREADS": "1"}) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        return None
    cost = {"cpu_seconds": usage.ru_utime + usage.ru_stime}
    results = [result | cost for result in json.loads(output)["results"]]
    for result in results:
        del result["columns"]
    return {"run": str(run), "device": options.device, "results": results}


def perform_all(runs, options):
    """Add each run to the results file as it ends, and count those that fail."""
    pool, failures = ThreadPoolExecutor(options.jobs), 0
    try:
        started = {pool.submit(perform, run, options): run for run in runs}
        for count, finished in enumerate(as_completed(started), 1):
            if record := finished.result():
                with options.results.open("a") as file:
                    print(json.dumps(record), file=file)
            else:
                failures += 1
            print(f"{count} of {len(runs)} {'done' if record else 'FAILED'}: {started[finished]}", file=sys.stderr)
    finally:
        pool.shutdown(cancel_futures=True)
    return failures


def read_records(path):
    lines = path.read_text().splitlines() if path.exists() else []
    return {record["run"]: record for record in map(json.loads, lines)}


def main():
    parts = {part.__name__: part for part in (headline, mechanisms, ablations, prediction, sweeps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--results", type=Path, default=Path("benchmark-results.jsonl"))
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts), help="in the order to run them")
    parser.add_argument("--tables", nargs="+", choices={*GAIN_TABLES, *DTAE_TABLES}, help="run only these")
    parser.add_argument("--seeds", type=int, default=3, help="of the headline and the mechanisms")
    parser.add_argument("--minor-seeds", type=int, default=1, help="of the other parts")
    parser.add_argument("--effort", default="fast", help="of the ablations and the sweeps")
    parser.add_argument("--folds", type=int)
    parser.add_argument("--jobs", type=int, default=2, help="how many processes run at once")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--print-only", action="store_true", help="print what the results file has, and run nothing")
    options = parser.parse_args()

    tables = [table for name in options.parts for table in parts[name](options)]
    cells = [entry for _, rows in tables for row in rows for entry in row if isinstance(entry, Cell)]
    # Every cell gets its first seed before any gets its second.
    planned = sorted(dict.fromkeys(run for cell in cells for run in cell.runs), key=lambda run: run.seed)
    records = read_records(options.results)
    due = [run for run in planned if str(run) not in records and (not options.tables or run.table in options.tables)]
    failures = 0 if options.print_only else perform_all(due, options)

    records = read_records(options.results)
    for headings, rows in tables:
        print_table(headings, [[one.text(records) if isinstance(one, Cell) else one for one in row] for row in rows])
    print(f"{sum(str(run) in records for run in planned)} of {len(planned)} runs are done", file=sys.stderr)
    sys.exit(f"{failures} failed" if failures else 0)


if __name__ == "__main__":
    main()

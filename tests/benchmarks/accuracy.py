"""The error and the time of tabfill and its peers, each as a whole process from CSV to CSV.

FOLDER holds tables as Parquet. Results are added to a TSV file, and runs that it has already are skipped.
The peers need R with missForest and mice, and pandas with miceforest, datafiller, hyperimpute or utrees.
"""

import argparse
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path
from statistics import geometric_mean

import polars as pl
from common import HERE, LABELLED, TABFILL, add_holes, evaluate, measure, print_table

OWN = {"tabfill": "standard", "tabfill-fast": "fast", "tabfill-best": "best"}
PEERS = ["missforest", "mice", "iterative", "knn", "miceforest", "datafiller", "hyperimpute", "utrees"]
KEYS = ["table", "holes", "seed", "imputer"]


def write_holed(path, holes, seed, target):
    mechanism, rate = holes.split(":")
    if mechanism in ("mcar", "blocks"):
        add_holes(path, float(rate), seed, mechanism == "blocks")[1].write_csv(target)
    else:
        label = ["--label", list(pl.read_parquet_schema(path))[-1]] * (path.stem in LABELLED)
        measure(*TABFILL, "mask", path, "-o", target, "--mechanism", mechanism, "--rate", rate, "--seed", seed, *label)


def command(imputer, holed, filled, python):
    if imputer in OWN:
        return [*TABFILL, "impute", holed, "-o", filled, "-q", "--effort", OWN[imputer]]
    return [
        *(["Rscript", HERE / "peer.R"] if imputer in ("missforest", "mice") else [python, HERE / "peer.py"]),
        imputer,
        holed,
        filled,
    ]


def run(options):
    if not options.results.exists():
        options.results.write_text("\t".join([*KEYS, "error", "seconds"]) + "\n")
    done = {tuple(line.split("\t")[:4]) for line in options.results.read_text().splitlines()}
    tables = options.tables or sorted(path.stem for path in options.folder.glob("*.parquet"))
    for table, holes, imputer in product(tables, options.holes, options.imputers):
        key, path = (table, holes, str(options.seed), imputer), options.folder / f"{table}.parquet"
        if key in done:
            continue
        with tempfile.TemporaryDirectory() as folder:
            holed, filled = Path(folder, "holed.csv"), Path(folder, "filled.csv")
            write_holed(path, holes, options.seed, holed)
            try:
                seconds = measure(
                    *command(imputer, holed, filled, options.peer_python), timeout=options.timeout
                ).seconds
                error = evaluate(holed, "--truth", path, "--filled", filled)[0]["error"]
            except subprocess.CalledProcessError:
                print(*key, "failed, or ran out of time", file=sys.stderr)
                continue
        with options.results.open("a") as results:
            print(*key, f"{error:.4f}", f"{seconds:.1f}", sep="\t", file=results)


def beside_best_peer(results):
    peers = results.filter(pl.col("imputer").is_in(PEERS)).sort("error").group_by(KEYS[:3]).first()
    best = peers.select(*KEYS[:3], peer="imputer", peer_error="error", peer_seconds="seconds")
    return results.join(best, KEYS[:3]).with_columns(ratio=pl.col("error") / pl.col("peer_error"))


def summarise(results):
    own = beside_best_peer(results).filter(pl.col("imputer").is_in(list(OWN))).sort("imputer", "holes", "table")
    for (imputer, holes), part in own.group_by("imputer", "holes", maintain_order=True):
        rows = part.select(
            "table", "error", "seconds", "peer", "peer_error", "peer_seconds", pl.col("ratio").round(3)
        ).rows()
        mean = ["geometric mean", *[""] * 5, round(geometric_mean(part["ratio"]), 3)]
        print_table(
            [f"{imputer}, {holes}", "error", "seconds", "best peer", "its error", "its seconds", "ratio"], [*rows, mean]
        )


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure((8, 4.5), layout="constrained")
    axes = figure.subplots()
    runs = beside_best_peer(results).filter(holes="mcar:0.2").sort("imputer")
    for (imputer,), part in runs.group_by("imputer", maintain_order=True):
        style = {"marker": "o", "s": 40} if imputer in OWN else {"marker": "x", "s": 25}
        axes.scatter(part["seconds"], part["ratio"], label=imputer, **style)
    axes.axhline(1, color="grey", linewidth=0.8)
    axes.set(
        xscale="log", xlabel="seconds, whole process", ylabel="error ÷ the best peer's on that table", ylim=(0.65, 1.7)
    )
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--imputers", nargs="*", choices=[*OWN, *PEERS], default=["tabfill", *PEERS])
    parser.add_argument("--holes", nargs="+", default=["mcar:0.2"], help="MECHANISM:RATE; mask's mechanisms, or blocks")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=int, default=900)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has the peers")
    parser.add_argument("--results", type=Path, default=Path("benchmark-results.tsv"))
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    run(options)
    results = pl.read_csv(options.results, separator="\t")
    summarise(results)
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()

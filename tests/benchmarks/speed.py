"""The time and memory of whole processes, beside plain references.

FOLDER holds letter, california, seeds, penguins and breast as Parquet. The peers need pandas and miceforest.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import HERE, TABFILL, add_holes, measure, print_table

COPY = "import polars as pl; pl.read_{0}({1!r}).write_{0}({2!r})"


class Bench:
    def __init__(self, tables, folder, peer_python):
        self.tables, self.folder, self.peer_python = tables, folder, peer_python

    def best(self, *words, times=1):
        return min(measure(*words, cache=self.folder) for _ in range(times))

    def python(self, code, times=2):
        return self.best(sys.executable, "-c", code, times=times)

    def table(self, name, rows, suffix, rate=0.2):
        path = self.folder / f"{name}-{rows}-{rate}.{suffix}"
        if not path.exists():
            holed = add_holes(self.tables / f"{name}.parquet", rate, 0)[1]
            holed = holed if rate else holed.drop_nulls()
            getattr(holed.sample(rows, with_replacement=True, seed=0), f"write_{suffix}")(path)
        return path

    def model(self, name):
        path = self.folder / f"{name}.tabfill"
        if not path.exists():
            self.best(*TABFILL, "fit", self.tables / f"{name}.parquet", "-o", path)
            self.impute(self.table(name, 100, "csv"), path)
        return path

    def impute(self, path, model, *flags, times=1):
        return self.best(*TABFILL, "impute", path, "-m", model, "-o", self.folder / "out", "-q", *flags, times=times)

    def copy(self, path, prefix=""):
        return self.python(prefix + COPY.format(path.suffix[1:], str(path), str(self.folder / "out")))


def start(bench):
    imports = bench.python("import jax, polars", 5)
    yield "`--help`", bench.best(*TABFILL, "--help", times=5), "`import jax, polars`", imports
    one = bench.folder / "one.csv"
    pl.read_csv(bench.table("letter", 100, "csv")).filter(pl.any_horizontal(pl.all().is_null()))[:1].write_csv(one)
    yield "`impute -m`, one row", bench.impute(one, bench.model("letter"), times=5), "the same", imports


def small(bench):
    for name in ("seeds", "penguins", "breast"):
        path, out = bench.folder / f"{name}.csv", bench.folder / "out"
        add_holes(bench.tables / f"{name}.parquet", 0.2, 0)[1].write_csv(path)
        own = min(measure(*TABFILL, "impute", path, "-o", out, "-q") for _ in range(2))
        peer = bench.best(bench.peer_python, HERE / "peer.py", "iterative", path, out, times=2)
        yield f"`impute` on {name}, no cache", own, "`IterativeImputer`", peer


def saved(bench):
    for name, suffix, rate in (
        ("letter", "csv", 0.2),
        ("letter", "parquet", 0.2),
        ("california", "csv", 0.2),
        ("california", "parquet", 0.2),
        ("letter", "csv", 0),
    ):
        path = bench.table(name, 10**6, suffix, rate)
        what = f"`impute -m`, 1 million rows of {name}, {suffix}, {rate:.0%} holes"
        yield (
            what,
            bench.impute(path, bench.model(name)),
            "import JAX, copy with Polars",
            bench.copy(path, "import jax; "),
        )
    path = bench.table("california", 10**6, "parquet")
    model = str(bench.model("california"))
    code = f"import tabfill, polars; tabfill.load({model!r}).fill(polars.read_parquet({str(path)!r}))"
    yield (
        "`load` and `fill` in Python, that california",
        bench.python(code, 1),
        "the same",
        bench.copy(path, "import jax; "),
    )


def peers(bench):
    million = bench.table("california", 10**6, "csv")
    own = bench.impute(million, bench.model("california"))
    for peer, title in (("iterative", "a fitted `IterativeImputer`"), ("miceforest", "a fitted miceforest")):
        words = [bench.peer_python, HERE / "fitted_peer.py", peer, bench.folder / "peer.pickle"]
        measure(*words, bench.table("california", 20_000, "csv"))
        yield "`impute -m`, 1 million rows of california", own, title, measure(*words, million, bench.folder / "out")


def features(bench):
    path, model = bench.table("california", 10**6, "csv"), bench.model("california")
    plain = bench.impute(path, model)
    for flags in (
        ["--interval", 0.9],
        ["--changes", bench.folder / "changes.csv"],
        ["--changes", bench.folder / "changes.parquet"],
        ["--report", bench.folder / "fills.html"],
        ["--draws", 1],
    ):
        yield f"`{flags[0]} {Path(str(flags[1])).name}`", bench.impute(path, model, *flags), "without it", plain
    code = f"import tabfill, polars; tabfill.load({str(model)!r}).{{}}(polars.read_csv({str(path)!r}))"
    yield "`changes` in Python", bench.python(code.format("changes"), 1), "`fill`", bench.python(code.format("fill"), 1)


def masks(bench):
    for name in ("letter", "california"):
        path = bench.table(name, 10**6, "csv", 0)
        yield (
            f"`mask`, 1 million rows of {name}",
            bench.best(*TABFILL, "mask", path, "-o", bench.folder / "out", times=2),
            "copy with Polars",
            bench.copy(path),
        )


def evaluation(bench):
    filling = measure(*TABFILL, "impute", bench.table("letter", 20_000, "csv"), "-o", bench.folder / "out")
    yield (
        "`evaluate` on letter, no cache",
        measure(*TABFILL, "evaluate", bench.tables / "letter.parquet"),
        "`impute`",
        filling,
    )


def large(bench):
    million, many = (bench.table("california", rows, "csv") for rows in (10**6, 10**7))
    model = bench.model("california")
    yield (
        "`impute -m`, 10 million rows of california",
        bench.impute(many, model),
        "1 million",
        bench.impute(million, model),
    )
    few, all_rows = (
        measure(*TABFILL, "fit", path, "-o", bench.folder / "out")
        for path in (bench.table("california", 10**5, "csv"), many)
    )
    yield "`fit`, those 10 million, no cache", all_rows, "100,000", few


def wide(bench):
    rng = np.random.default_rng(0)
    for rows, columns in ((2000, 1000), (100, 2000)):
        values = (
            rng.normal(size=(rows, 10)) @ rng.normal(size=(10, columns)) + rng.normal(size=(rows, columns))
        ).round(3)
        path = bench.folder / "wide.csv"
        pl.DataFrame(np.where(rng.random(values.shape) < 0.2, np.nan, values), nan_to_null=True).write_csv(path)
        cost = measure(*TABFILL, "impute", path, "-o", bench.folder / "out")
        yield (
            f"`impute`, {rows:,} rows × {columns:,} columns, no cache",
            cost,
            "import JAX, copy with Polars",
            bench.copy(path, "import jax; "),
        )
    pl.DataFrame(rng.normal(size=(30, 10_000)).round(3)).write_csv(path)
    yield (
        "`inspect`, 30 rows × 10,000 columns",
        bench.best(*TABFILL, "inspect", path),
        "copy with Polars",
        bench.copy(path),
    )


def main():
    parts = {part.__name__: part for part in (start, small, saved, peers, features, masks, evaluation, large, wide)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has the peers")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.folder, Path(folder), options.peer_python)
        for name in options.parts:
            rows = [
                [
                    what,
                    f"{own.seconds:.2f}",
                    f"{own.mebibytes:.0f}",
                    other,
                    f"{base.seconds:.2f}",
                    f"{base.mebibytes:.0f}",
                    f"{own.seconds / base.seconds:.2f}",
                ]
                for what, own, other, base in parts[name](bench)
            ]
            print_table(["job", "seconds", "MiB", "reference", "seconds", "MiB", "ratio"], rows)


if __name__ == "__main__":
    main()

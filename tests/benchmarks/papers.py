"""The experiments of the GAIN and DTAE-CGAN papers, beside the published figures.

FOLDER holds NAME.parquet for each table below, with the label last. Each run's result is kept in the
results folder, so a benchmark that is stopped goes on where it was.
"""

import argparse
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
from common import evaluate, print_table

GAIN_TABLES = ["breast", "spam", "letter", "credit", "news"]
DTAE_TABLES = ["seeds", "breast", "wine", "magic", "letter", "skin"]
GAIN_RMSE = {
    "": ".0546 .0513 .1198 .1858 .1441",
    "adversarial=off": ".0701 .0676 .1344 .2436 .1612",
    "alpha=0": ".0767 .0672 .1586 .2533 .2522",
    "hint=none": ".0639 .0582 .1249 .2173 .1521",
    "hint=none,alpha=0": ".0782 .0700 .1671 .2789 .2527",
}
DTAE_RMSE_AND_ACCURACY = {
    "": (".1127 .0595 .0876 .1132 .1236 .1372", ".976 .995 .980 .780 .572 .964"),
    "attention=off": (".1353 .0750 .0959 .1347 .1372 .1552", ".881 .994 .966 .772 .539 .958"),
    "detracking=off": (".1189 .0768 .0965 .1427 .1420 .1587", ".952 .994 .952 .744 .548 .961"),
    "detracking=off,attention=off": (".1265 .0775 .1016 .1386 .1367 .1806", ".966 .991 .950 .753 .550 .952"),
    "detracking=off,attention=off,labels=off": (".1404 .0796 .1027 .1496 .1397 .1915", ".929 .982 .955 .752 .506 .949"),
}
GAIN_AUROC = {"breast": ".9930", "spam": ".9529", "credit": ".7527", "news": ".9711"}
CREDIT_RMSE_AUROC_L1_L2 = {
    "gain": ".1858 .7527 .3163 .5078",
    "mice": ".2585 .7427 .8315 .9467",
    "missforest": ".1976 .7498 .6730 .7081",
    "svd": ".2602 .7059 1.532 1.666",
    "autoencoder": ".2388 .7485 .3500 .5608",
    "em": ".2604 .7390 .8418 .9369",
}
MECHANISMS_MEAN_SVD_DTAE = {
    "middle-third": (
        ".2491 .1013 .0829 .1429 .1610 .1658",
        ".1686 .0675 .0768 .1334 .1665 .0902",
        ".1236 .0707 .0524 .0764 .1320 .0475",
    ),
    "outer-thirds": (
        ".2477 .1558 .1179 .1518 .1516 .2005",
        ".1446 .0613 .1220 .1531 .1180 .2070",
        ".1335 .0829 .1005 .1328 .1099 .1461",
    ),
    "below-median": (
        ".2785 .1432 .1163 .1609 .1952 .3142",
        ".0955 .0384 .0682 .0895 .1201 .1537",
        ".0766 .0924 .0924 .1238 .1338 .1243",
    ),
}


class Lab:
    def __init__(self, options):
        self.options, self.pool, self.started = options, ThreadPoolExecutor(options.jobs), {}
        options.results.mkdir(exist_ok=True)

    def run(self, table, method, settings="", repeats=None, labelled=True, **flags):
        """Start a run on one core, and return a function that waits for its result."""
        path = self.options.folder / f"{table}.parquet"
        words = ["--method", method, "--label" if labelled else "--ignore", list(pl.read_parquet_schema(path))[-1]]
        words += ["--ignore", "quality"] * (table == "wine") + ["--set", settings] * bool(settings)
        flags = {"effort": None if repeats else self.options.effort} | flags
        flags = {"rate": 0.2, "repeats": repeats or self.options.repeats, "folds": self.options.folds} | flags
        words += [word for flag, value in flags.items() if value for word in (f"--{flag}", str(value))]
        kept = self.options.results / (re.sub(r"[^\w.]+", "-", " ".join([table, *words])) + ".json")

        def result():
            if not kept.exists():
                kept.write_text(json.dumps(evaluate(path, *words, "--threads", 1)[0]))
            return json.loads(kept.read_text())

        if kept not in self.started:
            self.started[kept] = self.pool.submit(result)
        return self.started[kept].result


def cell(run, key="rmse", published=None, digits=4):
    def text():
        result = run()
        spread = f" ± {result[f'{key}_std']:.{digits}f}" if result.get(f"{key}_std") else ""
        return re.sub(r"\b0\.", ".", f"{result[key]:.{digits}f}{spread}") + (f" ({published})" if published else "")

    return text


def headline(lab):
    rows = []
    for method, tables, published in (
        ("gain", GAIN_TABLES, GAIN_RMSE[""]),
        ("dtae-cgan", DTAE_TABLES, DTAE_RMSE_AND_ACCURACY[""][0]),
    ):
        for table, figure in zip(tables, published.split(), strict=True):
            counts = {"preset=paper": lab.options.preset_seeds, "": lab.options.seeds}
            runs = [
                lab.run(table, method, settings, count, labelled=method != "gain") for settings, count in counts.items()
            ]
            rows.append([method, table, figure, *map(cell, runs)])
    yield ["method", "table", "published", "`preset=paper`", "default"], rows


def ablations(lab):
    def name(settings):
        return f"`{settings}`" if settings else "whole"

    yield (
        ["GAIN, RMSE", *GAIN_TABLES],
        [
            [
                name(settings),
                *(
                    cell(lab.run(table, "gain", settings, labelled=False), "rmse", figure)
                    for table, figure in zip(GAIN_TABLES, figures.split(), strict=True)
                ),
            ]
            for settings, figures in GAIN_RMSE.items()
        ],
    )
    for index, (key, digits) in enumerate((("rmse", 4), ("accuracy", 3))):
        yield (
            [f"DTAE-CGAN, {key}", *DTAE_TABLES],
            [
                [
                    name(settings),
                    *(
                        cell(lab.run(table, "dtae-cgan", settings), key, figure, digits)
                        for table, figure in zip(DTAE_TABLES, figures[index].split(), strict=True)
                    ),
                ]
                for settings, figures in DTAE_RMSE_AND_ACCURACY.items()
            ],
        )


def prediction(lab):
    runs = {table: lab.run(table, "gain", effort=None) for table in GAIN_AUROC}
    yield (
        ["AUROC", *runs],
        [
            ["after GAIN", *(cell(run, "auroc", GAIN_AUROC[table]) for table, run in runs.items())],
            ["complete data", *(cell(run, "auroc_complete") for run in runs.values())],
        ],
    )
    keys = ("rmse", "auroc", "congeniality_l1", "congeniality_l2")
    yield (
        ["credit", "RMSE", "AUROC", "L1", "L2"],
        [
            [
                method,
                *(
                    cell(lab.run("credit", method, effort=None), key, figure)
                    for key, figure in zip(keys, figures.split(), strict=True)
                ),
            ]
            for method, figures in CREDIT_RMSE_AUROC_L1_L2.items()
        ],
    )


def sweeps(lab):
    plans = [
        ("rate", [0.1, 0.3, 0.5, 0.7, 0.9], {"gain": "credit", "dtae-cgan": "wine"}),
        ("rows", [1000, 5000, 15000], {"gain": "credit", "dtae-cgan": "letter"}),
        ("features", [5, 10, 20], {"gain": "credit", "dtae-cgan": "breast"}),
    ]
    for flag, values, tables in plans:
        yield (
            [f"RMSE by {flag}", *values],
            [
                [
                    f"{method} on {table}",
                    *(
                        cell(lab.run(table, method, labelled=method == "dtae-cgan", **{flag: value}))
                        for value in values
                    ),
                ]
                for own, table in tables.items()
                for method in (own, "mean")
            ],
        )


def mechanisms(lab):
    yield (
        ["holes", "RMSE of", *DTAE_TABLES],
        [
            [
                mechanism,
                method,
                *(
                    cell(lab.run(table, method, labelled=method == "dtae-cgan", mechanism=mechanism), "rmse", figure)
                    for table, figure in zip(DTAE_TABLES, figures.split(), strict=True)
                ),
            ]
            for mechanism, published in MECHANISMS_MEAN_SVD_DTAE.items()
            for method, figures in zip(("mean", "svd", "dtae-cgan"), published, strict=True)
        ],
    )


def main():
    parts = {part.__name__: part for part in (headline, ablations, prediction, sweeps, mechanisms)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", type=int, default=5, help="repeats of the headline's defaults")
    parser.add_argument("--preset-seeds", type=int, default=2, help="repeats of the headline's paper presets")
    parser.add_argument("--repeats", type=int, default=1, help="repeats of every other run")
    parser.add_argument("--effort", help="of the ablations, the sweeps and the mechanisms")
    parser.add_argument("--folds", type=int)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--results", type=Path, default=Path("benchmark-results"))
    options = parser.parse_args()
    lab = Lab(options)
    for headings, rows in [table for name in options.parts for table in parts[name](lab)]:
        print_table(headings, [[entry() if callable(entry) else entry for entry in row] for row in rows])


if __name__ == "__main__":
    main()

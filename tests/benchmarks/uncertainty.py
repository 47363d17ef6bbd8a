"""Whether intervals, confidences and draws can be trusted. FOLDER holds tables as Parquet; mice needs R."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import HERE, TABFILL, add_holes, measure, print_table
from scipy import stats

import tabfill

ROWS, DRAWS = 1000, 10


def intervals(options):
    rows = []
    for path in sorted(options.folder.glob("*.parquet")):
        truth, holed = add_holes(path, 0.2, 0)
        filled = tabfill.fit(holed).fill(holed, interval=0.9)
        numbers = [name for name in truth.columns if f"{name}_low" in filled]
        covered = pl.concat(
            [truth[name].is_between(filled[f"{name}_low"], filled[f"{name}_high"]).drop_nulls() for name in numbers]
        )
        near = [
            (truth[name] == filled[name]).filter(filled[f"{name}_confidence"].is_between(0.75, 0.85)).drop_nulls()
            for name in truth.columns
            if f"{name}_confidence" in filled
        ]
        right = pl.concat([pl.Series(dtype=bool), *near])
        rows.append([path.stem, f"{covered.mean():.1%}", f"{right.mean():.1%} of {len(right):,}" if len(right) else ""])
    print_table(["table", "90% intervals cover", "right at a confidence of 0.75 to 0.85"], rows)


def design(frame, curved):
    a, b = frame["a"].to_numpy(), frame["b"].to_numpy()
    return np.column_stack([np.ones(len(a)), a, b, *((a * b, b * b) if curved else ())])


def coefficients(curved):
    return np.array([1, 1, 1, 0.5, 0.5] if curved else [1, 1, 1])


def simulate(seed, curved, holed):
    """a is always observed. Each holed column lacks 30%, more often where a is high."""
    rng = np.random.default_rng([seed, curved])
    a, b = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], ROWS).T
    frame = pl.DataFrame({"a": a, "b": b})
    frame = frame.with_columns(y=design(frame, curved) @ coefficients(curved) + rng.normal(size=ROWS))
    return frame.with_columns(
        pl.when(pl.Series(rng.random(ROWS) > 1 / (1 + np.exp(1.02 - a)))).then(name) for name in holed
    )


def covers(copies, curved):
    """Whether the pooled 95% interval holds the true mean of y, and each true slope."""
    estimates, variances = [], []
    for copy in copies.partition_by(".imp"):
        inputs, y = design(copy, curved), copy["y"].to_numpy()
        slopes, (squares,), *_ = np.linalg.lstsq(inputs, y)
        estimates.append([y.mean(), *slopes[1:]])
        variances.append(
            [y.var(ddof=1) / ROWS, *(squares / (ROWS - len(slopes)) * np.linalg.inv(inputs.T @ inputs).diagonal()[1:])]
        )
    within, between = np.mean(variances, axis=0), (1 + 1 / DRAWS) * np.var(estimates, axis=0, ddof=1) + 1e-30
    reach = stats.t.ppf(0.975, (DRAWS - 1) * (1 + within / between) ** 2) * np.sqrt(within + between)
    bias = np.mean(estimates, axis=0) - [1.65 if curved else 1, *coefficients(curved)[1:]]
    return np.abs(bias) <= reach, bias


def pooling(options):
    rows = []
    for curved, holed in ((False, "by"), (True, "y"), (True, "by")):
        tables = [simulate(seed, curved, holed) for seed in range(options.repeats)]
        for imputer in options.imputers:
            if imputer == "mice":
                with tempfile.TemporaryDirectory() as folder:
                    pl.concat(table.with_columns(repeat=index) for index, table in enumerate(tables)).write_csv(
                        f"{folder}/in.csv"
                    )
                    measure("Rscript", HERE / "peer.R", "mice", f"{folder}/in.csv", f"{folder}/out.csv", DRAWS)
                    drawn = pl.read_csv(f"{folder}/out.csv").iter_slices(ROWS * DRAWS)
            else:
                # One compilation serves every repeat, so here it pays to optimise it.
                drawn = (
                    tabfill.fit(table, method=imputer, seed=seed, settings={"optimise": True}).draw(
                        table, DRAWS, seed=seed
                    )
                    for seed, table in enumerate(tables)
                )
            coverage, bias = np.mean([covers(copies, curved) for copies in drawn], axis=0)
            cells = [f"{share:.0%} ({shift:+.3f})" for share, shift in zip(coverage, bias, strict=True)]
            rows.append(["curved" if curved else "linear", ", ".join(holed), imputer, *cells, "", ""][:8])
    print_table(["data", "holes in", "imputer", "mean of y", "a", "b", "a·b", "b²"], rows)


def shapes(options):
    """A large table gets one draw, and a small one five for each of four sets of holes."""
    cases = [("magic", method, 1, [0]) for method in ("blend", "gain", "dtae-cgan")] + [("california", "blend", 1, [0])]
    cases += [("concrete", method, 5, [0, 5, 6, 7]) for method in ("blend", "gain", "dtae-cgan")]
    rows = []
    for table, method, draws, seeds in cases:
        gaps = []
        for seed in seeds:
            truth, holed = add_holes(options.folder / f"{table}.parquet", 0.3, seed)
            numbers = truth.select(pl.selectors.numeric()).columns
            whole = truth.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
            copies = tabfill.fit(holed, method=method).draw(holed, draws).partition_by(".imp")
            true, *found = (frame.filter(whole)[numbers].to_numpy() for frame in (truth, *copies))
            spreads = np.mean([copy.std(axis=0) for copy in found], axis=0) / true.std(axis=0) - 1
            correlations = np.mean([np.corrcoef(copy.T) for copy in found], axis=0) - np.corrcoef(true.T)
            gaps.append([np.abs(spreads).max(), np.abs(correlations).max()])
        rows.append([table, method, *(", ".join(f"{gap:.3f}" for gap in part) for part in np.transpose(gaps))])
    print_table(["table", "method", "worst change to a standard deviation", "worst change to a correlation"], rows)


def timing(options):
    with tempfile.TemporaryDirectory() as folder:
        add_holes(options.folder / "adult.parquet", 0.2, 0)[1].write_csv(f"{folder}/in.csv")
        own = measure(*TABFILL, "impute", f"{folder}/in.csv", "-o", f"{folder}/out.csv", "--draws", DRAWS, "-q").seconds
        limit = round(5 * own) + 1
        try:
            words = ["Rscript", HERE / "peer.R", "mice", f"{folder}/in.csv", f"{folder}/out.csv", DRAWS]
            other = f"{measure(*words, timeout=limit).seconds:.0f}"
        except subprocess.CalledProcessError as problem:
            other = f"stopped unfinished at {limit}" if problem.returncode == 124 else "failed"
    print_table(["ten draws on adult", "tabfill", "mice"], [["seconds", f"{own:.0f}", other]])


def main():
    parts = {part.__name__: part for part in (intervals, pooling, shapes, timing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--imputers", nargs="+", default=["blend", "mice"], help="for pooling")
    parser.add_argument("--repeats", type=int, default=200, help="for pooling")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()

"""Trust means close to the truth, and `--min-trust`."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.tables import LINEAR, fills, homes, punch, read


def summary(cli, *words):
    filled = read(cli("impute", *words, "--summary", "s.json").data)
    return filled, {column["name"]: column for column in json.loads(Path("s.json").read_text())["columns"]}


def test_the_stated_errors_are_the_real_ones(cli, model, tonight):
    truth, (filled, columns) = homes(300, seed=1), summary(cli, "tonight.csv", "-m", model)
    for name in ("area", "price"):
        real = (fills(tonight, filled, name) - fills(tonight, truth, name)).abs().mean()
        assert float(columns[name]["typical_error"].strip("±").replace(",", "")) == pytest.approx(real, rel=0.35)
    assert columns["price"]["trust"] == "high" and columns["garden"]["typical_error"].endswith("% wrong")
    assert "(median)" in cli("inspect", model).out


def test_far_fills_are_not_good_because_the_mean_is_worse_and_can_be_left_open(cli):
    rng = np.random.default_rng(0)
    size, paid, due = rng.normal(size=800), rng.integers(100, 900, 800), rng.integers(100, 900, 800)
    start = np.datetime64("2024-01-01", "ms") + rng.integers(500_000, size=800).astype("m8[m]")
    truth = pl.DataFrame(
        {
            "size": size.round(2),
            "double": (2 * size + rng.normal(0, 0.2, 800)).round(2),
            "wealth": np.exp(10 + 3 * size + rng.normal(0, 0.6, 800)).round(2),
            "year": rng.integers(1990, 2020, 800),
            "paid": paid,
            "due": due,
            "total": paid + due,
            "start": start,
            "end": start + rng.integers(10, 170, 800).astype("m8[m]"),
        }
    )
    holed = punch(truth, 0.15, skip=["size", "start"])
    holed.write_csv("in.csv")
    cli("fit", "in.csv", "-o", "model", "--context", "none", "--set", "steps=150,members=1,extensions=0")
    filled, columns = summary(cli, "in.csv", "-m", "model", "--fill-all", "--min-trust", "high")
    assert [columns[name]["trust"] for name in ("double", "wealth", "year")] == ["high", "low", "none"]
    assert columns["wealth"]["typical_error"].endswith("%")
    assert 30 < float(columns["end"]["typical_error"].strip("±").removesuffix(" minutes")) < 50
    assert columns["wealth"]["left"] == {"untrusted": holed["wealth"].null_count()}
    assert filled["wealth"].equals(holed["wealth"]) and filled["double"].null_count() == 0
    # A sum still gives its terms, though the model cannot.
    assert columns["due"]["filled"] == columns["due"]["exact"] > 0 < columns["due"]["left"]["untrusted"]
    assert (filled["due"] == truth["due"]).all()
    assert "'year'" in cli("impute", "in.csv", "-m", "model", "--min-trust", "low", "--strict", status=3).err
    assert "--min-trust" in cli("impute", "in.csv", "--min-trust", "good", status=2).err


def test_close_fills_are_not_poor_because_a_line_does_as_well(cli):
    rng, steps = np.random.default_rng(0), np.arange(600)
    walk = pl.DataFrame({"step": steps, "level": (500 + rng.normal(size=600).cumsum()).round(2)})
    punch(walk, 0.1, skip=["step"]).write_csv("in.csv")
    cli("fit", "in.csv", "-o", "model", "--effort", "fast", *LINEAR)
    line = next(line for line in cli("inspect", "model").out.splitlines() if line.startswith("level"))
    assert "(straight line)" in line and " high " in line


def test_a_number_whose_held_out_cells_were_all_alike_is_not_measured(cli):
    table = homes(400).with_columns(dose=pl.Series([5.5, 7.0, 9.0] + [4.0] * 397))
    punch(table).write_csv("in.csv")
    assert summary(cli, "in.csv", *LINEAR)[1]["dose"]["trust"] == "not measured"

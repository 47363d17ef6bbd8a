"""Draws, intervals and confidence."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tabfill
from tests.tables import QUICK, fills, homes, punch, read


@pytest.fixture
def large():
    truth = homes(4000, seed=5)
    holed = punch(truth, 0.3, skip=["id"])
    holed.write_csv("in.csv")
    return truth, holed


def test_the_long_format(cli, model):
    Path("in.csv").write_text(
        "My homes\n\nid,town,area,rooms,price,garden\n1,Ashby,NA,2,150000,?\n2,Ashby,NA,2,150000,?"
    )
    long = read(cli("impute", "in.csv", "-m", model, "--draws", 3, "--include-original", "--flags").data)
    assert long.columns[:3] == [".imp", ".id", "id"]
    assert long.select(".imp", ".id").rows() == [(number, row) for number in range(4) for row in (1, 2)]
    assert long["area"][:2].null_count() == long["garden"][:2].null_count() == 2
    assert long["area"][2:].n_unique() >= 5 and long["area_imputed"].to_list() == [False] * 2 + [True] * 6


def test_files_formats_and_python_give_the_same_draws(cli, model, tonight):
    long = read(cli("impute", "tonight.csv", "-m", model, "--draws", 2, "--seed", 7).data)
    cli("impute", "tonight.csv", "-m", model, "--draws", 2, "--seed", 7, "-o", "draw{}.parquet")
    assert pl.read_parquet("draw2.parquet").equals(long[300:].drop(".imp", ".id"))
    assert tabfill.load(model).draw(tonight, 2, seed=7).equals(long)
    assert not tabfill.load(model).draw(tonight, 2, seed=8).equals(long)


def test_draws_do_not_depend_on_the_batches(model, large, monkeypatch):
    whole = tabfill.load(model).draw(large[1])
    monkeypatch.setattr("tabfill.tables.batches.CELLS_PER_BATCH", 1)
    assert tabfill.load(model).draw(large[1]).equals(whole)


def test_draws_are_joint_and_keep_the_spread(cli, model):
    Path("in.csv").write_text("id,town,area,rooms,price,garden\n" + "1,,,,,\n" * 2000)
    drawn, history = read(cli("impute", "in.csv", "-m", model, "--draws", 1).data), homes(1200)
    assert drawn["area"].std() == pytest.approx(history["area"].std(), rel=0.2)
    assert np.corrcoef(drawn["area"], drawn["price"])[0, 1] > 0.9


def test_draws_keep_a_spike():
    rng = np.random.default_rng(0)
    holed = punch(
        pl.DataFrame({"x": rng.normal(size=1400), "claim": rng.exponential(50, 1400) * (rng.random(1400) < 0.4)}), 0.3
    )
    drawn = fills(holed, tabfill.fit(holed).draw(holed), "claim")
    assert (drawn == 0).mean() == pytest.approx(0.6, abs=0.1) and drawn.max() > 100


def test_draws_keep_a_square_and_a_product_of_a_column_with_holes(cli):
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 1400))
    truth = pl.DataFrame({"a": a, "b": b, "y": a + b + (a * b + b * b + noise) / 2})
    punch(truth, 0.3, skip=["a"]).write_csv("in.csv")
    cli("fit", "in.csv", "-o", "curved.tabfill")
    a, b, y = read(cli("impute", "in.csv", "-m", "curved.tabfill", "--draws", 5).data)[truth.columns].to_numpy().T
    slopes = np.linalg.lstsq(np.column_stack([a, b, a * b, b * b, np.ones(len(a))]), y)[0]
    assert slopes[:4] == pytest.approx([1, 1, 0.5, 0.5], abs=0.04)


def test_a_spike_of_many_digits_is_inside_its_intervals():
    rng = np.random.default_rng(0)
    truth = pl.DataFrame(
        {"x": rng.normal(size=1400), "share": np.where(rng.random(1400) < 0.85, 1 / 30, rng.random(1400) + 1 / 30)}
    )
    filled = tabfill.fit(holed := punch(truth)).fill(holed, interval=0.9)
    covered = truth["share"].is_between(filled["share_low"], filled["share_high"])
    assert covered.filter(truth["share"] == 1 / 30).mean() > 0.99


def test_intervals_cover_and_confidence_is_honest(cli, model, large):
    (truth, holed), filled = large, read(cli("impute", "in.csv", "-m", model, "--interval", 0.9).data)
    for name in ("area", "price"):
        assert filled[f"{name}_low"].is_null().equals(holed[name].is_not_null())
        assert filled.select(pl.col(name).is_between(f"{name}_low", f"{name}_high").all()).item()
        assert 0.84 < truth[name].is_between(filled[f"{name}_low"], filled[f"{name}_high"]).mean() < 0.96
    right = fills(holed, filled, "town") == fills(holed, truth, "town")
    assert filled["town_confidence"].mean() == pytest.approx(right.mean(), abs=0.05)


def test_min_confidence_leaves_doubtful_categories_open(cli, model, large):
    sure = read(cli("impute", "in.csv", "-m", model, "--interval", 0.9).data)["town_confidence"]
    result = cli(
        "impute", "in.csv", "-m", model, "--min-confidence", 0.8005, "--columns", "town,area", "--summary", "s.json"
    )
    filled, left = read(result.data), int((sure < 0.8005).sum())
    assert filled["town"].null_count() == left > 0 and filled["area"].null_count() == 0
    assert f"{left} holes left in 'town'" in result.err
    assert json.loads(Path("s.json").read_text())["columns"][1]["left"] == {"unsure": left}


def test_required_parquet_columns_and_types_survive_the_long_format(cli, tonight):
    holed = tonight.with_columns(pl.col("area").fill_null(float("nan")), pl.col("rooms").cast(pl.Int8))
    holed.write_parquet("in.parquet")
    long = pl.read_parquet(cli("impute", "in.parquet", "--draws", 1, "--include-original", *QUICK).data)
    assert long["rooms"].dtype == pl.Int8 and long["area"].null_count() == tonight["area"].null_count()

"""What the default method's own parts are for."""

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

import tabfill
from tabfill.model import shifted_log
from tests.tables import error, fills, homes, punch, read


def crates(rows, seed):
    """Weight is a noisy product of three skewed sides, which no exact relation covers."""
    rng = np.random.default_rng(seed)
    sides = np.exp(rng.normal(0, 0.35, (3, rows)) + rng.normal(0, 0.2, rows))
    weight = sides.prod(axis=0) * np.exp(rng.normal(0, 0.02, rows))
    return pl.DataFrame(dict(zip(("length", "width", "height", "weight"), (*sides, weight), strict=True)))


@given(st.floats(-1000, 1000, width=32), st.sampled_from(list(shifted_log.CURVATURES)))
def test_any_number_can_be_transformed_and_brought_back(score, curvature):
    scores = np.array([score], np.float32)
    assert np.allclose(
        shifted_log.inverse(shifted_log.forward(scores, curvature), curvature), scores, rtol=1e-4, atol=1e-5
    )


def test_the_shifted_log_learns_a_product_from_few_rows():
    truth = crates(2000, seed=1)
    holed = punch(truth, skip=["length", "width", "weight"])
    bent, straight = (
        error(truth, holed, tabfill.fit(crates(280, 0), settings={"bend": bend}).fill(holed), "height")
        for bend in (True, False)
    )
    assert bent < 0.7 * straight


def test_clipping_holds_a_guess_against_a_mistyped_cell():
    truth = crates(2000, seed=1).filter(pl.col("weight") < 2)
    mistyped = truth.with_columns(length=pl.col("length") / 100, height=pl.lit(None, pl.Float64))
    mistyped = mistyped.with_columns(width=pl.col("width") / 100)
    held, free = (
        tabfill.fit(crates(1400, 0), settings={"leash": leash, "extensions": 0}).fill(mistyped)["height"]
        for leash in (1.5, 0)
    )
    assert (held - truth["height"]).abs().mean() < (free - truth["height"]).abs().mean()


def test_replicas_learn_one_network_whatever_the_threads():
    truth = homes(400, seed=1)
    holed = punch(truth, skip=["id"])
    alone, together = (
        tabfill.fit(homes(600), settings={"members": 1, "replicas": 2, "extensions": 0}, threads=threads).fill(holed)
        for threads in (1, 2)
    )
    assert alone.equals(together) and error(truth, holed, alone, "price") < 0.4


def test_small_values_of_a_skewed_column_get_narrow_intervals():
    def plots(rows, seed):
        rng = np.random.default_rng(seed)
        size = np.exp(rng.normal(3, 1.2, rows))
        return pl.DataFrame({"size": size, "price": 1000 * size**1.3 * np.exp(rng.normal(0, 0.15, rows))})

    truth = plots(1000, seed=1)
    filled = tabfill.fit(plots(600, 0)).fill(truth.with_columns(price=pl.lit(None, pl.Float64)), interval=0.9)
    assert truth["price"].is_between(filled["price_low"], filled["price_high"]).mean() > 0.8
    assert ((filled["price_high"] - filled["price_low"]) / truth["price"]).median() < 3


def test_a_handful_of_rows_claims_no_certainty():
    tiny = pl.DataFrame({"a": [1, 2, None, 4, 5], "b": [10, None, 1000, 10_000, 100_000]})
    filled = tabfill.fit(tiny).fill(tiny, interval=0.9)
    assert filled["b_low"][1] < filled["b_high"][1] and filled["a_low"][2] < filled["a_high"][2]


def test_weights_decide_which_rows_the_fills_follow(cli):
    rng = np.random.default_rng(0)
    x, is_heavy = rng.normal(size=900), rng.random(900) < 0.3
    y = np.where(is_heavy, x, -x) + rng.normal(0, 0.2, 900)
    table = pl.DataFrame({"x": x, "y": y, "weight": np.where(is_heavy, 20, 1) * rng.uniform(0.9, 1.1, 900)})
    (holed := punch(table, skip=["x", "weight"])).write_csv("in.csv")
    holed.with_columns(weight=None).write_csv("later.csv")

    def slope(*flags):
        cli("fit", "in.csv", "-o", "m.tabfill", "--effort", "fast", *flags)
        filled = read(cli("impute", "later.csv", "-m", "m.tabfill").data)
        return np.polyfit(x[holed["y"].is_null()], fills(holed, filled, "y"), 1)[0]

    assert slope("--ignore", "weight") < -0.1 and slope("--weights", "weight") > 0.4


def test_without_steps_the_linear_guess_fills_and_no_training_is_compiled(cli, monkeypatch):
    monkeypatch.delattr("tabfill.model.runtime.programs.Programs.trainer")
    (holed := punch(truth := homes(400), skip=["id"])).write_csv("in.csv")
    assert error(truth, holed, read(cli("impute", "in.csv", "--set", "steps=0").data), "price") < 0.6

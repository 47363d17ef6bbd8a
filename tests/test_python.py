"""The Python interface."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import tabfill
from tests.tables import LINEAR_SETTINGS, QUICK, homes, read, readings


def test_it_gives_the_commands_fills(cli, tonight):
    imputer = tabfill.fit(tonight, settings={"steps": 30, "members": 1, "extensions": 0}, ignore="rooms", device="cpu")
    filled = imputer.fill(tonight, flags=True)
    assert filled.equals(read(cli("impute", "tonight.csv", "--ignore", "rooms", "--flags", *QUICK).data))
    assert imputer.report.as_json()["left"] == tonight["rooms"].null_count()
    imputer.save("m.tabfill")
    assert tabfill.load("m.tabfill").fill(tonight, flags=True).equals(filled)


def test_a_model_does_not_depend_on_numpys_threads_and_leaves_them_as_they_were():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1000, 5)) @ rng.normal(size=(5, 60)) + rng.normal(size=(1000, 60))
    holed, filled = pl.DataFrame(np.where(rng.random(values.shape) < 0.2, np.nan, values)), []
    for threads in (1, 2):
        with threadpool_limits(threads, "blas"):
            filled.append(tabfill.fit(holed, settings=LINEAR_SETTINGS).fill(holed))
            assert max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas") == threads
    assert filled[0].equals(filled[1])


SHARING = """
import sys, threading, polars, tabfill, threadpoolctl
from concurrent.futures import ThreadPoolExecutor
imputer, table, all_filled = tabfill.load(sys.argv[1]), polars.read_csv("tonight.csv"), threading.Barrier(4)
def fill(rows):
    imputer.fill(polars.concat([table[:10]] * (rows // 10)))
    all_filled.wait()
    return imputer.report.as_json()["rows"]
pools = threadpoolctl.ThreadpoolController()
before, sizes = pools.info(), [10, 100, 1000, 20_000]
assert list(ThreadPoolExecutor(4).map(fill, sizes)) == sizes
assert pools.info() == before
"""


def test_threads_that_share_an_imputer_see_their_own_reports_and_give_numpy_its_threads_back(
    model, tonight, monkeypatch
):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    assert subprocess.call([sys.executable, "-c", SHARING, model]) == 0


def test_a_pickled_imputer_fills_arrow_and_pandas_alike(model, tonight):
    imputer, expected = pickle.loads(pickle.dumps(tabfill.load(model))), tabfill.load(model).fill(tonight)
    batch = tonight.to_arrow().combine_chunks().to_batches()[0]
    filled = imputer.fill(batch)
    assert (
        isinstance(filled, pa.RecordBatch) and filled.schema == batch.schema and pl.from_arrow(filled).equals(expected)
    )
    frame = tonight.to_pandas().astype({"town": "category", "rooms": "Int8"}).set_index("id")
    pd.testing.assert_frame_equal(imputer.fill(frame), expected.to_pandas().set_index("id").astype(frame.dtypes))
    assert frame["area"].isna().any() and imputer.fill(frame, flags=True)["area_imputed"].equals(frame["area"].isna())


def test_a_pandas_column_of_nan_takes_its_fitted_type(model, tonight):
    assert set(tabfill.load(model).fill(tonight.to_pandas().assign(garden=float("nan")))["garden"]) == {"yes", "no"}


def test_mixed_pandas_columns_keep_their_cells(model, tonight):
    frame = tonight.to_pandas().astype({"area": object}).assign(extra=[1, "a", [2]] * 100)
    frame.loc[0, "area"] = "?"
    for filled in (tabfill.load(model).fill(frame), tabfill.load(model).draw(frame)):
        assert filled["area"][0] == "?" and all(isinstance(cell, float) and cell > 0 for cell in filled["area"][1:])
        assert filled["extra"].equals(frame["extra"])


def test_the_model_lives_on_the_chosen_device(model, tonight):
    import jax

    imputer = tabfill.load(model, device="cpu")
    imputer.fill(tonight)
    assert {
        device
        for array in jax.tree.leaves(list(imputer._predictor.load()._placed.values()))
        for device in array.devices()
    } == {jax.devices("cpu")[0]}


def test_errors_name_the_argument(model, tonight):
    imputer = tabfill.load(model)
    for expected, call in {
        "did you mean 'price'": lambda: tabfill.fit(tonight, label="prise"),
        "did you mean 'effort'": lambda: tabfill.fit(tonight, efort="fast"),
        "'frame': Expected `DataFrame`, got `list`": lambda: tabfill.fit([1, 2]),
        "'bounds': Expected `array`, got `int`": lambda: tabfill.fit(tonight, bounds={"area": 0}),
        "'interval'": lambda: imputer.fill(tonight, interval="0.9"),
        "'fill_all'": lambda: imputer.changes(tonight, fill_all="no"),
        "--min-trust takes": lambda: imputer.draw(tonight, min_trust="some"),
        "'history'": lambda: imputer.fill(tonight, history="past.csv"),
        "'draws': Expected `int` >= 1": lambda: imputer.draw(tonight, 0),
        "'path'": lambda: imputer.save(3),
        "'threads'": lambda: tabfill.load(model, threads=1.5),
        "'rate'": lambda: tabfill.mask(tonight, 20),
        "'model'": lambda: tabfill.evaluate(tonight, model=1),
        "has its own options": lambda: tabfill.evaluate(tonight, model=imputer, ignore="area"),
        "go together": lambda: tabfill.evaluate(tonight, truth=tonight),
    }.items():
        with pytest.raises(tabfill.TabfillError, match=expected):
            call()


def test_numpys_and_pandas_values_are_arguments_too():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)))
    holed = tabfill.mask(frame, np.float32(0.5), ignore=frame.columns[:1], types={np.int64(1): "text"}, seed=np.int8(1))
    assert holed.isna().sum().tolist() == [0, 0, 25]


def test_changes_are_the_commands(cli, model, tonight):
    tonight.write_parquet("in.parquet")
    cli("impute", "in.parquet", "-m", model, "-o", "out.parquet", "--changes", "changes.parquet")
    assert tabfill.load(model).changes(tonight).equals(pl.read_parquet("changes.parquet"))


@pytest.mark.parametrize("kind", [pl.DataFrame.clone, pl.DataFrame.to_arrow, pl.DataFrame.to_pandas])
def test_mask_and_evaluate_do_what_the_commands_do(cli, kind):
    full = homes(120).with_columns(pl.col("garden") == "yes")
    full.write_parquet("full.parquet")
    cli("mask", "full.parquet", "--rate", 0.3, "--mechanism", "mar", "--seed", 2, "-o", "holed.parquet")
    holed = tabfill.mask(kind(full), rate=0.3, mechanism="mar", seed=2)
    assert type(holed) is type(kind(full)) and pl.DataFrame(holed).equals(pl.read_parquet("holed.parquet"))
    assert pl.DataFrame(holed).schema == full.schema

    flags = "--method", "mean,em", "--rate", "0.1,0.2", "--weights", "price", "--json"
    expected = json.loads(cli("evaluate", "holed.parquet", *flags).out)
    found = tabfill.evaluate(holed, method=["mean", "em"], rate=[0.1, 0.2], weights="price")
    for result in found["results"] + expected["results"]:
        del result["seconds"]
    assert found == expected
    assert tabfill.evaluate(holed, truth=kind(full), filled=kind(full))["results"][0]["error"] == 0
    with pytest.raises(tabfill.CheckFailed):
        tabfill.evaluate(holed, method="mean", max_error=0.5)


def test_a_pandas_index_orders_a_series_and_is_never_hidden():
    frame = readings(200, stations=1).to_pandas().set_index("time")[["flow", "meter"]].sample(frac=1, random_state=0)
    holed = tabfill.mask(frame, 0.25, mechanism="runs")
    assert holed.index.equals(frame.index) and holed.isna().sum().sum() == 100
    assert tabfill.evaluate(frame, method="interpolate")["results"][0]["error"] < 0.3


@pytest.mark.parametrize("name", ["rooms", "area"])
def test_a_partition_whose_integers_are_all_null_keeps_its_types(model, tonight, name):
    batch = tonight.with_columns(pl.lit(None, pl.Int64).alias(name)).to_arrow()
    filled = tabfill.load(model).fill(batch)
    assert filled.schema == batch.schema and filled[name].null_count == 0

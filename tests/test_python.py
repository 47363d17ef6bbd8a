"""The Python interface."""

import pickle

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tabfill
from tests.tables import QUICK, read


def test_it_gives_the_commands_fills(cli, tonight):
    imputer = tabfill.fit(tonight, settings={"steps": 30, "members": 1, "extensions": 0}, ignore="rooms", device="cpu")
    filled = imputer.fill(tonight, flags=True)
    assert filled.equals(read(cli("impute", "tonight.csv", "--ignore", "rooms", "--flags", *QUICK).data))
    assert imputer.report.as_json()["left"] == tonight["rooms"].null_count()
    imputer.save("m.tabfill")
    assert tabfill.load("m.tabfill").fill(tonight, flags=True).equals(filled)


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


def test_errors(tonight):
    with pytest.raises(tabfill.TabfillError, match="did you mean 'price'"):
        tabfill.fit(tonight, label="prise")
    with pytest.raises(TypeError, match="not list"):
        tabfill.fit([1, 2])


@pytest.mark.parametrize("name", ["rooms", "area"])
def test_a_partition_whose_integers_are_all_null_keeps_its_types(model, tonight, name):
    batch = tonight.with_columns(pl.lit(None, pl.Int64).alias(name)).to_arrow()
    filled = tabfill.load(model).fill(batch)
    assert filled.schema == batch.schema and filled[name].null_count == 0

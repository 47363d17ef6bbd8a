"""The scikit-learn transformer. tests/benchmarks/estimator_checks.py runs all of scikit-learn's own checks."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks

import tabfill
from tabfill.sklearn import Imputer
from tests.tables import LINEAR_SETTINGS, error, homes, punch

FULL = homes(300, seed=1)
HOLED = punch(FULL)


def awkward(frame):
    """With columns that the model leaves open, or cannot read."""
    holes, rows = frame["id"].isna(), np.arange(len(frame))
    return frame.astype({"town": "category", "rooms": "Int8"}).assign(
        note=pd.Series([f"n{row * 7919}" for row in rows]).mask(holes),
        empty=np.nan,
        no_words=None,
        no_dates=pd.NaT,
        sold=pd.to_datetime(frame["price"] * 600, unit="s", utc=True).dt.tz_convert("Asia/Tokyo"),
        wait=pd.Series(pd.to_timedelta(rows, "h")).mask(holes),
        band=pd.cut(frame["area"], 3),
    )


@pytest.fixture(scope="module")
def fitted():
    return Imputer(settings=LINEAR_SETTINGS).fit(awkward(HOLED.to_pandas()))


def test_a_frame_keeps_its_cells_and_types_and_loses_every_hole(fitted):
    frame = awkward(HOLED.to_pandas()).set_axis(np.arange(300)[::-1])
    filled = pickle.loads(pickle.dumps(fitted)).set_output(transform="pandas").transform(frame)
    assert not filled.isna().any(axis=None)
    pd.testing.assert_frame_equal(filled.mask(frame.isna()).drop(columns="no_words"), frame.drop(columns="no_words"))
    assert error(FULL, HOLED, pl.from_pandas(filled[["price"]]), "price") < 0.6
    assert set(filled["note"][frame["note"].isna()]) == {"missing"} and set(filled["empty"]) == {0}
    assert list(fitted.get_feature_names_out()) == list(frame.columns)
    assert (fitted.transform(frame) == filled.to_numpy()).all()


def test_a_row_is_filled_as_it_is_alone(fitted):
    frame = awkward(HOLED.to_pandas())
    assert (fitted.transform(frame)[[7, 2]] == fitted.transform(frame.iloc[[7, 2]])).all()
    assert not pd.isna(fitted.transform(pd.DataFrame(np.nan, [0], frame.columns))).any()


def test_other_rows_are_used_only_if_asked():
    blocks = pl.DataFrame({"region": [name if not row else None for name in "abcdef" for row in range(5)]})
    assert set(Imputer().fit_transform(blocks)[1::5, 0]) == {"missing"}
    assert "".join(Imputer(fill_down="region", settings=LINEAR_SETTINGS).fit_transform(blocks)[1::5, 0]) == "abcdef"


@pytest.mark.parametrize(
    ("holed", "filled"),
    [
        (np.array([[np.nan]]), [[0]]),
        (np.array([[np.nan, np.nan]], np.float32), [[0, 0]]),
        ([["a", 1], ["a", 1], [np.nan, None]], [["a", 1]] * 3),
    ],
)
def test_tiny_tables(holed, filled):
    found = Imputer(settings=LINEAR_SETTINGS).fit_transform(holed)
    assert found.tolist() == filled and found.dtype == getattr(holed, "dtype", object)


def test_its_parameters_are_scikit_learns():
    assert clone(Imputer(ignore=["a"], random_state=3)).set_params(effort="fast").get_params()["ignore"] == ["a"]
    for check in ("parameters_default_constructible", "no_attributes_set_in_init", "transformers_unfitted"):
        getattr(estimator_checks, f"check_{check}")("Imputer", Imputer())
    with pytest.raises(tabfill.TabfillError, match="'effort'"):
        Imputer(effort=3).fit([[1.0]])

"""The recipes of docs/python.md, on local clusters of two workers."""

import sys

import pandas as pd
import polars as pl
import pytest

import tabfill
from tests.tables import punch, readings

KEYS = ["station", "time"]


@pytest.fixture(scope="module")
def series():
    """A model of some stations, and the shuffled rows of others."""
    imputer = tabfill.fit(punch(readings(), skip=KEYS), effort="fast", threads=1)
    return imputer, punch(readings(seed=1), skip=KEYS).sample(fraction=1, shuffle=True, seed=0)


def spark_session(monkeypatch):
    from pyspark.sql import SparkSession

    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    builder = SparkSession.builder.master("local-cluster[2, 1, 1024]").config("spark.ui.enabled", False)
    return builder.config("spark.sql.session.timeZone", "UTC").getOrCreate()


def test_spark(model, tonight, monkeypatch):
    imputer = tabfill.load(model, threads=1)
    with spark_session(monkeypatch) as spark:
        frame = spark.createDataFrame(tonight.to_arrow(compat_level=pl.CompatLevel.oldest())).repartition(4)
        filled = frame.mapInArrow(lambda batches: map(imputer.fill, batches), frame.schema)
        assert pl.from_arrow(filled.toArrow()).sort("id").equals(imputer.fill(tonight))


def test_dask(model, tonight):
    import dask.dataframe as dd
    from distributed import Client

    imputer = tabfill.load(model, threads=1)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        frame = dd.from_pandas(tonight.to_pandas(), npartitions=4)
        filled = frame.map_partitions(imputer.fill, meta=frame._meta)
        pd.testing.assert_frame_equal(filled.compute(), imputer.fill(frame.compute()))
        assert pl.from_pandas(filled.compute()).equals(imputer.fill(tonight))


def by_station(imputer, table):
    return pl.concat(map(imputer.fill, table.partition_by("station"))).sort(KEYS)


def test_spark_by_group(series, monkeypatch):
    imputer, table = series
    with spark_session(monkeypatch) as spark:
        frame = spark.createDataFrame(table.to_arrow(compat_level=pl.CompatLevel.oldest())).repartition(4)
        filled = frame.groupBy("station").applyInArrow(lambda table: imputer.fill(table), frame.schema)
        assert pl.from_arrow(filled.toArrow()).sort(KEYS).drop("time").equals(by_station(imputer, table).drop("time"))


def test_dask_by_group(series):
    import dask.dataframe as dd
    from distributed import Client

    imputer, table = series
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        frame = dd.from_pandas(table.to_pandas(), npartitions=4)
        filled = frame.shuffle("station").map_partitions(
            lambda part: part.groupby("station", group_keys=False, dropna=False)[part.columns].apply(imputer.fill),
            meta=frame._meta,
        )
        assert pl.from_pandas(filled.compute()).sort(KEYS).equals(by_station(imputer, table))

"""The recipes of docs/python.md, on local clusters of two workers."""

import sys

import pandas as pd
import polars as pl

import tabfill


def test_spark(model, tonight, monkeypatch):
    from pyspark.sql import SparkSession

    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    imputer = tabfill.load(model, threads=1)
    with (
        SparkSession.builder.master("local-cluster[2, 1, 1024]")
        .config("spark.ui.enabled", False)
        .getOrCreate() as spark
    ):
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

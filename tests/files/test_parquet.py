"""Parquet keeps its schema and metadata."""

import datetime as dt
import subprocess
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.tables import COMMAND, LINEAR, homes, punch

ROWS = range(120)


def column(make, kind):
    return pa.array([None if row % 7 == hash(kind.id) % 7 else make(row % 30) for row in ROWS], kind)


def test_every_type_survives(cli):
    fillable = {
        str(kind): column(lambda n: n + 2, kind)
        for kind in (pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64())
    }
    fillable |= {str(kind): column(lambda n: n / 10, kind) for kind in (pa.float32(), pa.float64())}
    fillable |= {
        str(kind): column(lambda n: ["NA", "?", "b"][n % 3], kind)
        for kind in (pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string()))
    }
    fillable |= {
        str(kind): column(lambda n: dt.datetime(2024, 1, 1 + n, n % 24), kind)
        for kind in (pa.timestamp("ms", "Europe/Paris"), pa.timestamp("ns", "+05:30"))
    }
    fillable |= {
        "half": column(lambda n: np.float16(n / 4), pa.float16()),
        "decimal": column(lambda n: Decimal(n * 29) / 100, pa.decimal128(6, 2)),
        "bool": column(lambda n: n > 10, pa.bool_()),
        "date": column(lambda n: dt.date(2024, 1, 1 + n), pa.date32()),
        "time": column(lambda n: dt.time(n % 24), pa.time32("ms")),
    }
    passing = {
        "list": column(lambda n: [n], pa.list_(pa.int32())),
        "struct": column(lambda n: {"a": n}, pa.struct([("a", pa.int8())])),
        "map": column(lambda n: [("k", n)], pa.map_(pa.string(), pa.int8())),
        "binary": column(lambda n: bytes([n]), pa.binary()),
        "duration": column(lambda n: n, pa.duration("s")),
        "null": pa.nulls(120),
    }
    table = pa.table(fillable | passing).replace_schema_metadata({"origin": "test"})
    table = table.append_column(
        pa.field("required", pa.float64(), False, {"unit": "m"}), [[np.nan, *map(float, ROWS[1:])]]
    )
    pq.write_table(table, "in.parquet", compression="gzip", row_group_size=50)
    cli("impute", "in.parquet", "-o", "out.parquet", "--fill-all", *LINEAR)
    before, after = pq.read_table("in.parquet"), pq.read_table("out.parquet")
    assert after.schema.equals(before.schema, check_metadata=True)
    assert pq.read_metadata("out.parquet").row_group(0).column(0).compression == "GZIP"
    assert after.select(list(passing)).equals(before.select(list(passing))) and np.isfinite(after["required"]).all()
    for name in fillable:
        assert all(
            new is not None and old in (None, new)
            for old, new in zip(before[name].to_pylist(), after[name].to_pylist(), strict=True)
        ), name
    assert "CSV cannot hold the column 'list'" in cli("impute", "in.parquet", "--format", "csv", *LINEAR, status=1).err
    cli("mask", "in.parquet", "-o", "masked.parquet")
    assert pq.read_table("masked.parquet")["required"].null_count > 0


def test_sparks_far_dates_survive(cli):
    moments = [
        dt.datetime(9999, 12, 31),
        dt.datetime(1, 1, 1),
        dt.datetime(1969, 5, 5, 1, 2, 3),
        dt.datetime(2021, 1, 1),
    ]
    table = pa.table({"x": [1.5, None, 3, 4], "until": moments})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    cli("impute", "in.parquet", "-o", "out.parquet", *LINEAR)
    assert pq.read_table("out.parquet", coerce_int96_timestamp_unit="us")["until"].to_pylist() == moments


def test_pandas_reads_back_its_index_and_categoricals(cli):
    frame = punch(homes(200), skip=["id"]).to_pandas().set_index("id").astype({"rooms": "Int16"})
    frame["town"] = pd.Categorical(frame["town"], ["Côte", "Unused", "Brill", "Ashby"], ordered=True)
    frame.to_parquet("in.parquet")
    cli("impute", "in.parquet", "-o", "out.parquet", *LINEAR)
    filled = pd.read_parquet("out.parquet")
    assert filled.notna().all().all()
    pd.testing.assert_frame_equal(filled.mask(frame.isna()), frame)


def test_converting_keeps_every_value(cli, model):
    lines = ["id,town,area,rooms,price,garden,code,day", "1,Ashby,70.5,2,NA,no,007,NA", "2,,<5,,250000,yes,010,x"]
    Path("in.csv").write_text("\n".join(lines))
    cli("impute", "in.csv", "-m", model, "-o", "out.parquet", "--interval", 0.9, "--flags")
    filled = pl.read_parquet("out.parquet")
    assert filled.select("id", "area", "code", "day").rows() == [(1, "70.5", "007", None), (2, "<5", "010", "x")]
    assert filled.select("rooms", "price", "price_low", "price_imputed", "town_confidence").dtypes == [
        pl.Int64,
        pl.Int64,
        pl.Int64,
        pl.Boolean,
        pl.Float64,
    ]
    cli("impute", "out.parquet", "-m", model, "-o", "back.tsv")
    assert Path("back.tsv").read_text().splitlines()[1].startswith("1\tAshby\t70.5\t2\t")


def test_statistics_of_the_wrong_type_are_an_error_and_no_abort():
    pq.write_table(pa.table({"a": ["x", "y"]}), "in.parquet", store_schema=False)
    content = Path("in.parquet").read_bytes()
    # In the footer's schema, the column's physical type goes from BYTE_ARRAY to DOUBLE, and its annotation goes too.
    text, number = b"\x15\x0c\x25\x02\x18\x01a\x25\x00\x4c\x1c\x00\x00", b"\x15\x0a\x25\x02\x18\x07aaaaaaa"
    assert text in content
    Path("in.parquet").write_bytes(content.replace(text, number))
    done = subprocess.run([*COMMAND, "inspect", "in.parquet"], capture_output=True, text=True)
    assert done.returncode == 1 and "damaged" in done.stderr


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_codecs_encodings_and_page_version_stay(cli, model, tonight, version):
    codecs = dict(zip(tonight.columns, ["ZSTD", "SNAPPY", "GZIP", "NONE", "BROTLI", "LZ4"], strict=True))
    storage = {
        "use_dictionary": ["town"],
        "column_encoding": {"id": "DELTA_BINARY_PACKED", "area": "BYTE_STREAM_SPLIT"},
    }
    pq.write_table(tonight.to_arrow(), "in.parquet", compression=codecs, data_page_version=version, **storage)
    cli("impute", "in.parquet", "-m", model, "-o", "out.parquet")

    def describe(path):
        chunks = map(pq.read_metadata(path).row_group(0).column, range(6))
        content = Path(path).read_bytes()
        return [(one.compression, set(one.encodings), content[one.data_page_offset + 1]) for one in chunks]

    assert describe("out.parquet") == describe("in.parquet")


def test_a_type_that_cannot_be_written_back_is_refused_before_any_work(cli):
    pq.write_table(
        pa.table({"x": [1.5, None], "span": pa.array([b"a" * 12] * 2, pa.binary(12))}), "in.parquet", store_schema=False
    )
    # In the footer's schema, the column gains the annotation INTERVAL.
    content = Path("in.parquet").read_bytes().replace(b"\x18\x04span\x00", b"\x18\x04span\x25\x2a\x00", 1)
    length = int.from_bytes(content[-8:-4], "little") + 2
    Path("in.parquet").write_bytes(content[:-8] + length.to_bytes(4, "little") + b"PAR1")
    assert "'span' back as the Interval" in cli("impute", "in.parquet", "-o", "out.parquet", status=1).err


def test_fills_that_overflow_a_dictionary_widen_it(cli):
    shops = np.arange(2000) % 200
    history = pa.table({"shop": [f"s{shop}" for shop in shops], "size": shops * 10})
    pq.write_table(history, "history.parquet")
    cli("fit", "history.parquet", "-o", "m", *LINEAR)
    named = pa.array([f"s{shop}" if shop < 100 else None for shop in range(200)], pa.dictionary(pa.int8(), pa.string()))
    pq.write_table(pa.table({"shop": named, "size": shops[:200] * 10}), "in.parquet")
    filled = pq.read_table(pa.BufferReader(cli("impute", "in.parquet", "-m", "m").data))
    assert filled["shop"].to_pylist() == history["shop"][:200].to_pylist() and pa.types.is_dictionary(
        filled["shop"].type
    )


def test_batches_follow_the_bytes_and_not_the_row_groups(cli, model):
    table = punch(homes(2000), skip=["id"])
    pq.write_table(table.to_arrow(), "many.parquet", row_group_size=10)
    table.with_columns(text=pl.col("id").cast(str) + "x" * 20_000).write_parquet("long.parquet")
    for name, groups in (("many.parquet", 1), ("long.parquet", 3)):
        cli("impute", name, "-m", model, "-o", "out.parquet")
        assert pq.read_metadata("out.parquet").num_row_groups == groups
    cli("fit", "long.parquet", "-o", "m", *LINEAR)
    assert "text: most values" in cli("inspect", "m").out

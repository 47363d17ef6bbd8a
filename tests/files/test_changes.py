import json
import os
import subprocess
from pathlib import Path

import polars as pl
import pytest

from tests.tables import COMMAND, LINEAR, homes, punch, read, readings

SERIES = Path(__file__).parent.parent / "methods/format-3/series"


def as_text(path):
    return pl.read_csv(path, infer_schema=False)


def holes_of(holed, filled):
    """The row, column and new cell of each hole."""
    return [
        (row + 1, name, filled[name][row])
        for row in range(holed.height)
        for name in holed.columns
        if holed[name][row] is None
    ]


def test_each_hole_has_a_line_and_the_fills_stay_the_same(cli, model, tonight):
    tonight.with_columns(tonight["id"].scatter(4, None), note=None).write_csv("in.csv")
    chosen = ["-m", model, "--min-confidence", 0.8, "--columns", "id,town,area,price,garden,note"]
    plain = cli("impute", "in.csv", *chosen).data
    assert cli("impute", "in.csv", *chosen, "--changes", "c.csv", "--summary", "s.json").data == plain
    changes = pl.read_csv("c.csv", schema_overrides={"value": pl.String})
    assert changes.columns == ["row", "column", "value", "low", "high", "confidence", "source"]
    assert changes.select("row", "column", "value").rows() == holes_of(as_text("in.csv"), as_text(plain))
    left = {
        (column["name"], f"open: {reason}", count)
        for column in json.loads(Path("s.json").read_text())["columns"]
        for reason, count in column["left"].items()
    }
    assert set(changes.filter(pl.col("value").is_null()).group_by("column", "source").len().rows()) == left
    assert len({source for _, source, _ in left}) == 4
    assert changes.drop_nulls("value")["source"].unique().to_list() == ["model"]


@pytest.mark.parametrize("interval", [[], ["--interval", 0.5]])
def test_intervals_and_confidences_are_those_of_the_added_columns(cli, model, tonight, interval):
    cli("impute", "tonight.csv", "-m", model, "--changes", "c.parquet", "--flags", *interval)
    added = read(cli("impute", "tonight.csv", "-m", model, *(interval or ["--interval", 0.9])).data)
    changes = pl.read_parquet("c.parquet")
    for name, field in (("area", "low"), ("price", "high"), ("town", "confidence")):
        assert changes.filter(column=name)[field].to_list() == added[f"{name}_{field}"].drop_nulls().to_list()


def test_rules_labels_and_constants_are_told_from_the_model(cli):
    table = homes(120).select("area", "rooms", "garden", total=pl.col("area") + pl.col("rooms"))
    holed = punch(table, 0.1, skip=["area", "rooms"]).insert_column(
        0, pl.Series("block", [f"b{row}" if row % 10 == 0 else None for row in range(120)])
    )
    holed.write_csv("in.csv")
    filled = cli("impute", "in.csv", "--constant", "garden=no", "--fill-down", "block", "--changes", "c.csv", *LINEAR)
    changes = as_text("c.csv").cast({"row": int})
    assert changes.select("row", "column", "value").rows() == holes_of(holed, as_text(filled.data))
    sources = set(changes.select("column", "source").rows())
    assert sources == {("block", "filled_down"), ("garden", "constant"), ("total", "rule")}


def test_a_series_is_filled_from_neighbours_as_without_the_flag(cli):
    command = ["impute", SERIES / "holed.csv", "-m", SERIES / "blend.tabfill"]
    filled = cli(*command, "--changes", "c.csv").data
    assert filled == cli(*command).data
    changes = pl.read_csv("c.csv", schema_overrides={"value": pl.String})
    assert changes.select("row", "column", "value").rows() == holes_of(as_text(SERIES / "holed.csv"), as_text(filled))
    heat = changes.filter(column="heat", source="neighbours").cast({"value": float})
    assert len(heat) > 5 and heat["value"].is_between(heat["low"], heat["high"]).all()


def test_each_draw_has_its_lines(cli, model, tonight):
    cli("impute", "tonight.csv", "-m", model, "--draws", 2, "--include-original", "-o", "{}.csv", "--changes", "c.csv")
    changes = as_text("c.csv").cast({"row": int})
    assert changes["draw"].unique().sort().to_list() == ["1", "2"] and changes["low"].is_null().all()
    for draw in "12":
        lines = changes.filter(draw=draw).select("row", "column", "value").rows()
        assert lines == holes_of(tonight, as_text(f"{draw}.csv"))


def test_a_folder_gives_one_table_that_names_each_file(cli, model, tonight):
    os.mkdir("in")
    tonight.write_csv("in/a.csv")
    tonight.write_parquet("in/b.parquet")
    cli("impute", "in", "-m", model, "-o", "out", "--changes", "out/c.tsv.gz")
    first, second = pl.read_csv("out/c.tsv.gz", separator="\t").partition_by("file")
    assert (first["file"][0], second["file"][0]) == ("in/a.csv", "in/b.parquet")
    assert first.drop("file").equals(second.drop("file")) and len(first) == sum(tonight.null_count().row(0))
    for taken in ("in/b.parquet", "out/a.csv"):
        assert "would write over" in cli("impute", "in", "-m", model, "-o", "out", "--changes", taken, status=2).err


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        (["--changes", "tonight.csv"], 2),
        (["--changes", "-"], 2),
        (["--changes", "c.xlsx"], 2),
        (["--changes", "c.csv", "--summary", "c.csv"], 2),
        (["--changes", "1.csv", "--draws", 2, "-o", "{}.csv"], 2),
        (["--changes", "absent/c.csv", "-o", "out.csv"], 1),
        (["--changes", "c.csv", "-o", "out.csv", "--max-missing", 0.01], 3),
    ],
)
def test_a_failed_run_writes_nothing(cli, model, tonight, flags, status):
    before = Path("tonight.csv").read_bytes()
    cli("impute", "tonight.csv", "-m", model, *flags, status=status)
    assert os.listdir() == ["tonight.csv"] and Path("tonight.csv").read_bytes() == before


def test_a_table_without_holes_gives_the_headings(cli):
    readings(30).write_csv("in.csv")
    assert (
        cli("impute", "in.csv", "-o", "out.csv", "--changes", "-").out
        == "row,column,value,low,high,confidence,source\n"
    )


def test_lines_stream_from_a_pipe_and_a_reader_that_leaves_costs_no_rows(model):
    header, *rows = (
        punch(homes(400), 0.2, skip=["town", "area", "rooms", "price", "garden"]).write_csv().splitlines(True)
    )
    command = [*COMMAND, "impute", "-m", model, "-o", "out.csv", "--changes", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.stdin.write("".join([header, *rows[:300]]))
        process.stdin.flush()
        assert process.stdout.readline().startswith("row,") and ",id,,,,,open: text" in process.stdout.readline()
        process.stdout.close()
        process.stdin.write("".join(rows[300:]))
    assert process.returncode == 0 and len(as_text("out.csv")) == 400

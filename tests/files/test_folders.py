"""Folders of tables."""

import gzip
import json
from pathlib import Path

import polars as pl
import pytest


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


def test_every_table_is_filled_and_the_rest_is_listed(cli, model, tonight):
    table, expected = Path("tonight.csv").read_bytes(), cli("impute", "tonight.csv", "-m", model).data
    for name in ("in/a.csv", "in/000000_0", "in/b.txt", "in/_src=a/d.csv", "elsewhere/e.csv"):
        write(name, table)
    write("in/c.gz", gzip.compress(table))
    others = {"in/a.csv.md5": b"0cc175b9c0f1b6a8  a.csv\n", "in/README": b"Homes, by town\n", "in/_SUCCESS": b""}
    for name, content in others.items():
        write(name, content)
    Path("in/linked").symlink_to("../elsewhere")
    Path("in/loop").symlink_to(".")
    result = cli("impute", "in", "-m", model, "-o", "out", "--summary", "s.json")
    for name in ("a.csv", "000000_0", "b.txt", "_src=a/d.csv", "linked/e.csv"):
        assert Path("out", name).read_bytes() == expected
    assert gzip.decompress(Path("out/c.gz").read_bytes()) == expected
    assert set(json.loads(Path("s.json").read_text())["skipped"]) == {*others, "in/loop"} and "a.csv.md5" in result.err


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("words", ["lake -o out", "lake/data -o out", ". -o out", "lake/data/a.csv -o lake/data/a.csv"])
def test_a_table_with_a_log_is_refused(cli, model, tonight, log, words):
    write(f"lake/{log}", b"{}")
    write("lake/data/a.csv", Path("tonight.csv").read_bytes())
    assert "Spark" in cli("impute", *words.split(), "-m", model, status=1).err
    assert Path("lake/data/a.csv").read_bytes() == Path("tonight.csv").read_bytes() and not Path("out").exists()


def test_checks_drift_and_errors_go_by_file(cli, model, tonight):
    Path("in").mkdir()
    for day in range(10):
        (tonight.with_columns(area=pl.lit(None)) if day == 4 else tonight).write_csv(f"in/{day}.csv")
    words = ["impute", "in", "-m", model, "-o", "out", "--summary", "s.json"]
    assert "'in/4.csv'" in cli(*words, "--max-missing", 0.5, status=3).err
    summary = json.loads(Path("s.json").read_text())
    assert [(entry["file"], entry["kind"]) for entry in summary["drift"]] == [("in/4.csv", "suddenly_empty")]
    assert summary["rows"] == 3000 and "'in/4.csv'" in cli(*words).err
    tonight.drop("area").write_csv("in/0.csv")
    assert "'in/0.csv'" in cli(*words, status=1).err

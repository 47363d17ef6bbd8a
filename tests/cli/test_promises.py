"""The six promises of docs/promises.md."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.tables import QUICK, error, fills, homes, punch, read


def test_only_holes_change(cli, model):
    lines = [
        "id,town,area,rooms,price,garden,note",
        '1,"Ashby",071.50,+3,1.5e5,no," a, ""b"" "',
        "2, Brill ,,NA,250000,,",
        "",
    ]
    Path("in.csv").write_bytes("\r\n".join(lines).encode())
    out = cli("impute", "in.csv", "-m", model).out.split("\r\n")
    assert out[:2] == lines[:2] and out[3] == ""
    assert re.fullmatch(r"2, Brill ,\d+\.\d+,\d,250000,(yes|no),", out[2])


def test_fills_are_accurate_and_look_like_their_column(cli, model, tonight):
    filled, history = read(cli("impute", "tonight.csv", "-m", model).data), homes(1200)
    assert filled.schema == tonight.schema
    for name in tonight.columns[1:]:
        assert error(homes(300, seed=1), tonight, filled, name) < 0.6
    area = fills(tonight, filled, "area")
    assert (area == area.round(1)).all() and area.is_between(history["area"].min(), history["area"].max()).all()
    assert set(filled["town"]) == set(history["town"])


def test_a_fill_is_never_an_implausible_code(cli):
    rng = np.random.default_rng(0)
    group = rng.choice(["ends", "middle"], 1000)
    truth = pl.DataFrame({"group": group, "code": np.where(group == "ends", rng.choice([1, 5], 1000), 3)})
    punch(truth, skip=["group"]).write_csv("in.csv")
    filled = read(cli("impute", "in.csv").data)
    assert set(filled.filter(group="ends")["code"]) == {1, 5}
    assert set(filled.filter(group="middle")["code"]) == {3}


def test_bounds_limit_the_fills(cli, tonight):
    filled = read(cli("impute", "tonight.csv", "--bounds", "area=80.04:90", "--bounds", "rooms=:2", *QUICK).data)
    assert fills(tonight, filled, "area").min() == 80.1 and fills(tonight, filled, "area").max() == 90
    assert fills(tonight, filled, "rooms").max() == 2


@pytest.mark.parametrize("seed", range(5))
def test_a_fill_depends_on_its_row_alone(cli, model, tonight, seed):
    rng, whole = np.random.default_rng(seed), read(cli("impute", "tonight.csv", "-m", model, "--interval", 0.8).data)
    rows, columns = rng.choice(300, [1, 2, 40, 700, 5000][seed]), rng.permutation(tonight.columns).tolist()
    tonight[rows].select(columns).write_csv("part.csv")
    part = read(cli("impute", "part.csv", "-m", model, "--interval", 0.8).data, schema_overrides=whole.schema)
    assert part.columns[:6] == columns
    assert part.select(whole.columns).equals(whole[rows])


def test_fit_then_impute_equals_impute_and_the_seed_matters(cli, tonight):
    cli("fit", "tonight.csv", "-o", "a.tabfill", "--seed", 3, *QUICK)
    cli("fit", "tonight.csv", "-o", "b.tabfill", "--seed", 3, *QUICK)
    assert Path("a.tabfill").read_bytes() == Path("b.tabfill").read_bytes()
    direct = cli("impute", "tonight.csv", "--seed", 3, *QUICK).data
    assert cli("impute", "tonight.csv", "-m", "a.tabfill").data == direct
    assert cli("impute", "tonight.csv", "--seed", 4, *QUICK).data != direct


def test_open_holes_are_reported_with_their_flag(cli):
    table = homes(200).with_columns(
        day=pl.date(2024, 1, 1) + pl.duration(days="id"), note="n" + pl.col("id").cast(str), void=pl.lit(None, str)
    )
    holed = punch(table, skip=["id"])
    holed.write_csv("in.csv")
    result = cli("impute", "in.csv", "--label", "price", "--summary", "s.json", *QUICK)
    for name, flag in {"day": "--fill-all", "note": "--type", "price": "--label", "void": "-m"}.items():
        assert re.search(rf"{holed[name].null_count()} holes left in '{name}': .*{flag}", result.err)
    summary = json.loads(Path("s.json").read_text())
    assert summary["left"] == sum(read(result.data).null_count().row(0))
    assert summary["filled"] + summary["left"] == sum(holed.null_count().row(0))


def test_a_clean_run_prints_nothing(cli, model, tonight):
    assert cli("impute", "tonight.csv", "-m", model, "-o", "out.csv")[1:] == (b"", "")


def test_a_checkpoint_holds_no_text_and_no_rare_category(cli):
    rows = np.arange(1200)
    table = homes(1200).with_columns(
        town=pl.when(pl.col("id") <= 2).then(pl.lit("Rarely")).otherwise("town"),
        mail=pl.Series([f"person{row % 3}@example.org" for row in rows]),
        phone=pl.Series([f"(555) 010-432{row % 3}" for row in rows]),
        token=pl.Series([f"123e4567-e89b-12d3-a456-42661417400{row % 3}" for row in rows]),
        note=pl.Series([f"secret {row}" for row in rows]),
    )
    table.write_csv("in.csv")
    cli("fit", "in.csv", "-o", "m.tabfill", *QUICK)
    content = Path("m.tabfill").read_bytes()
    assert b"Ashby" in content
    assert not re.search(rb"Rarely|example\.org|010-432|e89b-12d3|secret", content)
    with zipfile.ZipFile("m.tabfill") as archive:
        assert json.loads(archive.read("tabfill.json"))["format_version"] == 3
    arrays = np.load("m.tabfill", allow_pickle=False)
    assert all(1200 not in arrays[name].shape for name in arrays.files[1:])


def test_impute_may_replace_its_input(cli, model, tonight):
    expected = cli("impute", "tonight.csv", "-m", model).data
    cli("impute", "tonight.csv", "-m", model, "-o", "tonight.csv")
    assert Path("tonight.csv").read_bytes() == expected


@pytest.mark.parametrize(
    "words", ["mask -o", "fit -o", "impute --draws 2 -o", "evaluate --report", "impute --summary", "mask --mask-output"]
)
def test_other_commands_refuse_to_replace_their_input(cli, tonight, words):
    before = Path("tonight.csv").read_bytes()
    assert "write over" in cli(*words.split(), "./tonight.csv", "tonight.csv", status=2).err
    assert Path("tonight.csv").read_bytes() == before


def test_a_failure_leaves_the_output_untouched(cli, model, tonight):
    Path("out.csv").write_text("old")
    cli("impute", "tonight.csv", "-m", model, "-o", "out.csv", "--max-missing", 0.05, "--summary", "s.json", status=3)
    Path("tonight.csv").write_text(Path("tonight.csv").read_text() + "301,Ash")
    cli("impute", "tonight.csv", "-m", model, "-o", "out.csv", status=1)
    assert Path("out.csv").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "s.json", "tonight.csv"]

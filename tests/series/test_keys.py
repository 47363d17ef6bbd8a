"""Which columns are taken for the time and the groups."""

import json

import numpy as np
import polars as pl
import pytest

from tests.tables import LINEAR, error, homes, punch, read, readings

TIME = pl.col("time")
NONE = {"mode": "none", "time": [], "by": []}


def context(cli, table, *flags):
    table.write_csv("table.csv")
    return json.loads(cli("inspect", "table.csv", "--json", *flags).out)["context"]


@pytest.mark.parametrize(
    "parts",
    [
        {"date": TIME.dt.date(), "clock": TIME.dt.strftime("%H:%M")},
        {"date": TIME.dt.date(), "hour": TIME.dt.hour()},
        {"year": TIME.dt.year(), "month": TIME.dt.strftime("%b"), "day": TIME.dt.day(), "hour": TIME.dt.hour()},
        {"year": 1800 + TIME.rank("dense")},
        {"Year": 1990 + TIME.rank("dense") // 12, "Month": 1 + TIME.rank("dense") % 12},
        {"step": TIME.rank("dense")},
        {"stamp": TIME.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Oslo").dt.strftime("%FT%T%:z")},
    ],
    ids="+".join,
)
def test_a_time_is_found_in_shuffled_rows(cli, parts):
    table = readings(200, start=1130 if "Year" not in parts else 0).with_columns(**parts).drop("time")
    found = context(cli, table.sample(fraction=1, shuffle=True, seed=0))
    assert found["by"] == ["station"] and set(found["time"]) <= set(parts) and len(found["time"]) >= len(parts) - 1


def test_groups_may_be_numbers_or_several_columns(cli):
    numbered = (
        readings().drop("height").with_columns(station=pl.col("station").rank("dense") * 11).rename({"station": "k"})
    )
    assert context(cli, numbered)["by"] == ["k"]
    long = readings().unpivot(["heat", "flow"], index=["station", "time"])
    assert context(cli, long)["by"] == ["station", "variable"]


def test_groups_without_a_time(cli):
    rng = np.random.default_rng(0)
    owner = rng.integers(150, size=900)
    truth = pl.DataFrame({"customer_id": owner, "spend": rng.normal(50, 20, 150)[owner] + rng.normal(0, 3, 900)})
    holed = punch(truth, skip=["customer_id"])
    assert context(cli, holed) == {"mode": "both", "time": [], "by": ["customer_id"]}
    assert error(truth, holed, read(cli("impute", "table.csv", *LINEAR).data), "spend") < 0.4


@pytest.mark.parametrize("seed", range(4))
def test_independent_rows_have_no_context_even_with_a_date(cli, seed):
    days = np.random.default_rng(seed).integers(19_000, 19_700, 1500).astype("datetime64[D]")
    dated = punch(homes(1500, seed)).with_columns(sold=days, agent_id=pl.int_range(pl.len()) % 70)
    assert context(cli, dated) == NONE


def test_the_order_of_the_file_is_used_only_when_asked(cli):
    truth = readings(stations=1).select("heat", "flow")
    holed = punch(truth)
    assert context(cli, holed) == NONE
    assert "--time .row" in cli("impute", "table.csv", "--context", "both", status=1).err
    assert error(truth, holed, read(cli("impute", "table.csv", "--time", ".row", *LINEAR).data), "flow") < 0.4


def test_flags_overrule_and_a_label_means_the_past(cli):
    table = readings()
    assert context(cli, table, "--label", "state")["mode"] == "past"
    assert context(cli, table, "--label", "state", "--context", "both")["mode"] == "both"
    assert context(cli, table, "--context", "none") == NONE
    assert context(cli, table, "--time", "meter", "--by", "height") == {
        "mode": "both",
        "time": ["meter"],
        "by": ["height"],
    }


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--time", "when"], "unknown column"),
        (["--time", "state"], "needs dates or numbers"),
        (["--time", "time,heat"], "cannot join"),
        (["--time", "time", "--by", "time"], "only one of"),
        (["--context", "all"], "unknown context"),
    ],
)
def test_bad_keys_get_one_clear_error(cli, flags, words):
    readings(50).write_csv("table.csv")
    assert words in cli("inspect", "table.csv", *flags, status=2).err

"""A hole is filled only where there was a value to find."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.tables import LINEAR, punch, read

ROWS = 600
RNG = np.random.default_rng(0)
PEOPLE = pl.DataFrame(
    {
        "age": RNG.integers(1, 80, ROWS),
        "sex": RNG.choice(["f", "m"], ROWS),
        "height": RNG.normal(170, 9, ROWS).round(),
        "hours": RNG.integers(5, 60, ROWS),
    }
)
AGE = pl.col("age")


def note(cli, table, name="hours"):
    table.write_csv("in.csv")
    return next(
        one["note"] for one in json.loads(cli("inspect", "in.csv", "--json").out)["columns"] if one["name"] == name
    )


def only_where(condition):
    return PEOPLE.with_columns(hours=pl.when(condition).then("hours"))


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (AGE >= 16, ["age < 16"]),
        (AGE.is_between(16, 65), ["age < 16", "age > 65"]),
        ((pl.col("sex") == "f") | (pl.int_range(ROWS) == 7), ["'sex' is 'm'"]),
        ((pl.col("sex") == "f") | (AGE < 40), ["'sex' is 'm' and age > 39"]),
    ],
)
def test_conditions_are_found_and_worded(cli, asked, words):
    found = note(cli, punch(only_where(asked), 0.1, skip=["age", "sex"]))
    assert all(part in found for part in words)


@pytest.mark.parametrize(
    "is_observed",
    [
        pl.Series(RNG.random(ROWS) > 0.6),
        pl.Series(RNG.logistic(size=ROWS)) > (AGE - 50) / 12,
        pl.col("month") != 7,
        pl.col("country") != "land 3",
        pl.col("day").is_between(pl.date(2024, 3, 1), pl.date(2024, 4, 30)).not_(),
    ],
    ids=["at random", "likelier with age", "a month", "a country", "an outage"],
)
def test_other_holes_get_no_condition(cli, is_observed):
    row = pl.int_range(ROWS)
    table = PEOPLE.with_columns(
        month=row % 12, country="land " + (row % 9).cast(str), day=pl.date(2024, 1, 1) + pl.duration(days=row)
    )
    assert "apply" not in note(cli, table.with_columns(hours=pl.when(is_observed).then("hours")))


@pytest.mark.parametrize("flags", [[], ["--draws", 1], ["--method", "gain", "--set", "width=8"]])
def test_no_child_gets_working_hours_even_if_the_age_is_a_fill(cli, flags):
    punch(only_where(AGE >= 30), 0.1).write_csv("in.csv")
    result = cli("impute", "in.csv", *LINEAR, *flags, "--summary", "s.json")
    holed, filled = pl.read_csv("in.csv"), read(result.data)
    new = filled.filter(holed["hours"].is_null())
    assert new["hours"].is_null().equals(new["age"] < 30) and "where age < 30" in result.err
    assert json.loads(Path("s.json").read_text())["columns"][3]["conditions"] == ["age < 30"]


def test_columns_that_exclude_each_other_and_tick_boxes_stay_open_unless_asked(cli):
    is_debit = pl.col("sex") == "f"
    table = PEOPLE.select("age", debit=pl.when(is_debit).then("hours"), credit=pl.when(~is_debit).then("height"))
    table.with_columns(opted_out=pl.when(pl.int_range(ROWS) % 13 == 0).then(pl.lit("x"))).write_csv("in.csv")
    assert cli("impute", "in.csv").out == Path("in.csv").read_text()
    cli("impute", "in.csv", "--strict", "-o", "out.csv", status=3)
    assert sum(read(cli("impute", "in.csv", "--fill-all", *LINEAR).data).null_count().row(0)) == 0


def test_a_category_that_would_nearly_always_be_wrong_stays_open(cli):
    holed = punch(PEOPLE.with_columns(job=pl.Series([f"job {job}" for job in RNG.integers(60, size=ROWS)])), 0.1)
    holed.write_csv("in.csv")
    result = cli("impute", "in.csv", *LINEAR)
    assert read(result.data)["job"].equals(holed["job"]) and "nine fills in ten" in result.err


def test_labels_of_blocks_are_filled_down_across_batches(cli, monkeypatch):
    regions = np.repeat(np.tile(["North", "East", "South"], 100), 8)
    truth = pl.DataFrame({"region": regions, "units": np.arange(2400) % 31})
    blocks = truth.with_columns(region=pl.when(pl.int_range(2400) % 8 == 0).then("region"))
    blocks.write_parquet("in.parquet")
    monkeypatch.setattr("tabfill.tables.parquet.batch_rows", lambda _: 501)
    filled = pl.read_parquet(cli("impute", "in.parquet", "--flags").data)
    assert filled["region"].equals(truth["region"]) and filled["region_imputed"].sum() == 2100
    for scattered in (truth, truth.sample(fraction=1, shuffle=True, seed=0)):
        assert "down" not in note(cli, pl.concat([scattered[:1], punch(scattered[1:], 0.8, skip=["units"])]), "region")


def test_what_users_know_is_stored_in_the_model(cli):
    table = PEOPLE.with_columns(
        answer=pl.Series(RNG.choice(["Refused", "Refused", "Often"], ROWS)), gift=pl.col("hours") * 3
    )
    holed = punch(table, 0.1, skip=["age"])
    holed.write_csv("in.csv")
    known = ["--not-applicable", "hours=AGE < 16 or age > 70", "--never", "answer=refused", "--constant", "gift=0"]
    cli("fit", "in.csv", "-o", "m", *known, "--fill-down", "sex", *LINEAR)
    filled = read(cli("impute", "in.csv", "-m", "m").data)
    assert filled["hours"].is_null().equals(holed["hours"].is_null() & ~holed["age"].is_between(16, 70))
    assert filled["answer"].equals(holed["answer"].fill_null("Often"))
    assert filled["gift"].equals(holed["gift"].fill_null(0)) and filled["sex"].equals(holed["sex"].forward_fill())
    assert "--fill-down" in cli("impute", "in.csv", "-m", "m", "--fill-down", "sex", status=2).err


def test_the_numbered_time_of_a_panel_is_not_guessed(cli):
    walks = RNG.normal(size=(20, 30)).cumsum(axis=1).round(2)
    panel = pl.DataFrame(
        {"farm": [f"farm {row // 30}" for row in range(ROWS)], "week": np.arange(ROWS) % 30, "milk": walks.ravel()}
    )
    holed = punch(panel, 0.05, skip=["farm", "milk"])
    holed.write_csv("in.csv")
    result = cli("impute", "in.csv")
    assert read(result.data).equals(holed) and "--fill-all" in result.err


def test_a_constant_fills_what_are_holes_in_its_column(cli):
    Path("in.csv").write_text("land,gift\n" + "DE,5\nNA,-\nZA,7\n,None\n" * 10)
    out = cli("impute", "in.csv", "--constant", "land=FR", "--constant", "gift=0").out
    assert out == "land,gift\n" + "DE,5\nNA,0\nZA,7\nFR,0\n" * 10

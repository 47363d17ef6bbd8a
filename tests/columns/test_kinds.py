"""Columns that are not what they seem, and the scales of numbers."""

import json

import numpy as np
import polars as pl
import pytest

from tests.tables import LINEAR, fills, punch, read

ROWS = 600
RNG = np.random.default_rng(0)
CAUSE = RNG.normal(size=ROWS)


def describe(cli, cells, name="x", *flags):
    pl.DataFrame({"cause": CAUSE.round(2), name: cells}).write_csv("in.csv")
    return json.loads(cli("inspect", "in.csv", "--json", *flags).out)["columns"][1]


def with_codes(values, codes, share=0.1):
    return np.where(RNG.random(ROWS) < share, RNG.choice(codes, ROWS), values)


@pytest.mark.parametrize(
    ("cells", "codes"),
    [
        (with_codes((2 + CAUSE / 3).round(2), [99.0], 0.7), "99"),
        (np.append((2 + CAUSE[1:] / 3).round(2), 999), "999"),
        (with_codes(RNG.integers(1, 11, ROWS), [77, 88, 99]), "77, 88, 99"),
        (with_codes(RNG.integers(1, 6, ROWS), [8, 9]), "8, 9"),
        (with_codes(RNG.integers(10, 60, ROWS), [-9, -8, -1]), "-9, -8, -1"),
        (RNG.integers(1, 100, ROWS), None),
        (RNG.integers(-9, 10, ROWS), None),
        (np.append(RNG.poisson(1, ROWS - 3), [9, 8, 9]), None),
        (with_codes(RNG.integers(0, 300, ROWS), [-1]), None),
        (with_codes(RNG.integers(0, 45_000, ROWS), [99_999], 0.005), None),
    ],
)
def test_sentinels(cli, cells, codes):
    note = describe(cli, cells)["note"]
    assert f"; {codes} look" in note if codes else "look" not in note


@pytest.mark.parametrize(
    ("name", "cells", "kind", "scale"),
    [
        ("state", RNG.integers(1, 50, ROWS), "categorical", None),
        ("visits", RNG.integers(1, 50, ROWS), "continuous", "linear"),
        ("days", RNG.choice(["1", "2", "1,3", "2,3", "2,5", "1,4"], ROWS), "categorical", None),
        ("mark", RNG.choice(["1,3", "1,7", "2,3", "2,7", "3,3", "4"], ROWS), "continuous", "linear"),
        ("hour", RNG.integers(24, size=ROWS), "cyclic", "circular"),
        ("hours_per_day", RNG.integers(24, size=ROWS), "continuous", "linear"),
        ("x", RNG.choice(["Never", "Often", "Sometimes"], ROWS), "ordinal", None),
        ("x", (np.exp(2 * CAUSE) * np.sign(CAUSE + 1) * 100).round(), "continuous", "logarithmic"),
        ("x", RNG.normal(size=ROWS).round(3), "continuous", "linear"),
        ("x", RNG.beta(0.3, 1, ROWS).round(4), "continuous", "linear"),
    ],
)
def test_kinds_and_scales(cli, name, cells, kind, scale):
    column = describe(cli, cells, name)
    assert (column["kind"], column["scale"]) == (kind, scale)


def test_orders_and_circles_can_be_given(cli):
    cells = RNG.choice(["oak", "ash", "elm"], ROWS)
    assert describe(cli, cells, "x", "--order", "x=elm,Ash,yew,oak")["note"] == "elm < ash < oak"
    assert "--order" in cli("inspect", "in.csv", "--type", "x=ordinal", status=2).err
    assert describe(cli, RNG.integers(1, 13, ROWS), "x", "--type", "x=cyclic")["scale"] == "circular"


@pytest.fixture(scope="module")
def station():
    lead = np.exp(CAUSE + RNG.normal(0, 0.15, ROWS)).round(2)
    return pl.DataFrame(
        {
            "cause": CAUSE.round(2),
            "wind_direction": (25 * CAUSE + RNG.normal(0, 8, ROWS)).round() % 360,
            "rain": np.where(CAUSE + RNG.normal(0, 0.3, ROWS) > 0.8, RNG.exponential(6, ROWS) + 0.1, 0).round(1),
            "lead": np.where(lead < 0.8, "<0.8", lead.astype(str)),
            "people": np.exp(11 + 2.5 * CAUSE + RNG.normal(0, 0.05, ROWS)).round(),
            "diagnosis_code": np.array(["250.00", "401.9", "58.61"])[np.digitize(CAUSE, [-0.5, 0.5])],
        }
    )


@pytest.mark.parametrize("flags", [["--interval", 0.9], ["--draws", 1]])
def test_fills_suit_their_kind(cli, station, flags):
    holed = punch(station, skip=["cause"])
    holed.write_csv("in.csv")
    filled = read(cli("impute", "in.csv", *flags).data, schema_overrides=station.schema)
    found, true = ({name: fills(holed, table, name) for name in station.columns} for table in (filled, station))
    assert ((found["wind_direction"] - true["wind_direction"] + 180) % 360 - 180).abs().mean() < 15
    assert abs((found["rain"] == 0).mean() - (true["rain"] == 0).mean()) < 0.12
    assert ((found["lead"] == "<0.8") == (true["lead"] == "<0.8")).mean() > 0.85
    assert found["lead"].cast(float, strict=False).min() >= 0.8
    assert (found["people"] / true["people"] - 1).abs().median() < 0.15
    assert set(found["diagnosis_code"]) == set(true["diagnosis_code"])


def test_each_variable_of_a_long_table_has_its_own_scale(cli):
    wide = pl.DataFrame(
        {"size": CAUSE.round(2), "years": (70 + 5 * CAUSE).round(1), "people": np.exp(15 + 2 * CAUSE).round()}
    )
    truth = wide[:300].unpivot(index="size")
    holed = punch(truth, skip=["size", "variable"])
    holed.write_csv("in.csv")
    filled = read(cli("impute", "in.csv", "--context", "none").data)
    errors = filled.with_columns(error=(filled["value"] / truth["value"] - 1).abs()).filter(holed["value"].is_null())
    years, people = errors.partition_by("variable")
    assert years["error"].max() < 0.1 and people["error"].median() < 0.15
    assert (people["value"] == people["value"].round()).all()


def test_near_copies_are_as_close_as_a_straight_line(cli):
    start = RNG.integers(1_700_000_000, 1_730_000_000, ROWS)
    truth = pl.DataFrame({"began": start, "ended": start + RNG.integers(300, 900, ROWS), "cause": CAUSE.round(2)})
    holed = punch(truth)
    holed.write_csv("in.csv")
    filled = read(cli("impute", "in.csv", "--interval", 0.9, *LINEAR).data)
    anchored = holed["began"].is_not_null() & holed["ended"].is_null()
    assert (filled["ended"] - truth["ended"]).filter(anchored).abs().max() < 350
    assert (filled["ended"] - filled["began"]).is_between(300, 900).all()
    assert 0.8 < truth["ended"].is_between(filled["ended_low"], filled["ended_high"]).filter(anchored).mean() < 1


def test_a_long_tables_variable_is_told_by_its_value_or_left_open(cli):
    truth = (
        pl.DataFrame({"rent": 900 + 100 * CAUSE, "income": 30_000 + 3000 * CAUSE}).select(pl.all().round()).unpivot()
    )
    holed = punch(truth, 0.05)
    holed.write_csv("in.csv")
    filled = read(cli("impute", "in.csv", *LINEAR).data).filter(holed["variable"].is_null())
    assert (filled["variable"] == truth["variable"].filter(holed["variable"].is_null())).all()
    assert (
        filled["variable"].count() > 0.8 * len(filled)
        and filled.filter(pl.col("variable").is_null())["value"].count() < 3
    )


def test_a_twin_leads_no_amount_below_zero(cli):
    gross = np.append(1, RNG.integers(200, 90_000, ROWS))
    net = pl.Series(gross - RNG.integers(50, 150, ROWS + 1)).scatter(0, None)
    pl.DataFrame({"gross": gross, "net": net}).write_csv("in.csv")
    filled = read(cli("impute", "in.csv", "--interval", 0.9, *LINEAR).data)
    assert filled.select("net_low", "net").row(0) == (0, 0)


def test_a_very_unsure_amount_is_not_filled_with_a_rare_value(cli):
    rng = np.random.default_rng(0)
    amounts = np.exp(rng.normal(0, 3.5, 600)).round(4)
    holed = np.where(np.arange(600) % 5, amounts, np.nan)
    pl.DataFrame({"amount": holed, "noise": rng.normal(size=600)}, nan_to_null=True).write_csv("in.csv")
    fills = pl.read_csv(cli("impute", "in.csv").data)["amount"].gather_every(5)
    assert np.median(amounts) < fills.median() < np.quantile(amounts, 0.85)

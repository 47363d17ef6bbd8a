"""Fills keep the rules that the observed rows keep, and those that the user states."""

import json

import numpy as np
import polars as pl
import pytest

import tabfill
from tests.tables import LINEAR, LINEAR_SETTINGS, homes, punch, read

ROWS = 600
col = pl.col


def ledger():
    rng = np.random.default_rng(0)
    shares, kind = (100 * rng.dirichlet([5, 3, 2], ROWS)).round(1), rng.integers(3, size=ROWS)
    dish, size = rng.integers(8, size=ROWS), rng.integers(3, size=ROWS)
    table = pl.DataFrame(
        {
            "sand": shares[:, 0],
            "silt": shares[:, 1],
            "clay": (100 - shares[:, :2].sum(axis=1)).round(1),
            **{f"is_{name}": (kind == code).astype(int) for code, name in enumerate("abc")},
            "qty": rng.integers(1, 9, ROWS),
            "price": rng.uniform(20, 90, ROWS).round(2),
            "discount": np.where(rng.random(ROWS) < 0.3, rng.uniform(1, 9, ROWS), 0).round(2),
            "invited": rng.integers(10, 200, ROWS),
            "dish": [f"dish {one}" for one in dish],
            "size": np.array(["S", "M", "L"])[size],
            "menu": rng.uniform(5, 30, (8, 3)).round(2)[dish, size],
        }
    )
    came = (col("invited") * pl.Series(rng.uniform(0.3, 1.2, ROWS)).clip(0, 1)).cast(int)
    return table.with_columns(total=(col("qty") * col("price") - col("discount")).round(2), came=came)


@pytest.mark.parametrize("flags", [["--interval", 0.9], ["--draws", 1], ["--method", "gain", "--set", "width=8"]])
def test_found_rules_hold_in_every_row(cli, flags):
    truth = ledger()
    holed = punch(truth, 0.15)
    holed.write_csv("in.csv")
    filled = read(cli("impute", "in.csv", *LINEAR, *flags).data)
    assert (filled["sand"] + filled["silt"] + filled["clay"] - 100).abs().max() < 0.01
    assert (filled["is_a"] + filled["is_b"] + filled["is_c"] == 1).all() and (filled["came"] <= filled["invited"]).all()
    gaps = (filled["qty"] * filled["price"] - filled["discount"] - filled["total"]).abs()
    assert gaps.filter(holed["total"].is_null()).max() < 0.011 and (gaps < 0.05).mean() > 0.98
    keyed = holed["dish"].is_not_null() & holed["size"].is_not_null()
    assert filled["menu"].filter(keyed).equals(truth["menu"].filter(keyed))
    if "--interval" in flags:
        assert (filled["came_high"] <= holed["invited"]).all()
        assert filled["total"].is_between(filled["total_low"], filled["total_high"]).all()


def test_an_equation_with_exceptions_gives_no_absurd_value(cli):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"principal": rng.integers(100, 9000, ROWS), "fee": rng.integers(50, size=ROWS)})
    is_written_off = pl.int_range(ROWS) < 6
    table = table.with_columns(paid=col("principal") + col("fee") + 20_000 * is_written_off)
    table.with_columns(fee=pl.when(pl.int_range(ROWS) % 3 > 0).then("fee")).write_csv("in.csv")
    fees = read(cli("impute", "in.csv", *LINEAR).data)["fee"]
    assert fees.max() < 50 and fees[6:].equals(table["fee"][6:])


def test_unrelated_columns_get_no_rule(cli):
    pl.DataFrame(np.random.default_rng(0).gamma(2, 10, (ROWS, 12)).round(1)).write_csv("in.csv")
    notes = [column["note"] for column in json.loads(cli("inspect", "in.csv", "--json").out)["columns"]]
    assert not any(";" in note for note in notes)


def test_stated_rules_bind_the_fills_and_leave_the_observed_rows():
    truth = homes(ROWS).with_columns(rate=(col("price") / col("area").sqrt()).round(1), cap=col("rooms") * 30)
    holed = punch(truth, 0.15, skip=["id"])
    rules = ["rate = price / sqrt(area)", "area < cap"]
    imputer = tabfill.fit(holed, rules=rules, settings=LINEAR_SETTINGS)
    filled = imputer.fill(holed)
    assert (filled["price"] / filled["area"].sqrt() - filled["rate"]).filter(holed["rate"].is_null()).abs().max() < 0.06
    free = holed["cap"].is_null() & holed["rooms"].is_null()
    assert (filled["area"] < filled["cap"]).filter(free).all() and (filled["area"] == holed["area"]).all()
    broken = (holed["area"] >= holed["cap"]).sum()
    assert any(f"'area < cap' is broken by {broken} observed rows" in line for line in imputer.report.warnings())


@pytest.mark.parametrize(
    ("flag", "text", "message"),
    [
        ("--rule", "price", "one comparison"),
        ("--rule", "prise > 0", "'prise'"),
        ("--rule", "price = __import__('os')", "cannot read"),
        ("--rule", "town = area + 1", "--rule"),
        ("--not-applicable", "price=area + 1", "true or false"),
        ("--never", "price=0", "--bounds"),
        ("--constant", "price", "COL=VALUE"),
    ],
)
def test_a_faulty_statement_is_one_clear_error(cli, tonight, flag, text, message):
    assert message in cli("inspect", "tonight.csv", flag, text, status=2).err


def test_percentages_and_growth_are_exact_and_give_their_parts_nearly(cli):
    rng = np.random.default_rng(0)
    truth = pl.DataFrame(
        {
            "part": rng.integers(500, 9000, ROWS),
            "whole": rng.integers(9000, 90_000, ROWS),
            "later": rng.integers(9000, 90_000, ROWS),
        }
    )
    truth = truth.with_columns(
        share=(100 * col("part") / col("whole")).round(2), growth=(col("later") / col("whole") - 1).round(4)
    )
    holed = punch(truth, 0.1)
    holed.write_csv("in.csv")
    alone = holed.select(pl.sum_horizontal(pl.all().is_null()) == 1).to_series()
    filled, truth = read(cli("impute", "in.csv", *LINEAR).data).filter(alone), truth.filter(alone)
    assert filled["share", "growth"].equals(truth["share", "growth"])
    assert max((filled[name] / truth[name] - 1).abs().max() for name in ("part", "whole", "later")) < 0.01


def test_a_stated_quotient_is_solved_for_its_divisor():
    truth = homes(ROWS).select("price", size=(col("area") ** 3).cast(int)).with_columns(rate=col("price") / col("size"))
    holed = punch(truth, skip=["price", "rate"])
    imputer = tabfill.fit(holed, rules="rate + 1 = price / size + 1", settings=LINEAR_SETTINGS)
    assert imputer.fill(holed).equals(truth) and imputer.report.warnings() == []


def test_a_sum_of_rounded_terms_is_found(cli):
    parts = np.random.default_rng(0).uniform(10, 900, (ROWS, 3))
    pl.DataFrame(np.column_stack([parts, parts.sum(axis=1)]).round(2), schema=["a", "b", "c", "all"]).write_csv(
        "in.csv"
    )
    assert "follows from 'a', 'b', 'c'" in cli("inspect", "in.csv").out


def test_the_items_of_a_score_stay_on_their_scale(cli):
    rng = np.random.default_rng(0)
    items = pl.DataFrame({name: rng.choice([-1, 0, 1], ROWS) for name in "abcdef"})
    punch(items.with_columns(score=pl.sum_horizontal(pl.all())), 0.3, skip=["score"]).write_csv("in.csv")
    filled = read(cli("impute", "in.csv", "--draws", 2, *LINEAR).data)
    assert np.abs(filled[items.columns].to_numpy()).max() == 1
    assert filled[items.columns].sum_horizontal().equals(filled["score"], check_names=False)

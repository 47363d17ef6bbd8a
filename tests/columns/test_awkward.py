"""Awkward columns and sizes, filled."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tabfill.cli.app import run
from tests.tables import LINEAR, QUICK, error, fills, homes, punch, read


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    rng, count, folder = np.random.default_rng(0), 800, tmp_path_factory.mktemp("awkward")
    base = rng.normal(size=count)
    first, second = rng.integers(100, 900, (2, count))
    truth = pl.DataFrame(
        {
            "base": base.round(3),
            "constant": ["7.50"] * count,
            "word": ["same"] * count,
            "twin": base.round(3),
            "first": first,
            "second": second,
            "total": first + second,
            "outlier": np.where(np.arange(count) == 1, 1e12, 300 + 50 * base + rng.normal(0, 5, count)).round(1),
            "sparse": (rng.exponential(100, count) * (base > 1)).round(2),
            "share": (1 / (1 + np.exp(-4 * base))).round(3),
            "switch": np.where(base > 0, "Y", "N"),
            "bit": (base > 0.5).astype(int),
            "gaps": np.array([20, 30, 60, 120])[np.digitize(base, [-1, 0, 1])],
            "rare": ["once", "twice", "twice"] + ["usual"] * (count - 3),
            "postcode": np.where(base > 0, "00501", "02134"),
            "endless": np.where(np.arange(count) % 100 == 2, np.inf, base * 2 + rng.normal(0, 0.1, count)).round(2),
        }
    )
    holed = pl.concat([truth[:3], punch(truth[3:400]), truth.clear(1), punch(truth[401:], seed=1)])
    holed.write_csv(folder / "in.csv")
    assert run(["impute", str(folder / "in.csv"), "-o", str(folder / "out.csv"), "--fill-all"]) == 0
    return truth, holed, pl.read_csv(folder / "out.csv", schema=truth.schema)


def test_every_hole_is_filled_and_nothing_else_changes(awkward):
    _, holed, filled = awkward
    assert sum(filled.null_count().row(0)) == 0
    assert all((filled[name] == holed[name]).all() for name in holed.columns)


@pytest.mark.parametrize("name", ["constant", "word", "switch", "bit", "gaps", "postcode"])
def test_only_values_that_occur(awkward, name):
    truth, holed, filled = awkward
    assert set(fills(holed, filled, name)) == set(truth[name])


@pytest.mark.parametrize("name", ["sparse", "share"])
def test_fills_stay_in_range(awkward, name):
    _, holed, filled = awkward
    assert filled[name].is_between(holed[name].min(), holed[name].max()).all()


def test_wild_and_infinite_values_drag_nothing_along(awkward):
    truth, holed, filled = awkward
    assert (fills(holed, filled, "outlier") - fills(holed, truth, "outlier")).abs().median() < 8
    assert error(truth, holed, filled, "base") < 0.25 and fills(holed, filled, "endless").is_finite().all()


def test_twins_and_sums_are_exact(awkward):
    truth, holed, filled = awkward
    for group in (["base", "twin"], ["first", "second", "total"]):
        solvable = holed.select(pl.sum_horizontal(pl.col(group).is_null()) == 1).to_series()
        assert filled.filter(solvable)[group].equals(truth.filter(solvable)[group])


def test_exact_relations_hide_among_many_columns(cli):
    rng = np.random.default_rng(0)
    noise = rng.normal(500, 100, (1400, 1)) + rng.normal(0, 60, (1400, 30))
    code = rng.integers(40, size=1400)
    truth = pl.DataFrame(noise.round(2)).with_columns(
        fee=rng.integers(1, 4, 1400),
        units=rng.integers(1, 50, 1400),
        code=code * 7,
        name=pl.Series([f"item {number}" for number in code]),
    )
    truth = truth.with_columns(
        net=(pl.col("column_1") + pl.col("column_7") - pl.col("column_20") + pl.col("fee")).round(2),
        cost=(pl.col("units") * pl.col("column_3")).round(2),
    )
    holed = punch(truth, 0.1)
    holed.write_csv("in.csv")
    filled = read(cli("impute", "in.csv", *LINEAR).data)
    for group in (["net", "column_1", "column_7", "column_20", "fee"], ["cost", "units", "column_3"], ["code", "name"]):
        solvable = holed.select(pl.sum_horizontal(pl.col(group).is_null()) == 1).to_series()
        assert filled.filter(solvable)[group].equals(truth.filter(solvable)[group])


def test_odd_names_stay(cli):
    header = ',a b,x.y [m],größe,^a.*$,*,a b,"p,q"'
    rows = "".join(
        f"{row},{row % 7},{row % 5}.5,{'' if row == 9 else row % 3},1,2,{'' if row == 4 else row % 4},3\n"
        for row in range(40)
    )
    Path("in.csv").write_text(f"{header}\n{rows}")
    out = cli("impute", "in.csv", "--ignore", "p,q", "--flags", *LINEAR).out
    assert out.startswith(header + ",a b_imputed,") and ",," not in out
    cli("mask", "in.csv", "-o", "holed.parquet", "--mask-output", "mask.csv")
    assert cli("impute", "holed.parquet", "--format", "csv", *LINEAR).out.startswith(
        '"",a b,x.y [m],größe,^a.*$,*,a b.1,'
    )
    assert "^a.*$" in cli("evaluate", "in.csv", "--method", "mean", "--rate", 0.3).out


def test_dates_inform_and_stay_open_unless_asked(cli):
    days = pl.date_range(pl.date(2022, 1, 1), pl.date(2024, 12, 31), eager=True)
    truth = pl.DataFrame(
        {"day": days.dt.strftime("%d.%m.%Y"), "sales": days.dt.weekday() // 6 * 50 + np.arange(len(days)) / 10}
    )
    holed = punch(truth, 0.1)
    holed.write_csv("in.csv")
    cli("fit", "in.csv", "-o", "m.tabfill")
    filled, dated = read(cli("impute", "in.csv", "-m", "m.tabfill").data), holed["day"].is_not_null()
    assert filled["day"].equals(holed["day"])
    assert error(truth.filter(dated), holed.filter(dated), filled.filter(dated), "sales") < 0.25
    assert read(cli("impute", "in.csv", "-m", "m.tabfill", "--fill-all").data)["day"].str.contains(
        r"^\d\d\.\d\d\.202\d$"
    ).sum() == len(days)


def test_holes_that_do_not_apply_stay_open(cli):
    table = homes(400).with_columns(
        trees=pl.when((pl.col("garden") == "yes") & (pl.col("id") % 9 > 0)).then(pl.col("id") % 30)
    )
    table.write_csv("in.csv")
    result = cli("impute", "in.csv", *LINEAR)
    assert read(result.data)["trees"].is_null().equals(table["garden"] == "no") and "--fill-all" in result.err
    assert read(cli("impute", "in.csv", "--fill-all", *LINEAR).data)["trees"].null_count() == 0


@pytest.mark.parametrize("flag", ["--label", "--ignore"])
def test_a_target_does_not_leak(cli, tonight, flag):
    tonight.with_columns(pl.col("price").reverse()).write_csv("other.csv")
    first, second = (read(cli("impute", path, flag, "price", *QUICK).data) for path in ("tonight.csv", "other.csv"))
    assert first.drop("price").equals(second.drop("price")) and first["price"].equals(tonight["price"])


def test_fills_take_the_commonest_spelling_and_cells_stay_as_typed(cli):
    Path("in.csv").write_text("n,colour\n" + "1,Red\n1,Red\n1, RED \n9,blue\n" * 10 + "1,\n")
    out = cli("impute", "in.csv", *LINEAR).out
    assert out.endswith("1, RED \n9,blue\n1,Red\n")


def test_thousands_of_categories_are_used_and_filled(cli):
    shops = np.random.default_rng(0).integers(2000, size=20_000)
    truth = pl.DataFrame(
        {
            "shop": [f"s{shop}" for shop in shops],
            "takings": (shops * 37 % 101 + np.random.default_rng(1).normal(0, 3, 20_000)).round(1),
        }
    )
    holed = punch(truth, 0.05)
    holed.write_csv("in.csv")
    filled = read(
        cli(
            "impute",
            "in.csv",
            "--set",
            "steps=150,members=1,width=16,batch=512",
            "--context",
            "none",
            "--fill-all",
        ).data
    )
    assert filled["shop"].null_count() == 0 and error(truth, holed, filled, "takings") < 0.6


def test_three_rows(cli):
    Path("in.csv").write_text("a,b,c\n1.5,x,10\n,x,30\n2.5,,\n")
    assert re.fullmatch(r"a,b,c\n1.5,x,10\n[12].5,x,30\n2.5,x,[13]0\n", cli("impute", "in.csv").out)


def test_a_short_wide_table_is_no_worse_than_the_mean(cli):
    truth = pl.DataFrame(np.random.default_rng(0).normal(size=(60, 400)).round(3))
    holed = punch(truth)
    holed.write_csv("in.csv")
    filled = read(cli("impute", "in.csv").data)
    assert np.mean([error(truth, holed, filled, name) for name in truth.columns]) < 1.01


def test_the_sample_is_uniform_and_the_checkpoint_does_not_grow(cli):
    pl.DataFrame(
        {"half": np.arange(700_000) // 350_000 * 100 + np.arange(700_000) % 50, "other": np.arange(700_000) % 7 / 4}
    ).write_parquet("in.parquet")
    cli("fit", "in.parquet", "-o", "m.tabfill", "--set", "steps=0,members=1,width=8")
    assert Path("m.tabfill").stat().st_size < 30_000
    assert float(re.search(rb'"centre":([\d.]+)', Path("m.tabfill").read_bytes())[1]) == pytest.approx(74.5, abs=0.5)


def test_a_small_term_is_not_mistaken_for_a_steady_column(cli):
    rng = np.random.default_rng(0)
    steady = pl.DataFrame((20 + rng.normal(size=(1200, 5)) @ rng.normal(size=(5, 140))).round(2))
    steady += pl.DataFrame(rng.normal(size=steady.shape).round(2))
    table = steady.with_columns(
        gross=rng.integers(1000, 9000, 1200), tax=rng.integers(900, size=1200), fee=rng.integers(90, size=1200)
    ).with_columns(net=pl.col("gross") - pl.col("tax") - pl.col("fee"))
    punch(table, 0.15).write_csv("in.csv")
    assert "follows from 'gross', 'tax', 'fee'" in cli("inspect", "in.csv").out

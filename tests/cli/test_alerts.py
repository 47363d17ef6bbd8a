"""Drift in a night's file, and `--fail-on`."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tabfill.cli.app import run
from tests.tables import LINEAR, readings

HOURS = 600
FIRST = pl.col("station") == "site-0-0"


def sensors():
    """A month and a day. It seldom rains, ozone is seldom measured, and the dust sensor is often off for days."""
    table, rng = readings(HOURS + 24, stations=2), np.random.default_rng(0)
    hour, noise = pl.int_range(pl.len()).over("station"), pl.Series(rng.normal(size=table.height))
    return table.with_columns(
        dew=(pl.col("heat") - 4 + noise / 5).round(1),
        rain=pl.when(hour % 100 < 6).then(noise.abs().round(2)).otherwise(0),
        ozone=pl.when(hour % 10 == 0, hour < HOURS).then((40 + noise).round(2)),
        dust=pl.when(hour % 300 >= 100).then((9 + noise.reverse()).round(2)),
        is_tonight=hour >= HOURS,
    )


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sensors")
    sensors().filter(~pl.col("is_tonight")).drop("is_tonight").write_csv(folder / "history.csv")
    assert run(["fit", str(folder / "history.csv"), "-o", str(folder / "model"), "--effort", "fast", *LINEAR]) == 0
    return folder / "model"


@pytest.fixture
def drift(cli, fitted):
    def of_night(status, **changes):
        sensors().filter("is_tonight").drop("is_tonight").with_columns(**changes).write_csv("in.csv")
        flags = "-o", "out.csv", "--summary", "s.json", "--fail-on", "drift", "--columns", "flow"
        cli("impute", "in.csv", "-m", fitted, *flags, status=status)
        assert Path("out.csv").exists() == (status == 0)
        return {(entry["column"], entry["kind"]) for entry in json.loads(Path("s.json").read_text())["drift"]}

    return of_night


def test_a_dry_night_with_a_risen_meter_and_the_usual_outages_is_no_news(drift):
    assert drift(0, meter=pl.col("meter") * 5) == set()


@pytest.mark.parametrize(
    ("name", "change", "kind"),
    [
        ("heat", pl.col("heat") * 1.8 + 32, "out_of_range"),
        ("flow", pl.col("flow") * 1000, "out_of_range"),
        ("dew", pl.when(~FIRST).then("dew"), "suddenly_empty"),
        ("meter", pl.col("meter") * 1000, "out_of_range"),
        ("rain", pl.int_range(pl.len()) / 1e5, "out_of_range"),
        ("heat", pl.when(FIRST).then(pl.col("heat") + 14).otherwise("heat"), "shifted"),
        ("flow", pl.when(FIRST & (pl.int_range(pl.len()) > 9)).then(50.5).otherwise("flow"), "stuck"),
        ("flow", pl.lit(None), "suddenly_empty"),
    ],
)
def test_a_faulty_sensor_stops_the_job(drift, name, change, kind):
    found = drift(3, **{name: change})
    # Of two columns that always went together, either may be the one that moved.
    assert found in ({(name, kind)}, {("dew", "shifted")} if kind == "shifted" else None)


def test_only_the_named_kinds_fail(cli, model, tonight):
    tonight.with_columns(area=80.5).write_csv("in.csv")
    assert "stuck" in cli("impute", "in.csv", "-m", model, "--fail-on", "no_rows,out_of_range").err
    assert "--fail-on stuck: 'area'" in cli("impute", "in.csv", "-m", model, "--fail-on", "no_rows,stuck", status=3).err
    assert cli("impute", "tonight.csv", "-m", model, "--fail-on", "drift").err == ""


def test_a_file_without_rows(cli, model, tonight):
    tonight.clear().write_csv("empty.csv")
    for flags in (["-m", model], []):
        assert "no rows" in cli("impute", "empty.csv", *flags, "--fail-on", "no_rows", status=3).err
    failed = cli("impute", "tonight.csv", "empty.csv", "-m", model, "-o", "out", "--fail-on", "drift", status=3)
    assert "'empty.csv'" in failed.err and not Path("out").exists()


def test_a_check_that_could_never_fail_is_refused(cli, model, tonight):
    assert "did you mean 'stuck'" in cli("impute", "tonight.csv", "-m", model, "--fail-on", "stuk", status=2).err
    assert "-m" in cli("impute", "tonight.csv", "--fail-on", "drift", status=2).err

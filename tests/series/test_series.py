"""Series and panels, through the command."""

import json
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tabfill
from tabfill.cli.app import run
from tabfill.context import windows
from tabfill.tables import batches
from tests.tables import COMMAND, LINEAR_SETTINGS, QUICK, error, fills, punch, read, readings

KEYS = ["station", "time"]
FAST = ["--effort", "fast", "--set", "steps=150,members=1,extensions=0,optimise=off"]


def fit_readings(folder, *flags):
    punch(readings(700), 0.1, skip=KEYS).write_csv(folder / "history.csv")
    assert run(["fit", str(folder / "history.csv"), "-o", str(folder / "model"), *FAST, *flags]) == 0
    return folder / "model"


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    return fit_readings(tmp_path_factory.mktemp("both"))


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    return fit_readings(tmp_path_factory.mktemp("past"), "--context", "past")


@pytest.fixture
def later():
    """New stations, months later, whose meters stand far above all that the model saw."""
    truth = readings(300, seed=1, start=5000)
    holed = punch(truth, skip=KEYS)
    holed.write_csv("later.csv")
    return truth, holed


def fill(cli, model, *words):
    return read(cli("impute", "-m", model, *words).data, try_parse_dates=True)


def test_new_groups_are_filled_closer_than_by_a_straight_line(cli, both, later):
    truth, holed = later
    filled = fill(cli, both, "later.csv")
    lines = holed.with_columns(
        pl.col("heat", "flow", "meter").interpolate().forward_fill().backward_fill().over("station")
    )
    assert error(truth, holed, filled, "heat") < 0.8 * error(truth, holed, lines, "heat")
    for name in ("flow", "meter"):
        assert error(truth, holed, filled, name) < 1.1 * error(truth, holed, lines, name)
    assert error(truth, holed, filled, "state") < 0.15
    assert filled["height"].equals(truth["height"])
    assert filled.select(pl.col("meter").diff().over("station").min()).item() >= 0


def test_the_summaries_say_what_was_used(cli, both, later):
    expected = {"mode": "both", "time": ["time"], "by": ["station"]}
    summary = json.loads(cli("impute", "-m", both, "later.csv", "-o", "out.csv", "--json").out)
    assert summary["context"] == expected and not {drift["column"] for drift in summary["drift"]} & set(KEYS)
    assert [json.loads(cli("inspect", path, "--json").out)["context"] for path in (both, "later.csv")] == [expected] * 2
    assert "of the same 'station'" in cli("inspect", both).out


def test_fills_do_not_depend_on_order_batches_or_format(cli, both, later, monkeypatch):
    monkeypatch.setattr(windows, "LEAST_STEPS", 1)
    monkeypatch.setattr(windows, "STEPS_PER_MARGIN", 1)
    holed = punch(readings(1500, seed=2), skip=KEYS)
    holed = pl.concat([holed, punch(holed[:40], seed=1, skip=KEYS)]).unique(maintain_order=True).with_row_index()
    holed.write_csv("plain.csv")
    expected = fill(cli, both, "plain.csv", "--interval", 0.9)
    monkeypatch.setattr(batches, "CELLS_PER_BATCH", 1)
    monkeypatch.setattr(windows, "BYTES_IN_MEMORY", 1000)
    holed.sample(fraction=1, shuffle=True, seed=0).write_parquet("shuffled.parquet", row_group_size=700)
    cli("impute", "-m", both, "shuffled.parquet", "-o", "out.parquet", "--interval", 0.9)
    assert_frame_equal(pl.read_parquet("out.parquet").sort("index"), expected, check_dtypes=False, check_exact=True)


def test_intervals_cover_and_widen_with_the_gap(cli, both):
    truth = readings(1000, seed=3)
    in_run = pl.int_range(pl.len()) % 100 < 20
    holed = punch(truth, 0.1, skip=KEYS).with_columns(flow=pl.when(~in_run).then("flow"))
    holed.write_csv("runs.csv")
    filled = fill(cli, both, "runs.csv", "--interval", 0.9).with_columns(true=truth["flow"], in_run=in_run)
    covered = pl.col("true").is_between("flow_low", "flow_high").mean()
    width = (pl.col("flow_high") - pl.col("flow_low")).mean()
    single, run_of = filled.group_by("in_run").agg(covered, width).sort("in_run").rows()
    assert 0.8 < single[1] < 0.97 and 0.75 < run_of[1] < 0.98 and run_of[2] > 1.5 * single[2]


def test_a_draw_is_a_path(cli, both):
    truth = readings(1000, seed=3)
    holed = truth.with_columns(
        pl.when(pl.int_range(pl.len()) % 100 >= 30).then(pl.col("flow", "meter", "state")).name.keep()
    )
    holed.write_csv("runs.csv")
    first, second = fill(cli, both, "runs.csv", "--draws", 2).partition_by(".imp")
    in_gap = holed["flow"].is_null() & holed["flow"].shift().is_null() & (truth["station"] == truth["station"].shift())
    steps = [table["flow"].diff().filter(in_gap).abs().mean() for table in (first, truth)]
    assert 0.6 < steps[0] / steps[1] < 1.5
    assert (fills(holed, first, "flow") - fills(holed, second, "flow")).abs().mean() > 1.5 * steps[1]
    assert first.select(pl.col("meter").diff().over("station").min()).item() >= 0
    assert (first["state"] != first["state"].shift()).filter(in_gap).mean() < 0.2


def test_history_informs_and_is_not_written(cli, both, later):
    truth = later[0]
    is_last = pl.col("time") == pl.col("time").max()
    truth.filter(~is_last).write_parquet("earlier.parquet")
    truth.filter(is_last).with_columns(flow=None, height=None).write_csv("tonight.csv")
    alone, informed = fill(cli, both, "tonight.csv"), fill(cli, both, "tonight.csv", "--history", "earlier.parquet")
    true = truth.filter(is_last)
    assert alone["flow"].null_count() == 0 and informed["height"].equals(true["height"])
    assert (informed["flow"] - true["flow"]).abs().max() < 6
    assert "goes with a saved model" in cli("impute", "later.csv", "--history", "earlier.parquet", status=2).err
    cli("impute", "-m", both, "tonight.csv", "--history", "later.csv", "-o", "later.csv", status=2)


def test_a_history_that_repeats_the_files_rows_changes_nothing(cli, both, later):
    later[1].write_parquet("same.parquet")
    assert fill(cli, both, "later.csv", "--history", "same.parquet").equals(fill(cli, both, "later.csv"))


def test_quarters_are_a_time(cli):
    levels = np.random.default_rng(0).normal(size=120).cumsum().round(2)
    quarters = [f"{1990 + row // 4} Q{row % 4 + 1}" for row in range(120)]
    pl.DataFrame({"quarter": quarters, "level": levels}).sample(fraction=1, shuffle=True, seed=0).write_csv("in.csv")
    assert json.loads(cli("inspect", "in.csv", "--json").out)["context"]["time"] == ["quarter"]


def test_a_row_without_a_key_is_filled_from_its_own_cells(cli, both, later):
    stray = later[1].with_row_index().with_columns(time=pl.when(pl.col("index") % 50 > 0).then("time"))
    stray.write_csv("stray.csv")
    stray.filter(pl.col("time").is_null()).write_csv("alone.csv")
    assert (
        fill(cli, both, "stray.csv")
        .filter(pl.col("time").is_null())
        .drop("time")
        .equals(fill(cli, both, "alone.csv").drop("time"))
    )


def test_past_never_reads_a_later_row(cli, past, later):
    truth, holed = later
    is_early = pl.col("time") < holed["time"][200]
    changed = punch(readings(330, seed=1, start=5000), 0.5, seed=5, skip=KEYS).with_columns(pl.col("heat") * 3)
    pl.concat([holed.filter(is_early), changed.filter(~is_early)]).write_csv("changed.csv")
    filled, other = (fill(cli, past, name, "--interval", 0.9) for name in ("later.csv", "changed.csv"))
    assert_frame_equal(filled.filter(is_early), other.filter(is_early), check_exact=True)
    previous = holed.with_columns(pl.col("heat").forward_fill().backward_fill().over("station"))
    is_started = holed.select(pl.col("heat").forward_fill().over("station").is_not_null()).to_series()
    truth, holed, filled, previous = (table.filter(is_started) for table in (truth, holed, filled, previous))
    assert error(truth, holed, filled, "heat") < 1.1 * error(truth, holed, previous, "heat")


def test_past_streams_and_gives_the_fills_of_the_file(cli, past, later):
    later[1].sort("time").write_csv("sorted.csv")
    lines = Path("sorted.csv").read_bytes().splitlines(keepends=True)
    with subprocess.Popen(
        [*COMMAND, "impute", "-q", "-m", past], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdin.write(b"".join(lines[:301]))
        child.stdin.flush()
        early = b"".join(child.stdout.readline() for _ in range(200))
        child.stdin.write(b"".join(lines[301:]))
        child.stdin.close()
        assert early + child.stdout.read() == cli("impute", "-m", past, "sorted.csv").data


def test_a_pipe_is_filled_as_its_file(cli, both, later):
    piped = subprocess.run([*COMMAND, "impute", "-m", both], input=Path("later.csv").read_bytes(), capture_output=True)
    assert piped.stdout == cli("impute", "-m", both, "later.csv").data


def test_a_season_that_the_model_never_saw_is_warned_of(cli, both, later):
    later[1].unique("station").with_columns(heat=None).write_csv("alone.csv")
    assert "time of year" in cli("impute", "-m", both, "alone.csv").err


def test_python_takes_a_pandas_index_for_keys(cli, both, later):
    table = later[1].to_pandas().set_index(KEYS)
    filled = tabfill.load(both).fill(table, flags=True)
    assert filled.index.equals(table.index) and "station_imputed" not in filled
    assert filled["heat"].tolist() == fill(cli, both, "later.csv")["heat"].to_list()
    one = table.loc["site-1-0", ["flow"]].rename_axis(None)
    imputer = tabfill.fit(one, effort="fast", settings=LINEAR_SETTINGS)
    assert imputer.fill(one[-5:].assign(flow=np.nan), history=one[:-5])["flow"].notna().all()
    assert imputer.report.context == {"mode": "both", "time": ["index"], "by": []}


def test_a_patient_s_own_cells_are_copied_and_never_saved(cli):
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 6)
    truth = pl.DataFrame(
        {
            "patient": 1000 + 7 * patient,
            "day": rng.integers(20, 200, (60, 6)).cumsum(axis=1).ravel(),
            "born": (rng.uniform(1930, 1990, 60)[patient]).round(3),
            "pressure": (rng.normal(130, 15, 60)[patient] + rng.normal(0, 2, 360)).round(),
        }
    )
    holed = punch(truth, 0.15, skip=["patient", "day"])
    holed.write_parquet("visits.parquet")
    cli("fit", "visits.parquet", "-o", "model", *QUICK)
    cli("impute", "-m", "model", "visits.parquet", "-o", "out.parquet", "--flags")
    filled = pl.read_parquet("out.parquet")
    assert filled["born"].equals(truth["born"]) and filled["born_imputed"].equals(holed["born"].is_null())
    assert error(truth, holed, filled, "pressure") < 0.3
    holed.with_columns(born=pl.when(pl.col("patient") > 1000).then("born")).write_csv("stranger.csv")
    result = cli("impute", "-m", "model", "stranger.csv")
    assert abs(read(result.data)["born"][0] - truth["born"].mean()) < 3 and "typical value" in result.err
    assert str(truth["born"][0]).encode() not in Path("model").read_bytes()


def test_a_table_larger_than_its_sample_is_learned_from_stretches(cli, monkeypatch):
    monkeypatch.setattr("tabfill.tables.sampling.SAMPLE_CELLS", 1)
    monkeypatch.setattr("tabfill.context.sampling.MOST_ROWS", 2000)
    monkeypatch.setattr("tabfill.context.sampling.LONG_GROUP", 700)
    truth = readings(6000).select(*KEYS, "flow")
    holed = punch(truth, seed=1, skip=KEYS)
    holed.write_csv("long.csv")
    lines = holed.with_columns(pl.col("flow").interpolate().forward_fill().backward_fill().over("station"))
    filled = read(cli("impute", "long.csv", *FAST).data)
    assert error(truth, holed, filled, "flow") < 1.05 * error(truth, holed, lines, "flow")


def test_dry_days_stay_dry_and_angles_go_the_short_way_round(cli):
    rng, days = np.random.default_rng(0), np.arange(900)
    is_wet = np.convolve(rng.normal(size=909), np.ones(10), "valid") > 3
    truth = pl.DataFrame(
        {
            "step": days,
            "rain_mm": (is_wet * rng.gamma(4, 2, 900)).round(1),
            "wind_direction": (np.cumsum(rng.normal(3, 6, 900)) % 360).round(),
        }
    )
    holed = punch(truth, 0.15, skip=["step"])
    holed.write_csv("weather.csv")
    filled = read(cli("impute", "weather.csv", *FAST).data)
    assert (fills(holed, filled, "rain_mm").filter(fills(holed, truth, "rain_mm") == 0) == 0).mean() > 0.8
    turns = fills(holed, filled, "wind_direction") - fills(holed, truth, "wind_direction")
    assert ((turns + 180) % 360 - 180).abs().max() < 40


@pytest.mark.parametrize(("old", "new"), [(b'"order":3', b'"order":2'), (b'"constant":[6]', b'"constant":[9]')])
def test_a_damaged_series_model_gets_one_clear_error(cli, both, later, old, new):
    with zipfile.ZipFile(both) as whole, zipfile.ZipFile("damaged", "w") as damaged:
        for name in whole.namelist():
            damaged.writestr(name, whole.read(name).replace(old, new))
    assert "damaged checkpoint" in cli("impute", "-m", "damaged", "later.csv", status=1).err


def test_intervals_widen_in_a_season_that_is_unlike_the_history(cli, both):
    table = readings(500, seed=2, start=700)
    # The stations no longer share their weather, and it is hotter than ever before.
    truth = table.with_columns(heat=pl.col("heat") + 25 + 2 * (pl.col("flow") - 50))
    truth.with_columns(heat=pl.when(pl.int_range(pl.len()) % 70 >= 12).then("heat")).write_csv("summer.csv")
    filled = fill(cli, both, "summer.csv", "--interval", 0.9)
    assert 0.8 < truth["heat"].is_between(filled["heat_low"], filled["heat_high"]).mean() < 0.99

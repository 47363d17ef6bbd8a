"""Hiding and scoring in a series."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.tables import LINEAR, homes, read, readings

CELLS = ["heat", "flow", "meter", "state", "height"]


def results(cli, *words):
    return {one["method"]: one for one in json.loads(cli("evaluate", "in.csv", "--json", *words).out)["results"]}


@pytest.mark.parametrize("mechanism", ["runs", "outages"])
def test_mask_hides_runs_in_time_whatever_the_order_of_the_file(cli, mechanism):
    readings().sample(fraction=1, shuffle=True, seed=0).write_csv("in.csv")
    holed = read(cli("mask", "in.csv", "--mechanism", mechanism, "--rate", 0.25).data)
    assert holed.select("station", "time").null_count().row(0) == (0, 0)
    holes = holed.sort("station", "time").select(pl.col(CELLS).is_null()).to_numpy()
    assert holes.sum() == holes.size / 4
    assert (holes[1:] & holes[:-1]).sum() > 0.85 * holes.sum()
    assert (holes.all(axis=1).sum() > 0.95 * holes.any(axis=1).sum()) == (mechanism == "outages")


def test_baselines_are_what_their_names_say(cli):
    truth = readings().select("station", "time", "flow")
    truth.write_csv("in.csv")
    holed = read(cli("mask", "in.csv", "--mechanism", "runs").data)
    flow = pl.col("flow")
    lines = {"interpolate": flow.interpolate(), "previous": flow, "group-mean": flow.fill_null(flow.mean())}
    found = results(cli, "--mechanism", "runs", "--method", ",".join(lines))
    for name, line in lines.items():
        filled = holed.select(line.forward_fill().backward_fill().over("station")).to_series()
        misses = (filled - truth["flow"]).filter(holed["flow"].is_null())
        assert found[name]["columns"][0]["rmse"] == pytest.approx(np.sqrt((misses**2).mean()), rel=0.01)


def test_evaluate_hides_runs_as_the_file_has_them_and_plots_them(cli):
    in_run = pl.int_range(pl.len()) % 150 < 25
    readings().with_columns(flow=pl.when(~in_run).then("flow")).write_csv("in.csv")
    own = results(cli, "--method", "interpolate", "--report", "page.html")["interpolate"]
    single = results(cli, "--method", "interpolate", "--mechanism", "mcar", "--columns", "flow")["interpolate"]
    assert own["error"] > 1.7 * single["error"]
    assert "Fills by interpolate against time" in Path("page.html").read_text()


def test_folds_keep_neighbours_together(cli):
    readings().select("station", "time", "flow").write_csv("in.csv")
    whole, folded = (results(cli, "--method", "interpolate", *flags)["interpolate"] for flags in ([], ["--folds", 8]))
    assert folded["rmse"] == pytest.approx(whole["rmse"], rel=0.15)


def test_blend_is_scored_with_its_other_rows(cli):
    readings().select("station", "time", "heat", "flow").write_csv("in.csv")
    found = results(cli, "--method", "blend,interpolate", "--effort", "fast", *LINEAR)
    assert found["blend"]["error"] < found["interpolate"]["error"] and 0.8 < found["blend"]["coverage"] < 0.97


def test_series_baselines_need_keys(cli):
    homes(200).write_csv("in.csv")
    assert "give --time or --by" in cli("evaluate", "in.csv", "--method", "previous", status=1).err

"""With --effort best, a table's similar rows inform each other."""

import json
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tabfill
from tabfill.cli.app import run
from tests.tables import COMMAND, QUICK, error, punch, read

BEST = ["--effort", "best", *QUICK]


def samples(distinct, repeats, seed):
    """Unrelated measurements, so that only a repeat of a row says anything about it."""
    rng = np.random.default_rng(seed)
    numbers = {name: rng.normal(50, 10, distinct).round(2) for name in "abcde"}
    table = pl.DataFrame(numbers | {"kind": rng.choice(["red", "white", "rosé"], distinct)})
    return pl.concat([table] * repeats).sample(fraction=1, shuffle=True, seed=seed)


@pytest.fixture(scope="module")
def best_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("similar")
    punch(samples(300, 3, seed=0)).write_csv(folder / "history.csv")
    assert run(["fit", str(folder / "history.csv"), "-o", str(folder / "best.tabfill"), *BEST]) == 0
    return folder / "best.tabfill"


def test_repeats_in_the_file_being_filled_give_its_holes(cli, best_model):
    (holed := punch(truth := samples(200, 3, seed=1))).write_csv("in.csv")
    result = cli("impute", "in.csv", "-m", best_model, "--summary", "s.json")
    assert error(truth, holed, read(result.data), "a") < 0.5 and error(truth, holed, read(result.data), "kind") < 0.3
    assert json.loads(Path("s.json").read_text())["context"]["mode"] == "similar"
    piped = subprocess.run([*COMMAND, "impute", "-m", best_model], input=Path("in.csv").read_bytes(), stdout=-1)
    assert piped.stdout == result.data


def test_a_similar_row_adds_no_confidence(best_model):
    filled = tabfill.load(best_model).fill(punch(samples(200, 1, seed=4), 0.5), interval=0.9)
    repeated = tabfill.load(best_model).fill(punch(samples(200, 3, seed=4)), interval=0.9)
    assert max(filled["kind_confidence"].max(), repeated["kind_confidence"].max()) < 0.7


def test_the_order_of_the_rows_and_the_batches_do_not_matter(best_model, monkeypatch):
    holed, imputer = punch(samples(500, 3, seed=2)), tabfill.load(best_model)
    filled = imputer.fill(holed)
    monkeypatch.setattr("tabfill.tables.batches.CELLS_PER_BATCH", 1)
    assert imputer.fill(holed.reverse()).reverse().equals(filled)


@pytest.mark.parametrize("rows", [1, 3, 400])
def test_a_file_without_repeats_is_filled_about_as_well_as_by_the_mean(best_model, rows):
    holed = samples(rows, 1, seed=3).with_columns(a=pl.when(pl.int_range(pl.len()) % 4 > 0).then("a"))
    fills = tabfill.load(best_model).fill(holed)["a"].filter(holed["a"].is_null())
    assert (fills - 50).abs().mean() < 3


def test_fit_and_impute_agree_and_context_none_turns_it_off(cli, best_model):
    history = best_model.with_name("history.csv")
    assert cli("impute", history, *BEST).data == cli("impute", history, "-m", best_model).data
    cli("impute", history, *BEST, "--context", "none", "--summary", "s.json")
    assert json.loads(Path("s.json").read_text())["context"]["mode"] == "none"


def test_a_table_that_gains_nothing_gets_a_model_of_single_rows(cli):
    punch(samples(900, 1, seed=4)).write_csv("in.csv")
    fitted = json.loads(cli("fit", "in.csv", "-o", "m.tabfill", "--json", *BEST).out)
    assert fitted["context"]["mode"] == "none"

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tabfill.pipeline.profile import profile_table
from tests.tables import LINEAR, QUICK, homes, punch


@pytest.fixture
def evaluate(cli):
    return lambda *words: json.loads(cli("evaluate", *words, "--json").out)["results"]


def test_scores_of_another_tools_output(evaluate):
    Path("full.csv").write_text("n,c\n0,a\n10,a\n4,b\n2,a\n8,b\n")
    Path("holed.csv").write_text("n,c\n0,a\n10,a\n,\n2,\n,b\n")
    Path("other.csv").write_text("n,c\n0,a\n10,a\n4.8,b\n2,b\n6,b\n")
    (result,) = evaluate("holed.csv", "--truth", "full.csv", "--filled", "other.csv")
    numbers, words = result["columns"]
    assert (numbers["rmse"], numbers["mae"], numbers["plain_rmse"]) == pytest.approx((2.5**0.5, 1.5, 8**0.5))
    assert (words["wrong"], words["error"]) == (0.5, 1)
    assert (result["error"], result["rmse"]) == pytest.approx((((2.5 / 8) ** 0.5 + 1) / 2, 2.5**0.5 / 10))


def test_noise_cannot_be_predicted(cli, evaluate):
    pl.DataFrame(np.random.default_rng(0).normal(size=(1400, 5)).round(3)).write_csv("in.csv")
    (result,) = evaluate("in.csv")
    assert 0.97 < result["error"] < 1.04 and not any(column["predictable"] for column in result["columns"])
    assert "Cannot be predicted" in cli("evaluate", "in.csv", "--method", "em").out


def test_sentinels_and_wild_values_do_not_flatter(evaluate):
    values = np.random.default_rng(0).normal(50, 10, (300, 2))
    values[:40, 0], values[0, 1] = -999, 1e12
    pl.DataFrame(values).write_csv("in.csv")
    assert [column["error"] for column in evaluate("in.csv", "--method", "mean")[0]["columns"]] == pytest.approx([1, 1])


def test_nothing_is_learned_from_a_scored_cell(evaluate, monkeypatch):
    values, seen = np.random.default_rng(0).normal(size=(300, 3)), []
    pl.DataFrame(values).write_parquet("in.parquet")
    monkeypatch.setattr(
        "tabfill.evaluation.experiment.profile_table",
        lambda rows, *rest: seen.append(rows.frame) or profile_table(rows, *rest),
    )
    (result,) = evaluate("in.parquet", "--method", "mean", "--rate", 0.3)
    assert [column["cells"] for column in result["columns"]] == list(seen[0].null_count().row(0)) == [90] * 3
    evaluate("in.parquet", "--method", "mean", "--folds", 3)
    assert [frame.height for frame in seen[1:]] == [200] * 3


def test_the_files_own_patterns_are_the_default(evaluate):
    punch(homes(600), skip=["id", "town", "rooms", "garden"]).write_csv("in.csv")
    (result,) = evaluate("in.csv", "--method", "em")
    assert result["mechanism"] == "own patterns" and [column["name"] for column in result["columns"]] == [
        "area",
        "price",
    ]


def test_baselines_folds_and_the_label(evaluate):
    homes(300).write_csv("in.csv")
    results = evaluate("in.csv", "--method", "mean,knn,mice,missforest,svd,em", "--folds", 2, "--label", "garden")
    mean, *others = results
    assert mean["error"] == pytest.approx(1, abs=0.05) and mean["error_std"] >= 0 and mean["runs"] == 2
    for result in others:
        assert (
            result["error"] < 0.8
            and result["auroc"] > mean["auroc"]
            and result["accuracy_complete"] == mean["accuracy_complete"]
        )
        assert result["congeniality_l1"] > result["congeniality_l2"] > 0


def test_a_test_rows_label_never_informs_its_fills(evaluate):
    rng = np.random.default_rng(0)
    label = rng.integers(2, size=1000)
    pl.DataFrame({"x": label + rng.normal(0, 0.1, 1000), "y": label}).write_csv("in.csv")
    (result,) = evaluate(
        "in.csv",
        "--method",
        "dtae-cgan",
        "--label",
        "y",
        "--rate",
        0.6,
        "--set",
        "steps=200,channels=4,members=1,optimise=off",
    )
    assert result["error"] < 0.7 and result["accuracy"] < 0.8 < result["accuracy_complete"]


def test_sweeps(evaluate):
    homes(400).write_csv("in.csv")
    results = evaluate(
        "in.csv", "--method", "em", "--rate", "0.1,0.6", "--rows", "100,400", "--features", "2,5", "--repeats", 2
    )
    assert [(one["rows"], one["features"], one["rate"]) for one in results] == [
        (rows, width, rate) for rows in (100, 400) for width in (2, 5) for rate in (0.1, 0.6)
    ]
    assert len(results[0]["columns"]) < len(results[2]["columns"]) == 5 and results[-2]["error"] < results[-1]["error"]


def test_a_stale_model_is_noticed(cli, evaluate, model):
    homes(1000, seed=3).write_csv("fresh.csv")
    homes(1000, seed=3).with_columns(pl.col("price").reverse()).write_csv("changed.csv")
    (result,) = evaluate("fresh.csv", "-m", model, "--max-error", 0.6)
    assert 0.85 < result["coverage"] < 0.97 and result["spread_gap"] < 0.05 and result["correlation_gap"] < 0.05
    assert "--max-error" in cli("evaluate", "changed.csv", "-m", model, "--max-error", 0.6, status=3).err


def test_a_few_rows_fail_only_beyond_their_noise(cli, evaluate, model):
    few = homes(16, seed=4)
    few.write_csv("few.csv")
    few.with_columns(pl.col("price", "town").reverse()).write_csv("changed.csv")
    (result,) = evaluate("few.csv", "-m", model, "--max-error", 0.13)
    assert result["error_low"] < 0.13 < result["error"] and result["runs"] > 1
    assert "sampling noise" in cli("evaluate", "changed.csv", "-m", model, "--max-error", 0.5, status=3).err


def score_given(evaluate, full, holed, other, *words):
    for name, columns in {"full": full, "holed": full | holed, "other": full | other}.items():
        pl.DataFrame(columns, strict=False).write_csv(f"{name}.csv")
    (result,) = evaluate("holed.csv", "--truth", "full.csv", "--filled", "other.csv", *words)
    return {column["name"]: column for column in result["columns"]}


def test_positive_amounts_have_a_relative_error(evaluate):
    full = {"mass": [10, 30, 10, 100, 1000], "change": [-1, 1, 2, 3, 4], "year": [2007, 2009, 2007, 2008, 2009]}
    holed = {name: cells[:2] + [None] * 3 for name, cells in full.items()}
    columns = score_given(evaluate, full, holed, {"mass": [10, 30, 11, 80, 1500]})
    assert (columns["mass"]["relative_error"], columns["mass"]["plain_relative_error"]) == pytest.approx((0.2, 0.98))
    assert columns["mass"]["mean_relative_error"] > 0
    assert "relative_error" not in columns["change"] | columns["year"]


def test_angles_are_scored_around_the_circle(evaluate):
    full, holed, other = ({"wind": [340, 20, *rest], "n": [1, 2, 3, 4]} for rest in ([355, 10], [None, None], [5, 350]))
    wind = score_given(evaluate, full, holed, other, "--type", "wind=cyclic")["wind"]
    assert (wind["mae"], wind["plain_mae"]) == pytest.approx((15, 7.5)) and "relative_error" not in wind
    pl.DataFrame(np.random.default_rng(0).normal(0, 20, (500, 2)).round() % 360, ["wind_dir", "bearing"]).write_csv(
        "in.csv"
    )
    for column in evaluate("in.csv", *LINEAR)[0]["columns"]:
        assert column["rmse"] < 25 and column["coverage"] > 0.75 and 40 < column["width"] < 100


def test_weights_count_in_the_scores_and_the_plain_fills(cli, evaluate):
    full = {"n": [0, 10, 4, 4, 8], "c": list("ababb"), "w": [1, 3, 1, None, 7]}
    holed = {"n": [0, 10, None, None, None], "c": ["a", "b", None, "b", None], "w": [None, 3, 1, None, 7]}
    columns = score_given(evaluate, full, holed, {"n": [0, 10, 4, 9, 9], "c": list("abbbb")}, "--weights", "W")
    # The missing weight is 2, so the mean is 7.5.
    assert (columns["n"]["mae"], columns["n"]["plain_mae"]) == pytest.approx((1.7, 1.4))
    assert columns["c"]["wrong"] == pytest.approx(1 / 8) and "w" not in columns
    homes(200).with_columns(w=pl.col("area") ** 4 // 1000).write_csv("in.csv")
    (result,) = evaluate("in.csv", "--weights", "w", "--method", "mean", "--label", "garden")
    assert [column["name"] for column in result["columns"]] == ["town", "area", "rooms", "price"]
    assert result["error"] == pytest.approx(1, abs=0.01)
    homes(20).with_columns(w=pl.col("id") - 2).write_csv("in.csv")
    assert "'-1' in line 2" in cli("evaluate", "in.csv", "--weights", "w", status=1).err


def test_the_report_is_self_contained_and_escapes(cli):
    name = "<script>alert(1)</script>$^$"
    homes(200).with_columns(pl.col("town").replace("Ashby", "<script>$^$")).rename({"town": name}).write_csv("in.csv")
    cli("evaluate", "in.csv", "--report", "r.html", "--rate", "0.1,0.3", "--method", "blend,mean", *QUICK)
    page = Path("r.html").read_text()
    assert "<script" not in page and "&lt;script&gt;alert(1)" in page
    assert re.findall(r'(?:src|href)="(\w+):', page) == ["data"] * 9

import base64
import html
import os
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tabfill.review.samples import Smallest
from tests.tables import LINEAR, homes, punch

SERIES = Path(__file__).parent.parent / "methods/format-3/series"


def section(title):
    return Path("r.html").read_text().split(f"<h2>{title}</h2>")[1].split("<h2>")[0]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def pictures(markup):
    """The texts in each picture, under its caption."""
    found = re.findall(r'<figcaption>(.*?)</figcaption><img src="data:image/svg\+xml;base64,([^"]+)', markup)
    return {name: re.findall(r">([^<]+)</text>", base64.b64decode(data).decode()) for name, data in found}


def test_the_page_tells_of_the_fills_that_are_shipped(cli, model, tonight):
    mails = pl.Series("mail", [f"owner{row}@example.com" if row % 3 else None for row in range(300)])
    tonight.with_columns(mails).write_csv("in.csv")
    filled = cli("impute", "in.csv", "-m", model, "--report", "r.html", "--changes", "c.parquet").data
    assert filled == cli("impute", "in.csv", "-m", model).data
    page, changes = Path("r.html").read_text(), pl.read_parquet("c.parquet")
    assert f"{changes['value'].count()} of {len(changes)} holes in 300 rows" in words(page)
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"} and "example.com" not in page
    assert "mail 100 the model does not know the column" in words(section("What stayed open, and why"))
    assert re.search(
        r"price \d+ \d+% \d+ 0 ±[\d,]+ ±[\d,]+ \(\w+\) (high|fair)", words(section("The columns with holes"))
    )
    drawn = pictures(section("Observed against filled values"))
    assert len(drawn) == 5 and all({"observed", "filled"} <= set(texts) for texts in drawn.values())
    least = changes.drop_nulls("confidence").sort("confidence").row(0, named=True)
    first = re.search(r"Row (\d+): (\w+) is filled with (\w+)", words(section("The least certain categories")))
    line = changes.filter(row=int(first[1]), column=first[2]).row(0, named=True)
    assert (line["value"], line["confidence"]) == (first[3], least["confidence"])
    widest = changes.filter(column="price").sort(pl.col("low") - pl.col("high")).row(0, named=True)
    assert f"Row {widest['row']}: price is filled with {widest['value']}" in words(section("The least certain numbers"))


def test_a_rule_and_the_odd_fill_that_it_gives_are_shown_and_names_stay_text(cli):
    rng, name = np.random.default_rng(0), "<script>$^$"
    table = pl.DataFrame({"a": rng.normal(50, 5, 300).round(1), name: rng.normal(20, 5, 300).round(1)})
    table[16, "a"] = 75.0
    table.with_columns(total=(table["a"] + table[name]).round(1)).with_columns(
        table["a"].clone().scatter(range(10, 20), None), table[name].clone().scatter(range(30, 40), None)
    ).write_csv("in.csv")
    cli("impute", "in.csv", "--report", "r.html", *LINEAR)
    assert "<script" not in Path("r.html").read_text() and name in words(section("The rules and relations"))
    assert "20 worked out exactly" in words(Path("r.html").read_text())
    assert "Row 17: a is filled with 75" in words(section("The most unusual fills"))


def test_a_panel_is_drawn_against_time(cli):
    cli("impute", SERIES / "holed.csv", "-m", SERIES / "blend.tabfill", "--report", "r.html")
    heat = pictures(section("Fills against time"))["heat"]
    assert {"observed", "filled", "90% interval", "time"} <= set(heat)
    assert sum(text.startswith("station: ") for text in heat) >= 2


@pytest.mark.parametrize(
    "command",
    [["impute", "--rule", "cost = 2 * size", "--rule", "twice = 2 * area", *LINEAR], ["evaluate", "--method", "mean"]],
    ids=lambda words: words[0],
)
def test_axes_are_logarithmic_where_the_column_is(cli, command):
    sizes = np.random.default_rng(0).lognormal(9, 2.5, 200).round()
    table = homes(200).select("area", size=sizes, cost=2 * sizes, twice=2 * pl.col("area"))
    punch(table, skip=["area", "size"]).write_csv("in.csv")
    cli(*command, "in.csv", "--report", "r.html")
    drawn = {name.partition(":")[0]: texts for name, texts in pictures(Path("r.html").read_text()).items()}
    assert "value (log scale)" in drawn["cost"] and "value" in drawn["twice"] and "10,000" in drawn["cost"]


def test_a_failed_check_still_gives_the_page_and_an_input_is_never_replaced(cli, model, tonight):
    command = ["impute", "tonight.csv", "-m", model, "-o", "out.csv", "--columns", "area"]
    cli(*command, "--report", "tonight.csv", status=2)
    cli(*command, "--report", "r.html", "--max-missing", 0.01, status=3)
    assert sorted(os.listdir()) == ["r.html", "tonight.csv"] and pl.read_csv("tonight.csv").equals(tonight)
    assert "held back, as a check failed. --max-missing" in words(Path("r.html").read_text())


def test_a_sample_keeps_its_size_and_the_same_values_however_they_arrive():
    ranks, whole, batched = np.random.default_rng(0).random(10_000), Smallest(50), Smallest(50)
    whole.add(ranks, np.arange(10_000.0))
    for rows in np.array_split(np.arange(10_000), 37):
        batched.add(ranks[rows], rows.astype(float))
    assert sorted(batched.values) == sorted(whole.values) == sorted(np.argsort(ranks)[:50])

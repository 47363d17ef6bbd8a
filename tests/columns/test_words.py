"""The words of a text column inform the other columns, and leave no person in a checkpoint."""

import json
import zipfile

import numpy as np
import polars as pl
import pytest

from tabfill.cli.app import run
from tabfill.columns.words.vocabulary import fingerprint
from tests.tables import LINEAR, error, punch, read

AISLES = {"chair": "home", "sofa": "home", "rice": "food", "pasta": "food", "kite": "toys", "puzzle": "toys"}
BRANDS = ["Acme", "Luma", "Nova", "Orion", "Vega", "Apex"]
SYLLABLES = ["ka", "zu", "bor", "wi", "tel", "mo", "rax", "du", "fen", "shi"]


def products(rows, seed=0):
    rng = np.random.default_rng(seed)
    things = rng.choice(list(AISLES), rows)
    return pl.DataFrame(
        {
            "product": [f"{rng.choice(BRANDS)} {thing} {rng.integers(1000)}" for thing in things],
            "aisle": [AISLES[thing] for thing in things],
            "stock": rng.integers(100, size=rows),
        }
    )


def surnames(count):
    return ["".join(SYLLABLES[int(digit)] for digit in f"{number:03}").title() for number in range(count)]


def stored(path):
    schema = json.loads(zipfile.ZipFile(path).read("tabfill.json"))["profile"]["schema"]
    return {known for one in schema["vocabularies"] for group in one["groups"] for known in group["fingerprints"]}


def informing(cli, frame, *flags):
    frame.write_csv("in.csv")
    columns = json.loads(cli("inspect", "in.csv", "--json", *flags).out)["columns"]
    assert [one["name"] for one in columns] == frame.columns
    return [one["name"] for one in columns if "common words" in one["note"]]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    products(300).write_csv(folder / "history.csv")
    assert run(["fit", str(folder / "history.csv"), "-o", str(folder / "shop.tabfill"), "--effort", "fast"]) == 0
    return folder / "shop.tabfill"


def test_a_products_name_gives_its_aisle_and_stays_as_it_is(cli, shop):
    truth = products(200, seed=1).with_columns(pl.col("product").str.to_uppercase())
    holed = punch(truth)
    holed.write_csv("in.csv")
    filled = read(cli("impute", "in.csv", "-m", shop, "--summary", "s.json").data)
    is_named = holed["product"].is_not_null()
    assert filled["aisle"].filter(is_named).equals(truth["aisle"].filter(is_named))
    assert filled["product"].equals(holed["product"]) and filled["aisle"].null_count() == 0
    with open("s.json") as summary:
        assert [one["name"] for one in json.load(summary)["columns"]] == truth.columns


def test_unseen_words_and_a_lost_column_leave_the_model_unsure(cli, shop):
    holed, chances = punch(products(200, seed=1), skip=["product"]), []
    for frame in (holed.with_columns(product=pl.lit("Zenith lamp")), holed.drop("product")):
        frame.write_csv("in.csv")
        result = cli("impute", "in.csv", "-m", shop, "--interval", "0.9")
        chances.append(read(result.data)["aisle_confidence"].filter(holed["aisle"].is_null()))
        assert ("the words of 'product'" in result.err) == ("product" not in frame.columns)
    assert chances[0].equals(chances[1]) and chances[0].mean() < 0.7


def test_a_checkpoint_has_only_fingerprints_of_the_telling_words(shop):
    assert stored(shop) == set(map(fingerprint, AISLES))
    assert [word for word in (*AISLES, *BRANDS) if word.lower().encode() in shop.read_bytes().lower()] == []


def test_of_people_only_titles_are_kept_even_in_a_series(cli):
    rng = np.random.default_rng(0)
    is_child, families = rng.random(240) < 0.3, np.repeat(surnames(12), 20)
    truth = pl.DataFrame(
        {
            "name": [
                f"{family}, {'Master' if child else 'Mr'}. {given}"
                for family, child, given in zip(families, is_child, surnames(240), strict=True)
            ],
            "note": [
                f"ask Dr {one} at 12 {one} Lane for {other}" for one, other in zip(families, surnames(240), strict=True)
            ],
            "day": np.arange(240),
            "deck": np.arange(240) // 20,
            "age": np.where(is_child, rng.integers(1, 10, 240), rng.integers(30, 50, 240)),
        }
    )
    holed = punch(truth, skip=["name", "note", "day"])
    holed.write_csv("in.csv")
    cli("fit", "in.csv", "-o", "m", "--time", "day", "--context", "both", *LINEAR)
    assert stored("m") == {fingerprint("master"), fingerprint("mr")}
    assert error(truth, holed, read(cli("impute", "in.csv", "-m", "m").data), "age") < 0.8


@pytest.mark.parametrize(
    ("name", "spelling", "is_used"),
    [
        ("item", "{brand} {thing} {row}", True),
        ("name", "{brand} {thing} {row}", True),
        ("item", "{brand} lamp {row}", False),
        ("item", "{thing} {row}", False),
        ("item", "{brand}-{thing}-{row}", False),
        ("item_id", "{brand} {thing} {row}", False),
        ("item", "{surname}.{brand}@{thing}.org", False),
        ("item", "{row} {brand} {thing} Street", False),
        ("customer", "{surname} {thing}", False),
        ("item", "Anna {surname} {thing}", False),
    ],
)
def test_ids_addresses_people_and_idle_words_are_not_used(cli, name, spelling, is_used):
    table = products(300)
    cells = [
        spelling.format(brand=cell.split()[0], thing=cell.split()[1], row=row, surname=surname)
        for row, (cell, surname) in enumerate(zip(table["product"], surnames(300), strict=True))
    ]
    assert informing(cli, table.drop("product").with_columns(pl.Series(name, cells))) == [name] * is_used


def test_an_ignored_column_is_not_used(cli):
    assert informing(cli, products(300), "--ignore", "product") == []


def test_a_word_of_one_customer_is_not_used(cli):
    table = products(300)
    own = table.with_columns(customer=pl.col("product").str.split(" ").list[1].replace(list(AISLES), surnames(6)))
    mixed = own.with_columns(pl.col("customer").shuffle(0))
    assert informing(cli, own.rename({"customer": "surname"})) == []
    assert informing(cli, mixed.rename({"customer": "surname"})) == ["product"]

"""Encodings, and conversions that keep every observed value."""

import datetime as dt
import json
import re
from pathlib import Path

import polars as pl
import pytest

from tests.tables import LINEAR, homes, punch


def convert(cli, cells, *flags):
    rows = "".join(f"{row % 7}.5,{cell}\n" for row, cell in enumerate(cells))
    Path("in.csv").write_text(f"x,y\n{rows}")
    return pl.read_parquet(cli("impute", "in.csv", "--format", "parquet", *LINEAR, *flags).data)["y"]


@pytest.mark.parametrize("word", ["a\0b", "½", "✅", "€", "ñ", "日本"])
def test_valid_utf8_is_utf8(cli, word):
    assert convert(cli, [word, "b"]).to_list() == [word, "b"]


@pytest.mark.parametrize(("sign", "encoding"), [("€", "utf-8"), ("£", "cp1252")])
def test_prices_are_numbers_and_their_fills_are_in_the_files_encoding(cli, sign, encoding):
    rows = "".join(f"{row % 9},{sign}{row % 9 * 3}.50\n" for row in range(40))
    Path("in.csv").write_bytes(f"count,price\n{rows}4,\n".encode(encoding))
    assert cli("impute", "in.csv", *LINEAR).data.decode(encoding).endswith(f"4,{sign}12.50\n")


@pytest.mark.parametrize(("word", "encoding"), [("Ђорђе", "cp1251"), ("Ťapešovo", "cp1250"), ("東京、", "shift_jis")])
def test_any_code_page_is_copied_intact_but_converted_only_by_name(cli, word, encoding):
    text = "n,place\n" + f"1.5,{word}\n" * 20
    Path("in.csv").write_bytes(f"{text}1.5,\n".encode(encoding))
    assert cli("impute", "in.csv", *LINEAR).data.decode(encoding) == f"{text}1.5,{word}\n"
    for name in ("out.parquet", "out.tsv"):
        assert "--encoding" in cli("impute", "in.csv", "-o", name, status=1).err and not Path(name).exists()
    cli("impute", "in.csv", "-o", "out.parquet", "--encoding", encoding, *LINEAR)
    assert set(pl.read_parquet("out.parquet")["place"]) == {word}


def test_new_categories_in_a_code_page_hint_at_the_encoding(cli, model, tonight):
    Path("in.csv").write_bytes(tonight.write_csv().encode("cp850"))
    assert "--encoding" in cli("impute", "in.csv", "-m", model).err


@pytest.mark.parametrize(
    "odd",
    [
        lambda row: f"2024-03-{row % 28 + 1:02}T10:00:00+05:30",
        lambda row: f"2024-03-01 10:00:{row % 60:02}.123456789",
        lambda row: f"123456789012345{row % 90 + 10}.01",
        lambda row: "00417" if row == 5999 else str(10_000 + row * 7 % 900),
        lambda row: "9007199254740993" if row == 3 else str(row * row % 997),
        lambda row: ["DE", "ZA", "NA"][row % 3],
    ],
)
@pytest.mark.parametrize("flags", [[], ["--ignore", "y"]])
def test_every_observed_value_survives(cli, odd, flags):
    cells = [odd(row) for row in range(6000)]
    assert convert(cli, cells, *flags).cast(pl.String).to_list() == cells


def test_types_that_lose_nothing_are_still_given(cli):
    assert convert(cli, ["2024-03-01T10:00:00Z"] * 3)[0] == dt.datetime(2024, 3, 1, 10, tzinfo=dt.UTC)
    assert convert(cli, [f"{row / 7:.17g}" for row in range(30)]).to_list() == [row / 7 for row in range(30)]


def test_large_measurements_are_no_ids(cli):
    Path("in.csv").write_text("doping,x\n" + "".join(f"{3 + row / 100:.2f}e+16,{row % 5}\n" for row in range(60)))
    assert json.loads(cli("inspect", "in.csv", "--json").out)["columns"][0]["kind"] == "continuous"


@pytest.fixture
def in_chunks(monkeypatch):
    def chunks(source):
        return iter(re.findall(b"(?s).{1,3000}", Path(source.path).read_bytes()))

    monkeypatch.setattr("tabfill.tables.source.Source.chunks", chunks)
    monkeypatch.setattr("tabfill.tables.csv.input.DIALECT_BYTES", 1000)


def write_with_late_commas(table):
    early, late = table[:400].write_csv(separator=";"), table[400:].write_csv(separator=";", include_header=False)
    Path("in.csv").write_text(early + late.replace(".", ","))


def test_decimal_commas_that_begin_late_are_read_rightly(cli, in_chunks):
    table = homes(600).select("area", weight=(pl.col("price") / 50_000).round(3))
    table.write_csv("history.csv")
    cli("fit", "history.csv", "-o", "m", *LINEAR)
    write_with_late_commas(table)
    assert pl.read_parquet(cli("impute", "in.csv", "-m", "m", "--format", "parquet").data).equals(table)


def test_or_else_they_are_an_error_with_the_line(cli, in_chunks):
    table = homes(600).select("area", weight=(pl.col("area") ** 5 / 2e7 + 1.0005).round(3))
    table.write_csv("history.csv")
    cli("fit", "history.csv", "-o", "m", *LINEAR)
    write_with_late_commas(table)
    assert re.search(r"line \d+: in 'weight'", cli("impute", "in.csv", "-m", "m", "-o", "out.parquet", status=1).err)


def test_a_point_that_can_only_group_digits_is_read_so(cli, model):
    table = punch(homes(50, seed=2), skip=["id", "price"])
    table = table.with_columns(table["price"].scatter(0, 100_000))
    table.write_csv("plain.csv")
    table.with_columns(pl.col("price").cast(str).str.replace(r"(\d{3})$", ".$1")).write_csv("in.csv")
    plain, grouped = (cli("impute", name, "-m", model, "--format", "parquet").data for name in ("plain.csv", "in.csv"))
    assert pl.read_parquet(grouped).equals(pl.read_parquet(plain))
    Path("in.csv").write_text(Path("in.csv").read_text() + "51,Brill,90.5,3,,yes\n")
    assert re.search(r",2\d\d\.\d{3},yes\n$", cli("impute", "in.csv", "-m", model).out)

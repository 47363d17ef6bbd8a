"""No person's values reach a checkpoint or a message."""

import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.tables import LINEAR

PEOPLE = np.tile(np.arange(30), 6)


def kinds(cli, columns, *flags):
    pl.DataFrame({"hours": np.arange(180) % 37, **columns}).write_csv("in.csv")
    return {one["name"]: one["kind"] for one in json.loads(cli("inspect", "in.csv", "--json", *flags).out)["columns"]}


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("x", "DE4450010517540732{:04}"),
        ("x", "4111 1111 1111 {:04}"),
        ("x", "078-05-{:04}"),
        ("x", "QQ 12 34 {:02} C"),
        ("x", "192.0.2.{}"),
        ("x", "2001:db8::{}"),
        ("x", "{} Mill Lane"),
        ("x", "Hauptstraße {}"),
        ("name", "Person {}"),
        ("Patient", "1{}"),
        ("customer_id", "C{}"),
        ("lastName", "Family{}"),
        ("pt_name", "Family{}"),
        ("created_by", "Family{}"),
        ("phone", "077009000{:02}"),
    ],
)
def test_a_column_that_names_people_is_text_unless_overruled(cli, name, spelling):
    column = {name: [spelling.format(person) for person in PEOPLE]}
    assert kinds(cli, column)[name] == "text"
    assert kinds(cli, column, "--type", f"{name}=categorical")[name] == "categorical"


def test_ordinary_columns_are_left_alone(cli):
    columns = {
        "customer": np.array(["Retail", "Trade"])[PEOPLE % 2],
        "product_name": [f"Bolt {row % 29}" for row in range(180)],
        "staff": np.arange(180) % 41,
        "patient_age": PEOPLE + 20,
        "email": np.array(["yes", "no"])[PEOPLE // 15],
        "receipt": [f"r{row}@example.org" for row in range(180)],
    }
    assert [name for name, kind in kinds(cli, columns).items() if kind == "text"] == ["receipt"]


def test_a_checkpoint_holds_no_persons_row(cli):
    rng = np.random.default_rng(0)
    traits = {
        "name": [f"Person {person}" for person in PEOPLE],
        "alias": [f"Alias{person}" for person in PEOPLE],
        "salary": rng.integers(30_000, 90_000, 30)[PEOPLE],
        "age": 30 + PEOPLE // 2,
        "diagnosis": np.array(["asthma", "gout", "well"])[PEOPLE // 2 % 3],
    }
    found = kinds(cli, traits)
    assert [found[name] for name in traits] == ["text", "text", "text", "continuous", "categorical"]
    cli("fit", "in.csv", "-o", "m", *LINEAR)
    manifest = zipfile.ZipFile("m").read("tabfill.json").decode()
    assert [
        word
        for word in ["Person", "Alias", "lookup", *(f"{salary}.0" for salary in traits["salary"])]
        if word in manifest
    ] == []


@pytest.mark.parametrize("cell", ["ann@example.org", "Ann Example", "078-05-1120"])
def test_messages_quote_no_personal_cell(cli, model, cell):
    Path("in.csv").write_text(f"town,area,rooms,price,garden\nBrill,{cell},3,200000,no\n{cell},90,3,200000,no\n")
    err = cli("impute", "in.csv", "-m", model, "--summary", "s.json").err
    assert "'area', row 1" in err and "row 2" in err and cell not in err + Path("s.json").read_text()


def test_common_given_names_tell_under_any_heading(cli):
    names = np.array(["Anna Example", "Tom Sample", "Zedekiah Instance"])[PEOPLE % 3]
    assert kinds(cli, {"x": names})["x"] == "text"

"""What `inspect` makes of a column."""

import json
from pathlib import Path

import pytest

ROWS = 120


@pytest.fixture
def inspect(cli):
    def run(cells, *flags, name="x", other="7"):
        cells = [cells(row) for row in range(ROWS)] if callable(cells) else (cells * ROWS)[:ROWS]
        Path("in.csv").write_text(
            f"other,{name}\n" + "".join(f"{other if row else 1.5},{cell}\n" for row, cell in enumerate(cells))
        )
        result = cli("inspect", "in.csv", "--json", *flags)
        document = json.loads(result.out)
        assert document["rows"] == ROWS
        return document["columns"][1] | {"err": result.err}

    return run


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["0", "1"], "binary"),
        ("x", ["Y", "N", " y", "n "], "binary"),
        ("x", ["20", "30", "60", "120"], "continuous"),
        ("x", ["0", "1", "2", "3+"], "categorical"),
        ("x", lambda row: "error" if row == 5 else row * 1.5, "continuous"),
        ("x", lambda row: f"{row * 1.5}%", "continuous"),
        ("x", lambda row: f'"${row * 91.5:,.2f}"', "continuous"),
        ("x", ["00501", "10001", "02134"], "categorical"),
        ("zip", ["90210", "10001", "60601"], "categorical"),
        ("shop_id", ["17", "4", "230"], "categorical"),
        ("x", lambda row: f"{row * 7:05}", "text"),
        ("n", lambda row: row + 1, "text"),
        ("day", lambda row: row + 1, "continuous"),
        ("", lambda row: row, "text"),
        ("CustomerID", lambda row: row * row + 5, "text"),
        ("x", lambda row: 1234567890123456789 + row % 4, "text"),
        ("x", lambda row: f"C{row // 2}", "text"),
        ("x", ["a@b.org", "c@d.org"], "text"),
        ("x", ["+4915112345678", "+4915112345679"], "text"),
        ("x", ["555-010-1234", "555-010-9999"], "text"),
        ("x", ["1990-1999", "2000-2009", "2010-2019"], "categorical"),
        ("year", lambda row: 1900 + row, "continuous"),
        ("userid", lambda row: 100_000 + row * row, "text"),
        ("Kundennummer", lambda row: 100_000 + row * row, "text"),
        *(
            (name, lambda row: 1000 + row * row, "continuous")
            for name in ("account_balance", "no_of_visits", "price_index", "zip_population", "3Ssn Porch")
        ),
        ("revenue", lambda row: 3_000_000_001 + row * row, "continuous"),
        ("x", ["498.61-", "12.00", " $-  "], "continuous"),
        ("x", ["20240325", "20231101"], "date"),
        ("x", ["Dec-23", "Jan-24"], "date"),
        ("x", ["", "NA"], "empty"),
        *(
            ("x", [spelled, spelled.replace("25", "26")], "date")
            for spelled in (
                "2024-03-25",
                "25.03.2024",
                "3/25/24",
                "25 Mar 2024",
                '"March 25, 2024"',
                "2024-03-25T10:00:00Z",
                "25/03/2024 9:05",
                "2025-03",
                "10:25",
            )
        ),
    ],
)
def test_kinds(inspect, name, cells, kind):
    column = inspect(cells, name=name)
    assert (column["kind"], column["used"]) == (kind, kind not in ("text", "empty"))


@pytest.mark.parametrize("marker", [" ", "NA", "n/a", "NaN", "NULL", "None", "#N/A", "\\N", "?", ".", "-"])
def test_markers_among_numbers_and_dates(inspect, marker):
    assert inspect(["1.5", "2", marker])["missing"] == inspect(["2024-01-05", "2024-02-07", marker])["missing"] == 40


@pytest.mark.parametrize(
    ("cells", "other", "missing"),
    [
        (["red", "red", "blue", "NA"], "7", 30),
        (["red", "red", "blue", "?"], "7", 30),
        (["red", "red", "blue", "None"], "7", 0),
        (["DE", "DE", "ZA", "NA"], "7", 0),
        (["red", "NA", "blue", "NA"], "7", 0),
        (["red", "red", "blue", "NA"], "", 0),
        (['"red"', '"red"', '"blue"', '"NA"'], "7", 0),
        (['"red"', '"red"', '"blue"', "NA"], "7", 30),
        (['"red"', '"red"', '"blue"', '"NA"'], '"7"', 30),
    ],
)
def test_markers_among_categories(inspect, cells, other, missing):
    column = inspect(cells, other=other)
    assert column["missing"] == missing
    assert ("--na NA" in column["err"]) == (not missing and "None" not in cells)


def test_na_among_numbers_outweighs_an_empty_cell(cli):
    Path("in.csv").write_text("n,c\n1,red\nNA,red\n,blue\n2,NA\n3,red\n")
    assert json.loads(cli("inspect", "in.csv", "--json").out)["columns"][1]["missing"] == 1


def test_na_and_keep(inspect):
    assert inspect(["DE", "DE", "ZA", "NA"], "--na", "x=NA")["missing"] == 30
    assert inspect(["red", "red", "blue", "NA"], "--keep", "NA")["missing"] == 0
    assert inspect(["1.5", "-1.0", "3"], "--na", "-1")["missing"] == 40
    assert inspect(["1.5", "-1.0", "3"], "--na", "other=-1")["missing"] == 0


def test_a_sentinel_is_reported_unless_kept(inspect):
    def cells(row):
        return -999 if row % 10 == 0 else row / 4

    assert "--na -999" in inspect(cells)["err"]
    assert inspect(cells, "--keep", "-999")["err"] == inspect(lambda row: -1 if row % 10 == 0 else row / 4)["err"] == ""


def test_ambiguous_dates_are_named_and_not_guessed(inspect):
    column = inspect(["01/02/2024", "03/04/2024"])
    assert not column["used"] and "--date-format" in column["err"]
    assert inspect(["01/02/2024", "03/04/2024"], "--date-format", "%d/%m/%Y")["used"]


def test_an_ambiguous_number_is_refused(cli):
    Path("in.csv").write_text("a;b\n1,234;x\n5,678;y\n12;x\n")
    assert "--decimal" in cli("inspect", "in.csv", status=1).err
    assert "1.234 to 12" in cli("inspect", "in.csv", "--decimal", ",").out
    assert "12 to 5678" in cli("inspect", "in.csv", "--decimal", ".").out


def test_a_model_is_inspected(cli, model):
    document = json.loads(cli("inspect", model, "--json").out)
    assert (document["method"], document["format_version"], document["rows"]) == ("blend", 3, 1200)
    assert (
        document["settings"]["steps"] > 0 and [column["used"] for column in document["columns"]] == [False] + [True] * 5
    )
    assert "typical error" in cli("inspect", model).out

"""A saved model meets a new file."""

import json
from pathlib import Path

import polars as pl
import pytest

from tests.tables import error, homes, read

HEADER = "id,town,area,rooms,price,garden\n"


@pytest.fixture
def fill(cli, model):
    def run(text, *flags, status=0):
        Path("in.csv").write_text(text)
        return cli("impute", "in.csv", "-m", model, *flags, status=status)

    return run


def test_a_new_category_is_kept_and_reported(fill):
    result = fill(HEADER + "1,Newtown,130,5,,yes\n")
    town, price = read(result.data).select("town", "price").row(0)
    assert town == "Newtown" and 280_000 < price < 400_000
    assert len(result.err.splitlines()) == 1 and "Newtown" in result.err


def test_a_usual_marker_that_is_no_category_is_a_hole(fill):
    assert read(fill(HEADER + "1,n/a,130,5,350000,-\n").data).select("town", "garden").row(0) == ("Côte", "yes")


@pytest.mark.parametrize("text", [HEADER, HEADER.strip()])
def test_a_header_alone_is_copied(fill, text):
    assert fill(text).out == text


def test_an_extra_column_passes_through_and_unused_ones_may_be_absent(fill):
    plain = read(fill(HEADER + "1,Brill,,4,250000,\n").data)
    other = read(fill("GARDEN,extra,price,rooms,area,town\n,x,250000,4,,Brill\n").data)
    assert other.row(0) == (plain["garden"][0], "x", 250000, 4, plain["area"][0], "Brill")


def test_an_absent_column_is_named(fill):
    assert "'rooms'" in fill("id,town,area,price,garden\n1,Brill,,250000,no\n", status=1).err


@pytest.mark.parametrize("name", ["rooms", "town"])
@pytest.mark.parametrize("dtype", [pl.Null, pl.String, pl.Float64])
def test_an_empty_column_is_filled_with_its_type_and_reported(cli, model, name, dtype):
    truth = homes(200, seed=2)
    holed = truth.with_columns(pl.lit(None, dtype).alias(name))
    holed.write_parquet("in.parquet")
    result = cli("impute", "in.parquet", "-m", model, "-o", "out.parquet")
    filled = pl.read_parquet("out.parquet")
    assert filled[name].dtype == (pl.Float64 if (name, dtype) == ("rooms", pl.Float64) else truth[name].dtype)
    assert (filled[name] == truth[name]).mean() > 0.65
    assert f"'{name}' is 100% empty" in result.err


def test_csv_and_parquet_and_spellings_of_whole_numbers_get_the_same_fills(cli, model, tonight):
    expected = read(cli("impute", "tonight.csv", "-m", model).data)
    tonight.write_parquet("in.parquet")
    tonight.cast({"rooms": pl.Float64}).write_csv("floats.csv")
    assert pl.read_parquet(cli("impute", "in.parquet", "-m", model).data).equals(expected)
    floats = read(cli("impute", "floats.csv", "-m", model).data, infer_schema=False)
    assert floats["rooms"].to_list() == [f"{rooms}.0" for rooms in expected["rooms"]]


def test_a_model_fitted_on_parquet_fills_csv(cli, tonight):
    homes(600).with_columns(pl.col("garden") == "yes").write_parquet("history.parquet")
    cli("fit", "history.parquet", "-o", "m.tabfill")
    holed = tonight.with_columns(pl.col("garden").replace({"yes": "True", "no": "False"}))
    holed.write_csv("in.csv")
    holed.with_columns(pl.col("garden") == "True").write_parquet("in.parquet")
    text = cli("impute", "in.csv", "-m", "m.tabfill").data
    assert read(text).equals(pl.read_parquet(cli("impute", "in.parquet", "-m", "m.tabfill").data))
    assert b"true" not in text and error(homes(300, seed=1), holed, read(text), "price") < 0.5


def test_text_among_numbers_is_kept_unknown_and_reported(fill):
    result = fill(HEADER + "1,Ashby,70,2,150000,no\n2,Brill,<5,4,,yes\n3,Brill,,4,,yes\n4,Brill,inf,4,,yes\n")
    rows = [line.split(",") for line in result.out.splitlines()]
    assert [rows[2][2], rows[4][2]] == ["<5", "inf"] and rows[2][4] == rows[3][4] == rows[4][4] != ""
    assert "'<5' in 'area', row 2" in result.err


def test_a_far_value_is_kept_and_the_fills_stay_in_range(fill):
    result = fill(HEADER + "1,Brill,1e30,,,\n2,Brill,300,,,\n")
    assert "1e30" in result.out and "outside the fitted range" in result.err
    assert read(result.data)["price"].is_between(homes(1200)["price"].min(), homes(1200)["price"].max()).all()


def test_drift_is_one_line_and_in_the_summary(fill):
    rows = "".join(f"{row},Newtown,{300 + row},,{200000 + row},no\n" for row in range(20))
    assert len(fill(HEADER + rows, "--summary", "s.json").err.splitlines()) == 1
    drift = {(entry["column"], entry["kind"]) for entry in json.loads(Path("s.json").read_text())["drift"]}
    assert drift == {("town", "new_categories"), ("area", "out_of_range"), ("rooms", "suddenly_empty")}


@pytest.mark.parametrize("rows", [",,,,,\n" * 2, "1,Brill,error,3,200000,no\n" * 2])
def test_max_missing_minds_empty_files_and_unreadable_columns(fill, rows):
    assert "--max-missing" in fill(HEADER + rows, "--max-missing", 0.5, status=3).err


def test_flags_and_columns(fill):
    filled = read(fill(HEADER + "1,Brill,,,250000,no\n", "--flags", "--columns", "area,price").data)
    assert filled.columns[6:] == ["area_imputed", "price_imputed"]
    assert filled.select("rooms", "area_imputed", "price_imputed").row(0) == (None, True, False)
    assert "'area_imputed'" in fill(HEADER.strip() + ",area_imputed\n", "--flags", status=1).err


def test_many_files_and_partitioned_folders(cli, model, tonight):
    holed = tonight.drop_nulls("town")
    holed.write_csv("whole.csv")
    expected = read(cli("impute", "whole.csv", "-m", model).data)
    for (town,), part in holed.partition_by("town", as_dict=True, include_key=False).items():
        Path(f"in/town={town}").mkdir(parents=True)
        part.write_parquet(f"in/town={town}/part.parquet")
    Path("in/_SUCCESS").touch()
    cli("impute", "in", "-m", model, "-o", "out")
    assert pl.read_parquet("out", hive_partitioning=True).select(expected.columns).sort("id").equals(expected)
    cli("impute", "whole.csv", "tonight.csv", "-m", model, "-o", "both")
    assert pl.read_csv("both/whole.csv").equals(expected) and Path("both/tonight.csv").exists()
    Path("in/town=Brill").rename("in/town=__HIVE_DEFAULT_PARTITION__")
    assert "'town'" in cli("impute", "in", "-m", model, "-o", "strict", "--strict", status=3).err
    Path("bad.csv").write_text("a,b\n1,2\n")
    assert "bad.csv" in cli("impute", "whole.csv", "bad.csv", "-m", model, "-o", "none", status=1).err
    assert not Path("none").exists()

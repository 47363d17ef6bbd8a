"""Every line is a row, or is reported as copied."""

import csv
import gzip
import io
import json
import tracemalloc
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.tables import LINEAR, homes, punch

HEADER, *ROWS = punch(homes(40, seed=3).drop("id"), 0.1).write_csv().splitlines()


@pytest.fixture
def fill(cli, model):
    def run(lines, *flags, status=0):
        Path("in.csv").write_text("\n".join(lines) + "\n")
        return cli("impute", "in.csv", "-m", model, "--summary", "s.json", *flags, status=status)

    return run


def summary():
    return json.loads(Path("s.json").read_text())


def copied(kind):
    runs = (run for run in summary()["copied"] if run["kind"] == kind)
    return [line for run in runs for line in range(run["first_line"], run["last_line"] + 1)]


def inspect(cli, lines, *flags):
    Path("in.csv").write_text("\n".join(lines) + "\n")
    document = json.loads(cli("inspect", "in.csv", "--json", *flags).out)
    return document["rows"], {column["name"]: column["kind"] for column in document["columns"]}


@pytest.mark.parametrize("place", [0, 20, 40])
@pytest.mark.parametrize(
    "line",
    [
        "# new surveyor",
        "#checked, twice",
        "Subtotal,,,9000000,",
        "Total (40 homes),3500,,9000000,",
        "-----+-----+-----",
        "(40 rows)",
        "```",
        "Source: the land registry,,,,",
        HEADER,
    ],
)
def test_a_line_that_is_no_row_is_copied_and_reported(fill, line, place):
    expected = fill([HEADER, *ROWS], "--flags").out.splitlines()
    result = fill([HEADER, *ROWS[:place], line, *ROWS[place:]], "--strict", "--flags")
    assert result.out.splitlines() == [*expected[: place + 1], line, *expected[place + 1 :]]
    assert copied("text") == [place + 2] and f"line {place + 2}:" in result.err and summary()["rows"] == 40


def test_a_line_that_could_be_a_row_is_kept_and_fails_strict(fill):
    lines = [HEADER, *ROWS[:5], "Outlying farms,,,,", *ROWS[5:]]
    assert fill(lines).out.splitlines()[6] == lines[6] and copied("doubtful") == [7]
    assert pl.read_parquet(fill(lines, "--format", "parquet").data).row(5) == ("Outlying farms", *[None] * 4)
    assert "line 7" in fill(lines, "--strict", "-o", "out.csv", status=3).err


@pytest.mark.parametrize(
    ("first", "last"), [("LOT-{}", "LOT-40"), ("Good", "Average,Brill,,4,250000,yes"), ("Good", "Good")]
)
def test_odd_last_rows_are_rows(fill, first, last):
    lines = [f"tag,{HEADER}", *(f"{first.format(row)},{cells}" for row, cells in enumerate(ROWS)), last]
    filled = pl.read_parquet(fill(lines, "--format", "parquet", "--strict").data)
    assert filled.height == 41 and filled["area"].null_count() == 0


@pytest.mark.parametrize("first", [["Brill,,,,", "Ashby,,,,"], ["Brill,unknown,,,yes"]])
def test_odd_first_rows_are_rows_and_no_header(cli, first):
    rows, kinds = inspect(cli, first + ROWS)
    assert rows == 40 + len(first) and list(kinds) == ["1", "2", "3", "4", "5"]


@pytest.mark.parametrize("marker", ["..", ":"])
def test_tables_of_statistical_offices(cli, marker):
    figures = [[f"{60 + row + year}.5" for year in range(3)] for row in range(30)]
    figures[0] = figures[1] = [marker] * 3
    figures[7][1] += " e"
    lines = ["region,2019,2020,2021", *(",".join([f"Region {'x' * row}", *cells]) for row, cells in enumerate(figures))]
    assert inspect(cli, lines) == (30, {"region": "text", **dict.fromkeys(["2019", "2020", "2021"], "continuous")})
    out = cli("impute", "in.csv", *LINEAR).out
    assert marker not in out and out.splitlines()[3:] == lines[3:]
    assert pl.read_parquet(cli("impute", "in.csv", "--format", "parquet", *LINEAR).data)["2020"][7] == "68.5 e"


def test_total_as_a_category_is_a_row(cli):
    lines = [
        "sex,year,count",
        *(f"{sex},{1900 + year},{year * len(sex)}" for sex in ("F", "Total") for year in range(250)),
    ]
    assert inspect(cli, lines)[0] == 500


def test_rows_above_the_header_and_joined_exports_are_refused(fill):
    narrow = [line.partition(",")[2] for line in (HEADER, *ROWS)]
    assert "line 1:" in fill([*ROWS, HEADER], status=1).err
    assert "line 1:" in fill([*narrow, HEADER, *ROWS], status=1).err
    assert "line 42:" in fill([HEADER, *ROWS, *narrow], "-o", "out.csv", status=1).err


def test_backslashes_escape_quotes_as_doubling_does(fill):
    def table(note):
        return [f"note,{HEADER}", *(f"{note},{row}" for row in ROWS), f"{note},Brill,90,3,230000,"]

    doubled, escaped, path = '"a 5"", no 7"', '"a 5\\", no 7"', '"C:\\homes\\"'
    expected = fill(table(doubled)).out
    assert fill(table(escaped)).out == expected.replace(doubled, escaped)
    assert fill(table(path)).out == expected.replace(doubled, path)
    assert set(pl.read_parquet(fill(table(escaped), "--format", "parquet").data)["note"]) == {'a 5", no 7'}


@pytest.mark.parametrize("flags", [[], ["-d", "space"]])
def test_a_table_aligned_with_spaces(fill, flags):
    def aligned(lines):
        return ["".join(f"{cell or 'NA':<12}" for cell in line.split(",")) for line in lines]

    expected = aligned(fill([HEADER, *ROWS]).out.splitlines())
    assert fill(aligned([HEADER, *ROWS]), *flags).out.splitlines() == expected
    assert "line 42" in fill([*aligned([HEADER, *ROWS]), "Brill       90.5"], *flags, "-o", "out", status=1).err


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("indent", [None, 2])
def test_json_is_named(cli, pack, indent):
    Path("in").write_bytes(pack(json.dumps(homes(5).to_dicts(), indent=indent).encode()))
    assert "is JSON" in cli("inspect", "in", status=1).err


def test_padding_takes_no_more_memory_for_being_longer(cli, monkeypatch):
    monkeypatch.setattr("tabfill.tables.source.CHUNK_BYTES", 1)
    peaks = []
    for count in (500_000, 2_500_000):
        Path("padded.csv").write_text("\n".join([HEADER, *ROWS, *[",,,,"] * count]))
        tracemalloc.start()
        cli("inspect", "padded.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


NOTES = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12).map("n{}".format)
CELLS = st.tuples(
    st.sampled_from(["Ashby", "Côte", ""]),
    st.sampled_from(["70.5", "101.25", ""]),
    st.sampled_from(["2", ""]),
    st.sampled_from(["199000", "9007199254740993", ""]),
    st.sampled_from(["no", ""]),
    NOTES,
).filter(lambda cells: any(cells[:5]))
ASIDES = st.sampled_from(["# checked", "Total,9999,,99999999999999999999,,", "Note: figures are rounded", "=====", ""])
TITLES = st.lists(st.sampled_from(["Homes sold", "Exported: 2024-01-05", "Région nord,,,,,", ""]), max_size=3)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(TITLES, st.lists(CELLS | ASIDES, max_size=12))
def test_rows_in_equal_rows_out_and_observed_values_read_back(cli, model, titles, body):
    body = [(*row.split(","), "n") for row in ROWS[:12]] + body
    buffer = io.StringIO()
    for line in [*titles, f"{HEADER},note", *body]:
        buffer.write(line + "\r\n") if isinstance(line, str) else csv.writer(buffer).writerow(line)
    Path("in.csv").write_bytes(buffer.getvalue().encode())
    out = list(csv.reader(io.StringIO(cli("impute", "in.csv", "-m", model, "--summary", "s.json").out, newline="")))
    rows = [line for line in body if not isinstance(line, str)]
    assert summary()["rows"] == len(rows)
    assert len(copied("text")) == sum(isinstance(line, str) and line != "" for line in titles + body)
    for before, after in zip(body, out[len(titles) + 1 :], strict=True):
        if isinstance(before, str):
            assert ",".join(after) == before
        else:
            assert all(new and old in ("", new) for old, new in zip(before, after, strict=True))
    converted = pl.read_parquet(cli("impute", "in.csv", "-m", model, "--format", "parquet").data)
    for before, after in zip(rows, converted.rows(), strict=True):
        assert all(not old or type(new)(old) == new for old, new in zip(before, after, strict=True))


def test_later_rows_of_a_sorted_table_are_rows(cli):
    late = ["Japan,1,2,3", "Japan,[c],[c],[c]", "Japan,,,", "Japan,1,2,3", "none of these / no land of the six,1,,"]
    lines = ["land,a,b,c", *(f"{land},{row},2,3" for land in ("Chad", "Fiji") for row in range(150)), *late]
    assert inspect(cli, [*lines, "Whole Wheat Total,1,2,3"])[0] == 306


@pytest.mark.parametrize("line", [",3500,,9000000,", "All homes,3500,,9000000,", "# Brill,90,3,,yes", "TRAILER,40"])
def test_what_may_be_a_total_or_a_comment_gains_no_cell(fill, line):
    assert fill([HEADER, *ROWS, line]).out.splitlines()[-1] == line and copied("doubtful") == [42]


def test_long_preambles_and_joined_marks(fill):
    expected = fill([HEADER, *ROWS]).out
    assert fill([*["# a setting"] * 250, HEADER, *ROWS]).out.endswith(expected)
    assert fill([f"\ufeff{HEADER}", *ROWS] * 2).out == f"\ufeff{expected}" * 2


def test_dashes_under_the_header_may_be_units(fill):
    assert fill([HEADER, ",-,-,-,", *ROWS]).out.splitlines()[1] == ",-,-,-," and copied("doubtful") == [2]

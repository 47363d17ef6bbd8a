"""CSV as people save it gets the same fills as the clean file, and is written back in its own spelling."""

import csv
import gzip
import io
import json
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tabfill.cli.app import run
from tabfill.tables.compression import by_suffix
from tests.tables import LINEAR, homes, punch


def cellwise(change, delimiter=",", **options):
    def respell(text):
        header, *rows = csv.reader(io.StringIO(text))
        buffer = io.StringIO()
        changed = [
            [change(name, cell) if cell else cell for name, cell in zip(header, row, strict=True)] for row in rows
        ]
        csv.writer(buffer, delimiter=delimiter, lineterminator="\n", **options).writerows([header, *changed])
        return buffer.getvalue()

    return respell


def in_column(column, change, delimiter=","):
    return cellwise(lambda name, cell: change(cell) if name == column else cell, delimiter)


def german(name, cell):
    return f"{int(cell):,} €".replace(",", ".") if name == "price" else cell.replace(".", ",")


RESPELLINGS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "comma and space": lambda text: text.replace(",", ", "),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "titles": lambda text: "Homes, as sold\nExported: 2024-01-05\n\n" + text,
    "padded titles": lambda text: "Homes,,,,,\n,,,,,\n" + text,
    "footer": lambda text: text + "\nSource: the land registry\n",
    "padded footer": lambda text: text + ",,,,,\nThe land registry,,,,,\n",
    "total": lambda text: text + "Total,,,,999999,\n",
    "second table": lambda text: text + "\nagent,sales\nAnn,3\nBob",
    "units": lambda text: text.replace("garden\n", "garden\n,,m²,,euro,\n"),
    "measures": in_column("area", lambda cell: cell + " m²"),
    "empty lines": lambda text: text.replace("\n2", "\n\n \n2"),
    "padding": lambda text: text.replace("\n", ",,\n") + ",,,,,,,\n" * 3,
    "short rows": lambda text: re.sub(",+\n", "\n", text),
    "all quoted": cellwise(lambda _, cell: cell, quoting=csv.QUOTE_ALL),
    "text quoted": lambda text: re.sub(r"[^\W\d]+", r'"\g<0>"', text),
    "upper case": str.upper,
    "german": cellwise(german, ";"),
    "quoted decimal commas": in_column("area", lambda cell: cell.replace(".", ",")),
    "dollars": in_column("price", lambda cell: f"${int(cell):,}.00"),
    "per cent": in_column("area", lambda cell: cell + "%"),
    "line breaks": in_column("id", lambda cell: f'home "{cell}",\nsold'),
    "bom": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    punch(homes(150), skip=["id"]).write_csv(folder / "in.csv")
    assert run(["fit", str(folder / "in.csv"), "-o", str(folder / "m"), *LINEAR]) == 0
    assert run(["impute", str(folder / "in.csv"), "-m", str(folder / "m"), "-o", str(folder / "out.csv")]) == 0
    return (folder / "in.csv").read_text(), (folder / "out.csv").read_text(), folder / "m"


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("name", RESPELLINGS)
def test_respelled(cli, clean, name, saved):
    holed, filled = (text if isinstance(text, bytes) else text.encode() for text in map(RESPELLINGS[name], clean[:2]))
    Path("in.csv").write_bytes(holed)
    assert cli("impute", "in.csv", *(["-m", clean[2]] if saved else LINEAR)).data == filled


@pytest.mark.parametrize("name", ["crlf", "utf-16", "line breaks", "padding", "footer", "bom"])
def test_any_cut_into_chunks_gives_the_same(cli, clean, name, monkeypatch):
    holed, filled = (text if isinstance(text, bytes) else text.encode() for text in map(RESPELLINGS[name], clean[:2]))
    Path("in.csv").write_bytes(holed)
    monkeypatch.setattr(
        "tabfill.tables.source.Source.chunks", lambda _: iter([holed[:2000], *re.findall(b"(?s).{1,97}", holed[2000:])])
    )
    monkeypatch.setattr("tabfill.tables.csv.input.DIALECT_BYTES", 1000)
    assert cli("impute", "in.csv", "-m", clean[2]).data == filled


def test_no_header(cli, clean):
    holed, filled = (text.partition("\n")[2] for text in clean[:2])
    Path("in.csv").write_text(holed)
    assert cli("impute", "in.csv", "--type", "1=text", *LINEAR).out == filled
    cli("fit", "in.csv", "-o", "m", *LINEAR)
    Path("one.csv").write_text(holed.splitlines(True)[1])
    assert cli("impute", "one.csv", "-m", "m").out == filled.splitlines(True)[1]


@pytest.mark.parametrize(
    ("text", "flags", "names", "rows"),
    [
        ("country,2019,2020,2021\nA,1.5,2.5,3\nB,2.5,1,4.5\n", [], ["country", "2019", "2020", "2021"], 2),
        (",2021,2022\nA,310,420\nB,1200,1350\nA,330,1410\n", [], ["", "2021", "2022"], 3),
        ("sample,400,410,420\nA,310,420,7\nB,120,135,100\n", [], ["sample", "400", "410", "420"], 2),
        ("a,,,d\nx,1,2,3\ny,4,5,6\n", [], ["a", "", ".1", "d"], 2),
        ("1,2,3\n4,5,6\n7,8,9\n", [], ["1", "2", "3"], 3),
        ("1,,,,\n2,,,,\n3,4,5,6,7\n", [], ["1", "2", "3", "4", "5"], 3),
        ("a,b,c\nx,1,2\ny,3,4\nx\n", [], ["a", "b", "c"], 3),
        ("0,1\n0.5,0.25\n1.5,2.5\n", [], ["0", "1"], 2),
        ("a,b\nr1,1,2\nr2,3,4\n", [], ["", "a", "b"], 2),
        ("colour,size\nred,big\nblue,big\nred,small\n", [], ["colour", "size"], 3),
        ("red,big\nblue,big\nred,small\n", [], ["1", "2"], 3),
        ("value\n1,5\n2,25\n", [], ["value"], 2),
        ("sep=;\na;b\n1;2\n3;4\n", [], ["a", "b"], 2),
        ('a,b\n1,5" pipe\n2,7" pipe\n', [], ["a", "b"], 2),
        ("a,b\n1,2\n,\n3,4\n", [], ["a", "b"], 3),
        ("1,2\n3,4\n", ["--header"], ["1", "2"], 1),
        ("a,b\nc,d\n", ["--no-header"], ["1", "2"], 2),
        ("x y\na b\n1 2\n", ["--skip-rows", 1, "-d", " "], ["a", "b"], 1),
    ],
)
def test_where_the_table_starts(cli, text, flags, names, rows):
    Path("in.csv").write_text(text)
    document = json.loads(cli("inspect", "in.csv", "--json", *flags).out)
    assert ([column["name"] for column in document["columns"]], document["rows"]) == (names, rows)


@pytest.mark.parametrize("suffix", [".gz", ".zst", ".bz2", ".xz"])
def test_compression_in_and_out(cli, clean, suffix):
    Path("in").write_bytes(gzip.compress(clean[0].encode()))
    cli("impute", "in", "-m", clean[2], "-o", f"out.csv{suffix}")
    with by_suffix(suffix).reader(f"out.csv{suffix}") as stream:
        assert stream.read().decode() == clean[1]
    Path("cut").write_bytes(Path(f"out.csv{suffix}").read_bytes()[:-6])
    assert "cut off" in cli("impute", "cut", "-m", clean[2], status=1).err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b,c\n1,2,3\n4,5", "cut off"),
        (b'a,b\n1,2\n3,"open\n4,5\n', "line 3: a quote never closes"),
        (b"a,b\n1,2\n3,4\n5,6,7\n8,9\n", "line 4: 3 cells"),
        (b"PK\x03\x04" + bytes(60), "workbook"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "neither"),
        (b"PAR1\x15\x04 and no more", "cut-off Parquet"),
    ],
)
def test_broken_files(cli, content, message):
    Path("in").write_bytes(content)
    assert message in cli("impute", "in", status=1).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b\nx 1\ny 2\nz 3\n", "--delimiter"),
        ("a,b,c\n,,\n,,\n", "only separators"),
        ("x,,2\nx,3.5,4\ny,1.5,7\n", "--header"),
        ('a,b,c\nx,1,2\n"y,3,4\nx,5,6\ny 5",7,8\n', "stray quote"),
    ],
)
def test_doubts_are_spoken(cli, text, message):
    Path("in.csv").write_text(text)
    assert message in cli("inspect", "in.csv").err


NOTES = st.text(st.sampled_from("ab ,;\t|\"'\n\r#é€"), max_size=8)
ROWS = st.lists(
    st.tuples(
        NOTES,
        st.sampled_from(["Ashby", "brill ", ""]),
        st.sampled_from(["70.5", "101", "NA", ""]),
        st.sampled_from(["2", "4", ""]),
    ),
    min_size=1,
    max_size=8,
)
DIALECTS = st.fixed_dictionaries(
    {"delimiter": st.sampled_from(",;\t|"), "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])}
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ROWS, DIALECTS, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_observed_cells_never_change_and_no_holes_means_no_change(cli, model, rows, dialect, encoding):
    table = [["note", "town", "area", "rooms", "price", "garden"], *([*row, "200000", "no"] for row in rows)]
    with open("in.csv", "w", encoding=encoding, newline="") as stream:
        csv.writer(stream, **dialect).writerows(table)
    content = cli("impute", "in.csv", "-m", model).data
    filled = list(csv.reader(io.StringIO(content.decode(encoding), newline=""), delimiter=dialect["delimiter"]))
    for before, after in zip(table, filled, strict=True):
        assert before[0] == after[0]
        assert all(
            new not in ("", "NA") and old in ("", "NA", new) for old, new in zip(before[1:], after[1:], strict=True)
        )
    Path("out.csv").write_bytes(content)
    assert cli("impute", "out.csv", "--type", "note=text").data == content


@pytest.mark.parametrize(("number", "header"), [("{}.5", "v,v_imputed"), ("{},5", "v;v_imputed")])
def test_one_column_gains_the_separator_that_suits_its_decimals(cli, number, header):
    Path("in.csv").write_text("v\nNA\n" + "".join(number.format(row) + "\n" for row in range(8)))
    assert cli("impute", "in.csv", "--flags").out.splitlines()[0] == header

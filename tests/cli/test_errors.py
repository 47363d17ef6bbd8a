"""Bad input and bad usage get one line, a status, and no output."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.tables import LINEAR


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("impute absent.csv", 1, "No such file"),
        ("impute empty.csv", 1, "is empty"),
        ("fit header.csv", 1, "no rows"),
        ("impute tonight.csv --ignore pirce", 2, "did you mean 'price'"),
        ("impute tonight.csv --columns twon", 2, "did you mean 'town'"),
        ("impute tonight.csv --na aera=0", 2, "did you mean 'area'"),
        ("impute tonight.csv --type town=binary", 2, "not binary"),
        ("impute tonight.csv --type town=continuous", 2, "holds no numbers"),
        ("impute tonight.csv --bounds town=0:1", 2, "column of numbers"),
        ("impute tonight.csv --bounds area=9:1", 2, "low one first"),
        ("impute tonight.csv --method gian", 2, "did you mean 'gain'"),
        ("impute tonight.csv --set stepz=3", 2, "did you mean 'steps'"),
        ("impute tonight.csv --set steps=-3", 2, "whole number"),
        ("impute tonight.csv --encoding klingon", 2, "--encoding"),
        ("impute tonight.csv --interval 90", 2, "between 0 and 1"),
        ("impute tonight.csv --no-such-flag", 2, "--no-such-flag"),
        ("impute tonight.csv -m tonight.csv", 1, "not a tabfill checkpoint"),
        ("impute tonight.csv -m m.tabfill --label price", 2, "--label"),
        ("mask tonight.csv --rate 0.9 --mechanism middle-third", 1, "out of its reach"),
    ],
)
def test_one_line_and_no_output(cli, tonight, words, status, message):
    Path("empty.csv").touch()
    Path("header.csv").write_text("a,b\n")
    assert message in cli(*words.split(), "-o", "out", status=status).err
    assert sorted(path.name for path in Path().iterdir()) == ["empty.csv", "header.csv", "tonight.csv"]


def test_a_gpu_that_is_not_there(cli, tonight):
    import jax

    if jax.default_backend() != "cpu":
        pytest.skip("this machine has one")
    assert "no GPU" in cli("impute", "tonight.csv", "--device", "gpu", status=1).err


def test_strict_minds_only_columns_that_could_be_filled(cli, tonight):
    cli("impute", "tonight.csv", "--strict", "--type", "town=text", *LINEAR)
    tonight.with_columns(void=None).write_csv("in.csv")
    assert "'void'" in cli("impute", "in.csv", "--strict", "-o", "out.csv", *LINEAR, status=3).err
    assert not Path("out.csv").exists()


def rewrite(model, change):
    with zipfile.ZipFile(model) as source, zipfile.ZipFile("m.tabfill", "w") as target:
        members = {name: source.read(name) for name in source.namelist()}
        manifest = json.loads(members["tabfill.json"])
        change(manifest, members)
        for name, content in (members | {"tabfill.json": json.dumps(manifest)}).items():
            target.writestr(name, content)


KNOTS = "marginals/knots.npy"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, _: manifest.update(format_version=99, profile=None), "upgrade tabfill"),
        (lambda manifest, _: manifest["profile"]["schema"]["columns"].pop(), "damaged"),
        (lambda manifest, _: manifest["training"]["settings"].update(width=2000), "damaged"),
        (lambda manifest, _: manifest["training"]["settings"].update(width=10**9), "damaged"),
        (lambda _, members: members.pop(KNOTS), "marginals/knots"),
        (lambda _, members: members.update({KNOTS: members[KNOTS][:-4] + np.float32("nan").tobytes()}), "finite"),
        (lambda _, members: members.update({KNOTS: members[KNOTS].replace(b"(3, ", b"(99999999999, ")}), "damaged"),
    ],
)
def test_an_altered_checkpoint_is_refused(cli, model, tonight, change, message):
    rewrite(model, change)
    result = cli("impute", "tonight.csv", "-m", "m.tabfill", status=1)
    assert message in result.err and not result.data


def test_a_cut_or_corrupted_checkpoint_is_refused(cli, model, tonight):
    content = model.read_bytes()
    middle = content.index(b"embed/kernel.npy") + 400
    for damaged in (content[:100], content[:-10], content[:middle] + b"oops" + content[middle + 4 :]):
        Path("m.tabfill").write_bytes(damaged)
        assert "damaged" in cli("impute", "tonight.csv", "-m", "m.tabfill", status=1).err


def test_limits_are_refused(cli):
    Path("wide.csv").write_text(",".join(map(str, range(10_001))) + "\n")
    assert "limit is 10,000" in cli("inspect", "wide.csv", status=1).err
    Path("long.csv").write_text("a,b\n1," + "x" * (17 << 20) + "\n")
    assert "limit of 16 MiB" in cli("inspect", "long.csv", status=1).err


def test_control_characters_are_shown_as_text(cli):
    Path("in.csv").write_text("\x1b[31m[bold]a,b\n1,2\n3,4\n")
    assert r"\x1b[31m[bold]a" in cli("inspect", "in.csv").out
    assert "\x1b" not in cli("inspect", "in.csv", "--ignore", "zzzzzz", status=2).err

"""The cache of compiled programs, which only a new process reads."""

import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import pytest

import tabfill
from tabfill.model.layout import Layout
from tabfill.model.methods.registry import METHODS, find_method
from tabfill.model.runtime import programs
from tests.tables import COMMAND

FOLDER = Path("cache/tabfill")


@pytest.fixture
def fill(model, tonight):
    """Fills with the cache on, and returns the rows and whether anything was compiled."""
    FOLDER.parent.mkdir()
    home = str(FOLDER.parent.resolve())
    environment = os.environ | {"XDG_CACHE_HOME": home, "TABFILL_NO_CACHE": "", "JAX_LOG_COMPILES": "1"}

    def run(command=COMMAND):
        words = [*command, "impute", "tonight.csv", "-m", model]
        done = subprocess.run(words, env=environment, capture_output=True, check=True)
        return done.stdout, b"Compiling" in done.stderr

    return run


def test_a_second_run_compiles_nothing_and_a_damaged_entry_is_replaced(cli, model, fill):
    expected = cli("impute", "tonight.csv", "-m", model).data
    assert [fill(), fill()] == [(expected, True), (expected, False)]
    (entry,) = FOLDER.iterdir()
    content = bytearray(entry.read_bytes())
    content[len(content) // 2] ^= 1
    entry.write_bytes(content)
    assert [fill(), fill()] == [(expected, True), (expected, False)]


def test_a_folder_that_others_may_write_is_neither_read_nor_written(fill):
    fill()
    (entry,) = FOLDER.iterdir()
    FOLDER.chmod(0o777)
    before = entry.stat()
    assert fill()[1] and list(FOLDER.iterdir()) == [entry] and entry.stat().st_mtime_ns == before.st_mtime_ns


def test_the_least_used_entries_make_room(fill):
    FOLDER.mkdir(0o700)
    for name, used in (("old", 1), ("recent", 2)):
        (FOLDER / name).touch()
        os.truncate(FOLDER / name, 200 << 20)
        os.utime(FOLDER / name, (used, used))
    fill()
    assert not (FOLDER / "old").exists() and (FOLDER / "recent").exists()


def test_a_change_to_any_source_file_compiles_afresh(fill):
    # `python -m` finds this copy first.
    source = shutil.copytree(Path(tabfill.__file__).parent, "tabfill")
    rows, _ = fill()
    assert fill() == (rows, False)
    with open(f"{source}/limits.py", "a") as stream:
        stream.write("# changed\n")
    assert fill() == (rows, True)


def another_value(method, setting):
    value = getattr(method, setting.name)
    if "options" in setting.metadata:
        return next(option for option in setting.metadata["options"] if option != value)
    if setting.type is bool:
        return not value
    return value + 1 if setting.type is int else value / 2 + 0.01


@pytest.mark.parametrize("name", METHODS)
def test_each_setting_changes_the_key_or_leaves_the_programs_the_same(name, monkeypatch):
    monkeypatch.setattr(programs, "load_or_compile", lambda key, device, build: (key, build))
    monkeypatch.setattr(jax.stages.Lowered, "compile", lambda lowered, options: (lowered.as_text(), options))

    def builders(method):
        made = programs.Programs(method, jax.devices("cpu")[0])
        return dict([made.initialiser(), made.trainer(), made.predictor()])

    method = find_method(name)(Layout(numbers=2, knots=3, sizes=(2,), leaders=(0, 1, 2)))
    usual, unkeyed = builders(method), {}
    for setting in dataclasses.fields(method):
        if setting.name in method.settings():
            change = {setting.name: another_value(method, setting)}
            if builders(dataclasses.replace(method, **change)).keys() & usual.keys():
                unkeyed |= change
    changed = builders(dataclasses.replace(method, **unkeyed))
    assert "steps" in unkeyed and all(changed[key]() == build() for key, build in usual.items())


@pytest.mark.parametrize(
    "change",
    [
        "sys.modules['jax.experimental.serialize_executable'] = None",
        "import jax.experimental.serialize_executable as private; private.serialize = None",
    ],
)
def test_a_change_in_jaxs_private_parts_means_no_cache(cli, model, fill, change):
    command = [sys.executable, "-c", f"import sys, jax; {change}; from tabfill.cli.app import main; main()"]
    assert fill(command)[0] == cli("impute", "tonight.csv", "-m", model).data and not list(FOLDER.iterdir())

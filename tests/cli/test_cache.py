"""The cache of compiled programs, which only a new process reads."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.tables import COMMAND

FOLDER = Path("tabfill")


@pytest.fixture
def fill(model, tonight):
    """Fills with the cache on, and returns the rows and whether anything was compiled."""
    environment = os.environ | {"XDG_CACHE_HOME": os.getcwd(), "TABFILL_NO_CACHE": "", "JAX_LOG_COMPILES": "1"}

    def run():
        words = [*COMMAND, "impute", "tonight.csv", "-m", model]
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

"""Pipes, signals and bare environments, with the command as a process of its own."""

import os
import pty
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest

from tests.tables import COMMAND, QUICK, homes, punch

TABFILL = shlex.join(COMMAND)


def shell(line):
    done = subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def on_terminal(*words, **environment):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, *map(str, words)],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "100"} | environment,
    )
    os.close(theirs)
    screen = b""
    with suppress(OSError):
        while part := os.read(ours, 65536):
            screen += part
    os.close(ours)
    return process.wait(), screen.decode()


def test_pipes_of_every_kind_with_an_empty_environment(cli, model, tonight):
    expected = cli("impute", "tonight.csv", "-m", model).data
    Path("log").write_text("kept\n")
    shell(f"env -i {TABFILL} impute <(gzip < tonight.csv) -m <(cat {model}) -o /dev/stdout >> log")
    assert Path("log").read_bytes() == b"kept\n" + expected
    tonight.write_parquet("in.parquet")
    piped = shell(f"mkfifo pipe; cat pipe & cat in.parquet | {TABFILL} impute -m {model} -o pipe; wait")
    assert pl.read_parquet(piped).write_csv().encode() == expected


def test_a_pipe_is_fitted_like_a_file_with_any_number_of_threads(cli, tonight):
    assert (
        shell(f"cat tonight.csv | {TABFILL} impute --threads 1 --device cpu {shlex.join(QUICK)}")
        == cli("impute", "tonight.csv", *QUICK).data
    )


def test_head_ends_it_quietly(model):
    punch(homes(50_000), skip=["id"]).write_csv("in.csv")
    assert shell(f"{TABFILL} impute in.csv -m {model} | head -1") == b"id,town,area,rooms,price,garden\n"


def test_rows_come_out_while_the_input_is_open(model):
    with subprocess.Popen(
        [*COMMAND, "impute", "-m", model], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        process.stdin.write(b"id,town,area,rooms,price,garden\n1,Ashby,,2,150000,no\n")
        assert process.stdout.readline().startswith(b"id,")
        assert b",," not in process.stdout.readline()
        process.stdin.write(b"2,,130,5,350000,yes\n")
        assert process.stdout.readline().decode() == "2,Côte,130,5,350000,yes\n"
    assert process.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_training_and_leaves_nothing(tonight, number):
    with subprocess.Popen(
        [*COMMAND, "impute", "tonight.csv", "-o", "out.csv", "--set", "steps=1000000"], stderr=subprocess.PIPE
    ) as process:
        while len(os.listdir()) < 2 and process.poll() is None:
            time.sleep(0.05)
        time.sleep(4 if number == signal.SIGTERM else 1)
        process.send_signal(number)
        try:
            assert process.communicate(timeout=30)[1] == b""
        finally:
            process.kill()
    assert process.returncode == -number and os.listdir() == ["tonight.csv"]


def test_a_terminal_gets_progress_and_a_summary_without_colour(tonight):
    status, screen = on_terminal("impute", "tonight.csv", "-o", "out.csv", *QUICK, NO_COLOR="1")
    assert status == 0 and "Compiling" in screen and "typical error" in screen and "\x1b[3" not in screen


def test_a_terminal_gets_help_and_no_parquet(tonight):
    assert "Usage:" in on_terminal("impute")[1]
    status, screen = on_terminal("impute", "tonight.csv", "--format", "parquet")
    assert status == 2 and "not written to a terminal" in screen


def test_completion():
    assert (
        shell(f"COMP_WORDS='tabfill impute --meth' COMP_CWORD=2 _TABFILL_COMPLETE=complete_bash {TABFILL}")
        == b"--method\n"
    )


@pytest.mark.parametrize(
    ("words", "spared"),
    [("--help", "numpy"), ("mask tonight.csv", "jax"), ("inspect tonight.csv", "jax"), ("inspect {}", "jax")],
)
def test_quick_commands_import_little(model, tonight, words, spared):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tabfill", *words.format(model).split()],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and spared not in imported


def test_links_and_permissions_survive(cli, model, tonight):
    Path("real.csv").touch(0o640)
    Path("link.csv").symlink_to("real.csv")
    cli("impute", "tonight.csv", "-m", model, "-o", "link.csv")
    assert Path("link.csv").is_symlink() and Path("real.csv").stat().st_mode & 0o777 == 0o640
    assert pl.read_csv("real.csv").height == 300


@pytest.mark.parametrize("target", ["/dev/full", "absent/out.csv", "."])
def test_a_bad_target_is_found_before_training(cli, tonight, target):
    assert "cannot write" in cli("impute", "tonight.csv", "-o", target, "--set", "steps=10000000", status=1).err

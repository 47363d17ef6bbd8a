"""Fuzz the file reader and the checkpoint loader, and kill runs at random moments."""

import argparse
import contextlib
import faulthandler
import gzip
import io
import json
import os
import random
import subprocess
import tempfile
import time
import zipfile
from pathlib import Path

import polars as pl
from common import HERE, TABFILL, measure

from tabfill.cli.app import run

SAMPLES = HERE.parent / "methods" / "format-2"
PIECES = [
    b'"',
    b'""',
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r",
    b" ",
    b"\0",
    b"\xff\xfe",
    b"\xef\xbb\xbf",
    b"NA",
    b"-",
    b"1e999",
    b"9" * 30,
    b"%",
    b"$",
    b"\xe9",
    b"/",
    b":",
]
STRANGE = [None, -1, 0, 1.5, 10**30, 1e308, "", "%Q", [], [[]], {}, True]


def mutate(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        at, size = rng.randrange(len(content) + 1), rng.choice([0, 1, 1, 4, 40])
        other = rng.randrange(len(content) + 1)
        content[at : at + size] = rng.choice(
            [rng.choice(PIECES), rng.randbytes(size), b"", content[other : other + 30]]
        )
    return bytes(content[: rng.randrange(len(content) + 1)] if rng.random() < 0.1 else content)


def table_case(rng):
    lines = (SAMPLES / "holed.csv").read_bytes().splitlines(keepends=True)
    text, parquet = b"".join(lines[: rng.choice([2, 4, 30])]), io.BytesIO()
    pl.read_csv(text, try_parse_dates=True).write_parquet(parquet, compression="uncompressed")
    forms = [
        text,
        text,
        text.replace(b",", b";").replace(b".", b","),
        text.decode().encode("utf-16"),
        gzip.compress(text),
        parquet.getvalue(),
    ]
    Path("in").write_bytes(mutate(rng.choice(forms), rng))
    fill = ["impute", "in", "-m", SAMPLES / "blend.tabfill", "-o"]
    return rng.choice(
        [
            ["inspect", "in"],
            ["mask", "in", "-o", "out"],
            [*fill, "out", "--flags", "--fill-all"],
            [*fill, "out.parquet"],
        ]
    )


def alter(node, rng):
    if not isinstance(node, dict | list) or not node or rng.random() < 0.05:
        return rng.choice(STRANGE)
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    node[key] = alter(node[key], rng)
    return node


def checkpoint_case(rng):
    """Damage the bytes, or else a member, behind a valid checksum."""
    if rng.random() < 0.3:
        Path("in").write_bytes(mutate((SAMPLES / "blend.tabfill").read_bytes(), rng))
    else:
        with zipfile.ZipFile(SAMPLES / "blend.tabfill") as source, zipfile.ZipFile("in", "w") as target:
            victim = "tabfill.json" if rng.random() < 0.7 else rng.choice(source.namelist())
            for name in source.namelist():
                content = source.read(name)
                if name == victim:
                    content = (
                        json.dumps(alter(json.loads(content), rng)) if name.endswith("json") else mutate(content, rng)
                    )
                target.writestr(name, content)
    return rng.choice(
        [["inspect", "in"], ["impute", SAMPLES / "holed.csv", "-m", "in", "-o", "out", "--fill-all", "--interval", 0.9]]
    )


def fuzz(make_case, minutes, seed):
    deadline, cases, faults = time.monotonic() + 60 * minutes, 0, {}
    while time.monotonic() < deadline:
        words, messages = make_case(random.Random(seed + cases)), io.StringIO()
        faulthandler.dump_traceback_later(120, exit=True)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(messages):
            run([*map(str, words), "-q"])
        if "internal error" in messages.getvalue():
            faults.setdefault(messages.getvalue()[:60], f"seed {seed + cases}: {messages.getvalue().strip()}")
        cases += 1
    faulthandler.cancel_dump_traceback_later()
    print(f"{cases:,} cases, {len(faults)} kinds of internal error", *faults.values(), sep="\n")
    return len(faults)


def kill(seed):
    header, *rows = (SAMPLES / "holed.csv").read_bytes().splitlines(keepends=True)
    old, path, rng = header + b"".join(rows) * 3000, Path("table.csv"), random.Random(seed)
    words = [*TABFILL, "impute", path, "-m", SAMPLES / "blend.tabfill", "-o", path, "-q"]
    path.write_bytes(old)
    seconds, outcomes = measure(*words).seconds, []
    new = path.read_bytes()
    for _ in range(20):
        path.write_bytes(old)
        with subprocess.Popen(words) as process:
            time.sleep(rng.uniform(0.2, 1.1) * seconds)
            process.kill()
        outcomes.append({old: "old", new: "new"}.get(path.read_bytes(), "broken"))
    print({outcome: outcomes.count(outcome) for outcome in ("old", "new", "broken")})
    return outcomes.count("broken")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["reader", "checkpoint", "kill"])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ["TABFILL_NO_CACHE"] = "1"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if options.part == "kill":
            return kill(options.seed)
        return fuzz(table_case if options.part == "reader" else checkpoint_case, options.minutes, options.seed)


if __name__ == "__main__":
    raise SystemExit(bool(main()))

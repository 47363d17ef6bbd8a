"""What the benchmarks share."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

TABFILL = [sys.executable, "-m", "tabfill"]
HERE = Path(__file__).parent
# The papers' tables keep their last column whole.
LABELLED = {"breast", "credit", "letter", "magic", "news", "seeds", "skin", "spam", "wine"}
# A child inherits its parent's peak memory, so a small process stands between.
WATCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
if status := subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL):
    sys.exit(status)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def measure(*words, cache=None, timeout=None):
    """Time a whole process. Unless it is given a cache folder, tabfill compiles from nothing."""
    environment = os.environ | ({"XDG_CACHE_HOME": str(cache)} if cache else {"TABFILL_NO_CACHE": "1"})
    command = [*(["timeout", str(timeout)] if timeout else []), *map(str, words)]
    return Cost(
        *map(float, subprocess.check_output([sys.executable, "-c", WATCHER, *command], env=environment).split())
    )


def evaluate(*words):
    return json.loads(subprocess.check_output([*TABFILL, "evaluate", "--json", "-q", *map(str, words)]))["results"]


def print_table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    print("".join(f"| {' | '.join(map(str, line))} |\n" for line in lines), flush=True)


def add_holes(path, rate, seed, in_blocks=False):
    """A table, and the same with cells hidden at random: singly, or in blocks of a quarter of its columns."""
    truth, rng = pl.read_parquet(path), np.random.default_rng(seed)
    luck = rng.random(truth.shape)
    hidden = (luck[:, np.arange(truth.width) * 4 // truth.width] if in_blocks else luck) < rate
    hidden[:, -1] &= path.stem not in LABELLED
    return truth, truth.with_columns(
        pl.when(pl.Series(~hidden[:, place])).then(name) for place, name in enumerate(truth.columns)
    )

"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import time
from typing import NamedTuple

TABFILL = [sys.executable, "-m", "tabfill"]


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def measure(*words, cache=None, timeout=None):
    """Time a whole process. Unless it is given a cache folder, tabfill compiles from nothing."""
    environment = os.environ | ({"XDG_CACHE_HOME": str(cache)} if cache else {"TABFILL_NO_CACHE": "1"})
    command = [*(["timeout", str(timeout)] if timeout else []), *map(str, words)]
    started = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def evaluate(*words):
    return json.loads(subprocess.check_output([*TABFILL, "evaluate", "--json", "-q", *map(str, words)]))["results"]


def print_table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    print("".join(f"| {' | '.join(map(str, line))} |\n" for line in lines), flush=True)

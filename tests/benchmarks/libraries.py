"""Time tabfill's own Muon and cache of programs beside the libraries', as whole processes.

Usage: python tests/benchmarks/libraries.py {muon,cache} TABLE.csv...
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time

REPEATS = 3
COMMAND = "from tabfill.cli.app import main; main()"
# The options nearest to tabfill's: three steps after the same preconditioning, on the last two axes.
WITH_OPTAX = """
import os; os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
import jax, optax
from tabfill.model.methods import optimisers

axes = lambda array: optax.contrib.MuonDimensionNumbers(-2, -1) if array.ndim > 1 and array.size else None
library = lambda rate, decay: optax.contrib.muon(
    rate, ns_steps=3, beta=optimisers.MOMENTUM, weight_decay=decay, preconditioning="aol",
    adam_learning_rate=optimisers.VECTOR_RATE * rate,
    muon_weight_dimension_numbers=lambda params: jax.tree.map(axes, params),
)
"""


def seconds(code, words, environment):
    """The wall and CPU time of one process."""
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-c", code, *words], env=os.environ | environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(job, words, variants):
    """Each variant's first run fills any cache, and is not counted."""
    rounds = [{name: seconds(code, words, env) for name, (code, env) in variants.items()} for _ in range(1 + REPEATS)]
    for name in variants:
        wall, cpu = map(statistics.median, zip(*(times[name] for times in rounds[1:]), strict=True))
        print(f"{job}, {name}: {wall:.2f} s, {cpu:.2f} s of CPU", flush=True)


def main(part, *tables):
    for table in tables:
        with tempfile.TemporaryDirectory() as folder:
            model, no_cache = f"{folder}/model", {"TABFILL_NO_CACHE": "1"}
            fit = ["fit", table, "-o", model]
            if part == "muon":
                # Both import the same modules first, so that only the optimiser differs.
                ours, theirs = (f"{WITH_OPTAX}{line}\n{COMMAND}" for line in ("", "optimisers.muon = library"))
                compare(f"fit {table}", fit, {"ours": (ours, no_cache), "optax": (theirs, no_cache)})
                continue
            jax_cache = {
                "JAX_COMPILATION_CACHE_DIR": f"{folder}/jax",
                "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            }
            variants = {"ours": (COMMAND, {"XDG_CACHE_HOME": folder}), "JAX": (COMMAND, no_cache | jax_cache)}
            compare(f"fit {table}", fit, variants)
            compare(f"impute -m {table}", ["impute", table, "-m", model], variants)


if __name__ == "__main__":
    main(*sys.argv[1:])

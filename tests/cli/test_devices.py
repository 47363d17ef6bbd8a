"""A GPU that is there, but broken."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.tables import COMMAND

FAILURES = {
    "to load": "raise RuntimeError('driver too old')",
    "to start": "xla_bridge.register_backend_factory('broken', fail, priority=500, fail_quietly=False)",
}


@pytest.mark.parametrize("failure", FAILURES)
def test_it_breaks_only_jobs_that_ask_for_it(cli, model, tonight, failure):
    Path("jax_plugins").mkdir()
    lines = ["from jax._src import xla_bridge", "def fail(): raise RuntimeError('driver too old')", "def initialize():"]
    Path("jax_plugins/broken.py").write_text("\n".join(lines) + " " + FAILURES[failure])
    paths = os.pathsep.join([os.getcwd(), *filter(None, [os.environ.get("PYTHONPATH")])])
    environment = os.environ | {"PYTHONPATH": paths, "JAX_PLATFORMS": "", "TABFILL_TRACEBACK": ""}
    words = [*COMMAND, "impute", "tonight.csv", "-m", model]
    plain, asked = (
        subprocess.run(words + flags, env=environment, capture_output=True) for flags in ([], ["--device=gpu"])
    )
    assert (plain.stdout, plain.stderr) == (cli("impute", "tonight.csv", "-m", model).data, b"")
    assert asked.returncode == 1 and b"driver too old" in asked.stderr and asked.stderr.count(b"\n") == 1

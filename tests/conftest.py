import gc
import os
from typing import NamedTuple

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from tabfill.cli.app import run
from tests.tables import homes, punch

os.environ.update(JAX_NUMPY_RANK_PROMOTION="raise", TABFILL_TRACEBACK="1", TABFILL_NO_CACHE="")
# As in the command's own process: idle threads would spin against the other worker, and JAX makes little garbage.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
threadpool_limits(1)
gc.set_threshold(100_000)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


class Result(NamedTuple):
    status: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory, worker_id):
    """Compiling is most of the tests' time, so the workers and their processes share what they compile."""
    own = tmp_path_factory.getbasetemp()
    os.environ["XDG_CACHE_HOME"] = str((own if worker_id == "master" else own.parent) / "cache")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capfdbinary):
    """Runs a command line in this process, which keeps compiled programs between tests."""

    def invoke(*words, status=0):
        code = run([str(word) for word in words])
        captured = capfdbinary.readouterr()
        result = Result(code, captured.out, captured.err.decode())
        assert status is None or code == status, result.err
        if code:
            assert len(result.err.splitlines()) == 1, result.err
        return result

    return invoke


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """A model of the homes, fitted on complete rows."""
    folder = tmp_path_factory.mktemp("model")
    homes(1200).write_csv(folder / "history.csv")
    assert run(["fit", str(folder / "history.csv"), "-o", str(folder / "homes.tabfill")]) == 0
    return folder / "homes.tabfill"


@pytest.fixture
def tonight():
    """Other homes, with holes, which are also in tonight.csv."""
    holed = punch(homes(300, seed=1), skip=["id"])
    holed.write_csv("tonight.csv")
    return holed

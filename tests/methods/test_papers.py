"""The parts of GAIN and DTAE-CGAN."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tabfill
from tabfill.model.layout import Layout, measure_marginals
from tabfill.model.methods.base import Minibatch, Problem, random_arrays
from tabfill.model.methods.registry import find_method
from tests.tables import error, homes, punch, read

LAYOUT = Layout(numbers=3, knots=4, sizes=(3, 2), leaders=(0, 1, 2, 3, 4), label=4)
RNG = np.random.default_rng(0)
ROWS = np.column_stack([RNG.normal(size=(32, 3)), RNG.integers(3, size=32), RNG.integers(2, size=32)]).astype(
    np.float32
)
MARGINALS = measure_marginals(ROWS, LAYOUT)


def build(name, **settings):
    method = find_method(name).configure(Problem(LAYOUT, 5000, 0.2, "standard"), settings)
    return method, random_arrays(method.shapes(MARGINALS), np.random.default_rng(0))


@cache
def first_gradients(name, *settings):
    """The generator's first moments after one step of Adam, which are its gradients."""
    small = {"width": 8} if name == "gain" else {"channels": 4}
    method, variables = build(
        name, batch=32, optimiser="adam", **small, **dict(setting.split("=") for setting in settings)
    )
    key = np.zeros(2, np.uint32)
    batch = Minibatch(ROWS, np.random.default_rng(1).random(ROWS.shape) < 0.3, np.float32(1), key, np.zeros(0))

    def step(variables, marginals, batch):
        return method.step(variables, method.init(variables, marginals, batch.key), marginals, batch)[1][0][0].mu

    compiled = jax.jit(step).lower(variables, MARGINALS, batch).compile({"xla_backend_optimization_level": 0})
    return np.concatenate([np.ravel(array) for array in jax.tree.leaves(compiled(variables, MARGINALS, batch))])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *(("gain", settings) for settings in ("adversarial=off", "alpha=0", "hint=none", "hint=code")),
        *(
            ("dtae-cgan", settings)
            for settings in (
                "attention=off",
                "detracking=off",
                "labels=off",
                "beta=0",
                "l2=1000",
            )
        ),
    ],
)
def test_each_component_reaches_the_generator(name, settings):
    ablated = first_gradients(name, *settings.split())
    assert np.isfinite(ablated).all() and np.abs(ablated - first_gradients(name)).max() > 1e-6


def test_the_papers_hint_withholds_one_cell_a_row():
    known = jnp.asarray(RNG.random((500, 5)) < 0.7, jnp.float32)
    hint, judged = map(np.asarray, build("gain")[0].hint_for(known, jax.random.key(0)))
    assert (
        (judged.sum(axis=1) == 1).all()
        and ((hint == 0.5) == (judged == 1)).all()
        and (hint == known)[judged == 0].all()
    )
    hint, judged = map(np.asarray, build("gain", hint="code")[0].hint_for(known, jax.random.key(0)))
    assert judged.all() and not hint[known == 0].any() and hint[known == 1].mean() == pytest.approx(0.9, abs=0.03)


def test_detracking_zeroes_the_jacobians_diagonal_blocks():
    method, variables = build("dtae-cgan", channels=4)
    owners = LAYOUT.flat_owners

    def reconstruct(row):
        passes, _ = method.detrack(row[None], jnp.arange(5)[None])
        estimates = method.predict(variables, MARGINALS, passes)
        return jnp.concatenate([estimates.means[0], estimates.classes[0]], axis=1)[owners, np.arange(len(owners))]

    # Codes have no derivative, so their columns are differences.
    slopes, run = np.array(jax.jit(jax.jacobian(reconstruct))(ROWS[0])), jax.jit(reconstruct)
    for column in (3, 4):
        slopes[:, column] = run(np.where(np.arange(5) == column, ROWS[0] == 0, ROWS[0])) - run(ROWS[0])
    own = owners[:, None] == np.arange(5)
    assert (slopes[own] == 0).all() and (slopes[~own] != 0).all()


def test_the_presets_are_the_papers():
    shared = {"scaling": "minmax", "hide": 0, "optimiser": "adam", "learning_rate": 0.001}
    gain = shared | {"width": 8, "depth": 2, "noise": 0.01, "alpha": 100, "batch": 128, "steps": 10_000}
    assert gain.items() <= build("gain", preset="paper")[0].settings().items()
    assert (shared | {"alpha": 200, "beta": 1.5, "l2": 0.3, "steps": 1000}).items() <= build(
        "dtae-cgan", preset="paper"
    )[0].settings().items()


def test_published_gain_learns_from_holes():
    truth = homes(800)
    holed = punch(truth, skip=["id"])
    filled = tabfill.fit(holed, method="gain", settings={"preset": "paper", "steps": 4000}).fill(holed)
    assert error(truth, holed, filled, "price") < 0.9


def test_dtae_cgan_reads_a_label_that_has_holes_or_is_absent(cli):
    truth = homes(800).select("town", "area")
    holed = punch(truth)
    holed.write_csv("in.csv")
    holed.select("area").write_csv("bare.csv", quote_style="always")
    cli(
        "fit",
        "in.csv",
        "-o",
        "m",
        "--method",
        "dtae-cgan",
        "--label",
        "town",
        "--set",
        "steps=200,channels=8,members=1,optimise=off",
    )
    filled = read(cli("impute", "in.csv", "-m", "m").data)
    assert filled["town"].equals(holed["town"]) and error(truth, holed, filled, "area") < 0.8
    assert 0.9 < error(truth, holed, read(cli("impute", "bare.csv", "-m", "m").data), "area") < 1.2

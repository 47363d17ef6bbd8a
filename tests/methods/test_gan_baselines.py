"""PC-GAIN and WSGAIN-CP do what their papers describe."""

import json

import jax
import numpy as np
import polars as pl
import pytest

from tabfill.model.layout import Layout, measure_marginals
from tabfill.model.methods.base import Estimates, Minibatch, Problem
from tabfill.model.methods.gan.adversarial import PAPER_PRESET
from tabfill.model.methods.gan.pc_gain import cluster_logits
from tabfill.model.methods.registry import find_method

LAYOUT = Layout(numbers=8, knots=2, sizes=(), leaders=tuple(range(8)))
RNG = np.random.default_rng(0)
GROUPS = np.arange(160) % 4
TRUTH = (np.eye(4)[GROUPS].repeat(2, axis=1) + RNG.normal(0, 0.05, (160, 8))).astype(np.float32)
HOLED = np.where(RNG.random(TRUTH.shape) < 0.2, np.nan, TRUTH)
MARGINALS = measure_marginals(HOLED, LAYOUT)


def build(name, **settings):
    method = find_method(name).configure(Problem(LAYOUT, len(HOLED), 0.2, "standard"), settings)
    return method, method.initial_variables(method.shapes(MARGINALS), HOLED, MARGINALS, np.random.default_rng(0))


def first_step(method):
    """A function from variables to the training state after one step."""
    rows = HOLED[: method.batch]
    batch = Minibatch(rows, np.zeros(rows.shape, bool), np.float32(1), np.zeros(2, np.uint32), np.zeros(0))

    def step(variables):
        return method.step(variables, method.init(variables, MARGINALS, batch.key), MARGINALS, batch)[1]

    return jax.jit(step, compiler_options={"xla_backend_optimization_level": 0})


def flat(tree):
    return np.concatenate([np.ravel(array) for array in jax.tree.leaves(tree)])


@pytest.fixture(scope="module")
def pretrained():
    """PC-GAIN after a first stage that fills perfectly, and what that stage was given."""
    method, variables = build("pc-gain", steps=4000)
    stages = []

    def train(stage, rows):
        stages.append((stage, rows))
        nearest = np.nansum(np.square(rows[:, None] - TRUTH[None]), axis=2).argmin(axis=1)
        return variables, Estimates(TRUTH[None, nearest], None, np.zeros((1, len(rows), 0), np.float32))

    return method, method.pretrain(variables, HOLED, MARGINALS, np.random.default_rng(0), train), stages


def test_pc_gain_pretrains_on_the_fullest_rows_and_learns_their_clusters(pretrained):
    _, variables, [(stage, rows)] = pretrained
    assert stage.steps == 2800
    assert sorted(np.isnan(rows).sum(axis=1)) == sorted(np.isnan(HOLED).sum(axis=1))[:64]
    scaled = (TRUTH - TRUTH.min(axis=0)) / np.ptp(TRUTH, axis=0)
    clusters = np.asarray(cluster_logits(variables["classifier"], scaled)).argmax(axis=1)
    assert len(set(clusters)) == len(set(zip(clusters, GROUPS, strict=True))) == 4


def test_pc_gains_entropy_reaches_the_generator_only_after_pretraining(pretrained):
    method, variables, _ = pretrained
    untrained = build("pc-gain")[1]
    step = first_step(method)
    # Adam's first moments after one step are the gradients.
    before, after = (flat(step(one)[0][0].mu) for one in (untrained, variables))
    assert np.abs(after - before).max() > 1e-3
    slopes = jax.jit(jax.grad(lambda rows: method.generator_penalty(untrained, rows, None)))(TRUTH)
    assert not np.asarray(slopes).any()


def test_wsgain_cps_critic_takes_five_clipped_steps_to_the_generators_one():
    method, variables = build("wsgain-cp")
    (generator_adam, _), critic, (critic_adam, _) = first_step(method)(variables)
    assert (generator_adam.count, critic_adam.count) == (1, 5)
    weights = np.abs(flat(critic))
    assert weights.max() == np.float32(0.01) and (weights == weights.max()).sum() > 1
    assert np.abs(flat(variables)).max() <= 0.01


def test_wsgain_cp_scales_columns_from_minus_one_to_one():
    scaled = np.asarray(jax.jit(build("wsgain-cp")[0].read)(HOLED, MARGINALS).numbers)
    assert scaled.min(axis=0) == pytest.approx(-1, abs=1e-5) and scaled.max(axis=0) == pytest.approx(1, abs=1e-5)


def test_both_beat_the_mean_on_correlated_columns(cli, monkeypatch):
    monkeypatch.setitem(PAPER_PRESET, "optimise", False)  # Compiling is most of this test's time.
    rng = np.random.default_rng(0)
    size = rng.uniform(size=400)
    table = pl.DataFrame((size[:, None] + rng.normal(0, 0.05, (400, 6))).round(3), schema=list("abcdef"))
    table.with_columns(kind=pl.Series(np.where(size > 0.5, "large", "small"))).write_csv("in.csv")
    results = json.loads(cli("evaluate", "in.csv", "--method", "pc-gain,wsgain-cp", "--effort", "fast", "--json").out)
    errors = {result["method"]: result["error"] for result in results["results"]}
    assert errors["pc-gain"] < 0.7 and errors["wsgain-cp"] < 0.7


@pytest.mark.parametrize("name", ["pc-gain", "wsgain-cp"])
def test_no_checkpoint_holds_one(cli, tonight, name):
    assert "only evaluate" in cli("fit", "tonight.csv", "-o", "m", "--method", name, status=2).err

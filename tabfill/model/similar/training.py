"""Learn from held-out cells how far similar rows may be trusted."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from tabfill.model.layout import Indices, Matrix, Tree
from tabfill.model.prediction.ensemble import Ensemble
from tabfill.model.prediction.experts import Prediction
from tabfill.model.runtime.devices import Runtime
from tabfill.model.similar.attention import BLOCK, PREFIX, Comparison, attend, build_pool, complete, doubts, shapes
from tabfill.model.training.validation import HIDE_RATE, ValidationSet

FEWEST_ROWS, MOST_COLUMNS = 100, 100  # The weights grow with the square of the columns.
STEPS, LEARNING_RATE = 350, 0.05  # Of each of two rounds.
CLEAR_GAIN = 0.99  # Of the loss without similar rows.
PENALTIES = {"cues_by_source": 3, "own_by_hole": 27, "cues_by_pair": 30, "readout_by_hole": 30}  # In rows of evidence.
FIRST_CUES, FIRST_COLUMNS = (0.3, -0.1, -0.3), 12  # In a wider table each column starts with less.
LEAST_CHANCE, LEAST_LOSS = 0.02, 0.01  # These keep one confident miss, or one easy column, from ruling the loss.


class _Targets(NamedTuple):
    truth: Any
    chances: Any
    """That the row's own model gives the true category."""
    weights: Any


def fit_attention(
    ensemble: Ensemble, matrix: Matrix, validation: ValidationSet, prediction: Prediction, seed: int, runtime: Runtime
) -> dict[str, Matrix]:
    """A checkpoint's arrays, or none unless similar rows clearly help on rows that did not train them."""
    layout, rng = ensemble.layout, np.random.default_rng([seed, 4])
    if len(matrix) < FEWEST_ROWS or layout.columns > MOST_COLUMNS or not validation.hidden.any():
        return {}
    pool, rows = build_pool(ensemble, matrix, runtime), np.where(validation.hidden, np.nan, validation.truth)
    rows[np.isnan(rows[:, layout.leaders])] = np.nan  # What derives from a hidden cell would give it away.
    completed, unsure = complete(rows, prediction, layout), doubts(prediction, ensemble.marginals, layout)
    rarities, places = pool.rarities(rows), pool.without_own(pool.candidates(completed), validation.truth)
    truth, is_number = np.nan_to_num(validation.truth), np.arange(layout.columns)[None] < layout.numbers
    hits = (prediction.classes * layout.one_hot(truth)) @ layout.membership
    chances = np.hstack([np.ones_like(prediction.means), hits])
    plain = np.where(is_number, np.square(completed - truth), _log_loss(chances)) * validation.hidden
    usual = plain.sum(axis=0) / np.maximum(validation.hidden.sum(axis=0), 1) + LEAST_LOSS
    targets = _Targets(truth, chances, (validation.hidden / usual).astype(np.float32))
    evidence = len(np.unique(truth, axis=0))

    def batch(chosen: Indices) -> tuple[Comparison, _Targets]:
        seen = Comparison(rows[chosen], completed[chosen], rarities[chosen], unsure[chosen], *pool.take(places[chosen]))
        return seen, _Targets(*(part[chosen] for part in targets))

    @jax.jit
    def losses(params: Tree, seen: Comparison, wanted: _Targets) -> jax.Array:
        own, shares = attend(params, seen, layout.numbers)
        means = own * seen.completed + (shares * seen.others_completed).sum(axis=1)
        hits = own * wanted.chances + (shares * (seen.others_completed == wanted.truth[:, None])).sum(axis=1)
        return (jnp.where(is_number, jnp.square(means - wanted.truth), _log_loss(hits)) * wanted.weights).sum(axis=1)

    optimiser = optax.adam(optax.linear_schedule(LEARNING_RATE, 0, STEPS))

    @jax.jit
    def step(params: Tree, state: Tree, seen: Comparison, wanted: _Targets) -> tuple[Tree, Tree]:
        def objective(params: Tree) -> jax.Array:
            penalty = sum(weight * jnp.square(params[name]).sum() for name, weight in PENALTIES.items())
            return losses(params, seen, wanted).mean() / HIDE_RATE + penalty / evidence

        updates, state = optimiser.update(jax.grad(objective)(params), state)
        return optax.apply_updates(params, updates), state

    def train(params: Tree, among: Indices) -> Tree:
        state = optimiser.init(params)
        for _ in range(STEPS):
            params, state = step(params, state, *batch(rng.choice(among, BLOCK)))
        return params

    with jax.default_device(runtime.filling_device()):
        params = train(_initial_params(layout.columns, rng), np.flatnonzero(validation.for_tuning))
        tested = np.flatnonzero(~validation.for_tuning)
        loss = sum(float(losses(params, *batch(block)).sum()) for block in tested.reshape(-1, BLOCK))
        if not loss < CLEAR_GAIN * (plain * targets.weights)[tested].sum():
            return {}
        return {PREFIX + name: np.asarray(array) for name, array in train(params, np.arange(len(rows))).items()}


def _log_loss(chances: Any) -> Any:
    return -jnp.log((chances + LEAST_CHANCE) / (1 + LEAST_CHANCE))


def _initial_params(columns: int, rng: np.random.Generator) -> Tree:
    params = {name: np.zeros(size, np.float32) for name, size in shapes(columns).items()}
    params["cues"] += np.array(FIRST_CUES) * min(1, FIRST_COLUMNS / columns)
    params["units"] += rng.standard_normal(params["units"].shape) / 2
    return params

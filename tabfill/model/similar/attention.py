"""Each hole attends to the pool's candidates and to its row's own guess, and takes their weighted average."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tabfill.model.layout import Indices, Layout, Marginals, Matrix, Tree
from tabfill.model.methods.cellwise import knot_moments
from tabfill.model.prediction.ensemble import Ensemble
from tabfill.model.prediction.experts import Prediction
from tabfill.model.runtime.devices import Runtime
from tabfill.model.similar.pool import Pool

PREFIX = "similar/"
BLOCK = 128  # Rows in each call. One size makes a row's arithmetic the same wherever it stands.
# A checkpoint's weights were trained with these, so they are part of its format.
CUES, UNITS = 3, 16
RARITY_SCALE, WIDEST_GAP, LEAST_DOUBT = 4, 3, 0.02
OWN_SCALE = 3  # The row's own guess starts with most of the attention, and its bias must travel far.


class Comparison(NamedTuple):
    """Some rows beside their candidates."""

    rows: Any
    completed: Any
    rarities: Any
    doubts: Any
    others: Any
    """NaN where a candidate has a hole, and throughout for a place without a candidate."""
    others_completed: Any


def shapes(columns: int) -> dict[str, tuple[int, ...]]:
    """A cue's weight is the sum of a part for all columns, one for its own, and one for that and the hole's."""
    return {
        "cues": (CUES,),
        "cues_by_source": (CUES, columns),
        "cues_by_pair": (CUES, columns, columns),
        "cues_of_hole": (CUES,),
        "units": (CUES + 2, UNITS),
        "unit_biases": (UNITS,),
        "readout": (UNITS, 1),
        "readout_by_hole": (UNITS, columns),
        "own": (3,),
        "own_by_hole": (columns,),
    }


def from_arrays(arrays: Mapping[str, Any], columns: int) -> Tree:
    """Raises ValueError for an array that is absent, misshapen or not finite."""
    params = {name: arrays.get(PREFIX + name, np.empty(0)) for name in shapes(columns)}
    for name, size in shapes(columns).items():
        if (params[name].shape, params[name].dtype) != (size, np.float32) or not np.isfinite(params[name]).all():
            raise ValueError(f"its array {PREFIX}{name} is not {size} finite numbers")
    return params


@partial(jax.jit, static_argnums=2)
def attend(params: Tree, seen: Comparison, numbers: int) -> tuple[jax.Array, jax.Array]:
    """For every cell, the share of its row's own guess, and that of each candidate."""
    count, candidates, columns = seen.others.shape
    is_known, is_equal = ~jnp.isnan(seen.rows), seen.others == seen.rows[:, None]
    is_offered = ~jnp.isnan(seen.others)
    gaps = seen.others_completed - seen.completed[:, None]
    gaps = jnp.where(np.arange(columns)[None, None] < numbers, jnp.abs(gaps).clip(max=WIDEST_GAP), gaps != 0)
    # As in record linkage, agreeing on a rare value says most.
    agreements = is_equal * seen.rarities[:, None] / RARITY_SCALE
    cues = jnp.stack([agreements, (is_known[:, None] & is_offered & ~is_equal).astype(jnp.float32), gaps], axis=2)

    weights = params["cues"][:, None, None] + params["cues_by_source"][:, :, None] + params["cues_by_pair"]
    weights += params["cues_of_hole"][:, None, None] * jnp.eye(columns)[None]
    logits = cues.reshape(count, candidates, -1) @ weights.reshape(-1, columns)
    # A small network tells a repeat of the row, which agrees nearly everywhere, from a mere neighbour.
    totals = cues.sum(axis=3)
    totals = jnp.concatenate([totals / np.sqrt(columns), jnp.log1p(totals[..., :2])], axis=2)
    units = jax.nn.relu(totals @ params["units"] + params["unit_biases"][None, None])
    logits += units @ (params["readout"] + params["readout_by_hole"])

    bias, by_doubt, by_known = params["own"]
    own = OWN_SCALE * (1 + bias + params["own_by_hole"][None]) + by_doubt * seen.doubts
    own += by_known * is_known.mean(axis=1, keepdims=True)
    shares = jax.nn.softmax(jnp.concatenate([own[:, None], jnp.where(is_offered, logits, -jnp.inf)], axis=1), axis=1)
    return shares[:, 0], shares[:, 1:]


def complete(rows: Matrix, prediction: Prediction, layout: Layout) -> Matrix:
    codes = [prediction.classes[:, layout.span(at)].argmax(axis=1) for at in range(layout.numbers, layout.columns)]
    return np.where(np.isnan(rows), np.column_stack([prediction.means, *codes]), rows).astype(np.float32)


def build_pool(ensemble: Ensemble, matrix: Matrix, runtime: Runtime) -> Pool:
    completed = matrix.copy()

    def complete_rows(chosen: Indices) -> None:
        prediction = ensemble.predict(matrix[chosen], runtime, range(len(ensemble.members)))
        completed[chosen] = complete(matrix[chosen], prediction, ensemble.layout)

    ensemble.for_rows_with_holes(np.isnan(matrix), runtime, complete_rows)
    return Pool(matrix, completed, ensemble.layout)


def doubts(prediction: Prediction, marginals: Marginals, layout: Layout) -> Matrix:
    """The logarithm of each number's deviation, and of each category's chance to be wrong."""
    deviations = np.sqrt(knot_moments(prediction.knots, marginals)[1])
    wrong = [1 - prediction.classes[:, layout.span(at)].max(axis=1) for at in range(layout.numbers, layout.columns)]
    return np.log(np.column_stack([deviations, *wrong]).clip(0) + LEAST_DOUBT).astype(np.float32)


@dataclass(frozen=True)
class Attention:
    params: Tree
    pool: Pool
    marginals: Marginals
    layout: Layout
    device: Any

    def correct(self, rows: Matrix, prediction: Prediction) -> Prediction:
        layout, pool = self.layout, self.pool
        completed, unsure = complete(rows, prediction, layout), doubts(prediction, self.marginals, layout)
        rarities, places = pool.rarities(rows), pool.candidates(completed)
        means, classes = prediction.means.copy(), prediction.classes.copy()
        for start in range(0, len(rows), BLOCK):
            block = np.arange(start, start + BLOCK).clip(max=len(rows) - 1)
            seen = Comparison(rows[block], completed[block], rarities[block], unsure[block], *pool.take(places[block]))
            own, shares = jax.device_get(attend(self.params, jax.device_put(seen, self.device), layout.numbers))
            others = seen.others_completed
            means[block] = (own * seen.completed + (shares * others).sum(axis=1))[:, : layout.numbers]
            votes = prediction.classes[block] * own[:, layout.numbers + layout.owners]
            voted = layout.starts[:-1] + others[..., layout.numbers :].astype(np.intp)
            np.add.at(votes, (np.arange(BLOCK)[:, None, None], voted), shares[..., layout.numbers :])
            classes[block] = votes
        return Prediction(means, prediction.knots, classes)

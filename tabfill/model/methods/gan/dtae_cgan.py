"""DTAE-CGAN: a conditional GAN whose generator is a detracking autoencoder. docs/methods.md cites the paper."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabfill.model.layout import Layout, Marginals, Tree
from tabfill.model.methods.base import SMALL_ROWS, Minibatch, Problem, setting
from tabfill.model.methods.cellwise import Unpacked
from tabfill.model.methods.gan.adversarial import PAPER_PRESET, Adversarial, Heads, scaled_steps

POSITIONS = 8  # Three halvings leave one.
MOST_CORRELATED = 256  # The correlation loss grows with its square.


def convolve(sequence: jax.Array, channels: int, name: str, stride: int = 1) -> jax.Array:
    """A convolution three wide, as a matrix product: on a CPU its gradient is much the faster that way."""
    padded, length = jnp.pad(sequence, ((0, 0), (1, 1), (0, 0))), sequence.shape[1]
    windows = jnp.concatenate([padded[:, shift : shift + length : stride] for shift in range(3)], axis=2)
    return nn.Dense(channels, name=name)(windows.reshape(-1, windows.shape[2])).reshape(len(sequence), -1, channels)


def _as_sequence(flat: jax.Array, channels: int) -> jax.Array:
    """A table's columns have no order for a convolution to use, so a full layer lays out the sequence."""
    return nn.Dense(POSITIONS * channels, name="first")(flat).reshape(len(flat), POSITIONS, channels)


class Generator(nn.Module):
    layout: Layout
    channels: int
    shortcut: bool

    @nn.compact
    def __call__(self, features: jax.Array, training: bool) -> tuple[jax.Array, jax.Array]:
        def stage(sequence: jax.Array, channels: int, name: str, stride: int = 1) -> jax.Array:
            convolved = convolve(sequence, channels, name, stride)
            return nn.relu(nn.BatchNorm(not training, momentum=0.9, name=f"{name}_norm")(convolved))

        sequence = nn.relu(_as_sequence(features, self.channels))
        for index, factor in enumerate((1.5, 2, 4)):
            sequence = stage(sequence, round(factor * self.channels), f"encoder{index}", stride=2)
        for index, factor in enumerate((2, 1.5, 1)):
            # Sub-pixel upsampling: each position's channels are dealt out to two positions.
            channels = round(factor * self.channels)
            sequence = stage(sequence, 2 * channels, f"decoder{index}").reshape(len(features), -1, channels)
        hidden = sequence.reshape(len(features), -1)
        return Heads(self.layout, name="heads")(hidden, features if self.shortcut else None)


class Discriminator(nn.Module):
    columns: int
    attention: bool
    channels: int = 16

    @nn.compact
    def __call__(self, completed: jax.Array, hint: jax.Array) -> jax.Array:
        states = nn.relu(_as_sequence(completed, self.channels))
        for index, stride in enumerate((2, 1, 1)):
            states = nn.relu(convolve(states, self.channels, f"convolution{index}", stride))
        if self.attention:
            queries, keys = (nn.Dense(self.channels, use_bias=False)(states) for _ in range(2))
            scores = nn.Dense(1, use_bias=False)(jnp.tanh(queries[:, :, None] + keys[:, None]))
            contexts = (nn.softmax(scores, axis=2) * states[:, None]).sum(axis=2)
            states = jnp.tanh(nn.Dense(self.channels, use_bias=False)(jnp.concatenate([contexts, states], axis=2)))
        return nn.Dense(self.columns)(states.reshape(len(completed), -1))


@dataclass(frozen=True)
class DtaeCgan(Adversarial):
    channels: int = setting(32, 2, 512)
    alpha: float = setting(200.0, 0, 1e6)
    beta: float = setting(1.5, 0, 1e6)
    l2: float = setting(0.3, 0, 1e6)
    noise: float = setting(0.1, 0, 10)
    attention: bool = True
    detracking: bool = True
    labels: bool = True
    detracked_columns: int = setting(1, 1, 256)

    @classmethod
    def defaults(cls, problem: Problem, chosen: Mapping[str, Any]) -> dict[str, Any]:
        penalty = {"l2": 0.6 if problem.rows < 1000 else 0.3}
        if chosen.get("preset") == "paper":
            return PAPER_PRESET | penalty | {"steps": 1000, "detracked_columns": 8}
        if problem.rows < SMALL_ROWS:
            # One network overfits a small table; the average of several smaller ones does not.
            small = {"batch": 128, "weight_decay": 0.3, "members": 4, "channels": 16}
            return penalty | small | {"steps": scaled_steps(700, problem)}
        return penalty | {"batch": 256, "steps": scaled_steps(800, problem)}

    def generator(self) -> nn.Module:
        return Generator(self.layout, self.channels, self.shortcut)

    def discriminator(self) -> nn.Module:
        return Discriminator(self.layout.columns, self.attention)

    def spread_noise(self, uniform: jax.Array) -> jax.Array:
        return self.noise * jax.scipy.special.ndtri(uniform.clip(1e-6, 1 - 1e-6))

    def read(self, rows: jax.Array, marginals: Marginals) -> Unpacked:
        if self.layout.label is not None and not self.labels:
            rows = rows.at[:, self.layout.label].set(jnp.nan)
        return super().read(rows, marginals)

    def detrack(self, rows: jax.Array, columns: jax.Array) -> tuple[jax.Array, jax.Array]:
        """One pass for each of a row's chosen columns, with that column blank, and a mask of what each pass outputs."""
        blanked = (columns.T[:, :, None] == np.array(self.layout.leaders)[None, None]).reshape(-1, self.layout.columns)
        return jnp.where(blanked, jnp.nan, jnp.tile(rows, (columns.shape[1], 1))), blanked

    def passes(self, batch: Minibatch, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        shown, weights = super().passes(batch, key)
        if not self.detracking:
            return shown, weights
        # Unknown and hidden cells are blank already, so they share one pass. Of the others, a few are sampled.
        eligible = ~jnp.isnan(shown) & self.layout.targets[None]
        count = min(self.detracked_columns, self.layout.columns)
        columns = jax.lax.top_k(jnp.where(eligible, jax.random.uniform(key, shown.shape), -1.0), count)[1]
        rows, blanked = self.detrack(shown, columns)
        scored = jnp.concatenate([batch.hidden, blanked & jnp.tile(eligible, (count, 1))])
        return jnp.concatenate([shown, rows]), scored.astype(jnp.float32)

    def generator_penalty(self, variables: Tree, completed: jax.Array, truth: Unpacked) -> jax.Array:
        layout = self.layout
        common = np.concatenate([np.ones(layout.numbers, bool), layout.codes < 2])
        entries = np.flatnonzero(common & layout.targets[layout.flat_owners])[:MOST_CORRELATED]
        known = truth.known[:, layout.flat_owners[entries]]
        gaps = _correlations(truth.flat[:, entries], known) - _correlations(completed[:, entries], jnp.ones_like(known))
        return self.beta * jnp.where(known.T @ known > 2, jnp.square(gaps), 0.0).mean()

    def discriminator_penalty(self, params: Tree) -> jax.Array:
        # The paper adds the penalty to a sum over the batch's cells, and the loss here is their mean.
        squares = sum(jnp.square(array).sum() for array in jax.tree.leaves(params) if array.ndim > 1)
        return jnp.asarray(self.l2 * squares / (self.batch * self.layout.columns))


def _correlations(values: jax.Array, known: jax.Array) -> jax.Array:
    """Pearson's correlation of each pair of columns, over the rows that know both."""
    counts = jnp.maximum(known.T @ known, 1)
    means = values.T @ known / counts
    variances = jnp.maximum(jnp.square(values).T @ known / counts - jnp.square(means), 0) + 1e-4
    return (values.T @ values / counts - means * means.T) * jax.lax.rsqrt(variances * variances.T)

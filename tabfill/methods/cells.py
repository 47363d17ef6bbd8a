"""Encodings and losses of a batch of cells, shared by the networks."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from tabfill.methods.layout import Layout, Marginals


class Cells(NamedTuple):
    """A batch with zeros for its unknown cells."""

    known: jax.Array
    numbers: jax.Array
    one_hot: jax.Array

    @property
    def flat(self) -> jax.Array:
        return jnp.concatenate([self.numbers, self.one_hot], axis=1)


def unpack(rows: jax.Array, layout: Layout) -> Cells:
    known = ~jnp.isnan(rows)
    numbers = jnp.where(known, rows, 0.0)[:, : layout.numbers]
    one_hot = rows[:, layout.numbers + layout.owners] == layout.codes[None].astype("float32")
    return Cells(known.astype(jnp.float32), numbers, one_hot.astype(jnp.float32))


def soft_clip(scores: jax.Array) -> jax.Array:
    return scores * jax.lax.rsqrt(1 + jnp.square(scores / 3))


def thermometer(numbers: jax.Array, marginals: Marginals) -> jax.Array:
    """How much of each gap between two knots lies below each number."""
    gaps = jnp.diff(marginals.knots, axis=1)
    slopes = jnp.where(gaps > 0, 1 / jnp.maximum(gaps, 1e-20), 0.0)
    return jnp.clip((numbers[:, :, None] - marginals.knots[None, :, :-1]) * slopes[None], 0, 1)


def knot_log_odds(logits: jax.Array, marginals: Marginals) -> jax.Array:
    """Log probabilities over each number's knots; zero logits give the marginal distribution."""
    logits = logits.reshape(len(logits), *marginals.knots.shape)
    return jax.nn.log_softmax(logits + jnp.log(marginals.knot_shares + 1e-30)[None])


def class_log_odds(logits: jax.Array, layout: Layout, marginals: Marginals) -> jax.Array:
    """A softmax within each category column. Bounded logits spare it a maximum for each column."""
    logits = 30 * jnp.tanh((logits + jnp.log(marginals.class_shares)[None]) / 30)
    return logits - jnp.log(jnp.exp(logits) @ layout.membership)[:, layout.owners]


def number_loss(means: jax.Array, truth: Cells) -> jax.Array:
    """Huber's loss, which keeps the gradient of one extreme cell from swamping its batch."""
    errors = means - truth.numbers
    slopes = errors.clip(-3, 3)
    return slopes * (2 * errors - slopes)


def knot_loss(log_odds: jax.Array, truth: Cells, marginals: Marginals) -> jax.Array:
    """Cross-entropy of each number, shared between its two nearest knots."""
    edged = jnp.pad(
        thermometer(truth.numbers, marginals), ((0, 0), (0, 0), (1, 1)), constant_values=((0, 0), (0, 0), (1, 0))
    )
    return (jnp.diff(edged, axis=2) * log_odds).sum(axis=2)


def class_loss(log_odds: jax.Array, truth: Cells, layout: Layout) -> jax.Array:
    return -(truth.one_hot * log_odds) @ layout.membership


def masked_mean(losses: jax.Array, weights: jax.Array) -> jax.Array:
    return (losses * weights).sum() / jnp.maximum(weights.sum(), 1)

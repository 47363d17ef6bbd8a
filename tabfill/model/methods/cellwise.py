"""Encodings and losses of a batch of cells, shared by the networks."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from tabfill.model.layout import Layout, Marginals

SOFT_LIMIT = 3  # In deviations. Past it, one extreme cell would swamp a network's other inputs.
HUBER_LIMIT = 3  # In deviations. Past it, the gradient of one extreme cell would swamp its batch.
LOGIT_LIMIT = 30  # Bounded logits cannot overflow, which spares the softmax a maximum for each column.


class Unpacked(NamedTuple):
    """A batch with zeros for its unknown cells."""

    known: jax.Array
    numbers: jax.Array
    one_hot: jax.Array

    @property
    def flat(self) -> jax.Array:
        return jnp.concatenate([self.numbers, self.one_hot], axis=1)


def unpack(rows: jax.Array, layout: Layout) -> Unpacked:
    known = ~jnp.isnan(rows)
    numbers = jnp.where(known, rows, 0.0)[:, : layout.numbers]
    return Unpacked(known.astype(jnp.float32), numbers, layout.one_hot(rows).astype(jnp.float32))


def soft_clip(scores: jax.Array) -> jax.Array:
    return scores * jax.lax.rsqrt(1 + jnp.square(scores / SOFT_LIMIT))


def piecewise_linear(numbers: jax.Array, marginals: Marginals) -> jax.Array:
    """How much of each gap between two knots lies below each number."""
    gaps = jnp.diff(marginals.knots, axis=1)
    slopes = jnp.where(gaps > 0, 1 / jnp.maximum(gaps, 1e-20), 0.0)
    return jnp.clip((numbers[:, :, None] - marginals.knots[None, :, :-1]) * slopes[None], 0, 1)


def knot_log_probabilities(logits: jax.Array, marginals: Marginals) -> jax.Array:
    """Log probabilities over each number's knots; zero logits give the marginal distribution."""
    logits = logits.reshape(len(logits), *marginals.knots.shape)
    return jax.nn.log_softmax(logits + jnp.log(marginals.knot_shares + 1e-30)[None])


def knot_moments(chances: Any, marginals: Marginals) -> tuple[Any, Any]:
    """The mean and the variance of each number's distribution, in NumPy or JAX."""
    centres = (chances * marginals.knots[None]).sum(axis=2)
    return centres, (chances * (marginals.knots[None] - centres[..., None]) ** 2).sum(axis=2)


def class_log_probabilities(logits: jax.Array, layout: Layout, marginals: Marginals) -> jax.Array:
    """A softmax within each category column."""
    logits = LOGIT_LIMIT * jnp.tanh((logits + jnp.log(marginals.class_shares)[None]) / LOGIT_LIMIT)
    return logits - jnp.log(jnp.exp(logits) @ layout.membership)[:, layout.owners]


def number_loss(means: jax.Array, truth: Unpacked) -> jax.Array:
    """Twice Huber's loss. optax has it too, but a fill imports this module and should not wait for optax."""
    errors = means - truth.numbers
    slopes = errors.clip(-HUBER_LIMIT, HUBER_LIMIT)
    return slopes * (2 * errors - slopes)


def knot_loss(log_probabilities: jax.Array, truth: Unpacked, marginals: Marginals) -> jax.Array:
    """Cross-entropy of each number, shared between its two nearest knots."""
    below = piecewise_linear(truth.numbers, marginals)
    edged = jnp.pad(below, ((0, 0), (0, 0), (1, 1)), constant_values=((0, 0), (0, 0), (1, 0)))
    return (jnp.diff(edged, axis=2) * log_probabilities).sum(axis=2)


def class_loss(log_probabilities: jax.Array, truth: Unpacked, layout: Layout) -> jax.Array:
    return -(truth.one_hot * log_probabilities) @ layout.membership


def masked_mean(losses: jax.Array, weights: jax.Array) -> jax.Array:
    return (losses * weights).sum() / jnp.maximum(weights.sum(), 1)

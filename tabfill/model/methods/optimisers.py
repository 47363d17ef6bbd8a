"""Muon, and a step of any optax optimiser at a share of its learning rate."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax

from tabfill.model.layout import Tree

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # From Jordan et al., "Muon", 2024.
MOMENTUM = 0.9  # Below the usual 0.95, for runs of a few hundred steps.
VECTOR_RATE = 0.15  # Adam's share of Muon's learning rate, since its steps are larger.


def muon(learning_rate: float, weight_decay: float) -> optax.GradientTransformation:
    """Orthogonalised momentum for the matrices, and Adam for the vectors."""
    # With optax.contrib.muon, a first fit takes 3 to 5% longer and is as accurate (tests/benchmarks/libraries.py).
    for_matrices = optax.chain(
        optax.trace(MOMENTUM, nesterov=True),
        optax.stateless_with_tree_map(lambda momentum, _: _orthogonalise(momentum)),
        optax.add_decayed_weights(weight_decay),
        optax.scale(-learning_rate),
    )
    labels = partial(jax.tree.map, lambda array: "muon" if array.ndim > 1 and array.size > 0 else "adam")
    return optax.partition({"muon": for_matrices, "adam": optax.adam(VECTOR_RATE * learning_rate)}, labels)


def update(rule: Any, params: Tree, state: Tree, gradients: Tree, rate_multiplier: jax.Array) -> tuple[Tree, Tree]:
    updates, state = rule.update(gradients, state, params)
    return optax.apply_updates(params, optax.tree.scale(rate_multiplier, updates)), state


@jax.jit
def _orthogonalise(matrices: jax.Array) -> jax.Array:
    """Three Newton-Schulz steps on the last two axes."""
    is_tall = matrices.shape[-2] > matrices.shape[-1]
    linear, cubic, quintic = NEWTON_SCHULZ
    wide = matrices.mT if is_tall else matrices
    gram = wide @ wide.mT
    # Scaling each row by its overlap with the others (Boissin et al., 2025) saves two of the usual five steps.
    scales = jax.lax.rsqrt(jnp.abs(gram).sum(axis=-1, keepdims=True) + 1e-14)
    wide, gram = wide * scales, gram * scales * scales.mT
    for step in range(3):
        gram = wide @ wide.mT if step else gram
        wide = linear * wide + (cubic * gram + quintic * gram @ gram) @ wide
    return wide.mT if is_tall else wide

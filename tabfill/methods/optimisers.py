"""The optimisers that methods can choose between."""

from functools import partial

import jax
import jax.numpy as jnp
import optax

from tabfill.methods.layout import Tree

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Optimiser:
    """`adam`, or `muon`: orthogonalised momentum for the matrices and a slower Adam for the vectors."""

    def __init__(self, name: str, learning_rate: float, weight_decay: float = 0.0) -> None:
        muon = optax.chain(
            optax.trace(0.9, nesterov=True),
            optax.stateless_with_tree_map(lambda momentum, _: _orthogonalise(momentum)),
            optax.add_decayed_weights(weight_decay),
            optax.scale(-learning_rate),
        )
        is_matrix = partial(jax.tree.map, lambda array: array.ndim > 1 and array.size > 0)
        self._rule = (
            optax.adam(learning_rate)
            if name == "adam"
            else optax.partition({True: muon, False: optax.adam(0.15 * learning_rate)}, is_matrix)
        )

    def begin(self, params: Tree) -> Tree:
        return self._rule.init(params)

    def descend(self, params: Tree, state: Tree, gradients: Tree, pace: jax.Array) -> tuple[Tree, Tree]:
        updates, state = self._rule.update(gradients, state, params)
        return optax.apply_updates(params, optax.tree.scale(pace, updates)), state


@jax.jit
def _orthogonalise(matrices: jax.Array) -> jax.Array:
    """Three Newton-Schulz steps on the last two axes. optax's own loop takes far longer to compile."""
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

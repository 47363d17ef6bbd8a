"""The optimisers that methods can choose between."""

from functools import partial

import jax
import optax

from tabfill.methods.layout import Tree


def make_optimiser(name: str, learning_rate: float, weight_decay: float = 0.0) -> optax.GradientTransformation:
    """`adam`, or `muon`: orthogonalised momentum for the matrices and a slower Adam for the vectors."""
    if name == "adam":
        return optax.adam(learning_rate)
    muon = optax.chain(
        optax.contrib.scale_by_muon(
            ns_steps=3, beta=0.9, preconditioning="aol", weight_dimension_numbers=_last_two_axes
        ),
        optax.add_decayed_weights(weight_decay),
        optax.scale(-learning_rate),
    )
    is_matrix = partial(jax.tree.map, lambda array: array.ndim > 1 and array.size > 0)
    return optax.partition({True: muon, False: optax.adam(0.15 * learning_rate)}, is_matrix)


def descend(
    optimiser: optax.GradientTransformation, params: Tree, state: Tree, gradients: Tree, pace: jax.Array
) -> tuple[Tree, Tree]:
    updates, state = optimiser.update(gradients, state, params)
    return optax.apply_updates(params, optax.tree.scale(pace, updates)), state


def _last_two_axes(params: Tree) -> Tree:
    return jax.tree.map(lambda array: optax.contrib.MuonDimensionNumbers(array.ndim - 2, array.ndim - 1), params)

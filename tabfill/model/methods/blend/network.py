"""blend's network: pre-norm residual blocks with gated units. It is plain JAX, so a fill need not import Flax."""

import jax
import jax.numpy as jnp

from tabfill.model.layout import Tree

PRODUCTS, MOST_MULTIPLIED = 16, 64  # So few products could not cover a table of more numbers.
PRODUCT_DIVISOR = 2  # Products grow faster than the other outputs, so they learn more slowly.


def shapes(inputs: int, width: int, depth: int, outputs: int, numbers: int) -> Tree:
    """The blocks' weights are stacked, so Muon treats them in one batch."""
    layers: Tree = dict.fromkeys(("gate_kernel", "value_kernel", "back"), (depth, width, width))
    layers["embed"] = {"kernel": (inputs, width), "bias": (width,)}
    layers["heads"] = {"kernel": (width, outputs), "bias": (outputs,)}
    if 0 < numbers <= MOST_MULTIPLIED:
        layers |= {"factors": {"kernel": (numbers, 2 * PRODUCTS)}, "products": {"kernel": (PRODUCTS, numbers)}}
    return layers


def apply(params: Tree, features: jax.Array, numbers: int, keep: jax.Array | None) -> tuple[jax.Array, jax.Array]:
    """One output for each number, and the other outputs. `keep` scales each block's units, for dropout."""
    hidden = _dense(params["embed"], features)
    for block in range(len(params["back"])):
        normed = _normalise(hidden)
        units = jax.nn.silu(normed @ params["gate_kernel"][block]) * (normed @ params["value_kernel"][block])
        hidden += (units if keep is None else units * keep[block]) @ params["back"][block]
    shifts, others = jnp.split(_dense(params["heads"], _normalise(hidden)), [numbers], axis=1)
    if "factors" in params:
        # Normalised blocks flatten out in the tails. Plain products of the numbers carry a curve on into them.
        left, right = jnp.split(features[:, :numbers] @ params["factors"]["kernel"], 2, axis=1)
        shifts += (left * right) @ params["products"]["kernel"] / PRODUCT_DIVISOR
    return shifts, others


def _dense(layer: Tree, inputs: jax.Array) -> jax.Array:
    return jnp.matmul(inputs, layer["kernel"]) + jnp.expand_dims(layer["bias"], 0)


def _normalise(hidden: jax.Array) -> jax.Array:
    return hidden * jax.lax.rsqrt(jnp.square(hidden).mean(axis=1, keepdims=True) + 1e-6)

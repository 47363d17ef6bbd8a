"""The default method: a network that predicts hidden cells, helped by and blended with a Gaussian."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from tabfill.methods import cells, gaussian
from tabfill.methods.base import Batch, Estimates, Job, Method, random_arrays, setting
from tabfill.methods.layout import Indices, Marginals, Matrix, Tree
from tabfill.methods.optimisers import descend, make_optimiser

PRODUCTS = 16
MOST_MULTIPLIED = 64
STANDARD_WORK = 2e11
BEST_WORK = 1.8e12
MUON_WORK = 350
"""An update costs about as much as this many more rows in the batch."""


class Network(nn.Module):
    """Pre-norm residual blocks with gated units. Their weights are stacked, so Muon treats them in one batch."""

    width: int
    depth: int
    outputs: int
    numbers: int

    @nn.compact
    def __call__(self, features: jax.Array, keep: jax.Array | None = None) -> jax.Array:
        gate, value, back = (
            self.param(name, nn.initializers.zeros, (self.depth, self.width, self.width))
            for name in ("gate_kernel", "value_kernel", "back")
        )
        hidden = nn.Dense(self.width, name="embed")(features)
        for block in range(self.depth):
            normed = _normalise(hidden)
            units = nn.silu(normed @ gate[block]) * (normed @ value[block])
            hidden += (units if keep is None else units * keep[block]) @ back[block]
        outputs = nn.Dense(self.outputs, name="heads")(_normalise(hidden))
        if not 0 < self.numbers <= MOST_MULTIPLIED:
            return outputs
        # Normalised blocks flatten out in the tails. Plain products of the numbers carry a curve on into them.
        left, right = jnp.split(
            nn.Dense(2 * PRODUCTS, use_bias=False, name="factors")(features[:, : self.numbers]), 2, axis=1
        )
        curve = nn.Dense(self.numbers, use_bias=False, name="products")(left * right)
        return outputs + jnp.pad(curve, ((0, 0), (0, self.outputs - self.numbers))) / 2


def _normalise(hidden: jax.Array) -> jax.Array:
    return hidden * jax.lax.rsqrt(jnp.square(hidden).mean(axis=1, keepdims=True) + 1e-6)


@dataclass(frozen=True)
class Blend(Method):
    learning_rate: float = setting(0.02, 0, 1e6)
    width: int = setting(128, 4, 2048)
    depth: int = setting(3, 1, 16)
    dropout: float = setting(0.0, 0, 0.9)
    weight_decay: float = setting(0.01, 0, 10)
    distribution_weight: float = setting(0.3, 0, 100)
    gaussian_size: int = setting(160, 0, gaussian.DENSE_LIMIT)
    solver_steps: int = setting(10, 0, 1000)

    experts: ClassVar[tuple[int, int]] = (4, 3)

    @classmethod
    def defaults(cls, job: Job, chosen: Mapping[str, Any]) -> dict[str, Any]:
        layout, rows, is_best = job.layout, job.rows, job.effort == "best"
        is_small, is_scarce = rows < 1500, rows < 30 * (layout.numbers + layout.classes)
        entries = 2 * (layout.numbers * (layout.knots + 1) + layout.classes)
        width = 64 if is_small or job.effort == "fast" else 160 if is_best else 96
        depth, batch = (
            3 if is_best and not is_small else 2,
            128 if is_small else 1024 if rows >= 10_000 and job.effort != "fast" else 512,
        )
        # The work is counted in multiplications and never in seconds, so every machine trains the same model.
        step_work = (entries + 3 * depth * width) * width * (batch + MUON_WORK)
        budget = STANDARD_WORK * np.clip(rows * layout.columns / 500_000, 0.45 if rows >= 15_000 else 0.85, 1.4) ** 0.8
        budget = BEST_WORK if is_best else budget * (0.15 if job.effort == "fast" else 1)
        most_steps = (100 if is_small else (80 if not is_best else 250) * rows / batch) * (
            2 if is_best and is_small else 1
        )
        steps = int(np.clip(min(budget / step_work / 2, most_steps), 60, 8000) // 10 * 10)
        affordable = 2 * int(budget / step_work / steps / 2)
        return {
            "width": width,
            "depth": depth,
            "batch": batch,
            "steps": steps,
            "members": int(np.clip(affordable, 2, 16 if is_best else 4 if is_small and job.effort != "fast" else 2)),
            "extensions": 2 if is_small and job.effort != "fast" and affordable >= 16 else 0,
            "learning_rate": 0.02 if is_small or is_scarce else 0.025 if is_best or rows < 10_000 else 0.04,
            "dropout": 0.25 if is_scarce else 0.1 if is_small or (is_best and rows < 10_000) else 0.0,
            "weight_decay": 0.2 if is_scarce else 0.01,
            "hide": round(float(np.clip(0.3 - 0.4 * job.hole_share, 0.2, 0.3)), 2),
            "solver_steps": 20 if is_small else 10,
            "optimise": not is_small or step_work > 6e7 or is_best,
        }

    @cached_property
    def _network(self) -> Network:
        layout = self.layout
        return Network(self.width, self.depth, layout.numbers * (1 + layout.knots) + layout.classes, layout.numbers)

    @cached_property
    def _dimensions(self) -> Indices:
        return gaussian.dimensions(self.layout, self.gaussian_size)

    @cached_property
    def _weights(self) -> Matrix:
        return np.where(self._dimensions < self.layout.numbers, 1, gaussian.CLASS_WEIGHT).astype(np.float32)

    @cached_property
    def _optimiser(self) -> optax.GradientTransformation:
        return make_optimiser("muon", self.learning_rate, self.weight_decay)

    def shapes(self, marginals: Marginals) -> Tree:
        layout, size = self.layout, len(self._dimensions)
        inputs = layout.numbers * layout.knots + layout.classes + layout.columns + size - layout.numbers
        network = jax.eval_shape(lambda: self._network.init(jax.random.key(0), jnp.zeros((1, inputs))))
        partner = {name: jax.ShapeDtypeStruct(shape, jnp.float32) for name, shape in gaussian.shapes(size).items()}
        return {"params": network["params"], "gaussian": partner}

    def initialise(self, shapes: Tree, rows: Matrix, marginals: Marginals, rng: np.random.Generator) -> Tree:
        params = random_arrays(shapes["params"], rng)
        # Untrained, the network then repeats the Gaussian's mean and each column's own distribution.
        for name in params.keys() & {"heads", "products"}:
            params[name]["kernel"] *= 0
        flat = gaussian.flatten(rows[rng.permutation(len(rows))[:10_000]], self.layout, self._dimensions)
        return {
            "params": params,
            "gaussian": gaussian.fit(np.nan_to_num(flat), ~np.isnan(flat), self.layout.numbers, rng),
        }

    def begin(self, variables: Tree, marginals: Marginals, key: jax.Array) -> Tree:
        return self._optimiser.init(variables["params"])

    def step(self, variables: Tree, state: Tree, marginals: Marginals, batch: Batch) -> tuple[Tree, Tree, jax.Array]:
        layout = self.layout
        truth = cells.unpack(batch.truth, layout)
        features, linear = self._read(variables, marginals, jnp.where(batch.hidden, jnp.nan, batch.truth))
        keep = None
        if self.dropout:
            bits = jax.random.bits(jax.random.wrap_key_data(batch.key), (self.depth, self.batch, self.width), jnp.uint8)
            keep = (bits >= round(256 * self.dropout)).astype(jnp.float32) / (1 - self.dropout)

        def loss_of(params: Tree) -> jax.Array:
            means, knots, classes = self._forward(params, marginals, features, linear, keep)
            # Huber's loss keeps the gradient of one extreme cell from swamping its batch.
            numbers = 2 * optax.huber_loss(means, truth.numbers, delta=3.0)
            numbers += self.distribution_weight * cells.knot_loss(knots, truth, marginals)
            losses = jnp.concatenate([numbers, cells.class_loss(classes, truth, layout)], axis=1)
            return cells.masked_mean(losses, batch.hidden.astype(jnp.float32) * layout.targets[None].astype("float32"))

        loss, gradients = jax.value_and_grad(loss_of)(variables["params"])
        params, state = descend(self._optimiser, variables["params"], state, gradients, batch.pace)
        return variables | {"params": params}, state, loss

    def predict(self, variables: Tree, marginals: Marginals, rows: jax.Array, noise: jax.Array) -> Estimates:
        count = self.layout.numbers
        features, linear = self._read(variables, marginals, rows)
        means, knots, classes = self._forward(variables["params"], marginals, features, linear)
        knots = jnp.exp(knots)
        shares = jnp.broadcast_to(marginals.class_shares[None], classes.shape)
        linear_classes = shares.at[:, self._dimensions[count:] - count].set(linear[:, count:].clip(0, 1))
        return Estimates(
            means=jnp.stack(
                [means, (knots * marginals.knots[None]).sum(axis=2), linear[:, :count], jnp.zeros_like(means)]
            ),
            knots=knots,
            classes=jnp.stack([jnp.exp(classes), linear_classes, shares]),
        )

    def _read(self, variables: Tree, marginals: Marginals, rows: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The network's input, and the rows as the Gaussian completes them."""
        layout, partner = self.layout, variables["gaussian"]
        shown = cells.unpack(rows, layout)
        known = shown.known[:, layout.flat_owners[self._dimensions]]
        centred = (shown.flat[:, self._dimensions] * self._weights[None] - partner["mean"][None]) * known
        centred = gaussian.complete(partner, centred, 1 - known, self.solver_steps, loop=partial(jax.lax.fori_loop, 0))
        linear = (centred + partner["mean"][None]) / self._weights[None]
        usual = 1 - jnp.cumsum(marginals.knot_shares, axis=1)[None, :, :-1]
        bins = (cells.thermometer(shown.numbers, marginals) - usual) * shown.known[:, : layout.numbers, None]
        classes = (shown.one_hot - marginals.class_shares[None]) * shown.known[:, layout.numbers + layout.owners]
        parts = [1.5 * cells.soft_clip(centred / 1.5), bins.reshape(len(rows), -1), 2 * classes, 1 - shown.known]
        return jnp.concatenate(parts, axis=1), linear

    def _forward(
        self, params: Tree, marginals: Marginals, features: jax.Array, linear: jax.Array, keep: jax.Array | None = None
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        count = self.layout.numbers
        outputs = jnp.asarray(self._network.apply({"params": params}, features, keep))
        shifts, knots, classes = jnp.split(outputs, [count, count * (1 + self.layout.knots)], axis=1)
        return (
            linear[:, :count] + 0.5 * shifts,
            cells.knot_log_odds(3 * knots, marginals),
            cells.class_log_odds(2 * classes, self.layout, marginals),
        )

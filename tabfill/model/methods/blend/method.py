"""The default method: a network that predicts hidden cells, helped by and blended with a Gaussian."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from tabfill.model import gaussian, shifted_log
from tabfill.model.layout import Indices, Marginals, Matrix, Tree
from tabfill.model.methods import cellwise
from tabfill.model.methods.base import Estimates, Method, Minibatch, Problem, Stepped, random_arrays, setting, shape
from tabfill.model.methods.blend import network, sizing
lazy from tabfill.model.methods.optimisers import muon, update  # A saved model should not wait for optax.

HEAVY_KURTOSIS = 6  # Twice a Gaussian's. Past it extreme values are real, and clipping loosens to follow them.
GAUSSIAN_ROWS = 10_000  # More would hardly move the Gaussian.
# A checkpoint's weights were trained with these five, so they are part of its format.
INPUT_REACH = 1.5  # Widens the soft limit on the Gaussian's entries, which the network extrapolates from.
CLASS_INPUT_SCALE = 2  # Gives an even split the variance of a z-score.
SHIFT_SCALE = 0.5  # Corrections to the linear guess are small.
KNOT_LOGIT_SCALE, CLASS_LOGIT_SCALE = 3, 2  # Sharp distributions need large logits, and these reach them sooner.


@dataclass(frozen=True)
class Blend(Method):
    learning_rate: float = setting(0.02, 0, 1e6)
    width: int = setting(128, 4, 2048)
    depth: int = setting(3, 1, 16)
    dropout: float = setting(0.0, 0, 0.9)
    weight_decay: float = setting(0.01, 0, 10)
    distribution_weight: float = setting(0.3, 0, 100)
    gaussian_size: int = setting(sizing.GAUSSIAN_SIZE, 0, gaussian.DENSE_LIMIT)
    solver_steps: int = setting(10, 0, 1000)
    bend: bool = True
    surprises: bool = True
    leash: float = setting(0.0, 0, 100)

    experts: ClassVar[tuple[int, int]] = (4, 3)

    @classmethod
    def defaults(cls, problem: Problem, chosen: Mapping[str, Any]) -> dict[str, Any]:
        return sizing.choose_settings(problem)

    @cached_property
    def _dimensions(self) -> Indices:
        return gaussian.dimensions(self.layout, self.gaussian_size)

    @cached_property
    def _weights(self) -> Matrix:
        return np.where(self._dimensions < self.layout.numbers, 1, gaussian.CLASS_WEIGHT).astype(np.float32)

    @property
    def dropout_shape(self) -> tuple[int, ...]:
        return (self.depth, self.batch, self.width) if self.dropout else (0,)

    def shapes(self, marginals: Marginals) -> Tree:
        layout, size = self.layout, len(self._dimensions)
        inputs = size + layout.numbers * (layout.knots - 1) + layout.classes + layout.columns
        if self.surprises:
            inputs += size
        sizes: Tree = {
            "params": network.shapes(inputs, self.width, self.depth, layout.numbers + layout.outputs, layout.numbers),
            "gaussian": gaussian.shapes(size) | ({"bends": (layout.numbers,)} if self.bend else {}),
        }
        sizes |= {"leashes": (layout.numbers,)} if self.leash else {}
        return jax.tree.map(lambda size: shape(*size), sizes, is_leaf=lambda node: isinstance(node, tuple))

    def initial_variables(self, shapes: Tree, rows: Matrix, marginals: Marginals, rng: np.random.Generator) -> Tree:
        params = random_arrays(shapes["params"], rng)
        # Untrained, the network then repeats the Gaussian's mean and each column's own distribution.
        for name in params.keys() & {"heads", "products"}:
            params[name]["kernel"] *= 0
        flat = gaussian.flatten(rows[rng.permutation(len(rows))[:GAUSSIAN_ROWS]], self.layout, self._dimensions)
        variables = {"params": params, "gaussian": gaussian.fit(flat, self.layout.numbers, rng, self.bend)}
        if self.leash:
            counts = np.maximum(marginals.observed[: self.layout.numbers], 1)
            kurtosis = np.nan_to_num(rows[:, : self.layout.numbers] ** 4).sum(axis=0) / counts
            variables["leashes"] = self.leash * np.maximum(1, kurtosis / HEAVY_KURTOSIS)
        return variables

    def init(self, variables: Tree, marginals: Marginals, key: jax.Array) -> Tree:
        return muon(self.learning_rate, self.weight_decay).init(variables["params"])

    def step(self, variables: Tree, state: Tree, marginals: Marginals, batch: Minibatch) -> Stepped:
        layout, optimiser = self.layout, muon(self.learning_rate, self.weight_decay)
        truth = cellwise.unpack(batch.truth, layout)
        features, linear = self._read(variables, marginals, jnp.where(batch.hidden, jnp.nan, batch.truth))
        targets, keep = layout.targets[None].astype(np.float32), None
        if self.dropout:
            keep = (batch.dropout_bits >= round(256 * self.dropout)).astype(jnp.float32) / (1 - self.dropout)

        def loss_of(params: Tree) -> jax.Array:
            means, knots, classes = self._forward(variables | {"params": params}, marginals, features, linear, keep)
            numbers = cellwise.number_loss(means, truth)
            numbers += self.distribution_weight * cellwise.knot_loss(knots, truth, marginals)
            losses = jnp.concatenate([numbers, cellwise.class_loss(classes, truth, layout)], axis=1)
            return cellwise.masked_mean(losses, batch.hidden.astype(jnp.float32) * targets)

        loss, gradients = jax.value_and_grad(loss_of)(variables["params"])
        params, state = update(optimiser, variables["params"], state, gradients, batch.rate_multiplier)
        return variables | {"params": params}, state, loss

    def predict(self, variables: Tree, marginals: Marginals, rows: jax.Array) -> Estimates:
        count = self.layout.numbers
        features, linear = self._read(variables, marginals, rows)
        means, knots, classes = self._forward(variables, marginals, features, linear, keep=None)
        knots = jnp.exp(knots)
        shares = jnp.broadcast_to(marginals.class_shares[None], classes.shape)
        linear_classes = shares.at[:, self._dimensions[count:] - count].set(linear[:, count:].clip(0, 1))
        centres, variances = cellwise.knot_moments(knots, marginals)
        guesses = [means, gaussian.plain_means(variables["gaussian"], linear[:, :count])]
        if self.leash:
            # Prediction clipping: one mistyped cell throws a linear guess far off, and hardly moves the distribution.
            reach = variables["leashes"][None] * jnp.sqrt(variances)
            guesses = [guess.clip(centres - reach, centres + reach) for guess in guesses]
        means = jnp.stack([guesses[0], centres, guesses[1], jnp.zeros_like(means)])
        return Estimates(means, knots, jnp.stack([jnp.exp(classes), linear_classes, shares]))

    def _read(self, variables: Tree, marginals: Marginals, rows: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The network's input, and the rows as the Gaussian completes them, still on its shifted-log scale."""
        layout, partner = self.layout, variables["gaussian"]
        shown = cellwise.unpack(rows, layout)
        centred = self._complete(partner, shown)
        usual = 1 - jnp.cumsum(marginals.knot_shares, axis=1)[None, :, :-1]
        bins = (cellwise.piecewise_linear(shown.numbers, marginals) - usual) * shown.known[:, : layout.numbers, None]
        classes = (shown.one_hot - marginals.class_shares[None]) * shown.known[:, layout.numbers + layout.owners]
        entries = INPUT_REACH * cellwise.soft_clip(centred / INPUT_REACH)
        parts = [entries, bins.reshape(len(rows), -1), CLASS_INPUT_SCALE * classes, 1 - shown.known]
        if self.surprises:
            # Standardised residuals: small gaps between related columns, such as price for weight, are slow to learn.
            scales = jax.lax.rsqrt(gaussian.diagonal(partner))
            parts.append(cellwise.soft_clip(gaussian.times_precision(partner, centred) * scales))
        return jnp.concatenate(parts, axis=1), (centred + partner["mean"][None]) / self._weights[None]

    def _complete(self, partner: gaussian.Gaussian, shown: cellwise.Unpacked) -> jax.Array:
        """The Gaussian's entries, transformed and centred, with its means in the holes."""
        if self.bend:
            shown = shown._replace(numbers=shifted_log.forward(shown.numbers, partner["bends"][None]))
        known = shown.known[:, self.layout.flat_owners[self._dimensions]]
        centred = (shown.flat[:, self._dimensions] * self._weights[None] - partner["mean"][None]) * known
        loop = partial(jax.lax.fori_loop, 0)
        return jnp.asarray(gaussian.complete(partner, centred, 1 - known, self.solver_steps, loop=loop))

    def _forward(
        self, variables: Tree, marginals: Marginals, features: jax.Array, linear: jax.Array, keep: jax.Array | None
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        count = self.layout.numbers
        shifts, logits = network.apply(variables["params"], features, count, keep)
        knots, classes = jnp.split(logits, [count * self.layout.knots], axis=1)
        return (
            gaussian.plain_means(variables["gaussian"], linear[:, :count] + SHIFT_SCALE * shifts),
            cellwise.knot_log_probabilities(KNOT_LOGIT_SCALE * knots, marginals),
            cellwise.class_log_probabilities(CLASS_LOGIT_SCALE * classes, self.layout, marginals),
        )

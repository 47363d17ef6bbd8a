"""The default method: a network that predicts hidden cells, helped by and blended with a Gaussian."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from tabfill.methods import bending, cells, gaussian, network, sizing
from tabfill.methods.base import Batch, Estimates, Job, Method, random_arrays, setting
from tabfill.methods.layout import Indices, Marginals, Matrix, Tree

if TYPE_CHECKING:
    from tabfill.methods.optimisers import Optimiser

HEAVY_KURTOSIS = 6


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
    # A checkpoint of format 1 does not name these three, and was trained without them.
    bend: bool = False
    surprises: bool = False
    leash: float = setting(0.0, 0, 100)

    experts: ClassVar[tuple[int, int]] = (4, 3)

    @classmethod
    def defaults(cls, job: Job, chosen: Mapping[str, Any]) -> dict[str, Any]:
        return sizing.choose_settings(job)

    @cached_property
    def _dimensions(self) -> Indices:
        return gaussian.dimensions(self.layout, self.gaussian_size)

    @cached_property
    def _weights(self) -> Matrix:
        return np.where(self._dimensions < self.layout.numbers, 1, gaussian.CLASS_WEIGHT).astype(np.float32)

    @cached_property
    def _optimiser(self) -> "Optimiser":
        # A fill with a saved model should not wait for optax.
        from tabfill.methods.optimisers import Optimiser

        return Optimiser("muon", self.learning_rate, self.weight_decay)

    @property
    def luck_shape(self) -> tuple[int, ...]:
        return (self.depth, self.batch, self.width) if self.dropout else (0,)

    def shapes(self, marginals: Marginals) -> Tree:
        layout, size = self.layout, len(self._dimensions)
        inputs = size * (1 + self.surprises) + layout.numbers * (layout.knots - 1) + layout.classes + layout.columns
        outputs = layout.numbers * (1 + layout.knots) + layout.classes
        sizes: Tree = {
            "params": network.shapes(inputs, self.width, self.depth, outputs, layout.numbers),
            "gaussian": gaussian.shapes(size) | ({"bends": (layout.numbers,)} if self.bend else {}),
        }
        sizes |= {"leashes": (layout.numbers,)} if self.leash else {}
        return jax.tree.map(
            partial(jax.ShapeDtypeStruct, dtype=jnp.float32), sizes, is_leaf=lambda node: isinstance(node, tuple)
        )

    def initialise(self, shapes: Tree, rows: Matrix, marginals: Marginals, rng: np.random.Generator) -> Tree:
        params = random_arrays(shapes["params"], rng)
        # Untrained, the network then repeats the Gaussian's mean and each column's own distribution.
        for name in params.keys() & {"heads", "products"}:
            params[name]["kernel"] *= 0
        flat = gaussian.flatten(rows[rng.permutation(len(rows))[:10_000]], self.layout, self._dimensions)
        variables = {"params": params, "gaussian": gaussian.fit(flat, self.layout.numbers, rng, self.bend)}
        if self.leash:
            # Where extreme values are real, a guess must be free to follow them.
            kurtosis = np.nan_to_num(rows[:, : self.layout.numbers] ** 4).sum(axis=0) / np.maximum(
                marginals.observed[: self.layout.numbers], 1
            )
            variables["leashes"] = self.leash * np.maximum(1, kurtosis / HEAVY_KURTOSIS)
        return variables

    def begin(self, variables: Tree, marginals: Marginals, key: jax.Array) -> Tree:
        return self._optimiser.begin(variables["params"])

    def step(self, variables: Tree, state: Tree, marginals: Marginals, batch: Batch) -> tuple[Tree, Tree, jax.Array]:
        layout = self.layout
        truth = cells.unpack(batch.truth, layout)
        features, linear = self._read(variables, marginals, jnp.where(batch.hidden, jnp.nan, batch.truth))
        keep = None
        if self.dropout:
            keep = (batch.luck >= round(256 * self.dropout)).astype(jnp.float32) / (1 - self.dropout)

        def loss_of(params: Tree) -> jax.Array:
            means, knots, classes = self._forward(variables | {"params": params}, marginals, features, linear, keep)
            numbers = cells.number_loss(means, truth)
            numbers += self.distribution_weight * cells.knot_loss(knots, truth, marginals)
            losses = jnp.concatenate([numbers, cells.class_loss(classes, truth, layout)], axis=1)
            return cells.masked_mean(losses, batch.hidden.astype(jnp.float32) * layout.targets[None].astype("float32"))

        loss, gradients = jax.value_and_grad(loss_of)(variables["params"])
        params, state = self._optimiser.descend(variables["params"], state, gradients, batch.pace)
        return variables | {"params": params}, state, loss

    def predict(self, variables: Tree, marginals: Marginals, rows: jax.Array, noise: jax.Array) -> Estimates:
        count = self.layout.numbers
        features, linear = self._read(variables, marginals, rows)
        means, knots, classes = self._forward(variables, marginals, features, linear)
        knots = jnp.exp(knots)
        shares = jnp.broadcast_to(marginals.class_shares[None], classes.shape)
        linear_classes = shares.at[:, self._dimensions[count:] - count].set(linear[:, count:].clip(0, 1))
        centres = (knots * marginals.knots[None]).sum(axis=2)
        guesses = [means, self._unbend(variables["gaussian"], linear[:, :count])]
        if self.leash:
            # One mistyped cell throws a linear guess far off, and hardly moves the distribution.
            variances = (knots * jnp.square(marginals.knots[None] - centres[..., None])).sum(axis=2)
            reach = variables["leashes"][None] * jnp.sqrt(variances)
            guesses = [guess.clip(centres - reach, centres + reach) for guess in guesses]
        return Estimates(
            means=jnp.stack([guesses[0], centres, guesses[1], jnp.zeros_like(means)]),
            knots=knots,
            classes=jnp.stack([jnp.exp(classes), linear_classes, shares]),
        )

    def _read(self, variables: Tree, marginals: Marginals, rows: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The network's input, and the rows as the Gaussian completes them, still bent."""
        layout, partner = self.layout, variables["gaussian"]
        shown = cells.unpack(rows, layout)
        centred = self._complete(partner, shown)
        usual = 1 - jnp.cumsum(marginals.knot_shares, axis=1)[None, :, :-1]
        bins = (cells.thermometer(shown.numbers, marginals) - usual) * shown.known[:, : layout.numbers, None]
        classes = (shown.one_hot - marginals.class_shares[None]) * shown.known[:, layout.numbers + layout.owners]
        parts = [1.5 * cells.soft_clip(centred / 1.5), bins.reshape(len(rows), -1), 2 * classes, 1 - shown.known]
        if self.surprises:
            # Small gaps between closely related columns, such as price for weight, are otherwise slow to learn.
            scales = jax.lax.rsqrt(gaussian.diagonal(partner))
            parts.append(cells.soft_clip(gaussian.times_precision(partner, centred) * scales))
        return jnp.concatenate(parts, axis=1), (centred + partner["mean"][None]) / self._weights[None]

    def _complete(self, partner: gaussian.Gaussian, shown: cells.Cells) -> jax.Array:
        """The Gaussian's entries, bent and centred, with its means in the holes."""
        if self.bend:
            shown = shown._replace(numbers=bending.bend(shown.numbers, partner["bends"][None]))
        known = shown.known[:, self.layout.flat_owners[self._dimensions]]
        centred = (shown.flat[:, self._dimensions] * self._weights[None] - partner["mean"][None]) * known
        loop = partial(jax.lax.fori_loop, 0)
        return jnp.asarray(gaussian.complete(partner, centred, 1 - known, self.solver_steps, loop=loop))

    def _unbend(self, partner: gaussian.Gaussian, numbers: jax.Array) -> jax.Array:
        return jnp.asarray(gaussian.unbent_means(partner, numbers)) if self.bend else numbers

    def _forward(
        self,
        variables: Tree,
        marginals: Marginals,
        features: jax.Array,
        linear: jax.Array,
        keep: jax.Array | None = None,
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        count = self.layout.numbers
        shifts, logits = network.apply(variables["params"], features, count, keep)
        knots, classes = jnp.split(logits, [count * self.layout.knots], axis=1)
        return (
            self._unbend(variables["gaussian"], linear[:, :count] + 0.5 * shifts),
            cells.knot_log_odds(3 * knots, marginals),
            cells.class_log_odds(2 * classes, self.layout, marginals),
        )

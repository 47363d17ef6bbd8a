"""What GAIN and DTAE-CGAN share: a generator and a discriminator of cells, updated in turn."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from tabfill.methods import cells
from tabfill.methods.base import Batch, Estimates, Job, Method, choice, setting
from tabfill.methods.cells import Cells
from tabfill.methods.layout import Layout, Marginals, Tree
from tabfill.methods.optimisers import Optimiser

PAPER_PRESET = {
    "scaling": "minmax",
    "hide": 0.0,
    "optimiser": "adam",
    "learning_rate": 0.001,
    "decay": False,
    "shortcut": False,
}
MOST_SHORTCUTS = 256


def scaled_steps(standard: int, job: Job) -> int:
    """Fewer steps for a very wide table, where each costs more."""
    entries = job.layout.numbers + job.layout.classes
    return max(100, round(standard * {"fast": 0.3, "standard": 1, "best": 4}[job.effort] * min(1, 150 / entries)))


class Generated(NamedTuple):
    numbers: jax.Array
    """On the method's own scale."""
    knots: jax.Array
    classes: jax.Array


class Heads(nn.Module):
    """A generator's outputs. The distribution over knots serves intervals and never trains the generator."""

    layout: Layout

    @nn.compact
    def __call__(self, hidden: jax.Array, shortcut: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        layout = self.layout
        if shortcut is not None:
            hidden = jnp.concatenate([hidden, shortcut[:, :MOST_SHORTCUTS]], axis=1) / 2
        values = nn.Dense(layout.numbers + layout.classes, name="values")(hidden)
        observer = nn.relu(nn.Dense(64, name="observer")(jax.lax.stop_gradient(hidden)))
        return values, nn.Dense(max(1, layout.numbers) * layout.knots, name="knots")(observer)[
            :, : layout.numbers * layout.knots
        ]


@dataclass(frozen=True)
class Adversarial(Method):
    preset: str = choice("default", "paper")
    scaling: str = choice("standard", "minmax")
    optimiser: str = choice("muon", "adam")
    learning_rate: float = setting(0.02, 0, 1e6)
    weight_decay: float = setting(0.05, 0, 10)
    shortcut: bool = True
    adversarial: bool = True
    alpha: float = setting(100.0, 0, 1e6)
    shown_weight: float = setting(1.0, 0, 1)
    noise: float = setting(0.01, 0, 10)

    draws_from_noise: ClassVar[bool] = True

    @abstractmethod
    def generator(self) -> nn.Module:
        """Maps features, and whether it is training, to the outputs of Heads."""

    @abstractmethod
    def discriminator(self) -> nn.Module:
        """Maps a flat completed row and its hint to one logit a cell."""

    @abstractmethod
    def spread_noise(self, uniform: jax.Array) -> jax.Array:
        """Turn uniform noise into what stands in for an unknown cell."""

    def hint_for(self, known: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """What the discriminator is told about the mask, and the cells that it is judged on."""
        return known[:, :0], jnp.ones_like(known)

    def passes(self, batch: Batch, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The generator's input rows and the weight of each cell's reconstruction. The batch itself comes first."""
        weights = jnp.where(batch.hidden, 1.0, jnp.where(jnp.isnan(batch.truth), 0.0, self.shown_weight))
        return jnp.where(batch.hidden, jnp.nan, batch.truth), weights

    def generator_penalty(self, completed: jax.Array, truth: Cells) -> jax.Array | float:
        return 0.0

    def discriminator_penalty(self, params: Tree) -> jax.Array | float:
        return 0.0

    def read(self, rows: jax.Array, marginals: Marginals) -> Cells:
        """Unpack rows onto the method's own scale."""
        plain = cells.unpack(rows, self.layout)
        if self.scaling == "standard":
            return plain
        low, span = _bounds(marginals)
        return plain._replace(numbers=(plain.numbers - low) / span * plain.known[:, : self.layout.numbers])

    def shapes(self, marginals: Marginals) -> Tree:
        def initialise(marginals: Marginals) -> Tree:
            rows = jnp.zeros((2, self.layout.columns))
            return self.generator().init(jax.random.key(0), self._features(rows, marginals, rows), False)

        return jax.eval_shape(initialise, marginals)

    def begin(self, variables: Tree, marginals: Marginals, key: jax.Array) -> Tree:
        layout, typed_key = self.layout, jax.random.wrap_key_data(key)
        hint, _ = self.hint_for(jnp.ones((1, layout.columns)), typed_key)
        critic = self.discriminator().init(typed_key, jnp.zeros((1, layout.numbers + layout.classes)), hint)
        generator_optimiser, critic_optimiser = self._optimisers()
        return generator_optimiser.begin(variables["params"]), critic, critic_optimiser.begin(critic)

    def step(self, variables: Tree, state: Tree, marginals: Marginals, batch: Batch) -> tuple[Tree, Tree, jax.Array]:
        layout, (generator_state, critic, critic_state) = self.layout, state
        generator_optimiser, critic_optimiser = self._optimisers()
        pass_key, noise_key, hint_key = jax.random.split(jax.random.wrap_key_data(batch.key), 3)
        rows, weights = self.passes(batch, pass_key)
        features = self._features(rows, marginals, jax.random.uniform(noise_key, rows.shape))
        shown, truth = self.read(rows[: self.batch], marginals), self.read(batch.truth, marginals)
        targets = jnp.asarray(layout.targets[None], jnp.float32)
        hint, judged = self.hint_for(shown.known, hint_key)

        def generate(params: Tree) -> tuple[Generated, Tree]:
            outputs, statistics = self.generator().apply(
                variables | {"params": params}, features, True, mutable=["batch_stats"]
            )
            return self._interpret(outputs, marginals), statistics

        def complete(generated: Generated) -> jax.Array:
            fills = jnp.concatenate([generated.numbers, jnp.exp(generated.classes)], axis=1)[: self.batch]
            return shown.flat + ((1 - shown.known) * targets)[:, layout.flat_owners] * fills

        def judge(critic: Tree, completed: jax.Array) -> jax.Array:
            return jnp.asarray(self.discriminator().apply(critic, self._squash(completed), hint))

        # One pass of the generator serves both updates: it is unchanged until the second.
        generated, pull_back, statistics = jax.vjp(generate, variables["params"], has_aux=True)

        def critic_loss(critic: Tree) -> jax.Array:
            losses = optax.sigmoid_binary_cross_entropy(judge(critic, complete(generated)), shown.known)
            return cells.masked_mean(losses, judged * targets) + self.discriminator_penalty(critic)

        critic, critic_state = critic_optimiser.descend(critic, critic_state, jax.grad(critic_loss)(critic), batch.pace)

        def generator_loss(generated: Generated) -> tuple[jax.Array, jax.Array]:
            completed = complete(generated)
            repeated = jnp.tile(batch.truth, (len(rows) // self.batch, 1))
            wanted, scored = self.read(repeated, marginals), weights * targets
            losses = [
                jnp.square(generated.numbers - wanted.numbers),
                cells.class_loss(generated.classes, wanted, layout),
            ]
            loss = self.alpha * cells.masked_mean(jnp.concatenate(losses, axis=1), scored)
            loss += self.generator_penalty(completed, truth)
            if self.adversarial:
                loss += cells.masked_mean(nn.softplus(-judge(critic, completed)) * (1 - shown.known), judged * targets)
            spread = cells.knot_loss(generated.knots, cells.unpack(repeated, layout), marginals)
            return loss + cells.masked_mean(spread, scored[:, : layout.numbers]), loss

        slopes, loss = jax.grad(generator_loss, has_aux=True)(generated)
        params, generator_state = generator_optimiser.descend(
            variables["params"], generator_state, pull_back(slopes)[0], batch.pace
        )
        return variables | statistics | {"params": params}, (generator_state, critic, critic_state), loss

    def predict(self, variables: Tree, marginals: Marginals, rows: jax.Array, noise: jax.Array) -> Estimates:
        outputs = self.generator().apply(variables, self._features(rows, marginals, noise), False)
        numbers, knots, classes = self._interpret(outputs, marginals)
        if self.scaling == "minmax":
            low, span = _bounds(marginals)
            numbers = low + span * numbers
        return Estimates(numbers[None], jnp.exp(knots), jnp.exp(classes)[None])

    def _optimisers(self) -> tuple[Optimiser, Optimiser]:
        critic_rate = self.learning_rate * (1 if self.optimiser == "adam" else 0.1)
        return Optimiser(self.optimiser, self.learning_rate, self.weight_decay), Optimiser("adam", critic_rate)

    def _features(self, rows: jax.Array, marginals: Marginals, noise: jax.Array) -> jax.Array:
        shown = self.read(rows, marginals)
        stand_ins = ((1 - shown.known) * self.spread_noise(noise))[:, self.layout.flat_owners]
        mask = shown.known if self.scaling == "minmax" else 1 - shown.known
        return jnp.concatenate([self._squash(shown.flat) + stand_ins, mask], axis=1)

    def _squash(self, flat: jax.Array) -> jax.Array:
        return flat if self.scaling == "minmax" else cells.soft_clip(flat)

    def _interpret(self, outputs: Any, marginals: Marginals) -> Generated:
        values, knots = outputs
        numbers, classes = jnp.split(values, [self.layout.numbers], axis=1)
        return Generated(
            nn.sigmoid(numbers) if self.scaling == "minmax" else numbers,
            cells.knot_log_odds(knots, marginals),
            cells.class_log_odds(classes, self.layout, marginals),
        )


def _bounds(marginals: Marginals) -> tuple[jax.Array, jax.Array]:
    low, high = marginals.knots[None, :, 0], marginals.knots[None, :, -1]
    return jnp.asarray(low), jnp.maximum(high - low, 1e-6)

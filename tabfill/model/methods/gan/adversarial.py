"""What the GANs share: a generator and a discriminator of cells, updated in turn."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from tabfill.model.layout import Layout, Marginals, Tree
from tabfill.model.methods import cellwise
from tabfill.model.methods.base import Estimates, Method, Minibatch, Problem, Stepped, choice, setting
from tabfill.model.methods.cellwise import Unpacked
from tabfill.model.methods.optimisers import muon, update

PAPER_TRAINING = {"optimiser": "adam", "learning_rate": 0.001, "decay": False, "hide": 0.0, "batch": 128}
PAPER_PRESET = PAPER_TRAINING | {"scaling": "minmax", "shortcut": False}
MOST_SHORTCUTS = 256  # The shortcut's weights would otherwise grow with the square of the table's width.
OBSERVER_WIDTH = 64
CRITIC_RATE = 0.1  # The discriminator's share of Muon's learning rate, since Adam's steps are larger.
EFFORT_SCALES, WIDE_ENTRIES, FEWEST_STEPS = {"fast": 0.3, "standard": 1, "best": 4}, 150, 100
CriticStep = Callable[[Tree, Tree], tuple[Tree, Tree]]  # Updates the discriminator and its optimiser's state.


def scaled_steps(standard: int, problem: Problem) -> int:
    """Fewer steps for a very wide table, where each costs more."""
    entries = problem.layout.numbers + problem.layout.classes
    return max(FEWEST_STEPS, round(standard * EFFORT_SCALES[problem.effort] * min(1, WIDE_ENTRIES / entries)))


class Generated(NamedTuple):
    numbers: jax.Array  # On the method's own scale.
    knots: jax.Array
    classes: jax.Array


class Evidence(NamedTuple):
    """The discriminator's side of a batch."""

    shown: Unpacked
    hint: jax.Array
    judged: jax.Array  # The cells that count.


class Heads(nn.Module):
    """A generator's outputs. The distribution over knots serves intervals and draws, and never trains the generator."""

    layout: Layout

    @nn.compact
    def __call__(self, hidden: jax.Array, shortcut: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        layout = self.layout
        if shortcut is not None:
            hidden = jnp.concatenate([hidden, shortcut[:, :MOST_SHORTCUTS]], axis=1) / 2
        values = nn.Dense(layout.numbers + layout.classes, name="values")(hidden)
        observer = nn.relu(nn.Dense(OBSERVER_WIDTH, name="observer")(jax.lax.stop_gradient(hidden)))
        knots = nn.Dense(max(1, layout.numbers) * layout.knots, name="knots")(observer)
        return values, knots[:, : layout.numbers * layout.knots]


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

    def passes(self, batch: Minibatch, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The generator's input rows and the weight of each cell's reconstruction. The batch itself comes first."""
        weights = jnp.where(batch.hidden, 1.0, jnp.where(jnp.isnan(batch.truth), 0.0, self.shown_weight))
        return jnp.where(batch.hidden, jnp.nan, batch.truth), weights

    def complete(self, shown: Unpacked, outputs: jax.Array) -> jax.Array:
        """Flat rows with the generator's outputs in their holes."""
        return shown.flat + ((1 - shown.known) * self.layout.targets[None])[:, self.layout.flat_owners] * outputs

    def discriminator_loss(self, critic: Tree, outputs: jax.Array, evidence: Evidence) -> jax.Array:
        losses = optax.sigmoid_binary_cross_entropy(self._judge(critic, outputs, evidence), evidence.shown.known)
        return cellwise.masked_mean(losses, evidence.judged) + self.discriminator_penalty(critic)

    def adversarial_loss(self, critic: Tree, outputs: jax.Array, evidence: Evidence) -> jax.Array:
        """The generator's loss for the fills that the discriminator exposes."""
        exposed = nn.softplus(-self._judge(critic, outputs, evidence)) * (1 - evidence.shown.known)
        return cellwise.masked_mean(exposed, evidence.judged)

    def train_discriminator(self, critic: Tree, state: Tree, take_step: CriticStep) -> tuple[Tree, Tree]:
        """The discriminator's turn, between two of the generator's."""
        return take_step(critic, state)

    def generator_penalty(self, variables: Tree, completed: jax.Array, truth: Unpacked) -> jax.Array | float:
        return 0.0

    def discriminator_penalty(self, params: Tree) -> jax.Array | float:
        return 0.0

    def bounds(self, marginals: Marginals) -> tuple[jax.Array, jax.Array]:
        """The origin and the unit of min-max scaling."""
        low, high = marginals.knots[None, :, 0], marginals.knots[None, :, -1]
        return jnp.asarray(low), jnp.maximum(high - low, 1e-6)

    def activate(self, outputs: jax.Array) -> jax.Array:
        """Bring the generator's numbers onto the method's own scale."""
        return nn.sigmoid(outputs) if self.scaling == "minmax" else outputs

    def read(self, rows: jax.Array, marginals: Marginals) -> Unpacked:
        """Unpack rows onto the method's own scale."""
        plain = cellwise.unpack(rows, self.layout)
        if self.scaling == "standard":
            return plain
        low, span = self.bounds(marginals)
        return plain._replace(numbers=(plain.numbers - low) / span * plain.known[:, : self.layout.numbers])

    def shapes(self, marginals: Marginals) -> Tree:
        def initialise(marginals: Marginals) -> Tree:
            rows = jnp.zeros((2, self.layout.columns))
            return self.generator().init(jax.random.key(0), self._features(rows, marginals, rows), False)

        return jax.eval_shape(initialise, marginals)

    def init(self, variables: Tree, marginals: Marginals, key: jax.Array) -> Tree:
        layout, typed_key = self.layout, jax.random.wrap_key_data(key)
        hint, _ = self.hint_for(jnp.ones((1, layout.columns)), typed_key)
        critic = self.discriminator().init(typed_key, jnp.zeros((1, layout.numbers + layout.classes)), hint)
        generator_optimiser, critic_optimiser = self._optimisers()
        return generator_optimiser.init(variables["params"]), critic, critic_optimiser.init(critic)

    def step(self, variables: Tree, state: Tree, marginals: Marginals, batch: Minibatch) -> Stepped:
        layout, (generator_state, critic, critic_state) = self.layout, state
        generator_optimiser, critic_optimiser = self._optimisers()
        pass_key, noise_key, hint_key = jax.random.split(jax.random.wrap_key_data(batch.key), 3)
        rows, weights = self.passes(batch, pass_key)
        features = self._features(rows, marginals, jax.random.uniform(noise_key, rows.shape))
        shown, truth = self.read(rows[: self.batch], marginals), self.read(batch.truth, marginals)
        targets = jnp.asarray(layout.targets[None], jnp.float32)
        hint, judged = self.hint_for(shown.known, hint_key)
        evidence = Evidence(shown, hint, judged * targets)

        def generate(params: Tree) -> tuple[Generated, Tree]:
            current = variables | {"params": params}
            outputs, statistics = self.generator().apply(current, features, True, mutable=["batch_stats"])
            return self._interpret(outputs, marginals), statistics

        def flatten(generated: Generated) -> jax.Array:
            return jnp.concatenate([generated.numbers, jnp.exp(generated.classes)], axis=1)[: self.batch]

        # One pass of the generator serves both updates: it is unchanged until the second.
        generated, pull_back, statistics = jax.vjp(generate, variables["params"], has_aux=True)

        def critic_step(critic: Tree, state: Tree) -> tuple[Tree, Tree]:
            slopes = jax.grad(self.discriminator_loss)(critic, flatten(generated), evidence)
            return update(critic_optimiser, critic, state, slopes, batch.rate_multiplier)

        critic, critic_state = self.train_discriminator(critic, critic_state, critic_step)

        def generator_loss(generated: Generated) -> tuple[jax.Array, jax.Array]:
            outputs = flatten(generated)
            repeated = jnp.tile(batch.truth, (len(rows) // self.batch, 1))
            wanted, scored = self.read(repeated, marginals), weights * targets
            squares = jnp.square(generated.numbers - wanted.numbers)
            losses = [squares, cellwise.class_loss(generated.classes, wanted, layout)]
            loss = self.alpha * cellwise.masked_mean(jnp.concatenate(losses, axis=1), scored)
            loss += self.generator_penalty(variables, self.complete(shown, outputs), truth)
            if self.adversarial:
                loss += self.adversarial_loss(critic, outputs, evidence)
            spread = cellwise.knot_loss(generated.knots, cellwise.unpack(repeated, layout), marginals)
            return loss + cellwise.masked_mean(spread, scored[:, : layout.numbers]), loss

        slopes, loss = jax.grad(generator_loss, has_aux=True)(generated)
        (slopes,), params = pull_back(slopes), variables["params"]
        params, generator_state = update(generator_optimiser, params, generator_state, slopes, batch.rate_multiplier)
        return variables | statistics | {"params": params}, (generator_state, critic, critic_state), loss

    def predict(self, variables: Tree, marginals: Marginals, rows: jax.Array) -> Estimates:
        median_noise = jnp.full(rows.shape, 0.5)
        outputs = self.generator().apply(variables, self._features(rows, marginals, median_noise), False)
        numbers, knots, classes = self._interpret(outputs, marginals)
        if self.scaling == "minmax":
            low, span = self.bounds(marginals)
            numbers = low + span * numbers
        return Estimates(numbers[None], jnp.exp(knots), jnp.exp(classes)[None])

    def _optimisers(self) -> tuple[optax.GradientTransformation, optax.GradientTransformation]:
        if self.optimiser == "adam":
            return optax.adam(self.learning_rate), optax.adam(self.learning_rate)
        return muon(self.learning_rate, self.weight_decay), optax.adam(CRITIC_RATE * self.learning_rate)

    def _judge(self, critic: Tree, outputs: jax.Array, evidence: Evidence) -> jax.Array:
        completed = self._squash(self.complete(evidence.shown, outputs))
        return jnp.asarray(self.discriminator().apply(critic, completed, evidence.hint))

    def _features(self, rows: jax.Array, marginals: Marginals, noise: jax.Array) -> jax.Array:
        shown = self.read(rows, marginals)
        stand_ins = ((1 - shown.known) * self.spread_noise(noise))[:, self.layout.flat_owners]
        mask = shown.known if self.scaling == "minmax" else 1 - shown.known
        return jnp.concatenate([self._squash(shown.flat) + stand_ins, mask], axis=1)

    def _squash(self, flat: jax.Array) -> jax.Array:
        return flat if self.scaling == "minmax" else cellwise.soft_clip(flat)

    def _interpret(self, outputs: Any, marginals: Marginals) -> Generated:
        values, knots = outputs
        numbers, classes = jnp.split(values, [self.layout.numbers], axis=1)
        knots = cellwise.knot_log_probabilities(knots, marginals)
        classes = cellwise.class_log_probabilities(classes, self.layout, marginals)
        return Generated(self.activate(numbers), knots, classes)

"""WSGAIN-CP: Neves, Naik and Proença, ICCS 2021. A slim GAIN with a Wasserstein critic, whose weights are clipped."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabfill.model.layout import Marginals, Matrix, Tree
from tabfill.model.methods.base import Problem, setting
from tabfill.model.methods.cellwise import masked_mean
from tabfill.model.methods.gan.adversarial import PAPER_PRESET, Adversarial, CriticStep, Evidence, scaled_steps
from tabfill.model.methods.gan.gain import Generator, table_width

FIRST_WEIGHTS = 0.01  # Both networks' weights start uniform within this of zero.


def _small_uniform(key: jax.Array, shape: Any, dtype: Any = jnp.float32) -> jax.Array:
    return jax.random.uniform(key, shape, dtype, -FIRST_WEIGHTS, FIRST_WEIGHTS)


class Critic(nn.Module):
    columns: int
    width: int

    @nn.compact
    def __call__(self, rows: jax.Array, hint: jax.Array) -> jax.Array:
        hidden = nn.relu(nn.Dense(self.width, kernel_init=_small_uniform)(rows))
        return nn.Dense(self.columns, kernel_init=_small_uniform)(hidden)


@dataclass(frozen=True)
class WsgainCp(Adversarial):
    width: int = setting(128, 1, 8192)
    critic_steps: int = setting(5, 1, 100)
    clip: float = setting(0.01, 0, 1e6)

    @classmethod
    def defaults(cls, problem: Problem, chosen: Mapping[str, Any]) -> dict[str, Any]:
        return PAPER_PRESET | {"width": table_width(problem.layout), "steps": scaled_steps(3334, problem)}

    def generator(self) -> nn.Module:
        return Generator(self.layout, self.width, depth=1, shortcut=self.shortcut)

    def discriminator(self) -> nn.Module:
        return Critic(self.layout.columns, self.width)

    def initial_variables(self, shapes: Tree, rows: Matrix, marginals: Marginals, rng: np.random.Generator) -> Tree:
        def draw(array: jax.ShapeDtypeStruct) -> Matrix:
            return rng.uniform(-FIRST_WEIGHTS, FIRST_WEIGHTS, array.shape).astype(np.float32)

        return jax.tree.map(draw, shapes)

    def spread_noise(self, uniform: jax.Array) -> jax.Array:
        return self.noise * (2 * uniform - 1)

    def bounds(self, marginals: Marginals) -> tuple[jax.Array, jax.Array]:
        """Columns run from -1 to 1."""
        low, span = super().bounds(marginals)
        return low + span / 2, span / 2

    def activate(self, outputs: jax.Array) -> jax.Array:
        return jnp.tanh(outputs)

    def discriminator_loss(self, critic: Tree, outputs: jax.Array, evidence: Evidence) -> jax.Array:
        real = self._mean_score(critic, evidence.shown.flat, evidence.shown.known, evidence)
        return self._mean_score(critic, outputs, 1 - evidence.shown.known, evidence) - real

    def adversarial_loss(self, critic: Tree, outputs: jax.Array, evidence: Evidence) -> jax.Array:
        return -self._mean_score(critic, outputs, 1 - evidence.shown.known, evidence)

    def train_discriminator(self, critic: Tree, state: Tree, take_step: CriticStep) -> tuple[Tree, Tree]:
        def clipped_step(_: int, carried: tuple[Tree, Tree]) -> tuple[Tree, Tree]:
            critic, state = take_step(*carried)
            return jax.tree.map(lambda array: array.clip(-self.clip, self.clip), critic), state

        critic, state = jax.lax.fori_loop(0, self.critic_steps, clipped_step, (critic, state))
        return critic, state

    def _mean_score(self, critic: Tree, rows: jax.Array, cells: jax.Array, evidence: Evidence) -> jax.Array:
        """The critic's scores of some cells, averaged over all cells."""
        scores = jnp.asarray(self.discriminator().apply(critic, rows, evidence.hint))
        return masked_mean(cells * scores, evidence.judged)

"""GAIN: Yoon, Jordon and van der Schaar, "Missing Data Imputation using Generative Adversarial Nets", 2018."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabfill.model.layout import Layout
from tabfill.model.methods.base import SMALL_ROWS, Problem, choice, setting
from tabfill.model.methods.gan.adversarial import PAPER_PRESET, Adversarial, Heads, scaled_steps

WIDEST_LAYER = 512  # A step would otherwise grow with the square of the table's width.


def table_width(layout: Layout) -> int:
    """The papers make each hidden layer as wide as the table."""
    return min(layout.numbers + layout.classes, WIDEST_LAYER)


def _hidden_layers(hidden: jax.Array, width: int, depth: int) -> jax.Array:
    for layer in range(depth):
        hidden = nn.relu(nn.Dense(width, name=f"layer{layer}")(hidden))
    return hidden


class Generator(nn.Module):
    layout: Layout
    width: int
    depth: int
    shortcut: bool

    @nn.compact
    def __call__(self, features: jax.Array, training: bool) -> tuple[jax.Array, jax.Array]:
        hidden = _hidden_layers(features, self.width, self.depth)
        return Heads(self.layout, name="heads")(hidden, features if self.shortcut else None)


class Discriminator(nn.Module):
    columns: int
    width: int

    @nn.compact
    def __call__(self, completed: jax.Array, hint: jax.Array) -> jax.Array:
        return nn.Dense(self.columns)(_hidden_layers(jnp.concatenate([completed, hint], axis=1), self.width, 2))


@dataclass(frozen=True)
class Gain(Adversarial):
    width: int = setting(128, 1, 8192)
    depth: int = setting(3, 1, 16)
    discriminator_width: int = setting(64, 1, 8192)
    hint: str = choice("paper", "code", "none")
    hint_rate: float = setting(0.9, 0, 1)

    @classmethod
    def defaults(cls, problem: Problem, chosen: Mapping[str, Any]) -> dict[str, Any]:
        if chosen.get("preset") == "paper":
            width = table_width(problem.layout)
            return PAPER_PRESET | {"width": width, "discriminator_width": width, "depth": 2, "steps": 10_000}
        training = {"steps": scaled_steps(1500, problem), "batch": min(512, max(32, problem.rows)) // 32 * 32}
        if problem.rows < SMALL_ROWS:
            return training | {"shown_weight": 0.5, "weight_decay": 0.3, "hide": 0.2}
        return training | {"shown_weight": 0.005, "hide": 0.15}

    def generator(self) -> nn.Module:
        return Generator(self.layout, self.width, self.depth, self.shortcut)

    def discriminator(self) -> nn.Module:
        return Discriminator(self.layout.columns, self.discriminator_width)

    def spread_noise(self, uniform: jax.Array) -> jax.Array:
        return self.noise * uniform

    def hint_for(self, known: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        if self.hint == "none":
            return super().hint_for(known, key)
        if self.hint == "code":
            return jnp.where(jax.random.bernoulli(key, self.hint_rate, known.shape), known, 0.0), jnp.ones_like(known)
        withheld = jax.nn.one_hot(jax.random.randint(key, (len(known),), 0, self.layout.columns), self.layout.columns)
        return (1 - withheld) * known + 0.5 * withheld, withheld

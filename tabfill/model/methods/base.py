"""What a method must provide to be trained, saved and run by the shared code."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import jax
import numpy as np

from tabfill.errors import UsageError, quoted, unknown_name
from tabfill.model.layout import Layout, Marginals, Matrix, Tree

FEWEST_ROWS_TO_HOLD_OUT = 12  # Fewer leave no validation set.
SMALL_ROWS = 1500  # One network overfits fewer rows than this.
STEPS_PER_CALL = 10  # Of the compiled program, which spreads the cost of calling it.
SWITCHES = {"1": True, "true": True, "on": True, "yes": True, "0": False, "false": False, "off": False, "no": False}
Stepped = tuple[Tree, Tree, jax.Array]  # The new variables, the new training state and the loss.


class Minibatch(NamedTuple):
    """One training step's input."""

    truth: jax.Array
    hidden: jax.Array  # Observed cells that the network is not shown in this step.
    rate_multiplier: jax.Array  # Of the learning rate.
    key: jax.Array
    dropout_bits: jax.Array  # Random bytes, which NumPy makes far faster than a key does.


class Estimates(NamedTuple):
    """A prediction for every cell. The first axis of `means` and `classes` runs over the method's experts."""

    means: Any
    knots: Any
    classes: Any


def join_estimates(parts: Iterable[Estimates]) -> Estimates:
    means, knots, classes = zip(*parts, strict=True)
    return Estimates(np.concatenate(means, axis=1), np.concatenate(knots), np.concatenate(classes, axis=1))


TrainStage = Callable[["Method", Matrix], tuple[Tree, Estimates]]
"""Trains a method on some rows, and gives its variables and its estimates of those rows."""


class Problem(NamedTuple):
    """What a method may base its default settings on."""

    layout: Layout
    rows: int
    hole_share: float
    effort: str


def setting(default: Any, low: float = 0, high: float = math.inf, *, compiled: bool = True) -> Any:
    """Declare a numeric setting. One that compiled code does not read never causes a recompilation."""
    return field(default=default, compare=compiled, metadata={"range": (low, high)})


def choice(*options: str) -> Any:
    """Declare a setting that is one of some words, the first by default."""
    return field(default=options[0], metadata={"options": options})


@dataclass(frozen=True)
class Method(ABC):
    """A method with all of its settings. It holds no state, so it can be the static part of compiled code."""

    layout: Layout
    steps: int = setting(1000, 0, 10**7, compiled=False)
    extensions: int = setting(0, 0, 8, compiled=False)
    members: int = setting(1, 1, 64, compiled=False)
    replicas: int = setting(1, 1, 64, compiled=False)
    hide: float = setting(0.25, 0, 0.6, compiled=False)
    decay: bool = field(default=True, compare=False)
    optimise: bool = True
    batch: int = setting(256, 2, 65536)
    learning_rate: float = setting(0.003, 0, 1e6)

    experts: ClassVar[tuple[int, int]] = (1, 1)
    """How many estimates `predict` gives of each number, and of each category."""

    @classmethod
    def configure(cls, problem: Problem, overrides: Mapping[str, object]) -> Self:
        chosen = cls.parse_settings(overrides)
        return cls(problem.layout, **(cls.defaults(problem, chosen) | chosen))

    @classmethod
    def parse_settings(cls, given: Mapping[str, object]) -> dict[str, Any]:
        fields = {entry.name: entry for entry in dataclasses.fields(cls) if entry.name != "layout"}
        parsed = {}
        for spelled, value in given.items():
            name = spelled.replace("-", "_")
            if name not in fields:
                raise unknown_name("setting", name, fields)
            parsed[name] = _parse_setting(fields[name], str(value).lower())
        return parsed

    def settings(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in dataclasses.fields(self) if entry.name != "layout"}

    @property
    def dropout_shape(self) -> tuple[int, ...]:
        return (0,)

    def identity(self) -> str:
        """All that its compiled code depends on."""
        read = [getattr(self, entry.name) for entry in dataclasses.fields(self) if entry.compare]
        return f"{type(self).__name__}{read}"

    @classmethod
    @abstractmethod
    def defaults(cls, problem: Problem, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that depend on the table, the effort, or a preset among the chosen settings."""

    @abstractmethod
    def shapes(self, marginals: Marginals) -> Tree:
        """The shape and type of each array that `predict` needs."""

    def initial_variables(self, shapes: Tree, rows: Matrix, marginals: Marginals, rng: np.random.Generator) -> Tree:
        """The variables of an untrained member."""
        return random_arrays(shapes, rng)

    def pretrain(
        self, variables: Tree, rows: Matrix, marginals: Marginals, rng: np.random.Generator, train: TrainStage
    ) -> Tree:
        """The variables that training starts from, for a method with an earlier stage."""
        return variables

    @abstractmethod
    def init(self, variables: Tree, marginals: Marginals, key: jax.Array) -> Tree:
        """The rest of the training state, such as optimisers and a discriminator."""

    @abstractmethod
    def step(self, variables: Tree, state: Tree, marginals: Marginals, batch: Minibatch) -> Stepped:
        """Train on one batch."""

    @abstractmethod
    def predict(self, variables: Tree, marginals: Marginals, rows: jax.Array) -> Estimates:
        """Estimate each row's unknown cells from that row alone."""


def shape(*sizes: int, dtype: Any = np.float32) -> Any:
    return jax.ShapeDtypeStruct(sizes, dtype)


def random_arrays(shapes: Tree, rng: np.random.Generator) -> Tree:
    """Initialise a Flax model in NumPy, which saves compiling its initialisers."""

    def make(path: tuple[Any, ...], array: jax.ShapeDtypeStruct) -> Matrix:
        name = path[-1].key
        if name.endswith("kernel"):
            return rng.standard_normal(array.shape, np.float32) / np.float32(math.sqrt(max(1, array.shape[-2])))
        return np.full(array.shape, 1 if name in ("scale", "var") else 0, np.float32)

    return jax.tree.map_with_path(make, shapes)


def _parse_setting(entry: dataclasses.Field[Any], text: str) -> object:
    if "options" in entry.metadata:
        if text not in entry.metadata["options"]:
            raise unknown_name(entry.name, text, entry.metadata["options"])
        return text
    if entry.type is bool:
        if text not in SWITCHES:
            raise UsageError(f"the setting {entry.name} is on or off, not {quoted(text)}")
        return SWITCHES[text]
    low, high = entry.metadata["range"]
    try:
        value = int(text) if entry.type is int else float(text)
    except ValueError:
        value = math.nan
    if not (low <= value <= high and math.isfinite(value)):
        kind = "a whole number" if entry.type is int else "a number"
        raise UsageError(f"the setting {entry.name} is {kind} from {low:g} to {high:g}, not {quoted(text)}")
    return value

"""Each method's three compiled programs. They are kept, so later fits of the same shape compile nothing."""

import math
import threading
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import jax
import numpy as np

from tabfill.model.layout import GRID_LEVELS, Layout, Marginals, Matrix, Tree
from tabfill.model.methods.base import STEPS_PER_CALL, Estimates, Method, Minibatch, Stepped, join_estimates, shape
from tabfill.model.runtime.cache import load_or_compile

BLOCK_ROWS, WIDE_BLOCK_ROWS, WIDE_OUTPUTS = 512, 128, 4096  # A block's outputs should fit the processor's cache.
KEY = jax.ShapeDtypeStruct((2,), np.uint32)
# A GPU otherwise adds in any order, and picks each kernel by timing several that round differently.
REPEATABLE_ON_GPU: dict[str, Any] = {"xla_gpu_deterministic_ops": True, "xla_gpu_autotune_level": 0}


def marginal_shapes(layout: Layout) -> Marginals:
    knots = shape(layout.numbers, layout.knots)
    grid = shape(layout.numbers, len(GRID_LEVELS))
    discrete = shape(layout.numbers, dtype=bool)
    return Marginals(knots, knots, shape(layout.classes), grid, discrete, shape(layout.columns))


class Programs:
    """Compiles on first use, once, whichever thread asks."""

    def __init__(self, method: Method, device: Any) -> None:
        self.method, self.device = method, device
        self._programs: dict[str, Any] = {}
        self._locks = {"init": threading.Lock(), "train": threading.Lock(), "predict": threading.Lock()}
        # One block size for any number of rows makes a row's arithmetic the same wherever it stands.
        self.block = BLOCK_ROWS if method.layout.outputs <= WIDE_OUTPUTS else WIDE_BLOCK_ROWS

    @cached_property
    def variable_shapes(self) -> Tree:
        return self.method.shapes(marginal_shapes(self.method.layout))

    def initialiser(self) -> Callable[..., Tree]:
        return self._compile("init", self.method.init, lambda: [KEY], optimise=False)

    def trainer(self) -> Callable[..., Stepped]:
        """A program that takes STEPS_PER_CALL steps."""
        method = self.method

        def train(variables: Tree, marginals: Marginals, state: Tree, batches: Minibatch) -> Stepped:
            def step(carried: tuple[Tree, Tree], batch: Minibatch) -> tuple[tuple[Tree, Tree], jax.Array]:
                variables, state, loss = method.step(*carried, marginals, batch)
                return (variables, state), loss

            (variables, state), losses = jax.lax.scan(step, (variables, state), batches)
            return variables, state, losses.mean()

        def shapes() -> list[Tree]:
            cells = (STEPS_PER_CALL, method.batch, method.layout.columns)
            keys = shape(STEPS_PER_CALL, 2, dtype=np.uint32)
            bits = shape(STEPS_PER_CALL, *method.dropout_shape, dtype=np.uint8)
            state = jax.eval_shape(method.init, self.variable_shapes, marginal_shapes(method.layout), KEY)
            return [state, Minibatch(shape(*cells), shape(*cells, dtype=bool), shape(STEPS_PER_CALL), keys, bits)]

        return self._compile("train", train, shapes, method.optimise)

    def predictor(self) -> Callable[..., Estimates]:
        rows = shape(self.block, self.method.layout.columns)
        return self._compile("predict", self.method.predict, lambda: [rows], optimise=True)

    def predict(self, variables: Tree, marginals: Marginals, rows: Matrix) -> Estimates:
        """Predict any number of rows."""
        count, blocks = len(rows), max(1, math.ceil(len(rows) / self.block))
        padded = np.zeros((blocks * self.block, rows.shape[1]), np.float32)
        padded[:count] = rows
        parts = (self.predictor()(variables, marginals, block) for block in np.split(padded, blocks))
        means, knots, classes = join_estimates(parts)
        return Estimates(means[:, :count], knots[:count], classes[:, :count])

    def _compile(self, name: str, function: Callable[..., Any], shapes: Callable[[], Tree], optimise: bool) -> Any:
        def build() -> jax.stages.Compiled:
            arguments = (self.variable_shapes, marginal_shapes(self.method.layout), *shapes())
            # A short job is over sooner without the compiler's optimisations.
            options: dict[str, Any] = {"xla_backend_optimization_level": 1 if optimise else 0}
            # A GPU would otherwise multiply in reduced precision, and disagree with a CPU.
            with jax.default_matmul_precision("float32"):
                placed = jax.sharding.make_single_device_sharding(self.device)
                lowered = jax.jit(function, in_shardings=placed).lower(*arguments)
            return lowered.compile(options if self.device.platform == "cpu" else REPEATABLE_ON_GPU)

        with self._locks[name]:
            if name not in self._programs:
                self._programs[name] = load_or_compile(f"{name} {self.method.identity()}", self.device, build)
            return self._programs[name]


programs_for = lru_cache(maxsize=8)(Programs)

"""The corrector: one small network for all columns, which learns what the linear stage leaves, and how much."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tabfill.model import shifted_log
from tabfill.model.layout import Matrix, Tree
from tabfill.model.methods import cellwise
from tabfill.model.methods.base import random_arrays, shape
from tabfill.model.methods.blend import network
from tabfill.model.runtime.cache import load_or_compile
from tabfill.model.runtime.devices import Runtime
from tabfill.model.series.features import Holes, feature_counts
from tabfill.model.series.stretch import Design
lazy from tabfill.model.methods import optimisers  # A saved model should not wait for optax.

WIDTH, DEPTH = 64, 2
OWN_WIDTH = 16  # So many of the network's inputs are mixed by each column in its own way.
COLUMNS_PER_STEP, CELLS_PER_COLUMN = 16, 32
STEPS_PER_CALL = WARM_UP_STEPS = 20
LEARNING_RATE, WEIGHT_DECAY = 0.02, 0.2
NOISE_ROWS = 20_000
KNEE = 0.3  # In a column's usual errors, where the loss turns from squared to absolute.
SPREAD_WEIGHT = 0.1
LEAST_MISS = 0.01  # Of the usual error. Exact hits would otherwise shrink a spread without end.
LONGEST_LEAD = 20.0
BLOCK = 1024  # One block size for any number of holes makes a hole's arithmetic the same wherever it stands.

_programs: dict[str, Any] = {}


class Corrector(NamedTuple):
    params: Tree
    centres: Matrix
    """For each column, the mean of each input."""
    scales: Matrix
    errors: Matrix
    """For each column, the linear stage's usual error in a hole's own units."""


class _Minibatch(NamedTuple):
    columns: Any
    inputs: Any
    guesses: Any
    units: Any
    truth: Any
    noise: Any
    curvatures: Any
    usual_errors: Any
    rate_multiplier: Any


def shapes(design: Design) -> Corrector:
    (leads, facts, companions), columns = feature_counts(design), len(design.numbers)
    inputs = leads + facts + companions
    params = network.shapes(leads + facts + OWN_WIDTH, WIDTH, DEPTH, 2 + leads, 0)
    params["own"] = {"kernel": (columns, inputs, OWN_WIDTH), "bias": (columns * OWN_WIDTH,)}
    sizes: Tree = Corrector(params, *[(columns, inputs)] * 2, (columns,))  # type: ignore[call-arg]
    return jax.tree.map(lambda size: shape(*size), sizes, is_leaf=lambda node: type(node) is tuple)


def _inputs(holes: Holes) -> Matrix:
    return np.concatenate([holes.leads, holes.facts, holes.companions], axis=1)


def _forward(corrector: Corrector, columns: jax.Array, inputs: jax.Array, noise: Any = 0.0) -> jax.Array:
    """For some cells of each of some columns: the correction, and the logarithm of its error, in their units."""
    params, (count, size, _) = corrector.params, inputs.shape
    scaled = (inputs - corrector.centres[columns, None]) / corrector.scales[columns, None]
    tamed = cellwise.soft_clip(scaled) + noise
    own = tamed @ params["own"]["kernel"][columns] + params["own"]["bias"].reshape(-1, 1, OWN_WIDTH)[columns]
    features = jnp.concatenate([tamed[..., : len(params["embed"]["kernel"]) - OWN_WIDTH], own], axis=2)
    outputs = network.apply(params, features.reshape(count * size, -1), 0, None)[1].reshape(count, size, -1)
    # Giving each lead a weight keeps a correction in proportion, which normalised blocks alone would not.
    leads = scaled[..., : outputs.shape[2] - 2].clip(-LONGEST_LEAD, LONGEST_LEAD)
    corrections = outputs[..., 0] + (outputs[..., 2:] * leads).sum(axis=2) / math.sqrt(leads.shape[2])
    errors = corrector.errors[columns, None]
    return jnp.stack([corrections * errors / 2, outputs[..., 1] + jnp.log(errors)])


def _compiled(function: Callable[..., Any], *arguments: Tree) -> Any:
    """The program for arguments of these shapes. The network is too small to gain from a GPU."""
    sizes = jax.tree.map(lambda array: shape(*array.shape, dtype=array.dtype), arguments)
    identity = f"series {function.__name__} {sizes}"
    if identity not in _programs:
        device = Runtime("cpu").choose_device(0)
        placed = jax.jit(function, in_shardings=jax.sharding.make_single_device_sharding(device))
        options: dict[str, Any] = {"xla_backend_optimization_level": 1}
        _programs[identity] = load_or_compile(identity, device, lambda: placed.lower(*sizes).compile(options))
    return _programs[identity]


def correct(corrector: Corrector, column: int, holes: Holes) -> tuple[Matrix, Matrix]:
    """The corrected guesses, and their expected errors, on the shifted-log scale."""
    inputs, count, chosen = _inputs(holes), len(holes.guesses), np.array([column], np.int32)
    blocks = np.pad(inputs, ((0, BLOCK - count % BLOCK), (0, 0))).reshape(-1, 1, BLOCK, inputs.shape[1])
    predict = _compiled(_forward, corrector, chosen, blocks[0])
    corrections, spreads = np.concatenate([predict(corrector, chosen, block) for block in blocks], axis=2)[:, 0, :count]
    return holes.guesses + holes.units * corrections, holes.units * np.exp(spreads.clip(-20, 10))


def _loss(params: Tree, corrector: Corrector, batch: _Minibatch) -> jax.Array:
    corrections, spreads = _forward(corrector._replace(params=params), batch.columns, batch.inputs, batch.noise)
    guesses = batch.guesses + batch.units * corrections
    errors = (shifted_log.inverse(guesses, batch.curvatures) - batch.truth) / batch.usual_errors
    misses = jax.lax.stop_gradient(jnp.abs(guesses - shifted_log.forward(batch.truth, batch.curvatures)) / batch.units)
    ratios = (misses + LEAST_MISS * corrector.errors[batch.columns, None]) * jnp.exp(-spreads)
    # Laplace's likelihood, with a tail that one wild cell cannot dominate.
    surprise = spreads + 10 * jnp.log1p(ratios / 10)
    return (jnp.sqrt(KNEE**2 + jnp.square(errors)) + SPREAD_WEIGHT * surprise).mean()


def _train(corrector: Corrector, state: Tree, batches: _Minibatch) -> tuple[Tree, Tree]:
    update = partial(optimisers.update, _optimiser())

    def step(carried: tuple[Tree, Tree], batch: _Minibatch) -> tuple[tuple[Tree, Tree], None]:
        return update(*carried, jax.grad(_loss)(carried[0], corrector, batch), batch.rate_multiplier), None

    return jax.lax.scan(step, (corrector.params, state), batches)[0]


def _optimiser() -> Any:
    return optimisers.muon(LEARNING_RATE, WEIGHT_DECAY)


def _untrained(
    design: Design, examples: list[Holes], truths: list[Matrix], curvatures: Matrix, rng: np.random.Generator
) -> Corrector:
    """It knows the scale of each column's inputs and errors, and corrects nothing."""
    sizes, leads = shapes(design), feature_counts(design)[0]
    params = random_arrays(sizes.params, rng)
    params["heads"]["kernel"] *= 0
    centres, scales = np.zeros(sizes.centres.shape, np.float32), np.ones(sizes.scales.shape, np.float32)
    errors = np.ones(len(examples), np.float32)
    for column, (holes, truth) in enumerate(zip(examples, truths, strict=True)):
        if len(truth):
            others, total = _inputs(holes)[:, leads:], holes.units.sum()
            centres[column, leads:], scales[column, leads:] = others.mean(axis=0), others.std(axis=0) + 0.01
            scales[column, :leads] = math.sqrt(math.pi / 2) * holes.units @ np.abs(holes.leads) / total + 1e-4
            errors[column] = np.abs(shifted_log.forward(truth, curvatures[column]) - holes.guesses).sum() / total + 1e-6
    return Corrector(params, centres, scales, errors)


def fit(
    design: Design,
    examples: list[Holes],
    truths: list[Matrix],
    curvatures: Matrix,
    steps: int,
    noise_size: float,
    rng: np.random.Generator,
    check: Callable[[], None],
) -> Corrector:
    """Learn from some holes of each column, whose true z-scores are known. Their inputs get so much noise."""
    corrector, counts = _untrained(design, examples, truths, curvatures, rng), np.array(list(map(len, truths)))
    if not counts.any():
        return corrector
    parts = (map(_inputs, examples), (holes.guesses for holes in examples), (holes.units for holes in examples), truths)
    pooled, owners = [np.concatenate(list(part)) for part in parts], np.repeat(np.arange(len(counts)), counts)
    squares = np.square(shifted_log.inverse(pooled[1], curvatures[owners]) - pooled[3])
    usual_errors = np.sqrt(np.bincount(owners, squares, len(counts)) / np.maximum(counts, 1) + 1e-8).astype(np.float32)
    noise = noise_size * rng.standard_normal((NOISE_ROWS, pooled[0].shape[1]), np.float32)
    state = jax.tree.map(
        lambda size: np.zeros(size.shape, size.dtype), jax.eval_shape(_optimiser().init, corrector.params)
    )
    train, calls = None, math.ceil(steps / STEPS_PER_CALL)
    for taken in np.arange(calls * STEPS_PER_CALL, dtype=np.float32).reshape(calls, -1):
        check()
        columns = rng.choice(np.flatnonzero(counts), (STEPS_PER_CALL, COLUMNS_PER_STEP)).astype(np.int32)
        places = rng.integers(counts[columns, None], size=(*columns.shape, CELLS_PER_COLUMN))
        inputs, guesses, units, truth = (part[places + (np.cumsum(counts) - counts)[columns, None]] for part in pooled)
        rates = np.minimum((taken + 1) / WARM_UP_STEPS, 1) * (1 - taken / (calls * STEPS_PER_CALL))
        jitter, scales = noise[rng.integers(NOISE_ROWS, size=places.shape)], usual_errors[columns, None]
        batches = _Minibatch(columns, inputs, guesses, units, truth, jitter, curvatures[columns, None], scales, rates)
        train = train or _compiled(_train, corrector, state, batches)
        params, state = train(corrector, state, batches)
        corrector = corrector._replace(params=params)
    return jax.device_get(corrector)

"""The one training loop. It trains a method's members side by side, each with rows of its own held out."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from tabfill.errors import TabfillError
from tabfill.methods.base import FEWEST_ROWS_TO_HOLD_OUT, Batch, Estimates, Method
from tabfill.methods.compiled import STEPS_PER_CALL, Programs, programs_for
from tabfill.methods.layout import Layout, Marginals, Mask, Matrix, Tree

Progress = Callable[[float], None]

CHECKS = 8
STILL_GAINING = 0.95
LATER_BONUS = 1.02
"""Held-out errors are noisy, so a later checkpoint wins unless it is clearly the worse."""
OWN_PATTERN_SHARE = 0.25
SPARSE_ROW_SHARE = 0.02


class Trial(NamedTuple):
    """Held-out rows, repeated with different cells hidden."""

    truth: Matrix
    hidden: Mask
    for_tuning: Mask
    """The rows that may choose a checkpoint or a weight. Reported scores come from the others."""
    own_pattern: Mask
    """The rows that hide what another row of the table lacks."""
    repeats: float


class Member(NamedTuple):
    variables: Tree
    trial: Trial
    estimates: Estimates
    curve: list[tuple[int, float, float]]
    """The step, the training loss and the held-out error at each check."""


def train(
    method: Method, matrix: Matrix, marginals: Marginals, seed: int, device: Any, threads: int, progress: Progress
) -> list[Member]:
    calls = method.members * math.ceil(method.steps / STEPS_PER_CALL)
    helpers, workers = ThreadPoolExecutor(threads), ThreadPoolExecutor(threads)
    programs = programs_for(method, device)
    run = _Run(method, programs, matrix, marginals, seed, progress, helpers, threading.Event(), calls)
    try:
        # Compilation overlaps the members' initialisation.
        helpers.submit(programs.trainer)
        helpers.submit(programs.predictor)
        members = [workers.submit(run.train_member, index) for index in range(method.members)]
        # Waking now and then lets Ctrl-C through, which Polars' signal handler keeps from ending a wait.
        while wait(members, timeout=0.1).not_done:
            pass
        return [member.result() for member in members]
    finally:
        run.stopped.set()
        for pool in (helpers, workers):
            pool.shutdown(wait=False, cancel_futures=True)


@dataclass
class _Replica:
    """One of the copies of a member that take their steps apart, on batches of their own."""

    state: Tree
    rng: np.random.Generator


@dataclass
class _Run:
    method: Method
    programs: Programs
    matrix: Matrix
    marginals: Marginals
    seed: int
    progress: Progress
    helpers: ThreadPoolExecutor
    stopped: threading.Event
    calls_planned: int
    calls_done: int = 0

    def train_member(self, index: int) -> Member:
        method, programs = self.method, self.programs
        rng = np.random.default_rng([self.seed, index])
        rows, held_out = self._split(index)
        # A lone member's trial is all that the weights and the calibration have.
        trial = make_trial(held_out, self.matrix, method.layout, programs.block * (1 if method.members > 1 else 2), rng)
        variables = method.initialise(programs.variable_shapes, rows, self.marginals, rng)
        variables, marginals = jax.device_put((variables, self.marginals), programs.device)
        state = programs.beginner()(variables, marginals, rng.integers(2**32, size=2, dtype=np.uint32))
        replicas = [_Replica(state, stream) for stream in rng.spawn(method.replicas)]
        steps, taken = method.steps, 0
        best, best_error, curve = None, math.inf, []
        for _ in range(1 + method.extensions):
            calls, errors = math.ceil(steps / STEPS_PER_CALL), []
            for call in range(calls):
                variables, loss = self._advance(
                    variables, marginals, replicas, partial(self._batches, rows, call, steps)
                )
                if self.stopped.is_set() or not math.isfinite(loss):
                    break
                self.calls_done += 1
                self.progress(self.calls_done / self.calls_planned)
                if (calls - 1 - call) % max(2, math.ceil(calls / CHECKS)) == 0:
                    errors.append(self._tuning_error(variables, trial))
                    curve.append((taken + min(steps, (call + 1) * STEPS_PER_CALL), loss, errors[-1]))
                    if errors[-1] <= LATER_BONUS * best_error and all(
                        np.isfinite(array).all() for array in jax.tree.leaves(variables)
                    ):
                        best, best_error = variables, min(errors[-1], best_error)
            # Only a member that is still gaining fast goes round again, for twice as long.
            if best is not variables or not errors[-1] < STILL_GAINING * errors[(len(errors) - 1) // 3]:
                break
            taken, steps = taken + steps, 2 * steps
            self.calls_planned += 2 * calls
        if best is None:
            raise TabfillError("training diverged from the start; lower the rate with --set learning_rate=...")
        return Member(jax.device_get(best), trial, self._estimate(best, trial), curve)

    def _advance(
        self, variables: Tree, marginals: Marginals, replicas: list[_Replica], batches: Callable[..., Batch]
    ) -> tuple[Tree, float]:
        """Averaging the replicas after each call lets one network learn on several cores."""

        def take_steps(replica: _Replica) -> tuple[Tree, float]:
            moved, replica.state, loss = self.programs.trainer()(
                variables, marginals, replica.state, batches(replica.rng)
            )
            return moved, float(loss)

        if len(replicas) == 1:
            return take_steps(replicas[0])
        results = jax.device_get(list(self.helpers.map(take_steps, replicas)))
        averaged, loss = jax.tree.map(lambda *parts: sum(parts) / len(parts), *results)
        return averaged, loss

    def _split(self, index: int) -> tuple[Matrix, Matrix]:
        count = len(self.matrix)
        held = 0 if count < FEWEST_ROWS_TO_HOLD_OUT else int(np.clip(count // 25, min(count // 8, 250), 3000))
        order = np.roll(np.random.default_rng(self.seed).permutation(count), -index * held)
        return self.matrix[order[held:]], self.matrix[order[:held]]

    def _batches(self, rows: Matrix, call: int, total: int, rng: np.random.Generator) -> Batch:
        method = self.method
        count = STEPS_PER_CALL * method.batch
        truth = rows[rng.integers(len(rows), size=count)]
        rates = method.hide * rng.uniform(0.4, 1.6, (count, 1)).astype(np.float32)
        if method.hide:
            # A few rows lose nearly everything, as some real rows do.
            rates = np.where(rng.random((count, 1)) < SPARSE_ROW_SHARE, rng.uniform(0.4, 1, (count, 1)), rates)
        hidden, _ = hide_cells(truth, rows, method.layout, rates, OWN_PATTERN_SHARE if method.hide else 0, rng)
        steps = call * STEPS_PER_CALL + np.arange(STEPS_PER_CALL)
        pace = np.minimum((steps + 1) / 20, 1) * (1 - steps / total) if method.decay else 1.0
        shape = (STEPS_PER_CALL, method.batch, -1)
        keys = rng.integers(2**32, size=(STEPS_PER_CALL, 2), dtype=np.uint32)
        arrays: list[Any] = [
            truth.reshape(shape),
            hidden.reshape(shape),
            np.float32(pace * (steps < total)),
            keys,
            rng.integers(256, size=(STEPS_PER_CALL, *method.luck_shape), dtype=np.uint8),
        ]
        return Batch(*arrays)

    def _estimate(self, variables: Tree, trial: Trial, count: int | None = None) -> Estimates:
        return self.programs.predict(variables, self.marginals, np.where(trial.hidden, np.nan, trial.truth)[:count])

    def _tuning_error(self, variables: Tree, trial: Trial) -> float:
        """The mean over columns of the first expert's root squared error, which for a category is its Brier score."""
        layout, count = self.method.layout, int(trial.for_tuning.sum())
        estimates = self._estimate(variables, trial, count)
        truth, hidden = trial.truth[:count], trial.hidden[:count] & layout.targets
        numbers = np.square(estimates.means[0] - truth[:, : layout.numbers])
        classes = (
            np.square(estimates.classes[0] - (truth[:, layout.numbers + layout.owners] == layout.codes))
            @ layout.membership
        )
        squares = np.where(hidden, np.concatenate([numbers, classes], axis=1), 0)
        return float(np.sqrt(squares.sum(axis=0) / np.maximum(hidden.sum(axis=0), 1)).mean())


def hide_cells(
    truth: Matrix, table: Matrix, layout: Layout, rates: Any, own_share: float, rng: np.random.Generator
) -> tuple[Mask, Mask]:
    """Choose observed cells to hide. Some rows copy the holes of a row of the table; the others hide at random."""
    observed = ~np.isnan(truth)
    hidden = rng.random(truth.shape, np.float32) < rates
    copied = np.isnan(table[rng.integers(len(table), size=len(truth))]) & observed & layout.targets
    own = (rng.random(len(truth)) < own_share) & copied.any(axis=1)
    hidden[own] = copied[own]
    return hidden[:, layout.leaders] & observed, own


def make_trial(held_out: Matrix, table: Matrix, layout: Layout, block: int, rng: np.random.Generator) -> Trial:
    half = (4 if len(held_out) > 200 and layout.columns < 200 else 1) * block if len(held_out) else 0
    first, second = np.array_split(held_out, 2)
    truth = np.concatenate([np.resize(part, (half, layout.columns)) for part in (first, second)])
    hidden, own = hide_cells(truth, table, layout, max(0.12, 1 / layout.columns), 0.5, rng)
    if layout.label is not None:
        hidden[:, layout.label] = False
    return Trial(truth, hidden, np.arange(len(truth)) < half, own, len(truth) / max(1, len(held_out)))

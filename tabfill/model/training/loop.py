"""The one training loop. It trains a method's members side by side, each with rows of its own held out."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from tabfill.errors import TabfillError
from tabfill.model.layout import Marginals, Mask, Matrix, Tree
from tabfill.model.methods.base import STEPS_PER_CALL, Estimates, Method, Minibatch
from tabfill.model.runtime.programs import Programs, programs_for
from tabfill.model.training.validation import ValidationSet, hide_cells, hold_out, tuning_error, validation_set
from tabfill.model.training.weighting import WeightedRows

Progress = Callable[[float], None]
Curve = list[tuple[int, float, float]]  # The step, the training loss and the held-out error at each check.

CHECKS = 8  # Of the validation error, in each round of training.
STILL_GAINING = 0.95  # Of the error a third of the way through a round. A member below it goes round again.
LATER_BONUS = 1.02  # Held-out errors are noisy, so a later checkpoint wins unless it is clearly the worse.
WARM_UP_STEPS = 20  # Lets the momentum settle before the full learning rate.
HIDE_SPREAD = (0.4, 1.6)  # Each row's rate of hiding is so many times the mean, as real rows differ.
OWN_PATTERN_SHARE = 0.25  # Of rows, which copy the holes of a row of the table.
SPARSE_ROW_SHARE, SPARSE_RATES = 0.02, (0.4, 1)  # A few rows lose nearly everything, as some real rows do.


class Member(NamedTuple):
    variables: Tree
    validation: ValidationSet
    estimates: Estimates
    curve: Curve


def train(
    method: Method,
    matrix: Matrix,
    row_weights: Matrix | None,
    marginals: Marginals,
    seed: int,
    device: Any,
    threads: int,
    progress: Progress,
) -> list[Member]:
    calls = method.members * math.ceil(method.steps / STEPS_PER_CALL)
    helpers, workers = ThreadPoolExecutor(threads), ThreadPoolExecutor(threads)
    programs = programs_for(method, device)
    run = _Run(method, programs, matrix, row_weights, marginals, seed, progress, helpers, threading.Event(), calls)
    try:
        # Compilation overlaps the members' initialisation.
        if method.steps:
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
    row_weights: Matrix | None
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
        training, held_out = hold_out(self.matrix, self.row_weights, index, self.seed)
        rows = training.resampled(len(training.rows))
        # A lone member's validation set is all that the weights and the calibration have.
        block = programs.block if method.members > 1 else 2 * programs.block
        validation = validation_set(held_out, self.matrix, method.layout, block, rng)
        variables = method.initial_variables(programs.variable_shapes, rows, self.marginals, rng)
        variables = method.pretrain(variables, rows, self.marginals, rng, self._train_stage)
        variables, marginals = jax.device_put((variables, self.marginals), programs.device)
        curve: Curve = []
        if method.steps:
            variables, curve = self._optimise(variables, marginals, training, validation, rng)
        return Member(jax.device_get(variables), validation, self._estimate(variables, validation), curve)

    def _optimise(
        self,
        variables: Tree,
        marginals: Marginals,
        training: WeightedRows,
        validation: ValidationSet,
        rng: np.random.Generator,
    ) -> tuple[Tree, Curve]:
        """The variables that did best on the validation set, and the way there."""
        method = self.method
        state = self.programs.initialiser()(variables, marginals, rng.integers(2**32, size=2, dtype=np.uint32))
        replicas = [_Replica(state, stream) for stream in rng.spawn(method.replicas)]
        steps, taken = method.steps, 0
        best, best_error, curve = None, math.inf, []
        for _ in range(1 + method.extensions):
            calls, errors = math.ceil(steps / STEPS_PER_CALL), []
            for call in range(calls):
                batches = partial(self._batches, training, call, steps)
                variables, loss = self._advance(variables, marginals, replicas, batches)
                if self.stopped.is_set() or not math.isfinite(loss):
                    break
                self.calls_done += 1
                self.progress(self.calls_done / self.calls_planned)
                if (calls - 1 - call) % max(2, math.ceil(calls / CHECKS)) == 0:
                    estimates = self._estimate(variables, validation, validation.for_tuning)
                    errors.append(tuning_error(estimates, validation, method.layout))
                    curve.append((taken + min(steps, (call + 1) * STEPS_PER_CALL), loss, errors[-1]))
                    finite = (np.isfinite(array).all() for array in jax.tree.leaves(variables))
                    if errors[-1] <= LATER_BONUS * best_error and all(finite):
                        best, best_error = variables, min(errors[-1], best_error)
            # Only a member that is still gaining fast goes round again, for twice as long.
            if best is not variables or not errors[-1] < STILL_GAINING * errors[(len(errors) - 1) // 3]:
                break
            taken, steps = taken + steps, 2 * steps
            self.calls_planned += 2 * calls
        if best is None:
            raise TabfillError("training diverged from the start; lower the rate with --set learning_rate=...")
        return best, curve

    def _train_stage(self, method: Method, rows: Matrix) -> tuple[Tree, Estimates]:
        programs = programs_for(method, self.programs.device)
        stage = replace(self, method=method, programs=programs, matrix=rows, row_weights=None, progress=lambda _: None)
        variables = stage.train_member(0).variables
        return variables, programs.predict(variables, self.marginals, rows)

    def _advance(
        self, variables: Tree, marginals: Marginals, replicas: list[_Replica], batches: Callable[..., Minibatch]
    ) -> tuple[Tree, float]:
        """Averaging the replicas after each call lets one network learn on several cores."""

        def take_steps(replica: _Replica) -> tuple[Tree, float]:
            trainer = self.programs.trainer()
            moved, replica.state, loss = trainer(variables, marginals, replica.state, batches(replica.rng))
            return moved, float(loss)

        if len(replicas) == 1:
            return take_steps(replicas[0])
        results = jax.device_get(list(self.helpers.map(take_steps, replicas)))
        return jax.tree.map(lambda *parts: sum(parts) / len(parts), *results)

    def _batches(self, training: WeightedRows, call: int, total: int, rng: np.random.Generator) -> Minibatch:
        method = self.method
        count = STEPS_PER_CALL * method.batch
        truth, rows = training.sample(count, rng), training.rows
        rates = method.hide * rng.uniform(*HIDE_SPREAD, (count, 1)).astype(np.float32)
        if method.hide:
            rates = np.where(rng.random((count, 1)) < SPARSE_ROW_SHARE, rng.uniform(*SPARSE_RATES, (count, 1)), rates)
        hidden, _ = hide_cells(truth, rows, method.layout, rates, OWN_PATTERN_SHARE if method.hide else 0, rng)
        steps = call * STEPS_PER_CALL + np.arange(STEPS_PER_CALL)
        schedule = np.minimum((steps + 1) / WARM_UP_STEPS, 1) * (1 - steps / total) if method.decay else 1.0
        multipliers = np.where(steps < total, schedule, 0).astype(np.float32)
        keys = rng.integers(2**32, size=(STEPS_PER_CALL, 2), dtype=np.uint32)
        bits = rng.integers(256, size=(STEPS_PER_CALL, *method.dropout_shape), dtype=np.uint8)
        shape = (STEPS_PER_CALL, method.batch, -1)
        return Minibatch._make([truth.reshape(shape), hidden.reshape(shape), multipliers, keys, bits])

    def _estimate(self, variables: Tree, validation: ValidationSet, chosen: Mask | slice = slice(None)) -> Estimates:
        shown = np.where(validation.hidden, np.nan, validation.truth)
        return self.programs.predict(variables, self.marginals, shown[chosen])

"""A trained ensemble, and how it fills and draws the wanted cells of a matrix."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import jax
import numpy as np

from tabfill.model.fills import Belief, Fills, Refiners
from tabfill.model.layout import Indices, Layout, Marginals, Mask, Matrix, Tree
from tabfill.model.methods.base import Estimates, Method, shape
from tabfill.model.prediction.distributions import COVERAGES, Bins, Calibration, Distribution, pick, temper, tilt
from tabfill.model.prediction.experts import Prediction, Weights, best_guess, combine
from tabfill.model.runtime.devices import Runtime
from tabfill.model.runtime.programs import Programs, marginal_shapes, programs_for
from tabfill.threads import in_parallel

MOST_DRAW_PASSES = 16  # Each is a forward pass, so a row with more holes draws several at once.
SLACK = 2e-5  # An interval that ends on a frequent value must still hold it after rounding.
OUTPUTS_PER_TASK, MOST_BLOCKS_PER_TASK = 1 << 20, 8  # Bounds the memory of each thread.


def _tree(members: Tree, marginals: Tree, weights: Tree, calibration: Tree) -> Tree:
    return {"members": members, "marginals": marginals, "weights": weights, "calibration": calibration}


def _name(path: tuple[Any, ...]) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


@dataclass(frozen=True, eq=False)
class Ensemble:
    method: Method
    members: tuple[Tree, ...]
    marginals: Marginals
    weights: Weights
    calibration: Calibration
    _placed: dict[Any, tuple[Tree, Marginals]] = field(default_factory=dict, init=False, repr=False)

    def arrays(self) -> dict[str, Any]:
        """Everything that was learned, by name."""
        leaves, _ = jax.tree.flatten_with_path(_tree(self.members, self.marginals, self.weights, self.calibration))
        return {_name(path): np.asarray(array) for path, array in leaves}

    @classmethod
    def from_arrays(cls, method: Method, arrays: Mapping[str, Any], runtime: Runtime) -> Self:
        """The reverse of `arrays`. Raises ValueError for an array that is absent, misshapen or not finite."""
        layout = method.layout

        def take(path: tuple[Any, ...], expected: jax.ShapeDtypeStruct) -> Any:
            array = arrays.get(_name(path))
            fits = array is not None and (array.shape, array.dtype) == (expected.shape, expected.dtype)
            if not fits or not np.isfinite(arrays[_name(path)]).all():
                raise ValueError(f"its array {_name(path)} is not {expected.shape} finite numbers")
            return array

        numbers, categories = layout.numbers, len(layout.sizes)
        shapes = _tree(
            (programs_for(method, runtime.choose_device(0)).variable_shapes,) * method.members,
            marginal_shapes(layout),
            Weights(shape(method.experts[0], numbers), shape(method.experts[1], categories)),
            Calibration(shape(numbers, 2), shape(numbers, len(COVERAGES)), shape(categories), shape(numbers)),
        )
        return cls(method, **jax.tree.map_with_path(take, shapes))

    @property
    def layout(self) -> Layout:
        return self.method.layout

    def fill(
        self,
        matrix: Matrix,
        wanted: Mask,
        runtime: Runtime,
        coverage: float | None,
        confidence: bool,
        refiners: Refiners,
    ) -> Fills:
        layout, programs = self.layout, self._programs(runtime, matrix)
        values = np.full_like(matrix, np.nan)
        low, high, sure = (values.copy() if asked else values[:0] for asked in (coverage, coverage, confidence))

        def fill_rows(chosen: Indices) -> None:
            prediction, holes = self._predict(programs, matrix[chosen], range(len(self.members))), wanted[chosen]
            for column in np.flatnonzero(holes.any(axis=0)).tolist():
                rows = np.flatnonzero(holes[:, column])
                place = (chosen[rows], column)
                guess = best_guess(prediction, rows, column, self.marginals, layout)
                if column in refiners:
                    guess = refiners[column](self.belief(guess, prediction, rows, column))
                values[place] = guess
                if column >= layout.numbers and confidence:
                    sure[place] = self._chances(prediction, rows, column)[np.arange(len(rows)), guess.astype(np.intp)]
                elif column < layout.numbers and coverage:
                    distribution, stretch = self._distribution(prediction, rows, column)
                    ends = distribution.central_interval(self.calibration.level(column, coverage), stretch)
                    low[place], high[place] = np.minimum(ends[0] - SLACK, guess), np.maximum(ends[1] + SLACK, guess)

        self._for_rows_with_holes(wanted, programs, runtime, fill_rows)
        return Fills(values, low, high, sure)

    def draw(
        self, matrix: Matrix, wanted: Mask, runtime: Runtime, seed: int, number: int, first_row: int = 0
    ) -> Matrix:
        """Draw a row's holes one after another, each given those before it."""
        programs, count = self._programs(runtime, matrix), len(self.members)
        # Taking turns, several members show what is unknown. Just two would only add their own quirks.
        members = [number % count] if count > 2 else range(count)
        # Jumping ahead makes a cell's variate depend on its row's position, and not on how the file was cut up.
        stream = np.random.PCG64([seed, number]).advance(first_row * matrix.shape[1])
        uniforms = np.random.Generator(stream).random(matrix.shape).astype(np.float32)
        drawn = matrix.copy()
        turns = (np.cumsum(wanted, axis=1) - 1) % MOST_DRAW_PASSES

        def draw_rows(chosen: Indices) -> None:
            for turn in range(turns[chosen][wanted[chosen]].max() + 1):
                due = wanted[chosen] & (turns[chosen] == turn)
                active, due = chosen[due.any(axis=1)], due[due.any(axis=1)]
                prediction = self._predict(programs, drawn[active], members)
                for column in np.flatnonzero(due.any(axis=0)).tolist():
                    rows = np.flatnonzero(due[:, column])
                    cells, rng = active[rows], np.random.default_rng([seed, number, column, 1])
                    levels, scores = uniforms[cells, column], drawn[cells, : self.layout.numbers]
                    # The first draw is often the only one, and then it should not be tilted.
                    levels = tilt(levels, scores, self.marginals.observed[column], rng) if number > 1 else levels
                    drawn[cells, column] = self._draw_cells(prediction, rows, column, levels)

        self._for_rows_with_holes(wanted, programs, runtime, draw_rows)
        return np.where(wanted, drawn, np.nan)

    def belief(self, guesses: Matrix, prediction: Prediction, rows: Indices, column: int) -> Belief:
        if column >= self.layout.numbers:
            return Belief(guesses, self._chances(prediction, rows, column), guesses[:0], lambda: np.ones_like(guesses))
        chances, knots = prediction.knots[rows, column], self.marginals.knots[column]
        return Belief(guesses, chances, knots, lambda: self._distribution(prediction, rows, column)[1])

    def _draw_cells(self, prediction: Prediction, rows: Indices, column: int, uniforms: Matrix) -> Matrix:
        if column >= self.layout.numbers:
            return np.asarray(pick(self._chances(prediction, rows, column), uniforms)[0], np.float32)
        distribution, stretch = self._distribution(prediction, rows, column)
        return distribution.quantile(uniforms, stretch)

    def _distribution(self, prediction: Prediction, rows: Indices, column: int) -> tuple[Distribution, Matrix]:
        distribution = self._bins[column].distribution(prediction.means[rows, column], prediction.knots[rows, column])
        return distribution, distribution.stretches(self.calibration.spreads[column])

    def _chances(self, prediction: Prediction, rows: Indices, column: int) -> Matrix:
        power = self.calibration.powers[column - self.layout.numbers]
        return temper(prediction.classes[rows, self.layout.span(column)], power)

    @cached_property
    def _bins(self) -> list[Bins]:
        return [Bins(self.marginals, column, origin) for column, origin in enumerate(self.calibration.origins)]

    def _programs(self, runtime: Runtime, matrix: Matrix) -> Programs:
        # One device serves every batch, since two would round differently.
        if self._placed and runtime.device == "auto":
            return programs_for(self.method, next(iter(self._placed)))
        device = runtime.choose_device(matrix.size)
        if device not in self._placed:
            self._placed[device] = jax.device_put((self.members, self.marginals), device)
        return programs_for(self.method, device)

    def _predict(self, programs: Programs, rows: Matrix, members: Sequence[int]) -> Prediction:
        variables, marginals = self._placed[programs.device]
        totals = programs.predict(variables[members[0]], marginals, rows)
        for member in members[1:]:
            for total, part in zip(totals, programs.predict(variables[member], marginals, rows), strict=True):
                total += part
        if len(members) > 1:
            totals = Estimates(*(total / np.float32(len(members)) for total in totals))
        return combine(totals, self.weights, self.layout)

    def _for_rows_with_holes(
        self, wanted: Mask, programs: Programs, runtime: Runtime, work: Callable[[Indices], None]
    ) -> None:
        rows, blocks = np.flatnonzero(wanted.any(axis=1)), OUTPUTS_PER_TASK // programs.block // self.layout.outputs
        size = programs.block * int(np.clip(blocks, 1, MOST_BLOCKS_PER_TASK))
        list(in_parallel(work, (rows[start : start + size] for start in range(0, len(rows), size)), runtime.workers))

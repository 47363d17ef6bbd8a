"""A trained model, and how it fills and draws the wanted cells of a matrix."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import jax
import numpy as np

from tabfill.methods.base import Estimates, Method
from tabfill.methods.calibration import COVERAGES, Calibration, central_interval, stretches
from tabfill.methods.compiled import Programs, marginal_shapes, programs_for, shape
from tabfill.methods.layout import Fills, Indices, Layout, Marginals, Mask, Matrix, Tree
from tabfill.methods.predictive import Bins, Distribution, nearest_plausible, pick, sharpen, tilt
from tabfill.methods.runtime import Runtime
from tabfill.methods.stacking import Forecast, Weights, blend
from tabfill.threads import in_parallel

MOST_DRAW_PASSES = 16
SLACK = 2e-5
"""An interval that ends on a frequent value must still hold it after rounding."""
OUTPUTS_PER_TASK = 1 << 20


def best_guess(forecast: Forecast, rows: Indices, column: int, marginals: Marginals, layout: Layout) -> Matrix:
    if column >= layout.numbers:
        return np.asarray(forecast.classes[rows, layout.span(column)].argmax(axis=1), np.float32)
    means, knots = forecast.means[rows, column], marginals.knots[column]
    if marginals.discrete[column]:
        return nearest_plausible(means, forecast.knots[rows, column], knots)
    return means


def _tree(members: Tree, marginals: Tree, weights: Tree, calibration: Tree) -> Tree:
    return {"members": members, "marginals": marginals, "weights": weights, "calibration": calibration}


def _name(path: tuple[Any, ...]) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


@dataclass
class Model:
    method: Method
    members: list[Tree]
    marginals: Marginals
    weights: Weights
    calibration: Calibration
    _placed: dict[Any, tuple[list[Tree], Marginals]] = field(default_factory=dict)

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
            if (
                array is None
                or (array.shape, array.dtype) != (expected.shape, expected.dtype)
                or not np.isfinite(array).all()
            ):
                raise ValueError(f"its array {_name(path)} is not {expected.shape} finite numbers")
            return array

        numbers, categories = layout.numbers, len(layout.sizes)
        shapes = _tree(
            [programs_for(method, runtime.choose_device(0)).variable_shapes] * method.members,
            marginal_shapes(layout),
            Weights(shape(method.experts[0], numbers), shape(method.experts[1], categories)),
            Calibration(shape(numbers, 2), shape(numbers, len(COVERAGES)), shape(categories), shape(numbers)),
        )
        return cls(method, **jax.tree.map_with_path(take, shapes))

    @property
    def layout(self) -> Layout:
        return self.method.layout

    def fill(
        self, matrix: Matrix, wanted: Mask, runtime: Runtime, coverage: float | None = None, confidence: bool = False
    ) -> Fills:
        layout, programs = self.layout, self._programs(runtime, matrix)
        values = np.full_like(matrix, np.nan)
        low, high, sure = (values.copy() if asked else values[:0] for asked in (coverage, coverage, confidence))

        def fill_rows(chosen: Indices) -> None:
            forecast, holes = self._forecast(programs, matrix[chosen], range(len(self.members))), wanted[chosen]
            for column in np.flatnonzero(holes.any(axis=0)).tolist():
                rows = np.flatnonzero(holes[:, column])
                place = (chosen[rows], column)
                values[place] = guess = best_guess(forecast, rows, column, self.marginals, layout)
                if column >= layout.numbers and confidence:
                    sure[place] = self._chances(forecast, rows, column).max(axis=1)
                elif column < layout.numbers and coverage:
                    distribution, stretch = self._distribution(forecast, rows, column)
                    ends = central_interval(distribution, self.calibration.level(column, coverage), stretch)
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
        # Jumping ahead makes a cell's luck depend on its row's position, and not on how the file was cut up.
        stream = np.random.PCG64([seed, number]).advance(first_row * matrix.shape[1])
        luck = np.random.Generator(stream).random(matrix.shape).astype(np.float32)
        drawn = matrix.copy()
        turns = (np.cumsum(wanted, axis=1) - 1) % (1 if self.method.draws_from_noise else MOST_DRAW_PASSES)

        def draw_rows(chosen: Indices) -> None:
            for turn in range(turns[chosen][wanted[chosen]].max() + 1):
                due = wanted[chosen] & (turns[chosen] == turn)
                active, due = chosen[due.any(axis=1)], due[due.any(axis=1)]
                forecast = self._forecast(programs, drawn[active], members, luck[active])
                for column in np.flatnonzero(due.any(axis=0)).tolist():
                    rows = np.flatnonzero(due[:, column])
                    cells, rng = active[rows], np.random.default_rng([seed, number, column, 1])
                    levels, scores = luck[cells, column], drawn[cells, : self.layout.numbers]
                    # The first draw is often the only one, and then it should not lean.
                    levels = tilt(levels, scores, self.marginals.observed[column], rng) if number > 1 else levels
                    drawn[cells, column] = self._draw_cells(forecast, rows, column, levels)

        self._for_rows_with_holes(wanted, programs, runtime, draw_rows)
        return np.where(wanted, drawn, np.nan)

    def _draw_cells(self, forecast: Forecast, rows: Indices, column: int, luck: Matrix) -> Matrix:
        if column >= self.layout.numbers:
            return np.asarray(pick(self._chances(forecast, rows, column), luck)[0], np.float32)
        if self.method.draws_from_noise:
            return best_guess(forecast, rows, column, self.marginals, self.layout)
        distribution, stretch = self._distribution(forecast, rows, column)
        return distribution.quantile(luck, stretch)

    def _distribution(self, forecast: Forecast, rows: Indices, column: int) -> tuple[Distribution, Matrix]:
        distribution = self._bins[column].distribution(forecast.means[rows, column], forecast.knots[rows, column])
        return distribution, stretches(distribution.deviations(), self.calibration.spreads[column])

    def _chances(self, forecast: Forecast, rows: Indices, column: int) -> Matrix:
        return sharpen(
            forecast.classes[rows, self.layout.span(column)], self.calibration.powers[column - self.layout.numbers]
        )

    @cached_property
    def _bins(self) -> list[Bins]:
        return [Bins(self.marginals, column, origin) for column, origin in enumerate(self.calibration.origins)]

    def _programs(self, runtime: Runtime, matrix: Matrix) -> Programs:
        # One device serves every batch, since two would round differently.
        device = (
            next(iter(self._placed))
            if self._placed and runtime.device == "auto"
            else runtime.choose_device(matrix.size)
        )
        if device not in self._placed:
            self._placed[device] = jax.device_put((self.members, self.marginals), device)
        return programs_for(self.method, device)

    def _forecast(self, programs: Programs, rows: Matrix, members: Any, noise: Matrix | None = None) -> Forecast:
        variables, marginals = self._placed[programs.device]
        totals = programs.predict(variables[members[0]], marginals, rows, noise)
        for member in members[1:]:
            for total, part in zip(totals, programs.predict(variables[member], marginals, rows, noise), strict=True):
                total += part
        if len(members) > 1:
            totals = Estimates(*(total / np.float32(len(members)) for total in totals))
        return blend(totals, self.weights, self.layout)

    def _for_rows_with_holes(
        self, wanted: Mask, programs: Programs, runtime: Runtime, work: Callable[[Indices], None]
    ) -> None:
        rows, layout = np.flatnonzero(wanted.any(axis=1)), self.layout
        size = programs.block * int(
            np.clip(OUTPUTS_PER_TASK // programs.block // (layout.numbers * layout.knots + layout.classes), 1, 8)
        )
        list(in_parallel(work, (rows[start : start + size] for start in range(0, len(rows), size)), runtime.workers))

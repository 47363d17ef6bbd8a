"""A trained ensemble, and how it fills and draws the wanted cells of a matrix."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import jax
import numpy as np

from tabfill.model.fills import Belief, Fills, Refiners
from tabfill.model.layout import Indices, Layout, Marginals, Mask, Matrix, Tree
from tabfill.model.methods.base import Estimates, Method, shape
from tabfill.model.prediction.distributions import COVERAGES, Bins, Calibration, Distribution, temper
from tabfill.model.prediction.experts import Prediction, Weights, best_guess, combine
from tabfill.model.prediction.surfaces import MOST_FACTORS, Surface, term_pairs
from tabfill.model.runtime.devices import Runtime
from tabfill.model.runtime.programs import Programs, marginal_shapes, programs_for
from tabfill.threads import in_parallel

SLACK = 2e-5  # An interval that ends on a frequent value must still hold it after rounding.
OUTPUTS_PER_TASK, MOST_BLOCKS_PER_TASK = 1 << 20, 8  # Bounds the memory of each thread.


def _name(path: tuple[Any, ...]) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def _surface_shapes(arrays: Mapping[str, Any]) -> Iterator[Surface]:
    for number in itertools.count():
        if (factors := arrays.get(f"surfaces/{number}/factors")) is None:
            return
        count = min(factors.size // 2, MOST_FACTORS)
        size = len(term_pairs(count)[0])
        yield Surface(shape(dtype=np.int32), shape(count, 2, dtype=np.int32), shape(size), shape(size, size), shape())


@dataclass(frozen=True, eq=False)
class Ensemble:
    method: Method
    members: tuple[Tree, ...]
    marginals: Marginals
    weights: Weights
    calibration: Calibration
    surfaces: tuple[Surface, ...] = ()
    correct: Callable[[Matrix, Prediction], Prediction] = lambda _, prediction: prediction
    """Brings in other rows, for fills but not for their confidences or for draws."""
    _placed: dict[Any, tuple[Tree, Marginals]] = field(default_factory=dict, init=False, repr=False)

    def arrays(self) -> dict[str, Any]:
        """Everything that was learned, by name."""
        learned = ("members", "marginals", "weights", "calibration", "surfaces")
        leaves, _ = jax.tree.flatten_with_path({name: getattr(self, name) for name in learned})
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
        shapes = {
            "members": (programs_for(method, runtime.filling_device()).variable_shapes,) * method.members,
            "marginals": marginal_shapes(layout),
            "weights": Weights(shape(method.experts[0], numbers), shape(method.experts[1], categories)),
            "calibration": Calibration(
                shape(numbers, 2), shape(numbers, len(COVERAGES)), shape(categories), shape(numbers)
            ),
            "surfaces": tuple(_surface_shapes(arrays)),
        }
        ensemble = cls(method, **jax.tree.map_with_path(take, shapes))
        if not all(surface.fits(layout) for surface in ensemble.surfaces):
            raise ValueError("a response surface names an unknown column")
        return ensemble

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
        layout = self.layout
        values = np.full_like(matrix, np.nan)
        low, high, sure = (values.copy() if asked else values[:0] for asked in (coverage, coverage, confidence))

        def fill_rows(chosen: Indices) -> None:
            alone, holes = self.predict(matrix[chosen], runtime, range(len(self.members))), wanted[chosen]
            prediction = self.correct(matrix[chosen], alone)
            for column in np.flatnonzero(holes.any(axis=0)).tolist():
                rows = np.flatnonzero(holes[:, column])
                place = (chosen[rows], column)
                guess = best_guess(prediction, rows, column, self.marginals, layout)
                if column in refiners:
                    guess = refiners[column](self.belief(guess, prediction, rows, column))
                values[place] = guess
                if column >= layout.numbers and confidence:
                    # Whether a similar row is a true repeat differs between files, so it adds no confidence.
                    sure[place] = self.chances(alone, rows, column)[np.arange(len(rows)), guess.astype(np.intp)]
                elif column < layout.numbers and coverage:
                    distribution, stretch = self.distribution(prediction, rows, column)
                    ends = distribution.central_interval(self.calibration.level(column, coverage), stretch)
                    low[place], high[place] = np.minimum(ends[0] - SLACK, guess), np.maximum(ends[1] + SLACK, guess)

        self.for_rows_with_holes(wanted, runtime, fill_rows)
        return Fills(values, low, high, sure)

    def belief(self, guesses: Matrix, prediction: Prediction, rows: Indices, column: int) -> Belief:
        if column >= self.layout.numbers:
            return Belief(guesses, self.chances(prediction, rows, column), guesses[:0], lambda: np.ones_like(guesses))
        chances, knots = prediction.knots[rows, column], self.marginals.knots[column]
        return Belief(guesses, chances, knots, lambda: self.distribution(prediction, rows, column)[1])

    def distribution(self, prediction: Prediction, rows: Indices, column: int) -> tuple[Distribution, Matrix]:
        distribution = self.bins[column].distribution(prediction.means[rows, column], prediction.knots[rows, column])
        return distribution, distribution.stretches(self.calibration.spreads[column])

    def chances(self, prediction: Prediction, rows: Indices, column: int) -> Matrix:
        power = self.calibration.powers[column - self.layout.numbers]
        return temper(prediction.classes[rows, self.layout.span(column)], power)

    @cached_property
    def bins(self) -> list[Bins]:
        return [Bins(self.marginals, column, origin) for column, origin in enumerate(self.calibration.origins)]

    def predict(self, rows: Matrix, runtime: Runtime, members: Sequence[int]) -> Prediction:
        programs = self._programs(runtime)
        if programs.device not in self._placed:
            self._placed[programs.device] = jax.device_put((self.members, self.marginals), programs.device)
        variables, marginals = self._placed[programs.device]
        totals = programs.predict(variables[members[0]], marginals, rows)
        for member in members[1:]:
            for total, part in zip(totals, programs.predict(variables[member], marginals, rows), strict=True):
                total += part
        if len(members) > 1:
            totals = Estimates(*(total / np.float32(len(members)) for total in totals))
        return combine(totals, self.weights, self.layout)

    def for_rows_with_holes(self, wanted: Mask, runtime: Runtime, work: Callable[[Indices], None]) -> None:
        programs = self._programs(runtime)
        rows, blocks = np.flatnonzero(wanted.any(axis=1)), OUTPUTS_PER_TASK // programs.block // self.layout.outputs
        size = programs.block * int(np.clip(blocks, 1, MOST_BLOCKS_PER_TASK))
        list(in_parallel(work, (rows[start : start + size] for start in range(0, len(rows), size)), runtime.workers))

    def _programs(self, runtime: Runtime) -> Programs:
        return programs_for(self.method, runtime.filling_device())

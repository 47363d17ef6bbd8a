"""What a trained ensemble and a baseline have in common. Importing this module does not import JAX."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from tabfill.model.layout import Mask, Matrix
from tabfill.model.runtime.devices import Runtime


class Belief(NamedTuple):
    """What a model makes of some holes of one column."""

    guesses: Matrix
    chances: Matrix
    """Of each category, or of each knot."""
    knots: Matrix
    stretches: Callable[[], Matrix]
    """The factors by which held-out cells say that each distribution should be wider."""


Refiner = Callable[[Belief], Any]
"""Gives better guesses for a column whose best fill is not the mean or the mode."""
Refiners = Mapping[int, Refiner]


class Fills(NamedTuple):
    """Each matrix holds only for the wanted cells, and has no rows if it was not asked for."""

    values: Matrix
    low: Matrix
    high: Matrix
    confidence: Matrix


class MatrixFiller(Protocol):
    def fill(
        self,
        matrix: Matrix,
        wanted: Mask,
        runtime: Runtime,
        coverage: float | None,
        scored: bool,
        refiners: Refiners,
        /,
    ) -> Fills:
        """A coverage asks for intervals of numbers, and `scored` for the confidence of categories."""

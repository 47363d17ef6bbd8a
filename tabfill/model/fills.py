"""What a trained ensemble and a baseline have in common. Importing this module does not import JAX."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from tabfill.model.layout import Mask, Matrix
from tabfill.model.runtime.devices import Runtime

Refiners = Mapping[int, Callable[[Matrix, Matrix, Any], Matrix]]
"""For some columns: better guesses, from the usual ones, the chances of the knots or classes, and the knots."""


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

"""What a trained ensemble and a baseline have in common. Importing this module does not import JAX."""

from typing import NamedTuple, Protocol

from tabfill.model.layout import Mask, Matrix
from tabfill.model.runtime.devices import Runtime


class Fills(NamedTuple):
    """Each matrix holds only for the wanted cells, and has no rows if it was not asked for."""

    values: Matrix
    low: Matrix
    high: Matrix
    confidence: Matrix


class MatrixFiller(Protocol):
    def fill(self, matrix: Matrix, wanted: Mask, runtime: Runtime, coverage: float | None, scored: bool, /) -> Fills:
        """A coverage asks for intervals of numbers, and `scored` for the confidence of categories."""

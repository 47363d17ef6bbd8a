"""Detection limits: cells such as <0.5 or ND among measurements."""

import numpy as np
import polars as pl
from msgspec import Struct

from tabfill.columns.base import Values
from tabfill.columns.spelling import Spelling, parse_numbers

BELOW_LIMIT = r"(?i)^\s*(<=?\s*\S+|≤\s*\S+|n\.?d\.?|bdl|bql|blq|lod|loq|not detected|non-?detect)\s*$"
LEAST_CELLS = 3
MOST_DETECTIONS_BELOW = 0.1
"""Laboratories differ, so a few detections may lie below the usual limit."""


class DetectionLimit(Struct, frozen=True):
    """A cell below the limit counts as half of it, as is the custom."""

    limit: float
    word: str

    def read(self, text: pl.Series, spelling: Spelling) -> Values:
        """NaN for the cells that say something else."""
        own = _stated_limits(text, spelling)
        return np.where(are_below(text), np.where(np.isnan(own), self.limit, own) / 2, np.nan)

    def censor(self, numbers: Values) -> Values:
        """Those that are nearer to half the limit than to the limit, as a ratio."""
        return np.where(numbers < self.limit / np.sqrt(2), self.limit / 2, np.maximum(numbers, self.limit))


def are_below(text: pl.Series) -> np.ndarray:
    return text.str.contains(BELOW_LIMIT).fill_null(False).to_numpy()


def find_limit(odd: pl.Series, detections: Values, spelling: Spelling) -> DetectionLimit | None:
    """`odd` are a column's cells that are no numbers."""
    words = odd.filter(are_below(odd))
    if len(words) < LEAST_CELLS or len(np.unique(detections)) < LEAST_CELLS or detections.min() <= 0:
        return None
    word = words.mode().sort()[:1]
    stated = _stated_limits(word, spelling)[0]
    limit = float(stated if stated > 0 else detections.min())
    return DetectionLimit(limit, word[0].strip()) if (detections < limit).mean() <= MOST_DETECTIONS_BELOW else None


def _stated_limits(text: pl.Series, spelling: Spelling) -> Values:
    return parse_numbers(text.str.strip_chars(" <=≤"), spelling)

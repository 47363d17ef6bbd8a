"""Tell the numbers that are ids or categories from amounts."""

from typing import Any

import numpy as np
import polars as pl

from tabfill.columns import identifiers
from tabfill.columns.base import Values
from tabfill.columns.spelling import Spelling

LEAST_REPEATS = 4
"""On average, for numbers to pass for codes."""


def kind_of_numbers(
    name: str, cells: pl.Series, values: Values, distinct: Values, counts: Any, spelling: Spelling
) -> str | None:
    """None for amounts."""
    is_code = identifiers.names_a_code(name)
    are_whole = (distinct == distinct.round()).all() and (is_code or not spelling.exponent)
    are_too_long = np.abs(distinct).max() > 2**53 and np.median(np.abs(values)) > 1e15
    if are_whole and are_too_long and not cells.dtype.is_float():
        return "text"
    if are_whole and identifiers.is_identifier(name, distinct, len(values), len(cells)):
        return "text"
    if are_whole and is_code:
        return "text" if are_mostly_rare(counts) else "categorical"
    is_pair = len(distinct) == 2 and distinct[1] - distinct[0] <= 2
    if are_whole and is_pair and (len(values) >= 10 or distinct.tolist() == [0, 1]):
        return "binary"
    if not identifiers.names_a_classification(name):
        return None
    do_repeat = len(distinct) <= len(values) / LEAST_REPEATS and not are_mostly_rare(counts)
    is_plain = distinct[0] >= 0 and not (spelling.prefix or spelling.suffix)
    return "categorical" if do_repeat and is_plain else None


def are_mostly_rare(counts: Any) -> bool:
    # In a handful of rows every category is rare, so there the values must hardly repeat at all.
    many = len(counts) > 12 or len(counts) >= max(3, 0.8 * counts.sum())
    return bool(many and counts[counts <= 2].sum() > counts.sum() / 2)

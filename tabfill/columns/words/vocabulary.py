"""The words that a model knows of a text column, and their codes in its cells."""

import hashlib
from typing import Annotated

import numpy as np
import polars as pl
from msgspec import Meta, Struct

from tabfill.columns.base import Values
from tabfill.columns.text import fold
from tabfill.tables.batches import Flags
from tabfill.tables.sampling import LONGEST_VALUE, STAND_IN

MOST_GROUPS, MOST_WORDS = 8, 256  # Of one column.
ROWS_AT_ONCE = 20_000  # Split into words, long text takes ten times its memory.
NO_WORD = r"[^\s,;|()]*[\d@/\\][^\s,;|()]*"
"""The letters in a code, an e-mail address or a path."""


def split_words(text: pl.Series) -> pl.DataFrame:
    """A line for each folded `word` of each cell, with its `row`."""
    pieces = pl.DataFrame({"piece": text.str.split(" ")}).with_row_index("row").explode("piece")
    # Pieces repeat, so the slow steps see few of them.
    distinct = pieces["piece"].drop_nulls().unique()
    words = fold(distinct).str.replace_all(NO_WORD, "").str.extract_all(r"\p{L}[\p{L}\p{M}]*")
    known = pl.DataFrame({"piece": distinct, "word": words}).explode("word").drop_nulls()
    return pieces.join(known, on="piece").drop("piece")


def readable(text: pl.Series, holes: Flags) -> pl.Series:
    """With null for the holes, and for the cells that are too long for a sample to keep."""
    text = text.cast(pl.String)
    is_long = (text.str.len_bytes() > LONGEST_VALUE) | text.str.starts_with(STAND_IN)
    return text.set(is_long.fill_null(True) | pl.Series(holes), None)


def fingerprint(word: str) -> int:
    return int.from_bytes(hashlib.blake2b(word.encode(), digest_size=4).digest())


class WordGroup(Struct, frozen=True):
    """Words that seldom share a cell, such as titles. To the model they are the categories of one column."""

    fingerprints: Annotated[tuple[int, ...], Meta(min_length=1, max_length=MOST_WORDS)]
    """Of two in one cell, the earlier counts."""
    is_optional: bool
    """Many cells have none of them, so that is a last category. Otherwise such a cell is unknown."""

    @property
    def size(self) -> int:
        return len(self.fingerprints) + self.is_optional


class Vocabulary(Struct, frozen=True):
    column: str
    groups: Annotated[tuple[WordGroup, ...], Meta(min_length=1, max_length=MOST_GROUPS)]

    def describe(self) -> str:
        count = sum(len(group.fingerprints) for group in self.groups)
        return f"{count} of its common words {'informs' if count == 1 else 'inform'} the other columns"

    def codes(self, text: pl.Series) -> Values:
        """A column for each group, from `readable` cells."""
        slices = (text.slice(start, ROWS_AT_ONCE) for start in range(0, max(1, len(text)), ROWS_AT_ONCE))
        return np.vstack([self._codes(cells) for cells in slices])

    def _codes(self, text: pl.Series) -> Values:
        places = {
            known: (index, code)
            for index, group in enumerate(self.groups)
            for code, known in enumerate(group.fingerprints)
        }
        found = split_words(text)
        lines = [(word, *place) for word in found["word"].unique() if (place := places.get(fingerprint(word)))]
        known = pl.DataFrame(lines, {"word": pl.String, "group": pl.Int64, "code": pl.Float64}, orient="row")
        rows, groups, values = (part.to_numpy() for part in found.join(known, on="word").drop("word"))
        codes = np.full((len(text), len(self.groups)), np.nan)
        codes[text.is_not_null().to_numpy()] = [one.size - 1 if one.is_optional else np.nan for one in self.groups]
        np.fmin.at(codes, (rows, groups), values)
        return codes

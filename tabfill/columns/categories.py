"""Columns of words that repeat."""

import re
from typing import Self

import numpy as np
import polars as pl
from msgspec import structs

from tabfill.columns.base import Cells, ReadingRules, UsedColumn, Values, is_text
from tabfill.columns.text import distinct_cells, fold, fold_cell
from tabfill.tables.markers import DOUBTFUL_MARKERS, WORD_MARKERS

MOST_CATEGORIES = 10_000
ROWS_THAT_POOL = 1000
TRUTH = {"true": True, "false": False, "yes": True, "no": False, "y": True, "n": False, "t": True, "f": False}


def count_words(text: pl.Series) -> pl.DataFrame:
    """Each folded word with its count, its commonest spelling and its number of spellings; the commonest first."""
    spellings = text.rename("spelling").drop_nulls().value_counts().sort("count", "spelling", descending=[True, False])
    grouped = spellings.with_columns(word=fold(spellings["spelling"])).group_by("word")
    words = grouped.agg(pl.col("count").sum(), pl.col("spelling").first(), variants=pl.len())
    return words.sort("count", "word", descending=[True, False])


def frequent_enough(counts: np.ndarray, rows: int) -> np.ndarray:
    """Which categories, sorted by falling count, get a name in the model."""
    return (counts > (2 if rows > ROWS_THAT_POOL else 0)) & (np.arange(len(counts)) < MOST_CATEGORIES)


def are_like_na(words: pl.Series) -> bool:
    """Whether distinct words are short codes, among which NA is Namibia or North America."""
    codes = [word.strip() for word in words.head(100) if word.strip().lower() not in TRUTH]
    short = [word for word in codes if re.fullmatch(r"[A-Z]{1,5}|[A-Za-z]{1,2}", word)]
    return len(short) >= 0.9 * len(codes) and any(len(word) == 2 for word in short)


def why_marker_is_a_value(words: pl.DataFrame, is_quoted: bool, file_has_empty_cells: bool) -> str | None:
    """The sign, if there is one, that NA or N/A is one of a column's categories."""
    others = words.filter(~pl.col("word").is_in(sorted(DOUBTFUL_MARKERS)))
    if is_quoted:
        return "it is in quotes like the file's other text"
    if words["word"][0] in DOUBTFUL_MARKERS and words["count"][0] > others["count"][0]:
        return "it is the commonest value"
    if "na" in words["word"] and are_like_na(others["spelling"]):
        return "it stands among codes like it"
    return "the file marks holes with empty cells" if file_has_empty_cells else None


class CategoryColumn(UsedColumn, frozen=True, kw_only=True, tag="category"):
    categories: tuple[str, ...]
    """As fills spell them, the commonest first."""
    kept_markers: tuple[str, ...] = ()
    """Folded words such as na that are values here."""
    pooled: bool = False
    """Rare categories were left out, so an unknown one is no news."""
    one_spelling: bool = True

    @property
    def labels(self) -> tuple[str, ...]:
        return self.categories

    @property
    def is_open(self) -> bool:
        return self.pooled

    def read(self, series: pl.Series, rules: ReadingRules) -> Cells:
        is_float = series.dtype.is_float()
        text = series.fill_nan(None).cast(pl.String).str.strip_suffix(".0") if is_float else series.cast(pl.String)
        hole = -1.0
        known = {word: float(code) for code, word in enumerate(map(fold_cell, self.categories))}
        if series.dtype == pl.Boolean:
            known |= {str(TRUTH[word]).lower(): code for word, code in known.items() if word in TRUTH}
        known |= dict.fromkeys(rules.markers(WORD_MARKERS - set(self.kept_markers)), hole)
        spellings, places = distinct_cells(text, self.categories)
        values = np.array([*(known.get(fold_cell(cell), np.nan) for cell in spellings), hole])[places]
        holes = values == hole
        values[holes] = np.nan
        return Cells(values, holes)

    def write(self, values: Values, dtype: pl.DataType) -> pl.Series:
        names = pl.Series(self.categories)
        if dtype == pl.Boolean:
            names = fold(names).replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)
        return names.cast(dtype, strict=False).gather(values.astype(np.intp))

    def respelled(self, series: pl.Series, rules: ReadingRules) -> Self:
        if not self.one_spelling or not is_text(series.dtype):
            return self
        text = series.cast(pl.String)
        if set(text.head(10).to_list()).intersection(self.categories) or text.is_in(self.categories).any():
            return self
        spellings = dict(count_words(text).select("word", "spelling").iter_rows())
        words = fold(pl.Series(self.categories))
        seen = [
            (usual, spellings[word]) for usual, word in zip(self.categories, words, strict=True) if word in spellings
        ]
        # A category that this batch lacks takes the letter case of those that it has.
        styles = (str, str.upper, str.lower, str.title)
        restyle = next((style for style in styles if all(style(old) == new for old, new in seen)), str)
        names = (spellings.get(word, restyle(usual)) for usual, word in zip(self.categories, words, strict=True))
        return structs.replace(self, categories=tuple(names))

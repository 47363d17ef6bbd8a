"""What a table's columns hold, and how well the cells of any line fit them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from tabfill.tables.batches import Flags, Positions
from tabfill.tables.csv.records import Records, spans
from tabfill.tables.markers import LOOKS_LIKE_NUMBER, NUMBER_MARKERS

TOTAL_WORDS = "totals?|totaa?le?|totaux|sum|summe|gesamt(?:summe|ergebnis)?|mean|average|avg|median"
NUMERIC_SHARE = 0.6
OPEN_SHARE = 0.3
"""Where this share of a column's words occur just once, a new word is nothing unusual."""
USUAL_SHARE = 0.1
"""Of a column's cells, for a first symbol such as # to be usual there."""
FAR_ABOVE = 3
PLAIN, PROSE = "plain", "prose"

_WORD = pl.col("word")
_TOTAL = rf"^(?:(?:grand |sub-? ?)?(?:{TOTAL_WORDS})\s*(?:[:(].*|for .*)?|.+ total)$"
# The outline of PEN-55 is a-a. That of a comment or a rule is its first symbol.
_OUTLINE = (
    pl.when(_WORD.str.contains(r"^[#*(\[/=_~©`+-]"))
    .then(_WORD.str.head(1))
    .when(_WORD.str.contains(r":(?: |$)|(?:[^ ]+ ){5}"))
    .then(pl.lit(PROSE))
    .when(_WORD.str.contains("[0-9]"))
    .then(_WORD.str.replace_all(r"[[:alnum:]]+", "a"))
    .otherwise(pl.lit(PLAIN))
)


class Fit(NamedTuple):
    """For each of some lines, how many of its cells are of each sort."""

    written: Positions
    values: Positions
    """The written cells that are no markers of holes."""
    numbers: Positions
    """Numbers, in columns of numbers."""
    recurring: Positions
    """Words that their column is known to hold."""
    codes: Positions
    """Words with digits, outlined like others in their column."""
    plausible: Positions
    """Other words, in a column that keeps getting new ones."""
    misfits: Positions
    """Words in columns of numbers."""
    prose: Positions
    """1 where the first cell is a sentence or starts with a symbol, unlike the others of its column."""
    comments: Positions
    """1 where that symbol is #."""
    excess: Positions
    """Numbers above all others of their column."""
    far_excess: Positions
    totals: Positions
    """Labels such as Total, where their column does not hold them."""
    dashes: Positions
    opens: Positions
    """1 where the first cell is written, as that of a note is."""
    leads: Positions
    """1 where the first value surely fits."""

    @property
    def sure(self) -> Positions:
        return self.numbers + self.recurring + self.codes


@dataclass(frozen=True)
class Template:
    is_numeric: Flags
    is_open: Flags
    highest: np.ndarray
    words: list[str]
    """Each after its column's place and a colon, as are the outlines."""
    outlines: list[str]

    @property
    def width(self) -> int:
        return len(self.is_numeric)

    def fit(self, text: bytes, records: Records) -> Fit:
        cells = _written_cells(text, records)
        line, is_value, is_number, is_label, amount = (
            cells[name].to_numpy() for name in ("line", "is_value", "is_number", "is_total", "amount")
        )
        place = np.minimum(cells["place"].to_numpy(), self.width - 1)

        def count(flags: Flags) -> Positions:
            return np.bincount(line[flags], minlength=len(records.counts))

        is_known, is_usual = (
            cells[name].is_in(known).to_numpy() for name, known in (("key", self.words), ("outline_key", self.outlines))
        )
        is_code, is_plain = cells["outline"].str.contains("^[^p]*a").to_numpy(), (cells["outline"] == PLAIN).to_numpy()
        is_numeric, is_new = self.is_numeric[place], is_value & ~is_known
        is_full = count(is_value)[line] > self.width / 2
        is_total = is_label & is_new & ~(is_full & _repeats_a_neighbour(cells, is_label))
        in_total = count(is_total)[line] > 0
        is_new_word = is_new & ~is_number & ~is_total
        number, recurring = is_number & is_numeric & ~in_total, is_value & is_known & ~is_numeric
        code = is_new & ~is_total & ~is_numeric & is_usual & is_code
        plausible = is_new_word & ~is_numeric & is_usual & ~is_code & self.is_open[place]
        prose = (place == 0) & is_new_word & ~(is_usual & ~is_numeric) & ~is_code & ~is_plain
        comment = (place == 0) & is_new & (cells["outline"] == "#").to_numpy() & ~(is_usual & ~is_numeric)
        excess = is_number & is_numeric & (amount > self.highest[place])
        far_excess = excess & (amount > FAR_ABOVE * np.abs(self.highest[place]) + 1)
        is_first = np.zeros(len(line), bool)
        is_first[is_value] = np.diff(line[is_value], prepend=-1) > 0
        misfit = is_new & ~is_number & is_numeric
        sorts = (
            number,
            recurring,
            code,
            plausible,
            misfit,
            prose,
            comment,
            excess,
            far_excess,
            is_total,
            (cells["word"] == "-").to_numpy(),
            place == 0,
        )
        return Fit(*map(count, (np.ones(len(line), bool), is_value, *sorts, is_first & (number | recurring | code))))


def learn_template(
    text: bytes, records: Records, width: int, known: Mapping[int, tuple[str, ...] | None] = {}
) -> Template:
    """Learn from lines that are mostly rows. `known` has a model's categories by place, and None for its numbers."""
    cells = _written_cells(text, records).filter(pl.col("is_value"), pl.col("place") < width)
    size, has_number = pl.len().over("line"), pl.col("is_number").any().over("line")
    # Only full lines teach, so that a note or a total cannot vouch for itself.
    cells = cells.with_columns(is_total=pl.col("is_total") & (pl.len().over("key") <= len(records.counts) / 2))
    cells = cells.filter(~pl.col("is_total").any().over("line"), 2 * size > size.max())
    if 2 * cells.filter(has_number).height > cells.height:
        cells = cells.filter(has_number)
    place, is_repeated = cells["place"].to_numpy(), cells["key"].is_duplicated().to_numpy()
    sizes = np.bincount(place, minlength=width)
    is_numeric = np.bincount(place, cells["is_number"].to_numpy(), width) > NUMERIC_SHARE * sizes
    is_open = np.bincount(place, ~is_repeated, width) >= OPEN_SHARE * sizes
    highest = np.full(width, np.nan)
    np.fmax.at(highest, place, cells["amount"].to_numpy())
    # A word that recurs among numbers is the file's own marker.
    is_comment = (cells["outline"] == "#").to_numpy()
    is_kept = (~is_numeric[place] & ~is_comment) | (is_repeated & ~cells["is_number"].to_numpy())
    words = cells["key"].filter(is_kept).unique().to_list()
    for column, categories in known.items():
        if categories is None and not sizes[column]:
            is_numeric[column] = True
        words += [f"{column}:{category.strip().lower()}" for category in categories or ()]
    is_usual = (pl.col("outline") != "#") | (pl.len().over("outline_key") > USUAL_SHARE * pl.len().over("place"))
    outlines = cells.filter(is_usual)["outline_key"].unique().to_list() + [
        f"{column}:{PLAIN}" for column in np.flatnonzero(sizes == 0)
    ]
    return Template(is_numeric, is_open, highest, words, outlines)


def _written_cells(text: bytes, records: Records) -> pl.DataFrame:
    line = np.repeat(np.arange(len(records.counts)), records.counts)
    place = np.arange(len(line)) - (np.cumsum(records.counts) - records.counts)[line]
    stops = records.firsts[line] + place
    starts, ends = records.stops[stops] + 1, records.stops[stops + 1]
    kept = starts < ends
    cells = pl.LazyFrame({"line": line[kept], "place": place[kept], "word": spans(text, starts[kept], ends[kept])})
    return (
        cells.with_columns(_WORD.str.strip_chars(" \t\x1a"))
        .filter(_WORD != "")
        .with_columns(_WORD.str.strip_chars('" ').str.to_lowercase())
        .with_columns(
            is_value=~_WORD.is_in(["", *NUMBER_MARKERS]),
            is_number=_WORD.str.contains(LOOKS_LIKE_NUMBER),
            is_total=_WORD.str.contains(_TOTAL),
            amount=_WORD.str.replace_all(r"[.,][0-9]{1,2}\b|[^0-9-]", "").cast(pl.Float64, strict=False),
            key=pl.concat_str("place", _WORD, separator=":"),
            outline=_OUTLINE,
        )
        .with_columns(outline_key=pl.concat_str("place", "outline", separator=":"))
        .collect()
    )


def _repeats_a_neighbour(cells: pl.DataFrame, is_label: Flags) -> Flags:
    """Total on one full line after another is a category, as in a table of statistics by sex."""
    keys, lines = cells["key"].filter(is_label).to_list(), cells["line"].filter(is_label).to_list()
    seen, repeats = set(zip(keys, lines, strict=True)), np.zeros(len(is_label), bool)
    repeats[is_label] = [
        (key, line - 1) in seen or (key, line + 1) in seen for key, line in zip(keys, lines, strict=True)
    ]
    return repeats

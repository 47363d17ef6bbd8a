"""Columns that one or two others determine, such as the name of a code, or the price of a size of pizza."""

from itertools import combinations
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta, Struct

from tabfill.columns.base import Values
from tabfill.columns.categories import MOST_CATEGORIES
from tabfill.columns.schema import AnyUsedColumn

SEARCH_ROWS, PAIR_ROWS = 50_000, 10_000
MOST_PAIRED = 12
SEARCH_PAIRS, SCREENED_PAIRS = 1000, 50
LEAST_EVIDENCE = 20
LEAST_PURE_SHARE = 0.97
MOST_ALIKE = 0.9
MOST_ENTRIES = 200_000


class Lookup(Struct, frozen=True, tag_field="class", tag="lookup"):
    target: int
    sources: Annotated[tuple[int, ...], Meta(min_length=1, max_length=2)]
    keys: tuple[float, ...]
    """Rising. A pair of keys is packed into one number."""
    answers: tuple[float, ...]

    verb: ClassVar[str] = "goes with"

    def __post_init__(self) -> None:
        if not 0 < len(self.keys) == len(self.answers):
            raise ValueError("a lookup needs one answer a key")

    def solve(self, values: Values) -> Values:
        keys, asked = np.array(self.keys), _keys(values, self.sources)
        places = np.searchsorted(keys, asked).clip(max=len(keys) - 1)
        return np.where(keys[places] == asked, np.array(self.answers)[places], np.nan)


def _keys(values: Values, sources: tuple[int, ...]) -> Values:
    """The second of two sources is a category, whose codes lie below MOST_CATEGORIES."""
    return (
        values[:, sources[0]] if len(sources) == 1 else values[:, sources[0]] * MOST_CATEGORIES + values[:, sources[1]]
    )


def find_lookups(columns: dict[int, AnyUsedColumn], values: Values, traits: set[str]) -> list[Lookup]:
    """From a key that is one of a person's `traits`, a lookup would give the rest of that person's row."""
    found: list[Lookup] = []
    room, indices = MOST_ENTRIES, np.array([place for place in columns if _varies(values[:PAIR_ROWS, place])], np.intp)
    singles = [
        place for place, one in columns.items() if (one.answers or one.resolution == 1) and one.name not in traits
    ]
    paired = [place for place in singles if columns[place].answers and columns[place].resolution == 1]
    paired = sorted(paired, key=lambda place: (bool(columns[place].labels), -len(columns[place].answers)))
    pairs = [pair for pair in combinations(paired[-MOST_PAIRED:], 2) if columns[pair[1]].labels]
    for sources in [*((place,) for place in singles), *pairs]:
        some = values[: SEARCH_ROWS if len(sources) == 1 else PAIR_ROWS]
        for target in indices[_suspects(_keys(some, sources), some, indices)].tolist():
            is_known = any(one.target == target and set(one.sources) < set(sources) for one in found)
            lookup = None if target in sources or is_known else _confirm(sources, target, values)
            if lookup and len(lookup.keys) <= room:
                found.append(lookup)
                room -= len(lookup.keys)
    return found


def _varies(cells: Values) -> bool:
    """A column that is nearly all one value agrees with any key."""
    cells = cells[~np.isnan(cells)]
    return len(cells) > 0 and bool((cells == np.median(cells)).mean() <= MOST_ALIKE)


def _suspects(keys: Values, values: Values, targets: np.ndarray) -> np.ndarray:
    """The targets on which rows that share a key nearly always agree."""
    order = np.argsort(keys, kind="stable")
    pairs = np.flatnonzero(np.diff(keys[order]) == 0)
    # Keys that hardly repeat would make the lookup a copy of the rows.
    if len(pairs) < 0.7 * np.count_nonzero(~np.isnan(keys)):
        return np.zeros(len(targets), bool)
    # A few pairs rule out most targets.
    few = pairs[:: 1 + len(pairs) // SCREENED_PAIRS]
    is_suspect = (np.abs(values[np.ix_(order[few], targets)] - values[np.ix_(order[few + 1], targets)]) > 0).sum(
        axis=0
    ) < 4
    pairs, targets = pairs[:: 1 + len(pairs) // SEARCH_PAIRS], targets[is_suspect]
    gaps = np.abs(values[np.ix_(order[pairs], targets)] - values[np.ix_(order[pairs + 1], targets)])
    is_suspect[is_suspect] = (gaps > 0).sum(axis=0) < 0.01 * (gaps == 0).sum(axis=0)
    return np.asarray(is_suspect)


def _confirm(sources: tuple[int, ...], target: int, values: Values) -> Lookup | None:
    pairs = np.column_stack([_keys(values, sources), values[:, target]])
    pairs = pairs[~np.isnan(pairs).any(axis=1)]
    pairs = pairs[np.argsort(pairs[:, 0])]
    commonest = np.unique(pairs[:, 1], return_counts=True)[1].max() / len(pairs)
    keys, starts, counts = np.unique(pairs[:, 0], return_index=True, return_counts=True)
    answers = np.minimum.reduceat(pairs[:, 1], starts)
    pure, repeats = answers == np.maximum.reduceat(pairs[:, 1], starts), counts - 1
    surprise = repeats[pure].sum() * (1 - commonest)
    if commonest > MOST_ALIKE or surprise < LEAST_EVIDENCE or repeats[pure].sum() < LEAST_PURE_SHARE * repeats.sum():
        return None
    return Lookup(target, sources, tuple(keys[pure].tolist()), tuple(answers[pure].tolist()))

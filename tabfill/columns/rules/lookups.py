"""Columns that another column determines, such as the name that belongs to a code."""

from typing import ClassVar

import numpy as np
from msgspec import Struct

from tabfill.columns.base import Column, Values
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.schema import AnyUsedColumn

SEARCH_ROWS = 50_000
SEARCH_PAIRS = 1000
LEAST_EVIDENCE = 20
LEAST_PURE_SHARE = 0.97
MOST_ENTRIES = 200_000


class Lookup(Struct, frozen=True, tag_field="class", tag="lookup"):
    target: int
    sources: tuple[int]
    keys: tuple[float, ...]
    answers: tuple[float, ...]

    verb: ClassVar[str] = "goes with"

    def __post_init__(self) -> None:
        if not 0 < len(self.keys) == len(self.answers):
            raise ValueError("a lookup needs one answer a key")

    def solve(self, sources: Values, column: Column) -> Values:
        keys = np.array(self.keys)
        places = np.searchsorted(keys, sources[:, 0]).clip(max=len(keys) - 1)
        return np.where(keys[places] == sources[:, 0], np.array(self.answers)[places], np.nan)


def find_lookups(columns: dict[int, AnyUsedColumn], values: Values) -> list[Lookup]:
    found: list[Lookup] = []
    room, indices = MOST_ENTRIES, np.array(list(columns), np.intp)
    for source, column in columns.items():
        if isinstance(column, NumberColumn) and column.places and not column.values:
            continue
        for target in indices[_suspects(values[:SEARCH_ROWS], source, indices)]:
            lookup = _confirm(source, int(target), values) if target != source else None
            if lookup and len(lookup.keys) <= room:
                found.append(lookup)
                room -= len(lookup.keys)
    return found


def _suspects(values: Values, source: int, targets: np.ndarray) -> np.ndarray:
    """The targets on which rows that share the source's value nearly always agree."""
    order = np.argsort(values[:, source], kind="stable")
    pairs = np.flatnonzero(np.diff(values[order, source]) == 0)
    # Keys that hardly repeat would make the lookup a copy of the rows.
    if len(pairs) < 0.7 * np.count_nonzero(~np.isnan(values[:, source])):
        return np.zeros(len(targets), bool)
    pairs = pairs[:: 1 + len(pairs) // SEARCH_PAIRS]
    gaps = np.abs(values[np.ix_(order[pairs], targets)] - values[np.ix_(order[pairs + 1], targets)])
    return np.asarray((gaps > 0).sum(axis=0) < 0.01 * (gaps == 0).sum(axis=0))


def _confirm(source: int, target: int, values: Values) -> Lookup | None:
    pairs = values[:, [source, target]]
    pairs = pairs[~np.isnan(pairs).any(axis=1)]
    pairs = pairs[np.argsort(pairs[:, 0])]
    commonest = np.unique(pairs[:, 1], return_counts=True)[1].max() / len(pairs)
    keys, starts, counts = np.unique(pairs[:, 0], return_index=True, return_counts=True)
    answers = np.minimum.reduceat(pairs[:, 1], starts)
    pure, repeats = answers == np.maximum.reduceat(pairs[:, 1], starts), counts - 1
    surprise = repeats[pure].sum() * (1 - commonest)
    if commonest > 0.9 or surprise < LEAST_EVIDENCE or repeats[pure].sum() < LEAST_PURE_SHARE * repeats.sum():
        return None
    return Lookup(target, (source,), tuple(keys[pure].tolist()), tuple(answers[pure].tolist()))

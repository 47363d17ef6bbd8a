"""Evaluate a series as a series: hide runs, fold by time or by group, and compare with one line of pandas."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from tabfill.checkpoint.manifest import Profile
from tabfill.columns.base import Values
from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import Grid, inliers
from tabfill.context.description import Context
from tabfill.context.finding import CLEAR_GAIN
from tabfill.context.grid import find_grid
from tabfill.context.habits import Habits
from tabfill.context.keys import Keys, Places
from tabfill.context.windows import Records, Window
from tabfill.evaluation import RUN_MECHANISMS, masks
from tabfill.model.series import hiding
from tabfill.model.series.stretch import REACH, Design
from tabfill.model.series.timeline import Timeline
from tabfill.options import Modelling, Reading
from tabfill.pipeline.encoding import Encoding
from tabfill.pipeline.series.answers import ANSWER, Question, Series
from tabfill.pipeline.series.choosing import search
from tabfill.pipeline.series.reading import read_places
from tabfill.pipeline.series.survey import Linked
from tabfill.tables.batches import Flags, Positions, Rows

COVERINGS = 3  # Runs are laid over each cell about so many times, and the first of them are hidden.


class Ordering(NamedTuple):
    keys: Keys
    places: Places

    @property
    def rows(self) -> Positions:
        """By group and time, and then those without a place."""
        return np.lexsort((self.places.times, self.places.groups, np.isnan(self.places.times)))

    @property
    def group_count(self) -> int:
        return len(np.unique(self.places.groups))

    def is_key(self, reader: SchemaReader) -> Flags:
        return np.array([column.name in self.keys.names for column in reader.columns])


def keys_of(reader: SchemaReader, rows: Rows, grid: Grid, reading: Reading, modelling: Modelling) -> Keys | None:
    """Those that are given, or under which neighbours tell much, whatever the context."""
    schema = reader.schema
    profile = Profile(rows.frame.height, reading, modelling, schema, dict.fromkeys(schema.names, 0.0), [], None, ())
    found = search(profile, rows, grid, inliers(reader.columns, grid.values))[0]
    return found.keys if found.gain >= CLEAR_GAIN or modelling.time or modelling.by else None


def read_ordering(reader: SchemaReader, keys: Keys, batches: Iterable[Rows]) -> Ordering:
    parts = [read_places(reader, keys, rows, reader.read(rows), rows.start) for rows in batches]
    return Ordering(keys, Places(*map(np.concatenate, zip(*parts, strict=True))))


def choose_cells(
    field: masks.Field, mechanism: str, ordering: Ordering | None, rate: float, rng: np.random.Generator
) -> Flags:
    if mechanism in RUN_MECHANISMS:
        return _choose_runs(field.hideable, ordering, mechanism == "outages", rate, rng)
    return masks.choose_cells(field, mechanism, rate, rng)


def _choose_runs(
    hideable: Flags, ordering: Ordering | None, is_outage: bool, rate: float, rng: np.random.Generator
) -> Flags:
    """Without keys, the runs follow the file's order."""
    count, width = hideable.shape
    order = ordering.rows if ordering else np.arange(count)
    longest = hiding.longest_run(count // (ordering.group_count if ordering else 1))
    turns = np.column_stack([_turns(count, longest, rng) for _ in range(1 if is_outage else width)])
    turns = np.where(hideable[order], turns, np.inf)
    hidden = np.zeros(turns.size, bool)
    hidden[np.argsort(turns, axis=None, kind="stable")[: round(rate * np.count_nonzero(hideable))]] = True
    return hidden.reshape(turns.shape)[np.argsort(order)]


def _turns(count: int, longest: int, rng: np.random.Generator) -> Values:
    """For each row, how early the first run over it comes. Runs may start before the first row."""
    lengths = np.exp(rng.uniform(np.log(2), np.log(longest + 1), COVERINGS * count + longest)).astype(int)
    lengths = lengths[: 1 + np.searchsorted(np.cumsum(lengths), COVERINGS * (count + longest))]
    starts = rng.integers(count + longest, size=len(lengths)) - (np.cumsum(lengths) - lengths)
    turns = 1 + rng.random(count + 2 * longest)
    np.minimum.at(
        turns, np.repeat(starts, lengths) + np.arange(lengths.sum()), np.repeat(rng.random(len(lengths)), lengths)
    )
    return turns[longest:-longest]


def own_patterns(hideable: Flags, holes: Flags, ordering: Ordering | None, rng: np.random.Generator) -> Flags:
    """The table's own gaps, whole, at other times; or without a time, its rows' holes in other rows."""
    if ordering is None or not ordering.keys.time:
        return masks.own_patterns(hideable, holes, rng)
    order, holed, hidden = ordering.rows, holes.any(axis=0), np.zeros_like(holes)
    hidden[:, holed] = hiding.like_the_table(holes[order][:, holed], rng)[np.argsort(order)]
    return masks.top_up(hidden & hideable, hideable, holes, rng)


def folds_of(ordering: Ordering, folds: int, rng: np.random.Generator) -> Positions:
    """Each row's fold: whole groups if they outnumber a group's rows or have no time, and else spans of time."""
    groups, times = ordering.places
    if ordering.group_count >= folds and (not ordering.keys.time or ordering.group_count**2 > len(times)):
        return rng.permutation(ordering.group_count)[np.unique(groups, return_inverse=True)[1]] % folds
    return np.argsort(np.argsort(times, kind="stable")) * folds // len(times)


def baseline(name: str, profile: Profile, ordering: Ordering) -> Linked:
    rows = ordering.rows[: np.count_nonzero(~np.isnan(ordering.places.times))]
    grid = find_grid(Places(ordering.places.groups[rows], ordering.places.times[rows]), ordering.keys.in_seconds)
    context = Context(ordering.keys, grid, Habits(), Design((), (), (), True, False, REACH[1], 0))
    series = Series(context, partial(_answer, name, Encoding(profile.schema)))
    return Linked(ordering.keys, True, (), lambda: series)


def _answer(name: str, encoding: Encoding, window: Window, _: Question) -> Records:
    groups, values = np.unique(window.places.groups, return_inverse=True)[1], window.values.copy(order="F")
    timeline = Timeline(groups, window.places.times, REACH[1])
    before, after = timeline.sides(~np.isnan(values))
    for index, column in enumerate(encoding.columns):
        cells, rows = window.values[:, index], np.flatnonzero(window.wanted[:, index])
        gaps = timeline.gaps(rows, before[rows, index], after[rows, index])
        if name == "group-mean":
            values[rows, index] = _group_centres(groups, cells, column.is_ordered)[groups[rows]]
        elif name == "previous":
            values[rows, index] = cells[gaps.first]
        elif column.is_ordered:
            values[rows, index] = cells[gaps.first] + gaps.shares * (cells[gaps.last] - cells[gaps.first])
        else:
            values[rows, index] = cells[np.where(gaps.shares <= 0.5, gaps.first, gaps.last)]
    filled = window.wanted & ~np.isnan(values)
    values, (rows, columns) = encoding.decode(encoding.matrix(values), filled, window.values), np.nonzero(filled)
    answers = np.zeros(len(rows), ANSWER)
    answers["row"], answers["column"], answers["value"] = window.rows[rows], columns, values[rows, columns]
    return answers


def _group_centres(groups: Positions, cells: Values, is_ordered: bool) -> Values:
    """Each group's mean or mode, or NaN."""
    known, centres = ~np.isnan(cells), np.full(groups[-1] + 1, np.nan)
    if is_ordered:
        counts = np.bincount(groups[known], minlength=len(centres))
        return np.divide(np.bincount(groups[known], cells[known], len(centres)), counts, centres, where=counts > 0)
    pairs, counts = np.unique(np.column_stack([groups, cells])[known], axis=0, return_counts=True)
    commonest_first = pairs[np.argsort(-counts, kind="stable")]
    owners, places = np.unique(commonest_first[:, 0].astype(np.intp), return_index=True)
    centres[owners] = commonest_first[places, 1]
    return centres

"""Decide, before any training, whether a table's rows may inform each other, and gather the rows to learn that from."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from tabfill.checkpoint.manifest import Profile
from tabfill.columns.base import Values
from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import Grid, inliers
from tabfill.context import naming
from tabfill.context.finding import CLEAR_GAIN, Found, find_keys
from tabfill.context.keys import ROW_ORDER, Keys, Places, locate
from tabfill.context.sampling import Selection, select
from tabfill.errors import TabfillError, UsageError, quoted
from tabfill.options import Modelling, Reading, find_columns
from tabfill.pipeline.series.reading import candidates, read_places
from tabfill.pipeline.series.traits import PERSONAL, stays_with_its_group
from tabfill.tables.batches import Batch, Rows

FEWEST_ROWS = 20
MOST_COLUMNS = 300  # The Gaussian's work grows with their square.

Reread = Callable[[], Iterable[Batch]]


class Keyed(NamedTuple):
    """A table on which a series model is worth trying."""

    keys: Keys
    looks_ahead: bool
    gain: float
    """By the quick test."""
    places: Places
    """Of the profile's sample."""
    gather: Callable[[], tuple[Places, Values, Values]] | None
    """Reads the values and words of stretches of a table that is larger than its sample."""
    traits: tuple[str, ...]


def search(profile: Profile, sample: Rows, grid: Grid, values: Values) -> tuple[Found, Places, tuple[str, ...]]:
    """The best keys, whatever the context, the sample's places by them, and the personal columns that go with them."""
    modelling, schema, names = profile.modelling, profile.schema, sample.frame.columns
    time = [ROW_ORDER] if modelling.time == (ROW_ORDER,) else find_columns(modelling.time, names)
    by = find_columns(modelling.by, names)
    if set(time) & set(by) or schema.label in (*time, *by):
        raise UsageError("a column can be only one of --time, --by and --label")
    reader = SchemaReader(schema, names, Reading(), profile.reading, {})
    columns = {name: one for name, one in candidates(reader, sample, grid, time + by).items() if name != schema.label}
    if unusable := [name for name in by if name not in columns]:
        raise UsageError(f"--by needs numbers or words, and {quoted(unusable[0])} has a type that only passes through")
    fillable = {
        column.name: values[:, index]
        for index, column in enumerate(schema.used)
        if column.kind != "date" and column.name != schema.label
    }
    personal = [
        name for name, column in reader.others.items() if column and column.reason in PERSONAL and name in columns
    ]
    for name in personal:
        if (cells := columns[name].cells).holes.any():
            fillable[name] = np.where(cells.holes, np.nan, cells.hashes())
    found, count = Found(Keys(naming.given_time(time, columns), tuple(by)), 0.0), sample.frame.height
    if count >= FEWEST_ROWS:
        found = find_keys(columns, fillable, count, found.keys)
    places = locate(found.keys, {name: column.cells for name, column in columns.items()}, 0, count)
    if time == [ROW_ORDER]:
        places = places._replace(times=places.times * profile.rows / max(1, count))
    others = (name for name in personal if name not in found.keys.names and found.keys.by)
    return found, places, tuple(name for name in others if stays_with_its_group(places, columns[name].cells))


def choose(
    profile: Profile, found: Found, places: Places, traits: tuple[str, ...], reread: Reread | None
) -> Keyed | None:
    modelling, keys = profile.modelling, found.keys
    looks_ahead = modelling.context == "both" or (modelling.context == "auto" and modelling.label is None)
    obstacle = _obstacle(profile, keys, places, looks_ahead)
    if modelling.context == "none" or (
        modelling.context == "auto" and (obstacle or not _is_promising(modelling, found))
    ):
        return None
    if obstacle:
        raise TabfillError(f"--context {modelling.context} {obstacle}")
    gather = None
    if profile.rows > len(places.times) and reread is not None:
        gather = partial(_gather, profile, keys, select(places, profile.rows, len(profile.schema.used)), reread)
    return Keyed(keys, looks_ahead, found.gain, places, gather, traits)


def _is_promising(modelling: Modelling, found: Found) -> bool:
    """The papers' methods stay as the papers have them, unless keys are given."""
    return bool(modelling.time or modelling.by) or (modelling.method == "blend" and found.gain >= CLEAR_GAIN)


def _obstacle(profile: Profile, keys: Keys, places: Places, looks_ahead: bool) -> str | None:
    others = [column for column in profile.schema.used if column.name not in (*keys.names, profile.schema.label)]
    if np.count_nonzero(~np.isnan(places.times)) < FEWEST_ROWS:
        return f"needs at least {FEWEST_ROWS} rows whose keys are known"
    if not keys.time and not (keys.by and looks_ahead):
        return "finds no time; name it with --time COL, or give --time .row if the rows are in order"
    if not 0 < sum(column.kind != "date" for column in others) <= MOST_COLUMNS:
        return f"needs from 1 to {MOST_COLUMNS} columns of numbers or categories besides the keys"
    return None


def _gather(profile: Profile, keys: Keys, selection: Selection, reread: Reread) -> tuple[Places, Values, Values]:
    reader, parts = SchemaReader(profile.schema, profile.schema.names, Reading(), profile.reading, {}), []
    for batch in reread():
        rows = batch.rows()
        grid = reader.read(rows)
        places = read_places(reader, keys, rows, grid, rows.start)
        chosen = selection.holds(places)
        values, words = inliers(reader.columns, grid.values[chosen]), reader.words(rows.take(chosen))
        parts.append((places.groups[chosen], places.times[chosen], values, words))
    groups, times, values, words = map(np.concatenate, zip(*parts, strict=True))
    return Places(groups, times), values, words

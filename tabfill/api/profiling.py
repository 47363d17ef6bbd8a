"""Read a user's frame as rows. A pandas index joins them only as far as it serves as keys."""

from collections.abc import Container
from functools import partial

import polars as pl

from tabfill.api.arguments import DataFrame
from tabfill.context.keys import ROW_ORDER
from tabfill.options import Modelling, Reading, find_columns
from tabfill.pipeline.profile import Profiled, profile_table
from tabfill.tables.batches import Rows, split_rows, whole_table
from tabfill.tables.frames import index_levels, to_polars
from tabfill.tables.sampling import sample_rows


def with_index(frame: DataFrame, names: Container[str], own: pl.DataFrame | None = None) -> Rows:
    """`own` has the frame's columns, if they have been read already."""
    own = to_polars(frame) if own is None else own
    return whole_table(own.hstack([level for level in index_levels(frame) if level.name in names]))


def profile_frame(frame: DataFrame, reading: Reading, modelling: Modelling, seed: int) -> Profiled:
    own = to_polars(frame)

    def profile(levels: list[str]) -> Profiled:
        table = with_index(frame, levels, own)
        return profile_table(*sample_rows(split_rows(table), seed), reading, modelling, partial(split_rows, table))

    levels = [level.name for level in index_levels(frame)]
    profiled = profile(levels)
    named = find_columns(
        (name for name in (*modelling.time, *modelling.by) if name != ROW_ORDER), [*own.columns, *levels]
    )
    keys = [name for name in levels if name in named or (profiled.keyed and name in profiled.keyed.keys.names)]
    return profiled if keys == levels else profile(keys)


def index_keys(frame: DataFrame, reading: Reading, modelling: Modelling, seed: int) -> tuple[str, ...]:
    """The levels of the index that a model of the frame would use."""
    levels = [level.name for level in index_levels(frame)]
    known = profile_frame(frame, reading, modelling, seed).profile.schema.names if levels else []
    return tuple(name for name in levels if name in known)

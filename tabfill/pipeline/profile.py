"""The first stage: what a table's columns are, and which rules its rows keep."""

from typing import NamedTuple

from msgspec import structs

from tabfill.checkpoint.manifest import Profile
from tabfill.columns.base import Values
from tabfill.columns.rules.relations import find_relations
from tabfill.columns.schema import inliers, learn_schema
from tabfill.model.methods.registry import METHODS
from tabfill.options import Modelling, Reading
from tabfill.pipeline.series.choosing import Keyed, Reread, choose, search
from tabfill.pipeline.series.seasons import seasonal_columns
from tabfill.tables.batches import Rows


class Profiled(NamedTuple):
    profile: Profile
    values: Values
    """The sample's inliers, to train on."""
    notes: list[str]
    """Decisions that the user should hear of."""
    keyed: Keyed | None
    """None if each row is to be filled alone."""


def profile_table(
    sample: Rows, rows: int, reading: Reading, modelling: Modelling, reread: Reread | None = None
) -> Profiled:
    """`reread` gives the whole table again, if the sample is only a part of it."""
    learned = learn_schema(sample, reading, modelling, METHODS[modelling.method].takes_label)
    schema = learned.schema
    values = inliers(schema.used, learned.grid.values)
    relations = find_relations(schema.used, values, schema.label, learned.traits)
    profile = Profile(rows, reading, modelling, schema, learned.hole_shares, relations)
    found, places, traits = search(profile, sample, learned.grid, values)
    profile = structs.replace(profile, seasonal=seasonal_columns(schema.used, found))
    return Profiled(profile, values, learned.notes, choose(profile, found, places, traits, reread))

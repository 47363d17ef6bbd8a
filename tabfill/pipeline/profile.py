"""The first stage: what a table's columns are, and which rules its rows keep."""

from typing import NamedTuple

from msgspec import structs

from tabfill.checkpoint.manifest import Profile
from tabfill.columns.base import Values
from tabfill.columns.learning import learn_schema
from tabfill.columns.reader import SchemaReader
from tabfill.columns.rules.evidence import find_structural_holes
from tabfill.columns.rules.relations import find_rules
from tabfill.columns.rules.stated import parse_stated
from tabfill.columns.schema import inliers
from tabfill.columns.words.choosing import learn_vocabularies
from tabfill.model.methods.registry import METHODS
from tabfill.options import Modelling, Reading, find_column, find_columns
from tabfill.pipeline.given import GivenFills, find_block_labels
from tabfill.pipeline.series.choosing import Keyed, Reread, choose, search
from tabfill.pipeline.series.seasons import seasonal_columns
from tabfill.pipeline.weights import row_weights
from tabfill.tables.batches import Rows


class Profiled(NamedTuple):
    profile: Profile
    values: Values
    """The sample's inliers, to train on."""
    words: Values
    """The codes of the words in its text."""
    notes: list[str]
    """Decisions that the user should hear of."""
    keyed: Keyed | None
    """None if each row is to be filled alone."""
    weights: Values | None = None
    """Of the sample's rows."""


def profile_table(
    sample: Rows, rows: int, reading: Reading, modelling: Modelling, reread: Reread | None = None
) -> Profiled:
    """`reread` gives the whole table again, if the sample is only a part of it."""
    names, is_whole = sample.frame.columns, sample.frame.height == rows
    constants = {find_column(name, names): value for name, value in modelling.constants.items()}
    settled = {*constants, *find_columns([*modelling.ignore, *modelling.types], names), modelling.label}
    may_look_up = is_whole and modelling.context != "none"
    labels = [name for name in find_block_labels(sample) if name not in settled] if may_look_up else []
    filled_down = list(dict.fromkeys([*find_columns(modelling.fill_down, names), *labels]))
    # In a sample, the row above is not the file's.
    sample, _ = GivenFills(filled_down if is_whole else []).apply(sample)
    if constants:
        reader = SchemaReader(learn_schema(sample, reading, modelling).schema, names, reading, Reading(), {})
        sample, _ = GivenFills([], constants, reader).apply(sample)
    learned = learn_schema(sample, reading, modelling, METHODS[modelling.method].takes_label)
    used, label = learned.schema.used, learned.schema.label
    values = inliers(used, learned.grid.values)
    parse_stated(modelling, used)
    schema = structs.replace(learned.schema, structural=find_structural_holes(used, values, learned.grid.holes, label))
    reader = SchemaReader(schema, names, Reading(), reading, {})
    weights = None if modelling.weights is None else row_weights(reader, sample, modelling.weights)
    vocabularies = learn_vocabularies(reader, sample, values)
    schema = structs.replace(schema, vocabularies=vocabularies)
    words = SchemaReader(schema, names, Reading(), reading, {}).words(sample)
    relations, constraints = find_rules(used, values, label, learned.traits)
    profile = Profile(rows, reading, modelling, schema, learned.hole_shares, relations, constraints, tuple(filled_down))
    found, places, traits = search(profile, sample, learned.grid, values)
    profile = structs.replace(profile, seasonal=seasonal_columns(schema.used, found))
    keyed = choose(profile, found, places, traits, reread)
    keys = [column.name for column in used if keyed and column.name in keyed.keys.names and column.scale_name]
    keys += [] if modelling.weights is None else [find_column(modelling.weights, names)]
    return Profiled(structs.replace(profile, numbered_keys=tuple(keys)), values, words, learned.notes, keyed, weights)

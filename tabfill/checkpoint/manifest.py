"""What a fitted model consists of. These fields, and those of the columns and rules, are the checkpoint's format."""

from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

from tabfill.columns.base import Values
from tabfill.columns.long import LongColumn
from tabfill.columns.rules.lookups import Lookup
from tabfill.columns.rules.relations import Constraints, Relation
from tabfill.columns.scales import Logarithmic
from tabfill.columns.schema import Schema
from tabfill.context.description import Context
from tabfill.context.keys import Keys
from tabfill.limits import MOST_CLASSES, MOST_COLUMNS
from tabfill.options import Modelling, Reading

FORMAT_VERSION = 3


Size = Annotated[float, Meta(ge=0, le=1e300)]
Count = Annotated[int, Meta(ge=0, le=2**62)]


class UsualColumn(Struct, frozen=True, omit_defaults=True):
    run: Count | None = None
    """A long run of equal values within a group, in rows. None if it hardly varies there."""
    flat: Count | None = None
    """The same across groups."""
    gap: Count = 0
    """A run of holes that is not rare."""
    smallest: Size = 0.0
    """The size of its smallest value other than zero."""
    rises: bool = False
    """It never falls, as a meter does."""
    softness: Size = 0.0
    """Of the logarithm on which it is compared, if it is skewed."""
    centre: float = 0.0
    scale: Annotated[float, Meta(gt=0)] = 1.0

    def to_scale(self, values: Values) -> Values:
        return Logarithmic(self.softness).forward(values) if self.softness else values


class Usual(Struct, frozen=True):
    """What an ordinary file looks like."""

    columns: list[UsualColumn]
    keys: Keys | None = None
    """They put the rows in the order of time."""
    related: list[int] = []
    """Some of the used columns of numbers."""
    covariance: list[list[float]] = []
    """Of their z-scores."""

    def __post_init__(self) -> None:
        if [len(row) for row in self.covariance] != [len(self.related)] * len(self.related):
            raise ValueError("its parts disagree about the columns")


class Profile(Struct, frozen=True):
    """What is learned from a table before any training."""

    rows: int
    reading: Reading
    modelling: Modelling
    schema: Schema
    hole_shares: dict[str, Annotated[float, Meta(ge=0, le=1)]]
    relations: list[Relation]
    constraints: Constraints | None
    """None if the model's fills are written as it gives them."""
    filled_down: tuple[str, ...]
    numbered_keys: tuple[str, ...] = ()
    """The numbers that say when a row was, whose it is or what it weighs. A guess would make it another row."""
    seasonal: tuple[int, ...] = ()
    """The used columns that tell the time of a year of which the table has only a part."""
    usual: Usual | None = None

    def __post_init__(self) -> None:
        schema, used = self.schema, self.schema.used
        indices = [
            index for holes in schema.structural for index in (holes.column, *(one.cause for one in holes.clauses))
        ]
        indices += [column.by for column in used if isinstance(column, LongColumn)]
        indices += self.constraints.places if self.constraints else []
        indices += [index for relation in self.relations for index in (relation.target, *relation.sources)]
        indices += self.seasonal
        if self.hole_shares.keys() != set(schema.names) or not all(0 <= index < len(used) for index in indices):
            raise ValueError("its parts disagree about the columns")
        if self.usual and (
            len(self.usual.columns) != len(used)
            or not all(0 <= index < len(used) and used[index].scale_name for index in self.usual.related)
        ):
            raise ValueError("its parts disagree about the columns")
        if not len(set(schema.names)) == len(schema.columns) <= MOST_COLUMNS:
            raise ValueError("it has repeated or too many columns")
        sizes = {index: len(column.labels) for index, column in enumerate(used) if not column.is_ordered}
        if 0 in sizes.values() or sum(sizes.values()) > MOST_CLASSES + 2 * MOST_COLUMNS:
            raise ValueError("it has too few or too many categories")
        codes = [(one.cause, one.value) for holes in schema.structural for one in holes.clauses]
        codes += [(one.target, code) for one in self.relations if isinstance(one, Lookup) for code in one.answers]
        if not all(0 <= code < sizes[column] for column, code in codes if column in sizes):
            raise ValueError("a rule names an unknown category")


class Accuracy(Struct, frozen=True):
    """Of one column's fills of held-out cells. Errors are mean absolute ones on its scale, or the share wrong."""

    error: Size
    relative: Size | None
    """The error as a share of the true amount, or the share wrong. None if the column has no natural zero."""
    simple_fill: Literal["mean", "median", "mode", "line", "previous", "group"]
    """The best of the simple fills."""
    simple_error: Size
    spread: Size
    """The error of the column's, or the group's, typical value."""


class Training(Struct, frozen=True):
    seed: int
    settings: dict[str, bool | int | float | str]
    knots: Annotated[int, Meta(ge=2, le=256)]
    errors: list[tuple[float, float] | None]
    """For each used column, the held-out error and that of the mean or mode: RMSE, or the share wrong."""
    accuracy: dict[str, Accuracy] = {}
    """Of the columns that had enough held-out cells."""


class Manifest(Struct, frozen=True):
    format: Literal["tabfill"]
    format_version: int
    """The format that it was read from."""
    profile: Profile
    training: Training
    context: Context | None = None
    """None unless it is a series model."""
    similar_rows: bool = False

    def __post_init__(self) -> None:
        if not 0 < len(self.profile.schema.used) == len(self.training.errors):
            raise ValueError("its parts disagree about the columns")


class FittedModel(NamedTuple):
    manifest: Manifest
    arrays: dict[str, Any]
    curves: tuple[list[tuple[int, float, float]], ...] = ()
    """Each member's step, loss and validation error during training. They are not saved."""

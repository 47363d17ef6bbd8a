"""All that a model remembers of how its table's rows hang together. These fields are the checkpoint's format."""

from typing import Any

from msgspec import Struct

from tabfill.context.grid import TimeGrid
from tabfill.context.habits import Habits
from tabfill.context.keys import Keys
from tabfill.model.series.stretch import Design


class Context(Struct, frozen=True):
    keys: Keys
    grid: TimeGrid
    habits: Habits
    design: Design
    traits: tuple[str, ...] = ()
    """The unused columns whose holes are copied from the same person's other rows."""


def describe_context(keys: Keys | None, looks_ahead: bool) -> dict[str, Any]:
    if keys is None:
        return {"mode": "none", "time": [], "by": []}
    return {"mode": "both" if looks_ahead else "past", "time": keys.time_names, "by": list(keys.by)}


def describe_model_context(context: Context | None, similar_rows: bool = False) -> dict[str, Any]:
    if similar_rows:
        return describe_context(None, False) | {"mode": "similar"}
    return describe_context(context.keys, context.design.looks_ahead) if context else describe_context(None, False)

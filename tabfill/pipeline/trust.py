"""How far each column's fills can be trusted, and their typical error in the words that people use."""

import math
from typing import Any, NamedTuple

from tabfill.checkpoint.manifest import Accuracy, Manifest
from tabfill.columns.base import UsedColumn
from tabfill.options import TRUST_LEVELS
from tabfill.wording import UNPREDICTABLE, duration, percent, rough

SIMPLE_FILLS = {
    "mean": "mean",
    "median": "median",
    "mode": "mode",
    "line": "straight line",
    "previous": "last value",
    "group": "group's mean",
}
# Each has the most that is still high, fair and low.
OF_SIMPLE = (0.4, 0.75, UNPREDICTABLE)
"""The error as a share of the best simple fill's."""
OF_SPREAD = (0.2, 0.5, UNPREDICTABLE)
"""As a share of the column's spread. A series can be filled closely, though a straight line does as well."""
OF_AMOUNT, WRONG = (0.15, 0.35, 1.0), (0.1, 0.3, 0.6)
"""As a share of the true amount, or the share of categories that are wrong. No comparison makes up for these."""
NEAR_AMOUNT, NEAR_WRONG = 0.02, 0.05
"""Fills so near the truth are fair at least, and high if they are clearly nearer than the column's spread."""


class Trust(NamedTuple):
    level: str = "not measured"
    typical_error: str = "–"
    """Such as ±12%, ±40 minutes or 8% wrong."""
    simple_error: str = "–"
    """That of the best simple fill, with its name."""
    error: float | None = None
    """The typical error as a number, on the column's scale."""

    def reaches(self, level: str) -> bool:
        return self.level in TRUST_LEVELS[: TRUST_LEVELS.index(level) + 1]

    def as_json(self) -> dict[str, Any]:
        return {"trust": self.level, "typical_error": None if self.error is None else self.typical_error}


EXACT = Trust("exact", "0", error=0.0)


def trust_level(accuracy: Accuracy, is_category: bool) -> str:
    """High, fair, low or none."""

    def rank(error: float, whole: float, limits: tuple[float, ...]) -> int:
        return sum(error > limit * whole for limit in limits)

    error, relative = accuracy.error, accuracy.relative
    found = min(rank(error, accuracy.simple_error, OF_SIMPLE), rank(error, accuracy.spread, OF_SPREAD))
    if relative is not None and relative <= (NEAR_WRONG if is_category else NEAR_AMOUNT):
        found = 0 if error <= OF_SIMPLE[1] * accuracy.spread else 1
    elif relative is not None:
        found = max(found, rank(relative, 1, WRONG if is_category else OF_AMOUNT))
    return (*TRUST_LEVELS, "none")[found]


def describe_error(column: UsedColumn, error: float) -> str:
    if not column.is_ordered:
        return f"{percent(error)} wrong"
    if column.kind == "date":
        return f"±{duration(error)}"
    if is_relative(column):
        return f"±{percent(math.expm1(error))}" if error < math.log(2) else f"×{rough(math.exp(min(error, 700)))}"
    return f"±{rough(error)}"


def is_relative(column: UsedColumn) -> bool:
    """Whether its errors are logarithms of ratios."""
    return column.scale_name in ("logarithmic", "by variable")


def judge(column: UsedColumn, accuracy: Accuracy | None) -> Trust:
    if accuracy is None:
        return Trust()
    simple = f"{describe_error(column, accuracy.simple_error)} ({SIMPLE_FILLS[accuracy.simple_fill]})"
    level = trust_level(accuracy, not column.is_ordered)
    return Trust(level, describe_error(column, accuracy.error), simple, accuracy.error)


def model_trust(manifest: Manifest) -> list[Trust]:
    """For each used column."""
    return [judge(column, manifest.training.accuracy.get(column.name)) for column in manifest.profile.schema.used]

"""The scales on which a column's errors are even. All work in float64, before standardising."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta, Struct

from tabfill.columns.base import Values

WIDE_RATIO = 30
"""Amounts whose 95th percentile is so many times their 5th span orders of magnitude."""
SKEWED_RATIO = 8
"""That of the 99th percentile to the median. Noise about zero has small values too, but stays below 4."""
TAIL_RATIO = 1.25
"""That of the 99th percentile to the 95th. Shares and angles, which crowd against a bound, stay below it."""
MOST_ALIKE = 0.3
"""With more cells of one value, the question is whether there is any amount at all, and a logarithm is no help."""
VAST_RATIO = 60
"""That of the 95th percentile to the 25th, which amounts with zeros or signs need."""
STRAY_SHARE = 0.02
LEAST_VALUES = 20
ARCS = 36


class Linear(Struct, frozen=True, tag_field="class", tag="linear"):
    name: ClassVar[str] = "linear"

    def forward(self, values: Values) -> Values:
        return values

    def inverse(self, scaled: Values) -> Values:
        return scaled


class Logarithmic(Struct, frozen=True, tag_field="class", tag="logarithmic"):
    """The inverse hyperbolic sine: a logarithm on both sides of zero, and a line within `softness` of it."""

    softness: Annotated[float, Meta(gt=0)]

    name: ClassVar[str] = "logarithmic"

    def forward(self, values: Values) -> Values:
        return np.arcsinh(values / self.softness)

    def inverse(self, scaled: Values) -> Values:
        return np.sinh(np.clip(scaled, -700, 700)) * self.softness


class Circular(Struct, frozen=True, tag_field="class", tag="circular"):
    """A circle, cut open where it has the fewest values."""

    start: float
    period: Annotated[float, Meta(gt=0)]
    cut: float

    name: ClassVar[str] = "circular"

    def forward(self, values: Values) -> Values:
        return (values - self.cut) % self.period

    def inverse(self, scaled: Values) -> Values:
        return (scaled + self.cut - self.start) % self.period + self.start


Scale = Linear | Logarithmic | Circular


def choose_scale(values: Values) -> Linear | Logarithmic:
    sizes = np.sort(np.abs(values[values != 0]))
    if len(sizes) < LEAST_VALUES or sizes[-1] < SKEWED_RATIO * sizes[(len(sizes) - 1) // 2]:
        return Linear()
    if np.unique(values, return_counts=True)[1].max() > MOST_ALIKE * len(values):
        return Linear()
    small, middle, large, largest = np.quantile(sizes, [0.05, 0.5, 0.95, 0.99])
    if large < WIDE_RATIO * small or largest < max(SKEWED_RATIO * middle, TAIL_RATIO * large):
        return Linear()
    if min((values <= 0).mean(), (values >= 0).mean()) <= STRAY_SHARE:
        return Logarithmic(float(small / 4))
    # Whether a value is zero or negative would take up most of the error, which only a vast span repays.
    softness = float(np.quantile(sizes, 0.25))
    return Logarithmic(softness) if large >= VAST_RATIO * softness else Linear()


def cut_circle(values: Values, period: float) -> Circular:
    start = -period / 2 if values.min() < 0 else 1.0 if values.min() >= 1 and values.max() == period else 0.0
    arcs = np.bincount(((values - start) % period * ARCS / period).astype(np.intp), minlength=ARCS)
    # A wide kernel finds the middle of an empty stretch, and not just its edge.
    nearness = np.exp(4 * np.cos(2 * np.pi * (np.arange(ARCS)[:, None] - np.arange(ARCS)) / ARCS))
    return Circular(start, period, start + (float((nearness @ arcs).argmin()) + 0.5) * period / ARCS)

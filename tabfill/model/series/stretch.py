"""The shape of a series model, and the stretch of rows that it reads."""

from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from tabfill.model.layout import Indices, Mask, Matrix
from tabfill.model.series.timeline import Timeline, Times

REACH = (256, 6000)  # The least and the most steps over which a row informs another.
LONGEST_BRIDGE = 8
"""Up to so many absent steps get empty rows. A longer absence breaks the chain of lags."""

Count = Annotated[int, Meta(ge=0, le=1_000_000)]


class Design(Struct, frozen=True):
    """All that a series model holds besides its arrays."""

    numbers: tuple[Count, ...]
    """The columns of the matrix that it fills with numbers."""
    categories: tuple[Count, ...]
    sizes: tuple[Count, ...]
    """How many classes each of the categories has."""
    looks_ahead: bool
    regular: bool
    """Whether times are whole steps, most of which have a row."""
    reach: Count
    order: Annotated[int, Meta(ge=0, le=8)]
    """How many lags the Gaussian has."""
    periods: tuple[Annotated[int, Meta(ge=2)], ...] = ()
    dated: bool = False
    """Whether the periods are the calendar's, so that a phase means the same in every file."""
    peers: bool = False
    drifting: tuple[Count, ...] = ()
    """The numbers that rise or fall with time, and so will leave the range that they were fitted on."""
    is_sparse: bool = False
    """Whether so much is missing that the cycles are better read from a first guess than from the known cells."""


class Stretch(NamedTuple):
    """Consecutive rows of some groups, with an empty row for each absent step."""

    timeline: Timeline
    matrix: Matrix
    present: Indices
    """Where the table's own rows lie."""
    starts: Mask
    """The rows that follow no other closely."""


def lay_out(design: Design, groups: Indices, times: Times, matrix: Matrix) -> Stretch:
    """The rows must be in order of group and time."""
    steps, is_new = np.diff(times, prepend=times[0]), np.diff(groups, prepend=groups[0] - 1) != 0
    starts = is_new | (steps > (LONGEST_BRIDGE + 1 if design.regular else design.reach))
    absent = np.where(starts | (not design.regular), 0, np.maximum(steps - 1, 0)).astype(np.intp)
    present = np.cumsum(absent + 1) - 1
    owners = np.repeat(np.arange(len(times)), absent + 1)
    lead = present[owners] - np.arange(len(owners))
    padded = np.full((len(owners), matrix.shape[1]), np.nan, np.float32)
    padded[present] = matrix
    timeline = Timeline((np.cumsum(is_new) - 1)[owners], times[owners] - lead, design.reach, design.looks_ahead)
    return Stretch(timeline, padded, present, starts[owners])

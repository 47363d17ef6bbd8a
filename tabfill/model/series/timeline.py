"""Where each row stands in its group's time, and the look-ups along it that everything else is made of."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabfill.model.layout import Indices, Mask, Matrix

type Times = NDArray[np.float64]
type Rows = NDArray[np.int32]

FIXED_POINT = 2.0**22
"""Running sums are taken in whole numbers, so that no rounding passes from one row to another."""
LARGEST_SCORE = 1e5


@dataclass(frozen=True)
class Timeline:
    """Rows in order of their group, and then of their time."""

    groups: Indices
    """Counted from 0, without a gap."""
    times: Times
    """In steps; whole ones if the series is regular."""
    reach: float
    """How many steps away a row may be and still inform another."""
    looks_ahead: bool = True

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def _keys(self) -> Times:
        """One rising axis, on which no group is within reach of another."""
        since = self.times - np.floor(self.times.min())
        return self.groups * np.ceil(since.max() + 4 * self.reach + 2) + since

    @cached_property
    def _found(self) -> dict[tuple[float, str], Indices]:
        return {}

    def _search(self, offset: float, side: Any) -> Indices:
        if (offset, side) not in self._found:
            self._found[offset, side] = np.searchsorted(self._keys, self._keys + offset, side)
        return self._found[offset, side]

    def at(self, offset: int) -> Indices:
        """For each row, its group's row so many steps later, or -1."""
        rows = self._search(offset, "left").clip(max=len(self) - 1)
        return np.where(self._keys[rows] == self._keys + offset, rows, -1)

    def beside(self, rows: Indices, offset: int) -> Indices:
        """The rows so many places further on, as far as the group and the reach allow."""
        return (rows + offset).clip(self._search(-self.reach, "left")[rows], self._last(self.reach)[rows])

    def _last(self, radius: float) -> Indices:
        return self._search(radius, "right") - 1 if self.looks_ahead else np.arange(len(self))

    def sums(self, values: Matrix, radius: float) -> Matrix:
        """Each column's sum over the rows within `radius` steps."""
        totals = np.zeros((len(self) + 1, values.shape[1]), np.int64)
        np.cumsum((values.clip(-LARGEST_SCORE, LARGEST_SCORE) * FIXED_POINT).astype(np.int64), axis=0, out=totals[1:])
        within = totals.take(self._last(radius) + 1, axis=0) - totals.take(self._search(-radius, "left"), axis=0)
        return within.astype(np.float32) / np.float32(FIXED_POINT)

    def sides(self, known: Mask) -> Sides:
        """For each cell, the nearest other rows in which its column is known."""
        count = len(self)
        rows = np.arange(count, dtype=np.int32)[:, None]
        before, after = np.full((2, *known.shape), -1, np.int32)
        before[1:] = np.maximum.accumulate(np.where(known, rows, -1), axis=0)[:-1]
        before[before < self._search(-self.reach, "left")[:, None]] = -1
        if self.looks_ahead:
            after[:-1] = np.minimum.accumulate(np.where(known, rows, count)[::-1], axis=0)[::-1][1:]
            after[after > self._last(self.reach)[:, None]] = -1
        return Sides(before, after)

    def gaps(self, rows: Indices, before: Rows, after: Rows) -> Gaps:
        back = np.where(before < 0, self.reach, self.times[rows] - self.times[before]).astype(np.float32)
        ahead = np.where(after < 0, self.reach, self.times[after] - self.times[rows]).astype(np.float32)
        first, last = np.where(before < 0, after, before), np.where(after < 0, before, after)
        alone = first < 0
        shares = (back + 1e-6) / (back + ahead + 2e-6)
        return Gaps(rows, np.where(alone, rows, first), np.where(alone, rows, last), back, ahead, shares)

    def interpolate(self, values: Matrix, sides: Sides, otherwise: Matrix) -> Matrix:
        """Straight lines across the holes, and the nearest value beyond the ends."""
        rows, columns = np.nonzero(np.isnan(values))
        gaps = self.gaps(rows, sides.before[rows, columns], sides.after[rows, columns])
        first, last = values[gaps.first, columns], values[gaps.last, columns]
        filled = values.copy()
        filled[rows, columns] = np.where(gaps.alone, otherwise[rows, columns], first + gaps.shares * (last - first))
        return filled


class Sides(NamedTuple):
    """Rows, or -1 where there is none within reach."""

    before: Rows
    after: Rows


class Gaps(NamedTuple):
    """Some holes, and the known rows around each. With just one, it is both ends; with none, the hole itself is."""

    rows: Indices
    first: Indices
    last: Indices
    back: Matrix
    ahead: Matrix
    shares: Matrix
    """How far the hole lies from the first end towards the last."""

    @property
    def alone(self) -> Mask:
        return self.first == self.rows

    @property
    def depths(self) -> Matrix:
        """The variance of a random walk that is tied at both ends: 0.5 for one missing step."""
        return self.back * self.ahead / (self.back + self.ahead + 1e-6)

    def line(self, values: Matrix) -> Matrix:
        """The straight line between the ends, in one column or in several."""
        first, last = values.take(self.first, axis=0), values.take(self.last, axis=0)
        return first + (self.shares if values.ndim == 1 else self.shares[:, None]) * (last - first)

    def strays(self, values: Matrix) -> Matrix:
        """How far some other values stray from their own straight line across the same gap."""
        return values.take(self.rows, axis=0) - self.line(values)

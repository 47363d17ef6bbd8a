"""The record of the lines of a CSV file that were not taken for rows."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tabfill.tables.batches import Positions

Kind = Literal["text", "doubtful", "padding"]
MOST_RANGES = 10_000
MOST_RANGES_SHOWN = 6


@dataclass
class CopiedLines:
    counts: Counter[Kind] = field(default_factory=Counter)
    ranges: dict[Kind, list[list[int]]] = field(default_factory=dict)
    """The first and the last line of each run."""
    titles: int = 0
    """How many of them stand above the header."""

    def add(self, lines: Positions, kind: Kind) -> None:
        if not len(lines):
            return
        self.counts[kind] += len(lines)
        ranges, breaks = self.ranges.setdefault(kind, []), np.flatnonzero(np.diff(lines) > 1)
        runs = np.column_stack([lines[np.append(0, breaks + 1)], lines[np.append(breaks, -1)]])
        if ranges and ranges[-1][1] + 1 == runs[0, 0]:
            runs[0, 0] = ranges.pop()[0]
        ranges += runs[: MOST_RANGES - len(ranges)].tolist()

    def describe(self, kind: Kind) -> str:
        shown = self.ranges[kind][:MOST_RANGES_SHOWN]
        numbers = ", ".join(str(first) if first == last else f"{first} to {last}" for first, last in shown)
        rest = self.counts[kind] - sum(last - first + 1 for first, last in shown)
        return ("line " if self.counts[kind] == 1 else "lines ") + numbers + (f" and {rest:,} more" if rest else "")

    def warnings(self) -> list[str]:
        lines = []
        if self.counts["text"]:
            lines.append(
                f"{self.describe('text')}: not a row, so copied as it is; conversions and stacked draws leave it out"
            )
        if self.counts["doubtful"]:
            lines.append(f"{self.describe('doubtful')}: perhaps a row, but unlike the others, so copied and not filled")
        return lines

    def as_json(self) -> list[dict[str, object]]:
        runs = sorted((first, last, kind) for kind, ranges in self.ranges.items() for first, last in ranges)
        return [{"first_line": first, "last_line": last, "kind": kind} for first, last, kind in runs]

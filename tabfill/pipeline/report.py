"""The record of a fill: what was filled, what was left and why, and how the file differs from the model's history."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from tabfill.context.description import describe_model_context
from tabfill.errors import quoted
from tabfill.pipeline.drift.usual import MOSTLY_EMPTY
from tabfill.pipeline.drift.watch import Finding, Watch
from tabfill.pipeline.trust import EXACT, Trust
from tabfill.tables.batches import is_nameless
from tabfill.tables.copied import CopiedLines
from tabfill.wording import counted, some

REASONS = {
    "does_not_apply": "the column does not apply to these rows (--fill-all fills them)",
    "tick_box": "a column of one value, where a blank is likely the other (--constant or --fill-all fills them)",
    "hopeless": "nine fills in ten would be wrong (--fill-all fills them)",
    "no_evidence": "the model does not know these rows' variable (fit on a file that has it)",
    "no_label_above": "no row above has a label to fill down",
    "date": "dates and times (--fill-all fills them)",
    "key": "it says what a row is of, when it was or what it weighs (--fill-all fills them)",
    "ambiguous_date": "dates whose day and month are unclear (--date-format and --fill-all fill them)",
    "text": "ids and text are never invented (--type COL=continuous or COL=categorical fills them)",
    "other_type": "nested, binary and duration columns only pass through",
    "label": "the label is never filled (drop --label to fill it)",
    "empty": "the column had no values to learn from (fit on a file that has some, and give it with -m)",
    "unsure": "the model is less sure than --min-confidence",
    "untrusted": "the column's trust is below --min-trust",
    "type": "the column's type cannot hold the fill (--format csv can)",
    "partition": "it is a folder's name (write the table without that partition to fill it)",
    "not_in_model": "the model does not know the column (fit again to include it)",
    "ignored": "left out by --ignore",
    "not_chosen": "not among --columns",
}
ASKED_FOR = ("ignored", "not_chosen")


@dataclass
class Sighting:
    """Cells of one odd sort, with the first as an example."""

    count: int = 0
    row: int = 0
    example: str = ""
    """Empty where the cell could be personal."""

    def describe(self, column: str) -> str:
        return (f"{quoted(self.example)} in " if self.example else "") + f"{quoted(column)}, row {self.row}"


@dataclass
class Tally:
    name: str
    missing: int = 0
    filled: int = 0
    exact: int = 0
    left: Counter[str] = field(default_factory=Counter)
    unreadable: Sighting = field(default_factory=Sighting)
    unseen: Sighting = field(default_factory=Sighting)
    outliers: Sighting = field(default_factory=Sighting)
    sentinels: Counter[float] = field(default_factory=Counter)
    usual_hole_share: float | None = None
    usual_gap: int = 0
    model_trust: Trust = field(default_factory=Trust)
    conditions: list[str] = field(default_factory=list)
    """Where the column does not apply, in words."""

    @property
    def trust(self) -> Trust:
        return EXACT if self.exact == self.filled > 0 and not self.left["untrusted"] else self.model_trust

    def as_json(self) -> dict[str, Any]:
        trust = self.trust.as_json() if self.filled or self.left["untrusted"] else {}
        counts = {"missing": self.missing, "filled": self.filled, "exact": self.exact}
        conditions = {"conditions": self.conditions} if self.left["does_not_apply"] else {}
        return {"name": self.name, **counts, "left": dict(+self.left), **conditions, **trust}

    def describe_left(self, reason: str, is_counted: bool) -> str:
        count = f" ({self.left[reason]:,})" if is_counted else ""
        where = f" where {some(self.conditions, 2, ' or ')}" if reason == "does_not_apply" and self.conditions else ""
        if reason == "untrusted":
            where = f" at trust {self.trust.level}" + (f" ({self.trust.typical_error})" if self.trust.error else "")
        return quoted(self.name) + count + where

    @property
    def unknown(self) -> int:
        return self.missing + self.unreadable.count


def is_padding(name: str, missing: int, rows: int) -> bool:
    """Whether a column is nameless and empty, as a separator at the end of each line makes it."""
    return missing == rows > 0 and is_nameless(name)


def sentinel_warnings(codes: dict[str, list[float]]) -> list[str]:
    """For the sentinels of each of some columns."""
    found = {name: [f"{value:.12g}" for value in values] for name, values in codes.items() if values}
    if not found:
        return []
    where = some([f"{'/'.join(values)} in {quoted(name)}" for name, values in found.items()], 8)
    remedy = f"--na {next(iter(found.values()))[0]} makes one a hole"
    return [f"these look like codes for a hole, and are kept but hidden from the model: {where}; {remedy}"]


@dataclass
class Report:
    tallies: dict[str, Tally]
    watch: Watch | None = None
    """If the model was fitted on another file, so that this one can have drifted."""
    notes: list[str] = field(default_factory=list)
    rows: int = 0
    copied: CopiedLines = field(default_factory=CopiedLines)
    broken_rules: Counter[str] = field(default_factory=Counter)
    encoding_is_assumed: bool = False
    context: dict[str, Any] = field(default_factory=lambda: describe_model_context(None))
    out_of_season: int = 0
    """The fills, with no neighbour to go on, at a time of year that the model never saw."""

    @property
    def columns(self) -> list[Tally]:
        return [tally for tally in self.tallies.values() if not is_padding(tally.name, tally.missing, self.rows)]

    def drift(self) -> list[dict[str, Any]]:
        if not self.rows:
            return [{"column": None, "kind": "no_rows", "cells": 0, "message": "the file has no rows"}]
        if self.watch is None:
            return []
        watched = self.watch.findings()
        return [
            {"column": tally.name, "kind": kind, "cells": cells, "message": f"{quoted(tally.name)} {words}"}
            for tally in self.columns
            for kind, (cells, words) in self._findings(tally, watched.get(tally.name, {})).items()
        ]

    def _findings(self, tally: Tally, watched: dict[str, Finding]) -> dict[str, Finding]:
        # Time moves on, and new groups come.
        is_key = tally.name in (*self.context["time"], *self.context["by"])
        found = {} if is_key else dict(watched)
        if (unseen := tally.unseen).count and not is_key:
            example = f"like {quoted(unseen.example)}" if unseen.example else f"as in row {unseen.row}"
            hint = " (if its letters are wrong, give --encoding)" if self.encoding_is_assumed else ""
            words = f"has {counted(unseen.count, 'cell')} of new categories, {example}{hint}"
            found["new_categories"] = Finding(unseen.count, words)
        if (unreadable := tally.unreadable.count) > self.rows / 2:
            found["unreadable"] = Finding(unreadable, f"has {counted(unreadable, 'cell')} that cannot be read")
        share, usual = tally.missing / self.rows, tally.usual_hole_share
        if usual is None or usual > MOSTLY_EMPTY or tally.missing <= tally.usual_gap:
            return found
        if (share == 1 and self.rows >= 3) or (share - usual > 0.5 and self.rows >= 10):
            found["suddenly_empty"] = Finding(tally.missing, f"is {share:.0%} empty, against {usual:.0%} at fit")
        return found

    def warnings(self) -> list[str]:
        lines, columns = self.notes + self.copied.warnings(), self.columns
        for reason, why in REASONS.items():
            left = [tally for tally in columns if tally.left[reason]]
            if left and reason not in ASKED_FOR:
                where = some([tally.describe_left(reason, len(left) > 1) for tally in left])
                lines.append(f"{counted(sum(tally.left[reason] for tally in left), 'hole')} left in {where}: {why}")
        for rule, count in (+self.broken_rules).items():
            lines.append(f"the rule {quoted(rule, 200)} is broken by {counted(count, 'observed row')}, left unchanged")
        lines += sentinel_warnings({tally.name: list(+tally.sentinels) for tally in columns})
        sorts = {
            "unreadable": "cannot be read as their column's kind",
            "outliers": "lie far beyond their column's other values",
        }
        for sort, what in list(sorts.items())[: 1 if self.watch else 2]:
            seen = [(tally.name, getattr(tally, sort)) for tally in columns if getattr(tally, sort).count]
            if seen:
                examples = some([first.describe(name) for name, first in seen], 4)
                total = sum(first.count for _, first in seen)
                lines.append(
                    f"cells that {what} are kept, and hidden from the model ({total:,} in all): "
                    f"{examples}; --na makes them holes"
                )
        if self.out_of_season:
            lines.append(
                f"{counted(self.out_of_season, 'fill')} at a time of year that the model never saw had no neighbours "
                "to go on, and may be far off; fit on a whole year, or give a series model its --history"
            )
        if drift := self.drift():
            start = "the file has drifted from the model's history: " if self.rows else ""
            lines.append(start + some([entry["message"] for entry in drift]))
        return lines

    def as_json(self) -> dict[str, Any]:
        columns = [one.as_json() for one in self.columns]
        left = sum(one.left.total() for one in self.columns)
        totals = {"filled": sum(one.filled for one in self.columns), "left": left}
        findings = {"copied": self.copied.as_json(), "drift": self.drift(), "warnings": self.warnings()}
        return {"rows": self.rows, **totals, "context": self.context, "columns": columns, **findings}

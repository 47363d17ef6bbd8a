"""A fill as one self-contained HTML page."""

from typing import NamedTuple

from tabfill.checkpoint.manifest import Profile
from tabfill.pages.plots import house_style
from tabfill.pages.rendering import render
from tabfill.pages.text import TextTable, short
from tabfill.pipeline.report import REASONS, Report, Tally
from tabfill.pipeline.rule_notes import rule_notes
from tabfill.review import plots
from tabfill.review.digest import Digest
from tabfill.review.samples import title_of
from tabfill.wording import counted, percent, some

MOST_LINES, MOST_DRAWN, MOST_WARNINGS = 100, 36, 20
SOURCES = {
    "model": "predicted from the rest of their row",
    "neighbours": "taken from the rows around them, in time or in their group",
    "rule": "worked out exactly from other cells, by a rule",
    "filled_down": "copied from the label above",
    "constant": "set by --constant",
    "typical": "given a typical value, as their person has none in any row",
}
TRUST_NOTE = (
    "Some holes are filled exactly, by a rule or a copy. For the others, the typical error is how far off the model "
    "was, on average, on known cells that were hidden from it. "
    "The simple fill is the best easy alternative, on the same cells. Trust is high, fair, low or none: it says how "
    "close the fills come to the truth, on the column's own scale. --min-trust leaves the weaker columns open."
)


class Run(NamedTuple):
    title: str
    interval: float
    has_draws: bool
    failure: str | None
    """The check that kept the fills from being written."""
    notes: list[str]
    warnings: list[str]


def render_page(digest: Digest, report: Report, profile: Profile, run: Run) -> str:
    filled = [(key, one) for key, one in digest.distributions.items() if one.filled.offered]
    drawn = sorted(filled, key=lambda entry: -entry[1].filled.offered)[:MOST_DRAWN]
    # The open holes have a table of their own.
    warnings = [line for line in run.warnings if not line.endswith(tuple(REASONS.values()))]
    with house_style():
        return render(
            "review/page.html",
            run=run,
            rows=counted(report.rows, "row"),
            holes=sum(tally.missing for tally in report.columns),
            filled=sum(tally.filled for tally in report.columns),
            sources=[(digest.sources[source], words) for source, words in SOURCES.items() if digest.sources[source]],
            warnings=warnings[:MOST_WARNINGS],
            more_warnings=max(0, len(warnings) - MOST_WARNINGS),
            columns=_columns_table(report),
            left=_open_table(report),
            rules=_rules_table(profile),
            distributions=[
                (f"{title_of(key)}: {counted(one.filled.offered, 'fill')}", plots.observed_and_filled(one))
                for key, one in drawn
            ],
            undrawn=len(filled) - len(drawn),
            series=[
                (title_of(key), plots.against_time(track, digest.keys, run.interval))
                for key, track in digest.tracks.items()
                if track.worth_drawing and digest.keys
            ],
            widest=digest.widest.fills,
            least_sure=digest.least_sure.fills,
            rarest=digest.rarest.fills,
        )


def _cut(table: TextTable, remedy: str) -> TextTable:
    if len(table.rows) <= MOST_LINES:
        return table
    more = f"{counted(len(table.rows) - MOST_LINES, 'more line')}; {remedy} lists all."
    return table._replace(rows=table.rows[:MOST_LINES], footnotes=[more, *table.footnotes])


def _columns_table(report: Report) -> TextTable:
    rows = [
        [
            short(tally.name, 60),
            f"{tally.missing:,}",
            percent(tally.missing / report.rows),
            f"{tally.filled:,}",
            f"{tally.exact:,}",
            *((tally.trust.typical_error, tally.trust.simple_error, tally.trust.level) if tally.filled else [""] * 3),
        ]
        for tally in sorted(report.columns, key=lambda tally: (-tally.filled, -tally.missing))
        if tally.missing
    ]
    headings = ["column", ">holes", ">of rows", ">filled", ">exactly", ">typical error", "simple fill", "trust"]
    return _cut(TextTable("The columns with holes", headings, rows, [TRUST_NOTE]), "--summary")


def _open_table(report: Report) -> TextTable:
    left = [(tally, reason, count) for tally in report.columns for reason, count in (+tally.left).items()]
    rows = [
        [short(tally.name, 60), f"{count:,}", _why_open(tally, reason)]
        for tally, reason, count in sorted(left, key=lambda entry: -entry[2])
    ]
    return _cut(TextTable("What stayed open, and why", ["column", ">holes", "because"], rows, []), "--summary")


def _why_open(tally: Tally, reason: str) -> str:
    if reason == "does_not_apply" and tally.conditions:
        return REASONS[reason].replace("to these rows", f"where {some(tally.conditions, 3, ' or ')}")
    return REASONS[reason]


def _rules_table(profile: Profile) -> TextTable:
    notes = rule_notes(profile)
    rows = [[short(name, 60), some(notes[name], 8, "; ")] for name in profile.schema.names if notes.get(name)]
    return _cut(TextTable("The rules and relations", ["column", "rule"], rows, []), "tabfill inspect")

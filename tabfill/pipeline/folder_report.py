"""The record of a fill of several files."""

from dataclasses import dataclass, field
from typing import Any

from tabfill.errors import quoted
from tabfill.pipeline.report import Report, Tally
from tabfill.wording import some


@dataclass
class FolderReport:
    """The reports on several files, each under its path."""

    files: dict[str, Report] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)

    def pooled(self) -> Report:
        """The counts of all the files, for totals."""
        total = Report({}, rows=sum(report.rows for report in self.files.values()))
        total.context = max(
            (report.context for report in self.files.values()),
            key=lambda one: one["mode"] != "none",
            default=total.context,
        )
        for one in (tally for report in self.files.values() for tally in report.columns):
            tally = total.tallies.setdefault(one.name, Tally(one.name))
            tally.missing += one.missing
            tally.filled += one.filled
            tally.exact += one.exact
            tally.left += one.left
            tally.model_trust = tally.model_trust if one.model_trust.error is None else one.model_trust
        return total

    def warnings(self) -> list[str]:
        paths_by_warning: dict[str, list[str]] = {}
        for path, report in self.files.items():
            for warning in report.warnings():
                paths_by_warning.setdefault(warning, []).append(quoted(path, 200))
        lines = [f"{some(paths, 3)}: {warning}" for warning, paths in paths_by_warning.items()]
        if self.skipped:
            lines.append("skipped, as hidden or no table: " + some([quoted(path, 200) for path in self.skipped]))
        return lines

    def as_json(self) -> dict[str, Any]:
        files = [{"file": path, **report.as_json()} for path, report in self.files.items()]
        by_file = {
            key: [{"file": file["file"], **entry} for file in files for entry in file[key]]
            for key in ("copied", "drift")
        }
        others = {"warnings": self.warnings(), "files": files, "skipped": self.skipped}
        return self.pooled().as_json() | by_file | others

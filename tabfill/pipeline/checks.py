"""The checks that a user asks of a fill, which end it with exit status 3."""

from tabfill.errors import CheckFailed, quoted
from tabfill.options import Checks
from tabfill.pipeline.folder_report import FolderReport
from tabfill.pipeline.report import ASKED_FOR, REASONS, Report
from tabfill.wording import some

FAIL_STRICT = (
    "does_not_apply",
    "tick_box",
    "hopeless",
    "no_evidence",
    "no_label_above",
    "empty",
    "unsure",
    "untrusted",
    "type",
    "partition",
)


def enforce(checks: Checks, report: Report | FolderReport) -> None:
    """Several files are checked one by one."""
    if isinstance(report, FolderReport):
        for path, part in report.files.items():
            try:
                enforce(checks, part)
            except CheckFailed as problem:
                raise CheckFailed(f"{quoted(path, 200)}: {problem}") from None
        return
    if checks.fail_on:
        _refuse_drift(report, checks.fail_on)
    if checks.max_missing is not None:
        _refuse_empty_columns(report, checks.max_missing)
    if checks.strict:
        _refuse_holes(report)


def _refuse_drift(report: Report, kinds: tuple[str, ...]) -> None:
    if found := [entry for entry in report.drift() if entry["kind"] in kinds]:
        named = ",".join(dict.fromkeys(entry["kind"] for entry in found))
        raise CheckFailed(f"--fail-on {named}: {some([entry['message'] for entry in found])}")


def _refuse_empty_columns(report: Report, max_missing: float) -> None:
    if report.copied.counts["padding"] and not report.rows:
        raise CheckFailed(f"--max-missing {max_missing:g}: every row is empty")
    watched = [tally for tally in report.columns if not any(tally.left[reason] for reason in ASKED_FOR)]
    if over := [
        f"{quoted(tally.name)} is {tally.unknown / report.rows:.1%} empty or unreadable"
        for tally in watched
        if tally.unknown > max_missing * report.rows + 1e-9
    ]:
        raise CheckFailed(f"--max-missing {max_missing:g}: {some(over)}")


def _refuse_holes(report: Report) -> None:
    if report.copied.counts["doubtful"]:
        raise CheckFailed(f"--strict: {report.copied.describe('doubtful')}: perhaps a row, but not filled")
    if left := [(tally, reason) for tally in report.columns for reason in FAIL_STRICT if tally.left[reason]]:
        where = some([f"{quoted(tally.name)} ({tally.left[reason]:,})" for tally, reason in left])
        raise CheckFailed(f"--strict: holes remain in {where}: {REASONS[left[0][1]]}")

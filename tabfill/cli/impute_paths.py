"""Which files `impute` reads and writes, settled before any work."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from tabfill.checkpoint.manifest import Profile
from tabfill.cli import steps
from tabfill.errors import TabfillError, UsageError, quoted
from tabfill.options import Reading
from tabfill.pipeline.folder_report import FolderReport
from tabfill.tables.csv.input import CsvInput
from tabfill.tables.folders import Part, plan_outputs, refuse_logged_table
from tabfill.tables.formats import open_table
from tabfill.tables.output import is_standard_output


def plan_parts(
    paths: list[str],
    output: str | None,
    output_format: str | None,
    profile: Profile | None,
    reading: Reading,
    has_draws: bool,
) -> tuple[list[Part], FolderReport | None]:
    """Each input with its output and, if they go into a folder, an empty report. `profile` is a saved model's."""
    if output and not is_standard_output(output):
        refuse_logged_table(Path(output))
    is_into_folder = output and (os.path.isdir(output) or output.endswith("/")) and profile and paths != ["-"]
    if len(paths) == 1 and not os.path.isdir(paths[0]) and not is_into_folder:
        return [Part(paths[0], output, {})], None
    if len(paths) == 2 and output is None and not os.path.exists(paths[1]):
        raise UsageError(f"name the output with -o, as in -o {quoted(paths[1])}")
    for folder in {Path(path) if os.path.isdir(path) else Path(path).parent for path in paths}:
        refuse_logged_table(folder)
    if profile is None or is_standard_output(output) or has_draws:
        raise UsageError("several files or a folder need -m MODEL and -o FOLDER, and do not go with --draws")
    parts, skipped = plan_outputs(paths, output or "", output_format, partial(_holds_table, profile, reading))
    return parts, FolderReport(skipped=list(map(str, skipped)))


def _holds_table(profile: Profile, reading: Reading, path: Path) -> bool:
    """Whether a file is Parquet, or text with the model's columns."""
    with suppress(TabfillError), steps.open_source(str(path)) as source:
        table = open_table(source, reading, steps.expectation(profile))
        return not isinstance(table, CsvInput) or (table.dialect.is_expected and table.dialect.template.width > 1)
    return False


def is_split(output: str | None, draws: range) -> bool:
    """Whether each draw gets a file of its own."""
    return bool(draws and output and "{}" in output)


def destinations(output: str | None, draws: range) -> list[str | None]:
    return [(output or "").replace("{}", str(number)) for number in draws] if is_split(output, draws) else [output]


def refuse_collisions(parts: list[Part], draws: range, also_read: list[str | None], beside: Mapping[str, str]) -> None:
    """`beside` has the outputs other than the rows, under their flags."""
    written = [path for part in parts for path in destinations(part.destination, draws)]
    for path in written:
        steps.refuse_same_file("-o", path, also_read)
    printed = ["the rows"] if any(map(is_standard_output, written)) else []
    printed = [flag for flag, path in beside.items() if is_standard_output(path)] + printed
    if len(printed) > 1:
        raise UsageError(f"{printed[0]} and {printed[1]} cannot share standard output")
    taken = [*(part.path for part in parts), *also_read, *written]
    for flag, path in beside.items():
        steps.refuse_same_file(flag, path, taken)
        taken.append(path)

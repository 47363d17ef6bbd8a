"""The flags with which `impute` shows its fills for review."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from tabfill.cli import flags

_reviewing = partial(flags.grouped, "Reviewing")


@dataclass
class ReviewingFlags:
    changes: Annotated[
        str | None,
        _reviewing("--changes", metavar="PATH", text="Write a line for each hole: its fill, how sure, and its source."),
    ] = None
    report: Annotated[
        str | None, _reviewing("--report", metavar="FILE.html", text="Write a page on the fills, with pictures.")
    ] = None

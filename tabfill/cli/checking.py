"""The flags with which `impute` checks its input and its fills."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from tabfill.cli import flags

_checking = partial(flags.grouped, "Checking")


@dataclass
class CheckingFlags:
    strict: Annotated[
        bool, _checking("--strict", text="Exit 3 if a hole remains in a column of numbers or categories.")
    ] = False
    max_missing: Annotated[
        float | None,
        _checking("--max-missing", metavar="SHARE", min=0, max=1, text="Exit 3 if a column is emptier than this."),
    ] = None
    summary: Annotated[
        str | None,
        _checking("--summary", metavar="PATH", text="Write JSON on the cells filled, the cells left and drift."),
    ] = None

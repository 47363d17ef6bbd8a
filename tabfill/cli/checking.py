"""The flags with which `impute` checks its input and its fills."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from tabfill.cli import flags
from tabfill.errors import UsageError, unknown_name
from tabfill.options import DRIFT_KINDS, Checks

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
    fail_on: Annotated[
        list[str] | None,
        _checking("--fail-on", metavar="KINDS", text=f"Exit 3 on drift, or only on some of {', '.join(DRIFT_KINDS)}."),
    ] = None
    summary: Annotated[
        str | None,
        _checking("--summary", metavar="PATH", text="Write JSON on the cells filled, the cells left and drift."),
    ] = None

    def options(self, has_model: bool) -> Checks:
        kinds = [word.strip().lower().replace("-", "_") for entry in self.fail_on or () for word in entry.split(",")]
        for kind in kinds:
            if kind not in ("drift", *DRIFT_KINDS):
                raise unknown_name("kind of drift", kind, ("drift", *DRIFT_KINDS))
            if kind != "no_rows" and not has_model:
                raise UsageError(f"--fail-on {kind} compares the input with a model's history; give the model with -m")
        return Checks(self.strict, self.max_missing, DRIFT_KINDS if "drift" in kinds else tuple(kinds))

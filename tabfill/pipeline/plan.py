"""Decide which of a batch's holes to fill, and solve those that need no model."""

from typing import NamedTuple

import numpy as np

from tabfill.checkpoint.manifest import Profile
from tabfill.columns.base import Values
from tabfill.columns.rules.relations import solve
from tabfill.columns.rules.structural import inapplicable
from tabfill.columns.schema import AnyUsedColumn, Grid, inliers
from tabfill.tables.batches import Flags


class Plan(NamedTuple):
    """Its arrays have a column for each used column."""

    columns: list[AnyUsedColumn]
    """As the file spelled them up to this batch."""
    values: Values
    """The inliers, and the cells that rules gave."""
    wanted: Flags
    exact: Flags
    left: dict[str, Flags]
    """The holes that stay open, by their reason."""

    @property
    def for_model(self) -> Flags:
        return self.wanted & ~self.exact

    def leaving(self, cells: Flags, reason: str) -> "Plan":
        return self._replace(wanted=self.wanted & ~cells, left=self.left | {reason: self.wanted & cells})


def plan_fill(
    profile: Profile, columns: list[AnyUsedColumn], grid: Grid, closed: list[str | None], fill_all: bool
) -> Plan:
    """`closed` has the reason, for each column that is not to be filled."""
    plan = Plan(columns, inliers(columns, grid.values), grid.holes, np.zeros_like(grid.holes), {})
    for reason in dict.fromkeys(filter(None, closed)):
        plan = plan.leaving(np.array(closed) == reason, reason)
    if profile.schema.structural and not fill_all:
        plan = plan.leaving(inapplicable(profile.schema.structural, plan.values), "does_not_apply")
    return plan._replace(exact=solve(profile.relations, columns, plan.values, plan.wanted))

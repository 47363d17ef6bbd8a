"""Decide which of a batch's holes to fill, and solve those that need no model."""

from typing import NamedTuple

import numpy as np

from tabfill.checkpoint.manifest import Profile
from tabfill.columns.base import Values
from tabfill.columns.long import LongColumn, VariableOfValue
from tabfill.columns.rules.relations import solve
from tabfill.columns.rules.stated import Stated, holds
from tabfill.columns.rules.structural import inapplicable
from tabfill.columns.schema import AnyUsedColumn, Grid, inliers
from tabfill.tables.batches import Flags

MOST_LOST_TICKS, LEAST_BLANKS = 0.1, 3


class Plan(NamedTuple):
    """Its arrays have a column for each used column."""

    columns: list[AnyUsedColumn]
    """As the file spelled them up to this batch."""
    values: Values
    """The inliers, and the cells that rules gave."""
    holes: Flags
    wanted: Flags
    exact: Flags
    left: dict[str, Flags]
    """The holes that stay open, by their reason."""
    informed: Flags | None = None
    """The wanted cells that other rows filled, and that a row's twin columns would only make worse."""
    words: Values | None = None
    """The codes of the text columns' words, a column for each group of them."""

    @property
    def for_model(self) -> Flags:
        return self.wanted & ~self.exact

    def leaving(self, cells: Flags, reason: str) -> Plan:
        cells = self.wanted & cells
        if not cells.any():
            return self
        return self._replace(
            wanted=self.wanted & ~cells, left=self.left | {reason: cells | self.left.get(reason, False)}
        )


def plan_fill(
    profile: Profile, stated: Stated, columns: list[AnyUsedColumn], grid: Grid, closed: list[str | None], fill_all: bool
) -> Plan:
    """`closed` has the reason, for each column that is not to be filled."""
    plan = Plan(columns, inliers(columns, grid.values), grid.holes, grid.holes, np.zeros_like(grid.holes), {})
    for reason in dict.fromkeys(filter(None, closed)):
        plan = plan.leaving(np.array(closed) == reason, reason)
    if (profile.schema.structural or stated.conditions) and not fill_all:
        plan = plan.leaving(inapplicable_cells(profile, stated, plan.values, grid.holes), "does_not_apply")
    variables = [VariableOfValue(one, place) for place, one in enumerate(columns) if isinstance(one, LongColumn)]
    exact = solve([*stated.solutions, *profile.relations, *variables], columns, plan.values, plan.wanted)
    if variables and not fill_all:
        # The model sees a value only on its variable's scale, so it cannot tell the variable from it.
        plan = plan.leaving(~exact & np.isin(np.arange(len(columns)), [one.target for one in variables]), "key")
    return plan._replace(exact=exact)


def inapplicable_cells(profile: Profile, stated: Stated, values: Values, holes: Flags) -> Flags:
    cells = inapplicable(profile.schema.structural, values, holes)
    for place, condition in stated.conditions:
        cells[:, place] |= holds(condition, values)
    return cells


def is_left_as_ticked(profile: Profile, column: AnyUsedColumn) -> bool:
    """Whether a column's blanks are too many to be lost copies of its one value."""
    share = profile.hole_shares[column.name]
    are_many = share > MOST_LOST_TICKS and share * profile.rows >= LEAST_BLANKS
    return profile.constraints is not None and column.is_tick_box and are_many

"""Move a batch's fills to the nearest values that keep the table's rules, whichever model made them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tabfill.checkpoint.manifest import Profile
from tabfill.columns.base import Values
from tabfill.columns.numbers import LARGEST
from tabfill.columns.rules.equations import Formula
from tabfill.columns.rules.relations import Constraints, Relation, only, solve
from tabfill.columns.rules.stated import Stated, StatedRule
from tabfill.columns.rules.twins import Twins
from tabfill.columns.schema import AnyUsedColumn
from tabfill.model.variates import row_uniforms
from tabfill.options import Filling
from tabfill.pipeline.plan import Plan, inapplicable_cells
from tabfill.pipeline.predict import Completed
from tabfill.tables.batches import Flags

HOPELESS = 0.9
"""A column of categories whose fills are wrong this often is not filled."""
SWEEPS = 4
Errors = Sequence[tuple[float, float] | None]


class Drawing(NamedTuple):
    seed: int
    number: int
    first_row: int

    def uniforms(self, shape: tuple[int, ...]) -> Values:
        return row_uniforms([self.seed, self.number, 2], self.first_row, shape)


@dataclass(frozen=True)
class Reconciler:
    profile: Profile
    constraints: Constraints
    stated: Stated
    filling: Filling

    def reconcile(
        self, plan: Plan, completed: Completed, errors: Errors, drawing: Drawing | None
    ) -> tuple[Plan, Completed]:
        plan = plan.leaving(plan.for_model & np.isnan(completed.values), "no_evidence")
        if not self.filling.fill_all:
            plan = self._leave_unfounded(plan, completed.values, errors)
        constraints, free = self.constraints, plan.for_model
        if not (constraints.twins or constraints.one_hot or constraints.orders or self._relations or self.stated.rules):
            return plan, completed
        values = np.asfortranarray(np.where(plan.wanted, completed.values, plan.values))
        has_ends = self.filling.interval is not None
        low, high = (completed.low.copy(), completed.high.copy()) if has_ends else (values, values)
        uniforms = drawing.uniforms(values.shape) if drawing else None
        alone = free if plan.informed is None else free & ~plan.informed
        for twins in constraints.twins:
            self._follow_twins(twins, plan.columns, Completed(values, low, high, completed.confidence), alone, uniforms)
        for group in constraints.one_hot:
            group.settle(values, free, completed.confidence if uniforms is None else 1 - uniforms / 2)
        guesses = values.copy() if has_ends else values
        self._project(plan.columns, values, free, errors)
        self._fix_in_turn(plan.columns, values, free, errors)
        for place in np.flatnonzero(free.any(axis=0)).tolist() if has_ends else ():
            if plan.columns[place].is_ordered and plan.columns[place].kind != "cyclic":
                rows = np.flatnonzero(free[:, place])
                least, most = self._limits(plan.columns[place], place, plan.values, rows)
                fills = values[rows, place]
                ends = _stretched(
                    plan.columns[place], low[rows, place], high[rows, place], fills - guesses[rows, place]
                )
                low[rows, place] = np.minimum(np.maximum(ends[0], least), fills)
                high[rows, place] = np.maximum(np.minimum(ends[1], most), fills)
        return plan, Completed(values, low, high, completed.confidence)

    def _leave_unfounded(self, plan: Plan, values: Values, errors: Errors) -> Plan:
        is_hopeless = [
            bool(column.labels and pair and pair[0] >= HOPELESS)
            for column, pair in zip(plan.columns, errors, strict=False)
        ]
        if any(is_hopeless):
            plan = plan.leaving(plan.for_model & np.array(is_hopeless), "hopeless")
        if self.profile.schema.structural or self.stated.conditions:
            # A child whose age is a fill too must not be given a job.
            values = np.where(plan.wanted, values, plan.values)
            cells = inapplicable_cells(self.profile, self.stated, values, plan.holes & ~plan.wanted)
            plan = plan.leaving(plan.for_model & cells, "does_not_apply")
        return plan

    @property
    def _relations(self) -> list[Relation]:
        """A guessed key is too unsure to give a number, but a category must go with it."""
        used = self.profile.schema.used
        return [one for one in self.profile.relations if isinstance(one, Formula) or used[one.target].labels]

    def _follow_twins(
        self, twins: Twins, columns: list[AnyUsedColumn], into: Completed, free: Flags, uniforms: Values | None
    ) -> None:
        members = twins.members
        rows = np.flatnonzero(free[:, members].any(axis=1))
        scaled = np.column_stack([columns[place].to_scale(into.values[rows, place]) for place in members])
        unknown = free[rows[:, None], members] | np.isnan(scaled)
        guess = twins.guess(scaled, unknown, None if uniforms is None else uniforms[rows[:, None], members])
        tail = (1 - (self.filling.interval or 0)) / 2
        reach = max(twins.quantile(1 - tail), -twins.quantile(tail))
        for at, place in enumerate(members):
            column, means = columns[place], guess.means[:, at]
            chosen = free[rows, place] & ~np.isnan(means)
            if self.filling.interval is not None:
                near = chosen & guess.is_anchored
                for end, side in ((into.low, -reach), (into.high, reach)):
                    end[rows[near], place] = _as_value(column, (means + side * guess.deviations[:, at])[near])
            into.values[rows[chosen], place] = _as_value(column, means[chosen])

    def _project(self, columns: list[AnyUsedColumn], values: Values, free: Flags, errors: Errors) -> None:
        """Share out each equation's residual among its free cells, the least certain taking the most."""
        formulas = {one.equation: one for one in self.profile.relations if isinstance(one, Formula)}
        rules: list[Formula | StatedRule] = [
            *formulas.values(),
            *(rule for rule in self.stated.rules if rule.is_equation),
        ]
        solvable = {(one.equation, one.target) for one in self.profile.relations if isinstance(one, Formula)}
        shared = []
        for rule in rules:
            # A lone free cell is an exception to the equation, unless rounding kept it from being solved exactly.
            inexact = [at for at in rule.members if isinstance(rule, Formula) and (rule.equation, at) not in solvable]
            shared.append(
                (rule, np.flatnonzero((free[:, rule.members].sum(axis=1) > 1) | free[:, inexact].any(axis=1)))
            )
        for _ in range(SWEEPS):
            for rule, rows in shared:
                some = only(values, rows, rule.members)
                residuals, slopes, variances = rule.residuals(some), {}, {}
                for place in (place for place in rule.members if columns[place].is_ordered):
                    column, before = columns[place], some[:, place].copy()
                    step = _error(column, errors, place) * column.slope(before) + column.resolution
                    some[:, place] += step
                    slopes[place], some[:, place] = (rule.residuals(some) - residuals) / step, before
                    variances[place] = (
                        np.square(step) * free[rows, place] * np.where(column.is_at_spike(before), 1e-6, 1)
                    )
                total = sum(variances[place] * np.square(slope) for place, slope in slopes.items())
                with np.errstate(all="ignore"):
                    for place, slope in slopes.items():
                        shifts = np.nan_to_num(residuals * slope * variances[place] / total, posinf=0, neginf=0)
                        moved = rows[shifts != 0]
                        values[moved, place] = columns[place].snap(values[moved, place] - shifts[shifts != 0])

    def _fix_in_turn(self, columns: list[AnyUsedColumn], values: Values, free: Flags, errors: Errors) -> None:
        """Settle one column after another, the coarsest first, so that an equation's last free cell makes it exact."""
        relations = [*self._relations, *self.stated.solutions]
        involved = {place for one in relations for place in (one.target, *one.sources)}
        involved |= {place for order in self.constraints.orders for place in (order.lower, order.upper)}
        involved |= {place for rule in self.stated.rules for place in rule.members}
        unknown = free & np.isin(np.arange(len(columns)), list(involved))
        known = np.asfortranarray(np.where(unknown, np.nan, values))

        def fineness(place: int) -> float:
            column = columns[place]
            if column.labels:
                return -len(column.labels)
            size = float(column.slope(column.decode(np.zeros(1)))[0])
            return 0 if column.has_spike else _error(column, errors, place) * size / column.resolution

        for place in sorted(involved, key=lambda place: (fineness(place), place)):
            rows = np.flatnonzero(unknown[:, place])
            least, most = self._limits(columns[place], place, known, rows)
            wished = values[rows, place]
            for one in relations:
                if isinstance(one, Formula) and one.target == place:
                    wished = _with_room(one, columns, only(known, rows, one.members), wished)
            known[rows, place], unknown[:, place] = np.minimum(np.maximum(wished, least), most), False
            unknown &= ~solve([one for one in relations if place in one.sources], columns, known, unknown)
        np.copyto(values, known, where=free)

    def _limits(self, column: AnyUsedColumn, place: int, known: Values, rows: np.ndarray) -> tuple[Values, Values]:
        """What the orders and the known cells of some rows leave open for a column, in its own decimals."""
        least, most = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
        for order in self.constraints.orders:
            if order.upper == place:
                least = np.fmax(least, known[rows, order.lower])
            elif order.lower == place:
                most = np.fmin(most, known[rows, order.upper])
        for rule in self.stated.rules:
            if not rule.is_equation and place in rule.members and column.is_ordered:
                root, slopes = rule.root(only(known, rows, rule.members), place)
                margin = column.resolution / 2 if rule.is_strict else -column.resolution / 100
                least = np.fmax(least, np.where(slopes < 0, root + margin, np.nan))
                most = np.fmin(most, np.where(slopes > 0, root - margin, np.nan))
        for end, inwards in ((least, 1), (most, -1)):
            finite = np.isfinite(end)
            rounded = column.rounded(end[finite])
            end[finite] = column.rounded(
                rounded + inwards * column.resolution * (inwards * (end[finite] - rounded) > 0)
            )
        return least, most


def _error(column: AnyUsedColumn, errors: Errors, place: int) -> float:
    pair = errors[place] if errors else None
    return pair[0] if pair else column.unit


def _range(column: AnyUsedColumn) -> Values:
    return column.snap(np.array([-LARGEST, LARGEST]))


def _stretched(column: AnyUsedColumn, low: Values, high: Values, moves: Values) -> tuple[Values, Values]:
    """An interval grows as far as a rule moved its fill, or a limit could cut all of it away."""
    lowest, highest = _range(column)
    lower, higher = column.rounded(low + moves).clip(min=lowest), column.rounded(high + moves).clip(max=highest)
    return np.where(moves < 0, np.minimum(low, lower), low), np.where(moves > 0, np.maximum(high, higher), high)


def _with_room(formula: Formula, columns: list[AnyUsedColumn], known: Values, fills: Values) -> Values:
    """Move fills so far that a sum's other unknown terms can make it up within their ranges, if they can at all."""
    if any(len(term.columns) != 1 for term in formula.equation):
        return fills
    factors = {term.columns[0]: term.factor for term in formula.equation}
    own, ends = factors.pop(formula.target), np.zeros((2, len(fills)))
    for place, factor in factors.items():
        extremes = np.sort(-factor / own * _range(columns[place]))
        ends += np.where(np.isnan(known[:, place]), extremes[:, None], -factor / own * known[:, place])
    column, moved = columns[formula.target], fills.clip(*ends)
    is_possible = (ends[0] < ends[1]) & (np.abs(column.snap(moved) - moved) <= column.resolution)
    return np.where(is_possible & (moved != fills), column.snap(moved), fills)


def _as_value(column: AnyUsedColumn, scaled: Values) -> Values:
    """A twin may lead a fill out of the observed range, but not below zero in a column that never is."""
    values, lowest = column.from_scale(scaled), _range(column)[0]
    return column.rounded(np.maximum(values, 0) if lowest >= 0 and column.kind != "date" else values)

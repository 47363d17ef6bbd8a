"""Measure held-out fills as they would be written: in each column's own units, and after the table's rules."""

from typing import Any

import numpy as np

from tabfill.checkpoint.manifest import Accuracy, Profile
from tabfill.columns.amounts import counts_from_zero
from tabfill.columns.base import UsedColumn, Values
from tabfill.columns.long import LongColumn
from tabfill.columns.numbers import NumberColumn
from tabfill.columns.rules.relations import only
from tabfill.columns.rules.stated import parse_stated
from tabfill.columns.scales import Circular
from tabfill.columns.schema import Grid
from tabfill.model.layout import Marginals, Matrix
from tabfill.options import Filling
from tabfill.pipeline.encoding import Encoding
from tabfill.pipeline.plan import plan_fill
from tabfill.pipeline.predict import certain
from tabfill.pipeline.reconcile import Errors, Reconciler
from tabfill.pipeline.trust import is_relative
from tabfill.tables.batches import Flags
lazy from tabfill.model.training.scoring import HeldOut

FEWEST_CELLS = 5


def measure_accuracy(profile: Profile, held: HeldOut, marginals: Marginals, errors: Errors) -> dict[str, Accuracy]:
    """Cells that a rule gives exactly do not count, as the model never fills them."""
    encoding, places = Encoding(profile.schema), Encoding(profile.schema).positions
    known = ~np.isnan(held.truth[:, places])
    truth = encoding.decode(held.truth, known, np.full(known.shape, np.nan))
    fills, guessed = _as_written(profile, encoding, held, truth, errors)
    scored = held.scored[:, places] & guessed & ~np.isnan(truth + fills)

    def decoded(matrix: Matrix) -> Values:
        """A rule with nothing to go on falls back on the median or the mode."""
        matrix = np.where(np.isnan(matrix), typical, matrix)
        numbers = scored & np.array([column.is_ordered for column in encoding.columns])
        return np.where(numbers, encoding.decode(matrix, numbers, truth), matrix[:, places])

    # The commonest category has the code 0.
    typical = np.zeros(held.truth.shape[1], np.float32)
    typical[: encoding.numbers] = np.median(marginals.grid, axis=1)
    simple = {"median": decoded(np.full_like(held.truth, np.nan))}
    simple |= {name: decoded(matrix) for name, matrix in held.simple.items()}
    variables = [column.by for column in encoding.columns if isinstance(column, LongColumn)]
    measured = {}
    for place, column in enumerate(encoding.columns):
        rows = np.flatnonzero(scored[:, place])
        # Held-out days that were all dry say nothing about the fills of rain.
        if len(rows) >= FEWEST_CELLS and (not column.is_ordered or np.ptp(truth[rows, place])):
            true, rivals = (
                only(truth, rows, (place, *variables)),
                {name: one[rows, place] for name, one in simple.items()},
            )
            measured[column.name] = _accuracy(column, place, true, fills[rows, place], rivals)
    return measured


def _as_written(
    profile: Profile, encoding: Encoding, held: HeldOut, truth: Values, errors: Errors
) -> tuple[Values, Flags]:
    """The values after filling, and the cells among them that are guesses."""
    columns, stated = encoding.columns, parse_stated(profile.modelling, encoding.columns)
    hidden = ~np.isnan(held.guesses[:, encoding.positions])
    grid = Grid(np.asfortranarray(np.where(hidden, np.nan, truth)), hidden)
    plan = plan_fill(profile, stated, columns, grid, [None] * len(columns), fill_all=True)
    if held.informed is not None:
        plan = plan._replace(informed=held.informed[:, encoding.positions])
    completed = certain(plan, encoding.decode(held.guesses, plan.for_model, plan.values))
    if profile.constraints:
        reconciler = Reconciler(profile, profile.constraints, stated, Filling(fill_all=True))
        plan, completed = reconciler.reconcile(plan, completed, errors, None)
    return completed.values, plan.for_model


def _accuracy(column: UsedColumn, place: int, rows: Values, fills: Values, simple: dict[str, Values]) -> Accuracy:
    error = _mean_error(column, place, rows, fills)
    others = {name: _mean_error(column, place, rows, guesses) for name, guesses in simple.items()}
    best = min(others, key=others.__getitem__)
    spread = min(others["median"], others.get("group", np.inf))
    name: Any = "mode" if best == "median" and not column.is_ordered else best
    return Accuracy(error, _relative(column, error, rows[:, place]), name, others[best], spread)


def _mean_error(column: UsedColumn, place: int, rows: Values, guesses: Values) -> float:
    if not column.is_ordered:
        return float((guesses != rows[:, place]).mean())
    misses = []
    for piece, chosen in column.pieces(rows):
        true = rows[chosen, place]
        miss = np.abs(piece.to_scale(guesses[chosen]) - piece.to_scale(true))
        if isinstance(piece, NumberColumn) and isinstance(piece.transform, Circular):
            miss = np.minimum(miss, piece.transform.period - miss)
        # The variables of a long table have no common unit, so each counts by its own size.
        is_by_size = is_relative(column) and not is_relative(piece)
        misses.append(np.log1p(miss / (np.abs(true).mean() or 1)) if is_by_size else miss)
    return float(np.concatenate(misses).mean())


def _relative(column: UsedColumn, error: float, true: Values) -> float | None:
    if not column.is_ordered:
        return error
    if is_relative(column):
        return float(np.expm1(min(error, 100)))
    return error / float(true.mean()) if _is_amount(column) and true.any() else None


def _is_amount(column: UsedColumn) -> bool:
    if not isinstance(column, NumberColumn) or column.scale_name != "linear":
        return False
    return counts_from_zero(column.name, column.low, column.high, is_whole=not column.places)

"""Ask a model for the cells that a plan leaves to it."""

from typing import NamedTuple

import numpy as np

from tabfill.columns.base import Values
from tabfill.model.fills import MatrixFiller
from tabfill.model.runtime.devices import Runtime
from tabfill.options import Filling
from tabfill.pipeline.encoding import Encoding
from tabfill.pipeline.plan import Plan
lazy from tabfill.model.prediction.draws import draw_copy
lazy from tabfill.model.prediction.ensemble import Ensemble


class Completed(NamedTuple):
    """A plan's values with its wanted cells filled, and how sure each is."""

    values: Values
    low: Values
    high: Values
    confidence: Values


def certain(plan: Plan, values: Values | None = None) -> Completed:
    values = plan.values if values is None else values
    return Completed(values, values, values, np.broadcast_to(1.0, values.shape))


def best_guesses(
    plan: Plan, encoding: Encoding, model: MatrixFiller, runtime: Runtime, filling: Filling, is_scored: bool
) -> Completed:
    wanted, matrix = plan.for_model, encoding.matrix(plan.values, plan.words)
    fills = model.fill(matrix, encoding.mask(wanted), runtime, filling.interval, is_scored, encoding.refiners)
    completed = certain(plan, encoding.decode(fills.values, wanted, plan.values))
    if filling.interval is not None:
        numbers = wanted & np.array([column.is_ordered for column in plan.columns])
        low, high = (encoding.decode(end, numbers, completed.values) for end in (fills.low, fills.high))
        completed = completed._replace(low=low, high=high)
    if is_scored:
        completed = completed._replace(
            confidence=np.where(wanted, fills.confidence[:, encoding.positions], 1.0).astype(float)
        )
    return completed


def draw(
    plan: Plan, encoding: Encoding, model: Ensemble, runtime: Runtime, seed: int, number: int, first_row: int
) -> Completed:
    wanted, matrix = plan.for_model, encoding.matrix(plan.values, plan.words)
    drawn = draw_copy(model, matrix, encoding.mask(wanted), runtime, seed, number, first_row)
    return certain(plan, encoding.decode(drawn, wanted, plan.values))

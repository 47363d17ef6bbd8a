"""blend's default settings: how large a network a table deserves, and how long it trains.

Work is counted in multiplications and never in seconds, so every machine trains the same model.
"""

from typing import Any, NamedTuple

import numpy as np

from tabfill.methods import gaussian
from tabfill.methods.base import FEWEST_ROWS_TO_HOLD_OUT, Job

TINY_ROWS = 300
"""Fewer rows than this hold out too few to tell whether training still gains."""
SMALL_ROWS = 1500
LARGE_ROWS = 10_000
STANDARD_WORK = 1e11
"""For a table of 200,000 cells. It takes two cores about four seconds."""
FAST_WORK = 1e10
BEST_WORK = 2.5e12
WORK_WORTH_OPTIMISING = 2e10
GAUSSIAN_SIZE = 160


class Plan(NamedTuple):
    width: int
    depth: int
    batch: int
    learning_rate: float
    dropout: float
    most_steps: float
    most_members: int
    """1 stands for one member with two replicas."""
    work: float


def choose_settings(job: Job) -> dict[str, Any]:
    is_small = job.rows < SMALL_ROWS
    is_scarce = job.rows < 30 * (job.layout.numbers + job.layout.classes)
    plan, solver_steps = _plan(job), 20 if is_small else 10 if job.rows < LARGE_ROWS else 6
    step_work = _step_work(job, plan, solver_steps)
    # Networks train in pairs, one on each of two cores.
    affordable = plan.work / step_work / 2
    pairs = int(np.clip(round(affordable / plan.most_steps), 1, max(1, plan.most_members // 2)))
    steps = int(np.clip(min(affordable / pairs, plan.most_steps), 60, 20_000) // 10 * 10)
    may_extend = TINY_ROWS <= job.rows < SMALL_ROWS and job.effort != "fast" and affordable >= 3 * pairs * steps
    return {
        "width": plan.width,
        "depth": plan.depth,
        "batch": plan.batch,
        "steps": steps,
        "members": min(plan.most_members, 2 * pairs),
        "replicas": 2 if plan.most_members == 1 else 1,
        "extensions": int(may_extend),
        "learning_rate": min(plan.learning_rate, 0.02) if is_scarce and plan.depth > 1 else plan.learning_rate,
        "dropout": 0.25 if is_scarce else plan.dropout,
        "weight_decay": 0.2 if is_scarce else 0.01,
        "hide": round(float(np.clip(0.28 - 0.4 * job.hole_share, 0.2, 0.28)), 2),
        "solver_steps": solver_steps,
        "bend": True,
        "surprises": True,
        # A small table's distributions are too rough to hold the other guesses.
        "leash": 0.0 if is_small else 1.5,
        "optimise": pairs * steps * step_work > WORK_WORTH_OPTIMISING,
    }


def _plan(job: Job) -> Plan:
    rows, columns = job.rows, job.layout.columns
    if rows < FEWEST_ROWS_TO_HOLD_OUT:
        # Nothing could check a network. Untrained, it gives each column's own distribution.
        return Plan(48, 1, 128, 0.0, 0.0, 1, 2, FAST_WORK)
    if job.effort == "fast":
        if rows < SMALL_ROWS:
            return Plan(48, 1, 128, 0.04, 0.1, 100, 2, STANDARD_WORK)
        return Plan(48, 2, 512, 0.06, 0.0, 30 * rows / 512, 1, FAST_WORK * max(1, min(columns, 60) / 10) ** 1.4)
    if job.effort == "best":
        if rows < SMALL_ROWS:
            return Plan(64, 2, 128, 0.025, 0.15, 200, 24, BEST_WORK)
        if rows < LARGE_ROWS:
            return Plan(96, 3, 512, 0.025, 0.1, 150 * rows / 512, 16, BEST_WORK)
        return Plan(112, 3, 1024, 0.025, 0.05, 110 * rows / 1024, 16, BEST_WORK)
    if rows < SMALL_ROWS:
        return Plan(48, 1, 128, 0.04, 0.1, 100 if rows < TINY_ROWS else 170, 4, 2.3 * STANDARD_WORK)
    width, depth = (64, 3) if columns <= 20 else (96, 2)
    if rows < LARGE_ROWS:
        return Plan(width, depth, 512, 0.025, 0.0, 80 * rows / 512, 2, 3 * STANDARD_WORK)
    # A large table is short of steps rather than of rows, so one network gains as much as two would.
    work = STANDARD_WORK * float(np.clip(rows * columns / 200_000, 1, 4)) ** 0.8
    return Plan(width, depth, 1024, 0.06, 0.0, 80 * rows / 1024, 1, work)


def _step_work(job: Job, plan: Plan, solver_steps: int) -> float:
    """The constants, from profiles, price the work around the matrix products."""
    layout, width = job.layout, plan.width
    ends = 2 * (layout.numbers * (layout.knots + 1) + layout.classes)
    size = len(gaussian.dimensions(layout, GAUSSIAN_SIZE))
    weights = (ends + 3 * plan.depth * width) * width
    solving = solver_steps * size * (0.4 * min(size, gaussian.DENSE_LIMIT) + 50)
    row, update = weights + 70 * (ends + plan.depth * width) + solving, weights * (2.3 * width + 60)
    return plan.batch * row + update

"""blend's default settings: how large a network a table deserves, and how long it trains.

Work is counted in multiplications and never in seconds, so every machine trains the same model.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tabfill.model import gaussian
from tabfill.model.methods.base import FEWEST_ROWS_TO_HOLD_OUT, SMALL_ROWS, STEPS_PER_CALL, Problem

TINY_ROWS = 300  # Fewer rows than this hold out too few to tell whether training still gains.
LARGE_ROWS = 10_000  # From here a table is short of steps rather than of rows, so one network gains as much as two.
SCARCE_ROWS_PER_ENTRY = 30  # With fewer, a network overfits unless it is held back.
STANDARD_WORK, STANDARD_CELLS = 1e11, 200_000  # So large a table takes two cores about four seconds.
FAST_WORK, BEST_WORK = 1e10, 2.5e12
WORK_WORTH_OPTIMISING = 2e10  # Less is over before the compiler's optimisations have paid for themselves.
STEP_RANGE = (60, 20_000)  # Fewer hardly get past the warm-up, and more keep the user waiting.
GAUSSIAN_SIZE = 160  # The solver's work grows with its square.
CLIP_DEVIATIONS = 1.5  # Not for a small table, whose distributions are too rough to hold the other guesses.


class Recipe(NamedTuple):
    """A network and the most that it may train. The defaults are those of a small table."""

    work: float
    steps: float
    members: int  # 1 stands for one member with two replicas.
    width: int = 48
    depth: int = 1
    batch: int = 128
    learning_rate: float = 0.04
    dropout: float = 0.1


def choose_settings(problem: Problem) -> dict[str, Any]:
    is_small = problem.rows < SMALL_ROWS
    recipe, solver_steps = _recipe(problem), _solver_steps(problem)
    step_work = _step_work(problem, recipe, solver_steps)
    affordable = recipe.work / step_work / 2
    pairs, steps = _share_out(recipe, affordable) if recipe.steps else (1, 0)
    settings = {
        "width": recipe.width,
        "depth": recipe.depth,
        "batch": recipe.batch,
        "steps": steps,
        "members": min(recipe.members, 2 * pairs),
        "replicas": 2 if recipe.members == 1 else 1,
        "learning_rate": recipe.learning_rate,
        "dropout": recipe.dropout,
        # The more holes a table has of its own, the fewer need to be made.
        "hide": round(float(np.clip(0.28 - 0.4 * problem.hole_share, 0.2, 0.28)), 2),
        "solver_steps": solver_steps,
        "bend": True,
        "surprises": True,
        "leash": 0.0 if is_small else CLIP_DEVIATIONS,
        "optimise": pairs * steps * step_work > WORK_WORTH_OPTIMISING,
    }
    # An extension is twice as long as the first round, so it triples the work.
    if TINY_ROWS <= problem.rows < SMALL_ROWS and problem.effort != "fast" and affordable >= 3 * pairs * steps:
        settings["extensions"] = 1
    if problem.rows < SCARCE_ROWS_PER_ENTRY * (problem.layout.numbers + problem.layout.classes):
        settings |= {"dropout": 0.25, "weight_decay": 0.2} | ({"learning_rate": 0.02} if recipe.depth > 1 else {})
    return settings


def _share_out(recipe: Recipe, affordable: float) -> tuple[int, int]:
    """How many pairs of networks train, one on each of two cores, and for how many steps."""
    pairs = int(np.clip(round(affordable / recipe.steps), 1, max(1, recipe.members // 2)))
    return pairs, int(np.clip(min(affordable / pairs, recipe.steps), *STEP_RANGE)) // STEPS_PER_CALL * STEPS_PER_CALL


def _has_low_rank(problem: Problem) -> bool:
    return len(gaussian.dimensions(problem.layout, GAUSSIAN_SIZE)) > gaussian.DENSE_LIMIT


def _solver_steps(problem: Problem) -> int:
    """A precision matrix of low rank is nearly diagonal, so few steps solve it."""
    if problem.rows >= LARGE_ROWS or _has_low_rank(problem):
        return 6
    return 20 if problem.rows < SMALL_ROWS else 10


def _recipe(problem: Problem) -> Recipe:
    rows, columns = problem.rows, problem.layout.columns
    if rows < FEWEST_ROWS_TO_HOLD_OUT:
        # Nothing could check a network. Untrained, it gives each column's own distribution.
        return Recipe(FAST_WORK, steps=0, members=2, dropout=0.0)
    if rows < SMALL_ROWS:
        if problem.effort == "fast":
            return Recipe(STANDARD_WORK, steps=100, members=2)
        if problem.effort == "best":
            return Recipe(BEST_WORK, steps=200, members=24, width=64, depth=2, learning_rate=0.025, dropout=0.15)
        # A wide table spends seconds on its columns before it trains.
        work = (1.3 if _has_low_rank(problem) else 2.3) * STANDARD_WORK
        return Recipe(work, steps=100 if rows < TINY_ROWS else 170, members=4)

    def by_epochs(work: float, epochs: int, batch: int, dropout: float = 0.0, **others: Any) -> Recipe:
        return Recipe(work, epochs * rows / batch, batch=batch, dropout=dropout, **others)

    if problem.effort == "fast":
        work = FAST_WORK * max(1, min(columns, 60) / 10) ** 1.4  # More columns have more relations to learn.
        return by_epochs(work, epochs=30, batch=512, members=1, depth=2, learning_rate=0.06)
    if problem.effort == "best":
        best = partial(by_epochs, BEST_WORK, members=16, depth=3, learning_rate=0.025)
        if rows < LARGE_ROWS:
            return best(epochs=150, batch=512, width=96, dropout=0.1)
        return best(epochs=110, batch=1024, width=112, dropout=0.05)
    width, depth = (64, 3) if columns <= 20 else (96, 2)
    standard = partial(by_epochs, epochs=80, width=width, depth=depth)
    if rows < LARGE_ROWS:
        return standard(3 * STANDARD_WORK, batch=512, members=2, learning_rate=0.025)
    work = STANDARD_WORK * float(np.clip(rows * columns / STANDARD_CELLS, 1, 4)) ** 0.8  # At most three times as long.
    return standard(work, batch=1024, members=1, learning_rate=0.06)


def _step_work(problem: Problem, recipe: Recipe, solver_steps: int) -> float:
    """The constants, from profiles, price the work around the matrix products."""
    layout, width = problem.layout, recipe.width
    ends = 2 * (layout.numbers * (layout.knots + 1) + layout.classes)
    size = len(gaussian.dimensions(layout, GAUSSIAN_SIZE))
    weights = (ends + 3 * recipe.depth * width) * width
    solving = solver_steps * size * (0.4 * min(size, gaussian.DENSE_LIMIT) + 50)
    row, update = weights + 70 * (ends + recipe.depth * width) + solving, weights * (2.3 * width + 60)
    return recipe.batch * row + update

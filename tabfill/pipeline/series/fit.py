"""Train a series model beside the rows' own, and keep it where held-out cells show a clear gain."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tabfill.checkpoint.manifest import Profile
from tabfill.columns.base import Values
from tabfill.context import naming
from tabfill.context.description import Context
from tabfill.context.grid import TimeGrid, calendar_periods, find_grid, strongest_period
from tabfill.context.habits import Habits, copy_constants, find_habits
from tabfill.context.keys import Keys, Places, in_order
from tabfill.context.sampling import select
from tabfill.model.layout import Indices, Matrix
from tabfill.model.runtime.devices import Runtime
from tabfill.model.series import fitting, hiding
from tabfill.model.series.designing import choose_design
from tabfill.model.series.model import to_arrays
from tabfill.model.series.stretch import lay_out
from tabfill.model.series.weighing import weigh
from tabfill.model.training.fit import Trained
from tabfill.model.training.scoring import HeldOut
from tabfill.pipeline.encoding import Encoding
from tabfill.pipeline.series.choosing import Keyed
from tabfill.threads import in_background

CLEAR_GAIN = 0.03  # Of the held-out error of the rows' own model.
FEW_HELD_OUT, STRONG_QUICK_GAIN = 100, 0.15  # So few held-out rows cannot overrule so strong a quick test.


class Fitted(NamedTuple):
    trained: Trained
    """The rows' own model, with the errors of both models together."""
    context: Context | None
    arrays: dict[str, Matrix]
    held_out: HeldOut | None = None


def fit_with_context(
    profile: Profile,
    sample: Values,
    sample_words: Values,
    keyed: Keyed,
    fit_rows: Callable[[Matrix, Indices | slice], Trained],
    seed: int,
    runtime: Runtime,
) -> Fitted:
    encoding, rng, keys = Encoding(profile.schema), np.random.default_rng([seed, 2**32]), keyed.keys
    places, values, words = keyed.gather() if keyed.gather else (keyed.places, sample, sample_words)
    order = in_order(places, values)
    is_chosen = select(places, len(order), values.shape[1]).holds(places)[order] | bool(keyed.gather)
    rows, spare = order[is_chosen], np.concatenate([order[~is_chosen], np.flatnonzero(np.isnan(places.times))])
    places, others = Places(places.groups[rows], places.times[rows]), values[spare]
    fillable = _fillable(profile, keys, values[rows])
    may_rise = [index for index in fillable if keys.time and profile.schema.used[index].kind == "continuous"]
    habits = find_habits(places.groups, values[rows], fillable, may_rise)
    matrix = encoding.matrix(copy_constants(habits, places.groups, values[rows], keyed.looks_ahead), words[rows])
    columns = sorted(int(encoding.positions[index]) for index in fillable if index not in habits.constant)
    grid, groups = find_grid(places, keys.in_seconds), np.unique(places.groups, return_inverse=True)[1]
    steps, numbers = grid.steps(places.times), [column for column in columns if column < encoding.numbers]
    design = choose_design(
        encoding.layout(2),
        columns,
        groups,
        steps,
        matrix,
        looks_ahead=keyed.looks_ahead,
        regular=grid.regular,
        periods=_periods(keys, grid, groups, steps, matrix[:, numbers]),
        dated=keys.in_seconds,
    )
    held, latest = hiding.held_out(groups, steps, rng)
    stretch, effort = lay_out(design, groups, steps, matrix), profile.modelling.effort

    def fit_sample() -> Trained:
        return fit_rows(encoding.matrix(sample, sample_words), slice(None))

    with in_background(partial(fitting.train, design, stretch, held, effort, rng), runtime.workers > 1) as result:
        # The rows' own model must not have seen the rows on which it is weighed against the others.
        if keyed.gather:
            trained = fit_sample()
        else:
            unheld = np.vstack([matrix[~held], encoding.matrix(others, words[spare])])
            trained = fit_rows(unheld, np.concatenate([rows[~held], spare]))
        parts = result()
    model, errors, gain, held_out = weigh(
        design,
        parts,
        matrix,
        held,
        latest,
        lambda shown, wanted: trained.ensemble.fill(shown, wanted, runtime, None, True, encoding.refiners),
    )
    is_clear = gain >= CLEAR_GAIN or (held.sum() < FEW_HELD_OUT and keyed.gain >= STRONG_QUICK_GAIN)
    has_exact_fills = bool(keyed.traits) or _has_holed_constant(profile, habits)
    if profile.modelling.context == "auto" and not is_clear and not has_exact_fills:
        return Fitted(trained if keyed.gather else fit_sample(), None, {})
    together = [errors.get(column) if column in columns else pair for column, pair in enumerate(trained.errors)]
    return Fitted(
        trained._replace(errors=together), Context(keys, grid, habits, design, keyed.traits), to_arrays(model), held_out
    )


def _fillable(profile: Profile, keys: Keys, values: Values) -> list[int]:
    """A column that only restates the date, or never varies, is left to its own row."""
    closed = (*keys.names, profile.schema.label)
    varies = np.fmin.reduce(values, initial=np.inf) < np.fmax.reduce(values, initial=-np.inf)
    return [
        index
        for index, column in enumerate(profile.schema.used)
        if varies[index] and column.kind != "date" and column.name not in closed
        if not (keys.in_seconds and naming.follows_the_calendar(column.name))
    ]


def _has_holed_constant(profile: Profile, habits: Habits) -> bool:
    return any(profile.hole_shares[profile.schema.used[index].name] for index in habits.constant)


def _periods(keys: Keys, grid: TimeGrid, groups: Indices, steps: Values, scores: Matrix) -> tuple[int, ...]:
    if not grid.regular:
        return ()
    sizes = np.bincount(groups)
    if keys.in_seconds:
        ends = np.cumsum(sizes)
        return calendar_periods(grid, float(np.median((steps[ends - 1] - steps[ends - sizes])[groups])))
    longest = groups == sizes.argmax()
    return strongest_period(steps[longest], scores[longest].astype(np.float64))

"""Test a series model's intervals on the known cells of a stretch that is unlike its history."""

from collections.abc import Callable

import numpy as np

from tabfill.model.fills import Fills
from tabfill.model.layout import Mask
from tabfill.model.series import filling, hiding
from tabfill.model.series.model import SeriesModel
from tabfill.model.series.stretch import Design, Stretch

COVERAGE = 0.9
FEWEST_CELLS = 20
MOST_FACTOR = 30


def with_checked_widths(
    design: Design, model: SeriesModel, stretch: Stretch, wanted: Mask, is_new: Mask, alone: Callable[[Mask], Fills]
) -> SeriesModel:
    """Widen each column's intervals until they cover gaps like the wanted ones, moved onto known cells of new rows.

    `alone` fills hidden cells from their own rows.
    """
    if not model.numbers or not wanted[is_new].any():
        return model
    truth, hidden = stretch.matrix[stretch.present], np.zeros_like(wanted)
    hidden[is_new] = hiding.like_the_table(wanted[is_new], np.random.default_rng(0))
    hidden &= ~np.isnan(truth)
    shown = stretch.matrix.copy()
    shown[stretch.present] = np.where(hidden, np.nan, truth)
    fills, informed = filling.fill(design, model, stretch._replace(matrix=shown), hidden, alone(hidden), COVERAGE)
    widths = model.numbers.widths.copy()
    for channel, column in enumerate(design.numbers):
        true, means, low, high = (part[informed[:, column], column] for part in (truth, *fills[:3]))
        if len(true) >= FEWEST_CELLS:
            needed = np.abs(true - means) / (np.where(true > means, high - means, means - low) + 1e-9)
            widths[channel] *= np.clip(np.quantile(needed, COVERAGE), 1, MOST_FACTOR)
    return model._replace(numbers=model.numbers._replace(widths=widths))

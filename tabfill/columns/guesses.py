"""The best guess at a number, where the mean on the model's scale is not it."""

from typing import Any

import numpy as np

from tabfill.columns.scales import Circular, Logarithmic, Scale
from tabfill.model.fills import Belief

SPIKE_CHANCE = 0.75
"""From this chance on, the spike's own value is the fill, although the mean lies a little off it."""
SLIGHT_VARIANCE = 0.1
"""Of a logarithm. It would lift the mean by just 5%, and a fill that close is better left at the median."""
MOST_LIFT = 0.84
"""In deviations: the 80th percentile. The mean of a very unsure amount is a value that hardly ever occurs."""
SEAM_SHARE, SEAM_CHANCE = 0.2, 0.03
"""A guess straddles a circle's cut if this share of the circle, on each side of it, has that chance."""


def refine_guesses(
    transform: Scale, centre: float, scale: float, spike: float | None, is_censored: bool, belief: Belief
) -> Any:
    """The belief and the spike are in z-scores."""
    guesses, chances, knots, stretches = belief
    scaled, places = guesses * scale + centre, knots.astype(float) * scale + centre
    if isinstance(transform, Circular):
        scaled = _mean_direction(transform, scaled, chances, places)
    elif isinstance(transform, Logarithmic) and not is_censored:
        scaled = _mean_amount(transform, scaled, chances, places, stretches())
    refined = (scaled - centre) / scale
    if spike is None:
        return refined
    is_likely = chances[:, np.abs(knots - spike).argmin()] >= (0.5 if is_censored else SPIKE_CHANCE)
    return np.where(is_likely, spike, refined)


def _mean_direction(circle: Circular, scaled: Any, chances: Any, places: Any) -> Any:
    turns = places / circle.period
    straddles = np.minimum(*((chances * side).sum(axis=1) for side in (turns < SEAM_SHARE, turns > 1 - SEAM_SHARE)))
    direction = np.angle((chances * np.exp(2j * np.pi * turns)).sum(axis=1)) / (2 * np.pi) % 1
    return np.where(straddles > SEAM_CHANCE, direction * circle.period, scaled)


def _mean_amount(logarithm: Logarithmic, scaled: Any, chances: Any, places: Any, stretches: Any) -> Any:
    """The mean of the logarithms stands for too small an amount where it is unsure, and fills would not add up."""
    deviations = places - (chances * places).sum(axis=1, keepdims=True)
    variances = (chances * np.square(deviations)).sum(axis=1)
    # A value that is known exactly is still shared between two knots, which is no doubt about it.
    blur = (chances * np.square(np.gradient(places))).sum(axis=1) / 4
    doubt = np.minimum(np.square(stretches) * variances, variances - blur)
    shrink = np.sqrt(np.maximum(doubt - SLIGHT_VARIANCE, 0) / (variances + 1e-12))
    amounts = logarithm.inverse((scaled[:, None] + shrink[:, None] * deviations).clip(places[0], places[-1]))
    mean = logarithm.forward((chances * amounts).sum(axis=1))
    reach = MOST_LIFT * np.sqrt(np.maximum(doubt, 0))
    return mean.clip(scaled - reach, scaled + reach)

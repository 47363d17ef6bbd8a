"""Fill or draw the holes of one window from its other rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tabfill.checkpoint.manifest import Profile
from tabfill.context.description import Context
from tabfill.context.habits import copy_constants
from tabfill.context.windows import Records, Window
from tabfill.model.fills import Fills
from tabfill.model.layout import Mask
from tabfill.model.prediction.ensemble import Ensemble
from tabfill.model.runtime.devices import Runtime
from tabfill.model.series import filling
from tabfill.model.series.model import SeriesModel
from tabfill.model.series.rechecking import COVERAGE, with_checked_widths
from tabfill.model.series.stretch import lay_out
from tabfill.pipeline.encoding import Encoding
from tabfill.pipeline.series.answers import ANSWER, Question
from tabfill.pipeline.series.decoding import WindowEncoding
from tabfill.pipeline.series.seasons import without_unseen


@dataclass(frozen=True)
class WindowFiller:
    profile: Profile
    context: Context
    model: SeriesModel
    ensemble: Ensemble
    runtime: Runtime

    def answer(self, window: Window, question: Question) -> Records:
        """A record for each wanted cell that other rows say something about."""
        design, groups = self.context.design, window.places.groups
        values = copy_constants(self.context.habits, groups, window.values, design.looks_ahead)
        copied = window.wanted & ~np.isnan(values)
        usual = Encoding(self.profile.schema)
        encoding = WindowEncoding(self.profile.schema, self.context, groups, values)
        wanted = usual.mask(window.wanted & ~copied)
        wanted[:, np.setdiff1d(np.arange(wanted.shape[1]), (*design.numbers, *design.categories))] = False
        shown = usual.matrix(without_unseen(usual.columns, self.profile.seasonal, values), window.words)
        own = self.ensemble.fill(shown, wanted, self.runtime, question.coverage, True, usual.refiners)
        stretch = lay_out(
            design, np.unique(groups, return_inverse=True)[1], window.places.times, encoding.wide.matrix(values)
        )
        model = self.model
        # Later rows would have a say in the widths, so a model that must not look ahead keeps its own.
        if (question.draw or question.coverage) and design.looks_ahead and encoding.is_beyond_history:

            def alone(hidden: Mask) -> Fills:
                return self.ensemble.fill(np.where(hidden, np.nan, shown), hidden, self.runtime, COVERAGE, True, {})

            model = with_checked_widths(design, model, stretch, wanted, window.rows >= 0, alone)
        if question.draw:
            rng = np.random.default_rng([question.seed, question.draw, window.label % 2**63])
            drawn = filling.draw(design, model, stretch, wanted, own, rng)
            fills, informed = own._replace(values=drawn), ~np.isnan(drawn)
        else:
            fills, informed = filling.fill(design, model, stretch, wanted, own, question.coverage)
        informed = informed[:, usual.positions]
        filled = low = high = encoding.fills(fills.values, informed, own.values)
        if question.coverage:
            numbers = informed & np.array([column.is_ordered for column in usual.columns])
            low, high = encoding.ends(fills.low, numbers), encoding.ends(fills.high, numbers)
            # An interval of angles may run through the column's start, and then its low end is the higher.
            low, high = (
                np.where(low <= high, join(end, filled), end) for join, end in ((np.fmin, low), (np.fmax, high))
            )
        rows, columns = np.nonzero(copied | informed)
        is_exact = copied[rows, columns]
        confidence = np.where(is_exact, 1, fills.confidence[rows, usual.positions[columns]])
        answers = np.empty(len(rows), ANSWER)
        parts: tuple[Any, ...] = (window.rows[rows], columns, *(part[rows, columns] for part in (filled, low, high)))
        for name, part in zip(ANSWER.names or (), (*parts, confidence, is_exact), strict=True):
            answers[name] = part
        return answers

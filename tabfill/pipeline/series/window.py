"""Fill or draw the holes of one window from its other rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import structs

from tabfill.checkpoint.manifest import Profile
from tabfill.columns.base import Values
from tabfill.columns.numbers import NumberColumn
from tabfill.context.description import Context
from tabfill.context.habits import copy_constants, never_falling, within_sight
from tabfill.context.windows import Records, Window
from tabfill.model.layout import Matrix
from tabfill.model.prediction.ensemble import Ensemble
from tabfill.model.runtime.devices import Runtime
from tabfill.model.series import filling
from tabfill.model.series.model import SeriesModel
from tabfill.model.series.stretch import lay_out
from tabfill.pipeline.encoding import Encoding
from tabfill.pipeline.series.answers import ANSWER, Question
from tabfill.pipeline.series.seasons import without_unseen
from tabfill.tables.batches import Flags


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
        usual, wide = Encoding(self.profile.schema), self._wide_encoding(values)
        wanted = usual.mask(window.wanted & ~copied)
        wanted[:, np.setdiff1d(np.arange(wanted.shape[1]), (*design.numbers, *design.categories))] = False
        shown = usual.matrix(without_unseen(usual.columns, self.profile.seasonal, values))
        own = self.ensemble.fill(shown, wanted, self.runtime, question.coverage, True, usual.refiners)
        stretch = lay_out(design, np.unique(groups, return_inverse=True)[1], window.places.times, wide.matrix(values))
        if question.draw:
            rng = np.random.default_rng([question.seed, question.draw, window.label % 2**63])
            drawn = filling.draw(design, self.model, stretch, wanted, own, rng)
            fills, informed = own._replace(values=drawn), ~np.isnan(drawn)
        else:
            fills, informed = filling.fill(design, self.model, stretch, wanted, own, question.coverage)
        informed = informed[:, usual.positions]
        filled = low = high = self._decode(wide, fills.values, informed, values, window)
        if question.coverage:
            numbers = informed & np.array([column.is_ordered for column in usual.columns])
            low = np.fmin(self._decode(wide, fills.low, numbers, values, window), filled)
            high = np.fmax(self._decode(wide, fills.high, numbers, values, window), filled)
        rows, columns = np.nonzero(copied | informed)
        is_exact = copied[rows, columns]
        confidence = np.where(is_exact, 1, fills.confidence[rows, usual.positions[columns]])
        answers = np.empty(len(rows), ANSWER)
        parts: tuple[Any, ...] = (window.rows[rows], columns, *(part[rows, columns] for part in (filled, low, high)))
        for name, part in zip(ANSWER.names or (), (*parts, confidence, is_exact), strict=True):
            answers[name] = part
        return answers

    def _wide_encoding(self, values: Values) -> Encoding:
        """A series may leave the range that the model was fitted on, and its fills must be free to follow."""
        schema, wider = self.profile.schema, {}
        for index, column in enumerate(schema.used):
            if isinstance(column, NumberColumn):
                low = float(np.fmin.reduce(values[:, index], initial=column.low))
                high = float(np.fmax.reduce(values[:, index], initial=column.high))
                room = high - low if index in self.context.habits.cumulative else 0
                wider[column.name] = structs.replace(column, low=low, high=high + room)
        return Encoding(structs.replace(schema, columns=[wider.get(column.name, column) for column in schema.columns]))

    def _decode(self, wide: Encoding, matrix: Matrix, cells: Flags, known: Values, window: Window) -> Values:
        """A fill leaves the fitted range only as far as a known value beside it does."""
        decoded, groups, looks_ahead = (
            wide.decode(matrix, cells, known),
            window.places.groups,
            self.context.design.looks_ahead,
        )
        for index, (column, widened) in enumerate(zip(self.profile.schema.used, wide.columns, strict=True)):
            if not isinstance(column, NumberColumn) or not cells[:, index].any():
                continue
            if index in self.context.habits.cumulative:
                decoded[:, index] = never_falling(
                    groups, known[:, index], decoded[:, index], cells[:, index], looks_ahead
                )
            elif column != widened:
                # Given bounds stand in for the range, and are kept already.
                low = column.low if column.bounds[0] is None else -np.inf
                high = column.high if column.bounds[1] is None else np.inf
                decoded[:, index] = within_sight(groups, known[:, index], decoded[:, index], low, high, looks_ahead)
        return decoded

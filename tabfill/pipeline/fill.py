"""The third stage: plan, predict, spell and count, for each batch of one table."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import structs

from tabfill.checkpoint.manifest import Profile
from tabfill.columns.reader import SchemaReader
from tabfill.columns.rules.stated import parse_stated
from tabfill.columns.schema import Grid
from tabfill.context.description import describe_model_context
from tabfill.context.keys import Keys
from tabfill.errors import TabfillError, listed
from tabfill.model.fills import MatrixFiller
from tabfill.model.layout import Matrix
from tabfill.model.runtime.devices import Runtime
from tabfill.options import Filling, Reading, find_columns
from tabfill.pipeline import predict
from tabfill.pipeline.changes import USUAL_INTERVAL, FilledBatch
from tabfill.pipeline.count import count_broken_rules, count_fills, count_given, count_input, heed_trust, start_report
from tabfill.pipeline.encoding import Encoding
from tabfill.pipeline.given import GivenFills
from tabfill.pipeline.plan import Plan, is_left_as_ticked, plan_fill
from tabfill.pipeline.reconcile import Drawing, Errors, Reconciler
from tabfill.pipeline.series.answers import NO_ANSWERS, Answers, Question
from tabfill.pipeline.series.seasons import unseen_rows, with_wider_intervals, without_unseen
from tabfill.pipeline.series.survey import Batches, History, Linked, Survey
from tabfill.pipeline.series.traits import count_copies, flag_copies
from tabfill.pipeline.spell import Destination, added_suffixes, spell
from tabfill.pipeline.trust import Trust
from tabfill.tables.batches import Edits, Rows, emptying, split_rows
from tabfill.tables.sampling import sample_rows
lazy from tabfill.model.prediction.ensemble import Ensemble

DRAW_COLUMNS = (".imp", ".id")


@dataclass(frozen=True)
class Predictor[Model: MatrixFiller]:
    """What filling needs of a model. Other rows inform a fill only after `Filler.survey`."""

    profile: Profile
    load: Callable[[], Model]
    """Called only for a batch that needs the model, so a table without holes neither trains nor imports JAX."""
    runtime: Runtime
    is_of_history: bool = True
    """It was fitted on another table than the one to fill."""
    linked: Linked | None = None
    """None if it is surely no series model."""
    errors: Callable[[], Errors] = tuple
    """Each used column's held-out errors, once the model is loaded."""
    trust: Callable[[], Sequence[Trust]] = tuple
    among: Callable[[Matrix], Model | None] | None = None
    """The model as these rows of the table correct it, if similar rows help. None if they surely do not."""

    @property
    def needs_all_rows(self) -> bool:
        return bool(self.among or (self.linked and self.linked.looks_ahead))


class _Prepared(NamedTuple):
    rows: Rows
    """With their given fills."""
    grid: Grid
    plan: Plan
    answers: Answers
    rest: Plan
    """What other rows leave to each row's own model."""


class Filler[Model: MatrixFiller]:
    """Fills the batches of one table, and keeps the report on them."""

    def __init__(
        self,
        predictor: Predictor[Model],
        names: list[str],
        filling: Filling,
        reading: Reading,
        constants: Mapping[str, str | None] = {},
        reviewers: Sequence[Callable[[FilledBatch], None]] = (),
    ) -> None:
        """`constants` are columns that the table's path gives. Each reviewer is shown every batch, in order."""
        profile, self._reviewers = predictor.profile, reviewers
        # A review has intervals even where the output does not.
        self._asked = structs.replace(filling, interval=filling.interval or USUAL_INTERVAL) if reviewers else filling
        self.predictor, self._encoding, self._filling, self._names = predictor, Encoding(profile.schema), filling, names
        self.reader = SchemaReader(profile.schema, names, reading, profile.reading, constants)
        self._chosen = set(find_columns(filling.columns, names) or names)
        self._stated = parse_stated(profile.modelling, profile.schema.used)
        self._reconciler = profile.constraints and Reconciler(profile, profile.constraints, self._stated, self._asked)
        has_one_hot = bool(profile.constraints and profile.constraints.one_hot)
        self._is_scored = has_one_hot or self._asked.interval is not None or filling.min_confidence is not None
        self._given = self._given_fills()
        self.report = start_report(profile, self.reader, names, self._given.names, predictor.is_of_history)
        self._closed = [self._why_closed(place) for place in range(len(self.reader.columns))]
        places = {source: place for place, source in enumerate(self.reader.sources)}
        self._fillable = {name: places[name] for name in names if name in places and not self._closed[places[name]]}
        columns = {name: self.reader.columns[place] for name, place in self._fillable.items()}
        self.words = {name: list(map(str, column.labels)) for name, column in columns.items() if column.labels}
        """What fills may add to each column of categories."""
        linked, workers, may_guess = predictor.linked, predictor.runtime.workers, filling.min_trust is None
        self._survey = Survey(linked, self.reader, self._read, self._chosen, workers, may_guess) if linked else None
        self._keys: Keys | None = None
        self._pool: Matrix | None = None
        self._flagged = list(self._survey.traits.sources.values()) if self._survey and filling.flags else []
        self._flagged += self._given.names if filling.flags else []
        self.refuse_clashes([name + "_imputed" for name in self._flagged])
        self.refuse_clashes([name + end for name, column in columns.items() for end in added_suffixes(column, filling)])

    def refuse_clashes(self, added: list[str]) -> None:
        if clashes := sorted(set(added) & set(self._names)):
            raise TabfillError(f"the input already has {listed(clashes)}, which would be added; rename or drop it")

    def survey(self, batches: Batches | None, history: Iterable[History] = ()) -> None:
        """Read the rows that may inform each other. A stream has no `batches`, and is read as it is filled."""

        def labelled(parts: Iterable[Rows]) -> Iterator[Rows]:
            given = self._given_fills()
            return (given.apply(rows)[0] for rows in parts)

        if self._survey:
            context = self._survey.read((lambda: labelled(batches())) if batches else None, history)
            self.report.context, self._keys = describe_model_context(context), context.keys if context else None
            self.words |= self._survey.traits.words()
        if self.predictor.among and batches and not self._keys:
            sample, _ = sample_rows((part for rows in labelled(batches()) for part in split_rows(rows)), seed=0)
            reader = self.reader.fork()
            self._pool = self._encoding.matrix(self._read(reader, sample)[1].values, reader.words(sample))

    def fill(self, rows: Rows) -> Edits:
        return self.start_fill(rows)()

    def start_fill(self, rows: Rows) -> Callable[[], Edits]:
        """Read a batch, and return the rest of its work, which may run while the next batch is read."""
        batch = self._prepare(rows, Question(self._asked.interval))
        # Training, if it is still due, must run here, where Ctrl-C reaches it.
        model = self._model if batch.rest.for_model.any() else None
        return partial(self._finish_fill, batch, model)

    @cached_property
    def _model(self) -> Model:
        if self.predictor.among and self._pool is not None and (model := self.predictor.among(self._pool)):
            self.report.context = describe_model_context(None, similar_rows=True)
            return model
        return self.predictor.load()

    def _prepare(self, rows: Rows, question: Question) -> _Prepared:
        rows, given = self._given.apply(rows)
        grid, plan = self._read(self.reader, rows)
        if question.draw <= 1:
            count_input(self.report, self.reader, rows, grid, plan.values, self._chosen)
            count_given(self.report, given)
            count_broken_rules(self.report, self._stated, plan.columns, grid)
        answers = self._survey.answers(rows, question) if self._survey else NO_ANSWERS
        answers = answers._replace(given=given)
        rest, seasonal = answers.rest_of(plan), self.predictor.profile.seasonal
        if seasonal and question.draw <= 1:
            self.report.out_of_season += int(rest.for_model[unseen_rows(plan.columns, seasonal, plan.values)].sum())
        rest = rest._replace(values=without_unseen(plan.columns, seasonal, plan.values), words=self.reader.words(rows))
        return _Prepared(rows, grid, plan, answers, rest)

    def _finish_fill(self, batch: _Prepared, model: MatrixFiller | None) -> Edits:
        _, _, plan, answers, rest = batch
        completed = predict.certain(plan)
        if model is not None:
            completed = predict.best_guesses(
                rest, self._encoding, model, self.predictor.runtime, self._asked, self._is_scored
            )
            unseen = unseen_rows(plan.columns, self.predictor.profile.seasonal, plan.values)
            completed = with_wider_intervals(rest, unseen, completed)
        plan, completed = self._reconcile(*answers.merge(plan, completed), None)
        if self._filling.min_confidence is not None:
            plan = plan.leaving(completed.confidence < self._filling.min_confidence, "unsure")
        return self._deliver(batch, plan, completed, draw=0)

    def draw(self: Filler[Ensemble], rows: Rows, number: int, seed: int) -> Edits:
        """The report describes draw 1. Draw 0 is the rows as they are, with every hole empty."""
        if not number:
            return self._emptied(rows)
        rows, _, plan, answers, rest = batch = self._prepare(rows, Question(None, number, seed))
        completed = predict.certain(plan)
        if rest.for_model.any():
            model = self.predictor.load()
            completed = predict.draw(rest, self._encoding, model, self.predictor.runtime, seed, number, rows.start)
        plan, completed = self._reconcile(*answers.merge(plan, completed), Drawing(seed, number, rows.start))
        return self._deliver(batch, plan, completed, number)

    def long_draw(self: Filler[Ensemble], rows: Rows, number: int, seed: int) -> Edits:
        """A draw in mice's long format."""
        edits, count = self.draw(rows, number, seed), rows.frame.height
        labels = (np.full(count, number), np.arange(rows.start + 1, rows.start + count + 1))
        edits.before = [pl.Series(name, values) for name, values in zip(DRAW_COLUMNS, labels, strict=True)]
        return edits

    def _emptied(self, rows: Rows) -> Edits:
        values, holes = self.reader.read(rows)
        plan = Plan(self.reader.columns, values, holes, np.zeros_like(holes), np.zeros_like(holes), {})
        edits = self._edits(rows, plan, predict.certain(plan), NO_ANSWERS, is_counted=False)
        types = dict(rows.frame.schema) | {name: cells.dtype for name, (_, cells) in edits.cells.items()}
        empty = self.reader.by_source(holes)
        empty |= {name: self.reader.other_holes(rows, name) for name in self.reader.others if rows.from_text}
        return Edits(emptying(empty, types).cells, after=edits.after)

    def _given_fills(self) -> GivenFills:
        return GivenFills.of_model(self.predictor.profile, self.reader, self._names, self._chosen)

    def _why_closed(self, place: int) -> str | None:
        column, source, profile = self.reader.columns[place], self.reader.sources[place], self.predictor.profile
        if source not in self._chosen:
            return "not_chosen"
        if column.name == profile.schema.label:
            return "label"
        if source in self._given.names:
            return "no_label_above"
        if self._filling.fill_all:
            return None
        if column.kind == "date":
            return "date"
        if column.name in profile.numbered_keys:
            return "key"
        return "tick_box" if is_left_as_ticked(profile, column) else None

    def _read(self, reader: SchemaReader, rows: Rows) -> tuple[Grid, Plan]:
        grid, profile = reader.read(rows), self.predictor.profile
        return grid, plan_fill(profile, self._stated, list(reader.columns), grid, self._closed, self._filling.fill_all)

    def _reconcile(
        self, plan: Plan, completed: predict.Completed, drawing: Drawing | None
    ) -> tuple[Plan, predict.Completed]:
        if plan.for_model.any():
            plan = heed_trust(self.report, self.reader, plan, self.predictor.trust(), self._filling.min_trust)
        if not self._reconciler or not plan.for_model.any():
            return plan, completed
        return self._reconciler.reconcile(plan, completed, self.predictor.errors(), drawing)

    def _deliver(self, batch: _Prepared, plan: Plan, completed: predict.Completed, draw: int) -> Edits:
        rows, grid, _, answers, _ = batch
        edits = self._edits(rows, plan, completed, answers, is_counted=draw <= 1)
        table = self.reader, self._chosen, frozenset(self._given.constants), self._keys
        filled = FilledBatch(*table, rows, grid, plan, completed, answers, edits, draw)
        for review in self._reviewers:
            review(filled)
        return edits

    def _edits(self, rows: Rows, plan: Plan, completed: predict.Completed, answers: Answers, is_counted: bool) -> Edits:
        destinations = [
            Destination(place, name, self.reader.target_type(rows, place)) for name, place in self._fillable.items()
        ]
        edits = spell(plan, completed, destinations, self._filling)
        if is_counted:
            count_fills(self.report, self.reader, plan, edits)
            count_copies(self.report, answers.copies)
        copies = Edits(answers.copies.edits.cells | answers.given.cells)
        edits.cells |= copies.cells
        edits.after += [flag_copies(copies, name, rows.frame.height) for name in self._flagged]
        return edits

"""Pass a table's batches through a Filler, into the outputs of `impute`."""

from functools import partial
from typing import Any

from tabfill.cli.steps import Advance
from tabfill.columns.typing import type_rows
from tabfill.pipeline.fill import DRAW_COLUMNS, Filler
from tabfill.tables.formats import Table, Target
from tabfill.threads import in_parallel
lazy from tabfill.model.prediction.ensemble import Ensemble


def write_fills(table: Table, filler: Filler[Ensemble], target: Target, is_file: bool, advance: Advance) -> None:
    writer = target.writer(table, partial(type_rows, filler.reader.fork()), filler.words)
    started = ((batch, filler.start_fill(batch.rows())) for batch in table.batches())
    # A file is read a batch ahead of the model. A pipe is not, as its next batch may be long in coming.
    mapping = partial(in_parallel, workers=1) if is_file and filler.predictor.runtime.workers > 1 else map
    for batch, edits in mapping(lambda pair: (pair[0], pair[1]()), started):
        advance("Filling", _share_done(filler, batch))
        writer.write(batch, edits)
    writer.finish()


def write_draws(
    table: Table,
    filler: Filler[Ensemble],
    targets: list[Target],
    numbers: range,
    is_split: bool,
    seed: int,
    advance: Advance,
) -> None:
    """Files of their own are written in one pass over the table. One long file takes a pass a draw."""
    writers = [
        target.writer(table, partial(type_rows, filler.reader.fork()), filler.words, stacks_copies=not is_split)
        for target in targets
    ]
    if is_split:
        passes, draw = [list(zip(writers, numbers, strict=True))], filler.draw
    else:
        filler.refuse_clashes(list(DRAW_COLUMNS))
        passes, draw = [[(writers[0], number)] for number in numbers], filler.long_draw
    for done, copies in enumerate(passes):
        for batch in table.batches():
            rows, share = batch.rows(), _share_done(filler, batch)
            for writer, number in copies:
                edits = draw(rows, number, seed)
                advance("Filling", share and (done + share) / len(passes))
                writer.write(batch, edits)
    for writer in writers:
        writer.finish()


def _share_done(filler: Filler[Ensemble], batch: Any) -> float | None:
    """Only a table that was profiled has a known length."""
    return (
        None if filler.predictor.is_of_history else (batch.start + len(batch)) / max(1, filler.predictor.profile.rows)
    )

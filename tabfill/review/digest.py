"""All that the page needs of a table's batches, in bounded memory."""

from collections import Counter
from functools import partial

import numpy as np

from tabfill.columns.base import Values
from tabfill.columns.long import LongColumn
from tabfill.context.keys import Keys
from tabfill.pipeline.changes import FilledBatch
from tabfill.pipeline.series.reading import read_places
from tabfill.review import notable
from tabfill.review.samples import Cells, Distributions, Key, cells_of
from tabfill.review.tracks import Track

SAMPLED_CELLS, SAMPLE_SIZES = 1_000_000, (200, 5000)
MOST_TRACKS = 12


class Digest:
    def __init__(self) -> None:
        self.sources, self.distributions, self.tracks = Counter[str](), dict[Key, Distributions](), dict[Key, Track]()
        self.widest, self.least_sure, self.rarest = (notable.Shortlist() for _ in range(3))
        self.keys: Keys | None = None
        self._rows, self._rng = 0, np.random.default_rng(0)

    def add(self, file: str | None, batch: FilledBatch) -> None:
        """Of several draws, the first is described."""
        if batch.draw > 1:
            return
        self.sources += batch.count_sources()
        ranks, parts = self._rng.random(batch.rows.frame.height), list(cells_of(batch))
        count = sum(len(one.variables) if isinstance(one, LongColumn) else 1 for one in batch.plan.columns)
        size = int(np.clip(SAMPLED_CELLS // max(1, count), *SAMPLE_SIZES))
        for cells in parts:
            self.distributions.setdefault(cells.key, Distributions(cells.column, size)).add(cells, ranks)
        self._shortlist(file, batch, [cells for cells in parts if cells.is_filled.any()])
        if batch.keys and batch.keys.time:
            self.keys = batch.keys
            self._track(batch, batch.keys, parts, ranks)
        self._rows += batch.rows.frame.height

    def _shortlist(self, file: str | None, batch: FilledBatch, parts: list[Cells]) -> None:
        widest, least_sure, rarest = (list[notable.Candidate]() for _ in range(3))
        for cells in parts:
            rarest += notable.rarest_values(batch, cells, self.distributions[cells.key].observed.values)
            if not batch.draw and cells.column.is_ordered:
                widest += notable.widest_intervals(batch, cells)
            elif not batch.draw:
                least_sure += notable.lowest_confidences(batch, cells)
        for shortlist, candidates in ((self.widest, widest), (self.least_sure, least_sure), (self.rarest, rarest)):
            shortlist.add(file, batch, candidates)

    def _track(self, batch: FilledBatch, keys: Keys, parts: list[Cells], ranks: Values) -> None:
        places = read_places(batch.reader, keys, batch.rows, batch.grid, self._rows + 1)
        for cells in sorted(parts, key=lambda cells: -np.count_nonzero(cells.is_filled)):
            is_guessed = (cells.is_filled & ~batch.plan.exact[cells.rows, cells.place]).any()
            if cells.column.is_ordered and is_guessed and len(self.tracks) < MOST_TRACKS:
                self.tracks.setdefault(cells.key, Track(cells.column))
            if cells.key in self.tracks:
                self.tracks[cells.key].add(batch, cells, places, ranks, partial(_group_label, batch, keys))


def _group_label(batch: FilledBatch, keys: Keys, row: int) -> str:
    """An id that no model holds may be a person's, so a row's number stands for it."""
    pairs = enumerate(zip(batch.plan.columns, batch.reader.sources, strict=True))
    places = {column.name: place for place, (column, source) in pairs if source is not None}
    return ", ".join(
        f"{name}: {notable.cell_text(batch, places[name], row)}"
        if name in places
        else f"{name}: as in row {batch.rows.start + row + 1:,}"
        for name in keys.by
    )

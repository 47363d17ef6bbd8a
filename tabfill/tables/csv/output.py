"""Write a CSV file back by copying its bytes and splicing the edits in."""

from collections.abc import Iterable
from typing import IO

import numpy as np
import polars as pl
import pyarrow as pa

from tabfill.tables.arrow import take
from tabfill.tables.batches import Edits, Positions
from tabfill.tables.csv.batch import CsvBatch, looks_like_number
from tabfill.tables.csv.dialect import BYTE_ORDER_MARK
from tabfill.tables.csv.input import CsvInput
from tabfill.tables.csv.records import SPACE, slices
from tabfill.threads import in_parallel


class CsvCopy:
    def __init__(self, table: CsvInput, stream: IO[bytes], stacks_copies: bool = False) -> None:
        """With `stacks_copies` the rows come more than once, so titles, padding and notes are left out."""
        self._table, self._stream, self._stacks_copies = table, stream, stacks_copies
        self._dialect, self._separator = table.dialect, table.dialect.separator
        self._places = {name: place for place, name in enumerate(table.names)}
        self._quoted: dict[str, bool] = {}
        self._started, self._special = False, rf'[\x{ord(table.dialect.syntax.delimiter):02x}"\n\r]'
        header = table.preamble[slice(*table.dialect.header)] if table.dialect.header else b""
        self._header, self._quotes_names = header, header.rstrip().endswith(b'"') and header.lstrip().startswith(b'"')

    def write(self, batch: CsvBatch, edits: Edits) -> None:
        batch = batch.only_rows() if self._stacks_copies else batch
        self._emit(batch, edits, self._splice(batch, edits))

    def write_all(self, edited: Iterable[tuple[CsvBatch, Edits]]) -> None:
        """Like `write` for each, with the splicing on threads."""
        for parts in in_parallel(lambda pair: (*pair, self._splice(*pair)), edited):
            self._emit(*parts)

    def _emit(self, batch: CsvBatch, edits: Edits, content: bytes) -> None:
        if self._stacks_copies:
            tail = len(batch.text) - int(batch.records.ends[-1]) if len(batch) else len(content)
            rows = content[int(batch.records.starts[0]) : len(content) - tail] if len(batch) else b""
            content = rows + self._table.line_end if rows else b""
        if not self._started:
            content, self._started = self._preamble(edits) + content, True
        self._stream.write(self._table.transcoder.from_utf8(content))
        self._stream.flush()

    def finish(self) -> None:
        """Nothing is held back."""

    def _preamble(self, edits: Edits) -> bytes:
        preamble = self._table.preamble
        start = self._dialect.header[0] if self._dialect.header else len(preamble)
        titles, ending = preamble[:start], self._table.line_end if self._stacks_copies else b""
        if self._stacks_copies:
            titles = BYTE_ORDER_MARK * titles.startswith(BYTE_ORDER_MARK)
        if not self._dialect.header:
            return titles
        before, after = (
            [self._quote(pl.Series([column.name]), self._quotes_names)[0].encode() for column in side]
            for side in (edits.before, edits.after)
        )
        if before and len(self._dialect.header_cells) < len(self._places):
            before.append(b'""')
        return titles + self._separator.encode().join([*before, self._header, *after]) + ending

    def _quote(self, cells: pl.Series, always: bool, escape: str = '"') -> pl.Series:
        needed = cells.is_not_null() if always else cells.str.contains(self._special).fill_null(False)
        if not needed.any():
            return cells
        return ('"' + cells.str.replace_all('"', escape + '"', literal=True) + '"').zip_with(needed, cells)

    def _spell(self, batch: CsvBatch, cells: pl.Series, name: str | None = None) -> pl.Series:
        # Between spaces, or alone on its line, an empty cell would not be seen.
        empty = "NA" if self._dialect.syntax.run else '""' if len(self._places) == 1 and name is not None else ""
        if cells.null_count() == len(cells):
            return pl.repeat(empty, len(cells), eager=True)
        cells = cells.cast(pl.String)
        return self._quote(cells, self._always_quotes(batch, cells, name), batch.records.escape).fill_null(empty)

    def _always_quotes(self, batch: CsvBatch, cells: pl.Series, name: str | None) -> bool:
        """As the cells' column does or, where it gives no sign, as other cells of their kind do."""
        if not (self._quoted.get(name or "") or self._quotes_names or b'"' in batch.text):
            return False
        if name is not None:
            if name not in self._quoted and (own := batch.quoting(self._places[name])) is not None:
                self._quoted[name] = own
            if name in self._quoted:
                return self._quoted[name]
        is_number = looks_like_number(cells.drop_nulls()[0])
        alike = batch.quoting(is_number=is_number)
        return self._quotes_names and not is_number if alike is None else alike

    def _splice(self, batch: CsvBatch, edits: Edits) -> bytes:
        width, everywhere = len(self._places), np.arange(len(batch))
        changes = [
            (self._places[name], rows, self._spell(batch, cells, name))
            for name, (rows, cells) in edits.cells.items()
            if len(rows)
        ]
        self._keep_last_row(batch, changes)
        for place, side in ((-1, edits.before), (width, edits.after)):
            if side and len(batch):
                parts = pl.DataFrame({str(index): self._spell(batch, column) for index, column in enumerate(side)})
                joined = parts.select(pl.concat_str(pl.all(), separator=self._separator)).to_series()
                changes.append((place, everywhere, joined + self._separator if place < 0 else joined))
        if not changes:
            return batch.text
        changes.sort(key=lambda change: change[0])
        rows = np.concatenate([rows for _, rows, _ in changes])
        order = np.argsort(rows, kind="stable")
        columns = np.repeat([place for place, _, _ in changes], [len(rows) for _, rows, _ in changes])
        rows, columns = rows[order], columns[order]
        starts, ends = batch.bounds(columns.clip(0, width - 1), rows)
        starts, ends = np.where(columns == width, ends, starts), np.where(columns < 0, starts, ends)
        texts = pl.concat([cells for _, _, cells in changes])
        if self._dialect.syntax.run:
            widths = np.where(columns.clip(0, width - 1) == columns, ends - starts, 0)
            texts = texts.str.pad_end(pl.Series(widths[np.argsort(order)]))
        if self._dialect.is_padded:
            ends = _take_up_padding(batch, starts, ends, texts.str.len_chars().to_numpy()[order])
        else:
            ends -= (ends - starts > 1) & (batch.letters[ends - 1] == SPACE) & (batch.letters[starts] != SPACE)
        leads = self._leads(batch, rows, columns, starts)
        if leads is not None:
            texts, order = leads + texts.gather(order), np.arange(len(order))
        offsets = np.concatenate([[0], np.column_stack([starts, ends]).ravel(), [len(batch.text)]])
        pieces = pa.concat_arrays(
            [slices(batch.text, offsets), texts.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())]
        )
        picks = np.arange(len(offsets) - 1)
        picks[1::2] = len(picks) + order
        spliced = take(pieces, picks)
        return bytes(memoryview(spliced.buffers()[2])[: np.frombuffer(spliced.buffers()[1], np.int64)[len(spliced)]])

    def _keep_last_row(self, batch: CsvBatch, changes: list[tuple[int, Positions, pl.Series]]) -> None:
        """A last row of bare separators would be read as padding, so one that is emptied keeps a pair of quotes."""
        emptied = {place: cells for place, rows, cells in changes if rows[-1] == len(batch) - 1 and not cells[-1]}
        if emptied and all(
            place in emptied or not cell.strip() for place, cell in enumerate(batch.records.cells(batch.text, -1))
        ):
            cells = emptied[min(emptied)]
            cells.scatter(len(cells) - 1, '""')

    def _leads(self, batch: CsvBatch, rows: Positions, columns: Positions, starts: Positions) -> pl.Series | None:
        """What must precede each new cell: separators where a row is short, or the space after a separator."""
        width = len(self._places)
        reached = np.minimum(batch.records.counts, width)[rows] - 1
        if not self._dialect.gap and (columns <= reached).all():
            return None
        follows = np.diff(rows, prepend=-1) == 0
        lacking = (columns - np.maximum(reached, np.where(follows, np.roll(columns, 1), -1))).clip(0)
        counts, codes = np.unique(lacking, return_inverse=True) if lacking.max() > 1 else (np.arange(2), lacking)
        if self._dialect.gap:
            codes = np.where((lacking == 0) & (columns > 0) & (batch.letters[starts - 1] != SPACE), len(counts), codes)
        return pl.Series([*(self._separator * count for count in counts), self._dialect.gap]).gather(codes)


def _take_up_padding(batch: CsvBatch, starts: Positions, ends: Positions, lengths: Positions) -> Positions:
    """A fill that is longer than its marker covers the spaces after it but two, so that the columns stay in line."""
    letters, wanted = np.append(batch.letters, [0, 0]), starts + lengths
    while (spare := (ends < wanted) & (letters[ends[:, None] + np.arange(3)] == SPACE).all(axis=1)).any():
        ends = ends + spare
    return ends

"""Sort the lines of one pass over a CSV file into rows and others, and refuse rows that cannot be read."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tabfill.errors import TabfillError
from tabfill.options import bare_name
from tabfill.tables.batches import Flags, Positions
from tabfill.tables.copied import CopiedLines
from tabfill.tables.csv.batch import CsvBatch
from tabfill.tables.csv.dialect import Dialect, shares_names
from tabfill.tables.csv.records import Records, unquote
from tabfill.tables.csv.rows import MOST_LINES_OF_UNITS, Verdict, are_plain_rows, judge
from tabfill.tables.csv.template import learn_template

MOST_NOTES = 5
NEIGHBOURS = 20


class Piece(NamedTuple):
    """Some whole lines of a file."""

    text: bytes
    records: Records
    lines: Positions
    """The number of each record's first line."""

    def cells(self, record: int | np.intp) -> list[str]:
        return [unquote(cell).strip() for cell in self.records.cells(self.text, record)]


@dataclass
class LineSorter:
    dialect: Dialect
    name: str
    copied: CopiedLines
    notes: list[str]
    rows: int = 0
    _lines_judged: int = 0
    _follows_row: bool = True
    _is_set_off: bool = False
    _last_line: int | None = None

    def judge(self, piece: Piece, follows_gap: bool) -> Positions:
        text, records, lines = piece
        dialect, verdicts = self.dialect, np.full(len(lines), Verdict.ROW, np.intp)
        if len(dialect.names) == 1 or not len(lines):
            return verdicts
        first_name = next(filter(None, dialect.header_cells), "")
        is_plain = are_plain_rows(text, records, dialect.template, dialect.least_cells, first_name)
        suspects, is_set_off = np.flatnonzero(~is_plain), np.zeros(len(lines), bool)
        if len(suspects):
            fit, counts = dialect.template.fit(text, records.only(suspects)), records.counts[suspects]
            is_short = counts < dialect.least_cells
            is_plain[suspects] = (fit.leads > 0) & ~is_short
            is_set_off = self._set_off(piece, is_plain, suspects[fit.written == 0], follows_gap)
            is_on_top = (self._lines_judged + suspects < MOST_LINES_OF_UNITS) & ~is_plain[0]
            verdicts[suspects] = judge(fit, dialect.named_width, is_short, is_set_off[suspects], is_on_top)
            odd = (verdicts[suspects] == Verdict.DOUBTFUL) | (verdicts[suspects] == Verdict.TEXT)
            if odd.any() and (nearby := self._rows_near(verdicts, suspects[odd])).any():
                # The file's start says little of a sorted table's later rows, so their neighbours get a say.
                local = learn_template(text, records.only(nearby), dialect.template.width)
                standing = is_short[odd], is_set_off[suspects[odd]], is_on_top[odd]
                again = local.fit(text, records.only(suspects[odd]))
                vouched = (judge(again, dialect.named_width, *standing) == Verdict.ROW) & (again.sure > 0)
                verdicts[suspects[odd][vouched]] = Verdict.ROW
            may_be_names = (fit.values > 1) & (fit.recurring == 0) & (fit.numbers < fit.values)
            for suspect in suspects[may_be_names]:
                if self._repeats_header(piece, suspect):
                    verdicts[suspect] = Verdict.TEXT
        self._lines_judged += len(lines)
        self._is_set_off, self._last_line = bool(is_set_off[-1]), int(lines[-1])
        return verdicts

    def batch(self, piece: Piece, verdicts: Positions) -> CsvBatch:
        """Bare separators are a row between two rows, and padding anywhere else."""
        is_row, is_blank = verdicts == Verdict.ROW, verdicts == Verdict.BLANK
        if is_blank.any():
            around = np.concatenate([[self._follows_row], is_row[~is_blank], [False]])
            above = np.cumsum(~is_blank)
            is_row |= is_blank & around[above] & around[above + 1] & (piece.records.counts > 1)
        self._follows_row = bool(is_row[-1]) if len(is_row) else self._follows_row
        is_doubtful = verdicts == Verdict.DOUBTFUL
        self._refuse_misshapen(piece, is_row, is_doubtful)
        self.copied.add(piece.lines[verdicts == Verdict.TEXT], "text")
        self.copied.add(piece.lines[is_doubtful], "doubtful")
        return self._batch(piece, is_row, is_blank, is_doubtful)

    def blank_batch(self, piece: Piece, next_verdicts: Positions) -> CsvBatch:
        """For a piece that is all separators, given the verdicts on the lines after it."""
        is_between_rows = self._follows_row and next_verdicts[:1].tolist() == [Verdict.ROW]
        is_blank = np.ones(len(piece.lines), bool)
        return self._batch(piece, is_between_rows & (piece.records.counts > 1), is_blank, ~is_blank)

    def _batch(self, piece: Piece, is_row: Flags, is_blank: Flags, is_doubtful: Flags) -> CsvBatch:
        text, records, lines = piece
        self.copied.add(lines[is_blank & ~is_row & (records.counts > 1)], "padding")
        batch = CsvBatch(text, records.only(is_row), self.dialect, self.rows, lines[is_row], records.only(is_doubtful))
        self.rows += len(batch)
        return batch

    def _rows_near(self, verdicts: Positions, odd: Positions) -> Flags:
        nearby = np.zeros(len(verdicts), bool)
        nearby[(odd[:, None] + np.arange(-NEIGHBOURS, NEIGHBOURS + 1)).clip(0, len(verdicts) - 1)] = True
        return np.asarray(nearby & (verdicts == Verdict.ROW))

    def _set_off(self, piece: Piece, is_plain: Flags, blanks: Positions, follows_gap: bool) -> Flags:
        """The lines from a gap up to the next plain row."""
        steps = np.diff(piece.lines, prepend=self._last_line or piece.lines[0])
        has_gap = steps > (2 if self.dialect.is_spaced_out else 1)
        has_gap[blanks] = True
        has_gap[0] |= follows_gap or self._is_set_off
        gaps = np.cumsum(has_gap)
        return np.asarray(gaps > np.maximum.accumulate(np.where(is_plain, gaps, 0)))

    def _repeats_header(self, piece: Piece, record: np.intp) -> bool:
        cells, names = piece.cells(record), self.dialect.header_cells
        if not shares_names(cells, names):
            return False
        if list(map(bare_name, filter(None, cells))) != list(map(bare_name, filter(None, names))):
            raise self._fault(piece, record, "a table with other columns starts here; fill each table by itself")
        return True

    def _refuse_misshapen(self, piece: Piece, is_row: Flags, is_doubtful: Flags) -> None:
        text, records, _ = piece
        width, counts = len(self.dialect.names), records.counts
        if not len(counts):
            return
        excess = records.ends - records.stops[records.firsts + np.minimum(width, counts)]
        for record in np.flatnonzero((is_row | is_doubtful) & (counts > width) & (excess > counts - width)):
            if any(piece.cells(record)[width:]):
                cause = "look for a missing quote, or give --delimiter or --skip-rows"
                raise self._fault(piece, record, f"{counts[record]} cells where the table has {width}; {cause}")
        for record in np.flatnonzero(is_row & (counts < width))[:1] if self.dialect.syntax.run else ():
            cause = "in a table aligned with spaces, each hole needs a marker such as NA"
            raise self._fault(piece, record, f"{counts[record]} cells where the table has {width}; {cause}")
        may_be_row = is_row[-1] or (is_doubtful[-1] and not self._is_set_off)
        if may_be_row and records.ends[-1] == len(text) and counts[-1] < self.dialect.named_width:
            cause = f"the file is cut off: its last row has {counts[-1]} of {width} cells and no line end"
            raise self._fault(piece, -1, cause)
        longest = (records.ends - records.starts).argmax()
        if len(self.notes) < MOST_NOTES and self._holds_rows(text[records.starts[longest] : records.ends[longest]]):
            note = f"line {piece.lines[longest]}: a quoted cell holds what look like whole rows; look for a stray quote"
            self.notes[:] = dict.fromkeys([*self.notes, note])

    def _holds_rows(self, record: bytes) -> bool:
        lines, separators = record.splitlines(), len(self.dialect.names) - 1
        like_rows = sum(line.count(self.dialect.syntax.delimiter.encode()) == separators for line in lines)
        return separators > 1 and like_rows > max(1, len(lines) / 2)

    def _fault(self, piece: Piece, record: int | np.intp, cause: str) -> TabfillError:
        return TabfillError(f"{self.name}, line {piece.lines[record]}: {cause}")

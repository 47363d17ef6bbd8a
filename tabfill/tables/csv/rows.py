"""The one rule that tells a table's rows from the titles, units, comments, totals and notes among them."""

import re
from enum import IntEnum

import numpy as np

from tabfill.tables.batches import Flags, Positions
from tabfill.tables.csv.records import Records, spans
from tabfill.tables.csv.template import TOTAL_WORDS, Fit, Template

MOST_PROBES = 8
MOST_LINES_OF_UNITS, MOST_LINES_OF_TOTALS = 2, 4


class Verdict(IntEnum):
    ROW = 0
    DOUBTFUL = 1
    """It could be a row, so it is neither filled nor dropped."""
    TEXT = 2
    BLANK = 3


def judge(fit: Fit, width: int, is_short: Flags, is_set_off: Flags, is_on_top: Flags) -> Positions:
    """A line is a row if its cells fit the columns, text if none fits and it reads or stands like a note, or in doubt.

    `is_set_off` is for the lines between an empty one and the next sure row.
    """
    is_labelled, is_apart, words = fit.totals > 0, is_short | is_set_off | is_on_top, fit.recurring + fit.codes
    fits = (fit.leads > 0) | (fit.recurring > fit.misfits)
    # With all its separators in place, a line needs less to be a row.
    fits |= ~is_short & (fit.sure > 0) & (fit.sure >= fit.misfits + fit.prose)
    may_stand_alone = (fit.opens == 0) | ((fit.plausible > 0) & ~is_set_off)
    fits |= ~is_short & (fit.misfits == 0) & ((fit.written > 1) | (fit.values == 0) | may_stand_alone)
    is_whole = (fit.values >= width) & (fit.excess == 0) & (fit.misfits == 0)
    fits = np.where(is_labelled, (words > fit.misfits) | is_whole, fits)
    is_sum = (words == 0) & (fit.far_excess > 0) & (fit.far_excess == fit.numbers) & (fit.values < width)
    # Right under the header, a dash may as well say that a column has no unit.
    fits &= ~(is_on_top & (fit.dashes == fit.written) & (fit.dashes < width))
    is_row = fits & ~is_sum & (fit.comments == 0) & ~(is_short & is_set_off & (fit.recurring == 0))
    is_total = is_labelled & (fit.excess + fit.misfits > 0)
    is_note = (fit.prose > 0) & (is_apart | (fit.written == 1) | (fit.misfits >= fit.written - 1))
    is_text = (fit.sure == 0) & (is_total | is_note | (fit.comments > 0) | ((fit.misfits > 0) & is_apart))
    return np.select([fit.written == 0, is_row, is_text], [Verdict.BLANK, Verdict.ROW, Verdict.TEXT], Verdict.DOUBTFUL)


def are_plain_rows(text: bytes, records: Records, template: Template, least_cells: int, header: str) -> Flags:
    """The lines that need no closer look, which are nearly all: whole, with two cells that start as they should."""
    letters, stops = np.frombuffer(text + b"\n\n", np.uint8), records.stops
    numeric = np.flatnonzero(template.is_numeric)
    probes = numeric if len(numeric) > 1 else np.arange(template.width)
    witnesses = np.zeros(len(records.counts), np.uint8)
    for place in probes[:: 1 + (len(probes) - 1) // MOST_PROBES]:
        rows = np.flatnonzero((witnesses < 2) & (records.counts > place))
        cells = records.firsts[rows] + place
        starts, ends = stops[cells] + 1, stops[cells + 1]
        first, second = letters[starts], letters[starts + 1]
        if template.is_numeric[place]:
            is_witness = _is_digit(first) | (_is_digit(second) & (first < ord("0")) & (first != ord("#")))
        else:
            is_witness = (first >= ord("0")) | (first == ord('"')) | (second >= ord("0"))
        witnesses[rows] += is_witness & (starts < ends)
    suspicious = rf"(?i-u)^#|\b(?:sub)?(?:{TOTAL_WORDS})\b" + (f"|^(?u:\\W*{re.escape(header)})" if header else "")
    is_suspect = spans(text, records.starts, records.ends).str.contains(suspicious.replace("\\ ", " ")).to_numpy()
    # A total without a label can be told only by its figures, and stands at the end.
    witnesses[-MOST_LINES_OF_TOTALS:] = 0
    return (witnesses >= 2) & (records.counts >= least_cells) & ~is_suspect


def _is_digit(letters: np.ndarray) -> Flags:
    return np.asarray(letters - np.uint8(ord("0")) <= 9)

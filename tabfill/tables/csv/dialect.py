"""Find a CSV file's separator and column names, and where its rows begin."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tabfill.errors import TabfillError
from tabfill.options import Reading, bare_name
from tabfill.tables.batches import check_width, is_nameless, unique_names
from tabfill.tables.csv.header import MOST_TITLES, find_header
from tabfill.tables.csv.records import Records, Syntax, locate, unquote
from tabfill.tables.csv.rows import MOST_LINES_OF_TOTALS
from tabfill.tables.csv.separators import candidate_syntaxes, likeliest_syntax
from tabfill.tables.csv.template import Template, learn_template

SAMPLE_RECORDS = 200
SAMPLE_CELLS = 50_000
NEARLY_ALL = 0.95
BYTE_ORDER_MARK = "\ufeff".encode()
_LONG_COMMENT = re.compile(rb"(?:#[^\r\n]*(?:\r\n|\n|\r)){30,}(?=#[^\r\n]*[\r\n]+[^#])")
"""An instrument's preamble may be longer than the sample. Its last line may be the header."""
NO_HEADER = "no header was found, so the first line is a row; if it names the columns, give --header"


class Expectation(NamedTuple):
    """What a model knows of its files, which settles what one of them leaves in doubt."""

    names: tuple[str, ...] = ()
    reading: Reading = Reading()
    contents: Mapping[str, tuple[str, ...] | None] = {}
    """The categories of some columns, and None for those of numbers."""

    @property
    def is_headless(self) -> bool:
        return bool(self.names) and self.names == numbered(len(self.names))


@dataclass(frozen=True)
class Dialect:
    syntax: Syntax
    gap: str
    """The space that follows each separator, if one does."""
    is_padded: bool
    """Spaces on both sides of the cells line them up."""
    names: list[str]
    header: tuple[int, int] | None
    """Where the header's text starts and ends."""
    header_cells: list[str]
    body_start: int
    template: Template
    least_cells: int
    """A line with fewer cells than this is unusually short."""
    is_spaced_out: bool
    """An empty line follows every row, so that one sets nothing off."""
    is_expected: bool
    notes: list[str]

    @property
    def named_width(self) -> int:
        return _named_width(self.names)

    @property
    def separator(self) -> str:
        return self.syntax.delimiter * max(1, self.syntax.run) + self.gap


def numbered(count: int) -> tuple[str, ...]:
    return tuple(str(number) for number in range(1, count + 1))


class _Sample(NamedTuple):
    syntax: Syntax
    start: int
    text: bytes
    """From `start` on."""
    records: Records
    raw: list[list[str]]
    rows: list[list[str]]

    @property
    def is_set_off(self) -> list[bool]:
        """Whether an empty line, or one of bare separators, precedes each line."""
        gaps = self.records.starts[1:] - self.records.ends[:-1]
        return [False, *(gap > 2 or not any(above) for gap, above in zip(gaps.tolist(), self.rows, strict=False))]


def find_dialect(text: bytes, is_whole: bool, reading: Reading, expected: Expectation, name: str) -> Dialect | None:
    """None if the text holds no complete row yet."""
    skipped = expected.reading.skip_rows if reading.skip_rows is None and expected.is_headless else reading.skip_rows
    start = len(BYTE_ORDER_MARK) if text.startswith(BYTE_ORDER_MARK) else 0
    start += sum(map(len, text[start:].splitlines(keepends=True)[:skipped])) if skipped else 0
    if skipped is None and (comments := _LONG_COMMENT.match(text, start)):
        start = comments.end()
    if text.count(b"\0", 0, 4096) > 2:
        raise TabfillError(f"{name} is neither CSV nor Parquet")
    candidates = candidate_syntaxes(text[start:], reading.delimiter, expected.reading.delimiter)
    for syntax in candidates if expected.names and reading.header is not False else ():
        sample = _sample(text, start, syntax, is_whole)
        if (header := _expected_header(sample.rows, expected)) is not None:
            _refuse_rows_above(sample, header, text, name)
            return _describe(sample, header, True, True, reading, expected)
    is_settled = reading.delimiter or (expected.is_headless and candidates[0].delimiter == expected.reading.delimiter)
    sample = _sample(text, start, candidates[0] if is_settled else likeliest_syntax(text[start:], candidates), is_whole)
    if not sample.rows:
        return None
    template = _rough_template(sample)
    fit, numeric = template.fit(sample.text, sample.records), np.flatnonzero(template.is_numeric).tolist()
    first, has_header = find_header(sample.rows, fit, numeric, sample.is_set_off, skipped is not None)
    if reading.header is not None or expected.is_headless:
        has_header = bool(reading.header)
    if has_header:
        _refuse_rows_above(sample, first, text, name)
    return _describe(sample, first, has_header, expected.is_headless, reading, expected)


def _rough_template(sample: _Sample) -> Template:
    """From the later lines, which are below any header."""
    late = sample.records.only(slice(max(1, min(len(sample.rows) // 2, MOST_TITLES)), None))
    return learn_template(sample.text, late, int(sample.records.counts.max()))


def _refuse_rows_above(sample: _Sample, header: int, text: bytes, name: str) -> None:
    """Rows above the header would be copied as titles. A sorted file has them, and so have two joined exports."""
    if not header:
        return
    fit, names = _rough_template(sample).fit(sample.text, sample.records.only(slice(header))), sample.rows[header]
    for above, row in enumerate(sample.rows[:header]):
        is_row = len(row) == len(names) and fit.sure[above] >= 2 and not fit.misfits[above] + fit.prose[above]
        if is_row or (shares_names(row, names) and above + 1 < header):
            first, second = (len(text[: sample.start + sample.records.ends[at]].splitlines()) for at in (above, header))
            raise TabfillError(
                f"{name}, line {first}: this belongs to a table, but the header is on line {second}; "
                "put the header first, fill each table by itself, or give --skip-rows"
            )


def shares_names(cells: list[str], names: list[str]) -> bool:
    """Whether a line is a header for some of these columns."""
    words = {bare_name(cell) for cell in cells} - {""}
    shared = words.intersection(map(bare_name, names))
    return len(shared) >= max(2, len(words) / 2) and any(not word[0].isdigit() for word in shared)


def _describe(
    sample: _Sample, first: int, has_header: bool, is_expected: bool, reading: Reading, expected: Expectation
) -> Dialect:
    body = slice(first + 1 if has_header else first, None)
    rows, records = sample.rows[body], sample.records.only(body)
    names = unique_names(_header_names(sample.rows[first], rows) if has_header else _headless_names(rows, expected))
    check_width(len(names))
    is_guess = not has_header and reading.header is None and not is_expected
    contents = {bare_name(name): content for name, content in expected.contents.items()}
    known = {place: contents[bare_name(name)] for place, name in enumerate(names) if bare_name(name) in contents}
    lines = [row for row in sample.raw[body] or sample.raw[first:] if len(row) > 1]
    has_gap = _nearly_all([cell[0] == " " for row in lines for cell in row[1:] if cell])
    has_gap_before = _nearly_all([cell[-1] == " " for row in lines for cell in row[:-1] if cell])
    lengths = np.minimum(records.counts, _named_width(names))
    has_short_rows = ((lengths > 1) & (lengths < _named_width(names))).sum() > max(3, 0.02 * len(lengths))
    start, end = (sample.start + int(side[first]) for side in (sample.records.starts, sample.records.ends))
    # The last lines may be totals, which must not vouch for themselves.
    taught = max(len(rows) - MOST_LINES_OF_TOTALS, 2 * MOST_LINES_OF_TOTALS)
    return Dialect(
        syntax=sample.syntax,
        gap=" " if has_gap else "",
        is_padded=bool(sample.syntax.run) or (has_gap and has_gap_before),
        names=names,
        header=(start, end) if has_header else None,
        header_cells=sample.rows[first] if has_header else [],
        body_start=end if has_header else sample.start,
        template=learn_template(sample.text, records.only(slice(taught)), len(names), known),
        least_cells=1 if has_short_rows else _named_width(names),
        is_spaced_out=_nearly_all(sample.is_set_off[body][1:]),
        is_expected=is_expected,
        notes=[NO_HEADER] if is_guess and not all(rows[0][:-1]) else [],
    )


def _nearly_all(flags: list[bool]) -> bool:
    return bool(flags) and sum(flags) >= NEARLY_ALL * len(flags)


def _named_width(names: list[str]) -> int:
    """The number of columns, without nameless ones at the end."""
    return max((place for place, name in enumerate(names, 1) if not is_nameless(name)), default=1)


def _sample(text: bytes, start: int, syntax: Syntax, is_whole: bool) -> _Sample:
    body = text[start:]
    records = locate(body, syntax, is_whole)
    width = int(records.counts[:SAMPLE_RECORDS].max(initial=1))
    check_width(width)
    records = records.only(slice(max(20, min(SAMPLE_RECORDS, SAMPLE_CELLS // width))))
    raw = [records.cells(body, index) for index in range(len(records.counts))]
    return _Sample(syntax, start, body, records, raw, [[unquote(cell).strip() for cell in row] for row in raw])


def _expected_header(rows: list[list[str]], expected: Expectation) -> int | None:
    names = set(map(bare_name, expected.names)) - {""}
    if expected.is_headless:
        return 0 if rows and tuple(rows[0]) == expected.names and expected.reading.header is not False else None
    overlaps = [len(names.intersection(map(bare_name, row))) for row in rows]
    return overlaps.index(max(overlaps)) if max(overlaps, default=0) >= min(2, len(names)) else None


def _header_names(header: list[str], body: list[list[str]]) -> list[str]:
    # R leaves the column of row names out of the header.
    rows = [row for row in body if any(row)]
    are_longer = len(rows) > 1 and all(len(row) == len(header) + 1 for row in rows) and any(row[-1] for row in rows)
    return ["", *header] if are_longer and len({row[0] for row in rows}) == len(rows) else header


def _headless_names(body: list[list[str]], expected: Expectation) -> list[str]:
    lengths = Counter(map(len, body))
    width = max(length for length, count in lengths.items() if count > 1 or length == len(body[0]) or len(body) < 10)
    if expected.is_headless:
        return list(numbered(max(len(expected.names), width - (not any(row[width - 1 :] != [""] for row in body)))))
    is_whole_file = len(body) < SAMPLE_RECORDS - 1
    while is_whole_file and width > 1 and not any(row[width - 1 : width] not in ([], [""]) for row in body):
        width -= 1
    return list(numbered(width))

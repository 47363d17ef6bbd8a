"""Find a CSV file's separator, and where its titles end and its header and rows begin."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from tabfill.errors import TabfillError
from tabfill.files.records import locate, unquote
from tabfill.options import Reading, bare_name
from tabfill.table import check_width, is_nameless, unique_names

DELIMITERS = ",;\t|"
SAMPLE_RECORDS = 200
BYTE_ORDER_MARK = "\ufeff".encode()
_NUMBER_LIKE = re.compile(r"[^\w]{0,3}\d[\d\s.,'’:/+-]*(?:[eET][-+\d:.]+Z?|[AP]M)?\s?[^\w]{0,2}|-?inf", re.IGNORECASE)
_NO_VALUE = {"", "na", "n/a", "nan", "null", "none", "#n/a", "\\n", "?", ".", "-"}


class Expectation(NamedTuple):
    """What a model knows of its files, which settles what one of them leaves in doubt."""

    names: tuple[str, ...] = ()
    reading: Reading = Reading()

    @property
    def is_headless(self) -> bool:
        return bool(self.names) and self.names == numbered(len(self.names))


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    gap: str
    """The space that follows each separator, if one does."""
    names: list[str]
    header: tuple[int, int] | None
    """Where the header's text starts and ends."""
    header_cells: int
    body_start: int
    is_expected: bool
    notes: list[str]

    @property
    def named_width(self) -> int:
        """The number of columns, without nameless ones at the end."""
        return max((place for place, name in enumerate(self.names, 1) if not is_nameless(name)), default=1)


def numbered(count: int) -> tuple[str, ...]:
    return tuple(str(number) for number in range(1, count + 1))


class _Sample(NamedTuple):
    raw: list[list[str]]
    rows: list[list[str]]
    spans: list[tuple[int, int]]


def find_dialect(text: bytes, is_whole: bool, reading: Reading, expected: Expectation, name: str) -> Dialect | None:
    """None if the text holds no complete row yet."""
    start = len(BYTE_ORDER_MARK) * text.startswith(BYTE_ORDER_MARK)
    skipped = (
        reading.skip_rows if reading.skip_rows is not None or not expected.is_headless else expected.reading.skip_rows
    )
    start += sum(map(len, text[start:].splitlines(keepends=True)[:skipped])) if skipped else 0
    if text.count(b"\0", 0, 4096) > 2:
        raise TabfillError(f"{name} is neither CSV nor Parquet")
    present = [
        letter
        for letter in dict.fromkeys((expected.reading.delimiter or "") + DELIMITERS)
        if letter.encode() in text[start:]
    ]
    candidates = [reading.delimiter] if reading.delimiter else present or [","]
    header = None
    for delimiter in candidates if expected.names and reading.header is not False else ():
        sample = _sample(text, start, delimiter, is_whole)
        if (header := _expected_header(sample.rows, expected)) is not None:
            break
    is_expected = header is not None or expected.is_headless
    if header is None:
        delimiter = (
            candidates[0]
            if reading.delimiter or (expected.is_headless and candidates[0] == expected.reading.delimiter)
            else _detect_delimiter(text[start:], candidates)
        )
        sample = _sample(text, start, delimiter, is_whole)
    if not sample.rows:
        return None
    first, has_header = (header, True) if header is not None else _find_table(sample, skipped is not None)
    if header is None and (reading.header is not None or expected.is_headless):
        has_header = bool(reading.header)
    numeric, last, notes = _numeric_columns(sample.rows), first, []
    while has_header and last < min(first + 2, len(sample.rows) - 2) and _names_units(sample.rows[last + 1], numeric):
        last, notes = (
            last + 1,
            ["the words below the header were taken for part of it; if the names are there, give --skip-rows"],
        )
    body = sample.rows[last + has_header :]
    if not has_header and reading.header is None and not is_expected and not all(body[0][:-1]):
        notes = ["no header was found, so the first line is a row; if it names the columns, give --header"]
    names = _header_names(sample.rows[first], body) if has_header else _headless_names(body, expected)
    check_width(len(names))
    later_cells = [cell for row in sample.raw[first + (has_header and bool(body)) :] for cell in row[1:] if cell]
    gap = " " if later_cells and sum(cell[0] == " " for cell in later_cells) >= 0.95 * len(later_cells) else ""
    span = sample.spans[first]
    return Dialect(
        delimiter,
        gap,
        unique_names(names),
        span if has_header else None,
        len(sample.rows[first]),
        sample.spans[last][has_header],
        is_expected,
        notes,
    )


def _sample(text: bytes, start: int, delimiter: str, is_whole: bool) -> _Sample:
    body = text[start:]
    records = locate(body, delimiter, is_whole)
    check_width(int(records.counts[:SAMPLE_RECORDS].max(initial=0)))
    records = records.only(
        slice(max(20, min(SAMPLE_RECORDS, 50_000 // records.counts[:SAMPLE_RECORDS].max(initial=1))))
    )
    raw = [records.cells(body, index) for index in range(len(records.counts))]
    spans = list(zip((records.starts + start).tolist(), (records.ends + start).tolist(), strict=True))
    return _Sample(raw, [[unquote(cell).strip() for cell in row] for row in raw], spans)


def _detect_delimiter(text: bytes, candidates: list[str]) -> str:
    # What stands in quotes is no evidence of the separator.
    bare = re.sub(r'"[^"]*"|\0', "q", text[: 1 << 20].decode(errors="ignore"))
    lines = [line[:2000] for line in bare.splitlines() if line.strip()][:60]
    if (
        len(lines) > 1
        and "," not in lines[0]
        and all(re.fullmatch(r"-?[\d.]+(,\d+)?|[^,]*", line) for line in lines[1:])
        and candidates == [","]
    ):
        # One column of numbers with decimal commas, unless some line is a header for two.
        return ";"
    reach = {letter: sum(letter in line for line in lines) for letter in candidates}
    candidates = [letter for letter in candidates if reach[letter] > 0.7 * max(reach.values())] or [","]
    if len(candidates) == 1:
        return candidates[0]
    from clevercsv import Detector

    found = Detector().detect("\n".join(lines), delimiters=candidates)
    return found.delimiter if found and found.delimiter else max(candidates, key=reach.__getitem__)


def _expected_header(rows: list[list[str]], expected: Expectation) -> int | None:
    names = set(map(bare_name, expected.names)) - {""}
    if expected.is_headless:
        return 0 if rows and tuple(rows[0]) == expected.names and expected.reading.header is not False else None
    overlaps = [len(names.intersection(map(bare_name, row))) for row in rows]
    return overlaps.index(max(overlaps)) if max(overlaps, default=0) >= min(2, len(names)) else None


def _is_value(cell: str) -> bool:
    return cell.lower() not in _NO_VALUE


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    late = rows[max(1, min(len(rows) // 2, 30)) :]
    columns = [[row[at] for row in late if at < len(row) and _is_value(row[at])] for at in range(max(map(len, rows)))]
    return [
        at
        for at, cells in enumerate(columns)
        if sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in cells) > 0.6 * len(cells)
    ]


def _names_units(row: list[str], numeric: list[int]) -> bool:
    cells = [row[at] for at in numeric if at < len(row) and _is_value(row[at])]
    return len(cells) > 1 and not any(re.match(r"\W*\d", cell) for cell in cells)


def _even_step(cells: list[str]) -> int | None:
    steps = {int(right) - int(left) for left, right in pairwise(cells)} if all(map(str.isdecimal, cells)) else set()
    return steps.pop() if len(steps) == 1 else None


def _find_table(sample: _Sample, starts_at_top: bool) -> tuple[int, bool]:
    """The table's first row, and whether it is a header. Names stand out as words above columns of numbers."""
    rows = sample.rows
    sizes = [sum(map(bool, row)) for row in rows]
    width, numeric = max(sizes), _numeric_columns(rows)

    def number_votes(row: list[str]) -> int:
        return sum(
            1 if _NUMBER_LIKE.fullmatch(row[at]) else -1 for at in numeric if at < len(row) and _is_value(row[at])
        )

    is_full = [
        2 * size > width or (len(row) == 2 == width and not row[0] and size == 1)
        for row, size in zip(rows, sizes, strict=True)
    ]
    first_full = 0 if starts_at_top else next((at for at, full in enumerate(is_full) if full), 0)
    first_data = next((at for at, row in enumerate(rows) if is_full[at] and number_votes(row) > 0), len(rows))
    # A header may have gaps, but then it stands right above the rows.
    has_gaps = first_full > 0 and len(rows[first_full - 1]) >= width and sizes[first_full - 1] > 1
    lines = range(first_full - has_gaps, min(first_data, first_full + (1 if starts_at_top else 30)))
    wordy = [at for at in lines if number_votes(rows[at]) < 0]
    if wordy:
        # Of two equally long lines of words, an empty line or a blank row between them makes the first a title.
        def is_set_off(at: int) -> bool:
            return at > 0 and (not sizes[at - 1] or sample.spans[at][0] - sample.spans[at - 1][1] > 2)

        return max(
            wordy,
            key=lambda at: (
                len(rows[at]) >= width and is_full[at],
                sizes[at] + (not rows[at][0]) >= width,
                is_set_off(at),
                -at,
            ),
        ), True
    if not numeric and not starts_at_top:
        first_full = next(
            (at for at in range(first_full, len(rows)) if is_full[at] and len(rows[at]) >= width), first_full
        )
    if _looks_like_names(rows[first_full], rows[first_full + 1 :], numeric):
        return first_full, True
    # Without a header, a first row that is mostly holes is still a row.
    while (
        first_full
        and len(rows[first_full - 1]) >= width
        and (number_votes(rows[first_full - 1]) > 0 or any(rows[first_full - 1][1:]))
    ):
        first_full -= 1
    return first_full, False


def _looks_like_names(row: list[str], below: list[list[str]], numeric: list[int]) -> bool:
    """Judge a first row that has no words above columns of numbers: it may still hold years, or name text columns."""
    numbers = [row[at] for at in numeric if at < len(row) and _NUMBER_LIKE.fullmatch(row[at])]
    recurring = [
        any(at < len(other) and other[at] == cell for other in below)
        for at, cell in enumerate(row)
        if at not in numeric and _is_value(cell)
    ]
    if not numbers:
        has_holes = any(cell and not _is_value(cell) for cell in row) or not all(
            row[1 : max(map(len, below), default=0) - 1]
        )
        return not any(recurring) or (2 * sum(recurring) < len(recurring) and not has_holes) if below else True
    if any(recurring) or len(set(numbers)) < len(numbers):
        return False
    if all(cell.isdecimal() for cell in numbers):
        step, next_row = _even_step(numbers), [below[0][at] for at in numeric if at < len(below[0])]
        are_years = step in (1, -1) and 1900 <= int(numbers[0]) <= 2100
        columns = [[other[at] for other in below if at < len(other) and _is_value(other[at])] for at in numeric]
        unlike = all(
            len(row[at]) not in set(map(len, cells)) or not any(map(str.isdecimal, cells))
            for at, cells in zip(numeric, columns, strict=True)
            if at < len(row)
        )
        is_series = bool(step) and (unlike or ((len(numbers) > 2 or are_years) and _even_step(next_row) != step))
        return is_series or (unlike and len(below) >= 20 and bool(recurring))
    is_period = re.compile(r"\d{4}[-/]\d\d([-/]\d\d)?")
    return (
        len(numbers) > 1
        and all(is_period.fullmatch(cell) for cell in numbers)
        and not any(is_period.fullmatch(cell) for other in below for cell in other)
    )


def _header_names(header: list[str], body: list[list[str]]) -> list[str]:
    # R leaves the column of row names out of the header.
    rows = [row for row in body if any(row)]
    if (
        len(rows) > 1
        and all(len(row) == len(header) + 1 for row in rows)
        and any(row[-1] for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    ):
        return ["", *header]
    return header


def _headless_names(body: list[list[str]], expected: Expectation) -> list[str]:
    lengths = Counter(map(len, body))
    width = max(length for length, count in lengths.items() if count > 1 or length == len(body[0]) or len(body) < 10)
    if expected.is_headless:
        return list(numbered(max(len(expected.names), width - (not any(row[width - 1 :] != [""] for row in body)))))
    while (
        width > 1
        and not any(row[width - 1 : width] not in ([], [""]) for row in body)
        and len(body) < SAMPLE_RECORDS - 1
    ):
        width -= 1
    return list(numbered(width))

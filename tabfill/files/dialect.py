"""Find a CSV file's separator and column names, and where its rows begin."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from tabfill.errors import TabfillError
from tabfill.files.header import count_unit_rows, find_table
from tabfill.files.records import locate, unquote
from tabfill.options import Reading, bare_name
from tabfill.table import check_width, is_nameless, unique_names

DELIMITERS = ",;\t|"
SAMPLE_RECORDS = 200
BYTE_ORDER_MARK = "\ufeff".encode()
UNITS_TAKEN = "the words below the header were copied as part of it; --skip-rows makes them the header, --header a row"
NO_HEADER = "no header was found, so the first line is a row; if it names the columns, give --header"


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
    delimiter: str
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
    for delimiter in candidates if expected.names and reading.header is not False else ():
        sample = _sample(text, start, delimiter, is_whole)
        if (header := _expected_header(sample.rows, expected)) is not None:
            return _describe(sample, header, True, True, reading, expected)
    is_settled = reading.delimiter or (expected.is_headless and candidates[0] == expected.reading.delimiter)
    sample = _sample(
        text, start, candidates[0] if is_settled else _detect_delimiter(text[start:], candidates), is_whole
    )
    if not sample.rows:
        return None
    first, has_header = find_table(sample.rows, sample.spans, skipped is not None)
    if reading.header is not None or expected.is_headless:
        has_header = bool(reading.header)
    return _describe(sample, first, has_header, expected.is_headless, reading, expected)


def _describe(
    sample: _Sample, first: int, has_header: bool, is_expected: bool, reading: Reading, expected: Expectation
) -> Dialect:
    units = count_unit_rows(sample.rows, first) if has_header and reading.header is None else 0
    body, notes = sample.rows[first + units + has_header :], [UNITS_TAKEN] * bool(units)
    if not has_header and reading.header is None and not is_expected and not all(body[0][:-1]):
        notes.append(NO_HEADER)
    names = unique_names(_header_names(sample.rows[first], body) if has_header else _headless_names(body, expected))
    check_width(len(names))
    later_cells = [cell for row in sample.raw[first + (has_header and bool(body)) :] for cell in row[1:] if cell]
    gap = " " if later_cells and sum(cell[0] == " " for cell in later_cells) >= 0.95 * len(later_cells) else ""
    header, body_start = sample.spans[first] if has_header else None, sample.spans[first + units][has_header]
    return Dialect(sample.delimiter, gap, names, header, len(sample.rows[first]), body_start, is_expected, notes)


def _sample(text: bytes, start: int, delimiter: str, is_whole: bool) -> _Sample:
    body = text[start:]
    records = locate(body, delimiter, is_whole)
    check_width(int(records.counts[:SAMPLE_RECORDS].max(initial=0)))
    records = records.only(
        slice(max(20, min(SAMPLE_RECORDS, 50_000 // records.counts[:SAMPLE_RECORDS].max(initial=1))))
    )
    raw = [records.cells(body, index) for index in range(len(records.counts))]
    spans = list(zip((records.starts + start).tolist(), (records.ends + start).tolist(), strict=True))
    return _Sample(delimiter, raw, [[unquote(cell).strip() for cell in row] for row in raw], spans)


def _detect_delimiter(text: bytes, candidates: list[str]) -> str:
    # What stands in quotes is no evidence of the separator.
    bare = re.sub(r'"[^"]*"|\0', "q", text[: 1 << 20].decode(errors="ignore"))
    lines = [line[:2000] for line in bare.splitlines() if line.strip()][:60]
    if (
        len(lines) > 1
        and "," not in lines[0]
        and all(re.fullmatch(r"-?[\d.]+(,\d+)?|[^,]*", line) for line in lines[1:])
        and candidates == [","]
        and ("," in bare or not re.search(r"\.(\d\d?|\d{4,})\b", bare))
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

"""Tell a table's header from the titles above it and the rows below it."""

import re
from itertools import pairwise

from tabfill.tables.csv.template import Fit
from tabfill.tables.markers import LOOKS_LIKE_NUMBER, NUMBER_MARKERS

MOST_TITLES = 30
_NUMBER_LIKE = re.compile(LOOKS_LIKE_NUMBER)


def find_header(
    rows: list[list[str]], fit: Fit, numeric: list[int], is_set_off: list[bool], starts_at_top: bool
) -> tuple[int, bool]:
    """The table's first full line, and whether it is a header. Names stand out as words above columns of numbers."""
    sizes = [sum(map(bool, row)) for row in rows]
    width, votes = max(sizes), fit.numbers + fit.recurring - fit.misfits
    is_full = [
        2 * size > width or (len(row) == 2 == width and not row[0] and size == 1)
        for row, size in zip(rows, sizes, strict=True)
    ]
    first_full = 0 if starts_at_top else next((at for at, full in enumerate(is_full) if full), 0)
    first_data = next((at for at in range(len(rows)) if is_full[at] and votes[at] > 0), len(rows))
    # A header may have gaps, but then it stands right above the rows.
    has_gaps = first_full > 0 and len(rows[first_full - 1]) >= width and sizes[first_full - 1] > 1
    last = min(first_data, first_full + (1 if starts_at_top else MOST_TITLES))
    wordy = [at for at in range(first_full - 1 if has_gaps else first_full, last) if votes[at] < 0 and numeric]

    def likeness_to_header(at: int) -> tuple[bool, bool, bool, int]:
        has_every_name = sizes[at] >= (width if rows[at][0] else width - 1)
        # Of two equally long lines of words, a gap between them makes the first a title.
        return len(rows[at]) >= width and is_full[at], has_every_name, is_set_off[at], -at

    if wordy:
        return max(wordy, key=likeness_to_header), True
    if not numeric and not starts_at_top:
        whole = (at for at in range(first_full, len(rows)) if is_full[at] and len(rows[at]) >= width)
        first_full = next(whole, first_full)
    return first_full, _looks_like_names(rows[first_full], rows[first_full + 1 :], numeric)


def _is_value(cell: str) -> bool:
    return bool(cell) and cell.lower() not in NUMBER_MARKERS


def _even_step(cells: list[str]) -> int | None:
    steps = {int(right) - int(left) for left, right in pairwise(cells)} if all(map(str.isdecimal, cells)) else set()
    return steps.pop() if len(steps) == 1 else None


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
    if not below or any(recurring) or len(set(numbers)) < len(numbers):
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

"""Tell a table's header from the titles above it and the rows below it."""

import re
from itertools import pairwise, takewhile

_NUMBER_LIKE = re.compile(r"[^\w]{0,3}\d[\d\s.,'’:/+-]*(?:[eET][-+\d:.]+Z?|[AP]M)?\s?[^\w]{0,2}|-?inf", re.IGNORECASE)
_NO_VALUE = {"", "na", "n/a", "nan", "null", "none", "#n/a", "\\n", "?", ".", "-"}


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


def find_table(rows: list[list[str]], spans: list[tuple[int, int]], starts_at_top: bool) -> tuple[int, bool]:
    """The table's first row, and whether it is a header. Names stand out as words above columns of numbers."""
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
            return at > 0 and (not sizes[at - 1] or spans[at][0] - spans[at - 1][1] > 2)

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


def count_unit_rows(rows: list[list[str]], header: int) -> int:
    """How many lines of words, such as units, stand between the header and the numbers."""
    numeric = _numeric_columns(rows)
    return len(list(takewhile(lambda row: _names_units(row, numeric), rows[header + 1 : -1][:2])))

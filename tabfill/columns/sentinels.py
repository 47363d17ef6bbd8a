"""Find the numbers that stand for "no answer": 999.0 from a sensor, or 77, 88 and 99 in a survey."""

import re

import numpy as np

from tabfill.columns.base import Values

MOST_CODES = 6
COMMON_SHARE = 0.01
RARE_GAP = 3
"""A rarer code must lie this many times the others' span beyond them, or it may be a top-coded amount."""
MOST_ANSWERS = 7
"""An answer scale that leaves one-digit codes free has at most so many steps."""
_NINES = re.compile(r"9+[5-9]|7{2,}|8{2,}|6{3,}")


def find_sentinels(distinct: Values, counts: np.ndarray) -> list[float]:
    """Codes come as a group at either end of the sorted values, set off from the rest by a gap."""
    below = _count_codes(-distinct[::-1], counts[::-1], is_low_end=True)
    above = _count_codes(distinct[below:], counts[below:], is_low_end=False)
    # Codes at the high end widen the span that those at the low end are measured against.
    kept = slice(len(distinct) - above)
    below = max(below, _count_codes(-distinct[kept][::-1], counts[kept][::-1], is_low_end=True))
    return [*distinct[:below].tolist(), *distinct[len(distinct) - above :].tolist()]


def _count_codes(distinct: Values, counts: np.ndarray, is_low_end: bool) -> int:
    """How many of the last values are codes. The low end comes mirrored."""
    # Every group of codes ends in a whole number or in nines.
    if distinct[-1] < 7 or (distinct[-1] % 1 and not _are_nines(distinct[-1:])):
        return 0
    for size in range(min(MOST_CODES, len(distinct) - 2), 0, -1):
        codes, others = distinct[-size:], distinct[:-size]
        if codes[0] > 0 and (_are_negative_codes if is_low_end else _are_high_codes)(codes, others, counts):
            return size
    return 0


def _are_nines(codes: Values) -> bool:
    return all(_NINES.fullmatch(f"{code:.10g}".replace(".", "")) and code >= 9 for code in codes)


def _are_high_codes(codes: Values, others: Values, counts: np.ndarray) -> bool:
    gap, span, cells = codes[0] - others[-1], others[-1] - others[0], counts[-len(codes) :].sum()
    share = cells / counts.sum()
    if set(codes) <= {7, 8, 9}:
        is_scale = others[0] in (0, 1) and len(others) <= MOST_ANSWERS and (np.diff(others) == 1).all()
        # A count thins out before its largest values. A scale's last step is well used.
        is_used = counts[len(others) - 1] >= max(5, 0.02 * counts.sum())
        return bool(is_scale and is_used and codes[-1] >= 8 and gap >= 2 and cells >= 3)
    if not _are_nines(codes) or not (len(others) >= 3 or cells >= 3):
        return False
    if gap > RARE_GAP * span:
        return bool(cells >= 3 or counts.sum() >= 30)
    is_heap = cells >= 3 * counts[len(others) - 1] and gap > 3 * np.diff(others[-6:]).max()
    return bool(cells >= 3 and share >= COMMON_SHARE and (gap > span or (is_heap and gap > span / 4)))


def _are_negative_codes(codes: Values, others: Values, counts: np.ndarray) -> bool:
    gap, span, cells = codes[0] - others[-1], others[-1] - others[0], counts[-len(codes) :].sum()
    are_digits = [code in range(1, 10) for code in codes]
    are_round = [code >= 100 and len(f"{code:.10g}".strip("0")) == 1 for code in codes]
    are_nines = [_are_nines(codes[place : place + 1]) for place in range(len(codes))]
    # Alone, -1 and -2 are as often real as not.
    if codes[-1] < 7 or not all(map(any, zip(are_digits, are_round, are_nines, strict=True))):
        return False
    if cells < 3:
        return bool(all(are_nines) and gap > RARE_GAP * span and counts.sum() >= 30)
    is_only_negative = others[-1] <= 0 and (
        gap > 4 * np.diff(others[-6:]).max()
        or (len(codes) > 1 and counts[-len(codes) :].min() >= 3 and np.diff(codes).max() > 2)
    )
    return bool(
        cells >= 0.002 * counts.sum()
        and (gap > span or is_only_negative)
        and (codes[-1] >= 9 or len(codes) > 1 or gap > span)
    )

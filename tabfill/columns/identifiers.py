"""Recognise the columns that name a row or a person, which must never be invented or stored."""

import re

import numpy as np
import polars as pl

from tabfill.columns.base import Values, spread_out

PERSONAL = {
    "e-mail addresses": r"[^@\s]+@[^@\s]+\.[^@\s]+",
    "UUIDs": r"(?i)^\W?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\W?$",
    "phone numbers": (
        r"^(\+\d[\d ()./-]{6,18}\d|\(?\d{2,5}\)?[ ./-]{0,3}\d{2,4}[ .-]\d{2,4}([ .-]\d{2,4}){0,2}|0\d{2,4}[ /-]\d{5,9})"
        r"( ?(x|ext\.?) ?\d+)?$"
    ),
}
_CODE_WORDS = {
    "id",
    "uid",
    "uuid",
    "guid",
    "pk",
    "ssn",
    "iban",
    "sku",
    "ean",
    "isbn",
    "mrn",
    "zip",
    "zipcode",
    "postcode",
    "plz",
}
_CODE_NAME = re.compile(
    r"(user|cust|customer|client|order|product|item|patient|account|session|store|shop|emp|employee|row)id|(zip|post|postal)code"
)
_SERIAL_NAME = re.compile(
    r".*( no| nr| num|number|nummer|serial|ref)|(no|nr|pid|account|invoice|order|ticket|customer|patient)"
)
_COUNTER_WORDS = {"key", "index", "idx", "row", "unnamed"}
_AXIS_WORDS = {"t", "x", "time", "step", "period", "second", "minute", "hour", "day", "week", "month", "year", "age"}
_AMOUNT = re.compile(
    "revenue|sales|amount|price|total|value|cost|gdp|population|bytes|size|income|balance|cap|volume|asset|profit|budget"
)
_PHONE_WORDS = {"phone", "telephone", "tel", "mobile", "fax", "msisdn"}


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def is_personal(text: pl.Series, what: str) -> pl.Series:
    found = text.str.strip_chars().str.contains(PERSONAL[what])
    # Ranges such as 2010-2015 and 1000-2000 look much like short phone numbers.
    if what == "phone numbers":
        found &= (text.str.count_matches(r"\d") >= 9) | text.str.contains(r"^\s*(\+|\(|\d{3}-\d{3}[1-8])")
    return found


def personal_kind(text: pl.Series) -> str | None:
    examples = spread_out(text, 300)
    return next((what for what in PERSONAL if is_personal(examples, what).sum() > 0.3 * len(examples)), None)


def are_digit_codes(text: pl.Series) -> bool:
    """Whether reading the cells as numbers would lose a leading zero, a phone's plus sign or digits."""
    stripped = text.str.strip_chars()
    return bool(
        stripped.str.contains(r"^0\d+$").any() or stripped.str.contains(r"^(-?\d{17,}|\+\d{8,})$").sum() > len(text) / 2
    )


def names_a_code(name: str) -> bool:
    words = _words(name)
    return bool(words and (words[-1] in _CODE_WORDS or words[0] == "id" or _CODE_NAME.fullmatch("".join(words[-2:]))))


def is_identifier(name: str, distinct: Values, count: int, rows: int) -> bool:
    """Whether whole numbers are ids, given their sorted distinct values and how many cells hold one."""
    low, high, words = distinct[0], distinct[-1], set(_words(name))
    if name.startswith("__index_level_"):
        return True
    if low < 0:
        return False
    if low >= 1e6 and words & _PHONE_WORDS:
        return True
    is_timestamp = any(0.6 * unit < low and high < 2.2 * unit for unit in (1e9, 1e12))
    is_amount = bool(_AMOUNT.search(name.lower())) or np.mean(distinct % 100 == 0) > 0.5
    if low >= 1e9 and len(f"{low:.0f}") == len(f"{high:.0f}") and not is_timestamp and not is_amount:
        return True
    if len(distinct) < count or count < 3:
        return False
    counts_rows = high - low < 1.05 * rows
    is_serial = not name.strip() or bool(_SERIAL_NAME.fullmatch(" ".join(_words(name))))
    if names_a_code(name) or (is_serial and count >= 20) or (counts_rows and (is_serial or words & _COUNTER_WORDS)):
        return True
    # Anything may count upwards. Without a telling name, only an unbroken count that is not of time is an id.
    are_years = low >= 1500 and high <= 2200 and rows < 300
    return bool(counts_rows and count == rows >= 20 and not are_years and not words & _AXIS_WORDS)

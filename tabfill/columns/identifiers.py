"""Recognise the columns that hold ids and codes, which are no amounts although they are digits."""

import re

import numpy as np
import polars as pl

from tabfill.columns.base import Values
from tabfill.columns.text import matches

_CODE_WORDS = {"id", "uid", "uuid", "guid", "pk", "sku", "ean", "isbn", "zip", "zipcode", "postcode", "plz"} | {
    "ssn",
    "iban",
    "mrn",
}
_CODE_NAME = re.compile(
    r"(user|cust|customer|client|order|product|item|patient|account|session|store|shop|emp|employee|row)id|(zip|post|postal)code"
)
_SERIAL_NAME = re.compile(
    r".*( no| nr| num|number|nummer|serial|ref|code)|(no|nr|pid|account|invoice|order|ticket|customer|patient)"
)
_COUNTER_WORDS = {"key", "index", "idx", "row", "unnamed"}
_AXIS_WORDS = {"t", "x", "time", "step", "period", "second", "minute", "hour", "day", "week", "month", "year", "age"}
_AMOUNT = re.compile(
    "revenue|sales|amount|price|total|value|cost|gdp|population|bytes|size|income|balance|cap|volume|asset|profit|budget"
)
_CODED_WORDS = {
    "code",
    "icd",
    "dx",
    "diagnosis",
    "fips",
    "naics",
    "sic",
    "isco",
    "drg",
    "race",
    "ethnicity",
    "religion",
}
_CODED_WORDS |= {"state", "county", "district", "region", "province", "country", "birthplace", "occupation", "industry"}
_CODED_WORDS |= {"status", "type", "category"}
_TIME_WORDS = {
    "t",
    "time",
    "timestamp",
    "ts",
    "step",
    "period",
    "week",
    "month",
    "quarter",
    "year",
    "yr",
    "day",
    "date",
}
_GROUP_WORDS = {"country", "nation", "geo", "entity", "state", "province", "region", "continent", "county", "city"}
_GROUP_WORDS |= {"station", "site", "location", "sensor", "device", "store", "shop", "branch", "id", "code", "name"}
_PHONE_WORDS = {"phone", "telephone", "tel", "mobile", "fax", "msisdn"}


def name_words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def are_digit_codes(text: pl.Series) -> bool:
    """Whether reading the cells as numbers would lose a leading zero, a phone's plus sign or digits."""
    has_zero, is_long = matches(text, r"^\s*0\d+\s*$"), matches(text, r"^\s*(-?\d{17,}|\+\d{8,})\s*$")
    return bool(has_zero.any() or is_long.sum() > len(text) / 2)


def names_a_code(name: str) -> bool:
    words = name_words(name)
    return bool(words and (words[-1] in _CODE_WORDS or words[0] == "id" or _CODE_NAME.fullmatch("".join(words[-2:]))))


def names_a_classification(name: str) -> bool:
    """Whether repeating numbers under this name stand for places, trades, diagnoses and the like."""
    words = name_words(name)
    return bool(words) and (words[-1] in _CODED_WORDS or words[0] == "icd") and not {"of", "per", "lines"} & set(words)


def names_a_time(name: str) -> bool:
    words = name_words(name)
    return bool(words) and words[-1] in _TIME_WORDS and not {"per", "birth", "of"} & set(words)


def names_a_group(name: str) -> bool:
    return bool(_GROUP_WORDS.intersection(name_words(name)[-1:]))


def are_lists(text: pl.Series) -> bool:
    """Whether cells such as 2,5 are the options that were ticked: always rising, and all from one small set."""
    if not matches(text, ",").any() or not matches(text, r"^\s*[1-9]\d?(, ?[1-9]\d?)*\s*$").all():
        return False
    lists = [[int(part) for part in cell.split(",")] for cell in text.unique()]
    several = [parts for parts in lists if len(parts) > 1]
    are_rising = all(parts == sorted(set(parts)) for parts in several)
    are_varied = len({parts[0] for parts in several}) > 1 and len({parts[-1] for parts in several}) > 1
    return are_rising and (any(len(parts) > 2 for parts in several) or (are_varied and len(several) > 3))


def is_identifier(name: str, distinct: Values, count: int, rows: int) -> bool:
    """Whether whole numbers are ids, given their sorted distinct values and how many cells hold one."""
    low, high, words = distinct[0], distinct[-1], set(name_words(name))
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
    is_serial = not name.strip() or bool(_SERIAL_NAME.fullmatch(" ".join(name_words(name))))
    if names_a_code(name) or (is_serial and count >= 20) or (counts_rows and (is_serial or words & _COUNTER_WORDS)):
        return True
    # Anything may count upwards. Without a telling name, only an unbroken count that is not of time is an id.
    are_years = low >= 1500 and high <= 2200 and rows < 300
    return bool(counts_rows and count == rows >= 20 and not are_years and not words & _AXIS_WORDS)

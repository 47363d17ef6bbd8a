"""Recognise the columns that name a person or an account, whose values must never be stored or quoted."""

import re

import numpy as np
import polars as pl

from tabfill.columns.base import Values, is_text
from tabfill.columns.identifiers import name_words
from tabfill.columns.spelling import looks_numeric
from tabfill.columns.text import spread_out

MANY_PEOPLE = 12
"""A column called customer with no more values than this holds kinds of customer."""
ROWS_OF_A_THING = 200
LEAST_SHARE = 0.3
_STREETS = "street|st|road|rd|avenue|ave|lane|ln|drive|dr|boulevard|blvd|way|court|ct|place|pl|close|terrace|square"
SHAPES = {
    "e-mail addresses": r"[^@\s]+@[^@\s]+\.[^@\s]+",
    "UUIDs": r"(?i)^\W?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\W?$",
    "IBANs": r"\b[A-Z]{2}\d\d( ?[A-Z0-9]{4}){2} ?\d{3}[ A-Z0-9]*",
    "card numbers": r"\b[2-6]\d{3}[ -][\d*xX]{4,6}[ -][\d*xX]{4,5}\b|[*xX]{4}[ -]?\d{4}$",
    "national numbers": (
        r"^(\d{3}-\d\d-\d{4}|[A-Z]{2}( ?\d\d){3} ?[A-D]|(\d\d)?\d{6}[-+]\d{3}\w|\d{3}\.\d{3}\.\d{3}-\d\d|\d{8}-?[A-Z]"
        r"|[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z])$"
    ),
    "IP addresses": r"(?i)^((\d{1,3}\.){3}\d{1,3}(:\d+)?|([\da-f]{1,4}:){5,7}[\da-f]{1,4}|[\da-f:]{4,}::[\da-f:]*)$",
    "street addresses": (
        rf"(?i)^(flat |apt\.? )?\d{{1,5}}[a-z]?,? ((?-i:\p{{Lu}})\S* |\d+(st|nd|rd|th) ){{1,4}}({_STREETS})\b"
        r"|(stra(ss|ß)e|str\.|weg|gasse|allee|straat|laan|gatan|vej) \d|^\d{1,4},? (rue|avenue) |^(calle|via|rua) \D+\d"
    ),
    "phone numbers": (
        r"^(\+\d[\d ()./-]{6,18}\d|\(?\d{2,5}\)?[ ./-]{0,3}\d{2,4}[ .-]\d{2,4}([ .-]\d{2,4}){0,2}|0\d{2,4}[ /-]\d{5,9})"
        r"( ?(x|ext\.?) ?\d+)?$"
    ),
}
_NUMBERED_ROLES = (
    "patient|customer|cust|client|employee|emp|user|member"
    "|student|person|participant|respondent|account|acct|individual"
)
_ROLES = _NUMBERED_ROLES + (
    "|staff|pupil|driver|doctor|physician|nurse|teacher|worker|owner|buyer|guest|tenant|donor|applicant|passenger"
    "|contact|manager|agent|salesperson|salesrep|cardholder|holder|payee|payer|recipient|sender|assignee|author|child"
    "|pt|billing|display|kunde|kunden|mitarbeiter"
)
_KEYS = "id|name|no|nr|num|number|nummer|code|key|ref"
_ALWAYS = re.compile(
    rf"({_ROLES})?((first|last|full|given|family|sur|fore|maiden|vor|nach|user|f|l)name|name(first|last)|email(address)?"
    rf"|(ssn|nino|iban|mrn|passport|nhs|creditcard|socialsecurity)({_KEYS})?|(card|national|tax)(id|no|number))"
)
_IF_MANY = re.compile(
    rf"({_NUMBERED_ROLES})({_KEYS})?|({_ROLES})(id|name)|id({_ROLES})|name|login|(home|street|ip)?address"
)
_IF_WORDS = re.compile(rf"(nameof)?({_ROLES})*({_ROLES})(s|first|last|name\w*)?|name[xy]|\w+edby")
_IF_NUMBERED = re.compile(rf"id|pid|(u?subj|subject|case)({_KEYS})?")
_PHONE = re.compile(rf"(\w*phone|mobile|tel|fax)({_KEYS})?")
_GIVEN_NAMES = (
    "adam ahmed alan alex ali alice amanda amy ana andrea andreas andrew angela ann anna anne anthony antonio "
    "barbara ben benjamin bob brian carlos carol catherine chris christian christine christopher claire daniel david "
    "deborah edward elena elizabeth emily emma eric eva fatima frank gary george hannah hans helen henry ivan jack "
    "james jan jane jason jean jeffrey jennifer jessica joe john jonathan jorge jose joseph joshua juan julia julie "
    "karen kate kenneth kevin kimberly laura li linda lisa lucy luis margaret maria marie mark martin mary matthew "
    "melissa michael michelle mike mohamed mohammed muhammad nancy nicole olga oliver olivia patricia patrick paul "
    "pedro peter pierre priya rachel raj rebecca richard robert ryan sam samuel sandra sara sarah scott sharon sofia "
    "sophie stefan stephanie stephen steven susan thomas tim timothy tom wei william"
)
_BEFORE_NAME = r"\w+\\|(?:mrs?|ms|miss|dr)\.? |[\w'-]+, "
_ANY_GIVEN_NAME = _GIVEN_NAMES.replace(" ", "|")
_FULL_NAME = rf"(?i)^(?:{_BEFORE_NAME})?(?:{_ANY_GIVEN_NAME})(?:[ ._][\p{{L}}'. -]+)?$"
LEAST_GIVEN_NAMES = 0.2
"""The list has only the commonest, so this share of a column's values tells of the rest."""
MOST_WORDS_IN_A_NAME = 6
MOST_PEOPLE_PER_ROW = 0.7
"""Where people hardly recur, every measurement is one-to-one with them."""
_TITLES = "mr|mrs|ms|miss|mx|dr|prof|rev|sir|herr|frau|mme|mlle|sra|srta"
TITLES = [*_TITLES.split("|"), "master", "mstr", "lady", "lord", "jr", "sr", "capt", "col"]
_PERSON_IN_TEXT = (
    rf"(?i)\b(?:({_TITLES})\.? |(?:{_ANY_GIVEN_NAME}) )+[\p{{L}}'-]+"
    rf"|\d[a-z]?,? (?:\S+ ){{1,3}}(?:{_STREETS})\b"
)


def has_shape(text: pl.Series, what: str) -> pl.Series:
    found = text.str.strip_chars().str.contains(SHAPES[what])
    # Ranges such as 2010-2015 and 1000-2000 look much like short phone numbers.
    if what == "phone numbers":
        found &= (text.str.count_matches(r"\d") >= 9) | text.str.contains(r"^\s*(\+|\(|\d{3}-\d{3}[1-8])")
    return found


def could_be_personal(text: pl.Series) -> pl.Series:
    return pl.select(pl.any_horizontal(*(has_shape(text, what) for what in SHAPES))).to_series()


def may_be_quoted(cell: str) -> bool:
    """Whether a message may show a stray cell: a word or a short number, unlike a name or an address."""
    is_long = len(cell) > 24 or len(re.findall(r"\d", cell)) > 7 or re.search(r"[^\W\d_]{2}[\s,.]+[^\W\d_]{2}", cell)
    return not is_long and not could_be_personal(pl.Series([cell])).item()


def have_personal_shape(text: pl.Series) -> bool:
    examples = spread_out(text, 300)
    # Every shape has a digit or an @.
    if examples.str.contains("[0-9@]").sum() <= LEAST_SHARE * len(examples):
        return False
    return bool(could_be_personal(examples).sum() > LEAST_SHARE * len(examples))


def share_of_names(values: pl.Series) -> float:
    """The share of values that are short, and have a title or a common given name anywhere."""
    is_short = values.str.count_matches(" ", literal=True) < MOST_WORDS_IN_A_NAME
    return int((is_short & values.str.contains(rf"(?i)\b({_TITLES}|{_ANY_GIVEN_NAME})\b")).sum()) / len(values)


def without_people(text: pl.Series) -> pl.Series:
    """Free text without the names and addresses that can be told in it. Titles stay."""
    return text.str.replace_all(_PERSON_IN_TEXT, " ${1} ").set(could_be_personal(text), "")


def do_recur(people: pl.Series) -> bool:
    return people.drop_nulls().n_unique() < MOST_PEOPLE_PER_ROW * len(people)


def are_accounts(ids: pl.Series) -> bool:
    """Whether ids are as long as the numbers of cards, accounts and phones."""
    return bool(spread_out(ids, 300).cast(pl.String).str.contains(r"\d{10}").any())


def names_people(name: str, cells: pl.Series) -> bool:
    bare, is_words = "".join(name_words(name)), is_text(cells.dtype) and not looks_numeric(cells)
    is_named = _IF_MANY.fullmatch(bare) or (is_words and _IF_WORDS.fullmatch(bare))
    if not (is_named or is_words or any(pattern.fullmatch(bare) for pattern in (_ALWAYS, _IF_NUMBERED, _PHONE))):
        return False
    values = spread_out(cells, 5000).drop_nulls().unique().cast(pl.String).str.strip_chars()
    if _ALWAYS.fullmatch(bare):
        # Yes or no, as under the heading Email, names nobody.
        return len(values) > 2
    if _PHONE.fullmatch(bare):
        return bool(values.str.contains(r"(\d\D?){7}").any())
    if (
        is_words
        and len(values) > 2
        and values.str.contains(_FULL_NAME).sum() >= max(2, LEAST_GIVEN_NAMES * len(values))
    ):
        return True
    if len(values) <= MANY_PEOPLE or values.str.contains(r"^-?\d+[.,]\d*[1-9]").any():
        return False
    if bare == "name" and not values.str.contains(r"[\p{Lu}\p{Lo}]").any():
        # Lower-case labels are of products or sensors if they share a word, or are few among thousands of rows.
        stems = values.str.extract(r"^([a-z]+)").unique()
        is_series = len(stems) == 1 and not re.fullmatch(f"{_ROLES}|name", stems[0] or "")
        return not is_series and (cells.count() < ROWS_OF_A_THING * len(values) or values.str.contains(" ").any())
    return bool(is_named or (_IF_NUMBERED.fullmatch(bare) and values.str.contains(r"\d").sum() > len(values) / 2))


def share_singled_out(people: Values, values: Values) -> float:
    """For a column that is the same on all rows of each person, its distinct values per person; otherwise 0."""
    known = ~np.isnan(people + values)
    order = np.argsort(people[known], kind="stable")
    people, values = people[known][order], values[known][order]
    is_repeat = np.diff(people) == 0
    count = len(people) - int(is_repeat.sum())
    # A raise or a move changes a few rows. Without repeats, any measurement would look like a trait.
    if count < 3 or is_repeat.sum() < count / 2 or (np.diff(values)[is_repeat] != 0).mean() > 0.1:
        return 0.0
    return len(np.unique(values[np.append(True, ~is_repeat)])) / count

"""What the names and kinds of columns say about which may be a time, and which a group."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from tabfill.columns.dates import DAY
from tabfill.columns.identifiers import names_a_code
from tabfill.context.keys import ROW_ORDER, KeyCells, Role, TimePart
from tabfill.errors import UsageError, listed, quoted

PARTS: dict[Role, str] = {
    "year": "year yr yy yyyy jahr année annee año ano anno jaar",
    "quarter": "quarter qtr",
    "month": "month mon mnth mo monat mois mes mese",
    "week": "week wk woche semaine",
    "day": "day dy dd tag jour dia",
    "hour": "hour hr hh stunde heure hora",
    "minute": "minute",
    "second": "second",
    "count": (
        "t time times timestamp ts epoch step timestep tick period wave visit cycle round season session trial frame "
        "date age occasion days weeks months years hours minutes seconds zeit temps"
    ),
}
ROLES = {word: role for role, words in PARTS.items() for word in words.split()}
QUALIFIERS = {"number", "no", "nr", "num", "index", "idx", "id", "s", "ms", "sec", "unix", "study", "fiscal", "elapsed"}
CALENDAR_WORDS = {"weekday", "wday", "yday", "dow", "doy", "dayofweek", "dayofyear", "weekend"}
OWNER_WORDS = {"subject", "patient", "person", "participant", "unit", "firm", "household", "school", "site"}
OWNER_WORDS |= {"station", "store", "shop", "sensor", "device", "customer", "user", "meter", "machine"}
MOST_HOLES = 0.5

Kind = Literal["date", "clock", "number", "category", "text"]


class Candidate(NamedTuple):
    """A column that may serve as a key."""

    kind: Kind
    cells: KeyCells


def _words(name: str) -> list[str]:
    return [word for word in re.findall(r"[^\W\d_]+", name.casefold()) if word not in QUALIFIERS]


def role_of(name: str, kind: Kind) -> Role | None:
    if kind == "date" or kind == "clock":
        return kind
    words = _words(name)
    return ROLES.get(words[0]) if len(words) == 1 else None


def follows_the_calendar(name: str) -> bool:
    """Whether a column, such as day_of_year, only restates the time."""
    words = set(_words(name)) - {"of", "the", "is"}
    return bool(words) and all(word in CALENDAR_WORDS or ROLES.get(word, "count") != "count" for word in words)


def names_an_owner(name: str) -> bool:
    words = _words(name)
    return names_a_code(name) or (len(words) == 1 and words[0] in OWNER_WORDS)


def given_time(names: Sequence[str], columns: Mapping[str, Candidate]) -> tuple[TimePart, ...]:
    if list(names) == [ROW_ORDER]:
        return (TimePart(ROW_ORDER, "row"),)
    for name in names:
        if name not in columns or np.isnan(columns[name].cells.numbers()).all():
            raise UsageError(
                f"--time needs dates or numbers, and {quoted(name)} has none; for dates, try --date-format"
            )
    parts = tuple(TimePart(name, role_of(name, columns[name].kind) or "count") for name in names)
    roles = {part.role for part in parts}
    if len(parts) > 1 and ("count" in roles or len(roles) < len(parts)):
        raise UsageError(f"--time cannot join {listed(names)}; it joins a date and a time, or year, month and so on")
    return parts


def possible_times(columns: Mapping[str, Candidate]) -> Iterator[tuple[TimePart, ...]]:
    """The likeliest first."""
    named = [TimePart(name, role) for name, column in columns.items() if (role := role_of(name, column.kind))]
    named = [part for part in named if np.isnan(columns[part.name].cells.numbers()).mean() < MOST_HOLES]
    first = {part.role: part for part in reversed(named)}

    def present(*roles: Role) -> list[TimePart]:
        return [first[role] for role in roles if role in first]

    of_day = present("clock") or present("hour", "minute", "second")
    for part in named:
        if part.role == "date":
            yield (part, *of_day) if _is_daily(columns[part.name]) else (part,)
    joined = (*present("year"), *present("month", "quarter", "week")[:1], *present("day"), *of_day)
    if len(joined) > 1 and joined[0] not in of_day:
        yield joined
    if "date" not in first:
        yield from ((part,) for part in sorted(named, key=lambda part: part.role not in ("year", "count")))


def _is_daily(column: Candidate) -> bool:
    """Midnight in a zone that changes its clocks is two times of the day in UTC."""
    seconds = column.cells.numbers()
    return len(np.unique(seconds[~np.isnan(seconds)] % DAY)) <= 2

"""The options of reading, modelling and filling, as the command line and the Python interface share them."""

import codecs
import math
import unicodedata
from collections.abc import Iterable

from msgspec import Struct, structs

from tabfill.errors import UsageError, quoted, unknown_name
from tabfill.model.methods.registry import BASELINE_METHODS, METHODS

KINDS = ("continuous", "binary", "categorical", "ordinal", "cyclic", "date", "text")
CONTEXTS = ("auto", "both", "past", "none")
EFFORTS = ("fast", "standard", "best")
TRUST_LEVELS = ("high", "fair", "low")
DRIFT_KINDS = ("new_categories", "out_of_range", "shifted", "stuck", "suddenly_empty", "unreadable", "no_rows")


class Reading(Struct, frozen=True):
    """How to read a file. None leaves it to the file itself."""

    delimiter: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    decimal: str | None = None
    date_format: str | None = None
    na: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    assumed_encoding: str | None = None
    """In a model: the encoding that its history was read in, where nobody named one."""

    def __post_init__(self) -> None:
        if self.delimiter is not None and (
            len(self.delimiter.encode(errors="replace")) != 1 or self.delimiter in '"\r\n'
        ):
            raise UsageError(f"--delimiter takes one ASCII character other than a quote, not {quoted(self.delimiter)}")
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal takes '.' or ',', not {quoted(self.decimal)}")
        if self.encoding is not None:
            try:
                codecs.encode("a", self.encoding).decode(self.encoding)
            except LookupError, TypeError, AttributeError, ValueError:
                raise UsageError(f"unknown --encoding {quoted(self.encoding)}; try utf-8, utf-16 or cp1252") from None

    def with_stored(self, stored: Reading) -> Reading:
        """Add the holes that a model was told about. Its other options only settle doubts, where they arise."""
        return structs.replace(self, na=stored.na + self.na, keep=stored.keep + self.keep)


class Modelling(Struct, frozen=True):
    ignore: tuple[str, ...] = ()
    types: dict[str, str] = {}
    bounds: dict[str, tuple[float | None, float | None]] = {}
    label: str | None = None
    method: str = "blend"
    effort: str = "standard"
    settings: dict[str, str] = {}
    context: str = "auto"
    time: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    orders: dict[str, tuple[str, ...]] = {}
    rules: tuple[str, ...] = ()
    not_applicable: tuple[str, ...] = ()
    constants: dict[str, str] = {}
    fill_down: tuple[str, ...] = ()
    never: tuple[str, ...] = ()
    weights: str | None = None

    def __post_init__(self) -> None:
        if self.method in BASELINE_METHODS:
            raise UsageError(f"{self.method} is a baseline, which only evaluate trains")
        choices = [("method", self.method, tuple(METHODS)), ("effort", self.effort, EFFORTS)]
        choices.append(("context", self.context, CONTEXTS))
        for what, value, known in [*choices, *(("type", kind, KINDS) for kind in self.types.values())]:
            if value not in known:
                raise unknown_name(what, value, known)
        for entry in self.never:
            if "=" not in entry:
                raise UsageError(f"--never takes COL=VALUE, not {quoted(entry)}")
        for name, ends in self.bounds.items():
            given = [end for end in ends if end is not None]
            if not all(map(math.isfinite, given)) or given != sorted(given):
                raise UsageError(f"--bounds of {quoted(name)} must be finite, with the low one first")


class Filling(Struct, frozen=True):
    columns: tuple[str, ...] = ()
    fill_all: bool = False
    flags: bool = False
    interval: float | None = None
    min_confidence: float | None = None
    min_trust: str | None = None

    def __post_init__(self) -> None:
        if self.min_trust not in (None, *TRUST_LEVELS):
            raise UsageError(f"--min-trust takes high, fair or low, not {quoted(self.min_trust)}")
        if self.interval is not None and not 0 < self.interval < 1:
            raise UsageError(f"--interval takes a share between 0 and 1, such as 0.9, not {self.interval:g}")
        if self.min_confidence is not None and not 0 <= self.min_confidence <= 1:
            raise UsageError(f"--min-confidence takes a share from 0 to 1, not {self.min_confidence:g}")


class Checks(Struct, frozen=True):
    """What makes a fill fail."""

    strict: bool = False
    max_missing: float | None = None
    fail_on: tuple[str, ...] = ()
    """Kinds of drift."""


def bare_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().strip('\ufeff"').casefold().replace("_", " ")


def match_column(name: str, names: Iterable[str]) -> str | None:
    """The column of that name or, failing that, the only one that differs just in case, spaces or underscores."""
    known = list(names)
    if name in known:
        return name
    alike = [other for other in known if bare_name(other) == bare_name(name)]
    return alike[0] if len(alike) == 1 else None


def find_column(name: str, names: Iterable[str]) -> str:
    known = list(names)
    found = match_column(name, known)
    if found is None:
        raise unknown_name("column", name, known)
    return found


def find_columns(lists: Iterable[str], names: Iterable[str]) -> list[str]:
    """Resolve names, or comma-separated lists of them. A name that holds a comma wins over the list."""
    known = list(names)
    parts = [
        part for entry in lists for part in ([entry] if match_column(entry, known) is not None else entry.split(","))
    ]
    return list(dict.fromkeys(find_column(part, known) for part in parts))


def values_by_column(entries: Iterable[str], names: list[str]) -> dict[str, list[str]]:
    """Deal `[COL=]VALUE` entries out to the columns that they apply to."""
    values: dict[str, list[str]] = {name: [] for name in names}
    for entry in entries:
        cuts = [index for index, letter in enumerate(entry) if letter == "="]
        cut = next((index for index in cuts if match_column(entry[:index], names) is not None), None)
        if cut is None and cuts and entry[:1].isalnum():
            raise unknown_name("column", entry[: cuts[0]], names)
        for name in names if cut is None else [find_column(entry[:cut], names)]:
            values[name].append(entry if cut is None else entry[cut + 1 :])
    return values


def as_tuple(given: object) -> tuple[str, ...]:
    """One value or several, so that a lone string is not taken for its letters."""
    return tuple(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else (str(given),)

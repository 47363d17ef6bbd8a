"""The errors that tabfill raises on purpose. Each message is one line that names the way out."""

import difflib
from collections.abc import Iterable


class TabfillError(Exception):
    """Bad input, or a job that cannot be done."""

    exit_status = 1


class UsageError(TabfillError, ValueError):
    """An option that makes no sense, or that names something unknown."""

    exit_status = 2


class ArgumentError(UsageError, TypeError):
    """An argument of the Python interface that has the wrong type or range."""


class CheckFailed(TabfillError):
    """A check that the user asked for did not pass."""

    exit_status = 3


def quoted(text: object, limit: int = 60) -> str:
    """Show a user's text on one line, with control characters spelled out."""
    words = str(text)
    return repr(words if len(words) <= limit else words[:limit] + "…")


def listed(names: Iterable[object], limit: int = 5) -> str:
    """Show the first few names, and count the others."""
    shown = [quoted(name) for name in names]
    rest = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest


def unknown_name(what: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a misspelled name, with the nearest real one."""
    by_folded = {option.strip().casefold(): option for option in known}
    nearest = difflib.get_close_matches(name.strip().casefold(), by_folded, n=1, cutoff=0.65)
    hint = (
        f"did you mean {quoted(by_folded[nearest[0]])}?" if nearest else f"there are {listed(by_folded.values(), 12)}"
    )
    return UsageError(f"unknown {what} {quoted(name)}; {hint}")

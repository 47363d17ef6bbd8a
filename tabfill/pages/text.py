"""Tables of text, and users' words cut to fit."""

from typing import NamedTuple


class TextTable(NamedTuple):
    title: str
    headings: list[str]
    """One that starts with > is aligned right."""
    rows: list[list[str]]
    footnotes: list[str]


def short(text: str, most: int = 24) -> str:
    shown = "".join(letter if letter.isprintable() else " " for letter in text[: most + 1])
    return shown if len(shown) <= most else shown[: most - 1] + "…"

"""Find what separates a CSV file's cells."""

import re
from collections import Counter

lazy from clevercsv import Detector

from tabfill.tables.csv.records import Syntax

DELIMITERS = ",;\t|"
SAMPLE_LINES = 60
STEADY_SHARE = 0.8
"""The share of the lines that must have the same number of cells, which leaves room for titles and notes."""


def candidate_syntaxes(text: bytes, given: str | None, usual: str | None) -> list[Syntax]:
    """The separators worth trying, with that of a model's history first."""
    present = [letter for letter in dict.fromkeys((usual or "") + DELIMITERS) if letter.encode() in text]
    letters, lines = [given] if given else present, _bare_lines(text)
    if given in (None, " ") and not any(_is_steady([line.count(letter) for line in lines]) for letter in letters):
        has_runs = sum("  " in line.strip() for line in lines) >= STEADY_SHARE * len(lines)
        for run in (1, 2) if has_runs or given else ():
            if _is_steady([len(re.findall(f" {{{run},}}", line.strip())) for line in lines]):
                return [Syntax(" ", run)]
    return [Syntax(letter) for letter in letters or ","]


def likeliest_syntax(text: bytes, candidates: list[Syntax]) -> Syntax:
    lines, letters = _bare_lines(text), [syntax.delimiter for syntax in candidates]
    if letters == [","] and _is_one_column_of_decimal_commas(lines):
        return Syntax(";")
    reach = {letter: sum(letter in line for line in lines) for letter in letters}
    letters = [letter for letter in letters if reach[letter] > 0.7 * max(reach.values())] or [","]
    if len(letters) == 1:
        return next((syntax for syntax in candidates if syntax.delimiter == letters[0]), Syntax(","))
    found = Detector().detect("\n".join(lines), delimiters=letters)
    return Syntax(found.delimiter if found and found.delimiter else max(letters, key=reach.__getitem__))


def _bare_lines(text: bytes) -> list[str]:
    # What stands in quotes is no evidence of the separator.
    bare = re.sub(r'"[^"]*"|\0', "q", text[: 1 << 18].decode(errors="ignore"))
    return [line[:2000] for line in bare.splitlines() if line.strip()][:SAMPLE_LINES]


def _is_steady(counts: list[int]) -> bool:
    usual, lines = Counter(counts).most_common(1)[0] if counts else (0, 0)
    return usual > 0 and lines >= STEADY_SHARE * len(counts)


def _is_one_column_of_decimal_commas(lines: list[str]) -> bool:
    """Not if some line is a header for two columns, or the numbers have points."""
    joined = "\n".join(lines)
    return (
        len(lines) > 1
        and "," not in lines[0]
        and all(re.fullmatch(r"-?[\d.]+(,\d+)?|[^,]*", line) for line in lines[1:])
        and ("," in joined or not re.search(r"\.(\d\d?|\d{4,})\b", joined))
    )

"""The words that mark a hole, in lower case, and what a number looks like before its spelling is known."""

ALWAYS_MARKERS = frozenset({"?", "nan", "null", "#n/a", "\\n"})
DOUBTFUL_MARKERS = frozenset({"na", "n/a"})
WORD_MARKERS = ALWAYS_MARKERS | DOUBTFUL_MARKERS | {".", "-"}
NUMBER_MARKERS = WORD_MARKERS | {"none", "<na>", "nat", ":", "..", "...", "…"}

LOOKS_LIKE_NUMBER = r"(?i)^(?:[^\w#*]{0,3}[0-9][0-9\s.,'’:/+-]*(?:[et][-+0-9:.]+z?|[ap]m)?\s?\W{0,2}|-?inf)$"
"""Digits, their separators, and a sign or symbol at either end. Dates and times in figures count too."""

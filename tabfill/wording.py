"""How figures are put into words, wherever they are shown."""

UNPREDICTABLE = 0.95
"""A fill whose error is above this share of the mean's or the mode's has learned nothing worth having."""


def figure(value: float) -> str:
    """Three significant digits, without an exponent in the everyday range."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def verdict(ratio: float | None) -> str:
    """In a word, what a fill's error is worth as a share of the mean's or the mode's."""
    if ratio is None:
        return "not measured"
    return next(
        (word for most, word in ((0.4, "high"), (0.75, "fair"), (UNPREDICTABLE, "low")) if ratio <= most), "none"
    )


def some(entries: list[str], limit: int = 6, joint: str = ", ") -> str:
    return joint.join(entries[:limit]) + (f" and {len(entries) - limit} more" if len(entries) > limit else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

"""How figures are put into words, wherever they are shown."""

UNPREDICTABLE = 0.95
"""A fill whose error is above this share of the mean's or the mode's has learned nothing worth having."""
_SECONDS = {"years": 31_557_600, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def figure(value: float) -> str:
    """Three significant digits, without an exponent in the everyday range."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def rough(value: float) -> str:
    """Two significant digits, which is all that an error from a sample has."""
    rounded = float(f"{value:.2g}")
    return f"{rounded:f}".rstrip("0") if 1e-5 <= abs(rounded) < 1e-3 else figure(rounded)


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else f"{float(f'{100 * share:.1g}'):g}%" if share >= 1e-5 else "0%"


def duration(seconds: float) -> str:
    """In the largest unit of which there are two."""
    unit = next((unit for unit, length in _SECONDS.items() if seconds >= 2 * length), "seconds")
    return f"{rough(seconds / _SECONDS[unit])} {unit}"


def some(entries: list[str], limit: int = 6, joint: str = ", ") -> str:
    return joint.join(entries[:limit]) + (f" and {len(entries) - limit} more" if len(entries) > limit else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

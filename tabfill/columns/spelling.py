"""Numbers as people write them: decimal commas, groups of digits, currency and per cent signs."""

import re
from typing import Annotated, Literal, NamedTuple

import numpy as np
import polars as pl
from msgspec import Meta, Struct, structs

from tabfill.columns.base import Values
from tabfill.columns.text import compiled, matches, some_cells, spread_out
from tabfill.errors import TabfillError, quoted
from tabfill.tables.markers import LOOKS_LIKE_NUMBER

_CURRENCY_SIGN = "[$¢-¥֏\u060b৲৳૱௹฿៛₠-\u20c1\ufdfc﹩＄￠￡￥￦]"
_UNIT = rf"[A-Z]{{0,2}}{_CURRENCY_SIGN}|EUR|USD|GBP|CHF|JPY|kr\.?|zł|Kč"
_MEASURE = r"[%‰]|°[CF]?|[kmµ]?g|[kcm]?m|m[²³]|m?[lL]|m?s|min|h|kWh?|lbs?|ft|mph|km/h"
FLAG = " [bdefpru]{1,3}"
"""Statistical offices mark a figure as estimated, provisional and so on."""
EITHER_WAY = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"
"""A number whose one mark may be a decimal mark or a thousands separator."""
LEAST_VOTES = 5
_GAPS = " '’\u00a0\u202f"
_NUMBER = (
    rf"^\s*(?P<open>\()?(?P<sign>[-+−])?(?P<prefix>(?:{_UNIT})\s{{0,4}})?(?P<late_sign>[-+−])?"
    rf"(?P<body>[.,]?[0-9](?:[0-9.,{_GAPS}]*[0-9])?[.,]?)(?P<power>[eE][-+]?[0-9]+)?"
    rf"(?P<suffix>\s?(?:{_MEASURE}|{_UNIT}))?(?P<last_sign>-)?(?P<close>\))?(?P<flag>{FLAG})?\s*$"
)
_OTHER_MARK = {".": ",", ",": "."}
_POINTED, _GROUPED = re.compile(r"-?\d+\.\d+"), re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_PLAIN = {mark: re.compile(rf"-?\d+([{mark}]\d*[1-9])?") for mark in ".,"}


def _body_pattern(decimal: str) -> str:
    group = f"[{_OTHER_MARK[decimal]}{_GAPS}]"
    return rf"^(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+{group}\d{{3}})(?:[{decimal}]\d*)?$"


class Spelling(Struct, frozen=True):
    decimal: Annotated[str, Meta(pattern=r"^[.,]$")] = "."
    thousands: Annotated[str, Meta(max_length=1)] = ""
    prefix: Annotated[str, Meta(max_length=10)] = ""
    suffix: Annotated[str, Meta(max_length=10)] = ""
    least_decimals: Annotated[int, Meta(ge=0, le=30)] = 0
    exponent: Annotated[str, Meta(pattern=r"^[eE]?$")] = ""
    minus: Literal["before", "after", "brackets"] = "before"


class MarkVotes(NamedTuple):
    """How many cells make sense only with a decimal point, only with a decimal comma, and with either."""

    point: int
    comma: int
    doubtful: str | None
    """A cell such as 1,234 that reads differently with each, unless a point is the obvious reading."""

    changes: bool = False
    """The file goes over from one mark to the other. Mixed all through, they are slips of the pen."""

    @property
    def marks(self) -> set[str]:
        if self.changes:
            return {".", ","}
        return {self.winner} if self.winner and max(self.point, self.comma) >= LEAST_VOTES else set()

    @property
    def winner(self) -> str | None:
        return None if self.point == self.comma else "." if self.point > self.comma else ","


def _parts(cells: list[str]) -> list[dict[str, str]]:
    """Of the cells that are numbers."""
    found = map(compiled(_NUMBER).match, filter(None, cells))
    return [number.groupdict("") for number in found if number]


def _bodies(cells: list[str]) -> list[str]:
    return [parts["body"] for parts in _parts(spread_out(cells, 500))]


def vote_on_mark(text: pl.Series) -> MarkVotes:
    text = spread_out(text, 5000)
    with_marks = [cell for cell in text.to_list() if cell and ("." in cell or "," in cell)]
    if not with_marks:
        return MarkVotes(0, 0, None)
    examples = spread_out(with_marks, 100)
    if all(map(_POINTED.fullmatch, examples)) and len(list(filter(_GROUPED.fullmatch, examples))) < 0.9 * len(examples):
        return MarkVotes(len(with_marks), 0, None)
    bodies = pl.Series(_bodies(with_marks), dtype=pl.String)
    as_point, as_comma = (matches(bodies, _body_pattern(mark)) for mark in ".,")
    either = bodies.filter(as_point & as_comma)
    doubtful = either.filter(matches(either, ","))
    if doubtful.is_empty() and len(either) >= 5:
        # 987 beside 1.234 is a sign that the point groups digits.
        plain = [int(body) for body in _bodies(text.to_list()) if body.isdigit() and len(body) < 19]
        if plain and np.median(either.cast(pl.Float64).to_numpy()) < np.median(plain) and max(plain) < 1000:
            doubtful = either
    points, commas = np.flatnonzero(as_point & ~as_comma), np.flatnonzero(as_comma & ~as_point)
    changes = min(len(points), len(commas)) >= LEAST_VOTES and (points[-2] < commas[1] or commas[-2] < points[1])
    return MarkVotes(len(points), len(commas), doubtful[0] if len(doubtful) else None, bool(changes))


def doubtful_mark(column: str, cell: str, place: str, is_mixed: bool = False) -> TabfillError:
    doubt = f"{place}: in {quoted(column)}, {quoted(cell)} could have a decimal mark or a thousands separator"
    if is_mixed:
        return TabfillError(f"{doubt}, as the file has both decimal points and commas; fill each part by itself")
    return TabfillError(f"{doubt}; name the file's decimal mark with --decimal . or --decimal ,")


def parse_numbers(text: pl.Series, spelling: Spelling) -> Values:
    """NaN where a cell is no number, or has another unit than the column's."""
    plain = text
    if spelling.decimal == ",":
        plain = text.str.replace_many([",", "."], [".", "!"])
    numbers = plain.cast(pl.Float64, strict=False)
    if "%" in spelling.suffix:
        # Beside 13%, a bare 0.13 could be meant either way.
        numbers = numbers.set(numbers != 0, None)
    values = np.array(numbers.to_numpy(), np.float64)
    if numbers.null_count() > text.null_count():
        # Most such cells are markers, which are not worth parsing.
        rows = np.flatnonzero(np.isnan(values))[matches(text.filter(np.isnan(values)), r"[0-9]|\S\s*-")]
        if not len(rows):
            return values
        values[rows] = _parse_dressed(text.gather(rows), spelling)
        # A cell such as 39,1 among decimal points can mean only one thing.
        rows = rows[np.isnan(values[rows])]
        rows = rows[matches(text.gather(rows), r"\d[.,]\d")]
        if len(rows):
            values[rows] = _parse_dressed(text.gather(rows), with_other_mark(spelling))
    return values


def with_other_mark(spelling: Spelling) -> Spelling:
    return structs.replace(spelling, decimal=_OTHER_MARK[spelling.decimal])


def _parse_dressed(text: pl.Series, spelling: Spelling) -> Values:
    distinct = text.unique()
    body, unit = pl.col("body"), pl.concat_str("prefix", "suffix", ignore_nulls=True).str.strip_chars()
    digits = body.str.replace_all(f"[^0-9{spelling.decimal}]", "").str.replace(",", ".", literal=True)
    size = pl.concat_str(digits, "power", ignore_nulls=True).cast(pl.Float64, strict=False)
    negative = pl.coalesce("open", "sign", "late_sign", "last_sign").is_in(["(", "-", "−"]).fill_null(False)
    valid = body.str.contains(_body_pattern(spelling.decimal)) & (pl.col("open").is_null() == pl.col("close").is_null())
    own_unit = (spelling.prefix + spelling.suffix).strip()
    valid &= unit.is_in([own_unit] if "%" in own_unit else [own_unit, ""])
    parts = distinct.str.extract_groups(_NUMBER).struct.unnest()
    numbers = parts.select(pl.when(valid).then(pl.when(negative).then(-size).otherwise(size))).to_series()
    # An accountant's zero is a dash after the currency sign.
    numbers = numbers.set(distinct.str.contains(rf"^\s*(?:{_UNIT})\s*-\s*$"), 0.0)
    return np.asarray(text.replace_strict(distinct, numbers, return_dtype=pl.Float64).to_numpy())


def learn_spelling(text: pl.Series, usual: Spelling, fresh: bool) -> Spelling:
    """The spelling of a column's cells. Unless it is `fresh`, the usual one stands wherever some cells share it."""
    examples = some_cells(spread_out(text, 20_000), 200)
    if usual == Spelling(usual.decimal) and all(map(_PLAIN[usual.decimal].fullmatch, examples)):
        return usual
    if not (parts := _parts(examples)):
        return usual
    changes: dict[str, object] = {}

    def settle(field: str, seen: list[str]) -> None:
        if seen and (fresh or getattr(usual, field) not in seen):
            changes[field] = max(sorted(set(seen), key=str), key=seen.count)

    cells = {name: [one[name] for one in parts] for name in parts[0]}
    wholes, _, fractions = zip(*(body.partition(usual.decimal) for body in cells["body"]), strict=True)
    settle("prefix", cells["prefix"])
    settle("suffix", cells["suffix"])
    settle("exponent", [power[:1] for power in cells["power"]])
    grouped = (whole for whole in wholes if len(whole) > 3 and (whole.isdigit() or not whole[-4].isdigit()))
    settle("thousands", ["" if whole.isdigit() else whole[-4] for whole in grouped])
    styles = {"brackets": cells["open"], "before": cells["sign"] + cells["late_sign"], "after": cells["last_sign"]}
    settle("minus", [style for style, signs in styles.items() for sign in signs if sign.strip("+")])
    lengths = sorted(map(len, fractions))
    least, padded = min(30, lengths[len(lengths) // 20]), any(fraction.endswith("0") for fraction in fractions)
    if lengths[len(lengths) // 4] < usual.least_decimals or (least > usual.least_decimals and padded):
        changes["least_decimals"] = least
    return structs.replace(usual, **changes)


def count_decimals(value: float) -> int:
    if "e" not in (digits := repr(value)):
        return len(digits.partition(".")[2].rstrip("0"))
    digits, _, exponent = digits.partition("e")
    return max(0, len(digits.partition(".")[2].rstrip("0")) - int(exponent))


def format_numbers(values: Values, spelling: Spelling) -> pl.Series:
    """Spell finite numbers with the fewest digits that read back the same."""
    has_own_sign = spelling.minus == "before" and not spelling.prefix and not spelling.thousands
    sizes = pl.Series(values + 0.0 if has_own_sign else np.abs(values))
    if sizes.is_empty():
        return sizes.cast(pl.String)
    if spelling.exponent:
        digits = max(spelling.least_decimals, 1)
        spelled = (np.format_float_scientific(size, min_digits=digits) for size in sizes)
        text = pl.Series([number.replace("e", spelling.exponent).replace(".", spelling.decimal) for number in spelled])
    else:
        text = _format_plain(sizes, spelling)
    if spelling.prefix or spelling.suffix:
        text = spelling.prefix + text + spelling.suffix
    if not has_own_sign and (values < 0).any():
        before, after = {"before": ("-", ""), "after": ("", "-"), "brackets": ("(", ")")}[spelling.minus]
        text = (before + text + after).zip_with(pl.Series(values < 0), text)
    return text


def _format_plain(sizes: pl.Series, spelling: Spelling) -> pl.Series:
    whole = sizes.cast(pl.Int64, strict=False)
    if not spelling.least_decimals and not spelling.thousands and whole.eq_missing(sizes).all():
        return whole.cast(pl.String)
    text, magnitudes = sizes.cast(pl.String), np.abs(sizes.to_numpy())
    # Polars gives these an exponent, and all others at least one decimal.
    powers = np.flatnonzero((magnitudes >= 1e15) | ((magnitudes < 1e-4) & (magnitudes > 0)))
    if len(powers):
        text.scatter(powers, [np.format_float_positional(size, trim="0") for size in sizes.gather(powers)])
    if spelling.least_decimals > 1:
        text = text.str.pad_end(text.str.find(".", literal=True) + 1 + spelling.least_decimals, "0")
    if spelling.thousands:
        integers, fractions = text.str.split_exact(".", 1).struct.unnest()
        grouped = integers.str.reverse().str.replace_all(r"(\d{3})\B", "${1}" + spelling.thousands)
        text = grouped.str.reverse() + spelling.decimal + fractions
    elif spelling.decimal != ".":
        text = text.str.replace(".", spelling.decimal, literal=True)
    return text if spelling.least_decimals else text.str.strip_suffix(spelling.decimal + "0")


def looks_numeric(cells: pl.Series) -> bool:
    examples = [str(cell).strip() for cell in spread_out(cells, 40).to_list() if cell is not None]
    return sum(map(bool, map(compiled(LOOKS_LIKE_NUMBER).match, examples))) > 0.9 * len(examples)

"""Numbers as people write them: decimal commas, groups of digits, currency and per cent signs."""

import re
from typing import Annotated, Literal, NamedTuple

import numpy as np
import polars as pl
from msgspec import Meta, Struct, structs

from tabfill.columns.base import Values, spread_out
from tabfill.errors import TabfillError, quoted
from tabfill.tables.markers import LOOKS_LIKE_NUMBER

_UNIT = r"[A-Z]{0,2}\p{Sc}|EUR|USD|GBP|CHF|JPY|kr\.?|zł|Kč"
_MEASURE = r"[%‰]|°[CF]?|[kmµ]?g|[kcm]?m|m[²³]|m?[lL]|m?s|min|h|kWh?|lbs?|ft|mph|km/h"
FLAG = " [bdefpru]{1,3}"
"""Statistical offices mark a figure as estimated, provisional and so on."""
EITHER_WAY = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"
"""A number whose one mark may be a decimal mark or a thousands separator."""
LEAST_VOTES = 5
_GAPS = " '’\u00a0\u202f"
_NUMBER = (
    rf"^\s*(?<open>\()?(?<sign>[-+−])?(?<prefix>(?:{_UNIT})\s{{0,4}})?(?<late_sign>[-+−])?"
    rf"(?<body>[.,]?[0-9](?:[0-9.,{_GAPS}]*[0-9])?[.,]?)(?<power>[eE][-+]?[0-9]+)?"
    rf"(?<suffix>\s?(?:{_MEASURE}|{_UNIT}))?(?<last_sign>-)?(?<close>\))?(?<flag>{FLAG})?\s*$"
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


def _parts(text: pl.Series) -> pl.DataFrame:
    return text.str.extract_groups(_NUMBER).struct.unnest()


def vote_on_mark(text: pl.Series) -> MarkVotes:
    if text.is_empty():
        return MarkVotes(0, 0, None)
    text = spread_out(text, 5000)
    with_marks = text.filter(text.str.contains(".", literal=True) | text.str.contains(",", literal=True))
    if with_marks.is_empty():
        return MarkVotes(0, 0, None)
    examples = spread_out(with_marks, 100).to_list()
    if all(map(_POINTED.fullmatch, examples)) and sum(map(bool, map(_GROUPED.fullmatch, examples))) < 0.9 * len(
        examples
    ):
        return MarkVotes(len(with_marks), 0, None)
    bodies = _parts(spread_out(with_marks, 500))["body"].drop_nulls()
    as_point, as_comma = (bodies.str.contains(_body_pattern(mark)) for mark in ".,")
    either = bodies.filter(as_point & as_comma)
    doubtful = either.filter(either.str.contains(",", literal=True))
    if doubtful.is_empty() and len(either) >= 5:
        # 987 beside 1.234 is a sign that the point groups digits.
        plain = _parts(spread_out(text, 500))["body"].cast(pl.Int64, strict=False).drop_nulls().to_numpy()
        if len(plain) and np.median(either.cast(pl.Float64).to_numpy()) < np.median(plain) and plain.max() < 1000:
            doubtful = either
    points, commas = (as_point & ~as_comma).arg_true(), (as_comma & ~as_point).arg_true()
    changes = min(len(points), len(commas)) >= LEAST_VOTES and (points[-2] < commas[1] or commas[-2] < points[1])
    return MarkVotes(len(points), len(commas), doubtful[0] if len(doubtful) else None, changes)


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
        rows = np.flatnonzero((numbers.is_null() & text.is_not_null()).to_numpy())
        values[rows] = _parse_dressed(text.gather(rows), spelling)
        # A cell such as 39,1 among decimal points can mean only one thing.
        rows = rows[np.isnan(values[rows]) & text.gather(rows).str.contains(r"\d[.,]\d").to_numpy()]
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
    numbers = _parts(distinct).select(pl.when(valid).then(pl.when(negative).then(-size).otherwise(size))).to_series()
    # An accountant's zero is a dash after the currency sign.
    numbers = numbers.set(distinct.str.contains(rf"^\s*(?:{_UNIT})\s*-\s*$"), 0.0)
    return np.asarray(text.replace_strict(distinct, numbers, return_dtype=pl.Float64).to_numpy())


def learn_spelling(text: pl.Series, usual: Spelling, fresh: bool) -> Spelling:
    """The spelling of a column's cells. Unless it is `fresh`, the usual one stands wherever some cells share it."""
    examples = spread_out(spread_out(text, 20_000).drop_nulls(), 200)
    if usual == Spelling(usual.decimal) and all(map(_PLAIN[usual.decimal].fullmatch, examples.to_list())):
        return usual
    parts = _parts(examples).drop_nulls("body").fill_null("")
    if parts.is_empty():
        return usual
    changes: dict[str, object] = {}

    def settle(field: str, seen: list[object]) -> None:
        if seen and (fresh or getattr(usual, field) not in seen):
            changes[field] = max(sorted(set(seen), key=str), key=seen.count)

    cells = parts.to_dict(as_series=False)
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
    digits, _, exponent = repr(value).partition("e")
    return max(0, len(digits.partition(".")[2].rstrip("0")) - int(exponent or 0))


def format_numbers(values: Values, spelling: Spelling) -> pl.Series:
    """Spell finite numbers with the fewest digits that read back the same."""
    sizes = pl.Series(np.abs(values))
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
    if (values < 0).any():
        before, after = {"before": ("-", ""), "after": ("", "-"), "brackets": ("(", ")")}[spelling.minus]
        text = (before + text + after).zip_with(pl.Series(values < 0), text)
    return text


def _format_plain(sizes: pl.Series, spelling: Spelling) -> pl.Series:
    whole = sizes.cast(pl.Int64, strict=False)
    if not spelling.least_decimals and not spelling.thousands and whole.eq_missing(sizes).all():
        return whole.cast(pl.String)
    text = sizes.cast(pl.String)
    powers = text.str.contains("e", literal=True).arg_true()
    if len(powers):
        text.scatter(powers, [np.format_float_positional(size, trim="0") for size in sizes.gather(powers)])
    integers, fractions = text.str.split_exact(".", 1).struct.unnest()
    if spelling.thousands:
        grouped = integers.str.reverse().str.replace_all(r"(\d{3})\B", "${1}" + spelling.thousands)
        integers = grouped.str.reverse()
    fractions = fractions.str.strip_chars_end("0").str.pad_end(spelling.least_decimals, "0")
    return (integers + spelling.decimal + fractions).str.strip_suffix(spelling.decimal)


def looks_numeric(cells: pl.Series) -> bool:
    examples = [str(cell).strip() for cell in spread_out(cells, 40).to_list() if cell is not None]
    return sum(bool(re.match(LOOKS_LIKE_NUMBER, cell)) for cell in examples) > 0.9 * len(examples)

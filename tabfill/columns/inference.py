"""Decide what each column of a table is."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from tabfill.columns import base, dates, identifiers, numbers, people
from tabfill.columns.base import Column, Rules, UnusedColumn, Values
from tabfill.columns.categories import CategoryColumn, count_words, frequent_enough, why_marker_is_a_value
from tabfill.columns.numbers import CodeColumn, NumberColumn
from tabfill.columns.spelling import Spelling, learn_spelling, parse_numbers
from tabfill.errors import TabfillError, UsageError, quoted
from tabfill.limits import FEW_VALUES
from tabfill.tables import markers
from tabfill.tables.sampling import STAND_IN

PACKED_DATE = "%Y%m%d"
_TYPED_DATES = {"Date": "%Y-%m-%d", "Time": "%H:%M:%S", "Datetime": "%Y-%m-%d %H:%M:%S%.f"}


@dataclass
class Evidence:
    """One column of the table being fitted, with what the user and the rest of the file say about it."""

    name: str
    series: pl.Series
    rules: Rules
    wanted_kind: str | None = None
    bounds: tuple[float | None, float | None] = (None, None)
    doubt: TabfillError | None = None
    """To raise if the column is one of numbers."""
    markers_quoted: bool = False
    file_has_empty_cells: bool = False
    kept_marker: tuple[str, str] | None = field(default=None, init=False)
    """Set by `infer` where NA is a value: its spelling, and the sign of that."""

    def infer(self) -> Column:
        series, dtype = self.series, self.series.dtype
        if self.wanted_kind == "text":
            return self._unused("text", "typed_as_text")
        if not base.is_scalar(dtype):
            if self.wanted_kind:
                raise UsageError(f"--type: {quoted(self.name)} is of a type that only passes through")
            return self._unused("text", "other_type")
        if series.null_count() == len(series):
            return self._unused("empty", "empty")
        if self.wanted_kind is None and self.bounds == (None, None) and people.names_people(self.name, series):
            return self._unused("text", "personal")
        if dtype.is_temporal():
            return self._dates(_TYPED_DATES[dtype.base_type().__name__])
        if (
            dtype.is_integer()
            and self.wanted_kind is None
            and self._are_packed_dates(series.drop_nulls().cast(pl.String))
        ):
            return self._dates(PACKED_DATE)
        if dtype.is_numeric() and self.wanted_kind != "date":
            return self._numbers(Spelling())
        text = series.cast(pl.String)
        present = text.filter(~base.marked(text, self.rules.markers(markers.NUMBER_MARKERS)))
        if present.is_empty() and not self.rules.keep and not (base.fold(text) == "none").any():
            return self._unused("empty", "empty")
        if self.wanted_kind is None and self._are_packed_dates(present):
            return self._dates(PACKED_DATE)
        return self._as_numbers(present) or self._as_dates(present) or self._words(text, present)

    def _common(self, kind: str) -> dict[str, Any]:
        return {"name": self.name, "kind": kind, "stored_as": base.type_name(self.series, self.rules.from_text)}

    def _unused(self, kind: str, reason: base.Reason) -> Column:
        return UnusedColumn(name=self.name, kind=kind, reason=reason)

    def _as_numbers(self, present: pl.Series) -> Column | None:
        if self.wanted_kind == "date" or present.is_empty():
            return None
        spelling = learn_spelling(present, Spelling(decimal=self.rules.reading.decimal or "."), fresh=True)
        examples = base.spread_out(present, 5000)
        odd = examples.filter(np.isnan(parse_numbers(examples, spelling)))
        if self.wanted_kind == "continuous":
            if len(odd) == len(examples):
                raise UsageError(f"--type: {quoted(self.name)} holds no numbers")
        elif (
            len(odd)
            and (self.wanted_kind or self._too_wordy(odd, examples))
            or identifiers.are_digit_codes(examples)
            or self._reads_as_given_dates(examples)
        ):
            return None
        if self.doubt:
            raise self.doubt
        return self._numbers(spelling)

    @staticmethod
    def _too_wordy(odd: pl.Series, examples: pl.Series) -> bool:
        share = len(odd) / len(examples)
        is_scale = examples.n_unique() <= FEW_VALUES and share >= 0.05 and len(odd) > 2 * odd.n_unique()
        return share >= 0.5 or is_scale or (share > 0.1 and odd.n_unique() > max(5, len(examples) // 50))

    def _are_packed_dates(self, text: pl.Series) -> bool:
        examples = base.spread_out(text, 500).str.strip_chars()
        is_packed = examples.str.contains(r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$")
        return self.bounds == (None, None) and is_packed.sum() > max(2, 0.95 * len(examples))

    def _reads_as_given_dates(self, examples: pl.Series) -> bool:
        form = self.rules.reading.date_format
        return bool(
            form and (examples.str.len_chars() >= 6).all() and np.isfinite(dates.parse_dates(examples, form)).all()
        )

    def _numbers(self, spelling: Spelling) -> Column:
        values = numbers.read_numbers(self.series, self.rules, spelling).values
        values = values[np.abs(values) <= numbers.LARGEST]
        if not len(values):
            return self._unused("empty", "empty")
        distinct, counts = np.unique(values, return_counts=True)
        name, kind = self.name, self.wanted_kind
        is_measured = bool(spelling.exponent) and not identifiers.names_a_code(name)
        if kind is None and not is_measured and self.bounds == (None, None) and (distinct == distinct.round()).all():
            too_long = (
                np.abs(distinct).max() > 2**53 and not self.series.dtype.is_float() and np.median(np.abs(values)) > 1e15
            )
            if too_long or identifiers.is_identifier(name, distinct, len(values), len(self.series)):
                return self._unused("text", "ids")
            if identifiers.names_a_code(name):
                if _mostly_rare(counts):
                    return self._unused("text", "ids")
                kind = "categorical"
            elif (
                len(distinct) == 2
                and distinct[1] - distinct[0] <= 2
                and (len(values) >= 10 or distinct.tolist() == [0, 1])
            ):
                kind = "binary"
        if kind in ("binary", "categorical"):
            order = np.argsort(-counts, kind="stable")
            codes = distinct[order][frequent_enough(counts[order], len(self.series))]
            if not len(codes):
                return self._unused("text", "rare_values")
            common = self._common(self._category_kind(len(distinct)))
            return CodeColumn(
                **common,
                spelling=spelling,
                places=numbers.usual_places(distinct),
                values=tuple(codes.tolist()),
                pooled=len(codes) < len(distinct),
            )
        return self._amounts(values, distinct, counts, spelling)

    def _amounts(self, values: Values, distinct: Values, counts: Any, spelling: Spelling) -> Column:
        kept = numbers.given_numbers(self.rules.keep, spelling) if self.rules.keep else ()
        sentinels = [value for value in numbers.find_sentinels(distinct, counts) if value not in kept]
        real = ~np.isin(distinct, sentinels)
        low, high = numbers.tame_range(distinct[real], counts[real])
        distinct = distinct[real & (low <= distinct) & (distinct <= high)]
        values = values[(low <= values) & (values <= high)]
        return NumberColumn(
            **self._common("continuous"),
            spelling=spelling,
            places=numbers.usual_places(distinct),
            values=tuple(distinct.tolist()) if len(distinct) <= FEW_VALUES else (),
            centre=float(values.mean()) if high > low else low,
            scale=float(values.std()) or 1.0 if high > low else 1.0,
            low=low,
            high=high,
            bounds=self.bounds,
            sentinels=tuple(sentinels),
        )

    def _as_dates(self, present: pl.Series) -> Column | None:
        if self.wanted_kind not in (None, "date") or present.is_empty():
            return None
        given = self.rules.reading.date_format
        forms = [
            form
            for form in [given, PACKED_DATE if self.wanted_kind else None]
            if form and np.isfinite(dates.parse_dates(present, form)).mean() > 0.5
        ]
        forms = forms[:1] or dates.find_formats(present, 0.3 if self.wanted_kind else 0.8)
        if len(forms) > 1:
            return self._unused("date", "ambiguous_date")
        if not forms and self.wanted_kind:
            raise UsageError(
                f"--type: cannot read {quoted(present[0])} in {quoted(self.name)} as a date; give its --date-format"
            )
        return self._dates(dates.as_written(forms[0], present)) if forms else None

    def _dates(self, form: str) -> Column:
        seconds = dates.read_dates(self.series, self.rules, form).values
        seconds = seconds[np.abs(seconds) < 9000 * dates.YEAR]
        if not len(seconds):
            return self._unused("empty", "empty")
        return dates.describe_dates(self.name, base.type_name(self.series, self.rules.from_text), form, seconds)

    def _words(self, text: pl.Series, present: pl.Series) -> Column:
        if self.wanted_kind is None and people.have_personal_shape(present):
            return self._unused("text", "personal")
        words = count_words(text).filter(~pl.col("word").is_in(self.rules.markers(markers.ALWAYS_MARKERS)))
        doubtful = pl.col("word").is_in(self.rules.markers(markers.DOUBTFUL_MARKERS))
        kept_marker = None
        if 0 < len(doubted := words.filter(doubtful)) < len(words):
            sign = why_marker_is_a_value(words, self.markers_quoted, self.file_has_empty_cells)
            words, kept_marker = (
                (words, (doubted["spelling"][0].strip(), sign)) if sign else (words.filter(~doubtful), None)
            )
        counts = words["count"].to_numpy()
        named = words.filter(frequent_enough(counts, len(text)))
        named = named.filter(~pl.col("word").str.starts_with(STAND_IN))
        if self.wanted_kind is None and named["word"].str.contains("[0-9@]").any():
            named = named.filter(~people.could_be_personal(named["spelling"]))
        are_long_ids = self.wanted_kind is None and named["word"].str.contains(r"^-?\d{17,}$").any()
        if (
            named.is_empty()
            or are_long_ids
            or (self.wanted_kind is None and _mostly_rare(words.filter(~doubtful)["count"].to_numpy()))
        ):
            return (
                self._unused("text", "ids" if are_long_ids else "rare_values")
                if len(words)
                else self._unused("empty", "empty")
            )
        self.kept_marker = kept_marker
        return CategoryColumn(
            **self._common(self._category_kind(len(words))),
            categories=tuple(named["spelling"]),
            kept_markers=tuple(sorted(word for word in markers.WORD_MARKERS if word in words["word"])),
            pooled=len(named) < len(words),
            one_spelling=bool((words["variants"] == 1).all()),
        )

    def _category_kind(self, count: int) -> str:
        if self.wanted_kind == "binary" and count > 2:
            raise UsageError(f"--type: {quoted(self.name)} has {count:,} values, so it is not binary; try categorical")
        return self.wanted_kind or ("binary" if count == 2 else "categorical")


def _mostly_rare(counts: Any) -> bool:
    # In a handful of rows every category is rare, so there the values must hardly repeat at all.
    many = len(counts) > 12 or len(counts) >= max(3, 0.8 * counts.sum())
    return bool(many and counts[counts <= 2].sum() > counts.sum() / 2)

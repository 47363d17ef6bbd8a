"""Decide what each column of a table is."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from tabfill.columns import amounts, base, dates, detection, identifiers, numbers, ordinal, people
from tabfill.columns.base import Column, ReadingRules, UnusedColumn, Values
from tabfill.columns.categories import CategoryColumn, count_words, frequent_enough, why_marker_is_a_value
from tabfill.columns.codes import are_mostly_rare, kind_of_numbers
from tabfill.columns.numbers import CodeColumn, NumberColumn
from tabfill.columns.spelling import Spelling, format_numbers, learn_spelling, parse_numbers
from tabfill.columns.text import FEW_CELLS, fold, marked, matches, spread_out
from tabfill.errors import TabfillError, UsageError, quoted
from tabfill.limits import FEW_VALUES
from tabfill.tables import markers
from tabfill.tables.sampling import STAND_IN

PACKED_DATE = "%Y%m%d"
_PLAIN = re.compile(r"-?(0|[1-9][0-9]{0,6})(\.[0-9]+)?")
_TYPED_DATES = {"Date": "%Y-%m-%d", "Time": "%H:%M:%S", "Datetime": "%Y-%m-%d %H:%M:%S%.f"}


@dataclass
class Evidence:
    """One column of the table being fitted, with what the user and the rest of the file say about it."""

    name: str
    series: pl.Series
    rules: ReadingRules
    wanted_kind: str | None = None
    bounds: tuple[float | None, float | None] = (None, None)
    doubt: TabfillError | None = None
    """To raise if the column is one of numbers."""
    markers_quoted: bool = False
    file_has_empty_cells: bool = False
    order: tuple[str, ...] = ()
    never: tuple[str, ...] = ()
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
            and self._are_packed_dates(spread_out(series.drop_nulls(), 500).cast(pl.String))
        ):
            return self._dates(PACKED_DATE)
        if dtype.is_numeric() and self.wanted_kind != "date" and not self.order:
            return self._numbers(Spelling())
        text = series.cast(pl.String)
        if plain := self._as_plain_numbers(text):
            return plain
        present = text.filter(~marked(text, self.rules.markers(markers.NUMBER_MARKERS)))
        if present.is_empty() and not self.rules.keep and not (fold(text) == "none").any():
            return self._unused("empty", "empty")
        if self.wanted_kind is None and self._are_packed_dates(present):
            return self._dates(PACKED_DATE)
        return self._as_numbers(present) or self._as_dates(present) or self._words(text, present)

    def _common(self, kind: str) -> dict[str, Any]:
        return {"name": self.name, "kind": kind, "stored_as": base.type_name(self.series, self.rules.from_text)}

    def _unused(self, kind: str, reason: base.Reason) -> Column:
        return UnusedColumn(name=self.name, kind=kind, reason=reason)

    def _as_plain_numbers(self, text: pl.Series) -> Column | None:
        """A short cut for each column of a wide table: such cells are no markers, dates, codes or lists."""
        reading, cells = self.rules.reading, text.to_list() if len(text) <= FEW_CELLS else [""]
        is_told = self.wanted_kind or self.order or self.doubt or self.rules.na or reading.date_format
        if is_told or reading.decimal == "," or not all(cell is None or _PLAIN.fullmatch(cell) for cell in cells):
            return None
        column = self._numbers(learn_spelling(text, Spelling(), fresh=True))
        return None if isinstance(column, CodeColumn) else column

    def _as_numbers(self, present: pl.Series) -> Column | None:
        if self.wanted_kind == "date" or self.order or present.is_empty():
            return None
        spelling = learn_spelling(present, Spelling(decimal=self.rules.reading.decimal or "."), fresh=True)
        examples = spread_out(present, 5000)
        values = parse_numbers(examples, spelling)
        odd, limit = examples.filter(np.isnan(values)), None
        if len(odd) and self.wanted_kind in (None, "continuous"):
            limit = detection.find_limit(odd, values[~np.isnan(values)], spelling)
            odd = odd.filter(~detection.are_below(odd)) if limit else odd
        if self.wanted_kind in ("continuous", "cyclic"):
            if len(odd) == len(examples):
                raise UsageError(f"--type: {quoted(self.name)} holds no numbers")
        elif (
            len(odd)
            and (self.wanted_kind or self._too_wordy(odd, examples))
            or identifiers.are_digit_codes(examples)
            or identifiers.are_lists(examples)
            or self._reads_as_given_dates(examples)
        ):
            return None
        if self.doubt:
            raise self.doubt
        column = self._numbers(spelling, limit)
        if isinstance(column, CodeColumn) and column.places:
            # A code such as 250.00 is no number that could be spelled anew.
            respelled = format_numbers(values[~np.isnan(values)], spelling)
            return column if respelled.equals(examples.filter(~np.isnan(values)).str.strip_chars()) else None
        return column

    @staticmethod
    def _too_wordy(odd: pl.Series, examples: pl.Series) -> bool:
        share = len(odd) / len(examples)
        is_scale = examples.n_unique() <= FEW_VALUES and share >= 0.05 and len(odd) > 2 * odd.n_unique()
        return share >= 0.5 or is_scale or (share > 0.1 and odd.n_unique() > max(5, len(examples) // 50))

    def _are_packed_dates(self, text: pl.Series) -> bool:
        is_packed = matches(spread_out(text, 500), r"^\s*(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])\s*$")
        return self.bounds == (None, None) and is_packed.sum() > max(2, 0.95 * len(is_packed))

    def _reads_as_given_dates(self, examples: pl.Series) -> bool:
        form = self.rules.reading.date_format
        return bool(
            form and (examples.str.len_chars() >= 6).all() and np.isfinite(dates.parse_dates(examples, form)).all()
        )

    def _numbers(self, spelling: Spelling, limit: detection.DetectionLimit | None = None) -> Column:
        bare = NumberColumn(name="", kind="", spelling=spelling, detection=limit, centre=0, scale=1, low=0, high=0)
        values = bare.read(self.series, self.rules).values
        values = values[~np.isnan(values)]
        if not len(values):
            return self._unused("empty", "empty")
        distinct, counts = np.unique(values, return_counts=True)
        kind = self.wanted_kind
        if kind is None and self.bounds == (None, None) and not limit:
            kind = kind_of_numbers(self.name, self.series, values, distinct, counts, spelling)
        if kind == "text":
            return self._unused("text", "ids")
        banned = numbers.given_numbers(self.never, spelling)
        if kind not in ("binary", "categorical"):
            return self._amounts(values, spelling, limit, banned)
        order = np.argsort(-counts, kind="stable")
        codes = distinct[order][frequent_enough(counts[order], len(self.series)) & ~np.isin(distinct[order], banned)]
        if not len(codes):
            return self._unused("text", "rare_values")
        common, places = self._common(self._category_kind(len(distinct))), numbers.usual_places(distinct)
        pooled = len(codes) < len(distinct)
        return CodeColumn(**common, spelling=spelling, places=places, values=tuple(codes.tolist()), pooled=pooled)

    def _amounts(
        self, values: Values, spelling: Spelling, limit: detection.DetectionLimit | None, banned: Values
    ) -> Column:
        values, sentinels = amounts.real_values(values, numbers.given_numbers(self.rules.keep, spelling))
        period = None
        if self.wanted_kind in (None, "cyclic") and self.bounds == (None, None):
            period = amounts.find_period(self.name, values, self.wanted_kind == "cyclic")
        fields = amounts.describe_amounts(values, period, limit)
        if self.wanted_kind == "ordinal":
            fields["values"] = tuple(np.unique(values).tolist())
        fields["values"] = tuple(value for value in fields["values"] if value not in banned)
        if self.never and not fields["values"]:
            raise UsageError(
                f"--never needs categories or a few values to choose from; for {quoted(self.name)} try --bounds"
            )
        common = self._common("cyclic" if period else "continuous")
        return NumberColumn(
            **common, **fields, spelling=spelling, bounds=self.bounds, sentinels=sentinels, detection=limit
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
        banned = fold(pl.Series(self.never, dtype=pl.String)).to_list()
        named = named.filter(~pl.col("word").str.starts_with(STAND_IN), ~pl.col("word").is_in(banned))
        if self.wanted_kind is None and named["word"].str.contains("[0-9@]").any():
            named = named.filter(~people.could_be_personal(named["spelling"]))
        are_long_ids = self.wanted_kind is None and named["word"].str.contains(r"^-?\d{17,}$").any()
        if (
            named.is_empty()
            or are_long_ids
            or (self.wanted_kind is None and are_mostly_rare(words.filter(~doubtful)["count"].to_numpy()))
        ):
            return (
                self._unused("text", "ids" if are_long_ids else "rare_values")
                if len(words)
                else self._unused("empty", "empty")
            )
        self.kept_marker = kept_marker
        categories = tuple(named["spelling"])
        fields: dict[str, Any] = {
            "categories": categories,
            "kept_markers": tuple(sorted(markers.WORD_MARKERS.intersection(words["word"]))),
            "pooled": len(named) < len(words),
            "one_spelling": bool((words["variants"] == 1).all()),
        }
        ranks = ordinal.usual_ranks(categories) if self.wanted_kind in (None, "ordinal") else None
        if self.order or (self.wanted_kind == "ordinal" and not ranks):
            ranks = ordinal.given_ranks(self.name, categories, self.order)
        if ranks:
            return ordinal.OrdinalColumn(**self._common("ordinal"), **fields, ranks=ranks)
        return CategoryColumn(**self._common(self._category_kind(len(words))), **fields)

    def _category_kind(self, count: int) -> str:
        if self.wanted_kind == "binary" and count > 2:
            raise UsageError(f"--type: {quoted(self.name)} has {count:,} values, so it is not binary; try categorical")
        return self.wanted_kind or ("binary" if count == 2 else "categorical")

"""Choose the shared words that tell something about the used columns, and sort them into groups."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from tabfill.columns import people
from tabfill.columns.base import UnusedColumn, UsedColumn, Values, is_text
from tabfill.columns.reader import SchemaReader
from tabfill.columns.text import spread_out
from tabfill.columns.words.sharing import LEAST_VALUES, is_wordy, shared_words
from tabfill.columns.words.vocabulary import MOST_GROUPS, MOST_WORDS, Vocabulary, WordGroup, fingerprint
from tabfill.tables.batches import Flags, Positions, Rows

TEXTS = ("rare_values", "typed_as_text", "personal")  # The unused columns that may hold words.
MOST_TEXTS_SEARCHED, MOST_TEXTS = 20, 4
SEARCH_VALUES, SEARCH_BYTES = 10_000, 1_000_000
MOST_OUTCOMES, MOST_CLASSES_TESTED = 300, 50
CUTS = (0.1, 0.3, 0.5, 0.7, 0.9)  # A number is tested by whether it lies above each of these quantiles.
FALSE_DISCOVERY_RATE = 0.02
SAME_CELLS = 0.9
"""Two words that share so many of their cells, as those of "office chair" do, count as one."""
LOW_OVERLAP, HIGH_OVERLAP = 0.1, 0.5
"""The share of its cells that a word may lose to its group's earlier words: usually, and once all groups are begun."""
OPTIONAL_SHARE = 0.1


def learn_vocabularies(reader: SchemaReader, rows: Rows, values: Values) -> tuple[Vocabulary, ...]:
    """`values` are the rows' inliers."""
    unused = [column for column in reader.schema.columns if isinstance(column, UnusedColumn)]
    names = [one.name for one in unused if one.reason in TEXTS and is_text(rows.frame[one.name].dtype)]
    owners = [rows.column(one.name) for one in unused if one.reason == "personal"]
    wordy = islice((name for name in names if is_wordy(name, rows.column(name))), MOST_TEXTS_SEARCHED)
    found = (_learn(reader, rows, values, name, owners) for name in wordy)
    return tuple(islice(filter(None, found), MOST_TEXTS))


def _learn(reader: SchemaReader, rows: Rows, values: Values, name: str, owners: list[pl.Series]) -> Vocabulary | None:
    text = reader.text(rows, name)
    # The rows of one product agree for that reason alone, so each value is evidence only once.
    chosen = (text.is_first_distinct() & text.is_not_null()).arg_true()
    if len(chosen) < 2 * LEAST_VALUES:
        return None
    size = int(text.gather(chosen).str.len_bytes().sum()) // len(chosen)
    chosen = spread_out(chosen, min(SEARCH_VALUES, SEARCH_BYTES // max(1, size)))
    recurring = [owner.gather(chosen) for owner in owners if people.do_recur(owner)]
    found = shared_words(name, text.gather(chosen), recurring)
    if found.is_empty():
        return None
    words = found["word"].unique().sort()
    has_word = np.zeros((len(words), len(chosen)), bool)
    has_word[words.search_sorted(found["word"]).to_numpy(), found["row"].to_numpy()] = True
    outcomes = list(islice(_outcomes(reader.columns, values[chosen.to_numpy()]), MOST_OUTCOMES))
    groups = _group(has_word, _telling(has_word, np.column_stack(outcomes))) if outcomes else []
    stored = [
        WordGroup(
            tuple(fingerprint(words[word]) for word in group),
            is_optional=bool((~has_word[group].any(axis=0)).mean() >= OPTIONAL_SHARE),
        )
        for group in groups
    ]
    return Vocabulary(name, tuple(stored)) if stored else None


def _outcomes(columns: Sequence[UsedColumn], values: Values) -> Iterator[Values]:
    """Yes-or-no facts about the rows, as 1, 0 or NaN. Those of the columns with the most holes come first."""
    for place in np.argsort(-np.isnan(values).sum(axis=0), kind="stable").tolist():
        column, cells = columns[place], values[:, place]
        is_known = ~np.isnan(cells)
        if column.kind == "date" or not is_known.any():
            continue
        if column.is_ordered:
            facts = [cells > cut for cut in np.unique(np.quantile(cells[is_known], CUTS, method="lower"))]
        else:
            facts = [cells == code for code in range(min(len(column.labels), MOST_CLASSES_TESTED))]
        yield from (np.where(is_known, fact, np.nan) for fact in facts)


def _telling(has_word: Flags, outcomes: Values) -> Positions:
    """The words that go with some outcome more than chance allows, the surest first: G-tests, Benjamini-Hochberg."""
    known, true = ~np.isnan(outcomes), outcomes == 1
    seen, hits = np.hsplit((has_word.astype(np.float32) @ np.hstack([known, true], dtype=np.float32)).astype(float), 2)
    all_seen, all_hits = known.sum(axis=0), true.sum(axis=0)
    apart = _log_likelihood(hits, seen) + _log_likelihood(all_hits - hits, all_seen - seen)
    surprises = (apart - _log_likelihood(all_hits, all_seen)).max(axis=1)
    order = np.argsort(-surprises, kind="stable")
    chances = outcomes.shape[1] * np.exp(-surprises[order])
    passing = np.flatnonzero(chances <= FALSE_DISCOVERY_RATE * np.arange(1, len(order) + 1) / len(order))
    return order[: passing.max(initial=-1) + 1]


def _log_likelihood(hits: Values, trials: Values) -> Values:
    """At the rate that fits best."""
    return np.asarray(
        sum(count * np.log(np.maximum(count, 1) / np.maximum(trials, 1)) for count in (hits, trials - hits))
    )


def _group(has_word: Flags, words: Positions) -> list[list[int]]:
    """Bundle words that seldom share a cell, as LightGBM bundles exclusive features."""
    groups: list[list[int]] = []
    taken: list[int] = []
    covered, sizes = np.zeros((MOST_GROUPS, has_word.shape[1]), bool), has_word.sum(axis=1)
    for word in words.tolist():
        cells = np.flatnonzero(has_word[word])
        together = has_word[np.array(taken, np.intp)[:, None], cells].sum(axis=1)
        if (together >= SAME_CELLS * np.maximum(sizes[taken], len(cells))).any():
            continue
        overlaps = covered[:, cells].mean(axis=1)
        place = int(np.maximum(overlaps, LOW_OVERLAP).argmin())
        if overlaps[place] > HIGH_OVERLAP:
            continue
        if place == len(groups):
            groups.append([])
        groups[place].append(word)
        taken.append(word)
        covered[place, cells] = True
        if len(taken) == MOST_WORDS:
            break
    return groups

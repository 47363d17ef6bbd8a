"""Columns that are a sum or difference of up to four others, or a product or quotient of two."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, product
from typing import ClassVar, Literal

import numpy as np
from msgspec import Struct

from tabfill.columns.base import Column, Values
from tabfill.columns.numbers import NumberColumn
from tabfill.model import gaussian

MOST_TERMS = 4
SUSPECTS = 8
SEARCH_ROWS = 300
MOST_UNEXPLAINED = 0.1
LEAST_EVIDENCE = 10
MOST_MISSES = 0.01


class Formula(Struct, frozen=True, tag_field="class", tag="formula"):
    target: int
    sources: tuple[int, ...]
    signs: tuple[Literal[-1, 1], ...]
    """Whether each source is added or subtracted; in a product, whether it multiplies or divides."""
    is_product: bool = False

    verb: ClassVar[str] = "follows from"

    def __post_init__(self) -> None:
        if len(self.sources) != len(self.signs):
            raise ValueError("a formula needs one sign a source")

    def solve(self, sources: Values, column: Column) -> Values:
        signs = np.array(self.signs, float)
        with np.errstate(all="ignore"):
            found = np.prod(sources**signs, axis=1) if self.is_product else (sources * signs).sum(axis=1)
        found[~np.isfinite(found)] = np.nan
        return column.rounded(found) if isinstance(column, NumberColumn) else found * np.nan

    def rearranged(self) -> Iterator["Formula"]:
        """The same equation, solved for each of its columns."""
        terms = {self.target: -1, **dict(zip(self.sources, self.signs, strict=True))}
        for target, sign in terms.items():
            others = sorted(set(terms) - {target})
            yield Formula(
                target, tuple(others), tuple(1 if terms[other] != sign else -1 for other in others), self.is_product
            )


def find_formulas(columns: dict[int, NumberColumn], values: Values) -> list[Formula]:
    if len(columns) < 2 or len(values) < LEAST_EVIDENCE:
        return []
    rng = np.random.default_rng(0)
    values = values[rng.permutation(len(values))[:20_000]]
    guesses = {
        formula
        for is_product in (False, True)
        for guess in _guess(columns, values[:2000], is_product, rng)
        for formula in guess.rearranged()
    }
    misses = {formula: _miss_share(formula, columns[formula.target], values) for formula in guesses}
    kept: dict[int, list[Formula]] = {}
    for formula in sorted(
        guesses, key=lambda one: (misses[one], len(one.sources), one.target, one.sources, one.signs, one.is_product)
    ):
        siblings = kept.setdefault(formula.target, [])
        nested = any(
            set(formula.sources) >= set(other.sources) or set(formula.sources) < set(other.sources)
            for other in siblings
        )
        if misses[formula] <= MOST_MISSES and not nested and len(siblings) < 4:
            siblings.append(formula)
    return [formula for siblings in kept.values() for formula in siblings]


def _tolerance(column: NumberColumn) -> float:
    return 0.51 * 10.0**-column.places + 1e-12 * max(abs(column.low), abs(column.high))


def _miss_share(formula: Formula, column: NumberColumn, values: Values) -> float:
    found, true = formula.solve(values[:, formula.sources], column), values[:, formula.target]
    compared = ~np.isnan(found + true)
    if compared.sum() < LEAST_EVIDENCE:
        return 1.0
    # A product that falls on a half may have been rounded either way.
    allowed = _tolerance(column) * (2 if formula.is_product and column.scale > 100 * _tolerance(column) else 1)
    missed, true = np.abs(found - true)[compared] > allowed, true[compared]
    # Two columns of mostly zeros agree without being related.
    telling = true != np.median(true)
    return float(max(missed.mean(), missed[telling].mean() / 2)) if telling.sum() >= LEAST_EVIDENCE else 1.0


@cache
def _sign_patterns(count: int, most: int) -> Values:
    """Every way to add or subtract up to `most` of `count` columns, the shortest first."""
    patterns = [
        np.bincount(chosen, signs, count)
        for size in range(1, most + 1)
        for chosen in combinations(range(count), size)
        for signs in product((1, -1), repeat=size)
    ]
    return np.array(patterns, float)


def _guess(
    columns: dict[int, NumberColumn], values: Values, is_product: bool, rng: np.random.Generator
) -> Iterator[Formula]:
    """Try all signs, but only on the few columns that a linear model leans on. A product is a sum of logarithms."""
    indices = np.array(list(columns))
    terms = values[:, indices]
    if is_product:
        terms = np.log(np.abs(np.where(terms == 0, np.nan, terms)))
    known = ~np.isnan(terms)
    counts = known.sum(axis=0).clip(1)
    centred = terms - np.nansum(terms, axis=0) / counts
    scores = (centred / (np.sqrt(np.nansum(np.square(centred), axis=0) / counts) + 1e-300)).astype(np.float32)
    precision = gaussian.fit(scores, len(indices), rng, least_rows=250 if len(indices) <= 50 else 1500)["precision"]
    for target in np.flatnonzero(
        precision.diagonal() * MOST_UNEXPLAINED > 1 if len(indices) > SUSPECTS else known.any(axis=0)
    ):
        rows = np.flatnonzero(known[:, target])[:SEARCH_ROWS]
        goal, tolerance = terms[rows, target], np.full(len(rows), _tolerance(columns[indices[target]]))
        if is_product:
            tolerance = 2 * tolerance / np.exp(goal)
        ranked = np.argsort(-np.abs(precision[target]))
        for signs in _search(terms[rows], goal, tolerance, ranked[ranked != target], 2 if is_product else MOST_TERMS):
            sources = np.flatnonzero(signs)
            yield Formula(
                int(indices[target]),
                tuple(indices[sources].tolist()),
                tuple(signs[sources].astype(int).tolist()),
                is_product,
            )


def _search(terms: Values, goal: Values, tolerance: Values, ranked: np.ndarray, most: int) -> list[Values]:
    suspects = ranked[:SUSPECTS]
    patterns, unknown = _sign_patterns(len(suspects), most), np.isnan(terms[:, suspects])
    compared = np.abs(patterns) @ unknown.T == 0
    gaps = (goal - patterns @ np.nan_to_num(terms[:, suspects]).T) * compared
    counts = compared.sum(axis=1)
    signs = np.zeros((len(patterns), terms.shape[1]))
    signs[:, suspects] = patterns
    exact = (counts >= LEAST_EVIDENCE) & ((np.abs(gaps) > tolerance).sum(axis=1) <= 3 * MOST_MISSES * counts)
    if exact.any() or len(ranked) <= SUSPECTS:
        return list(signs[exact][:8])
    # A term far smaller than the others escapes the linear model, but stands out in what the others leave.
    # What they leave is measured about its mean, or any steady column would pass for the missing term.
    spreads = np.abs(gaps - (gaps.sum(axis=1) / counts.clip(1))[:, None] * compared).sum(axis=1) / counts.clip(1)
    sizes = np.where(counts >= LEAST_EVIDENCE, spreads, np.inf) * 1.5 ** np.abs(patterns).sum(axis=1)
    best = signs[sizes.argmin()]
    left = most - int(np.abs(best).sum())
    if not left or not sizes.min() < goal.std():
        return []
    rest = goal - terms[:, best != 0] @ best[best != 0]
    rows, others = ~np.isnan(rest), ranked[best[ranked] == 0]
    with np.errstate(all="ignore"):
        centred = np.nan_to_num(
            terms[rows][:, others]
            - np.nansum(terms[rows][:, others], axis=0) / (~np.isnan(terms[rows][:, others])).sum(axis=0)
        )
        likeness = np.nan_to_num(np.abs(rest[rows] @ centred) / np.linalg.norm(centred, axis=0))
    return [
        best + more for more in _search(terms[rows], rest[rows], tolerance[rows], others[np.argsort(-likeness)], left)
    ]
